"""Where a result lies on the sample that it was made from."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample

Floats = NDArray[np.floating[Any]]


def matrix_of(result: Sample) -> Floats:
    """Return the 3 x 3 matrix that took the x, y of a sample's own image to their place in a result."""
    matrix = next((piece.matrix for piece in result.pieces if piece.name == result.name), None)
    return np.eye(3) if matrix is None else matrix


def corners_of(xyxy: Floats) -> Floats:
    """Return a box's corners, in order around it."""
    return xyxy[[[0, 1], [2, 1], [2, 3], [0, 3]]]


def carried(points: Floats, matrix: Floats) -> Floats:
    """Move (K, 2) points by a matrix. Those that a perspective puts behind the horizon become NaN."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[:, :2] / np.where(moved[:, 2:] > 0, moved[:, 2:], np.nan)


def around(points: Floats) -> Floats:
    """Return the upright box around (K, 2) points."""
    return np.concatenate([points.min(0), points.max(0)])


def enclosing(xyxy: Floats, matrix: Floats) -> Floats:
    """Return the upright box around a moved box."""
    return around(carried(corners_of(xyxy), matrix))


def placement(result: Sample, original: Sample, link: str) -> dict[str, Any]:
    """Return a pane's options by which a result zooms with the original, or if it is turned or mirrored with `link`."""
    matrix = matrix_of(result)
    if all(piece.matrix is None for piece in result.pieces):  # Foreign code does not say what it has done.
        return {"frame": original.bounds.tolist()}
    if np.count_nonzero(matrix[[0, 1, 2, 2], [1, 0, 0, 1]]) or (matrix.diagonal() <= 0).any():
        return {"link": link}
    return {"frame": enclosing(result.bounds, np.linalg.inv(matrix)).tolist()}
