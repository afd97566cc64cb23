"""A metric over one or two parameters: running the sweep, and adopting a point."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from augscope.recipe import Recipe
from augscope.statistics import Axis, axes_of, sweep
from augscope.ui.tabs.many_draws.study import Study, show_failures
from augscope.ui.tabs.many_draws.sweep_charts import plot
from augscope.ui.tabs.many_draws.sweep_setup import pick_axes, pick_goal
from augscope.ui.widgets.text import guarded, plain


def show_sweep(study: Study, main: Any, side: Any, adopt: Callable[[Recipe], None], *, one_step: bool) -> None:
    """Let the visitor set a sweep up, run it, and show it."""
    recipe = study.work.recipe
    offered = [axis for axis in axes_of(recipe) if not (one_step and (axis.step is None or axis.field == "p"))]
    if study.work.sample.kind == "image":
        offered = [
            replace(axis, values=[v for v in axis.values if not _needs_depth(recipe, axis, v)]) for axis in offered
        ]
    with side:
        axes = pick_axes(study.page, recipe, offered)
    with main, guarded():
        # Adopting a point changes only what is swept, so the sweep still holds.
        subject = axes, _blanked(recipe, axes)
        found = study.run(subject, lambda dataset, **options: sweep(recipe, dataset, axes, **options), "Sweeping")
        if found is None:
            return
        with side:
            metric, best = pick_goal(study.page, found)
        point = plot(found, metric, best, [axis.value(recipe) for axis in axes])
        with st.container(horizontal=True, vertical_alignment="center"):
            (st.success if best.clear and best.safe else st.info)(plain(best.verdict))
            if best.point is not None and st.button("Use the best", icon=":material/star:"):
                point = best.point
        show_failures(found.failures)
        if point is not None:
            adopt(found.recipe_at(point))
            st.rerun()


def _needs_depth(recipe: Recipe, axis: Axis, value: Any) -> bool:
    return isinstance(value, str) and any(step.uses_depth for step in axis.applied(recipe, value).steps)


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
