"""Objects' own masks and outlines, following their pieces."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from augscope.core.shapes import Patch, Ring, Segment, rings_of
from augscope.plan.planes import COVERED, Plane
from augscope.plan.polygons import (
    Floats,
    fill,
    kernel,
    looked_up,
    moved,
    on_canvas,
    on_source,
    rectangle,
    rings_within,
    signed_area,
    within,
)
from augscope.plan.seams import joined

NO_PIXELS: Patch = np.zeros((0, 0), np.bool_), (0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class PieceView:
    """One piece: its matrix, its parts as `Pieces` has them, the flags of the canvas's pixels, and its handedness."""

    matrix: Floats
    parts: Sequence[Floats]
    plane: Plane
    is_mirrored: bool = False

    @cached_property
    def on_source(self) -> list[Floats]:
        """The parts, as clockwise polygons on the source."""
        return [on_source(part, self.matrix) for part in self.parts]

    @cached_property
    def has_cover(self) -> bool:
        """Whether a bitmap is pasted over any pixel of the canvas."""
        return self.plane.size > 0 and bool((self.plane & COVERED).any())

    def cut(self, ring: Ring) -> list[Ring]:
        """Return what shows of a source's polygon, on the source. Where two parts meet, it is not divided."""
        ring = np.array(ring, np.float64, order="C")
        if len(self.parts) == 1:
            return rings_within(ring, self.on_source[0])
        by_part = [scraps for part in self.on_source if (scraps := rings_within(ring, part))]
        scraps = [scrap for some in by_part for scrap in some]
        if len(by_part) < 2:
            return scraps
        if math.isclose(sum(map(_area, scraps)), _area(ring), rel_tol=1e-9):
            return [ring]
        return joined(scraps, self.on_source)

    def covers(self, patch: Patch) -> bool:
        """Tell whether a bitmap is pasted over any of a source's bitmap."""
        bitmap, (x1, y1, x2, y2) = PieceView(self.matrix, self.parts, self.plane[:0]).moved(patch)
        return bool((self.plane[int(y1) : int(y2), int(x1) : int(x2)][bitmap] & COVERED).any())

    def moved(self, patch: Patch) -> Patch:
        """Return the part of a source's bitmap that still shows, on the pixels of the canvas."""
        bitmap, span = patch
        reach = [moved(within(rectangle(*map(float, span)), part), self.matrix) for part in self.on_source]
        if not bitmap.size or not any(map(len, reach)):
            return NO_PIXELS
        points = np.concatenate(reach).round(7).clip(0)
        (x1, y1), (x2, y2) = map(math.floor, points.min(0)), map(math.ceil, points.max(0))
        back = np.linalg.inv(self.matrix @ _grid(patch)) @ np.array([[1, 0, x1], [0, 1, y1], [0, 0, 1.0]])
        result = looked_up(np.array(bitmap, np.uint8, order="C"), back, y2 - y1, x2 - x1).view(np.bool_)
        result &= _filled(result.shape, (on_canvas(part, self.matrix) - (x1, y1) for part in self.parts))
        if self.plane.size:
            result &= self.plane[y1:y2, x1:x2] & COVERED == 0
        return result, (x1, y1, x2, y2)


@dataclass(frozen=True, eq=False)
class MovedSegment:
    """What a piece shows of a segment."""

    segment: Segment
    shown: PieceView

    def patch(self) -> Patch:
        """Return the part that still shows, on the pixels of the new image."""
        return self.shown.moved(self.segment.patch())

    def rings(self) -> list[Ring]:
        """Return the polygons, moved and cut. One that a bitmap is pasted over has become a bitmap, and has none."""
        return self._rings

    @cached_property
    def _rings(self) -> list[Ring]:
        shown, rings = self.shown, rings_of(self.segment)
        if rings and shown.has_cover and shown.covers(self.segment.patch()):
            return []
        placed = [_placed(rest, shown.matrix) for ring in rings for rest in shown.cut(ring)]
        return [ring for ring in placed if len(ring)]


@kernel
def _placed(ring: Floats, matrix: Floats) -> Floats:
    """Move a ring onto the canvas, without the last digits that rounding has left. With no area it has no points."""
    points = moved(ring, matrix)
    for at in range(len(points)):
        for axis in range(2):
            points[at, axis] = max(np.rint(points[at, axis] * 1e9) / 1e9, 0.0)
    return points if abs(signed_area(points)) > 1e-6 else points[:0]


def _area(ring: Ring) -> float:
    """By the shoelace formula, in which a scrap of a ring that crosses itself may count against the others."""
    return signed_area(np.array(ring, np.float64, order="C"))


def _grid(patch: Patch) -> Floats:
    """The matrix from a bitmap's pixels to the image that it lies in."""
    bitmap, (left, top, right, bottom) = patch
    height, width = max(bitmap.shape[0], 1), max(bitmap.shape[1], 1)
    return np.array([[(right - left) / width, 0, left], [0, (bottom - top) / height, top], [0, 0, 1]])


def _filled(shape: tuple[int, ...], polygons: Iterable[Floats]) -> NDArray[np.bool_]:
    bitmap = np.zeros(shape, np.bool_)
    for polygon in polygons:
        fill(bitmap, polygon)
    return bitmap
