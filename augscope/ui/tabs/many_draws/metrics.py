"""One setting's metrics, their charts, and its worst draws."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import streamlit as st

from augscope.core.metrics import SCORE
from augscope.core.sample import Dataset
from augscope.drawing import palette
from augscope.drawing.raster import encoded
from augscope.drawing.reports.stats import UNAUGMENTED, stats_report, worst_draws
from augscope.drawing.scene import Pane
from augscope.recipe import Augmenter
from augscope.statistics import METRICS, Metric, Statistics, measure, tables
from augscope.steps.base import WindowStep
from augscope.ui.tabs.many_draws import by_class, sizes
from augscope.ui.tabs.many_draws.picking import say_class, select_class
from augscope.ui.tabs.many_draws.study import STUDY, Study, fold, is_of_step, show_verdict
from augscope.ui.tabs.many_draws.worst import COLUMNS, draw_gallery
from augscope.ui.widgets import charts
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.text import plain

_HEADLINES = (
    *("ap", "ap50", "dice", "accuracy", "precision", "recall", "removed", "hit", "foreground", "contrast_kept"),
    *("objects_per_image", "median_size", "under_32", "lost", "cut", "keypoints_lost", "looseness"),
    *("mask_share", "vanished", "contains", "blanked", "weight", "brightness", "contrast", "sharpness", "noise"),
    *("padding", "fallback", "area", "kept", "target_share"),
)
"""The first few of these that have something to say stand under the verdict."""

_MOST_HEADLINES = 5
_HEATS = {"seen": "What gets seen", "patches": "What the patches cover", "pixels": "Where the pixel falls"}


def show_metrics(
    study: Study,
    main: Any,
    side: Any,
    opened: Callable[[], None],
    adopt: Callable[[Augmenter], None],
    *,
    one_step: bool,
) -> None:
    """Measure the page's setting, and show the result."""
    recipe = study.work.recipe

    def measured(dataset: Dataset, **options: Any) -> Statistics:
        return measure(recipe, dataset, **options).complete(options["progress"])

    with main:
        found = study.run(recipe, measured, "Measuring")
    if found is None:
        return
    with side:
        name = select_class(STUDY, "of_class", "Of the class", [found], found.class_metrics)
        st.caption(plain(" ".join(_scope_lines(found))))
    remedy, try_change = found.remedy, None
    if remedy is not None and (not one_step or is_of_step(remedy.axis)):
        try_change = partial(adopt, remedy.recipe)
    with main:
        show_verdict(found.verdict, partial(stats_report, found, name), "statistics", try_change)
        study.show_remarks(found.verdict, [found])
        say_class(name)
        metrics = tables.telling_metrics(found, name)
        _headlines(found, _most_telling(found, metrics))
        with fold("worst", "The worst draws") as section:
            if section.open and draw_gallery(study, "worst", worst_draws(found, name, 2 * COLUMNS)):
                opened()
                lift()
        with fold("charts", "Charts") as section:
            if section.open:
                _show_charts(found, study, name)
        with fold("table", "All metrics"):
            header, rows = tables.summary_table(found, name)
            st.table([dict(zip(header, map(plain, row), strict=True)) for row in rows], border="horizontal")


def _scope_lines(found: Statistics) -> Iterator[str]:
    yield from tables.scope_lines(found)
    if not found.random:
        yield "The die beside a value makes it random."
    yield f"Ranges are 95% intervals for {tables.interval_words(found)}."


def _most_telling(found: Statistics, metrics: Sequence[Metric]) -> list[Metric]:
    """Leave out what augmentation does not change, the losses that partners make up for, and repeats."""
    by_name = {metric.name: metric for metric in metrics}
    chosen = []
    for metric in (by_name[name] for name in _HEADLINES if name in by_name):
        before = metric.before
        is_unchanged = before is not None and metric.unit != SCORE and found[before.key] == found[metric.key]
        is_made_up_for = metric.name in ("lost", "cut") and found["weight"] < 1
        is_repeated = metric.name == "mask_share" and "foreground" in by_name
        if not (is_unchanged or is_made_up_for or is_repeated):
            chosen.append(metric)
    return chosen[:_MOST_HEADLINES]


