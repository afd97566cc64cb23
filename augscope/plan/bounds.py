"""Boxes and visible shares as loaders have them that follow nothing but each object's upright box.

Both kernels change their rows in place. Row k is box ``rows[k]`` of `boxes`, on the piece ``pieces[k]``.
"""

from __future__ import annotations

import math

from augscope.plan.nodes import Floats, Integers
from augscope.plan.polygons import is_upright, kernel, moved, rectangle, signed_area

_TOUCHING = 1e-6
"""Pixels from the edge."""


@kernel
def loosen(
    pieces: Integers,
    rows: Integers,
    xyxy: Floats,
    visible: Floats,
    boxes: Floats,
    quads: Floats,
    matrices: Floats,
    sizes: Integers,
) -> None:
    """Enclose all the corners of a turned box that reaches the edge of the canvas, and only then cut it to that."""
    for at in range(len(rows)):
        row, matrix = rows[at], matrices[pieces[at]]
        height, width = sizes[pieces[at], 0], sizes[pieces[at], 1]
        if not visible[at] or is_upright(matrix) or (len(quads) and not math.isnan(quads[row, 0, 0])):
            continue
        if min(xyxy[at, 0], xyxy[at, 1], width - xyxy[at, 2], height - xyxy[at, 3]) > _TOUCHING:
            continue
        corners = rectangle(boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3])
        if (
            corners[:, 0] * matrix[2, 0] + corners[:, 1] * matrix[2, 1] + matrix[2, 2]
        ).min() > 0:  # short of the horizon
            corners = moved(corners, matrix)
            xyxy[at, 0], xyxy[at, 1] = max(corners[:, 0].min(), 0), max(corners[:, 1].min(), 0)
            xyxy[at, 2], xyxy[at, 3] = min(corners[:, 0].max(), width), min(corners[:, 1].max(), height)


@kernel
def by_area(pieces: Integers, rows: Integers, xyxy: Floats, visible: Floats, boxes: Floats, matrices: Floats) -> None:
    """Make each share that is not 0 the area of the new box over that of the whole moved one, up to 1."""
    for at in range(len(rows)):
        if not visible[at]:
            continue
        row, matrix = rows[at], matrices[pieces[at]]
        if is_upright(matrix):
            stretch = matrix[0, 0] / matrix[2, 2] * matrix[1, 1] / matrix[2, 2]
            whole = (boxes[row, 2] - boxes[row, 0]) * (boxes[row, 3] - boxes[row, 1]) * stretch
        else:
            whole = signed_area(moved(rectangle(boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]), matrix))
        left = (xyxy[at, 2] - xyxy[at, 0]) * (xyxy[at, 3] - xyxy[at, 1])
        visible[at] = left / abs(whole) if left < abs(whole) * (1 - 1e-9) else 1.0
