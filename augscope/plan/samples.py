"""Turning one draw of a plan into a sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.memory import room_for
from augscope.core.sample import Piece, Sample, class_weights_of
from augscope.plan.bending import bent_boxes
from augscope.plan.detections import detections_of
from augscope.plan.labels import Labels
from augscope.plan.moving import moved_shapes
from augscope.plan.nodes import (
    Bend,
    Floats,
    Integers,
    Node,
    Pixels,
    Relabel,
    Source,
    originals_of,
    taken,
    world_matrix,
)
from augscope.plan.originals import Original
from augscope.plan.pieces import PieceFinder
from augscope.plan.placement import GpuRenderer
from augscope.plan.planes import BLANKED, Plane
from augscope.plan.polygons import kernel, on_canvas
from augscope.plan.render import Renderer
from augscope.plan.rules import LabelRules
from augscope.plan.segments import PieceView
from augscope.plan.visibility import ROUNDING, moved_boxes


class Evaluator:
    """Gives the labels and samples of a plan's nodes under a recipe's `rules`, and works nothing out twice."""

    def __init__(self, device: Device, rules: LabelRules) -> None:
        self.rules = rules
        self.renderer = GpuRenderer(device, rules) if device.gpu else Renderer(device, rules)
        self.walk = PieceFinder(self._bent_labels)
        self._labels: dict[tuple[Node, bool, bool], Labels] = {}
        self._samples: dict[Node, Sample] = {}

    def labels(self, node: Node, *, by_mask: bool = True, keep_lost: bool = False) -> Labels:
        """Return the objects of all a node's draws. Without `by_mask`, no visible share goes by an object's mask."""
        while isinstance(node, Relabel) or (isinstance(node, Pixels) and node.holes is None):
            node = node.child
        by_box = self._shares_by_box(by_mask)
        key = node, by_box, keep_lost
        if key not in self._labels:
            rules = replace(self.rules, visible_by="box") if by_box else self.rules
            self._labels[key] = Labels(node, self.walk, self.renderer.plane, rules, keep_lost=keep_lost)
        return self._labels[key]

    def _shares_by_box(self, by_mask: bool) -> bool:
        """Where boxes follow shapes, the pixels are counted anyway, and every stage has the same shares."""
        return not by_mask and self.rules.visible_by == "mask" and self.rules.box_from != "shape"

    def sample(
        self, node: Node, row: int = 0, *, image: bool = True, mask: bool = True, by_mask: bool = False
    ) -> Sample:
        """Return one draw of a node. Lost objects are still in it, with a visible share of 0.

        Without `image` it has no channels, and without `mask` no mask. Only a plan of one draw has detections.
        """
        if isinstance(first := taken(node, row), Source):
            return first.originals[first.which[row]].tracked
        if not (image or mask):
            return self._sample(node, row, image, mask, by_mask)
        is_stage = first in self.renderer.kept and len(node) == 1 and image and mask
        is_stage &= self._shares_by_box(by_mask) == self._shares_by_box(False)
        if is_stage and first in self._samples:
            return self._samples[first]
        with room_for(lambda: self.renderer.bytes_to_make(node, row), "This draw"):
            sample = self._sample(node, row, image, mask, by_mask)
        return self._samples.setdefault(first, sample) if is_stage else sample

    def remember(self, node: Node, sample: Sample) -> None:
        """Take over what a node of a plan of one draw is known to give."""
        node = taken(node, 0)
        self._samples[node] = sample
        self.renderer.remember(node, sample.image, sample.mask)

    def _sample(self, node: Node, row: int, image: bool, mask: bool, by_mask: bool) -> Sample:
        own = self._merged(node, row)
        labels = self.labels(node, by_mask=by_mask, keep_lost=True)
        numbers = np.flatnonzero(labels.pieces.draw == row)
        shown = [labels.shown(number, labels.plane(number)) for number in numbers.tolist()]
        in_place = len(shown) == 1 and node.size_at(row) == own.size and _is_whole(shown[0], own)
        boxes = _boxes(labels, row, numbers, None if in_place else shown, own.skeletons)

        has_area = np.array([not labels.originals[source].is_bent for source in labels.pieces.source[numbers]])
        pieces = tuple(_piece(labels, numbers[at], shown[at]) for at in np.flatnonzero(has_area).tolist())
        if len(pieces) < len(numbers):  # Bent labels go back to the piece before the one that carried them.
            boxes = boxes.but(piece=np.maximum(np.cumsum(has_area) - 1, 0)[boxes.piece])

        blanked = self.renderer.plane(node, row, {})
        return own.but(
            image=self.renderer.image(node, row) if image else np.empty((*node.extents(row), 0), own.image.dtype),
            mask=self.renderer.mask(node, row) if mask else None,
            boxes=boxes,
            detections=detections_of(node, self.walk, own.skeletons, self.rules.swaps(own.classes)),
            image_labels=tuple(class_weights_of(pieces)),
            pieces=pieces,
            blanked=None if blanked is None else blanked.view(np.bool_),
            affine=None if own.affine is None else world_matrix(node, row),
        )

    def _merged(self, node: Node, row: int) -> Sample:
        """A draw's own sample, with the names, skeletons and ignore label of all. The earlier one's word counts."""
        samples = [self.rules.paired(original.sample) for original in originals_of(node, row)]
        if len(samples) == 1:
            return samples[0]
        merged: dict[str, Any] = {}
        for name in ("classes", "mask_classes", "skeletons"):
            given = [getattr(sample, name) for sample in samples]
            if any(each is not given[0] for each in given):
                merged[name] = {label: value for each in given[::-1] for label, value in each.items()}
        ignore_label = next((each.ignore_label for each in samples if each.ignore_label is not None), None)
        return samples[0].but(ignore_label=ignore_label, **merged)

    def _bent_labels(self, node: Bend) -> dict[int, Original]:
        """Bend the objects of each piece of the child that has any. What is blanked is left for the result to count."""

        def planes(below: Node, row: int, side: Mapping[Node, int]) -> Plane | None:
            plane = self.renderer.plane(below, row, side)
            return None if plane is None else plane & ~np.uint8(BLANKED)

        labels = Labels(node.child, self.walk, planes, self.rules, keep_lost=True)
        found = {}
        for row, displacement in node.displacements.items():
            numbers = np.flatnonzero(labels.pieces.draw == row)
            shown = [labels.shown(number, labels.plane(number)) for number in numbers.tolist()]
            own, extents = self._merged(node, row), node.extents(row)
            in_place = len(shown) == 1 and node.size_at(row) == own.size and _is_whole(shown[0], own)
            boxes = _boxes(labels, row, numbers, None if in_place else shown, own.skeletons)
            boxes = bent_boxes(boxes, displacement, extents, around_shapes=self.rules.box_from != "corners")
            blank = own.but(image=np.empty((*extents, 0), own.image.dtype), mask=None, detections=Boxes.of())
            for at in np.unique(boxes.piece).tolist():
                name = labels.originals[labels.pieces.source[numbers[at]]].sample.name
                carried = blank.but(name=name, boxes=boxes[boxes.piece == at])
                found[int(numbers[at])] = Original(carried, resumed=True, is_bent=True)
        return found


def _is_whole(shown: PieceView, own: Sample) -> bool:
    """Whether a piece is its source, just where it was."""
    (a, b, c), (d, e, f), (g, h, i) = shown.matrix.tolist()
    return (
        a == e == i
        and not shown.is_mirrored
        and not any((b, c, d, f, g, h))
        and [part.ravel().tolist() for part in shown.parts] == [[0, 0, *own.size[::-1]]]
    )


def _piece(labels: Labels, number: int, shown: PieceView) -> Piece:
    source = labels.originals[labels.pieces.source[number]].sample
    classes = source.class_weights
    if classes and shown.is_mirrored:
        swaps = labels.rules.swaps(source.classes)
        classes = {swaps.get(label, label): weight for label, weight in classes.items()}
    polygons: tuple[Floats, ...] = ()
    if all(len(part) == 2 for part in shown.parts):
        rectangles = np.array(shown.parts).reshape(-1, 4)
    else:
        polygons = tuple(on_canvas(part, shown.matrix) for part in shown.parts)
        rectangles = np.array([[*each.min(0), *each.max(0)] for each in polygons])
    return Piece(source.name, rectangles, polygons, float(labels.areas[number]), shown.matrix, classes)


def _boxes(labels: Labels, row: int, numbers: Integers, shown: Sequence[PieceView] | None, skeletons: Any) -> Boxes:
    """One draw's objects. Its pieces are `numbers`, which `shown` describes unless nothing has moved."""
    rows = slice(None) if len(labels.node) == 1 else np.flatnonzero(labels.pieces.draw[labels.piece] == row)
    piece, box, (height, width) = labels.piece[rows], labels.box[rows], labels.node.size_at(row)
    given, xyxy = labels.source_xyxy.take(box, 0), np.array(labels.xyxy[rows])
    whole = moved_boxes(piece, given, labels.pieces.matrix)
    _settle(xyxy, whole, ROUNDING if len(labels.node) == 1 else 0.0, height, width)
    boxes = labels.source_boxes[box].but(
        xyxy=xyxy,
        visible=labels.visible[rows],
        rows=labels.column(lambda original: original.rows)[box],
        whole=whole,
        origin=whole,
        piece=numbers.searchsorted(piece),
    )
    if shown is None:
        return boxes
    boxes = moved_shapes(boxes, shown, skeletons, lambda keypoints: labels.keypoints(piece, keypoints))
    return boxes.but(labels=labels.classes[rows]) if any(each.is_mirrored for each in shown) else boxes


@kernel
def _settle(xyxy: Floats, whole: Floats, rounding: float, height: int, width: int) -> None:
    """Give the sides that nothing has cut the values of `whole`, and keep all on the canvas. It works in place."""
    for row in range(len(xyxy)):
        for at in range(4):
            side = whole[row, at] if abs(xyxy[row, at] - whole[row, at]) < rounding else xyxy[row, at]
            xyxy[row, at] = min(max(side, 0.0), height if at % 2 else width)
