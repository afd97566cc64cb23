"""A launch for each of the two filters, with real numbers between them."""

from __future__ import annotations

import numpy as np

from .._arrays import Array
from .._cuda import Kernels, ceil_div, cp, instance, instances
from .._values import PIXEL_TYPES, real_type
from .taps import Taps

THREADS = 256
_NAMES = [*instances("weigh_pixels", PIXEL_TYPES), *instances("weigh_sums", PIXEL_TYPES)]
KERNELS = Kernels(__file__, "filtering.cu", _NAMES, headers=["_numbers.cuh", "_values.cuh"])


def correlate(source: Array, target: Array, first: Taps, across: Taps) -> None:
    """Filter a batch by `first`, and then along its rows by `across`. Only the second result is rounded."""
    real = real_type(source.dtype)
    sums = cp.empty(source.shape, real)
    for template, arrays, taps in (("weigh_pixels", (source, sums), first), ("weigh_sums", (sums, target), across)):
        tables = cp.asarray(taps.offsets), cp.asarray(taps.weights.astype(real))
        counts = map(np.int64, (len(taps.weights), source.size, *source.shape[1:]))
        blocks = ceil_div(source.size, THREADS)
        KERNELS.launch(instance(template, source.dtype), blocks, THREADS, *arrays, *tables, *counts)
