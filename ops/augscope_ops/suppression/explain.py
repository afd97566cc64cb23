"""Why suppression did what it did. These run the operators' own kernels, on the CPU, and return NumPy arrays."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, as_host_array
from .._checks import check_result_size, check_shape, shown
from . import compiled, cpu, rotated
from .fusion import Fusion, fuse
from .request import as_boxes, as_corners, as_decay, as_metric, box_request, matrix_request, rotated_request


def box_overlaps(a: Array, b: Array, *, metric: str = "iou") -> NDArray[np.float32]:
    """The very numbers that `nms` compares with its threshold.

    Parameters
    ----------
    a, b : arrays of shape (N, 4) and (M, 4)
        Boxes, as in `nms`.
    metric : {"iou", "diou", "ios"}
        As in `nms`. DIoU runs from -1 to 1, the others from 0 to 1.

    Returns
    -------
    float32 array of shape (N, M)
    """
    a, b = _finite("a", a, as_boxes), _finite("b", b, as_boxes)
    check_result_size("a and b", 4 * len(a) * len(b))
    overlaps = np.empty((len(a), len(b)), np.float32)
    compiled.compare_boxes(a, b, as_metric(metric), overlaps)
    return overlaps


def suppressors(
    boxes: Array,
    scores: Array,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    max_output_size: int | None = None,
    labels: Array | None = None,
    metric: str = "iou",
) -> NDArray[np.int32]:
    """What became of each box in `nms`, whose arguments these are.

    Returns
    -------
    int32 array of shape (N,)
        The index of the first kept box that suppressed each box. Otherwise `KEPT`; `BELOW_THRESHOLD` for a score
        that is NaN or not above `score_threshold`; or `OVER_LIMIT` where no kept box suppresses it but the output
        was full.
    """
    boxes, scores, labels = _on_host(boxes=boxes, scores=scores, labels=labels)
    return cpu.find_suppressors(
        box_request(boxes, scores, labels, metric, iou_threshold, score_threshold, max_output_size)
    )


def rotated_overlaps(a: Array, b: Array) -> NDArray[np.float32]:
    """The very numbers that `nms_rotated` compares with its threshold: (N, M), for corners (N, 4, 2) and (M, 4, 2)."""
    a, b = _finite("a", a, as_corners), _finite("b", b, as_corners)
    check_result_size("a and b", 4 * len(a) * len(b))
    overlaps = np.empty((len(a), len(b)), np.float32)
    rotated.compare_quads(cpu.prepared_quads(a), cpu.prepared_quads(b), overlaps)
    return overlaps


def rotated_suppressors(
    corners: Array,
    scores: Array,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    max_output_size: int | None = None,
    labels: Array | None = None,
) -> NDArray[np.int32]:
    """What became of each box in `nms_rotated`, whose arguments these are. The result is as in `suppressors`."""
    corners, scores, labels = _on_host(corners=corners, scores=scores, labels=labels)
    request = rotated_request(corners, scores, labels, iou_threshold, score_threshold, max_output_size)
    return cpu.find_suppressors(request)


def fusion(
    boxes: Array,
    scores: Array,
    *,
    labels: Array | None = None,
    sources: Array | None = None,
    weights: Array | None = None,
    iou_threshold: float = 0.55,
    score_threshold: float = 0,
) -> Fusion:
    """The result of `fuse_boxes`, whose arguments these are, with the cluster that each box went into, and when."""
    boxes, scores, labels = _on_host(boxes=boxes, scores=scores, labels=labels)
    return fuse(boxes, scores, labels, sources, weights, iou_threshold, score_threshold)


def matrix_suppressors(
    overlaps: Array,
    scores: Array,
    *,
    overlap_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    max_output_size: int | None = None,
) -> NDArray[np.int32]:
    """What became of each item in `nms_overlaps`, whose arguments these are. The result is as in `suppressors`."""
    overlaps, scores = _on_host(overlaps=overlaps, scores=scores)
    return cpu.find_suppressors(matrix_request(overlaps, scores, overlap_threshold, score_threshold, max_output_size))


def decayed_scores(
    boxes: Array,
    scores: Array,
    kept: Array,
    *,
    soft_nms_sigma: float = 0.5,
    method: str = "gaussian",
    iou_threshold: float = 0.5,
    labels: Array | None = None,
) -> NDArray[np.float32]:
    """Every box's score part of the way through `soft_nms`, whose other arguments these are.

    Parameters
    ----------
    kept : integer array of shape (K,)
        The boxes selected so far, in order: the start of what `soft_nms` returned.

    Returns
    -------
    float32 array of shape (N,)
        A selected box has the score it was selected with. Any other has been lowered by all of `kept`, even past
        the point where a score threshold would have dropped it. Negative and NaN scores are left alone, as are all
        scores when `soft_nms_sigma` is 0.
    """
    boxes, scores, labels = _on_host(boxes=boxes, scores=scores, labels=labels)
    request = box_request(boxes, scores, labels, "iou", iou_threshold, -math.inf, None)
    decay = as_decay(method, soft_nms_sigma, request.threshold)
    kept = _as_selection(kept, len(request.scores))
    return cpu.as_float32(request.scores).copy() if decay is None else cpu.replay_softly(request, decay, kept)


def _on_host(**arrays: Any) -> list[Any]:
    """The named arguments as NumPy arrays. None stays None."""
    return [None if array is None else as_host_array(name, array) for name, array in arrays.items()]


def _finite(name: str, value: Any, checked: Callable[[str, Any], Array]) -> NDArray[np.float32]:
    boxes = cpu.as_float32(checked(name, as_host_array(name, value)))
    if not cpu.is_finite(boxes):
        raise ValueError(f"{name} must be finite in float32, got NaN or infinity")
    return boxes


def _as_selection(value: Any, count: int) -> NDArray[np.int32]:
    kept = as_host_array("kept", value)
    check_shape("kept", kept, ("K",))
    if kept.size and (kept.dtype.kind not in "iu" or kept.min() < 0 or kept.max() >= count):
        raise ValueError(f"kept must hold indices of the {count} boxes, got {shown(kept)}")
    if len(np.unique(kept)) < len(kept):
        raise ValueError(f"kept must name each box at most once, got {shown(kept)}")
    return kept.astype(np.int32)
