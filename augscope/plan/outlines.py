"""What shows of objects' own shapes: the rectangle around it, and its share of their pixels.

The kernels take pieces as `visibility.PieceTable` lists them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.shapes import Patch, Ring
from augscope.plan.planes import BLANKED, COVERED, Plane
from augscope.plan.polygons import (
    NUDGE,
    Floats,
    Integers,
    edge,
    encloses,
    extent_of,
    holds,
    is_upright,
    kernel,
    mapped,
    on_source,
    span,
    starts,
)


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
        rings: list[Ring] = []
        signs: list[int] = []
        firsts = [0]
        for outer, inner in zip(outlines, holes, strict=True):
            rings += [*outer, *inner]
            signs += [1] * len(outer) + [-1] * len(inner)
            firsts.append(len(rings))
        ends = starts(np.fromiter(map(len, rings), np.int64))
        vertices = np.concatenate([np.zeros((0, 2)), *rings])
        return cls(np.array(firsts), ends, np.array(signs, np.int64), vertices, _extents(ends[firsts], vertices))

    @classmethod
    def joined(cls, tables: Sequence[RingTable]) -> RingTable:
        """Put the objects of several tables one after another."""
        if len(tables) == 1:
            return tables[0]
        firsts, ends, signs, vertices, bounds = map(np.concatenate, zip(*tables, strict=True))
        return cls(_chained(firsts, _lengths(tables, 0)), _chained(ends, _lengths(tables, 1)), signs, vertices, bounds)


def _lengths(tables: Sequence[RingTable], column: int) -> Integers:
    return np.array([len(table[column]) for table in tables])


@kernel
def _chained(totals: Integers, lengths: Integers) -> Integers:
    """Make one running total of several that stand one after another, each from 0."""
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


@kernel
def _holds_box(convex: Floats, x1: float, y1: float, x2: float, y2: float) -> bool:
    return holds(convex, x1, y1) and holds(convex, x2, y2) and holds(convex, x1, y2) and holds(convex, x2, y1)


@kernel
def _grow(box: Floats, x: float, y: float, matrix: Floats) -> None:
    x, y = mapped(x, y, matrix)
    box[0], box[1], box[2], box[3] = min(box[0], x), min(box[1], y), max(box[2], x), max(box[3], y)


@kernel
def _grow_by_edges(box: Floats, ring: Floats, planes: Floats, matrix: Floats) -> None:
    """Grow a box around as much of a ring's edges as lies in all the half-planes."""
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
            _grow(box, x + low * dx, y + low * dy, matrix)
            _grow(box, x + high * dx, y + high * dy, matrix)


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
    result, whole = np.empty((len(pieces), 4)), np.zeros(len(pieces), np.bool_)
    known, convex, planes = -1, points[:0], np.empty((0, 3))
    for row, piece in enumerate(pieces):
        matrix, number, box = matrices[piece], objects[row], result[row]
        if firsts[number] == firsts[number + 1]:
            box[:] = math.nan
            continue
        box[0] = box[1] = math.inf
        box[2] = box[3] = -math.inf
        x1, y1, x2, y2 = bounds[number, 0], bounds[number, 1], bounds[number, 2], bounds[number, 3]
        for part in range(parts[piece], parts[piece + 1]):
            if part != known:  # The objects of one piece follow each other.
                known, convex = part, on_source(points[corners[part] : corners[part + 1]], matrix)
                planes = np.empty((len(convex), 3))
                for side in range(len(convex)):
                    planes[side, 0], planes[side, 1], planes[side, 2] = edge(convex, side)
            whole[row] = _holds_box(convex, np.floor(x1), np.floor(y1), np.ceil(x2), np.ceil(y2))
            if whole[row]:
                if is_upright(matrix):
                    _grow(box, x1, y1, matrix)
                    _grow(box, x2, y2, matrix)
                else:
                    for at in range(ends[firsts[number]], ends[firsts[number + 1]]):
                        _grow(box, vertices[at, 0], vertices[at, 1], matrix)
                break
            for ring in range(firsts[number], firsts[number + 1]):
                _grow_by_edges(box, vertices[ends[ring] : ends[ring + 1]], planes, matrix)
            for at in range(len(convex)):
                x, y, depth = convex[at, 0], convex[at, 1], 0
                if x1 <= x <= x2 and y1 <= y <= y2:
                    for ring in range(firsts[number], firsts[number + 1]):
                        depth += signs[ring] * encloses(vertices[ends[ring] : ends[ring + 1]], x, y)
                if depth > 0:
                    _grow(box, x, y, matrix)
        if not (box[2] - box[0] > 1e-6 and box[3] - box[1] > 1e-6):
            box[:] = 0
    return result, whole


