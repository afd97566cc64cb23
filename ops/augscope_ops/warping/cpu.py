"""Sixteen pixels at a time where all that they read lies inside the image, and one by one along its edge."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .._arrays import address
from .._images import value_range
from .._jit import as_int, intrinsic, kernel, subroutine
from .._lanes import F32, F64, I8, I32, I64, LANES, Lanes, interleaved
from .._memory import copy_bytes, elements_like
from .._threads import run_split

FRACTION_BITS = 24
"""Positions are rounded to this many binary places, so that a sine of 6e-17 still makes an exact quarter turn."""

PIXELS_PER_THREAD = 1 << 17
_ONE = 1 << FRACTION_BITS
_ROUNDER = 1.5 * 2.0 ** (52 - FRACTION_BITS)  # Adding this leaves a position's fixed-point form in the low bits.
_ROUNDER_BITS = int((np.float64(_ROUNDER).view(np.int64) >> FRACTION_BITS).astype(np.int32))
_ALL_LANES = (1 << LANES) - 1

Plane = tuple[int, int, int, int, int]
"""A batch in memory: its address, the bytes from item to item and from row to row, its height and its width."""

Line = tuple[float, float, float, float, float, float]
"""A row of the output, mapped back: x, y and the divisor at its left edge, and what a pixel adds to each."""


def can_write(target: NDArray[Any], source: NDArray[Any]) -> bool:
    """Whether `resample` can write straight into a batch."""
    return _has_packed_rows(target) and not np.may_share_memory(target, source)


def resample(
    source: NDArray[Any], target: NDArray[Any], inverses: NDArray[np.float64], fill: NDArray[Any], blend: bool
) -> None:
    """Fill one batch from another. `inverses` has a row of nine numbers for all items, or one for each."""
    source = source if _has_packed_rows(source) else source.copy()
    fill = fill if blend else fill.view(np.uint8)
    # A tuple's length is part of its type, so the vector code is compiled for this many channels, or left out.
    is_near = abs(source.strides[1]) * source.shape[1] < 2**31 - source.shape[2] * fill.nbytes
    lanes = tuple(fill) if is_near and len(fill) <= (4 if blend else 8) and target.shape[2] >= LANES else ()
    arguments = (_plane(source), _plane(target), inverses, fill, lanes)

    def work(start: int, stop: int) -> None:
        if blend:
            _blend_rows(*arguments, value_range(fill.dtype)[1], start, stop)
        else:
            _copy_rows(*arguments, start, stop)

    run_split(work, len(target) * target.shape[1], PIXELS_PER_THREAD // target.shape[2])


def _has_packed_rows(batch: NDArray[Any]) -> bool:
    return batch.flags.aligned and (batch.flags.c_contiguous or batch[:1, :1].flags.c_contiguous)


def _plane(batch: NDArray[Any]) -> Plane:
    return address(batch), batch.strides[0], batch.strides[1], batch.shape[1], batch.shape[2]


class _Group:
    """Emits what both filters do for sixteen pixels: find where they come from, and which lie clear of the edge."""

    def __init__(self, builder: ir.IRBuilder, plane: ir.Value, line: ir.Value, column: ir.Value, blend: bool) -> None:
        self.builder, self.blend = builder, blend
        self.origin, _, self.row_bytes, *extents = cgutils.unpack_tuple(builder, plane)
        self.height, self.width = (Lanes(builder, extent).to(I32) for extent in extents)
        x, y, divisor, x_step, y_step, divisor_step = cgutils.unpack_tuple(builder, line)
        centres = Lanes(builder, builder.sitofp(column, F64)) + [lane + 0.5 for lane in range(LANES)]
        slots = [cgutils.alloca_once_value(builder, (centres * s + o).value) for s, o in ((x_step, x), (y_step, y))]
        is_affine = builder.and_(*map(builder.fcmp_ordered, ["=="] * 2, (divisor, divisor_step), (F64(1), F64(0))))
        with builder.if_then(builder.not_(is_affine)):
            divisors = centres * divisor_step + divisor
            for slot in slots:
                builder.store((Lanes(builder, builder.load(slot)) / divisors).where(divisors > 0, -2.0).value, slot)
        self.x, self.across = self._split(Lanes(builder, builder.load(slots[0])), self.width)
        self.y, self.down = self._split(Lanes(builder, builder.load(slots[1])), self.height)

    def _split(self, position: Lanes, extent: Lanes) -> tuple[Lanes, Lanes]:
        position = position.where(position > -2.0, -2.0).at_most(extent.to(F64) + 2.0)
        fixed = (position + (_ROUNDER - 0.5 * self.blend)).viewed(I64)
        return (fixed >> FRACTION_BITS).to(I32) - _ROUNDER_BITS, fixed.to(I32) & _ONE - 1

    def locate(self, pixel_bytes: int, read_bytes: int) -> ir.Value:
        """Settle the lanes that may read this many bytes of a row. Return a bit for each that is left to do."""
        x, y, reach = self.x, self.y, int(self.blend)
        self.inside = (x >= 0) & (x <= self.width + (-read_bytes // pixel_bytes)) & (y >= 0) & (y < self.height - reach)
        self.offsets = y * self.builder.trunc(self.row_bytes, I32) + x * pixel_bytes
        return ((x >= -reach) & (x < self.width) & (y >= -reach) & (y < self.height) & ~self.inside).bits()

    def read(self, row: int, ahead: int, otherwise: Lanes) -> Lanes:
        """What lies `row` rows below each lane's first pixel, and `ahead` bytes on."""
        origin = self.builder.add(self.origin, self.builder.add(self.builder.mul(self.row_bytes, I64(row)), I64(ahead)))
        return self.offsets.gather(origin, self.inside, otherwise)

    def read_bytes(self, row: int, fill: list[ir.Value]) -> Lanes:
        """Words that start with as many bytes as `fill` has: those of the image, or else those."""
        word = I32 if len(fill) <= 4 else I64
        otherwise = Lanes(self.builder, word(0))
        for place, byte in enumerate(fill):
            otherwise |= Lanes(self.builder, byte).to(word, signed=False) << 8 * place
        return self.read(row, 0, otherwise)


