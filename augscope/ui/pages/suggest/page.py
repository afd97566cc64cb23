"""Which augmentation to use, from images of the place where the model must work."""

from __future__ import annotations

import streamlit as st

from augscope.advice import Suggestion, suggest
from augscope.drawing.flat import still
from augscope.drawing.raster import data_uri
from augscope.drawing.reports import suggest as drawn
from augscope.interop.detectors import Detector
from augscope.launch.served import SERVED_MODELS
from augscope.recipe import Recipe
from augscope.ui.pages.suggest.field import FIELD, FieldImages, choose_field
from augscope.ui.session import jobs, library
from augscope.ui.session.links import open_link
from augscope.ui.session.recipe import RECIPE
from augscope.ui.session.visit import Local
from augscope.ui.widgets import charts, chrome
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.link import write_link
from augscope.ui.widgets.picker import set_picker
from augscope.ui.widgets.report import report_button
from augscope.ui.widgets.text import guarded, plain

_INTRODUCTION = (
    "Does your model fail on a new camera? Upload a few dozen of its images. augscope measures how they differ from "
    "the dataset that is open, and fits the fewest steps with which training covers them."
)
_LANGUAGES = {"augscope": "json", "ultralytics": "yaml"}

_FROM_RECIPE = Local(lambda: True)


def show() -> None:
    """Draw the page."""
    chrome.begin("Suggest")
    chrome.toolbar("Suggest", pickers=set_picker)
    pending = st.container()
    main, side = columns()
    with side:
        field = choose_field(library.chosen().visitor_dataset)
        start = _start()
        model = _model()
    with main, guarded():
        if field is None:
            st.info(_INTRODUCTION, icon=":material/photo_camera:")
            st.button("See an example", on_click=lambda: FIELD.update(source="example"))
        elif suggestion := _suggestion(field, start, model):
            _verdict(suggestion)
            _evidence(suggestion)
    with pending:
        chrome.messages()
    write_link()


def _suggestion(field: FieldImages, start: Recipe | None, model: Detector | None) -> Suggestion | None:
    chosen = library.chosen()
    return jobs.background(
        "suggest",
        (chosen.version, field.version, start, start and start.settings_file, model),
        lambda report: suggest(chosen.visitor_dataset, field.images, recipe=start, model=model, progress=report),
        what="Fitting steps to the field",
    )


def _model() -> Detector | None:
    if not SERVED_MODELS:
        return None
    return st.selectbox("Rank the gaps by a model", SERVED_MODELS, None, lambda each: plain(each.name))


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


def _verdict(suggestion: Suggestion) -> None:
    st.success(plain(suggestion.verdict), icon=":material/lightbulb:")
    for finding in suggestion.findings:
        st.warning(plain(f"{finding.message} {finding.cause}"))
    if suggestion.changes:
        st.caption(plain(suggestion.lines.heading))
        st.code(suggestion.lines.text, _LANGUAGES.get(suggestion.lines.library, "python"), wrap_lines=True)
    with st.container(horizontal=True):
        if suggestion.changes:
            icon = ":material/playlist_add:"
            st.button("Open the recipe", type="primary", icon=icon, on_click=_open, args=(suggestion.recipe,))
        report_button(lambda: drawn.suggestion_report(suggestion), "suggestion")


def _open(recipe: Recipe) -> None:
    RECIPE.set(recipe)
    open_link("Recipe", {})


def _evidence(suggestion: Suggestion) -> None:
    st.markdown("**Field images beside their most similar augmented ones**")
    grid = st.grid(2, min_column_width=300, border=True)
    for match in drawn.shown_matches(suggestion):
        for column, pane in zip(grid.cell().columns(2, wrap=False), drawn.match_panes(match, suggestion), strict=True):
            column.image(data_uri(still(pane, 320)), plain(pane.title), width="stretch")
    st.markdown("**Each property in the training, field and augmented images**")
    grid = st.grid(3, min_column_width=280)
    for curve in suggestion.curves:
        with grid.cell():
            charts.described(f"robustness {curve.op}", drawn.robustness_chart(curve))
    for gap in suggestion.gaps:
        with grid.cell():
            charts.described(f"gap {gap.property}", drawn.distribution_chart(gap), height=220)
