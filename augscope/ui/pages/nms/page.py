"""The page of non-max suppression."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import numpy as np
import streamlit as st

from augscope.core.findings import counted
from augscope.core.parameters import Choice, Flag
from augscope.core.settings import Settings
from augscope.drawing import palette
from augscope.drawing.layers import detection_layers, detection_outlines, pane_of
from augscope.drawing.numbers import percent
from augscope.drawing.objects import object_shapes
from augscope.drawing.scene import Headline, Layer, Lines, Outlines, Scene
from augscope.export import export_overlaps_code
from augscope.statistics import judge
from augscope.steps import Nms
from augscope.steps.nms import Suppressed
from augscope.steps.overlaps import has_corners, has_mask
from augscope.ui.pages import live
from augscope.ui.pages.nms.fusion import FusionReasons
from augscope.ui.pages.nms.matrix import MATRIX_RULE, matrix_for, matrix_input, matrix_options, matrix_work
from augscope.ui.pages.nms.models import equal_weights_button, run_button, weight_sections
from augscope.ui.pages.nms.reasons import LOSER, SHARED, WINNER, SuppressionReasons
from augscope.ui.pages.nms.results import whole_results
from augscope.ui.pages.nms.shapes import MaskReasons, RotatedReasons
from augscope.ui.pages.nms.thresholds import show_thresholds
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.session import edits, library
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import Selection
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.visit import Local, visit
from augscope.ui.tabs.code import pick_target, show_code
from augscope.ui.tabs.tables import boxes_tab
from augscope.ui.viewer.component import Click, Drag
from augscope.ui.widgets.downloads import Download
from augscope.ui.widgets.text import plain

_VERDICTS = {
    "hit": (palette.CYAN, "hit"),
    "duplicate": (palette.YELLOW, "duplicate"),
    "false_alarm": (palette.RED, "false alarm"),
    "ignored": (palette.GREY, "on a crowd"),
}
_MISSES = {
    "removed": (palette.MAGENTA, "missed: removed here"),
    "no_candidate": (palette.WHITE, "missed: no candidate"),
}
_DRAWN_SCORE = 0.9
_BY_OVERLAP = {"box": SuppressionReasons, "rotated": RotatedReasons, "mask": MaskReasons}


class NmsView(Settings):
    """How the boxes are shown."""

    suppressed: Annotated[
        bool, Flag(label="Show suppressed boxes", help="Draw them faintly. Those under the score threshold never show.")
    ] = True
    colour: Annotated[
        str,
        Choice(
            label="Colour by",
            help="The class, or how each kept box and each labelled object fares at an IoU of 0.5.",
            options={"class": "Class", "labels": "Against labels"},
        ),
    ] = "class"


NMS = Stored("nms", Nms(score_threshold=0.05), of_data=("class_thresholds", "weights"))
FIRST_SETTING = NMS.initial.but(score_threshold=0.2)
"""Keeps one box for each object of the first photo. Links count from `NMS.initial`, which therefore cannot be this."""
NMS_VIEW = Stored("nms_view", NmsView())

_PICKED = Local(lambda: ("", 0), per_set=True)
"""The sample and the row of the detection that is being explained."""


def reasons_of(work: ComputedDraw) -> SuppressionReasons:
    """Return what can be asked about the boxes of a draw."""
    step, outcome, choice = work.step, work.outcome, work.choice
    assert isinstance(step, Nms) and isinstance(outcome, Suppressed)
    found, matrix = work.sample.detections, matrix_for(work.chosen)
    if matrix is None:
        kind = FusionReasons if step.method == "fuse" else _BY_OVERLAP[step.overlap]
        return kind.of_step(step, choice, work.sample, outcome.kept)
    return SuppressionReasons(work.sample, outcome.kept, found.xyxy, found.scores, matrix_options(choice), matrix)


class NmsPage(OperatorPage):
    title = "NMS"
    first_photo = "images/dogs.jpg"
    stored = NMS

    def show(self) -> None:
        if NMS.value is NMS.initial and visit().set_name == "photos" and not visit().has_chosen:
            NMS.restore(FIRST_SETTING)
        super().show()

    def work(self, chosen: Selection) -> ComputedDraw:
        work, matrix = super().work(chosen), matrix_for(chosen)
        return work if matrix is None else matrix_work(work, matrix)

    def sections(self, chosen: Selection) -> list[Section]:
        if matrix_for(chosen) is None:
            found = chosen.all_frames.detections
            has_shapes = NMS.value.overlap != "box" or has_corners(found).any() or has_mask(found).any()
            return [
                *live.frame_sections(chosen),
                self.step_section(overlap={"main": bool(has_shapes)}),
                *weight_sections(NMS, chosen.visitor_dataset),
                NMS_VIEW.section(),
            ]
        return [MATRIX_RULE.section(), NMS.section(["score_threshold", "max_output_size"]), NMS_VIEW.section()]

    def code(self, work: ComputedDraw) -> None:
        if matrix_for(work.chosen) is None:
            super().code(work)
        else:
            target = pick_target(["python", "tensorflow"])
            show_code(export_overlaps_code(target, **matrix_options(work.choice)), target)

    def tables(self) -> Mapping[str, live.Tab]:
        return {"Edit detections": boxes_tab("detections")}

    def downloads(self, work: ComputedDraw) -> Mapping[str, Download]:
        is_offered = len(work.chosen.visitor_dataset) > 1 and matrix_for(work.chosen) is None
        return whole_results(work) if is_offered else {}

    def above_controls(self) -> None:
        super().above_controls()
        run_button(library.chosen().visitor_dataset)

    def below_controls(self) -> None:
        if own := NMS.value.class_thresholds:
            listed = plain(", ".join(f"{name} {bar:g}" for name, bar in own.items()))
            label = f"Drop the own thresholds of {counted(len(own), 'class')}"
            st.button(
                label,
                on_click=lambda: NMS.update(class_thresholds=None),
                help=listed,
                icon=":material/close:",
                width="stretch",
            )
        equal_weights_button(NMS, library.chosen().visitor_dataset)
        super().below_controls()
        matrix_input()

    def tabs(self) -> Mapping[str, live.Tab]:
        figures = replace(self.many_draws(), opened=lambda: NMS_VIEW.update(colour="labels"))

        def show(work: ComputedDraw) -> None:
            if matrix_for(work.chosen) is None:
                figures(work)
            else:
                st.info("Your matrix is about this sample alone. Colour the boxes against the labels to judge it.")

        usual = {label: tab for label, tab in super().tabs().items() if label != "Many draws"}
        return {"Many draws": show, "Thresholds": _thresholds, **usual}

    def scene(self, work: ComputedDraw) -> Scene:
        sample, reasons, view = work.sample, reasons_of(work), NMS_VIEW.value
        found, kept = sample.detections, work.outcome.sample.detections
        suppressed = reasons.candidates
        suppressed[reasons.kept] = False
        fate = "fused in" if isinstance(reasons, FusionReasons) else "suppressed"
        headlines = [
            Headline("Candidates", f"{len(found):,}", "All of this image's detections."),
            Headline("Under the score threshold", f"{np.count_nonzero(~reasons.candidates):,}"),
            Headline(
                fate.capitalize(), f"{np.count_nonzero(suppressed):,}", "For overlap, or dropped by the output limit."
            ),
            Headline("Kept", f"{len(kept):,}"),
        ]
        layers: list[Layer] = []
        legend, remark = [], ""
        subject, picked = _PICKED.value
        if subject == work.chosen.subject and picked < len(found):
            remark, about = reasons.about(picked)
            layers += [detection_outlines(sample, kept, "faint", tagged=False), *about]
            legend = [(WINNER, "kept"), (LOSER, fate), *[(SHARED, "shared")] * (fate == "suppressed")]
        else:
            if view.suppressed:
                layers.append(detection_outlines(sample, found[suppressed], "faint", palette.WHITE, tagged=False))
            if view.colour == "labels" and len(sample.boxes):
                judged, headlines[1:3], legend = _against_labels(work)
                layers += judged
            else:
                layers += [*detection_layers(sample, kept), *reasons.shapes(reasons.kept)]
        notices = [] if len(found) else ["This sample has no detections. Upload some, or drag on the image to add one."]
        if view.colour == "labels" and not len(sample.boxes):
            notices.append("This sample has no labelled boxes to compare with.")
        title = (
            f"Kept boxes, over the {fate.replace(' ', '-')} ones in faint white"
            if view.suppressed and not remark
            else "Kept boxes"
        )
        return Scene([pane_of(title, sample, layers)], headlines, notices, legend, remark)

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        return "a box to ask why", "to add a detection"

    def clicked(self, work: ComputedDraw, click: Click) -> None:
        """Pick a box. A click on nothing, or on the picked box again, lets go of it."""
        reasons = reasons_of(work)
        rows = (
            np.flatnonzero(reasons.candidates) if NMS_VIEW.value.suppressed else np.sort(reasons.kept).astype(np.intp)
        )
        row, before = reasons.picked(rows, click.x, click.y, click.reach), _PICKED.value
        _PICKED.reset()
        if row is not None and before != (work.chosen.subject, row):
            _PICKED.set((work.chosen.subject, row))

    def dragged(self, work: ComputedDraw, drag: Drag) -> None:
        """Add a detection of the class that it overlaps most, so that it competes, and show what became of it."""
        found = work.outcome.sample.detections
        label = found.labels[np.abs(found.xyxy - drag.xyxy).sum(1).argmin()] if len(found) else 0
        edits.add_box(work.chosen.subject, "detections", drag.xyxy, int(label), _DRAWN_SCORE)
        _PICKED.set((work.chosen.subject, len(work.sample.detections)))


def _thresholds(work: ComputedDraw) -> None:
    def opened(step: Nms) -> None:
        NMS.set(step)
        NMS_VIEW.update(colour="labels")

    if matrix_for(work.chosen) is None:
        show_thresholds(work, NMS.set, opened)
    else:
        st.info("Your matrix is about this sample alone, and thresholds are chosen on a whole dataset.")


def _against_labels(work: ComputedDraw) -> tuple[list[Layer], list[Headline], list[tuple[str, str]]]:
    """Colour kept boxes and missed objects by their verdicts: the layers, the headlines and the legend."""
    sample, kept = work.sample, work.outcome.sample.detections
    judged = judge(sample.boxes, kept, sample.detections)
    layers: list[Layer] = [
        detection_outlines(sample, kept[judged.detections == verdict], colour=colour, tagged=verdict == "hit")
        for verdict, (colour, _) in reversed(_VERDICTS.items())
    ]
    for verdict, (colour, _) in _MISSES.items():
        missed = sample.boxes[judged.objects == verdict]
        names = [f"missed {sample.class_name(label)}" for label in missed.labels]
        layers.append(Outlines(missed.xyxy, colour, "dashed", names.__getitem__, corners=missed.corners))
    shapes = object_shapes(sample, sample.boxes, palette.LIME)  # Their classes' colours would read as verdicts.
    layers += shapes
    hits = judged.count("hit")
    headlines = [
        Headline(
            "Precision", percent(hits / max(1, len(kept) - judged.count("ignored"))), "Hits among the kept boxes."
        ),
        Headline("Recall", percent(hits / max(1, len(sample.boxes) - judged.count("crowd"))), "Objects that are hit."),
    ]
    counts = {verdict: judged.count(verdict) for verdict in _VERDICTS | _MISSES}
    legend = [
        (colour, f"{counts[key]} {words}") for key, (colour, words) in (_VERDICTS | _MISSES).items() if counts[key]
    ]
    if any(isinstance(each, Lines) for each in shapes):
        legend.append((palette.LIME, "labelled shape"))
    return layers, headlines, legend
