"""Polygons under a matrix: moving them, cutting them, and drawing them. Points are rows of x, y."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from augscope_ops.compiling import jit

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

kernel = jit(error_model="numpy", no_cfunc_wrapper=True)

tight_kernel = jit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
"""For inner loops that allocate nothing. They count no references, which makes them several times as fast."""

NUDGE = 1e-7
"""Added to a pixel's centre, so that one on an edge belongs to what follows it, however either is rounded."""


@kernel
def moved(points: Floats, matrix: Floats) -> Floats:
    """Map points by a 3 × 3 matrix. Those behind the horizon of a perspective end up far outside."""
    result = np.empty((len(points), 2))
    for at in range(len(points)):
        result[at, 0], result[at, 1] = mapped(points[at, 0], points[at, 1], matrix)
    return result


@kernel
def mapped(x: float, y: float, matrix: Floats) -> tuple[float, float]:
    """Map one point."""
    weight = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
    weight = weight if weight > 0 else 1e-12  # a matrix has any scale, so no weight above 0 is too small
    return (
        (matrix[0, 0] * x + matrix[0, 1] * y) / weight + matrix[0, 2] / weight,
        (matrix[1, 0] * x + matrix[1, 1] * y) / weight + matrix[1, 2] / weight,
    )


@kernel
def rectangle(x1: float, y1: float, x2: float, y2: float) -> Floats:
    """Return a rectangle's corners, clockwise on the screen, which gives a positive `signed_area`."""
    points = np.empty((4, 2))
    points[0, 0] = points[3, 0] = min(x1, x2)
    points[1, 0] = points[2, 0] = max(x1, x2)
    points[0, 1] = points[1, 1] = min(y1, y2)
    points[2, 1] = points[3, 1] = max(y1, y2)
    return points


@kernel
def signed_area(points: Floats) -> float:
    """The shoelace formula, about the first point so that far-off polygons lose no precision."""
    total = 0.0
    for at in range(2, len(points)):
        total += (points[at - 1, 0] - points[0, 0]) * (points[at, 1] - points[0, 1])
        total -= (points[at, 0] - points[0, 0]) * (points[at - 1, 1] - points[0, 1])
    return total / 2


@kernel
def on_source(part: Floats, matrix: Floats) -> Floats:
    """Return a part as a clockwise polygon on its source."""
    if len(part) > 2:
        return part
    return rectangle(
        (part[0, 0] * matrix[2, 2] - matrix[0, 2]) / matrix[0, 0],
        (part[0, 1] * matrix[2, 2] - matrix[1, 2]) / matrix[1, 1],
        (part[1, 0] * matrix[2, 2] - matrix[0, 2]) / matrix[0, 0],
        (part[1, 1] * matrix[2, 2] - matrix[1, 2]) / matrix[1, 1],
    )


@kernel
def on_canvas(part: Floats, matrix: Floats) -> Floats:
    """Return a part as a polygon on the canvas."""
    return moved(part, matrix) if len(part) > 2 else rectangle(part[0, 0], part[0, 1], part[1, 0], part[1, 1])


@kernel
def starts(counts: Integers) -> Integers:
    """The running totals of counts, from 0."""
    result = np.zeros(len(counts) + 1, np.int64)
    for at in range(len(counts)):
        result[at + 1] = result[at] + counts[at]
    return result


@kernel
def extent_of(points: Floats) -> tuple[float, float, float, float]:
    """The ``xyxy`` rectangle around points."""
    x1, y1, x2, y2 = math.inf, math.inf, -math.inf, -math.inf
    for at in range(len(points)):
        x1, y1, x2, y2 = min(x1, points[at, 0]), min(y1, points[at, 1]), max(x2, points[at, 0]), max(y2, points[at, 1])
    return x1, y1, x2, y2


@kernel
def is_upright(matrix: Floats) -> bool:
    """Tell whether a matrix only stretches, mirrors and shifts."""
    return matrix[0, 1] == 0 and matrix[1, 0] == 0 and matrix[2, 0] == 0 and matrix[2, 1] == 0


