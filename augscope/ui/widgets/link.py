"""The address bar, which always holds the view."""

from __future__ import annotations

from typing import Any, NoReturn

import streamlit as st

from augscope.ui.runtime.components import component, next_version
from augscope.ui.session.visit import visit

_mount_link = component("link")


def write_link(key: str = "link") -> None:
    """Put the visitor's settings in the address bar. Call it last, in each fragment that changes any."""
    _mount_link(key=key, data=link_data())


def link_data() -> dict[str, Any]:
    """Return what the address bar's script needs. Whatever has changed since the last call is one step to undo."""
    state = visit()
    with state.lock:
        state.end_step()
        scrolling = {"scrolls": state.scrolls, "scrollsTo": state.scrolls_to}
        return {"version": next_version(), "query": state.query(), **scrolling}


def lift() -> NoReturn:
    """Run the whole page again and scroll to its image, which something further down has changed."""
    visit().scroll_to(None)
    st.rerun()
