"""Bilinear resizing on the CPU. A row of the source is stretched once, for all the rows that it is blended into.

Bytes are blended in fixed point, with weights in 2048ths. Other types take a fused multiply-add.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from .._arrays import address
from .._jit import as_int, intrinsic, kernel, subroutine
from .._lanes import I8, I16, I32, I64, LANES, Lanes, gather, load
from .._memory import copy_bytes, elements_like

_WHOLE = 2048
_READ = 8
"""Bytes that hold any pixel and the one after it."""


def blend(frame: NDArray[Any], target: NDArray[Any]) -> None:
    """Fill a contiguous HWC image of up to four channels from one whose rows are contiguous."""
    (rows, columns, channels), (height, width, _) = frame.shape, target.shape
    place, result = (address(frame), frame.strides[0], rows, columns), target.reshape(height, -1)
    if frame.dtype == np.uint8:
        padded = -(-width // LANES) * LANES
        offsets, weights = np.zeros(padded, np.int32), np.zeros((padded * channels, 2), np.int16)
        copy, lines = np.zeros(columns * channels + _READ, np.uint8), np.empty((2, padded * channels), np.uint16)
        _blend_bytes(place, (0,) * channels, offsets, weights, copy, lines, result)
    else:
        real = np.float64 if frame.dtype == np.float64 else np.float32
        copy, lines = np.zeros(columns * channels + 4, real), np.zeros((3, width * channels + LANES), real)
        offsets, shares = np.empty((2, width), np.int64), np.empty(width, real)
        _blend_numbers(place, offsets, shares, copy, lines, frame.dtype.kind == "f", result)


@subroutine
def _byte_weights(index: int, old: int, new: int) -> tuple[int, int, int]:
    """The old pixel before a new one, which may lie outside, its weight, and the weight of the next."""
    centre = np.float32((index + 0.5) * (1 / (new / old)) - 0.5)
    before = np.floor(centre)
    share = centre - before
    return as_int(before), as_int(np.rint((np.float32(1) - share) * _WHOLE)), as_int(np.rint(share * _WHOLE))


@intrinsic
def _stretch_group(context: Any, target: Any, row: Any, offsets: Any, weights: Any, pixel: Any) -> Any:
    """Blend sixteen pairs of pixels of a row into 128ths. The code is compiled for as many channels as `pixel` has."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, row, offsets, weights, _ = arguments
        channels, table = len(pixel), builder.inttoptr(offsets, I32.as_pointer())
        word, size = {1: (I16, 2), 2: (I32, 4)}.get(channels, (I64, _READ))
        places = [builder.load(builder.gep(table, [I32(lane)])) for lane in range(LANES)]
        pairs = [
            lane * size + channel + side * channels
            for lane in range(LANES)
            for channel in range(channels)
            for side in (0, 1)
        ]
        values = gather(builder, row, places, word).viewed(I8, LANES * size).picked(pairs).to(I16, signed=False)
        # In pieces of this shape, x86 multiplies and adds with one instruction.
        for channel in range(channels):
            piece = values.picked(range(2 * LANES * channel, 2 * LANES * (channel + 1)))
            factors = load(builder, builder.add(weights, I64(4 * LANES * channel)), I16, 2 * LANES)
            products = piece.to(I32) * factors.to(I32)
            sums = products.picked(range(0, 2 * LANES, 2)) + products.picked(range(1, 2 * LANES, 2))
            (sums >> 4).to(I16).store(builder.add(target, I64(2 * LANES * channel)))

    return types.void(*[types.int64] * 4, pixel), emit


@subroutine
def _high_word(value: np.uint16, weight: np.uint16) -> np.uint16:
    return np.uint16(np.uint32(np.uint32(value) * np.uint32(weight)) >> np.uint32(16))


