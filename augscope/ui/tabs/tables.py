"""The tabs in which boxes and paste regions are edited as tables."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from augscope.core.boxes import Boxes
from augscope.core.errors import RecipeError
from augscope.core.findings import some
from augscope.core.sample import Dataset
from augscope.steps import Region
from augscope.ui.session import edits
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.edits import Change, Which
from augscope.ui.session.visit import visit

_CORNERS = ["x1", "y1", "x2", "y2"]
_MOST_ROWS = 2000
_OWN = "this sample"
_PAIRS = {"in_anchor": ("from y", "from x"), "shape": ("height", "width"), "out_anchor": ("to y", "to x")}


def _editor(key: str, table: pd.DataFrame, save: Callable[[pd.DataFrame], None], **options: Any) -> None:
    """Show a table whose every change is saved at once. It then starts afresh from the saved state."""
    turn = st.session_state.get(f"{key} turn", 0)
    # A row is added only with the button under the table, so that it never starts out half empty.
    edited = st.data_editor(table, key=f"{key} {turn}", num_rows="delete", hide_index=True, **options)
    if not edited.equals(table):
        st.session_state[f"{key} turn"] = turn + 1
        try:
            save(edited)
        except RecipeError as error:
            visit().errors.append(f"That change was not made: {_in_columns(str(error))}")
        st.rerun()


def _in_columns(text: str) -> str:
    """Call a region's fields what the table calls them."""
    for field, columns in _PAIRS.items():
        text = text.replace(f": {field} ", f": {' and '.join(columns)} ")
    return text.replace("regions, number", "region")


def _source_words(source: int | str) -> str:
    if isinstance(source, str):
        return source
    return f"partner {source}" if source else _OWN


def _source_of(typed: str, dataset: Dataset, listed: Collection[str]) -> int | str:
    """Read a region's source: a partner's number, or the one sample whose name holds what was typed."""
    if typed.lower() in ("", _OWN):
        return 0
    if (number := typed.lower().removeprefix("partner").strip()).isdecimal():
        return int(number)
    if typed in dataset.positions or typed in listed:
        return typed
    found = [name for name in dataset.names if typed.lower() in name.lower()]
    if len(found) != 1:
        which = f"{some(found)} all fit" if found else "no sample of this dataset has that in its name"
        raise RecipeError(f"the source {typed!r} must be a partner or one sample's name, but {which}.")
    return found[0]


def boxes_tab(which: Which) -> Callable[[ComputedDraw], None]:
    """Return the tab for a sample's labelled boxes or for its detections."""

    def show(work: ComputedDraw) -> None:
        sample, subject = work.sample, work.chosen.subject
        boxes: Boxes = getattr(sample, which)
        change = edits.change_of(subject, which)
        labels = sorted({*sample.classes, *boxes.labels.tolist()})
        names = {
            f"{sample.class_name(label)} ({label})" if label in sample.classes else str(label): label
            for label in labels
        }
        captions = {label: name for name, label in names.items()}
        rows = np.sort(np.argsort(-boxes.scores, kind="stable")[:_MOST_ROWS])
        table = pd.DataFrame(boxes.xyxy[rows], columns=_CORNERS, index=rows)
        table.insert(0, "class", pd.Series([captions[label] for label in boxes.labels[rows]], rows, dtype="str"))
        if which == "detections":
            table["score"] = boxes.scores[rows].astype(np.float64)

        def save(edited: pd.DataFrame) -> None:
            before = table.loc[edited.index]
            altered = edited[(edited.ne(before) & ~(edited.isna() & before.isna())).any(axis=1)]
            if altered.isna().any(axis=None):
                raise RecipeError(f"{altered.columns[altered.isna().any()][0]} must not be empty.")
            new = {
                at: (*row[_CORNERS], names[row["class"]], row.get("score", boxes.scores[at]))
                for at, row in altered.iterrows()
            }
            gone = set(table.index.difference(edited.index))
            edits.set_change(subject, which, change.replacing(gone, new, len(boxes)))

        st.caption(
            "Corners are in pixels. Select rows by their left edge to delete them. Your files are never changed."
            + (f" These are the {_MOST_ROWS:,} best of {len(boxes):,}." if len(boxes) > _MOST_ROWS else "")
        )
        columns = {"class": st.column_config.SelectboxColumn(options=list(names), required=True)}
        _editor(f"{which} table", table, save, column_config=columns)
        height, width = sample.size
        with st.container(horizontal=True):
            if st.button("Add a box", icon=":material/add:"):
                corners = width // 4, height // 4, width * 3 // 4, height * 3 // 4
                edits.add_box(subject, which, corners, labels[0] if labels else 0, 0.9)
                st.rerun()
            if st.button("Discard this sample's edits", icon=":material/ink_eraser:", disabled=change == Change()):
                edits.set_change(subject, which, Change())
                st.rerun()

    return show


def regions_table(key: str, dataset: Dataset, regions: tuple[Region, ...], save: Callable[[list[Any]], None]) -> None:
    """Show a paste step's regions as a table. `save` takes the new list, and may raise a RecipeError."""
    table = pd.DataFrame({"source": pd.Series([_source_words(region.source) for region in regions], dtype="str")})
    table.insert(0, "region", range(1, len(regions) + 1))
    for field, columns in _PAIRS.items():
        table[list(columns)] = np.array([getattr(region, field) or (np.nan,) * 2 for region in regions]).reshape(-1, 2)
    table["relative"] = pd.Series([region.relative for region in regions], dtype=bool)

    def region_of(row: Any) -> dict[str, Any]:
        typed = row["source"].strip() if isinstance(row["source"], str) else ""
        source = _source_of(typed, dataset, set(table["source"]))
        pairs = {field: row[list(columns)].astype(float) for field, columns in _PAIRS.items()}
        # One extent alone stands for both, so that they can be typed one after the other.
        given = {field: pair.ffill().bfill().tolist() for field, pair in pairs.items() if pair.notna().any()}
        return {"source": source, "relative": bool(row["relative"]), **given}

    st.caption(
        f"Regions are pasted from the top down. A source is “{_OWN}”, a random one such as “partner 1”, or a "
        "sample's name. With no height and width, a region takes the rest of its source."
    )
    columns_help = {
        "region": st.column_config.NumberColumn(disabled=True),
        "relative": st.column_config.CheckboxColumn(help="Shares from 0 to 1 instead of pixels."),
    }
    _editor(
        key, table, lambda edited: save([region_of(row) for _, row in edited.iterrows()]), column_config=columns_help
    )
    if st.button("Add a region", key=f"{key} add", icon=":material/add:"):
        save([*regions, Region(source=1, shape=(64, 64))])
        st.rerun()
