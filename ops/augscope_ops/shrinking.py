"""Shrinking an 8-bit image by area on the CPU. It sums in the order of OpenCV's ``INTER_AREA``, and rounds alike."""

from __future__ import annotations

from functools import lru_cache, reduce
from operator import add
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from ._arrays import frozen
from ._jit import intrinsic, kernel
from ._lanes import F32, I8, I32, I64, LANES, Lanes, gather, load
from ._memory import LINE, copy_bytes, mover

_ROWS = LANES // 4
"""Source rows that are narrowed at a time, each in four lanes for its channels."""

_FEWEST_TAPS = 3
"""So many source pixels are summed without a loop. That is enough down to half the size."""

_SLIVER = 1e-3
"""Less of a source pixel than this is left out."""


def shrink_by_area(image: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Shrink an HWC image of one to four channels to a height and a width. Each new pixel is the mean of its area."""
    (rows, columns, channels), (height, width) = image.shape, size
    if image.dtype != np.uint8 or not (0 < channels <= 4 and 0 < height <= rows and 0 < width <= columns):
        raise ValueError(f"image must be uint8, of 1 to 4 channels and no smaller than {size}, got {image.shape}")
    if image.strides[1:] != (channels, 1):
        image = np.ascontiguousarray(image)
    if (rows, columns) == (2 * height, 2 * width):
        return _halved(image)
    across, result = area_taps(columns, width), np.empty((height, width, channels), np.uint8)
    wide = np.empty((_ROWS + 1, columns * channels + LANES), np.uint8)
    spread = np.zeros((columns + across[1].shape[1] + 1, LANES), np.float32)
    narrow = np.zeros((_ROWS + 2, width * channels + LANES), np.float32)
    _shrink(
        image.ctypes.data,
        image.strides[0],
        rows,
        columns,
        *area_taps(rows, height),
        *across,
        wide,
        spread,
        narrow,
        result,
    )
    return result


def _halved(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The same bits as the general way gives, in a third of its time."""
    rows, columns, channels = image.shape
    memory = np.empty(image.size // 4 + 4, np.uint8)  # A pixel is written as four bytes.
    _halve(frozen(image).reshape(rows, -1), channels, np.empty(columns * channels + 4, np.uint8), memory)
    return memory[:-4].reshape(rows // 2, columns // 2, channels)


_move_word = mover(4)


@kernel
def _halve(image: NDArray[np.uint8], channels: int, means: NDArray[np.uint8], result: NDArray[np.uint8]) -> None:
    """Take the mean of every square of four pixels in two rows, which is vector work, and keep every other one."""
    length, target = image.shape[1], np.int64(result.ctypes.data)
    for y in range(0, len(image), 2):
        a, b, c, d = image[y], image[y, channels:], image[y + 1], image[y + 1, channels:]
        for i in range(length - channels):
            total = np.uint16(a[i] + b[i] + c[i] + d[i])
            means[i] = np.uint16(total + 1 + (total >> 2 & 1)) >> 2  # Halves round to even.
        for at in range(0, length, 2 * channels):
            _move_word(target, np.int64(means.ctypes.data) + at)
            target += channels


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
def _shrink(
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
