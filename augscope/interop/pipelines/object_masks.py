"""Objects' own masks as whole planes, ``(N, H, W)``, which is how training code holds them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.shapes import Outline, Patch


@dataclass(frozen=True, eq=False)
class ObjectBitmap:
    """A segment that is the part of a plane which is set."""

    bitmap: NDArray[np.bool_]
    xyxy: tuple[float, float, float, float]

    @classmethod
    def of(cls, plane: NDArray[np.bool_]) -> ObjectBitmap:
        """Cut an object out of its plane."""
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(plane).view(np.uint8))
        return cls(plane[y : y + height, x : x + width].copy(), (x, y, x + width, y + height))

    def patch(self) -> Patch:
        """Return the bitmap, and where it lies."""
        return self.bitmap, self.xyxy


def boxes_around(masks: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return the box of each plane's object."""
    return np.array([ObjectBitmap.of(plane).xyxy for plane in masks], np.float64).reshape(-1, 4)


def corners_of(boxes: Boxes) -> NDArray[np.float64]:
    """Return each object's rotated box, or else the corners of its upright one."""
    upright = boxes.xyxy[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    return upright if boxes.corners is None else np.where(np.isnan(boxes.corners), upright, boxes.corners)


def object_plane(boxes: Boxes, row: int, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Draw one object on an image of `size`: its segment, or else its rotated or upright box."""
    segment = boxes.segments[row] or Outline([corners_of(boxes)[row]])
    bitmap, (left, top, right, bottom) = segment.patch()
    if not bitmap.size:
        return np.zeros(size, np.bool_)
    across, down = (right - left) / bitmap.shape[1], (bottom - top) / bitmap.shape[0]
    matrix = np.array([[across, 0, left + (across - 1) / 2], [0, down, top + (down - 1) / 2]])
    plane: NDArray[Any] = cv2.warpAffine(bitmap.astype(np.uint8), matrix, size[::-1], flags=cv2.INTER_NEAREST)
    return plane.view(np.bool_)


def object_planes(boxes: Boxes, size: tuple[int, int]) -> NDArray[np.bool_]:
    """Draw each object on a plane of its own."""
    return np.array([object_plane(boxes, row, size) for row in range(len(boxes))], np.bool_).reshape(-1, *size)
