"""Predicted masks over the labels, and how well they agree over the whole dataset."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
import streamlit as st
from numpy.typing import NDArray

from augscope.core.findings import counted
from augscope.core.parameters import Flag, Number
from augscope.core.settings import Settings
from augscope.drawing.flat import thumbnail
from augscope.drawing.layers import mask_name
from augscope.drawing.reports.masks import AGREEMENT_COLOURS, agreement_pane, agreement_tint, masks_report, worst_frame
from augscope.drawing.scene import Headline, Scene
from augscope.formats.prediction_values import THRESHOLD, Prediction
from augscope.formats.predictions import Predictions
from augscope.statistics.segmentation import MaskComparison, Overlap, agreement_map, compare_masks, mean_of, overlaps
from augscope.ui.session import jobs, library, own_files
from augscope.ui.session.library import SAMPLES, Selection, VisitorDataset
from augscope.ui.session.stored import Section, Stored
from augscope.ui.tabs.many_draws.study import show_failures
from augscope.ui.widgets.gallery import paged_gallery
from augscope.ui.widgets.link import lift
from augscope.ui.widgets.report import report_button
from augscope.ui.widgets.text import USER_ERRORS, base_name, message_of, plain
from augscope.ui.widgets.uploader import data_input


class PredictionView(Settings):
    """How predictions are laid over the labels."""

    shown: Annotated[
        bool,
        Flag(label="Prediction against labels", help="Colour what is agreed, missed and extra, and not the classes."),
    ] = True
    threshold: Annotated[
        float | None,
        Number(
            label="Probability threshold",
            help="A pixel takes its likeliest class if that is likelier than this, or else than the background.",
            low=0,
            high=1,
            drawn=False,
            unset="the likeliest",
            needs=("shown", (True,)),
        ),
    ] = None
    label: Annotated[
        int | None, Number(label="Class", help="", low=-(2**53), high=2**53, integer=True, drawn=False, unset="all")
    ] = None


PREDICTION_VIEW = Stored("predictions", PredictionView(), of_data=("label",))


def predictions_of(visitor_dataset: VisitorDataset) -> Predictions | None:
    """Return the predictions that are open for a dataset."""
    return own_files.predictions_of(visitor_dataset.name)


def sections(chosen: Selection) -> list[Section]:
    """Return the controls, if the dataset has predictions."""
    predictions = predictions_of(chosen.visitor_dataset)
    if predictions is None:
        return []
    view, has_slider = PREDICTION_VIEW.value, predictions.are_probabilities
    # With one map the two are the same, and a number can be dragged from.
    shown = view.but(threshold=THRESHOLD) if view.threshold is None and predictions.is_one_class else view
    tweaks = {"threshold": {"unset": None}} if predictions.is_one_class else {}
    return [
        Section(PREDICTION_VIEW.name, shown, PREDICTION_VIEW.update, ["shown", *["threshold"] * has_slider], tweaks)
    ]


@dataclass(frozen=True, eq=False)
class _SampleAgreement:
    """One whole sample against its prediction."""

    marks: NDArray[np.uint8]
    classes: dict[int, Overlap]

    @classmethod
    def of(
        cls, visitor_dataset: VisitorDataset, predictions: Predictions, index: int, hidden: tuple[int, ...] = ()
    ) -> _SampleAgreement:
        """The `hidden` labels count as background, in the labels and in the prediction."""
        view = PREDICTION_VIEW.value

        def read() -> list[Any]:
            truth, prediction = predictions.read(index)
            return [truth.labels, *vars(prediction).values(), truth.ignore_label]

        def compare() -> list[Any]:
            truth, *arrays, ignored = SAMPLES.get(("prediction", index), read, owner=predictions)
            predicted, ignored = Prediction(*arrays).at(view.threshold), _ignored(visitor_dataset, ignored)
            if hidden:
                truth, predicted = (np.where(np.isin(each, hidden), 0, each) for each in (truth, predicted))
            return [agreement_map(truth, predicted, ignored, view.label), overlaps(truth, predicted, ignored)]

        key = "agreement", index, view.threshold, view.label, hidden, _ignored(visitor_dataset, -1)
        return cls(*SAMPLES.get(key, compare, owner=predictions))


def _ignored(visitor_dataset: VisitorDataset, as_read: int | None) -> int | None:
    switch = visitor_dataset.edits.ignore_255.get(visitor_dataset.name)
    return as_read if switch is None else 255 if switch else None


def predicted_labels(chosen: Selection) -> list[int]:
    """Return the classes that the overlay of a sample's prediction is about; none while there is no overlay."""
    predictions = predictions_of(chosen.visitor_dataset)
    if predictions is None or not PREDICTION_VIEW.value.shown or chosen.index not in predictions.files:
        return []
    try:
        return list(_SampleAgreement.of(chosen.visitor_dataset, predictions, chosen.index).classes)
    except USER_ERRORS:  # A notice under the image says why.
        return []


