"""The explanations of suppression agree with the operators and with the slow references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from augscope_ops import explain, nms, nms_overlaps, soft_nms
from tests.ops import suppression_reference as reference

METRICS = st.sampled_from(["iou", "diou", "ios"])
BOXES = np.float32([[0, 0, 4, 1], [0, 0, 3, 1], [8, 0, 9, 1], [5, 0, 6, 1], [0, 0, 4, 1]])
SCORES = np.float32([0.9, 0.2, 0.8, 0.7, 0.1])


@given(reference.problems(most=40), METRICS)
def test_overlaps_are_the_references_bit_for_bit(problem, metric):
    boxes = problem[0]
    expected = reference.similarities(boxes[::3], boxes, metric)
    assert_array_equal(explain.box_overlaps(boxes[::3], boxes, metric=metric), expected, strict=True)


@given(reference.problems(most=500), METRICS)
def test_each_box_gets_its_first_suppressor_or_its_fate(problem, metric):
    boxes, scores, keywords = problem
    fates = explain.suppressors(boxes, scores, metric=metric, **keywords)
    assert fates.dtype == np.int32
    assert_array_equal(fates, reference.hard(boxes, scores, metric=metric, **keywords)[1])
    assert_array_equal(np.flatnonzero(fates == explain.KEPT), np.sort(nms(boxes, scores, metric=metric, **keywords)))


@given(reference.problems(), METRICS)
def test_the_matrix_of_overlaps_tells_the_same_story_as_the_boxes(problem, metric):
    boxes, scores, keywords = problem
    expected = explain.suppressors(boxes, scores, metric=metric, **keywords)
    overlaps = reference.labelled(explain.box_overlaps(boxes, boxes, metric=metric), keywords.pop("labels"))
    keywords["overlap_threshold"] = keywords.pop("iou_threshold")
    assert_array_equal(explain.matrix_suppressors(overlaps, scores, **keywords), expected, strict=True)
    assert_array_equal(np.sort(nms_overlaps(overlaps, scores, **keywords)), np.flatnonzero(expected == explain.KEPT))


def test_all_four_fates_from_any_device(backend):
    fates = explain.suppressors(backend.put(BOXES), backend.put(SCORES), score_threshold=0.1, max_output_size=2)
    assert fates.tolist() == [explain.KEPT, 0, explain.KEPT, explain.OVER_LIMIT, explain.BELOW_THRESHOLD]


@given(reference.problems(), st.sampled_from(["gaussian", "linear"]), st.floats(0, 1))
def test_decayed_scores_foretell_the_next_selection(problem, method, progress):
    boxes, scores, keywords = problem
    kept, kept_scores = soft_nms(boxes, scores, method=method, **keywords)
    steps = int(progress * len(kept))
    decay = {"method": method, "iou_threshold": keywords["iou_threshold"], "labels": keywords["labels"]}
    current = explain.decayed_scores(boxes, scores, kept[:steps], **decay)

    assert_array_equal(current[kept[: steps + 1]], kept_scores[: steps + 1], strict=True)
    others = np.setdiff1d(np.arange(len(boxes)), kept[:steps])
    expected = scores * reference.soft_factors(boxes, **decay)[kept[:steps]].prod(axis=0)
    assert_allclose(current[others], expected[others], rtol=5e-5, atol=1e-36)


def test_nothing_decays_before_the_first_selection_or_in_hard_suppression():
    assert_array_equal(explain.decayed_scores(BOXES, SCORES, []), SCORES, strict=True)
    assert_array_equal(explain.decayed_scores(BOXES, SCORES, [0], soft_nms_sigma=0), SCORES, strict=True)


@pytest.mark.parametrize("kept", [[5], [-1], [0, 0], [0.5], [[0]]])
def test_a_selection_that_cannot_be_is_refused(kept):
    with pytest.raises(ValueError, match="kept must"):
        explain.decayed_scores(BOXES, SCORES, kept)


def test_overlaps_name_a_bad_argument():
    with pytest.raises(ValueError, match=r"b must have shape \(N, 4\), got \(4,\)"):
        explain.box_overlaps(BOXES, BOXES[0])
    with pytest.raises(ValueError, match="a must be finite"):
        explain.box_overlaps(BOXES * np.nan, BOXES)
