"""The controls that choose a sweep's axes and its goal. Links hold what they say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
import streamlit as st
from pydantic import Field, FiniteFloat

from augscope.core.metrics import PER_IMAGE, PIXELS, TIMES
from augscope.core.parameters import Bounded
from augscope.core.settings import Settings
from augscope.recipe import Augmenter
from augscope.statistics import Axis, Best, Limit, Metric, Sweep, metrics_for
from augscope.statistics.axes import round_values
from augscope.ui.session.stored import Stored, of_page
from augscope.ui.tabs.many_draws.picking import select, select_class
from augscope.ui.tabs.many_draws.study import STUDY
from augscope.ui.widgets.text import plain

_GOALS = {
    "best": "The best value of this metric",
    "limit": "Keep this metric within a limit",
    "both": "The best value, with a limit on another",
}
_USUAL_LIMITS = {PIXELS: 32.0, TIMES: 1.25, PER_IMAGE: 1.0}
_FEWEST_POINTS, _USUAL_POINTS, _MOST_POINTS = 2, 11, 50
_POINTS_WITH_A_MODEL = 5


class SweepSetup(Settings):
    """What a visitor has chosen for a page's sweep. Where that is nothing, or not on offer now, the usual is taken.

    Attributes
    ----------
    first, second : str or None
        The axes, each as ``STEP.OP.FIELD``, or as the name of one of the recipe's own fields.
    start, end, points : dict
        The values to try, by axis.
    limits : dict
        The limit on each metric, as it is typed.
    """

    first: str | None = None
    second: str | None = None
    start: dict[str, FiniteFloat] = {}  # noqa: RUF012
    end: dict[str, FiniteFloat] = {}  # noqa: RUF012
    points: dict[str, Annotated[int, Field(ge=_FEWEST_POINTS, le=_MOST_POINTS)]] = {}  # noqa: RUF012
    metric: str | None = None
    goal: Literal["best", "limit", "both"] | None = None
    limited: str | None = None
    limited_class: str | None = None
    limits: dict[str, FiniteFloat] = {}  # noqa: RUF012


SWEEP = Stored("sweep", SweepSetup(), undoable=False)


def pick_axes(page: str, recipe: Augmenter, offered: Sequence[Axis]) -> list[Axis]:
    """Let the visitor choose one or two of the axes on offer, and their values."""
    setup = of_page(SWEEP, page)
    axes = []
    # Numbers first, since they make the more telling sweeps, and of those a scale's, which decides objects' sizes.
    offered = sorted(offered, key=lambda axis: (not isinstance(axis.kind(recipe), Bounded), not _is_scale(axis)))
    left = {_name(axis, recipe): axis for axis in offered}
    for field, label, none in (("first", "Vary", {}), ("second", "And", {"": "nothing else"})):
        name = select(setup, field, label, none | {name: axis.caption(recipe) for name, axis in left.items()})
        if name in left:
            axes.append(_pick_values(setup, recipe, left.pop(name)))
    return axes


def pick_goal(page: str, found: Sweep) -> tuple[Metric, Best]:
    """Let the visitor choose the metric to chart, and what makes a point the best. Return the two."""
    setup = of_page(SWEEP, page)
    offered = {each.key: each for each in found.metrics or metrics_for(found.recipe) if not each.is_before}
    order = dict.fromkeys([*(each.key for each in found.telling_metrics()[:1]), *offered])
    captions = {key: offered[key].caption for key in order}

    def pick(field: str, label: str, classes: tuple[Stored[Any], str, str]) -> Metric:
        metric = offered[select(setup, field, label, captions)]
        return metric.of_class(select_class(*classes, found.points.values(), [metric]))

    metric = pick("metric", "Metric", (STUDY, "of_class", "Of the class"))
    # The least harm always comes from doing nothing, so there the usual question is how far one can go.
    goal = select(setup, "goal", "Goal", _GOALS, usual=1 if found.score is None else 0)
    if goal == "best":
        return metric, found.best(metric.key)
    limited = (
        metric if goal == "limit" else pick("limited", "Limit on", (setup, "limited_class", "Limit for the class"))
    )
    floor = limited.unit in (PIXELS, PER_IMAGE) or bool(limited.higher_is_better)
    percent = limited.unit.as_percent
    label = plain(f"{limited.title}, at {'least' if floor else 'most'}" + (" (%)" if percent else ""))
    if percent:
        usual = 80.0 if floor else 5.0
    elif limited.unit in _USUAL_LIMITS:
        usual = _USUAL_LIMITS[limited.unit]
    else:
        usual = limited.unit.rounded(float(np.nan_to_num(np.nanmean(found.grid(limited.key).value))))
    bound = _number(setup, "limits", limited.key, label, usual, step=1.0 if percent else 0.01, format="%g")
    limit = Limit(limited.key, bound / 100 if percent else bound, floor)
    return metric, found.best(None if goal == "limit" else metric.key, limit=limit)


def _is_scale(axis: Axis) -> bool:
    return axis.field == "scale.low" or (axis.step, axis.field) == (None, "scale")


def _name(axis: Axis, recipe: Augmenter) -> str:
    return axis.field if axis.step is None else f"{axis.step}.{recipe.steps[axis.step].op}.{axis.field}"


def _pick_values(setup: Stored[SweepSetup], recipe: Augmenter, axis: Axis) -> Axis:
    kind, name = axis.kind(recipe), _name(axis, recipe)
    if not isinstance(kind, Bounded):
        return axis
    look = {"step": float(kind.step), "format": "%g"}
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        start = _number(setup, "start", name, "From", float(axis.values[0]), **look)
        end = _number(setup, "end", name, "To", float(axis.values[-1]), **look)
        usual = _USUAL_POINTS if STUDY.value.model is None else _POINTS_WITH_A_MODEL
        points = _number(setup, "points", name, "Points", usual, min_value=_FEWEST_POINTS, max_value=_MOST_POINTS)
    return Axis(axis.step, axis.field, round_values(kind, min(start, end), max(start, end), points))


def _number(setup: Stored[SweepSetup], field: str, name: str, label: str, usual: float, **look: Any) -> Any:
    def typed() -> None:
        setup.update(**{field: getattr(setup.value, field) | {name: st.session_state[key]}})

    key = f"{setup.name} {field} {name}"
    st.session_state[key] = getattr(setup.value, field).get(name, usual)
    return st.number_input(label, key=key, on_change=typed, **look)