def over_labels(
    scene: Scene, chosen: Selection, cuts: list[tuple[int, int]], opacity: float, hidden: Collection[str]
) -> Scene:
    """Tint a scene's panes by their agreement in the classes that are not `hidden`.

    For a volume or a clip, `cuts` has each pane's axis and place.
    """
    predictions, view = predictions_of(chosen.visitor_dataset), PREDICTION_VIEW.value
    if predictions is None or not view.shown:
        return scene
    if chosen.index not in predictions.files:
        return replace(scene, notices=[*scene.notices, "This sample has no prediction."])
    left_out = tuple(label for label in predicted_labels(chosen) if mask_name(chosen.all_frames, label) in hidden)
    try:
        found = _SampleAgreement.of(chosen.visitor_dataset, predictions, chosen.index, left_out)
    except USER_ERRORS as error:
        return replace(scene, notices=[*scene.notices, message_of(error)])
    if found.marks.shape != chosen.all_frames.image.shape[:-1]:
        return scene  # A finding says that the labels do not fit the image.
    planes: list[Any] = [found.marks.take(at, axis) for axis, at in cuts] or [found.marks]
    panes = [
        replace(pane, tints=[agreement_tint(plane, opacity)]) for pane, plane in zip(scene.panes, planes, strict=True)
    ]
    classes = {label: each for label, each in found.classes.items() if label and view.label in (None, label)}
    scope = "The mean of the classes that are shown" if view.label is None else "Of the chosen class"
    figures = [
        Headline(name, "–" if math.isnan(value := mean_of(classes, name.lower())) else f"{value:.3f}", f"{scope}.")
        for name in ("Dice", "IoU")
    ]
    words = {"missed": "missed, or of the wrong class"} if view.label is None and len(classes) > 1 else {}
    legend = [(colour, words.get(name, name)) for name, colour in AGREEMENT_COLOURS.items()]
    return replace(scene, panes=panes, headlines=[*figures, *scene.headlines[:2]], legend=legend)


def upload_input(chosen: Selection) -> None:
    """Show the uploader of predictions, for a dataset that has masks."""
    if chosen.visitor_dataset.files.has_masks:
        with st.popover("Compare predicted masks", icon=":material/difference:", width="stretch"):
            label = "Predicted masks or probability maps, each named like its image, or a zip of them"
            data_input("predictions", label, "prediction")


def show_agreement(chosen: Selection) -> None:
    """Show each class's metrics over the dataset, and its images from the worst up."""
    visitor_dataset, threshold = chosen.visitor_dataset, PREDICTION_VIEW.value.threshold
    if (predictions := predictions_of(visitor_dataset)) is None:
        return
    switch = visitor_dataset.edits.ignore_255.get(visitor_dataset.name)
    options: dict[str, Any] = {"threshold": threshold if predictions.are_probabilities else None, "ignore_255": switch}
    found = jobs.background(
        "predictions",
        (predictions, options, visitor_dataset.split),
        lambda report: compare_masks(predictions, indices=visitor_dataset.indices, progress=report, **options),
        what="Comparing masks",
    )
    if found is None:
        return
    if found.mix_up:
        st.warning(plain(found.verdict))
    elif found.images:
        st.container(border=True).markdown(plain(found.verdict))
    show_failures(found.failures)
    if notices := [finding.message for finding in found.findings if not finding.fault]:
        st.info(plain(" ".join(notices)))
    main, side = st.columns([3, 2])
    with side:
        label = _classes(found)
        report_button(lambda: masks_report(found), "predicted_masks")
    worst = found.worst(label)

    def card(place: int) -> tuple[str, str]:
        image = worst[place]
        marks = _SampleAgreement.of(visitor_dataset, predictions, image.position).marks
        pane = agreement_pane("", visitor_dataset.read(image.position), marks)
        return thumbnail(pane, 256, 192), f"{image.dice(label):.3f} · {base_name(image.name)}"

    with main:
        st.caption("Worst images first, by Dice.")
        clicked = paged_gallery(f"worst {label}", len(worst), card)
    if clicked is not None:
        library.choose(visitor_dataset.name, worst[clicked].name)
        marks = _SampleAgreement.of(visitor_dataset, predictions, worst[clicked].position).marks
        library.show_frame(worst_frame(marks) if marks.ndim == 3 else None)
        lift()


def _classes(found: MaskComparison) -> int | None:
    """Show the table, and the choice of a class, which is returned."""
    labels = [None, *filter(None, found.classes)]
    label = PREDICTION_VIEW.value.label if PREDICTION_VIEW.value.label in labels else None
    picked = st.selectbox(
        "Class", labels, labels.index(label), lambda each: "All classes" if each is None else found.name(each)
    )
    if picked != PREDICTION_VIEW.value.label:
        PREDICTION_VIEW.update(label=picked)
        st.rerun()
    named = [("all as one", found.foreground)] * (len(labels) > 2)
    worst_first = sorted(found.classes.items(), key=lambda item: item[1].dice)
    rows = [
        {"Class": name, "Dice": each.dice, "IoU": each.iou, "Missed": each.missed, "Extra": each.extra}
        for name, each in [*named, *((found.name(label), each) for label, each in worst_first)]
    ]
    formats = {name: st.column_config.NumberColumn(format="%.3f") for name in ("Dice", "IoU")}
    formats |= {name: st.column_config.NumberColumn(format="localized") for name in ("Missed", "Extra")}
    st.dataframe(pd.DataFrame(rows), hide_index=True, column_config=formats)
    st.caption(f"Worst class first, over all pixels of {counted(len(found.images), 'sample')}.")
    return picked
