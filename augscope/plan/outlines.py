"""The rectangle around what shows of objects' own shapes.

The kernels take pieces as `visibility.PieceTable` lists them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.rings import FlatRings
from augscope.core.shapes import Ring
from augscope.plan.polygons import (
    NUDGE,
    Floats,
    Integers,
    edge,
    encloses,
    extent_of,
    is_upright,
    kernel,
    mapped,
    on_source,
    tight_kernel,
)

Box = tuple[float, float, float, float]


class RingTable(NamedTuple):
    """The polygons of some objects.

    Object k has the rings from ``firsts[k]`` on, and ring r the `vertices` from ``ends[r]`` on. A ring's sign is 1, or
    -1 for a hole. `bounds` has the rectangle around each object's rings.
    """

    firsts: Integers
    ends: Integers
    signs: Integers
    vertices: Floats
    bounds: Floats

    @classmethod
    def of(cls, outlines: Sequence[Sequence[Ring]], holes: Sequence[Sequence[Ring]]) -> RingTable:
        """Pack each object's outer rings and its holes."""
        objects = list(zip(outlines, holes, strict=True))
        signs = [sign for outer, inner in objects for sign in [1] * len(outer) + [-1] * len(inner)]
        table = cls.without_holes(FlatRings.of([[*outer, *inner] for outer, inner in objects]))
        return table._replace(signs=np.array(signs, np.int64))

    @classmethod
    def without_holes(cls, rings: FlatRings) -> RingTable:
        """Take all rings for outer ones."""
        firsts, ends, vertices = rings
        return cls(firsts, ends, np.ones(len(ends) - 1, np.int64), vertices, _extents(ends.take(firsts), vertices))

    @classmethod
    def joined(cls, tables: Sequence[RingTable]) -> RingTable:
        """Put the objects of several tables one after another."""
        if len(tables) == 1:
            return tables[0]
        firsts, ends, signs, vertices, bounds = zip(*tables, strict=True)
        return cls(chained(firsts), chained(ends), *map(np.concatenate, (signs, vertices, bounds)))


def chained(totals: Sequence[Integers]) -> Integers:
    """Make one running total of several, each from 0."""
    return _chained(np.concatenate(totals), np.array([len(each) for each in totals]))


@kernel
def _chained(totals: Integers, lengths: Integers) -> Integers:
    result = np.zeros(len(totals) - len(lengths) + 1, np.int64)
    given = filled = 0
    for length in lengths:
        before = result[filled]
        for at in range(1, length):
            result[filled + at] = before + totals[given + at]
        given += length
        filled += length - 1
    return result


@kernel
def _extents(firsts: Integers, vertices: Floats) -> Floats:
    result = np.full((len(firsts) - 1, 4), np.nan)
    for at in range(len(result)):
        if firsts[at] < firsts[at + 1]:
            result[at, 0], result[at, 1], result[at, 2], result[at, 3] = extent_of(
                vertices[firsts[at] : firsts[at + 1]]
            )
    return result


@tight_kernel
def _hold_box(planes: Floats, x1: float, y1: float, x2: float, y2: float) -> bool:
    """Whether a rectangle lies in all of some half-planes."""
    for side in range(len(planes)):
        a, b, c = planes[side, 0], planes[side, 1], planes[side, 2]
        if min(a * x1, a * x2) + min(b * y1, b * y2) + c < -NUDGE * (abs(a) + abs(b)):
            return False
    return True


@kernel
def _grown(box: Box, x: float, y: float) -> Box:
    return min(box[0], x), min(box[1], y), max(box[2], x), max(box[3], y)


@tight_kernel
def _around_edges(box: Box, ring: Floats, planes: Floats, matrix: Floats, turns: bool) -> Box:
    """Grow a box around as much of a ring's edges as lies in all the half-planes; if it `turns`, under the matrix."""
    for at in range(len(ring)):
        x, y = ring[at - 1, 0], ring[at - 1, 1]
        dx, dy = ring[at, 0] - x, ring[at, 1] - y
        low, high = 0.0, 1.0
        for side in range(len(planes)):
            start = planes[side, 0] * x + planes[side, 1] * y + planes[side, 2]
            slope = planes[side, 0] * dx + planes[side, 1] * dy
            if start < 0 and start + slope < 0:
                high = -1.0
                break
            if start < 0:
                low = max(low, -start / slope)
            elif start + slope < 0:
                high = min(high, -start / slope)
        if low < high:
            x1, y1, x2, y2 = x + low * dx, y + low * dy, x + high * dx, y + high * dy
            if turns:
                x1, y1 = mapped(x1, y1, matrix)
                x2, y2 = mapped(x2, y2, matrix)
            box = _grown(_grown(box, x1, y1), x2, y2)
    return box


@kernel
def outline_bounds(
    pieces: Integers,
    objects: Integers,
    firsts: Integers,
    ends: Integers,
    signs: Integers,
    vertices: Floats,
    bounds: Floats,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
) -> tuple[Floats, NDArray[np.bool_]]:
    """The rectangle around what each piece shows of an object: zeros if nothing, and NaN if it has no ring.

    What shows reaches as far as the rings' edges do within a part, or to those of the part's corners that lie inside
    the object. Also tells for each whether one part holds all the pixels that the object touches.
    """
    result, whole = np.zeros((len(pieces), 4)), np.zeros(len(pieces), np.bool_)
    known, convex, planes = -1, points[:0], np.empty((0, 3))
    for row, piece in enumerate(pieces):
        matrix, number = matrices[piece], objects[row]
        if firsts[number] == firsts[number + 1]:
            result[row] = math.nan
            continue
        # Unless the matrix turns, the box is found on the source, and only its corners are moved.
        turns = not is_upright(matrix)
        box = math.inf, math.inf, -math.inf, -math.inf
        x1, y1, x2, y2 = bounds[number, 0], bounds[number, 1], bounds[number, 2], bounds[number, 3]
        for part in range(parts[piece], parts[piece + 1]):
            if part != known:  # The objects of one piece follow each other.
                known, convex = part, on_source(points[corners[part] : corners[part + 1]], matrix)
                planes = np.empty((len(convex), 3))
                for side in range(len(convex)):
                    planes[side, 0], planes[side, 1], planes[side, 2] = edge(convex, side)
            whole[row] = _hold_box(planes, np.floor(x1), np.floor(y1), np.ceil(x2), np.ceil(y2))
            if whole[row] and not turns:
                box = x1, y1, x2, y2
                break
            for ring in range(firsts[number], firsts[number + 1]):
                cutting = planes[:0] if whole[row] else planes
                box = _around_edges(box, vertices[ends[ring] : ends[ring + 1]], cutting, matrix, turns)
            if whole[row]:
                break
            for at in range(len(convex)):
                x, y, depth = convex[at, 0], convex[at, 1], 0
                if x1 <= x <= x2 and y1 <= y <= y2:
                    for ring in range(firsts[number], firsts[number + 1]):
                        depth += signs[ring] * encloses(vertices[ends[ring] : ends[ring + 1]], x, y)
                if depth > 0:
                    x, y = mapped(x, y, matrix) if turns else (x, y)
                    box = _grown(box, x, y)
        if not turns and box[0] <= box[2]:
            (x1, y1), (x2, y2) = mapped(box[0], box[1], matrix), mapped(box[2], box[3], matrix)
            box = _grown((x1, y1, x1, y1), x2, y2)
        if box[2] - box[0] > 1e-6 and box[3] - box[1] > 1e-6:
            result[row, 0], result[row, 1], result[row, 2], result[row, 3] = box
    return result, whole
