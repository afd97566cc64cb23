"""The vector code of the CPU kernels. Each function here serves a group of sixteen pixels in a row of the output.

`fill` is a tuple, whose length is part of its type: the code is compiled for that many channels, or left out for none.
`line` says where the row comes from: it is a `Line`, or the addresses of a table of x and one of y.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .._jit import intrinsic
from .._lanes import F32, F64, I8, I32, I64, LANES, Lanes, Offsets, interleaved, load
from .._memory import LINE, emit_prefetch

FRACTION_BITS = 24
"""Positions are rounded to this many binary places, so that rounding noise never picks another pixel."""

ONE = 1 << FRACTION_BITS
_ROUNDER = 1.5 * 2.0 ** (52 - FRACTION_BITS)  # Adding this leaves a position's fixed-point form in the low bits.
_ROUNDER_BITS = int((np.float64(_ROUNDER).view(np.int64) >> FRACTION_BITS).astype(np.int32))
_ALL_LANES = (1 << LANES) - 1


def read_size(needed: int) -> int:
    """How many bytes are read to get `needed` of them: one or two words, or up to four for whole words."""
    return -(-needed // 4) * 4


@dataclass
class _Reads:
    """Where each lane reads, in bytes from `origin`. Lanes that are not `inside` read at 0, and get the fill."""

    origin: ir.Value
    offsets: Offsets
    inside: Lanes

    def moved(self, distance: ir.Value) -> _Reads:
        return _Reads(self.inside.builder.add(self.origin, distance), self.offsets, self.inside)

    def prefetch(self, every: int) -> None:
        """Start to fetch what some lanes read. The processor cannot foresee a turned line by itself."""
        builder = self.inside.builder
        for lane in range(0, LANES, every):
            emit_prefetch(builder, builder.add(self.origin, self.offsets.at(lane)))

    def elements(self, otherwise: Lanes) -> Lanes:
        return self.offsets.gather(self.origin, otherwise.element).where(self.inside, otherwise)

    def words(self, fill: list[ir.Value]) -> list[Lanes]:
        """As many bytes as `fill` has, in words of four."""
        builder, word = self.inside.builder, I32 if len(fill) <= 4 else I64
        otherwise = Lanes(builder, word(0))
        for place, byte in enumerate(fill[:8]):
            otherwise |= Lanes(builder, byte).to(word, signed=False) << 8 * place
        words = self.elements(otherwise)
        if word == I32:
            return [words]
        halves = [words.viewed(I32, 2 * LANES).picked(range(half, 2 * LANES, 2)) for half in (0, 1)]
        return halves + (self.moved(I64(8)).words(fill[8:]) if fill[8:] else [])

    def neighbours(self, element: ir.Type, size: int, count: int) -> list[Lanes]:
        """An even `count` of elements that follow one another, of `size` bytes each. Small ones are read in pairs."""
        if size == 8:
            return [self.offsets.gather(self.moved(I64(at * size)).origin, element) for at in range(count)]
        found = []
        for at in range(0, count, 2):
            pairs = self.offsets.gather(self.moved(I64(at * size)).origin, ir.IntType(16 * size))
            found += [pairs.viewed(element, 2 * LANES).picked(range(half, 2 * LANES, 2)) for half in (0, 1)]
        return found

    def pixels(self, fill: list[ir.Value]) -> Lanes:
        return _packed(self.words(fill), len(fill))

    def byte_blends(self, fill: list[ir.Value], across: Lanes) -> list[Lanes]:
        """Each channel between a pixel and its right neighbour, which one read fetches together."""
        words = self.words(fill * 2)
        values = [(words[byte // 4] >> byte % 4 * 8 & 255).to(F32) for byte in range(2 * len(fill))]
        return [a + (b - a) * across for a, b in zip(values[: len(fill)], values[len(fill) :], strict=True)]


def _word_at(numbers: Lanes, byte: int) -> Lanes:
    """Four of each number's eight bytes, from this one up."""
    places = (8 * lane + byte + step for lane in range(LANES) for step in range(4))
    return numbers.viewed(I8, 8 * LANES).picked(places).viewed(I32, LANES)


