"""Joining the scraps of a polygon that was cut by several parts of one piece."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from augscope.core.shapes import Ring
from augscope.plan.polygons import Flags, Floats, edge, signed_area

_Corner = tuple[float, ...]
_Edge = tuple[_Corner, _Corner]

_DECIMALS = 6
_NEAR = 1e-5


def joined(scraps: list[Ring], parts: Sequence[Floats]) -> list[Ring]:
    """Return the outer edges of scraps that touch. Around a hole, which no ring can have, they stay as they are.

    `parts` are the convex polygons that cut them, along whose sides all seams run.
    """
    rounded = [_clockwise(scrap).round(_DECIMALS) for scrap in scraps]
    on_seams = [_lie_on_sides(scrap, parts) for scrap in rounded]
    corners = np.unique(np.concatenate(rounded)[np.concatenate(on_seams)], axis=0)
    edges = {each for scrap, flags in zip(rounded, on_seams, strict=True) for each in _edges(scrap, flags, corners)}
    onward: dict[_Corner, list[_Corner]] = defaultdict(list)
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


def _lie_on_sides(points: Floats, parts: Sequence[Floats]) -> Flags:
    """Tell which points lie on the line through a side of any part."""
    found = np.zeros(len(points), np.bool_)
    for part in parts:
        for side in range(len(part)):
            a, b, c = edge(part, side)
            found |= np.abs(points[:, 0] * a + points[:, 1] * b + c) < _NEAR * math.hypot(a, b)
    return found


def _edges(ring: Ring, on_seams: Flags, corners: Floats) -> Iterator[_Edge]:
    """A ring's edges. One along a seam is split at the corners of other scraps that lie on it."""
    points = list(map(tuple, ring.tolist()))
    is_along_seam = (on_seams & np.roll(on_seams, -1)).tolist()
    for start, end, is_split in zip(points, [*points[1:], points[0]], is_along_seam, strict=True):
        if start == end:
            continue
        yield from pairwise(_stops(start, end, corners) if is_split else (start, end))


def _stops(start: _Corner, end: _Corner, corners: Floats) -> list[_Corner]:
    """The corners that lie on an edge, in their order along it."""
    length = math.dist(start, end)
    x, y = (end[0] - start[0]) / length, (end[1] - start[1]) / length
    offsets = corners - start
    along, beside = offsets @ (x, y), offsets @ (y, -x)
    lie_on = (np.abs(beside) < _NEAR) & (along > -1e-9) & (along < length + 1e-9)
    return list(map(tuple, corners[lie_on][np.argsort(along[lie_on])].tolist()))
