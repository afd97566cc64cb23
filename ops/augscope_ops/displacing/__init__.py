"""Resample an image or a volume under a field of displacements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, array_module, as_array, as_host_array, contiguous, copied, device_of, on_gpu
from .._checks import as_integers, check_choice, check_real, shown
from .._images import MAX_EXTENT, as_fill, as_images
from .._streams import stream_safe
from .._values import as_pixels, in_type
from . import cpu, gpu


@stream_safe
def displace(
    image: Array,
    field: Array,
    *,
    spacing: int | Sequence[int] = 1,
    interpolation: str = "linear",
    fill: float | Array = 0,
) -> Array:
    """Give each pixel the value that lies at its own place plus its displacement.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        With a field of three axes, it is a volume of shape (D, H, W) or (D, H, W, C).
    field : array of shape (rows, columns, 2) or (slices, rows, columns, 3)
        Displacements in pixels, as (x, y) or (x, y, z), on a lattice. Node ``i`` of an axis lies on the centre of
        pixel ``i * spacing``. The field is linear between nodes, and constant after the last.
    spacing : int, or one for each axis of the lattice
        With 1, the field has a displacement for every pixel.
    interpolation : {"linear", "nearest"}
    fill : number, or one for each channel
        Both as in `warp`.

    Returns
    -------
    array
        Like `image` and on its device.

    Examples
    --------
    >>> displace(np.uint8([[10, 20, 30, 40]]), [[[0, 0], [1.5, 0]]], spacing=3, fill=7).tolist()
    [[10, 25, 40, 7]]
    """
    check_choice("interpolation", interpolation, ("linear", "nearest"))
    field = _as_field(field)
    axes = field.shape[-1]
    spacings = _as_spacings(spacing, axes)
    image = as_array("image", image)
    if axes == 3 and image.ndim not in (3, 4):
        raise ValueError(f"image must have shape (D, H, W) or (D, H, W, C) for a field of 3 axes, got {image.shape}")
    _, shape = as_images(image[..., None] if axes == image.ndim == 3 else image, MAX_EXTENT)
    colour = as_fill(fill, shape[3], image.dtype)
    backend = gpu if on_gpu(image=image) else cpu
    blend = interpolation == "linear"

    with device_of(image):
        if not image.size:
            return copied(image)
        source, colour = (as_pixels(image), as_pixels(colour)) if blend else (contiguous(image), colour)
        target = array_module(image).empty(image.shape, source.dtype)
        slices = field.reshape(-1, *field.shape[-3:])
        backend.resample(source.reshape(shape), target.reshape(shape), slices, spacings, colour, blend)
        return in_type(target, image.dtype)


def _as_field(field: Any) -> NDArray[np.float64]:
    array = as_host_array("field", field)
    check_real("field", array)
    if array.ndim not in (3, 4) or array.shape[-1] != array.ndim - 1 or not array.size:
        raise ValueError(f"field must have shape (rows, columns, 2) or (slices, rows, columns, 3), got {array.shape}")
    if not (np.abs(array) <= MAX_EXTENT).all():
        raise ValueError(f"field must hold finite displacements of at most {MAX_EXTENT} pixels")
    return np.ascontiguousarray(array, np.float64)


def _as_spacings(spacing: Any, axes: int) -> tuple[int, int, int]:
    """The pixels from node to node along slices, rows and columns."""
    given = as_integers("spacing", spacing, 1, MAX_EXTENT)
    if given.shape not in ((), (axes,)):
        raise ValueError(f"spacing must be one number, or one for each of {axes} axes, got {shown(given)}")
    slices, rows, columns = [1, *np.broadcast_to(given, axes).tolist()][-3:]
    return slices, rows, columns
