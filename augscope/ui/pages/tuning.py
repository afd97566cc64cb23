"""What the pages on which a setting is tuned do alike: each can set an exercise, and be one."""

from __future__ import annotations

from typing import Any

import streamlit as st

from augscope.ui.pages import live
from augscope.ui.pages.exercises import EXERCISES
from augscope.ui.session import library
from augscope.ui.session.library import Selection
from augscope.ui.session.screen import on_screen
from augscope.ui.session.stored import Section
from augscope.ui.session.visit import visit
from augscope.ui.tabs.exercise.check import show_check, show_task
from augscope.ui.tabs.exercise.making import ExerciseTab
from augscope.ui.tabs.exercise.model import EXERCISE, Exercise, exercise_of


class TuningPage(live.LivePage):
    """The page of a step, a recipe or a pipeline."""

    def adopt(self, recipe: Any) -> None:
        """Make a recipe, or a pipeline's tuning, the page's own setting."""
        raise NotImplementedError

    def has_control(self, key: str) -> bool:
        """Tell whether the page can change a parameter, which is named as `controls_of` names it."""
        return True

    def exercise_tab(self) -> live.Tab:
        """Return the tab in which the view becomes an exercise."""
        shipped = EXERCISES.get(self.title)
        return ExerciseTab(self.title, self.has_control, shipped.link_parts(self.title) if shipped else None)

    def all_sections(self, chosen: Selection) -> list[Section]:
        sections, exercise = super().all_sections(chosen), exercise_of(self.title)
        return sections if exercise is None else exercise.locking(sections)

    def show(self) -> None:
        exercise = exercise_of(self.title)
        if exercise and not exercise.begun:
            self._begin(exercise)
        super().show()

    def _begin(self, exercise: Exercise) -> None:
        state = visit()
        if state.set_name != exercise.dataset or exercise.sample not in (None, state.sample_name):
            library.choose(exercise.dataset, exercise.sample)
        self.adopt(exercise.start)
        EXERCISE.update(begun=True)

    def heading_controls(self) -> None:
        if exercise := exercise_of(self.title):
            with st.container(border=True, key="exercise", gap="xsmall"):
                show_task(exercise)
                live.follow_controls(self._check, "exercise")

    def _check(self) -> None:
        exercise, shown = exercise_of(self.title), on_screen()
        if exercise and shown:
            show_check(exercise, shown.work)
