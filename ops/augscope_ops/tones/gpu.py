"""One launch for each change, with a thread for each value. Pixels have the shape (P, C)."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._cuda import Kernels, ceil_div, cp, instance, instances
from .._values import PIXEL_TYPES

THREADS = 256
_NAMES = [
    *instances("scale", PIXEL_TYPES),
    *instances("add_normals", PIXEL_TYPES),
    *instances("raise_shares", [np.float32, np.float64]),
]
KERNELS = Kernels(__file__, "tones.cu", _NAMES, headers=["_numbers.cuh", "_values.cuh"])


def scale(source: Array, target: Array, lines: NDArray[Any], limits: NDArray[Any]) -> None:
    """Multiply each channel by its number in the first of `lines`, add that in the second, and clip."""
    _launch("scale", source, target, np.int64(source.shape[1]), cp.asarray(lines), *limits)


def add_normals(
    source: Array,
    target: Array,
    deviations: NDArray[Any],
    limits: NDArray[Any],
    quantiles: NDArray[np.float32],
    seed: int,
) -> None:
    """Add to each value one of `quantiles` times its channel's deviation, and clip."""
    tables = cp.asarray(deviations), cp.asarray(quantiles)
    _launch("add_normals", source, target, np.int64(source.shape[1]), *tables, *limits, np.int64(seed))


def look_up(indices: Array, table: NDArray[Any]) -> Array:
    """Replace each index by its entry."""
    return cp.take(cp.asarray(table), indices)


def raise_shares(source: Array, target: Array, top: float, gamma: float) -> None:
    """Raise each float's magnitude, as a share of `top`, to a power."""
    _launch("raise_shares", source, target, np.float64(top), np.float64(gamma))


def _launch(template: str, source: Array, target: Array, *arguments: Any) -> None:
    blocks = ceil_div(source.size, THREADS)
    KERNELS.launch(instance(template, source.dtype), blocks, THREADS, source, target, np.int64(source.size), *arguments)
