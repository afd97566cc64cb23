"""One launch for the whole batch, with a thread for each pixel of the output."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, address, contiguous
from .._cuda import ceil_div, cp, instance, instances
from .._headers import KernelsWithHeader
from .._images import NUMBERS, value_range

THREADS = 256
_NAMES = [*instances("copy_nearest", ["u1", "u2", "u4", "u8"]), *instances("blend_linear", NUMBERS)]
KERNELS = KernelsWithHeader(__file__, "_numbers.cuh", "warping.cu", _NAMES)

_COUNTS = ("pixels", "height", "width", "source_height", "source_width", "channels", "per_item")
_LAYOUT = np.dtype([*((field, "i8") for field in _COUNTS), ("highest", "f8")])


def can_write(target: Array, source: Array) -> bool:
    """Whether `resample` can write straight into a batch. A strided source is copied before anything is written."""
    is_apart = not -target.nbytes < address(target) - address(source) < source.nbytes
    return bool(target.flags.c_contiguous and is_apart)


def resample(source: Array, target: Array, inverses: NDArray[np.float64], fill: NDArray[Any], blend: bool) -> None:
    """Fill one batch from another. `inverses` has a row of nine numbers for all items, or one for each."""
    items, height, width, _ = target.shape
    pixels, highest = items * height * width, value_range(fill.dtype)[1]
    layout = np.array([(pixels, height, width, *source.shape[1:], len(inverses) > 1, highest)], _LAYOUT)
    name = instance("blend_linear", fill.dtype) if blend else instance("copy_nearest", f"u{fill.itemsize}")
    arrays = (contiguous(source), target, cp.asarray(inverses), cp.asarray(fill))
    KERNELS.launch(name, ceil_div(pixels, THREADS), THREADS, *arrays, layout)
