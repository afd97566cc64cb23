"""Controls that are derived from declared parameters, and that answer while they are dragged."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from augscope.core.errors import RecipeError
from augscope.core.parameters import Bounded, Choice, Flag, Interval, Kind, Number, Size, parameters
from augscope.ui.runtime.components import component, next_version, nothing
from augscope.ui.session.stored import Position, Section
from augscope.ui.session.visit import Local, PageEvent, visit
from augscope.ui.widgets.text import in_labels

_mount = component("controls", "fields")

_REFUSALS: Local[dict[str, str]] = Local(dict)
"""Why a part of its last edit was refused, by the name of a panel that has yet to say so."""


def controls(key: str, sections: Sequence[Section]) -> None:
    """Show a panel of controls, whose edits run the page or the fragment that it is in.

    Call it after the work that depends on it, into a container made earlier: the browser holds back the next value
    until the panel comes back, so a drag never queues up more than the server can do.
    """
    take_edits(key, lambda: sections)
    show_panel(key, panel_data(key, sections, next_version()))


def take_edits(name: str, sections: Callable[[], Sequence[Section]]) -> None:
    """Carry out the edits of the panel of that name from now on. An edit has the changed fields by section."""

    def edited(event: PageEvent) -> None:
        _REFUSALS.value[name] = _save(sections(), event["changes"])

    visit().receivers[name] = edited


def show_panel(key: str, data: Mapping[str, Any]) -> None:
    """Show a panel. If its data has a channel's ``address``, edits go there, and mark the tabs as out of date."""
    _mount(key=key, data=data, on_posted_change=nothing)


def panel_data(name: str, sections: Sequence[Section], version: int) -> dict[str, Any]:
    """Return what a panel's script shows."""
    return {
        "name": name,
        "fields": [each for section in sections for each in _fields(section)],
        "version": version,
        "received": visit().received,
        "error": _REFUSALS.value.pop(name, ""),
    }


def _save(sections: Sequence[Section], changes: Mapping[str, Mapping[str, Any]]) -> str:
    """Return why a part of the edit was refused, if one was."""
    refused = ""
    for section in sections:
        # Settings may be shown in several sections, each with some of their fields.
        others = {name for other in sections if other.name == section.name for name in other.fields or ()}
        barred = (others - set(section.fields or ())) | set(section.locked)
        try:
            if own := {name: value for name, value in changes.get(section.name, {}).items() if name not in barred}:
                section.save(**own)
        except RecipeError as error:
            refused = in_labels(str(error), type(section.settings))
    return refused


def _fields(section: Section) -> list[dict[str, Any]]:
    kinds, values = parameters(type(section.settings)), dict(section.settings)
    described = []
    for name in kinds if section.fields is None else section.fields:
        kind = replace(kinds[name], **section.tweaks[name]) if name in section.tweaks else kinds[name]
        if kind.applies(values) and (control := _control(kind)):
            common = {"label": kind.label, "help": kind.help, "unset": kind.unset, "main": kind.main}
            common["locked"] = name in section.locked
            described.append({"section": section.name, "name": name, "value": values[name], **common, **control})
    return described


def _control(kind: Kind) -> dict[str, Any] | None:
    """What the script needs to build a kind's control; None for kinds that are edited elsewhere."""
    if isinstance(kind, Flag):
        return {"kind": "flag"}
    if isinstance(kind, Choice):
        return {"kind": "choice", "options": list(kind.options.items())}
    if not isinstance(kind, Bounded):
        return None
    slider = {"span": kind.span, "step": kind.step}
    if isinstance(kind, Position):
        return {"kind": "position", "pace": kind.pace, "loops": kind.loops, **slider}
    if isinstance(kind, Size):
        return {"kind": "size", "axes": 3 if kind.depth else 2, **slider}
    return {
        "kind": "number",
        "drawn": isinstance(kind, Number) and kind.drawn,
        "pair": isinstance(kind, Interval),
        **slider,
    }
