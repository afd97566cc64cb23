"""The ways of resizing. Each sums and rounds as OpenCV does on x86, on either device and on any processor."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

import numpy as np


class Method(IntEnum):
    """``resizing.cu`` has the same numbers."""

    NEAREST = 0
    LINEAR = 1
    BLOCKS = 2
    """Each new pixel is the mean of whole old ones."""
    AREAS = 3


def method_for(interpolation: str, old: tuple[int, int], new: tuple[int, int], dtype: np.dtype[Any]) -> Method:
    """Choose the method for two heights and widths."""
    if interpolation == "nearest" or old == new:
        return Method.NEAREST
    if interpolation == "area" and new[0] <= old[0] and new[1] <= old[1]:
        return Method.AREAS if old[0] % new[0] or old[1] % new[1] else Method.BLOCKS
    is_halved = old == (2 * new[0], 2 * new[1])
    return Method.BLOCKS if is_halved and dtype == np.uint8 else Method.LINEAR
