"""Counting what some draws do to objects: the fate of an image's own, and all that the results hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from augscope.core.boxes import area
from augscope.core.metrics import Bins
from augscope.plan import Labels, Original
from augscope.plan.polygons import Flags, Floats, Integers
from augscope.statistics.counting import kernels
from augscope.statistics.counting.kernels import ONE
from augscope.statistics.counting.sizes import OCTAVES
from augscope.statistics.counting.tally import Tally
from augscope.statistics.intervals import GROUPS
from augscope.statistics.metrics import SIZES
from augscope.steps.metrics import counts_for_looseness

OBJECT_COLUMNS = ("count", "lost", "cut", "whole", "dropped", "visible", "unlabelled")
SEEN_COLUMNS = ("draws", "present", "objects", *(f"under_{size:.0f}" for size in OCTAVES))

_SIZE_LIMITS = np.array(list(SIZES.values()))


@dataclass(frozen=True, eq=False)
class DrawBatch:
    """Some draws of the image at `position`, from number `first` on. Group g has those from ``edges[g]`` on."""

    position: int
    first: int
    edges: Integers

    @cached_property
    def groups(self) -> Integers:
        """The group of each draw."""
        return np.arange(GROUPS).repeat(self.edges[1:] - self.edges[:-1])

    def __len__(self) -> int:
        return int(self.edges[-1])


class OwnObjects:
    """An image's own objects, which are its boxes `rows`, with their `classes` as places in `names`."""

    def __init__(self, original: Original) -> None:
        self.original = original
        self.rows = np.flatnonzero(original.is_object)
        self.names, classes = original.object_classes
        self.classes = classes[self.rows]
        self._numbers = np.full(len(classes) + 1, -1)
        self._numbers[self.rows] = np.arange(len(self.rows))
        sizes = _SIZE_LIMITS.searchsorted(area(original.xyxy[self.rows]), "right")
        strata = {"objects": sizes >= 0} | {f"objects_{size}": sizes == at for at, size in enumerate(SIZES)}
        self._strata = [
            (kind, chosen, names)
            for kind, chosen in strata.items()
            if (names := [self.names[at] for at in self.classes[chosen].tolist()])
        ]

    def __len__(self) -> int:
        return len(self.rows)

    def among(self, labels: Labels) -> Integers:
        """Tell for each box of a plan's sources which of these objects it is, or -1."""
        last = len(self._numbers) - 1

        def own_rows(original: Original) -> Integers:
            if original.sample.name != self.original.sample.name:
                return np.full(len(original.rows), -1)
            return np.minimum(original.rows, last)

        return self._numbers[labels.column(own_rows)]

    def count_as_they_are(self, position: int, tally: Tally, table: str) -> None:
        """Count their sizes in a table, as those of one draw."""
        every, first = np.arange(len(self)), np.zeros(1, np.int64)
        found = np.zeros(len(self), np.int64), every, self.original.xyxy[self.rows], np.ones(len(self), np.bool_)
        batch = DrawBatch(position, 0, np.minimum(np.arange(GROUPS + 1), 1))
        _count_seen(table, self.names, self.classes, first, found, batch, tally)

    def count(self, labels: Labels, kept: Flags, batch: DrawBatch, tally: Tally) -> tuple[Floats, Floats]:
        """Count their fates, and return the harms and empty draws of `kernels.count_objects`."""
        own = self.among(labels)
        found = labels.pieces.draw, labels.piece, labels.box, labels.visible, kept
        shares, labelled = kernels.own_objects(own, *found, len(self), len(batch))
        histogram = tally.counter(("histogram", "visible"), Bins().count)
        sums, harms, empty = kernels.count_objects(shares, labelled, self.classes, batch.edges, histogram)
        for kind, chosen, names in self._strata:
            table = tally.table(kind, OBJECT_COLUMNS)
            rows = table.rows(names)
            kernels.add_groups(table.sums, rows, batch.position % GROUPS, sums[chosen])
            if batch.first == 0:
                table.pictures[[0, *rows]] += 1
        if self.original.sample.boxes.keypoints is not None:
            self._count_keypoints(labels, own[labels.box], kept, batch, tally)
        return harms, empty

    def _count_keypoints(self, labels: Labels, own: Integers, kept: Flags, batch: DrawBatch, tally: Tally) -> None:
        given, keypoints = self.original.sample.boxes.keypoints, labels.source_boxes.keypoints
        assert given is not None and keypoints is not None
        chosen = np.flatnonzero(kept & (own >= 0))
        left = np.zeros((len(self), len(batch)))
        moved = labels.keypoints(labels.piece[chosen], keypoints[labels.box[chosen]])
        np.maximum.at(left, (own[chosen], labels.pieces.draw[labels.piece[chosen]]), (moved[..., 2] > 0).sum(1))
        counts = (given[self.rows, :, 2] > 0).sum(1).repeat(len(batch))
        values = np.column_stack([counts, np.maximum(counts - left.ravel(), 0)])
        self._add(
            "keypoints_lost", self.classes.repeat(len(batch)), np.tile(batch.groups, len(self)), values, batch, tally
        )

    def count_looseness(self, labels: Labels, kept: Flags, batch: DrawBatch, tally: Tally) -> None:
        """Compare the boxes of those that are kept with what is left of their outlines."""
        if not any(self.original.outlines):
            return
        own = self.among(labels)[labels.box]
        chosen = np.flatnonzero(kept & (own >= 0))
        tight = area(labels.outline_bounds(labels.piece[chosen], labels.box[chosen]))
        counts = counts_for_looseness(area(labels.xyxy[chosen]), tight, labels.visible[chosen])
        chosen, tight = chosen[counts], tight[counts]
        values = np.column_stack([np.ones(len(chosen)), area(labels.xyxy[chosen]) / tight])
        groups = batch.groups[labels.pieces.draw[labels.piece[chosen]]]
        self._add("looseness", self.classes[own[chosen]], groups, values, batch, tally)

    def _add(
        self, kind: str, classes: Integers, groups: Integers, values: Floats, batch: DrawBatch, tally: Tally
    ) -> None:
        table = tally.table(kind)
        table.add(self.names, classes, groups, batch.position, values)
        table.add([None], np.zeros_like(classes), groups, batch.position, values)


