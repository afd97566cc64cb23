"""Labels under a smooth displacement. No matrix describes it, so every point of their edges is moved."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from augscope.core.boxes import Boxes, area, clip
from augscope.core.shapes import Patch, Ring, Segment, rings_of
from augscope.plan.displacement import Displacement
from augscope.plan.polygons import Floats, extent_of, kernel, rectangle, within
from augscope.plan.segments import NO_PIXELS

_LONGEST_EDGE = 4.0
"""Pixels. A longer edge of an outline gets points in between, so that it bends too."""


@dataclass(frozen=True, eq=False)
class BentSegment:
    """A segment under a displacement, on a canvas of `size`."""

    segment: Segment
    displacement: Displacement
    size: tuple[int, int]

    def rings(self) -> list[Ring]:
        """Return the polygons; none for a bitmap."""
        return self._rings

    def patch(self) -> Patch:
        """Give each pixel the value of the one that it comes from, as a mask's pixels get theirs."""
        return self._patch

    @cached_property
    def _rings(self) -> list[Ring]:
        return [_bent_ring(ring, self.displacement) for ring in rings_of(self.segment)]

    @cached_property
    def _patch(self) -> Patch:
        bitmap, (left, top, right, bottom) = self.segment.patch()
        if not bitmap.any():
            return NO_PIXELS
        rim = _bent_ring(rectangle(float(left), float(top), float(right), float(bottom)), self.displacement)
        x1, y1 = np.floor(rim.min(0)).clip(0, self.size[::-1]).astype(int).tolist()
        x2, y2 = np.ceil(rim.max(0)).clip(0, self.size[::-1]).astype(int).tolist()
        centres = np.stack(np.meshgrid(np.arange(x1, x2) + 0.5, np.arange(y1, y2) + 0.5), 2)
        scale = bitmap.shape[1] / (right - left), bitmap.shape[0] / (bottom - top)
        places = (self.displacement.sources(centres.reshape(-1, 2)) - (left, top)) * scale
        columns, rows = np.floor(places).clip(-1, bitmap.shape[::-1]).astype(np.intp).T + 1
        return np.pad(bitmap, 1)[rows, columns].reshape(y2 - y1, x2 - x1), (x1, y1, x2, y2)

    def bounds(self) -> Floats | None:
        """Return the rectangle around it, or None if it has no pixel."""
        if self._rings:
            return np.array(extent_of(np.concatenate(self._rings)))
        bitmap, (left, top, _, _) = self._patch
        rows, columns = np.flatnonzero(bitmap.any(1)), np.flatnonzero(bitmap.any(0))
        if not len(rows):
            return None
        return np.array([left + columns[0], top + rows[0], left + columns[-1] + 1, top + rows[-1] + 1], np.float64)


def bent_boxes(boxes: Boxes, displacement: Displacement, extents: tuple[int, ...], *, around_shapes: bool) -> Boxes:
    """Move boxes, and all that they carry. With `around_shapes`, a box encloses its segment if it has one."""
    if not len(boxes):
        return boxes
    if not displacement.is_flat:
        return _through_slices(boxes, displacement, extents[0])
    height, width = extents[-2:]
    segments = [each and BentSegment(each, displacement, (height, width)) for each in boxes.segments]
    xyxy = boxes.xyxy.copy()
    corners = None if boxes.corners is None else boxes.corners.copy()
    for row in np.flatnonzero(np.isfinite(xyxy).all(1) & (area(xyxy) > 0)).tolist():
        shape = rectangle(*xyxy[row].tolist())
        if corners is not None and not np.isnan(corners[row]).any():
            if len(inside := within(corners[row].copy(), shape)) > 2:
                shape = inside
            corners[row] = _bent_corners(corners[row], displacement)
        segment = segments[row]
        tight = segment.bounds() if segment and around_shapes else None
        if tight is None:
            xyxy[row] = extent_of(_bent_ring(shape, displacement))
        else:
            xyxy[row] = clip(tight, [0, 0, width, height])
    keypoints = boxes.keypoints
    if keypoints is not None:
        keypoints = keypoints.copy()
        is_labelled = keypoints[..., 2] > 0
        keypoints[is_labelled, :2] = displacement.moved(keypoints[is_labelled, :2])
    return boxes.but(
        xyxy=xyxy, whole=xyxy, segments=np.fromiter(segments, object), corners=corners, keypoints=keypoints
    )


def _through_slices(boxes: Boxes, displacement: Displacement, depth: int) -> Boxes:
    """A volume's boxes hold for every slice, so each encloses where it goes in all of them."""
    xyxy = boxes.xyxy.copy()
    slices = np.linspace(0.5, depth - 0.5, 2 * len(displacement.lattice) + 1)
    for row in np.flatnonzero(np.isfinite(xyxy).all(1) & (area(xyxy) > 0)).tolist():
        rim = _divided(rectangle(*xyxy[row].tolist()), _LONGEST_EDGE)
        points = np.column_stack([np.tile(rim, (len(slices), 1)), slices.repeat(len(rim))])
        xyxy[row] = extent_of(displacement.moved(points))
    return boxes.but(xyxy=xyxy, whole=xyxy)


def _bent_ring(ring: Ring, displacement: Displacement) -> Ring:
    longest = min(max(min(displacement.spacing) / 2, 1.0), _LONGEST_EDGE)
    return displacement.moved(_divided(np.array(ring, np.float64, order="C"), longest))


def _bent_corners(corners: Floats, displacement: Displacement) -> Floats:
    """The rectangle that encloses a bent rotated box, along its longer sides and with its corners in their order."""
    first, second, third, fourth = displacement.moved(corners)
    along = second - first + third - fourth
    across = fourth - first + third - second
    longer = along if np.hypot(*along) >= np.hypot(*across) else across
    if not longer.any():
        return np.array([first, second, third, fourth])
    x, y = longer / np.hypot(*longer)
    axes = np.array([(x, y), (-y, x)] if longer is along else [(-y, x), (x, y)])
    axes[0] *= 1 if axes[0] @ along >= 0 else -1
    axes[1] *= 1 if axes[1] @ across >= 0 else -1
    return rectangle(*extent_of(_bent_ring(corners, displacement) @ axes.T)) @ axes


@kernel
def _divided(ring: Floats, longest: float) -> Floats:
    """Put points on a ring's edges, so that none is longer than `longest`. A far-flung edge gets a bounded number."""
    counts = np.empty(len(ring), np.int64)
    for at in range(len(ring)):
        after = (at + 1) % len(ring)
        length = math.hypot(ring[after, 0] - ring[at, 0], ring[after, 1] - ring[at, 1])
        counts[at] = max(math.ceil(min(length / longest, 65536.0)), 1)
    result, filled = np.empty((counts.sum(), 2)), 0
    for at in range(len(ring)):
        after = (at + 1) % len(ring)
        for step in range(counts[at]):
            for axis in range(2):
                result[filled, axis] = ring[at, axis] + (ring[after, axis] - ring[at, axis]) * step / counts[at]
            filled += 1
    return result
