"""The one viewer of every page."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import plotly
import streamlit as st

from augscope.ui.components import component, nothing
from augscope.ui.picture.payload import panes_payload, reading
from augscope.ui.picture.scene import Scene

_mount = component("viewer", "layout", "figure", "tags", "gestures")


@dataclass(frozen=True)
class Click:
    """A click on a pane, in its pixels. `reach` is how many of them one pixel of the screen spans."""

    pane: int
    x: float
    y: float
    reach: float = 1.0


@dataclass(frozen=True)
class Drag:
    """A rectangle dragged on a pane, in its whole pixels and cut to its image."""

    pane: int
    xyxy: tuple[int, int, int, int]


def viewer(
    key: str,
    scene: Scene,
    *,
    subject: str,
    on_click: Callable[[Click], None] | None = None,
    on_drag: Callable[[Drag], None] | None = None,
    click_hint: str = "",
    drag_hint: str = "",
    footnote: str = "",
    height: int | None = None,
) -> None:
    """Show a scene that can be zoomed, panned and read pixel by pixel.

    Parameters
    ----------
    subject : str
        The zoom is kept for as long as this stays the same.
    on_click, on_drag
        Called with the gesture, after which the whole page runs again.
    click_hint, drag_hint : str
        What the gesture does, to follow "Click" and "Drag": for example "to add an object".
    height : int or None
        The most that the pictures may take, in screen pixels; by default, what the window has room for.
    """
    fixed = {
        # A version 1 component is the one way to have the server itself serve a folder: no other host is asked.
        "library": st.components.v1.declare_component(
            "plotly", path=Path(plotly.__file__).parent / "package_data"
        ).name,
        "subject": subject,
        "headlines": [asdict(headline) for headline in scene.headlines],
        "notices": list(scene.notices),
        "legend": list(scene.legend),
        "remark": scene.remark,
        "footnote": footnote,
        "click": click_hint if on_click else None,
        "drag": drag_hint if on_drag else None,
        "height": height,
    }
    _show(key, scene, fixed, {}, on_click, on_drag)


@st.fragment
def _show(
    key: str,
    scene: Scene,
    fixed: dict[str, Any],
    drawn: dict[str, Any],
    on_click: Callable[[Click], None] | None,
    on_drag: Callable[[Drag], None] | None,
) -> None:
    """Zooming and pointing run only this again, so no operator does; `drawn` keeps the panes between those runs."""
    state = st.session_state.get(key) or {}
    view, probe = state.get("view") or {}, state.get("probe")
    zooms = view.get("zooms", {}) if view.get("subject") == fixed["subject"] else {}
    if drawn.get("zooms") != zooms:
        drawn.update(zooms=zooms, panes=panes_payload(scene.panes, zooms), version=uuid.uuid4().hex)
    if probe and probe["pane"] < len(scene.panes):
        probe = {**probe, "text": reading(scene.panes[probe["pane"]], probe["x"], probe["y"])}
    events = _mount(
        key=key,
        data={**fixed, **drawn, "probe": probe},
        on_view_change=nothing,
        on_probe_change=nothing,
        on_click_change=nothing,
        on_drag_change=nothing,
    )
    if on_click and events.click and events.click["pane"] < len(scene.panes):
        on_click(Click(**events.click))
        st.rerun()
    if on_drag and events.drag and events.drag["pane"] < len(scene.panes):
        on_drag(Drag(events.drag["pane"], tuple(events.drag["xyxy"])))
        st.rerun()
