"""Suppression on the CPU. Memory is taken here; the loops are in compiled.py, grid.py and peeling.py."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import frozen
from . import compiled, peeling, rotated
from .grid import LEVEL, SIZE_CLASSES, fill_grid, find_levels
from .request import IOS, MATRIX, ROTATED, Decay, SuppressionRequest, negative_score, settings
from .rules import LOW_WORD

Indices = NDArray[np.int32]
Floats = NDArray[np.float32]

FEW = 512
"""Up to this many boxes, comparing a kept one with all that wait costs less than sorting them and building a grid."""

_NO_LABELS = frozen(np.empty(0, np.int32))
_SLACK = 1e-4
"""Searches reach this much further than exact arithmetic needs, which is far more than float32 rounding adds."""


class BoxGrid(NamedTuple):
    """Boxes in the order of their buckets. A place in that order is a slot."""

    corners: Floats
    """(4, slots): x1, y1, x2 and y2."""
    classes: Indices
    slots: Indices
    """The slot of each filed box, by its index."""
    starts: Indices
    """The first slot of each bucket."""
    levels: NDArray[np.void]
    """One `LEVEL` for each class of size that occurs."""
    reach: tuple[float, float, float]
    """See `_reach`."""


def suppress(request: SuppressionRequest) -> Indices:
    """The indices that hard NMS keeps."""
    if request.metric == MATRIX:
        return _suppress_by_matrix(request)[0]
    if request.metric == ROTATED:
        return _suppress_rotated(request)[0]
    request = request._replace(values=as_float32(request.values), scores=as_float32(request.scores))
    rule = request.metric, float(request.threshold), request.score_floor, request.limit, FEW
    kept = _peeled(request.values, request.scores, as_classes(request.labels), rule)
    return _suppress_by_grid(request) if kept is None else kept


def suppress_quickly(
    boxes: Any, scores: Any, metric: Any, threshold: Any, score_threshold: Any, max_output_size: Any
) -> Indices | None:
    """The indices that `nms` keeps of unlabelled boxes, if they are of the usual types and `peeling` takes them.

    Checking arguments in full takes ten times as long as suppressing a few boxes. Whatever is in doubt gives None.
    """
    if (
        type(boxes) is type(scores) is np.ndarray
        and (boxes.ndim, scores.ndim) == (2, 1)
        and type(threshold) is type(score_threshold) is float
        and type(metric) is str
        and (max_output_size is None or type(max_output_size) is int)
    ):
        return _peeled(boxes, scores, _NO_LABELS, _rule(metric, threshold, score_threshold, max_output_size, FEW))
    return None


@lru_cache(maxsize=64)
def _rule(
    metric: str, iou_threshold: float, score_threshold: float, limit: int | None, few: int
) -> peeling.PeelSettings:
    number, threshold, floor, limit = settings(metric, iou_threshold, score_threshold, limit)
    return number, float(threshold), floor, limit, few


def _peeled(boxes: NDArray[Any], scores: NDArray[Any], classes: Indices, rule: peeling.PeelSettings) -> Indices | None:
    peel = peeling.kernel_for(boxes.dtype, scores.dtype)
    if peel is None:
        return None
    room = np.empty((peeling.ROWS, len(scores)), np.int32)
    count = peel(boxes, scores, classes, rule, room)
    if count <= LOW_WORD:
        return None if count < 0 else room[peeling.KEPT, :count].copy()
    kept, left = room[peeling.KEPT, : count & LOW_WORD].copy(), room[peeling.WAITING, : count >> 32].copy()
    del room
    metric, threshold, floor, limit, _ = rule
    given = boxes.take(left, 0), scores[left], classes[left] if classes.size else None
    rest = SuppressionRequest(*given, metric, np.float32(threshold), floor, min(limit - len(kept), len(left)), False)
    return np.concatenate([kept, left[_suppress_by_grid(rest)]])


def _suppress_by_grid(request: SuppressionRequest) -> Indices:
    values, keys = _candidates(request)
    return _suppress_boxes(request, _file_boxes(request, values, keys, request.threshold), keys)[0]


def find_suppressors(request: SuppressionRequest) -> Indices:
    """For each box, the kept box that suppressed it or one of the three other fates."""
    if request.metric == MATRIX:
        return _suppress_by_matrix(request)[1]
    if request.metric == ROTATED:
        return _suppress_rotated(request)[1]
    values, keys = _candidates(request)
    grid, candidates = _file_boxes(request, values, keys, request.threshold), _indices(keys)
    causes = np.full(len(values), compiled.BELOW_THRESHOLD, np.int32)
    causes[candidates] = _suppress_boxes(request, grid, keys)[1][grid.slots[candidates]]
    return causes


def suppress_softly(request: SuppressionRequest, decay: Decay) -> tuple[Indices, Floats]:
    """The indices that Soft-NMS selects, and their scores."""
    values, keys = _candidates(request)
    grid, candidates = _file_boxes(request, values, keys, decay.threshold), _indices(keys)
    current, stamps = _filed_scores(grid, request.scores, candidates)
    if current.size and current.min() < 0:
        raise negative_score()
    keys.sort()
    kept = np.empty(request.limit, np.int32)
    count = compiled.suppress_softly(
        tuple(grid), _runs(grid), keys, request.score_floor, tuple(decay), current, stamps, kept
    )
    return kept[:count].copy(), current[grid.slots[kept[:count]]]


def replay_softly(request: SuppressionRequest, decay: Decay, kept: Indices) -> Floats:
    """Every box's score once `kept` have been selected."""
    everything = np.arange(len(request.values), dtype=np.int64)
    grid = _file_boxes(request, _finite_values(request), everything, decay.threshold)
    current, stamps = _filed_scores(grid, request.scores, everything)
    compiled.replay_softly(tuple(grid), _runs(grid), frozen(kept), tuple(decay), current, stamps)
    return current[grid.slots]


