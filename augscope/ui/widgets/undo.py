"""The buttons that undo and redo."""

from __future__ import annotations

import streamlit as st

from augscope.core.errors import MemoryFull
from augscope.ui.session import library
from augscope.ui.session.edits import EDITS
from augscope.ui.session.visit import visit
from augscope.ui.widgets.text import plain


def undo_buttons() -> None:
    """Show both. They are never disabled, since a slider adds to the history without the page running."""
    for label, icon, keys in (("Undo", "undo", "Ctrl+Z"), ("Redo", "redo", "Ctrl+Shift+Z")):
        st.button("", key=label, icon=f":material/{icon}:", help=f"{label} ({keys})", on_click=_step, args=(label,))


def _step(label: str) -> None:
    state = visit()
    try:
        action = state.history.step(back=label == "Undo")
    except MemoryFull as error:
        state.errors.append(str(error))
        return
    if action is None:
        st.toast(f"Nothing to {label.lower()}.")
        return
    if list(action.before) == [EDITS]:  # Boxes never change out of sight.
        state.set_name, state.sample_name = action.place
    library.leave_if_gone()
    st.toast(plain(f"{label}ne: {action.words}."), icon=f":material/{label.lower()}:")
