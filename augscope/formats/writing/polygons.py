"""Polygons in the forms that label files ask for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from augscope.core.shapes import Outline, Patch, Ring, Segment, rings_of

_MOST_COMPARED = 512
"""Points of a ring among which a bridge's end is sought."""


def ring_area(ring: Ring) -> float:
    """Return the area that a polygon encloses."""
    x, y = ring.T
    before = np.arange(-1, len(ring) - 1)
    return abs(float(x @ y[before] - y @ x[before])) / 2


def ring_around(xyxy: ArrayLike) -> Ring:
    """Return an upright box's corners, clockwise from the top left."""
    return np.asarray(xyxy, np.float64)[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def cut_to(convex: Ring, xyxy: ArrayLike) -> Ring:
    """Return the part of a convex polygon that lies in an upright box; it may have no point."""
    import cv2  # Loading a dataset imports this module, and does without OpenCV.

    _, points = cv2.intersectConvexConvex(convex.astype(np.float32), ring_around(xyxy).astype(np.float32))
    return np.zeros((0, 2)) if points is None else points.reshape(-1, 2).astype(np.float64)


def clipped_ring(ring: Ring, xyxy: ArrayLike) -> Ring:
    """Return the part of any polygon that lies in an upright box, by Sutherland and Hodgman's method."""
    for side, limit in enumerate(np.asarray(xyxy, np.float64).tolist()):
        depths = (ring[:, side % 2] - limit) * (1 if side < 2 else -1)
        points = []
        for at in range(len(ring)):
            if depths[at - 1] * depths[at] < 0:
                share = depths[at - 1] / (depths[at - 1] - depths[at])
                points.append(ring[at - 1] + share * (ring[at] - ring[at - 1]))
            if depths[at] >= 0:
                points.append(ring[at])
        ring = np.reshape(points, (-1, 2))
    return ring


def single_ring(segment: Segment) -> Ring | None:
    """Return one polygon for a whole object, its parts and holes joined by bridges of no width; None if it is empty."""
    rings = rings_of(segment)
    if len(rings) > 1:
        joined, union = (np.count_nonzero(Outline(each).patch()[0]) for each in ([_bridged(rings)], rings))
        if joined < 0.98 * union:  # Where parts overlap, a single polygon would have a hole.
            rings = []
    rings = rings or _traced(segment.patch())
    return _bridged(rings) if rings else None


def _traced(patch: Patch) -> list[Ring]:
    """Return the borders of a bitmap's parts and holes, along the edges of its pixels."""
    import cv2

    bitmap, span = patch
    if not bitmap.any():
        return []
    # OpenCV walks through the centres of the outermost pixels. At twice the size, each is nearest to one corner.
    doubled = bitmap.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour.reshape(-1, 2) + 1) // 2 + np.array(span[:2], np.float64) for contour in contours]
    return [ring[(ring != np.roll(ring, 1, 0)).any(axis=1)] for ring in rings]


def _bridged(rings: Sequence[Ring]) -> Ring:
    """Walk around the first ring, with a detour to each other one from the nearest point so far."""
    whole = rings[0]
    for ring in rings[1:]:
        here, there = (np.arange(0, len(each), -(-len(each) // _MOST_COMPARED)) for each in (whole, ring))
        distances = np.square(whole[here, None] - ring[there]).sum(axis=2)
        row, column = divmod(int(distances.argmin()), len(there))
        leave, enter = here[row], there[column]
        whole = np.concatenate([whole[: leave + 1], ring[enter:], ring[: enter + 1], whole[leave:]])
    return whole
