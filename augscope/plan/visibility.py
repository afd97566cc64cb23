"""How much of each box and piece shows, and which keypoints do.

The kernels take pieces as `PieceTable` lists them.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from augscope.plan.nodes import Floats, Integers
from augscope.plan.pieces import Pieces
from augscope.plan.planes import BLANKED, COVERED, CUT_AWAY, Plane
from augscope.plan.polygons import (
    extent_of,
    holds,
    kernel,
    mapped,
    moved,
    on_canvas,
    on_source,
    rectangle,
    signed_area,
    span,
    starts,
    tight_kernel,
    within,
)

ROUNDING = 1e-9
"""A share this close to 0 or 1 is that, but for the rounding of a move or a resize."""


class PieceTable(NamedTuple):
    """Pieces for looking up: their matrices, where each one's parts start, and where each part's points do."""

    matrices: Floats
    parts: Integers
    corners: Integers
    points: Floats

    @classmethod
    def of(cls, pieces: Pieces) -> PieceTable:
        return cls(pieces.matrix, starts(pieces.parts), starts(pieces.corners), pieces.points)

    def of_piece(self, piece: int) -> list[Floats]:
        """Return one piece's parts."""
        ends = self.corners[self.parts[piece] : self.parts[piece + 1] + 1].tolist()
        return [self.points[first:last] for first, last in itertools.pairwise(ends)]


@kernel
def _share(seen: float, full: float) -> float:
    share = seen / full
    return 1.0 if share > 1 - ROUNDING else share if share >= ROUNDING else 0.0


@kernel
def _open_area(plane: Plane, flags: int, x1: float, y1: float, x2: float, y2: float) -> float:
    """The area of a rectangle that has none of the flags. A pixel on its edge counts by the part that lies inside."""
    x1, y1, x2, y2 = max(x1, 0.0), max(y1, 0.0), min(x2, plane.shape[1]), min(y2, plane.shape[0])
    if not (x1 < x2 and y1 < y2):
        return 0.0
    left, right, total, wanted = int(x1), math.ceil(x2), 0.0, np.uint8(flags)
    for y in range(int(y1), math.ceil(y2)):
        row = plane[y, left:right]
        free = np.uint32(0)
        for x in range(len(row)):
            free = np.uint32(free + (np.uint8(row[x] & wanted) == 0))
        length = free - (x1 - left) * (row[0] & wanted == 0) - (right - x2) * (row[-1] & wanted == 0)
        total += length * (min(y2, y + 1) - max(y1, y))
    return total


@kernel
def _open_share(plane: Plane, flags: int, convex: Floats) -> float:
    """The share of a polygon's pixel centres that have none of the flags. With no centre, the nearest pixel tells."""
    x1, y1, x2, y2 = extent_of(convex)
    free = total = 0
    for y in range(max(int(y1), 0), min(math.ceil(y2), len(plane))):
        first, last = span(convex, y, plane.shape[1])
        for x in range(first, last):
            free += plane[y, x] & flags == 0
        total += max(last - first, 0)
    if total:
        return free / total
    return 1.0 * (
        plane[min(int((y1 + y2) / 2), len(plane) - 1), min(int((x1 + x2) / 2), plane.shape[1] - 1)] & flags == 0
    )


