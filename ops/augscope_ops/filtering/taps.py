"""A filter as a list of the neighbours that it reads. Both devices add them up in this order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._values import real_type

_NEGLIGIBLE = 1e-9
_MOST_FIXED_TAPS = 255


class Taps(NamedTuple):
    """Each neighbour's offset in rows and columns, and its weight."""

    offsets: NDArray[np.int64]
    weights: NDArray[np.float64]

    @classmethod
    def of(cls, weights: Mapping[tuple[int, int], float]) -> Taps:
        """Keep the offsets that have any weight, and scale the weights to a sum of 1."""
        kept = {offset: weight for offset, weight in weights.items() if weight > _NEGLIGIBLE}
        return cls(np.array(list(kept), np.int64), np.array(list(kept.values())) / sum(kept.values()))

    @property
    def reach(self) -> list[int]:
        """How many rows and columns away the farthest neighbours are."""
        return list(np.abs(self.offsets).max(axis=0).tolist())

    def weights_as(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The weights for sums of that type. In fixed point they are 65536ths, rounded so that they still add up."""
        if dtype.kind == "f":
            return self.weights.astype(dtype)
        return np.diff(np.rint(np.cumsum(self.weights) * 65536), prepend=0).clip(0, 65535).astype(dtype)


def sum_type(image: np.dtype[Any], first: Taps, across: Taps) -> np.dtype[Any]:
    """What an image is filtered in. Bytes take half the time in fixed point, as 256ths in 16 bits.

    Each tap then drops less than a 256th, and `rounding` gives half of that back. With too many taps, the rest could
    change a flat area.
    """
    is_fixed = image == np.uint8 and len(first.weights) + len(across.weights) <= _MOST_FIXED_TAPS
    return np.dtype(np.uint16 if is_fixed else real_type(image))


def rounding(first: Taps, across: Taps) -> int:
    """What is added to a sum in fixed point before its fraction is cut off."""
    return 128 + (len(first.weights) + len(across.weights) - 1) // 2
