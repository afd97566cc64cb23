"""The page's layout, and its large view."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from augscope.checks import Finding, check_pixels
from augscope.core.boxes import clip, ordered
from augscope.core.findings import some
from augscope.core.parameters import Flag, Number
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.drawing import palette
from augscope.drawing.layers import detection_layers, mask_name, mask_tints, object_outlines, pane_of
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Headline, Layer, Outlines, Pane, Points, Scene
from augscope.drawing.slices import AXES, VIEW_AXES, slice_number, slice_of
from augscope.formats import label_counts
from augscope.launch.served import UPLOADS
from augscope.recipe import Recipe
from augscope.ui.pages import live
from augscope.ui.pages.data import browser, findings, histograms, predictions, repairs
from augscope.ui.pages.data.doubts import doubt_marks
from augscope.ui.session import library
from augscope.ui.session.compute import ComputedDraw, traced
from augscope.ui.session.edits import EDITS
from augscope.ui.session.library import SAMPLES, Selection
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.survey import Survey
from augscope.ui.session.visit import Local
from augscope.ui.widgets.file_list import file_list
from augscope.ui.widgets.findings import in_controls
from augscope.ui.widgets.layout import columns
from augscope.ui.widgets.text import USER_ERRORS, plain

_MOST_TOGGLES, _MOST_NOTICES, _MOST_DETECTIONS = 40, 3, 100

_FAINTEST = 0.005
"""A box that is thinner than this share of the image is easily overlooked."""


class DataView(Settings):
    """How the labels are laid over the image."""

    opacity: Annotated[
        float, Number(label="Mask opacity", help="How strongly labels are tinted.", low=0, high=1, drawn=False)
    ] = 0.4
    outlines: Annotated[bool, Flag(label="Mask outlines", help="Draw the edge of each label.")] = True
    boxes: Annotated[bool, Flag(label="Boxes", help="The labels, and the marks of findings. Crowds are dashed.")] = True
    detections: Annotated[bool, Flag(label="Detections", help="The best 100, before any suppression.")] = False
    y: Annotated[int | None, slice_number("y", "in the middle", main=True)] = None
    x: Annotated[int | None, slice_number("x", "in the middle", main=True)] = None


DATA_VIEW = Stored("data_view", DataView(), of_data=("y", "x"))

_HIDDEN: Local[set[str]] = Local(set, per_set=True)
"""The names of the classes that are not drawn."""


def _mask_labels(sample: Sample) -> Mapping[int, int]:
    mask = sample.mask
    return {} if mask is None else SAMPLES.derived(mask, "label counts", lambda: label_counts(mask))


def _own_findings(chosen: Selection) -> list[Finding]:
    """The sample's findings, for which it is inspected ahead of its turn if need be."""
    files, survey = chosen.visitor_dataset.files, Survey.of(chosen.visitor_dataset.files)
    found = list(survey.by_sample.get(chosen.name, []))
    if chosen.index >= survey.inspected:
        found += SAMPLES.get(("findings", chosen.index), lambda: list(check_pixels(files, [chosen.index])), owner=files)
    return [finding for finding in dict.fromkeys(found) if finding.kind != "ignore_label"]


def _fault_marks(sample: Sample, xyxy: NDArray[np.float64], rows: Sequence[int]) -> list[Layer]:
    """Outline the boxes that findings are about. One that would not show gets a ring, as near to it as can be."""
    seen = clip(ordered(xyxy), sample.bounds)
    unseen = (seen[:, 2:] - seen[:, :2]).min(1) < _FAINTEST * max(sample.size)
    outside = unseen & (seen != ordered(xyxy)).any(1)
    size, inset = sample.bounds[2:], _FAINTEST * 4 * max(sample.size)
    centres = (seen[:, :2] + seen[:, 2:]) / 2
    centres[outside] = centres[outside].clip(np.minimum(inset, size / 2), np.maximum(size - inset, size / 2))
    shown = np.where(outside[:, None], np.tile(centres, 2), xyxy)

    def text(at: int) -> str:
        return f"box {rows[at] + 1} lies beyond this edge" if outside[at] else f"box {rows[at] + 1}"

    outlines = Outlines(shown, palette.RED, "bold" if rows[1:] or unseen[0] else "window", text)
    return [outlines, Points(centres[unseen] - 0.5, palette.RED, ringed=True)]


def _toggled_pane(title: str, sample: Sample, **options: Any) -> Pane:
    """Show a flat sample with the labels that the visitor has not switched off."""
    view, hidden = DATA_VIEW.value, _HIDDEN.value
    boxes, found = sample.boxes, sample.detections
    shown = [view.boxes and sample.class_name(label) not in hidden for label in boxes.labels.tolist()]
    layers = object_outlines(sample.but(boxes=boxes[np.array(shown, np.bool_)]))
    if view.detections:
        best = found[np.argsort(-found.scores, kind="stable")[:_MOST_DETECTIONS]]
        best = best[np.array([sample.class_name(label) not in hidden for label in best.labels.tolist()], np.bool_)]
        layers = [*detection_layers(sample, best, "dashed"), *layers]
    labels = [label for label in _mask_labels(sample) if mask_name(sample, label) in hidden] if hidden else []
    return pane_of(
        title, sample, layers, mask_tints(sample, view.opacity, edges=view.outlines, hidden=labels), **options
    )


def _finding_marks(chosen: Selection, sample: Sample, own: Sequence[Finding]) -> list[Layer]:
    rows = sorted({row for finding in own for row in finding.rows})
    if not rows:
        return []
    as_in_files = chosen.visitor_dataset.files.read(chosen.index, image=False, mask=False).boxes
    return _fault_marks(sample, as_in_files.xyxy[rows], rows)


