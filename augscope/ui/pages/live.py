"""The shape of every page but the home page: an image that follows its controls, and tabs under it.

A moving slider redraws only the image, through `channel`. The tabs follow once it has come to rest, and only while
they are in view.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import streamlit as st

from augscope.core.settings import Settings
from augscope.drawing.layers import object_outlines, pane_of
from augscope.drawing.scene import Scene
from augscope.recipe import Recipe
from augscope.ui.runtime.components import component, next_version, nothing
from augscope.ui.session import library
from augscope.ui.session.compute import ComputedDraw, traced
from augscope.ui.session.jobs import foreground
from augscope.ui.session.library import VIEW_POSITION, Selection
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.visit import Shown, visit
from augscope.ui.viewer.component import Click, Drag, Viewer
from augscope.ui.viewer.payload import Screen
from augscope.ui.widgets import chrome
from augscope.ui.widgets.controls import controls, panel_data, save
from augscope.ui.widgets.downloads import Download, download_menu
from augscope.ui.widgets.edited import edits_summary, with_edits_marked
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.link import link_data, write_link
from augscope.ui.widgets.text import USER_ERRORS, guarded
from augscope_ops.compiling import NotCompiled, on_compile, refuse

Tab = Callable[[ComputedDraw], None]

_mount_watcher = component("watcher")


class OpenTab(Settings):
    """The label of the open tab, unless that is the first."""

    open: str | None = None


TAB = Stored("tab", OpenTab(), undoable=False, lasting=False)


class LivePage:
    """A page about the chosen sample. It holds no state of its own: all that is in `Stored` settings."""

    title: ClassVar[str]

    def work(self, chosen: Selection) -> ComputedDraw:
        """Compute the draw in view."""
        raise NotImplementedError

    def scene(self, work: ComputedDraw) -> Scene:
        """Describe the image of a draw."""
        raise NotImplementedError

    def sections(self, chosen: Selection) -> list[Section]:
        """Return the controls that depend on the sample."""
        raise NotImplementedError

    def common_sections(self) -> list[Section]:
        """Return the controls that follow those."""
        return []

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        """Say what a click does and what a drag does; an empty text where it does nothing."""
        return "", ""

    def clicked(self, work: ComputedDraw, click: Click) -> None:
        """Act on a click."""

    def dragged(self, work: ComputedDraw, drag: Drag) -> None:
        """Act on a rectangle."""

    def above_controls(self) -> None:
        """Show any widgets of Streamlit's own over the controls."""

    def below_controls(self) -> None:
        """Show any under them."""

    def tabs(self) -> Mapping[str, Tab]:
        """Return the tabs, by label. Only the open one computes anything."""
        return {}

    def mending_tabs(self) -> Collection[str]:
        """Return the labels of the tabs that edit the setting. They open even when it fails, on the bare sample."""
        return ()

    def downloads(self, work: ComputedDraw) -> Mapping[str, Download]:
        """Return what Save offers beside the draw in view, by label."""
        return {}

    def show(self) -> None:
        """Draw the whole page."""
        chrome.begin(self.title)
        chrome.toolbar(self.title, partial(download_menu, self.downloads))
        pending = st.container()
        picture, side = columns()
        with side:
            self.above_controls()
            panel = st.container()
            self.below_controls()
            edits_summary()
        with picture:
            _picture(self, panel)
        with pending:
            chrome.messages()
        if tabs := self.tabs():
            with st.container(key="tabs-area"):
                _tabs(self, tabs)


def _computed(page: LivePage, version: int) -> tuple[ComputedDraw, Viewer]:
    chosen = library.chosen()
    work = page.work(chosen)
    scene = with_edits_marked(page.scene(work), work)
    scene = replace(scene, notices=[*scene.notices, *work.trace.notices, *work.device.notices])
    visit().shown = Shown(work, scene)
    footnote = work.footnote if work.trace.stages else ""
    return work, Viewer("viewer", scene, chosen.subject, version, *page.hints(work), footnote)


