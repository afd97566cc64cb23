"""What the operators on pixel values share: the types that they compute with, and what a share of the range is."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ._arrays import Array, array_module, contiguous, delivered
from ._checks import as_flag
from ._images import value_range
from ._launches import finish_queued

PIXEL_TYPES = tuple(map(np.dtype, ("u1", "u2", "i2", "f4", "f8")))
"""The types of image that have kernels of their own. Any other is computed as float64."""


class Levels(NamedTuple):
    """The values that stand for none and all of an image's range, and those at which results are clipped."""

    bottom: float
    top: float
    lowest: float
    highest: float

    @property
    def span(self) -> float:
        """What a share of 1 amounts to."""
        return self.top - self.bottom


def levels_of(image: Array) -> Levels:
    """The range of an image: that of its type for up to 16 bits, and else 0 to 1, widened to hold its finite values.

    Floats are clipped at 0 if the image has no negative value, and at 1 too if it also has none above 1.
    """
    lowest, highest = value_range(image.dtype)
    if image.dtype.kind != "f" and image.itemsize <= 2:
        return Levels(lowest, highest, lowest, highest)
    bottom, top = finite_extremes(image)
    if image.dtype.kind == "f" and bottom >= 0:
        lowest = 0.0
        if top <= 1:
            highest = 1.0
    return Levels(min(bottom, 0.0), max(top, 1.0), lowest, highest)


def finite_extremes(image: Array) -> tuple[float, float]:
    """The least and the greatest finite value, with 0 counted among them. The host waits for a GPU here."""
    if not image.size:
        return 0.0, 0.0
    finish_queued()
    least, greatest = float(image.min()), float(image.max())
    if math.isfinite(least) and math.isfinite(greatest):
        return min(least, 0.0), max(greatest, 0.0)
    xp = array_module(image)
    return finite_extremes(xp.where(xp.isfinite(image), image, 0))


def colour_count(channels: int, keep_alpha: bool) -> int:
    """How many of an image's channels hold light. The last of four is alpha, unless the caller says otherwise."""
    return 3 if as_flag("keep_alpha", keep_alpha) and channels == 4 else channels


def as_pixels(image: Array) -> Array:
    """An image as a contiguous array of one of `PIXEL_TYPES`: itself, or a copy."""
    return contiguous(image if image.dtype in PIXEL_TYPES else delivered(image, np.dtype(np.float64), None))


def in_type(values: Array, dtype: np.dtype[Any]) -> Array:
    """Bring computed values back to an image's type. For integers they are rounded and clipped."""
    if values.dtype == dtype:
        return values
    finish_queued()
    if dtype.kind != "f":
        xp = array_module(values)
        values = xp.clip(xp.rint(values), *value_range(dtype))
    return values.astype(dtype)


def real_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """What one of `PIXEL_TYPES` is computed in. Floats take double precision, in which a GPU keeps their denormals."""
    return np.float64 if dtype.kind == "f" else np.float32
