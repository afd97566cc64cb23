"""Shrinking by area on the CPU. It sums in the order of OpenCV's ``INTER_AREA``, and rounds alike."""

from __future__ import annotations

from functools import lru_cache, reduce
from operator import add
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .._arrays import address
from .._jit import intrinsic, kernel
from .._lanes import F32, I8, I32, I64, LANES, Lanes, gather, load
from .._memory import LINE, copy_bytes, elements_like

_ROWS = LANES // 4
"""Source rows that are narrowed at a time, each in four lanes for its channels."""

_FEWEST_TAPS = 3
"""So many source pixels are summed without a loop. That is enough down to half the size."""

_SLIVER = 1e-3
"""Less of a source pixel than this is left out."""


def shrink_by_area(frame: NDArray[Any], target: NDArray[Any]) -> None:
    """Fill a contiguous HWC image of up to four channels from a larger one whose rows are contiguous."""
    (rows, columns, channels), (height, width, _) = frame.shape, target.shape
    down, across = area_taps(rows, height), area_taps(columns, width)
    place = address(frame), frame.strides[0]
    if frame.dtype != np.uint8:
        lines = np.zeros((3, columns * channels + 4), np.float64 if frame.dtype == np.float64 else np.float32)
        _shrink_numbers(*place, *down, *across, lines, frame.dtype.kind == "f", target.reshape(height, -1))
        return
    wide = np.empty((_ROWS + 1, columns * channels + LANES), np.uint8)
    spread = np.zeros((columns + across[1].shape[1] + 1, LANES), np.float32)
    narrow = np.zeros((_ROWS + 2, width * channels + LANES), np.float32)
    _shrink_bytes(*place, rows, columns, *down, *across, wide, spread, narrow, target)


