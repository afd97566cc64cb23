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
from augscope.drawing.reports.sweep import robustness_curves, sweep_report
from augscope.recipe import Augmenter
from augscope.statistics import Axis, Sweep, axes_of, sweep
from augscope.statistics.axes import applied
from augscope.statistics.best import Point
from augscope.ui.tabs.many_draws.metrics import open_draw, thumbnail_of
from augscope.ui.tabs.many_draws.study import Study, show_failures, show_verdict
from augscope.ui.tabs.many_draws.sweep_charts import plot
from augscope.ui.tabs.many_draws.sweep_setup import pick_axes, pick_goal
from augscope.ui.widgets import charts
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.text import base_name, guarded, plain

_MOST_PICTURES = 10


def show_sweep(study: Study, main: Any, side: Any, adopt: Callable[[Augmenter], None], *, one_step: bool) -> None:
    """Let the visitor set a sweep up, run it, and show it."""
    recipe = study.work.recipe
    offered = [axis for axis in axes_of(recipe) if not (one_step and (axis.step is None or axis.field == "p"))]
    if study.work.sample.kind == "image":
        offered = [
            replace(axis, values=[v for v in axis.values if not _needs_depth(recipe, axis, v)]) for axis in offered
        ]
    with side:
        axes = pick_axes(study.page, recipe, offered)

    def swept(dataset: Dataset, **options: Any) -> tuple[Sweep, list[str | None]]:
        found = sweep(recipe, dataset, axes, **options).complete(options["progress"])
        found.recommended()
        pictures = [
            thumbnail_of(found.recipe_at(point), dataset, image.score.position, image.score.draw, options["device"])
            for point, image in found.first_to_fail()[:_MOST_PICTURES]
        ]
        return found, pictures

    with main, guarded():
        # Adopting a point changes only what is swept, so the sweep still holds.
        result = study.run((axes, _apart_from(recipe, axes)), swept, "Sweeping")
        if result is None:
            return
        found, pictures = result
        with side:
            metric, best = pick_goal(study.page, found)
        name = metric.class_name
        recommended, verdict = found.recommended(name)
        show_verdict(verdict, partial(sweep_report, found, name), "sweep")
        point = plot(found, metric, best, [axis.value(recipe) for axis in axes])
        with st.container(horizontal=True, vertical_alignment="center"):
            (st.success if best.clear and best.safe else st.info)(plain(f"For your goal: {best.verdict}"))
            if best.point is not None and st.button("Use the best", icon=":material/star:"):
                point = best.point
            if recommended not in (None, best.point) and st.button("Use the recommended"):
                point = recommended
        if curves := list(robustness_curves(found)):
            for chart, column in zip(curves, st.columns(len(curves)), strict=True):
                with column:
                    charts.described(chart.title, chart)
        point = _first_to_fail(study, found, pictures) or point
        for notice in dict.fromkeys(notice for each in found.points.values() for notice in each.notices):
            st.caption(plain(notice))
        show_failures(found.failures)
        if point is not None:
            adopt(found.recipe_at(point))
            st.rerun()


def _first_to_fail(study: Study, found: Sweep, pictures: Sequence[str | None]) -> Point | None:
    """Show the images on which the model fails first. One that is clicked is opened, and its setting is returned."""
    shown = [(*failing, picture) for failing, picture in zip(found.first_to_fail(), pictures, strict=False) if picture]
    if not shown:
        return None
    st.markdown("**The first images to fail.** Click one to open it at that setting.")
    cells = [
        (picture, f"{base_name(image.score.name)}, {found.describe(at)}: {image.text}") for at, image, picture in shown
    ]
    clicked = gallery("failing", cells, columns=5)
    if clicked is None:
        return None
    point, image, _ = shown[clicked]
    open_draw(study, image.score.name, image.score.draw)
    return point


def _needs_depth(recipe: Augmenter, axis: Axis, value: Any) -> bool:
    return isinstance(value, str) and any(step.traits.uses_depth for step in axis.applied(recipe, value).augmentations)


def _apart_from(recipe: Augmenter, axes: Sequence[Axis]) -> object:
    """Return what tells the recipe from others, whichever values it has on the axes."""
    for values in itertools.product(*(axis.values for axis in axes)):
        with suppress(RecipeError):
            return applied(recipe, list(zip(axes, values, strict=True)))
    return recipe