@kernel
def are_mirrors(matrices: Floats) -> NDArray[np.bool_]:
    """Tell which matrices turn left into right, which is where their determinant is negative."""
    result = np.empty(len(matrices), np.bool_)
    for at, matrix in enumerate(matrices):
        determinant = 0.0
        for column in range(3):
            second, third = (column + 1) % 3, (column + 2) % 3
            minor = matrix[1, second] * matrix[2, third] - matrix[1, third] * matrix[2, second]
            determinant += matrix[0, column] * minor
        result[at] = determinant < 0
    return result


@kernel
def halved(points: Floats, a: float, b: float, c: float) -> Floats:
    """Return the part of a convex polygon in which ``a x + b y + c`` is not negative."""
    outside = 0
    for at in range(len(points)):
        outside += a * points[at, 0] + b * points[at, 1] + c < 0
    if outside == 0:
        return points
    result, count = np.empty((2 * (len(points) - outside) + outside, 2)), 0
    x0, y0 = points[-1, 0], points[-1, 1]
    before = a * x0 + b * y0 + c
    for at in range(len(points)):
        x, y = points[at, 0], points[at, 1]
        now = a * x + b * y + c
        if (before < 0 < now) or (now < 0 < before):
            share = before / (before - now)
            result[count, 0], result[count, 1] = x0 + share * (x - x0), y0 + share * (y - y0)
            count += 1
        if now >= 0:
            result[count, 0], result[count, 1] = x, y
            count += 1
        x0, y0, before = x, y, now
    return result[:count]


@kernel
def edge(convex: Floats, at: int) -> tuple[float, float, float]:
    """The half-plane inside one edge of a clockwise polygon. An edge too short to have a direction excludes nothing."""
    x, y = convex[at - 1, 0], convex[at - 1, 1]
    dx, dy = convex[at, 0] - x, convex[at, 1] - y
    if abs(dx) + abs(dy) < 1e-6:
        return 0.0, 0.0, 1.0
    return -dy, dx, dy * x - dx * y


@kernel
def within(points: Floats, convex: Floats) -> Floats:
    """Return the part of a convex polygon that lies in a clockwise convex one."""
    for at in range(len(convex)):
        a, b, c = edge(convex, at)
        points = halved(points, a, b, c)
    return points


@kernel
def holds(convex: Floats, x: float, y: float) -> bool:
    """Tell whether a point lies in a clockwise convex polygon, or on its edge."""
    for at in range(len(convex)):
        a, b, c = edge(convex, at)
        if not a * x + b * y + c >= -NUDGE * (abs(a) + abs(b)):
            return False
    return True


@kernel
def encloses(ring: Floats, x: float, y: float) -> bool:
    """Tell whether a point lies in any polygon, by the even-odd rule."""
    inside = False
    for at in range(len(ring)):
        x0, y0, x1, y1 = ring[at - 1, 0], ring[at - 1, 1], ring[at, 0], ring[at, 1]
        if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
            inside = not inside
    return inside


@kernel
def span(convex: Floats, row: int, width: int) -> tuple[int, int]:
    """The first and the past-the-last column of a row of pixels whose centres lie in a convex polygon."""
    y, low, high = row + 0.5 + NUDGE, float(width), 0.0
    for at in range(len(convex)):
        x0, y0, x1, y1 = convex[at - 1, 0], convex[at - 1, 1], convex[at, 0], convex[at, 1]
        if (y0 > y) != (y1 > y):
            x = x0 + (y - y0) * (x1 - x0) / (y1 - y0)
            low, high = min(low, x), max(high, x)
    return math.ceil(max(low, 0.0) - 0.5 - NUDGE), math.ceil(min(high, width) - 0.5 - NUDGE)


@kernel
def fill(bitmap: NDArray[np.bool_], convex: Floats) -> None:
    """Set the pixels whose centres lie in a convex polygon."""
    for row in range(len(bitmap)):
        first, last = span(convex, row, bitmap.shape[1])
        for column in range(first, last):
            bitmap[row, column] = True


