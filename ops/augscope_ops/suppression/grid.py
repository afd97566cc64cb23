"""A hashed grid, through which a kept box meets only its neighbours.

Each box is filed once, under the cell of its centre, in the *level* for boxes of about its width and height. Cells of
one row lie side by side in memory, so a search is a few contiguous runs, which the compiler turns into vector loops.
Kernels take a `cpu.BoxGrid` as a plain tuple.
"""

import math
from typing import Any

import numpy as np
from numpy import float64, int64, uint64

from .._jit import kernel
from .prefetch import prefetch
from .rules import INFINITE_KEY, LOW_WORD, Box, Vector, greater, inlined, lesser, ordered_bits, read_box

CLASS_WIDTH = 4 << 23
"""A float's bits are close to its logarithm. Sizes whose bits are this close are within a factor of 16."""
SIZE_CLASSES = INFINITE_KEY // CLASS_WIDTH + 2
LEVEL = np.dtype(
    [(name, float64) for name in ("min_w", "max_w", "min_h", "max_h", "per_x", "per_y")]
    + [(name, int64) for name in ("count", "first_bucket", "buckets")]
)


@inlined
def _cell(coordinate: float, cells_per_unit: float) -> int:
    return math.floor(lesser(greater(coordinate * cells_per_unit, -1e15), 1e15))


@inlined
def _bucket(level: Any, column: int, row: int, label: int) -> int:
    """Rows start at scattered places of the level's table, and wrap around its end."""
    mixed = (uint64(row) + uint64(label) * uint64(0xD1B54A32D192ED03)) * uint64(0x9E3779B97F4A7C15)
    return (int64((mixed >> uint64(32)) * uint64(level.buckets) >> uint64(32)) + column) & (level.buckets - 1)


