"""The buttons that undo and redo."""

from __future__ import annotations

import streamlit as st

from augscope.ui.session.undoing import take_step


def undo_buttons() -> None:
    """Show both. They are never disabled, since a slider adds to the history without the page running."""
    for label, icon, keys in (("Undo", "undo", "Ctrl+Z"), ("Redo", "redo", "Ctrl+Shift+Z")):
        st.button(
            "",
            key=label,
            icon=f":material/{icon}:",
            help=f"{label} ({keys})",
            on_click=take_step,
            kwargs={"back": label == "Undo"},
        )
