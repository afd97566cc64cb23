"""The Exercise tab, in which a lecturer turns the view into a link."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from augscope.core.progress import Progress
from augscope.launch.served import UPLOADS
from augscope.statistics import Statistics
from augscope.ui.session import jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.links import open_link
from augscope.ui.session.visit import visit, within_a_link
from augscope.ui.tabs.exercise.check import scope_words, show_goals
from augscope.ui.tabs.exercise.model import (
    EXERCISE,
    KINDS_OF_STEPS,
    LONGEST_TASK,
    MOST_DRAWS,
    MOST_GOALS,
    Exercise,
    ExerciseGoal,
    controls_of,
)
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import plain

_SMALL_SET = 100
"""Up to this many samples, the check measures the whole dataset unless told otherwise."""

_NOT_OF_THE_VIEW = ("exercise.", "tab.")


@dataclass(frozen=True)
class ExerciseTab:
    """The tab of the page with that title.

    `has_control` tells, of a key of `controls_of`, whether the page can change it. `shipped` has the parts of the
    link of the page's own exercise, if it has one.
    """

    page: str
    has_control: Callable[[str], bool]
    shipped: Mapping[str, str] | None = None

    def __call__(self, work: ComputedDraw) -> None:
        main, side = columns()
        with side:
            st.caption(
                "Turn this view into an exercise. Students start from the present setting, move only the controls "
                "that you choose, and are told when they meet your goals. The link holds all of it."
            )
            if self.shipped and st.button("Try this page's exercise", icon=":material/school:", width="stretch"):
                self._open(self.shipped)
            draft = self._measured_part(work)
        with main:
            found = jobs.background(
                "exercise draft",
                (draft, work.chosen.version),
                lambda progress: _measured(draft, work, progress),
                what="Measuring",
            )
            if found is None:
                return
            task = st.text_input("Task, in your words", max_chars=LONGEST_TASK, **self._kept("task"))
            goals = self._goals(found)
            free = self._free_controls(work)
            if not (goals and free):
                st.info("Choose a goal and at least one control that may move, and the link appears here.")
                return
            exercise = draft.but(task=task, goals=goals, free=free)
            if show_goals(goals, [found[goal.metric] for goal in goals]):
                st.warning("This setting meets every goal, so it is a solution. Now move to where students start.")
            else:
                self._offer_link(exercise)

    def _kept(self, name: str) -> dict[str, Any]:
        """Keep a widget's value while another tab is open, but not for other data."""
        return {"key": f"exercise {self.page} {name} {hash(visit().data)}", "persist_state": "page"}

    def _measured_part(self, work: ComputedDraw) -> Exercise:
        """Ask what the check measures, and return an exercise that has no goal yet."""
        chosen, in_view = work.chosen, work.chosen.visitor_dataset
        usual = "The dataset" if len(in_view.indices) <= _SMALL_SET else "This sample"
        scope = st.segmented_control(
            "Check on", ["This sample", "The dataset"], default=usual, required=True, **self._kept("scope")
        )
        draws = st.number_input("Draws per sample", 1, MOST_DRAWS, 100, 10, **self._kept("draws"))
        return Exercise(
            page=self.page,
            start=work.recipe,
            dataset=in_view.name,
            split=in_view.split,
            sample=chosen.name if scope == "This sample" else None,
            frame=chosen.frame if work.sample.kind != chosen.all_frames.kind else None,
            edits=in_view.edits,
            draws=draws,
        )

    def _goals(self, found: Statistics) -> list[ExerciseGoal]:
        """Show a row for each goal, and an empty one after them."""
        goals: list[ExerciseGoal] = []
        while len(goals) < MOST_GOALS and (goal := self._goal(len(goals) + 1, found)):
            goals.append(goal)
        return goals

    def _goal(self, number: int, found: Statistics) -> ExerciseGoal | None:
        metrics = {each.name: each for each in (*found.metrics, *found.class_metrics) if not each.is_before}
        first, second, third, fourth = st.columns([5, 4, 3, 3])
        name = first.selectbox(
            f"Goal {number}",
            list(metrics),
            None,
            lambda name: metrics[name].caption,
            placeholder="Choose a metric",
            **self._kept(f"metric {number}"),
        )
        if name is None:
            return None
        classes = [*([None] if found.has(metrics[name]) else []), *found.classes(name)]
        of_class = second.selectbox(
            "Class", classes, 0, lambda each: each or "All classes", **self._kept(f"class {number} {name}")
        )
        metric = metrics[name].of_class(of_class)
        way = third.selectbox(
            "Must be", ["at least", "at most"], int(not metric.higher_is_better), **self._kept(f"way {number} {name}")
        )
        scale, now = 100 if metric.unit.as_percent else 1, found[metric.key]
        typed = fourth.number_input(
            "Bound, in %" if metric.unit.as_percent else "Bound",
            value=0.0 if math.isnan(now) else round(now * scale, metric.unit.decimals),
            step=10.0 ** (1 - metric.unit.decimals),
            format=f"%.{metric.unit.decimals}f",
            **self._kept(f"bound {number} {metric.key}"),
        )
        return ExerciseGoal(metric=metric.key, at_least=way == "at least", bound=metric.unit.rounded(typed / scale))

    def _free_controls(self, work: ComputedDraw) -> list[str]:
        controls = controls_of(work.recipe)
        return st.multiselect(
            "Controls that may move",
            [key for key in controls if key != KINDS_OF_STEPS and self.has_control(key)],
            format_func=lambda key: controls[key].label,
            **self._kept("free"),
        )

    def _offer_link(self, exercise: Exercise) -> None:
        view = {name: text for name, text in parse_qsl(visit().query()) if not name.startswith(_NOT_OF_THE_VIEW)}
        own = EXERCISE.link_parts(exercise)
        parts = within_a_link(view | own)
        if not own.keys() <= parts.keys():
            st.error("This exercise is too long for a link. Use fewer steps, regions or edits of boxes.")
            return
        st.code(f"{st.context.url or ''}?{urlencode(parts, safe='/,[]:')}", None)
        st.caption(plain(scope_words(exercise)))
        if exercise.dataset == UPLOADS:
            st.warning("A link holds no uploads. Give students the same files, or start the app with their folder.")
        if st.button("Try it as a student", icon=":material/school:"):
            self._open(parts)

    def _open(self, parts: Mapping[str, str]) -> None:
        open_link(self.page, parts)
        st.rerun()


def _measured(draft: Exercise, work: ComputedDraw, progress: Progress) -> Statistics:
    found = draft.measure(work.recipe, work.chosen.visitor_dataset, progress)
    found.render(progress)
    return found
