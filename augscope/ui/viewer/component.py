"""The one viewer of every page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from augscope.drawing.objects import keypoint_legend
from augscope.drawing.scene import Scene
from augscope.ui.runtime.components import component, next_version
from augscope.ui.session.visit import visit
from augscope.ui.viewer.payload import Screen, panes_payload, reading
from augscope.ui.viewer.zoom import Zooms, keep_zooms, zooms_of

_mount = component("viewer", "layout", "paint", "tags", "gestures", "wipe")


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
        Screen pixels of the window's height that the images leave for what must be in view with them.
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
        return {
            "address": visit().offer(self.key, self._answer),
            "name": self.key,
            "subject": self.subject,
            "version": self.version,
            "headlines": [asdict(headline) for headline in self.scene.headlines],
            "notices": list(self.scene.notices),
            "legend": [*self.scene.legend, *keypoint_legend(self.scene.panes)],
            "wipe": self.scene.wipe,
            "remark": self.scene.remark,
            "footnote": self.footnote,
            "click": self.click_hint or None,
            "drag": self.drag_hint or None,
            "margin": self.margin,
            **self._zoomed(zooms_of(self.key, self.subject), screen),
        }

    def show(self) -> None:
        """Put the viewer on the page. A click or a drag on it is an event for the receiver that has its key."""
        _mount(key=self.key, data=self.data(Screen()))

    def _zoomed(self, zooms: Zooms, screen: Screen) -> dict[str, Any]:
        return {"zooms": zooms, "panes": panes_payload(self.scene.panes, zooms, screen)}

    def _answer(self, message: Mapping[str, Any]) -> dict[str, Any]:
        if "zooms" not in message:
            pane, after = self.scene.panes if self.scene.wipe else (self.scene.panes[message["pane"]], None)
            return {"text": reading(pane, message["x"], message["y"], message.get("reach", 1), after)}
        if message.get("subject", self.subject) != self.subject:  # The visitor has gone on to another sample meanwhile.
            return {}
        keep_zooms(self.key, message["zooms"])
        link = {"version": next_version(), "query": visit().query()}
        return self._zoomed(message["zooms"], Screen()) | {"version": self.version, "link": link}
