"""The report of what a page shows: one draw of one sample."""

from __future__ import annotations

import numpy as np

from augscope.core.findings import counted
from augscope.core.text_tables import TextTable
from augscope.drawing.report import HtmlReport, ReportCode, ReportPictures, ReportSection
from augscope.drawing.scene import Scene
from augscope.recipe import Recipe, Trace


def draw_report(trace: Trace, scene: Scene) -> HtmlReport:
    """Describe a draw by its scene, with the recipe that makes it again."""
    told = {finding.message for finding in trace.findings}
    remarks = [text for text in (scene.remark, *scene.notices) if text and text not in told]
    panes = [pane for pane in scene.panes if not pane.in_strip]
    rows = [[headline.label, headline.value, headline.help] for headline in scene.headlines]
    sections = [
        ReportSection("The picture", [ReportPictures(panes, side=960 if len(panes) == 1 else 500), *remarks]),
        ReportSection("Its numbers", [TextTable(["Measure", "Value", "Meaning"], rows)] if rows else []),
    ]
    if trace.stages and isinstance(trace.recipe, Recipe):
        call = f"Call this recipe on {trace.original.name} with draw={trace.draw} to make the same result."
        sections.append(ReportSection("How to make it again", [call, ReportCode(trace.recipe.to_json())]))
    steps = ", ".join(step.title for step in trace.recipe.active_steps)
    title = f"{steps}: {trace.original.name}" if steps else trace.original.name
    return HtmlReport(title, _verdict(trace), trace.findings, sections)


def _verdict(trace: Trace) -> str:
    sample, result = trace.original, trace.result
    shares = trace.shares[sample.boxes.is_object]
    sentences = []
    if trace.recipe.suppressions:
        sentences.append(f"Of {counted(len(sample.detections), 'candidate')}, {len(result.detections):,} are kept.")
    if not trace.recipe.augmentations:
        return " ".join(sentences) or f"This sample has {counted(len(shares), 'labelled object')}."
    if len(shares):
        whole, lost = np.count_nonzero(shares == 1), np.count_nonzero(shares == 0)
        fates = f"leaves {whole:,} whole, cuts {len(shares) - whole - lost:,} and loses {lost:,}"
        sentences.append(f"Of the sample's {counted(len(shares), 'object')}, this draw {fates}.")
    height, width = result.size
    labelled = counted(int(result.boxes.is_object.sum()), "labelled object")
    return " ".join([*sentences, f"The result is {width} × {height} pixels, with {labelled}."])