def _word_bytes(needed: int) -> int:
    return 4 if needed <= 4 else 8


@intrinsic
def _copy_group(context: Any, target: Any, plane: Any, line: Any, column: Any, fill: Any) -> Any:
    """Write sixteen nearest pixels, whose bytes are as many as those of `fill`. Return a bit for each left to do."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        if not (size := len(fill)):
            return I64(_ALL_LANES)
        group, word = _Group(builder, *arguments[1:4], blend=False), _word_bytes(size)
        left = group.locate(size, word)
        words = group.read_bytes(0, cgutils.unpack_tuple(builder, arguments[4])).viewed(I8, LANES * word)
        words.picked(lane * word + byte for lane in range(LANES) for byte in range(size)).store(arguments[0])
        return left

    return types.int64(types.int64, plane, line, types.int64, fill), emit


@intrinsic
def _blend_group(context: Any, target: Any, plane: Any, line: Any, column: Any, fill: Any, highest: Any) -> Any:
    """Like `_copy_group`, for blends of as many channels as `fill` has."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        if not (channels := len(fill)):
            return I64(_ALL_LANES)
        group, colour = _Group(builder, *arguments[1:4], blend=True), cgutils.unpack_tuple(builder, arguments[4])
        if fill.dtype == types.uint8:
            left = group.locate(channels, _word_bytes(2 * channels))
            pixels = _blend_bytes(group, colour)
        else:
            pixel_bytes = channels * fill.dtype.bitwidth // 8
            left = group.locate(pixel_bytes, 2 * pixel_bytes)
            pixels = _blend_numbers(group, colour, fill.dtype, arguments[5])
        pixels.store(arguments[0])
        return left

    return types.int64(types.int64, plane, line, types.int64, fill, highest), emit


