"""The list of a recipe's steps: add, choose, reorder, switch off and remove."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import streamlit as st

from augscope.core import limits
from augscope.core.errors import RecipeError
from augscope.core.parameters import Number, parameters
from augscope.core.settings import Settings
from augscope.steps import STEPS, RecipeEntry
from augscope.ui.pages.recipe import keys
from augscope.ui.session.recipe import RECIPE
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.visit import visit
from augscope.ui.widgets.step_row import RowButton, choice_row, step_row


class RecipeView(Settings):
    """The step whose controls are shown, and whether Ultralytics' settings are shown as steps instead of keys."""

    step: Annotated[int, Number(label="Step", help="", low=0, high=limits.MAX_STEPS, integer=True, drawn=False)] = 0
    as_steps: bool = False


RECIPE_VIEW = Stored("recipe_view", RecipeView(), undoable=False)


def selected() -> int | None:
    """Return the index of the step in hand; None in an empty recipe."""
    count = len(RECIPE.value.steps)
    return min(RECIPE_VIEW.value.step, count - 1) if count else None


def _folded_steps() -> range:
    """The steps that are shown as one row of keys."""
    return range(0) if RECIPE_VIEW.value.as_steps else keys.described_steps()


def shows_keys() -> bool:
    """Tell whether the controls are Ultralytics' keys."""
    return selected() in _folded_steps()


def adjust(index: int, **changes: Any) -> None:
    """Change fields of one step, or raise a RecipeError."""
    steps = list(RECIPE.value.steps)
    steps[index : index + 1] = [step.adjusted(**changes) for step in steps[index : index + 1]]
    RECIPE.update(steps=steps)


def step_sections() -> list[Section]:
    """Return the controls of the step in hand."""
    index = selected()
    if index is None:
        return []
    if shows_keys():
        return keys.key_sections()
    step = RECIPE.value.steps[index]
    names = [name for name in parameters(type(step)) if name != "enabled"]
    return [Section(f"step {index} {step.op}", step, lambda **changes: adjust(index, **changes), names)]


def _replace(steps: Sequence[RecipeEntry], in_hand: int) -> None:
    try:
        RECIPE.update(steps=steps)
        RECIPE_VIEW.update(step=max(0, in_hand))
    except RecipeError as error:
        visit().errors.append(f"That change was not made: {error}")


def _move(index: int, by: int) -> None:
    steps = list(RECIPE.value.steps)
    if 0 <= index < len(steps) and 0 <= index + by < len(steps):
        steps.insert(index + by, steps.pop(index))
        _replace(steps, index + by)


def _switch(index: int) -> None:
    steps = RECIPE.value.steps
    _replace([step.but(enabled=step.enabled != (at == index)) for at, step in enumerate(steps)], index)


def _remove(index: int) -> None:
    _replace([step for at, step in enumerate(RECIPE.value.steps) if at != index], index - 1)


def add_menu() -> None:
    """Show the menu that puts a new step at the end."""

    def add() -> None:
        _replace([*RECIPE.value.steps, STEPS[st.session_state["add step"]]()], len(RECIPE.value.steps))

    titles = {op: step.title for op, step in STEPS.items()}
    st.menu_button(
        "Add a step",
        list(STEPS),
        key="add step",
        on_click=add,
        format_func=titles.__getitem__,
        icon=":material/add:",
        width="stretch",
    )


def _keys_row() -> None:
    """Show Ultralytics' settings as one row, with the switch that unfolds their steps."""
    as_steps = RECIPE_VIEW.value.as_steps
    switch = partial(RECIPE_VIEW.update, as_steps=not as_steps)
    if as_steps:
        action = RowButton("Show the keys", "unfold_less", switch)
    else:
        action = RowButton("Show the steps that the keys stand for", "unfold_more", switch)
    choose = partial(RECIPE_VIEW.update, step=0, as_steps=False)
    choice_row("keys", "Ultralytics' settings", shows_keys(), choose, action)


def step_list() -> None:
    """Show a row for each step."""
    steps, in_hand = RECIPE.value.steps, selected()
    with st.container(key="steps", gap=None):
        if keys.described_steps():
            _keys_row()
        for index, step in enumerate(steps):
            if index in _folded_steps():
                continue
            step_row(
                index,
                step,
                index == in_hand,
                partial(RECIPE_VIEW.update, step=index),
                partial(_switch, index),
                RowButton("Move up", "arrow_upward", partial(_move, index, -1), index == 0),
                RowButton("Move down", "arrow_downward", partial(_move, index, 1), index == len(steps) - 1),
                RowButton("Remove", "close", partial(_remove, index)),
            )
