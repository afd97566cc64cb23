"""Stretch an image or a mask to another size."""

from __future__ import annotations

import math

from .._arrays import Array, array_module, device_of, on_gpu
from .._checks import check_choice, check_result_size
from .._images import MAX_EXTENT, as_batch, as_images, as_size
from .._streams import stream_safe
from .._values import PIXEL_TYPES, as_pixels, in_type
from . import cpu, gpu
from .methods import Method, method_for


@stream_safe
def resize(image: Array, size: tuple[int, int], *, interpolation: str = "area") -> Array:
    """Stretch an image to a height and a width, as ``cv2.resize`` does.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        Booleans, integers or floats.
    size : (int, int)
        The result's height and width.
    interpolation : {"area", "linear", "nearest"}
        "linear" blends the four pixels around each new centre. "area" takes the mean of what a new pixel covers if
        neither side grows, and is "linear" otherwise. "nearest" copies the pixel under each new centre, so that no
        label is invented.

    Returns
    -------
    array
        With the type, the channels and the device of `image`.

    Examples
    --------
    >>> resize(np.uint8([[0, 30, 90, 100, 100, 100]]), (1, 2)).tolist()
    [[40, 100]]
    """
    image, (items, height, width, channels) = as_images(image, MAX_EXTENT)
    check_choice("interpolation", interpolation, ("area", "linear", "nearest"))
    size = as_size(size)
    shape: tuple[int, ...] = (items, *size, channels) if image.ndim == 4 else (*size, *image.shape[2:])
    count = math.prod(shape)
    check_result_size("size", count * image.itemsize)
    if not image.size and count:
        raise ValueError(f"image must have pixels to resize, got shape {image.shape}")
    backend = gpu if on_gpu(image=image) else cpu

    with device_of(image):
        if not math.prod(shape):
            return array_module(image).empty(shape, image.dtype)
        method = method_for(interpolation, (height, width), size, image.dtype)
        source = image if method == Method.NEAREST or image.dtype in PIXEL_TYPES else as_pixels(image)
        target = array_module(image).empty(shape, source.dtype)
        backend.resample(as_batch(source), as_batch(target), method)
        return in_type(target, image.dtype)
