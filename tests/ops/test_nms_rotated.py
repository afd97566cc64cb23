"""Rotated suppression against polygon clipping and a greedy loop."""

import cv2
import numpy as np
import pytest

from augscope_ops import explain, nms, nms_overlaps, nms_rotated
from augscope_ops.suppression import gpu
from benchmarks import workloads

SQUARE = np.float32([[0, 0], [2, 0], [2, 2], [0, 2]])


def upright(boxes):
    return boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]


def test_overlaps_are_those_of_clipped_polygons():
    corners, _ = workloads.rotated_detections(120)
    areas = [cv2.contourArea(quad) for quad in corners]
    shared = np.array([[cv2.intersectConvexConvex(a, b)[0] for b in corners] for a in corners])
    expected = shared / (np.add.outer(areas, areas) - shared)
    assert np.count_nonzero(expected) > 500
    np.testing.assert_allclose(explain.rotated_overlaps(corners, corners), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("other", "iou"),
    [
        (SQUARE, 1),
        (SQUARE[::-1], 1),
        (SQUARE[[0, 2, 1, 3]], 1),
        (SQUARE[[0, 1, 3, 2]], 1),
        (SQUARE * [1, 0.5], 0.5),
        ([[1, 0], [2, 1], [1, 2], [0, 1]], 0.5),
        ([[0, 0], [2, 0], [0.5, 0.5], [0, 2]], 0.25),
        (SQUARE + np.array([2, 0]), 0),
        (SQUARE + 2, 0),
        (SQUARE * [1, 0], 0),
        (np.ones((4, 2)), 0),
    ],
)
def test_shared_edges_twists_dents_and_lines_are_exact(backend, other, iou):
    for turn, shift in [(np.eye(2), 0), ([[3, 4], [-4, 3]], 1e6)]:
        pair = np.array([SQUARE, other]) @ turn + shift
        assert explain.rotated_overlaps(pair[:1], pair[1:]).item() == iou
        for threshold, count in [(iou, 2), (max(iou - 1e-6, 0), 1 if iou else 2)]:
            kept = nms_rotated(backend.put(pair), backend.put(np.array([2, 1])), iou_threshold=threshold)
            assert backend.get(kept).tolist() == [0, 1][:count]


@pytest.mark.parametrize("count", [0, 1, 60, 300])
@pytest.mark.parametrize("settings", [{}, {"score_threshold": 0.3, "max_output_size": 9}])
@pytest.mark.parametrize("threshold", [0, 0.6])
def test_suppression_is_greedy_on_the_overlaps_within_each_class(backend, monkeypatch, count, threshold, settings):
    monkeypatch.setattr(gpu, "BLOCK", 64)
    monkeypatch.setattr(gpu, "CHUNK", 128)
    corners, scores = (each[:count] for each in workloads.rotated_detections(300))
    labels = np.arange(count) % 2
    overlaps = explain.rotated_overlaps(corners, corners).T * (labels[:, None] == labels)
    arrays = map(backend.put, (corners, scores))
    found = backend.get(nms_rotated(*arrays, labels=backend.put(labels), iou_threshold=threshold, **settings))
    np.testing.assert_array_equal(
        found, nms_overlaps(overlaps, scores, overlap_threshold=threshold, **settings), strict=True
    )
    np.testing.assert_array_equal(
        explain.rotated_suppressors(corners, scores, labels=labels, iou_threshold=threshold, **settings),
        explain.matrix_suppressors(overlaps, scores, overlap_threshold=threshold, **settings),
    )


def test_upright_boxes_with_tied_overlaps_give_plain_nms(backend):
    rng = np.random.default_rng(0)
    starts = rng.integers(0, 12, (200, 2))
    boxes, scores = np.hstack([starts, starts + rng.integers(0, 7, (200, 2))]), rng.integers(0, 9, 200)
    found = nms_rotated(backend.put(upright(boxes)), backend.put(scores))
    np.testing.assert_array_equal(backend.get(found), nms(boxes, scores))


@pytest.mark.parametrize(
    ("corners", "message"), [(np.zeros((1, 8)), "have shape"), (SQUARE[None] * np.nan, "be finite")]
)
def test_bad_corners_are_refused(backend, corners, message):
    with pytest.raises(ValueError, match=f"corners must {message}"):
        nms_rotated(backend.put(corners), backend.put(np.ones(1)))
