"""Boxes, ellipses and rotated boxes as polygons: flat lists ``[x1, y1, x2, y2, ...]``."""

from __future__ import annotations

import math
from collections.abc import Sequence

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


def _turned(ring: list[float], degrees: float, about: Sequence[float]) -> list[float]:
    if not degrees:
        return ring
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = ((x - about[0], y - about[1]) for x, y in zip(ring[0::2], ring[1::2], strict=True))
    return [v for dx, dy in offsets for v in (about[0] + dx * cos - dy * sin, about[1] + dx * sin + dy * cos)]
