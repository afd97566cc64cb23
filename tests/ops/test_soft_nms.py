"""Soft-NMS on every backend. TensorFlow's recorded results are in test_nms.py."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from augscope_ops import nms, soft_nms
from augscope_ops.explain import box_overlaps, decayed_scores
from augscope_ops.suppression import gpu
from tests.ops import suppression_reference as reference

DECAYS = st.fixed_dictionaries(
    {"method": st.sampled_from(["gaussian", "linear"]), "soft_nms_sigma": st.sampled_from([0.5, 0.01, 0.1, 4])}
)
SAME = np.tile(np.float32([0, 0, 2, 2]), (3, 1))


def run(backend, boxes, scores, **keywords):
    results = soft_nms(backend.put(boxes), backend.put(scores), **reference.placed(backend, keywords))
    kept, scores = map(backend.get, results)
    assert (kept.dtype, scores.dtype) == (np.int32, np.float32)
    return kept, scores


def check_selection(boxes, scores, kept, kept_scores, score_threshold=-np.inf, max_output_size=None, **decay):
    """Follow the selection in float64. Near ties may fall either way, so each pick need only be as good as the best."""
    factors, current = reference.soft_factors(boxes, **decay), np.float64(scores)
    left = scores > score_threshold
    for index, score in zip(kept, kept_scores, strict=True):
        assert left[index] and score > score_threshold
        assert_allclose([current[index], current[left].max()], score, rtol=5e-5, atol=1e-36)
        left[index] = False
        current *= factors[index]
    assert max_output_size is None or len(kept) <= max_output_size
    assert len(kept) == max_output_size or (current[left] <= score_threshold * (1 + 5e-5) + 1e-36).all()


@settings(max_examples=60)
@given(reference.problems(most=100), DECAYS)
def test_selection_matches_the_reference_and_the_cpus_bits(backend, monkeypatch, problem, decay):
    monkeypatch.setattr(gpu, "BLOCK", 64)
    monkeypatch.setattr(gpu, "SOFT_WORK_PER_LAUNCH", 1000)
    boxes, scores, keywords = problem
    kept, kept_scores = run(backend, boxes, scores, **keywords, **decay)
    check_selection(boxes, scores, kept, kept_scores, **keywords, **decay)
    cpu_kept, cpu_scores = soft_nms(boxes, scores, **keywords, **decay)
    assert_array_equal(kept, cpu_kept)
    assert kept_scores.tobytes() == cpu_scores.tobytes()


@pytest.mark.parametrize("layout", reference.LAYOUTS)
@pytest.mark.parametrize("method", ["gaussian", "linear"])
def test_the_cpus_search_lowers_each_neighbour_once(layout, method):
    boxes, scores, _ = reference.detections(layout, 1200)
    keywords = {"method": method, "iou_threshold": 0.3, "score_threshold": 0.05}
    check_selection(boxes, scores, *soft_nms(boxes, scores, **keywords), **keywords)


def test_a_full_sized_block_gives_the_cpus_bits(device_backend):
    boxes, scores, _ = reference.detections(reference.anywhere, 1100)
    found, expected = (
        run(device_backend, boxes, scores, max_output_size=40),
        soft_nms(boxes, scores, max_output_size=40),
    )
    assert_array_equal(found, expected)


def test_the_gaussian_factor_is_accurate_over_its_whole_range():
    boxes = np.float32([[0, 0, width, 1] for width in np.linspace(1, 0, 2000)])
    iou = box_overlaps(boxes[:1], boxes[1:])[0]
    factors = decayed_scores(boxes, np.ones(2000), [0], soft_nms_sigma=1 / 160)[1:]
    assert_allclose(factors, np.exp(np.float64(np.float32(-0.5) / np.float32(1 / 160) * iou * iou)), rtol=2e-7)


def test_equal_scores_go_to_the_earlier_box(backend):
    kept, scores = run(backend, SAME, np.float32([0.5, 1, 0.5]))
    assert kept.tolist() == [1, 0, 2]
    assert_allclose(scores, [1, 0.5 / np.e, 0.5 / np.e**2], rtol=1e-6)


def test_a_linear_decay_spares_an_iou_equal_to_the_threshold(backend):
    boxes, scores = np.float32([[0, 0, 2, 1], [0, 0, 1, 1]]), np.float32([1, 0.5])
    assert run(backend, boxes, scores, method="linear", iou_threshold=0.5)[1].tolist() == [1, 0.5]
    assert run(backend, boxes, scores, method="linear", iou_threshold=0.49)[1].tolist() == [1, 0.25]


def test_scores_that_decay_to_nothing_end_at_zero_on_every_device(backend):
    kept, scores = run(backend, np.tile(SAME[0], (100, 1)), np.linspace(0.5, 1, 100))
    assert np.count_nonzero(scores) == 87  # The next, 0.56 * e^-87, is below the least normal float32.
    assert kept.tolist() == [*range(99, 12, -1), *range(13)]


@pytest.mark.parametrize(("sigma", "expected"), [(1e-44, [np.inf, 0, 0]), (np.inf, [np.inf, 2, 1])])
def test_extreme_sigmas_and_scores_give_no_nan(backend, sigma, expected):
    assert run(backend, SAME, np.float32([1, 2, np.inf]), soft_nms_sigma=sigma)[1].tolist() == expected


def test_a_sigma_of_zero_is_hard_suppression(backend):
    boxes, scores, labels = reference.detections(reference.around_objects, 60)
    kept, kept_scores = run(backend, boxes, scores - 0.5, soft_nms_sigma=0, iou_threshold=0.3, labels=labels)
    assert_array_equal(kept, nms(boxes, scores, iou_threshold=0.3, labels=labels))
    assert_array_equal(kept_scores, (scores - 0.5)[kept])


@pytest.mark.parametrize("limit", [None, 0, 1])
def test_a_negative_candidate_is_refused(backend, limit):
    with pytest.raises(ValueError, match="scores must not be negative"):
        run(backend, SAME, np.float32([1, -1e-44, 2]), max_output_size=limit)


def test_a_negative_score_that_is_no_candidate_does_no_harm(backend):
    assert run(backend, SAME, np.float32([1, -1, 2]), score_threshold=0)[0].tolist() == [2, 0]
    assert run(backend, SAME, np.float32([-0.0, -np.inf, -np.nan]))[0].tolist() == [0]


def test_the_callers_scores_are_left_unchanged(backend):
    scores = backend.put(np.float32([1, 2, 3]))
    soft_nms(backend.put(SAME), scores)
    assert backend.get(scores).tolist() == [1, 2, 3]


def test_an_unknown_method_is_named():
    with pytest.raises(ValueError, match="method must be one of 'gaussian', 'linear', got 'hard'"):
        soft_nms(SAME, [1, 2, 3], method="hard")
