"""The report of chosen thresholds."""

from __future__ import annotations

import math

from augscope.core.device import Device
from augscope.core.errors import DataError
from augscope.core.sample import Dataset
from augscope.core.text_tables import TextTable
from augscope.drawing import palette
from augscope.drawing.charts import Curve, LineChart
from augscope.drawing.layers import detection_outlines, pane_of
from augscope.drawing.report import HtmlReport, ReportCode, ReportPictures, ReportSection
from augscope.drawing.scene import Outlines, Pane
from augscope.statistics.scoring.curves import DetectionCounts, ScoreCurve
from augscope.statistics.scoring.threshold_choice import ThresholdChoice

_MOST_CURVES = 5
_MOST_PICTURES = 6
_MOST_CELLS = 15


def threshold_table(choice: ThresholdChoice) -> TextTable:
    """Give each class's threshold with its held-out scores, and the scores of all together."""

    def cells(counts: DetectionCounts) -> list[str]:
        ratios = ["–" if math.isnan(each) else f"{each:.3f}" for each in (counts.precision, counts.recall, counts.f1)]
        return [f"{counts.objects:,}", *ratios]

    rows = [
        [each.name, f"{each.threshold:g}" if each.is_own else f"{each.threshold:g} (shared)", *cells(each.held_out)]
        for each in choice.classes
        if each.is_own or any(each.held_out)
    ]
    rows += [["All, held out", "", *cells(choice.held_out)], ["All, where chosen", "", *cells(choice.chosen_on)]]
    return TextTable(["Class", "Score above", "Objects", "Precision", "Recall", "F1"], rows)


def thresholds_report(choice: ThresholdChoice, dataset: Dataset) -> HtmlReport:
    """Describe a choice, with its curves and the held-out images that have the most mistakes."""
    key = "Labels are blue, and the detections that these settings keep are orange."
    sections = [
        ReportSection("Thresholds", [choice.parts.description, threshold_table(choice), *_charts(choice)]),
        ReportSection("Mistakes, held out", [_mistakes(choice), ReportPictures(_worst(choice, dataset), key, 320)]),
        ReportSection("As a recipe", [] if choice.mix_up else [ReportCode(choice.recipe.to_json())]),
    ]
    return HtmlReport("NMS thresholds", choice.verdict, choice.findings, sections)


def _charts(choice: ThresholdChoice) -> list[LineChart]:
    commonest = sorted(choice.classes, key=lambda each: -each.held_out.objects)[:_MOST_CURVES]
    curves = [("all", choice.curves.of())]
    curves += [(each.name, choice.curves.of(each.label)) for each in commonest if each.held_out.objects]

    def line(name: str, curve: ScoreCurve, x: str, y: str) -> Curve:
        points = curve.drawn_points()
        return Curve(name, getattr(curve, x)[points].tolist(), getattr(curve, y)[points].tolist())

    precision = [line(name, curve, "recall", "precision") for name, curve in curves]
    f1 = [line(name, curve, "scores", "f1") for name, curve in curves]
    return [
        LineChart("Precision and recall, held out", precision, "recall", "precision", y_format=".2f"),
        LineChart("F1, held out", f1, "score threshold", "F1", y_format=".2f"),
    ]


def _mistakes(choice: ThresholdChoice) -> TextTable:
    cells = choice.confusion.to_rows({each.label: each.name for each in choice.classes})
    rows = [
        [cell["labelled"] or "nothing", cell["detected"] or "nothing", f"{cell['count']:,}"]
        for cell in cells
        if cell["labelled"] != cell["detected"]
    ]
    return TextTable(["Labelled", "Detected", "Count"], rows[:_MOST_CELLS])


def _worst(choice: ThresholdChoice, dataset: Dataset) -> list[Pane]:
    panes = []
    for index, count in choice.confusion.mistakes().most_common(_MOST_PICTURES):
        try:
            sample = dataset.read(index, mask=False).frame(0)
        except DataError:
            continue  # Detections are scored without their images.
        kept = choice.recipe.suppressed(sample, 0, Device.named("cpu"))
        labels = Outlines(sample.boxes.xyxy, palette.SKY, corners=sample.boxes.corners)
        layers = [labels, detection_outlines(sample, kept, colour=palette.ORANGE)]
        panes.append(pane_of(f"{count:,} wrong: {sample.name}", sample, layers))
    return panes
