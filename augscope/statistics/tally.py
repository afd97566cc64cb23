"""Running totals that can be merged in any order, and do not grow with the set (but for the rows that AP needs)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.statistics.figures import Row
from augscope.statistics.intervals import GROUPS
from augscope.statistics.kernels import Integers

WORST_DRAWS = 12


class Worst(NamedTuple):
    """A harmful draw: ``recipe(dataset[position], draw=draw, dataset=dataset)`` gives it again.

    `value` is the figure `key` for this draw alone, `text` says what happened, and `harm` ranks it.
    """

    name: str
    draw: int
    value: float
    key: str
    position: int
    text: str
    harm: tuple[float, ...]


@dataclass(eq=False)
class Tally:
    """What some draws of one recipe add up to.

    Attributes
    ----------
    share_of_worst : int
        How many of the worst draws may come from one picture.
    sums : dict
        For each row, its columns by group of draws and again by group of pictures: (2, GROUPS, columns).
    counts : dict
        Histograms, heat maps, and how many pictures have each row.
    detections, objects : list of arrays
        The rows that AP needs, and `classes` names their labels.
    """

    share_of_worst: int
    sums: dict[Row, Integers] = field(default_factory=dict)
    counts: dict[Hashable, Any] = field(default_factory=dict)
    worst: dict[str, list[Worst]] = field(default_factory=dict)
    detections: list[NDArray[Any]] = field(default_factory=list)
    objects: list[NDArray[Any]] = field(default_factory=list)
    classes: dict[int, str] = field(default_factory=dict)

    def add_sums(self, rows: list[Row], sums: Integers, position: int) -> None:
        """Add (rows, GROUPS, columns) sums, by group of draws, of the picture at that position."""
        both = np.zeros((len(rows), 2, *sums.shape[1:]), np.int64)
        both[:, 0], both[:, 1, position % GROUPS] = sums, sums.sum(1)
        for row, part in zip(rows, both, strict=True):
            _add(self.sums, row, part)

    def add_count(self, key: Hashable, count: Any) -> None:
        """Add to a number or an array, which the tally may keep and change."""
        _add(self.counts, key, count)

    def counter(self, key: Hashable, *shape: int) -> Integers:
        """Return an array to count in."""
        if key not in self.counts:
            self.counts[key] = np.zeros(shape, np.int64)
        return self.counts[key]

    def add_worst(self, key: str, draws: list[Worst]) -> None:
        """Keep the worst of these draws and of those already known."""
        ranked = sorted(self.worst.get(key, []) + draws, key=lambda one: (one.harm, -one.position, -one.draw))
        taken: Counter[int] = Counter()
        self.worst[key] = []
        for one in reversed(ranked):
            taken[one.position] += 1
            if taken[one.position] <= self.share_of_worst and len(self.worst[key]) < WORST_DRAWS:
                self.worst[key].append(one)

    def merge(self, other: Tally) -> None:
        """Take over another tally's totals; it must not be used afterwards."""
        for row, sums in other.sums.items():
            _add(self.sums, row, sums)
        for key, count in other.counts.items():
            _add(self.counts, key, count)
        for name, draws in other.worst.items():
            self.add_worst(name, draws)
        self.detections += other.detections
        self.objects += other.objects
        self.classes |= other.classes


def _add(totals: dict[Any, Any], key: Any, value: Any) -> None:
    if key in totals:
        totals[key] += value
    else:
        totals[key] = value
