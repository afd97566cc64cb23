"""What Streamlit's server knows of a visitor, and has no public interface for."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import streamlit as st
from streamlit import runtime
from streamlit.proto.ClientState_pb2 import ClientState
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state.session_state import _is_stale_widget
from streamlit.runtime.uploaded_file_manager import UploadedFile

T = TypeVar("T")

GRACE_SECONDS = 15.0
"""How long a lost connection may take to come back before the memory that it holds is given up."""

_VISIT = "visit"


class _Presence(NamedTuple):
    session: str
    on_disconnect: Callable[[], None]
    on_departure: Callable[[], None]


def is_running_page() -> bool:
    """Whether this thread runs a page, and so may show things in it."""
    return get_script_run_ctx(suppress_warning=True) is not None


def _running_context() -> Any:
    context = get_script_run_ctx()
    if context is None:
        raise RuntimeError("This thread runs no page, and acts for no visitor.")
    return context


def session_visit(make: Callable[[], T]) -> T:
    """Return the one value that the running session keeps, which `make` gives at first.

    Streamlit may end a run at any use of ``st.session_state``, and would so leave a change half made. This never does.
    """
    state = _running_context().session_state._state
    if _VISIT not in state:
        state[_VISIT] = make()
    return state[_VISIT]


def rerun_sessions(is_wanted: Callable[[str, Any], bool]) -> None:
    """Run the page of each connected session again for which `is_wanted` holds, given its id and its visit."""

    def rerun() -> None:
        for each in server._session_mgr.list_active_sessions():
            session = each.session
            if _VISIT in session.session_state and is_wanted(session.id, session.session_state[_VISIT]):
                session.request_rerun(ClientState(page_script_hash=session.page_script_hash))

    if runtime.exists():
        server = runtime.get_instance()
        server._get_async_objs().eventloop.call_soon_threadsafe(rerun)


def forget_removed_widgets() -> None:
    """Drop the callbacks of widgets that this run has not drawn. Call it at the very end of a page or a fragment.

    Streamlit keeps them for good. A click that was made during the run still holds those widgets' values, and Streamlit
    would take each for a new choice: the dataset that was open before an upload, for example.
    """
    context = _running_context()
    known = context.session_state._state._new_widget_state.widget_metadata
    drawn = context.shared.widget_ids_this_run.snapshot()
    for widget, metadata in list(known.items()):
        if _is_stale_widget(metadata, drawn, context.fragment_ids_this_run):
            known.pop(widget, None)


def uploaded_files(key: str) -> list[UploadedFile]:
    """Return the files that the uploader of that key holds."""
    held = st.session_state.get(key)
    return [file for file in (held if isinstance(held, list) else [held]) if isinstance(file, UploadedFile)]


def release(files: list[UploadedFile]) -> None:
    """Let go of uploaded files. Streamlit would hold their bytes in memory until the visitor leaves."""
    context = _running_context()
    for file in files:
        context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)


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
    return _Presence(_running_context().session_id, _on_disconnect, _on_departure)
