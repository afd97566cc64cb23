"""Carrying segments, rotated boxes and keypoints along with their boxes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.shapes import Skeleton
from augscope.plan.nodes import Floats
from augscope.plan.segments import MovedSegment, PieceView


def moved_shapes(
    boxes: Boxes,
    shown: Sequence[PieceView],
    skeletons: Mapping[int, Skeleton],
    move_keypoints: Callable[[Floats], Floats],
) -> Boxes:
    """Move what boxes carry by their pieces, which `shown` describes. In a mirror, paired keypoints change places."""
    changes: dict[str, Any] = {}
    if any(segments := boxes.segments.tolist()):
        pairs = zip(segments, boxes.piece.tolist(), strict=True)
        changes["segments"] = np.fromiter((each and MovedSegment(each, shown[at]) for each, at in pairs), object)
    if boxes.corners is None and boxes.keypoints is None:
        return boxes.but(**changes) if changes else boxes
    matrices = np.array([each.matrix for each in shown])[boxes.piece]
    if boxes.corners is not None:
        points = boxes.corners @ matrices[:, :, :2].transpose(0, 2, 1) + matrices[:, None, :, 2]
        changes["corners"] = points[..., :2] / np.maximum(points[..., 2:], 1e-12)
    if boxes.keypoints is not None:
        keypoints = move_keypoints(boxes.keypoints)
        mirrored = np.array([each.is_mirrored for each in shown])[boxes.piece]
        for label in np.unique(boxes.labels[mirrored]).tolist():
            order = np.array(skeletons[label].mirrored if label in skeletons else (), np.intp)
            if len(order) > keypoints.shape[1] or sorted(order) != list(range(len(order))):
                raise ValueError(f"flip_idx {order.tolist()} is no order of the {keypoints.shape[1]} keypoints")
            rows = mirrored & (boxes.labels == label)
            keypoints[rows, : len(order)] = keypoints[rows][:, order]
        changes["keypoints"] = keypoints
    return boxes.but(**changes)
