"""The statistics of one recipe on one dataset."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import AugscopeError, Failure
from augscope.recipe import Recipe, left_out
from augscope.statistics import tables
from augscope.statistics.counting import bins
from augscope.statistics.intervals import GROUPS, SCOPES, Estimate, Jackknife, Over
from augscope.statistics.kernels import ONE
from augscope.statistics.matching import RECALLS
from augscope.statistics.metrics import (
    METRICS,
    OBJECT_COLUMNS,
    SEEN_COLUMNS,
    SIZES,
    Metric,
    Row,
    metric_named,
    metrics_for,
)
from augscope.statistics.precision import Precision
from augscope.statistics.tally import Table, Tally, Worst

if TYPE_CHECKING:
    import pandas as pd

_ALWAYS = ("objects_per_image", "median_size")
_SIZE_EDGES = 2 ** np.arange(0, 14.25, 0.25)


class Histogram(NamedTuple):
    """`counts[k]` values lie from `edges[k]` up to `edges[k + 1]`. The bins at the ends also hold what lies beyond."""

    edges: NDArray[np.float64]
    counts: NDArray[np.int64]


class Part(NamedTuple):
    """A metric for one class or size, which has that many `objects`."""

    name: str
    objects: int
    estimate: Estimate


class HitRate(NamedTuple):
    """How often the pixel drawn has a mask label, beside the mean share of an image that has it."""

    name: str
    pixels: float
    estimate: Estimate


@dataclass(frozen=True, eq=False, repr=False)
class Statistics:
    """What a recipe does to a dataset's labels. Make it with `measure`.

    Wherever `over` is taken, "draws" gives the interval for these very images, and "pictures" the one for images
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
    _before: Tally

    @property
    def samples(self) -> int:
        """How many images are counted."""
        return self._tally.counts["samples"]

    @property
    def objects(self) -> int:
        """How many objects they have."""
        return self._count(("objects", None)) // self.draws

    @property
    def detections(self) -> float:
        """How many detections NMS keeps in the whole dataset; the mean of the draws, if they differ."""
        kept, passes = self._count(("nms", None), METRICS["kept"].above), min(self.draws, GROUPS)
        return kept / passes if kept % passes else kept // passes

    @property
    def notices(self) -> list[str]:
        """What is not counted, since a pipeline cannot move it, and what a step cannot do with these samples."""
        keys = [key for key in self._before.counts if isinstance(key, tuple)]
        cautions = sorted(key[1] for key in keys if key[0] == "caution")
        return [*left_out(key[1] for key in keys if key[0] == "left out"), *cautions]

    @property
    def over(self) -> Over:
        """What intervals are about unless told: the draws, where several differ, else the images."""
        return "draws" if self.random and self.draws > 1 else "pictures"

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that apply to the recipe and have a value on this dataset."""
        return [metric for metric in metrics_for(self.recipe) if not math.isnan(self[metric.key])]

    figures = metrics

    def __getitem__(self, key: str) -> float:
        return self.jackknife(key).value

    def estimate(self, key: str, over: Over | None = None) -> Estimate:
        """Return a metric of `METRICS` with its 95% interval; with a key like "lost[cat]", that of one class."""
        return self._interval(metric_named(key), self.jackknife(key, over))

    def jackknife(self, key: str, over: Over | None = None) -> Jackknife:
        """Return a metric with each group left out, from which intervals and paired comparisons follow."""
        metric, over = metric_named(key), self._scope(over)
        kind, name = metric.row
        if kind == "ap" and self._precision is not None:
            label = next((label for label, known in self._tally.classes.items() if known == name), -math.inf)
            return self._precision.jackknife(key.partition("[")[0], over, None if name is None else label)  # type: ignore[arg-type]
        base = (kind, None) if metric.is_per_draw else metric.row
        below, trials = self._column(base, metric.below, over), self._trials(base, metric.below, over)
        if not key.startswith("median_size"):
            return Jackknife.ratio(self._column(metric.row, metric.above, over), below, trials, over)
        under = [self._column(metric.row, column, over) for column in range(3, len(SEEN_COLUMNS))]
        return self._tally_of(kind).sizes.median(name, np.column_stack(under), below, trials, over)

    def by_size(self, key: str = "lost", over: Over | None = None) -> list[Part]:
        """Return "lost", "cut", "whole", "dropped" or "visible" for small, medium and large objects, where any are."""
        if key not in OBJECT_COLUMNS[1:]:
            raise AugscopeError(f"only {', '.join(OBJECT_COLUMNS[1:])} are split by size, got {key!r}")
        metric, over, parts = METRICS[key], self._scope(over), []
        for row in ((size, None) for size in SIZES if size in self._tally.tables):
            sums = self._column(row, metric.above, over), self._column(row, 0, over)
            estimate = self._interval(metric, Jackknife.ratio(*sums, self._trials(row, 0, over), over))
            parts.append(Part(row[0], self._count(row) // self.draws, estimate))
        return parts

    def classes(self, key: str = "lost") -> list[str]:
        """Return the classes, or the mask labels, for which a metric has a value; the commonest first."""
        metric = metric_named(key)
        kind, names = metric.row[0], list[Any]()
        if kind == "ap" and self._precision is not None:
            names = [self._tally.classes.get(label, str(label)) for label in self._precision.labels.tolist()]
        elif metric.has_classes:
            # A class of which nothing is left still has its count of 0.
            extra = (
                self._table("objects").names
                if kind == "seen"
                else self._mask_labels
                if kind in ("hit", "contains")
                else ()
            )
            names = [name for name in {*self._table(kind).names, *extra} if name is not None]
            names = [name for name in names if metric.is_per_draw or self._count((kind, name), metric.below)]
        return sorted(names, key=lambda name: (-self._count(("objects", name)), name))

    def by_class(self, key: str = "lost", over: Over | None = None) -> list[Part]:
        """Return a metric for each class, the commonest first."""
        metric = metric_named(key)
        metric.of_class("")
        return [
            Part(name, self._count(("objects", name)) // self.draws, self.estimate(metric.of_class(name).key, over))
            for name in self.classes(key)
        ]

    def hit_rates(self, over: Over | None = None) -> list[HitRate]:
        """Return how often a foreground crop's pixel has each mask label, the largest label first."""
        rates = [
            HitRate(name, self._tally.counts.get(("pixels", name), 0) / (ONE * self.samples), estimate)
            for name, _, estimate in self.by_class("hit", over)
        ]
        return sorted(rates, key=lambda rate: (-rate.pixels, rate.name))

    def sizes(self, name: str | None = None) -> tuple[Histogram, Histogram]:
        """Return the sizes of one class's objects, or of all, before and after, in bins of a quarter octave."""
        found = [tally.sizes.of(name) for tally in (self._before, self._tally)]
        counts = np.array(
            [np.histogram(sizes.clip(1, 2**14), _SIZE_EDGES, weights=each)[0] for sizes, each in found], np.int64
        )
        first, last = np.flatnonzero(counts.any(0))[[0, -1]] if counts.any() else (0, -1)
        before, after = (Histogram(_SIZE_EDGES[first : last + 2], row[first : last + 1]) for row in counts)
        return before, after

    def size_quantiles(self, shares: Sequence[float], name: str | None = None) -> NDArray[np.float64]:
        """Return the sizes up to which those shares of a class's objects lie: a row for before, and one for after."""
        found = (tally.sizes.of(name) for tally in (self._before, self._tally))
        return np.array(
            [
                np.quantile(sizes, shares, weights=counts, method="inverted_cdf")
                if len(sizes)
                else [np.nan] * len(shares)
                for sizes, counts in found
            ]
        )

    @property
    def histograms(self) -> dict[str, Histogram]:
        """The spreads that apply, by key: "visible", "padding", and the metrics that steps declare with bins."""
        found = {}
        for metric in metrics_for(self.recipe):
            counts, layout = self._tally.counts.get(("histogram", metric.key)), bins(self.recipe, metric.key)
            if counts is not None and layout is not None and counts.any():
                edges = np.linspace(layout.low, layout.high, layout.count + 1)
                start, last = (0, len(counts) - 1) if metric.is_share else np.flatnonzero(counts)[[0, -1]]
                edges = 2**edges if layout.log else edges
                found[metric.key] = Histogram(edges[start : last + 2], counts[start : last + 1].copy())
        return found

    @property
    def heat_maps(self) -> dict[str, NDArray[np.float64]]:
        """64 × 64 maps, stretched over the image that the step is given, of those that apply.

        "seen" and "patches" are the share of crops, and of foreground crops, that cover each cell's centre. "pixels"
        is the share of drawn pixels in each cell.
        """
        found = {}
        for name, counts in self._counted("heat").items():
            counts = counts if name == "pixels" else counts.cumsum(0).cumsum(1)[:-1, :-1]
            found[name] = counts / self._tally.counts["windows", name]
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
        values = {metric.key: self[metric.key] for metric in self.metrics}
        report: dict[str, Any] = {"samples": self.samples, "draws": self.draws, "objects": self.objects}
        report |= {"lost": 0.0, "fallback": 0.0}
        if self._precision is not None:
            report |= {"detections": self.detections, "ap": None, "ap50": None}
        values |= {key: self[key] for key in _ALWAYS if not math.isnan(self[key])}
        report |= dict.fromkeys(_ALWAYS) | values
        report["intervals"] = {key: {over: self.estimate(key, over).ends for over in SCOPES} for key in values}
        for name, parts in (("by_size", self.by_size), ("by_class", self.by_class)):
            report[name] = {}
            for key in values:
                for part in (
                    parts(key)
                    if key in OBJECT_COLUMNS or (name == "by_class" and METRICS[key].has_classes and key != "hit")
                    else []
                ):
                    report[name].setdefault(part.name, {"objects": part.objects})[key] = part.estimate.to_dict()
        return report | {
            "hit_rates": {rate.name: {"pixels": rate.pixels, **rate.estimate.to_dict()} for rate in self.hit_rates()},
            "histograms": {
                key: {"edges": edges.tolist(), "counts": counts.tolist()}
                for key, (edges, counts) in self.histograms.items()
            },
            "sizes": {
                when: {"edges": edges.tolist(), "counts": counts.tolist()}
                for when, (edges, counts) in zip(("before", "after"), self.sizes(), strict=True)
            },
            "worst": [{"sample": one.name, "draw": one.draw, one.key: one.value} for one in self.worst()],
            "notices": self.notices,
            "failures": [{"sample": name, "message": message} for name, message in self.failures],
        }

    def to_pandas(self, by: Literal["class", "size"] | None = None) -> pd.DataFrame:
        """Return a row for each metric, with its interval; or a row for each class or size, and a column a metric."""
        return tables.statistics_frame(self, by)

    def __repr__(self) -> str:
        return "\n".join(tables.summary_lines(self))

    def _scope(self, over: Over | None) -> Over:
        if over not in (None, *SCOPES):
            raise AugscopeError(f"over must be draws or images, got {over!r}")
        return over or self.over

    def _count(self, row: Row, column: int = 0) -> int:
        return int(self._column(row, column, "draws").sum()) // ONE

    def _counted(self, kind: str) -> dict[str, Any]:
        return {key[1]: value for key, value in self._tally.counts.items() if isinstance(key, tuple) and key[0] == kind}

    @property
    def _mask_labels(self) -> list[str]:
        return list(self._counted("pixels"))

    def _tally_of(self, kind: str) -> Tally:
        return self._before if kind == "before" else self._tally

    def _table(self, kind: str) -> Table:
        return self._tally_of(kind).tables.get(kind) or Table(len(SEEN_COLUMNS))

    def _column(self, row: Row, column: int, over: Over) -> NDArray[np.int64]:
        """A column's sum in each group that is in use."""
        groups, table = (
            min(self.draws if over == "draws" else self.samples + len(self.failures), GROUPS),
            self._table(row[0]),
        )
        if row[1] not in table.names:
            return np.zeros(groups, np.int64)
        return table.sums[table.names[row[1]], SCOPES.index(over), :groups, column]

    def _trials(self, row: Row, column: int, over: Over) -> int:
        """How many independent draws or images bear on a row."""
        table = self._table("objects" if row[0] == "empty" else row[0])
        pictures = int(table.pictures[table.names[row[1]]]) if row[1] in table.names else 0
        return min((pictures or self.samples) * (self.draws if over == "draws" else 1), self._count(row, column))

    def _interval(self, metric: Metric, jackknife: Jackknife) -> Estimate:
        if jackknife.over == "draws" and (not self.random or metric.row[0] == "before"):
            return Estimate(jackknife.value, jackknife.value, jackknife.value, "draws")
        return jackknife.share() if metric.is_share else jackknife.estimate(low=0)
