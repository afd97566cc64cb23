"""The shape that operator pages and the Recipe page share: a picture that follows its controls, and tabs under it.

The two are separate fragments. A moving slider runs only the first; the second follows once the slider has come to
rest, and only while it is in view.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import streamlit as st

from augscope.ui import library
from augscope.ui.components import component, nothing
from augscope.ui.compute import Work
from augscope.ui.controls import Section
from augscope.ui.library import PLACE, Chosen
from augscope.ui.picture.scene import Scene
from augscope.ui.text import guarded
from augscope.ui.visit import visit

Tab = Callable[[Work], None]

_mount_watcher = component("watcher")


def remember(work: Work | None, scene: Scene | None = None) -> None:
    """Keep the draw in view for the tabs and the downloads, which run at other times."""
    visit().kept["shown"] = work, scene


def frame_sections(chosen: Chosen) -> list[Section]:
    """Return the frame slider of a clip or a volume; nothing for an image."""
    if chosen.whole.kind == "image":
        return []
    tweak = {"usual": (0, len(chosen.whole.image) - 1), "label": "Frame" if chosen.whole.kind == "clip" else "Slice"}
    return [Section(PLACE.name, PLACE.value.but(frame=chosen.frame), PLACE.update, ["frame"], {"frame": tweak})]


def draw_again_button() -> None:
    """Show the button that moves on to the next draw."""
    st.button(
        "Draw again",
        icon=":material/casino:",
        type="primary",
        on_click=lambda: library.PLACE.update(draw=PLACE.value.draw + 1),
        help="Make the random choices anew. Moving a slider never does.",
        width="stretch",
    )


def tabs(key: str, contents: Mapping[str, Tab]) -> None:
    """Show tabs about the draw that was last remembered. Only the open one computes anything."""
    with st.container(key="tabs-area"):
        _tabs(key, contents)


@st.fragment
def _tabs(key: str, contents: Mapping[str, Tab]) -> None:
    _mount_watcher(key="watcher", on_stale_change=nothing)
    work = visit().kept.get("shown", (None,))[0]
    opened = st.tabs(list(contents), key=f"{key} tab", on_change="rerun")
    for tab, show in zip(opened, contents.values(), strict=True):
        if tab.open and work is not None:
            with tab, guarded():
                show(work)
