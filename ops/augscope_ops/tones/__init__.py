"""Changes that take each value by itself: noise, gamma, and a gain and an offset for each channel."""

from __future__ import annotations

from functools import cache, lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, array_module, contiguous, copied, copy_into, device_of, on_gpu
from .._checks import as_number
from .._images import as_images, value_range
from .._philox import as_seed
from .._streams import stream_safe
from .._values import Levels, as_pixels, colour_count, in_type, levels_of, real_type
from . import cpu, gpu

MAX_SIGMA = 1000
MIN_GAMMA, MAX_GAMMA = 1e-3, 1e3


@stream_safe
def add_noise(image: Array, sigma: float, *, seed: int | None = None, keep_alpha: bool = True) -> Array:
    """Add Gaussian noise, drawn afresh for each pixel and channel.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
    sigma : float
        The standard deviation, as a share of the image's range. That is the range of its type for integers of up to 16
        bits. For any other type it is 0 to 1, widened to hold the image's values.
    seed : int, optional
        The same seed gives the same noise on either device.
    keep_alpha : bool
        Whether the last of four channels is left alone.

    Returns
    -------
    array
        Like `image` and on its device, clipped as in `adjust_color`.

    Examples
    --------
    >>> round(float(add_noise(np.full((200, 200), 128, np.uint8), 0.04, seed=1).std()))
    10
    """
    image, shape = as_images(image)
    sigma = as_number("sigma", sigma, 0, MAX_SIGMA)
    seed = as_seed("seed", seed)
    colours = colour_count(shape[3], keep_alpha)
    backend = gpu if on_gpu(image=image) else cpu
    with device_of(image):
        if not image.size or sigma == 0:
            return copied(image)
        levels, source = levels_of(image), as_pixels(image).reshape(-1, shape[3])
        deviations = np.zeros(shape[3], real_type(source.dtype))
        deviations[:colours] = sigma * levels.span
        target = array_module(image).empty(image.shape, source.dtype)
        limits = _limits(levels, source)
        backend.add_normals(source, target.reshape(source.shape), deviations, limits, _normal_quantiles(), seed)
        return in_type(target, image.dtype)


@stream_safe
def adjust_gamma(image: Array, gamma: float, *, keep_alpha: bool = True) -> Array:
    """Raise each value's share of the top of the range to a power.

    Zero stays zero in every type, and a negative value changes as its magnitude does.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        Its range is as in `add_noise`.
    gamma : float
        Above 1 darkens the middle tones, and below 1 brightens them.
    keep_alpha : bool
        Whether the last of four channels is left alone.

    Returns
    -------
    array
        Like `image` and on its device.

    Examples
    --------
    >>> adjust_gamma(np.uint8([[0, 128, 255]]), 2).tolist()
    [[0, 64, 255]]
    """
    image, shape = as_images(image)
    gamma = as_number("gamma", gamma, MIN_GAMMA, MAX_GAMMA)
    colours = colour_count(shape[3], keep_alpha)
    backend = gpu if on_gpu(image=image) else cpu
    with device_of(image):
        if not image.size or gamma == 1 or image.dtype.kind == "b":
            return copied(image)
        if image.dtype.kind != "f" and image.itemsize <= 2:
            result = backend.look_up(contiguous(image).view(f"u{image.itemsize}"), _gamma_table(image.dtype, gamma))
        else:
            levels, source = levels_of(image), as_pixels(image).reshape(-1)
            target = array_module(image).empty(image.shape, source.dtype)
            backend.raise_shares(source, target.reshape(-1), max(levels.top, -levels.bottom), gamma)
            result = in_type(target, image.dtype)
        if colours < shape[3]:
            copy_into(result[..., colours:], image[..., colours:])
        return result


def scale_channels(source: Array, target: Array, gains: list[float], offsets: list[float], levels: Levels) -> None:
    """Multiply, add and clip pixels of the shape (P, C) and one of `PIXEL_TYPES`. `target` may be `source`."""
    backend = gpu if on_gpu(image=source) else cpu
    lines = np.array([gains, offsets], real_type(source.dtype))
    backend.scale(source, target, lines, _limits(levels, source))


def _limits(levels: Levels, pixels: Array) -> NDArray[Any]:
    return np.array([levels.lowest, levels.highest], real_type(pixels.dtype))


@cache
def _normal_quantiles() -> NDArray[np.float32]:
    """Sixteen random bits pick one of these. Unlike a logarithm and a cosine, a table is the same on every device."""
    quantile = NormalDist().inv_cdf
    return np.array([quantile((rank + 0.5) / 65536) for rank in range(65536)], np.float32)


@lru_cache(maxsize=8)
def _gamma_table(dtype: np.dtype[Any], gamma: float) -> NDArray[Any]:
    """The result for each value of a small integer type, in the order of their bits."""
    values = np.arange(256**dtype.itemsize).astype(dtype).astype(np.float64)
    top = value_range(dtype)[1]
    shares = np.minimum(np.abs(values) / top, 1)
    return np.asarray(in_type(np.copysign(shares**gamma * top, values), dtype))
