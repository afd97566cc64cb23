"""The controls that choose a sweep's axes and its goal. Links hold what they say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import streamlit as st
from pydantic import Field, FiniteFloat

from augscope.core.parameters import Bounded
from augscope.core.settings import Settings
from augscope.recipe import Recipe
from augscope.statistics import METRICS, Axis, Best, Limit, Metric, Sweep, metrics_for
from augscope.statistics.axes import round_values
from augscope.ui.session.stored import Stored, of_page
from augscope.ui.tabs.many_draws.picking import for_class, select, select_class
from augscope.ui.tabs.many_draws.study import STUDY
from augscope.ui.widgets.text import plain

_GOALS = {"best": "The best value of this metric", "limit": "Keep this metric within a limit"}
_GOALS["both"] = "The best value, with a limit on another"
_USUAL_LIMITS = {"pixels": 32.0, "times": 1.25, "per image": 1.0}
_FEWEST_POINTS, _USUAL_POINTS, _MOST_POINTS = 2, 11, 50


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


def pick_axes(page: str, recipe: Recipe, offered: Sequence[Axis]) -> list[Axis]:
    """Let the visitor choose one or two of the axes on offer, and their values."""
    setup, axes = of_page(SWEEP, page), []
    # Numbers first, since they make the more telling sweeps, and of those a scale's, which decides objects' sizes.
    offered = sorted(offered, key=lambda axis: (not isinstance(axis.kind(recipe), Bounded), axis.field != "scale.low"))
    left = {_name(axis, recipe): axis for axis in offered}
    for field, label, none in (("first", "Vary", {}), ("second", "And", {"": "nothing else"})):
        name = select(setup, field, label, none | {name: axis.caption(recipe) for name, axis in left.items()})
        if name in left:
            axes.append(_pick_values(setup, recipe, left.pop(name)))
    return axes


def pick_goal(page: str, found: Sweep) -> tuple[Metric, Best]:
    """Let the visitor choose the metric to chart, and what makes a point the best. Return the two."""
    setup = of_page(SWEEP, page)
    captions = {each.key: each.caption for each in found.metrics or metrics_for(found.recipe) if not each.is_before}

    def pick(field: str, label: str, classes: tuple[Stored[Any], str, str]) -> Metric:
        metric = METRICS[select(setup, field, label, captions)]
        return for_class(metric, select_class(*classes, found.points.values(), [metric]))

    metric = pick("metric", "Metric", (STUDY, "of_class", "Class"))
    # The least harm always comes from doing nothing, so there the usual question is how far one can go.
    goal = select(setup, "goal", "Goal", _GOALS, usual=0 if next(iter(captions)) == "ap" else 1)
    if goal == "best":
        return metric, found.best(metric.key)
    limited = metric if goal == "limit" else pick("limited", "Limit on", (setup, "limited_class", "Of the class"))
    floor = limited.unit in ("pixels", "per image") or bool(limited.higher_is_better)
    percent = limited.format.endswith("%")
    label = plain(f"{limited.caption}, at {'least' if floor else 'most'}" + " (%)" * percent)
    usual = (80.0 if floor else 5.0) if percent else 0.5 if limited.is_share else _USUAL_LIMITS.get(limited.unit, 10.0)
    bound = _number(setup, "limits", limited.key, label, usual, step=1.0 if percent else 0.01, format="%g")
    limit = Limit(limited.key, bound / 100 if percent else bound, floor)
    return metric, found.best(None if goal == "limit" else metric.key, limit=limit)


def _name(axis: Axis, recipe: Recipe) -> str:
    return axis.field if axis.step is None else f"{axis.step}.{recipe.steps[axis.step].op}.{axis.field}"


def _pick_values(setup: Stored[SweepSetup], recipe: Recipe, axis: Axis) -> Axis:
    kind, name = axis.kind(recipe), _name(axis, recipe)
    if not isinstance(kind, Bounded):
        return axis
    look = {"step": float(kind.step), "format": "%g"}
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        start = _number(setup, "start", name, "From", float(axis.values[0]), **look)
        end = _number(setup, "end", name, "To", float(axis.values[-1]), **look)
        points = _number(
            setup, "points", name, "Points", _USUAL_POINTS, min_value=_FEWEST_POINTS, max_value=_MOST_POINTS
        )
    return Axis(axis.step, axis.field, round_values(kind, min(start, end), max(start, end), points))


def _number(setup: Stored[SweepSetup], field: str, name: str, label: str, usual: float, **look: Any) -> Any:
    def typed() -> None:
        setup.update(**{field: getattr(setup.value, field) | {name: st.session_state[key]}})

    key = f"{setup.name} {field} {name}"
    st.session_state[key] = getattr(setup.value, field).get(name, usual)
    return st.number_input(label, key=key, on_change=typed, **look)
