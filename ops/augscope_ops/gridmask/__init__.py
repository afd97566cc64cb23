"""Blank a grid of squares, as DALI's ``grid_mask`` does."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, address, array_module, as_host_array, contiguous, delivered, device_of, on_gpu
from .._checks import as_float32, as_integer, as_integers, as_out, check_real
from .._images import as_images, per_item
from .._streams import stream_safe
from . import cpu, gpu

_MAX_EXTENT = 2**31 - 1


@stream_safe
def grid_mask(
    image: Array,
    *,
    tile: int | Array = 100,
    ratio: float | Array = 0.5,
    angle: float | Array = 0.0,
    shift_x: float | Array = 0.0,
    shift_y: float | Array = 0.0,
    out: Array | None = None,
) -> Array:
    """Set a regular grid of squares to 0, in every channel.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        Booleans, integers or floats. For a batch, each argument below is one number or has one value per item.
    tile : int
        The grid's period in pixels.
    ratio : float
        The side of a blanked square over the period, so about ``ratio ** 2`` of the image is blanked.
    angle : float
        Radians by which the grid turns about pixel (0, 0).
    shift_x, shift_y : float
        Pixels by which the grid moves along its own axes.
    out : array, optional
        Where to write the result. It may be `image` itself.

    Returns
    -------
    array
        Like `image` and on its device; `out` if that was given.

    Examples
    --------
    >>> grid_mask(np.ones((2, 6), np.uint8), tile=4, ratio=0.25).tolist()
    [[0, 1, 1, 1, 0, 1], [1, 1, 1, 1, 1, 1]]
    """
    image, (items, height, width, channels) = as_images(image, _MAX_EXTENT)
    grids = _grids(items if image.ndim == 4 else None, tile, ratio=ratio, angle=angle, shift_x=shift_x, shift_y=shift_y)
    result = None if out is None else as_out("out", out, image.shape, image.dtype)
    backend = gpu if on_gpu(image=image, out=result) else cpu

    with device_of(image):
        source, target = contiguous(image), result
        # The kernels can work in place, but not on a target that is strided or overlaps the source in part.
        if target is None or not target.flags.c_contiguous or 0 < abs(address(target) - address(source)) < image.nbytes:
            target = array_module(image).empty(image.shape, image.dtype)
        if image.size:
            backend.blank(source, target, (items, height, width, channels * image.itemsize), grids)
        delivered(target, image.dtype, result)
    return target if out is None else out


def _grids(items: int | None, tile: Any, **reals: Any) -> NDArray[np.float32]:
    """One row for all items, or a row for each: the cosine, the sine and both shifts over the tile, then the ratio.

    Sines come from the host in float64, since neither NumPy's float32 ones nor a GPU's round as DALI's do.
    """
    if isinstance(tile, int | np.integer) and all(isinstance(real, float | int | np.number) for real in reals.values()):
        period = np.float32(as_integer("tile", tile, 1, _MAX_EXTENT))
        ratio, angle, shift_x, shift_y = (_one_real(name, real) for name, real in reals.items())
        cos, sin = np.float32(math.cos(angle)), np.float32(math.sin(angle))
        return np.array([[cos / period, sin / period, shift_x / period, shift_y / period, ratio]], np.float32)

    periods = per_item("tile", as_integers("tile", tile, 1, _MAX_EXTENT), items)
    ratios, angles, *shifts = (_many_reals(name, real, items) for name, real in reals.items())
    radians = angles.astype(np.float64)
    columns = np.broadcast_arrays(np.cos(radians), np.sin(radians), *shifts, ratios, periods)
    table = np.array(columns, np.float32).reshape(6, -1)
    table[:4] /= table[5]
    return np.ascontiguousarray(table[:5].T)


def _one_real(name: str, value: Any) -> np.float32:
    number = as_float32(name, value)
    if math.isinf(number) and name != "ratio":
        raise ValueError(f"{name} must be finite in float32, got {value}")
    return number


def _many_reals(name: str, value: Any, items: int | None) -> NDArray[np.float32]:
    array = per_item(name, as_host_array(name, value), items)
    check_real(name, array)
    if array.size:
        _one_real(name, np.abs(array).max())  # NaN and infinity both survive this
    with np.errstate(over="ignore"):
        return array.astype(np.float32)
