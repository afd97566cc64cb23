"""A result as one HTML file, which needs no network and runs no script."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path

import jinja2

from augscope.core.findings import Finding
from augscope.core.text_tables import TextTable
from augscope.drawing.charts import AxisScale, BarChart, Curve, LineChart, colours_of
from augscope.drawing.flat import still
from augscope.drawing.raster import data_uri
from augscope.drawing.scene import Pane, Scene

SIGNATURE = '<meta name="generator" content="augscope">'
"""What tells a report from any other HTML file. It stands in the first lines."""

_MOST_OF_A_KIND = 200


@dataclass(frozen=True)
class ReportPictures:
    """Panes with their overlays, side by side, each under its title and `side` pixels long."""

    panes: Sequence[Pane]
    caption: str = ""
    side: int = 480


@dataclass(frozen=True)
class ReportCode:
    """Text whose lines and spaces matter, such as a recipe."""

    text: str


ReportPart = str | TextTable | ReportPictures | ReportCode | LineChart | BarChart
"""A string is a paragraph."""


@dataclass(frozen=True)
class ReportSection:
    """Parts under a heading. A section with no parts is left out."""

    title: str
    parts: Sequence[ReportPart]


@dataclass(frozen=True)
class HtmlReport:
    """All that a report says. Every text is plain, and is shown as it is.

    The verdict comes first, then the findings by kind, the sections, and the `command` that gives the same result.
    """

    title: str
    verdict: str
    findings: Sequence[Finding] = ()
    sections: Sequence[ReportSection] = ()
    command: str = ""

    def to_html(self) -> str:
        """Return the whole file."""
        page = _template().render(report=self, kinds=_by_kind(self.findings), most=_MOST_OF_A_KIND)
        # A file name that is not valid Unicode could not be written otherwise.
        return page.encode("utf-8", "backslashreplace").decode("utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for kind in (TextTable, ReportPictures, ReportCode, LineChart, BarChart):
        environment.tests[kind.__name__] = lambda part, kind=kind: isinstance(part, kind)
    environment.tests["finite"] = math.isfinite
    environment.filters["formatted"] = format
    environment.globals.update(
        zip=zip,
        colours_of=colours_of,
        pictures_of=_pictures_of,
        line_scales=_line_scales,
        bar_scale=_bar_scale,
        stretches=_stretches,
    )
    return environment.get_template("report.html")


def _by_kind(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group findings by their kind, the faults first."""
    groups = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: not finding.fault):
        groups[finding.kind, finding.fault].append(finding)
    return list(groups.values())


def _pictures_of(part: ReportPictures) -> list[tuple[str, str]]:
    """Return each pane's title and its picture as a data URI."""
    return [(pane.title, data_uri(still(pane, part.side))) for pane in Scene(part.panes).panes]


def _line_scales(chart: LineChart) -> tuple[AxisScale, AxisScale]:
    across = [place for place, _ in chart.marks]
    heights = [0.0]
    for curve in chart.curves:
        across.extend(curve.x)
        for values in (curve.y, curve.low, curve.high):
            heights.extend(() if values is None else values)
    count = len(chart.x_names)
    x_scale = AxisScale(-0.5, count - 0.5, range(count)) if count else AxisScale.around(across)
    return x_scale, AxisScale.around(heights)


def _bar_scale(chart: BarChart) -> AxisScale:
    return AxisScale.around([0, *(value for bars in chart.series for value in bars.values)])


def _stretches(curve: Curve, *columns: Sequence[float]) -> list[list[tuple[float, ...]]]:
    """Return rows of x and some columns, split wherever a value is not finite."""
    rows = zip(curve.x, *columns, strict=True)
    runs = groupby(rows, key=lambda row: all(map(math.isfinite, row)))
    return [list(run) for is_finite, run in runs if is_finite]