class Raster(NamedTuple):
    """An object's bitmap as `runs` of set pixels, each a row with its first and its past-the-last column.

    `grid` has the left and the top of the bitmap in its image, and the width and the height of one of its pixels.
    """

    runs: Integers
    grid: tuple[float, float, float, float]

    @classmethod
    def of(cls, patch: Patch) -> Raster:
        bitmap, (left, top, right, bottom) = patch
        height, width = max(bitmap.shape[0], 1), max(bitmap.shape[1], 1)
        runs = _runs(np.require(bitmap, np.bool_, ["C", "W"]))
        return cls(runs, (left, top, (right - left) / width, (bottom - top) / height))


@kernel
def _runs(bitmap: NDArray[np.bool_]) -> Integers:
    found, count = np.empty((2 * len(bitmap) + 1, 3), np.int64), 0
    for y in range(len(bitmap)):
        x = 0
        while x < bitmap.shape[1]:
            while x < bitmap.shape[1] and not bitmap[y, x]:
                x += 1
            first = x
            while x < bitmap.shape[1] and bitmap[y, x]:
                x += 1
            if first < x:
                if count == len(found):
                    found = np.concatenate((found, np.empty_like(found)))
                found[count, 0], found[count, 1], found[count, 2] = y, first, x
                count += 1
    return found[:count]


@kernel
def _unhidden(plane: Plane, matrix: Floats, y: int, first: int, last: int) -> int:
    """How many pixels of a run land on no hidden pixel of the canvas."""
    hidden = 0
    is_shifted = is_upright(matrix) and matrix[0, 0] == matrix[2, 2]
    x, row = mapped(first + 0.5 + NUDGE, y + 0.5 + NUDGE, matrix)
    if is_shifted and 0 <= row < len(plane) and x >= 0:
        for flags in plane[int(row), int(x) : int(x) + last - first]:
            hidden += flags & (BLANKED | COVERED) != 0
        return last - first - hidden
    for column in range(first, last):
        x, row = mapped(column + 0.5 + NUDGE, y + 0.5 + NUDGE, matrix)
        if 0 <= x < plane.shape[1] and 0 <= row < len(plane):
            hidden += plane[int(row), int(x)] & (BLANKED | COVERED) != 0
    return last - first - hidden


@kernel
def _from_bitmap(matrix: Floats, grid: Floats) -> Floats:
    """The matrix from a bitmap's pixels to the canvas."""
    result = np.empty((3, 3))
    for row in range(3):
        result[row, 0], result[row, 1] = matrix[row, 0] * grid[2], matrix[row, 1] * grid[3]
        result[row, 2] = matrix[row, 0] * grid[0] + matrix[row, 1] * grid[1] + matrix[row, 2]
    return result


@kernel
def _on_bitmap(convex: Floats, grid: Floats) -> Floats:
    result = np.empty_like(convex)
    for at in range(len(convex)):
        result[at, 0], result[at, 1] = (convex[at, 0] - grid[0]) / grid[2], (convex[at, 1] - grid[1]) / grid[3]
    return result