@lru_cache(maxsize=1024)
def area_taps(old: int, new: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each new pixel of an axis, the first old one under it, and the weights from there on; 0 after the last."""
    firsts, weights = np.empty(new, np.int64), np.zeros((new, max(-(-old // new) + 1, _FEWEST_TAPS)), np.float32)
    _weigh(old, firsts, weights)
    return firsts, weights


@kernel
def _weigh(old: int, firsts: NDArray[np.int64], weights: NDArray[np.float32]) -> None:
    scale = 1 / (len(firsts) / old)
    for new in range(len(firsts)):
        start = new * scale
        end, length = start + scale, min(scale, old - start)
        first = int(start)
        firsts[new] = first = first + (first + 1 - start <= _SLIVER)
        for at in range(first, min(first + weights.shape[1], old)):
            share = min(at + 1, end) - max(at, start)
            weights[new, at - first] = share / length if share > _SLIVER else 0


@intrinsic
def _spread(context: Any, target: Any, source: Any, stride: Any) -> Any:
    """Write a pixel of each of `_ROWS` rows as one vector of floats."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source, stride = arguments
        pixels = gather(builder, source, [builder.mul(stride, I64(row)) for row in range(_ROWS)], I32)
        pixels.viewed(I8, LANES).to(I32, signed=False).to(F32).store(target)

    return types.void(*[types.int64] * 3), emit


@intrinsic
def _narrow(context: Any, target: Any, stride: Any, source: Any, weights: Any, taps: Any) -> Any:
    """Sum `taps` such vectors, each times its weight, and write the result as a pixel of each of `_ROWS` rows."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, stride, source, weights, taps = arguments

        def term(tap: Any) -> Lanes:
            weight = load(builder, builder.add(weights, builder.mul(tap, I64(4))), F32, 1).picked([0] * LANES)
            return load(builder, builder.add(source, builder.mul(tap, I64(4 * LANES))), F32, LANES) * weight

        total = cgutils.alloca_once_value(builder, reduce(add, map(term, map(I64, range(_FEWEST_TAPS)))).value)
        with cgutils.for_range(builder, taps, start=I64(_FEWEST_TAPS)) as loop:
            builder.store((term(loop.index) + builder.load(total)).value, total)
        for row in range(_ROWS):
            own = Lanes(builder, builder.load(total)).picked(range(4 * row, 4 * row + 4))
            own.store(builder.add(target, builder.mul(stride, I64(row))))

    return types.void(*[types.int64] * 5), emit


@intrinsic
def _add_row(context: Any, total: Any, start: Any, row: Any, weight: Any, rounded: Any) -> Any:
    """Write `LANES` values at `start` plus as many of `row` times `weight`, at `total` and as bytes at `rounded`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total, start, row, weight, rounded = arguments
        sums = load(builder, start, F32, LANES) + load(builder, row, F32, LANES) * weight
        sums.store(total)
        sums.stored_as(I8, types.uint8).store(rounded)

    return types.void(*[types.int64] * 3, types.float32, types.int64), emit


@kernel
def _shrink_bytes(
    origin: int,
    stride: int,
    rows: int,
    columns: int,
    tops: NDArray[np.int64],
    down: NDArray[np.float32],
    lefts: NDArray[np.int64],
    across: NDArray[np.float32],
    wide: NDArray[np.uint8],
    spread: NDArray[np.float32],
    narrow: NDArray[np.float32],
    result: NDArray[np.uint8],
) -> None:
    """Shrink the image at `origin` into `result`, a few source rows at a time.

    `wide` has room for those rows and a rounded sum. `spread` takes them as floats, a vector for each column, and
    `narrow` takes them narrowed, their sum and zeros.
    """
    height, width, channels = result.shape
    copies, narrowed, factors = np.int64(wide.ctypes.data), np.int64(narrow.ctypes.data), np.int64(across.ctypes.data)
    apart, taps, first = narrow.strides[0], across.shape[1], -_ROWS
    total, zeros, length = narrowed + _ROWS * apart, narrowed + (_ROWS + 1) * apart, width * channels
    vectors = (np.int64(spread.ctypes.data) + LINE - 1) // LINE * LINE
    rounded = copies + _ROWS * wide.strides[0]
    for y in range(height):
        for tap in range(down.shape[1]):
            row, weight = tops[y] + tap, down[y, tap]
            if weight == 0:
                break
            if row >= first + _ROWS:
                first = row
                for at in range(min(_ROWS, rows - first)):  # A copy can be read past its last pixel.
                    copy_bytes(copies + at * wide.strides[0], origin + (first + at) * stride, columns * channels)
                for x in range(columns):
                    _spread(vectors + 4 * LANES * x, copies + channels * x, wide.strides[0])
                for x in range(width):
                    source = vectors + 4 * LANES * lefts[x]
                    _narrow(narrowed + 4 * channels * x, apart, source, factors + 4 * taps * x, taps)
            start, own = total if tap else zeros, narrowed + (row - first) * apart
            for at in range(0, length, LANES):
                _add_row(total + 4 * at, start + 4 * at, own + 4 * at, weight, rounded + at)
        copy_bytes(np.int64(result.ctypes.data) + y * length, rounded, length)


@intrinsic
def _add_pixel(context: Any, total: Any, start: Any, pixel: Any, weight: Any) -> Any:
    """Write four numbers of the weight's type at `total`: those at `start`, plus those at `pixel` times `weight`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        weights = Lanes(builder, arguments[3]).picked([0] * 4)
        before, values = (load(builder, at, weights.element, 4) for at in arguments[1:3])
        (before + values * weights).store(arguments[0])

    return types.void(*[types.int64] * 3, weight), emit


@kernel
def _shrink_numbers(
    origin: int,
    stride: int,
    tops: NDArray[np.int64],
    down: NDArray[np.float32],
    lefts: NDArray[np.int64],
    across: NDArray[np.float32],
    lines: NDArray[Any],
    is_float: bool,
    result: NDArray[Any],
) -> None:
    """`lines` hold a row as real numbers, the last row that was narrowed, and the sum of such rows."""
    copy, narrow, total, real = lines[0], lines[1], lines[2], lines.dtype.type
    values, narrowed = result.shape[1], -1
    size = values // len(lefts) * lines.itemsize
    numbers, sums = np.int64(copy.ctypes.data), np.int64(narrow.ctypes.data)
    zeros = numbers + (len(copy) - 4) * lines.itemsize
    for y in range(len(result)):
        for tap in range(down.shape[1]):
            weight = down[y, tap]
            if weight == 0:
                break
            if tops[y] + tap != narrowed:
                narrowed = tops[y] + tap
                row = elements_like(origin + narrowed * stride, result)
                for i in range(len(copy) - 4):
                    copy[i] = row[i]
                for x in range(len(lefts)):
                    own = sums + x * size  # The next pixel overwrites the channels that this one does not have.
                    for step in range(across.shape[1]):
                        if across[x, step] == 0:
                            break
                        _add_pixel(
                            own, own if step else zeros, numbers + (lefts[x] + step) * size, real(across[x, step])
                        )
            for i in range(values):
                total[i] = (total[i] if tap else real(0)) + narrow[i] * weight
        out = result[y]
        for i in range(values):
            out[i] = total[i] if is_float else np.rint(total[i])
