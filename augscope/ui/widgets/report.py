"""The button that saves a result as a report."""

from __future__ import annotations

from collections.abc import Callable

import streamlit as st

from augscope.drawing.report import HtmlReport
from augscope.ui.session.visit import acting_for, visit


def report_button(make: Callable[[], HtmlReport], name: str) -> None:
    """Offer ``NAME.html``. `make` runs only at a click, in another thread, so it must not call Streamlit."""
    state = visit()

    def content() -> str:
        with acting_for(state):
            return make().to_html()

    st.download_button(
        "Report",
        content,
        f"{name}.html",
        "text/html",
        key=f"report {name}",
        help="One HTML file with this result, to send to a colleague.",
        icon=":material/description:",
        on_click="ignore",
    )
