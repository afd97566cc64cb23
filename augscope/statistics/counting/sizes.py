"""The sizes of objects, kept so that medians follow and the memory does not grow with their number."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from augscope.plan.polygons import Floats, Integers
from augscope.statistics.intervals import Jackknife, Over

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
        if total:
            self._exact += exact
        if self._total > _MOST_EXACT:
            self._exact = []

    @cached_property
    def _exact_by_class(self) -> dict[str | None, list[float]]:
        """It is first asked for when the counting has ended."""
        found: dict[str | None, list[float]] = defaultdict(list)
        for names, classes, sizes in self._exact:
            for place, size in zip(classes.tolist(), sizes.tolist(), strict=True):
                found[names[place]].append(size)
                found[None].append(size)
        return found

    def of(self, name: str | None) -> tuple[Floats, Integers]:
        """Return one class's distinct sizes, or those of all, rising, and how often each occurs."""
        if self._exact:
            return np.unique(self._exact_by_class.get(name, []), return_counts=True)
        counts = np.zeros(BINS, np.int64)
        for each in self.counts if name is None else self.counts.keys() & {name}:
            counts += self.counts[each]
        filled = np.flatnonzero(counts)
        return _BIN_SIZES[filled], counts[filled]

    def medians(self, names: Sequence[str | None], under: Integers, trials: Integers, over: Over) -> Jackknife:
        """Return some classes' medians, and what they become with each group left out.

        `under` counts by class and group the objects under each of `OCTAVES`, and last all of them. Leaving a group
        out shifts the share of objects under the median, and the quantiles tell how far that moves it (Woodruff's
        method).
        """
        shifts = Jackknife.ratio(_under_median(under), under[..., -1], trials, over)
        values, without = np.full(len(names), np.nan), np.full(shifts.without.shape, np.nan)
        for row, name in enumerate(names):
            sizes, counts = self.of(name)
            if len(sizes):
                running = counts.cumsum()
                total = running[-1]
                lower, upper = running.searchsorted([(total - 1) // 2, total // 2], "right")
                values[row] = (sizes[lower] + sizes[upper]) / 2
                middles = (running - counts / 2) / total
                without[row] = np.interp(1 - shifts.without[row], middles, sizes)
                without[row] += values[row] - np.interp(0.5, middles, sizes)
        return Jackknife(values, without, shifts.groups, trials, over)


def _under_median(under: Integers) -> Floats:
    """How many objects of each class and group lie under the class's median, taking each octave to be evenly filled."""
    edges = np.pad(under, ((0, 0), (0, 0), (1, 0)))
    totals = edges.sum(1)
    half = totals[:, -1] / 2
    octave = (totals[:, 1:-1] <= half[:, None]).sum(1)
    rows = np.arange(len(under))
    start, end = edges[rows, :, octave], edges[rows, :, octave + 1]
    share = (half - start.sum(1)) / np.maximum((end - start).sum(1), 1)
    return start + share[:, None] * (end - start)
