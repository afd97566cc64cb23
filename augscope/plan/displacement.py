"""A smooth displacement of an image's pixels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augscope.plan.polygons import Floats, kernel


@dataclass(frozen=True, eq=False)
class Displacement:
    """The result at p shows what lay at p + d(p). The slope of d must stay below 1, so that nothing folds.

    Attributes
    ----------
    lattice : float32 (rows, columns, 2), or (slices, rows, columns, 3)
        d as x, y and z, at the centre of every `spacing`-th pixel. It is linear between those.
    spacing : tuple of int
        One for each axis of the lattice.
    """

    lattice: NDArray[np.float32]
    spacing: tuple[int, ...]

    @property
    def is_flat(self) -> bool:
        """Whether it moves all frames alike, each within itself."""
        return self.lattice.ndim == 3

    @property
    def middle_slice(self) -> Displacement:
        """Its part within the middle slice, for what has no slices."""
        if self.is_flat:
            return self
        return Displacement(np.ascontiguousarray(self.lattice[len(self.lattice) // 2, ..., :2]), self.spacing[1:])

    def sources(self, points: Floats) -> Floats:
        """Return where the points of the result come from. Points are rows of x, y, and in a volume z."""
        return _sources(np.ascontiguousarray(points, np.float64), *self._as_volume())

    def moved(self, points: Floats) -> Floats:
        """Return where points go."""
        return _targets(np.ascontiguousarray(points, np.float64), *self._as_volume())

    def _as_volume(self) -> tuple[NDArray[np.float32], Floats]:
        lattice = self.lattice[None] if self.is_flat else self.lattice
        return lattice, np.array((1, *self.spacing)[-3:], np.float64)


@kernel
def _cell(place: float, spacing: float, count: int) -> tuple[int, int, float]:
    """The nodes before and after a place, and how far it lies from the first to the second."""
    position = min((place - 0.5) / spacing, count - 1.0) if place > 0.5 else 0.0
    before = int(position)
    return before, min(before + 1, count - 1), position - before


@kernel
def _shift(lattice: NDArray[np.float32], spacing: Floats, point: Floats, shift: Floats) -> None:
    """Write d at a point into `shift`."""
    front, back, deep = _cell(point[2] if len(point) > 2 else 0.0, spacing[0], lattice.shape[0])
    top, bottom, down = _cell(point[1], spacing[1], lattice.shape[1])
    left, right, across = _cell(point[0], spacing[2], lattice.shape[2])
    for axis in range(len(point)):
        shift[axis] = 0.0
        for z, weight in ((front, 1 - deep), (back, deep)):
            if weight:
                upper = lattice[z, top, left, axis] * (1 - across) + lattice[z, top, right, axis] * across
                lower = lattice[z, bottom, left, axis] * (1 - across) + lattice[z, bottom, right, axis] * across
                shift[axis] += weight * (upper * (1 - down) + lower * down)


@kernel
def _sources(points: Floats, lattice: NDArray[np.float32], spacing: Floats) -> Floats:
    result = np.empty_like(points)
    for at in range(len(points)):
        _shift(lattice, spacing, points[at], result[at])
        for axis in range(points.shape[1]):
            result[at, axis] += points[at, axis]
    return result


@kernel
def _targets(points: Floats, lattice: NDArray[np.float32], spacing: Floats) -> Floats:
    """Solve q + d(q) = p by repeating q = p - d(q), which converges because the slope of d is below 1."""
    result, shift = points.copy(), np.empty(points.shape[1])
    for at in range(len(points)):
        target = result[at]
        for _ in range(200):
            _shift(lattice, spacing, target, shift)
            change = 0.0
            for axis in range(len(target)):
                better = points[at, axis] - shift[axis]
                change = max(change, abs(better - target[axis]))
                target[axis] = better
            if change < 1e-4:
                break
    return result
