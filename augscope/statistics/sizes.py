"""The sizes of objects, kept so that medians follow and the memory does not grow with their number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.statistics.intervals import Jackknife, Over

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

OCTAVES = 2.0 ** np.arange(2, 11)
"""The sizes in pixels below which objects are counted by group too."""

DROPPED_BITS, FIRST_BIN, BINS = 15, 127 << 8, 14 << 8
"""A size's bin is its float32, rounded to 8 bits of fraction: from 1 to 16,384 pixels, it is off by at most 0.2%."""

_BIN_SIZES = ((FIRST_BIN + np.arange(BINS, dtype=np.int32)) << DROPPED_BITS).view(np.float32).astype(np.float64)
_MOST_EXACT = 20_000


class Sizes:
    """The square roots of boxes' areas, by class: `counts` in fine bins, and the values while they are few."""

    def __init__(self) -> None:
        self.counts: dict[str, NDArray[np.uint32]] = {}
        self._total = 0
        self._exact: list[tuple[Sequence[str], Integers, Floats]] = []

    def add(self, names: Sequence[str], counts: NDArray[np.uint32], classes: Integers, sizes: Floats) -> None:
        """Add (classes, BINS) counts, and the sizes that they are of, each with its place in `names`."""
        for name, row in zip(names, counts, strict=True):
            self._count(name, row)
        self._keep(len(sizes), [(names, classes.copy(), sizes.copy())] if len(sizes) <= _MOST_EXACT else [])

    def merge(self, other: Sizes) -> None:
        """Take over another's sizes."""
        for name, row in other.counts.items():
            self._count(name, row)
        self._keep(other._total, other._exact)

    def _count(self, name: str, row: NDArray[np.uint32]) -> None:
        if name in self.counts:
            self.counts[name] += row
        else:
            self.counts[name] = row.copy()

    def _keep(self, total: int, exact: list[tuple[Sequence[str], Integers, Floats]]) -> None:
        self._total += total
        self._exact += exact if total else []
        if self._total > _MOST_EXACT:
            self._exact = []

    def of(self, name: str | None) -> tuple[Floats, Integers]:
        """Return one class's distinct sizes, or those of all, rising, and how often each occurs."""
        if self._exact:
            found = [
                sizes if name is None else sizes[np.array([each == name for each in names])[classes]]
                for names, classes, sizes in self._exact
            ]
            return np.unique(np.concatenate(found), return_counts=True)
        counts: Any = sum((row for each, row in self.counts.items() if name in (None, each)), np.zeros(BINS, np.int64))
        return _BIN_SIZES[counts > 0], counts[counts > 0]

    def median(self, name: str | None, below: Integers, totals: Integers, trials: int, over: Over) -> Jackknife:
        """Return the median, and what it becomes with each group left out.

        `below` counts each group's objects under each of `OCTAVES`. Leaving a group out shifts the share of objects
        under the median, and the quantiles tell how far that moves it (Woodruff's method).
        """
        sizes, counts = self.of(name)
        if not len(sizes):
            return Jackknife(np.nan, np.full(len(totals), np.nan), 0, trials, over)
        running = counts.cumsum()
        value = sizes[running.searchsorted([(running[-1] - 1) // 2, running[-1] // 2], "right")].mean()
        edges = np.column_stack([np.zeros_like(totals), below, totals])
        under = np.array([np.interp(totals.sum() / 2, edges.sum(0), group) for group in edges])
        shifts = Jackknife.ratio(under, totals, trials, over)
        middles = (running - counts / 2) / running[-1]
        without = np.interp(1 - shifts.without, middles, sizes) - np.interp(0.5, middles, sizes) + value
        return Jackknife(float(value), without, shifts.groups, trials, over)