@kernel
def looked_up(plane: NDArray[np.uint8], matrix: Floats, height: int, width: int) -> NDArray[np.uint8]:
    """Give each pixel the value of `plane` at the place that `matrix` maps its centre to; 0 outside."""
    result = np.zeros((height, width), np.uint8)
    for row in range(height):
        for column in range(width):
            x, y = mapped(column + 0.5 + NUDGE, row + 0.5 + NUDGE, matrix)
            if 0 <= x < plane.shape[1] and 0 <= y < plane.shape[0]:
                result[row, column] = plane[int(y), int(x)]
    return result


@kernel
def _cutting_edges(ring: Floats, convex: Floats) -> NDArray[np.int64]:
    """The edges that do not have all of a polygon strictly inside them; only one, if that has none of it inside."""
    cutting, count = np.empty(len(convex), np.int64), 0
    for at in range(len(convex)):
        a, b, c = edge(convex, at)
        inside = 0
        for point in range(len(ring)):
            inside += ring[point, 0] * a + ring[point, 1] * b + c > 0
        if inside == 0:
            cutting[0] = at
            return cutting[:1]
        if inside < len(ring):
            cutting[count] = at
            count += 1
    return cutting[:count]


def rings_within(ring: Floats, convex: Floats) -> list[Floats]:
    """Return what is left of any C-ordered polygon in a clockwise convex one, which may cut it into several."""
    rings = [ring]
    for at in _cutting_edges(ring, convex).tolist():
        rings = [part for ring in rings for part in _split(ring, *edge(convex, at))]
    return rings


@kernel
def _crossed(ring: Floats, a: float, b: float, c: float) -> tuple[Floats, Integers]:
    """Return a polygon's points beyond a line, with one for each crossing, and the places of those crossings.

    It starts with a crossing inwards, if there is any.
    """
    sides, outer, is_cut = np.empty(len(ring)), -1, False
    for at in range(len(ring)):
        sides[at] = ring[at, 0] * a + ring[at, 1] * b + c
        is_cut |= sides[at] < 0
        if outer < 0 and not sides[at] > 0:
            outer = at
    points, crossings = np.empty((2 * len(ring), 2)), np.empty(len(ring), np.int64)
    filled = count = 0
    for step in range(len(ring)):
        at, after = (outer + step) % len(ring), (outer + step + 1) % len(ring)
        if (sides[at] > 0) != (sides[after] > 0):
            share = sides[at] / (sides[at] - sides[after])
            for axis in range(2):
                points[filled, axis] = ring[at, axis] + share * (ring[after, axis] - ring[at, axis])
            crossings[count] = filled
            filled, count = filled + 1, count + 1
        if sides[after] > 0:
            points[filled, 0], points[filled, 1] = ring[after, 0], ring[after, 1]
            filled += 1
    return (ring, crossings[:0]) if filled and not is_cut else (points[:filled], crossings[:count])


def _split(ring: Floats, a: float, b: float, c: float) -> list[Floats]:
    """Cut a polygon by a line. Taken in their order along the line, its crossings pair up as the new edges."""
    points, places = _crossed(ring, a, b, c)
    if len(places) <= 2:
        return [points] if len(points) else []
    crossings = points[places]
    pairs = np.argsort(crossings @ (-b, a), kind="stable").reshape(-1, 2).tolist()
    across = {pair[end]: pair[1 - end] for pair in pairs for end in (0, 1)}
    rings, waiting = [], set(range(0, len(crossings), 2))
    while waiting:
        at, chains = min(waiting), []
        while (entry := at - at % 2) in waiting:
            waiting.remove(entry)
            chain = points[places[entry] : places[entry + 1] + 1]
            chains.append(chain if at == entry else chain[::-1])
            at = across[at ^ 1]
        rings.append(np.concatenate(chains))
    return rings
