"""One launch for the whole batch, over its bytes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._cuda import ceil_div, instance
from .._launches import THREADS, SharedKernels

_LARGEST_GROUP = 8
_CHUNKS_PER_THREAD = 4
_ANY_PIXEL = 0
_PIXEL_BYTES = (1, 3, 4, 12)
# Sums and products of numbers this large are never denormal.
_SMALLEST_SAFE = 2.0**-100

_FAST = {size: instance("blank_squares", size, np.float32) for size in (_ANY_PIXEL, *_PIXEL_BYTES)}
_CAREFUL = instance("blank_squares", _ANY_PIXEL, np.float64)
KERNELS = SharedKernels(__file__, "gridmask.cu", [*_FAST.values(), _CAREFUL], headers=["_memory.cuh"])

_LAYOUT = np.dtype(
    [(field, "i8") for field in ("items", "item_bytes", "width", "pixel_bytes")]
    + [(field, "u4") for field in ("blocks", "group", "chunks", "per_item")]
)


def blank(source: Array, target: Array, shape: tuple[int, int, int, int], grids: NDArray[np.float32]) -> None:
    """Copy `source` to `target` but for the squares. `shape` is (items, height, width, bytes of a pixel)."""
    items, height, width, pixel_bytes = shape
    careful = np.count_nonzero(grids[np.abs(grids) < _SMALLEST_SAFE])
    name = _CAREFUL if careful else _FAST.get(pixel_bytes, _FAST[_ANY_PIXEL])
    item_bytes, per_item = height * width * pixel_bytes, len(grids) > 1
    # Working out the grid costs more than moving a chunk, so items that agree in grid and alignment share that work.
    group = 1 if per_item or item_bytes % 16 else min(items, _LARGEST_GROUP)
    chunks = ceil_div(_CHUNKS_PER_THREAD, group)
    # An item may start anywhere in a chunk of 16 bytes, so it can touch one more than its size says.
    blocks = ceil_div(ceil_div(item_bytes, 16) + 1, THREADS * chunks)
    layout = np.array((items, item_bytes, width, pixel_bytes, blocks, group, chunks, per_item), _LAYOUT)[()]
    KERNELS.call(name, ceil_div(items, group) * blocks * THREADS, source, target, layout, grids)
