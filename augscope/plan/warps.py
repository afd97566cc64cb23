"""The warps that several steps share."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from augscope.core.sides import class_swaps
from augscope.plan.nodes import Node, Source, Warp, originals_of, per_draw, world_matrix
from augscope.plan.polygons import Flags, Floats, Integers, kernel

_QUARTER_TURNS = np.array(
    [
        [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
        [(0, 1, 0), (-1, 0, 1), (0, 0, 1)],
        [(-1, 0, 1), (0, -1, 1), (0, 0, 1)],
        [(0, -1, 1), (1, 0, 0), (0, 0, 1)],
    ],
    np.float64,
)
"""Their shifts are in widths and heights of the result."""

_MIRRORS = {
    "horizontal": np.diag([-1.0, 1, 1])[None],
    "vertical": np.diag([1.0, -1, 1])[None],
    "depth": np.eye(3)[None],
}


@kernel
def shifts(by: Integers) -> Floats:
    """Return the matrices that move by (draws, 2) pixels, given as y, x."""
    matrices = np.zeros((len(by), 3, 3))
    for row in range(len(by)):
        matrices[row, 0, 0] = matrices[row, 1, 1] = matrices[row, 2, 2] = 1
        matrices[row, 0, 2], matrices[row, 1, 2] = by[row, 1], by[row, 0]
    return matrices


@kernel
def _stretches(old: Integers, new: Integers) -> Floats:
    """Whole numbers over a common denominator, so that the image's edge lands exactly on the new edge."""
    matrices = np.zeros((len(old), 3, 3))
    for row in range(len(old)):
        if old[row, 0] == new[row, 0] and old[row, 1] == new[row, 1]:  # as where no draw has a new size
            matrices[row, 0, 0] = matrices[row, 1, 1] = matrices[row, 2, 2] = 1
        else:
            matrices[row, 0, 0] = new[row, 1] * old[row, 0]
            matrices[row, 1, 1] = new[row, 0] * old[row, 1]
            matrices[row, 2, 2] = old[row, 0] * old[row, 1]
    return matrices


def window(
    node: Node, corner: Integers, size: ArrayLike, *, fill: Floats | None = None, slices: Integers | None = None
) -> Warp:
    """Cut a window whose top left `corner` is at y, x. It may reach outside the image."""
    return Warp(node, shifts(per_draw(-corner, len(node), 2)), per_draw(size, len(node), 2), "copy", fill, slices)


def resized(node: Node, size: ArrayLike, filter: Literal["resize", "resize_linear"] = "resize") -> Node:
    """Stretch a node to a height and a width. One that has them in every draw is returned as it is."""
    new, old = per_draw(size, len(node), 2), node.size
    if new.tobytes() == old.tobytes():
        return node
    return Warp(node, _stretches(old, new), new, filter, crops=False)


def mirrored(node: Node, axis: str) -> Warp:
    """Reverse the "horizontal", "vertical" or "depth" axis."""
    matrix = _MIRRORS[axis].repeat(len(node), 0)
    slices = None
    if axis == "depth":
        slices = np.stack([node.depth - 1, node.depth, np.full(len(node), -1)], 1)
    else:
        at = int(axis == "vertical")
        matrix[:, at, 2] = node.size[:, 1 - at]
    return Warp(node, matrix, node.size, "copy", slices=slices, crops=False, mirrors=swaps_sides(node, axis))


def swaps_sides(node: Node, axis: str) -> Flags:
    """Tell for each draw whether reversing an axis exchanges left and right. In a volume, only one axis does."""
    swaps = per_draw(axis != "depth", len(node), dtype=np.bool_)
    if not np.count_nonzero(node.depth):
        return swaps
    samples = [each.sample for source in node.nodes() if isinstance(source, Source) for each in source.originals]
    if not any(class_swaps(each.mask_classes) or class_swaps(each.classes) or each.skeletons for each in samples):
        return swaps
    for row in range(len(node)):
        if originals_of(node, row)[0].sample.kind == "volume":
            swaps[row] = axis == _left_right_axis(world_matrix(node, row))
    return swaps


def _left_right_axis(affine: Floats | None) -> str:
    """The axis that runs most nearly along the world's x, which is from the patient's left to their right."""
    if affine is None:
        return "horizontal"
    nearness = np.abs(affine[0, :3]) / np.maximum(np.linalg.norm(affine[:3, :3], axis=0), 1e-12)
    return ("horizontal", "vertical", "depth")[int(nearness.argmax())]


def turned(node: Node, turns: ArrayLike) -> Warp:
    """Turn a node counter-clockwise by some quarter turns."""
    turns = per_draw(turns, len(node)) % 4
    size = np.where(turns[:, None] % 2, node.size[:, ::-1], node.size)
    matrix = _QUARTER_TURNS[turns]
    matrix[:, :2, 2] *= size[:, ::-1]
    return Warp(node, matrix, size, "copy", crops=False)
