"""What every operator's page does alike."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import streamlit as st

from augscope.core.parameters import parameters
from augscope.core.sample import Sample
from augscope.recipe import Recipe
from augscope.steps import Step
from augscope.ui.pages import live
from augscope.ui.pages.tuning import TuningPage
from augscope.ui.session import edits
from augscope.ui.session.compute import ComputedDraw, traced
from augscope.ui.session.library import VIEW_POSITION, Selection
from augscope.ui.session.recipe import add_step
from augscope.ui.session.screen import on_screen
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.visit import visit
from augscope.ui.tabs.code import code_tab
from augscope.ui.tabs.many_draws import ManyDraws
from augscope.ui.tabs.tables import boxes_tab
from augscope.ui.viewer.component import Drag


class OperatorPage(TuningPage):
    """The page of one step, with `lesson` as its How it works tab."""

    def __init__(self, lesson: live.Tab | None = None) -> None:
        self.lesson = lesson

    @property
    def stored(self) -> Stored[Any]:
        """The step that the page shows."""
        raise NotImplementedError

    def code(self, work: ComputedDraw) -> None:
        """Show the Code tab."""
        code_tab(work)

    def tables(self) -> Mapping[str, live.Tab]:
        """Return the tabs, by label, in which what a drag adds can be edited."""
        return {"Edit boxes": boxes_tab("boxes")}

    def sample(self, chosen: Selection) -> Sample:
        """Return what the step is run on."""
        return chosen.input_of([self.stored.value])

    def recipe_settings(self) -> dict[str, Any]:
        """Return those of the recipe's own settings that the page has controls for."""
        return {}

    def step(self, sample: Sample) -> Step:
        """Return the page's setting as it is run on a sample."""
        return self.stored.value

    def work(self, chosen: Selection) -> ComputedDraw:
        step = self.stored.value
        if step.p != 1 or not step.enabled:  # only a link can say so, and here the step always runs
            self.stored.restore(step.but(p=1, enabled=True))
        sample = self.sample(chosen)
        recipe = Recipe(steps=(self.step(sample),), seed=VIEW_POSITION.value.seed, **self.recipe_settings())
        return traced(chosen, recipe, sample, VIEW_POSITION.value.draw)

    def sections(self, chosen: Selection) -> list[Section]:
        return [*live.frame_sections(chosen), self.step_section()]

    def common_sections(self) -> list[Section]:
        return [VIEW_POSITION.section(["seed", "draw"])]

    def step_section(self, **tweaks: Mapping[str, Any]) -> Section:
        """Return a control for each of the step's own parameters."""
        step: Step = self.stored.value
        names = [name for name in parameters(type(step)) if name not in Step.model_fields]
        return self.stored.section(names, **tweaks)

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        return "", "to add an object"

    def dragged(self, work: ComputedDraw, drag: Drag) -> None:
        """Act on a rectangle. By default it becomes an object of the commonest class, placed by the pane's frame."""
        left, top, *_ = self.scene(work).panes[drag.pane].frame or (0, 0)
        x1, y1, x2, y2 = drag.xyxy
        labels, counts = np.unique(work.sample.boxes.labels, return_counts=True)
        label = int(labels[counts.argmax()]) if len(labels) else next(iter(work.sample.classes), 0)
        edits.add_box(work.chosen.subject, "boxes", (x1 + left, y1 + top, x2 + left, y2 + top), label)

    def below_controls(self) -> None:
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            live.draw_again_button()
            st.button(
                "Add to recipe",
                icon=":material/playlist_add:",
                on_click=self._add_to_recipe,
                help="Put this setting at the end of the Recipe page's steps.",
                width="stretch",
            )

    def _add_to_recipe(self) -> None:
        shown = on_screen()
        add_step(self.step(shown.work.sample) if shown else self.stored.value, **self.recipe_settings())

    def mending_tabs(self) -> Collection[str]:
        return self.tables().keys()

    def many_draws(self) -> ManyDraws:
        """Return the Many draws tab."""
        return ManyDraws(self.title, self.adopt, one_step=True)

    def adopt(self, recipe: Recipe) -> None:
        """Make the one step of a recipe the page's setting."""
        if [step.op for step in recipe.steps] == [self.stored.initial.op]:
            self.stored.set(recipe.steps[0])
        else:
            visit().errors.append(f"That setting is not for {self.stored.initial.title}, so nothing has changed.")

    def has_control(self, key: str) -> bool:
        op, _, name = key.rpartition(".")
        return name not in Step.model_fields if op else name in self.recipe_settings()

    def tabs(self) -> Mapping[str, live.Tab]:
        lesson = {"How it works": self.lesson} if self.lesson else {}
        return {
            "Many draws": self.many_draws(),
            **lesson,
            "Code": self.code,
            **self.tables(),
            "Exercise": self.exercise_tab(),
        }
