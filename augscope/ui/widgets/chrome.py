"""What surrounds every page: its styles, the toolbar with the sample picker, and pending messages."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import streamlit as st

from augscope.launch import first_start
from augscope.ui.runtime.components import WEB, component, next_version, nothing
from augscope.ui.runtime.server import forget_removed_widgets, watch_departure
from augscope.ui.session import own_files
from augscope.ui.session.compute import DEVICE, gpu_status
from augscope.ui.session.undoing import take_step
from augscope.ui.session.visit import visit
from augscope.ui.widgets.file_list import files_menu
from augscope.ui.widgets.findings import in_controls
from augscope.ui.widgets.picker import sample_picker
from augscope.ui.widgets.table_question import ask_about_table
from augscope.ui.widgets.text import plain
from augscope.ui.widgets.undo import undo_buttons
from augscope.ui.widgets.uploader import ANYTHING, data_input, receive_files

_MOST_MESSAGES = 4
_MARK = (WEB / "mark.svg").read_text(encoding="utf-8")

_mount_page = component("page", "drops")


@cache
def _styles() -> str:
    return "<style>" + "".join(path.read_text(encoding="utf-8") for path in sorted(WEB.glob("*.css"))) + "</style>"


def run_page(pages: Sequence[Any]) -> None:
    """Show the navigation, and run the page that the address names, or the one that the visitor has been sent to."""
    state, named = visit(), st.navigation(list(pages), position="top")
    wanted = next((page for page in pages if page.title == state.wanted_page), pages[0])
    if state.wanted_page is not None and wanted.title != named.title:
        st.switch_page(wanted)
    state.wanted_page = None
    try:
        with first_start.hurrying():
            named.run()
    finally:
        first_start.first_page_drawn.set()
    forget_removed_widgets()


def begin(title: str) -> None:
    """Set a page up. Every page calls this first."""
    state = visit()
    st.set_page_config(f"{title} · augscope" if title else "augscope", page_icon=_MARK, layout="wide")
    st.logo(_MARK)
    st.html(_styles())
    watch_departure(state.pause, state.forget)
    state.enter(title)
    state.pause()
    state.receivers["history"] = lambda event: take_step(back=event["back"])
    data = {"address": state.offer("events", _received), "received": state.received, "run": next_version()}
    _mount_page(key="page", data=data, on_posted_change=nothing)
    own_files.catch_up()
    receive_files()


def _received(message: Mapping[str, Any]) -> dict[str, Any]:
    visit().receive(message["events"])
    return {}


def toolbar(title: str, actions: Callable[[], None] | None = None, pickers: Callable[[], None] = sample_picker) -> None:
    """Show the page's title, its `pickers`, the uploaders and the page's own `actions`."""
    with st.container(key="toolbar", horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.subheader(title, anchor=False, width="content")
        st.space("xsmall")
        pickers()
        st.space("stretch")
        device_picker()
        undo_buttons()
        with st.container(key="quick-upload", width=96):
            data_input("upload", "Upload your files", help=ANYTHING, label_visibility="collapsed")
        files_menu("More")
        if actions:
            with st.container(width=92):
                actions()


def messages() -> None:
    """Show any open question, and the notices and errors that have come up, until they are dismissed or replaced."""
    state = visit()
    while state.toasts:
        st.toast(plain(state.toasts[0]))
        del state.toasts[0]
    ask_about_table()
    if state.errors or state.notices:
        state.messages = dict.fromkeys(state.errors, True) | dict.fromkeys(state.notices, False)
        state.errors, state.notices = [], []
    if state.refusal:
        state.messages = {state.refusal: True} | state.messages
    if not state.messages:
        return
    with st.container(key="messages", horizontal=True, wrap=False, gap="xsmall"):
        with st.container(gap="xsmall"):
            for text, is_error in list(state.messages.items())[:_MOST_MESSAGES]:
                (st.error if is_error else st.warning)(plain(in_controls(text, uploaded=True)))
            if len(state.messages) > _MOST_MESSAGES:
                st.caption(f"And {len(state.messages) - _MOST_MESSAGES:,} more.")
        st.button("Dismiss", type="tertiary", on_click=_dismiss)


def _dismiss() -> None:
    visit().messages, visit().refusal = {}, ""


def device_picker() -> None:
    """Offer the choice of device, where there is one."""
    status = gpu_status()
    if status and status.usable:
        st.segmented_control(
            "Device",
            ["Auto", "GPU", "CPU"],
            default=DEVICE.value,
            required=True,
            key="device",
            on_change=lambda: DEVICE.set(st.session_state["device"]),
            help="The result is the same. Auto uses the GPU only where there is enough to compute.",
            label_visibility="collapsed",
        )
