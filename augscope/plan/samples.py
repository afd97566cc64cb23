"""Turning one draw of a plan into a sample."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from augscope.core.device import Device
from augscope.core.memory import room_for
from augscope.core.sample import Sample, class_weights_of
from augscope.plan.bending import bent_boxes
from augscope.plan.detections import NO_DETECTIONS, detections_of
from augscope.plan.draws import LabelledDraws
from augscope.plan.labels import Labels
from augscope.plan.nodes import Bend, Node, Pixels, Relabel, Source, originals_of, taken, world_matrix
from augscope.plan.originals import Original
from augscope.plan.pieces import PieceFinder
from augscope.plan.placement import GpuRenderer
from augscope.plan.planes import BLANKED, Plane
from augscope.plan.render import Renderer
from augscope.plan.rules import LabelRules


class Evaluator:
    """Gives the labels and samples of a plan's nodes under a recipe's `rules`, and works nothing out twice."""

    def __init__(self, device: Device, rules: LabelRules) -> None:
        self.rules = rules
        self.renderer = GpuRenderer(device, rules) if device.gpu else Renderer(device, rules)
        # With a method of its own there, a reference cycle would keep each draw's pixels until the collector runs.
        self.walk = PieceFinder(partial(_bent_labels, self.renderer, rules))
        self._labels: dict[tuple[Node, bool, bool], Labels] = {}
        self._draws: dict[Labels, LabelledDraws] = {}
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
        samples = [self.rules.paired(original.sample) for original in originals_of(node, row)]
        own = _merged(samples)
        labels = self.labels(node, by_mask=by_mask, keep_lost=True)
        if labels not in self._draws:
            self._draws[labels] = LabelledDraws(labels)
        draws = self._draws[labels]
        boxes = draws.boxes(row, own.skeletons)
        has_area = [not draws.original(number).is_bent for number in draws.numbers[row]]
        pieces = tuple(map(draws.piece, compress(draws.numbers[row], has_area)))
        if len(pieces) < len(has_area):  # Bent labels go back to the piece before the one that carried them.
            boxes = boxes.but(piece=np.maximum(np.cumsum(has_area) - 1, 0)[boxes.piece])

        detections = NO_DETECTIONS
        if any(len(sample.detections.xyxy) for sample in samples):
            detections = detections_of(node, self.walk, own.skeletons, self.rules.swaps(own.classes))
        image_labels = tuple(class_weights_of(pieces))
        blanked = self.renderer.plane(node, row, {})
        has_mask = mask and any(sample.mask is not None for sample in samples)
        return own.but(
            boxes=boxes,
            detections=detections,
            image_labels=image_labels,
            pieces=pieces,
            blanked=None if blanked is None else blanked.view(np.bool_),
            affine=None if own.affine is None else world_matrix(node, row),
            image=self.renderer.image(node, row) if image else np.empty((*node.extents(row), 0), own.image.dtype),
            mask=self.renderer.mask(node, row) if has_mask else None,
        )


def _bent_labels(renderer: Renderer, rules: LabelRules, walk: PieceFinder, node: Bend) -> dict[int, Original]:
    """Bend the objects of each piece of the child that has any. What is blanked is left for the result to count."""

    def planes(below: Node, row: int, side: Mapping[Node, int]) -> Plane | None:
        plane = renderer.plane(below, row, side)
        return None if plane is None else plane & ~np.uint8(BLANKED)

    draws = LabelledDraws(Labels(node.child, walk, planes, rules, keep_lost=True))
    found = {}
    for row, displacement in node.displacements.items():
        own = _merged([rules.paired(original.sample) for original in originals_of(node, row)])
        extents = node.extents(row)
        boxes = draws.boxes(row, own.skeletons)
        boxes = bent_boxes(boxes, displacement, extents, around_shapes=rules.box_from != "corners")
        blank = own.but(image=np.empty((*extents, 0), own.image.dtype), mask=None, detections=NO_DETECTIONS)
        for place in np.unique(boxes.piece).tolist():
            number = draws.numbers[row][place]
            carried = blank.but(name=draws.original(number).sample.name, boxes=boxes[boxes.piece == place])
            found[number] = Original(carried, resumed=True, is_bent=True)
    return found


def _merged(samples: Sequence[Sample]) -> Sample:
    """The first sample, with the names, skeletons and ignore label of all. The earlier one's word counts."""
    own = samples[0]
    merged: dict[str, Any] = {}
    for name in ("classes", "mask_classes", "skeletons") if len(samples) > 1 else ():
        given = [getattr(sample, name) for sample in samples]
        if given.count(given[0]) < len(given):
            merged[name] = {label: value for each in given[::-1] for label, value in each.items()}
    for sample in samples[::-1] if own.ignore_label is None else ():
        if sample.ignore_label is not None:
            merged["ignore_label"] = sample.ignore_label
    return own.but(**merged) if merged else own
