"""The draw that is on the screen, for the tabs and the downloads, which run at other times than the image."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from augscope.drawing.scene import Scene
from augscope.ui.session.compute import LAST_DRAW, ComputedDraw
from augscope.ui.session.visit import Local, visit


class ScreenDraw(NamedTuple):
    """A draw, and its image."""

    work: ComputedDraw
    scene: Scene


class _ScreenState(NamedTuple):
    shown: ScreenDraw | None
    moment: Hashable
    redraw: Callable[[], object]


_SCREEN: Local[_ScreenState | None] = Local(lambda: None)


def _moment() -> Hashable:
    state = visit()
    return state.received, state.data, state.sample_name


def put_on_screen(shown: ScreenDraw | None, redraw: Callable[[], object]) -> None:
    """Record what the page shows, or with None that its draw has failed. `redraw` works it out and records it anew."""
    _SCREEN.set(_ScreenState(shown, _moment(), redraw))
    LAST_DRAW.set(shown and shown.work)
    visit().shown = shown


def on_screen() -> ScreenDraw | None:
    """Return what the page shows. After an event or an upload that it has yet to follow, that is worked out first."""
    with visit().lock:
        screen = _SCREEN.value
        if screen and screen.moment != _moment():
            screen.redraw()
            screen = _SCREEN.value
        return screen.shown if screen else None


def clear_screen() -> None:
    """Let go of the draw, whose data is gone."""
    _SCREEN.reset()
    LAST_DRAW.reset()
