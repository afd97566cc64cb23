"""Labels that a detector doubts: objects that may lack a box, have the wrong class, or have a badly placed box."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.checks.boxes import corners_text
from augscope.checks.kinds import DOUBT_CLASS, DOUBT_MISSING, DOUBT_PLACE
from augscope.checks.places import located
from augscope.core.boxes import area
from augscope.core.findings import FINDING_KINDS, Finding
from augscope.core.progress import Progress
from augscope.formats import BoxTable, FileDataset

MISSING, CLASS, PLACE = DOUBT_MISSING.key, DOUBT_CLASS.key, DOUBT_PLACE.key

# Overlaps from which two boxes are near each other, on one object, and as good as equal.
_NEAR, _SAME, _TIGHT = 0.15, 0.5, 0.65
_INSIDE, _ECHO = 0.8, 0.3
"""A candidate that lies so far inside a labelled box of its class, or overlaps it so much, is no other object."""
_CONFIDENT, _VERY_CONFIDENT = 0.5, 0.75
_RIVAL = 0.6
"""A candidate with this share of a detection's score is support enough for the label that it fits."""
_FEWEST_HITS = 5


@dataclass(frozen=True)
class Doubt:
    """A confident detection that the labels do not bear out.

    Attributes
    ----------
    sample : int
    kind : str
        `MISSING`, `CLASS` or `PLACE`.
    row : int or None
        The labelled box in doubt, within its sample.
    xyxy, label, score
        What the model saw.
    weight : float
        The score, less that of the best candidate that bears the label out. It is lowered for a box that nearly fits,
        and for an object smaller than most that are labelled, which was often left out on purpose.
    """

    sample: int
    kind: str
    row: int | None
    xyxy: tuple[float, ...]
    label: int
    score: float
    weight: float


class _ImageBoxes(NamedTuple):
    position: int
    labels: BoxTable
    found: BoxTable


def find_doubts(
    labels: BoxTable, detections: BoxTable, labelled: NDArray[np.bool_], progress: Progress | None = None
) -> list[Doubt]:
    """Return the doubts about the samples that are `labelled`, the gravest first. Detections may be raw candidates."""
    if not len(labels.sample) or (np.array_equal(labels.xyxy, detections.xyxy) and (labels.scores != 1).any()):
        return []  # One file of scored boxes serves as both.
    hits: dict[int, list[float]] = defaultdict(list)
    for image in _images(labels, detections, labelled, progress, "Matching detections"):
        for label, score in zip(image.labels.labels.tolist(), _support(image, _SAME).tolist(), strict=True):
            if score > 0:
                hits[label].append(score)
    every = [score for each in hits.values() for score in each]
    usual = _confident(every) if every else _CONFIDENT
    bars = {label: _confident(each) for label, each in hits.items() if len(each) >= _FEWEST_HITS}
    classes = set(np.unique(labels.labels).tolist()), set(np.unique(detections.labels).tolist())
    small = max(float(np.nanquantile(area(labels.xyxy), 0.1)), 1e-9)
    doubts = [
        doubt
        for image in _images(labels, detections, labelled, progress, "Weighing labels against detections")
        for doubt in _doubts_of(image, bars, usual, small, *classes)
    ]
    return sorted(doubts, key=lambda doubt: -doubt.weight)


def check_doubts(dataset: FileDataset, progress: Progress | None = None) -> list[Finding]:
    """Return a notice for each doubt that a dataset's detections cast on its labels, the gravest first."""
    labels = dataset.box_table()
    doubts = find_doubts(labels, dataset.box_table(detections=True), dataset.labelled, progress)
    return [_notice(doubt, dataset, labels) for doubt in doubts]


def _confident(hits: list[float]) -> float:
    """The score from which a model is sure, by its scores where it is right: some never score high, and some always."""
    low, median = np.quantile(hits, [0.1, 0.5]).tolist()
    return max(min(median, _CONFIDENT), min(low - 0.1, _VERY_CONFIDENT) * (len(hits) >= _FEWEST_HITS))


