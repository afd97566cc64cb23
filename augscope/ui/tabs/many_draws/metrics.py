"""One setting's metrics, their charts, and its worst draws."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import streamlit as st

from augscope.core.device import Device
from augscope.core.errors import AugscopeError
from augscope.core.sample import Dataset
from augscope.drawing import palette
from augscope.drawing.draw_scenes import draw_thumbnail
from augscope.drawing.raster import encoded
from augscope.drawing.reports.stats import stats_report
from augscope.drawing.scene import Pane
from augscope.recipe import Augmenter
from augscope.statistics import METRICS, Metric, Statistics, measure, tables
from augscope.statistics.tally import Worst
from augscope.steps.base import WindowStep
from augscope.ui.session import library
from augscope.ui.session.library import VIEW_POSITION
from augscope.ui.tabs.many_draws import by_class, sizes
from augscope.ui.tabs.many_draws.picking import about_class, select_class
from augscope.ui.tabs.many_draws.study import STUDY, Study, describe_scope, show_verdict
from augscope.ui.widgets import charts
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.text import base_name

_HEADLINES = (
    "ap",
    "ap50",
    "dice",
    "accuracy",
    "precision",
    "recall",
    "removed",
    "hit",
    "foreground",
    "lost",
    "cut",
    "lost_small",
)
_HEADLINES_IF_ROOM = ("contains", "keypoints_lost", "blanked", "weight", "fallback", "empty", "area", "kept")
_SEEN = ("under_32", "median_size", "objects_per_image", "looseness", "mask_share", "vanished", "padding")
"""The second row of headlines: what the model sees."""
_PIXELS = ("contrast_kept", "brightness", "contrast", "sharpness", "noise")
_MOST_HEADLINES = 5
_MOST_PICTURES = 10
_HEATS = {"seen": "What gets seen", "patches": "What the patches cover", "pixels": "Where the pixel falls"}


def show_metrics(study: Study, main: Any, side: Any, opened: Callable[[], None]) -> None:
    """Measure the page's setting, and show the result."""
    recipe = study.work.recipe

    def measured(dataset: Dataset, **options: Any) -> tuple[Statistics, list[tuple[Worst, str]]]:
        found = measure(recipe, dataset, **options).complete(options["progress"])
        keys = tables.worst_keys(found)
        pictures = []
        for worst in (one for key in keys for one in found.worst(key)[: _MOST_PICTURES // len(keys)]):
            options["progress"](1, 1, "Rendering")
            if picture := thumbnail_of(recipe, dataset, worst.position, worst.draw, options["device"]):
                pictures.append((worst, picture))
        return found, pictures

    with main:
        result = study.run(recipe, measured, "Measuring")
    if result is None:
        return
    found, pictures = result
    with side:
        name = select_class(STUDY, "of_class", "Class", [found], found.class_metrics)
    with main:
        show_verdict(found.verdict, partial(stats_report, found), "statistics")
        offered = about_class(tables.telling_metrics(found) if name is None else found.class_metrics, name)
        metrics = {key: each for key, each in offered.items() if name is None or name in found.classes(key)}
    with side:
        if metrics:
            rows = {metric.caption: metric.text(found.estimate(metric.key)) for metric in metrics.values()}
            st.table(rows, border="horizontal", hide_header=True)
        describe_scope(found)
    with main:
        for keys in (_HEADLINES + _HEADLINES_IF_ROOM, _PIXELS, _SEEN):
            _headlines(found, [metrics[key] for key in keys if key in metrics][:_MOST_HEADLINES])
        if name is not None:
            st.caption("A chart is about all classes, unless its title names one.")
        grid = st.grid(3, min_column_width=270)
        for chart in _charts(found, study, name):
            with grid.cell():
                chart()
        _worst(study, pictures, opened)


def _headlines(found: Statistics, metrics: Sequence[Metric]) -> None:
    """Show a row of metrics, each over its value without augmentation, or else over its interval."""
    for metric, column in zip(metrics, st.columns(_MOST_HEADLINES) if metrics else (), strict=False):
        estimate = found.estimate(metric.key)
        low, high = metric.text(estimate.low), metric.text(estimate.high)
        under = f"{low} to {high}" if low != high else None
        if metric.before and not math.isnan(found[metric.before.key]):
            under = f"{metric.text(found[metric.before.key])} {by_class.UNAUGMENTED}"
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


def _worst(study: Study, pictures: list[tuple[Worst, str]], opened: Callable[[], None]) -> None:
    if not pictures:
        return
    st.markdown("**The worst draws.** Click one to open it.")
    cells = [(picture, f"{base_name(worst.name)}: {worst.text}") for worst, picture in pictures]
    clicked = gallery("worst", cells, columns=5)
    if clicked is not None:
        worst = pictures[clicked][0]
        open_draw(study, worst.name, worst.draw)
        opened()
        lift()


def thumbnail_of(recipe: Augmenter, dataset: Dataset, position: int, draw: int, device: Device) -> str | None:
    """Return a small picture of a draw. The metrics of labels need no pixel, so they stand even if it is damaged."""
    try:
        return draw_thumbnail(recipe.trace(dataset[position], draw=draw, dataset=dataset, device=device))
    except AugscopeError:
        return None


def open_draw(study: Study, name: str, draw: int) -> None:
    """Put a draw of a sample in view."""
    chosen = study.work.chosen
    if name != chosen.name:
        library.choose(chosen.visitor_dataset.name, name)
    VIEW_POSITION.update(draw=draw)
