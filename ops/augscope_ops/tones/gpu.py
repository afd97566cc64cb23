"""One launch for each change, with a thread for each value. Pixels have the shape (P, C)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._cuda import cp, instance, instances
from .._launches import SharedKernels
from .._values import PIXEL_TYPES

_NAMES = [
    *instances("scale", PIXEL_TYPES),
    *instances("add_normals", PIXEL_TYPES),
    *instances("look_up", [np.uint8, np.uint16]),
    *instances("raise_shares", [np.float32, np.float64]),
]
KERNELS = SharedKernels(__file__, "tones.cu", _NAMES, headers=["_numbers.cuh", "_values.cuh"])


def scale(source: Array, target: Array, lines: NDArray[Any], limits: NDArray[Any]) -> None:
    """Multiply each channel by its number in the first of `lines`, add that in the second, and clip."""
    _launch("scale", source, target, np.int64(source.shape[1]), lines, *limits)


def add_normals(
    source: Array,
    target: Array,
    deviations: NDArray[Any],
    limits: NDArray[Any],
    quantiles: NDArray[np.float32],
    seed: int,
) -> None:
    """Add to each value one of `quantiles` times its channel's deviation, and clip."""
    _launch("add_normals", source, target, np.int64(source.shape[1]), deviations, quantiles, *limits, np.int64(seed))


def look_up(indices: Array, table: NDArray[Any]) -> Array:
    """Replace each index by its entry."""
    target = cp.empty(indices.shape, table.dtype)
    _launch("look_up", indices, target, table)
    return target


def raise_shares(source: Array, target: Array, top: float, gamma: float) -> None:
    """Raise each float's magnitude, as a share of `top`, to a power."""
    _launch("raise_shares", source, target, np.float64(top), np.float64(gamma))


def _launch(template: str, source: Array, target: Array, *arguments: Any) -> None:
    KERNELS.call(instance(template, source.dtype), source.size, source, target, np.int64(source.size), *arguments)
