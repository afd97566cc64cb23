"""Weighted box fusion against its definition. tests/peers compares it with ensemble-boxes."""

import numpy as np
import pytest

from augscope_ops import explain, fuse_boxes
from benchmarks import workloads


def reference(boxes, scores, labels, sources, weights, threshold):
    weighted, clusters = scores * weights[sources], []

    def fused(members):
        return np.average(boxes[members], axis=0, weights=weighted[members])

    for i in np.argsort(-weighted, kind="stable"):
        overlaps = [explain.box_overlaps([fused(c)], [boxes[i]]).item() * (labels[c[0]] == labels[i]) for c in clusters]
        if max(overlaps, default=0) > threshold:
            clusters[np.argmax(overlaps)].append(i)
        else:
            clusters.append([i])
    rows = [(weighted[c].mean() * min(len(c), len(weights)) / weights.sum(), c) for c in clusters]
    rows.sort(key=lambda row: -row[0])
    return [fused(c) for _, c in rows], [score for score, _ in rows], [c for _, c in rows]


@pytest.mark.parametrize("threshold", [0.2, 0.8])
def test_clusters_boxes_and_scores_follow_the_definition(threshold):
    boxes, scores = workloads.detections(130)
    labels, sources, weights = np.arange(130) % 7 // 6 * 5, np.arange(130) % 3, np.array([2, 1, 0.5, 1])
    found = explain.fusion(boxes, scores, labels=labels, sources=sources, weights=weights, iou_threshold=threshold)
    expected_boxes, expected_scores, clusters = reference(boxes, scores, labels, sources, weights, threshold)
    np.testing.assert_allclose(found.boxes, expected_boxes, rtol=1e-6)
    np.testing.assert_allclose(found.scores, expected_scores, rtol=1e-6)
    assert found.labels.tolist() == [labels[members[0]] for members in clusters]
    assert [found.order[found.clusters[found.order] == row].tolist() for row in range(len(clusters))] == clusters
    assert all(found.overlaps[first] == 0 and (found.overlaps[rest] > threshold).all() for first, *rest in clusters)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_any_scale_and_either_device(backend, scale):
    boxes = (np.array([[8, 8, 0, 0], [1, 0, 9, 8], [20, 0, 28, 8]]) - 4.0) * scale
    found = fuse_boxes(backend.put(boxes), backend.put(np.array([0.75, 0.25, 0.8])), sources=[0, 1, 0])
    fused, scores, labels = map(backend.get, found)
    np.testing.assert_allclose(fused / scale + 4, [[0.25, 0, 8.25, 8], [20, 0, 28, 8]], atol=1e-9)
    assert (scores.tolist(), labels.tolist()) == ([0.5, 0.4], [0, 0])


def test_boxes_that_take_no_part_say_why():
    boxes = [[0, 0, 4, 4], [0, 0, 4, 4], [0, 0, 0, 4], [0, 0, 4, 4]]
    found = explain.fusion(boxes, np.float32([0.7, 0.2, 0.9, np.nan]), score_threshold=0.7)
    assert found.clusters.tolist() == [0, explain.BELOW_THRESHOLD, explain.NO_AREA, explain.BELOW_THRESHOLD]


def test_no_boxes_and_scores_of_zero():
    assert [each.shape for each in fuse_boxes([], [])] == [(0, 4), (0,), (0,)]
    assert fuse_boxes([[0, 0, 9, 9], [0, 0, 9, 8]], [0, 0])[0].tolist() == [[0, 0, 9, 9]]


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"sources": [1], "weights": [1]}, "weights"),
        ({"weights": [0]}, "weights"),
        ({"sources": [-1]}, "sources"),
        ({"sources": [0, 0]}, "sources"),
        ({"scores": [-1], "score_threshold": -2}, "scores"),
        ({"boxes": [[0, 0, np.inf, 1]]}, "boxes"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        fuse_boxes(**{"boxes": [[0, 0, 1, 1]], "scores": [1], **arguments})
