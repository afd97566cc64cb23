"""Boxes, ellipses and rotated boxes as polygons: flat lists ``[x1, y1, x2, y2, ...]``."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# A multiple of four, so that an upright ellipse reaches the sides of its box.
_ELLIPSE_POINTS = 64


def bounds_of(ring: Sequence[float]) -> tuple[float, float, float, float]:
    """Return the ``xyxy`` box around a polygon."""
    if not math.isfinite(sum(ring)):
        raise ValueError("a point needs finite numbers")
    return min(ring[0::2]), min(ring[1::2]), max(ring[0::2]), max(ring[1::2])


def centred(x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
    """Return the ``xyxy`` box with this centre and size."""
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def rectangle(box: Sequence[float], degrees: float = 0, about: Sequence[float] | None = None) -> list[float]:
    """Return the corners of an ``xyxy`` box, turned clockwise about a point, which by default is its centre."""
    x1, y1, x2, y2 = box
    return _turned([x1, y1, x2, y1, x2, y2, x1, y2], degrees, about or ((x1 + x2) / 2, (y1 + y2) / 2))


def ellipse(x: float, y: float, across: float, down: float, degrees: float = 0) -> list[float]:
    """Return points around an ellipse with this centre and these radii, turned clockwise."""
    angles = [step * math.tau / _ELLIPSE_POINTS for step in range(_ELLIPSE_POINTS)]
    return _turned([v for a in angles for v in (x + across * math.cos(a), y + down * math.sin(a))], degrees, (x, y))


def with_holes(outline: list[float], holes: Sequence[list[float]]) -> list[float]:
    """Return one polygon that leaves out the holes: it reaches each by a slit of no width, and goes round it."""
    ring = np.reshape(outline, (-1, 2))
    detours = []
    for hole in (np.reshape(each, (-1, 2)) for each in holes):
        if _signed_area(hole) * _signed_area(ring) > 0:
            hole = hole[::-1]
        nearest = int(np.linalg.norm(ring - hole[0], axis=1).argmin())
        detours.append((nearest, np.concatenate([ring[nearest : nearest + 1], hole, hole[:1]])))
    pieces = []
    start = 0
    for nearest, detour in sorted(detours, key=lambda each: each[0]):
        pieces += [ring[start:nearest], detour]
        start = nearest
    return np.concatenate([*pieces, ring[start:]]).ravel().tolist()


def _signed_area(points: NDArray[np.float64]) -> float:
    x, y = points.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _turned(ring: list[float], degrees: float, about: Sequence[float]) -> list[float]:
    if not degrees:
        return ring
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = ((x - about[0], y - about[1]) for x, y in zip(ring[0::2], ring[1::2], strict=True))
    return [v for dx, dy in offsets for v in (about[0] + dx * cos - dy * sin, about[1] + dx * sin + dy * cos)]
