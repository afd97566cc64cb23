"""A confusion matrix whose cells open their images."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st

from augscope.core.findings import counted
from augscope.drawing import palette
from augscope.drawing.flat import thumbnail
from augscope.drawing.layers import detection_outlines, pane_of
from augscope.statistics import judge
from augscope.statistics.scoring.confusion import Cell, cells_of
from augscope.statistics.scoring.threshold_choice import ThresholdChoice
from augscope.steps import Nms
from augscope.ui.session import library
from augscope.ui.session.library import VisitorDataset
from augscope.ui.session.visit import Local
from augscope.ui.widgets import charts
from augscope.ui.widgets.gallery import paged_gallery
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.text import base_name, plain

_MOST_CLASSES = 30

_CELL: Local[Cell | None] = Local(lambda: None, per_set=True)
"""The cell whose images are shown."""


def show_confusion(choice: ThresholdChoice, visitor_dataset: VisitorDataset, opened: Callable[[Nms], None]) -> None:
    """Show the matrix of the held-out images, and the images of the cell that was clicked."""
    confusion, names = choice.confusion, {each.label: each.name for each in choice.classes} | {None: "background"}
    totals = Counter[int | None]()
    for cell in confusion.images:
        totals.update(dict.fromkeys(set(cell) - {None}, confusion.count(cell)))
    labels = [*(label for label, _ in totals.most_common(_MOST_CLASSES)), None]
    counts = np.array([[confusion.count((truth, guess)) for guess in labels] for truth in labels])
    rows, columns = np.nonzero(counts)
    ticks = [charts.inert(names[label]) for label in labels]
    # Empty cells are faintly grey, so that the eye can follow a row.
    shares = np.where(counts > 0, 0.5 + counts / counts.sum(1, keepdims=True).clip(1) / 2, 0)
    scale = [[0, "rgba(128,128,128,0.08)"], [0.5, "#DCEEF9"], [1, palette.SKY]]
    heat = {"type": "heatmap", "z": shares.tolist(), "zmin": 0, "zmax": 1, "colorscale": scale, "showscale": False}
    # A heat map's cells cannot be selected, so clear markers lie over them.
    cells = {
        "type": "scatter",
        "mode": "markers+text",
        "x": columns.tolist(),
        "y": rows.tolist(),
        "text": [f"{count:,}" for count in counts[rows, columns].tolist()],
        "textfont": {"color": palette.BLACK},
        "customdata": (rows * len(labels) + columns).tolist(),
        "hovertext": [f"labelled {ticks[row]}, detected {ticks[at]}" for row, at in zip(rows, columns, strict=True)],
        "hoverinfo": "text",
        "marker": {"color": "rgba(0,0,0,0)", "size": 24},
    }
    axis = {"tickvals": list(range(len(labels))), "ticktext": ticks, "showgrid": False, "zeroline": False}
    ends = [-0.5, len(labels) - 0.5]
    cut = f", of the {_MOST_CLASSES} commonest classes" if len(totals) > _MOST_CLASSES else ""
    clicked = charts.show(
        "confusion",
        f"Confusion matrix, held out{cut}. Click a cell for its images.",
        [heat | {"hoverinfo": "skip", "xgap": 2, "ygap": 2}, cells],
        height=150 + max(26 * len(labels), 150),
        pick=True,
        xaxis=axis | {"title": "detected", "range": ends, "tickangle": -45},
        yaxis=axis | {"title": "labelled", "range": ends[::-1]},
    )
    if clicked is not None:
        _CELL.set((labels[clicked // len(labels)], labels[clicked % len(labels)]))
        st.rerun()
    if (picked := _CELL.value) is not None and picked in confusion.images:
        _images(choice, visitor_dataset, picked, f"Labelled {names[picked[0]]}, detected {names[picked[1]]}", opened)


def _images(
    choice: ThresholdChoice, visitor_dataset: VisitorDataset, cell: Cell, title: str, opened: Callable[[Nms], None]
) -> None:
    images = choice.confusion.images[cell].most_common()

    def card(place: int) -> tuple[str, str]:
        index, count = images[place]
        sample = visitor_dataset.read(index).frame(0)
        kept = choice.recipe(sample.but(image=sample.image[..., :0], mask=None)).detections
        entries: list[list[Any]] = [
            rows for at, *rows in cells_of(sample.boxes, kept, judge(sample.boxes, kept, kept[:0])) if at == cell
        ]
        layers = [
            detection_outlines(
                sample, boxes[[rows[side] for rows in entries if rows[side] is not None]], "bold", colour, tagged=False
            )
            for side, (boxes, colour) in enumerate([(sample.boxes, palette.CYAN), (kept, palette.YELLOW)])
        ]
        return thumbnail(pane_of("", sample, layers), 320, 240), f"{base_name(sample.name)} ({count})"

    where = f"{choice.confusion.count(cell):,} in {counted(len(images), 'image')}"
    st.caption(
        f"{plain(title)}: {where}. Labels are cyan and detections yellow. Opening one also takes these settings."
    )
    if (clicked := paged_gallery(f"cell {cell}", len(images), card)) is not None:
        library.choose(visitor_dataset.name, visitor_dataset.names[images[clicked][0]])
        opened(choice.step)
        lift()
