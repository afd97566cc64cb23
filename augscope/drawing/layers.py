"""The usual overlays of a sample: its mask, its objects, and a step's marks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.sample import Sample
from augscope.drawing import palette
from augscope.drawing.colouring import Colouring
from augscope.drawing.numbers import percent
from augscope.drawing.objects import keypoint_layers, object_shapes
from augscope.drawing.raster import PREVIEWS, levels_of
from augscope.drawing.scene import ClassTint, Layer, Lines, Outlines, Pane, Points, Style, Tint
from augscope.formats import label_counts
from augscope.steps import Mark

_GLANCE = 256
"""Pixels a side at which a result's mask is searched for its labels."""

_MOST_STRETCH = 100


def mask_tints(
    sample: Sample, opacity: float = 0.35, *, edges: bool = False, hidden: Collection[int] = ()
) -> list[ClassTint]:
    """Tint each label of a sample's mask in its class's colour, and the ignore label in grey."""
    if sample.mask is None or not (opacity or edges):
        return []
    return [ClassTint(sample.mask, opacity, edges, sample.ignore_label, frozenset(hidden))]


def mask_name(sample: Sample, label: int) -> str:
    """Return what a mask label is called."""
    return "ignore" if label == sample.ignore_label else sample.mask_classes.get(label, f"mask {label}")


def colouring_of(sample: Sample, *, tinted: bool = True) -> Colouring:
    """List a sample's classes: those of its objects, then of its detections from the best down, and of its mask."""
    found, mask = sample.detections, sample.mask
    labels = [
        *np.unique(sample.boxes.labels).tolist(),
        *found.labels[np.argsort(-found.scores, kind="stable")].tolist(),
    ]
    boxes = {label: sample.class_name(label) for label in dict.fromkeys(labels)}
    if mask is None or not tinted:
        return Colouring(boxes)
    if mask.flags.writeable:  # A result is new at every move of a slider, and has only labels that its sources have.
        mask = mask[(slice(None, None, 1 + max(mask.shape) // _GLANCE),) * mask.ndim]
    present = PREVIEWS.derived(mask, "labels", lambda: sorted(label_counts(mask))[: len(palette.CLASSES)])
    return Colouring(
        boxes, {label: mask_name(sample, label) for label in present if label not in (0, sample.ignore_label)}
    )


def object_outlines(
    sample: Sample, shares: NDArray[Any] | None = None, *, tagged: bool = True, named: bool = True
) -> list[Layer]:
    """Outline a sample's boxes by class, and crowd regions dashed, with their outlines and keypoints.

    With `shares`, one for each box, tags give what is visible of each object, and lost ones are dashed in red. Without
    `named`, the share is all that they give.
    """
    boxes = sample.boxes
    lost = np.zeros(len(boxes), np.bool_) if shares is None else (shares == 0) & boxes.is_object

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

        corners = None if boxes.corners is None else boxes.corners[rows]
        return Outlines(boxes.xyxy[rows], colour or boxes.labels[rows], style, text, tagged, corners)

    layers = [
        layer(boxes.crowd, "dashed"),
        layer(~boxes.crowd & ~lost, "plain"),
        layer(lost, "dashed", palette.RED),
    ]
    return [*(layer for layer in layers if len(layer.xyxy)), *object_shapes(sample, boxes[~lost])]


def detection_outlines(
    sample: Sample, found: Boxes, style: Style = "plain", colour: str | None = None, *, tagged: bool = True
) -> Outlines:
    """Outline detections, with their class and score as their words."""
    text = partial(detection_name, sample, found)
    return Outlines(found.xyxy, colour or found.labels, style, text, tagged, found.corners)


def detection_layers(sample: Sample, found: Boxes, style: Style = "plain") -> list[Layer]:
    """Draw detections by class, with their skeletons and keypoints."""
    return [detection_outlines(sample, found, style), *keypoint_layers(sample, found, style=style)]


def detection_name(sample: Sample, found: Boxes, row: int) -> str:
    """Call a detection by its class and score. A colon keeps a class's number apart from the score."""
    name = sample.class_name(found.labels[row])
    return f"{name}{':' * name[-1:].isdecimal()} {found.scores[row]:.2f}"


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
        elif mark.role == "line":
            layers.append(Lines(mark.coordinates, palette.WHITE))
        elif mark.role == "polygon":
            layers.append(Lines(mark.coordinates, colour, "window" if dim else "bold", closed=True))
        else:
            kept = mark.role == "kept"
            layers.append(Outlines(mark.coordinates, colour if kept else palette.GREY, "plain" if kept else "faint"))
    return layers


def stretch_of(sample: Sample) -> float:
    """Return a pixel's height over its width, which in a volume's slice need not be 1."""
    _, rows, columns = sample.spacing
    return float(np.clip(rows / columns, 1 / _MOST_STRETCH, _MOST_STRETCH)) if rows > 0 and columns > 0 else 1.0


def pane_of(
    title: str, sample: Sample, layers: Sequence[Layer] = (), tints: Sequence[Tint | ClassTint] = (), **options: Any
) -> Pane:
    """Make a pane of a flat sample. Pass the original's `levels` for a result, so that the two look alike."""
    options.setdefault("levels", levels_of(sample.image))
    options.setdefault("colouring", colouring_of(sample, tinted=any(isinstance(tint, ClassTint) for tint in tints)))
    options.setdefault("stretch", stretch_of(sample))
    names = dict(sample.mask_classes)
    if sample.ignore_label is not None:
        names[sample.ignore_label] = "ignore"
    return Pane(title, sample.image, layers, tints, mask=sample.mask, mask_classes=names, **options)