@kernel
def pixels_in_view(
    pieces: Integers,
    objects: Integers,
    firsts: Integers,
    runs: Integers,
    grids: Floats,
    plane: Plane,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
) -> tuple[Integers, Integers]:
    """Count for each row the pixels of its object whose centres show, and all that it has.

    Object k has the `runs` from ``firsts[k]`` on, and the grid ``grids[k]``, as `Raster` has them.
    """
    seen, totals = np.zeros(len(pieces), np.int64), np.zeros(len(pieces), np.int64)
    for row, piece in enumerate(pieces):
        own, grid, width = runs[firsts[objects[row]] : firsts[objects[row] + 1]], grids[objects[row]], 0
        for at in range(len(own)):
            totals[row] += own[at, 2] - own[at, 1]
            width = max(width, own[at, 2])
        matrix = _from_bitmap(matrices[piece], grid)
        for part in range(parts[piece], parts[piece + 1] if len(own) else 0):
            convex = _on_bitmap(on_source(points[corners[part] : corners[part + 1]], matrices[piece]), grid)
            _, top, _, bottom = extent_of(convex)
            is_rectangle = corners[part + 1] - corners[part] == 2
            left = right = 0
            for at in range(len(own)):
                if not top <= own[at, 0] + 0.5 + NUDGE < bottom:
                    continue
                if not is_rectangle or right == 0:
                    left, right = span(convex, own[at, 0], width)
                first, last = max(left, own[at, 1]), min(right, own[at, 2])
                if first < last:
                    seen[row] += _unhidden(plane, matrix, own[at, 0], first, last) if len(plane) else last - first
    return seen, totals


@kernel
def _is_set(runs: Integers, x: float, y: float) -> bool:
    if not (0 <= x < 1e9 and 0 <= y < 1e9):
        return False
    at = np.searchsorted(runs[:, 0], int(y))
    while at < len(runs) and runs[at, 0] == int(y):
        if runs[at, 1] <= x < runs[at, 2]:
            return True
        at += 1
    return False


@kernel
def _adjugate(matrix: Floats) -> Floats:
    """The inverse, but for a positive factor."""
    result = np.empty((3, 3))
    for row in range(3):
        for column in range(3):
            a, b, c, d = (row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3
            result[column, row] = matrix[a, c] * matrix[b, d] - matrix[a, d] * matrix[b, c]
    determinant = matrix[0, 0] * result[0, 0] + matrix[0, 1] * result[1, 0] + matrix[0, 2] * result[2, 0]
    return result if determinant > 0 else -result


@kernel
def _shows_a_pixel(box: Floats, runs: Integers, back: Floats, convex: Floats, plane: Plane) -> bool:
    for row in range(max(int(box[1]), 0), math.ceil(box[3])):
        for column in range(max(int(box[0]), 0), math.ceil(box[2])):
            if row < len(plane) and column < plane.shape[1] and plane[row, column] & (BLANKED | COVERED):
                continue
            x, y = mapped(column + 0.5 + NUDGE, row + 0.5 + NUDGE, back)
            if _is_set(runs, x, y) and holds(convex, x, y):
                return True
    return False


@kernel
def show_a_pixel(
    pieces: Integers,
    objects: Integers,
    xyxy: Floats,
    firsts: Integers,
    runs: Integers,
    grids: Floats,
    plane: Plane,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
) -> NDArray[np.bool_]:
    """Tell for each row whether any pixel of the canvas within its box shows its object."""
    result = np.zeros(len(pieces), np.bool_)
    for row, piece in enumerate(pieces):
        own, grid = runs[firsts[objects[row]] : firsts[objects[row] + 1]], grids[objects[row]]
        back = _adjugate(_from_bitmap(matrices[piece], grid))
        for part in range(parts[piece], parts[piece + 1]):
            convex = _on_bitmap(on_source(points[corners[part] : corners[part + 1]], matrices[piece]), grid)
            if _shows_a_pixel(xyxy[row], own, back, convex, plane):
                result[row] = True
                break
    return result
