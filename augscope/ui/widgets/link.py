"""The address bar, which always holds the view."""

from __future__ import annotations

from typing import Any, NoReturn

import streamlit as st

from augscope.ui.runtime.components import component, next_version
from augscope.ui.session.visit import visit

_mount_link = component("link", "clicks", "drops")


def write_link(key: str = "link") -> None:
    """Put the visitor's settings in the address bar. Call it last, in each fragment that changes any."""
    _mount_link(key=key, data=link_data())


def link_data() -> dict[str, Any]:
    """Return what the address bar's script needs. Whatever has changed since the last call is one step to undo."""
    visit().history.close()
    return {"version": next_version(), "query": visit().query(), "lifts": visit().lifts}


def lift() -> NoReturn:
    """Run the whole page again and scroll to its image, which something further down has changed."""
    visit().lifts += 1
    st.rerun()
