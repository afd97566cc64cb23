"""Turning one draw of a plan into a sample."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.memory import room_for
from augscope.core.sample import Piece, Sample
from augscope.plan.detections import detections_of
from augscope.plan.labels import Labels
from augscope.plan.moving import moved_shapes
from augscope.plan.nodes import Floats, Integers, Node, Pixels, Relabel, Source, Stack, Warp, originals_of, taken
from augscope.plan.originals import Original
from augscope.plan.pieces import Walk, on_canvas
from augscope.plan.placement import GpuRenderer
from augscope.plan.polygons import kernel
from augscope.plan.render import Renderer
from augscope.plan.segments import Shown
from augscope.plan.visibility import ROUNDING, moved_boxes


class Evaluator:
    """Gives the labels and samples of a plan's nodes, and works nothing out twice.

    With `by_outline`, a moved box encloses its object's outline and not its own corners. `Labels` explains `by_bounds`.
    """

    def __init__(self, device: Device, *, by_outline: bool = False, by_bounds: bool = False) -> None:
        self.renderer = GpuRenderer(device) if device.gpu else Renderer(device)
        self.walk, self.by_outline = Walk(), by_outline
        self.by_bounds = by_bounds
        self._labels: dict[tuple[Node, bool, bool], Labels] = {}
        self._samples: dict[Node, Sample] = {}

    def labels(self, node: Node, *, by_mask: bool = False, keep_lost: bool = False) -> Labels:
        """Return the objects of all a node's draws; `Labels` explains the keywords."""
        while isinstance(node, Relabel) or (isinstance(node, Pixels) and node.holes is None):
            node = node.child
        key = node, by_mask, keep_lost
        if key not in self._labels:
            options = {"by_mask": by_mask, "by_outline": self.by_outline, "keep_lost": keep_lost}
            self._labels[key] = Labels(node, self.walk, self.renderer.plane, by_bounds=self.by_bounds, **options)
        return self._labels[key]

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
        is_stage = first in self.renderer.kept and len(node) == 1 and image and mask and not by_mask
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
        originals, renderer = originals_of(node, row), self.renderer
        labels = self.labels(node, by_mask=by_mask, keep_lost=True)
        numbers = (labels.pieces.draw == row).nonzero()[0]
        shown = [labels.shown(number, labels.plane(number)) for number in numbers.tolist()]
        own, blanked, merged = originals[0].sample, renderer.plane(node, row, {}), _merged(originals)
        skeletons = merged.get("skeletons", own.skeletons)
        in_place = len(shown) == 1 and node.size_at(row) == own.size and _is_whole(shown[0], own)
        return own.but(
            image=renderer.image(node, row) if image else np.empty((*node.extents(row), 0), own.image.dtype),
            mask=renderer.mask(node, row) if mask else None,
            boxes=_boxes(labels, self.walk, row, numbers, None if in_place else shown, skeletons),
            detections=detections_of(node, self.walk, skeletons),
            pieces=tuple(_piece(labels, number, each) for number, each in zip(numbers.tolist(), shown, strict=True)),
            blanked=None if blanked is None else blanked.view(np.bool_),
            affine=None if own.affine is None else _affine(node, row, own.affine),
            **merged,
        )


def _is_whole(shown: Shown, own: Sample) -> bool:
    """Whether a piece is its source, just where it was."""
    (a, b, c), (d, e, f), (g, h, i) = shown.matrix.tolist()
    return (
        a == e == i
        and not any((b, c, d, f, g, h))
        and [part.ravel().tolist() for part in shown.parts] == [[0, 0, *own.size[::-1]]]
    )


def _merged(originals: Sequence[Original]) -> dict[str, Any]:
    """The names, skeletons and ignore label of several samples. The earlier one's word counts."""
    if len(originals) == 1:
        return {}
    samples = [original.sample for original in originals]
    merged: dict[str, Any] = {
        name: {label: value for sample in samples[::-1] for label, value in getattr(sample, name).items()}
        for name in ("classes", "mask_classes", "skeletons")
        if any(getattr(sample, name) is not getattr(samples[0], name) for sample in samples)
    }
    return merged | {"ignore_label": next((s.ignore_label for s in samples if s.ignore_label is not None), None)}


