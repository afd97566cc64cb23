"""Asks what a table's four numbers mean, by showing each reading over one of the visitor's images."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from augscope.core.findings import counted
from augscope.drawing import palette
from augscope.drawing.flat import thumbnail
from augscope.drawing.scene import Outlines, Pane
from augscope.formats import FileDataset, Reading
from augscope.formats.gathering import Table
from augscope.formats.labels.conventions import to_xyxy
from augscope.formats.labels.label_sheet import BOX_FORMATS
from augscope.launch.served import UPLOADS
from augscope.ui.session import own_files
from augscope.ui.session.edits import Edits
from augscope.ui.session.library import VisitorDataset
from augscope.ui.session.own_files import ASKED
from augscope.ui.session.visit import visit
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.text import guarded, plain

_READINGS = [Reading(each, normalized) for normalized in (False, True) for each in BOX_FORMATS]


def ask_about_table() -> None:
    """Show the open question, if there is one."""
    uploads = visit().uploads
    tables = {table.name: table for _, account in uploads.accounts for table in account.tables}
    asked = [tables[name] for name in ASKED.value if name in tables]
    if not asked or uploads.dataset is None:
        return
    table = asked[0]
    with st.container(border=True), guarded():
        with st.container(horizontal=True, vertical_alignment="center"):
            why = " does not say what its four numbers mean" if table.fitting else ""
            st.markdown(f"**Which boxes are right?** {plain(table.name)}{why}.")
            st.space("stretch")
            alike = len(asked) > 1 and st.checkbox(f"The same for {counted(len(asked) - 1, 'other table')}")
            answered = [each.name for each in asked] if alike else [table.name]
            st.button("Leave it out", on_click=_answer, args=(answered, None))
            st.button("Cancel", key="cancel question", on_click=ASKED.reset, help="Change nothing for now.")
        readings = table.fitting or _READINGS
        cells = [(_picture(uploads.dataset, table, reading), str(reading)) for reading in readings]
        clicked = gallery("readings", cells, columns=6 if len(cells) > 3 else 4)
        if clicked is not None:
            _answer(answered, readings[clicked])
            st.rerun()


def _answer(names: Sequence[str], reading: Reading | None) -> None:
    ASKED.set([name for name in ASKED.value if name not in names])
    own_files.settle(names, reading)


def _picture(dataset: FileDataset, table: Table, reading: Reading) -> str:
    sample = VisitorDataset(UPLOADS, dataset, Edits()).read(table.sample).frame(0)
    boxes = to_xyxy(table.numbers, reading.box_format) * (sample.size[::-1] * 2 if reading.normalized else 1)
    return thumbnail(Pane("", sample.image, [Outlines(boxes, palette.YELLOW, "bold")]), 420, 280)
