"""Trying a grid of settings on the same draws, and telling which is best."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from augscope.core import limits
from augscope.core.errors import AugscopeError, Failure, RecipeError
from augscope.core.sample import Sample
from augscope.core.settings import unknown
from augscope.interop.pipelines import as_recipe
from augscope.recipe import Recipe
from augscope.statistics import tables
from augscope.statistics.axes import Axis, applied
from augscope.statistics.comparing import paired_over
from augscope.statistics.intervals import SCOPE_WORDS, Over
from augscope.statistics.measuring import Options, measure_all
from augscope.statistics.metrics import METRICS, Metric, metric_named
from augscope.statistics.results import Statistics

if TYPE_CHECKING:
    import pandas as pd

Point = tuple[int, ...]
"""A place in a sweep: the index of a value on each axis."""


_BOLDER = (("blanked", True), ("area", False))
"""Metrics that tell how strong an augmentation is, and whether that rises with them."""


class Grid(NamedTuple):
    """A metric and the ends of its 95% interval at each point, the first axis first; NaN where there is none."""

    value: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    over: Over


class Limit(NamedTuple):
    """A bound on a metric: a least value where higher is better, else a most, unless `at_least` says which."""

    key: str
    bound: float
    at_least: bool | None = None

    @property
    def is_floor(self) -> bool:
        """Whether the metric must be at least the bound."""
        return bool(metric_named(self.key).higher_is_better) if self.at_least is None else self.at_least

    def holds(self, value: float) -> bool:
        """Tell whether a value keeps the limit."""
        return value >= self.bound if self.is_floor else value <= self.bound

    def __str__(self) -> str:
        metric = metric_named(self.key)
        return f"{metric.caption} at {'least' if self.is_floor else 'most'} {metric.text(self.bound)}"


@dataclass(frozen=True)
class Best:
    """The best setting tried, and how sure that is.

    Attributes
    ----------
    point : Point or None
        None if no setting keeps the limit.
    allowed : tuple of Point
        The settings that keep the limit.
    rivals : tuple of Point
        Those of them that score worse, but whose paired 95% interval for the difference includes 0.
    equals : tuple of Point
        Those that score exactly the same.
    safe : bool
        Whether the limit holds across the metric's whole interval.
    verdict : str
        All that in plain words.
    """

    point: Point | None
    verdict: str
    allowed: tuple[Point, ...] = ()
    rivals: tuple[Point, ...] = ()
    equals: tuple[Point, ...] = ()
    safe: bool = False

    @property
    def clear(self) -> bool:
        """Whether the dataset tells the best setting from every worse one."""
        return self.point is not None and not self.rivals


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """A recipe's statistics at each valid point of a grid. Make it with `sweep`."""

    recipe: Recipe
    axes: tuple[Axis, ...]
    points: Mapping[Point, Statistics]

    @property
    def shape(self) -> tuple[int, ...]:
        """How many values each axis has."""
        return tuple(len(axis.values) for axis in self.axes)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that have a value at some point."""
        keys = {metric.key for statistics in self.points.values() for metric in statistics.metrics}
        return [metric for metric in METRICS.values() if metric.key in keys]

    figures = metrics

    def metrics_of(self, name: str | None) -> list[Metric]:
        """Return those that have a value for one class or mask label; with None, for all together."""
        if name is None:
            return self.metrics
        classes = {
            metric: {each for found in self.points.values() for each in found.classes(metric.key)}
            for metric in self.metrics
        }
        if not (metrics := [metric.of_class(name) for metric, names in classes.items() if name in names]):
            raise AugscopeError(unknown("class", name, sorted(set().union(*classes.values()))))
        return metrics

    @property
    def invalid(self) -> dict[Point, str]:
        """The points that are no valid setting, each with the reason."""
        reasons = {}
        for point in itertools.product(*map(range, self.shape)):
            try:
                if point not in self.points:
                    self.recipe_at(point)
            except RecipeError as error:
                reasons[point] = str(error)
        return reasons

    @property
    def failures(self) -> tuple[Failure, ...]:
        """The samples that are left out, at every point alike."""
        return next(iter(self.points.values())).failures

    def values_at(self, point: Point) -> tuple[Any, ...]:
        """Return each axis's value at a point."""
        return tuple(axis.values[at] for axis, at in zip(self.axes, point, strict=True))

    def recipe_at(self, point: Point) -> Recipe:
        """Return the recipe at a point, or raise a RecipeError that says why there is none."""
        return applied(self.recipe, list(zip(self.axes, self.values_at(point), strict=True)))

    def describe(self, point: Point) -> str:
        """Name a point's setting, as "Overlap threshold 0.6, Score threshold 0.05"."""
        return ", ".join(
            f"{axis.caption(self.recipe)} {format(value, 'g' if isinstance(value, float) else '')}"
            for axis, value in zip(self.axes, self.values_at(point), strict=True)
        )

    def grid(self, key: str, over: Over | None = None) -> Grid:
        """Return a metric at every point. Intervals are over the draws unless told, or unless those do not differ."""
        over = over or ("draws" if any(some.over == "draws" for some in self.points.values()) else "pictures")
        table = np.full((*self.shape, 3), np.nan)
        for point, statistics in self.points.items():
            estimate = statistics.estimate(key, over)
            table[point] = estimate.value, estimate.low, estimate.high
        return Grid(table[..., 0], table[..., 1], table[..., 2], over)

    def best(self, key: str | None = None, *, limit: Limit | None = None, maximise: bool | None = None) -> Best:
        """Find the best setting tried, and whether the dataset can tell it from the others.

        Parameters
        ----------
        key : str, optional
            The metric to optimise. Without one, the best setting is the boldest that keeps the limit: the one that
            blanks most or crops smallest, or where neither varies the one that comes closest to the limit.
        limit : Limit, optional
            Only settings that keep it are considered.
        maximise : bool, optional
            By default a metric is maximised unless lower is better.
        """
        if key is None:
            if limit is None:
                raise AugscopeError("best needs a metric to optimise, a limit, or both")
            varying = (each for each in _BOLDER if len({f"{found[each[0]]:.3f}" for found in self.points.values()}) > 1)
            key, maximise = next(varying, (limit.key, not limit.is_floor))
        metric = metric_named(key)
        sign = 1 if (metric.higher_is_better is not False if maximise is None else maximise) else -1
        over = paired_over(next(iter(self.points.values())))
        scores = {
            point: statistics.jackknife(key, over)
            for point, statistics in self.points.items()
            if not math.isnan(statistics[key]) and (limit is None or limit.holds(statistics[limit.key]))
        }
        if not scores:
            for needed in (metric, metric_named(limit.key) if limit else metric):
                if all(math.isnan(statistics[needed.key]) for statistics in self.points.values()):
                    return Best(None, f"{needed.caption} has no value here: there is nothing of the kind to count.")
            assert limit is not None
            near = min(
                self.points, key=lambda at: np.nan_to_num(abs(self.points[at][limit.key] - limit.bound), nan=np.inf)
            )
            closest = f"{self.describe(near)}, at {metric_named(limit.key).text(self.points[near][limit.key])}"
            return Best(None, f"No setting tried keeps the limit ({limit}). The closest is {closest}.")

        point = max(scores, key=lambda point: sign * scores[point].value)
        gaps = {other: scores[point] - score for other, score in scores.items() if other != point}
        equals = tuple(other for other, gap in gaps.items() if gap.value == 0 and not gap.error > 0)
        rivals = tuple(
            other for other, gap in gaps.items() if other not in equals and not abs(gap.value) > gap.margin()
        )
        lines = [f"Best tried: {self.describe(point)}, with {metric.caption} at {metric.text(scores[point].value)}."]
        lines += _certainty(self.points[point], over, len(rivals), len(equals), len(gaps))
        safe = True
        if limit is not None:
            estimate = self.points[point].estimate(limit.key, over)
            safe = limit.holds(estimate.low) and limit.holds(estimate.high)
            limited = metric_named(limit.key)
            doubt = "" if safe else f", so other {SCOPE_WORDS[over]} may break the limit"
            lines.append(f"{limited.caption}: {limited.text(estimate)}{doubt}.")
        return Best(point, " ".join(lines), tuple(scores), rivals, equals, safe)

    def to_dict(self, name: str | None = None) -> dict[str, Any]:
        """Return what ``augscope sweep --json`` prints. With a class, each setting has its metrics under "class"."""

        def values(point: Point) -> dict[str, Any]:
            return {axis.name: value for axis, value in zip(self.axes, self.values_at(point), strict=True)}

        settings = [{"values": values(point), **found.to_dict()} for point, found in self.points.items()]
        metrics = [] if name is None else self.metrics_of(name)
        for setting, found in zip(settings, self.points.values(), strict=True) if metrics else ():
            own = {metric.key.partition("[")[0]: found[metric.key] for metric in metrics}
            setting["class"] = {"name": name} | {key: None if math.isnan(each) else each for key, each in own.items()}
        return {
            "axes": [{"name": axis.name, "values": list(axis.values)} for axis in self.axes],
            "settings": settings,
            "invalid": [{"values": values(point), "message": reason} for point, reason in self.invalid.items()],
        }

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each setting, with its values and every metric."""
        return tables.sweep_frame(self)

    def __repr__(self) -> str:
        return "\n".join(tables.sweep_lines(self))


def _certainty(statistics: Statistics, over: Over, rivals: int, equals: int, others: int) -> list[str]:
    lines, them = [], "one other setting" if rivals == 1 else f"{rivals} other settings"
    if rivals and over == "pictures":
        lines.append(
            f"The dataset is too small to tell it from {them}: "
            f"with {statistics.samples:,} images, the difference could be chance."
        )
    elif rivals:
        few = f"{statistics.draws:,} draws are too few" if statistics.draws > 1 else "One image is too little"
        lines.append(f"{few} to tell it from {them}.")
    elif others > equals:
        lines.append(f"On this {'dataset' if over == 'pictures' else 'image'}, that is clearly the best result.")
    if equals:
        lines.append(f"Exactly the same result comes from {equals} more.")
    return lines


def sweep(recipe: Any, dataset: Sequence[Sample], axes: Sequence[Axis], **options: Unpack[Options]) -> Sweep:
    """Measure a recipe at every combination of one or two axes' values, on the same samples and draws.

    It takes the keywords of `measure`. A combination that is no valid recipe, such as a low end above the high one,
    is left out of `Sweep.points`.
    """
    if len(axes) not in (1, 2) or len({(axis.step, axis.field) for axis in axes}) < len(axes):
        raise RecipeError("a sweep varies one parameter, or two different ones")
    recipe = as_recipe(recipe)
    axes = tuple(axis.filled(recipe) for axis in axes)
    empty = Sweep(recipe, axes, {})
    if math.prod(empty.shape) > limits.MAX_SWEEP_POINTS:
        raise RecipeError(f"a sweep may have {limits.MAX_SWEEP_POINTS:,} points, got {math.prod(empty.shape):,}")
    recipes, mistakes = {}, []
    for point in itertools.product(*map(range, empty.shape)):
        try:
            recipes[point] = empty.recipe_at(point)
        except RecipeError as error:
            mistakes.append(error)
    if not recipes:
        raise mistakes[0]
    return Sweep(recipe, axes, dict(zip(recipes, measure_all(list(recipes.values()), dataset, **options), strict=True)))