def _show_charts(found: Statistics, study: Study, of_class: str | None) -> None:
    if of_class is not None:
        st.caption("A chart is about all classes, unless its title names one.")
    grid = st.grid(3, min_column_width=270)
    for chart in _charts(found, study, of_class):
        with grid.cell():
            chart()


def _headlines(found: Statistics, metrics: Sequence[Metric]) -> None:
    """Show a row of metrics, each over its value without augmentation, or else over its interval."""
    for metric, column in zip(metrics, st.columns(_MOST_HEADLINES) if metrics else (), strict=False):
        estimate = found.estimate(metric.key)
        low, high = metric.text(estimate.low), metric.text(estimate.high)
        under = f"{low} to {high}" if low != high else None
        if metric.before and not math.isnan(found[metric.before.key]):
            under = f"{metric.text(found[metric.before.key])} {UNAUGMENTED}"
        column.metric(metric.caption, metric.text(estimate.value), under, "off", help=metric.help, delta_arrow="off")


def _charts(found: Statistics, study: Study, of_class: str | None) -> Iterator[Callable[[], object]]:
    keys = {metric.key for metric in tables.telling_metrics(found)}
    sides = {"augmented": found}
    if "lost" in keys:
        yield partial(by_class.fates_by_size, found)
        yield partial(by_class.fates_by_class, found)
    if "median_size" in keys:
        yield partial(sizes.distribution, sides, of_class if of_class in found.classes("median_size") else None)
        yield partial(sizes.by_class, sides)
    for metric in by_class.worth_charting(sides):
        yield partial(by_class.metric_by_class, metric.key, sides)
    for name, shares in found.heat_maps.items():
        if name == "pixels" and found.samples * found.draws < 10 * shares.size:  # too few for so many cells
            shares = shares.reshape(16, len(shares) // 16, 16, -1).sum((1, 3))
        yield partial(charts.heat_map, name, _HEATS[name], shares, **_backdrop(study))
    if found.hit_rates():
        yield partial(by_class.hit_rates, {"of draws": found})
    for key, (edges, counts) in found.histograms.items():
        if key not in keys:
            continue
        metric = found.metric(key)
        of = "objects" if key == "visible" else "draws"
        style = ".0%" if metric.unit.is_share else ""
        yield partial(charts.histogram, key, metric.caption, edges, counts, of=of, tickformat=style)
    if curve := found.precision_curve:
        line = {"type": "scatter", "x": curve[0].tolist(), "y": curve[1].tolist(), "line": {"color": palette.BLUE}}
        share = {"tickformat": ".0%", "range": [0, 1.02]}
        axes: dict[str, Any] = {"xaxis": share | {"title": "recall"}, "yaxis": share | {"title": "precision"}}
        yield partial(charts.show, "curve", "Precision and recall, at IoU 0.5", [line | {"fill": "tozeroy"}], **axes)
        yield partial(by_class.metric_by_class, "ap", {"AP": found})
    if "removed" in keys:
        yield partial(_misses, found, of_class)


def _misses(found: Statistics, of_class: str | None) -> None:
    names = {"recall": "found", "removed": "removed by NMS", "no_candidate": "no candidate"}
    metrics = [METRICS[key].of_class(of_class) for key in names]
    values, texts = [found[each.key] for each in metrics], [each.text(found.estimate(each.key)) for each in metrics]
    series = {"objects": ([palette.BLUE, palette.PINK, palette.GREY], values, texts)}
    title = "What became of the objects" + (f" ({charts.inert(of_class)})" if of_class is not None else "")
    charts.bars("misses", title, list(names.values()), series)


def _backdrop(study: Study) -> dict[str, Any]:
    """The sample, to lie under a heat map that is about it alone."""
    sample, steps = study.work.chosen.flat, study.work.recipe.augmentations
    if study.scope != "sample" or any(isinstance(step, WindowStep) for step in steps[1:]):
        return {}
    pane = Pane("", sample.image)
    return {"aspect": sample.size[1] / sample.size[0], "under": encoded(pane, pane.bounds, 480)}
