"""The shape of every page but the home page: an image that follows its controls, and tabs under it.

`picture_after` is the one way from the visit and its events to the image. A moving slider's events come by the
channel, which redraws nothing else, and all others with a rerun. The tabs follow once the slider has come to rest, and
only while they are in view.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import streamlit as st

from augscope.core.settings import Settings
from augscope.drawing.layers import object_outlines, pane_of
from augscope.drawing.scene import Scene
from augscope.launch.first_start import hurrying
from augscope.recipe import Recipe
from augscope.ui.runtime.components import component, next_version, nothing
from augscope.ui.session import library
from augscope.ui.session.compute import ComputedDraw, traced
from augscope.ui.session.jobs import foreground
from augscope.ui.session.library import VIEW_POSITION, Selection
from augscope.ui.session.screen import ScreenDraw, on_screen, put_on_screen
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.visit import PageEvent, visit
from augscope.ui.viewer.component import Click, Drag, Viewer
from augscope.ui.viewer.payload import Screen
from augscope.ui.widgets import chrome
from augscope.ui.widgets.controls import panel_data, show_panel, take_edits
from augscope.ui.widgets.downloads import Download, download_menu
from augscope.ui.widgets.edited import edits_summary, with_edits_marked
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.link import link_data, write_link
from augscope.ui.widgets.text import USER_ERRORS, guarded, message_of, plain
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
    first_photo: ClassVar[str] = library.FIRST_PHOTO
    """The sample photo on which the page's effect is plain. It is shown until the visitor chooses a sample."""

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

    def all_sections(self, chosen: Selection) -> list[Section]:
        """Return every control. Both the panel and its edits go by this."""
        return [*self.sections(chosen), *self.common_sections()]

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        """Say what a click does and what a drag does; an empty text where it does nothing."""
        return "", ""

    def clicked(self, work: ComputedDraw, click: Click) -> None:
        """Act on a click."""

    def dragged(self, work: ComputedDraw, drag: Drag) -> None:
        """Act on a rectangle."""

    def heading_controls(self) -> None:
        """Show what comes first in the column of controls. The draw has been worked out by then."""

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
        library.start_on(self.first_photo)
        chrome.toolbar(self.title, partial(download_menu, self.downloads))
        pending = st.container()
        picture, side = columns()
        with side:
            heading = st.container()
            self.above_controls()
            panel = st.container()
            self.below_controls()
            edits_summary()
        with picture:
            _picture(self, panel)
        with heading:
            self.heading_controls()
        with pending:
            chrome.messages()
        if tabs := self.tabs():
            with st.container(key="tabs-area"):
                _tabs(self, tabs)


class PagePicture(NamedTuple):
    """What a page shows: its image, the data of its panel, and the error that stands in the way of its draw."""

    viewer: Viewer | None
    panel: dict[str, Any]
    error: BaseException | None


def picture_after(page: LivePage, events: Iterable[PageEvent] = (), *, may_compile: bool = True) -> PagePicture:
    """Act on the events that are new, and work out the image that follows. Nothing else changes the visit meanwhile.

    A rerun's events have been delivered by the time that it starts. Unless it `may_compile`, it raises `NotCompiled`.
    """
    state = visit()
    with state.lock, foreground(), hurrying():
        state.receive(events)
        version, error = next_version(), None
        viewer: Viewer | None
        with nullcontext() if may_compile else on_compile(refuse):
            sections = _sections(page)
            try:
                shown, viewer = _drawn(page, version)
            except USER_ERRORS as raised:
                shown, viewer, error = None, _bare_viewer(version), raised
        put_on_screen(shown, partial(picture_after, page))
        return PagePicture(viewer, panel_data(page.title, sections, version), error)


