"""The HTML file behind --report."""

import math
from html.parser import HTMLParser

import numpy as np
import pytest

from augscope import Boxes, Sample
from augscope.core.findings import UNREADABLE
from augscope.core.text_tables import TextTable
from augscope.drawing.charts import AxisScale, BarChart, Bars, Curve, LineChart
from augscope.drawing.draw_scenes import labelled_pane
from augscope.drawing.report import SIGNATURE, HtmlReport, ReportCode, ReportPictures, ReportSection


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def report_with(name):
    image = np.full((40, 60, 3), 90, np.uint8)
    sample = Sample("a.png", image, boxes=Boxes.of([[5, 5, 30, 30]], [0]), classes={0: name})
    curve = Curve(name, [0, 1, 2, 3], np.array([0.9, 0.8, math.nan, 0.2]), [0.8, 0.7, 0, 0.1], [1, 0.9, 1, 0.3])
    parts = [
        name,
        TextTable([name], [[name]]),
        ReportCode(name),
        ReportPictures([labelled_pane(name, sample)], name),
        LineChart(name, [curve, Curve("other", [0, 3], [0.5, 0.4])], name, name, marks=[(1, name)]),
        BarChart(name, [name, "b"], [Bars(name, [0.5, 0.25]), Bars("other", [math.nan, -0.25])]),
    ]
    return HtmlReport(name, name, [UNREADABLE(name, sample=name)], [ReportSection(name, parts)], name)


def test_a_users_text_stays_text():
    name = '"><b id=x>&amp;'
    page, tame = Parsed(report_with(name).to_html()), Parsed(report_with("cat").to_html())
    assert [(tag, list(attributes)) for tag, attributes in page.tags] == [(tag, list(each)) for tag, each in tame.tags]
    assert page.text.count(name) == tame.text.count("cat") > 15


def test_a_report_refers_to_nothing_outside_itself():
    text = report_with("bad name \udcff").to_html()
    page = Parsed(text)
    assert [image["src"][:11] for image in page.all("img")] == ["data:image/"]
    assert not page.all("script") and not page.all("link") and "://" not in text
    assert SIGNATURE.encode() in text.encode()[:1024]


def test_charts_are_to_scale_and_leave_gaps():
    page = Parsed(report_with("cat").to_html())
    assert [len(line["points"].split()) for line in page.all("polyline")] == [2, 1, 2]
    half, quarter, negative = page.all("rect")
    assert float(half["width"]) == pytest.approx(2 * float(quarter["width"]), abs=0.2)
    assert float(negative["x"]) + float(negative["width"]) == pytest.approx(float(half["x"]), abs=0.2)


@pytest.mark.parametrize("values", [[], [math.nan], [0], [3, 3], [0, 1], [-0.02, 0.31], [5, 12345], [0, 1e-7]])
def test_an_axis_holds_its_values(values):
    scale = AxisScale.around(values)
    assert 2 <= len(scale.ticks) <= 9
    assert all(-1e-9 <= scale.share(value) <= 1 + 1e-9 for value in values if math.isfinite(value))
