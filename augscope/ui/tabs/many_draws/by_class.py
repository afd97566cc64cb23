"""Charts with a row for every class, the worst first."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence

from augscope.drawing import palette
from augscope.drawing.reports.stats import UNAUGMENTED
from augscope.statistics import METRICS, Metric, Statistics
from augscope.statistics.measurements import GroupEstimate
from augscope.statistics.recipes import step_metrics
from augscope.ui.widgets import charts

_CHARTED = (
    *("dice", "accuracy", "contrast_kept", "under_32", "objects_per_image"),
    *("keypoints_lost", "mask_share", "vanished", "target_share"),
)
_FATES = {"lost": palette.VERMILION, "cut": palette.ORANGE, "whole": palette.BLUE}

Series = Mapping[str, tuple[str, Sequence[GroupEstimate]]]
"""For each name in the legend, its colour and its parts."""


def side_colours(sides: Collection[str]) -> list[str]:
    """Return a colour for each setting. The present one comes last, and the samples as they are may come first."""
    colours = dict.fromkeys(sides, palette.ORANGE)
    colours[list(sides)[-1]] = palette.BLUE
    return [palette.GREY if side == UNAUGMENTED else colour for side, colour in colours.items()]


def worth_charting(sides: Mapping[str, Statistics]) -> list[Metric]:
    """Return the metrics of what the model sees, and those that steps add, where they are not 0 throughout."""
    keys = set(_CHARTED)
    for found in sides.values():
        keys |= {metric.key for metric in step_metrics(found.recipe)} if found.recipe else set()
    keys.discard("hit")
    charted = (
        each for found in sides.values() for each in found.class_metrics if each.key in keys and _varies(found, each)
    )
    return list(dict.fromkeys(charted))


def _varies(found: Statistics, metric: Metric) -> bool:
    return any(found[metric.of_class(name).key] > 0 for name in found.classes(metric.key))


def fates_by_size(found: Statistics) -> None:
    """Chart the shares of small, medium and large objects that are lost, cut and whole."""
    series = {key: (colour, found.by_size(key)) for key, colour in _FATES.items()}
    _bars("Objects by size", METRICS["lost"], series, [part.name for part in series["lost"][1]], stacked=True)


def fates_by_class(found: Statistics) -> None:
    """Chart the same for each class."""
    series = {key: (colour, found.by_class(key)) for key, colour in _FATES.items()}
    cut = {part.name: part.estimate.value for part in series["cut"][1]}
    worst = sorted(series["lost"][1], key=lambda part: (-part.estimate.value, -cut[part.name]))
    _bars("Objects by class, worst first", METRICS["lost"], series, [part.name for part in worst], stacked=True)


def metric_by_class(key: str, sides: Mapping[str, Statistics]) -> None:
    """Chart one metric for each class, under one setting or side by side under two."""
    first = next(iter(sides.values()))
    metric = first.metric(key)
    parts = {name: found.by_class(key) for name, found in sides.items()}
    if not any(parts.values()):
        return
    order = _worst_first(metric, [part for each in parts.values() for part in each])
    if metric.before and (before := first.by_class(metric.before.key)):
        parts = {UNAUGMENTED: before} | parts
    series = {name: (colour, each) for (name, each), colour in zip(parts.items(), side_colours(parts), strict=True)}
    _bars(f"{metric.caption}, {'least' if _is_amount(metric) else 'worst class'} first", metric, series, order)


def hit_rates(sides: Mapping[str, Statistics]) -> None:
    """Chart how often each mask label is drawn, beside its share of the pixels."""
    rates = {name: {rate.name: rate for rate in found.hit_rates()} for name, found in sides.items()}
    pixels = {label: rate.pixels for each in rates.values() for label, rate in each.items()}
    labels = sorted(
        pixels, key=lambda label: min(each[label].estimate.value for each in rates.values() if label in each)
    )
    series = {
        "of pixels": (palette.GREY, [pixels[each] for each in labels], [f"{pixels[each]:.1%}" for each in labels])
    }
    for (name, each), colour in zip(rates.items(), side_colours(sides), strict=True):
        found = [each[label].estimate if label in each else None for label in labels]
        texts = [METRICS["hit"].text(estimate or math.nan) for estimate in found]
        series[name] = colour, [estimate.value if estimate else 0 for estimate in found], texts
    charts.bars("hit rates", "Hit rate by mask label, lowest first", labels, series)


def _is_amount(metric: Metric) -> bool:
    """Whether it says how much of a class there is."""
    return metric.higher_is_better is None and metric.sums.below_all


def _worst_first(metric: Metric, parts: list[GroupEstimate]) -> list[str]:
    """Order classes by their worst value under any setting. Of an amount, that is the lowest."""
    sign = 1 if metric.higher_is_better or _is_amount(metric) else -1
    parts.sort(key=lambda part: (math.isnan(part.estimate.value), sign * part.estimate.value))
    return list(dict.fromkeys(part.name for part in parts))


def _bars(title: str, metric: Metric, series: Series, order: Sequence[str], *, stacked: bool = False) -> None:
    objects: dict[str, int] = {}
    bars = {}
    for label, (colour, parts) in series.items():
        objects |= {part.name: part.objects for part in parts}
        found = {part.name: part.estimate for part in parts}
        values = [found[name].value if name in found else math.nan for name in order]
        bars[label] = colour, values, [metric.text(found.get(name, math.nan)) for name in order]
    names = [f"{name} ({objects[name]:,})" if objects[name] else name for name in order]
    charts.bars(title, title, names, bars, stacked=stacked, tickformat=".0%" if metric.unit.as_percent else "")
