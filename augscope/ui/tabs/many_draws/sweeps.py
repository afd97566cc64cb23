"""A figure over one or two parameters: choosing them and a goal, and adopting a point."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from augscope.parameters import Bounded
from augscope.recipe import Recipe
from augscope.statistics import FIGURES, Axis, Best, Limit, Sweep, axes_of, figures_for, sweep
from augscope.statistics.axes import round_values
from augscope.ui.tabs.many_draws.study import Study, show_failures
from augscope.ui.tabs.many_draws.sweep_charts import plot
from augscope.ui.widgets.text import guarded, plain

_KEPT: dict[str, Any] = {"persist_state": "session"}
_GOALS = {"best": "The best value of this figure", "limit": "Keep this figure within a limit"}
_GOALS["both"] = "The best value, with a limit on another"


def show_sweep(study: Study, main: Any, side: Any, adopt: Callable[[Recipe], None], *, one_step: bool) -> None:
    """Let the visitor set a sweep up, run it, and show it."""
    recipe = study.work.recipe
    offered = [axis for axis in axes_of(recipe) if not (one_step and (axis.step is None or axis.field == "p"))]
    key = f"{study.page} {' '.join(step.op for step in recipe.active_steps)}"
    with side:
        axes = _pick_axes(key, recipe, offered)
        figure, goal = _pick_goal(key, recipe)
    with main, guarded():
        # Adopting a point changes only what is swept, so the sweep still holds.
        subject = axes, _blanked(recipe, axes)
        found = study.run(subject, lambda dataset, **options: sweep(recipe, dataset, axes, **options), "Sweeping")
        if found is None:
            return
        best = goal(found)
        point = plot(found, figure, best, [axis.value(recipe) for axis in axes])
        with st.container(horizontal=True, vertical_alignment="center"):
            (st.success if best.clear and best.safe else st.info)(plain(best.verdict))
            if best.point is not None and st.button("Use the best", icon=":material/star:"):
                point = best.point
        show_failures(found.failures)
        if point is not None:
            adopt(found.recipe_at(point))
            st.rerun()


def _pick_axes(key: str, recipe: Recipe, offered: Sequence[Axis]) -> list[Axis]:
    # Numbers first, since they make the more telling sweeps.
    offered = sorted(offered, key=lambda axis: not isinstance(axis.kind(recipe), Bounded))
    left, axes = {axis.caption(recipe): axis for axis in offered}, []
    for label, none in (("Vary", []), ("And", ["nothing else"])):
        name = st.selectbox(label, [*none, *left], key=f"{key} {label}", **_KEPT)
        if name in left:
            axes.append(_pick_values(f"{key} {name}", recipe, left.pop(name)))
    return axes


def _pick_values(key: str, recipe: Recipe, axis: Axis) -> Axis:
    kind = axis.kind(recipe)
    if not isinstance(kind, Bounded):
        return axis
    usual = float(axis.values[0]), float(axis.values[-1])
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        low, high = (
            st.number_input(label, value=end, step=float(kind.step), format="%g", key=f"{key} {label}", **_KEPT)
            for label, end in zip(("From", "To"), usual, strict=True)
        )
        points = st.number_input("Points", 2, 50, 11, key=f"{key} points", **_KEPT)
    return Axis(axis.step, axis.field, round_values(kind, min(low, high), max(low, high), points))


def _pick_goal(key: str, recipe: Recipe) -> tuple[str, Callable[[Sweep], Best]]:
    keys = [figure.key for figure in figures_for(recipe)]

    def pick_figure(label: str, index: int) -> str:
        captions = {key: FIGURES[key].caption for key in keys}
        return st.selectbox(label, keys, index, captions.__getitem__, key=f"{key} {label}", **_KEPT)

    figure = pick_figure("Figure", 0)
    # The least harm always comes from doing nothing, so there the usual question is how far one can go.
    usual = 0 if keys[0] == "ap" else 1
    goal = st.selectbox("Goal", list(_GOALS), usual, _GOALS.__getitem__, key=f"{key} goal", **_KEPT)
    if goal == "best":
        return figure, lambda found: found.best(figure)
    limited = FIGURES[figure if goal == "limit" else pick_figure("Limit on", 0)]
    floor, percent = bool(limited.higher_is_better), limited.format.endswith("%")
    label = f"{limited.caption}, at {'least' if floor else 'most'}" + " (%)" * percent
    start = (80.0 if floor else 5.0) if percent else 0.5 if limited.is_share else 10.0
    bound = st.number_input(
        label, value=start, step=1.0 if percent else 0.01, format="%g", key=f"{key} {label}", **_KEPT
    )
    limit = Limit(limited.key, bound / 100 if percent else bound)
    return figure, lambda found: found.best(None if goal == "limit" else figure, limit=limit)


def _blanked(recipe: Recipe, axes: Sequence[Axis]) -> dict[str, Any]:
    document = recipe.to_dict()
    for axis in axes:
        owner, (name, _, end) = (
            document if axis.step is None else document["steps"][axis.step],
            axis.field.partition("."),
        )
        if end and isinstance(owner[name], list):
            owner[name][end == "high"] = None
        else:
            owner[name] = None
    return document