def _bare() -> ComputedDraw:
    chosen = library.chosen()
    return traced(chosen, Recipe(), chosen.flat, 0)


def _sections(page: LivePage) -> list[Section]:
    return [*page.sections(library.chosen()), *page.common_sections()]


@st.fragment
def _picture(page: LivePage, panel: Any) -> None:
    sections, version, shown = page.common_sections(), next_version(), False
    with st.container(), foreground():
        with guarded():
            sections = _sections(page)
            work, viewer = _computed(page, version)
            shown = True
            viewer.show(partial(page.clicked, work), partial(page.dragged, work))
        if not shown:
            visit().shown = None
            with suppress(*USER_ERRORS):  # A sample that cannot be read has been reported just above.
                work = _bare()
                pane = pane_of("The sample, unchanged", work.sample, object_outlines(work.sample))
                Viewer("viewer", Scene([pane]), work.chosen.subject, version).show()
    with panel:
        address = visit().offer(page.title, partial(_edited, page, shown))
        controls("controls", sections, version=version, address=address)
    write_link()


def _edited(page: LivePage, shown: bool, message: Mapping[str, Any]) -> dict[str, Any]:
    """Answer an edit with the new image, or with nothing where the page has to run: to show any message."""
    try:
        with foreground(), on_compile(refuse):
            error, version = save(_sections(page), message["changes"]), next_version()
            if not shown:
                return {}
            panel, viewer = panel_data(_sections(page), version, error), _computed(page, version)[1]
            return {"panel": panel, "viewer": viewer.data(Screen(**message.get("screen", {}))), "link": link_data()}
    except (*USER_ERRORS, NotCompiled):
        return {}


@st.fragment
def _tabs(page: LivePage, contents: Mapping[str, Tab]) -> None:
    _mount_watcher(key="watcher", data={"run": next_version()}, on_stale_change=nothing)
    shown = visit().shown
    visit().pause()
    key, labels = f"{page.title} tab", list(contents)
    if key not in st.session_state and TAB.value.open in labels:
        st.session_state[key] = TAB.value.open
    opened = st.tabs(labels, key=key, on_change="rerun")
    for tab, (label, show) in zip(opened, contents.items(), strict=True):
        if not tab.open:
            continue
        TAB.restore(OpenTab(open=None if label == labels[0] else label))
        with tab, guarded():
            if shown:
                show(shown.work)
            elif label in page.mending_tabs():
                show(_bare())
            else:
                where = "".join(f", or under {each}" for each in page.mending_tabs())
                st.caption(
                    f"There is nothing to show until the error above is mended. Use Undo or the controls{where}."
                )
    write_link("address")


def follow_controls(show: Callable[[], None]) -> None:
    """Show something that follows the controls as the tabs do, on a page that has none."""
    with st.container(key="tabs-area"):
        _following(show)


@st.fragment
def _following(show: Callable[[], None]) -> None:
    _mount_watcher(key="watcher", data={"run": next_version()}, on_stale_change=nothing)
    with st.container(key="following"), guarded():
        show()


def frame_sections(chosen: Selection) -> list[Section]:
    """Return the frame slider of a clip or a volume; nothing for an image."""
    if chosen.all_frames.kind == "image":
        return []
    tweak = {
        "usual": (0, len(chosen.all_frames.image) - 1),
        "label": "Frame" if chosen.all_frames.kind == "clip" else "Slice",
    }
    return [
        Section(
            VIEW_POSITION.name,
            VIEW_POSITION.value.but(frame=chosen.frame),
            library.show_frame,
            ["frame"],
            {"frame": tweak},
        )
    ]


def draw_again_button() -> None:
    """Show the button that moves on to the next draw."""
    st.button(
        "Draw again",
        icon=":material/casino:",
        type="primary",
        on_click=lambda: library.VIEW_POSITION.update(draw=VIEW_POSITION.value.draw + 1),
        help="Make the random choices anew. Moving a slider never does.",
        width="stretch",
    )
