"""Blurs: each pixel becomes a weighted sum of its neighbours."""

from __future__ import annotations

import math
from functools import lru_cache

from .._arrays import Array, array_module, copied, device_of, on_gpu
from .._checks import as_number
from .._images import as_images
from .._streams import stream_safe
from .._values import as_pixels, in_type
from . import cpu, gpu
from .taps import Taps

MAX_SIGMA = 256
MAX_LENGTH = 1024
_REACH = 3.5
"""A Gaussian is cut off at this many sigmas, beyond which lies a two-thousandth of it."""


@stream_safe
def gaussian_blur(image: Array, sigma: float) -> Array:
    """Blur with a Gaussian. Beyond its edges the image is reflected, about the centres of its outermost pixels.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        Every channel of every frame is blurred by itself.
    sigma : float
        The standard deviation in pixels, from 0 to 256.

    Returns
    -------
    array
        Like `image` and on its device.

    Examples
    --------
    >>> gaussian_blur(np.uint8([[0, 0, 0, 200, 0, 0, 0]]), 0.8).tolist()
    [[0, 4, 46, 100, 46, 4, 0]]
    """
    sigma = as_number("sigma", sigma, 0, MAX_SIGMA)
    return _filtered(image, *_gaussian_taps(sigma))


@stream_safe
def motion_blur(image: Array, length: float, degrees: float = 0.0) -> Array:
    """Smear each pixel evenly along a line that is centred on it. Edges are reflected, as in `gaussian_blur`.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
    length : float
        The line's length in pixels, up to 1024. A length of 1 or less changes nothing.
    degrees : float
        Its direction, counter-clockwise from the horizontal.

    Returns
    -------
    array
        Like `image` and on its device.

    Examples
    --------
    >>> motion_blur(np.uint8([[0, 0, 90, 0, 0]]), 3).tolist()
    [[0, 30, 30, 30, 0]]
    """
    length = as_number("length", length, 0, MAX_LENGTH)
    degrees = as_number("degrees", degrees, -1e9, 1e9)
    return _filtered(image, _line_taps(length, degrees), Taps.of({(0, 0): 1.0}))


@lru_cache(maxsize=64)
def _gaussian_taps(sigma: float) -> tuple[Taps, Taps]:
    radius = round(_REACH * sigma)
    bell = {step: math.exp(-0.5 * (step / sigma) ** 2) if step else 1.0 for step in range(-radius, radius + 1)}
    down = Taps.of({(step, 0): weight for step, weight in bell.items()})
    across = Taps.of({(0, step): weight for step, weight in bell.items()})
    return down, across


@lru_cache(maxsize=64)
def _line_taps(length: float, degrees: float) -> Taps:
    """Walk along the axis that the line is closer to. Each step is shared by the two pixels that it lies between."""
    x, y = math.cos(math.radians(degrees)), -math.sin(math.radians(degrees))
    is_steep = abs(y) > abs(x)
    along, aside = (y, x) if is_steep else (x, y)
    half = max(length * abs(along), 1) / 2
    reach = math.ceil(half - 0.5)
    weights = {}
    for step in range(-reach, reach + 1):
        covered = min(step + 0.5, half) - max(step - 0.5, -half)
        offset = round(step * aside / along, 9)
        below = math.floor(offset)
        for side, share in ((below, 1 - (offset - below)), (below + 1, offset - below)):
            weights[(step, side) if is_steep else (side, step)] = covered * share
    return Taps.of(weights)


def _filtered(image: Array, first: Taps, across: Taps) -> Array:
    image, shape = as_images(image)
    backend = gpu if on_gpu(image=image) else cpu
    with device_of(image):
        if not image.size or len(first.weights) == len(across.weights) == 1:
            return copied(image)
        source = as_pixels(image).reshape(shape)
        target = array_module(image).empty(image.shape, source.dtype)
        backend.correlate(source, target.reshape(shape), first, across)
        return in_type(target, image.dtype)
