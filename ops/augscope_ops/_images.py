"""What the operators on images share: their shapes, arguments for each item of a batch, and the range of a type."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, as_array, as_host_array
from ._checks import as_integer, check_real, check_shape, shown
from ._launches import finish_queued

Shape = tuple[int, int, int, int]
"""Items, height, width and channels."""

MAX_EXTENT = 1 << 26
"""The longest side that is resampled."""

NUMBERS = tuple(map(np.dtype, ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")))
"""The element types that kernels compute with. Booleans are taken as bytes, and half precision as single."""


def as_images(image: Any, max_extent: float = math.inf) -> tuple[Array, Shape]:
    """View an image or a batch as an array, and give its shape as that of a batch."""
    image = as_array("image", image)
    check_real("image", image)
    if not 2 <= image.ndim <= 4:
        raise ValueError(f"image must have shape (H, W), (H, W, C) or (N, H, W, C), got {image.shape}")
    shape: Any = image.shape if image.ndim == 4 else (1, *image.shape, 1)[:4]
    if max(shape[1:3]) > max_extent:
        raise ValueError(f"image must have a height and width of at most {max_extent}, got {image.shape}")
    return image, shape


def as_batch(image: Array) -> Array:
    """A view of a result of `as_images` with all four axes."""
    return image if image.ndim == 4 else image[None] if image.ndim == 3 else image[None, :, :, None]


def as_size(size: Any) -> tuple[int, int]:
    """Return a result's height and width."""
    try:
        height, width = size
    except (TypeError, ValueError):
        raise ValueError(f"size must be (height, width), got {shown(size)}") from None
    return as_integer("size", height, 0, MAX_EXTENT), as_integer("size", width, 0, MAX_EXTENT)


def per_item(name: str, array: NDArray[Any], items: int | None) -> NDArray[Any]:
    """Refuse all but one number, or one for each item of a batch. `items` is None for a single image."""
    if array.ndim:
        if items is None:
            raise ValueError(f"{name} must be one number unless image is a batch (N, H, W, C), got shape {array.shape}")
        check_shape(name, array, (items,))
    return array


def as_numbers(image: Array) -> Array:
    """An image with one of the types in `NUMBERS`: itself, a view or a copy."""
    if image.dtype == np.float16:
        finish_queued()
        return image.astype(np.float32)
    return image.view(np.uint8) if image.dtype == np.bool_ else image


@cache
def value_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    """The lowest and the highest finite float64 that `dtype` can hold."""
    if dtype.kind == "b":
        return 0.0, 1.0
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return float(low), float(high) if float(high) == high else math.nextafter(high, 0)


def as_fill(fill: Any, channels: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return one number, or one for each channel, as a pixel of that type. It is rounded and saturated."""
    array = as_host_array("fill", fill)
    check_real("fill", array)
    if array.shape not in ((), (1,), (channels,)):
        raise ValueError(f"fill must be one number, or one for each of {channels} channels, got shape {array.shape}")
    colour = np.empty(channels, dtype)
    colour[:] = [_saturated(number, dtype) for number in array.ravel().tolist()]
    return colour


def _saturated(number: float, dtype: np.dtype[Any]) -> float:
    low, high = value_range(dtype)
    if dtype.kind == "f":
        return min(max(number, low), high) if math.isfinite(number) else number
    if math.isnan(number):
        raise ValueError(f"fill must be a number that {dtype} can hold, got nan")
    # The highest 64-bit integers are no floats, and Python compares the two kinds exactly.
    return round(min(max(number, int(low)), np.iinfo(dtype).max if dtype.itemsize == 8 else int(high)))