def _blend_bytes(group: _Group, fill: list[ir.Value]) -> Lanes:
    """One read fetches both neighbours in a row, with all their channels."""
    channels = len(fill)
    across, down = (fraction.to(F32) * (1 / _ONE) for fraction in (group.across, group.down))
    rows = []
    for words in (group.read_bytes(row, fill * 2) for row in (0, 1)):
        halves = [words.to(I32), (words >> 32).to(I32)] if channels > 2 else [words]
        values = [(halves[byte // 4] >> byte % 4 * 8 & 255).to(F32) for byte in range(2 * channels)]
        rows.append([a + (b - a) * across for a, b in zip(values[:channels], values[channels:], strict=True)])
    packed = group.x.like(0)
    for channel, (a, b) in enumerate(zip(*rows, strict=True)):
        packed |= (a + (b - a) * down + 2.0**23).viewed(I32) << 8 * channel & 255 << 8 * channel
    return packed.viewed(I8, 4 * LANES).picked(4 * lane + byte for lane in range(LANES) for byte in range(channels))


def _blend_numbers(group: _Group, fill: list[ir.Value], dtype: Any, highest: ir.Value) -> Lanes:
    size, signed = dtype.bitwidth // 8, getattr(dtype, "signed", True)
    across, down = (fraction.to(F64) * (1 / _ONE) for fraction in (group.across, group.down))

    def mix(a: Lanes, b: Lanes, share: Lanes) -> Lanes:
        return a.where(share.equals(0.0) | a.equals(b), a * (share.like(1.0) - share) + b * share)

    planes = []
    for channel, value in enumerate(fill):
        outside = Lanes(group.builder, value)
        places = [(row, (column * len(fill) + channel) * size) for row in (0, 1) for column in (0, 1)]
        a, b, c, d = (group.read(*place, outside).to(F64, signed=signed) for place in places)
        blend = mix(mix(a, b, across), mix(c, d, across), down)
        blend = blend if outside.is_float else blend.at_most(highest)
        planes.append(blend.stored_as(value.type, dtype).where(group.inside, outside))
    return interleaved(planes)


@subroutine
def _start_row(source: Plane, target: Plane, inverses: NDArray[np.float64], index: int) -> tuple[Plane, int, Line]:
    """For a row of the whole batch: the item that it reads, its own address, and its line."""
    item, row = index // target[3], index % target[3]
    m, y = inverses[item if len(inverses) > 1 else 0], row + 0.5
    line = (m[1] * y + m[2], m[4] * y + m[5], m[7] * y + m[8], m[0], m[3], m[6])
    plane = (source[0] + item * source[1], source[1], source[2], source[3], source[4])
    return plane, target[0] + item * target[1] + row * target[2], line


@subroutine
def _position(plane: Plane, line: Line, column: int) -> tuple[int, int]:
    """Where a pixel's centre comes from, in fixed point. Far places are brought near, but stay outside."""
    centre = column + 0.5
    divisor = centre * line[5] + line[2]
    x, y = (centre * line[3] + line[0]) / divisor, (centre * line[4] + line[1]) / divisor
    if not (divisor > 0 and -2 < x < plane[4] + 2 and -2 < y < plane[3] + 2):
        x = y = -2.0
    return as_int(np.rint(x * _ONE)), as_int(np.rint(y * _ONE))


@subroutine
def _pixel(plane: Plane, x: int, y: int, fill: NDArray[Any]) -> int:
    """The address of a pixel, which is that of `fill` outside the image."""
    if 0 <= x < plane[4] and 0 <= y < plane[3]:
        return plane[0] + y * plane[2] + x * len(fill) * fill.itemsize
    return as_int(fill.ctypes.data)


@kernel
def _copy_rows(
    source: Plane, target: Plane, inverses: NDArray[np.float64], fill: NDArray[Any], lanes: Any, start: int, stop: int
) -> None:
    width, size = target[4], len(lanes) or len(fill)
    for index in range(start, stop):
        plane, row, line = _start_row(source, target, inverses, index)
        for group in range(0, width, LANES):
            column = max(min(group, width - LANES), 0)  # The last group overlaps the one before it.
            left = _copy_group(row + column * size, plane, line, column, lanes)
            while left and column < width:
                if left & 1:
                    x, y = _position(plane, line, column)
                    copy_bytes(row + column * size, _pixel(plane, x >> FRACTION_BITS, y >> FRACTION_BITS, fill), size)
                left, column = left >> 1, column + 1


@kernel
def _blend_rows(
    source: Plane,
    target: Plane,
    inverses: NDArray[np.float64],
    fill: NDArray[Any],
    lanes: Any,
    highest: float,
    start: int,
    stop: int,
) -> None:
    width, size = target[4], len(fill) * fill.itemsize
    for index in range(start, stop):
        plane, row, line = _start_row(source, target, inverses, index)
        for group in range(0, width, LANES):
            column = max(min(group, width - LANES), 0)
            left = _blend_group(row + column * size, plane, line, column, lanes, highest)
            while left and column < width:
                if left & 1:
                    _blend_pixel(row + column * size, plane, line, column, fill, highest)
                left, column = left >> 1, column + 1


@subroutine
def _blend_pixel(target: int, plane: Plane, line: Line, column: int, fill: NDArray[Any], highest: float) -> None:
    x, y = _position(plane, line, column)
    x, y = x - _ONE // 2, y - _ONE // 2
    across, down = (x & _ONE - 1) / _ONE, (y & _ONE - 1) / _ONE
    x, y = x >> FRACTION_BITS, y >> FRACTION_BITS
    result = elements_like(target, fill)
    if not (-1 <= x < plane[4] and -1 <= y < plane[3]):
        copy_bytes(target, as_int(fill.ctypes.data), len(fill) * fill.itemsize)
        return
    a, b = elements_like(_pixel(plane, x, y, fill), fill), elements_like(_pixel(plane, x + 1, y, fill), fill)
    c, d = elements_like(_pixel(plane, x, y + 1, fill), fill), elements_like(_pixel(plane, x + 1, y + 1, fill), fill)
    for i in range(len(fill)):
        if highest == 255:
            result[i] = np.rint(_mix_bytes(_mix_bytes(a[i], b[i], across), _mix_bytes(c[i], d[i], across), down))
        else:
            blend = _mix(_mix(a[i], b[i], across), _mix(c[i], d[i], across), down)
            result[i] = blend if highest > 2.0**64 else np.rint(min(blend, highest))


@subroutine
def _mix_bytes(a: Any, b: Any, share: float) -> Any:
    return np.float32(a) + (np.float32(b) - np.float32(a)) * np.float32(share)


@subroutine
def _mix(first: Any, second: Any, share: float) -> Any:
    """A neighbour that has no share may be NaN or infinite, and a flat area stays flat."""
    a, b = np.float64(first), np.float64(second)
    return a if share == 0 or a == b else a * (1 - share) + b * share
