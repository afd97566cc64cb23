"""Detections against labels, matched and scored as COCO's evaluation does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area, ordered
from augscope.core.device import Device
from augscope.core.sample import Dataset, Sample
from augscope.plan.polygons import Floats, Integers, kernel
from augscope.recipe import Augmenter
from augscope.statistics.recipes import without_suppression
from augscope.steps.overlaps import has_corners
from augscope_ops import explain

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100

_NOT_ROTATED = np.zeros((0, 0))

# What a label is to the matching. A detection that finds no counted one, but one of the others, counts for nothing.
_COUNTED, _CROWD, _DIFFICULT, _OTHER_SIZE = range(4)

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
        "ignored" (it lies on a crowd region, or on an object that is marked as difficult).
    objects : str (N,)
        For each labelled box: "found", "removed" (a candidate fitted it but was not kept), "no_candidate", or "crowd"
        (a crowd region or a difficult object, which no detection has to find).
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
    ranked = kept[order]
    roles = _roles(boxes)
    hit, ignored, found, near = _matched(boxes, roles, ranked)
    verdicts = np.where(near, "duplicate", "false_alarm")
    verdicts[ignored & 1 == 1] = "ignored"
    verdicts[hit & 1 == 1] = "hit"

    fates = np.where(_fitting(candidates, boxes) > _fitting(kept, boxes), "removed", "no_candidate")
    fates[found[found >= 0]] = "found"
    fates[roles != _COUNTED] = "crowd"
    back = np.argsort(order)
    return Judgement(verdicts[back], fates, found[back], _scored(ranked, hit, ignored))


def judge_size(boxes: Boxes, kept: Boxes, low: float, high: float) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Match as COCO does for the objects whose area lies from `low` to `high`.

    Returns the `DETECTION` rows, and which of the labels count.
    """

    def is_outside(some: Boxes) -> NDArray[np.bool_]:
        areas = area(_corners(some))
        return (areas < low) | (areas > high)

    ranked = kept[np.lexsort((-kept.scores, kept.labels))]
    roles = _roles(boxes)
    roles[(roles == _COUNTED) & is_outside(boxes)] = _OTHER_SIZE
    hit, ignored, _, _ = _matched(boxes, roles, ranked)
    every_level = (1 << len(OVERLAPS)) - 1
    ignored |= np.where(is_outside(ranked), every_level & ~hit, 0)
    return _scored(ranked, hit, ignored), roles == _COUNTED


def _roles(boxes: Boxes) -> Integers:
    roles = np.where(boxes.crowd, _CROWD, _COUNTED)
    if boxes.difficult is not None:
        roles[boxes.difficult & ~boxes.crowd] = _DIFFICULT
    return roles


def _matched(boxes: Boxes, roles: Integers, ranked: Boxes) -> tuple[Integers, Integers, Integers, Integers]:
    exact = _rotated_overlaps(ranked, boxes)
    labels, classes = np.array(ranked.labels), np.array(boxes.labels)
    return _match(_corners(ranked), labels, _corners(boxes), classes, roles, OVERLAPS, exact)


def _fitting(found: Boxes, boxes: Boxes) -> Integers:
    """How many detections fit each label."""
    exact = _rotated_overlaps(found, boxes)
    return _count_fitting(_corners(found), np.array(found.labels), _corners(boxes), np.array(boxes.labels), exact)


def _scored(ranked: Boxes, hit: Integers, ignored: Integers) -> NDArray[Any]:
    rows = np.zeros(len(ranked), DETECTION)
    rows["label"] = ranked.labels
    rows["score"] = ranked.scores
    rows["hit"] = hit
    rows["ignored"] = ignored
    rank_in_class = np.arange(len(ranked)) - np.searchsorted(ranked.labels, ranked.labels)
    return rows[rank_in_class < MAX_DETECTIONS]


def suppression(
    recipe: Augmenter, sample: Sample, draw: int, dataset: Dataset, device: Device
) -> tuple[Boxes, Boxes, Boxes]:
    """Return one draw's labels, kept detections and candidates, all on the image that the recipe returns."""
    if not recipe.augmentations:
        return sample.boxes, recipe.suppressed(sample, draw, device), sample.detections
    result, unsuppressed = (
        each.trace(sample, draw=draw, dataset=dataset, device=device).result
        for each in (recipe, without_suppression(recipe))
    )
    return result.boxes, result.detections, unsuppressed.detections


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
    roles: Integers,
    levels: Floats,
    exact: Floats,
) -> tuple[Integers, Integers, Integers, Integers]:
    """Let each detection in turn take the free object that it overlaps most (the last of equals), at every level."""
    hit, ignored = np.zeros(len(found), np.int64), np.zeros(len(found), np.int64)
    matched, near = np.full(len(found), -1, np.int64), np.zeros(len(found), np.int64)
    taken = np.zeros((len(levels), len(truth)), np.bool_)
    columns, overlaps = np.empty(len(truth), np.int64), np.empty(len(truth))
    for row in range(len(found)):
        close = 0
        for column in range(len(truth)):
            if labels[row] != classes[column]:
                continue
            overlap = _overlap(found, row, truth, column, roles[column] == _CROWD, exact)
            if overlap >= levels[0]:
                columns[close] = column
                overlaps[close] = overlap
                close += 1
                near[row] |= roles[column] == _COUNTED
        for level in range(len(levels) if close else 0):
            best = _best_free(columns[:close], overlaps, roles, taken[level], levels[level], True)
            if best >= 0:
                taken[level, best] = True
                hit[row] |= 1 << level
                if level == 0:
                    matched[row] = best
                continue
            best = _best_free(columns[:close], overlaps, roles, taken[level], levels[level], False)
            if best >= 0:
                taken[level, best] = roles[best] == _OTHER_SIZE
                ignored[row] |= 1 << level
    return hit, ignored, matched, near


@kernel
def _best_free(
    columns: Integers, overlaps: Floats, roles: Integers, taken: NDArray[np.bool_], bar: float, counted: bool
) -> int:
    """The free label with the highest overlap from `bar` on, among those that are `counted` or the others; or -1."""
    best = -1
    for at in range(len(columns)):
        column = columns[at]
        if overlaps[at] >= bar and not taken[column] and (roles[column] == _COUNTED) == counted:
            best = column
            bar = overlaps[at]
    return best