def count_results(labels: Labels, kept: Flags, batch: DrawBatch, tally: Tally) -> None:
    """Count the objects that the results hold, partners' too."""
    places: dict[str, int] = {}

    def classes(original: Original, mirrored: bool) -> Integers:
        names, which = original.object_classes
        if mirrored:
            sample = original.sample
            swaps = labels.rules.swaps(sample.classes)
            opposites = {sample.class_name(label): sample.class_name(other) for label, other in swaps.items()}
            names = [opposites.get(name, name) for name in names]
        return np.array([*(places.setdefault(name, len(places)) for name in names), -1])[which]

    column = labels.column(lambda original: classes(original, False))
    boxes = labels.box
    if labels.pieces.mirrored.any() and labels.rules.swaps(labels.originals[0].sample.classes):
        # In a mirror, left and right change places. Its boxes take their classes from a second copy of the column.
        boxes = boxes + len(column) * labels.pieces.mirrored[labels.piece]
        column = np.concatenate([column, labels.column(lambda original: classes(original, True))])
    found = labels.piece, boxes, labels.xyxy, kept
    _count_seen("seen", list(places), column, labels.pieces.draw, found, batch, tally)


def _count_seen(
    kind: str,
    names: Sequence[str],
    classes: Integers,
    draws: Integers,
    found: tuple[np.ndarray, ...],
    batch: DrawBatch,
    tally: Tally,
) -> None:
    sums, counts, which, sizes, with_any = kernels.count_seen(classes, len(names), draws, *found, batch.groups, GROUPS)
    table = tally.table(kind, SEEN_COLUMNS)
    picture = batch.position % GROUPS
    rows = table.rows(names)
    kernels.add_groups(table.sums, rows, picture, sums)
    # Unlike objects, draws do not add up over the classes.
    rest = np.column_stack([(batch.edges[1:] - batch.edges[:-1]) * ONE, with_any - sums[:, :, 1].sum(0)])
    table.sums[0, 0, :, :2] += rest
    table.sums[0, 1, picture, :2] += rest.sum(0)
    tally.sizes.add(names, counts, which, sizes)