@kernel
def find_levels(boxes: Vector, keys: Vector, span: float, level_of_size: Vector, levels: Vector, slots: Vector) -> int:
    """Sort the boxes that `keys` name into zeroed `levels`, noting each one's in `slots`. Returns how many are used.

    A cell is `span` times as wide as its level's average box, and twice that in height, as rows cost more than columns.
    """
    # Classes are centred on the usual width and height, so that most boxes share one level.
    shift_x = shift_y = sampled = 0
    for k in range(0, keys.size, keys.size // 32 + 1):
        x1, y1, x2, y2 = read_box(boxes, keys[k] & LOW_WORD)
        if x1 < x2 and y1 < y2:
            shift_x, shift_y, sampled = shift_x + ordered_bits(x2 - x1), shift_y + ordered_bits(y2 - y1), sampled + 1
    shift_x = (CLASS_WIDTH // 2 - shift_x // sampled) % CLASS_WIDTH if sampled else 0
    shift_y = (CLASS_WIDTH // 2 - shift_y // sampled) % CLASS_WIDTH if sampled else 0

    used = 0
    for k in range(keys.size):
        i = keys[k] & LOW_WORD
        x1, y1, x2, y2 = read_box(boxes, i)
        width, height = float64(x2) - x1, float64(y2) - y1
        size = (ordered_bits(x2 - x1) + shift_x) // CLASS_WIDTH * SIZE_CLASSES
        size += (ordered_bits(y2 - y1) + shift_y) // CLASS_WIDTH
        if level_of_size[size] == 0:
            levels[used].min_w, levels[used].min_h = width, height
            used += 1
            level_of_size[size] = used
        slots[i] = level_of_size[size] - 1
        level = levels[slots[i]]
        level.min_w, level.max_w = lesser(level.min_w, width), greater(level.max_w, width)
        level.min_h, level.max_h = lesser(level.min_h, height), greater(level.max_h, height)
        level.per_x += width  # Sums, until the next loop turns them into cells per unit.
        level.per_y += height
        level.count += 1

    buckets = 0
    for n in range(used):
        level = levels[n]
        level.per_x = level.count / greater(level.per_x * span, 1e-60)
        level.per_y = level.count / greater(level.per_y * span * 2, 1e-60)
        level.first_bucket, level.buckets = buckets, 1
        while level.buckets < level.count:
            level.buckets *= 2
        buckets += level.buckets
    return used


@kernel
def fill_grid(boxes: Vector, labels: Vector, keys: Vector, grid: tuple[Any, ...]) -> None:
    """Go on from `find_levels` with a counting sort. `slots` holds each box's level, then its bucket, then its slot."""
    corners, classes, slots, starts, levels, _ = grid
    for k in range(keys.size):
        i = keys[k] & LOW_WORD
        x1, y1, x2, y2 = read_box(boxes, i)
        level = levels[slots[i]]
        column, row = _cell((float64(x1) + x2) * 0.5, level.per_x), _cell((float64(y1) + y2) * 0.5, level.per_y)
        slots[i] = level.first_bucket + _bucket(level, column, row, labels[i] if labels.size else 0)
    # Each of these loops jumps about in one array only and is short, so that its cache misses overlap.
    for k in range(keys.size):
        starts[slots[keys[k] & LOW_WORD]] += 1
    for bucket in range(levels[-1].first_bucket + levels[-1].buckets if levels.size else 0):
        starts[bucket + 1] += starts[bucket]
    for k in range(keys.size):
        i = keys[k] & LOW_WORD
        starts[slots[i]] -= 1
        slots[i] = starts[slots[i]]
    for k in range(keys.size):
        classes[slots[keys[k] & LOW_WORD]] = keys[k] & LOW_WORD  # Lent to hold each slot's index.
    for slot in range(keys.size):
        i = classes[slot] & LOW_WORD
        corners[0, slot], corners[1, slot], corners[2, slot], corners[3, slot] = read_box(boxes, i)
        classes[slot] = labels[i] if labels.size else 0


@inlined
def filed_box(corners: Vector, slot: int) -> Box:
    return corners[0, slot], corners[1, slot], corners[2, slot], corners[3, slot]


@inlined
def prefetch_slot(grid: tuple[Any, ...], slot: int) -> None:
    corners, classes = grid[0], grid[1]
    for row in range(4):
        prefetch(corners, row * classes.size + slot)
    prefetch(classes, slot)


@inlined
def find_runs(grid: tuple[Any, ...], slot: int, runs: Vector) -> int:
    """Write (first, end) ranges of slots that hold every box similar enough to one box. They may overlap."""
    corners, classes, _, starts, levels, (least_ratio, own_reach, other_reach) = grid
    x1, y1, x2, y2 = filed_box(corners, slot)
    width, height = float64(x2) - x1, float64(y2) - y1
    x, y = (float64(x1) + x2) * 0.5, (float64(y1) + y2) * 0.5
    count = 0
    for n in range(levels.size):
        level = levels[n]
        too_small = (level.max_w <= width * least_ratio) | (level.max_h <= height * least_ratio)
        if too_small | (width <= level.min_w * least_ratio) | (height <= level.min_h * least_ratio):
            continue
        reach_x, reach_y = own_reach * width + other_reach * level.max_w, own_reach * height + other_reach * level.max_h
        column, row = _cell(x - reach_x, level.per_x), _cell(y - reach_y, level.per_y)
        columns, rows = _cell(x + reach_x, level.per_x) - column + 1, _cell(y + reach_y, level.per_y) - row + 1
        first, end = level.first_bucket, level.first_bucket + level.buckets
        if float64(rows) * (columns + 16) >= level.buckets:  # Reading the whole level costs no more.
            runs[count, 0], runs[count, 1] = starts[first], starts[end]
            count += 1
            continue
        for step in range(rows):
            bucket = first + _bucket(level, column, row + step, classes[slot])
            runs[count, 0], runs[count, 1] = starts[bucket], starts[lesser(bucket + columns, end)]
            count += runs[count, 0] < runs[count, 1]
            if bucket + columns > end:
                runs[count, 0], runs[count, 1] = starts[first], starts[first + bucket + columns - end]
                count += 1
    for run in range(count):
        first, end = int64(runs[run, 0]), int64(runs[run, 1])
        runs[run, 1] = lesser(end + ((first - end) & 7), classes.size)  # Whole vectors are quicker than a remainder.
        for slot in range(first, lesser(end, first + 64), 16):
            prefetch_slot(grid, slot)
    return count
