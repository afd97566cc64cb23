"""The Code tab."""

from __future__ import annotations

import streamlit as st

from augscope.export import TARGETS, Code, export_code, targets_for
from augscope.ui.session.compute import Work
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import plain


def code_tab(work: Work) -> None:
    """Show the draw's recipe as code for training, in the library that the visitor picks."""
    sample, target = work.sample, pick_target(targets_for(work.recipe))
    shown = {"sample_name": sample.name, "draw": work.trace.draw, "ignore_label": sample.ignore_label}
    show_code(export_code(work.recipe, target, kind=work.chosen.whole.kind, **shown), target)  # type: ignore[arg-type]


def pick_target(targets: list[str]) -> str:
    """Offer the libraries that can express the setting."""
    key = f"target among {' '.join(targets)}"
    picked = st.segmented_control(
        "Library",
        targets,
        format_func=TARGETS.__getitem__,
        default=targets[0],
        required=True,
        key=key,
        persist_state="session",
        label_visibility="collapsed",
    )
    return picked or targets[0]


def show_code(code: Code, target: str) -> None:
    """Show a file of code, beside what its reader should know."""
    listing, side = columns()
    listing.code(code.text, language="python")
    with side:
        name = f"augment_{target}.py"
        st.download_button(
            f"Download `{name}`", code.text, name, "text/x-python", icon=":material/download:", on_click="ignore"
        )
        if not code.complete:
            st.warning("This library cannot express every step. The notes say which.", icon=":material/warning:")
        for note in code.notes:
            st.caption(plain(note))
