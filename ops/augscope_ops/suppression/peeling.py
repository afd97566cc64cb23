"""Hard suppression with no sort and no grid: keep the best box, strike out what it overlaps, and go on with the rest.

That is the quickest way for a few boxes, and for any number that lie in a few heaps. It is one call of one kernel,
since a call on ten boxes spends its time in Python.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy import float32, int32

from .._jit import kernel, subroutine
from .rules import INFINITE_KEY, Vector, greater, lesser, similarity, span

PeelSettings = tuple[int, float, int, int, int]
"""The metric, threshold, score floor and limit of a `SuppressionRequest`, and how many boxes count as few."""

ROWS = 8
"""Of the room that the kernel needs: four corners, the rank, the class, the index, and the kept indices."""
_RANK, _CLASS, WAITING, KEPT = range(4, ROWS)

_STRUCK, _LARGEST = int32(np.iinfo(int32).min), np.finfo(float32).max
_SAMPLED, _MOST_HEAPS = 64, 40
"""Many boxes are peeled if no more than so many of a sample of them would be kept."""
_PATIENCE = 32
"""Rounds in which many boxes must halve, or else the grid is quicker."""

_FLOATS = {np.dtype(np.float32): types.float32, np.dtype(np.float64): types.float64}


@cache
def kernel_for(boxes: np.dtype[Any], scores: np.dtype[Any]) -> Callable[..., int] | None:
    """`peel` for arrays of these types in any layout, if there is one. It does not check the number of their axes."""
    if boxes not in _FLOATS or scores not in _FLOATS:
        return None
    given = ((_FLOATS[boxes], 2), (_FLOATS[scores], 1), (types.int32, 1))
    arrays = [types.Array(kind, axes, "A", readonly=True, aligned=False) for kind, axes in given]
    rule = types.Tuple([types.int64, types.float64, types.int64, types.int64, types.int64])
    return peel.compile((*arrays, rule, types.int32[:, ::1]))


@kernel
def peel(boxes: Vector, scores: Vector, labels: Vector, rule: PeelSettings, room: Vector) -> int:
    """Fill the row `KEPT`, and return how many were. -1 declines the boxes: they are scattered, or not fit to compare.

    Where it stops half way, the row `WAITING` has the boxes that are left, and their number is in the upper 32 bits.
    """
    metric, threshold, floor, limit, few = rule
    if boxes.shape[0] != scores.size or boxes.shape[1] != 4:
        return -1
    is_trial = scores.size > few
    while True:
        size = _load(boxes, scores, labels, floor, scores.size // _SAMPLED + 1 if is_trial else 1, room)
        if size < 0:
            return -1
        count, left = _rounds(room, size, metric, float32(threshold), limit, _SAMPLED if is_trial else few)
        if not is_trial:
            return count + (left << 32)
        if count > _MOST_HEAPS:
            return -1
        is_trial = False


@subroutine
def _load(boxes: Vector, scores: Vector, labels: Vector, floor: int, step: int, room: Vector) -> int:
    """Lay out one box of every `step`. Returns their number, or -1 if any is not finite."""
    floats, size = room.view(float32), (scores.size + step - 1) // step
    x1, y1, x2, y2, given = floats[0], floats[1], floats[2], floats[3], floats[_RANK]
    ranks, classes, indices = room[_RANK], room[_CLASS], room[WAITING]
    for j in range(size):
        indices[j] = j
    for j in range(size if step > 1 else 0):  # Uneven steps, so that no period of the boxes deceives the sample.
        indices[j] = min(j * step + (j * 0x9E3779B1 >> 16) % step, scores.size - 1)
    for j in range(size):
        i = np.uint32(indices[j])
        x1[j], y1[j], x2[j], y2[j], given[j] = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3], scores[i]
        classes[j] = labels[i] if labels.size else 0
    # These loops read rows of their own only, and become vector loops.
    for j in range(size):
        rank = ranks[j] if ranks[j] >= 0 else int32(-(ranks[j] & 0x7FFFFFFF))
        ranks[j] = rank if (rank > int32(floor)) & (rank <= int32(INFINITE_KEY)) else _STRUCK
    return size if _put_in_order(x1, x2, size) & _put_in_order(y1, y2, size) else -1


@subroutine
def _put_in_order(low: Vector, high: Vector, size: int) -> bool:
    """Returns whether all are finite."""
    finite = int32(0)
    for j in range(size):
        finite = int32(finite + ((abs(low[j]) <= _LARGEST) & (abs(high[j]) <= _LARGEST)))
        low[j], high[j] = span(low[j], high[j])
    return finite == size


@subroutine
def _rounds(room: Vector, size: int, metric: int, threshold: float32, limit: int, few: int) -> tuple[int, int]:
    corners = room.view(float32)
    x1, y1, x2, y2, ranks, classes = corners[0], corners[1], corners[2], corners[3], room[_RANK], room[_CLASS]
    best, count, rounds = _STRUCK, 0, 0
    for j in range(size):
        best = greater(best, ranks[j])
    while best != _STRUCK and count < limit:
        at = np.uint64(0)
        while ranks[at] != best:
            at += np.uint64(1)
        room[KEPT, count], ranks[at] = room[WAITING, at], _STRUCK
        count, rounds = count + 1, rounds + 1
        box, label, best, left = (x1[at], y1[at], x2[at], y2[at]), classes[at], _STRUCK, int32(0)
        for j in range(size):
            hit = (similarity(box, (x1[j], y1[j], x2[j], y2[j]), metric) > threshold) & (classes[j] == label)
            ranks[j] = rank = lesser(ranks[j], _STRUCK if hit else int32(INFINITE_KEY))
            best, left = greater(best, rank), int32(left + (rank != _STRUCK))
        is_slow = rounds >= _PATIENCE and left > few
        if is_slow or (left > 0 and 2 * left <= size and size > 32):
            size, rounds = _close_ranks(room, size), 0
        if is_slow:
            return count, size
    return count, 0


@subroutine
def _close_ranks(room: Vector, size: int) -> int:
    """Move the boxes that wait to the front, and return their number."""
    ranks, left = room[_RANK], 0
    for row in (0, 1, 2, 3, _CLASS, WAITING, _RANK):
        values, left = room[row], 0
        for j in range(size):
            waits = ranks[j] != _STRUCK
            values[np.uint64(left)] = values[j]
            left += waits
    return left
