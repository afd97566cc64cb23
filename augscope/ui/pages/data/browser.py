"""The paged gallery of a dataset, with its filters."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import streamlit as st

from augscope.core.findings import counted, some
from augscope.drawing import palette
from augscope.drawing.flat import thumbnail
from augscope.drawing.layers import colouring_of, mask_tints, stretch_of
from augscope.drawing.objects import keypoint_layers
from augscope.drawing.raster import PREVIEWS
from augscope.drawing.scene import Outlines, Pane
from augscope.formats import FileDataset
from augscope.ui.session import library
from augscope.ui.session.library import Selection
from augscope.ui.session.survey import Survey
from augscope.ui.widgets import picker
from augscope.ui.widgets.gallery import gallery
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.text import USER_ERRORS, base_name

_ON_A_PAGE, _WIDTH, _HEIGHT = 15, 256, 192


def show(chosen: Selection) -> None:
    """Show the filters, and the samples that pass them."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Gallery", anchor=False, width="content")
        st.space("stretch")
        picker.filter_boxes("gallery", chosen.visitor_dataset.files, width=200)
    _pages(chosen)


@st.fragment
def _pages(chosen: Selection) -> None:
    """Show one page of the samples. A click opens one."""
    files, survey, wanted = chosen.visitor_dataset.files, Survey.of(chosen.visitor_dataset.files), library.FILTER.value
    passing = picker.passing(chosen.visitor_dataset, wanted)
    pictures, pages = st.container(), -(-len(passing) // _ON_A_PAGE)
    with st.container(horizontal=True, vertical_alignment="center"):
        shown = chosen.visitor_dataset
        key = f"page of {shown.name} {shown.split} {wanted.label} {wanted.finding} {pages}"
        page = st.pagination(pages, key=key, persist_state="session") if pages > 1 else 1
        st.caption(counted(len(passing), "sample"))
    indices = [int(index) for index in passing[(page - 1) * _ON_A_PAGE : page * _ON_A_PAGE]]
    with ThreadPoolExecutor(4) as pool:
        made = list(pool.map(partial(_cached_thumbnail, files), indices))
    cells = []
    for index, picture in zip(indices, made, strict=True):
        faulty = any(finding.fault for finding in survey.by_sample.get(files.names[index], ()))
        cells.append((picture, f"⚠ {_caption(files, index)}" if faulty else _caption(files, index)))
    with pictures:
        clicked = gallery(
            "gallery", cells, columns=5, current=indices.index(chosen.index) if chosen.index in indices else None
        )
    if clicked is not None:
        library.choose(chosen.visitor_dataset.name, files.names[indices[clicked]])
        lift()


def _caption(files: FileDataset, index: int) -> str:
    classes = [files.classes.get(label, label) for label in files.image_labels[index]]
    name = base_name(files.names[index])
    return f"{name} · {some(classes, 2)}" if classes else name


def _cached_thumbnail(files: FileDataset, index: int) -> str:
    try:
        return PREVIEWS.get(("thumbnail", index), lambda: _thumbnail(files, index), owner=files)
    except USER_ERRORS:  # The finding says why, or the sample does when it is opened.
        return thumbnail(Pane("", np.full((3, 4, 3), palette.rgb(palette.GREY), np.uint8)), _WIDTH, _HEIGHT)


def _thumbnail(files: FileDataset, index: int) -> str:
    sample, preview = files.read(index, image=False), files.preview(index, _HEIGHT)
    sample = sample.frame(len(sample.image) // 2 * (sample.kind == "volume"))
    scale, given = preview.shape[1] / sample.size[1], sample.boxes
    boxes = Outlines(given.xyxy * scale, given.labels, corners=None if given.corners is None else given.corners * scale)
    poses = (
        keypoint_layers(sample, given.but(keypoints=given.keypoints * (scale, scale, 1)))
        if given.keypoints is not None
        else []
    )
    pane = Pane(
        "",
        preview,
        [boxes, *poses],
        mask_tints(sample, 0.4),
        colouring=colouring_of(sample),
        stretch=stretch_of(sample),
    )
    return thumbnail(pane, _WIDTH, _HEIGHT)
