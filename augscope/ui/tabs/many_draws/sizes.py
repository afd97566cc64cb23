"""Charts of how large objects are, as they were labelled and as the model sees them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from augscope.drawing.reports.stats import UNAUGMENTED
from augscope.statistics import Statistics
from augscope.ui.tabs.many_draws.by_class import side_colours
from augscope.ui.widgets import charts

_SHARES = {"lowerfence": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "upperfence": 0.95}
_AXIS = {"type": "log", "tickvals": [2**power for power in range(15)]}
_SMALL = {"type": "line", "x0": 32, "x1": 32, "y0": 0, "y1": 1, "yref": "paper", "line": {"dash": "dot", "width": 1}}
"""Where COCO's small objects end."""


def distribution(sides: Mapping[str, Statistics], name: str | None) -> None:
    """Chart the sizes of one class's objects, or of all, without augmentation and under each setting."""
    histograms = {UNAUGMENTED: next(iter(sides.values())).sizes(name)[0]}
    histograms |= {side: found.sizes(name)[1] for side, found in sides.items()}
    traces = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": side,
            "x": edges.repeat(2).tolist(),
            "y": [0, *(counts / counts.sum()).repeat(2).tolist(), 0],
            "line": {"color": colour, "width": 2},
            "fill": "tozeroy" if side == UNAUGMENTED else "none",
            "hovertemplate": "%{y:.1%} of objects near %{x:.0f} pixels",
        }
        for (side, (edges, counts)), colour in zip(histograms.items(), side_colours(histograms), strict=True)
        if counts.any()
    ]
    title = "Object size" + (f" ({charts.inert(name)})" if name is not None else "")
    axes: dict[str, Any] = {"xaxis": _AXIS | {"title": "pixels"}, "yaxis": {"tickformat": ".0%", "title": "of objects"}}
    charts.show("sizes", title, traces, showlegend=True, shapes=[_SMALL], **axes)


def by_class(sides: Mapping[str, Statistics]) -> None:
    """Chart each class's sizes as a box from quartile to quartile, with whiskers to 5% and 95%."""
    first, shares = next(iter(sides.values())), list(_SHARES.values())
    names = dict.fromkeys(name for found in sides.values() for name in found.classes("median_size"))
    series = {UNAUGMENTED: {name: first.size_quantiles(shares, name)[0] for name in names}}
    series |= {side: {name: found.size_quantiles(shares, name)[1] for name in names} for side, found in sides.items()}
    order = sorted(names, key=lambda name: min(np.nan_to_num(series[side][name][2]) for side in sides))
    traces = []
    for (side, quantiles), colour in zip(series.items(), side_colours(series), strict=True):
        rows = [row for row, name in enumerate(order) if np.isfinite(quantiles[name]).all()]
        table = np.reshape([quantiles[order[row]] for row in rows], (-1, len(shares))).round(1)
        look = {"type": "box", "orientation": "h", "name": side, "line": {"color": colour, "width": 1.5}}
        traces.append(look | {"y": rows, "hoverinfo": "x", **dict(zip(_SHARES, table.T.tolist(), strict=True))})
    layout: dict[str, Any] = {"boxmode": "group", "boxgap": 0.2, "boxgroupgap": 0.1, "shapes": [_SMALL]}
    charts.rows("sizes by class", "Size by class, smallest first", order, traces, _AXIS, row=10 * len(series), **layout)
