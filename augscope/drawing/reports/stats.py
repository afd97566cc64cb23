"""The report of one recipe's statistics."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from augscope.core.errors import AugscopeError
from augscope.core.sample import Dataset
from augscope.drawing import palette
from augscope.drawing.charts import BarChart, Bars, Curve, LineChart
from augscope.drawing.draw_scenes import stage_pane
from augscope.drawing.report import HtmlReport, ReportCode, ReportPart, ReportPictures, ReportSection
from augscope.recipe import Augmenter, Recipe
from augscope.statistics import Statistics, tables

UNAUGMENTED = "unaugmented"

_CHARTED = (
    *("ap", "dice", "accuracy", "objects_per_image", "under_16"),
    *("contrast_kept", "mask_share", "vanished", "target_share"),
)
_MOST_CLASSES = 20
MOST_PICTURES = 6


class CaptionedDraw(NamedTuple):
    """A draw of the sample at `position`, whose picture gets its `name` and a `text`."""

    recipe: Augmenter
    name: str
    position: int
    draw: int
    text: str


def stats_report(found: Statistics, name: str | None = None) -> HtmlReport:
    """Describe the verdict, with the charts, draws and tables behind it. The worst draws may be those of one class."""
    scope = " ".join([*tables.scope_lines(found), f"Intervals are for {tables.interval_words(found)}."])
    sections = [
        ReportSection("What the model sees", list(class_charts({"augmented": found}))),
        ReportSection("The worst draws", pictures_of(worst_draws(found, name), found.sampling.dataset)),
        ReportSection("Metrics", [scope, tables.summary_table(found)]),
        ReportSection("By size and by class", list(tables.split_tables(found))),
        ReportSection("The recipe", recipe_parts(found.recipe)),
    ]
    return HtmlReport("What the augmentation does", found.verdict, found.findings, sections)


def recipe_parts(recipe: Augmenter | None) -> list[ReportPart]:
    """Show a recipe as its user wrote it."""
    if isinstance(recipe, Recipe):
        return [ReportCode(recipe.settings_file or recipe.to_json())]
    return [] if recipe is None else [ReportCode(str(recipe))]


def worst_draws(found: Statistics, name: str | None, most: int = MOST_PICTURES) -> list[CaptionedDraw]:
    """Return the worst draws for one class or for all. Those of a loader cannot be made again."""
    if found.recipe is None:
        return []
    lists = tables.worst_lists(found, name)
    worst = [one for draws in lists for one in draws[: most // len(lists)]]
    return [CaptionedDraw(found.recipe, one.name, one.position, one.draw, one.text) for one in worst]


def pictures_of(draws: Iterable[CaptionedDraw], dataset: Dataset) -> list[ReportPart]:
    """Show draws with their labels. An image that cannot be decoded is left out, and the findings name it."""
    panes = []
    for one in draws:
        with suppress(AugscopeError):
            trace = one.recipe.trace(dataset[one.position], draw=one.draw, dataset=dataset)
            panes.append(stage_pane(f"{one.name}, draw {one.draw}: {one.text}", trace, trace.result))
    return [ReportPictures(panes, side=320)] if panes else []


def class_charts(sides: Mapping[str, Statistics]) -> Iterator[BarChart | LineChart]:
    """Chart the main metrics by class, and the objects' sizes, under one setting or several."""
    first = next(iter(sides.values()))
    applying = {metric.name: metric for found in sides.values() for metric in found.class_metrics}
    for metric in (applying[key] for key in _CHARTED if key in applying):
        names = list(dict.fromkeys(name for found in sides.values() for name in found.classes(metric.key)))
        shown = names[:_MOST_CLASSES]
        series = [Bars(side, found.values(metric, shown)) for side, found in sides.items()]
        if not any(value > 0 for bars in series for value in bars.values):
            continue
        if metric.before and not all(map(math.isnan, before := first.values(metric.before, shown))):
            series.insert(0, Bars(UNAUGMENTED, before, palette.GREY))
        title = metric.caption if shown == names else f"{metric.caption}, of the {len(shown)} commonest classes"
        yield BarChart(title, shown, series, metric.unit.format)
    histograms = {UNAUGMENTED: first.sizes()[0]} | {side: found.sizes()[1] for side, found in sides.items()}
    curves = []
    for side, (edges, counts) in histograms.items():
        if counts.any():
            shares = (counts.cumsum() / counts.sum()).tolist()
            curves.append(
                Curve(side, edges.tolist(), [0, *shares], colour=palette.GREY if side == UNAUGMENTED else None)
            )
    if curves:
        yield LineChart("Objects up to each size", curves, "size in pixels", "of objects", y_format=".0%")