def _whole(rounded: Lanes) -> Lanes:
    """The pixels in which positions lie, once `_ROUNDER` has been added to them."""
    return _word_at(rounded, FRACTION_BITS // 8) - _ROUNDER_BITS


def _centres(builder: ir.IRBuilder, column: ir.Value) -> Lanes:
    return Lanes(builder, builder.sitofp(column, F64)) + [lane + 0.5 for lane in range(LANES)]


def _packed(words: list[Lanes], size: int) -> Lanes:
    """The first `size` bytes of each lane's words."""
    stride = 4 * len(words)
    padded = interleaved(words).viewed(I8, LANES * stride)
    return padded.picked(lane * stride + byte for lane in range(LANES) for byte in range(size))


def _blended_bytes(upper: list[Lanes], lower: list[Lanes], down: Lanes) -> Lanes:
    planes = [(a + (b - a) * down + 2.0**23).viewed(I32) for a, b in zip(upper, lower, strict=True)]
    word = planes[0] & 255
    for channel, plane in enumerate(planes[1:], 1):
        word |= plane << 8 * channel
    return _packed([word], len(planes))


class _Group:
    """Emits what both filters do alike: find where the pixels come from, and which lie clear of the edge."""

    def __init__(self, builder: ir.IRBuilder, arguments: Sequence[ir.Value], blend: bool) -> None:
        self.builder, self.blend, (plane, line, column) = builder, blend, arguments
        self.origin, _, self.row_bytes, *extents = cgutils.unpack_tuple(builder, plane)
        self.height, self.width = (Lanes(builder, extent).to(I32) for extent in extents)
        numbers = cgutils.unpack_tuple(builder, line)
        x, y = self._listed(numbers, column) if len(numbers) == 2 else self._along_line(numbers, column)
        self.x, self.across = self._split(x, self.width)
        self.y, self.down = self._split(y, self.height)

    def _listed(self, tables: list[ir.Value], column: ir.Value) -> list[Lanes]:
        """The x and y of each pixel, from two tables that have them for the whole row."""
        offset = self.builder.mul(column, I64(8))
        return [load(self.builder, self.builder.add(table, offset), F64, LANES) for table in tables]

    def _along_line(self, line: list[ir.Value], column: ir.Value) -> list[Lanes]:
        builder = self.builder
        x, y, divisor, x_step, y_step, divisor_step = line
        centres = _centres(builder, column)
        slots = [cgutils.alloca_once_value(builder, (centres * s + o).value) for s, o in ((x_step, x), (y_step, y))]
        is_affine = builder.and_(*map(builder.fcmp_ordered, ["=="] * 2, (divisor, divisor_step), (F64(1), F64(0))))
        with builder.if_then(builder.not_(is_affine)):
            divisors = centres * divisor_step + divisor
            for slot in slots:
                builder.store((Lanes(builder, builder.load(slot)) / divisors).where(divisors > 0, -2.0).value, slot)
        return [Lanes(builder, builder.load(slot)) for slot in slots]

    def _split(self, position: Lanes, extent: Lanes) -> tuple[Lanes, Lanes]:
        position = position.where(position > -2.0, -2.0).at_most(extent.to(F64) + 2.0)
        fixed = position + (_ROUNDER - 0.5 * self.blend)
        return _whole(fixed), (_word_at(fixed, 0) & ONE - 1).to(F32) * (1 / ONE)

    def locate(self, pixel_bytes: int, read_bytes: int) -> tuple[_Reads, ir.Value]:
        """The lanes that may read this many bytes of a row, and a bit for each other one that touches the image."""
        x, y, reach = self.x, self.y, int(self.blend)
        inside = (x >= 0) & (x <= self.width + (-read_bytes // pixel_bytes)) & (y >= 0) & (y < self.height - reach)
        touches = (x >= -reach) & (x < self.width) & (y >= -reach) & (y < self.height)
        offsets = y * self.builder.trunc(self.row_bytes, I32) + x * pixel_bytes
        return _Reads(self.origin, Offsets.of(offsets.where(inside, 0)), inside), (touches & ~inside).bits()


@intrinsic
def copy_group(context: Any, target: Any, plane: Any, line: Any, column: Any, fill: Any) -> Any:
    """Write the nearest pixels, of as many bytes as `fill` has. Return a bit for each that is left to do."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        if not len(fill):
            return I64(_ALL_LANES)
        reads, left = _Group(builder, arguments[1:4], blend=False).locate(len(fill), read_size(len(fill)))
        reads.pixels(cgutils.unpack_tuple(builder, arguments[4])).store(arguments[0])
        return left

    return types.int64(types.int64, plane, line, types.int64, fill), emit


@intrinsic
def copy_inner_group(context: Any, target: Any, plane: Any, line: Any, column: Any, fill: Any) -> Any:
    """`copy_group` without its checks, for an affine `Line` and pixels that are known to lie clear of the edge."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        if not len(fill):
            return
        origin, _, row_bytes, _, _ = cgutils.unpack_tuple(builder, arguments[1])
        x, y, _, x_step, y_step, _ = cgutils.unpack_tuple(builder, arguments[2])
        centres = _centres(builder, arguments[3])
        columns, rows = _whole(centres * x_step + x + _ROUNDER), _whole(centres * y_step + y + _ROUNDER)
        offsets = rows * builder.trunc(row_bytes, I32) + columns * len(fill)
        reads = _Reads(origin, Offsets.of(offsets), Lanes(builder, cgutils.true_bit))
        reads.pixels(cgutils.unpack_tuple(builder, arguments[4])).store(arguments[0])

    return types.void(types.int64, plane, line, types.int64, fill), emit


@intrinsic
def blend_group(
    context: Any, target: Any, plane: Any, line: Any, column: Any, fill: Any, highest: Any, ahead: Any
) -> Any:
    """Like `copy_group`, for blends of as many channels as `fill` has. A later row will read `ahead` bytes further."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        if not len(fill):
            return I64(_ALL_LANES)
        group, colour = _Group(builder, arguments[1:4], blend=True), cgutils.unpack_tuple(builder, arguments[4])
        pixel_bytes = len(fill) * fill.dtype.bitwidth // 8
        reads, left = group.locate(pixel_bytes, read_size(2 * pixel_bytes))
        reads.moved(arguments[6]).prefetch(every=max(LINE // 2 // pixel_bytes, 2))
        if fill.dtype == types.uint8:
            upper, lower = (row.byte_blends(colour, group.across) for row in (reads, reads.moved(group.row_bytes)))
            _blended_bytes(upper, lower, group.down).store(arguments[0])
        else:
            _blended_numbers(group, reads, colour, fill.dtype, arguments[5]).store(arguments[0])
        return left

    return types.int64(types.int64, plane, line, types.int64, fill, highest, types.int64), emit


def _blended_numbers(group: _Group, reads: _Reads, fill: list[ir.Value], dtype: Any, highest: ir.Value) -> Lanes:
    """Blend in double precision. Lanes that are not inside get the fill."""
    element, channels = fill[0].type, len(fill)
    across, down = group.across.to(F64), group.down.to(F64)
    rows = reads, reads.moved(group.row_bytes)
    upper, lower = (row.neighbours(element, dtype.bitwidth // 8, 2 * channels) for row in rows)
    planes = []
    for channel, value in enumerate(fill):
        corners = upper[channel], upper[channels + channel], lower[channel], lower[channels + channel]
        a, b, c, d = (corner.to(F64, signed=getattr(dtype, "signed", True)) for corner in corners)
        is_exact = dtype.bitwidth <= 16 or element == F32
        blend = _mixed(_mixed(a, b, across, is_exact), _mixed(c, d, across, is_exact), down, is_exact=False)
        if isinstance(dtype, types.Integer):
            blend = blend.at_most(highest)
        planes.append(blend.stored_as(element, dtype).where(reads.inside, value))
    return interleaved(planes)


def _mixed(a: Lanes, b: Lanes, share: Lanes, is_exact: bool) -> Lanes:
    """`cpu.mix`. Where both products are exact, to fuse one of them with the sum rounds no differently."""
    first = a * (share.like(1.0) - share)
    total = b.fused(share, first) if is_exact else first + b * share
    return total.where(~share.equals(0.0) & ~a.equals(b), a)


def _listed_reads(builder: ir.IRBuilder, plane: ir.Value, y: ir.Value, *tables: ir.Value) -> tuple[_Reads, Lanes]:
    """Reads in row `y` at the offsets in one table, and the shares in another. A negative share means outside."""
    origin, _, row_bytes, height, _ = cgutils.unpack_tuple(builder, plane)
    has_row, shares = builder.icmp_unsigned("<", y, height), load(builder, tables[1], F32, LANES)
    row = builder.add(origin, builder.mul(builder.select(has_row, y, I64(0)), row_bytes))
    return _Reads(row, Offsets(builder, tables[0]), (shares >= 0.0) & has_row), shares


@intrinsic
def pick_listed(context: Any, target: Any, plane: Any, y: Any, offsets: Any, shares: Any, fill: Any) -> Any:
    """Copy the pixels of a row that two tables name."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        reads, _ = _listed_reads(builder, *arguments[1:5])
        reads.pixels(cgutils.unpack_tuple(builder, arguments[5])).store(arguments[0])

    return types.void(types.int64, plane, *[types.int64] * 3, fill), emit


@intrinsic
def stretch_listed(context: Any, target: Any, plane: Any, y: Any, offsets: Any, shares: Any, fill: Any) -> Any:
    """Blend the bytes of a row as two tables say, into a vector of floats for each channel."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        reads, across = _listed_reads(builder, *arguments[1:5])
        for channel, blend in enumerate(reads.byte_blends(cgutils.unpack_tuple(builder, arguments[5]), across)):
            blend.store(builder.add(arguments[0], I64(channel * LANES * 4)))

    return types.void(types.int64, plane, *[types.int64] * 3, fill), emit


@intrinsic
def blend_stretched(context: Any, target: Any, upper: Any, lower: Any, down: Any, fill: Any) -> Any:
    """Blend two results of `stretch_listed` into pixels."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        places = [I64(channel * LANES * 4) for channel in range(len(fill))]
        upper, lower = ([load(builder, builder.add(at, i), F32, LANES) for i in places] for at in arguments[1:3])
        _blended_bytes(upper, lower, Lanes(builder, arguments[3])).store(arguments[0])

    return types.void(*[types.int64] * 3, types.float32, fill), emit
