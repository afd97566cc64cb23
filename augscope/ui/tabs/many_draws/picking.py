"""Choices among what is on offer for the present recipe and set. Links hold them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import streamlit as st

from augscope.statistics import Metric, Statistics
from augscope.ui.session.stored import Stored
from augscope.ui.widgets.text import plain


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
    stored: Stored[Any], field: str, label: str, found: Iterable[Statistics], metrics: Iterable[Metric]
) -> str | None:
    """Let the visitor choose a class for which one of some metrics has a value. None stands for all."""
    kinds = {metric.sums.table: metric.key for metric in metrics}
    names = sorted({name for each in found for key in kinds.values() for name in each.classes(key)}, key=str.casefold)
    return select(stored, field, label, {None: "All classes"} | {name: name for name in names}) if names else None


def say_class(name: str | None) -> None:
    """Say which class the rest of a view is about."""
    if name is not None:
        st.markdown(f"**Class:** {plain(name)}")
