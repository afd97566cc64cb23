"""The Numba kernels of suppression; suppression.cu follows the rules here operation for operation.

They share one file because Numba's cache notices a change only in the file of the function it cached.

Boxes are found through a hashed grid, so a kept box meets only its neighbours. Each box is filed once, under the cell
of its centre, in the *level* for boxes of about its width and height. Cells of one row lie side by side in memory,
so a search is a few contiguous runs, which the compiler turns into vector loops.
"""

import math
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32, float64, int32, int64, uint64

from .request import DIOU, IOS

Box = tuple[Any, Any, Any, Any]
Vector = Any  # Numba takes no notice of annotations; an array's type is given where it is made, in cpu.py.

# The kernels allocate nothing, so they can do without reference counts, which would be paid on every inner call.
kernel = numba.njit(nogil=True, cache=True, error_model="numpy", _nrt=False)
helper = numba.njit(error_model="numpy", _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True)

KEPT, BELOW_THRESHOLD, OVER_LIMIT = -1, -2, -3
SELECTED = np.iinfo(int32).max

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
TINY = np.finfo(float32).tiny
NEGLIGIBLE = float32(2.0**-100)
INFINITE_KEY = 0x7F800000
LOW_WORD = 0xFFFFFFFF

LEVEL_BITS = 25
"""A float's bits are close to its logarithm. Dropping this many leaves a class for sizes within a factor of 16."""
SIZE_CLASSES = (INFINITE_KEY >> LEVEL_BITS) + 2
LEVEL = np.dtype(
    [(name, float64) for name in ("min_w", "max_w", "min_h", "max_h", "per_x", "per_y")]
    + [(name, int64) for name in ("count", "first_bucket", "buckets")]
)


@intrinsic
def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading ``array.flat[index]`` into the cache."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        options = [cgutils.int32_t(option) for option in (0, 3, 1)]  # To read, into every level, as data.
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *options)])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *options])

    return numba.void(array, numba.int64), emit


# The rules


@helper
def _lesser(a: Any, b: Any) -> Any:
    return a if a < b else b


@helper
def _greater(a: Any, b: Any) -> Any:
    return a if a > b else b


@helper
def _flushed(value: float32) -> float32:
    """A GPU rounds denormal results to zero, so both backends do."""
    return value if value > TINY else ZERO


@helper
def _span(a: float32, b: float32) -> tuple[float32, float32]:
    """Two coordinates in order. Next to nothing becomes 0, so that no difference of two is denormal."""
    a, b = a if abs(a) >= NEGLIGIBLE else ZERO, b if abs(b) >= NEGLIGIBLE else ZERO
    return _lesser(a, b), _greater(a, b)


@helper
def _box(boxes: Vector, i: int) -> Box:
    x1, x2 = _span(boxes[i, 0], boxes[i, 2])
    y1, y2 = _span(boxes[i, 1], boxes[i, 3])
    return x1, y1, x2, y2


@helper
def _squared_length(x: float32, y: float32) -> float32:
    return _flushed(x * x) + _flushed(y * y)


