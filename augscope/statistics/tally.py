"""Running totals that can be merged in any order, and do not grow with the dataset (but for the rows that AP needs)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.statistics.intervals import GROUPS
from augscope.statistics.kernels import Integers, add_at
from augscope.statistics.sizes import Sizes

WORST_DRAWS = 12


class Worst(NamedTuple):
    """A harmful draw: ``recipe(dataset[position], draw=draw, dataset=dataset)`` gives it again.

    `value` is the metric `key` for this draw alone, `text` says what happened, and `harm` ranks it.
    """

    name: str
    draw: int
    value: float
    key: str
    position: int
    text: str
    harm: tuple[float, ...]


class Table:
    """Sums of one kind, with a row for each class and one, under None, for all.

    Attributes
    ----------
    sums : int (rows, 2, GROUPS, columns)
        By group of draws, and again by group of images.
    images : int (rows,)
        How many images have such objects of their own, where that is counted.
    """

    def __init__(self, columns: int) -> None:
        self.names: dict[str | None, int] = {None: 0}
        self.sums, self.pictures = np.zeros((1, 2, GROUPS, columns), np.int64), np.zeros(1, np.int64)

    def rows(self, names: Sequence[str | None]) -> Integers:
        """Return the rows of those names, making any that are new. That replaces `sums` and `pictures`."""
        rows = [self.names.setdefault(name, len(self.names)) for name in names]
        if (missing := len(self.names) - len(self.sums)) > 0:
            more = max(missing, len(self.sums) // 2)
            self.sums = np.concatenate([self.sums, np.zeros((more, *self.sums.shape[1:]), np.int64)])
            self.pictures = np.append(self.pictures, np.zeros(more, np.int64))
        return np.array(rows, np.int64)

    def add(self, names: Sequence[str | None], which: Integers, groups: Integers, position: int, values: Any) -> None:
        """Add (N, columns) values of the image at that position, each to row ``names[which]`` and a group of draws."""
        rows = self.rows(names)[which]
        add_at(self.sums, rows, groups, position % GROUPS, np.ascontiguousarray(values, np.float64))

    def merge(self, other: Table) -> None:
        """Add another table's sums."""
        rows = self.rows(list(other.names))
        self.sums[rows] += other.sums[: len(rows)]
        self.pictures[rows] += other.pictures[: len(rows)]


@dataclass(eq=False)
class Tally:
    """What some draws of one recipe add up to.

    Attributes
    ----------
    share_of_worst : int
        How many of the worst draws may come from one image.
    tables : dict
        The sums of each kind.
    sizes : Sizes
        Those of the objects in the results.
    counts : dict
        Histograms, heat maps, and plain counts.
    detections, objects : list of arrays
        The rows that AP needs, and `classes` names their labels.
    """

    share_of_worst: int
    tables: dict[str, Table] = field(default_factory=dict)
    sizes: Sizes = field(default_factory=Sizes)
    counts: dict[Hashable, Any] = field(default_factory=dict)
    worst: dict[str, list[Worst]] = field(default_factory=dict)
    detections: list[NDArray[Any]] = field(default_factory=list)
    objects: list[NDArray[Any]] = field(default_factory=list)
    classes: dict[int, str] = field(default_factory=dict)

    def table(self, kind: str, columns: int) -> Table:
        """Return a table to add to."""
        if kind not in self.tables:
            self.tables[kind] = Table(columns)
        return self.tables[kind]

    def add_count(self, key: Hashable, count: Any) -> None:
        """Add to a number or an array."""
        self.counts[key] = self.counts.get(key, 0) + count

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

    def beside(self, objects: Tally) -> Tally:
        """Return this tally of detections together with one of objects, whose sums are shared and not copied."""
        return replace(
            self,
            tables=objects.tables | self.tables,
            sizes=objects.sizes,
            counts=objects.counts,
            worst=objects.worst | self.worst,
        )

    def merge(self, other: Tally) -> None:
        """Take over another tally's totals; it must not be used afterwards."""
        for kind, table in other.tables.items():
            self.table(kind, table.sums.shape[-1]).merge(table)
        self.sizes.merge(other.sizes)
        for key, count in other.counts.items():
            self.add_count(key, count)
        for name, draws in other.worst.items():
            self.add_worst(name, draws)
        self.detections += other.detections
        self.objects += other.objects
        self.classes |= other.classes