def _notice(doubt: Doubt, dataset: FileDataset, table: BoxTable) -> Finding:
    guess = dataset.classes.get(doubt.label, f"class {doubt.label}")
    seen = f"{guess} (score {doubt.score:.2f})"
    if doubt.row is None:
        message = f"The model sees {seen} at {corners_text(doubt.xyxy)}, where nothing is labelled."
    else:
        label = int(table.labels[np.searchsorted(table.sample, doubt.sample) + doubt.row])
        box = f"Box {doubt.row + 1}, {dataset.classes.get(label, f'class {label}')}"
        placed = f"{box}, fits badly: the model sees {seen} at {corners_text(doubt.xyxy)}."
        message = placed if doubt.kind == PLACE else f"{box}, looks to the model like {seen}."
    rows = () if doubt.row is None else (doubt.row,)
    tag = f"{guess}? {doubt.score:.2f}"
    notice = FINDING_KINDS[doubt.kind](
        message, sample=dataset.names[doubt.sample], rows=rows, seen=doubt.xyxy, seen_as=tag
    )
    return located(dataset, doubt.sample, notice)


def _images(
    labels: BoxTable, detections: BoxTable, labelled: NDArray[np.bool_], progress: Progress | None, what: str
) -> Iterator[_ImageBoxes]:
    def rows(table: BoxTable, index: int) -> BoxTable:
        span = slice(*np.searchsorted(table.sample, [index, index + 1]))
        return BoxTable._make(column[span] for column in table)

    indices = [index for index in np.unique(detections.sample).tolist() if labelled[index]]
    for done, index in enumerate(indices):
        if progress and done % 256 == 0:
            progress(done, len(indices), what)
        found = rows(detections, index)
        sound = np.flatnonzero(np.isfinite(found.xyxy).all(1) & np.isfinite(found.scores))
        order = sound[np.argsort(-found.scores[sound], kind="stable")]
        yield _ImageBoxes(index, rows(labels, index), BoxTable._make(column[order] for column in found))


def _bounded(boxes: NDArray[Any]) -> NDArray[Any]:
    return np.nan_to_num(boxes).clip(-1e18, 1e18)


def _overlaps(a: NDArray[Any], b: NDArray[Any], metric: str = "iou") -> NDArray[np.float32]:
    return augscope_ops.explain.box_overlaps(_bounded(a), _bounded(b), metric=metric)


def _support(image: _ImageBoxes, overlap: float) -> NDArray[np.float32]:
    """For each labelled box, the best score among the candidates of its class that overlap it so much."""
    _, labels, found = image
    fits = (_overlaps(found.xyxy, labels.xyxy) >= overlap) & (found.labels[:, None] == labels.labels) & ~labels.crowd
    return (fits * found.scores[:, None]).max(0, initial=0)


def _doubts_of(
    image: _ImageBoxes, bars: Mapping[int, float], usual: float, small: float, labelled: set[int], detected: set[int]
) -> Iterator[Doubt]:
    index, labels, found = image
    loose, tight, doubted = _support(image, _SAME), _support(image, _TIGHT), labels.crowd.copy()
    sure = np.flatnonzero(found.scores >= [bars.get(label, usual) for label in found.labels.tolist()])
    boxes, classes, scores = found.xyxy[sure], found.labels[sure], found.scores[sure]
    # The best detection of an object speaks for it.
    firsts = augscope_ops.nms(_bounded(boxes), scores, iou_threshold=_SAME)
    boxes, classes, scores = boxes[firsts], classes[firsts], scores[firsts]
    all_ious, all_inside = (_overlaps(boxes, labels.xyxy, metric) for metric in ("iou", "ios"))
    fitting = (all_ious >= _TIGHT) | (labels.crowd & (all_inside >= _SAME))
    is_detected = np.array([label in detected for label in labels.labels.tolist()], np.bool_)
    for at in np.flatnonzero(~(fitting & (classes[:, None] == labels.labels)).any(1)).tolist():
        box, label, score, ious, inside = boxes[at], int(classes[at]), float(scores[at]), all_ious[at], all_inside[at]
        same, comparable = labels.labels == label, is_detected | (label in labelled)
        other = ~doubted & ~same & comparable & (ious >= _SAME) & (loose < _RIVAL * score)
        moved = ~doubted & same & (ious >= _NEAR) & (tight < _RIVAL * score)
        explained = (inside >= _INSIDE) | (ious >= _ECHO)
        seen = (tuple(box.tolist()), label, score)
        if (other | moved).any():
            row = int(np.where(other | moved, ious, 0).argmax())
            kind, support = (CLASS, loose[row]) if other[row] else (PLACE, tight[row])
            doubted[row], misfit = True, 1 if other[row] else min(2 * (1 - float(ious[row]) / 0.8), 1)
            yield Doubt(index, kind, row, *seen, (score - float(support)) * misfit)
        elif label in labelled and not (ious >= _SAME).any() and not (same & explained).any():
            yield Doubt(index, MISSING, None, *seen, score * min(area(box).item() / small, 1))
