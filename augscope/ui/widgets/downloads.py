"""The menu that saves what a page shows."""

from __future__ import annotations

import json
import mimetypes
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

import streamlit as st

from augscope.batch.naming import output_stems
from augscope.core.sample import Sample
from augscope.drawing.flat import side_by_side
from augscope.drawing.reports.draw import draw_report
from augscope.drawing.scene import Scene
from augscope.formats import FileDataset
from augscope.formats.writing import coco, table, writable
from augscope.formats.writing.images import PictureFile
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import SAMPLES
from augscope.ui.session.screen import on_screen
from augscope.ui.session.visit import acting_for, visit
from augscope.ui.widgets.text import plain


class Download(NamedTuple):
    """A file's name, and what makes its content."""

    name: str
    make: Callable[[], bytes | str]


@st.fragment
def download_menu(more: Callable[[ComputedDraw], Mapping[str, Download]]) -> None:
    """Show the menu, with the page's own entries from `more`. A file is of the draw that is in view at its click."""
    menu, state = st.popover("Save", icon=":material/download:", key="save", on_change="rerun"), visit()
    if not menu.open:
        return

    def entries() -> dict[str, Download]:
        shown = on_screen()
        return {**offered(*shown), **more(shown.work)} if shown else {}

    def content(label: str) -> bytes | str:
        with acting_for(state):
            return entries()[label].make()

    for label, (name, _) in entries().items():
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        menu.download_button(plain(label), partial(content, label), name, kind, on_click="ignore", width="stretch")
    if on_screen() is None:
        menu.caption("There is no result to save.")


def offered(work: ComputedDraw, scene: Scene) -> dict[str, Download]:
    """Return what can be saved of a draw, by its label."""
    result, own_id = writable(work.trace.result), image_ids(work.chosen.visitor_dataset.files)[work.chosen.index]
    image, mask = PictureFile.of_image(result), PictureFile.of_mask(result)
    (stem,) = output_stems([result.name])
    picture = f"{stem}_result{image.suffix}"
    files = {
        "Result": Download(picture, image.content),
        "Overlay (PNG)": Download(f"{stem}_overlay.png", partial(side_by_side, scene.panes)),
        "Report (HTML)": Download(f"{stem}_report.html", lambda: draw_report(work.trace, scene).to_html()),
    }
    if mask:
        files["Mask"] = Download(f"{stem}_result_mask{mask.suffix}", mask.content)
    files["Labels (COCO)"] = Download(f"{stem}_labels.json", partial(_coco_labels, result, picture, own_id))
    boxes = result.boxes
    is_richer = boxes.keypoints is not None or boxes.corners is not None or any(boxes.segments)
    files["Labels (CSV, boxes only)" if is_richer else "Labels (CSV)"] = Download(
        f"{stem}_labels.csv", partial(table.rows, result, result.boxes, picture)
    )
    if len(work.sample.detections):
        rows = partial(table.rows, result, result.detections, picture, scored=True)
        files["Detections (COCO results)"] = Download(f"{stem}_detections.json", partial(_coco_results, result, own_id))
        files["Detections (CSV)"] = Download(f"{stem}_detections.csv", rows)
    return files


def image_ids(files: FileDataset) -> list[int | str]:
    """Return each sample's COCO image id. One that has none goes by its file's stem, as Ultralytics' results do."""

    def find() -> list[int | str]:
        stems = [PurePosixPath(name).stem for name in files.names]
        named = [int(stem) if stem.isdecimal() and len(stem) < 19 else stem for stem in stems]
        ids = [name if own is None else own for own, name in zip(files.image_ids, named, strict=True)]
        times = Counter(ids)
        return [
            name if own is None and times[each] > 1 else each
            for each, own, name in zip(ids, files.image_ids, files.names, strict=True)
        ]

    return SAMPLES.get("image ids", find, owner=files)


def results_of(result: Sample, own_id: int | str) -> list[coco.CocoEntry]:
    """Return a sample's detections as COCO results."""
    return [{"image_id": own_id, **entry} for entry in coco.results(result)]


def _coco_results(result: Sample, own_id: int | str) -> str:
    return "".join(coco.listing(results_of(result, own_id)))


def _coco_labels(result: Sample, name: str, own_id: int | str) -> str:
    document = json.loads(coco.labels_file(result, name))
    document["images"][0]["id"] = own_id
    return json.dumps(document | {"annotations": [each | {"image_id": own_id} for each in document["annotations"]]})