@tight_kernel
def _cut_by_windows(
    chosen: Integers,
    start: int,
    sources: Integers,
    firsts: Integers,
    boxes: Floats,
    keep_lost: bool,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
    pieces: Integers,
    rows: Integers,
    xyxy: Floats,
    shares: Floats,
    count: int,
) -> tuple[int, int]:
    """Go on with `cut_boxes` for as long as each piece is one upright rectangle, as most are.

    It has no branch that depends on a box and counts no references, which makes it several times as fast.
    """
    for at in range(start, len(chosen)):
        piece = np.uint64(chosen[at])
        first, point = parts[piece], corners[parts[piece]]
        if parts[piece + 1] != first + 1 or corners[first + 1] != point + 2:
            return at, count
        left, top, right, bottom = points[point, 0], points[point, 1], points[point + 1, 0], points[point + 1, 1]
        a, c, w = matrices[piece, 0, 0], matrices[piece, 1, 1], matrices[piece, 2, 2]
        b, d = matrices[piece, 0, 2] / w, matrices[piece, 1, 2] / w
        for number in range(firsts[sources[piece]], firsts[sources[piece] + 1]):
            row, out = np.uint64(number), np.uint64(count)
            x1, y1, x2, y2 = boxes[row, 0] * a, boxes[row, 1] * c, boxes[row, 2] * a, boxes[row, 3] * c
            if w != 1:
                x1, y1, x2, y2 = x1 / w, y1 / w, x2 / w, y2 / w
            x1, y1, x2, y2 = min(x1, x2) + b, min(y1, y2) + d, max(x1, x2) + b, max(y1, y2) + d
            u1, v1, u2, v2 = max(x1, left), max(y1, top), min(x2, right), min(y2, bottom)
            some, full = max(u2 - u1, 0.0) * max(v2 - v1, 0.0), (x2 - x1) * (y2 - y1)
            shows = some > ROUNDING * full
            pieces[out], rows[out], shares[out] = piece, number, _share(some, full) * shows
            xyxy[out, 0], xyxy[out, 1], xyxy[out, 2], xyxy[out, 3] = u1 * shows, v1 * shows, u2 * shows, v2 * shows
            count += keep_lost | shows
    return len(chosen), count


@kernel
def cut_boxes(
    chosen: Integers,
    sources: Integers,
    firsts: Integers,
    boxes: Floats,
    quads: Floats,
    plane: Plane,
    keep_lost: bool,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
) -> tuple[Integers, Integers, Floats, Floats]:
    """Cut the boxes of each chosen piece's source by its parts. Source s has the boxes from ``firsts[s]`` on.

    `quads` has rotated boxes, or NaN, or no rows at all. Returns for each box of each piece: the piece, the box, the
    rectangle around what is left, and its visible share. Lost boxes are left out unless `keep_lost`.
    """
    total = 0
    for piece in chosen:
        total += firsts[sources[piece] + 1] - firsts[sources[piece]]
    pieces, rows = np.empty(total, np.int64), np.empty(total, np.int64)
    xyxy, shares, count = np.empty((total, 4)), np.empty(total), 0
    done = 0
    while done < len(chosen):
        if not len(plane) and not len(quads):
            table = sources, firsts, boxes, keep_lost, matrices, parts, corners, points
            done, count = _cut_by_windows(chosen, done, *table, pieces, rows, xyxy, shares, count)
            if done == len(chosen):
                break
        piece, done = chosen[done], done + 1
        first, last = parts[piece], parts[piece + 1]
        if first == last and not keep_lost:
            continue
        upright = first < last and corners[first + 1] - corners[first] == 2
        a, c, w = matrices[piece, 0, 0], matrices[piece, 1, 1], matrices[piece, 2, 2]
        b, d = matrices[piece, 0, 2] / w, matrices[piece, 1, 2] / w
        for row in range(firsts[sources[piece]], firsts[sources[piece] + 1]):
            rotated = len(quads) > 0 and not math.isnan(quads[row, 0, 0])
            left, top, right, bottom, seen = math.inf, math.inf, -math.inf, -math.inf, 0.0
            if upright and not rotated:
                x1, y1, x2, y2 = boxes[row, 0] * a, boxes[row, 1] * c, boxes[row, 2] * a, boxes[row, 3] * c
                if w != 1:
                    x1, y1, x2, y2 = x1 / w, y1 / w, x2 / w, y2 / w
                x1, y1, x2, y2 = x1 + b, y1 + d, x2 + b, y2 + d
                x1, y1, x2, y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
                full = (x2 - x1) * (y2 - y1)
                for at in range(corners[first], corners[last], 2):
                    u1, v1 = max(x1, points[at, 0]), max(y1, points[at, 1])
                    u2, v2 = min(x2, points[at + 1, 0]), min(y2, points[at + 1, 1])
                    some = max(u2 - u1, 0.0) * max(v2 - v1, 0.0)
                    if some > ROUNDING * full:
                        left, top, right, bottom = min(left, u1), min(top, v1), max(right, u2), max(bottom, v2)
                        seen += _open_area(plane, BLANKED | COVERED, u1, v1, u2, v2) if len(plane) else some
            else:
                shape, matrix = rectangle(boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]), matrices[piece]
                if rotated:
                    shape = within(quads[row], shape)
                full = abs(signed_area(shape))
                for part in range(first, last):
                    rest = within(shape, on_source(points[corners[part] : corners[part + 1]], matrix))
                    some = abs(signed_area(rest))
                    if some > ROUNDING * full:
                        rest = moved(rest, matrix)
                        u1, v1, u2, v2 = extent_of(rest)
                        left, top, right, bottom = min(left, u1), min(top, v1), max(right, u2), max(bottom, v2)
                        seen += some * _open_share(plane, BLANKED | COVERED, rest) if len(plane) else some
            if left > right:
                left = top = right = bottom = 0.0
            pieces[count], rows[count], shares[count] = piece, row, _share(seen, full)
            xyxy[count, 0], xyxy[count, 1], xyxy[count, 2], xyxy[count, 3] = left, top, right, bottom
            count += keep_lost or shares[count] > 0
    return pieces[:count], rows[:count], xyxy[:count], shares[:count]


