"""The Numba kernels of suppression."""

from typing import Any

import numpy as np
from numpy import float32, int32, int64

from .._jit import kernel
from .grid import filed_box, find_runs, prefetch_slot
from .prefetch import prefetch
from .request import IOU
from .rules import (
    INFINITE_KEY,
    LOW_WORD,
    ONE,
    ZERO,
    Vector,
    flushed,
    greater,
    inlined,
    lesser,
    ordered_bits,
    portable_exp,
    read_box,
    similarity,
)

KEPT, BELOW_THRESHOLD, OVER_LIMIT = -1, -2, -3
SELECTED = np.iinfo(int32).max

# Ranking


@kernel
def all_finite(bits: Vector) -> bool:
    """Whether no float32, given as its bits, is NaN or infinite."""
    largest = int32(0)
    for i in range(bits.size):
        largest = greater(largest, int32(bits[i] & INFINITE_KEY))
    return largest != INFINITE_KEY


@kernel
def find_candidates(scores: Vector, floor: int, keys: Vector) -> int:
    """Write a key for each score above the floor. It holds the index, and sorts by falling score, then by index."""
    count = 0
    for i in range(scores.size):
        score = ordered_bits(scores[i])
        keys[count] = (-score << 32) + i
        count += (score > floor) & (score <= INFINITE_KEY)
    return count


# Hard suppression


@kernel
def suppress_boxes(
    grid: tuple[Any, ...], runs: Vector, keys: Vector, metric: int, threshold: float32, causes: Vector, kept: Vector
) -> int:
    """Fill `kept` from sorted `keys`. By slot, `causes` turns from OVER_LIMIT to KEPT or to the suppressor."""
    corners, classes, slots = grid[0], grid[1], grid[2]
    count = 0
    for k in range(keys.size):  # The scores have done their work, so slots take their place in the keys.
        keys[k] = (int64(slots[keys[k] & LOW_WORD]) << 32) + (keys[k] & LOW_WORD)
    for k in range(keys.size):
        if count == kept.size:
            break
        if k + 64 < keys.size:  # Ranks jump about the grid, and a large grid is not in the cache.
            prefetch(causes, keys[k + 64] >> 32)
            ahead = keys[k + 16] >> 32
            prefetch_slot(grid, ahead * (causes[ahead] == OVER_LIMIT))
        i, slot = int32(keys[k] & LOW_WORD), keys[k] >> 32
        if causes[slot] != OVER_LIMIT:
            continue
        causes[slot], kept[count] = KEPT, i
        count += 1
        box, label = filed_box(corners, slot), classes[slot]
        for run in range(find_runs(grid, slot, runs) if threshold < ONE else 0):
            for j in range(runs[run, 0], runs[run, 1]):
                hit = (similarity(box, filed_box(corners, j), metric) > threshold) & (classes[j] == label)
                causes[j] = i if hit & (causes[j] == OVER_LIMIT) else causes[j]
    return count


@kernel
def suppress_by_matrix(overlaps: Vector, keys: Vector, threshold: float32, causes: Vector, kept: Vector) -> int:
    """Fill `kept` from sorted `keys`, and `causes` by index."""
    count = 0
    for k in range(keys.size):
        i = keys[k] & LOW_WORD
        causes[i] = OVER_LIMIT
        for n in range(count):
            if overlaps[i, kept[n]] > threshold:
                causes[i] = kept[n]
                break
        if causes[i] == OVER_LIMIT and count < kept.size:
            causes[i], kept[count] = KEPT, i
            count += 1
    return count


@kernel
def compare_boxes(a: Vector, b: Vector, metric: int, similarities: Vector) -> None:
    """Fill in the similarity of each box of `a` to each of `b`."""
    for i in range(a.shape[0]):
        box = read_box(a, i)
        for j in range(b.shape[0]):
            similarities[i, j] = similarity(box, read_box(b, j), metric)


# Soft suppression. By slot, `current` holds the scores and `stamps` the last step that lowered each.


@inlined
def _select(
    grid: tuple[Any, ...], runs: Vector, slot: int, step: int, decay: tuple[Any, ...], current: Vector, stamps: Vector
) -> None:
    corners, classes = grid[0], grid[1]
    linear, scale, threshold = decay
    stamps[slot] = SELECTED
    box, label = filed_box(corners, slot), classes[slot]
    for run in range(find_runs(grid, slot, runs)):
        for j in range(runs[run, 0], runs[run, 1]):
            iou = similarity(box, filed_box(corners, j), IOU)
            lowered = flushed(current[j] * (ONE - iou if linear else portable_exp((scale * iou) * iou)))
            hit = (iou > threshold) & (classes[j] == label) & (stamps[j] < step) & (current[j] > ZERO)
            current[j] = lowered if hit else current[j]
            stamps[j] = step if hit else stamps[j]


@kernel
def suppress_softly(
    grid: tuple[Any, ...],
    runs: Vector,
    heap: Vector,
    floor: int,
    decay: tuple[Any, ...],
    current: Vector,
    stamps: Vector,
    kept: Vector,
) -> int:
    """Fill `kept`. The sorted keys serve as a heap, in which a key is brought up to date when it reaches the top."""
    slots = grid[2]
    count, size = 0, heap.size
    while size > 0 and count < kept.size:
        i = heap[0] & LOW_WORD
        score = ordered_bits(current[slots[i]])
        key = (-score << 32) + i
        if key == heap[0]:
            kept[count] = i
            count += 1
            if score > 0:  # Otherwise all that are left are 0, and can go no lower.
                _select(grid, runs, slots[i], count, decay, current, stamps)
        if key == heap[0] or score <= floor:
            size -= 1
            key = heap[size]
        place, child = 0, 1
        while child < size:
            child += heap[lesser(child + 1, size - 1)] < heap[child]
            if key <= heap[child]:
                break
            heap[place] = heap[child]
            place, child = child, 2 * child + 1
        heap[place] = key
    return count


@kernel
def replay_softly(
    grid: tuple[Any, ...], runs: Vector, kept: Vector, decay: tuple[Any, ...], current: Vector, stamps: Vector
) -> None:
    """Lower the scores as the selection of `kept`, in that order, does."""
    for n in range(kept.size):
        _select(grid, runs, grid[2][kept[n]], n + 1, decay, current, stamps)
