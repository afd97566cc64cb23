"""The pickers of set, split and sample, and the filters that narrow the samples on every page."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from augscope.core.findings import counted
from augscope.core.sample import SPLITS
from augscope.formats import FileDataset
from augscope.ui.session import library
from augscope.ui.session.library import FILTER, PART, SAMPLES, Filter, Selection, VisitorDataset
from augscope.ui.session.stored import Stored
from augscope.ui.session.survey import Survey
from augscope.ui.session.visit import visit
from augscope.ui.widgets import classes
from augscope.ui.widgets.findings import title_of
from augscope.ui.widgets.text import ending, plain

_LISTED = 100
"""Samples listed on each side of the chosen one. Any other is reached by typing part of its name."""

_LONGEST_NAME = 26
_ANY = ""


def pick(key: str, label: str, options: Sequence[Any], now: Any, act: Callable[[Any], None], **look: Any) -> None:
    """Show a select box whose value is kept elsewhere, and call `act` with what the visitor picks.

    Each value gets a widget of its own. If one widget were given new values, a run that is cut short would leave the
    browser with the old one, which would then come back as the visitor's choice. A pick among data that
    is no longer in view is ignored.
    """
    data = visit().data
    own = f"{key} {hash((data, now))}"

    def picked() -> None:
        if visit().data == data and st.session_state[own] != now:
            act(st.session_state[own])

    look.setdefault("label_visibility", "collapsed")
    with st.container(key=key, width=look.pop("width", "stretch")):
        st.selectbox(
            label,
            options,
            options.index(now) if now in options else None,
            key=own,
            on_change=picked,
            **look,
        )


def set_picker() -> None:
    """Show the picker of the dataset."""
    name, captions = library.chosen().visitor_dataset.name, library.set_captions()
    pick("set", "Dataset", list(captions), name, library.choose, format_func=captions.get, width=150)


def sample_picker() -> None:
    """Show the pickers, the arrows that go from sample to sample, and the filters."""
    set_picker()
    chosen = library.chosen()
    visitor_dataset, offered = chosen.visitor_dataset, passing(chosen.visitor_dataset, FILTER.value)
    if splits := [split for split in SPLITS if split in visitor_dataset.members]:
        names = {"all": "All splits"}
        pick(
            "split",
            "Split",
            ["all", *splits],
            visitor_dataset.split or "all",
            lambda split: _narrow(PART, split=split),
            format_func=lambda split: names.get(split, split),
            width=105,
        )
    _sample_box(chosen, offered)
    before, after = np.searchsorted(offered, [chosen.index, chosen.index + 1])
    for label, icon, place in (
        ("Previous sample", "chevron_left", before - 1),
        ("Next sample", "chevron_right", after),
    ):
        index = offered[place % len(offered)] if len(offered) else chosen.index
        st.button(
            "",
            key=label,
            icon=f":material/{icon}:",
            help=label,
            on_click=library.choose,
            args=(visitor_dataset.name, visitor_dataset.names[index]),
            disabled=bool(index == chosen.index),
        )
    if len(visitor_dataset) > 1:
        words = plain(ending(_filter_words(visitor_dataset.files), 12))
        menu = st.popover(
            words, icon=":material/filter_alt:", help="Filter the samples", key="filters", on_change="rerun"
        )
        if menu.open:
            with menu:
                filter_boxes("filter", visitor_dataset.files, label_visibility="visible")
                st.caption(f"{counted(len(offered), 'sample')} in the picker, for the arrows and in the gallery.")


def _sample_box(chosen: Selection, offered: NDArray[np.intp]) -> None:
    visitor_dataset, at = chosen.visitor_dataset, int(np.searchsorted(offered, chosen.index))
    listed = [
        visitor_dataset.names[index]
        for index in np.union1d(offered[max(0, at - _LISTED) : at + _LISTED], [chosen.index])
    ]
    labels = short_names(listed)

    def picked(typed: str | None) -> None:
        fitting = (name for name in visitor_dataset.names if (typed or "").lower() in name.lower())
        if found := typed if typed in visitor_dataset.positions else next(fitting, None):
            library.choose(visitor_dataset.name, found)
        else:
            visit().notices.append(f"No sample's name contains {typed}.")

    hidden = len(listed) < len(offered) or list(labels) != list(labels.values())
    look = {"format_func": lambda name: labels.get(name, name), "accept_new_options": hidden}
    pick("sample", "Sample", listed, chosen.name, picked, width=245, **look)


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Shorten names to their ends, and where those are alike, to the place where they differ."""
    alike = defaultdict(list)
    for name in names:
        alike[ending(name, _LONGEST_NAME)].append(name)
    labels: dict[str, str] = {}
    for end, group in alike.items():
        start = max(0, len(os.path.commonprefix(group)) - 3)  # noqa: RUF071
        parts = [f"{'…' * bool(start)}{name[start : start + 11]}{ending(name, 14)}" for name in group]
        labels |= dict(zip(group, [end] if len(group) == 1 else parts, strict=True))
    times = Counter(labels.values())
    return {name: labels[name] if times[labels[name]] == 1 else name for name in names}


def filter_boxes(key: str, files: FileDataset, **look: Any) -> None:
    """Show the select boxes of the class and the finding that samples must have."""
    classes.read_mask_classes(key, files)
    names, now = classes.class_names(files), FILTER.value
    boxes: list[tuple[str, str, list[Any], Callable[[Any], str]]] = [
        ("label", "Class", sorted(names, key=names.__getitem__), names.__getitem__),
        ("finding", "Finding", Survey.of(files).kinds_with_samples(), title_of),
    ]
    for field, label, options, caption in boxes:
        pick(
            f"{key} {field}",
            label,
            [_ANY, *options],
            _ANY if getattr(now, field) is None else getattr(now, field),
            partial(_filter_by, field),
            format_func=lambda value, label=label, caption=caption: (
                f"Any {label.lower()}" if value == _ANY else caption(value)
            ),
            **look,
        )


def filter_by_finding(kind: str) -> None:
    """Offer only the samples that have a finding of that kind."""
    _narrow(FILTER, finding=kind, label=None)


def _filter_by(field: str, value: Any) -> None:
    _narrow(FILTER, **{field: None if value == _ANY else value})


def _narrow(stored: Stored[Any], **changes: Any) -> None:
    """Change the split or a filter, and go to the first sample that passes unless the present one does."""
    stored.update(**changes)
    chosen = library.chosen()
    offered = passing(chosen.visitor_dataset, FILTER.value)
    if len(offered) and chosen.index not in offered:
        library.choose(chosen.visitor_dataset.name, chosen.visitor_dataset.names[offered[0]])


def _filter_words(files: FileDataset) -> str:
    label, finding = FILTER.value.label, FILTER.value.finding
    words = [classes.class_names(files).get(label, str(label))] if label is not None else []
    return ", ".join(words + ([title_of(finding)] if finding else []))


def passing(visitor_dataset: VisitorDataset, wanted: Filter) -> NDArray[np.intp]:
    """Return the samples of the chosen split that have a class, as a box, a detection or as a whole, and a finding."""
    files = visitor_dataset.files
    indices = SAMPLES.get(
        ("split", visitor_dataset.split), lambda: np.array(visitor_dataset.indices, np.intp), owner=files
    )
    if wanted.label is not None:
        indices = indices[classes.having(files, wanted.label)[indices]]
    if wanted.finding is not None:
        found = {finding.sample for finding in Survey.of(files).by_kind.get(wanted.finding, ())}
        indices = indices[
            np.isin(indices, [files.positions[name] for name in found if name and name in files.positions])
        ]
    return indices
