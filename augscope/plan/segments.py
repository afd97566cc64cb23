"""Objects' own masks and outlines, following their pieces."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from augscope.core.shapes import Patch, Ring, Segment, rings_of
from augscope.plan.nodes import Floats
from augscope.plan.pieces import on_canvas, on_source
from augscope.plan.polygons import fill, looked_up, moved, rectangle, rings_within, signed_area, within
from augscope.plan.visibility import BLANKED, COVERED, Plane

_NOTHING: Patch = np.zeros((0, 0), np.bool_), (0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class Shown:
    """One piece: its matrix, its parts as `Pieces` has them, and the flags of the canvas's pixels."""

    matrix: Floats
    parts: Sequence[Floats]
    plane: Plane

    @cached_property
    def on_source(self) -> list[Floats]:
        """The parts, as clockwise polygons on the source."""
        return [on_source(part, self.matrix) for part in self.parts]

    @cached_property
    def has_cover(self) -> bool:
        """Whether a bitmap is pasted over any pixel of the canvas."""
        return bool((self.plane & COVERED).any())

    def covers(self, patch: Patch) -> bool:
        """Tell whether a bitmap is pasted over any of a source's bitmap."""
        bitmap, (x1, y1, x2, y2) = Shown(self.matrix, self.parts, self.plane[:0]).moved(patch)
        return bool((self.plane[int(y1) : int(y2), int(x1) : int(x2)][bitmap] & COVERED).any())

    def share(self, patch: Patch) -> float:
        """Return the share of a source's bitmap whose pixel centres still show; NaN if it has none."""
        bitmap, grid = patch[0], _grid(patch)
        total = np.count_nonzero(bitmap)
        if not total:
            return math.nan
        seen = bitmap & _filled(bitmap.shape, (moved(part, np.linalg.inv(grid)) for part in self.on_source))
        if self.plane.size:
            seen &= looked_up(self.plane, self.matrix @ grid, *bitmap.shape) & (BLANKED | COVERED) == 0
        return np.count_nonzero(seen) / total

    def moved(self, patch: Patch) -> Patch:
        """Return the part of a source's bitmap that still shows, on the pixels of the canvas."""
        bitmap, span = patch
        reach = [moved(within(rectangle(*map(float, span)), part), self.matrix) for part in self.on_source]
        if not bitmap.size or not any(map(len, reach)):
            return _NOTHING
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
    shown: Shown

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
        cut = (rest for ring in rings for part in shown.on_source for rest in rings_within(ring, part))
        placed = (moved(np.array(ring, np.float64, order="C"), shown.matrix).round(9).clip(0) for ring in cut)
        return [ring for ring in placed if abs(signed_area(ring)) > 1e-6]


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
