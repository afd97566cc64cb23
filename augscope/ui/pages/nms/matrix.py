"""Suppression by an overlap matrix of the visitor's own."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

import augscope_ops
from augscope.core.errors import DataError
from augscope.core.parameters import Number
from augscope.core.settings import Settings
from augscope.formats import read_array
from augscope.recipe import Recipe, Stage, Trace
from augscope.steps import Nms
from augscope.steps.nms import suppressed
from augscope.ui.session import compute, library
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import Selection
from augscope.ui.session.stored import Stored
from augscope.ui.session.uploads import NamedFiles
from augscope.ui.session.visit import Local
from augscope.ui.widgets.uploader import file_input


class MatrixRule(Settings):
    """What a matrix needs beside the step's score threshold and output limit."""

    overlap_threshold: Annotated[
        float,
        Number(
            label="Overlap threshold",
            help="A box is suppressed when matrix[box, kept box] is strictly above this.",
            usual=(0, 1),
            drawn=False,
        ),
    ] = 0.5


MATRIX_RULE = Stored("nms_overlaps", MatrixRule())

_MATRIX = Local(lambda: ("", np.zeros((0, 0), np.float32)), per_set=True)
"""The sample that the visitor gave a matrix for, and that matrix."""


def matrix_for(chosen: Selection) -> NDArray[np.float32] | None:
    """Return the visitor's matrix, if they gave one for these detections."""
    subject, matrix = _MATRIX.value
    return matrix if subject == chosen.subject and len(matrix) == len(chosen.all_frames.detections) else None


def matrix_options(choice: dict[str, Any]) -> dict[str, Any]:
    """Return the keywords of `nms_overlaps` for a draw's choices."""
    return {
        "overlap_threshold": MATRIX_RULE.value.overlap_threshold,
        "score_threshold": -math.inf if choice["score_threshold"] is None else choice["score_threshold"],
        "max_output_size": choice["max_output_size"],
    }


def matrix_work(work: ComputedDraw, matrix: NDArray[np.float32]) -> ComputedDraw:
    """Do a draw of the step again, with the matrix in place of the boxes' overlaps."""
    sample, choice = work.outcome.sources[0], work.choice
    scores = sample.detections.scores

    def run() -> ComputedDraw:
        device = compute.device()
        kept = device.run(augscope_ops.nms_overlaps, matrix, scores, **matrix_options(choice))
        outcome = suppressed(sample, kept, scores[kept])
        stages = [Stage(work.step, choice, outcome)]
        trace = Trace(Recipe(steps=[Nms()]), work.trace.draw, work.sample, stages, outcome.sample)
        return ComputedDraw(work.chosen, work.dataset, trace, device)

    return compute.timed(run)


def _take(files: NamedFiles) -> None:
    (name, content), chosen = files[0], library.chosen()
    count, matrix = len(chosen.all_frames.detections), read_array(content, name)
    if matrix.shape != (count, count):
        raise DataError(f"{name} must have shape ({count}, {count}), a row for each detection, got {matrix.shape}.")
    with np.errstate(over="ignore"):
        matrix = matrix.astype(np.float32)
    if not np.isfinite(matrix).all():
        raise DataError(f"{name} holds NaN or infinity. Overlaps must be finite.")
    matrix.flags.writeable = False
    _MATRIX.set((chosen.subject, matrix))


def matrix_input() -> None:
    """Show the uploader of a matrix, and the way back to the boxes' own overlaps."""
    if _MATRIX.value[0] == library.chosen().subject:
        st.button(
            "Stop using my matrix",
            icon=":material/close:",
            on_click=_MATRIX.reset,
            width="stretch",
        )
        return
    with st.popover("Use my own overlap matrix", icon=":material/grid_on:", width="stretch"):
        label = "An N × N .npy file, with rows and columns in the order of this sample's detections"
        file_input("overlaps", label, _take, help="It is read as matrix[candidate, kept], and need not be symmetric.")
