"""A sample as a plan starts from it."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area
from augscope.core.sample import Piece, Sample
from augscope.core.shapes import Outline, Patch, Ring, Segment, rings_of
from augscope.plan.outlines import RingTable
from augscope.plan.polygons import kernel
from augscope.plan.rasters import RunTable


class Original:
    """A sample with its boxes cut to its image. All that is left of them counts as wholly visible.

    One that is `resumed` comes out of earlier steps, and its boxes keep their ``rows`` and visible shares. One that
    `is_bent` stands for nothing but the labels that a bend has moved.
    """

    def __init__(self, sample: Sample, *, resumed: bool = False, is_bent: bool = False) -> None:
        self.sample, self.resumed, self.is_bent = sample, resumed, is_bent
        self._patches: dict[int, Patch] = {}
        shape = sample.image.shape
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
        pieces = (Piece(sample.name, sample.bounds[None], classes=sample.class_weights),)
        return sample.but(boxes=boxes, detections=found, pieces=pieces, blanked=None)

    @cached_property
    def outlines(self) -> list[list[Ring]]:
        """Each object's polygons, or those around its bitmap; none if it has no segment."""
        return [outer for outer, _ in self._rings]

    @cached_property
    def outline_table(self) -> RingTable:
        """The `outlines`, for kernels."""
        return RingTable.of(self.outlines, [[]] * len(self.outlines))

    @cached_property
    def shape_table(self) -> RingTable:
        """The objects' true shapes: their outlines with the holes of bitmaps, or else their rotated boxes."""
        outlines = [outline or self._rotated_box(row) for row, outline in enumerate(self.outlines)]
        return RingTable.of(outlines, [holes for _, holes in self._rings])

    @cached_property
    def shape_runs(self) -> RunTable:
        """The pixels of those shapes."""
        return RunTable.of_rings(self.shape_table, *self.extents[1:])

    @cached_property
    def has_segment(self) -> NDArray[np.bool_]:
        """Which objects have an outline or a bitmap."""
        return np.array([segment is not None for segment in self.sample.boxes.segments], np.bool_)

    def patch(self, row: int) -> Patch:
        """Return the pixels of an object that has a segment or a rotated box."""
        if row not in self._patches:
            self._patches[row] = (self.sample.boxes.segments[row] or Outline(self._rotated_box(row))).patch()
        return self._patches[row]

    @cached_property
    def bare(self) -> Original:
        """The same without its objects."""
        return Original(self.sample.but(boxes=Boxes.of()), resumed=self.resumed) if len(self.xyxy) else self

    @cached_property
    def _rings(self) -> list[tuple[list[Ring], list[Ring]]]:
        return list(map(_outer_rings_and_holes, self.sample.boxes.segments))

    def _rotated_box(self, row: int) -> list[Ring]:
        corners = self.sample.boxes.corners
        return [corners[row]] if corners is not None and np.isfinite(corners[row]).all() else []


def outline_of(segment: Segment | None) -> list[Ring]:
    """Return a segment's polygons, or those around its bitmap."""
    return _outer_rings_and_holes(segment)[0]


def _outer_rings_and_holes(segment: Segment | None) -> tuple[list[Ring], list[Ring]]:
    if segment is None:
        return [], []
    if rings := rings_of(segment):
        return rings, []
    bitmap, (left, top, right, bottom) = segment.patch()
    if not bitmap.any():
        return [], []
    # At twice the size, a border pixel's place rounds to the edge beside it.
    doubled = cv2.resize(bitmap.astype(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    scale = np.array([right - left, bottom - top]) / bitmap.shape[::-1]
    outer: list[Ring] = []
    holes: list[Ring] = []
    for contour, parent in zip(contours, hierarchy[0, :, 3], strict=True):
        (outer if parent < 0 else holes).append((contour[:, 0] + 1) // 2 * scale + (left, top))
    return outer, holes


@kernel
def _inside(xyxy: NDArray[np.float64], height: int, width: int) -> NDArray[np.float64]:
    """Order the corners and cut them to the image, in place. What is not a number counts as 0."""
    for row in range(len(xyxy)):
        for axis, extent in enumerate((width, height)):
            first, second = xyxy[row, axis], xyxy[row, axis + 2]
            first, second = min(first, extent) if first > 0 else 0.0, min(second, extent) if second > 0 else 0.0
            xyxy[row, axis], xyxy[row, axis + 2] = min(first, second), max(first, second)
    return xyxy
