"""How a dataset's objects spread over classes and sizes."""

from __future__ import annotations

from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from augscope.core.boxes import area
from augscope.drawing import palette
from augscope.ui.session.library import SAMPLES, VisitorDataset
from augscope.ui.session.survey import Survey
from augscope.ui.widgets import charts


def show(visitor_dataset: VisitorDataset) -> None:
    """Chart the classes and the sizes of all objects in the chosen split."""
    files = visitor_dataset.files
    if not (files.has_boxes and Survey.of(files).has_labels):
        return
    labels, counts, octaves, sizes = SAMPLES.get(
        ("histograms", visitor_dataset.split), lambda: _count(visitor_dataset), owner=files
    )
    by_class, by_size = st.columns(2)
    shown, numbers = labels.tolist(), counts.tolist()
    with by_class:
        series = {"objects": (palette.BLUE, numbers, [f"{n:,}" for n in numbers])}
        names = [files.classes.get(label, str(label)) for label in shown]
        charts.bars("classes", "Objects by class", names, series, tickformat=",", height=320)
    with by_size:
        names = [f"{2**octave} to {2 ** (octave + 1)}" for octave in octaves.tolist()]
        trace = {"type": "bar", "x": names, "y": sizes.tolist(), "marker": {"color": palette.BLUE}, "hoverinfo": "x+y"}
        xaxis = {"title": "square root of the box's area, in pixels", "type": "category"}
        charts.show("sizes", "Objects by size", [trace], height=320, xaxis=xaxis)


def _count(visitor_dataset: VisitorDataset) -> tuple[NDArray[Any], ...]:
    table = visitor_dataset.files.box_table()
    objects = ~table.crowd & np.isin(table.sample, visitor_dataset.indices)
    labels, counts = np.unique(table.labels[objects], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    sizes = np.bincount((np.log2(area(table.xyxy[objects]).clip(1, 2.0**40)) // 2).astype(np.intp))
    first = int(np.argmax(sizes > 0)) if len(sizes) else 0
    return labels[order], counts[order], np.arange(first, len(sizes)), sizes[first:]
