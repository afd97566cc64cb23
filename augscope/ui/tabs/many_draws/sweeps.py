"""A metric over one or two parameters: running the sweep, and adopting a point."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from augscope.core.errors import RecipeError
from augscope.core.sample import Dataset
from augscope.drawing.reports.sweep import failing_draws, robustness_curves, sweep_report
from augscope.recipe import Augmenter
from augscope.statistics import Axis, Sweep, axes_of, sweep
from augscope.statistics.axes import applied
from augscope.ui.tabs.many_draws.study import Study, fold, is_of_step, show_verdict
from augscope.ui.tabs.many_draws.sweep_charts import plot
from augscope.ui.tabs.many_draws.sweep_setup import pick_axes, pick_goal
from augscope.ui.tabs.many_draws.worst import COLUMNS, draw_gallery
from augscope.ui.widgets import charts
from augscope.ui.widgets.text import guarded, with_code


def show_sweep(study: Study, main: Any, side: Any, adopt: Callable[[Augmenter], None], *, one_step: bool) -> None:
    """Let the visitor set a sweep up, run it, and show it."""
    recipe = study.work.recipe
    offered = [axis for axis in axes_of(recipe) if not one_step or is_of_step(axis)]
    if study.work.sample.kind == "image":
        offered = [
            replace(axis, values=[v for v in axis.values if not _needs_depth(recipe, axis, v)]) for axis in offered
        ]
    with side:
        axes = pick_axes(study.page, recipe, offered)

    def swept(dataset: Dataset, **options: Any) -> Sweep:
        found = sweep(recipe, dataset, axes, **options).complete(options["progress"])
        found.recommended()
        return found

    with main, guarded():
        # Adopting a point changes only what is swept, so the sweep still holds.
        found = study.run((axes, _apart_from(recipe, axes)), swept, "Sweeping")
        if found is None:
            return
        with side:
            metric, best = pick_goal(study.page, found)
        name = metric.class_name
        recommended, verdict = found.recommended(name)
        show_verdict(verdict, partial(sweep_report, found, name), "sweep")
        study.show_remarks(verdict, found.points.values())
        point = plot(found, metric, best, [axis.value(recipe) for axis in axes])
        with st.container(horizontal=True, vertical_alignment="center"):
            (st.success if best.clear and best.safe else st.info)(f"**For your goal.** {with_code(best.verdict)}")
            if best.point is not None and st.button("Use the best", icon=":material/star:"):
                point = best.point
            if recommended not in (None, best.point) and st.button("Use the recommended"):
                point = recommended
        adopted = None if point is None else found.recipe_at(point)
        if found.first.model is not None:
            adopted = _show_robustness(study, found, name) or adopted
        if adopted is not None:
            adopt(adopted)
            st.rerun()


def _show_robustness(study: Study, found: Sweep, name: str | None) -> Augmenter | None:
    """Show how the model fails. An image that is clicked is opened, and its setting is returned."""
    if curves := list(robustness_curves(found)):
        with fold("charts", "The model's score by class and size"):
            for chart, column in zip(curves, st.columns(len(curves)), strict=True):
                with column:
                    charts.described(chart.title, chart)
    with fold("worst", "The first images to fail") as section:
        clicked = draw_gallery(study, "worst", failing_draws(found, name, 2 * COLUMNS)) if section.open else None
    return None if clicked is None else clicked.recipe


def _needs_depth(recipe: Augmenter, axis: Axis, value: Any) -> bool:
    return isinstance(value, str) and any(step.traits.uses_depth for step in axis.applied(recipe, value).augmentations)


def _apart_from(recipe: Augmenter, axes: Sequence[Axis]) -> object:
    """Return what tells the recipe from others, whichever values it has on the axes."""
    for values in itertools.product(*(axis.values for axis in axes)):
        with suppress(RecipeError):
            return applied(recipe, list(zip(axes, values, strict=True)))
    return recipe
