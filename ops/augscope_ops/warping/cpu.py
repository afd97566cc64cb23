"""Sixteen pixels at a time where all that they read lies inside the image, and one by one along its edge.

An upright matrix, which neither turns nor shears, treats all rows alike. Their columns are then worked out once, and a
row of the source is stretched once for all the rows that it is blended into.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import address
from .._images import value_range
from .._jit import as_int, kernel, subroutine
from .._lanes import LANES
from .._memory import LINE, copy_bytes, elements_at, elements_like, prefetch
from .._threads import run_split
from .groups import (
    FRACTION_BITS,
    ONE,
    blend_group,
    blend_stretched,
    copy_group,
    copy_inner_group,
    pick_listed,
    read_size,
    stretch_listed,
)

PIXELS_PER_THREAD = 1 << 18
ROWS_AHEAD = 4
_NO_ROWS = (1, 0)  # The first place is for even rows, and the second for odd ones.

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
    lanes = lanes_for(source, target, fill, blend)
    is_upright = all(m[1] == m[3] == m[6] == m[7] == 0 for m in inverses.tolist())
    arguments = (plane_of(source), plane_of(target), inverses, fill, lanes)

    def work(start: int, stop: int) -> None:
        if lanes and is_upright and fill.dtype == np.uint8:
            padded = -(-target.shape[2] // LANES) * LANES
            tables = np.empty((3 + 2 * len(fill) * blend, padded), np.int32)
            upright_rows = _blend_upright_rows if blend else _copy_upright_rows
            upright_rows(*arguments, read_size(len(fill) * (1 + blend)), tables, start, stop)
        elif blend:
            _blend_rows(*arguments, value_range(fill.dtype)[1], start, stop)
        else:
            _copy_rows(*arguments, start, stop)

    run_split(work, len(target) * target.shape[1], PIXELS_PER_THREAD // target.shape[2])


def lanes_for(source: NDArray[Any], target: NDArray[Any], fill: NDArray[Any], blend: bool) -> tuple[Any, ...]:
    """The fill as the vector code takes it, or nothing where that cannot serve these batches."""
    is_near = abs(source.strides[1]) * source.shape[1] + source.shape[2] * fill.nbytes < 2**31  # Offsets have 32 bits.
    fits = len(fill) <= 4 if blend else len(fill) <= 8 or len(fill) in (12, 16)
    # Lanes that lie outside read the first pixels instead, so there must be enough of those.
    is_large = source.shape[1] >= 2 and source.shape[2] >= 4 and target.shape[2] >= LANES
    return tuple(fill) if is_near and fits and is_large else ()


def _has_packed_rows(batch: NDArray[Any]) -> bool:
    return batch.flags.aligned and (batch.flags.c_contiguous or batch[:1, :1].flags.c_contiguous)


def plane_of(batch: NDArray[Any]) -> Plane:
    """Where and how a batch lies in memory."""
    return address(batch), batch.strides[0], batch.strides[1], batch.shape[1], batch.shape[2]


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
    return as_int(np.rint(x * ONE)), as_int(np.rint(y * ONE))


@subroutine
def pixel_at(plane: Plane, x: int, y: int, fill: NDArray[Any]) -> int:
    """The address of a pixel, which is that of `fill` outside the image."""
    if 0 <= x < plane[4] and 0 <= y < plane[3]:
        return plane[0] + y * plane[2] + x * len(fill) * fill.itemsize
    return as_int(fill.ctypes.data)


@subroutine
def _is_inner(plane: Plane, line: Line, column: int) -> bool:
    """Whether a pixel of an affine line comes from so far inside that a whole word can be read there."""
    x, y = (column + 0.5) * line[3] + line[0], (column + 0.5) * line[4] + line[1]
    return 0 <= x < plane[4] - 4 and 0 <= y < plane[3] - 0.001


@subroutine
def _inner_columns(plane: Plane, line: Line, width: int) -> tuple[int, int]:
    """The range of the whole groups that are all inner. A line never turns back, so its two ends decide."""
    first, last = 0, width - width % LANES if line[2] == 1 and line[5] == 0 else 0
    while first < last and not _is_inner(plane, line, first):
        first += LANES
    while first < last and not _is_inner(plane, line, last - 1):
        last -= LANES
    return first, last


@subroutine
def _bytes_ahead(plane: Plane, inverses: NDArray[np.float64], item: int, size: int) -> int:
    """How far from a pixel's source that of the pixel `ROWS_AHEAD` below it lies, if there is no perspective."""
    m = inverses[item if len(inverses) > 1 else 0]
    across, down = min(max(m[1] * ROWS_AHEAD, -99.0), 99.0), min(max(m[4] * ROWS_AHEAD, -99.0), 99.0)
    return as_int(down) * plane[2] + as_int(across) * size


