"""The charts and pictures of a suggestion, and its report."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from augscope.advice import Gap, Suggestion
from augscope.advice.costs import RobustnessCurve
from augscope.advice.likeness import MatchedImage
from augscope.advice.properties import PROPERTIES
from augscope.core.sample import Sample
from augscope.core.text_tables import TextTable
from augscope.drawing.charts import Curve, LineChart
from augscope.drawing.layers import pane_of
from augscope.drawing.report import HtmlReport, ReportCode, ReportPart, ReportPictures, ReportSection
from augscope.drawing.scene import Pane
from augscope.statistics.pixels import spread

_SETS = {"train": "Training", "field": "Field", "augmented": "Augmented"}
_POINTS = 80
_MOST_PAIRS = 6


def distribution_chart(gap: Gap) -> LineChart:
    """Show how a property is spread in the three sets. Each curve is smoothed, and has its peak at 1."""
    everything = np.concatenate(list(gap.values.values()))
    low, high = np.quantile(everything, [0.005, 0.995])
    width = max((high - low) / 30, PROPERTIES[gap.property].least * abs(high) / 4, 1e-6)
    places = np.linspace(low - 3 * width, high + 3 * width, _POINTS)
    curves = []
    for key, name in _SETS.items():
        density = np.exp(-0.5 * ((places[:, None] - gap.values[key]) / width) ** 2).sum(1)
        curves.append(Curve(name, places.tolist(), (density / max(density.max(), 1e-30)).tolist()))
    title = f"{gap.property.replace('_', ' ').capitalize()}: {gap.covered_before:.0%} → {gap.covered_after:.0%} covered"
    return LineChart(title, curves, x_format=".3g", y_format=".1f")


def robustness_chart(curve: RobustnessCurve) -> LineChart:
    """Show a model's score against one step's strength, with the field's strength marked."""
    points = sorted(zip(curve.values, curve.scores, strict=True))
    return LineChart(
        f"{curve.op}: the field costs {curve.cost:.3f} of {curve.metric}",
        [Curve(curve.metric, [value for value, _ in points], [score for _, score in points])],
        x_title=curve.parameter,
        y_title=curve.metric,
        marks=[(curve.field_value, "field")],
    )


def shown_matches(suggestion: Suggestion) -> Sequence[MatchedImage]:
    """Pick the field images that are least like the training set, and some of the others."""
    least, others = suggestion.matches[: _MOST_PAIRS // 3], suggestion.matches[_MOST_PAIRS // 3 :]
    return [*least, *(others[at] for at in spread(len(others), _MOST_PAIRS - len(least)))]


def match_panes(match: MatchedImage, suggestion: Suggestion) -> list[Pane]:
    """Show a field image and its augmented twin between the same black and white, so that both look as they are."""
    panes = []
    for kind, name, image in (("Field", match.name, match.image), ("Augmented", match.nearest_name, match.nearest)):
        title = f"{kind}: {PurePosixPath(name).name}"
        shown = np.rint(suggestion.levels.shares(image).clip(0, 1) * 255).astype(np.uint8)
        panes.append(pane_of(title, Sample(title, shown)))
    return panes


def suggestion_report(suggestion: Suggestion) -> HtmlReport:
    """Describe a suggestion's report."""
    header, *rows = suggestion.table()
    lines: list[ReportPart] = [suggestion.lines.heading, ReportCode(suggestion.lines.text)]
    differing = [gap for gap in suggestion.gaps if gap.differs]
    pairs = [ReportPictures(match_panes(match, suggestion), side=320) for match in shown_matches(suggestion)]
    sections = [
        ReportSection("What to change", lines if suggestion.changes else []),
        ReportSection("What each gap costs the model", [robustness_chart(curve) for curve in suggestion.curves]),
        ReportSection("The gaps", [TextTable(header, rows), *map(distribution_chart, differing)]),
        ReportSection("Field images beside their most similar augmented ones", pairs),
        ReportSection("The whole recipe", [ReportCode(suggestion.recipe.to_json())]),
    ]
    return HtmlReport("Which augmentation to use", suggestion.verdict, suggestion.findings, sections)