def _headlines(chosen: Selection) -> list[Headline]:
    whole, files = chosen.all_frames, chosen.visitor_dataset.files
    headlines = [
        Headline("Size", " × ".join(map(str, whole.image.shape[-2::-1]))),
        Headline("Pixels", f"{whole.image.shape[-1]} × {whole.image.dtype}", "Channels, and their type."),
    ]
    if files.has_image_labels:
        classes = some([whole.class_name(label) for label in whole.image_labels]) or "none"
        headlines.append(Headline("Class", classes, "Of the whole image."))
        if not (files.has_boxes or files.has_masks or files.has_detections or len(whole.boxes)):
            return headlines
    mask_labels = "no mask" if whole.mask is None else f"{len(_mask_labels(whole).keys() - {0}):,}"
    return [
        *headlines,
        Headline("Boxes", f"{len(whole.boxes):,}"),
        Headline("Mask labels", mask_labels),
        Headline("Detections", f"{len(whole.detections):,}"),
    ]


def _notices(chosen: Selection, own: Sequence[Finding]) -> list[str]:
    uploaded = chosen.visitor_dataset.name == UPLOADS
    notices = [in_controls(f"{each.message} {each.cause}", uploaded=uploaded) for each in own[:_MOST_NOTICES]]
    if len(own) > _MOST_NOTICES:
        notices[-1] += f" Findings, below, has {len(own) - _MOST_NOTICES:,} more about this sample."
    return notices


class DataPage(live.LivePage):
    """One sample with all its labels, over the whole dataset and what is wrong with it."""

    title = "Data"
    first_photo = "images/living_room.jpg"

    def work(self, chosen: Selection) -> ComputedDraw:
        return traced(chosen, Recipe(), chosen.flat, 0)

    def sections(self, chosen: Selection) -> list[Section]:
        sample = chosen.all_frames
        fields = [] if sample.mask is None else ["opacity", "outlines"]
        fields += [name for name in ("boxes", "detections") if len(getattr(sample, name))]
        slices: dict[str, Any] = {}
        if sample.kind == "volume":
            slices = {axis: {"usual": (0, extent - 1)} for axis, extent in zip("yx", sample.size, strict=True)}
        return [
            *live.frame_sections(chosen),
            DATA_VIEW.section([*slices, *fields], **slices),
            *predictions.sections(chosen),
        ]

    def scene(self, work: ComputedDraw) -> Scene:
        chosen, view = work.chosen, DATA_VIEW.value
        whole = chosen.all_frames
        own = _own_findings(chosen)
        levels = levels_of(whole.image)
        title = f"z = {chosen.frame}" if whole.kind == "volume" else work.sample.name
        first = _toggled_pane(title, work.sample, levels=levels)
        if view.boxes:
            first = replace(first, layers=[*first.layers, *_finding_marks(chosen, work.sample, own), *doubt_marks(own)])
        panes = [first]
        cuts = [] if whole.kind == "image" else [(0, chosen.frame)]
        for axis in (1, 2) if whole.kind == "volume" else ():
            extent, wanted = whole.image.shape[axis], getattr(view, AXES[axis])
            at = extent // 2 if wanted is None else min(wanted, extent - 1)
            cuts.append((axis, at))
            options = {"levels": levels, "link": AXES[axis], "axes": VIEW_AXES[axis]}
            panes.append(_toggled_pane(f"{AXES[axis]} = {at}", slice_of(whole, axis, at), **options))
        scene = Scene(panes, _headlines(chosen), _notices(chosen, own))
        return predictions.over_labels(scene, chosen, cuts, view.opacity, _HIDDEN.value)

    def above_controls(self) -> None:
        findings.verdict(library.chosen().visitor_dataset.files)

    def below_controls(self) -> None:
        chosen = library.chosen()
        try:
            sample = chosen.all_frames
        except USER_ERRORS:  # The image says why.
            return
        if 255 in _mask_labels(sample):
            _ignore_switch(chosen, sample)
        _class_toggles(sample, predictions.predicted_labels(chosen))
        predictions.upload_input(chosen)

    def show(self) -> None:
        super().show()
        chosen = library.chosen()
        if predictions.predictions_of(chosen.visitor_dataset) is not None:
            live.follow_controls(lambda: predictions.show_agreement(library.chosen()))
        main, side = columns()
        with side:
            findings.show(chosen)
        with main:
            file_list("data")
            repairs.show(chosen)
            browser.show(chosen)
            histograms.show(chosen.visitor_dataset)


def _ignore_switch(chosen: Selection, sample: Sample) -> None:
    st.session_state["ignore"] = sample.ignore_label == 255
    st.toggle(
        "Mask label 255 means ignore",
        key="ignore",
        on_change=lambda: EDITS.update(
            ignore_255=EDITS.value.ignore_255 | {chosen.visitor_dataset.name: st.session_state["ignore"]}
        ),
        help="Ignored pixels are grey, and are never foreground. This holds for the whole dataset, on every page.",
    )


def _class_toggles(sample: Sample, predicted: Sequence[int]) -> None:
    labels = sorted({*_mask_labels(sample), *predicted} - {0})[:_MOST_TOGGLES]
    named = [*map(sample.class_name, np.unique(sample.boxes.labels)), *(mask_name(sample, label) for label in labels)]
    names = list(dict.fromkeys(named))[:_MOST_TOGGLES]

    def toggled() -> None:
        _HIDDEN.value.update(names)
        _HIDDEN.value.difference_update(st.session_state["classes"])

    if names:
        st.session_state["classes"] = [name for name in names if name not in _HIDDEN.value]
        st.pills(
            "Classes shown",
            names,
            selection_mode="multi",
            format_func=plain,
            key="classes",
            on_change=toggled,
            wrap=True,
        )
