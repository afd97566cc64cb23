"""One row of a list of steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from augscope.steps import RecipeEntry
from augscope.ui.widgets.text import plain


class RowButton(NamedTuple):
    """A button with an icon, at the end of a row."""

    words: str
    icon: str
    act: Callable[[], None]
    disabled: bool = False


def step_row(
    index: int,
    step: RecipeEntry,
    in_hand: bool,
    choose: Callable[[], None],
    switch: Callable[[], None],
    *more: RowButton,
) -> None:
    """Show a step's name, which chooses it, then its switch and any further buttons."""
    label = f"{index + 1}\\. {plain(step.title)}"
    if step.enabled:
        choice_row(index, label, in_hand, choose, RowButton("Switch off", "toggle_on", switch), *more)
    else:
        choice_row(index, f":gray[~~{label}~~]", in_hand, choose, RowButton("Switch on", "toggle_off", switch), *more)


def choice_row(index: int | str, label: str, in_hand: bool, choose: Callable[[], None], *actions: RowButton) -> None:
    """Show a label of Markdown, which chooses the row, and then its buttons."""
    key = f"step-{'in-hand' if in_hand else 'other'}-{index}"
    with st.container(key=key, horizontal=True, wrap=False, gap=None, vertical_alignment="center"):
        st.button(
            label,
            key=f"choose {index}",
            type="tertiary",
            size="medium",
            width="stretch",
            on_click=choose,
        )
        for words, icon, act, disabled in actions:
            st.button(
                "",
                key=f"{words} {index}",
                help=words,
                icon=f":material/{icon}:",
                type="tertiary",
                size="medium",
                width=28,
                on_click=act,
                disabled=disabled,
            )
