"""The usual overlays of a sample: its mask, its objects, and a step's marks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.boxes import Boxes
from augscope.sample import Sample
from augscope.steps import Mark
from augscope.ui.viewer import palette
from augscope.ui.viewer.raster import levels_of
from augscope.ui.viewer.scene import Layer, Outlines, Pane, Points, Style, Tint


def percent(share: float) -> str:
    """Write a share so that only nothing reads 0% and only all reads 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def mask_tints(
    sample: Sample, opacity: float = 0.35, *, edges: bool = False, hidden: Collection[int] = ()
) -> list[Tint]:
    """Tint each label of a sample's mask in its class's colour, and the ignore label in grey."""
    if sample.mask is None or not (opacity or edges):
        return []
    ignored, count = sample.ignore_label, len(palette.CLASSES)

    def code(labels: NDArray[Any]) -> NDArray[np.uint8]:
        if labels.dtype.itemsize == 1 and labels.size > 256:  # a table is far quicker than a division a pixel
            return code(np.arange(256, dtype=np.uint8).view(labels.dtype)).take(labels.view(np.uint8))
        codes = np.where(labels == ignored, count, labels.astype(np.int64) % count) + 1
        return np.where(np.isin(labels, [0, *hidden]), 0, codes).astype(np.uint8)

    colours = (*palette.CLASSES, palette.GREY)
    return [Tint(sample.mask, code, colours, opacity, edges, key=("classes", ignored, frozenset(hidden)))]


def object_outlines(
    sample: Sample,
    shares: NDArray[Any] | None = None,
    *,
    tagged: bool = True,
    named: bool = True,
    min_visible: float = 0,
) -> list[Layer]:
    """Outline a sample's boxes by class, and crowd regions dashed.

    With `shares`, one for each box, tags give what is visible of each object, and lost ones are dashed in red. Without
    `named`, the share is all that they give.
    """
    boxes = sample.boxes
    lost = np.zeros(len(boxes), np.bool_) if shares is None else (shares <= min_visible) & boxes.is_object

    def layer(which: NDArray[np.bool_], style: Style, colour: str | None = None) -> Outlines:
        rows = np.flatnonzero(which)

        def text(index: int) -> str:
            row = rows[index]
            name = sample.class_name(boxes.labels[row])
            if boxes.crowd[row]:
                return f"{name} (crowd)"
            if shares is None or (named and shares[row] == 1):
                return name
            share = percent(shares[row]) if shares[row] else "lost"
            return f"{name} {share}" if named else share

        return Outlines(boxes.xyxy[rows], colour or boxes.labels[rows], style, text, tagged)

    layers = [
        layer(boxes.crowd, "dashed"),
        layer(~boxes.crowd & ~lost, "plain"),
        layer(lost, "dashed", palette.VERMILION),
    ]
    return [layer for layer in layers if len(layer.xyxy)]


def detection_outlines(
    sample: Sample, found: Boxes, style: Style = "plain", colour: str | None = None, *, tagged: bool = True
) -> Outlines:
    """Outline detections, with their class and score as their words."""

    def text(row: int) -> str:
        return f"{sample.class_name(found.labels[row])} {found.scores[row]:.2f}"

    return Outlines(found.xyxy, colour or found.labels, style, text, tagged)


def mark_layers(marks: Sequence[Mark], source: int | None, *, dim: bool = False) -> list[Layer]:
    """Draw the marks that lie on one source of a step, or with None on its result. `dim` darkens around a region."""
    layers: list[Layer] = []
    for mark in marks:
        if mark.source != source:
            continue
        colour = palette.series_colour(mark.series)
        if mark.role == "point":
            layers.append(Points(mark.coordinates, palette.WHITE, ringed=True))
        elif mark.role == "region":
            layers.append(Outlines(mark.coordinates, colour, "window" if dim else "bold", lambda _, m=mark: m.name))  # type: ignore[misc]
        else:
            kept = mark.role == "kept"
            layers.append(Outlines(mark.coordinates, colour if kept else palette.GREY, "plain" if kept else "faint"))
    return layers


def pane_of(
    title: str, sample: Sample, layers: Sequence[Layer] = (), tints: Sequence[Tint] = (), **options: Any
) -> Pane:
    """Make a pane of a flat sample. Pass the original's `levels` for a result, so that the two look alike."""
    options.setdefault("levels", levels_of(sample.image))
    names = dict(sample.mask_classes)
    if sample.ignore_label is not None:
        names[sample.ignore_label] = "ignore"
    return Pane(title, sample.image, layers, tints, mask=sample.mask, mask_classes=names, **options)
