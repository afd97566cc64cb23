"""The kernels that move and cut pieces. They take and return the columns of `Pieces`."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from augscope.plan.polygons import Flags, Floats, Integers, halved, kernel, on_source, signed_area

_SPECK = 1e-9
"""Pixels. A polygon with less area than this is left over from rounding."""


@kernel
def whole_pieces(numbers: Integers, which: Integers, size: Integers) -> tuple[NDArray[np.generic], ...]:
    """Return the columns of one piece a draw, which is all of the source ``numbers[which[draw]]``."""
    draws = len(which)
    matrix, points, source = np.zeros((draws, 3, 3)), np.zeros((2 * draws, 2)), np.empty(draws, np.int64)
    for draw in range(draws):
        source[draw] = numbers[which[draw]]
        matrix[draw, 0, 0] = matrix[draw, 1, 1] = matrix[draw, 2, 2] = 1
        points[2 * draw + 1, 0], points[2 * draw + 1, 1] = size[draw, 1], size[draw, 0]
    side, parts = np.zeros(draws, np.int64), np.ones(draws, np.int64)
    return (
        np.arange(draws),
        source,
        side,
        np.ones(draws),
        np.zeros(draws, np.bool_),
        matrix,
        parts,
        np.full(draws, 2),
        points,
    )


@kernel
def overlapping_layers(layers: Integers) -> NDArray[np.bool_]:
    """Which later layers lie over each layer in any draw."""
    found = np.zeros((layers.shape[1], layers.shape[1]), np.bool_)
    for draw in range(len(layers)):
        for low in range(len(found)):
            for high in range(low + 1, len(found)):
                both = True
                for axis in range(2):
                    first, second = layers[draw, low, 2, axis], layers[draw, high, 2, axis]
                    end = min(first + layers[draw, low, 1, axis], second + layers[draw, high, 1, axis])
                    both &= end > max(first, second)
                found[low, high] |= both
    return found


@kernel
def _beyond(polygon: Floats, matrix: Floats, axis: int, place: float, sign: float) -> Floats:
    """The part of a polygon on the source that lands past (sign 1) or short of (-1) a place on a canvas's axis."""
    a, b = matrix[axis, 0] - place * matrix[2, 0], matrix[axis, 1] - place * matrix[2, 1]
    return halved(polygon, sign * a, sign * b, sign * (matrix[axis, 2] - place * matrix[2, 2]))


@kernel
def _put(polygon: Floats, corners: Integers, points: Floats, part: int, point: int) -> tuple[int, int]:
    """Append a part, unless nothing is left of it, and return the new counts of parts and points."""
    if len(polygon) == 2:
        solid = polygon[1, 0] > polygon[0, 0] and polygon[1, 1] > polygon[0, 1]
    else:
        solid = signed_area(polygon) > _SPECK
    if not solid:
        return part, point
    corners[part] = len(polygon)
    for at in range(len(polygon)):
        points[point + at, 0], points[point + at, 1] = polygon[at, 0], polygon[at, 1]
    return part + 1, point + len(polygon)


