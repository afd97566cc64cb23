"""Plain charts. Names that users gave go through `inert`, since Plotly reads some HTML."""

from __future__ import annotations

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from augscope.drawing import palette
from augscope.drawing.charts import BarChart, LineChart, colours_of

Spec = dict[str, Any]

_LONGEST_NAME = 26
_MOST_IN_LEGEND_LINE = 3
_MARGIN = {"l": 0, "r": 8, "b": 0}
_ROW, _AROUND_ROWS = 20, 80
"""Pixels of height for a row of bars, and for a chart's title and axis."""


def inert(name: str, longest: int = _LONGEST_NAME) -> str:
    """Return a name as text that Plotly shows as it is, shortened if need be."""
    half = longest // 2
    short = name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}"
    return html.escape(short, quote=False).replace("%{", "%&#123;")


def show(key: str, title: str, traces: Sequence[Spec], *, height: int = 270, pick: bool = False, **layout: Any) -> Any:
    """Show a chart. With `pick`, return the ``customdata`` of a point that was just clicked, or None."""
    for axis in ("xaxis", "yaxis"):
        layout[axis] = {"fixedrange": True, "automargin": True, **layout.get(axis, {})}
        if isinstance(layout[axis].get("title"), str):
            layout[axis]["title"] = {"text": layout[axis]["title"], "font": {"size": 12}, "standoff": 6}
    has_legend = layout.get("showlegend") or "<br>" in title
    base = {
        "title": {
            "text": title,
            "font": {"size": 14},
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 20 if "<br>" in title else 6},
        },
        "margin": _MARGIN | {"t": 52 if has_legend else 32, "l": 58 * ("title" in layout["yaxis"])},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "showlegend": False,
        "dragmode": False,
    }
    # A selection lasts as long as its chart, so each click is followed by a new one.
    turn = st.session_state.get(f"{key} turn", 0)
    options: dict[str, Any] = {"on_select": "rerun", "selection_mode": "points"} if pick else {}
    figure = {"data": list(traces), "layout": base | layout}
    event = st.plotly_chart(figure, key=f"{key} {turn}", height=height, config={"displayModeBar": False}, **options)
    for point in event.selection.points if pick else ():
        if point.get("customdata") is not None:
            st.session_state[f"{key} turn"] = turn + 1
            return point["customdata"]
    return None


def histogram(key: str, title: str, edges: NDArray[Any], counts: NDArray[Any], *, of: str, **xaxis: Any) -> None:
    """Show the share of things, called `of`, between each two edges."""
    trace = {
        "type": "bar",
        "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
        "y": (counts / max(counts.sum(), 1)).tolist(),
        "width": (np.diff(edges) * 0.92).tolist(),
        "marker": {"color": palette.BLUE, "line": {"width": 0}},
        "hovertemplate": f"%{{y:.1%}} of {of} near %{{x}}<extra></extra>",
    }
    show(key, title, [trace], xaxis=xaxis, yaxis={"tickformat": ".0%", "title": f"of {of}"})


def bars(
    key: str,
    title: str,
    names: Sequence[str],
    series: Mapping[str, tuple[Any, Sequence[float], Sequence[str]]],
    *,
    stacked: bool = False,
    tickformat: str = ".0%",
    height: int = 270,
) -> None:
    """Show a row of bars for each name. A series has its colour or colours, its values, and their texts."""
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label,
            "y": list(range(len(names))),
            "x": list(values),
            "marker": {"color": colour},
            "hovertext": [f"{inert(name)}, {label}: {text}" for name, text in zip(names, texts, strict=True)],
            "hoverinfo": "text",
        }
        for label, (colour, values, texts) in series.items()
    ]
    mode, row = ("stack", _ROW) if stacked else ("group", max(_ROW, 9 * len(series)))
    rows(key, title, names, traces, {"tickformat": tickformat}, height=height, row=row, barmode=mode)


