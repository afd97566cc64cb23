"""A sweep as a curve or a heat map whose points can be clicked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from augscope.drawing import palette
from augscope.statistics import Best, Metric, Sweep
from augscope.statistics.verdicts.best import Point
from augscope.ui.widgets import charts
from augscope.ui.widgets.charts import Spec


def plot(found: Sweep, metric: Metric, best: Best, now: Sequence[Any]) -> Point | None:
    """Show a metric at every point, with the best and the present setting marked. Return a point that is clicked."""
    key = metric.key
    grid = found.grid(key)
    flat = len(found.axes) == 1
    points = [point for point in found.points if not np.isnan(grid.value[point])]

    def markers(some: Sequence[Point], name: str, **marker: Any) -> Spec:
        texts = [f"{found.describe(at)}<br>{metric.text(found.points[at].estimate(key, grid.over))}" for at in some]
        return {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "showlegend": bool(name),
            "x": [at[0] for at in some],
            "y": [grid.value[at] if flat else at[1] for at in some],
            "customdata": [list(at) for at in some],
            "hovertext": texts,
            "hoverinfo": "text",
            "marker": marker,
            "unselected": {"marker": {"opacity": marker.get("opacity", 1)}},
        }

    if flat:
        places = [at[0] for at in points]
        band = {"x": places + places[::-1], "y": [*grid.low[places], *grid.high[places[::-1]]], "fill": "toself"}
        quiet = {"type": "scatter", "mode": "lines", "hoverinfo": "skip"}
        traces: list[Spec] = [
            quiet | band | {"name": "95% interval", "fillcolor": "rgba(86,180,233,0.25)", "line": {"width": 0}},
            quiet
            | {"x": places, "y": grid.value[places].tolist(), "line": {"color": palette.BLUE}, "showlegend": False},
            markers(points, "", color=palette.BLUE, size=10),
        ]
    else:
        bar = {"tickformat": metric.unit.format, "thickness": 12}
        heat = {"type": "heatmap", "z": grid.value.T.tolist(), "colorscale": "Viridis", "colorbar": bar}
        traces = [heat | {"hoverinfo": "skip", "xgap": 1, "ygap": 1}, markers(points, "", opacity=0, size=34)]
    edge = {"line": {"color": palette.BLACK, "width": 1}}
    marked: dict[str, tuple[list[Point], Spec]] = {
        "past the limit": ([at for at in points if at not in best.allowed], {"symbol": "x", "color": palette.GREY}),
        "too close to tell": (list(best.rivals), {"symbol": "diamond", "color": palette.WHITE}),
        "best": ([best.point] if best.point else [], {"symbol": "star", "color": palette.ORANGE, "size": 18}),
    }
    traces += [markers(some, name, **{"size": 9} | edge | look) for name, (some, look) in marked.items() if some]
    if present := [at for at in points if list(found.values_at(at)) == list(now)]:
        traces.append(
            markers(present, "in use", symbol="circle-open", size=26, color=palette.VERMILION, line={"width": 2})
        )

    def axis(number: int) -> Spec:
        values = found.axes[number].values
        ticks = {
            "tickvals": list(range(len(values))),
            "ticktext": [f"{v:g}" if type(v) is float else str(v) for v in values],
        }
        return ticks | {"title": found.axes[number].caption(found.recipe), "showgrid": False, "zeroline": False}

    yaxis = {"tickformat": metric.unit.format} if flat else axis(1) | {"range": [-0.5, found.shape[1] - 0.5]}
    xaxis = axis(0) | {"range": [-0.5, found.shape[0] - 0.5]}
    title = f"{charts.inert(metric.title, 80)}. Click a point to use its setting."
    clicked = charts.show("sweep", title, traces, height=430, pick=True, xaxis=xaxis, yaxis=yaxis, showlegend=True)
    return None if clicked is None else tuple(clicked.values() if isinstance(clicked, dict) else clicked)
