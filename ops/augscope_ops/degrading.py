"""Losses of detail that are made of other operators and libraries: a lower resolution, and JPEG compression."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, array_module, as_host_array, device_of
from ._checks import as_integer, as_number
from ._images import as_images
from ._streams import stream_safe
from ._values import colour_count, finite_extremes, in_type, levels_of
from .resizing import resize

MAX_JPEG_EXTENT = 65500


@stream_safe
def downscale(image: Array, scale: float) -> Array:
    """Shrink an image by area, and enlarge it again bilinearly.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
    scale : float
        The small image's sides as a share of the image's, from 0 to 1. Each is rounded, and is at least a pixel.

    Returns
    -------
    array
        Like `image` and on its device.

    Examples
    --------
    >>> downscale(np.uint8([[0, 40, 100, 100]]), 0.5).tolist()
    [[20, 40, 80, 100]]
    """
    image, shape = as_images(image)
    scale = as_number("scale", scale, 0, 1)
    _, height, width, _ = shape
    rows, columns = max(round(height * scale), 1), max(round(width * scale), 1)
    if not image.size:
        return image.copy()
    return resize(resize(image, (rows, columns)), (height, width), interpolation="linear")


@stream_safe
def compress_jpeg(image: Array, quality: int, *, keep_alpha: bool = True) -> Array:
    """Encode an image as a JPEG and decode it again. That runs on the CPU, wherever the image lies.

    JPEG has 256 levels. Other integers are spread over them by the number of bits that their values take up, so
    that 12-bit data in a 16-bit type keeps all levels. Floats are spread by their range, as in `add_noise`.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        Three channels are RGB, whose colour is stored at half the resolution. Other channels are compressed one by one.
    quality : int
        From 1 to 100, as in libjpeg.
    keep_alpha : bool
        Whether four channels are RGB, and an alpha that is left alone.

    Returns
    -------
    array
        Like `image` and on its device.

    Examples
    --------
    >>> compress_jpeg(np.uint8([[100, 104, 100, 104]]), 20).tolist()
    [[103, 103, 103, 103]]
    """
    image, shape = as_images(image, MAX_JPEG_EXTENT)
    quality = as_integer("quality", quality, 1, 100)
    colours = colour_count(shape[3], keep_alpha)
    pixels = as_host_array("image", image)
    if pixels.size and pixels.dtype == np.uint8 and pixels.shape[2:] == (colours,):
        result = _compressed_bytes(pixels, quality)
    else:
        result = pixels.copy()
        if result.size:
            _compress_in_place(result.reshape(shape)[..., :colours], quality)
    with device_of(image):
        return array_module(image).asarray(result)


def _compress_in_place(batch: NDArray[Any], quality: int) -> None:
    if batch.dtype == np.uint8:
        for frame in batch:
            frame[...] = _compressed_bytes(frame, quality)
        return
    if batch.dtype.kind in "ui":
        bottom, top = finite_extremes(batch)
        span = float(max(2 ** int(top - bottom).bit_length() - 1, 255))
    else:
        bottom, span = (levels := levels_of(batch)).bottom, levels.span
    for frame in batch:
        shares = np.nan_to_num((frame.astype(np.float64) - bottom) / span, posinf=1, neginf=0)
        decoded = _compressed_bytes(in_type(shares * 255, np.dtype(np.uint8)), quality)
        frame[...] = np.where(np.isfinite(frame), in_type(decoded / 255 * span + bottom, batch.dtype), frame)


def _compressed_bytes(frame: NDArray[Any], quality: int) -> NDArray[Any]:
    if frame.shape[2] == 3:
        encoded = _encoded(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), quality)
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    files = [_encoded(plane, quality) for plane in np.moveaxis(frame, 2, 0)]
    return np.dstack([np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE)) for file in files])


def _encoded(pixels: NDArray[Any], quality: int) -> NDArray[Any]:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
