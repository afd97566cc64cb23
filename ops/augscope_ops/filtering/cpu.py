"""Row by row. The source rows in reach wait in a ring, in the type of the sums and with their reflected margins."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .._arrays import frozen
from .._jit import as_int, intrinsic, kernel, subroutine
from .._lanes import I32, I64, Lanes, load
from .._memory import LINE
from .._threads import run_split
from .taps import Taps, rounding, sum_type

PIXELS_PER_THREAD = 1 << 17
_RUN_BYTES = 4 * LINE
"""So many bytes of sums stay in registers while all taps are added to them."""


def correlate(source: NDArray[Any], target: NDArray[Any], first: Taps, across: Taps) -> None:
    """Filter a batch by `first`, and then along its rows by `across`. Only the second result is rounded."""
    items, height, width, channels = source.shape
    sums = sum_type(source.dtype, first, across)
    rows, columns = first.reach
    margin = columns + across.reach[1]
    arrays = frozen(source).reshape(items * height, -1), target.reshape(items * height, -1)
    taps = first.offsets, first.weights_as(sums), across.offsets, across.weights_as(sums)
    ending = source.dtype.kind == "f", rounding(first, across)

    def work(start: int, stop: int) -> None:
        lines = _aligned_lines(2 * rows + 3, (width + 2 * margin) * channels, sums)
        addresses = np.empty(max(len(first.weights), len(across.weights)), np.int64)
        _filter_rows(*arrays, height, channels, *taps, columns, margin, *ending, lines, addresses, start, stop)

    run_split(work, items * height, PIXELS_PER_THREAD // width)


def _aligned_lines(count: int, length: int, dtype: Any) -> NDArray[Any]:
    """Rows of zeros that start on cache lines, with room for a last run to pass their end."""
    size = (length * np.dtype(dtype).itemsize // LINE + 1) * LINE + _RUN_BYTES
    memory = np.zeros(count * size + LINE, np.uint8)
    skipped = -memory.ctypes.data % LINE
    return memory[skipped : skipped + count * size].view(dtype).reshape(count, -1)


@intrinsic
def _weigh_run(context: Any, target: Any, addresses: Any, weights: Any, at: Any) -> Any:
    """Write at `target` the sum of the runs that lie `at` bytes after each of `addresses`, each times its weight."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        element, size = context.get_value_type(weights.dtype), weights.dtype.bitwidth // 8
        count = _RUN_BYTES // size
        places = context.make_array(addresses)(context, builder, arguments[1])
        factors = context.make_array(weights)(context, builder, arguments[2])

        def term(tap: ir.Value) -> Lanes:
            start = builder.add(builder.load(builder.gep(places.data, [tap])), arguments[3])
            weight = Lanes(builder, builder.load(builder.gep(factors.data, [tap]))).picked([0] * count)
            values = load(builder, start, element, count)
            if values.is_float:
                return values * weight
            product = values.to(I32, signed=False) * weight.to(I32, signed=False)
            return Lanes(builder, builder.lshr(product.value, product.like(16).value)).to(element)

        total = cgutils.alloca_once_value(builder, term(I64(0)).value)
        with cgutils.for_range(builder, factors.nitems, start=I64(1)) as loop:
            builder.store((Lanes(builder, builder.load(total)) + term(loop.index)).value, total)
        Lanes(builder, builder.load(total)).store(arguments[0])

    return types.void(types.int64, addresses, weights, types.int64), emit


@subroutine
def _weigh(target: NDArray[Any], length: int, addresses: NDArray[np.int64], weights: NDArray[Any]) -> None:
    for at in range(0, length * target.itemsize, _RUN_BYTES):
        _weigh_run(as_int(target.ctypes.data) + at, addresses, weights, at)


@subroutine
def _reflected(index: int, extent: int) -> int:
    period = max(2 * extent - 2, 1)
    index %= period
    return min(index, period - index)


@subroutine
def _widen(line: NDArray[Any], row: NDArray[Any], channels: int, margin: int) -> None:
    """Copy a row into a line, between its reflections."""
    width = len(row) // channels
    middle = line[margin * channels :]
    unit = line.dtype.type(256 if line.itemsize == 2 else 1)
    for i in range(len(row)):
        middle[i] = row[i] * unit
    for step in range(1, margin + 1):
        for column in (-step, width - 1 + step):
            mirrored = _reflected(column, width)
            for channel in range(channels):
                line[(margin + column) * channels + channel] = middle[mirrored * channels + channel]


@kernel
def _filter_rows(
    source: NDArray[Any],
    target: NDArray[Any],
    height: int,
    channels: int,
    offsets: NDArray[np.int64],
    weights: NDArray[Any],
    across_offsets: NDArray[np.int64],
    across_weights: NDArray[Any],
    columns: int,
    margin: int,
    is_float: bool,
    half: int,
    lines: NDArray[Any],
    addresses: NDArray[np.int64],
    start: int,
    stop: int,
) -> None:
    """`lines` has the ring, and then a line for the sums of each filter. The first filter reaches `columns` aside."""
    ring, length, pixel_bytes = len(lines) - 2, source.shape[1], channels * lines.itemsize
    rows, across_reach = ring // 2, margin - columns
    for index in range(start, stop):
        y = index % height
        is_fresh = index == start or y == 0
        for needed in range(y - rows if is_fresh else y + rows, y + rows + 1):
            _widen(lines[needed % ring], source[index - y + _reflected(needed, height)], channels, margin)

        for tap in range(len(weights)):
            line = lines[(y + offsets[tap, 0]) % ring]
            addresses[tap] = as_int(line.ctypes.data) + (columns + offsets[tap, 1]) * pixel_bytes
        sums = lines[ring]
        _weigh(sums, length + 2 * across_reach * channels, addresses, weights)

        if across_reach:
            for tap in range(len(across_weights)):
                addresses[tap] = as_int(sums.ctypes.data) + (across_reach + across_offsets[tap, 1]) * pixel_bytes
            sums = lines[ring + 1]
            _weigh(sums, length, addresses, across_weights)

        result = target[index]
        if is_float:
            for i in range(length):
                result[i] = sums[i]
        elif sums.itemsize == 2:
            for i in range(length):
                result[i] = np.uint16(np.uint16(sums[i]) + np.uint16(half)) >> 8
        else:
            for i in range(length):
                result[i] = np.int32(np.rint(sums[i]))