@kernel
def _copy_rows(
    source: Plane, target: Plane, inverses: NDArray[np.float64], fill: NDArray[Any], lanes: Any, start: int, stop: int
) -> None:
    width, size = target[4], len(fill)
    for index in range(start, stop):
        plane, row, line = _start_row(source, target, inverses, index)
        first, last = _inner_columns(plane, line, width) if len(lanes) else (0, 0)
        for column in range(first, last, LANES):
            copy_inner_group(row + column * size, plane, line, column, lanes)
        for group in range(0, width - (last - first), LANES):
            # The last group overlaps the one before it.
            column = max(min(group if group < first else group + last - first, width - LANES), 0)
            left = copy_group(row + column * size, plane, line, column, lanes)
            while left and column < width:
                if left & 1:
                    copy_pixel(row + column * size, plane, line, column, fill)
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
        ahead = _bytes_ahead(plane, inverses, index // target[3], size)
        for group in range(0, width, LANES):
            column = max(min(group, width - LANES), 0)
            left = blend_group(row + column * size, plane, line, column, lanes, highest, ahead)
            while left and column < width:
                if left & 1:
                    blend_pixel(row + column * size, plane, line, column, fill, highest)
                left, column = left >> 1, column + 1


@subroutine
def _list_columns(plane: Plane, line: Line, width: int, size: int, read: int, reach: int, tables: NDArray[Any]) -> int:
    """Fill in each lane's offset and share, and list the columns at the edge, whose number is returned."""
    shares, edges = elements_at(as_int(tables[1].ctypes.data), np.float32), 0
    level = (line[0], 0.0, 1.0, line[3], 0.0, 0.0)
    for lane in range(tables.shape[1]):
        column = min(lane - lane % LANES, width - LANES) + lane % LANES
        position = _position(plane, level, column)[0] - reach * ONE // 2
        x = position >> FRACTION_BITS
        is_inside = x >= 0 and x * size + read <= plane[4] * size
        tables[0, lane], shares[lane] = (x * size, (position & ONE - 1) / ONE) if is_inside else (0, -1.0)
        if not is_inside and -reach <= x < plane[4]:
            tables[2, edges] = column
            edges += 1
    return edges


@subroutine
def _level(plane: Plane, line: Line) -> int:
    """Where an upright row comes from, in fixed point."""
    return _position(plane, (0.0, line[1], 1.0, 0.0, 0.0, 0.0), 0)[1]


@kernel
def _copy_upright_rows(
    source: Plane,
    target: Plane,
    inverses: NDArray[np.float64],
    fill: NDArray[Any],
    lanes: Any,
    read: int,
    tables: NDArray[np.int32],
    start: int,
    stop: int,
) -> None:
    width, size, offsets, edges = target[4], len(lanes), as_int(tables.ctypes.data), 0
    for index in range(start, stop):
        plane, row, line = _start_row(source, target, inverses, index)
        if index == start or index % target[3] == 0:
            edges = _list_columns(plane, line, width, size, read, 0, tables)
        y = _level(plane, line) >> FRACTION_BITS
        for lane in range(0, width, LANES):
            at = offsets + 4 * lane
            prefetch(plane[0] + (y + 2) * plane[2] + tables[0, lane])
            pick_listed(row + min(lane, width - LANES) * size, plane, y, at, at + tables.strides[0], lanes)
        for edge in range(edges):
            copy_pixel(row + tables[2, edge] * size, plane, line, as_int(tables[2, edge]), fill)


@kernel
def _blend_upright_rows(
    source: Plane,
    target: Plane,
    inverses: NDArray[np.float64],
    fill: NDArray[Any],
    lanes: Any,
    read: int,
    tables: NDArray[np.int32],
    start: int,
    stop: int,
) -> None:
    width, size, offsets, table_bytes = target[4], len(lanes), as_int(tables.ctypes.data), tables.strides[0]
    # Even and odd rows of the source each have a place for their stretched form, and `held` says whose that is.
    places, held, edges = (offsets + 3 * table_bytes, offsets + (3 + size) * table_bytes), _NO_ROWS, 0
    for index in range(start, stop):
        plane, row, line = _start_row(source, target, inverses, index)
        if index == start or index % target[3] == 0:
            edges, held = _list_columns(plane, line, width, size, read, 1, tables), _NO_ROWS
        position = _level(plane, line) - ONE // 2
        y, down = position >> FRACTION_BITS, np.float32((position & ONE - 1) / ONE)
        needed = (y + (y & 1), y | 1)
        for parity in range(2):
            if needed[parity] != held[parity]:
                for lane in range(0, width, LANES):
                    at, ahead = offsets + 4 * lane, plane[0] + (needed[parity] + 2) * plane[2] + tables[0, lane]
                    prefetch(ahead)
                    prefetch(ahead + LINE)
                    stretch_listed(places[parity] + 4 * lane * size, plane, needed[parity], at, at + table_bytes, lanes)
        held, upper, lower = needed, places[y & 1], places[1 - (y & 1)]
        for lane in range(0, width, LANES):
            at = 4 * lane * size
            blend_stretched(row + min(lane, width - LANES) * size, upper + at, lower + at, down, lanes)
        for edge in range(edges):
            blend_pixel(row + tables[2, edge] * size, plane, line, as_int(tables[2, edge]), fill, 255.0)


@subroutine
def copy_pixel(target: int, plane: Plane, line: Line, column: int, fill: NDArray[Any]) -> None:
    """Write the pixel that is nearest to where a column of a line comes from."""
    x, y = _position(plane, line, column)
    copy_bytes(target, pixel_at(plane, x >> FRACTION_BITS, y >> FRACTION_BITS, fill), len(fill))


@subroutine
def blend_pixel(target: int, plane: Plane, line: Line, column: int, fill: NDArray[Any], highest: float) -> None:
    """Write a blend of the four pixels around where a column of a line comes from."""
    x, y = _position(plane, line, column)
    x, y = x - ONE // 2, y - ONE // 2
    across, down = (x & ONE - 1) / ONE, (y & ONE - 1) / ONE
    x, y = x >> FRACTION_BITS, y >> FRACTION_BITS
    result = elements_like(target, fill)
    if not (-1 <= x < plane[4] and -1 <= y < plane[3]):
        copy_bytes(target, as_int(fill.ctypes.data), len(fill) * fill.itemsize)
        return
    a, b = elements_like(pixel_at(plane, x, y, fill), fill), elements_like(pixel_at(plane, x + 1, y, fill), fill)
    c, d = (
        elements_like(pixel_at(plane, x, y + 1, fill), fill),
        elements_like(pixel_at(plane, x + 1, y + 1, fill), fill),
    )
    for i in range(len(fill)):
        if highest == 255:
            result[i] = np.rint(mix_bytes(mix_bytes(a[i], b[i], across), mix_bytes(c[i], d[i], across), down))
        else:
            blend = mix(mix(a[i], b[i], across), mix(c[i], d[i], across), down)
            result[i] = blend if highest > 2.0**64 else np.rint(min(blend, highest))


@subroutine
def mix_bytes(a: Any, b: Any, share: float) -> Any:
    """Bytes are blended in single precision."""
    return np.float32(a) + (np.float32(b) - np.float32(a)) * np.float32(share)


@subroutine
def mix(first: Any, second: Any, share: float) -> Any:
    """A neighbour that has no share may be NaN or infinite, and a flat area stays flat."""
    a, b = np.float64(first), np.float64(second)
    return a if share == 0 or a == b else a * (1 - share) + b * share
