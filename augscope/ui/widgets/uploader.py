"""The widgets that take a visitor's files."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from augscope.core.findings import some
from augscope.ui.runtime.server import release, uploaded_files
from augscope.ui.session import own_files
from augscope.ui.session.recipe import is_recipe_file, open_recipe
from augscope.ui.session.upload import UploadRole
from augscope.ui.session.uploads import NamedFiles
from augscope.ui.session.visit import Local, visit
from augscope.ui.widgets.text import USER_ERRORS, message_of

_INPUTS: Local[dict[str, tuple[int, Callable[[NamedFiles], None]]]] = Local(dict)
"""For each uploader, how often it has been emptied, and what takes its files."""

ANYTHING = (
    "Images, masks, labels, detections, or a zip of them. You can also drop files and folders anywhere on the page."
)


def file_input(key: str, label: str, take: Callable[[NamedFiles], None], **options: Any) -> None:
    """Show an uploader whose files `receive_files` hands to `take`. It must not be inside a fragment."""
    inputs = _INPUTS.value
    with visit().lock:
        turn, _ = inputs.get(key, (0, None))
        inputs[key] = turn, take
    st.file_uploader(label, key=f"{key} {turn}", **options)


def receive_files() -> None:
    """Hand on what each uploader holds, and empty it. An error is kept for the page's messages.

    This is no callback of the uploader, since Streamlit may call one twice. A run that is stopped has either taken the
    files, and the next waits for it, or has left them for the next.
    """
    state = visit()
    with state.lock:
        inputs = _INPUTS.value
        for key, (turn, take) in list(inputs.items()):
            files = uploaded_files(f"{key} {turn}")
            if not files:
                continue
            with st.spinner("Reading your files…", show_time=True):
                inputs[key] = turn + 1, take  # Set first, or every later run would meet a bug again.
                try:
                    take([(file.name, file.getvalue()) for file in files])
                except USER_ERRORS as error:
                    state.errors.append(message_of(error))
                state.end_step()
                release(files)


def _take(files: NamedFiles, role: UploadRole) -> None:
    recipes = [file for file in files if role == "auto" and is_recipe_file(*file)]
    if data := [file for file in files if file not in recipes]:
        own_files.add(data, role)
    if recipes[1:]:
        visit().errors.append(
            f"One recipe is open at a time, so {some([name for name, _ in recipes[1:]])} is left out."
        )
    if recipes:
        open_recipe(*recipes[0])


def data_input(key: str, label: str, role: UploadRole = "auto", **options: Any) -> None:
    """Show an uploader whose files join the visitor's. A recipe among them becomes their recipe."""
    file_input(key, label, partial(_take, role=role), **{"accept_multiple_files": True} | options)


def more_inputs() -> None:
    """Show the uploaders for a folder, and for files whose names do not tell what they are."""
    data_input("folder", "A whole folder", accept_multiple_files="directory")
    data_input("masks", "Mask", "mask", help="One whose name leads to no image is for the image in view.")
    data_input("labels", "Labelled boxes", "labels", help="COCO, YOLO, Pascal VOC or CSV.")
    data_input("detections", "Detections", "detections", help="COCO results, YOLO or CSV with scores, or .npz.")
