"""The statistics of one recipe on one set."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.errors import AugscopeError, Failure
from augscope.recipe import Recipe
from augscope.statistics.counting import bins
from augscope.statistics.figures import FIGURES, OBJECT_COLUMNS, SIZES, Figure, Row, figure_named, figures_for
from augscope.statistics.intervals import GROUPS, SCOPES, Estimate, Jackknife, Over
from augscope.statistics.kernels import ONE
from augscope.statistics.matching import RECALLS
from augscope.statistics.precision import Precision
from augscope.statistics.tally import Tally, Worst

_HEATS = {"seen": ("distorted_crop", "area"), "patches": ("foreground_crop", "hit"), "pixels": ("pixels", "hit")}


class Histogram(NamedTuple):
    """`counts[k]` values lie from `edges[k]` up to `edges[k + 1]`. The bins at the ends also hold what lies beyond."""

    edges: NDArray[np.float64]
    counts: NDArray[np.int64]


class Part(NamedTuple):
    """A figure for one class or size, which has that many `objects`."""

    name: str
    objects: int
    estimate: Estimate


class HitRate(NamedTuple):
    """How often the pixel drawn has a mask label, beside the mean share of a picture that has it."""

    name: str
    pixels: float
    estimate: Estimate


@dataclass(frozen=True, eq=False)
class Statistics:
    """What a recipe does to a set's labels. Make it with `measure`.

    Wherever `over` is taken, "draws" gives the interval for these very pictures, and "pictures" the one for pictures
    like them. The default is `Statistics.over`.

    Attributes
    ----------
    recipe : Recipe
    draws : int
        Draws per sample. It is 1 where nothing is `random`, as all would be the same.
    random : bool
    failures : tuple of Failure
        The samples that are not counted.
    """

    recipe: Recipe
    draws: int
    random: bool
    failures: tuple[Failure, ...]
    _tally: Tally
    _precision: Precision | None

    @property
    def samples(self) -> int:
        """How many pictures are counted."""
        return self._tally.counts["samples"]

    @property
    def objects(self) -> int:
        """How many objects they have."""
        return self._count(("objects", "")) // self.draws

    @property
    def detections(self) -> float:
        """How many detections NMS keeps in the whole set; the mean of the draws, if they differ."""
        kept, passes = self._count(("nms", ""), FIGURES["kept"].above), min(self.draws, GROUPS)
        return kept / passes if kept % passes else kept // passes

    @property
    def over(self) -> Over:
        """What intervals are about unless told: the draws, where several differ, else the pictures."""
        return "draws" if self.random and self.draws > 1 else "pictures"

    @property
    def figures(self) -> list[Figure]:
        """The figures that apply to the recipe and have a value on this set."""
        return [figure for figure in figures_for(self.recipe) if not math.isnan(self[figure.key])]

    def __getitem__(self, key: str) -> float:
        return self.jackknife(key).value

    def estimate(self, key: str, over: Over | None = None) -> Estimate:
        """Return a figure of `FIGURES` with its 95% interval."""
        return self._interval(figure_named(key), self.jackknife(key, over))

    def jackknife(self, key: str, over: Over | None = None) -> Jackknife:
        """Return a figure with each group left out, from which intervals and paired comparisons follow."""
        figure, over = figure_named(key), self._scope(over)
        if figure.row[0] == "ap" and self._precision is not None:
            return self._precision.jackknife(key, over)
        return self._ratio(figure.row, figure.above, figure.row, figure.below, over)

    def by_size(self, key: str = "lost", over: Over | None = None) -> list[Part]:
        """Return "lost", "cut", "whole", "dropped" or "visible" for small, medium and large objects, where any are."""
        return self._parts(key, [("size", size) for size in SIZES], over)

    def by_class(self, key: str = "lost", over: Over | None = None) -> list[Part]:
        """Return one of those figures, or "ap" or "ap50", for each class, the commonest first."""
        if key in ("ap", "ap50"):
            parts = list(self._class_precisions(key, self._scope(over)))
        else:
            parts = self._parts(key, [row for row in self._tally.sums if row[0] == "class"], over)
        return sorted(parts, key=lambda part: (-part.objects, part.name))

    def hit_rates(self, over: Over | None = None) -> list[HitRate]:
        """Return how often a foreground crop's pixel has each mask label, the largest label first."""
        keys = [*self._tally.sums, *self._tally.counts]
        names = {key[1] for key in keys if isinstance(key, tuple) and key[0] in ("label", "pixels")}
        rates = [
            HitRate(
                name,
                self._tally.counts.get(("pixels", name), 0) / (ONE * self.samples),
                self._ratio(("label", name), 0, ("hit", ""), 0, self._scope(over)).share(),
            )
            for name in names
        ]
        return sorted(rates, key=lambda rate: (-rate.pixels, rate.name))

    @property
    def histograms(self) -> dict[str, Histogram]:
        """The spreads that apply, of "visible", "area", "aspect", "attempts", "foreground", "blanked" and "weight"."""
        found = {}
        for figure in figures_for(self.recipe):
            counts, layout = self._tally.counts.get(("histogram", figure.key)), bins(self.recipe, figure.key)
            if counts is not None and layout is not None and counts.any():
                edges = np.linspace(layout[0], layout[1], layout[2] + 1)
                start, last = (0, len(counts) - 1) if figure.is_share else np.flatnonzero(counts)[[0, -1]]
                edges = 2**edges if figure.key == "aspect" else edges
                found[figure.key] = Histogram(edges[start : last + 2], counts[start : last + 1].copy())
        return found

    @property
    def heat_maps(self) -> dict[str, NDArray[np.float64]]:
        """64 × 64 maps, stretched over the picture that the step is given, of those that apply.

        "seen" and "patches" are the share of crops, and of foreground crops, that cover each cell's centre. "pixels"
        is the share of drawn pixels in each cell.
        """
        found = {}
        for name, (kind, fact) in _HEATS.items():
            if (counts := self._tally.counts.get(("heat", kind))) is not None:
                counts = counts if name == "pixels" else counts.cumsum(0).cumsum(1)[:-1, :-1]
                found[name] = counts / self._count((fact, ""))
        return found

    @property
    def precision_curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """Recalls, and COCO's interpolated precision at each for an IoU of 0.5, whose mean is AP50."""
        if self._precision is None or not len(self._precision.labels):
            return None
        return RECALLS.copy(), self._precision.curve.copy()

    def worst(self, key: str | None = None) -> list[Worst]:
        """Return up to 12 of the worst draws by "lost", "foreground" or "f1"; by default the first that has any."""
        lists = (self._tally.worst.get(name) for name in ([key] if key else ("lost", "foreground", "f1")))
        return list(next(filter(None, lists), []))

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope stats --json`` prints. With no object, none is lost."""
        values = {figure.key: self[figure.key] for figure in self.figures}
        report: dict[str, Any] = {"samples": self.samples, "draws": self.draws, "objects": self.objects}
        report |= {"lost": 0.0, "fallback": 0.0}
        if self._precision is not None:
            report |= {"detections": self.detections, "ap": None, "ap50": None}
        report |= values
        report["intervals"] = {key: {over: self.estimate(key, over).ends for over in SCOPES} for key in values}
        for name, parts in (("by_size", self.by_size), ("by_class", self.by_class)):
            report[name] = {}
            for key in values:
                for part in parts(key) if key in OBJECT_COLUMNS or (name, key[:2]) == ("by_class", "ap") else []:
                    report[name].setdefault(part.name, {"objects": part.objects})[key] = part.estimate.to_dict()
        return report | {
            "hit_rates": {rate.name: {"pixels": rate.pixels, **rate.estimate.to_dict()} for rate in self.hit_rates()},
            "histograms": {
                key: {"edges": edges.tolist(), "counts": counts.tolist()}
                for key, (edges, counts) in self.histograms.items()
            },
            "worst": [{"sample": one.name, "draw": one.draw, one.key: one.value} for one in self.worst()],
            "failures": [{"sample": name, "message": message} for name, message in self.failures],
        }

    def _scope(self, over: Over | None) -> Over:
        if over not in (None, *SCOPES):
            raise AugscopeError(f"over must be draws or pictures, got {over!r}")
        return over or self.over

    def _count(self, row: Row, column: int = 0) -> int:
        return int(self._column(row, column, "draws").sum()) // ONE

    def _column(self, row: Row, column: int, over: Over) -> NDArray[np.int64]:
        """A column's sum in each group that is in use."""
        groups = min(self.draws if over == "draws" else self.samples + len(self.failures), GROUPS)
        sums = self._tally.sums.get(row)
        return np.zeros(groups, np.int64) if sums is None else sums[SCOPES.index(over), :groups, column]

    def _ratio(self, row: Row, above: int, base: Row, below: int, over: Over) -> Jackknife:
        trials = self._tally.counts.get(("pictures", ("objects", "") if base[0] == "empty" else base), self.samples)
        trials = min(trials * (self.draws if over == "draws" else 1), self._count(base, below))
        return Jackknife.ratio(self._column(row, above, over), self._column(base, below, over), trials, over)

    def _interval(self, figure: Figure, jackknife: Jackknife) -> Estimate:
        if jackknife.over == "draws" and not self.random:
            return Estimate(jackknife.value, jackknife.value, jackknife.value, "draws")
        return jackknife.share() if figure.is_share else jackknife.estimate(low=0)

    def _parts(self, key: str, rows: list[Row], over: Over | None) -> list[Part]:
        if key not in OBJECT_COLUMNS[1:]:
            raise AugscopeError(f"only {', '.join(OBJECT_COLUMNS[1:])} are split by size and class, got {key!r}")
        figure, over = FIGURES[key], self._scope(over)
        return [
            Part(
                row[1],
                self._count(row) // self.draws,
                self._interval(figure, self._ratio(row, figure.above, row, 0, over)),
            )
            for row in rows
            if row in self._tally.sums
        ]

    def _class_precisions(self, key: str, over: Over) -> Iterable[Part]:
        if self._precision is not None:
            for label in self._precision.labels.tolist():
                name = self._tally.classes.get(label, str(label))
                estimate = self._interval(FIGURES[key], self._precision.jackknife(key, over, label))
                yield Part(name, self._count(("class", name)) // self.draws, estimate)
