"""The paged gallery of a set, with its filters."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import streamlit as st

from augscope.formats import FileDataset
from augscope.formats.findings import counted
from augscope.ui.pages.data.findings import title_of
from augscope.ui.pages.data.survey import Survey
from augscope.ui.session import library
from augscope.ui.session.library import SAMPLES, Chosen
from augscope.ui.viewer import palette
from augscope.ui.viewer.flat import thumbnail
from augscope.ui.viewer.layers import mask_tints
from augscope.ui.viewer.raster import PREVIEWS
from augscope.ui.viewer.scene import Outlines, Pane
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.text import USER_ERRORS, base_name

_ON_A_PAGE, _WIDTH, _HEIGHT = 15, 256, 192


@st.fragment
def show(chosen: Chosen) -> None:
    """Show one page of the samples that pass the filters. A click opens one."""
    files, survey = chosen.shelf.files, Survey.of(chosen.shelf.files)
    names = SAMPLES.get("classes", lambda: files.all_classes, owner=files)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Gallery", anchor=False, width="content")
        st.space("stretch")
        quiet = {"index": None, "label_visibility": "collapsed", "width": 200}
        label = st.selectbox(
            "Class", sorted(names, key=names.__getitem__), format_func=names.get, placeholder="Any class", **quiet
        )  # type: ignore[call-overload]
        kind = st.selectbox("Finding", list(survey.by_kind), format_func=title_of, placeholder="Any finding", **quiet)  # type: ignore[call-overload]
    passing = filtered(files, label, kind)
    pictures, pages = st.container(), -(-len(passing) // _ON_A_PAGE)
    with st.container(horizontal=True, vertical_alignment="center"):
        key = f"page of {chosen.shelf.name} {label} {kind} {pages}"
        page = st.pagination(pages, key=key, persist_state="session") if pages > 1 else 1
        st.caption(counted(len(passing), "sample"))
    indices = [int(index) for index in passing[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]]
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(partial(_cached_thumbnail, files), indices))
    cells = []
    for index, picture in zip(indices, made, strict=True):
        faulty = any(finding.fault for finding in survey.by_sample.get(files.names[index], ()))
        cells.append((picture, "⚠ " * faulty + base_name(files.names[index])))
    with pictures:
        clicked = gallery(
            "gallery", cells, columns=5, current=indices.index(chosen.index) if chosen.index in indices else None
        )
    if clicked is not None:
        library.choose(chosen.shelf.name, files.names[indices[clicked]])
        lift()


def filtered(files: FileDataset, label: int | None, kind: str | None) -> Sequence[int]:
    """Return the samples that have a box or a detection of that label, and a finding of that kind."""
    passing = np.ones(len(files), np.bool_)
    if label is not None:
        table = SAMPLES.get("boxes", lambda: files.box_table(detections=not files.has_boxes), owner=files)
        passing &= np.bincount(table.sample[table.labels == label], minlength=len(files)) > 0
    if kind is not None:
        found = {finding.sample for finding in Survey.of(files).by_kind.get(kind, ())}
        having = [files.positions[name] for name in found if name and name in files.positions]
        passing &= np.isin(np.arange(len(files)), having)
    return np.flatnonzero(passing)  # type: ignore[return-value]


def _cached_thumbnail(files: FileDataset, index: int) -> str:
    return PREVIEWS.get(("thumbnail", index), lambda: _thumbnail(files, index), owner=files)


def _thumbnail(files: FileDataset, index: int) -> str:
    try:
        sample, preview = files.read(index, image=False), files.preview(index, _HEIGHT)
    except USER_ERRORS:  # The finding says why.
        return thumbnail(Pane("", np.full((3, 4, 3), palette.rgb(palette.GREY), np.uint8)), _WIDTH, _HEIGHT)
    sample = sample.frame(len(sample.image) // 2 * (sample.kind == "volume"))
    boxes = Outlines(sample.boxes.xyxy * preview.shape[1] / sample.size[1], sample.boxes.labels)
    return thumbnail(Pane("", preview, [boxes], mask_tints(sample, 0.4)), _WIDTH, _HEIGHT)
