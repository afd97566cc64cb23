"""Checks of a whole dataset's keypoints, and of the corners of its rotated boxes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from augscope.checks.boxes import OVERSHOOT
from augscope.checks.kinds import CORNERS_ORDER, KEYPOINT_OUTSIDE, KEYPOINT_VISIBILITY
from augscope.checks.places import by_sample, located, rows_text
from augscope.core.findings import Finding
from augscope.formats import FileDataset

_VALUES_AT_ONCE = 2**22


def check_points(dataset: FileDataset, sizes: NDArray[np.int64]) -> Iterator[Finding]:
    """Report labelled keypoints outside their image or with an unknown visibility, and twisted rotated boxes."""
    rows = dataset.rows()
    if not (rows.keypoints or rows.rotated):
        return
    table = rows.table
    # For each object, its first keypoint that is wrong, or -1.
    outside, unknown, twisted = (np.full(len(table.sample), -1) for _ in range(3))
    step = _VALUES_AT_ONCE // (3 * rows.keypoints + 8)
    for span in (slice(start, start + step) for start in range(0, len(table.sample), step)):
        keypoints, corners = rows.points(span)
        if keypoints is not None:
            extent = sizes[table.sample[span], None, ::-1]
            xy = keypoints[..., :2] * np.where(rows.extras.relative[span, None, None], extent, 1)
            beyond = ((xy < -OVERSHOOT) | (xy > extent + OVERSHOOT)).any(axis=-1) & (extent[..., 0] > 0)
            outside[span] = _first(beyond & (keypoints[..., 2] > 0) & (table.scores[span, None] == 1))
            unknown[span] = _first(~np.isin(keypoints[..., 2], (0, 1, 2)))
        if corners is not None:
            sides = np.diff(corners[:, [0, 1, 2, 3, 0, 1]] @ (1, 1j))
            turns = (sides[:, :-1].conj() * sides[:, 1:]).imag
            twisted[span] = np.where(((turns > 0).sum(axis=1) == 2) & ((turns < 0).sum(axis=1) == 2), 0, -1)
    for kind, wrong, what in (
        (KEYPOINT_OUTSIDE, outside, "is outside the image of {1} × {0}"),
        (KEYPOINT_VISIBILITY, unknown, "has an unknown visibility"),
    ):
        for index, start, found in by_sample(table, wrong >= 0):
            point = _keypoint_text(dataset, index, sizes[index], found[0], int(wrong[start + found[0]]))
            message = f"A keypoint {what.format(*sizes[index])}: {rows_text(found)}. {point}"
            yield located(dataset, index, kind(message, sample=dataset.names[index], rows=found), keypoints=True)
    for index, _, found in by_sample(table, twisted >= 0):
        message = f"The sides of a rotated box cross: {rows_text(found)}."
        yield located(dataset, index, CORNERS_ORDER(message, sample=dataset.names[index], rows=found))


def _first(wrong: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.where(wrong.any(axis=1), wrong.argmax(axis=1), -1)


def _keypoint_text(dataset: FileDataset, index: int, size: NDArray[np.int64], row: int, at: int) -> str:
    boxes = dataset.rows().of(index, (int(size[0]), int(size[1])))
    assert boxes.keypoints is not None
    skeleton, (x, y, visibility) = dataset.skeletons.get(int(boxes.labels[row])), boxes.keypoints[row, at]
    name = f" ({skeleton.names[at]})" if skeleton and at < len(skeleton.names) else ""
    return f"Box {row + 1} has keypoint {at + 1}{name} at ({x:.5g}, {y:.5g}), with visibility {visibility:g}."
