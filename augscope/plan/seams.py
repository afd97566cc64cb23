"""Joining the scraps of a polygon that was cut by several parts of one piece."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise

import numpy as np

from augscope.core.shapes import Ring
from augscope.plan.polygons import signed_area

Point = tuple[float, float]

_DECIMALS = 6


def joined(scraps: list[Ring]) -> list[Ring]:
    """Return the outer edges of scraps that touch. Around a hole, which no ring can have, they stay as they are."""
    rounded = [_clockwise(scrap).round(_DECIMALS) for scrap in scraps]
    corners = np.unique(np.concatenate(rounded), axis=0)
    edges = {edge for scrap in rounded for edge in _edges(scrap, corners)}
    onward: dict[Point, list[Point]] = defaultdict(list)
    for start, end in sorted(edges):
        if (end, start) not in edges:  # Two scraps run along a seam in opposite directions.
            onward[start].append(end)
    rings = []
    for start in list(onward):
        while onward[start]:
            ring = [start]
            while onward[ring[-1]] and (point := onward[ring[-1]].pop()) != start:
                ring.append(point)
            rings.append(np.array(ring))
    areas = [signed_area(ring) for ring in rings]
    expected = sum(signed_area(scrap) for scrap in rounded)
    return rings if np.isclose(np.abs(areas).sum(), expected, rtol=1e-6) else scraps


def _clockwise(ring: Ring) -> Ring:
    return ring if signed_area(np.ascontiguousarray(ring)) >= 0 else np.ascontiguousarray(ring[::-1])


def _edges(ring: Ring, corners: Ring) -> list[tuple[Point, Point]]:
    """A ring's edges, each split at the corners of other scraps that lie on it."""
    along = np.roll(ring, -1, 0) - ring
    offsets = corners - ring[:, None]
    lengths = np.maximum(np.hypot(*along.T), 1e-12)[:, None]
    distances = (offsets[..., 0] * along[:, :1] + offsets[..., 1] * along[:, 1:]) / lengths
    beside = np.abs(offsets[..., 0] * along[:, 1:] - offsets[..., 1] * along[:, :1]) / lengths
    lies_on = (beside < 1e-5) & (distances > -1e-9) & (distances < lengths + 1e-9)
    found: list[tuple[Point, Point]] = []
    for flags, distance in zip(lies_on[along.any(1)], distances[along.any(1)], strict=True):
        stops = corners[flags][np.argsort(distance[flags])]
        found += pairwise((x, y) for x, y in stops.tolist())
    return found
