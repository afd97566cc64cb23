"""Running the command line's models on a visitor's images, and weighing several models in a fusion."""

from __future__ import annotations

import tempfile
from pathlib import Path

import streamlit as st

from augscope.formats import FileDataset
from augscope.formats.findings import some
from augscope.interop.detectors import write_candidates
from augscope.served import SERVED_MODELS, UPLOADS
from augscope.steps import Nms
from augscope.ui.session import jobs, own_files
from augscope.ui.session.library import VisitorDataset
from augscope.ui.session.stored import Stored
from augscope.ui.session.uploads import Files
from augscope.ui.session.visit import Local, visit
from augscope.ui.widgets.text import guarded, plain

_ASKED: Local[FileDataset | None] = Local(lambda: None, per_set=True)
"""The uploads that the models are being run on."""


def run_button(visitor_dataset: VisitorDataset) -> None:
    """Offer the served models for a visitor's own images. Their candidates join the visitor's files."""
    if not SERVED_MODELS or visitor_dataset.name != UPLOADS:
        return
    if _ASKED.value is not visitor_dataset.files:
        label = f"Run {plain(some([model.name for model in SERVED_MODELS]))} on your images"
        st.button(
            label,
            key="run models",
            on_click=lambda: _ASKED.set(visitor_dataset.files),
            icon=":material/search:",
            type="secondary" if visitor_dataset.files.has_detections else "primary",
            width="stretch",
        )
        return
    with guarded():
        done = jobs.background(
            "detect", visitor_dataset.files, lambda report: _detected(visitor_dataset.files, report), what="Detecting"
        )
        if done is not None:
            _ASKED.reset()
            for earlier in [given for given in visit().uploads.value if given.name in dict(done[0])]:
                own_files.remove(earlier)  # Else it would count as another model.
            own_files.add(done[0], "detections")
            visit().notices += done[1]
            st.rerun()


def _detected(dataset: FileDataset, report: jobs.Report) -> tuple[Files, list[str]]:
    files, notices = [], []
    with tempfile.TemporaryDirectory(prefix="augscope-") as folder:
        for model in SERVED_MODELS:
            out = Path(folder, model.file_name)
            done = write_candidates(model, dataset, out, progress=report)
            files.append((out.name, out.read_bytes()))
            notices += [f"{model.name}: {done}.", *done.notices, *map(": ".join, done.failures[:3])]
    return files, notices


def weight_inputs(stored: Stored[Nms], visitor_dataset: VisitorDataset) -> None:
    """Show a weight for each file of detections, where several are fused."""
    step, names = stored.value, visitor_dataset.files.detection_sources
    if step.method != "fuse":
        return
    if step.weights is not None and len(step.weights) != max(len(names), 1):
        st.button("Weigh all detections equally", on_click=lambda: stored.update(weights=None), width="stretch")
    elif len(names) > 1:
        keys = [f"weight {number}" for number in range(len(names))]

        def changed() -> None:
            weights = [st.session_state[key] for key in keys]
            stored.update(weights=None if set(weights) <= {0} or set(weights) == {1} else weights)

        for key, name, weight in zip(keys, names, step.weights or [1] * len(names), strict=True):
            st.session_state[key] = float(weight)
            st.number_input(f"Weight of {plain(name)}", min_value=0.0, step=0.5, key=key, on_change=changed)