@kernel
def _blend_bytes(
    place: tuple[int, int, int, int],
    pixel: tuple[int, ...],
    offsets: NDArray[np.int32],
    weights: NDArray[np.int16],
    copy: NDArray[np.uint8],
    lines: NDArray[np.uint16],
    result: NDArray[np.uint8],
) -> None:
    """`lines` hold the last even and the last odd row that were stretched. `copy` can be read past a row's end."""
    origin, stride, rows, columns = place
    channels, width = len(pixel), result.shape[1] // len(pixel)
    for x in range(width):
        left, first, second = _byte_weights(x, columns, width)
        is_inside = 0 <= left < columns - 1
        offsets[x] = max(left, 0) * channels
        for at in range(x * channels, (x + 1) * channels):
            weights[at, 0] = first if is_inside else _WHOLE
            weights[at, 1] = second if is_inside else 0
    table, factors, row = as_int(offsets.ctypes.data), as_int(weights.ctypes.data), as_int(copy.ctypes.data)
    stretched = -1
    for y in range(len(result)):
        top, first, second = _byte_weights(y, rows, len(result))
        top, bottom = max(top, 0), min(top + 1, rows - 1)
        for needed in range(max(top, stretched + 1), bottom + 1):
            copy_bytes(row, origin + needed * stride, columns * channels)
            line = as_int(lines.ctypes.data) + (needed & 1) * lines.strides[0]
            for x in range(0, width, LANES):
                _stretch_group(line + 2 * channels * x, row, table + 4 * x, factors + 4 * channels * x, pixel)
        stretched = bottom
        upper, lower, out = lines[top & 1], lines[bottom & 1], result[y]
        up, down = np.uint16(first), np.uint16(second)
        for i in range(len(out)):
            out[i] = np.uint16(_high_word(upper[i], up) + _high_word(lower[i], down) + 2) >> 2


@subroutine
def _neighbours(index: int, old: int, new: int) -> tuple[int, int, float]:
    """The old pixels before and after a new one, and the share of the second."""
    centre = min(max((index + 0.5) * (old / new) - 0.5, 0.0), old - 1.0)
    before = as_int(centre)
    return before, min(before + 1, old - 1), centre - before


def _blender(count: int) -> Any:
    """Make ``blend(target, first, second, share)`` for the addresses of `count` numbers of the share's type."""

    @intrinsic
    def blend(context: Any, target: Any, first: Any, second: Any, share: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            shares = Lanes(builder, arguments[3]).picked([0] * count)
            a, b = (load(builder, at, shares.element, count) for at in arguments[1:3])
            (b - a).fused(shares, a).store(arguments[0])

        return types.void(*[types.int64] * 3, share), emit

    return blend


_blend_pixel = _blender(4)  # The next pixel overwrites the channels that this one does not have.
_blend_run = _blender(LANES)


@kernel
def _blend_numbers(
    place: tuple[int, int, int, int],
    offsets: NDArray[np.int64],
    shares: NDArray[Any],
    copy: NDArray[Any],
    lines: NDArray[Any],
    is_float: bool,
    result: NDArray[Any],
) -> None:
    """`copy` takes a row as real numbers. `lines` hold two stretched rows, as for bytes, and their blend."""
    origin, stride, rows, columns = place
    width, values, size = len(shares), result.shape[1], lines.itemsize
    channels, numbers, first_line = values // width, as_int(copy.ctypes.data), as_int(lines.ctypes.data)
    for x in range(width):
        left, right, shares[x] = _neighbours(x, columns, width)
        offsets[0, x] = numbers + left * channels * size
        offsets[1, x] = numbers + right * channels * size
    stretched = -1
    for y in range(len(result)):
        top, bottom, share = _neighbours(y, rows, len(result))
        for needed in range(max(top, stretched + 1), bottom + 1):
            row, line = elements_like(origin + needed * stride, result), first_line + (needed & 1) * lines.strides[0]
            for i in range(columns * channels):
                copy[i] = row[i]
            for x in range(width):
                _blend_pixel(line + x * channels * size, offsets[0, x], offsets[1, x], shares[x])
        stretched = bottom
        upper, lower = first_line + (top & 1) * lines.strides[0], first_line + (bottom & 1) * lines.strides[0]
        for at in range(0, values * size, LANES * size):
            _blend_run(first_line + 2 * lines.strides[0] + at, upper + at, lower + at, lines.dtype.type(share))
        blended, out = lines[2], result[y]
        for i in range(values):
            out[i] = blended[i] if is_float else np.rint(blended[i])
