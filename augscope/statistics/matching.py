"""Detections against labels, matched and scored as COCO's evaluation does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, ordered
from augscope.core.device import Device
from augscope.core.sample import Dataset, Sample
from augscope.recipe import Recipe
from augscope.statistics.kernels import Floats, Integers, kernel
from augscope.steps import Nms, choice_of
from augscope.steps.overlaps import has_corners
from augscope_ops import explain

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100

_NOT_ROTATED = np.zeros((0, 0))

DETECTION = np.dtype(
    [("draw", "u1"), ("position", "u4"), ("label", "i8"), ("score", "f4"), ("hit", "u2"), ("ignored", "u2")]
)
"""A detection as AP needs it. `hit` and `ignored` have a bit for each of `OVERLAPS`."""

OBJECT = np.dtype([("draw", "u1"), ("position", "u4"), ("label", "i8")])


@dataclass(frozen=True, eq=False)
class Judgement:
    """One image's kept detections against its labels, at an IoU of 0.5.

    Attributes
    ----------
    detections : str (K,)
        For each kept detection: "hit", "duplicate" (its object was found by a better one), "false_alarm", or
        "ignored" (it lies on a crowd region).
    objects : str (N,)
        For each labelled box: "found", "removed" (a candidate fitted it but was not kept), "no_candidate", or "crowd".
    found : int (K,)
        The labelled box that each hit found, else -1.
    scored : array of DETECTION
        The detections that AP counts.
    """

    detections: NDArray[np.str_]
    objects: NDArray[np.str_]
    found: NDArray[np.int64]
    scored: NDArray[Any]

    def count(self, verdict: str) -> int:
        """Count the detections, or the objects, with one verdict."""
        return int(np.count_nonzero(self.detections == verdict) + np.count_nonzero(self.objects == verdict))


def judge(boxes: Boxes, kept: Boxes, candidates: Boxes) -> Judgement:
    """Match an image's detections to its labels, best score first and within each class.

    A rotated detection and a rotated label are compared exactly, and any other pair by their upright boxes.

    Parameters
    ----------
    boxes : Boxes
        The labels.
    kept, candidates : Boxes
        The detections after and before suppression.
    """
    order = np.lexsort((-kept.scores, kept.labels))
    labels, truth = kept.labels[order], (_corners(boxes), np.array(boxes.labels), np.array(boxes.crowd))
    exact = _rotated_overlaps(kept, boxes)
    hit, ignored, found, near = _match(
        _corners(kept)[order], labels, *truth, OVERLAPS, exact[order] if len(exact) else exact
    )
    verdicts = np.array(["false_alarm", "duplicate", "ignored", "hit"])[
        np.maximum(near, (ignored & 1) * 2 + (hit & 1) * 3)
    ]

    fitting = [
        _count_fitting(_corners(some), np.array(some.labels), *truth[:2], overlaps)
        for some, overlaps in ((candidates, _rotated_overlaps(candidates, boxes)), (kept, exact))
    ]
    fates = (fitting[0] > fitting[1]).astype(np.intp)
    fates[found[found >= 0]] = 2
    fates[boxes.crowd] = 3

    scored = np.zeros(len(order), DETECTION)
    scored["label"], scored["score"], scored["hit"], scored["ignored"] = labels, kept.scores[order], hit, ignored
    ranks = np.arange(len(order)) - np.searchsorted(labels, labels)
    back = np.argsort(order)
    objects = np.array(["no_candidate", "removed", "found", "crowd"])[fates]
    return Judgement(verdicts[back], objects, found[back], scored[ranks < MAX_DETECTIONS])


def suppression(
    recipe: Recipe, sample: Sample, draw: int, dataset: Dataset, device: Device
) -> tuple[Boxes, Boxes, Boxes]:
    """Return one draw's labels, kept detections and candidates, all on the image that the recipe returns."""
    if any(step.changes_picture for step in recipe.active_steps):
        unsuppressed = recipe.but(steps=[step for step in recipe.steps if not isinstance(step, Nms)])
        result, plain = (
            some.trace(sample, draw=draw, dataset=dataset, device=device).result for some in (recipe, unsuppressed)
        )
        return result.boxes, result.detections, plain.detections
    kept = sample.detections
    for index, step in enumerate(recipe.steps):
        dice = recipe.dice(index, sample.name, draw)
        if isinstance(step, Nms) and step.runs(dice)[0]:
            before = sample if kept is sample.detections else sample.but(detections=kept)
            kept = step.suppress(before, choice_of(step.choose(sample, dice, device), 0), device)[1]
    return sample.boxes, kept, sample.detections


