"""The Histograms tab: each channel's values before and after, and how far pixels have changed."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from augscope.drawing import palette
from augscope.drawing.charts import Curve, LineChart
from augscope.drawing.draw_scenes import in_view
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.widgets import charts

_BINS = 64
_MOST_PIXELS = 1_000_000
_MOST_CHANNELS = 3
_RGB = {"Red": palette.VERMILION, "Green": palette.GREEN, "Blue": palette.BLUE}


def histogram_charts(before: NDArray[Any], after: NDArray[Any]) -> list[LineChart]:
    """Chart the values of each of the first channels of two ``(H, W, C)`` images, and their differences."""
    stride = math.ceil(math.sqrt(before[..., 0].size / _MOST_PIXELS)) | 1  # odd, so that JPEG's blocks do not line up
    old, new = (
        np.nan_to_num(each[::stride, ::stride, :_MOST_CHANNELS], posinf=0, neginf=0) for each in (before, after)
    )
    is_whole = before.dtype.kind in "iu"
    ends = [0, 255] if before.dtype == np.uint8 else [min(old.min(), new.min()), max(old.max(), new.max())]
    edges = _edges(float(ends[0]), float(ends[1]), is_whole)
    channels = _RGB if before.shape[2] in (3, 4) else {f"Channel {at + 1}": palette.BLUE for at in range(old.shape[2])}
    made = []
    for at, (name, colour) in enumerate(channels.items()):
        curves = [_curve("before", old[..., at], edges, palette.GREY), _curve("after", new[..., at], edges, colour)]
        made.append(LineChart(name if len(channels) > 1 else "Grey", curves, "value", "of pixels", y_format=".0%"))
    changes = new.astype(np.float64) - old
    reach = float(np.abs(changes).max())
    curve = _curve("change", changes, _edges(-reach, reach, is_whole), palette.ORANGE)
    return [*made, LineChart("Change", [curve], "after, less before", "of values", y_format=".0%")]


def _edges(low: float, high: float, is_whole: bool) -> NDArray[np.float64]:
    """Whole values get bins of one whole width, or some bins would hold more of them than others."""
    if not is_whole:
        return np.histogram_bin_edges([low, high], _BINS)
    width = math.ceil((high - low + 1) / _BINS)
    return np.arange(low - 0.5, high + 0.5 + width, width)


def _curve(name: str, values: NDArray[Any], edges: NDArray[np.float64], colour: str) -> Curve:
    shares = np.histogram(values, edges)[0] / values.size
    return Curve(name, ((edges[1:] + edges[:-1]) / 2).tolist(), shares.tolist(), colour=colour)


def histograms_tab(work: ComputedDraw) -> None:
    """Show the histograms of the frame in view."""
    before, after = (in_view(work.trace, each, work.chosen.frame).image for each in (work.sample, work.trace.result))
    made = histogram_charts(before, after)
    for place, chart in zip(st.columns(len(made)), made, strict=True):
        with place:
            charts.described(f"histogram {chart.title}", chart)
    st.caption("A peak at either end means clipped values, whose detail is gone for good.")
