"""One launch, with a thread for each pixel. The field is uploaded as its lattice."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._cuda import instance, instances
from .._launches import SharedKernels
from .._values import PIXEL_TYPES

_NAMES = [*instances("copy_displaced", ["u1", "u2", "u4", "u8"]), *instances("blend_displaced", PIXEL_TYPES)]
KERNELS = SharedKernels(__file__, "displacing.cu", _NAMES, headers=["_numbers.cuh", "_blending.cuh"])

_LAYOUT = np.dtype(
    [("extents", "i8", 3), ("channels", "i8"), ("nodes", "i8", 3), ("axes", "i8"), ("spacings", "i8", 3)]
)


def resample(
    source: Array,
    target: Array,
    field: NDArray[np.float64],
    spacings: tuple[int, int, int],
    fill: NDArray[Any],
    blend: bool,
) -> None:
    """Fill one batch from another. A field of two components has one slice of nodes, which serves every item."""
    layout = np.array((source.shape[:3], source.shape[3], field.shape[:3], field.shape[3], spacings), _LAYOUT)[()]
    name = instance("blend_displaced", fill.dtype) if blend else instance("copy_displaced", f"u{fill.itemsize}")
    KERNELS.call(name, source.size // source.shape[3], source, target, field, fill, layout)
