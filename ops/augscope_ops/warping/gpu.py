"""One launch for the whole batch, with a warp of threads for each stretch of a row of the output."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, address, contiguous
from .._cuda import ceil_div, instance, instances
from .._images import NUMBERS, value_range
from .._launches import SharedKernels

STRETCH = 512
_NAMES = [*instances("copy_nearest", ["u1", "u2", "u4", "u8"]), *instances("blend_linear", NUMBERS)]
KERNELS = SharedKernels(__file__, "warping.cu", _NAMES, headers=["_numbers.cuh", "_blending.cuh"])

_COUNTS = (
    "threads",
    "stretches",
    "stretch",
    "height",
    "width",
    "source_height",
    "source_width",
    "channels",
    "per_item",
)
_LAYOUT = np.dtype([*((field, "i8") for field in _COUNTS), ("highest", "f8")])


def can_write(target: Array, source: Array) -> bool:
    """Whether `resample` can write straight into a batch. A strided source is copied before anything is written."""
    is_apart = not -target.nbytes < address(target) - address(source) < source.nbytes
    return bool(target.flags.c_contiguous and is_apart)


def resample(source: Array, target: Array, inverses: NDArray[np.float64], fill: NDArray[Any], blend: bool) -> None:
    """Fill one batch from another. `inverses` has a row of nine numbers for all items, or one for each."""
    items, height, width, _ = target.shape
    stretches, highest = ceil_div(width, STRETCH), value_range(fill.dtype)[1]
    threads = 32 * stretches * height * items
    counts = (threads, stretches, STRETCH, height, width, *source.shape[1:], len(inverses) > 1)
    layout = np.array((*counts, highest), _LAYOUT)[()]
    name = instance("blend_linear", fill.dtype) if blend else instance("copy_nearest", f"u{fill.itemsize}")
    KERNELS.call(name, threads, contiguous(source), target, inverses, fill, layout)
