"""Which augmentation to use, from images of the place where the model must work."""

from __future__ import annotations

from pathlib import Path

import streamlit as st

from augscope.advice import Suggestion, suggest
from augscope.drawing.flat import still
from augscope.drawing.raster import data_uri
from augscope.drawing.reports import suggest as drawn
from augscope.launch.served import SERVED_MODELS
from augscope.recipe import Recipe
from augscope.ui.pages.suggest.field import choose_field
from augscope.ui.session import jobs, library
from augscope.ui.session.recipe import RECIPE
from augscope.ui.session.visit import Local
from augscope.ui.widgets import charts, chrome
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.report import report_button
from augscope.ui.widgets.text import guarded, plain

_INTRODUCTION = (
    "Does your model fail on a new camera? Upload a few dozen of its images. augscope measures how they differ from "
    "the dataset that is open, and fits the fewest steps with which training covers them."
)
_LANGUAGES = {"augscope": "json", "ultralytics": "yaml"}

_FROM_RECIPE = Local(lambda: True)


def show(recipe_page: Path) -> None:
    """Show the page. `recipe_page` is the script at which a suggestion is opened."""
    chrome.begin("Suggest")
    chosen = library.chosen()
    chrome.toolbar("Suggest")
    chrome.messages()
    main, side = columns()
    with side:
        field = choose_field(chosen.visitor_dataset)
        start = _start()
        model = (
            st.selectbox("Rank the gaps by a model", SERVED_MODELS, None, lambda each: plain(each.name))
            if SERVED_MODELS
            else None
        )
    with main, guarded():
        if field is None:
            st.info(_INTRODUCTION, icon=":material/photo_camera:")
            return
        suggestion = jobs.background(
            "suggest",
            (chosen.version, field.version, start, start and start.settings_file, model),
            lambda report: suggest(chosen.visitor_dataset, field.images, recipe=start, model=model, progress=report),
            what="Fitting steps to the field",
        )
        if suggestion is not None:
            _verdict(suggestion, recipe_page)
            _evidence(suggestion)


def _start() -> Recipe | None:
    if RECIPE.value == RECIPE.initial:
        return None
    keeps = st.toggle(
        "Start from my recipe",
        _FROM_RECIPE.value,
        on_change=lambda: _FROM_RECIPE.set(not _FROM_RECIPE.value),
        help="Keep the steps of the Recipe page, and add only what they lack.",
    )
    return RECIPE.value if keeps else None


def _verdict(suggestion: Suggestion, recipe_page: Path) -> None:
    st.success(plain(suggestion.verdict), icon=":material/lightbulb:")
    for finding in suggestion.findings:
        st.warning(plain(f"{finding.message} {finding.cause}"))
    if suggestion.changes:
        st.caption(plain(suggestion.lines.heading))
        st.code(suggestion.lines.text, _LANGUAGES.get(suggestion.lines.library, "python"), wrap_lines=True)
    with st.container(horizontal=True):
        if suggestion.changes and st.button("Open the recipe", type="primary", icon=":material/playlist_add:"):
            RECIPE.set(suggestion.recipe)
            st.switch_page(recipe_page)
        report_button(lambda: drawn.suggestion_report(suggestion), "suggestion")


def _evidence(suggestion: Suggestion) -> None:
    st.markdown("**Field images beside their most similar augmented ones**")
    grid = st.grid(4, min_column_width=150)
    for match in drawn.shown_matches(suggestion):
        for pane in drawn.match_panes(match, suggestion):
            grid.cell().image(data_uri(still(pane, 320)), plain(pane.title), width="stretch")
    st.markdown("**Each property in the training, field and augmented images**")
    grid = st.grid(3, min_column_width=280)
    for curve in suggestion.curves:
        with grid.cell():
            charts.described(f"robustness {curve.op}", drawn.robustness_chart(curve))
    for gap in suggestion.gaps:
        with grid.cell():
            charts.described(f"gap {gap.property}", drawn.distribution_chart(gap), height=220)
