"""The masks of a YOLO segmentation model, each a weighted sum of a few small maps that an image's candidates share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.shapes import Patch


@dataclass(frozen=True, eq=False)
class PrototypeMask:
    """A `Segment`. A place in the image, times `scale` plus `shift`, is a place in the `prototypes` (K, H, W).

    `xyxy` is its box, within the image. Nothing outside that belongs to it.
    """

    weights: NDArray[Any]
    prototypes: NDArray[Any]
    xyxy: NDArray[np.float64]
    scale: NDArray[np.float64]
    shift: NDArray[np.float64]

    def patch(self) -> Patch:
        left, top, right, bottom = np.rint(self.xyxy).astype(int).tolist()
        if right <= left or bottom <= top:
            return np.zeros((0, 0), np.bool_), (0, 0, 0, 0)
        logits = np.tensordot(self.weights, self.prototypes, 1).astype(np.float32)
        first = (np.array([left, top]) + 0.5) * self.scale + self.shift - 0.5
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        matrix = np.c_[np.diag(self.scale), first]
        size = (right - left, bottom - top)
        inside = cv2.warpAffine(logits, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE) > 0
        return inside, (left, top, right, bottom)
