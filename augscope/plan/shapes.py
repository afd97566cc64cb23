"""The objects' own shapes, in the forms that the kernels take. They are worked out once for all draws."""

from __future__ import annotations

from functools import cached_property
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.shapes import Outline, Patch, Ring, Segment, flat_rings, rings_of
from augscope.plan.outlines import RingTable
from augscope.plan.polygons import Flags
from augscope.plan.rasters import RunTable

_known: WeakKeyDictionary[Boxes, tuple[object, ObjectShapes]] = WeakKeyDictionary()


def shapes_of(boxes: Boxes, size: tuple[int, int]) -> ObjectShapes:
    """Return the shapes of some boxes on an image of `size`. They are kept for as long as the boxes are."""
    state = size, boxes.segments.tobytes(), None if boxes.corners is None else boxes.corners.tobytes()
    known = _known.get(boxes)
    if known is None or known[0] != state:
        known = _known[boxes] = state, ObjectShapes(boxes, size)
    return known[1]


class ObjectShapes:
    """The segments and rotated boxes of one image's objects.

    Attributes
    ----------
    has_segment, has_shape : bool (N,)
        Which objects have an outline or a bitmap, and which have that or a rotated box.
    """

    def __init__(self, boxes: Boxes, size: tuple[int, int]) -> None:
        self._segments: list[Segment | None] = boxes.segments.tolist()
        self._corners, self._size = boxes.corners, size
        self._pixels: dict[int, RunTable] = {}
        self.has_segment: Flags = np.array([segment is not None for segment in self._segments], np.bool_)
        self.has_shape = self.has_segment
        if boxes.corners is not None:
            self.has_shape = self.has_segment | ~np.isnan(boxes.corners[:, 0, 0])

    @cached_property
    def outlines(self) -> list[list[Ring]]:
        """Each object's polygons, or those around its bitmap; none if it has no segment."""
        return [outer for outer, _ in self._rings]

    @cached_property
    def outline_table(self) -> RingTable:
        """The `outlines`, for kernels."""
        return self._polygons or RingTable.of(self.outlines, [[]] * len(self.outlines))

    @cached_property
    def table(self) -> RingTable:
        """The true shapes: the outlines with the holes of bitmaps, or else the rotated boxes."""
        if self._polygons and self._corners is None:
            return self._polygons
        outlines = [outline or self._rotated_box(row) for row, outline in enumerate(self.outlines)]
        return RingTable.of(outlines, [holes for _, holes in self._rings])

    @cached_property
    def runs(self) -> RunTable:
        """The pixels whose centres lie in those shapes."""
        return RunTable.of_rings(self.table, *self._size)

    def patch(self, row: int) -> Patch:
        """Return the bitmap of an object that has a segment or a rotated box."""
        return (self._segments[row] or Outline(self._rotated_box(row))).patch()

    def patch_runs(self, row: int) -> RunTable:
        """Return the pixels of that bitmap."""
        if row not in self._pixels:
            self._pixels[row] = RunTable.of_patch(self.patch(row))
        return self._pixels[row]

    @cached_property
    def _polygons(self) -> RingTable | None:
        """The outlines, unless a bitmap has to be traced."""
        rings = flat_rings(self._segments)
        has_ring = rings.firsts[1:] > rings.firsts[:-1]
        return RingTable.without_holes(rings) if has_ring.tobytes() == self.has_segment.tobytes() else None

    @cached_property
    def _rings(self) -> list[tuple[list[Ring], list[Ring]]]:
        return list(map(_outer_rings_and_holes, self._segments))

    def _rotated_box(self, row: int) -> list[Ring]:
        corners = self._corners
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
