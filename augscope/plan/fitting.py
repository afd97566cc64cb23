"""The kernels with which `Labels` fits boxes to what is left of their objects' shapes.

Row k is box ``boxes[k]`` on the piece ``pieces[k]``.
"""

from __future__ import annotations

import math

import numpy as np

from augscope.plan.polygons import Flags, Floats, Integers, is_upright, kernel
from augscope.plan.visibility import ROUNDING

_FEW_PIXELS = 32
"""A shape that covers about this many pixels of the canvas, or fewer, may miss the centres of them all."""


@kernel
def _is_in_place(xyxy: Floats, labelled: Floats, matrix: Floats) -> bool:
    if not is_upright(matrix) or matrix[0, 2] or matrix[1, 2] or not matrix[0, 0] == matrix[1, 1] == matrix[2, 2]:
        return False
    furthest = 0.0
    for at in range(4):
        furthest = max(furthest, abs(xyxy[at] - labelled[at]))
    return furthest < ROUNDING


@kernel
def touched_shapes(
    pieces: Integers,
    boxes: Integers,
    xyxy: Floats,
    visible: Floats,
    labelled: Floats,
    has_shape: Flags,
    matrices: Floats,
) -> Integers:
    """Return the rows to fit. An object that nothing has touched keeps the box that it was labelled with."""
    chosen, count = np.empty(len(boxes), np.int64), 0
    for row, box in enumerate(boxes):
        is_untouched = visible[row] == 1 and _is_in_place(xyxy[row], labelled[box], matrices[pieces[row]])
        if has_shape[box] and visible[row] > 0 and not is_untouched:
            chosen[count] = row
            count += 1
    return chosen[:count]


@kernel
def fit_to_shapes(
    pieces: Integers,
    boxes: Integers,
    xyxy: Floats,
    visible: Floats,
    chosen: Integers,
    tight: Floats,
    is_whole: Flags,
    counts: Integers,
    labelled: Floats,
    has_segment: Flags,
    matrices: Floats,
    by_mask: bool,
) -> Integers:
    """Settle the boxes and the shares of the `chosen` rows in place, and return those of which no pixel may show.

    For each chosen row, `tight` and `is_whole` are from `outline_bounds`, and `counts` from `pixels_in_view`; that has
    no rows if nothing was counted. The result has places among the chosen.
    """
    doubtful, count = np.empty(len(chosen), np.int64), 0
    for at, row in enumerate(chosen):
        box, matrix = boxes[row], matrices[pieces[row]]
        if math.isnan(tight[at, 0]):
            continue
        if not has_segment[box]:  # Of a rotated box, only the part within its upright one counts.
            for side in range(4):
                tight[at, side] = min(max(tight[at, side], xyxy[row, side % 2]), xyxy[row, 2 + side % 2])
        if not (is_whole[at] and _is_in_place(xyxy[row], labelled[box], matrix)):
            for side in range(4):
                xyxy[row, side] = tight[at, side]
        width, height = tight[at, 2] - tight[at, 0], tight[at, 3] - tight[at, 1]
        if width <= 0 or height <= 0:
            visible[row] = 0
            continue
        share, pixels, is_measured = 1.0, width * height, by_mask and has_segment[box]
        if len(counts) and counts[at, 0] >= 0:
            seen, total = counts[at, 0], counts[at, 1]
            # An enlarged image may show a part of a pixel whose centre is out of view.
            share = max(seen, 0.5) / max(total, 1)
            pixels = seen * (abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) / matrix[2, 2] ** 2)
            is_measured &= total > 0
        if is_measured:
            visible[row] = share
        if min(width, height) < 2 or pixels < _FEW_PIXELS:
            doubtful[count] = at
            count += 1
    return doubtful[:count]


@kernel
def fit_to_outlines(xyxy: Floats, visible: Floats, tight: Floats) -> None:
    """Give the rows that have an outline its rectangle, in place. A row that is left with no area is lost."""
    for row in range(len(xyxy)):
        if not math.isnan(tight[row, 0]):
            for side in range(4):
                xyxy[row, side] = tight[row, side]
        if xyxy[row, 2] <= xyxy[row, 0] or xyxy[row, 3] <= xyxy[row, 1]:
            visible[row] = 0
