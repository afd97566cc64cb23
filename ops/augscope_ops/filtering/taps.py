"""A filter as a list of the neighbours that it reads. Both devices add them up in this order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_NEGLIGIBLE = 1e-9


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