def _piece(labels: Labels, number: int, shown: Shown) -> Piece:
    name, area = labels.originals[labels.pieces.source[number]].sample.name, float(labels.areas[number])
    if all(len(part) == 2 for part in shown.parts):
        return Piece(name, np.array(shown.parts).reshape(-1, 4), area=area, matrix=shown.matrix)
    polygons = tuple(on_canvas(part, shown.matrix) for part in shown.parts)
    return Piece(name, np.array([[*each.min(0), *each.max(0)] for each in polygons]), polygons, area, shown.matrix)


def _boxes(labels: Labels, walk: Walk, row: int, numbers: Any, shown: Sequence[Shown] | None, skeletons: Any) -> Boxes:
    """One draw's objects. Its pieces are `numbers`, which `shown` describes unless nothing has moved."""
    rows = slice(None) if len(labels.node) == 1 else np.flatnonzero(labels.pieces.draw[labels.piece] == row)
    piece, box, (height, width) = labels.piece[rows], labels.box[rows], labels.node.size_at(row)
    given, xyxy = labels.source_xyxy.take(box, 0), np.array(labels.xyxy[rows])
    whole = moved_boxes(piece, given, labels.pieces.matrix)
    if len(labels.node) == 1 and len(box):
        _round_as_moved(walk, labels.pieces.move, piece, given, whole)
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
    return moved_shapes(boxes, shown, skeletons, lambda keypoints: labels.keypoints(piece, keypoints))


@kernel
def _settle(xyxy: Floats, whole: Floats, rounding: float, height: int, width: int) -> None:
    """Give the sides that nothing has cut the values of `whole`, and keep all on the canvas. It works in place."""
    for row in range(len(xyxy)):
        for at in range(4):
            side = whole[row, at] if abs(xyxy[row, at] - whole[row, at]) < rounding else xyxy[row, at]
            xyxy[row, at] = min(max(side, 0.0), height if at % 2 else width)


def _round_as_moved(walk: Walk, moves: Integers, piece: Integers, given: Floats, whole: Floats) -> None:
    """Work out `whole` again move by move, where those only stretch and shift.

    One matrix for all moves rounds the last digit in another way, and stored recipes keep their boxes to that digit.
    """
    ends = piece.searchsorted(np.arange(len(moves) + 1)).tolist()
    for move, (first, last) in zip(moves.tolist(), itertools.pairwise(ends), strict=True):
        if first < last and (steps := [_as_stretch(by) for by in walk.route(move)]) and None not in steps:
            _stretch(given[first:last], np.array(steps, np.float64), whole[first:last])


def _as_stretch(by: Warp | Floats) -> list[float] | None:
    """A move as factors, divisors and shifts, each for x and y; None if it turns or mirrors."""
    (across, _, x), (_, down, y), _ = (by.matrix if isinstance(by, Warp) else by)[0].tolist()
    if not isinstance(by, Warp):
        return [1, 1, 1, 1, x, y]
    if by.filter == "linear" or across < 0 or down < 0:
        return None
    new, old = by.size_at(0), by.child.size_at(0)
    return [1, 1, 1, 1, x, y] if by.filter == "copy" or new == old else [*new[::-1], *old[::-1], 0, 0]


@kernel
def _stretch(given: Floats, steps: Floats, result: Floats) -> None:
    for row in range(len(given)):
        for at in range(4):
            side = given[row, at]
            for step in steps:
                side = side * step[at % 2] / step[2 + at % 2] + step[4 + at % 2]
            result[row, at] = side


def _affine(node: Node, row: int, affine: Floats) -> Floats | None:
    """Where the sample's own voxels lie in the world now. No matrix can say that after a perspective."""
    forward = np.eye(4)
    while not isinstance(node := taken(node, row), Source):
        move = np.eye(4)
        if isinstance(node, Warp):
            if node.matrix[row, 2, :2].any():
                return None
            move[:2, [0, 1, 3]] = node.matrix[row, :2] / node.matrix[row, 2, 2]
            move[:2, 3] += move[:2, :2].sum(1) / 2 - 0.5  # a voxel's index is that of its centre
            if node.slices is not None and node.depth[row]:
                first, _, direction = node.slices[row]
                move[2, 2:] = direction, -direction * first
        elif isinstance(node, Stack) and 0 in node.sources:
            start, _, to = node.layers[row, node.sources.index(0)]
            move[:2, 3] = (to - start)[::-1]
        forward, node = forward @ move, node.children[0]
    return affine @ np.linalg.inv(forward)
