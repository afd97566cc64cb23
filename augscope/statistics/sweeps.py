"""Trying a grid of settings on the same draws, and telling which is best."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from augscope.core import limits
from augscope.core.errors import AugscopeError, Failure, RecipeError
from augscope.core.findings import Finding
from augscope.core.metrics import Metric
from augscope.core.progress import as_progress
from augscope.core.sample import Sample
from augscope.core.settings import unknown
from augscope.core.text_tables import TextTable, aligned
from augscope.interop.pipelines import as_recipe
from augscope.recipe import Augmenter
from augscope.statistics import tables
from augscope.statistics.axes import Axis, applied, value_text
from augscope.statistics.intervals import Over
from augscope.statistics.measuring import MeasureOptions, measure_all
from augscope.statistics.metrics import in_order
from augscope.statistics.results import Statistics
from augscope.statistics.verdicts.best import Best, Limit, Point, best_of
from augscope.statistics.verdicts.recommending import FailingImage, first_to_fail, recommend, shared_score

if TYPE_CHECKING:
    import pandas as pd

_MOST_SETTINGS = 25
_MOST_METRICS = 6
_MOST_FAILING = 12
_TELLING = (
    *("ap", "ap50", "dice", "accuracy", "f1", "hit", "contains", "contrast_kept", "lost", "keypoints_lost"),
    *("objects_per_image", "median_size", "under_32", "vanished", "mask_share"),
    *("brightness", "contrast", "sharpness", "noise", "clipped"),
)
"""The metrics that a short table shows first."""


class MetricGrid(NamedTuple):
    """A metric and the ends of its 95% interval at each point, the first axis first; NaN where there is none."""

    value: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    over: Over


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """A recipe's statistics at each valid point of a grid. Make it with `sweep`."""

    recipe: Augmenter
    axes: tuple[Axis, ...]
    points: Mapping[Point, Statistics]

    @property
    def shape(self) -> tuple[int, ...]:
        """How many values each axis has."""
        return tuple(len(axis.values) for axis in self.axes)

    @property
    def metrics(self) -> list[Metric]:
        """The metrics that have a value at some point."""
        return in_order(metric for found in self.points.values() for metric in found.metrics)

    def metrics_of(self, name: str | None) -> list[Metric]:
        """Return those that have a value for one class or mask label; with None, for all together."""
        if name is None:
            return self.metrics
        classes: dict[Metric, set[str]] = {}
        for found in self.points.values():
            for metric in found.applicable:
                classes.setdefault(metric, set()).update(found.classes(metric.key))
        if not (metrics := [metric.of_class(name) for metric in in_order(classes) if name in classes[metric]]):
            raise AugscopeError(unknown("class", name, sorted(set().union(*classes.values()))))
        return metrics

    @property
    def first(self) -> Statistics:
        """The statistics of the first setting, which tell what was measured at all of them."""
        return next(iter(self.points.values()))

    def complete(self, progress: Callable[..., object] | None = None) -> Self:
        """Count the metrics of pixels and masks now, and not when one is first asked for."""
        self.first.render(as_progress(progress))
        return self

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
        return self.first.failures

    def values_at(self, point: Point) -> tuple[Any, ...]:
        """Return each axis's value at a point."""
        return tuple(axis.values[at] for axis, at in zip(self.axes, point, strict=True))

    def recipe_at(self, point: Point) -> Augmenter:
        """Return the recipe at a point, or raise a RecipeError that says why there is none."""
        return applied(self.recipe, list(zip(self.axes, self.values_at(point), strict=True)))

    def describe(self, point: Point) -> str:
        """Name a point's setting, as "Overlap threshold 0.6, Score threshold 0.05"."""
        return ", ".join(
            f"{axis.caption(self.recipe)} {format(value, 'g' if isinstance(value, float) else '')}"
            for axis, value in zip(self.axes, self.values_at(point), strict=True)
        )

    def grid(self, key: str, over: Over | None = None) -> MetricGrid:
        """Return a metric at every point. Intervals are over the draws unless told, or unless those do not differ."""
        over = over or ("draws" if any(some.over == "draws" for some in self.points.values()) else "pictures")
        table = np.full((*self.shape, 3), np.nan)
        for point, statistics in self.points.items():
            estimate = statistics.estimate(key, over)
            table[point] = estimate.value, estimate.low, estimate.high
        return MetricGrid(table[..., 0], table[..., 1], table[..., 2], over)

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
        return best_of(self.points, self.describe, key, limit, maximise)

    def setting_text(self, point: Point) -> str:
        """Write a point's setting as a verdict does."""
        pairs = zip(self.axes, self.values_at(point), strict=True)
        return f"`{', '.join(axis.setting_text(self.recipe, value) for axis, value in pairs)}`"

    @cached_property
    def _named(self) -> dict[str, Point]:
        return {self.setting_text(point): point for point in self.points}

    @property
    def _settings(self) -> dict[str, Statistics]:
        return {name: self.points[point] for name, point in self._named.items()}

    def recommended(self, name: str | None = None) -> tuple[Point | None, str]:
        """Return the setting to take, for all classes or for one, and the verdict. None says that all are alike."""
        if name not in self._recommended:
            setting, verdict = recommend(self._settings, name)
            self._recommended[name] = None if setting is None else self._named[setting], verdict
        return self._recommended[name]

    @cached_property
    def _recommended(self) -> dict[str | None, tuple[Point | None, str]]:
        return {}

    @property
    def verdict(self) -> str:
        """At most three sentences, which end in a recommendation or say that the settings cannot be told apart."""
        return self.recommended()[1]

    @property
    def score(self) -> Metric | None:
        """The metric by which the model, or the stored detections, are judged."""
        return shared_score(self._settings)

    def first_to_fail(self, name: str | None = None) -> list[tuple[Point, FailingImage]]:
        """List the first images on which the model keeps less than half of its score, for one class or for all."""
        failing = first_to_fail(self._settings, name)[:_MOST_FAILING]
        return [(self._named[image.setting], image) for image in failing]

    @property
    def findings(self) -> list[Finding]:
        """The notices of all settings, and the samples that are left out."""
        return list(dict.fromkeys(finding for found in self.points.values() for finding in found.remarks))

    def to_dict(self, name: str | None = None) -> dict[str, Any]:
        """Return what ``augscope sweep --json`` prints. With a class, each setting has its metrics under "class"."""

        def values(point: Point) -> dict[str, Any]:
            return {axis.name: value for axis, value in zip(self.axes, self.values_at(point), strict=True)}

        settings = []
        metrics = [] if name is None else self.metrics_of(name)
        for point, found in self.points.items():
            setting = {"values": values(point), **found.to_row()}
            if name is not None:
                setting["class"] = {"name": name}
                for metric in metrics:
                    setting["class"][metric.name] = None if math.isnan(found[metric.key]) else found[metric.key]
            settings.append(setting)
        recommended, verdict = self.recommended(name)
        failing = []
        for point, (_, score, before) in self.first_to_fail(name):
            where = {"sample": score.name, "draw": score.draw, "values": values(point)}
            failing.append(where | {score.key: score.value, "before": before})
        return {
            "verdict": verdict,
            "recommended": None if recommended is None else values(recommended),
            "axes": [{"name": axis.name, "values": list(axis.values)} for axis in self.axes],
            "settings": settings,
            "invalid": [{"values": values(point), "message": reason} for point, reason in self.invalid.items()],
            "first_to_fail": failing,
            "findings": [finding.to_dict() for finding in self.findings],
        }

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each setting, with its values and every metric."""
        import pandas as pd

        keys = [metric.key for metric in self.metrics]
        rows = [[*self.values_at(point), *(found[key] for key in keys)] for point, found in self.points.items()]
        return pd.DataFrame(rows, columns=[*(axis.name for axis in self.axes), *keys])

    def telling_metrics(self, name: str | None = None) -> list[Metric]:
        """Return the few metrics that a short table shows: first those that differ between the settings."""

        def rank(metric: Metric) -> tuple[bool, int]:
            values = {metric.unit.rounded(found[metric.key]) for found in self.points.values()}
            return len(values) == 1, (*_TELLING, metric.name).index(metric.name)

        return sorted((metric for metric in self.metrics_of(name) if not metric.is_before), key=rank)[:_MOST_METRICS]

    def table(self, metrics: Sequence[Metric]) -> TextTable:
        """Return a row of text for each setting."""
        rows = [
            [*map(value_text, self.values_at(point)), *(metric.text(found[metric.key]) for metric in metrics)]
            for point, found in self.points.items()
        ]
        captions = [axis.caption(self.recipe) for axis in self.axes]
        return TextTable([*captions, *(metric.title for metric in metrics)], rows)

    def lines(self, name: str | None = None, metrics: Sequence[Metric] = (), most: int | None = None) -> Iterator[str]:
        """Yield the verdict, and a line for each of `most` settings with some metrics; for one class or for all."""
        header, rows = self.table(metrics or self.telling_metrics(name))
        verdict = self.recommended(name)[1]
        yield from (verdict, "")
        yield from tables.scope_lines(self.first)
        yield from tables.remark_lines(self.points.values(), verdict)
        yield from aligned([header, *rows[:most]])
        if most and len(rows) > most:
            yield f"and {len(rows) - most:,} more, which to_pandas() lists"
        for point, reason in self.invalid.items():
            yield f"Not tried, {self.describe(point)}: {reason}"
        if failing := self.first_to_fail(name):
            rows = [[image.score.name, str(image.score.draw), self.describe(at), image.text] for at, image in failing]
            yield from aligned([["First to fail", "Draw", "At", ""], *rows])

    def __repr__(self) -> str:
        return "\n".join(self.lines(most=_MOST_SETTINGS))


def sweep(recipe: Any, dataset: Sequence[Sample], axes: Sequence[Axis], **options: Unpack[MeasureOptions]) -> Sweep:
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
    recipes = {}
    mistakes = []
    for point in itertools.product(*map(range, empty.shape)):
        try:
            recipes[point] = empty.recipe_at(point)
        except RecipeError as error:
            mistakes.append(error)
    if not recipes:
        raise mistakes[0]
    measured = measure_all(list(recipes.values()), dataset, **options)
    return Sweep(recipe, axes, dict(zip(recipes, map(Statistics.of, measured), strict=True)))
