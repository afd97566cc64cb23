"""Stretching images to another size."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope_ops.shrinking import shrink_by_area

_INTERPOLATED = {np.dtype(name) for name in ("uint8", "uint16", "int16", "float32", "float64")}


def interpolate(image: NDArray[Any], size: tuple[int, int], by_area: bool = True) -> NDArray[Any]:
    """Resize an HWC or FHWC image in its own dtype: bilinearly, or `by_area` where it shrinks."""
    if image.shape[-1] == 0:
        return np.empty((*image.shape[:-3], *size, 0), image.dtype)
    if image.ndim == 4:
        return np.stack([interpolate(frame, size, by_area) for frame in image])
    if image.shape[-1] > 4:  # OpenCV averages at most four channels at a time
        return np.dstack([interpolate(image[..., at : at + 4], size, by_area) for at in range(0, image.shape[-1], 4)])
    if image.dtype not in _INTERPOLATED:
        exact = interpolate(image.astype(np.float64), size, by_area)
        return (exact if image.dtype.kind == "f" else np.rint(exact)).astype(image.dtype)
    shrinks = by_area and size[0] <= image.shape[0] and size[1] <= image.shape[1]
    # OpenCV is quick only where each new pixel is made of whole old ones.
    if shrinks and image.dtype == np.uint8 and (image.shape[0] % size[0] or image.shape[1] % size[1]):
        return shrink_by_area(image, size)
    result = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return result if result.ndim == 3 else result[..., None]
