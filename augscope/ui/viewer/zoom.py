"""How the panes of each viewer are zoomed. Links hold it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from augscope.core.settings import Settings
from augscope.ui.session.stored import Stored
from augscope.ui.session.visit import Local

Zooms = Mapping[str, Sequence[float]]
"""For each group of linked panes that is zoomed, the rectangle in view."""

_Edge = Annotated[float, Field(ge=-1e9, le=1e9)]


def _has_area(xyxy: tuple[float, ...]) -> tuple[float, ...]:
    if not (xyxy[0] < xyxy[2] and xyxy[1] < xyxy[3]):
        raise ValueError("must be x1, y1, x2, y2 of a rectangle")
    return xyxy


class Zoom(Settings):
    """The zooms of each viewer, by its key."""

    of: dict[str, dict[str, Annotated[tuple[_Edge, _Edge, _Edge, _Edge], AfterValidator(_has_area)]]] = {}  # noqa: RUF012


ZOOM = Stored("zoom", Zoom(), undoable=False, lasting=False)

_SUBJECT: Local[str | None] = Local(lambda: None)
"""What the zooms are of; None for a link's."""


def zooms_of(key: str, subject: str) -> Zooms:
    """Return a viewer's zooms. A new subject ends those of all viewers."""
    if _SUBJECT.value not in (None, subject):
        ZOOM.restore(ZOOM.initial)
    _SUBJECT.set(subject)
    return ZOOM.value.of.get(key, {})


def keep_zooms(key: str, zooms: Zooms) -> None:
    """Replace a viewer's zooms."""
    ZOOM.restore(Zoom(of={name: each for name, each in {**ZOOM.value.of, key: zooms}.items() if each}))
