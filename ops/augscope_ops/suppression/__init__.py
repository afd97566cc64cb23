"""Non-max suppression: greedy, on rotated boxes, on a matrix of overlaps, soft, and fusion."""

import math

from .._arrays import Array, array_module, as_array, device_of, on_gpu
from .._streams import stream_safe
from . import cpu, explain, gpu
from .request import as_decay, box_request, matrix_request, rotated_request


@stream_safe
def nms(
    boxes: Array,
    scores: Array,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    max_output_size: int | None = None,
    labels: Array | None = None,
    metric: str = "iou",
) -> Array:
    """Keep the best box of each overlapping group, as ``tf.image.non_max_suppression`` does.

    Boxes are visited by falling score, and one is kept unless a box already kept overlaps it by more than
    `iou_threshold`. The arithmetic is float32 whatever the input, and memory grows linearly with the boxes.

    Parameters
    ----------
    boxes : array of shape (N, 4)
        Two opposite corners, in any unit and any order: ``(x1, y1, x2, y2)`` and ``(y1, x1, y2, x2)`` give the same
        result. A box with no area is kept and suppresses nothing. NaN and infinity are refused.
    scores : array of shape (N,)
        Higher wins. Of two equal scores the earlier box wins, on either device. A NaN score drops its box.
    iou_threshold : float
        From 0 to 1. A box is dropped when its overlap with a kept box is strictly above this.
    score_threshold : float
        Only boxes that score strictly above this take part.
    max_output_size : int, optional
        Stop after this many boxes, all labels together.
    labels : array of shape (N,), optional
        Numbers that name each box's class. Boxes of different classes do not suppress each other.
    metric : {"iou", "diou", "ios"}
        Intersection over union; that less the squared distance of the centres over the squared diagonal of the
        enclosing box (DIoU-NMS); or intersection over the smaller box.

    Returns
    -------
    int32 array of shape (K,)
        Indices of the kept boxes, best first, on the device of `boxes`.

    Examples
    --------
    >>> nms([[0, 0, 10, 10], [1, 0, 11, 10], [20, 0, 30, 10]], [0.8, 0.9, 0.7])
    array([1, 2], dtype=int32)
    """
    if labels is None:
        kept = cpu.suppress_quickly(boxes, scores, metric, iou_threshold, score_threshold, max_output_size)
        if kept is not None:
            return kept
    request = box_request(boxes, scores, labels, metric, iou_threshold, score_threshold, max_output_size)
    return (gpu if request.on_gpu else cpu).suppress(request)


@stream_safe
def nms_rotated(
    corners: Array,
    scores: Array,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    max_output_size: int | None = None,
    labels: Array | None = None,
) -> Array:
    """Like `nms`, for rotated boxes or any other quadrilaterals, by their exact intersection over union.

    Parameters
    ----------
    corners : array of shape (N, 4, 2)
        Points in order around each box, either way round. Corners whose edges cross are put in order. They are
        rounded to float32, and areas are worked out in float64.
    scores, iou_threshold, score_threshold, max_output_size, labels
        As in `nms`.

    Returns
    -------
    int32 array of shape (K,)
        Indices of the kept boxes, best first, on the device of `corners`.

    Examples
    --------
    >>> rising, falling = [[0, 1], [1, 0], [9, 8], [8, 9]], [[0, 8], [8, 0], [9, 1], [1, 9]]
    >>> nms_rotated([rising, falling, rising], [0.7, 0.8, 0.9])
    array([2, 1], dtype=int32)
    """
    request = rotated_request(corners, scores, labels, iou_threshold, score_threshold, max_output_size)
    return (gpu if request.on_gpu else cpu).suppress(request)


