"""How a set's objects spread over classes and sizes."""

from __future__ import annotations

from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from augscope.boxes import area
from augscope.formats import FileDataset
from augscope.ui.pages.data.survey import Survey
from augscope.ui.session.library import SAMPLES
from augscope.ui.viewer import palette
from augscope.ui.widgets import charts

_MOST_CLASSES = 14


def show(files: FileDataset) -> None:
    """Chart the commonest classes and the sizes of all objects."""
    if not (files.has_boxes and Survey.of(files).has_labels):
        return
    labels, counts, octaves, sizes = SAMPLES.get("histograms", lambda: _count(files), owner=files)
    by_class, by_size = st.columns(2)
    shown, numbers = labels[:_MOST_CLASSES].tolist(), counts[:_MOST_CLASSES].tolist()
    with by_class:
        title = "Objects by class" + f": the commonest of {len(labels):,}" * (len(labels) > len(shown))
        series = {"objects": (list(map(palette.class_colour, shown)), numbers, [f"{n:,}" for n in numbers])}
        names = [files.classes.get(label, str(label)) for label in shown]
        charts.bars("classes", title, names, series, tickformat=",", height=320)
    with by_size:
        names = [f"{2**octave} to {2 ** (octave + 1)}" for octave in octaves.tolist()]
        trace = {"type": "bar", "x": names, "y": sizes.tolist(), "marker": {"color": palette.BLUE}, "hoverinfo": "x+y"}
        xaxis = {"title": "square root of the box's area, in pixels", "type": "category"}
        charts.show("sizes", "Objects by size", [trace], height=320, xaxis=xaxis)


def _count(files: FileDataset) -> tuple[NDArray[Any], ...]:
    table = files.box_table()
    labels, counts = np.unique(table.labels[~table.crowd], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    sizes = np.bincount((np.log2(area(table.xyxy[~table.crowd]).clip(1, 2.0**40)) // 2).astype(np.intp))
    first = int(np.argmax(sizes > 0)) if len(sizes) else 0
    return labels[order], counts[order], np.arange(first, len(sizes)), sizes[first:]