def as_float32(array: NDArray[Any]) -> Floats:
    """`array` as the kernels take it. Numbers beyond float32 become infinite."""
    if array.dtype == np.float32:
        return frozen(array)
    with np.errstate(over="ignore"):
        return frozen(array, np.float32)


def is_finite(values: Floats) -> bool:
    """Whether a result of `as_float32` is free of NaN and infinity. Unlike ``np.isfinite`` it takes no memory."""
    return compiled.all_finite(values.reshape(-1).view(np.int32))


def prepared_quads(corners: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64], Floats]:
    """The corners as the kernels compare them, their areas, and the upright boxes around them."""
    quads, areas, bounds = np.empty(corners.shape), np.empty(len(corners)), np.empty((len(corners), 4), np.float32)
    rotated.prepare(corners, quads, areas, bounds)
    return quads, areas, frozen(bounds)


def _finite_values(request: SuppressionRequest) -> Floats:
    values = as_float32(request.values)
    if not is_finite(values):
        raise request.not_finite()
    return values


def _candidates(request: SuppressionRequest) -> tuple[Floats, NDArray[np.int64]]:
    """The boxes or overlaps, and the candidates' sort keys, still in the order of the input."""
    keys = np.empty(len(request.scores), np.int64)
    return _finite_values(request), keys[
        : compiled.find_candidates(as_float32(request.scores), request.score_floor, keys)
    ]


def _indices(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    return keys & LOW_WORD


def _reach(metric: int, threshold: float) -> tuple[float, float, float]:
    """Bounds that hold, along each axis, for two boxes that are more similar than `threshold`.

    Neither is shorter than the first number times the other. The distance of their centres is at most the second
    number times the length of one plus the third times that of the other. Both follow from their sharing more than
    `threshold` of either length, which is so for IoU and DIoU; for the others they need only touch.
    """
    share = 0.0 if metric in (IOS, ROTATED) else threshold * (1 - _SLACK)
    if share >= 0.5:
        return share, (1 - share) / (2 * share) + _SLACK, 0.0
    return share, 0.5 + _SLACK, (0.5 - share) * (1 + _SLACK)


def _file_boxes(request: SuppressionRequest, boxes: Floats, keys: NDArray[np.int64], threshold: np.float32) -> BoxGrid:
    count, reach = len(keys), _reach(request.metric, float(threshold))
    level_of_size, slots = np.zeros(SIZE_CLASSES**2, np.int16), np.empty(len(boxes), np.int32)
    levels = np.zeros(min(count, len(level_of_size)), LEVEL)
    levels = levels[: find_levels(boxes, keys, reach[1] + reach[2], level_of_size, levels, slots)]
    starts = np.zeros(2 * count + 1, np.int32)  # A level has fewer than two buckets for each box.
    grid = BoxGrid(np.empty((4, count), np.float32), np.empty(count, np.int32), slots, starts, levels, reach)
    fill_grid(boxes, as_classes(request.labels), keys, tuple(grid))
    return grid


def as_classes(labels: NDArray[Any] | None) -> Indices:
    """Integers that are equal where the labels are."""
    if labels is None:
        return _NO_LABELS
    with np.errstate(invalid="ignore"):
        classes = frozen(labels, np.int32)
    return classes if (classes == labels).all() else frozen(np.unique(labels, return_inverse=True)[1], np.int32)


def _runs(grid: BoxGrid) -> NDArray[np.uint32]:
    """Room for one search: a level gives one run, or at most two for every 17 of its buckets."""
    return np.empty((len(grid.levels) + len(grid.starts) // 8 + 1, 2), np.uint32)


def _suppress_boxes(request: SuppressionRequest, grid: BoxGrid, keys: NDArray[np.int64]) -> tuple[Indices, Indices]:
    keys.sort()
    causes, kept = np.empty(len(keys), np.int32), np.empty(request.limit, np.int32)
    causes.fill(compiled.OVER_LIMIT)
    count = compiled.suppress_boxes(tuple(grid), _runs(grid), keys, request.metric, request.threshold, causes, kept)
    return kept[:count].copy(), causes


def _suppress_rotated(request: SuppressionRequest) -> tuple[Indices, Indices]:
    corners, keys = _candidates(request)
    quads, areas, bounds = prepared_quads(corners)
    grid, candidates = _file_boxes(request, bounds, keys, request.threshold), _indices(keys)
    filed, fates = np.empty(len(keys), np.int32), np.full(len(keys), compiled.OVER_LIMIT, np.int32)
    filed[grid.slots[candidates]] = candidates
    keys.sort()
    kept, causes = np.empty(request.limit, np.int32), np.full(len(corners), compiled.BELOW_THRESHOLD, np.int32)
    count = rotated.suppress_quads(tuple(grid), _runs(grid), keys, filed, quads, areas, request.threshold, fates, kept)
    causes[filed] = fates
    return kept[:count].copy(), causes


def _suppress_by_matrix(request: SuppressionRequest) -> tuple[Indices, Indices]:
    overlaps, keys = _candidates(request)
    keys.sort()
    causes, kept = np.full(len(overlaps), compiled.BELOW_THRESHOLD, np.int32), np.empty(request.limit, np.int32)
    count = compiled.suppress_by_matrix(overlaps, keys, request.threshold, causes, kept)
    return kept[:count].copy(), causes


def _filed_scores(grid: BoxGrid, scores: NDArray[Any], filed: NDArray[np.int64]) -> tuple[Floats, Indices]:
    current = np.empty(len(filed), np.float32)
    current[grid.slots[filed]] = as_float32(scores)[filed]
    return current, np.zeros(len(filed), np.int32)
