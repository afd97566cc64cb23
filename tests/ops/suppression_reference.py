"""Suppression written the slow and obvious way, and inputs that are hard on the fast way."""

import numpy as np
from hypothesis import strategies as st

from augscope_ops.explain import BELOW_THRESHOLD, KEPT, OVER_LIMIT


def similarities(a, b, metric="iou"):
    """Every box of `a` against every box of `b`, in float32."""
    a, b = np.float32(a).reshape(-1, 1, 2, 2), np.float32(b).reshape(1, -1, 2, 2)
    low_a, high_a, low_b, high_b = a.min(2), a.max(2), b.min(2), b.max(2)
    with np.errstate(all="ignore"):
        area_a, area_b = (high_a - low_a).prod(2), (high_b - low_b).prod(2)
        shared = np.maximum(np.minimum(high_a, high_b) - np.maximum(low_a, low_b), 0).prod(2)
        whole = np.minimum(area_a, area_b) if metric == "ios" else (area_a + area_b) - shared
        result = np.where((area_a > 0) & (area_b > 0), shared / whole, 0)
        if metric == "diou":
            distance = (((low_a + high_a) / 2 - (low_b + high_b) / 2) ** 2).sum(2)
            diagonal = ((np.maximum(high_a, high_b) - np.minimum(low_a, low_b)) ** 2).sum(2)
            result = result - np.where(diagonal > 0, distance / diagonal, 0)
    return result


def labelled(overlaps, labels):
    return overlaps if labels is None else np.where(labels[:, None] == labels, overlaps, 0)


def greedy(overlaps, scores, overlap_threshold=0.5, score_threshold=-np.inf, max_output_size=None):
    """The kept indices, and the fate of each box."""
    scores, above = np.float32(scores), np.float32(overlaps) > np.float32(overlap_threshold)
    kept, fates = [], np.full(len(scores), BELOW_THRESHOLD)
    for i in sorted(np.flatnonzero(scores > np.float32(score_threshold)), key=lambda i: -scores[i]):
        rivals = np.flatnonzero(above[i, kept])
        fates[i] = kept[rivals[0]] if rivals.size else OVER_LIMIT if len(kept) == max_output_size else KEPT
        if fates[i] == KEPT:
            kept.append(i)
    return kept, fates


def hard(boxes, scores, iou_threshold=0.5, labels=None, metric="iou", **selection):
    return greedy(labelled(similarities(boxes, boxes, metric), labels), scores, iou_threshold, **selection)


def soft_factors(boxes, soft_nms_sigma=0.5, method="gaussian", iou_threshold=0.5, labels=None):
    """By how much the selection of each box multiplies the score of each other, in float64."""
    iou = labelled(similarities(boxes, boxes), labels)
    if method == "linear":
        return np.where(iou > np.float32(iou_threshold), 1 - np.float64(iou), 1)
    return np.exp(-(np.float64(iou) ** 2) / (2 * soft_nms_sigma))


def on_a_lattice(rng, count):
    """Whole numbers: exact ties, touching and repeated boxes, flipped corners and boxes with no area."""
    corners = rng.integers(-4, 5 + int(np.sqrt(count)), (count, 2))
    return np.hstack([corners, corners + rng.integers(-4, 6, (count, 2))])


def around_objects(rng, count, smallest=8, largest=64):
    objects = count // 6 + 1
    centres = rng.uniform(0, 40 * np.sqrt(objects), (objects, 2))
    sizes = np.exp(rng.uniform(np.log(smallest), np.log(largest), (objects, 2)))
    owner = rng.integers(0, objects, count)
    centre = centres[owner] + rng.normal(0, 0.1, (count, 2)) * sizes[owner]
    size = sizes[owner] * np.exp(rng.normal(0, 0.15, (count, 2)))
    return np.hstack([centre - size / 2, centre + size / 2])


def of_every_size(rng, count):
    return around_objects(rng, count, 0.01, 10_000)


def far_apart(rng, count):
    """Groups so far from the origin that float32 can barely tell their corners apart."""
    return around_objects(rng, count) + rng.choice([0, -3e4, 1e7, 2e8], (count, 1))


def anywhere(rng, count):
    return rng.random((count, 4))


LAYOUTS = [on_a_lattice, around_objects, of_every_size, far_apart, anywhere]


def detections(layout, count, seed=0):
    """Boxes, scores of which many are equal, and labels."""
    rng = np.random.default_rng(seed)
    return np.float32(layout(rng, count)), np.float32(rng.integers(0, 41, count) / 40), rng.integers(-1, 2, count)


@st.composite
def problems(draw, most=150):
    """Boxes, scores, and the keywords that `nms` and `soft_nms` have in common."""
    count = draw(st.integers(0, most))
    boxes, scores, labels = detections(draw(st.sampled_from(LAYOUTS)), count, draw(st.integers(0, 2**32)))
    keywords = {
        "iou_threshold": draw(st.sampled_from([0.5, 0, 0.1, 0.25, 1 / 3, 0.75, 1]) | st.floats(0, 1)),
        "score_threshold": draw(st.sampled_from([-np.inf, 0, 0.25])),
        "max_output_size": draw(st.none() | st.integers(0, count + 1)),
        "labels": draw(st.sampled_from([None, labels])),
    }
    return boxes, scores, keywords


def placed(backend, keywords):
    """`keywords` with their labels on the backend."""
    labels = keywords.get("labels")
    return keywords if labels is None else {**keywords, "labels": backend.put(labels)}
