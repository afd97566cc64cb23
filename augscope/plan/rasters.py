"""How many of an object's own pixels show. The kernels take pieces as `visibility.PieceTable` lists them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.shapes import Patch
from augscope.plan.outlines import RingTable, chained
from augscope.plan.planes import BLANKED, COVERED, Plane
from augscope.plan.polygons import (
    NUDGE,
    Flags,
    Floats,
    Integers,
    extent_of,
    holds,
    is_upright,
    kernel,
    mapped,
    on_source,
    span,
    tight_kernel,
)

_WHOLE_PIXELS = np.array([[0.0, 0.0, 1.0, 1.0]])


class RunTable(NamedTuple):
    """The pixels of some objects, as `runs`: each a row, with its first and its past-the-last column.

    Object k has the runs from ``firsts[k]`` on. ``grids[k]`` has the left and the top of its bitmap in its image, and
    the width and the height of one of its pixels.
    """

    firsts: Integers
    runs: Integers
    grids: Floats

    @classmethod
    def of_patch(cls, patch: Patch) -> RunTable:
        """Find the runs of one object's bitmap."""
        bitmap, (left, top, right, bottom) = patch
        runs = _runs(np.array(bitmap, np.bool_, order="C"))
        grid = left, top, (right - left) / max(bitmap.shape[1], 1), (bottom - top) / max(len(bitmap), 1)
        return cls(np.array([0, len(runs)]), runs, np.array([grid], np.float64))

    @classmethod
    def of_rings(cls, rings: RingTable, height: int, width: int) -> RunTable:
        """Find the pixels whose centres lie in objects' polygons, within their image.

        That is many times as fast as decoding their bitmaps, from which it differs by a few pixels on the rim.
        """
        firsts, runs = _scanned(rings.firsts, rings.ends, rings.signs, rings.vertices, height, width)
        return cls(firsts, runs.copy(), _WHOLE_PIXELS.repeat(len(rings.bounds), 0))

    @classmethod
    def joined(cls, tables: Sequence[RunTable]) -> RunTable:
        """Put the objects of several tables one after another."""
        if len(tables) == 1:
            return tables[0]
        firsts, runs, grids = zip(*tables, strict=True)
        return cls(chained(firsts), np.concatenate(runs), np.concatenate(grids))


@kernel
def _crossings(ring: Floats, sign: int, height: int, width: int) -> Integers:
    """Where a ring's edges cross the centres of rows: each as a pixel's number, and whether it enters."""
    count = 0
    for at in range(len(ring)):
        count += abs(_pixel(ring[at, 1], height) - _pixel(ring[at - 1, 1], height))
    places, count = np.empty(count, np.int64), 0
    for at in range(len(ring)):
        x0, y0, x1, y1 = ring[at - 1, 0], ring[at - 1, 1], ring[at, 0], ring[at, 1]
        for row in range(_pixel(min(y0, y1), height), _pixel(max(y0, y1), height)):
            x = x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0)
            places[count] = row * (width + 1) + _pixel(x, width)
            count += 1
    places.sort()
    # In order, the crossings enter and leave the ring in turn. The lowest bit says whether the depth rises.
    for at in range(count):
        places[at] = 2 * places[at] + ((at % 2 == 0) == (sign > 0))
    return places


@kernel
def _pixel(place: float, extent: int) -> int:
    """The first pixel whose centre is not before a place."""
    return math.ceil(min(max(place, 0.0), extent) - 0.5)


@kernel
def _scanned(
    firsts: Integers, ends: Integers, signs: Integers, vertices: Floats, height: int, width: int
) -> tuple[Integers, Integers]:
    totals, runs, count = np.zeros(len(firsts), np.int64), np.empty((1024, 3), np.int64), 0
    for number in range(len(firsts) - 1):
        changes = np.empty(0, np.int64)
        for ring in range(firsts[number], firsts[number + 1]):
            found = _crossings(vertices[ends[ring] : ends[ring + 1]], signs[ring], height, width)
            changes = np.concatenate((changes, found))
        if firsts[number + 1] - firsts[number] > 1:
            changes.sort()
        while count + len(changes) > len(runs):
            runs = np.concatenate((runs, np.empty_like(runs)))
        depth = before = 0
        for change in changes:
            place = change // 2
            if depth > 0 and before < place:
                runs[count, 0], runs[count, 1] = divmod(before, width + 1)
                runs[count, 2] = runs[count, 1] + place - before
                count += 1
            depth += 1 if change % 2 else -1
            before = int(place)
        totals[number + 1] = count
    return totals, runs[:count]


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


@tight_kernel
def _unhidden(plane: Plane, matrix: Floats, y: int, first: int, last: int) -> int:
    """How many pixels of a run land on no hidden pixel of the canvas."""
    hidden = 0
    is_shifted = is_upright(matrix) and matrix[0, 0] == matrix[2, 2]
    x, row = mapped(first + 0.5 + NUDGE, y + 0.5 + NUDGE, matrix)
    if is_shifted and 0 <= row < len(plane) and x >= 0:
        flags, count = plane[int(row), int(x) : int(x) + last - first], np.uint32(0)
        for at in range(len(flags)):  # In narrow types, so that it is vectorised.
            count = np.uint32(count + (np.uint8(flags[at] & np.uint8(BLANKED | COVERED)) != 0))
        return last - first - int(count)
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


@tight_kernel
def _pixels_in(runs: Integers, width: int, convex: Floats, is_rectangle: bool, plane: Plane, matrix: Floats) -> int:
    _, top, _, bottom = extent_of(convex)
    count = left = right = 0
    for at in range(len(runs)):
        if not top <= runs[at, 0] + 0.5 + NUDGE < bottom:
            continue
        if not is_rectangle or right == 0:
            left, right = span(convex, runs[at, 0], width)
        first, last = max(left, runs[at, 1]), min(right, runs[at, 2])
        if first < last:
            count += _unhidden(plane, matrix, runs[at, 0], first, last) if len(plane) else last - first
    return count


@kernel
def pixels_in_view(
    pieces: Integers,
    objects: Integers,
    is_whole: Flags,
    firsts: Integers,
    runs: Integers,
    grids: Floats,
    plane: Plane,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
) -> Integers:
    """Count for each row the pixels of its object whose centres show, and all that it has, as two columns.

    An object that `is_whole` shows all unless there is a plane, and has -1 for both.
    """
    counts = np.full((len(pieces), 2), -1)
    for row, piece in enumerate(pieces):
        if is_whole[row] and not len(plane):
            continue
        own, grid = runs[firsts[objects[row]] : firsts[objects[row] + 1]], grids[objects[row]]
        seen = total = width = 0
        for at in range(len(own)):
            total += own[at, 2] - own[at, 1]
            width = max(width, own[at, 2])
        matrix = _from_bitmap(matrices[piece], grid)
        for part in range(parts[piece], parts[piece + 1] if len(own) else 0):
            convex = _on_bitmap(on_source(points[corners[part] : corners[part + 1]], matrices[piece]), grid)
            seen += _pixels_in(own, width, convex, corners[part + 1] - corners[part] == 2, plane, matrix)
        counts[row, 0], counts[row, 1] = seen, total
    return counts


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
