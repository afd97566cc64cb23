"""COCO's average precision over a dataset, and again with each group of images left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.plan.polygons import Floats, Integers, kernel
from augscope.statistics.intervals import Jackknife, Over, known_mean
from augscope.statistics.scoring.matching import OBJECT, OVERLAPS, RECALLS

_LEVELS = len(OVERLAPS)


@dataclass(frozen=True, eq=False)
class Precision:
    """AP and AP50 of every class in every draw.

    Attributes
    ----------
    labels : int (C,)
    scores : float (draws, C, groups + 1, 2)
        With each group of images left out, and last with none; NaN where the class then has no object.
    present : bool (C, groups)
        Which groups have objects of each class.
    curve : float (101,)
        The precision at an IoU of 0.5 and each of `RECALLS`, as the mean over classes and draws.
    """

    labels: Integers
    scores: Floats
    present: NDArray[np.bool_]
    curve: Floats

    @classmethod
    def of(cls, detections: NDArray[Any], objects: NDArray[Any], draws: int, groups: int) -> Precision:
        """Score the rows of a dataset. Of equal scores, the one in the earlier image comes first."""
        labels, classes = np.unique(objects["label"], return_inverse=True)
        counts = np.zeros((draws, len(labels), groups), np.int64)
        np.add.at(counts, (objects["draw"], classes, objects["position"] % groups), 1)
        detections = detections[np.isin(detections["label"], labels)]
        lists = detections["draw"].astype(np.int64) * len(labels) + np.searchsorted(labels, detections["label"])
        order = np.lexsort((detections["position"], -detections["score"], lists))
        starts = np.searchsorted(lists[order], np.arange(draws * len(labels) + 1))
        hit, ignored, position = (detections[name][order].astype(np.int64) for name in ("hit", "ignored", "position"))
        scores, curves = _score_lists(hit, ignored, position % groups, starts, counts.reshape(-1, groups), RECALLS)
        return cls(labels, scores.reshape(draws, len(labels), groups + 1, 2), counts.sum(0) > 0, known_mean(curves, 0))

    @classmethod
    def of_one_pass(cls, detections: NDArray[Any], labels: Sequence[int] | Integers) -> Precision:
        """Score detections against objects of those labels, with no intervals."""
        objects = np.zeros(len(labels), OBJECT)
        objects["label"] = labels
        return cls.of(detections, objects, draws=1, groups=1)

    def overall(self, key: str) -> float:
        """Return "ap" or "ap50" of all classes; NaN with no object."""
        return float(self.jackknife(key, "pictures", [None]).values[0])

    def jackknife(self, key: str, over: Over, rows: Sequence[Sequence[int] | None]) -> Jackknife:
        """Return "ap" or "ap50" with a row for each list of labels, or for None all. Each draw is a pass of its own."""
        places = {label: place for place, label in enumerate(self.labels.tolist())}
        chosen = [
            list(places.values()) if row is None else [places[each] for each in row if each in places] for row in rows
        ]
        scores = self.scores[..., int(key == "ap50")]
        passes = np.array([scores[:, row[0]] if len(row) == 1 else known_mean(scores[:, row], 1) for row in chosen])
        means = known_mean(passes, 1)
        if over == "pictures":
            groups = np.array([np.count_nonzero(self.present[row].any(0)) for row in chosen])
            return Jackknife(means[:, -1], means[:, :-1], groups, groups, over)
        whole = passes[..., -1]
        others = np.where(np.eye(len(scores), dtype=np.bool_), np.nan, whole[:, None])
        groups = np.count_nonzero(~np.isnan(whole), 1)
        return Jackknife(means[:, -1], known_mean(others, 2), groups, groups, over)


@kernel
def _score_lists(
    hit: Integers, ignored: Integers, group: Integers, starts: Integers, objects: Integers, recalls: Floats
) -> tuple[Floats, Floats]:
    """Score each ranked list of detections, `starts[k]` to `starts[k + 1]`, against `objects[k]`, counted by group."""
    lists, groups = objects.shape
    scores, curves = np.full((lists, groups + 1, 2), np.nan), np.full((lists, len(recalls)), np.nan)
    for index in range(lists):
        total = objects[index].sum()
        precisions = np.empty(total + 1)
        for out in range(groups + 1):
            wanted = total - (objects[index, out] if out < groups else 0)
            if wanted == 0:
                continue
            summed = 0.0
            for level in range(_LEVELS):
                hits = judged = 0
                for row in range(starts[index], starts[index + 1]):
                    counts = group[row] != out
                    judged += counts & ~(ignored[row] >> level) & 1
                    if counts & (hit[row] >> level) & 1:
                        hits += 1
                        precisions[hits] = hits / judged
                # From the highest recall down, take the best precision among the hits that reach it.
                best = 0.0
                for at in range(len(recalls) - 1, -1, -1):
                    while hits and hits / wanted >= recalls[at]:
                        best = max(best, precisions[hits])
                        hits -= 1
                    summed += best
                    if level == 0 and out == groups:
                        curves[index, at] = best
                if level == 0:
                    scores[index, out, 1] = summed / len(recalls)
            scores[index, out, 0] = summed / (len(recalls) * _LEVELS)
    return scores, curves
