"""Reading metrics, their intervals and their spreads from tallies."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import AugscopeError
from augscope.core.metrics import AveragePrecision, MeanOfClasses, MedianSize, Metric
from augscope.plan.polygons import Integers
from augscope.statistics.counting.kernels import ONE
from augscope.statistics.counting.objects import SEEN_COLUMNS
from augscope.statistics.counting.tally import Tally
from augscope.statistics.counting.worst import DrawScore, Worst, fallen_most, worst_of
from augscope.statistics.intervals import SCOPES, Estimate, Jackknife, Over
from augscope.statistics.metrics import KEPT, MAIN_SCORES, METRICS, RENDERED, SEEN, SIZES, TARGET_SHARE, metric_named
from augscope.statistics.scoring.matching import RECALLS

_SIZE_EDGES = 2 ** np.arange(0, 14.25, 0.25)
_RENDERED_TABLES = {metric.sums.table for metric in RENDERED}
_TABLES_BY_SIZE = ("objects", "ap", "dice")
_WORST_KEYS = ("lost", "contrast_kept", "foreground", "f1", "vanished")


class Histogram(NamedTuple):
    """`counts[k]` values lie from `edges[k]` up to `edges[k + 1]`. The bins at the ends also hold what lies beyond."""

    edges: NDArray[np.float64]
    counts: NDArray[np.int64]


class GroupEstimate(NamedTuple):
    """A metric for one class or size, which has that many `objects`."""

    name: str
    objects: int
    estimate: Estimate


class HitRate(NamedTuple):
    """How often the pixel drawn has a mask label, beside the mean share of an image that has it."""

    name: str
    pixels: float
    estimate: Estimate


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Measurements:
    """The numbers of one recipe on one dataset.

    Wherever `over` is taken, "draws" gives the interval for these very images, and "pictures" the one for images
    like them. The default is `Measurements.over`.

    Attributes
    ----------
    samples : int
        How many images are counted.
    draws : int
        Draws per sample. It is 1 where nothing is `random`, as all would be the same.
    random : bool
    applicable : sequence of Metric
        The metrics that say something about the recipe, though the dataset may give them no value.
    """

    samples: int
    draws: int
    random: bool
    applicable: Sequence[Metric]
    _tallies: Sequence[Tally]
    _rendered: Callable[[], Sequence[Tally]] = list
    _values: dict[str, float] = field(default_factory=dict)
    _classes: dict[str, list[str]] = field(default_factory=dict)

    @property
    def objects(self) -> int:
        """How many objects the samples have."""
        return self.objects_of(None)

    def objects_of(self, name: str | None) -> int:
        """How many objects of a class they have."""
        return self._objects.get(name, 0)

    def images_of(self, name: str) -> int:
        """How many of them have a whole-image class."""
        return self._images.get(name, 0)

    @cached_property
    def _objects(self) -> dict[str | None, int]:
        return self._counts("seen_before", "objects")

    @cached_property
    def _images(self) -> dict[str | None, int]:
        return self._counts(f"{TARGET_SHARE.name}_before", "total")

    def examples_of(self, name: str) -> list[int]:
        """Return the indices of a few samples that have objects of a class, or else a mask label."""
        tally = self._tally("seen_before" if self.objects_of(name) else "mask_share_before")
        return tally.examples.get(name, [])

    @property
    def detections(self) -> float:
        """How many detections NMS keeps in the whole dataset; the mean of the draws, if they differ."""
        kept = self._counts(KEPT.name, "total").get(None, 0)
        passes = max(self._tally(KEPT.name).draws, 1)
        return kept / passes if kept % passes else kept // passes

    def draws_behind(self, key: str) -> tuple[int, int]:
        """Return how many images a metric was counted on, and how many draws of each."""
        tally = self._tally(self.metric(key).sums.table)
        return min(tally.images, self.samples), tally.draws

    @property
    def over(self) -> Over:
        """What intervals are about unless told: the draws, where several differ, else the images."""
        return "draws" if self.random and self.draws > 1 else "pictures"

    @cached_property
    def _known(self) -> Mapping[str, Metric]:
        return METRICS | {metric.name: metric for metric in self.applicable}

    def metric(self, key: str) -> Metric:
        """Return the metric of a key, which may be that of a user's own step."""
        return metric_named(key, self._known)

    def knows(self, metric: Metric) -> bool:
        """Tell whether a metric can be asked for, even if it has no value."""
        return metric.name in self._known

    def has(self, metric: Metric) -> bool:
        """Tell whether a metric applies to the recipe, and has a value for all classes together."""
        if metric not in self.applicable or metric.only_by_class:
            return False
        if metric in SEEN and not (self.objects or self._counts("seen", "objects").get(None)):
            return False
        return not math.isnan(self[metric.key])

    @property
    def score(self) -> Metric | None:
        """The metric by which a model, or the stored detections, are judged."""
        return next(filter(self.has, MAIN_SCORES), None)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that apply to the recipe and have a value on this dataset."""
        return [metric for metric in self.applicable if self.has(metric)]

    @property
    def class_metrics(self) -> list[Metric]:
        """Those that have a value for some class, mask label or whole-image class."""
        return [metric for metric in self.applicable if self.classes(metric.key)]

    def __getitem__(self, key: str) -> float:
        """Return a metric's value, as in ``statistics["lost"]``, or ``statistics["lost[cat]"]`` for one class."""
        if key not in self._values:
            self._values[key] = float(self.jackknife(key).values[0])
        return self._values[key]

    def values(self, metric: Metric, names: Sequence[str | None]) -> list[float]:
        """Return a metric for each of some classes. None stands for all together."""
        return self._jackknife(metric, names, self.over).values.tolist() if names else []

    def estimate(self, key: str, over: Over | None = None) -> Estimate:
        """Return a metric of `METRICS` with its 95% interval; with a key like "lost[cat]", that of one class."""
        metric = self.metric(key)
        return self._estimates(metric, [metric.class_name], over)[0]

    def jackknife(self, key: str, over: Over | None = None) -> Jackknife:
        """Return a metric with each group left out, from which intervals and paired comparisons follow."""
        metric = self.metric(key)
        return self._jackknife(metric, [metric.class_name], self._scope(over))

    def is_split_by_size(self, metric: Metric) -> bool:
        """Tell whether `by_size` takes a metric."""
        return metric.sums.table in _TABLES_BY_SIZE

    def by_size(self, key: str = "lost", over: Over | None = None) -> list[GroupEstimate]:
        """Return an object's fate, or a model's AP or Dice, for small, medium and large objects, where any are."""
        metric = self.metric(key)
        if not self.is_split_by_size(metric):
            names = ", ".join(each.name for each in METRICS.values() if self.is_split_by_size(each))
            raise AugscopeError(f"only {names} are split by size, got {key!r}")
        parts = []
        for size in SIZES:
            sized = replace(metric, formula=replace(metric.sums, table=f"{metric.sums.table}_{size}"))
            (estimate,) = self._estimates(sized, [metric.class_name], over)
            if not math.isnan(estimate.value):
                objects = self._counts(f"objects_{size}", "count").get(metric.class_name, 0) // self.draws
                parts.append(GroupEstimate(size, objects, estimate))
        return parts

    def classes(self, key: str = "lost") -> list[str]:
        """Return the classes, or the mask labels, for which a metric has a value; the commonest first."""
        if key not in self._classes:
            names = self._having(self.metric(key))
            self._classes[key] = sorted(names, key=lambda name: (-self.objects_of(name), -self.images_of(name), name))
        return list(self._classes[key])

    def _having(self, metric: Metric) -> set[str]:
        formula = metric.sums
        tally = self._tally(formula.table)
        if formula.table in tally.precisions:
            names = {tally.classes.get(label, str(label)) for label in tally.precisions[formula.table].labels.tolist()}
        elif formula.table not in tally.tables or not metric.has_classes:
            names = set()
        elif formula.below_all:
            # A class of which nothing is left still has its count of 0.
            names = self._rows(formula.table)
            if before := metric.before or (METRICS["objects_per_image_before"] if formula.table == "seen" else None):
                names |= self._rows(before.sums.table)
            if formula.table in ("hit", "contains"):
                names |= self._counted("pixels").keys()
        else:
            rows = list(self._rows(formula.table))
            sums = tally.sums(formula.table, rows, formula.below, "draws")
            names = {name for name, own in zip(rows, sums, strict=True) if own.any()}
        return names

    def by_class(self, key: str = "lost", over: Over | None = None) -> list[GroupEstimate]:
        """Return a metric for each class, the commonest first."""
        names = self.classes(key)
        estimates = self._estimates(self.metric(key), names, over) if names else []
        return [GroupEstimate(name, self.objects_of(name), each) for name, each in zip(names, estimates, strict=True)]

    def hit_rates(self, over: Over | None = None) -> list[HitRate]:
        """Return how often a foreground crop's pixel has each mask label, the largest label first."""
        pixels = self._counted("pixels")
        rates = [
            HitRate(name, pixels.get(name, 0) / (ONE * self.samples), estimate)
            for name, _, estimate in self.by_class("hit", over)
        ]
        return sorted(rates, key=lambda rate: (-rate.pixels, rate.name))

    def sizes(self, name: str | None = None) -> tuple[Histogram, Histogram]:
        """Return the sizes of one class's objects, or of all, before and after, in bins of a quarter octave."""
        counts = np.zeros((2, len(_SIZE_EDGES) - 1), np.int64)
        for row, (sizes, weights) in zip(counts, self._sizes(name), strict=True):
            row[:] = np.histogram(sizes.clip(1, 2**14), _SIZE_EDGES, weights=weights)[0]
        first, last = np.flatnonzero(counts.any(0))[[0, -1]] if counts.any() else (0, -1)
        before, after = (Histogram(_SIZE_EDGES[first : last + 2], row[first : last + 1]) for row in counts)
        return before, after

    def size_quantiles(self, shares: Sequence[float], name: str | None = None) -> NDArray[np.float64]:
        """Return the sizes up to which those shares of a class's objects lie: a row for before, and one for after."""
        quantiles = np.full((2, len(shares)), np.nan)
        for row, (sizes, counts) in zip(quantiles, self._sizes(name), strict=True):
            if len(sizes):
                row[:] = np.quantile(sizes, shares, weights=counts, method="inverted_cdf")
        return quantiles

    @property
    def histograms(self) -> dict[str, Histogram]:
        """The spreads of the metrics that apply and have bins, by key."""
        found = {}
        counted = self._counted("histogram")
        for metric in self.applicable:
            counts = counted.get(metric.name)
            if counts is None or metric.bins is None or not counts.any():
                continue
            edges = np.linspace(metric.bins.low, metric.bins.high, metric.bins.count + 1)
            if metric.bins.log:
                edges = 2**edges
            start, last = (0, len(counts) - 1) if metric.unit.is_share else np.flatnonzero(counts)[[0, -1]]
            found[metric.key] = Histogram(edges[start : last + 2], counts[start : last + 1].copy())
        return found

    @property
    def heat_maps(self) -> dict[str, NDArray[np.float64]]:
        """64 × 64 maps, stretched over the image that the step is given, of those that apply.

        "seen" and "patches" are the share of crops, and of foreground crops, that cover each cell's centre. "pixels"
        is the share of drawn pixels in each cell.
        """
        found = {}
        windows = self._counted("windows")
        for name, counts in self._counted("heat").items():
            counts = counts if name == "pixels" else counts.cumsum(0).cumsum(1)[:-1, :-1]
            found[name] = counts / windows[name]
        return found

    @property
    def precision_curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
        """Recalls, and COCO's interpolated precision at each for an IoU of 0.5, whose mean is AP50."""
        precision = self._tally("ap").precisions.get("ap")
        if precision is None or not len(precision.labels):
            return None
        return RECALLS.copy(), precision.curve.copy()

    def draw_scores(self, name: str | None = None, *, before: bool = False) -> list[DrawScore]:
        """Return a model's score on each draw, or `before` on each sample as it is; for one class or for all."""
        for key in ("ap50", "dice", "accuracy"):
            table = METRICS[key].sums.table
            if any(score.key == key for score in self._tally(table).scores):
                scores = self._tally(f"{table}_before" if before else table).scores
                return [score for score in scores if (score.key, score.class_name) == (key, name)]
        return []

    def worst(self, key: str | None = None, name: str | None = None) -> list[Worst]:
        """Return up to 12 of the worst draws, for one class or for all.

        `key` is "model", "lost", "contrast_kept", "foreground", "f1" or "vanished". By default it is the first of
        those that has any.
        """
        keys = [key] if key else ["model", *(each for each in _WORST_KEYS if METRICS[each] in self.applicable)]
        for each in keys:
            if each == "model":
                found = fallen_most(self.draw_scores(name), self.draw_scores(name, before=True))
            else:
                tally = self._tally(self.metric(each).sums.table)
                found = worst_of(tally.worst.get((each, name), []), tally.share_of_worst)
            if found:
                return found
        return []

    def _scope(self, over: Over | None) -> Over:
        if over not in (None, *SCOPES):
            raise AugscopeError(f'over must be "draws" or "pictures", got {over!r}')
        return over or self.over

    def _tally(self, table: str) -> Tally:
        """The tally that has a table, or else an empty one."""
        for tally in self._tallies:
            if table in tally.tables or table in tally.precisions:
                return tally
        if table in _RENDERED_TABLES:
            return next((tally for tally in self._rendered() if table in tally.tables), Tally())
        return Tally()

    def _rows(self, table: str) -> set[str]:
        found = self._tally(table).tables.get(table)
        return {name for name in (found.names if found else ()) if name is not None}

    def _counts(self, table: str, column: str) -> dict[str | None, int]:
        """A column of whole numbers, by class."""
        names = [None, *self._rows(table)]
        counts = self._tally(table).sums(table, names, column, "draws").sum(1) // ONE
        return dict(zip(names, counts.tolist(), strict=True))

    def _counted(self, kind: str) -> dict[str, Any]:
        counts = {key: value for tally in self._tallies for key, value in tally.counts.items()}
        return {key[1]: value for key, value in counts.items() if isinstance(key, tuple) and key[0] == kind}

    def _sizes(self, name: str | None) -> list[tuple[NDArray[np.float64], Integers]]:
        return [self._tally(table).sizes.of(name) for table in ("seen_before", "seen")]

    def _jackknife(self, metric: Metric, names: Sequence[str | None], over: Over) -> Jackknife:
        formula = metric.sums
        table = formula.table
        tally = self._tally(table)
        if tally.images < self.samples or (tally.draws == 1 < self.draws and not metric.is_before):
            over = "pictures"  # Only some of the images were rendered, or only one draw of each.
        if isinstance(formula, AveragePrecision) and table in tally.precisions:
            labels = defaultdict(list)
            for label, name in tally.classes.items():
                labels[name].append(label)
            rows = [None if name is None else labels[name] for name in names]
            return tally.precisions[table].jackknife(formula.above, over, rows)
        wholes = [None] * len(names) if formula.below_all else names
        below = tally.sums(table, wholes, formula.below, over)
        trials = np.minimum(self._trials(tally, table, wholes, over), below.sum(1) // ONE)
        if isinstance(formula, MedianSize):
            under = [tally.sums(table, names, column, over) for column in SEEN_COLUMNS[3:]]
            return tally.sizes.medians(names, np.dstack([*under, below]), trials, over)
        if isinstance(formula, MeanOfClasses) and list(names) == [None] and below.any():
            return self._jackknife(metric, sorted(self._rows(table)), over).mean((below != 0).sum(1), trials)
        return Jackknife.ratio(tally.sums(table, names, formula.above, over), below, trials, over)

    def _trials(self, tally: Tally, table: str, names: Sequence[str | None], over: Over) -> Integers:
        """How many independent draws or images can bear on each of some rows."""
        found = tally.tables.get("objects" if table == "empty" else table)
        pictures = found.of(names, found.pictures) if found else np.zeros(len(names), np.int64)
        pictures[pictures == 0] = min(tally.images, self.samples)
        return pictures * (tally.draws if over == "draws" else 1)

    def _estimates(self, metric: Metric, names: Sequence[str | None], over: Over | None) -> list[Estimate]:
        jackknife = self._jackknife(metric, names, self._scope(over))
        if jackknife.over == "draws" and (not self.random or metric.is_before):
            return jackknife.exact()
        if metric.unit.is_share:
            return jackknife.shares()
        return jackknife.estimates(low=np.where(jackknife.values >= 0, 0, -math.inf))
