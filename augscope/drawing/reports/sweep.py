"""The report of a sweep, and the curves that it shares with the app."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from augscope.core.metrics import Metric
from augscope.drawing.charts import Curve, LineChart
from augscope.drawing.report import HtmlReport, ReportSection
from augscope.drawing.reports.stats import MOST_PICTURES, CaptionedDraw, pictures_of, recipe_parts
from augscope.statistics import Sweep, tables
from augscope.statistics.axes import value_text
from augscope.statistics.metrics import SIZES

_MOST_CURVES = 6


def sweep_report(found: Sweep, name: str | None = None, metrics: Sequence[Metric] = ()) -> HtmlReport:
    """Describe the verdict, with a curve for each of some metrics; for one class or for all."""
    metrics = metrics or found.telling_metrics(name)
    scope = " ".join(tables.scope_lines(found.first))
    not_tried = [f"Not tried, {found.describe(point)}: {reason}" for point, reason in found.invalid.items()]
    dataset = found.first.sampling.dataset
    sections = [
        ReportSection("Curves", [*(metric_curve(found, metric) for metric in metrics), *robustness_curves(found)]),
        ReportSection("The first images to fail", pictures_of(failing_draws(found, name), dataset)),
        ReportSection("One draw at several settings", pictures_of(_one_draw(found), dataset)),
        ReportSection("Settings", [scope, found.table(metrics), *not_tried]),
        ReportSection("The recipe that was varied", recipe_parts(found.recipe)),
    ]
    return HtmlReport("A sweep of settings", found.recommended(name)[1], found.findings, sections)


def metric_curve(found: Sweep, metric: Metric) -> LineChart:
    """Chart a metric along the first axis, with its interval, or with a curve for each value of the second."""
    grid = found.grid(metric.key)
    if len(found.axes) == 1:
        curves = [Curve(metric.title, _places(found), grid.value.tolist(), grid.low.tolist(), grid.high.tolist())]
    else:
        second = found.axes[1]
        names = (second.setting_text(found.recipe, value) for value in second.values)
        curves = [Curve(name, _places(found), row) for name, row in zip(names, grid.value.T.tolist(), strict=True)]
    return _chart(found, metric.title, curves, metric)


def robustness_curves(found: Sweep) -> Iterator[LineChart]:
    """Chart a model's score along one axis, for the commonest classes and for each size."""
    metric = found.score
    if metric is None or found.first.model is None or len(found.axes) > 1:
        return
    classes = found.first.classes(metric.key)[:_MOST_CURVES]
    curves = [Curve(name, _places(found), found.grid(metric.of_class(name).key).value.tolist()) for name in classes]
    if len(curves) > 1:
        yield _chart(found, f"{metric.caption} by class", curves, metric)
    if found.first.is_split_by_size(metric):
        values = {size: [math.nan] * found.shape[0] for size in SIZES}
        for (at,), statistics in found.points.items():
            for part in statistics.by_size(metric.key):
                values[part.name][at] = part.estimate.value
        curves = [Curve(size, _places(found), row) for size, row in values.items() if not all(map(math.isnan, row))]
        yield _chart(found, f"{metric.caption} by size", curves, metric)


def _is_numeric(found: Sweep) -> bool:
    values = found.axes[0].values
    return all(type(value) in (int, float) for value in values) and list(values) == sorted(values)


def _places(found: Sweep) -> Sequence[float]:
    return found.axes[0].values if _is_numeric(found) else range(found.shape[0])


def _chart(found: Sweep, title: str, curves: Sequence[Curve], metric: Metric) -> LineChart:
    axis = found.axes[0]
    chart = LineChart(title, curves, axis.caption(found.recipe), metric.unit.words, y_format=metric.unit.format)
    return chart if _is_numeric(found) else replace(chart, x_names=list(map(value_text, axis.values)))


def failing_draws(found: Sweep, name: str | None, most: int = MOST_PICTURES) -> list[CaptionedDraw]:
    """Return the first draws on which the model fails, for one class or for all."""
    draws = []
    for point, image in found.first_to_fail(name)[:most]:
        score, text = image.score, f"{image.text} at {found.describe(point)}"
        draws.append(CaptionedDraw(found.recipe_at(point), score.name, score.position, score.draw, text))
    return draws


def _one_draw(found: Sweep) -> list[CaptionedDraw]:
    if not found.recipe.executed().augmentations:
        return []
    sampling = found.first.sampling
    position = sampling.indices[0]
    points = list(found.points)[:: math.ceil(len(found.points) / MOST_PICTURES)]
    name = sampling.dataset.names[position]
    return [CaptionedDraw(found.recipe_at(point), name, position, 0, found.describe(point)) for point in points]