def rows(
    key: str,
    title: str,
    names: Sequence[str],
    traces: Sequence[Spec],
    xaxis: Spec,
    *,
    height: int = 270,
    row: int = _ROW,
    **layout: Any,
) -> None:
    """Show traces whose y counts some names from the top. Rows that do not fit in `height` are scrolled to."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [inert(name) for name in names]}
    layout["yaxis"] = ticks | {"range": [max(len(names), 3) - 0.5, -0.5], "zeroline": False}
    legend = _legend_line(traces)
    needed, top = len(names) * row + _AROUND_ROWS, 52 if legend else 32
    if needed <= height:
        show(key, title + legend, traces, height=height, xaxis=xaxis, margin=_MARGIN | {"t": top}, **layout)
        return
    # The scale goes on top, where it is in view from the start.
    layout |= {"xaxis": xaxis | {"side": "top"}, "margin": _MARGIN | {"t": top + 22}}
    with st.container(height=height + 60, border=False):
        show(key, f"{title} ({len(names):,}){legend}", traces, height=needed, **layout)


def _legend_line(traces: Sequence[Spec]) -> str:
    """Return a second line for a title. Plotly's own legend is no wider than the plot, and wraps into the title."""
    if len(traces) < 2:
        return ""
    keys = (f'<span style="color:{_colour_of(trace)}">■</span> {inert(trace["name"])}' for trace in traces)
    return f'<br><span style="font-size:12px;font-weight:400">{"   ".join(keys)}</span>'


def _colour_of(trace: Spec) -> str:
    return trace["marker" if "marker" in trace else "line"]["color"]


def heat_map(key: str, title: str, shares: NDArray[Any], *, aspect: float = 4 / 3, under: str | None = None) -> None:
    """Show shares over an image's area, and the image itself `under` them if its data URI is given."""
    rows, columns = shares.shape
    trace = {
        "type": "heatmap",
        "z": shares.round(5).tolist(),
        "zmin": 0,
        "colorscale": "Viridis",
        "opacity": 0.72 if under else 1,
        "colorbar": {"tickformat": ".0%" if shares.max() > 0.05 else ".1%", "thickness": 10},
        "hovertemplate": "%{z:.2%}<extra></extra>",
    }
    place = {"x": -0.5, "y": -0.5, "sizex": columns, "sizey": rows, "xref": "x", "yref": "y"}
    images = [{"source": under, "sizing": "stretch", "layer": "below", **place}] if under else []
    hidden = {"visible": False, "constrain": "domain"}
    yaxis = hidden | {"range": [rows - 0.5, -0.5], "scaleanchor": "x", "scaleratio": 1 / aspect}
    show(key, title, [trace], xaxis=hidden, yaxis=yaxis, images=images)


def described(key: str, chart: LineChart | BarChart, *, height: int = 270) -> None:
    """Show a chart from the description that a report also takes."""
    title = inert(chart.title, 120)
    if isinstance(chart, BarChart):
        series = {
            inert(each.name): (colour, each.values, [format(value, chart.format) for value in each.values])
            for each, colour in zip(chart.series, colours_of(chart.series), strict=True)
        }
        bars(key, title, chart.names, series, tickformat=_tick_format(chart.format), height=height)
        return
    traces: list[Spec] = []
    for curve, colour in zip(chart.curves, colours_of(chart.curves), strict=True):
        x = list(curve.x)
        if curve.low is not None and curve.high is not None:
            band = {"x": x + x[::-1], "y": [*curve.low, *reversed(curve.high)], "fill": "toself", "fillcolor": colour}
            traces.append(band | {"mode": "none", "opacity": 0.2, "hoverinfo": "skip", "showlegend": False})
        mode = "lines+markers" if len(x) <= 20 else "lines"
        traces.append({"name": inert(curve.name), "x": x, "y": list(curve.y), "mode": mode, "line": {"color": colour}})
    xaxis: Spec = {"title": inert(chart.x_title, 80), "tickformat": _tick_format(chart.x_format)}
    if chart.x_names:
        xaxis |= {"tickvals": list(range(len(chart.x_names))), "ticktext": [inert(name) for name in chart.x_names]}
    yaxis = {"tickformat": _tick_format(chart.y_format), "rangemode": "tozero"}
    if chart.y_title:
        yaxis["title"] = inert(chart.y_title, 80)
    marks = [
        {
            "type": "line",
            "x0": place,
            "x1": place,
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "line": {"dash": "dot", "width": 1.5},
            "label": {"text": inert(meaning), "textposition": "end", "font": {"size": 11}},
        }
        for place, meaning in chart.marks
    ]
    layout: Spec = {"xaxis": xaxis, "yaxis": yaxis, "shapes": marks}
    if len(chart.curves) <= _MOST_IN_LEGEND_LINE:
        title += _legend_line([trace for trace in traces if "name" in trace])
    else:
        layout |= {"showlegend": True, "legend": {"orientation": "h", "y": -0.3, "yanchor": "top"}}
    show(key, title, traces, height=height, **layout)


def _tick_format(python_format: str) -> str:
    """Plotly reads Python's formats, but its "g" keeps trailing zeros."""
    return python_format.replace("g", "~g")
