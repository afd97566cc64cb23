"""The report of predicted masks against the labels, and the tint that shows where they agree."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import counted
from augscope.core.sample import Sample
from augscope.core.text_tables import TextTable
from augscope.drawing import palette
from augscope.drawing.charts import BarChart, Bars
from augscope.drawing.layers import pane_of
from augscope.drawing.report import HtmlReport, ReportPictures, ReportSection
from augscope.drawing.scene import Pane, Tint
from augscope.statistics.segmentation import AGREED, MaskComparison, Overlap, mean_of

AGREEMENT_COLOURS = {"agreed": palette.SKY, "missed": palette.VERMILION, "extra": palette.YELLOW}

_MOST_PICTURES = 6
_MOST_BARS = 40
_MOST_IMAGES = 10


def agreement_tint(marks: NDArray[np.uint8], opacity: float) -> Tint:
    """Colour the marks of `agreement_map`."""
    return Tint(marks, np.asarray, tuple(AGREEMENT_COLOURS.values()), opacity)


def worst_frame(marks: NDArray[np.uint8]) -> int:
    """Return the slice of a volume with the most wrong pixels."""
    return int(np.count_nonzero(marks > AGREED, axis=(1, 2)).argmax())


def agreement_pane(title: str, sample: Sample, marks: NDArray[Any]) -> Pane:
    """Show a sample under its marks; of a volume, the worst slice."""
    if marks.shape != sample.image.shape[:-1]:
        return pane_of(title, sample.frame(0))
    if marks.ndim == 3:
        frame = worst_frame(marks)
        sample, marks = sample.frame(frame), marks[frame]
    return pane_of(title, sample, tints=[agreement_tint(marks, 0.55)])


def class_table(found: MaskComparison) -> TextTable:
    """Give each class's scores, and those of all together."""

    def row(name: str, overlap: Overlap) -> list[str]:
        return [name, f"{overlap.dice:.4f}", f"{overlap.iou:.4f}", *(f"{count:,}" for count in overlap)]

    rows = [row(found.name(label), overlap) for label, overlap in found.classes.items()]
    if len(found.classes.keys() - {0}) > 1:
        rows.append(row("All as one foreground", found.foreground))
        means = [f"{mean_of(found.classes, metric):.4f}" for metric in ("dice", "iou")]
        rows.append(["Mean but background", *means, "", "", ""])
    return TextTable(["Class", "Dice", "IoU", "Agreed", "Missed", "Extra"], rows)


def worst_table(found: MaskComparison) -> TextTable:
    """List the images that agree least."""
    rows = [[image.name, f"{image.dice():.4f}"] for image in found.worst()[:_MOST_IMAGES]]
    return TextTable(["Worst first", "Mean Dice"], rows)


def masks_report(found: MaskComparison) -> HtmlReport:
    """Describe a comparison, with pictures of its worst images."""
    labels = sorted(found.classes.keys() - {0}, key=lambda label: found.classes[label].dice)[:_MOST_BARS]
    bars = Bars("Dice", [found.classes[label].dice for label in labels])
    chart = BarChart("Dice by class, worst first", [found.name(label) for label in labels], [bars])
    panes = []
    for image in found.worst()[:_MOST_PICTURES]:
        try:
            sample = found.predictions.dataset.read(image.position, mask=False)
        except DataError:
            continue  # Masks are compared without their images.
        panes.append(agreement_pane(f"{image.dice():.3f}: {image.name}", sample, found.marks(image.position)))
    key = "Blue is agreed, red is missed or of the wrong class, and yellow is extra."
    scope = f"Each score is over all pixels of {counted(len(found.images), 'sample')}."
    sections = [
        ReportSection("By class", [scope, chart, class_table(found)]),
        ReportSection("Worst images", [ReportPictures(panes, key, side=320), worst_table(found)]),
    ]
    return HtmlReport("Predicted masks against the labels", found.verdict, found.findings, sections)
