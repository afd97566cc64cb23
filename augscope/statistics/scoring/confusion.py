"""Which classes a detector takes for which, and in which images."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from augscope.core.boxes import Boxes
from augscope.statistics.scoring.matching import Judgement, judge

Cell = tuple[int | None, int | None]
"""The labelled class and the detected one. None is the background: a false alarm, or a miss."""


def cells_of(labels: Boxes, kept: Boxes, judged: Judgement) -> list[tuple[Cell, int | None, int | None]]:
    """Return each entry of one image: its cell, and its rows among the labels and the detections.

    Hits are those of `judge`. What is left of both is then matched again, whatever its class.
    """
    found = judged.found.copy()
    spare = np.flatnonzero((found < 0) & (judged.detections != "ignored"))
    free = np.flatnonzero(np.isin(judged.objects, ("removed", "no_candidate")))
    if len(spare) and len(free):
        others = kept[spare].but(labels=0 * spare)
        again = judge(labels[free].but(labels=0 * free), others, others[:0]).found
        found[spare[again >= 0]] = free[again[again >= 0]]
    truth, guesses = labels.labels.tolist(), kept.labels.tolist()
    entries: list[tuple[Cell, int | None, int | None]] = [
        ((truth[row], guesses[at]), row, at) if row >= 0 else ((None, guesses[at]), None, at)
        for at, row in enumerate(found.tolist())
        if judged.detections[at] != "ignored"
    ]
    return entries + [((truth[row], None), row, None) for row in np.setdiff1d(free, found).tolist()]


class Confusion:
    """A confusion matrix. `images` has, for each cell, how many of its entries each sample holds."""

    def __init__(self) -> None:
        self.images: dict[Cell, Counter[int]] = defaultdict(Counter)

    def add(self, index: int, labels: Boxes, kept: Boxes, judged: Judgement) -> None:
        """Take one image."""
        for cell, _, _ in cells_of(labels, kept, judged):
            self.images[cell][index] += 1

    def count(self, cell: Cell) -> int:
        """How many entries a cell has."""
        return self.images[cell].total() if cell in self.images else 0

    def mistakes(self) -> Counter[int]:
        """How many entries of each sample are misses, false alarms or of the wrong class."""
        return sum((images for (truth, guess), images in self.images.items() if truth != guess), Counter[int]())

    def to_rows(self, names: Mapping[int, str]) -> list[dict[str, Any]]:
        """List the cells that are not empty, the fullest first."""
        return [
            {"labelled": None if truth is None else names[truth], "detected": None if guess is None else names[guess]}
            | {"count": self.count((truth, guess))}
            for truth, guess in sorted(self.images, key=self.count, reverse=True)
        ]
