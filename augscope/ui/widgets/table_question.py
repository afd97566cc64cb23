"""Asks what an upload is, where its files do not say: a table's four numbers, or a true or a predicted mask."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from augscope.core.findings import counted, some
from augscope.drawing import palette
from augscope.drawing.flat import thumbnail
from augscope.drawing.scene import Outlines, Pane
from augscope.formats import FileDataset, Reading
from augscope.formats.labels.conventions import to_xyxy
from augscope.formats.labels.label_sheet import BOX_FORMATS
from augscope.formats.pairing.tables import TableQuestion
from augscope.launch.served import UPLOADS
from augscope.ui.session import own_files
from augscope.ui.session.edits import Edits
from augscope.ui.session.library import VisitorDataset
from augscope.ui.session.own_files import ASKED
from augscope.ui.session.upload import UploadRole
from augscope.ui.session.visit import visit
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.text import guarded, plain

_READINGS = [Reading(each, normalized) for normalized in (False, True) for each in BOX_FORMATS]


def ask_about_table() -> None:
    """Show the open questions, if there are any."""
    _ask_about_masks()
    _ask_about_table()


def _ask_about_masks() -> None:
    undecided = [upload for upload in visit().uploads.value if upload.purpose == "undecided"]
    if not undecided:
        return
    names = plain(some([upload.name for upload in undecided]))
    are_own = all(upload.target is None for upload in undecided)
    answers: dict[str, UploadRole] = {"Prediction": "prediction"}
    answers |= {"True mask": "mask", "Image": "image"} if are_own else {"One of my own files": "auto"}
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(f"**Prediction or true mask?** {names} could be either, and is not used until you say.")
        st.space("stretch")
        for label, role in answers.items():
            st.button(label, key=f"undecided {role}", on_click=own_files.read_as, args=(undecided, role))
        st.button("Remove", key="undecided remove", on_click=own_files.remove, args=tuple(undecided))


def _ask_about_table() -> None:
    """Draw each reading of the table's numbers over one of the visitor's images."""
    uploads = visit().uploads
    tables = {table.name: table for _, account in uploads.accounts for table in account.tables.values()}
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


def _picture(dataset: FileDataset, table: TableQuestion, reading: Reading) -> str:
    sample = VisitorDataset(UPLOADS, dataset, Edits()).read(table.sample).frame(0)
    boxes = to_xyxy(table.numbers, reading.box_format) * (sample.size[::-1] * 2 if reading.normalized else 1)
    return thumbnail(Pane("", sample.image, [Outlines(boxes, palette.YELLOW, "bold")]), 420, 280)