def _corners(boxes: Boxes) -> Floats:
    return np.ascontiguousarray(ordered(boxes.xyxy))


def _rotated_overlaps(found: Boxes, boxes: Boxes) -> Floats:
    """The IoU of each rotated detection with each rotated label, and NaN for other pairs. It may have no rows."""
    if found.corners is None or boxes.corners is None:
        return _NOT_ROTATED
    rows, columns = has_corners(found), has_corners(boxes)
    overlaps = np.full((len(found), len(boxes)), np.nan)
    overlaps[np.ix_(rows, columns)] = explain.rotated_overlaps(found.corners[rows], boxes.corners[columns])
    return overlaps


@kernel
def _overlap(found: Floats, row: int, truth: Floats, column: int, crowd: bool, exact: Floats) -> float:
    """IoU; against a crowd region, the share of the detection that lies in it."""
    if len(exact) and not crowd and exact[row, column] >= 0:
        return exact[row, column]
    wide = min(found[row, 2], truth[column, 2]) - max(found[row, 0], truth[column, 0])
    tall = min(found[row, 3], truth[column, 3]) - max(found[row, 1], truth[column, 1])
    own = (found[row, 2] - found[row, 0]) * (found[row, 3] - found[row, 1])
    other = (truth[column, 2] - truth[column, 0]) * (truth[column, 3] - truth[column, 1])
    if not (wide > 0 and tall > 0 and own > 0 and other > 0):
        return 0.0
    return wide * tall / (own if crowd else own + other - wide * tall)


@kernel
def _count_fitting(found: Floats, labels: Integers, truth: Floats, classes: Integers, exact: Floats) -> Integers:
    counts = np.zeros(len(truth), np.int64)
    for column in range(len(truth)):
        for row in range(len(found)):
            if labels[row] == classes[column] and _overlap(found, row, truth, column, False, exact) >= 0.5:
                counts[column] += 1
    return counts


@kernel
def _match(
    found: Floats,
    labels: Integers,
    truth: Floats,
    classes: Integers,
    crowd: NDArray[np.bool_],
    levels: Floats,
    exact: Floats,
) -> tuple[Integers, Integers, Integers, Integers]:
    """Let each detection in turn take the free object that it overlaps most (the last of equals), at every level."""
    hit, ignored = np.zeros(len(found), np.int64), np.zeros(len(found), np.int64)
    matched, near = np.full(len(found), -1, np.int64), np.zeros(len(found), np.int64)
    taken = np.zeros((len(levels), len(truth)), np.bool_)
    columns, overlaps = np.empty(len(truth), np.int64), np.empty(len(truth))
    for row in range(len(found)):
        close, in_crowd = 0, 0.0
        for column in range(len(truth)):
            overlap = (
                _overlap(found, row, truth, column, crowd[column], exact) if labels[row] == classes[column] else 0.0
            )
            if crowd[column]:
                in_crowd = max(in_crowd, overlap)
            elif overlap >= levels[0]:
                columns[close], overlaps[close] = column, overlap
                close += 1
        near[row] = close > 0
        for level in range(len(levels)):
            best, bar = -1, levels[level]
            for at in range(close):
                if overlaps[at] >= bar and not taken[level, columns[at]]:
                    best, bar = columns[at], overlaps[at]
            if best >= 0:
                taken[level, best] = True
                hit[row] |= 1 << level
            elif in_crowd >= levels[level]:
                ignored[row] |= 1 << level
            if level == 0:
                matched[row] = best
    return hit, ignored, matched, near
