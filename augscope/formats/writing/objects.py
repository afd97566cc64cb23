"""A sample's objects in the state in which label files hold them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.sample import Sample
from augscope.core.shapes import Patch, Segment, rings_of
from augscope.formats.labels.segments import Polygons, pack_rings


@dataclass(frozen=True, eq=False)
class DrawnSegment:
    """A segment that has been drawn."""

    drawn: Patch

    def patch(self) -> Patch:
        """Return the bitmap and its place."""
        return self.drawn


def writable(sample: Sample) -> Sample:
    """Return a recipe's result with its outlines and bitmaps worked out, in the precision that they are read back with.

    It has every object that the recipe kept.
    """
    segments = sample.boxes.segments
    if not any(segments):
        return sample
    settled = (None if segment is None else _settled(segment, sample.size) for segment in segments)
    return sample.but(boxes=sample.boxes.but(segments=np.fromiter(settled, object, len(segments))))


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


def _settled(segment: Segment, size: tuple[int, int]) -> Segment:
    packed = pack_rings(ring.ravel().tolist() for ring in rings_of(segment))
    return Polygons(packed, size) if packed else DrawnSegment(segment.patch())
