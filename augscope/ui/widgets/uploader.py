"""The widgets that take a visitor's files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import streamlit as st

from augscope.errors import DataError
from augscope.formats import AmbiguousTable
from augscope.ui.runtime.server import release, uploaded_files
from augscope.ui.session import library
from augscope.ui.session.uploads import Question, Role, Uploads
from augscope.ui.session.visit import Local, visit
from augscope.ui.widgets.text import USER_ERRORS, message_of

Files = list[tuple[str, bytes]]

_INPUTS: Local[dict[str, tuple[int, Callable[[Files], None]]]] = Local(dict)
"""For each uploader, how often it has been emptied, and what takes its files."""

ANYTHING = "Images, masks, labels, detections, or a zip of them. Files that you add later join the earlier ones."


def file_input(key: str, label: str, take: Callable[[Files], None], **options: Any) -> None:
    """Show an uploader whose files `receive_files` hands to `take`. It must not be inside a fragment."""
    inputs = _INPUTS.value
    turn, _ = inputs.get(key, (0, None))
    inputs[key] = turn, take
    st.file_uploader(label, key=f"{key} {turn}", **options)


def receive_files() -> None:
    """Hand on what each uploader holds, and empty it. An error is kept for the page's messages.

    This is no callback of the uploader: Streamlit may call one twice, or stop it halfway for the visitor's next click.
    Here a run that is stopped leaves the files for the next.
    """
    state = visit()
    inputs = _INPUTS.value
    for key, (turn, take) in list(inputs.items()):
        files = uploaded_files(f"{key} {turn}")
        if not files:
            continue
        try:
            take([(file.name, file.getvalue()) for file in files])
        except USER_ERRORS as error:
            state.errors.append(message_of(error))
        except Exception:
            inputs[key] = turn + 1, take  # or every later run would meet the same bug
            raise
        inputs[key] = turn + 1, take
        release(files)


def data_input(key: str, label: str, role: Role = "files", **options: Any) -> None:
    """Show an uploader whose files join the visitor's set."""
    file_input(key, label, lambda files: _add(role, files), **{"accept_multiple_files": True} | options)


def _add(role: Role, files: Files) -> None:
    question, before = visit().question, visit().uploaded
    earlier = question.uploads if question else before.owner if before else Uploads()
    with st.spinner("Reading your files…", show_time=True):
        adopt(earlier.with_files(role, files), [name for name, _ in files])


def adopt(uploads: Uploads, added: list[str]) -> None:
    """Make these the visitor's files, unless those just `added` are all unusable, and go to the first new sample."""
    state = visit()
    state.folders.add(uploads)
    try:
        before, dataset = state.uploaded, uploads.open()
    except AmbiguousTable as table:
        state.question = Question(uploads, table.name, table.readings)
        return
    state.question = None
    new = [name for name in dataset.names if before is None or name not in before.positions or name in added]
    names = new or [name for name in dataset.names if name == state.sample_name] or list(dataset.names)
    names.sort(key=lambda name: name != library.AWAITED.value)  # the sample that a link was for
    for tried, name in enumerate(names, 1):
        try:
            library.Shelf(library.UPLOADS, dataset, library.Edits()).read(dataset.positions[name])
            break
        except DataError:
            if tried == len(names):
                raise
    known = set() if before is None else {finding.message for finding in before.findings}
    state.errors += [finding.message for finding in dataset.findings if finding.fault and finding.message not in known][
        :3
    ]
    state.uploaded = dataset
    library.choose(library.UPLOADS, name)


def clear() -> None:
    """Delete the visitor's files."""
    state = visit()
    state.uploaded = state.question = None
    for uploads in list(state.folders):
        uploads.folder.cleanup()
    if state.set_name == library.UPLOADS:
        state.set_name = state.sample_name = None


def more_inputs() -> None:
    """Show the uploaders for a folder, and for files whose names do not tell what they are."""
    data_input("folder", "A whole folder", accept_multiple_files="directory")
    data_input("masks", "Mask", "masks", help="For a mask whose name does not pair it with its image.")
    data_input("labels", "Labelled boxes", "labels", help="COCO, YOLO, Pascal VOC or CSV.")
    data_input("detections", "Detections", "detections", help="COCO results, YOLO or CSV with scores, or .npz.")
    if visit().uploaded:
        st.button("Clear my files", on_click=clear, icon=":material/delete:")
