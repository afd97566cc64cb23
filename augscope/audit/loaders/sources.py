"""Finding which of the probed samples show in a draw, where, and how strongly.

Each sample has a code: the runs in which its whole probe is exchanged. No two pairs of codes have the same sum, so the
two samples of a blend can be told too.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit.label_reading import closed
from augscope.audit.reading import FloatPlane, PixelFlags, grown, peak

_GRID = 4000
"""About how many pixels tell the samples' weights."""


@cache
def codes_for(samples: int) -> NDArray[np.float32]:
    """Return a row of ones and zeros for each sample, with a column for each run."""
    if samples <= 7:
        return np.eye(samples, dtype=np.float32)
    for runs in count(7):
        words = [sum(3**place for place in places) for places in combinations(range(runs), 3)]
        for attempt in range(40):
            if (
                len(chosen := _without_equal_sums(np.random.default_rng(attempt).permutation(words).tolist()))
                >= samples
            ):
                return (np.array(chosen[:samples])[:, None] // 3 ** np.arange(runs) % 3).astype(np.float32)
    raise AssertionError("there are always more runs")


def _without_equal_sums(words: Sequence[int]) -> list[int]:
    chosen: list[int] = []
    sums: set[int] = set()
    for word in words:
        new = {word + other for other in (*chosen, word)}
        if sums.isdisjoint(new):
            chosen.append(word)
            sums |= new
    return chosen


@dataclass(frozen=True, eq=False)
class DrawSources:
    """The samples in one draw, by their numbers.

    Attributes
    ----------
    weights : dict
        Each one's share of what came from any of them, the largest first.
    alone : dict
        Where each one shows with no other.
    strength : array
        How much each pixel changes when its probe is exchanged.
    blended, void : float
        The shares of the draw that are a blend of two, and that came from none.
    """

    weights: dict[int, float]
    alone: dict[int, PixelFlags]
    strength: FloatPlane
    blended: float
    void: float

    @classmethod
    def of(cls, changes: Sequence[FloatPlane], strength: FloatPlane, codes: NDArray[np.float32]) -> DrawSources:
        """Decode the signed change that each run made."""
        vectors = np.nan_to_num(np.stack(changes).reshape(len(changes), -1))
        is_shown = (strength > 0.15 * peak(strength)).ravel() if strength.any() else np.zeros(strength.size, np.bool_)
        fits = (codes @ vectors) ** 2 / codes.sum(1)[:, None]
        best = fits.argmax(0)
        energy = (vectors**2).sum(0)
        is_clear = is_shown & (np.abs(vectors).max(0) > 0.3 * np.abs(vectors).max())
        is_alone = is_clear & (fits.max(0) > 0.985 * energy)
        mixed = np.flatnonzero(is_clear & ~is_alone)
        blended = len(mixed) / max(int(np.count_nonzero(is_clear)), 1)
        weights = np.zeros(len(codes))
        if blended > 0.4 and len(codes) > 1:
            weights = _blend_weights(vectors[:, mixed[:: len(mixed) // _GRID + 1]], codes) * len(mixed)
            counted = is_alone
        else:
            counted = is_shown & (fits.max(0) > 0.8 * energy) & (energy > 0)
            is_alone = counted
        weights += np.bincount(best[counted], minlength=len(codes))
        weights /= max(weights.sum(), 1e-9)
        order = [number for number in np.argsort(-weights).tolist() if weights[number] > 0.01]
        alone = {number: _filled((is_alone & (best == number)).reshape(strength.shape)) for number in order}
        shares = {number: float(weights[number]) for number in order}
        return cls(shares, alone, closed(strength), blended, 1 - float(is_shown.mean()))


def _filled(flags: PixelFlags) -> PixelFlags:
    return ~grown(~grown(flags, 1), 1)


def _blend_weights(vectors: NDArray[Any], codes: NDArray[np.float32]) -> NDArray[np.float64]:
    """Explain each pixel's changes by the best two codes, and add up the shares that those have."""
    pairs = np.array(list(combinations(range(len(codes)), 2)))
    bases = codes[pairs].transpose(0, 2, 1)
    amounts = np.linalg.pinv(bases) @ vectors
    errors = ((bases @ amounts - vectors) ** 2).sum(1)
    best = errors.argmin(0)
    parts = np.abs(amounts[best, :, np.arange(len(best))])
    parts /= np.maximum(parts.sum(1, keepdims=True), 1e-30)
    return np.bincount(pairs[best].ravel(), parts.ravel(), len(codes)) / len(best)
