"""The Recipe page of an app that was started with the user's own pipeline or loader."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from augscope.core.errors import AugscopeError
from augscope.core.parameters import parameters
from augscope.core.settings import Settings
from augscope.drawing.scene import Scene
from augscope.interop.loaders import is_loader
from augscope.interop.pipelines import Tuning, changed_calls
from augscope.interop.user_code import Reference
from augscope.launch.served import SERVED_RECIPE
from augscope.ui.pages import live
from augscope.ui.pages.recipe.apply import apply_tab
from augscope.ui.pages.recipe.draw_grid import draws_tab
from augscope.ui.pages.recipe.page import RecipePage
from augscope.ui.pages.recipe.stages import scene_of, step_of_pane
from augscope.ui.pages.recipe.steps import RecipeView
from augscope.ui.session.compute import ComputedDraw, traced
from augscope.ui.session.library import VIEW_POSITION, Selection
from augscope.ui.session.pipeline import TUNING, adopt, code_state, pipeline
from augscope.ui.session.recipe import RECIPE
from augscope.ui.session.stored import Section, Stored
from augscope.ui.tabs.audit import AuditTab
from augscope.ui.tabs.many_draws import ManyDraws
from augscope.ui.viewer.component import Click
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.step_row import step_row
from augscope.ui.widgets.text import plain


class PageSubject(Settings):
    """Whether the page is about the pipeline or the recipe. Unless chosen, it is the recipe once that is edited."""

    is_pipeline: bool | None = None


SUBJECT = Stored("recipe_page", PageSubject(), undoable=False)
STAGE_VIEW = Stored("pipeline_view", RecipeView(), undoable=False)


def recipe_page() -> live.LivePage:
    """Return the Recipe page that the visitor is to see."""
    if SERVED_RECIPE.code is None:
        return RecipePage()
    with suppress(AugscopeError):  # The pipeline's page says where the mistake is.
        if is_loader(SERVED_RECIPE.code):
            return _RecipeBesideLoader(SERVED_RECIPE.code)
    return PipelinePage() if _shows_pipeline() else _RecipeBesidePipeline()


def _shows_pipeline() -> bool:
    chosen = SUBJECT.value.is_pipeline
    return RECIPE.value == RECIPE.initial if chosen is None else chosen


def _subject_switch() -> None:
    st.session_state["subject"] = "Your pipeline" if _shows_pipeline() else "A recipe"
    st.segmented_control(
        "Work on",
        ["Your pipeline", "A recipe"],
        required=True,
        key="subject",
        on_change=lambda: SUBJECT.update(is_pipeline=st.session_state["subject"] == "Your pipeline"),
        label_visibility="collapsed",
        width="stretch",
    )


class _RecipeBesidePipeline(RecipePage):
    def above_controls(self) -> None:
        _subject_switch()
        super().above_controls()


class _RecipeBesideLoader(RecipePage):
    """A loader has no stages to tune, so only its audit is shown."""

    def __init__(self, code: Reference) -> None:
        self._code = code

    def above_controls(self) -> None:
        _watch(self._code.stamps, self._code.stamps())
        super().above_controls()

    def tabs(self) -> Mapping[str, live.Tab]:
        others = {label: tab for label, tab in super().tabs().items() if label != "Audit"}
        return {"Audit": AuditTab(lambda: self._code), **others}

    def mending_tabs(self) -> Collection[str]:
        return ["Audit", *super().mending_tabs()]


class PipelinePage(live.LivePage):
    """A stage for each transform. While the code has a mistake, the page says where, and waits for the next save."""

    title = RecipePage.title
    first_photo = RecipePage.first_photo

    def work(self, chosen: Selection) -> ComputedDraw:
        sample = chosen.all_frames if chosen.all_frames.kind == "volume" else chosen.flat
        return traced(chosen, pipeline(), sample, VIEW_POSITION.value.draw)

    def scene(self, work: ComputedDraw) -> Scene:
        return scene_of(work, _in_hand())

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        return "a stage to tune it" if len(work.recipe.active_steps) > 1 else "", ""

    def adopt(self, recipe: Any) -> None:
        adopt(recipe)

    def clicked(self, work: ComputedDraw, click: Click) -> None:
        STAGE_VIEW.update(step=step_of_pane(work, _in_hand(), click.pane))

    def sections(self, chosen: Selection) -> list[Section]:
        tuned, index = pipeline(), _in_hand()
        sections = live.frame_sections(chosen)
        if tuned.steps:
            stage = tuned.steps[index]
            names = [name for name in parameters(type(stage)) if name != "enabled"]
            sections.append(Section(f"stage {index} {stage.op}", stage, partial(_adjust, index), names))
        tweaks: dict[str, Any] = {"min_visible": {"main": False}, "seed": {"main": False, "usual": (0, 100)}}
        return [
            *sections,
            Section(TUNING.name, tuned, lambda **new: adopt(pipeline().but(**new)), list(tweaks), tweaks),
        ]

    def common_sections(self) -> list[Section]:
        return [VIEW_POSITION.section(["draw"])]

    def above_controls(self) -> None:
        _subject_switch()
        _watch(code_state, code_state())
        with suppress(AugscopeError), st.container(key="steps", gap=None):  # The error stands where the image would.
            for index, stage in enumerate(pipeline().steps):
                choose = partial(STAGE_VIEW.update, step=index)
                step_row(index, stage, index == _in_hand(), choose, partial(_switch, index, not stage.enabled))

    def below_controls(self) -> None:
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            live.draw_again_button()
            st.button(
                "Reset",
                icon=":material/restart_alt:",
                on_click=TUNING.set,
                args=(Tuning(),),
                help="Go back to the values in your code.",
                width="stretch",
            )

    def tabs(self) -> Mapping[str, live.Tab]:
        return {
            "Grid of draws": draws_tab,
            "Audit": AuditTab(pipeline),
            "Many draws": ManyDraws("Pipeline", adopt),
            "Code": _code_tab,
            "Apply to the dataset": apply_tab,
        }

    def mending_tabs(self) -> Collection[str]:
        return ["Audit"]


@st.fragment(run_every=1)
def _watch(state: Callable[[], object], shown: object) -> None:
    if state() != shown:
        st.rerun()
    st.caption(plain(f"{SERVED_RECIPE.code} is loaded again when you save it."))


def _in_hand() -> int:
    return max(min(STAGE_VIEW.value.step, len(pipeline().steps) - 1), 0)


def _adjust(index: int, /, **changes: Any) -> None:
    tuned = pipeline()
    adopt(tuned.but(steps=[stage.but(**changes) if at == index else stage for at, stage in enumerate(tuned.steps)]))


def _switch(index: int, enabled: bool) -> None:
    with suppress(AugscopeError):  # The file has just been saved with a mistake, which the page will show.
        _adjust(index, enabled=enabled)


def _code_tab(_: ComputedDraw) -> None:
    tuned, (listing, side) = pipeline(), columns()
    if calls := changed_calls(tuned):
        listing.code(calls, language="python", wrap_lines=True)
        side.caption(plain(f"Put these in place of the calls in {SERVED_RECIPE.code}. The app never writes that file."))
    else:
        listing.info("Every stage is as your code has it. Move a slider, and the changed call appears here.")
    if tuned.min_visible:
        side.caption("Dropping objects by their visible share is no part of your code. Give it a filter of its own.")
