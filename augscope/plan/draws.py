"""The boxes and the pieces that each draw's sample has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augscope.core.boxes import OPTIONAL_COLUMNS, Boxes, optional_columns
from augscope.core.sample import Piece
from augscope.core.shapes import Skeleton
from augscope.plan.labels import Labels
from augscope.plan.moving import moved_shapes
from augscope.plan.originals import Original
from augscope.plan.polygons import Floats, Integers, extent_of, kernel, on_canvas
from augscope.plan.visibility import ROUNDING, moved_boxes


class LabelledDraws:
    """Sorts `Labels` by draw. What can be is worked out for all draws at once.

    Attributes
    ----------
    numbers : list of list of int
        Each draw's pieces, as places in `Labels.pieces`.
    """

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        pieces = labels.pieces
        self._originals = [labels.originals[source] for source in pieces.source.tolist()]
        self._is_mirrored: list[bool] = pieces.mirrored.tolist()
        self._parts: list[int] = labels.table.parts.tolist()
        self._corners: list[int] = labels.table.corners.tolist()

        self.numbers: list[list[int]] = [[] for _ in range(len(labels.node))]
        places = []
        for number, draw in enumerate(pieces.draw.tolist()):
            places.append(len(self.numbers[draw]))
            self.numbers[draw].append(number)

        piece, box, xyxy, visible = labels.piece, labels.box, labels.xyxy, labels.visible
        self._ends = [0, len(piece)]
        if len(self.numbers) > 1:
            draws = pieces.draw.take(piece)
            order = np.argsort(draws, kind="stable")
            piece, box, xyxy, visible = (column.take(order, 0) for column in (piece, box, xyxy, visible))
            self._ends = draws.take(order).searchsorted(np.arange(len(self.numbers) + 1)).tolist()
        self._piece = piece

        given = [original.sample.boxes for original in labels.originals]
        self._optional = {name: column.take(box, 0) for name, column in optional_columns(given).items()}
        whole = moved_boxes(piece, labels.source_xyxy.take(box, 0), pieces.matrix)
        self._boxes = Boxes(
            xyxy=_settled(xyxy, whole, piece, pieces.draw, labels.node.size),
            labels=np.concatenate([each.labels for each in given]).take(box),
            scores=np.concatenate([each.scores for each in given]).take(box),
            crowd=np.concatenate([each.crowd for each in given]).take(box),
            segments=np.concatenate([each.segments for each in given]).take(box),
            rows=np.concatenate([original.rows for original in labels.originals]).take(box),
            visible=visible,
            whole=whole,
            origin=whole,
            piece=np.array(places).take(piece),
            **self._optional,
        )

    def boxes(self, row: int, skeletons: Mapping[int, Skeleton]) -> Boxes:
        """Return one draw's objects. Their ``piece`` is a place in its `numbers`."""
        rows, numbers = slice(self._ends[row], self._ends[row + 1]), self.numbers[row]
        boxes = self._boxes
        if len(self.numbers) > 1:
            boxes = boxes[rows]
            if self._optional:
                boxes = _with_columns_of(boxes, [self._originals[number] for number in numbers])
        carries_shapes = boxes.keypoints is not None or boxes.corners is not None or any(boxes.segments.tolist())
        if carries_shapes and not self._is_in_place(row):
            shown = [self._labels.shown(number, self._labels.plane(number)) for number in numbers]
            boxes = moved_shapes(
                boxes, shown, skeletons, lambda given: self._labels.keypoints(self._piece[rows], given)
            )
        for place, number in enumerate(numbers):
            if swaps := self._swaps(number):
                swapped = np.array([swaps.get(label, label) for label in boxes.labels.tolist()], np.int64)
                boxes = boxes.but(labels=np.where(boxes.piece == place, swapped, boxes.labels))
        return boxes

    def original(self, number: int) -> Original:
        """Return what a piece is from."""
        return self._originals[number]

    def piece(self, number: int) -> Piece:
        """Describe a piece as `Sample.pieces` does."""
        labels, source = self._labels, self._originals[number].sample
        classes = source.class_weights if source.image_labels else {}
        if classes and (swaps := self._swaps(number)):
            classes = {swaps.get(label, label): weight for label, weight in classes.items()}
        first, last = self._parts[number], self._parts[number + 1]
        start, stop = self._corners[first], self._corners[last]
        matrix = labels.pieces.matrix[number]
        polygons: tuple[Floats, ...] = ()
        if stop - start == 2 * (last - first):
            rectangles = labels.table.points[start:stop].reshape(-1, 4)
        else:
            polygons = tuple(on_canvas(part, matrix) for part in labels.table.of_piece(number))
            rectangles = np.array([extent_of(polygon) for polygon in polygons])
        return Piece(source.name, rectangles, polygons, labels.areas.item(number), matrix, classes)

    def _swaps(self, number: int) -> dict[int, int]:
        """What becomes of the sided classes of a piece."""
        if not self._is_mirrored[number]:
            return {}
        return self._labels.rules.swaps(self._originals[number].sample.classes)

    def _is_in_place(self, row: int) -> bool:
        """Whether a draw is all of its source, just where it was."""
        number, *others = self.numbers[row]
        height, width = size = self._originals[number].sample.size
        if others or self._is_mirrored[number] or self._labels.node.size_at(row) != size:
            return False
        (a, b, c), (d, e, f), (g, h, i) = self._labels.pieces.matrix[number].tolist()
        parts = [part.tolist() for part in self._labels.table.of_piece(number)]
        return a == e == i and not any((b, c, d, f, g, h)) and parts == [[[0, 0], [width, height]]]


def _with_columns_of(boxes: Boxes, originals: Sequence[Original]) -> Boxes:
    """Take away the optional columns, and the further keypoints, that only the sources of other draws have."""
    changes: dict[str, Any] = {}
    for name in OPTIONAL_COLUMNS:
        given = [own for original in originals if (own := getattr(original.sample.boxes, name)) is not None]
        if not given:
            changes[name] = None
        elif name == "keypoints":
            changes[name] = getattr(boxes, name)[:, : max(own.shape[1] for own in given)]
    return boxes.but(**changes)


@kernel
def _settled(xyxy: Floats, whole: Floats, pieces: Integers, draws: Integers, sizes: Integers) -> Floats:
    """Give the sides that nothing has cut the values of `whole`, and keep all on the canvas."""
    result = np.empty_like(xyxy)
    for row in range(len(xyxy)):
        for at in range(4):
            side = whole[row, at] if abs(xyxy[row, at] - whole[row, at]) < ROUNDING else xyxy[row, at]
            result[row, at] = min(max(side, 0.0), sizes[draws[pieces[row]], 1 - at % 2])
    return result