def _drawn(page: LivePage, version: int) -> tuple[ScreenDraw, Viewer]:
    chosen = library.chosen()
    work = page.work(chosen)
    scene = with_edits_marked(page.scene(work), work)
    scene = replace(scene, notices=[*scene.notices, *work.trace.notices, *work.device.notices])
    footnote = work.footnote if work.trace.stages else ""
    return ScreenDraw(work, scene), Viewer("viewer", scene, chosen.subject, version, *page.hints(work), footnote)


def _bare() -> ComputedDraw:
    chosen = library.chosen()
    return traced(chosen, Recipe(), chosen.flat, 0)


def _bare_viewer(version: int) -> Viewer | None:
    try:
        work = _bare()
    except USER_ERRORS:  # The draw's own error says that the sample cannot be read.
        return None
    pane = pane_of("The sample, unchanged", work.sample, object_outlines(work.sample))
    return Viewer("viewer", Scene([pane]), work.chosen.subject, version)


def _sections(page: LivePage) -> list[Section]:
    try:
        return page.all_sections(library.chosen())
    except USER_ERRORS:  # The draw meets the same error, and shows it.
        return page.common_sections()


def _gestured(page: LivePage, event: PageEvent) -> None:
    """Act on a click or a drag, unless the image that it was made on is gone."""
    shown = on_screen()
    if shown is None or event["subject"] != shown.work.chosen.subject or event["pane"] >= len(shown.scene.panes):
        return
    try:
        if "xyxy" in event:
            page.dragged(shown.work, Drag(event["pane"], tuple(event["xyxy"])))
        else:
            page.clicked(shown.work, Click(event["pane"], event["x"], event["y"], event.get("reach", 1.0)))
    except USER_ERRORS as error:
        visit().errors.append(message_of(error))


@st.fragment
def _picture(page: LivePage, panel: Any) -> None:
    state, picture = visit(), picture_after(page)
    with st.container():
        if picture.error:
            st.error(plain(message_of(picture.error)), icon=":material/error:")
        if picture.viewer:
            with guarded():
                picture.viewer.show()
    take_edits(page.title, partial(_sections, page))
    state.receivers["viewer"] = partial(_gestured, page)
    address = state.offer(page.title, partial(_answer, page, picture.error is not None))
    with panel:
        show_panel("controls", picture.panel | {"address": address})
    write_link()


def _answer(page: LivePage, shows_error: bool, message: Mapping[str, Any]) -> dict[str, Any]:
    """Answer the channel with the new image, or with nothing where the page has to run: to show or remove a message."""
    with suppress(*USER_ERRORS, NotCompiled), visit().lock, foreground():
        picture = picture_after(page, message["events"], may_compile=False)
        if picture.viewer and not (picture.error or shows_error):
            viewer = picture.viewer.data(Screen(**message.get("screen", {})))
            return {"panel": picture.panel, "viewer": viewer, "link": link_data()}
    return {}


def _watch_controls(key: str) -> None:
    _mount_watcher(key=f"watcher {key}", data={"received": visit().received}, on_posted_change=nothing)


@st.fragment
def _tabs(page: LivePage, contents: Mapping[str, Tab]) -> None:
    _watch_controls("tabs")
    shown = on_screen()
    visit().pause()
    key, labels = f"{page.title} tab", list(contents)
    if key not in st.session_state and TAB.value.open in labels:
        st.session_state[key] = TAB.value.open
    opened = st.tabs(labels, key=key, on_change="rerun")
    for tab, (label, show) in zip(opened, contents.items(), strict=True):
        if not tab.open:
            continue
        TAB.restore(OpenTab(open=None if label == labels[0] else label))
        with tab, guarded(), hurrying():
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


def follow_controls(show: Callable[[], None], key: str = "below") -> None:
    """Show something that follows the controls as the tabs do. `key` tells such parts of one page apart."""
    with st.container(key=f"tabs-area-{key}"):
        _following(show, key)


@st.fragment
def _following(show: Callable[[], None], key: str) -> None:
    _watch_controls(key)
    with st.container(key=f"following-{key}"), guarded():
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