@stream_safe
def fuse_boxes(
    boxes: Array,
    scores: Array,
    *,
    labels: Array | None = None,
    sources: Array | None = None,
    weights: Array | None = None,
    iou_threshold: float = 0.55,
    score_threshold: float = 0,
) -> tuple[Array, Array, Array]:
    """Average overlapping boxes instead of dropping them: weighted box fusion, with ensemble-boxes' "avg" scores.

    Boxes are visited by falling score times weight. Each joins the cluster of its class whose fused box it overlaps
    most, or starts a new one. That order leaves a GPU nothing to do, so its arrays are fused on the host.

    Parameters
    ----------
    boxes : array of shape (N, 4)
        Two opposite corners, on any scale. Boxes with no area are left out.
    scores : array of shape (N,)
        Not negative. A NaN score drops its box.
    labels : array of shape (N,), optional
        Boxes of different classes are never fused.
    sources : array of shape (N,), optional
        The model that each box is from, counted from 0.
    weights : array of shape (models,), optional
        One for each model. Give it if the last model may have found nothing, since its length counts the models.
    iou_threshold : float
        A box joins a cluster when their IoU is strictly above this.
    score_threshold : float
        Boxes that score below this are left out. Unlike in `nms`, an equal score takes part.

    Returns
    -------
    boxes, scores, labels : arrays of shape (K, 4), (K,) and (K,)
        Best first, on the device of `boxes`, in float64 where the input was and else in float32. A score is the mean
        weighted score of its cluster, times the lesser of its size and the number of models, over the sum of weights.

    Examples
    --------
    >>> boxes, scores, _ = fuse_boxes([[0, 0, 8, 8], [1, 0, 9, 8]], [0.75, 0.25], sources=[0, 1])
    >>> boxes.tolist(), scores.tolist()
    ([[0.25, 0.0, 8.25, 8.0]], [0.5])
    """
    boxes, scores = as_array("boxes", boxes), as_array("scores", scores)
    on_gpu(boxes=boxes, scores=scores)
    limits = {"iou_threshold": iou_threshold, "score_threshold": score_threshold}
    fusion = explain.fusion(boxes, scores, labels=labels, sources=sources, weights=weights, **limits)
    place = array_module(boxes).asarray
    with device_of(boxes):
        return place(fusion.boxes), place(fusion.scores), place(fusion.labels)


@stream_safe
def nms_overlaps(
    overlaps: Array,
    scores: Array,
    *,
    overlap_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    max_output_size: int | None = None,
) -> Array:
    """Suppress by overlaps of your own, as ``tf.image.non_max_suppression_overlaps`` does.

    Parameters
    ----------
    overlaps : array of shape (N, N)
        ``overlaps[candidate, kept]``, in any finite range. It need not be symmetric, and its diagonal decides nothing.
    scores : array of shape (N,)
        As in `nms`.
    overlap_threshold : float
        A candidate is dropped when its overlap with a kept item is strictly above this, in float32.
    score_threshold, max_output_size
        As in `nms`.

    Returns
    -------
    int32 array of shape (K,)
        Indices of the kept items, best first, on the device of `overlaps`.

    Examples
    --------
    >>> nms_overlaps([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]], [0.8, 0.9, 0.7])
    array([1, 2], dtype=int32)
    """
    request = matrix_request(overlaps, scores, overlap_threshold, score_threshold, max_output_size)
    return (gpu if request.on_gpu else cpu).suppress(request)


@stream_safe
def soft_nms(
    boxes: Array,
    scores: Array,
    *,
    soft_nms_sigma: float = 0.5,
    method: str = "gaussian",
    iou_threshold: float = 0.5,
    score_threshold: float = -math.inf,
    max_output_size: int | None = None,
    labels: Array | None = None,
) -> tuple[Array, Array]:
    """Lower the scores of overlapping boxes instead of dropping them.

    The box with the highest current score is selected, the scores of those that overlap it are lowered, and so on.
    The Gaussian method is ``tf.image.non_max_suppression_with_scores``. TensorFlow multiplies the same factors in
    another order, so its scores differ by about 1e-6 of their size, and boxes that close may change places.

    Parameters
    ----------
    boxes, labels, max_output_size
        As in `nms`.
    scores : array of shape (N,)
        Those above `score_threshold` must not be negative. A score lowered below 1.2e-38 becomes 0.
    soft_nms_sigma : float
        The Gaussian factor is ``exp(-iou**2 / (2 * soft_nms_sigma))``, so this is half the paper's sigma.
        With 0, the Gaussian method is `nms` and no score changes.
    method : {"gaussian", "linear"}
        The linear factor is ``1 - iou`` where the IoU is above `iou_threshold`.
    iou_threshold : float
        From 0 to 1. The Gaussian method uses it only when `soft_nms_sigma` is 0.
    score_threshold : float
        A box is dropped once its score is no longer above this. By default none is.

    Returns
    -------
    indices : int32 array of shape (K,)
        The boxes in the order of their selection, on the device of `boxes`.
    scores : float32 array of shape (K,)
        The score of each when it was selected.

    Examples
    --------
    >>> soft_nms([[0, 0, 4, 1], [0, 0, 3, 1], [8, 0, 9, 1]], [1.0, 0.8, 0.5], method="linear")
    (array([0, 2, 1], dtype=int32), array([1. , 0.5, 0.2], dtype=float32))
    """
    request = box_request(boxes, scores, labels, "iou", iou_threshold, score_threshold, max_output_size)
    decay = as_decay(method, soft_nms_sigma, request.threshold)
    backend = gpu if request.on_gpu else cpu
    if decay is None:
        kept = backend.suppress(request)
        return kept, backend.as_float32(request.scores)[kept]
    return backend.suppress_softly(request, decay)
