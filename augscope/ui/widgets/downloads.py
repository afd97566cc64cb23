"""The menu that saves what a page shows."""

from __future__ import annotations

import mimetypes
from collections.abc import Callable
from functools import partial
from pathlib import PurePosixPath

import streamlit as st

from augscope.formats.writing import coco, table, writable
from augscope.formats.writing.pictures import PictureFile
from augscope.ui.session.compute import Work
from augscope.ui.session.visit import visit
from augscope.ui.viewer.flat import side_by_side
from augscope.ui.viewer.scene import Scene


@st.fragment
def download_menu() -> None:
    """Show the menu. Its files are made when it is opened, so they are of the draw in view at that time."""
    menu = st.popover("Save", icon=":material/download:", key="save", on_change="rerun")
    shown = visit().shown
    if not (menu.open and shown):
        return
    stem = PurePosixPath(shown.work.sample.name).stem
    for label, (name, make) in offered(*shown).items():
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        menu.download_button(label, make, f"{stem}_{name}", kind, on_click="ignore", width="stretch")


def offered(work: Work, scene: Scene) -> dict[str, tuple[str, Callable[[], bytes | str]]]:
    """Return what can be saved of a draw, by its label: the end of the file's name, and what makes its content."""
    result = writable(work.trace.result)
    image, mask = PictureFile.of_image(result), PictureFile.of_mask(result)
    picture = f"result{image.suffix}"
    files: dict[str, tuple[str, Callable[[], bytes | str]]] = {
        "Result": (picture, image.content),
        "Overlay (PNG)": ("overlay.png", partial(side_by_side, scene.panes)),
    }
    if mask:
        files["Mask"] = f"result_mask{mask.suffix}", mask.content
    name = f"{PurePosixPath(result.name).stem}_{picture}"
    files["Labels (COCO)"] = "labels.json", partial(coco.labels_file, result, name)
    files["Labels (CSV)"] = "labels.csv", partial(table.rows, result, result.boxes, name)
    if len(work.sample.detections):
        files["Detections (COCO results)"] = "detections.json", partial(coco.results_file, result)
        files["Detections (CSV)"] = "detections.csv", partial(table.rows, result, result.detections, name, scored=True)
    return files
