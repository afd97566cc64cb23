"""Moving whole pixels of HWC or FHWC arrays: windows, mirrors and quarter turns."""

from __future__ import annotations

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.plan.pasting import Array, pasted, saturated
from augscope_ops import batching
from augscope_ops.devices import array_module, is_device_array


def copied(image: Array, matrix: NDArray[np.float64], size: tuple[int, int], fill: float, device: Device) -> Array:
    """Return an image under a matrix that takes each pixel to a whole pixel."""
    (xx, xy, x), (yx, yy, y), _ = matrix.tolist()
    if xx == 0:
        image = _transposed(image)
    height, width = image.shape[-3:-1]
    if xx + xy < 0:
        image, x = _reversed_columns(image), x - width
    if yx + yy < 0:
        image, y = image[..., ::-1, :, :], y - height
    from_y, height, y = _overlap(int(y), height, size[0])
    from_x, width, x = _overlap(int(x), width, size[1])
    if (height, width) == size:
        return image[..., from_y : from_y + height, from_x : from_x + width, :]
    return pasted([image], size, [0], np.array([[(from_y, from_x), (height, width), (y, x)]]), device, fill=fill)


def slab(image: Array, first: int, count: int, direction: int, fill: float) -> Array:
    """Take `count` frames from `first` on, with `fill` for those that do not exist."""
    if direction < 0:
        image, first = image[::-1], len(image) - 1 - first
    before, after = max(0, -first), max(0, first + count - len(image))
    inside = image[first + before : first + count - after]
    if not (before or after):
        return inside
    padding = [(before, after), (0, 0), (0, 0), (0, 0)]
    return array_module(image).pad(inside, padding, constant_values=saturated(fill, image.dtype).item())


def relabelled(mask: Array, swaps: Mapping[int, int]) -> Array:
    """Return a mask in which each key of `swaps` has become its value."""
    dtype = np.result_type(mask.dtype, np.min_scalar_type(min(swaps)), np.min_scalar_type(max(swaps)))
    if is_device_array(mask):
        if dtype != mask.dtype:
            batching.finish_queued()
        return batching.replace_values(mask.astype(dtype, copy=False), swaps)
    if dtype == mask.dtype == np.uint8:
        table = np.arange(256, dtype=np.uint8)
        table[list(swaps)] = list(swaps.values())
        return cv2.LUT(mask.reshape(-1, mask.shape[-1]), table).reshape(mask.shape)
    old = np.array(sorted(swaps))
    new = np.array([swaps[label] for label in old.tolist()])
    places = old.searchsorted(mask).clip(max=len(old) - 1)
    return np.where(old[places] == mask, new[places], mask).astype(dtype)


def _overlap(shift: int, extent: int, canvas: int) -> tuple[int, int, int]:
    """Where an axis that is moved by `shift` starts to lie on the canvas, for how long, and where that is on it."""
    length = min(extent + shift, canvas) - max(shift, 0)
    return (max(-shift, 0), length, max(shift, 0)) if length > 0 else (0, 0, 0)


def _suits_opencv(image: Array) -> bool:
    """NumPy would copy a mirrored or turned view of such an image a few bytes at a time."""
    return image.dtype in (np.uint8, np.uint16, np.float32) and image.shape[-1] <= 4 and not is_device_array(image)


def _reversed_columns(image: Array) -> Array:
    if not _suits_opencv(image):
        return image[..., ::-1, :]
    result = np.empty(image.shape, image.dtype)
    cv2.flip(image.reshape(-1, *image.shape[-2:]), 1, result.reshape(-1, *image.shape[-2:]))
    return result


def _transposed(image: Array) -> Array:
    if image.ndim > 3 or not _suits_opencv(image):
        return image.swapaxes(-3, -2)
    height, width, channels = image.shape
    result = np.empty((width, height, channels), image.dtype)
    cv2.transpose(image, result)
    return result
