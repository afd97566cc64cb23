"""What objects have beside their boxes, as layers: outlines, skeletons and keypoints."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.sample import Sample
from augscope.core.shapes import Skeleton, rings_of
from augscope.drawing import palette
from augscope.drawing.scene import Keypoints, Layer, Lines, Pane, Style
from augscope.plan.originals import outline_of

_SIDES = {
    "": (palette.WHITE, "keypoint"),
    "left": (palette.YELLOW, "left"),
    "right": (palette.MAGENTA, "right"),
    "first": (palette.YELLOW, "first of a mirrored pair"),
    "second": (palette.MAGENTA, "second of a pair"),
}
_HIDDEN = 1
"""COCO's visibility of a keypoint that is labelled, but cannot be seen."""

_MOST_TRACED = 60
"""Bitmaps are decoded to find their edges, so only an image with this many objects or fewer has those drawn."""


def object_shapes(sample: Sample, boxes: Boxes, colour: str | None = None) -> list[Layer]:
    """Draw the outlines and the keypoints of some of a sample's boxes. Lines take `colour`, or else their class's."""
    traced = sample.mask is None and len(boxes) <= _MOST_TRACED  # A mask already shows what the bitmaps do.
    outlines = list(map(outline_of if traced else rings_of, boxes.segments.tolist()))
    rings = [ring for outline in outlines for ring in outline]
    labels = boxes.labels.repeat(list(map(len, outlines))) if rings else boxes.labels[:0]
    lines = [Lines(rings, colour or labels, "thin", closed=True)] if rings else []
    return [*lines, *keypoint_layers(sample, boxes, colour)]


def keypoint_layers(sample: Sample, boxes: Boxes, colour: str | None = None, style: Style = "plain") -> list[Layer]:
    """Draw skeletons in `colour` or else their class's, and keypoints in their side's. Hidden keypoints are hollow."""
    if boxes.keypoints is None:
        return []
    xy, visibility = boxes.keypoints[..., :2], boxes.keypoints[..., 2]
    labelled, count = (visibility > 0) & np.isfinite(xy).all(2), xy.shape[1]
    sides, layers = np.full(labelled.shape, "", object), list[Layer]()
    for label in np.unique(boxes.labels).tolist():
        skeleton, rows = sample.skeletons.get(label, Skeleton()), boxes.labels == label
        sides[rows] = [skeleton.side(at) for at in range(count)]
        edges = np.array([edge for edge in skeleton.edges if min(edge) >= 0 and max(edge) < count], np.intp)
        edges = edges.reshape(-1, 2)
        if len(bones := xy[rows][:, edges][labelled[rows][:, edges].all(2)]):
            layers.append(Lines(bones, colour or np.full(len(bones), label), style))

    def layer(side: str, hidden: bool) -> Keypoints:
        rows, columns = np.nonzero(labelled & (sides == side) & ((visibility == _HIDDEN) == hidden))

        def text(index: int) -> str:
            names, at = sample.skeletons.get(int(boxes.labels[rows[index]]), Skeleton()).names, columns[index]
            return (names[at] if at < len(names) else str(at)) + " (hidden)" * hidden

        side_colour, meaning = _SIDES[side]
        return Keypoints(xy[rows, columns], side_colour, hidden, meaning, text)

    points = (layer(side, hidden) for side in _SIDES for hidden in (True, False))
    return [*layers, *(each for each in points if len(each.xy))]


def keypoint_legend(panes: Sequence[Pane]) -> list[tuple[str, str]]:
    """Explain the looks of the keypoints that some panes show."""
    layers = [layer for pane in panes for layer in pane.layers if isinstance(layer, Keypoints)]
    meanings = {layer.meaning for layer in layers}
    hidden = [("transparent", "hollow: hidden")] * any(layer.hollow for layer in layers)
    return [*(look for look in _SIDES.values() if look[1] in meanings), *hidden]
