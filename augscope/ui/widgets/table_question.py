"""Asks what a table's four numbers mean, by showing each reading over one of the visitor's images."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import streamlit as st

from augscope.formats import Reading
from augscope.ui.session.uploads import Question
from augscope.ui.session.visit import Local, visit
from augscope.ui.viewer import palette
from augscope.ui.viewer.flat import thumbnail
from augscope.ui.viewer.scene import Outlines, Pane
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.text import guarded, plain
from augscope.ui.widgets.uploader import adopt

_READINGS: Local[tuple[Question | None, list[tuple[str, str]]]] = Local(lambda: (None, []))


def ask_about_table() -> None:
    """Show the open question, if there is one."""
    question = visit().question
    if question is None:
        return
    with st.container(border=True), guarded():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**Which boxes are right?** {plain(question.name)} does not say what its four numbers mean.")
            if st.button("Leave it out"):
                visit().question = None
                rest = question.uploads.without(question.name)
                if any(path.is_file() for path in Path(rest.folder.name).rglob("*")):
                    adopt(rest, [])
                st.rerun()
        if _READINGS.value[0] is not question:
            _READINGS.set((question, [(_picture(question, each), str(each)) for each in question.readings]))
        clicked = gallery("readings", _READINGS.value[1], columns=3)
        if clicked is not None:
            adopt(question.uploads.with_options(**question.readings[clicked]._asdict()), [])
            st.rerun()


def _picture(question: Question, reading: Reading) -> str:
    dataset = question.uploads.with_options(**reading._asdict()).open()
    owners = np.concatenate([dataset.box_table(detections=scored).sample for scored in (False, True)])
    sample = dataset.read(int(np.bincount(owners, minlength=1).argmax()), mask=False).frame(0)
    boxes = np.concatenate([sample.boxes.xyxy, sample.detections.xyxy[np.argsort(-sample.detections.scores)[:20]]])
    return thumbnail(Pane("", sample.image, [Outlines(boxes, palette.YELLOW, "bold")]), 560, 340)
