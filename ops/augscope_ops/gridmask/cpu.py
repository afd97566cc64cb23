"""Work out a band of rows as a mask of bytes that stays in the cache, then AND it into every item with that grid."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .._arrays import address
from .._jit import as_int, intrinsic, kernel, subroutine
from .._memory import BYTES_PER_THREAD, LINE, STREAM_BYTES, fill_bytes, finish_streaming, masker, mover, prefetch, splat
from .._threads import run_split

BAND_BYTES = 1 << 16
_LANES = 32
_PIECE = 32
_WIDEST_SPREAD = 32

_move_piece = mover(_PIECE)
_mask_byte, _mask_line, _stream_line = masker(1), masker(LINE), masker(LINE, streaming=True)


def blank(
    source: NDArray[Any], target: NDArray[Any], shape: tuple[int, int, int, int], grids: NDArray[np.float32]
) -> None:
    """Copy `source` to `target` but for the squares. `shape` is (items, height, width, bytes of a pixel)."""
    items, height, width, pixel_bytes = shape
    sharing = items // len(grids)
    row_bytes = width * pixel_bytes
    band = min(max(BAND_BYTES // row_bytes, 1), height)
    source_at, target_at = address(source), address(target)
    streaming = target.nbytes >= STREAM_BYTES and source_at != target_at
    spread = _spread(pixel_bytes if pixel_bytes <= _WIDEST_SPREAD else 0)
    layout = (sharing, height, width, pixel_bytes, band)

    def work(start: int, stop: int) -> None:
        # Whole vectors are written, so the last row may run over.
        mask = np.empty(band * row_bytes + _LANES * _WIDEST_SPREAD + _PIECE, np.uint8)
        _blank_rows(source_at, target_at, layout, grids, spread, mask, streaming, start, stop)

    run_split(work, len(grids) * height, BYTES_PER_THREAD // (sharing * row_bytes))


@cache
def _spread(pixel_bytes: int) -> NDArray[np.uint8]:
    """For each pattern of blanked bits among 8 pixels, the mask of those pixels' bytes, padded to whole pieces."""
    blanked = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    return np.pad(np.repeat(blanked - np.uint8(1), pixel_bytes, axis=1), [(0, 0), (0, -8 * pixel_bytes % _PIECE)])


@intrinsic
def _blanked_bits(context: Any, x: Any, u: Any, v: Any, cos: Any, sin: Any, ratio: Any) -> Any:
    """A bit for each of the 32 pixels from column `x` on, in a row that starts at grid coordinates (`u`, `v`)."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        x, u, v, cos, sin, ratio = (splat(builder, argument, _LANES) for argument in arguments)
        floor = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(u.type, [u.type]), f"llvm.floor.v{_LANES}f32"
        )
        columns = builder.sitofp(builder.add(x, x.type(list(range(_LANES)))), u.type)

        def in_square(origin: ir.Value, step: ir.Value) -> ir.Value:
            # A product, then a sum: fusing the two would round differently from DALI on the squares' edges.
            coordinate = builder.fadd(origin, builder.fmul(columns, step))
            return builder.fcmp_ordered("<", builder.fsub(coordinate, builder.call(floor, [coordinate])), ratio)

        blanked = builder.and_(in_square(u, cos), in_square(v, sin))
        return builder.zext(builder.bitcast(blanked, ir.IntType(_LANES)), ir.IntType(64))

    return types.int64(types.int32, *[types.float32] * 5), emit


@kernel
def _blank_rows(
    source: int,
    target: int,
    layout: tuple[int, int, int, int, int],
    grids: NDArray[np.float32],
    spread: NDArray[np.uint8],
    mask: NDArray[np.uint8],
    streaming: bool,
    start: int,
    stop: int,
) -> None:
    sharing, height, width, pixel_bytes, band = layout
    row_bytes, spread_bytes = width * pixel_bytes, spread.shape[1]
    mask_at, spread_at = as_int(mask.ctypes.data), as_int(spread.ctypes.data)
    while start < stop:
        grid, top = start // height, start % height
        rows = min(band, height - top, stop - start)
        cos, sin, ratio = grids[grid, 0], grids[grid, 1], grids[grid, 4]
        offset = (grid * sharing * height + top) * row_bytes
        for row in range(rows):
            y = np.float32(top + row)
            u, v = -grids[grid, 2] - y * sin, -grids[grid, 3] + y * cos
            for x in range(0, width, _LANES):
                bits = _blanked_bits(x, u, v, cos, sin, ratio)
                at = row * row_bytes + x * pixel_bytes
                # The pixels arrive while the mask is being worked out.
                prefetch(source + offset + at)
                prefetch(source + offset + at + LINE)
                if spread_bytes == _PIECE:
                    for eighth in range(_LANES // 8):
                        pattern = spread_at + (bits >> 8 * eighth & 255) * _PIECE
                        _move_piece(mask_at + at + 8 * eighth * pixel_bytes, pattern)
                elif spread_bytes:
                    for eighth in range(_LANES // 8):
                        pattern = spread_at + (bits >> 8 * eighth & 255) * spread_bytes
                        for piece in range(0, spread_bytes, _PIECE):
                            _move_piece(mask_at + at + 8 * eighth * pixel_bytes + piece, pattern + piece)
                else:
                    for lane in range(min(_LANES, width - x)):
                        fill_bytes(mask_at + at + lane * pixel_bytes, (bits >> lane & 1) - 1, pixel_bytes)
        for item in range(sharing):
            at = offset + item * height * row_bytes
            _apply(target + at, source + at, mask_at, rows * row_bytes, streaming)
        start += rows
    finish_streaming()


@subroutine
def _apply(target: int, source: int, mask: int, size: int, streaming: bool) -> None:
    if size < LINE:
        for at in range(size):
            _mask_byte(target + at, source + at, mask + at)
        return
    # The unaligned first and last lines overlap their neighbours, and masking a byte twice does no harm.
    _mask_line(target, source, mask)
    for at in range(-target % LINE, size - LINE + 1, LINE):
        if streaming:
            _stream_line(target + at, source + at, mask + at)
        else:
            _mask_line(target + at, source + at, mask + at)
    _mask_line(target + size - LINE, source + size - LINE, mask + size - LINE)
