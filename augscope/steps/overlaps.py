"""Detections as the shapes that suppression compares: rotated boxes, and masks."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, ordered
from augscope.core.errors import RecipeError
from augscope.core.limits import MAX_MASK_CANDIDATES

_AROUND = [[0, 1], [2, 1], [2, 3], [0, 3]]
_REACH = 1 << 15  # pycocotools counts a canvas's pixels in 32 bits.
_encoded: WeakKeyDictionary[Boxes, list[Any]] = WeakKeyDictionary()


def has_corners(detections: Boxes) -> NDArray[np.bool_]:
    """Which detections are rotated boxes."""
    corners = detections.corners
    return np.zeros(len(detections), np.bool_) if corners is None else np.asarray(np.isfinite(corners).all((1, 2)))


def has_mask(detections: Boxes) -> NDArray[np.bool_]:
    """Which detections have an outline or a bitmap."""
    return np.array([segment is not None for segment in detections.segments], np.bool_)


def corners_of(detections: Boxes) -> NDArray[np.float64]:
    """Each detection's rotated box, or else the corners of its upright one."""
    upright = detections.xyxy[:, _AROUND]
    if detections.corners is None:
        return upright
    return np.where(has_corners(detections)[:, None, None], detections.corners, upright)


def mask_overlaps(detections: Boxes, chosen: NDArray[np.bool_]) -> NDArray[np.float32]:
    """The IoU of the `chosen` detections' masks, by pycocotools. One that has no mask counts as its upright box."""
    from pycocotools import mask as coco_mask

    rows = np.flatnonzero(chosen)
    if len(rows) > MAX_MASK_CANDIDATES:
        raise RecipeError(
            f"overlap mask takes at most {MAX_MASK_CANDIDATES:,} candidates, got {len(rows):,}: raise score_threshold"
        )
    if detections not in _encoded:  # A slider or a sweep asks about the same detections many times.
        _encoded[detections] = coco_mask.frPyObjects(_run_lengths(detections), 0, 0) if len(detections) else []
    masks = [_encoded[detections][row] for row in rows]
    return np.asarray(coco_mask.iou(masks, masks, [0] * len(masks)), np.float32).reshape(len(rows), len(rows))


def _run_lengths(detections: Boxes) -> list[dict[str, Any]]:
    """Every mask on one canvas, which has a spare row so that no run passes from one column to the next."""
    spans = []
    boxes = np.rint(np.nan_to_num(ordered(detections.xyxy)).clip(0, _REACH)).astype(np.int64)
    for segment, (left, top, right, bottom) in zip(detections.segments, boxes, strict=True):
        if segment is None:
            columns, rows = np.arange(left, right).repeat(2), np.tile([top, bottom], right - left)
        else:
            bitmap, (left, top, _, _) = segment.patch()
            columns, rows = np.nonzero(np.diff(bitmap.T, prepend=False, append=False))
            columns, rows = columns + round(left), rows + round(top)
        spans.append(np.stack([rows, columns]))
    every = np.hstack(spans)
    start = every.min(1, initial=0, keepdims=True)
    height, width = (every.max(1, initial=0) - start[:, 0] + 1).tolist()
    places = ((1, height) @ (span - start) for span in spans)
    return [
        {"size": [height, width], "counts": np.diff(each, prepend=0, append=height * width).tolist()} for each in places
    ]
