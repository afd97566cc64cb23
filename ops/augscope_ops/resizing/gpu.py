"""One launch, with a thread for each pixel of the result. The source may be any view."""

from __future__ import annotations

import numpy as np

from .._arrays import Array, address
from .._cuda import instance, instances
from .._launches import SharedKernels
from .._values import PIXEL_TYPES
from .methods import Method
from .shrinking import area_taps

_FUNCTIONS = [*instances("take_nearest", ["u1", "u2", "u4", "u8"]), *instances("interpolate", PIXEL_TYPES)]
KERNELS = SharedKernels(__file__, "resizing.cu", _FUNCTIONS, headers=["_numbers.cuh", "_values.cuh"])

_LAYOUT = np.dtype([("source", "u8"), ("strides", "i8", 4), ("rows_and_columns", "i8", 2), ("extents", "i8", 4)])
_NO_TAPS = np.zeros(0, np.int64), np.zeros((0, 0), np.float32)


def resample(source: Array, target: Array, method: Method) -> None:
    """Fill a contiguous batch from another of the same type."""
    layout = np.array((address(source), source.strides, source.shape[1:3], target.shape), _LAYOUT)[()]
    pixels = target.size // target.shape[3]
    if method == Method.NEAREST:
        KERNELS.call(instance("take_nearest", f"u{target.itemsize}"), pixels, target, layout, keeping=source)
        return
    tables = []
    for axis in (1, 2):
        firsts, weights = area_taps(source.shape[axis], target.shape[axis]) if method == Method.AREAS else _NO_TAPS
        tables += [firsts, weights, np.int64(weights.shape[1])]
    KERNELS.call(
        instance("interpolate", target.dtype), pixels, target, layout, np.int64(method), *tables, keeping=source
    )
