"""Choices among what is on offer for the present recipe and set. Links hold them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import streamlit as st

from augscope.statistics import Figure, Statistics
from augscope.ui.session.stored import Stored


def select(stored: Stored[Any], field: str, label: str, captions: Mapping[Any, str], usual: int = 0) -> Any:
    """Let the visitor choose one of some captioned values for a field. If theirs is not on offer, take the `usual`."""
    options, kept = list(captions), getattr(stored.value, field)
    by_caption = {caption: option for option, caption in captions.items()}
    now, key = kept if kept in captions else options[usual], f"{stored.name} {field} {hash(tuple(by_caption))}"
    st.session_state[key] = captions[now]
    st.selectbox(
        label, list(by_caption), key=key, on_change=lambda: stored.update(**{field: by_caption[st.session_state[key]]})
    )
    return now


def select_class(
    stored: Stored[Any], field: str, label: str, found: Iterable[Statistics], figures: Iterable[Figure]
) -> str | None:
    """Let the visitor choose a class for which one of some figures has a value. None stands for all."""
    kinds = {figure.row[0]: figure.key for figure in figures if figure.has_classes}
    names = sorted({name for each in found for key in kinds.values() for name in each.classes(key)}, key=str.casefold)
    return select(stored, field, label, {None: "All classes"} | {name: name for name in names}) if names else None


def for_class(figure: Figure, name: str | None) -> Figure:
    """Return a figure for one class, or as it is if there is no class or it has no value by class."""
    return figure.of_class(name) if name is not None and figure.has_classes else figure
