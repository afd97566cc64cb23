"""What every operator's page does alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import streamlit as st

from augscope.parameters import parameters
from augscope.recipe import Recipe
from augscope.sample import Sample
from augscope.steps import Step
from augscope.ui import chrome, edits, library, live
from augscope.ui.compute import Work, traced
from augscope.ui.controls import Section, controls
from augscope.ui.downloads import download_menu
from augscope.ui.jobs import foreground
from augscope.ui.library import PLACE, Chosen
from augscope.ui.picture.scene import Headline, Scene
from augscope.ui.recipe_state import add_step
from augscope.ui.tabs.code import code_tab
from augscope.ui.tabs.many_draws import many_draws_tab
from augscope.ui.tabs.tables import boxes_tab
from augscope.ui.text import guarded
from augscope.ui.viewer import Click, Drag, viewer
from augscope.ui.visit import Stored, write_link


class OperatorPage:
    """The page of one step. It holds no state of its own: all that is in `Stored` settings."""

    title: ClassVar[str]
    summary: ClassVar[str]
    """One sentence for the home page."""
    cover: ClassVar[int] = 0
    """The pane that the home page shows."""

    @property
    def stored(self) -> Stored[Any]:
        """The step that the page shows."""
        raise NotImplementedError

    def scene(self, work: Work) -> Scene:
        """Describe the picture of a draw."""
        raise NotImplementedError

    def code(self, work: Work) -> None:
        """Show the Code tab."""
        code_tab(work)

    def tables(self) -> Mapping[str, live.Tab]:
        """Return the tabs, by label, in which what a drag adds can be edited."""
        return {"Edit boxes": boxes_tab("boxes")}

    def sample(self, chosen: Chosen) -> Sample:
        """Return what the step is run on."""
        return chosen.flat

    def work(self, chosen: Chosen) -> Work:
        """Compute the draw in view."""
        recipe = Recipe(steps=(self.stored.value,), seed=PLACE.value.seed)
        return traced(chosen, recipe, self.sample(chosen), PLACE.value.draw)

    def sections(self, chosen: Chosen) -> list[Section]:
        """Return the page's controls."""
        return [*live.frame_sections(chosen), self.step_section()]

    def step_section(self, **tweaks: Mapping[str, Any]) -> Section:
        """Return a control for each of the step's own parameters."""
        names = [name for name in parameters(type(self.stored.value)) if name not in Step.model_fields]
        return self.stored.section(names, **tweaks)

    def hints(self, work: Work) -> tuple[str, str]:
        """Say what a click does and what a drag does; an empty text where it does nothing."""
        return "", "to add an object"

    def clicked(self, work: Work, click: Click) -> None:
        """Act on a click."""

    def dragged(self, work: Work, drag: Drag) -> None:
        """Act on a rectangle. By default it becomes an object of the commonest class, placed by the pane's frame."""
        left, top, *_ = self.scene(work).panes[drag.pane].frame or (0, 0)
        x1, y1, x2, y2 = drag.xyxy
        labels, counts = np.unique(work.sample.boxes.labels, return_counts=True)
        label = int(labels[counts.argmax()]) if len(labels) else next(iter(work.sample.classes), 0)
        edits.add_box(work.chosen.subject, "boxes", (x1 + left, y1 + top, x2 + left, y2 + top), label)

    def extras(self) -> None:
        """Show any widgets of Streamlit's own under the controls."""

    def show(self, lesson: live.Tab | None = None) -> None:
        """Draw the whole page, with `lesson` as its How it works tab."""
        chrome.begin(self.title)
        chrome.toolbar(self.title, download_menu)
        pending = st.container()
        picture, side = st.columns([1000, 365], gap="medium")
        panel = side.container()
        with side:
            with st.container(horizontal=True, gap="xsmall", wrap=False):
                live.draw_again_button()
                st.button(
                    "Add to recipe",
                    icon=":material/playlist_add:",
                    on_click=lambda: add_step(self.stored.value),
                    help="Put this setting at the end of the Recipe page's steps.",
                    width="stretch",
                )
            self.extras()
        with picture:
            _live(self, panel)
        with pending:
            chrome.messages()
        many = partial(many_draws_tab, adopt=lambda recipe: self.stored.set(recipe.steps[0]))
        live.tabs(self.title, {"Many draws": many, "How it works": lesson or print, "Code": self.code, **self.tables()})


@st.fragment
def _live(page: OperatorPage, panel: Any) -> None:
    chosen, sections = library.chosen(), [page.step_section()]
    live.remember(None)
    with st.container(), guarded(), foreground():
        sections = page.sections(chosen)
        work = page.work(chosen)
        scene = page.scene(work)
        scene = replace(scene, notices=[*scene.notices, *work.trace.notices, *work.device.notices])
        live.remember(work, scene)
        click_hint, drag_hint = page.hints(work)
        viewer(
            "viewer",
            scene,
            subject=chosen.subject,
            on_click=(lambda click: page.clicked(work, click)) if click_hint else None,
            on_drag=(lambda drag: page.dragged(work, drag)) if drag_hint else None,
            click_hint=click_hint,
            drag_hint=drag_hint,
            footnote=work.footnote,
        )
    with panel:
        controls("controls", [*sections, PLACE.section(["seed", "draw"])])
    write_link()


def object_headlines(work: Work) -> Sequence[Headline]:
    """Count the sample's objects that this draw leaves whole, cuts and loses."""
    shares = work.trace.shares[work.sample.boxes.is_object]
    if not len(shares):
        return []
    return [
        Headline("Objects whole", f"{np.sum(shares == 1)} of {len(shares)}", "All of the object's box still shows."),
        Headline("Cut", str(np.sum((shares > 0) & (shares < 1))), "Part of its box is gone."),
        Headline("Lost", str(np.sum(shares == 0)), "Nothing of its box shows."),
    ]
