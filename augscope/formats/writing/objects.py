"""Which of a sample's objects a label file gets, and in what state."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.sample import Sample
from augscope.core.shapes import Patch, Ring, Segment, rings_of
from augscope.formats.labels.segments import Polygons, pack_rings
from augscope.formats.writing.polygons import cut_to, ring_area

_THINNEST = 0.01
"""Pixels. A thinner sliver of a box would be written as a box with no area."""


@dataclass(frozen=True, eq=False)
class Bitmap:
    """A segment that has been drawn."""

    drawn: Patch

    def patch(self) -> Patch:
        """Return the bitmap and its place."""
        return self.drawn


def writable(sample: Sample) -> Sample:
    """Return a recipe's result as it is to be saved: without the objects of which only a corner of the box is left.

    A recipe keeps an object for as long as some of its box shows. A trainer must not be shown one whose outline, own
    mask or rotated box has no pixel in view.
    """
    boxes = with_area(sample.boxes)
    if boxes.corners is None and not any(boxes.segments):
        return sample if boxes is sample.boxes else sample.but(boxes=boxes)
    segments = [None if each is None else _left_of(each, sample) for each in boxes.segments]
    kept = np.array([old is None or new is not None for old, new in zip(boxes.segments, segments, strict=True)], bool)
    for row in np.flatnonzero(rotated(boxes)):
        assert boxes.corners is not None
        kept[row] &= ring_area(cut_to(boxes.corners[row], boxes.xyxy[row])) > _THINNEST
    return sample.but(boxes=boxes.but(segments=np.fromiter(segments, object, len(boxes)))[kept])


def with_area(boxes: Boxes) -> Boxes:
    """Return the boxes that a label file can hold."""
    kept = np.abs(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1) >= _THINNEST
    return boxes if kept.all() else boxes[kept]


def finite(found: Boxes) -> Boxes:
    """Return the detections whose corners and score are numbers."""
    return found[np.isfinite(found.xyxy).all(axis=1) & np.isfinite(found.scores)]


def rotated(boxes: Boxes) -> NDArray[np.bool_]:
    """Tell which rows have a rotated box."""
    return np.zeros(len(boxes), bool) if boxes.corners is None else np.isfinite(boxes.corners.sum(axis=(1, 2)))


def keypoints_of(boxes: Boxes, count: int) -> NDArray[np.float64]:
    """Return `count` keypoints for each row. Those that are not labelled are zeros, as COCO and YOLO have them."""
    points = np.zeros((len(boxes), count, 3))
    if boxes.keypoints is not None:
        given = boxes.keypoints[:, :count]
        labelled = (given[..., 2:] > 0) & np.isfinite(given).all(axis=2, keepdims=True)
        points[:, : given.shape[1]] = np.where(labelled, given, 0)
    return points


def _left_of(segment: Segment, sample: Sample) -> Segment | None:
    """Work a segment out once, and return it if a loader that draws it will find a pixel that is not blanked."""
    packed = pack_rings(ring.ravel().tolist() for ring in rings_of(segment))
    polygons = Polygons(packed, sample.size) if packed else None
    if polygons and sample.blanked is None and any(_holds_a_pixel(ring, sample.size) for ring in polygons.rings()):
        return polygons
    bitmap, span = (polygons or segment).patch()
    left, top = int(span[0]), int(span[1])
    seen = bitmap[: max(sample.size[0] - top, 0), : max(sample.size[1] - left, 0)]
    if sample.blanked is not None:
        seen = seen & ~sample.blanked[top : top + seen.shape[0], left : left + seen.shape[1]]
    if not seen.any():
        return None
    return polygons or Bitmap((bitmap, span))


def _holds_a_pixel(ring: Ring, size: tuple[int, int]) -> bool:
    """Tell so without drawing, where that is sure: the pixels in a polygon number at least its area less its length."""
    sides = ring[1:] - ring[:-1]
    return ring_area(ring) > 2 * np.abs(sides).sum() and ring.min() >= 0 and bool((ring <= size[::-1]).all())
