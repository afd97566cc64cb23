"""Many objects' polygons in flat arrays, and the pixels that they cover."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope_ops.compiling import jit

_Points = NDArray[np.float64]
_Integers = NDArray[np.int64]

_FINE = 5
"""COCO rounds corners and edges to this many steps a pixel."""


class FlatRings(NamedTuple):
    """Object k has the rings from ``firsts[k]`` on, and ring r the `vertices` from ``ends[r]`` on."""

    firsts: _Integers
    ends: _Integers
    vertices: NDArray[np.float64]

    @classmethod
    def of(cls, objects: Sequence[Sequence[_Points]]) -> FlatRings:
        """Put each object's rings one after another."""
        rings = [ring for own in objects for ring in own]
        firsts = np.cumsum([0, *map(len, objects)])
        ends = np.cumsum([0, *map(len, rings)])
        return cls(firsts, ends, np.concatenate([np.zeros((0, 2)), *rings]))

    @classmethod
    def unpacked(cls, objects: Sequence[bytes], scale: tuple[int, int]) -> FlatRings:
        """Read each object's float32 points, in which a point that is not finite ends a ring. `scale` is for x, y."""
        points = np.frombuffer(b"".join(objects), np.float32)
        return cls(*_unpacked(points, np.fromiter(map(len, objects), np.int64, len(objects)), *scale))

    def rings(self) -> list[_Points]:
        """Return the rings of all objects."""
        ends = self.ends.tolist()
        return [self.vertices[ends[at] : ends[at + 1]] for at in range(len(ends) - 1)]

    def bring_near(self, height: int, width: int) -> float:
        """Bring all points within an image's own size of it, in place, and return the longest outline's length."""
        return float(_brought_near(*self, height, width))

    def window(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """Return the ``xyxy`` of the pixels of an image that the rings can cover."""
        return _window(self.vertices, 0, 0, size[1], size[0]) if len(self.vertices) else (0, 0, 0, 0)

    def paint(self, canvas: NDArray[Any], values: _Integers, left: int = 0, top: int = 0) -> None:
        """Give each object's pixels its value, later objects over earlier ones. They are those of COCO's own tools.

        `canvas` is the window of the image whose first pixel is at `left`, `top`.
        """
        _paint(canvas, left, top, values, *self)


@jit()
def _unpacked(
    numbers: NDArray[np.float32], sizes: _Integers, scale_x: int, scale_y: int
) -> tuple[_Integers, _Integers, NDArray[np.float64]]:
    firsts, ends = np.zeros(len(sizes) + 1, np.int64), np.zeros(len(numbers) // 8 + 1, np.int64)
    vertices = np.empty((len(numbers) // 2, 2))
    read = filled = rings = 0
    for number in range(len(sizes)):
        for _ in range(sizes[number] // 8):
            # Rounding gives back the decimals that the file had before they became float32.
            x = np.rint(np.float64(numbers[read]) * scale_x * 1000) / 1000
            y = np.rint(np.float64(numbers[read + 1]) * scale_y * 1000) / 1000
            read += 2
            if math.isfinite(x) and math.isfinite(y):
                vertices[filled, 0], vertices[filled, 1] = x, y
                filled += 1
            elif filled - ends[rings] >= 3:
                rings += 1
                ends[rings] = filled
            else:
                filled = ends[rings]
        filled = ends[rings]
        firsts[number + 1] = rings
    return firsts, ends[: rings + 1], vertices[:filled]


@jit()
def _brought_near(firsts: _Integers, ends: _Integers, vertices: NDArray[np.float64], height: int, width: int) -> float:
    for at in range(len(vertices)):
        vertices[at, 0] = min(max(vertices[at, 0], -width), 2 * width)
        vertices[at, 1] = min(max(vertices[at, 1], -height), 2 * height)
    longest = 0.0
    for number in range(len(firsts) - 1):
        length = 0.0
        for ring in range(firsts[number], firsts[number + 1]):
            before = ends[ring + 1] - 1
            for at in range(ends[ring], ends[ring + 1]):
                length += abs(vertices[at, 0] - vertices[before, 0]) + abs(vertices[at, 1] - vertices[before, 1])
                before = at
        longest = max(longest, length)
    return longest


@jit()
def _fine(place: float) -> int:
    return int(_FINE * place + 0.5)


@jit()
def _pixel_from(step: int) -> int:
    """The first pixel whose centre is not before a fine step."""
    return (step + _FINE // 2) // _FINE


@jit(error_model="numpy")
def _step_at(centre: int, x0: int, y0: int, x1: int, y1: int) -> int:
    """The fine row in which an edge passes from the fine column `centre` to the next."""
    if abs(x1 - x0) >= abs(y1 - y0):
        if x0 > x1:
            x0, y0, x1, y1 = x1, y1, x0, y0
        slope = (y1 - y0) / (x1 - x0)
        return min(int(y0 + slope * (centre - x0) + 0.5), int(y0 + slope * (centre + 1 - x0) + 0.5))
    if y0 > y1:
        x0, y0, x1, y1 = x1, y1, x0, y0
    slope = (x1 - x0) / (y1 - y0)
    # The division is right but for rounding, so the walk down the edge starts just short of its answer.
    down = max(int((centre + 0.5 - x0) / slope) - 1, 0)
    while down + 1 < y1 - y0 and (int(x0 + slope * (down + 1) + 0.5) <= centre) == (slope > 0):
        down += 1
    return y0 + down


@jit(_nrt=False)
def _paint_ring(
    canvas: NDArray[Any], left: int, top: int, value: int, ring: _Points, scratch: NDArray[np.uint8]
) -> None:
    """Mark where each column's centre crosses an edge. Down a column, those marks enter and leave the ring in turn."""
    x1, y1, x2, y2 = _window(ring, left, top, canvas.shape[1], canvas.shape[0])
    width = x2 - x1
    for at in range(width * (y2 - y1 + 1)):
        scratch[at] = 0
    before_x, before_y = _fine(ring[-1, 0]), _fine(ring[-1, 1])
    for at in range(len(ring)):
        x, y = _fine(ring[at, 0]), _fine(ring[at, 1])
        for column in range(max(_pixel_from(min(x, before_x)), x1), min(_pixel_from(max(x, before_x)), x2)):
            row = _pixel_from(_step_at(column * _FINE + _FINE // 2, before_x, before_y, x, y))
            scratch[(min(max(row, y1), y2) - y1) * width + column - x1] ^= 1
        before_x, before_y = x, y
    for row in range(y2 - y1):
        inside, below = scratch[row * width : (row + 1) * width], scratch[(row + 1) * width : (row + 2) * width]
        pixels = canvas[y1 - top + row, x1 - left : x2 - left]
        for column in range(width):
            pixels[column] = value if inside[column] else pixels[column]
            below[column] ^= inside[column]


@jit(_nrt=False)
def _window(ring: _Points, left: int, top: int, width: int, height: int) -> tuple[int, int, int, int]:
    """The ``xyxy`` of the pixels of a canvas that a ring can cover."""
    low_x, low_y, high_x, high_y = ring[0, 0], ring[0, 1], ring[0, 0], ring[0, 1]
    for at in range(len(ring)):
        low_x, high_x = min(low_x, ring[at, 0]), max(high_x, ring[at, 0])
        low_y, high_y = min(low_y, ring[at, 1]), max(high_y, ring[at, 1])
    x1, y1 = max(_pixel_from(_fine(low_x)), left), max(_pixel_from(_fine(low_y)), top)
    x2, y2 = min(_pixel_from(_fine(high_x)), left + width), min(_pixel_from(_fine(high_y)), top + height)
    return x1, y1, max(x1, x2), max(y1, y2)


@jit()
def _paint(
    canvas: NDArray[Any],
    left: int,
    top: int,
    values: _Integers,
    firsts: _Integers,
    ends: _Integers,
    vertices: NDArray[np.float64],
) -> None:
    scratch = np.empty((canvas.shape[0] + 1) * canvas.shape[1], np.uint8)
    for number in range(len(values)):
        for ring in range(firsts[number], firsts[number + 1]):
            _paint_ring(canvas, left, top, values[number], vertices[ends[ring] : ends[ring + 1]], scratch)
