"""Running totals that can be merged in any order, and do not grow with the dataset (but for what scores a model)."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augscope.core.findings import Finding
from augscope.plan.polygons import Integers
from augscope.statistics.counting.kernels import add_at
from augscope.statistics.counting.sizes import Sizes
from augscope.statistics.counting.worst import WORST_DRAWS, DrawScore, Worst, worst_of
from augscope.statistics.intervals import GROUPS, SCOPES, Over
from augscope.statistics.scoring.precision import Precision

MEAN_COLUMNS = ("count", "total")

MOST_EXAMPLES = 64


class Place(NamedTuple):
    """Where a draw's values go: to the group of its number, and to that of its image's `position` among the counted."""

    position: int
    draw: int = 0


class Table:
    """Sums of one kind, with a row for each class and one, under None, for all.

    Attributes
    ----------
    columns : tuple of str
    sums : int (rows, 2, GROUPS, columns)
        By group of draws, and again by group of images.
    pictures : int (rows,)
        How many images have such objects of their own, where that is counted.
    """

    def __init__(self, columns: tuple[str, ...]) -> None:
        self.columns = columns
        self.names: dict[str | None, int] = {None: 0}
        self.sums = np.zeros((1, 2, GROUPS, len(columns)), np.int64)
        self.pictures = np.zeros(1, np.int64)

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

    def add_draw(self, place: Place, names: Sequence[str | None], values: ArrayLike) -> None:
        """Add one draw's values to the rows of some names: a row of values for each, or one for them all."""
        every = np.broadcast_to(np.asarray(values, np.float64), (len(names), len(self.columns))).copy()
        self.add(names, np.arange(len(names)), np.full(len(names), place.draw % GROUPS), place.position, every)

    def of(self, names: Sequence[str | None], values: Integers) -> Integers:
        """Pick some names' rows from values that have one for each row. Those of a name that is not here are 0."""
        rows = np.array([self.names.get(name, -1) for name in names], np.int64)
        found = values[rows]
        found[rows < 0] = 0
        return found

    def merge(self, other: Table) -> None:
        """Add another table's sums."""
        rows = self.rows(list(other.names))
        self.sums[rows] += other.sums[: len(rows)]
        self.pictures[rows] += other.pictures[: len(rows)]


@dataclass(eq=False)
class Matches:
    """The rows that average precision needs, of the types `DETECTION` and `OBJECT`."""

    detections: list[NDArray[Any]] = field(default_factory=list)
    objects: list[NDArray[Any]] = field(default_factory=list)


@dataclass(eq=False)
class Tally:
    """What some draws of one recipe add up to.

    Attributes
    ----------
    share_of_worst : int
        How many of the worst draws may come from one image.
    tables : dict
        The sums, under the names that formulas use.
    sizes : Sizes
        Those of the objects in the results.
    counts : dict
        Histograms, heat maps, and plain counts.
    worst : dict
        Draws among which are the worst, for each metric and class.
    matches, precisions : dict
        What average precision needs, and once the tally is closed the precision itself. `classes` names their labels.
    examples : dict
        For each class, the first few samples that have it.
    images, draws : int
        How many images were to be counted, and how many draws of each. `close` sets them.
    """

    share_of_worst: int = 2
    tables: dict[str, Table] = field(default_factory=dict)
    sizes: Sizes = field(default_factory=Sizes)
    counts: dict[Hashable, Any] = field(default_factory=dict)
    worst: dict[tuple[str, str | None], list[Worst]] = field(default_factory=dict)
    matches: dict[str, Matches] = field(default_factory=dict)
    precisions: dict[str, Precision] = field(default_factory=dict)
    classes: dict[int, str] = field(default_factory=dict)
    scores: list[DrawScore] = field(default_factory=list)
    examples: dict[str, list[int]] = field(default_factory=dict)
    findings: dict[Finding, None] = field(default_factory=dict)
    images: int = 0
    draws: int = 0

    def table(self, name: str, columns: tuple[str, ...] = MEAN_COLUMNS) -> Table:
        """Return a table to add to."""
        if name not in self.tables:
            self.tables[name] = Table(columns)
        return self.tables[name]

    def add_count(self, key: Hashable, count: Any) -> None:
        """Add to a number or an array."""
        self.counts[key] = self.counts.get(key, 0) + count

    def counter(self, key: Hashable, *shape: int) -> Integers:
        """Return an array to count in."""
        if key not in self.counts:
            self.counts[key] = np.zeros(shape, np.int64)
        return self.counts[key]

    def add_findings(self, findings: Iterable[Finding]) -> None:
        """Keep those findings that are new."""
        self.findings.update(dict.fromkeys(findings))

    def add_examples(self, name: str, indices: Sequence[int]) -> None:
        """Note further samples that have a class."""
        known = self.examples.setdefault(name, [])
        known += indices[: MOST_EXAMPLES - len(known)]

    def add_worst(self, class_name: str | None, *draws: Worst) -> None:
        """Note draws that harm one class, or with None all."""
        for one in draws:
            known = self.worst.setdefault((one.key, class_name), [])
            known.append(one)
            if len(known) > 3 * WORST_DRAWS:
                known[:] = worst_of(known, self.share_of_worst)

    def merge(self, other: Tally) -> None:
        """Take over another tally's totals; it must not be used afterwards."""
        for name, table in other.tables.items():
            self.table(name, table.columns).merge(table)
        self.sizes.merge(other.sizes)
        for key, count in other.counts.items():
            self.add_count(key, count)
        for (_, class_name), draws in other.worst.items():
            self.add_worst(class_name, *draws)
        for name, theirs in other.matches.items():
            ours = self.matches.setdefault(name, Matches())
            ours.detections += theirs.detections
            ours.objects += theirs.objects
        for name, indices in other.examples.items():
            self.add_examples(name, indices)
        self.classes |= other.classes
        self.scores += other.scores
        self.findings |= other.findings

    def forget_classes(self) -> None:
        """Keep only the sums of all classes together."""
        for table in self.tables.values():
            table.names = {None: 0}

    def close(self, images: int, draws: int) -> None:
        """End the counting, and rank the detections."""
        self.images = images
        self.draws = draws
        while self.matches:
            name, rows = self.matches.popitem()
            detections, objects = np.concatenate(rows.detections), np.concatenate(rows.objects)
            self.precisions[name] = Precision.of(detections, objects, self.groups("draws"), self.groups("pictures"))

    def groups(self, over: Over) -> int:
        """How many groups of draws, or of images, are in use."""
        return min(self.draws if over == "draws" else self.images, GROUPS)

    def sums(self, table: str, names: Sequence[str | None], column: str, over: Over) -> Integers:
        """Return a column for some classes, or with None for all, in each group that is in use."""
        found = self.tables.get(table)
        if found is None:
            return np.zeros((len(names), self.groups(over)), np.int64)
        return found.of(names, found.sums[:, SCOPES.index(over), : self.groups(over), found.columns.index(column)])
