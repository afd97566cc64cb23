"""Running the command line's models on a visitor's images, and weighing several models in a fusion."""

from __future__ import annotations

import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated

import streamlit as st

from augscope.core.findings import some
from augscope.core.parameters import Number
from augscope.core.progress import Progress
from augscope.core.settings import Settings
from augscope.formats import FileDataset
from augscope.interop.detectors import write_candidates
from augscope.interop.detectors.base import NoDetector
from augscope.launch.served import SERVED_MODELS, UPLOADS
from augscope.steps import Nms
from augscope.ui.session import jobs, own_files
from augscope.ui.session.library import VisitorDataset
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.uploads import NamedFiles
from augscope.ui.session.visit import Local, visit
from augscope.ui.widgets.text import base_names, ending, guarded, plain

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


def _detected(dataset: FileDataset, report: Progress) -> tuple[NamedFiles, list[str]]:
    files, notices = [], []
    with tempfile.TemporaryDirectory(prefix="augscope-") as folder:
        for model in SERVED_MODELS:
            out = Path(folder, model.file_name)
            try:
                done = write_candidates(model, dataset, out, progress=report)
            except NoDetector:
                notices.append(f"{model.name} gives no boxes, so it has none to suppress.")
                continue
            files.append((out.name, out.read_bytes()))
            notices += [f"{model.name}: {done}.", *done.notices, *map(": ".join, done.failures[:3])]
    return files, notices


class _FusionWeight(Settings):
    """One file of detections in a fusion."""

    weight: Annotated[
        float,
        Number(label="Weight", help="How much this file's boxes count.", low=0, usual=(0, 4), step=0.1, drawn=False),
    ] = 1


def weight_sections(stored: Stored[Nms], visitor_dataset: VisitorDataset) -> list[Section]:
    """Return a weight for each file of detections, where several are fused."""
    names = base_names(visitor_dataset.files.detection_sources)

    def weights() -> list[float]:
        return list(stored.value.weights or [1] * len(names))

    def save(index: int, weight: float) -> None:
        changed = [_FusionWeight(weight=weight).weight if at == index else each for at, each in enumerate(weights())]
        stored.update(weights=None if set(changed) == {1} else changed)

    if stored.value.method != "fuse" or not 1 < len(names) == len(weights()):
        return []
    return [
        Section(f"weight {at}", _FusionWeight(weight=weight), partial(save, at), None, {"weight": {"label": label}})
        for at, (name, weight) in enumerate(zip(names, weights(), strict=True))
        for label in [f"Weight of {ending(name, 20)}"]
    ]


def equal_weights_button(stored: Stored[Nms], visitor_dataset: VisitorDataset) -> None:
    """Offer to drop weights that were set for another number of files."""
    weights = stored.value.weights
    if weights is not None and len(weights) != max(len(visitor_dataset.files.detection_sources), 1):
        st.button("Weigh all detections equally", on_click=lambda: stored.update(weights=None), width="stretch")
