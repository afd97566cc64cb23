"""The output layouts of the YOLO family and of RT-DETR: telling which one a model has, and reading it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes

KNOWN = (
    "Known are (1, 4 + classes, N) of YOLOv8 and later, with one more row for rotated boxes; "
    "(1, N, 5 + classes) of YOLOv5; and (1, N, 6) of end-to-end models, or 7 if rotated."
)
_STRIDES = ((8, 16, 32), (4, 8, 16, 32), (8, 16, 32, 64), (16, 32))
_AROUND = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]]) / 2


@dataclass(frozen=True)
class OutputLayout:
    """Where an output has what.

    "v8" has a column for each candidate: centre, size and a score for each class. "v5" has a row, with a score for
    being an object before those. "end-to-end" has a row of two corners, a score and a class. An angle comes last, and
    a rotated box always has a centre and a size. So has a box of RT-DETR, which `is_relative` to the input's size, and
    whose older exports, "queries", have a row with a score for each class.
    """

    family: Literal["v8", "v5", "end-to-end", "queries"]
    classes: int | None
    rotated: bool = False
    is_relative: bool = False

    def decode(self, output: NDArray[Any], threshold: float) -> Boxes:
        """Return each candidate whose best class scores above `threshold`, in the model's own coordinates.

        Their `rows` are their places in the output.
        """
        rows = output.T if self.family == "v8" else output
        scores = self.scores(output)
        passed = np.flatnonzero(scores.max(1) > np.float32(threshold))
        rows = rows[passed].astype(np.float64)
        scores = scores[passed]
        labels = rows[:, 5] if self.family == "end-to-end" else scores.argmax(1)
        first, second = rows[:, :2], rows[:, 2:4]
        corners = None
        if self.rotated:
            cos, sin = np.cos(rows[:, -1]), np.sin(rows[:, -1])
            turns = np.stack([cos, sin, -sin, cos], 1).reshape(-1, 2, 2)
            corners = first[:, None] + (second[:, None] * _AROUND) @ turns
            first, second = corners.min(1), corners.max(1)
        elif self.family != "end-to-end" or self.is_relative:
            first, second = first - second / 2, first + second / 2
        return Boxes.of(np.hstack([first, second]), labels, scores.max(1), corners=corners).but(rows=passed)

    def scores(self, output: NDArray[Any]) -> NDArray[Any]:
        """Return a row of scores for each candidate."""
        if self.family == "v8":
            return output[4 : 4 + (self.classes or 0)].T
        if self.family == "queries":
            return output[:, 4:]
        return output[:, 4:5] * (output[:, 5 : 5 + (self.classes or 0)] if self.family == "v5" else 1)


def main_outputs(outputs: Sequence[NDArray[Any]]) -> tuple[NDArray[Any] | None, NDArray[Any] | None]:
    """Return the first image's candidates and its masks' prototypes, each None where a model has none.

    Some exports hold more. YOLOv9 puts the answers of its auxiliary branch before those of its main one. It and YOLOv5
    may also give their undecoded heads, which are alike but for their sizes.
    """
    tables = [output for output in outputs if output.ndim == 3]
    if len({table.shape for table in tables}) != 1 or any(output.ndim < 3 for output in outputs):
        return None, None
    maps = [output for output in outputs if output.ndim == 4]
    prototypes = [
        output for output in maps if all(each.shape == output.shape for each in maps if len(each[0]) == len(output[0]))
    ]
    return tables[-1][0], prototypes[-1][0] if prototypes else None


def recognise(
    output: NDArray[Any], size: tuple[int, int], classes: int | None, extra: int, *, rotated: bool, end_to_end: bool
) -> OutputLayout | None:
    """Tell the layout of a model's answer for one image, or None.

    `classes` is the number of names in its file, if it has any. `extra` numbers of each candidate are about its mask
    or keypoints. `end_to_end` is true where the file says so.
    """
    layout = _by_shape(output, size, classes, extra + rotated, rotated=rotated, end_to_end=end_to_end)
    return layout if layout and _is_plausible(layout, output) else None


def _by_shape(
    output: NDArray[Any], size: tuple[int, int], classes: int | None, tail: int, *, rotated: bool, end_to_end: bool
) -> OutputLayout | None:
    """`tail` numbers of each candidate follow its scores."""
    height, width = output.shape
    cells = {_cell_count(size, strides) for strides in _STRIDES}
    has_anchors = height % 3 == 0 and height // 3 in cells
    # YOLOv5 with one class has six columns too, but its last is a score where this one is a class number.
    is_numbered = width == 6 + tail and _are_class_numbers(output[:, 5], classes)
    if end_to_end or (is_numbered and not (has_anchors and classes in (None, 1))):
        return OutputLayout("end-to-end", classes, rotated) if is_numbered else None
    if classes is None:
        # With no names to count, only the number of candidates tells these from the like of YOLOX or DETR.
        if height > 4 + tail and (width in cells or width >= 16 * height):
            return OutputLayout("v8", height - 4 - tail, rotated)
        if has_anchors and width > 5 + tail:
            return OutputLayout("v5", width - 5 - tail)
        return None
    if height == 4 + classes + tail:
        return OutputLayout("v8", classes, rotated)
    if width == 5 + classes + tail and not rotated:
        return OutputLayout("v5", classes)
    return None


def _cell_count(size: tuple[int, int], strides: Sequence[int]) -> int:
    return sum(math.ceil(size[0] / stride) * math.ceil(size[1] / stride) for stride in strides)


def _are_class_numbers(column: NDArray[Any], classes: int | None) -> bool:
    return bool((column % 1 == 0).all() and column.max(initial=0) < (classes or np.inf))


def recognise_detr(output: NDArray[Any], classes: int | None) -> OutputLayout | None:
    """Like `recognise`, for a file that says it holds Ultralytics' RT-DETR."""
    width = output.shape[1]
    if np.abs(output[:, :4]).max(initial=0) > 2:
        return None
    if width == 6 and _are_class_numbers(output[:, 5], None):
        return OutputLayout("end-to-end", classes, is_relative=True)
    return OutputLayout("queries", classes, is_relative=True) if width - 4 == classes else None


def _is_plausible(layout: OutputLayout, output: NDArray[Any]) -> bool:
    """Whether the scores are chances and the boxes are in pixels, as they are not before a model's own decoding."""
    scores = layout.scores(output)
    boxes = output[:4] if layout.family == "v8" else output[:, :4]
    are_chances = not ((scores < 0) | (scores > 1)).any()
    are_relative = 0 < np.abs(boxes).max(initial=0) <= 2
    return are_chances and not are_relative
