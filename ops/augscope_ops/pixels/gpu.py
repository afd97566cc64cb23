"""Count, scan and select in three launches. Nothing returns to the host, so the call never waits for the device."""

from __future__ import annotations

import numpy as np

from .._arrays import Array, address, contiguous
from .._cuda import Kernels, ceil_div, cp, instance, instances
from .rule import ForegroundRule

TILE_CHUNKS = 512
"""Chunks of 16 bytes that one warp counts. A multiple of 32."""

SCAN_THREADS = 1024
_THREADS, _WARPS = 256, 8
_MAX_RANK = 64
_WORDS = (np.uint8, np.uint16, np.uint32, np.uint64)

KERNELS = Kernels(
    __file__,
    "pixels.cu",
    [*instances("count_tiles", _WORDS), "scan_tiles", *instances("draw_eligible", _WORDS), "draw_any"],
    headers=["_philox.cuh"],
)

_DRAWS = np.dtype(
    [("seed", "i8"), ("first", "i8"), ("count", "i8"), ("size", "i8"), ("rank", "i8"), ("shape", "i8", _MAX_RANK)]
)
_MASK = np.dtype([(field, "i8") for field in ("low", "span", "flip", "size", "tile_chunks", "tiles")])


def draw(mask: Array, rule: ForegroundRule | None, seed: int, first: int, count: int) -> Array:
    """Positions of draws `first` to ``first + count - 1``."""
    positions = cp.empty((count, mask.ndim), np.int64)
    if positions.size == 0:
        return positions
    # Structs go by value among the arguments, which saves an upload.
    draws = np.zeros(1, _DRAWS)
    draws.view(np.int64)[: 5 + mask.ndim] = (seed, first, count, mask.size, mask.ndim, *mask.shape)
    if rule is None:
        KERNELS.launch("draw_any", ceil_div(count, _THREADS), _THREADS, draws, positions)
        return positions

    word = _WORDS[mask.itemsize.bit_length() - 1]
    words = contiguous(mask).view(word)
    tiles = ceil_div(address(words) % 16 + words.nbytes, 16 * TILE_CHUNKS)
    layout = np.array([(*rule, mask.size, TILE_CHUNKS, tiles)], _MASK)
    ends = cp.empty(tiles, np.int64)
    KERNELS.launch(instance("count_tiles", word), ceil_div(tiles, _WARPS), _THREADS, words, layout, ends)
    if tiles > 1:
        KERNELS.launch("scan_tiles", 1, SCAN_THREADS, ends, np.int64(tiles))
    KERNELS.launch(
        instance("draw_eligible", word), ceil_div(count, _WARPS), _THREADS, words, layout, ends, draws, positions
    )
    return positions
