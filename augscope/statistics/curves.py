"""Precision and recall at every score threshold."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.statistics.matching import Judgement


class Counts(NamedTuple):
    """Detections that found an object, all that were judged, and the objects."""

    hits: int = 0
    detections: int = 0
    objects: int = 0

    @classmethod
    def total(cls, parts: Iterable[Counts]) -> Counts:
        """Add up several."""
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def precision(self) -> float:
        return self.hits / self.detections if self.detections else math.nan

    @property
    def recall(self) -> float:
        return self.hits / self.objects if self.objects else math.nan

    @property
    def f1(self) -> float:
        return 2 * self.hits / (self.detections + self.objects) if any(self) else math.nan

    def to_dict(self) -> dict[str, Any]:
        """Return the counts and their ratios, with None for NaN."""
        ratios = {key: getattr(self, key) for key in ("precision", "recall", "f1")}
        return self._asdict() | {key: None if math.isnan(value) else value for key, value in ratios.items()}


@dataclass(frozen=True, eq=False)
class Curve:
    """A point for each distinct score, falling: the hits and the detections that score at least that."""

    scores: NDArray[np.float32]
    hits: NDArray[np.int64]
    detections: NDArray[np.int64]
    objects: int

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.hits / self.detections

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.hits / max(self.objects, 1)

    @property
    def f1(self) -> NDArray[np.float64]:
        return 2 * self.hits / (self.detections + self.objects)

    def above(self, threshold: float) -> Counts:
        """Count what scores strictly above a threshold."""
        last = int(np.count_nonzero(self.scores > np.float32(threshold))) - 1
        return (
            Counts(int(self.hits[last]), int(self.detections[last]), self.objects)
            if last >= 0
            else Counts(0, 0, self.objects)
        )

    def threshold(self, point: int) -> float:
        """Return a short number that keeps a point's detections and no others, from the middle of the gap below it."""
        high = min(float(self.scores[point]), 1e30)
        low = float(self.scores[point + 1]) if point + 1 < len(self.scores) else 0.0 if high > 0 else high - 1
        middles = (round((low + high) / 2, digits) for digits in range(2, 46))
        return next((middle for middle in middles if low <= np.float32(middle) < high), low)


class Curves:
    """Gathers judged images. Then `of` gives the curve of a class, or of all together."""

    def __init__(self) -> None:
        self._rows = [(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.bool_))]
        self._objects = Counter[int]()

    def add(self, labels: Boxes, kept: Boxes, judged: Judgement) -> None:
        """Take one image. A detection on a crowd region counts for nothing."""
        counts = judged.detections != "ignored"
        self._rows.append((kept.labels[counts], kept.scores[counts], judged.detections[counts] == "hit"))
        self._objects.update(labels.labels[~labels.crowd].tolist())

    @cached_property
    def _ranked(self) -> list[NDArray[Any]]:
        columns = [np.concatenate(column) for column in zip(*self._rows, strict=True)]
        order, self._rows = np.argsort(-columns[1], kind="stable"), []
        return [column[order] for column in columns]

    @property
    def labels(self) -> list[int]:
        """The classes that have an object or a detection."""
        return sorted({*self._objects, *np.unique(self._ranked[0]).tolist()})

    def of(self, label: int | None = None) -> Curve:
        """Return one class's curve, or that of all."""
        labels, scores, hit = self._ranked
        if label is not None:
            scores, hit = scores[labels == label], hit[labels == label]
        ends = np.flatnonzero(scores != np.append(scores[1:], np.nan))
        return Curve(
            scores[ends],
            np.cumsum(hit)[ends],
            ends + 1,
            self._objects.total() if label is None else self._objects[label],
        )