@kernel
def moved_boxes(pieces: Integers, boxes: Floats, matrices: Floats) -> Floats:
    """The rectangles around boxes' corners, each under its piece's matrix."""
    result = np.empty_like(boxes)
    for row in range(len(boxes)):
        matrix = matrices[pieces[row]]
        (x1, y1), (x2, y2) = mapped(boxes[row, 0], boxes[row, 1], matrix), mapped(boxes[row, 2], boxes[row, 3], matrix)
        (x3, y3), (x4, y4) = mapped(boxes[row, 0], boxes[row, 3], matrix), mapped(boxes[row, 2], boxes[row, 1], matrix)
        result[row, 0], result[row, 1] = min(x1, x2, x3, x4), min(y1, y2, y3, y4)
        result[row, 2], result[row, 3] = max(x1, x2, x3, x4), max(y1, y2, y3, y4)
    return result


@kernel
def piece_areas(
    chosen: Integers, plane: Plane, matrices: Floats, parts: Integers, corners: Integers, points: Floats
) -> Floats:
    """The area of the canvas that each chosen piece fills, blanked or not."""
    areas = np.zeros(len(chosen))
    for index, piece in enumerate(chosen):
        for part in range(parts[piece], parts[piece + 1]):
            at = corners[part]
            if corners[part + 1] - at == 2 and not len(plane):
                areas[index] += (points[at + 1, 0] - points[at, 0]) * (points[at + 1, 1] - points[at, 1])
            else:
                polygon = on_canvas(points[at : corners[part + 1]], matrices[piece])
                share = _open_share(plane, COVERED | CUT_AWAY, polygon) if len(plane) else 1.0
                areas[index] += abs(signed_area(polygon)) * share
    return areas


@kernel
def moved_keypoints(
    pieces: Integers, keypoints: Floats, matrices: Floats, parts: Integers, corners: Integers, points: Floats
) -> Floats:
    """Move each row of keypoints with its piece. One that no part holds becomes zeros, as an unlabelled one is."""
    result = np.zeros_like(keypoints)
    for row, piece in enumerate(pieces):
        for part in range(parts[piece], parts[piece + 1]):
            convex = on_source(points[corners[part] : corners[part + 1]], matrices[piece])
            for at in range(keypoints.shape[1]):
                x, y, visibility = keypoints[row, at, 0], keypoints[row, at, 1], keypoints[row, at, 2]
                if visibility > 0 and holds(convex, x, y):
                    result[row, at, 0], result[row, at, 1] = mapped(x, y, matrices[piece])
                    result[row, at, 2] = visibility
    return result
