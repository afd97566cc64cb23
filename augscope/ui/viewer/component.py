"""The one viewer of every page."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import streamlit as st

from augscope.ui.runtime.components import component, nothing, plotly_library
from augscope.ui.session.visit import Local, visit
from augscope.ui.viewer.payload import Screen, panes_payload, reading
from augscope.ui.viewer.scene import Scene

_mount = component("viewer", "layout", "figure", "tags", "gestures")

_ZOOMS: Local[dict[str, tuple[str, Mapping[str, Any]]]] = Local(dict)
"""Each viewer's subject, and how its panes are zoomed."""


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


@dataclass(frozen=True)
class Viewer:
    """A scene that can be zoomed, panned and read pixel by pixel.

    Attributes
    ----------
    subject : str
        The zoom is kept for as long as this stays the same.
    version : int
        From `next_version`, taken before the scene was worked out. The browser draws only the highest.
    click_hint, drag_hint : str
        What the gesture does, to follow "Click" and "Drag": for example "to add an object". Empty if nothing.
    margin : int
        Screen pixels of the window's height that the pictures leave for what must be in view with them.
    """

    key: str
    scene: Scene
    subject: str
    version: int
    click_hint: str = ""
    drag_hint: str = ""
    footnote: str = ""
    margin: int = 290

    def data(self, screen: Screen) -> dict[str, Any]:
        """Return all that the viewer's script draws. From now on, its zooming and pointing are about this scene."""
        subject, zooms = _ZOOMS.value.get(self.key, (None, {}))
        return {
            "address": visit().offer(self.key, self._answer),
            "subject": self.subject,
            "version": self.version,
            "headlines": [asdict(headline) for headline in self.scene.headlines],
            "notices": list(self.scene.notices),
            "legend": list(self.scene.legend),
            "remark": self.scene.remark,
            "footnote": self.footnote,
            "click": self.click_hint or None,
            "drag": self.drag_hint or None,
            "margin": self.margin,
            **self._zoomed(zooms if subject == self.subject else {}, screen),
        }

    def show(
        self, on_click: Callable[[Click], None] | None = None, on_drag: Callable[[Drag], None] | None = None
    ) -> None:
        """Put the viewer on the page. After a gesture has been handed on, the whole page runs again."""
        data = self.data(Screen()) | {"library": plotly_library()}
        events = _mount(key=self.key, data=data, on_click_change=nothing, on_drag_change=nothing)
        if on_click and events.click and events.click["pane"] < len(self.scene.panes):
            on_click(Click(**events.click))
            st.rerun()
        if on_drag and events.drag and events.drag["pane"] < len(self.scene.panes):
            on_drag(Drag(events.drag["pane"], tuple(events.drag["xyxy"])))
            st.rerun()

    def _zoomed(self, zooms: Mapping[str, Any], screen: Screen) -> dict[str, Any]:
        return {"zooms": zooms, "panes": panes_payload(self.scene.panes, zooms, screen)}

    def _answer(self, message: Mapping[str, Any]) -> dict[str, Any]:
        if "zooms" not in message:
            return {"text": reading(self.scene.panes[message["pane"]], message["x"], message["y"])}
        zoomed = self._zoomed(message["zooms"], Screen())
        _ZOOMS.value[self.key] = self.subject, message["zooms"]
        return zoomed | {"version": self.version}
