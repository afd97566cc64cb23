"""The exact overlap of quadrilaterals, and the Numba kernels that suppress by it. suppression.cu follows the rule.

Under each edge lies a trapezoid, and a polygon is the signed sum of those of its edges. So the area that two polygons
share is, but for its sign, half the signed sum of the areas between each edge of one and each edge of the other. Unlike
clipping, this has no special case for edges that coincide or corners that touch.
"""

from typing import Any

from numpy import float32, float64, int32

from .._jit import kernel, subroutine
from .compiled import KEPT, OVER_LIMIT
from .grid import filed_box, find_runs
from .rules import LOW_WORD, NEGLIGIBLE, ZERO, Vector, greater, inlined, lesser

NOISE = 1e-13
"""A sum that is this small against its terms is 0, but for rounding."""


@inlined
def _turn(quad: Vector, corner: int) -> float:
    before, after = (corner + 3) & 3, (corner + 1) & 3
    x, y = quad[corner, 0], quad[corner, 1]
    return (x - quad[before, 0]) * (quad[after, 1] - y) - (y - quad[before, 1]) * (quad[after, 0] - x)


@kernel
def prepare(corners: Vector, quads: Vector, areas: Vector, bounds: Vector) -> None:
    """Widen the corners, untwist those whose edges cross, and find each area and upright box."""
    for i in range(len(corners)):
        quad = quads[i]
        for axis in range(2):
            for corner in range(4):
                quad[corner, axis] = corners[i, corner, axis] if abs(corners[i, corner, axis]) >= NEGLIGIBLE else ZERO
            a, b, c, d = quad[0, axis], quad[1, axis], quad[2, axis], quad[3, axis]
            bounds[i, axis], bounds[i, axis + 2] = min(a, b, c, d), max(a, b, c, d)
        if _turn(quad, 0) * _turn(quad, 2) < 0 and _turn(quad, 1) * _turn(quad, 3) < 0:
            first = 1 if _turn(quad, 0) * _turn(quad, 1) < 0 else 2
            for axis in range(2):
                quad[first, axis], quad[first + 1, axis] = quad[first + 1, axis], quad[first, axis]
        rising = (quad[2, 0] - quad[0, 0]) * (quad[3, 1] - quad[1, 1])
        areas[i] = abs(rising - (quad[2, 1] - quad[0, 1]) * (quad[3, 0] - quad[1, 0])) * 0.5


@subroutine
def _overlap(a: Vector, b: Vector, area_a: float, area_b: float) -> float32:
    total = size = 0.0
    for i in range(4):
        ax, ay, ax2, ay2 = a[i, 0], a[i, 1], a[(i + 1) & 3, 0], a[(i + 1) & 3, 1]
        for j in range(4):
            bx, by, bx2, by2 = b[j, 0], b[j, 1], b[(j + 1) & 3, 0], b[(j + 1) & 3, 1]
            left, right = greater(lesser(ax, ax2), lesser(bx, bx2)), lesser(greater(ax, ax2), greater(bx, bx2))
            if left < right:
                slope_a, slope_b = (ay2 - ay) / (ax2 - ax), (by2 - by) / (bx2 - bx)
                near = (ay - by) + ((left - ax) * slope_a - (left - bx) * slope_b)
                far = (ay - by) + ((right - ax) * slope_a - (right - bx) * slope_b)
                gap = abs(near) + abs(far)
                between = (right - left) * ((near * near + far * far) / gap if near * far < 0 else gap)
                total += between if (ax < ax2) == (bx < bx2) else -between
                size += between
    shared = lesser(abs(total) * 0.25, lesser(area_a, area_b))
    overlap = shared / ((area_a + area_b) - shared)
    return float32(overlap) if shared > NOISE * size and overlap > NEGLIGIBLE else ZERO


@kernel
def compare_quads(a: tuple[Any, ...], b: tuple[Any, ...], overlaps: Vector) -> None:
    """Fill in the IoU of each of `a` with each of `b`, which are results of `prepare`."""
    for i in range(overlaps.shape[0]):
        for j in range(overlaps.shape[1]):
            meet = a[2][i, 0] < b[2][j, 2] and b[2][j, 0] < a[2][i, 2]
            meet = meet and a[2][i, 1] < b[2][j, 3] and b[2][j, 1] < a[2][i, 3]
            overlaps[i, j] = _overlap(a[0][i], b[0][j], a[1][i], b[1][j]) if meet else ZERO


@kernel
def suppress_quads(
    grid: tuple[Any, ...],
    runs: Vector,
    keys: Vector,
    filed: Vector,
    quads: Vector,
    areas: Vector,
    threshold: float32,
    causes: Vector,
    kept: Vector,
) -> int:
    """Like `suppress_boxes`. The grid holds the upright boxes around the quads, and `filed` each slot's index."""
    corners, classes, slots = grid[0], grid[1], grid[2]
    count = 0
    for k in range(keys.size):
        i = int32(keys[k] & LOW_WORD)
        slot = slots[i]
        if count == kept.size or causes[slot] != OVER_LIMIT:
            continue
        causes[slot], kept[count] = KEPT, i
        count += 1
        a = filed_box(corners, slot)
        for run in range(find_runs(grid, slot, runs)):
            for j in range(runs[run, 0], runs[run, 1]):
                b = filed_box(corners, j)
                width = float64(lesser(a[2], b[2])) - greater(a[0], b[0])
                height = float64(lesser(a[3], b[3])) - greater(a[1], b[1])
                if (causes[j] == OVER_LIMIT) & (classes[j] == classes[slot]) & (width > 0) & (height > 0):
                    own, other = areas[i], areas[filed[j]]
                    at_most = lesser(width * height, lesser(own, other))
                    could = at_most * 1.0001 > threshold * (own + other - at_most)
                    if could and _overlap(quads[i], quads[filed[j]], own, other) > threshold:
                        causes[j] = i
    return count
