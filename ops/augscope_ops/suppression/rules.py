"""How boxes and scores are compared, for Numba kernels. suppression.cu follows this operation for operation.

After a change here, delete the ``*.nbi`` files of this folder: Numba's cache watches only each kernel's own file.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy import float32, int32, int64

from .request import DIOU, IOS

Box = tuple[Any, Any, Any, Any]
Vector = Any  # Numba takes no notice of annotations; an array's type is given where it is made, in cpu.py.

inlined = register_jitable(forceinline=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
"""Like `subroutine`, for loops that can be vectorised only if they call nothing."""

ZERO, HALF, ONE = float32(0), float32(0.5), float32(1)
TINY = np.finfo(float32).tiny
NEGLIGIBLE = float32(2.0**-100)
INFINITE_KEY = 0x7F800000
LOW_WORD = 0xFFFFFFFF
"""The part of a sort key that holds the box's index."""


@inlined
def lesser(a: Any, b: Any) -> Any:
    return a if a < b else b


@inlined
def greater(a: Any, b: Any) -> Any:
    return a if a > b else b


@inlined
def flushed(value: float32) -> float32:
    """A GPU rounds denormal results to zero, so both backends do."""
    return value if value > TINY else ZERO


@inlined
def span(a: float32, b: float32) -> tuple[float32, float32]:
    """Two coordinates in order. Next to nothing becomes 0, so that no difference of two is denormal."""
    a, b = a if abs(a) >= NEGLIGIBLE else ZERO, b if abs(b) >= NEGLIGIBLE else ZERO
    return lesser(a, b), greater(a, b)


@inlined
def read_box(boxes: Vector, i: int) -> Box:
    x1, x2 = span(boxes[i, 0], boxes[i, 2])
    y1, y2 = span(boxes[i, 1], boxes[i, 3])
    return x1, y1, x2, y2


@inlined
def _squared_length(x: float32, y: float32) -> float32:
    return flushed(x * x) + flushed(y * y)


@inlined
def similarity(a: Box, b: Box, metric: int) -> float32:
    width = greater(lesser(a[2], b[2]) - greater(a[0], b[0]), ZERO)
    height = greater(lesser(a[3], b[3]) - greater(a[1], b[1]), ZERO)
    shared = flushed(width * height)
    area_a, area_b = (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
    # Flushing also turns the NaN of 0 / 0 into 0.
    overlap = flushed(shared / (lesser(area_a, area_b) if metric == IOS else (area_a + area_b) - shared))
    if metric != DIOU:
        return overlap
    distance = _squared_length(((a[0] + a[2]) - (b[0] + b[2])) * HALF, ((a[1] + a[3]) - (b[1] + b[3])) * HALF)
    diagonal = _squared_length(greater(a[2], b[2]) - lesser(a[0], b[0]), greater(a[3], b[3]) - lesser(a[1], b[1]))
    difference = overlap - flushed(distance / diagonal)
    return difference if abs(difference) > TINY else ZERO


@inlined
def portable_exp(x: float32) -> float32:
    """exp of x <= 0, to about one unit in the last place. The hosts' and the GPU's own would round differently."""
    clamped = greater(x, float32(-86))
    power = int32(clamped * float32(1.44269504) - HALF)
    r = (clamped - float32(power) * float32(0.693359375)) + float32(power) * float32(2.12194440e-4)
    series = ((r * float32(1 / 5040) + float32(1 / 720)) * r + float32(1 / 120)) * r + float32(1 / 24)
    series = ((series * r + float32(1 / 6)) * r + HALF) * (r * r) + r + ONE
    return series * int32((power + 127) << 23).view(float32) if x > float32(-86) else ZERO


@inlined
def ordered_bits(score: float32) -> Any:
    """`request.ordered_key`, compiled."""
    bits = int64(float32(score).view(int32))
    return bits if bits >= 0 else -(bits & 0x7FFFFFFF)
