"""Showing a visitor's edits as edits, so that none is taken for what their files say."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import streamlit as st

from augscope.core.findings import counted
from augscope.drawing import palette
from augscope.drawing.scene import Outlines, Scene
from augscope.ui.session import library
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.edits import EDITS, change_of
from augscope.ui.session.library import VisitorDataset


def edits_in_words(visitor_dataset: VisitorDataset, names: Iterable[str]) -> str:
    """Sum up the changes to some samples, as in "2 boxes added, 1 detection removed"."""
    edited = visitor_dataset.edits.samples_of(visitor_dataset.name)
    subjects = [f"{visitor_dataset.name}/{name}" for name in names if name in edited] if edited else []
    parts = []
    for changes, noun in ((visitor_dataset.edits.boxes, "box"), (visitor_dataset.edits.detections, "detection")):
        for verb in ("added", "altered", "removed"):
            if count := sum(len(getattr(changes[subject], verb)) for subject in subjects if subject in changes):
                parts.append(f"{counted(count, noun)} {verb}")
    return ", ".join(parts)


def with_edits_marked(scene: Scene, work: ComputedDraw) -> Scene:
    """Say that the sample is edited, and outline the visitor's own boxes wherever it is shown as it is."""
    chosen = work.chosen
    words = edits_in_words(chosen.visitor_dataset, [chosen.name])
    if not words:
        return scene
    changes = [change_of(chosen.subject, "boxes"), change_of(chosen.subject, "detections")]
    rows = [row[:4] for change in changes for row in (*change.added, *dict(change.altered).values())]
    marks = Outlines(np.reshape(rows, (-1, 4)), palette.WHITE, "dashed", lambda _: "your edit")
    panes = [
        replace(pane, layers=[*pane.layers, marks]) if pane.image is work.sample.image else pane for pane in scene.panes
    ]
    return replace(scene, panes=panes, notices=[*scene.notices, f"You have edited this sample: {words}."])


def edits_summary() -> None:
    """Count the edits in the whole dataset, and offer to discard them."""
    visitor_dataset = library.chosen().visitor_dataset
    names = visitor_dataset.edits.samples_of(visitor_dataset.name)
    if not names:
        return
    st.caption(
        f"Your edits to {counted(len(names), 'sample')} count in every metric: "
        f"{edits_in_words(visitor_dataset, names)}."
    )
    st.button(
        "Discard my edits",
        icon=":material/ink_eraser:",
        on_click=lambda: EDITS.set(EDITS.value.carried_over(visitor_dataset.name, {})),
        width="stretch",
    )
