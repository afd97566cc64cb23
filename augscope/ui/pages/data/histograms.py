"""How a dataset's images and objects spread over classes and sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from augscope.core.boxes import area
from augscope.drawing import palette
from augscope.formats import FileDataset
from augscope.ui.session.library import SAMPLES, VisitorDataset
from augscope.ui.session.survey import Survey
from augscope.ui.widgets import charts


def show(visitor_dataset: VisitorDataset) -> None:
    """Chart the chosen split: the classes of its whole images, and the classes and sizes of its objects."""
    files = visitor_dataset.files
    if files.has_image_labels:
        classes = SAMPLES.get(("image classes", visitor_dataset.split), lambda: _images(visitor_dataset), owner=files)
        _bars("image classes", "Images by class", files, dict(classes))
    if not (files.has_boxes and Survey.of(files).has_labels):
        return
    labels, counts, octaves, sizes = SAMPLES.get(
        ("histograms", visitor_dataset.split), lambda: _count(visitor_dataset), owner=files
    )
    by_class, by_size = st.columns(2)
    with by_class:
        _bars("classes", "Objects by class", files, dict(zip(labels.tolist(), counts.tolist(), strict=True)))
    with by_size:
        names = [f"{2**octave} to {2 ** (octave + 1)}" for octave in octaves.tolist()]
        trace = {"type": "bar", "x": names, "y": sizes.tolist(), "marker": {"color": palette.BLUE}, "hoverinfo": "x+y"}
        xaxis = {"title": "square root of the box's area, in pixels", "type": "category"}
        charts.show("sizes", "Objects by size", [trace], height=320, xaxis=xaxis)


def _bars(key: str, title: str, files: FileDataset, counts: Mapping[int, int]) -> None:
    names = [files.classes.get(label, str(label)) for label in counts]
    series = {"count": (palette.BLUE, list(counts.values()), [f"{count:,}" for count in counts.values()])}
    charts.bars(key, title, names, series, tickformat=",", height=320)


def _images(visitor_dataset: VisitorDataset) -> list[tuple[int, int]]:
    labels = visitor_dataset.files.image_labels
    return Counter(label for at in visitor_dataset.indices for label in labels[at]).most_common()


def _count(visitor_dataset: VisitorDataset) -> tuple[NDArray[Any], ...]:
    table = visitor_dataset.files.box_table()
    objects = ~table.crowd & np.isin(table.sample, visitor_dataset.indices)
    labels, counts = np.unique(table.labels[objects], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    sizes = np.bincount((np.log2(area(table.xyxy[objects]).clip(1, 2.0**40)) // 2).astype(np.intp))
    first = int(np.argmax(sizes > 0)) if len(sizes) else 0
    return labels[order], counts[order], np.arange(first, len(sizes)), sizes[first:]