@kernel
def carried_parts(
    draws: Integers,
    mirrored: Flags,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
    moves: Floats,
    windows: Integers,
    sizes: Integers,
    mirrors: Flags,
    cuts: bool,
) -> tuple[Flags, Floats, Integers, Integers, Floats]:
    """Return the columns that `Pieces.carried` changes."""
    swapped, products, counts = np.empty_like(mirrored), np.empty_like(matrices), np.empty_like(parts)
    new_corners, new_points = np.empty_like(corners), np.empty((2 * len(points) + 8 * len(corners), 2))
    part = point = new_part = new_point = 0
    for piece in range(len(draws)):
        draw, first = draws[piece], new_part
        swapped[piece] = mirrored[piece] != (len(mirrors) > 0 and mirrors[draw])
        for row in range(3):
            for column in range(3):
                products[piece, row, column] = (
                    moves[draw, row, 0] * matrices[piece, 0, column]
                    + moves[draw, row, 1] * matrices[piece, 1, column]
                    + moves[draw, row, 2] * matrices[piece, 2, column]
                )
        if abs(products[piece, 2, 2]) > 1e30:  # a power of two rounds nothing
            for row in range(3):
                for column in range(3):
                    products[piece, row, column] *= 2.0**-64
        left, top = (float(windows[draw, 1]), float(windows[draw, 0])) if len(windows) else (0.0, 0.0)
        right, bottom = left + sizes[draw, 1], top + sizes[draw, 0]
        level = moves[draw, 0, 1] == 0 and moves[draw, 1, 0] == 0 and moves[draw, 2, 0] == 0 and moves[draw, 2, 1] == 0
        for _ in range(parts[piece]):
            if level and corners[part] == 2:
                x1 = (points[point, 0] * moves[draw, 0, 0] + moves[draw, 0, 2]) / moves[draw, 2, 2]
                y1 = (points[point, 1] * moves[draw, 1, 1] + moves[draw, 1, 2]) / moves[draw, 2, 2]
                x2 = (points[point + 1, 0] * moves[draw, 0, 0] + moves[draw, 0, 2]) / moves[draw, 2, 2]
                y2 = (points[point + 1, 1] * moves[draw, 1, 1] + moves[draw, 1, 2]) / moves[draw, 2, 2]
                x1, x2 = max(min(x1, x2), left), min(max(x1, x2), right)
                y1, y2 = max(min(y1, y2), top), min(max(y1, y2), bottom)
                if x2 > x1 and y2 > y1:
                    new_points[new_point, 0], new_points[new_point, 1] = x1, y1
                    new_points[new_point + 1, 0], new_points[new_point + 1, 1] = x2, y2
                    new_corners[new_part] = 2
                    new_part, new_point = new_part + 1, new_point + 2
            else:
                polygon, matrix = on_source(points[point : point + corners[part]], matrices[piece]), products[piece]
                if cuts:
                    polygon = _beyond(_beyond(polygon, matrix, 0, left, 1.0), matrix, 0, right, -1.0)
                    polygon = _beyond(_beyond(polygon, matrix, 1, top, 1.0), matrix, 1, bottom, -1.0)
                if len(polygon) > 2:
                    new_part, new_point = _put(polygon, new_corners, new_points, new_part, new_point)
            point += corners[part]
            part += 1
        counts[piece] = new_part - first
    return swapped, products, counts, new_corners[:new_part], new_points[:new_point]


@kernel
def parts_without(
    draws: Integers, matrices: Floats, parts: Integers, corners: Integers, points: Floats, holes: Floats
) -> tuple[Integers, Integers, Floats]:
    """The parts that a hole does not touch come first. Each other leaves what is above, below, left and right of it."""
    counts, new_corners = np.empty_like(parts), np.empty(4 * len(corners), np.int64)
    new_points, scrap = np.empty((4 * (2 * len(points) + 4 * len(corners)), 2)), np.empty((2, 2))
    part = point = new_part = new_point = 0
    for piece in range(len(draws)):
        x1, y1, x2, y2 = holes[draws[piece], 0], holes[draws[piece], 1], holes[draws[piece], 2], holes[draws[piece], 3]
        matrix, first, start, far = matrices[piece], new_part, point, math.inf
        for cutting in (False, True):
            point = start
            for at in range(part, part + parts[piece]):
                polygon = points[point : point + corners[at]]
                point += corners[at]
                if len(polygon) == 2:
                    left, top, right, bottom = polygon[0, 0], polygon[0, 1], polygon[1, 0], polygon[1, 1]
                    touched = min(right, x2) > max(left, x1) and min(bottom, y2) > max(top, y1)
                    if touched and cutting:
                        for side in (
                            (-far, -far, far, y1),
                            (-far, y2, far, far),
                            (-far, y1, x1, y2),
                            (x2, y1, far, y2),
                        ):
                            scrap[0, 0], scrap[0, 1] = max(left, side[0]), max(top, side[1])
                            scrap[1, 0], scrap[1, 1] = min(right, side[2]), min(bottom, side[3])
                            new_part, new_point = _put(scrap, new_corners, new_points, new_part, new_point)
                else:
                    band = _beyond(_beyond(polygon, matrix, 1, y1, 1.0), matrix, 1, y2, -1.0)
                    touched = signed_area(_beyond(_beyond(band, matrix, 0, x1, 1.0), matrix, 0, x2, -1.0)) > _SPECK
                    if touched and cutting:
                        for axis, place, sign in ((1, y1, -1.0), (1, y2, 1.0), (0, x1, -1.0), (0, x2, 1.0)):
                            rest = _beyond(polygon if axis else band, matrix, axis, place, sign)
                            if len(rest) > 2:
                                new_part, new_point = _put(rest, new_corners, new_points, new_part, new_point)
                if not (touched or cutting):
                    new_part, new_point = _put(polygon, new_corners, new_points, new_part, new_point)
        part += parts[piece]
        counts[piece] = new_part - first
    return counts, new_corners[:new_part], new_points[:new_point]
