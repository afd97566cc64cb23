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
from augscope.statistics.scoring.matching import DETECTION, Judgement
from augscope.statistics.scoring.precision import Precision

_MOST_DRAWN = 300


class DetectionCounts(NamedTuple):
    """Detections that found an object, all that were judged, and the objects."""

    hits: int = 0
    detections: int = 0
    objects: int = 0

    @classmethod
    def total(cls, parts: Iterable[DetectionCounts]) -> DetectionCounts:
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
class ScoreCurve:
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

    def drawn_points(self) -> NDArray[np.intp]:
        """Return enough points to draw it. Most are false alarms at the lowest scores, so those are thinned most."""
        return np.unique(np.geomspace(1, len(self.scores) + 1, _MOST_DRAWN).astype(np.intp) - 1)[:-1]

    def above(self, threshold: float) -> DetectionCounts:
        """Count what scores strictly above a threshold."""
        last = int(np.count_nonzero(self.scores > np.float32(threshold))) - 1
        if last < 0:
            return DetectionCounts(0, 0, self.objects)
        return DetectionCounts(int(self.hits[last]), int(self.detections[last]), self.objects)

    def threshold(self, point: int) -> float:
        """Return a short number that keeps a point's detections and no others, from the middle of the gap below it."""
        high = min(float(self.scores[point]), 1e30)
        floor = 0.0 if high > 0 else high - 1
        low = float(self.scores[point + 1]) if point + 1 < len(self.scores) else floor
        middles = (round((low + high) / 2, digits) for digits in range(2, 46))
        return next((middle for middle in middles if low <= np.float32(middle) < high), low)


class ScoreCurves:
    """Gathers judged images. Then `of` gives the curve of a class, or of all together."""

    def __init__(self) -> None:
        self._rows = [(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.bool_))]
        self._objects = Counter[int]()
        self._scored = [np.zeros(0, DETECTION)]

    def add(self, labels: Boxes, kept: Boxes, judged: Judgement) -> None:
        """Take one image. A detection on a crowd region or a difficult object counts for nothing."""
        counts = judged.detections != "ignored"
        self._rows.append((kept.labels[counts], kept.scores[counts], judged.detections[counts] == "hit"))
        objects = labels.labels[judged.objects != "crowd"]
        self._objects.update(objects.tolist())
        self._scored.append(judged.scored)

    @cached_property
    def _ranked(self) -> list[NDArray[Any]]:
        columns = [np.concatenate(column) for column in zip(*self._rows, strict=True)]
        self._rows = []
        order = np.argsort(-columns[1], kind="stable")
        return [column[order] for column in columns]

    @property
    def labels(self) -> list[int]:
        """The classes that have an object or a detection."""
        return sorted({*self._objects, *np.unique(self._ranked[0]).tolist()})

    def of(self, label: int | None = None) -> ScoreCurve:
        """Return one class's curve, or that of all."""
        labels, scores, hit = self._ranked
        if label is not None:
            scores, hit = scores[labels == label], hit[labels == label]
        ends = np.flatnonzero(scores != np.append(scores[1:], np.nan))
        return ScoreCurve(
            scores[ends],
            np.cumsum(hit)[ends],
            ends + 1,
            self._objects.total() if label is None else self._objects[label],
        )

    def average_precision(self) -> tuple[float, float]:
        """Return COCO's AP and AP50 of all the images; NaN where they have no object."""
        precision = Precision.of_one_pass(np.concatenate(self._scored), list(self._objects.elements()))
        return precision.overall("ap"), precision.overall("ap50")
