"""Why a detection was suppressed, where rotated boxes or masks are compared."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.shapes import Segment
from augscope.drawing.scene import Layer, Lines, Style
from augscope.plan.originals import outline_of
from augscope.steps.nms import mask_input
from augscope.steps.overlaps import has_mask
from augscope.ui.pages.nms.reasons import SHARED, SuppressionReasons, shared_pixels
from augscope_ops import explain

_MOST_DRAWN = 100


class RotatedReasons(SuppressionReasons):
    """`boxes` are corners."""

    @property
    def measure(self) -> str:
        return "rotated IoU"

    def _compared(self, rows: Any, winners: Any) -> NDArray[Any]:
        return explain.rotated_overlaps(self.boxes[rows], self.boxes[winners])

    @cached_property
    def suppressors(self) -> NDArray[np.int32]:
        return explain.rotated_suppressors(self.boxes, self.scores, **self.options)

    def _shared(self, row: int, winner: int, overlap: float) -> tuple[str, list[Layer]]:
        first, second = self.boxes[[row, winner]]
        ring = cv2.intersectConvexConvex(first, second)[1]
        layers: list[Layer] = [] if ring is None else [Lines(ring.reshape(1, -1, 2), SHARED, "bold", closed=True)]
        return _in_pixels(cv2.contourArea(first) + cv2.contourArea(second), overlap), layers


class MaskReasons(SuppressionReasons):
    """Only the candidates have been compared."""

    @property
    def measure(self) -> str:
        return "mask IoU"

    @cached_property
    def _input(self) -> tuple[NDArray[np.int32], NDArray[np.float32], dict[str, Any]]:
        return mask_input(self.sample.detections, self.scores, self.options)

    def _compared(self, rows: Any, winners: Any) -> NDArray[Any]:
        compared, matrix, _ = self._input
        return matrix[np.ix_(np.searchsorted(compared, rows), np.searchsorted(compared, winners))]

    @cached_property
    def suppressors(self) -> NDArray[np.int32]:
        rows, matrix, keywords = self._input
        causes = np.full(len(self.scores), explain.BELOW_THRESHOLD, np.int32)
        among = explain.matrix_suppressors(matrix, self.scores[rows], **keywords)
        causes[rows] = np.where(among < 0, among, rows[among.clip(0)])
        return causes

    def shapes(self, rows: Any, colour: str | None = None, style: Style = "plain") -> list[Layer]:
        found = self.sample.detections[rows][:_MOST_DRAWN]
        outlines = list(map(outline_of, found.segments.tolist()))
        rings = [ring for outline in outlines for ring in outline]
        return [Lines(rings, colour or found.labels.repeat(list(map(len, outlines))), style, True)] if rings else []

    def picked(self, rows: NDArray[np.intp], x: float, y: float, reach: float) -> int | None:
        """Prefer the detections whose mask is under the pointer."""
        found = self.sample.detections[rows]
        near = np.flatnonzero(((found.xyxy[:, :2] <= (x, y)) & (found.xyxy[:, 2:] >= (x, y))).all(1) & has_mask(found))
        under = [at for at in near.tolist() if _covers(found.segments[at], x, y)]
        return super().picked(rows[under] if under else rows, x, y, reach)

    def _shared(self, row: int, winner: int, overlap: float) -> tuple[str, list[Layer]]:
        pair = self.sample.detections.segments[[row, winner]]
        return _in_pixels(sum(int(each.patch()[0].sum()) for each in pair), overlap) if all(pair) else "", []


def _covers(segment: Segment, x: float, y: float) -> bool:
    bitmap, (left, top, right, bottom) = segment.patch()
    return left <= x < right and top <= y < bottom and bool(bitmap[int(y - top), int(x - left)])


def _in_pixels(both_areas: float, iou: float) -> str:
    union = both_areas / (1 + iou)
    return f"{shared_pixels(union * iou, union)} that they cover."
