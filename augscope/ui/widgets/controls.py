"""Controls that are derived from declared parameters, and that answer while they are dragged."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from augscope.core.errors import RecipeError
from augscope.core.parameters import Bounded, Choice, Flag, Interval, Kind, Number, Size, parameters
from augscope.ui.runtime.components import component, next_version
from augscope.ui.session.stored import Position, Section
from augscope.ui.session.visit import visit
from augscope.ui.widgets.text import in_labels

_mount = component("controls", "fields")


def controls(key: str, sections: Sequence[Section], *, version: int = 0, address: Any = None) -> None:
    """Show a panel of controls.

    Call it after the work that depends on it, into a container made earlier: the browser holds back the next value
    until the panel comes back, so a drag never queues up more than the server can do. With a channel's `address`,
    edits go there instead of running the page, and mark its tabs as out of date.
    """

    def edited() -> None:
        st.session_state[f"{key} error"] = save(sections, (st.session_state[key].get("edit") or {}).get("changes", {}))

    data = panel_data(sections, version or next_version(), st.session_state.pop(f"{key} error", ""))
    done = ((st.session_state.get(key) or {}).get("edit") or {}).get("id")
    _mount(key=key, data=data | {"done": done, "address": address}, on_edit_change=edited)


def save(sections: Sequence[Section], changes: Mapping[str, Mapping[str, Any]]) -> str:
    """Carry out an edit, which has the changed fields by section. Return why a part of it was refused, if one was."""
    refused = ""
    for section in sections:
        # Settings may be shown in several sections, each with some of their fields.
        others = {name for other in sections if other.name == section.name for name in other.fields or ()}
        others -= set(section.fields or ())
        try:
            if own := {name: value for name, value in changes.get(section.name, {}).items() if name not in others}:
                section.save(**own)
        except RecipeError as error:
            refused = in_labels(str(error), type(section.settings))
    visit().history.close(moving=True)
    return refused


def panel_data(sections: Sequence[Section], version: int, error: str) -> dict[str, Any]:
    """Return what a panel's script shows."""
    return {"fields": [each for section in sections for each in _fields(section)], "version": version, "error": error}


def _fields(section: Section) -> list[dict[str, Any]]:
    kinds, values = parameters(type(section.settings)), dict(section.settings)
    described = []
    for name in kinds if section.fields is None else section.fields:
        kind = replace(kinds[name], **section.tweaks[name]) if name in section.tweaks else kinds[name]
        if kind.applies(values) and (control := _control(kind)):
            common = {"label": kind.label, "help": kind.help, "unset": kind.unset, "main": kind.main}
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
