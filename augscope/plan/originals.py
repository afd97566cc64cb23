"""A sample as a plan starts from it."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area
from augscope.core.sample import Piece, Sample
from augscope.core.shapes import Ring
from augscope.plan.polygons import Floats, kernel
from augscope.plan.shapes import ObjectShapes, shapes_of
from augscope.plan.shapes import outline_of as outline_of


class Original:
    """A sample with its boxes cut to its image. All that is left of them counts as wholly visible.

    One that is `resumed` comes out of earlier steps, and its boxes keep their ``rows`` and visible shares. One that
    `is_bent` stands for nothing but the labels that a bend has moved.
    """

    def __init__(self, sample: Sample, *, resumed: bool = False, is_bent: bool = False) -> None:
        self.sample, self.resumed, self.is_bent = sample, resumed, is_bent
        self._shapes: ObjectShapes | None = None
        shape = sample.image.shape
        self.depth = shape[0] if len(shape) == 4 else 0
        self.size = shape[-3], shape[-2]
        self.xyxy = np.array(sample.boxes.xyxy, np.float64, order="C")
        _cut_to_image(self.xyxy, shape[-3], shape[-2])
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
        visible = _with_area(xyxy) * sample.boxes.visible if self.resumed else _with_area(xyxy)
        own = np.zeros(len(xyxy), np.int64)
        boxes = sample.boxes.but(xyxy=xyxy, whole=xyxy, origin=xyxy, piece=own, rows=self.rows, visible=visible)
        # Detections keep their corners until something moves them: suppression must see what the detector gave.
        found = sample.detections
        if len(found):
            found = found.but(whole=found.xyxy, piece=np.zeros(len(found), np.int64))
        pieces = (Piece(sample.name, sample.bounds[None], classes=sample.class_weights),)
        return sample.but(boxes=boxes, detections=found, pieces=pieces, blanked=None)

    @property
    def shapes(self) -> ObjectShapes:
        """Its objects' segments and rotated boxes."""
        if self._shapes is None:
            self._shapes = shapes_of(self.sample.boxes, self.size)
        return self._shapes

    @property
    def outlines(self) -> list[list[Ring]]:
        """Each object's polygons, or those around its bitmap; none if it has no segment."""
        return self.shapes.outlines

    @cached_property
    def bare(self) -> Original:
        """The same without its objects."""
        return Original(self.sample.but(boxes=Boxes.of()), resumed=self.resumed) if len(self.xyxy) else self


@kernel
def _with_area(xyxy: Floats) -> Floats:
    """1 for each box that has an area, and 0 for the others."""
    result = np.empty(len(xyxy))
    for row in range(len(xyxy)):
        result[row] = xyxy[row, 2] > xyxy[row, 0] and xyxy[row, 3] > xyxy[row, 1]
    return result


@kernel
def _cut_to_image(xyxy: Floats, height: int, width: int) -> None:
    """Order the corners and cut them to the image, in place. What is not a number counts as 0."""
    for row in range(len(xyxy)):
        for axis, extent in enumerate((width, height)):
            first, second = xyxy[row, axis], xyxy[row, axis + 2]
            first, second = min(first, extent) if first > 0 else 0.0, min(second, extent) if second > 0 else 0.0
            xyxy[row, axis], xyxy[row, axis + 2] = min(first, second), max(first, second)
