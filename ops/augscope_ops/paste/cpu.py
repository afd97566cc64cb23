"""Cut each canvas row into runs that show one region or none, so that every byte is written once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._jit import as_int, kernel, subroutine
from .._memory import BYTES_PER_THREAD, LINE, STREAM_BYTES, copy_bytes, elements_at, finish_streaming, mover, prefetch
from .._threads import run_split
from .plan import Plan

_PIECE = 16
_SHORTEST_STREAM = 4 * LINE
_PIVOT = 1024
_UINT8, _INT16, _INT32, _FLOAT32 = range(4)

_stream_piece, _stream_line = mover(_PIECE, streaming=True), mover(LINE, streaming=True)


def paste(plan: Plan, kinds: tuple[int, int] | None, fill: NDArray[Any]) -> None:
    """Carry out a plan. `kinds` names the source's and the target's type, if they differ. `fill` is one element."""
    streaming = plan.total_bytes >= STREAM_BYTES
    background = np.full(plan.widest_row // fill.itemsize, fill).view(np.uint8)
    most_regions = len(plan.table) - plan.canvases

    def work(start: int, stop: int) -> None:
        conversion = None if kinds is None else (*kinds, np.empty(_PIVOT, np.int32))
        active, runs = np.empty(most_regions, np.int64), np.empty((2 * most_regions + 1, 3), np.int64)
        _paste_rows(plan.table, plan.canvases, background, active, runs, conversion, streaming, start, stop)

    run_split(work, plan.rows, BYTES_PER_THREAD * plan.rows // plan.total_bytes)


@subroutine
def _cut_row(
    table: NDArray[np.int64], canvas: int, y: int, active: NDArray[np.int64], runs: NDArray[np.int64]
) -> tuple[int, int]:
    """Fill `runs` with (left, bytes, region or -1). Returns their number, and the first row that is cut otherwise."""
    until, row_bytes, count = table[canvas, 1], table[canvas, 2], 0
    for region in range(table[canvas, 3], table[canvas, 3] + table[canvas, 4]):
        top, bottom = table[region, 2], table[region, 3]
        if y < bottom and table[region, 4] < table[region, 5]:
            until = min(until, top if y < top else bottom)
            if top <= y:
                active[count] = region
                count += 1
    x = run = 0
    while x < row_bytes:
        end, owner = row_bytes, -1
        for place in range(count - 1, -1, -1):
            left, right = table[active[place], 4], table[active[place], 5]
            if x < right:
                end = min(end, left if x < left else right)
                if left <= x:
                    owner = active[place]
                    break
        runs[run, 0], runs[run, 1], runs[run, 2] = x, end - x, owner
        x, run = end, run + 1
    return run, until


@subroutine
def _copy(target: int, source: int, size: int, stride: int, streaming: bool) -> None:
    if not streaming or size < _SHORTEST_STREAM:
        copy_bytes(target, source, size)
        return
    head, tail = -target % LINE, (target + size) % LINE
    # Neighbouring runs that meet at a whole piece fill the line that they share without its ever being read.
    in_pieces = (target | size) % _PIECE == 0
    if in_pieces:
        for at in range(0, head, _PIECE):
            _stream_piece(target + at, source + at)
    else:
        copy_bytes(target, source, head)
    for at in range(head, size - tail, LINE):
        # The processor does not foresee the jump to a region's next row.
        prefetch(source + stride + at)
        _stream_line(target + at, source + at)
    if in_pieces:
        for at in range(size - tail, size, _PIECE):
            _stream_piece(target + at, source + at)
    else:
        copy_bytes(target + size - tail, source + size - tail, tail)


@subroutine
def _load_as_ints(target: int, source: int, count: int, kind: int) -> None:
    ints = elements_at(target, np.int32)
    if kind == _UINT8:
        for i in range(count):
            ints[i] = np.int32(elements_at(source, np.uint8)[i])
    elif kind == _INT16:
        for i in range(count):
            ints[i] = np.int32(elements_at(source, np.int16)[i])
    elif kind == _INT32:
        copy_bytes(target, source, 4 * count)
    else:
        for i in range(count):
            # In float64, where 0.49999997 + 0.5 stays below 1. NaN is neither above 0 nor below.
            value: float = np.float64(elements_at(source, np.float32)[i])
            value = value + 0.5 if value > 0 else value - 0.5 if value < 0 else 0.0
            value = value if value < 2.0**31 - 1 else 2.0**31 - 1
            ints[i] = np.int32(value if value > -(2.0**31) else -(2.0**31))


@subroutine
def _store_ints(target: int, source: int, count: int, kind: int) -> None:
    ints = elements_at(source, np.int32)
    if kind == _UINT8:
        for i in range(count):
            elements_at(target, np.uint8)[i] = np.uint8(min(max(ints[i], np.int32(0)), np.int32(255)))
    elif kind == _INT16:
        for i in range(count):
            elements_at(target, np.int16)[i] = np.int16(min(max(ints[i], np.int32(-32768)), np.int32(32767)))
    elif kind == _INT32:
        copy_bytes(target, source, 4 * count)
    else:
        for i in range(count):
            elements_at(target, np.float32)[i] = np.float32(ints[i])


@subroutine
def _convert(target: int, source: int, skip: int, size: int, conversion: tuple[int, int, NDArray[np.int32]]) -> None:
    """Write `size` bytes of converted elements, leaving out those that would make the first `skip` bytes.

    The two types differ, so one is an integer, and every value can pass through int32.
    """
    source_kind, target_kind, pivot = conversion
    source_size, target_size = min(1 << source_kind, 4), min(1 << target_kind, 4)
    source += skip // target_size * source_size
    for start in range(0, size // target_size, _PIVOT):
        count = min(_PIVOT, size // target_size - start)
        _load_as_ints(as_int(pivot.ctypes.data), source + start * source_size, count, source_kind)
        _store_ints(target + start * target_size, as_int(pivot.ctypes.data), count, target_kind)


@kernel
def _paste_rows(
    table: NDArray[np.int64],
    canvases: int,
    background: NDArray[np.uint8],
    active: NDArray[np.int64],
    runs: NDArray[np.int64],
    conversion: tuple[int, int, NDArray[np.int32]] | None,
    streaming: bool,
    start: int,
    stop: int,
) -> None:
    for canvas in range(canvases):
        count = until = 0
        for y in range(max(start - table[canvas, 5], 0), min(stop - table[canvas, 5], table[canvas, 1])):
            if y >= until:
                count, until = _cut_row(table, canvas, y, active, runs)
            for run in range(count):
                x, size, region = runs[run, 0], runs[run, 1], runs[run, 2]
                target = table[canvas, 0] + y * table[canvas, 2] + x
                if region < 0:
                    _copy(target, as_int(background.ctypes.data), size, 0, streaming)
                    continue
                source, skip = table[region, 0] + (y - table[region, 2]) * table[region, 1], x - table[region, 4]
                if conversion is None:
                    _copy(target, source + skip, size, table[region, 1], streaming)
                else:
                    _convert(target, source, skip, size, conversion)
    finish_streaming()
