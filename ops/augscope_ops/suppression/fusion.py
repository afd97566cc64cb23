"""Weighted box fusion. Each box moves the cluster that the next one meets, so this runs in order, on the host."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import as_host_array
from .._checks import as_float32, as_integers, as_number, check_real, check_shape, shown
from .._jit import kernel
from . import cpu
from .compiled import BELOW_THRESHOLD
from .request import MAX_BOXES, as_boxes, as_column
from .rules import Vector, greater, lesser

NO_AREA = -4
_BLOCK = 64


class Fusion(NamedTuple):
    """The result of `fuse_boxes`, and how it came about."""

    boxes: NDArray[np.floating[Any]]
    scores: NDArray[np.floating[Any]]
    labels: NDArray[Any]
    clusters: NDArray[np.int32]
    """For each input box, the row of the result that it went into, or `BELOW_THRESHOLD` or `NO_AREA`."""
    order: NDArray[np.int32]
    """The input boxes that took part, by falling weighted score: the order in which they were fused."""
    overlaps: NDArray[np.float64]
    """For each input box, its IoU with its cluster at the time that it joined. 0 for the first of a cluster."""


def fuse(
    boxes: Any, scores: Any, labels: Any, sources: Any, weights: Any, iou_threshold: Any, score_threshold: Any
) -> Fusion:
    """Check the arguments of `fuse_boxes`, whose arrays are on the host, and fuse."""
    boxes = as_boxes("boxes", boxes)
    count = len(boxes)
    scores = as_column("scores", scores, count)
    labels = np.zeros(count, np.int32) if labels is None else as_column("labels", labels, count)
    box_weights, models, total_weight = _weights(sources, weights, count)
    threshold = as_number("iou_threshold", iou_threshold, 0, 1)
    if not np.isfinite(boxes).all():
        raise ValueError("boxes must be finite, got NaN or infinity")
    corners = np.sort(boxes.astype(np.float64).reshape(count, 2, 2), axis=1).reshape(count, 4)

    passes = cpu.as_float32(scores) >= as_float32("score_threshold", score_threshold)
    if not ((scores[passes] >= 0) & (scores[passes] < np.inf)).all():
        raise ValueError("scores must be finite and not negative in fusion, which uses them as weights")
    weighted = np.where(passes, scores, 0) * box_weights
    order = np.flatnonzero(passes & (corners[:, :2] < corners[:, 2:]).all(axis=1))
    order = order[np.argsort(-weighted[order], kind="stable")]
    classes = cpu.as_classes(labels)
    by_class = order[np.argsort(classes[order], kind="stable")]

    fused, sums = np.empty((5, len(order))), np.zeros((len(order), 5))
    clusters, overlaps = np.where(passes, NO_AREA, BELOW_THRESHOLD).astype(np.int32), np.zeros(count)
    found = _cluster(corners, weighted, classes, by_class, threshold, fused, sums, clusters, overlaps)

    _, firsts, members = np.unique(clusters[order], return_index=True, return_counts=True)
    fused_scores = sums[:found, 4] / members * np.minimum(members, models) / total_weight
    ranking = np.lexsort((firsts, -fused_scores))
    clusters[order] = np.argsort(ranking)[clusters[order]]
    return Fusion(
        np.ascontiguousarray(fused[:4, ranking].T, _real_type(boxes)),
        fused_scores[ranking].astype(_real_type(scores)),
        labels[order[firsts[ranking]]],
        clusters,
        order.astype(np.int32),
        overlaps,
    )


def _real_type(array: NDArray[Any]) -> type:
    return np.float64 if array.dtype == np.float64 else np.float32


def _weights(sources: Any, weights: Any, count: int) -> tuple[NDArray[np.float64], int, float]:
    """The weight of each box, the number of models, and the sum of their weights."""
    sources = np.zeros(count, np.int64) if sources is None else as_integers("sources", sources, 0, MAX_BOXES)
    check_shape("sources", sources, (count,))
    models = int(sources.max(initial=0)) + 1
    if weights is None:
        return np.ones(count), models, models
    weights = as_host_array("weights", weights)
    check_real("weights", weights)
    check_shape("weights", weights, ("models",))
    weights = weights.astype(np.float64)
    if len(weights) < models:
        raise ValueError(f"weights must have one number for each of the {models} models, got {shown(weights)}")
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise ValueError(f"weights must be finite, not negative and not all 0, got {shown(weights)}")
    return weights[sources], len(weights), float(weights.sum())


@kernel
def _cluster(
    boxes: Vector,
    weighted: Vector,
    classes: Vector,
    order: Vector,
    threshold: float,
    fused: Vector,
    sums: Vector,
    clusters: Vector,
    overlaps: Vector,
) -> int:
    """Each box joins the cluster of its class that it overlaps most. `fused` has their corners and area as rows."""
    first = count = 0
    for k in range(order.size):
        i = order[k]
        if k and classes[i] != classes[order[k - 1]]:
            first = count
        left, top, right, bottom = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
        best, most = count, threshold
        for start in range(first, count, _BLOCK):
            stop = lesser(start + _BLOCK, count)
            x1, y1, x2, y2 = fused[0, start:stop], fused[1, start:stop], fused[2, start:stop], fused[3, start:stop]
            touching = 0
            for j in range(stop - start):  # A vector loop, which rules out most blocks.
                touching += (x1[j] < right) & (left < x2[j]) & (y1[j] < bottom) & (top < y2[j])
            for j in range(stop - start if touching else 0):
                width = lesser(x2[j], right) - greater(x1[j], left)
                height = lesser(y2[j], bottom) - greater(y1[j], top)
                if (width > 0) & (height > 0):
                    iou = width * height / (fused[4, start + j] + (right - left) * (bottom - top) - width * height)
                    if iou > most:
                        best, most = start + j, iou
        is_new = best == count
        clusters[i], overlaps[i] = best, 0.0 if is_new else most
        count += is_new
        sums[best, 4] += weighted[i]
        for side in range(4):
            sums[best, side] += weighted[i] * boxes[i, side]
            if is_new or weighted[i] > 0:
                fused[side, best] = boxes[i, side] if is_new else sums[best, side] / sums[best, 4]
        fused[4, best] = (fused[2, best] - fused[0, best]) * (fused[3, best] - fused[1, best])
    return count
