"""Resample an image under an affine or a perspective transform."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._arrays import Array, array_module, as_host_array, delivered, device_of, on_gpu
from .._checks import as_out, check_choice, check_real, check_result_size
from .._images import MAX_EXTENT, as_batch, as_fill, as_images, as_numbers, as_size
from .._streams import stream_safe
from . import cpu, gpu


@stream_safe
def warp(
    image: Array,
    matrix: Array,
    size: tuple[int, int],
    *,
    interpolation: str = "linear",
    fill: float | Array = 0,
    out: Array | None = None,
) -> Array:
    """Move an image by a matrix, onto a canvas of a given size.

    Coordinates lie on pixel edges: the first pixel's centre is (0.5, 0.5), and a flip maps x to ``width - x``.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        Booleans, integers or floats.
    matrix : array of shape (2, 3) or (3, 3), or one of those for each item of a batch
        Takes (x, y, 1) in the input to the output. Points whose third coordinate comes out negative lie behind the
        horizon, and are not shown.
    size : (int, int)
        The result's height and width.
    interpolation : {"linear", "nearest"}
        Each pixel's centre is mapped back. "nearest" copies the pixel that it falls in. "linear" blends the four around
        it, of which those outside the image count as `fill`.
    fill : number, or one for each channel
        What lies outside the image. It is rounded and saturated to the image's type.
    out : array, optional
        Where to write the result.

    Returns
    -------
    array
        With the type, the channels and the device of `image`; `out` if that was given.

    Examples
    --------
    >>> warp(np.uint8([[10, 20, 30]]), [[-1, 0, 3], [0, 1, 0]], (1, 4), fill=7).tolist()
    [[30, 20, 10, 7]]
    """
    image, (items, _, _, channels) = as_images(image, MAX_EXTENT)
    check_choice("interpolation", interpolation, ("linear", "nearest"))
    inverses = _inverses(matrix, items if image.ndim == 4 else None)
    size = as_size(size)
    shape = (items, *size, channels) if image.ndim == 4 else (*size, *image.shape[2:])
    check_result_size("size", math.prod(shape) * image.itemsize)
    colour = as_fill(fill, channels, image.dtype)
    result = None if out is None else as_out("out", out, shape, image.dtype)
    backend = gpu if on_gpu(image=image, out=result) else cpu
    blend = interpolation == "linear" and not all(map(_keeps_centres, inverses))

    with device_of(image):
        source, colour = (as_numbers(image), as_numbers(colour)) if blend else (image, colour)
        target = result
        if target is None or target.dtype != source.dtype or not backend.can_write(as_batch(target), source):
            target = array_module(image).empty(shape, source.dtype)
        if target.size:
            backend.resample(as_batch(source), as_batch(target), np.array(inverses), colour, blend)
        target = delivered(target, image.dtype, result)
    return target if out is None else out


def _inverses(matrix: Any, items: int | None) -> list[list[float]]:
    """The nine numbers that map the output back, once for all items or once for each."""
    array = as_host_array("matrix", matrix)
    check_real("matrix", array)
    if array.shape[-2:] not in ((2, 3), (3, 3)) or array.shape[:-2] not in ((), (items,)):
        each = "" if items is None else f", or be {items} of those"
        raise ValueError(f"matrix must have shape (2, 3) or (3, 3){each}, got {array.shape}")
    rows = array.astype(np.float64, copy=False).reshape(-1, 3 * array.shape[-2]).tolist()
    return [_inverse(numbers) for numbers in rows]


def _inverse(numbers: list[float]) -> list[float]:
    a, b, c, d, e, f, g, h, i = [*numbers, 0.0, 0.0, 1.0][:9]
    adjugate = [e * i - f * h, c * h - b * i, b * f - c * e, f * g - d * i, a * i - c * g, c * d - a * f]
    adjugate += [d * h - e * g, b * g - a * h, a * e - b * d]
    determinant = a * adjugate[0] + b * adjugate[3] + c * adjugate[6]
    if g == h == 0:
        determinant = adjugate[8]  # A multiple of an affine matrix means the same, and then needs no division.
    inverse = [number / determinant for number in adjugate] if determinant and (g or h or i) else [math.nan]
    if not math.isfinite(sum(inverse)):
        raise ValueError(f"matrix must be finite and invertible, got {numbers}")
    return inverse


def _keeps_centres(inverse: list[float]) -> bool:
    """Whether every pixel's centre lands on one, but for rounding, so that there is nothing to blend."""
    a, b, c, d, e, f, g, h, _ = inverse
    if g or h or any(abs(math.remainder(step, 1)) > 1e-15 for step in (a, b, d, e)):
        return False
    return all(abs(math.remainder(start, 1)) < 1e-9 for start in ((a + b - 1) / 2 + c, (d + e - 1) / 2 + f))
