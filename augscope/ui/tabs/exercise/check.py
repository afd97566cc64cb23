"""What a student sees beside the picture: the task, and which of its goals are met."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from augscope.core.findings import counted
from augscope.core.progress import Progress
from augscope.statistics.metrics import RENDERED
from augscope.ui.session import jobs
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.exercise.model import EXERCISE, Exercise, ExerciseGoal
from augscope.ui.widgets.text import base_name, plain


def show_task(exercise: Exercise) -> None:
    """Show the lecturer's words, and the ways back to the start and out of the exercise."""
    with st.container(horizontal=True, vertical_alignment="center", gap="small", wrap=False):
        st.markdown("**Exercise**", width="stretch")
        st.button("Start again", type="tertiary", on_click=lambda: EXERCISE.update(begun=False))
        st.button("Leave", type="tertiary", on_click=lambda: EXERCISE.restore(Exercise()), help="Free all controls.")
    if exercise.task:
        st.markdown(plain(exercise.task))


def show_check(exercise: Exercise, work: ComputedDraw) -> None:
    """Measure the setting in view, and say whether it solves the exercise."""
    in_view = work.chosen.visitor_dataset
    if not exercise.is_about(in_view):
        about = exercise.dataset if exercise.sample is None else f"{exercise.sample} of {exercise.dataset}"
        st.warning(plain(f"This exercise is about the dataset {about}. Start again to go there."))
        return
    if moved := exercise.moved_in(work.recipe):
        st.warning(plain(f"This exercise does not let you change {', '.join(moved)}. Undo that, or start again."))
        return

    def measured(progress: Progress) -> list[float]:
        found = exercise.measure(work.recipe, in_view, progress)
        if {goal.measured.name for goal in exercise.goals} & {metric.name for metric in RENDERED}:
            found.render(progress)
        return [found[goal.metric] for goal in exercise.goals]

    values = jobs.background("exercise", (exercise, work.recipe, in_view.files), measured, what="Checking", patience=1)
    if values is None:
        return
    if show_goals(exercise.goals, values):
        st.success("Solved: every goal is met.", icon=":material/check_circle:")
    else:
        st.caption(plain(f"Not solved yet. {scope_words(exercise)}"))


def show_goals(goals: Sequence[ExerciseGoal], values: Sequence[float]) -> bool:
    """List goals, each with its metric's value, and tell whether all are met."""
    lines = []
    for goal, value in zip(goals, values, strict=True):
        mark = ":green[:material/check_circle:]" if goal.is_met_by(value) else ":orange[:material/cancel:]"
        lines.append(f"{mark} {plain(str(goal))}: **{plain(goal.measured.text(value))}**")
    st.markdown("  \n".join(lines))
    return all(map(ExerciseGoal.is_met_by, goals, values))


def scope_words(exercise: Exercise) -> str:
    """Say what the check measures."""
    everything = "every sample" if exercise.split is None else f"every sample of {exercise.split}"
    samples = everything if exercise.sample is None else base_name(exercise.sample)
    return f"The check measures up to {counted(exercise.draws, 'draw')} of {samples}."
