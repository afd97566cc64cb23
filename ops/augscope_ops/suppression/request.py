"""Check the arguments of a suppression, and settle what both backends must agree on."""

import math
import struct
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array, as_array, on_gpu
from .._checks import as_float32, as_integer, check_choice, check_real, check_shape

MAX_BOXES = 1 << 30
"""Indices are int32, with room to spare for the kernels' own arithmetic."""

METRICS = ("iou", "diou", "ios")
IOU, DIOU, IOS, MATRIX, ROTATED = range(5)
"""How two boxes are compared, as the kernels number it. With MATRIX the caller has done the comparing."""


class SuppressionRequest(NamedTuple):
    """One suppression. The arrays are on one device, and still of the caller's types."""

    values: Array
    """The boxes, their corners, or the matrix of overlaps."""
    scores: Array
    labels: Array | None
    metric: int
    threshold: np.float32
    score_floor: int
    """The `ordered_key` that a candidate's score exceeds."""
    limit: int
    on_gpu: bool

    def not_finite(self) -> ValueError:
        """The error for values that a backend found wanting. Only the backends read them."""
        name = {MATRIX: "overlaps", ROTATED: "corners"}.get(self.metric, "boxes")
        return ValueError(f"{name} must be finite in float32, got NaN or infinity")


class Decay(NamedTuple):
    """How Soft-NMS lowers a score: by ``1 - iou`` where linear, else by ``exp(scale * iou * iou)``."""

    linear: bool
    scale: np.float32
    threshold: np.float32
    """Only an IoU above this lowers a score."""


def negative_score() -> ValueError:
    """The error for a score that Soft-NMS would raise towards 0 instead of lowering it."""
    return ValueError("scores must not be negative in Soft-NMS, got one that is: set score_threshold to 0 to drop them")


def ordered_key(value: np.float32) -> int:
    """An integer that orders as the float does. The kernels compare these, since a GPU takes denormals for zero."""
    bits: int = struct.unpack("i", struct.pack("f", value))[0]
    return bits if bits >= 0 else -(bits & 0x7FFFFFFF)


_NO_FLOOR = ordered_key(np.float32(-math.inf))


def as_boxes(name: str, value: Any) -> Array:
    """An ``(N, 4)`` array of real numbers. An empty list counts as no boxes."""
    return _as_table(name, value, 4)


def as_corners(name: str, value: Any) -> Array:
    """An ``(N, 4, 2)`` array of real numbers. An empty list counts as no boxes."""
    corners = as_array(name, value)
    check_real(name, corners)
    corners = corners.reshape(0, 4, 2) if corners.shape == (0,) else corners
    check_shape(name, corners, ("N", 4, 2))
    return corners


def as_metric(metric: str) -> int:
    """The kernels' number for a metric's name."""
    check_choice("metric", metric, METRICS)
    return METRICS.index(metric)


def box_request(
    boxes: Any, scores: Any, labels: Any, metric: str, iou_threshold: Any, score_threshold: Any, max_output_size: Any
) -> SuppressionRequest:
    """Check the arguments of `nms` and `soft_nms`."""
    boxes = as_boxes("boxes", boxes)
    scores = as_column("scores", scores, len(boxes))
    labels = None if labels is None else as_column("labels", labels, len(boxes))
    rule = settings(metric, iou_threshold, score_threshold, max_output_size, len(boxes))
    return SuppressionRequest(boxes, scores, labels, *rule, on_gpu(boxes=boxes, scores=scores, labels=labels))


def settings(
    metric: str, iou_threshold: Any, score_threshold: Any, max_output_size: Any, count: int = MAX_BOXES
) -> tuple[int, np.float32, int, int]:
    """Check the settings, and return the metric, threshold, score floor and limit of a `SuppressionRequest`."""
    number, threshold = as_metric(metric), as_float32("iou_threshold", iou_threshold, 0, 1)
    return number, threshold, *_selection(count, score_threshold, max_output_size)


def rotated_request(
    corners: Any, scores: Any, labels: Any, iou_threshold: Any, score_threshold: Any, max_output_size: Any
) -> SuppressionRequest:
    """Check the arguments of `nms_rotated`."""
    corners = as_corners("corners", corners)
    scores = as_column("scores", scores, len(corners))
    labels = None if labels is None else as_column("labels", labels, len(corners))
    return SuppressionRequest(
        corners,
        scores,
        labels,
        ROTATED,
        as_float32("iou_threshold", iou_threshold, 0, 1),
        *_selection(len(corners), score_threshold, max_output_size),
        on_gpu(corners=corners, scores=scores, labels=labels),
    )


def matrix_request(
    overlaps: Any, scores: Any, overlap_threshold: Any, score_threshold: Any, max_output_size: Any
) -> SuppressionRequest:
    """Check the arguments of `nms_overlaps`."""
    overlaps = _as_table("overlaps", overlaps, None)
    scores = as_column("scores", scores, len(overlaps))
    return SuppressionRequest(
        overlaps,
        scores,
        None,
        MATRIX,
        as_float32("overlap_threshold", overlap_threshold),
        *_selection(len(overlaps), score_threshold, max_output_size),
        on_gpu(overlaps=overlaps, scores=scores),
    )


def as_decay(method: str, soft_nms_sigma: Any, iou_threshold: np.float32) -> Decay | None:
    """Check the arguments of Soft-NMS. None stands for hard NMS, which is what a sigma of 0 asks for."""
    check_choice("method", method, ("gaussian", "linear"))
    sigma = as_float32("soft_nms_sigma", soft_nms_sigma, 0)
    if method == "linear":
        return Decay(True, np.float32(0), iou_threshold)
    if sigma == 0:
        return None
    with np.errstate(over="ignore"):
        return Decay(False, np.float32(-0.5) / sigma, np.float32(0))


def _selection(count: int, score_threshold: Any, max_output_size: Any) -> tuple[int, int]:
    limit = count if max_output_size is None else min(count, as_integer("max_output_size", max_output_size, 0))
    if type(score_threshold) is float and score_threshold == -math.inf:  # The default, and slow to round.
        return _NO_FLOOR, limit
    return ordered_key(as_float32("score_threshold", score_threshold)), limit


def _as_table(name: str, value: Any, columns: int | None) -> Array:
    """A row for each box. With no `columns` the table is square."""
    table = as_array(name, value)
    check_real(name, table)
    if table.shape == (0,):
        return table.reshape(0, columns or 0)
    check_shape(name, table, ("N", columns or "N"))
    if columns is None and table.shape[0] != table.shape[1]:
        raise ValueError(f"{name} must have shape (N, N), got {table.shape}")
    if len(table) > MAX_BOXES:
        raise ValueError(f"{name} must have at most {MAX_BOXES:,} rows, got {len(table):,}")
    return table


def as_column(name: str, value: Any, count: int) -> Array:
    """A real number for each of `count` boxes."""
    column = as_array(name, value)
    check_real(name, column)
    check_shape(name, column, (count,))
    return column
