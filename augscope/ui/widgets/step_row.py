"""One row of a list of steps."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from augscope.steps import Step
from augscope.ui.widgets.text import plain


class Action(NamedTuple):
    """A button with an icon, at the end of a row."""

    words: str
    icon: str
    act: Callable[[], None]
    disabled: bool = False


def step_row(
    index: int, step: Step, in_hand: bool, choose: Callable[[], None], switch: Callable[[], None], *more: Action
) -> None:
    """Show a step's name, which chooses it, then its switch and any further buttons."""
    key, label = f"step-{'in-hand' if in_hand else 'other'}-{index}", f"{index + 1}\\. {plain(step.title)}"
    power = Action("Switch off", "toggle_on", switch) if step.enabled else Action("Switch on", "toggle_off", switch)
    with st.container(key=key, horizontal=True, wrap=False, gap=None, vertical_alignment="center"):
        st.button(
            label if step.enabled else f":gray[~~{label}~~]",
            key=f"choose {index}",
            type="tertiary",
            size="medium",
            width="stretch",
            on_click=choose,
        )
        for words, icon, act, disabled in (power, *more):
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
