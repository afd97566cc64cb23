"""Stretching a sample to another size."""

from __future__ import annotations

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope import limits
from augscope.boxes import Boxes
from augscope.device import Device
from augscope.geometry.visibility import settled
from augscope.sample import Piece, Sample

_INTERPOLATED = ("uint8", "uint16", "int16", "float32", "float64")


def check_canvas(sample: Sample, size: tuple[int, ...]) -> None:
    """Refuse a new size that, with the sample's frames, would pass the pixel limit."""
    extents = (*sample.image.shape[: -1 - len(size)], *size)
    if math.prod(extents) > limits.MAX_PIXELS:
        raise ValueError(f"size {' × '.join(map(str, extents))} is past the limit of {limits.MAX_PIXELS:,} pixels")


def resized(sample: Sample, size: tuple[int, int], device: Device) -> Sample:
    """Stretch a tracked sample to ``(height, width)``. Masks take the nearest pixel, so no label is invented."""
    if size == sample.size:
        return sample
    check_canvas(sample, size)
    new, old = np.tile(size[::-1], 2), np.tile(sample.size[::-1], 2)
    image, mask, blanked = sample.image, sample.mask, sample.blanked

    def scaled(xyxy: NDArray[np.float64]) -> NDArray[np.float64]:
        return xyxy * new / old  # in this order the picture's edge lands exactly on the new edge

    def stretched(boxes: Boxes) -> Boxes:
        return boxes.but(xyxy=scaled(boxes.xyxy), whole=scaled(boxes.whole))

    result = sample.but(
        image=device.derived(image, ("resized", size), lambda: interpolate(image, size)),
        mask=None if mask is None else device.derived(mask, ("resized", size), lambda: nearest(mask, size)),
        blanked=None if blanked is None else nearest(blanked, size),
        boxes=stretched(sample.boxes),
        detections=stretched(sample.detections),
        pieces=tuple(Piece(piece.name, scaled(piece.rectangles)) for piece in sample.pieces),
    )
    return result if blanked is None else settled(result)


def nearest(labels: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Resize the last two axes, each new pixel taking the old one under its centre."""
    for axis, extent in zip((-2, -1), size, strict=True):
        labels = labels.take((2 * np.arange(extent) + 1) * labels.shape[axis] // (2 * extent), axis)
    return labels


def interpolate(image: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Resize an HWC or FHWC image in its own dtype: by area when it shrinks, else bilinearly."""
    if image.shape[-1] == 0:
        return np.empty((*image.shape[:-3], *size, 0), image.dtype)
    if image.ndim == 4:
        return np.stack([interpolate(frame, size) for frame in image])
    if image.shape[-1] > 4:  # OpenCV averages at most four channels at a time
        return np.dstack([interpolate(image[..., at : at + 4], size) for at in range(0, image.shape[-1], 4)])
    if image.dtype.name not in _INTERPOLATED:
        exact = interpolate(image.astype(np.float64), size)
        return (exact if image.dtype.kind == "f" else np.rint(exact)).astype(image.dtype)
    shrinks = size[0] <= image.shape[0] and size[1] <= image.shape[1]
    result = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return result.reshape(*size, image.shape[-1])
