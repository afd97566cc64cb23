"""A sample as a plan starts from it."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import area
from augscope.core.sample import Piece, Sample
from augscope.core.shapes import Ring, Segment, rings_of
from augscope.plan.polygons import kernel


class Original:
    """A sample with its boxes cut to its image. All that is left of them counts as wholly visible.

    One that is `resumed` comes out of earlier steps, and its boxes keep their ``rows`` and visible shares.
    """

    def __init__(self, sample: Sample, *, resumed: bool = False) -> None:
        self.sample, self.resumed, shape = sample, resumed, sample.image.shape
        self.extents = shape[0] if len(shape) == 4 else 0, shape[-3], shape[-2]
        self.xyxy = _inside(np.array(sample.boxes.xyxy, np.float64, order="C"), shape[-3], shape[-2])
        self.rows = sample.boxes.rows if resumed else np.arange(len(self.xyxy))

    @cached_property
    def is_object(self) -> NDArray[np.bool_]:
        """Which boxes are no crowd region, and have an area."""
        return ~self.sample.boxes.crowd & (area(self.xyxy) > 0)

    @cached_property
    def object_classes(self) -> tuple[list[str], NDArray[np.int64]]:
        """The names of its objects' classes, and each box's place among them; -1 for one that is no object."""
        places: dict[str, int] = {}
        boxes = zip(self.sample.boxes.labels.tolist(), self.is_object.tolist(), strict=True)
        found = [
            places.setdefault(self.sample.class_name(label), len(places)) if is_one else -1 for label, is_one in boxes
        ]
        return list(places), np.array(found, np.int64)

    @cached_property
    def tracked(self) -> Sample:
        """The sample as a plan with no step gives it."""
        sample, xyxy = self.sample, self.xyxy
        visible = (area(xyxy) > 0) * (sample.boxes.visible if self.resumed else 1.0)
        own = np.zeros(len(xyxy), np.int64)
        boxes = sample.boxes.but(xyxy=xyxy, whole=xyxy, origin=xyxy, piece=own, rows=self.rows, visible=visible)
        # Detections keep their corners until something moves them: suppression must see what the detector gave.
        found = sample.detections
        if len(found):
            found = found.but(whole=found.xyxy, piece=np.zeros(len(found), np.int64))
        pieces = (Piece(sample.name, sample.bounds[None]),)
        return sample.but(boxes=boxes, detections=found, pieces=pieces, blanked=None)

    @cached_property
    def outlines(self) -> list[list[Ring]]:
        """Each object's polygons, or those around its bitmap; none if it has no segment."""
        return list(map(outline_of, self.sample.boxes.segments))


def outline_of(segment: Segment | None) -> list[Ring]:
    """Return a segment's polygons, or those around its bitmap."""
    return [] if segment is None else rings_of(segment) or _traced(segment)


def _traced(segment: Segment) -> list[Ring]:
    """The outer edges of a bitmap's pixels. At twice the size, a border pixel's place rounds to the edge beside it."""
    bitmap, (left, top, right, bottom) = segment.patch()
    if not bitmap.any():
        return []
    doubled = bitmap.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    scale = np.array([right - left, bottom - top]) / bitmap.shape[::-1]
    contours = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [(contour[:, 0] + 1) // 2 * scale + (left, top) for contour in contours]


@kernel
def _inside(xyxy: NDArray[np.float64], height: int, width: int) -> NDArray[np.float64]:
    """Order the corners and cut them to the image, in place. What is not a number counts as 0."""
    for row in range(len(xyxy)):
        for axis, extent in enumerate((width, height)):
            first, second = xyxy[row, axis], xyxy[row, axis + 2]
            first, second = min(first, extent) if first > 0 else 0.0, min(second, extent) if second > 0 else 0.0
            xyxy[row, axis], xyxy[row, axis + 2] = min(first, second), max(first, second)
    return xyxy
