"""The best setting of a sweep, for a goal that the user names."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from augscope.core.errors import AugscopeError
from augscope.statistics.intervals import SCOPE_WORDS, Over
from augscope.statistics.measurements import Measurements
from augscope.statistics.metrics import metric_named
from augscope.statistics.verdicts.recommending import paired_over

Point = tuple[int, ...]
"""A place in a sweep: the index of a value on each axis."""

_BOLDER = {"blanked": True, "area": False}
"""Metrics that tell how strong an augmentation is, and whether that rises with them."""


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
        return f"{metric.title} at {'least' if self.is_floor else 'most'} {metric.text(self.bound)}"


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


def best_of(
    points: Mapping[Point, Measurements],
    describe: Callable[[Point], str],
    key: str | None,
    limit: Limit | None,
    maximise: bool | None,
) -> Best:
    """Do what `Sweep.best` says."""
    if key is None:
        if limit is None:
            raise AugscopeError("best needs a metric to optimise, a limit, or both")
        key, maximise = _boldness(points, limit)
    first = next(iter(points.values()))
    metric = first.metric(key)
    if maximise is None:
        maximise = metric.higher_is_better is not False
    over = paired_over(first)
    scores = {
        point: found.jackknife(key, over)
        for point, found in points.items()
        if not math.isnan(found[key]) and (limit is None or limit.holds(found[limit.key]))
    }
    if not scores:
        return Best(None, _why_none(points, describe, key, limit))

    point = (max if maximise else min)(scores, key=lambda point: points[point][key])
    gaps = {other: (scores[point] - score).estimates()[0] for other, score in scores.items() if other != point}
    equals = tuple(other for other, gap in gaps.items() if gap.value == 0 and not gap.low < gap.high)
    rivals = tuple(other for other, gap in gaps.items() if other not in equals and not gap.excludes_zero)
    lines = [f"Best tried: {describe(point)}, with {metric.title} at {metric.text(points[point][key])}."]
    lines += _certainty(points[point], over, len(rivals), len(equals), len(gaps))
    safe = True
    if limit is not None:
        estimate = points[point].estimate(limit.key, over)
        safe = limit.holds(estimate.low) and limit.holds(estimate.high)
        limited = first.metric(limit.key)
        doubt = "" if safe else f", so other {SCOPE_WORDS[over]} may break the limit"
        lines.append(f"{limited.title}: {limited.text(estimate)}{doubt}.")
    return Best(point, " ".join(lines), tuple(scores), rivals, equals, safe)


def _boldness(points: Mapping[Point, Measurements], limit: Limit) -> tuple[str, bool]:
    """Return the metric that tells the boldest setting, and whether that is its highest."""
    for key, rises in _BOLDER.items():
        values = [found[key] for found in points.values() if not math.isnan(found[key])]
        if values and max(values) - min(values) > 1e-3:
            return key, rises
    return limit.key, not limit.is_floor


def _why_none(
    points: Mapping[Point, Measurements], describe: Callable[[Point], str], key: str, limit: Limit | None
) -> str:
    first = next(iter(points.values()))
    for needed in (key, limit.key if limit else key):
        if all(math.isnan(found[needed]) for found in points.values()):
            return f"{first.metric(needed).title} has no value here: there is nothing of the kind to count."
    assert limit is not None
    near = min(points, key=lambda at: np.nan_to_num(abs(points[at][limit.key] - limit.bound), nan=np.inf))
    closest = f"{describe(near)}, at {first.metric(limit.key).text(points[near][limit.key])}"
    return f"No setting tried keeps the limit ({limit}). The closest is {closest}."


def _certainty(statistics: Measurements, over: Over, rivals: int, equals: int, others: int) -> list[str]:
    lines = []
    them = "one other setting" if rivals == 1 else f"{rivals} other settings"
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
