"""Hard suppression, of boxes and by a matrix, on every backend."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from augscope_ops import nms, nms_overlaps, soft_nms
from augscope_ops.suppression import cpu, gpu
from benchmarks import workloads
from tests.ops import suppression_reference as reference
from tests.vectors.cases import each_case

METRICS = ["iou", "diou", "ios"]
APART = np.float32([[0, 0, 1, 1], [2, 0, 3, 1], [4, 0, 5, 1], [6, 0, 7, 1]])


def run(backend, operator, values, scores, **keywords):
    kept = backend.get(operator(backend.put(values), backend.put(scores), **reference.placed(backend, keywords)))
    assert kept.dtype == np.int32
    return kept.tolist()


@pytest.fixture
def small_chunks(monkeypatch):
    """Past 64 boxes the CPU uses its grid and the GPU chunks, whose every boundary a few hundred then cross."""
    monkeypatch.setattr(cpu, "FEW", 64)
    for name, value in {"BLOCK": 64, "CHUNK": 160, "MAX_SHARES": 2}.items():
        monkeypatch.setattr(gpu, name, value)


@each_case("nms")
def test_boxes_give_tensorflows_result(backend, case):
    is_soft = case["op"] == "non_max_suppression_with_scores"
    operator, inputs = soft_nms if is_soft else nms, map(backend.put, case["inputs"].values())
    if case.get("error"):
        with pytest.raises(ValueError, match="must"):
            operator(*inputs, **case["args"])
        return
    kept = operator(*inputs, **case["args"])
    if is_soft:
        kept, scores = kept
        np.testing.assert_allclose(backend.get(scores), case["expect"]["selected_scores"], rtol=1e-5, strict=True)
    assert_array_equal(backend.get(kept), case["expect"]["selected_indices"], strict=True)


@each_case("nms_overlaps")
def test_a_matrix_gives_tensorflows_result(backend, case):
    if case.get("error"):
        with pytest.raises(ValueError, match="must"):
            run(backend, nms_overlaps, *case["inputs"].values(), **case["args"])
    else:
        kept = run(backend, nms_overlaps, *case["inputs"].values(), **case["args"])
        assert kept == case["expect"]["selected_indices"].tolist()


@settings(max_examples=120)
@given(reference.problems(most=400), st.sampled_from(METRICS))
def test_boxes_match_the_reference(backend, small_chunks, problem, metric):
    boxes, scores, keywords = problem
    expected, _ = reference.hard(boxes, scores, metric=metric, **keywords)
    assert run(backend, nms, boxes, scores, metric=metric, **keywords) == expected


@settings(max_examples=40)
@given(reference.problems(most=400), st.sampled_from([-1, 0, 40, 48, np.inf]))
def test_a_matrix_matches_the_reference(backend, small_chunks, problem, threshold):
    _, scores, keywords = problem
    keywords = {name: keywords[name] for name in ("score_threshold", "max_output_size")}
    overlaps = np.random.default_rng(len(scores)).integers(-5, 50, (len(scores), len(scores)))
    expected, _ = reference.greedy(overlaps, scores, threshold, **keywords)
    assert run(backend, nms_overlaps, overlaps, scores, overlap_threshold=threshold, **keywords) == expected


@pytest.mark.parametrize("layout", reference.LAYOUTS)
@pytest.mark.parametrize("metric", METRICS)
def test_the_cpus_search_misses_no_neighbour(small_chunks, layout, metric):
    # It takes many boxes before the grid searches cells instead of reading whole levels.
    boxes, scores, labels = reference.detections(layout, 1500)
    overlaps = reference.similarities(boxes, boxes, metric)
    for threshold in (0, 0.1, 0.45, 0.5, 0.6, 0.8):
        for classes in (None, labels):
            expected, _ = reference.greedy(reference.labelled(overlaps, classes), scores, threshold)
            assert nms(boxes, scores, iou_threshold=threshold, labels=classes, metric=metric).tolist() == expected


@pytest.mark.parametrize(("heaps", "scattered"), [(1, 0), (30, 0), (2, 20), (2, 400)])
@pytest.mark.parametrize("limit", [None, 2, 100])
def test_many_boxes_in_a_few_heaps_need_no_grid_until_the_heaps_are_gone(
    small_chunks, monkeypatch, heaps, scattered, limit
):
    rng, gridded, by_grid = np.random.default_rng(0), [], cpu._suppress_by_grid
    monkeypatch.setattr(cpu, "_suppress_by_grid", lambda left: gridded.append(len(left.scores)) or by_grid(left))
    places = rng.permutation(np.r_[rng.integers(0, heaps, 1500 - scattered), heaps + np.arange(scattered)])
    boxes = np.float32(20 * places[:, None] + [0, 0, 10, 10] + rng.uniform(0, 1, (1500, 4)))
    scores, overlaps = np.float32(rng.integers(0, 50, 1500)), reference.similarities(boxes, boxes, "iou")
    for labels in (None, places % 2):
        expected, _ = reference.greedy(reference.labelled(overlaps, labels), scores, 0.5, max_output_size=limit)
        assert nms(boxes, scores, labels=labels, max_output_size=limit).tolist() == expected
    assert bool(gridded) == (scattered == 400 and limit != 2)
    assert max(gridded, default=0) <= scattered


@pytest.mark.parametrize("share", [0.125, 0.25, 0.5, 0.625, 0.875])
@pytest.mark.parametrize("inner_wins", [True, False])
def test_pairs_at_the_very_edge_of_the_cpus_search_are_found(small_chunks, share, inner_wins):
    # A box flush with one end of a longer one is as far from its centre as that IoU allows.
    corners = np.random.default_rng(0).integers(0, 64, (900, 2)) + 256 * np.argwhere(np.ones((30, 30)))
    boxes = np.vstack([np.hstack([corners, corners + size]) for size in np.array([[64 * share, 64], [64, 64]])])
    scores = np.repeat([inner_wins, not inner_wins], 900)
    assert len(nms(boxes, scores, iou_threshold=share)) == 1800
    assert len(nms(boxes, scores, iou_threshold=np.nextafter(np.float32(share), 0))) == 900


@pytest.mark.parametrize("count", [1024, 1025, 4200])
def test_full_sized_blocks_and_chunks_give_the_cpus_result(device_backend, count):
    boxes, scores = workloads.detections(count)
    assert run(device_backend, nms, boxes, scores) == nms(boxes, scores).tolist()


@pytest.mark.gpu
def test_many_boxes_give_the_cpus_result_on_a_real_gpu():
    import cupy

    boxes, scores = workloads.detections(300_000)
    assert_array_equal(nms(cupy.asarray(boxes), cupy.asarray(scores)).get(), nms(boxes, scores))


@pytest.mark.gpu
def test_a_matrix_of_more_than_2_to_the_31_elements():
    import cupy

    count = 46_400
    overlaps = cupy.zeros((count, count), np.float32)
    overlaps[-1, -3] = 1
    kept = nms_overlaps(overlaps, cupy.ones(count, np.float32))
    assert_array_equal(kept.get(), np.arange(count - 1))


@pytest.mark.parametrize("count", [60, 700])
def test_a_chain_keeps_every_other_box(backend, small_chunks, count):
    # Each decision hangs on the one before, which is the worst case for a warp that settles its boxes together.
    left = 2.0 * np.arange(count)
    boxes = np.stack([left, 0 * left, left + 10, 0 * left + 10], axis=1)
    assert run(backend, nms, boxes, -left) == list(range(0, count, 2))


def test_denormal_and_signed_zero_scores_keep_their_order(backend):
    for dtype in (np.float32, np.float64):
        scores = np.array([-0.0, 1e-44, 0.0, 2e-44], dtype)
        assert run(backend, nms, APART, scores) == [3, 1, 0, 2]
        assert run(backend, nms, APART, scores, score_threshold=1e-44) == [3]
        assert run(backend, nms_overlaps, np.full((4, 4), 1e-44, dtype), scores, overlap_threshold=0) == [3]


def test_nan_of_either_sign_drops_its_box(backend):
    assert run(backend, nms, APART, np.float32([np.nan, -np.inf, np.copysign(np.nan, -1), np.inf])) == [3]


@pytest.mark.parametrize("scale", [1e-42, 1e-30, 3e-20, 1e-19, 1e18, 1e19, 1e37])
@pytest.mark.parametrize("metric", METRICS)
def test_devices_agree_where_float32_underflows_or_overflows(device_backend, scale, metric):
    boxes, scores, _ = reference.detections(reference.on_a_lattice, 90)
    for scaled in (boxes * np.float64(scale), boxes * [scale, 1, scale, 1]):
        expected = nms(scaled, scores, iou_threshold=0.2, metric=metric).tolist()
        assert run(device_backend, nms, scaled, scores, iou_threshold=0.2, metric=metric) == expected


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int16, np.int64, np.uint8])
def test_any_real_type_is_computed_in_float32(backend, dtype):
    boxes, scores, labels = reference.detections(reference.on_a_lattice, 50)
    boxes, scores, labels = (boxes + 9).astype(dtype), (scores * 40).astype(dtype), (labels + 1).astype(dtype)
    assert run(backend, nms, boxes, scores, labels=labels) == reference.hard(boxes, scores, labels=labels)[0]


def test_labels_are_compared_exactly(backend):
    same, scores = np.tile(APART[0], (3, 1)), np.ones(3)
    for labels in ([2**62, 2**62 + 1, 2**62], [1.25, 1.5, 1.25], [0.0, 1.0, -0.0], [True, False, True]):
        assert run(backend, nms, same, scores, labels=np.array(labels)) == [0, 1]


def test_strided_inputs_work_and_are_left_unchanged(backend):
    boxes, scores, labels = reference.detections(reference.around_objects, 80)
    rows = np.float32(np.column_stack([boxes, scores, labels]))
    original = rows.copy()
    rows.flags.writeable = False
    table = backend.put(rows)
    kept = nms(table[::-2, :4], table[::-2, 4], labels=table[::-2, 5])
    assert backend.get(kept).tolist() == reference.hard(boxes[::-2], scores[::-2], labels=labels[::-2])[0]
    assert_array_equal(backend.get(table), original)


def test_a_transposed_matrix_is_read_as_it_is_indexed(backend):
    overlaps, scores = backend.put(np.float32([[0, 1], [0, 0]])), backend.put(np.float32([2, 1]))
    assert backend.get(nms_overlaps(overlaps, scores)).tolist() == [0, 1]
    assert backend.get(nms_overlaps(overlaps.T, scores)).tolist() == [0]


def test_lists_work_even_when_empty():
    assert nms([[0, 0, 2, 2], [0, 0, 2, 2]], [1, 2]).tolist() == [1]
    assert nms([], [], labels=[]).size == nms_overlaps([], []).size == soft_nms([], [])[1].size == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300])
@pytest.mark.parametrize("operator", [nms, soft_nms, nms_overlaps])
def test_values_that_are_not_finite_are_refused(backend, operator, bad):
    values = np.float64(APART)
    values[3, 2] = bad
    for limit in (None, 0):
        with pytest.raises(ValueError, match=f"{'overlaps' if operator is nms_overlaps else 'boxes'} must be finite"):
            operator(backend.put(values), backend.put(np.ones(4)), max_output_size=limit)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"metric": "giou"}, "metric must be one of 'iou', 'diou', 'ios', got 'giou'"),
        ({"labels": [1, 2]}, r"labels must have shape \(4,\), got \(2,\)"),
        ({"labels": list("abcd")}, "labels must hold"),
        ({"iou_threshold": np.nan}, "iou_threshold must be a number from 0 to 1, got nan"),
        ({"score_threshold": np.nan}, "score_threshold must be a number"),
        ({"max_output_size": 1.5}, "max_output_size must be a whole number, got 1.5"),
        ({"boxes": np.broadcast_to(APART[0], (2**31, 4))}, "boxes must have at most"),
    ],
)
def test_a_bad_argument_is_named(keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        nms(**{"boxes": APART, "scores": np.ones(4), **keywords})


def test_arrays_on_two_devices_are_refused(device_backend):
    with pytest.raises(ValueError, match="boxes is on the GPU but scores is on the CPU"):
        nms(device_backend.put(APART), np.ones(4))


def test_the_cpu_takes_linear_memory():
    boxes, scores = workloads.detections(100_000)
    nms(boxes[:9], scores[:9])
    tracemalloc.start()
    nms(boxes, scores)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 * len(boxes)


def test_the_gpu_takes_linear_memory_and_reports_to_the_host_once(emulator, small_chunks):
    import cupy

    boxes, scores = map(cupy.asarray, workloads.detections(2000))
    emulator.reset_counters()
    before = emulator.memory_in_use
    nms(boxes, scores)
    assert emulator.peak_memory - before < 24 * len(boxes)  # 8 of those bytes are the sort's own
    assert (emulator.uploads, emulator.downloads, emulator.bytes_downloaded) == (0, 1, 16)
