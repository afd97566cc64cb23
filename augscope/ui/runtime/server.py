"""What Streamlit's server knows of a visitor, and has no public interface for."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

GRACE_SECONDS = 15.0
"""How long a lost connection may take to come back before its visitor counts as gone."""


class _Presence(NamedTuple):
    session: str
    on_disconnect: Callable[[], None]
    on_departure: Callable[[], None]


def is_running_page() -> bool:
    """Whether this thread runs a page, and so may show things in it."""
    return get_script_run_ctx(suppress_warning=True) is not None


def uploaded_files(key: str) -> list[UploadedFile]:
    """Return the files that the uploader of that key holds."""
    held = st.session_state.get(key)
    return [file for file in (held if isinstance(held, list) else [held]) if isinstance(file, UploadedFile)]


def release(files: list[UploadedFile]) -> None:
    """Let go of uploaded files. Streamlit would hold their bytes in memory until the visitor leaves."""
    if context := get_script_run_ctx():
        for file in files:
            context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]


def _disconnected(presence: _Presence) -> None:
    def check() -> None:
        if not (runtime.exists() and runtime.get_instance().is_active_session(presence.session)):
            presence.on_departure()

    presence.on_disconnect()
    timer = threading.Timer(GRACE_SECONDS, check)
    timer.daemon = True
    timer.start()


@st.cache_resource(scope="session", on_release=_disconnected, show_spinner=False)
def watch_departure(_on_disconnect: Callable[[], None], _on_departure: Callable[[], None]) -> _Presence:
    """Call one function when the present visitor's connection is lost, and another if it does not come back.

    Streamlit itself may hold an ended session for ever.
    """
    context = get_script_run_ctx()
    return _Presence(context.session_id if context else "", _on_disconnect, _on_departure)