@helper
def _similarity(a: Box, b: Box, metric: int) -> float32:
    width = _greater(_lesser(a[2], b[2]) - _greater(a[0], b[0]), ZERO)
    height = _greater(_lesser(a[3], b[3]) - _greater(a[1], b[1]), ZERO)
    shared = _flushed(width * height)
    area_a, area_b = (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
    # Flushing also turns the NaN of 0 / 0 into 0.
    overlap = _flushed(shared / (_lesser(area_a, area_b) if metric == IOS else (area_a + area_b) - shared))
    if metric != DIOU:
        return overlap
    distance = _squared_length(((a[0] + a[2]) - (b[0] + b[2])) * HALF, ((a[1] + a[3]) - (b[1] + b[3])) * HALF)
    diagonal = _squared_length(_greater(a[2], b[2]) - _lesser(a[0], b[0]), _greater(a[3], b[3]) - _lesser(a[1], b[1]))
    difference = overlap - _flushed(distance / diagonal)
    return difference if abs(difference) > TINY else ZERO


@helper
def _exp(x: float32) -> float32:
    """exp of x <= 0, to about one unit in the last place. The hosts' and the GPU's own would round differently."""
    clamped = _greater(x, float32(-86))
    power = int32(clamped * float32(1.44269504) - HALF)
    r = (clamped - float32(power) * float32(0.693359375)) + float32(power) * float32(2.12194440e-4)
    series = ((r * float32(1 / 5040) + float32(1 / 720)) * r + float32(1 / 120)) * r + float32(1 / 24)
    series = ((series * r + float32(1 / 6)) * r + HALF) * (r * r) + r + ONE
    return series * int32((power + 127) << 23).view(float32) if x > float32(-86) else ZERO


@helper
def _ordered_key(score: float32) -> int:
    bits = int64(float32(score).view(int32))
    return bits if bits >= 0 else -(bits & 0x7FFFFFFF)


# Ranking


@kernel
def all_finite(bits: Vector) -> bool:
    """Whether no float32, given as its bits, is NaN or infinite."""
    largest = int32(0)
    for i in range(bits.size):
        largest = _greater(largest, int32(bits[i] & INFINITE_KEY))
    return largest != INFINITE_KEY


@kernel
def find_candidates(scores: Vector, floor: int, keys: Vector) -> int:
    """Write a key for each score above the floor. It holds the index, and sorts by falling score, then by index."""
    count = 0
    for i in range(scores.size):
        score = _ordered_key(scores[i])
        keys[count] = (-score << 32) + i
        count += (score > floor) & (score <= INFINITE_KEY)
    return count


# The grid: (corners, classes, slots, starts, levels, reach), as cpu.py describes it.


@helper
def _cell(coordinate: float, cells_per_unit: float) -> int:
    return math.floor(_lesser(_greater(coordinate * cells_per_unit, -1e15), 1e15))


@helper
def _bucket(level: Any, column: int, row: int, label: int) -> int:
    """Rows start at scattered places of the level's table, and wrap around its end."""
    mixed = (uint64(row) + uint64(label) * uint64(0xD1B54A32D192ED03)) * uint64(0x9E3779B97F4A7C15)
    return (int64((mixed >> uint64(32)) * uint64(level.buckets) >> uint64(32)) + column) & (level.buckets - 1)


@kernel
def fill_grid(boxes: Vector, labels: Vector, keys: Vector, level_of_size: Vector, grid: tuple[Any, ...]) -> int:
    """File the boxes that `keys` name, by a counting sort. Returns how many levels they need."""
    corners, classes, slots, starts, levels, (_, own_reach, other_reach) = grid
    # Classes are centred on the usual width and height, so that most boxes share one level.
    shift_x = shift_y = sampled = 0
    for k in range(0, keys.size, keys.size // 32 + 1):
        x1, y1, x2, y2 = _box(boxes, keys[k] & LOW_WORD)
        if x1 < x2 and y1 < y2:
            shift_x, shift_y, sampled = shift_x + _ordered_key(x2 - x1), shift_y + _ordered_key(y2 - y1), sampled + 1
    shift_x = ((1 << LEVEL_BITS - 1) - shift_x // _greater(sampled, 1)) & (1 << LEVEL_BITS) - 1
    shift_y = ((1 << LEVEL_BITS - 1) - shift_y // _greater(sampled, 1)) & (1 << LEVEL_BITS) - 1

    used = 0
    for k in range(keys.size):
        i = keys[k] & LOW_WORD
        x1, y1, x2, y2 = _box(boxes, i)
        width, height = float64(x2) - x1, float64(y2) - y1
        size = (_ordered_key(x2 - x1) + shift_x >> LEVEL_BITS) * SIZE_CLASSES
        size += _ordered_key(y2 - y1) + shift_y >> LEVEL_BITS
        if level_of_size[size] == 0:
            levels[used].min_w, levels[used].min_h = width, height
            used += 1
            level_of_size[size] = used
        slots[i] = level_of_size[size] - 1
        level = levels[slots[i]]
        level.min_w, level.max_w = _lesser(level.min_w, width), _greater(level.max_w, width)
        level.min_h, level.max_h = _lesser(level.min_h, height), _greater(level.max_h, height)
        level.per_x += width  # Sums, until the next loop turns them into cells per unit.
        level.per_y += height
        level.count += 1

    buckets = 0
    for n in range(used):
        level = levels[n]
        level.per_x = level.count / _greater(level.per_x * (own_reach + other_reach), 1e-60)
        level.per_y = level.count / _greater(level.per_y * (own_reach + other_reach) * 2, 1e-60)
        level.first_bucket, level.buckets = buckets, 1
        while level.buckets < level.count:
            level.buckets *= 2
        buckets += level.buckets

    for k in range(keys.size):
        i = keys[k] & LOW_WORD
        x1, y1, x2, y2 = _box(boxes, i)
        level = levels[slots[i]]
        column, row = _cell((float64(x1) + x2) * 0.5, level.per_x), _cell((float64(y1) + y2) * 0.5, level.per_y)
        slots[i] = level.first_bucket + _bucket(level, column, row, labels[i] if labels.size else 0)
    # Each of these loops jumps about in one array only and is short, so that its cache misses overlap.
    for k in range(keys.size):
        starts[slots[keys[k] & LOW_WORD]] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    for k in range(keys.size):
        i = keys[k] & LOW_WORD
        starts[slots[i]] -= 1
        slots[i] = starts[slots[i]]
    for k in range(keys.size):
        classes[slots[keys[k] & LOW_WORD]] = keys[k] & LOW_WORD
    for slot in range(keys.size):
        i = int64(classes[slot])
        corners[0, slot], corners[1, slot], corners[2, slot], corners[3, slot] = _box(boxes, i)
        classes[slot] = labels[i] if labels.size else 0
    return used


@helper
def _filed_box(corners: Vector, slot: int) -> Box:
    return corners[0, slot], corners[1, slot], corners[2, slot], corners[3, slot]


@helper
def _prefetch_slot(grid: tuple[Any, ...], slot: int) -> None:
    corners, classes = grid[0], grid[1]
    for row in range(4):
        _prefetch(corners, row * classes.size + slot)
    _prefetch(classes, slot)


@helper
def _find_runs(grid: tuple[Any, ...], slot: int, runs: Vector) -> int:
    """Write (first, end) ranges of slots that hold every box similar enough to one box. They may overlap."""
    corners, classes, _, starts, levels, (least_ratio, own_reach, other_reach) = grid
    x1, y1, x2, y2 = _filed_box(corners, slot)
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
            runs[count, 0], runs[count, 1] = starts[bucket], starts[_lesser(bucket + columns, end)]
            count += runs[count, 0] < runs[count, 1]
            if bucket + columns > end:
                runs[count, 0], runs[count, 1] = starts[first], starts[first + bucket + columns - end]
                count += 1
    for run in range(count):
        first, end = int64(runs[run, 0]), int64(runs[run, 1])
        runs[run, 1] = _lesser(end + ((first - end) & 7), classes.size)  # Whole vectors are quicker than a remainder.
        for slot in range(first, _lesser(end, first + 64), 16):
            _prefetch_slot(grid, slot)
    return count


# Hard suppression


@kernel
def suppress_boxes(
    grid: tuple[Any, ...], runs: Vector, keys: Vector, metric: int, threshold: float32, causes: Vector, kept: Vector
) -> int:
    """Fill `kept` from sorted `keys`. By slot, `causes` turns from OVER_LIMIT to KEPT or to the suppressor."""
    corners, classes, slots = grid[0], grid[1], grid[2]
    count = 0
    for k in range(keys.size):
        keys[k] = (int64(slots[keys[k] & LOW_WORD]) << 32) + (keys[k] & LOW_WORD)
    for k in range(keys.size):
        if count == kept.size:
            break
        if k + 64 < keys.size:
            _prefetch(causes, keys[k + 64] >> 32)
            ahead = keys[k + 16] >> 32
            _prefetch_slot(grid, ahead * (causes[ahead] == OVER_LIMIT))
        i, slot = int32(keys[k] & LOW_WORD), keys[k] >> 32
        if causes[slot] != OVER_LIMIT:
            continue
        causes[slot], kept[count] = KEPT, i
        count += 1
        box, label = _filed_box(corners, slot), classes[slot]
        for run in range(_find_runs(grid, slot, runs)):
            for j in range(runs[run, 0], runs[run, 1]):
                hit = (_similarity(box, _filed_box(corners, j), metric) > threshold) & (classes[j] == label)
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
        box = _box(a, i)
        for j in range(b.shape[0]):
            similarities[i, j] = _similarity(box, _box(b, j), metric)


# Soft suppression. By slot, `current` holds the scores and `stamps` the last step that lowered each.


@helper
def _select(
    grid: tuple[Any, ...], runs: Vector, slot: int, step: int, decay: tuple[Any, ...], current: Vector, stamps: Vector
) -> None:
    corners, classes = grid[0], grid[1]
    linear, scale, threshold = decay
    stamps[slot] = SELECTED
    box, label = _filed_box(corners, slot), classes[slot]
    for run in range(_find_runs(grid, slot, runs)):
        for j in range(runs[run, 0], runs[run, 1]):
            iou = _similarity(box, _filed_box(corners, j), 0)
            lowered = _flushed(current[j] * (ONE - iou if linear else _exp((scale * iou) * iou)))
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
        score = _ordered_key(current[slots[i]])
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
            child += heap[_lesser(child + 1, size - 1)] < heap[child]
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
