"""Counting detections against labels, whether a file holds them or a model has just made them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.sample import Sample
from augscope.statistics.counting.tally import Matches, Place, Tally
from augscope.statistics.counting.worst import Worst
from augscope.statistics.intervals import GROUPS
from augscope.statistics.metrics import SIZES
from augscope.statistics.scoring.matching import OBJECT, Judgement, judge, judge_size

_COLUMNS = (
    "count",
    "judged",
    "hits",
    "duplicates",
    "false_alarms",
    "objects",
    "removed",
    "no_candidate",
    "twice_hits",
    "judged_and_objects",
)
_VERDICTS = {
    "crowd": (),
    "duplicate": ("judged", "duplicates", "judged_and_objects"),
    "false_alarm": ("judged", "false_alarms", "judged_and_objects"),
    "found": ("objects", "twice_hits", "judged_and_objects"),
    "hit": ("judged", "hits", "twice_hits", "judged_and_objects"),
    "ignored": (),
    "no_candidate": ("objects", "no_candidate", "judged_and_objects"),
    "removed": ("objects", "removed", "judged_and_objects"),
}
"""What a detection or an object with each verdict adds 1 to, in the order of the alphabet."""

_VERDICT_NAMES = np.array(list(_VERDICTS))
_VERDICT_SUMS = np.array([[column in columns for column in _COLUMNS] for columns in _VERDICTS.values()], np.float64)


def count_kept(sample: Sample, kept: Boxes, place: Place, tally: Tally) -> None:
    """Count the detections that suppression has left."""
    labels, counts = np.unique(kept.labels, return_counts=True)
    names = [None, *map(sample.class_name, labels.tolist())]
    values = [(1, len(kept)), *((0, count) for count in counts.tolist())]
    tally.table("kept").add_draw(place, names, values)


def count_judged(sample: Sample, index: int, kept: Boxes, place: Place, tally: Tally) -> Judgement:
    """Count what became of the objects and the kept detections of a result, whose own detections are the candidates."""
    judgement = judge(sample.boxes, kept, sample.detections)
    verdicts = np.concatenate([judgement.detections, judgement.objects])
    sums = _VERDICT_SUMS[_VERDICT_NAMES.searchsorted(verdicts)]
    totals = sums.sum(0)
    totals[_COLUMNS.index("count")] = 1
    labels, which = np.unique(np.concatenate([kept.labels, sample.boxes.labels]), return_inverse=True)
    names = {label: sample.class_name(label) for label in labels.tolist()}
    rows = np.append(which + 1, 0)
    groups = np.full(len(rows), place.draw % GROUPS)
    table = tally.table("judged", _COLUMNS)
    table.add([None, *names.values()], rows, groups, place.position, np.vstack([sums, totals]))
    tally.classes |= names
    add_matches("ap", judgement.scored, wanted_labels(sample.boxes, judgement), place, tally)

    of_class = np.zeros((len(labels), len(_COLUMNS)))
    np.add.at(of_class, which, sums)
    is_labelled = of_class[:, _COLUMNS.index("objects")] > 0
    labelled = [None, *map(names.get, labels[is_labelled].tolist())]
    for name, row in zip(labelled, np.vstack([totals, of_class[is_labelled]]).astype(int).tolist(), strict=True):
        total = dict(zip(_COLUMNS, row, strict=True))
        if mistakes := total["judged_and_objects"] - total["twice_hits"]:
            f1 = total["twice_hits"] / total["judged_and_objects"]
            missed = total["removed"] + total["no_candidate"]
            text = f"{missed} missed, {total['duplicates']} duplicate, {total['false_alarms']} false"
            tally.add_worst(name, Worst(sample.name, place.draw, f1, "f1", index, text, (1 - f1, mistakes)))
    return judgement


def count_by_size(boxes: Boxes, kept: Boxes, place: Place, tally: Tally) -> None:
    """Keep what the average precision of small, medium and large objects needs."""
    low = 0.0
    for size, high in SIZES.items():
        scored, counts = judge_size(boxes, kept, low, high)
        add_matches(f"ap_{size}", scored, boxes.labels[counts], place, tally)
        low = high


def wanted_labels(boxes: Boxes, judgement: Judgement) -> NDArray[np.int64]:
    """Return the classes of the objects that were to be found."""
    return boxes.labels[judgement.objects != "crowd"]


def add_matches(table: str, scored: NDArray[Any], labels: NDArray[np.int64], place: Place, tally: Tally) -> None:
    """Keep one image's `DETECTION` rows, and a row for each of its objects' classes."""
    detections = scored.copy()
    objects = np.zeros(len(labels), OBJECT)
    objects["label"] = labels
    for rows in (detections, objects):
        rows["draw"] = place.draw % GROUPS
        rows["position"] = place.position
    matches = tally.matches.setdefault(table, Matches())
    matches.detections.append(detections)
    matches.objects.append(objects)
