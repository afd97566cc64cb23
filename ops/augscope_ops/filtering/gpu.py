"""A launch for each of the two filters, with unrounded sums between them."""

from __future__ import annotations

import numpy as np

from .._arrays import Array
from .._cuda import cp, instance
from .._launches import SharedKernels
from .._values import PIXEL_TYPES, real_type
from .taps import Taps, rounding, sum_type

_TYPES = [(np.dtype(np.uint8), np.uint16), *((dtype, real_type(dtype)) for dtype in PIXEL_TYPES)]
_NAMES = [instance(template, *types) for template in ("weigh_pixels", "weigh_sums") for types in _TYPES]
KERNELS = SharedKernels(__file__, "filtering.cu", _NAMES, headers=["_numbers.cuh", "_values.cuh"])


def correlate(source: Array, target: Array, first: Taps, across: Taps) -> None:
    """Filter a batch by `first`, and then along its rows by `across`. Only the second result is rounded."""
    sums = cp.empty(source.shape, sum_type(source.dtype, first, across))

    def launch(template: str, arrays: tuple[Array, Array], taps: Taps, *rest: int) -> None:
        counts = map(np.int64, (len(taps.weights), source.size, *source.shape[1:], *rest))
        name = instance(template, source.dtype, sums.dtype)
        KERNELS.call(name, source.size, *arrays, taps.offsets, taps.weights_as(sums.dtype), *counts)

    launch("weigh_pixels", (source, sums), first)
    launch("weigh_sums", (sums, target), across, rounding(first, across))
