import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augscope_ops import explain
from augscope_ops import sample_distorted_bounding_box as sample
from augscope_ops.crop import cpu
from tests.ops import references
from tests.ops.layouts import use_threads

SIZE, BOXES = [480, 640, 3], np.float32([[[0.1, 0.1, 0.3, 0.3], [0.5, 0.5, 0.9, 0.8]]])

EXTENTS = st.integers(1, 20) | st.integers(100, 3000) | st.sampled_from([2**24 + 1, 10**9 + 7, 2**31 - 2])
SIZES = st.tuples(EXTENTS, EXTENTS, st.just(3))
COORDINATES = st.integers(0, 8).map(lambda eighths: eighths / 8) | st.floats(0, 1)
CORNERS = st.lists(COORDINATES, min_size=4, max_size=4)
BOX_SETS = st.lists(CORNERS.map(sorted) | CORNERS, max_size=4).map(lambda rows: np.reshape(rows, (1, -1, 4)))
COVERS = st.sampled_from([0, 0.1, 0.25, 0.5, 1, 1.5, 1e-44]) | st.floats(0, 1)
ASPECTS = st.floats(0.3, 3) | st.sampled_from([1, 0.5, 1e-12, 1e12])
AREAS = st.floats(0.01, 1) | st.sampled_from([1, 0.25, 1e-9, 1e-44])
SETTINGS = st.fixed_dictionaries(
    {
        "aspect_ratio_range": st.just((0.75, 1.33)) | st.tuples(ASPECTS, ASPECTS),
        "area_range": st.just((0.05, 1)) | st.tuples(AREAS, AREAS).map(sorted) | st.tuples(AREAS, AREAS),
        "max_attempts": st.integers(1, 12),
    }
)
WORDS = st.integers(-(2**63), 2**63 - 1)
# The larger numbers of calls carry into the upper half of the counter.
STATEFUL = st.fixed_dictionaries(
    {"seed": WORDS, "seed2": WORDS, "first": st.sampled_from([0, 3, 2**62 - 1, 2**63 - 9])}
)
STATELESS = st.fixed_dictionaries({"seed": st.tuples(WORDS, WORDS)})


def assert_rows(backend, crops, sizes, expected):
    begin, size, bboxes, attempts, fell_back = map(backend.get, crops)
    for row, ((height, width, _), ((y, x, h, w), tried, gave_up)) in enumerate(zip(sizes, expected, strict=True)):
        assert (begin[row].tolist(), size[row].tolist()) == ([y, x, 0], [h, w, -1])
        assert (attempts[row], fell_back[row]) == (tried, gave_up)
        shares = np.float32([[[y, x, y + h, x + w]]]) / np.float32([height, width, height, width])
        np.testing.assert_array_equal(bboxes[row], shares, strict=True)


def test_the_reference_generator_gives_the_published_words():
    assert references.philox(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@settings(max_examples=200)
@given(SIZES, BOX_SETS, COVERS, SETTINGS, STATEFUL)
def test_stateful_calls_match_the_reference(backend, size, boxes, cover, options, seeds):
    options = {**options, "min_object_covered": cover}
    crops = sample(size, backend.put(boxes), **options, **seeds, count=3, use_image_if_no_bounding_boxes=True)
    expected = [references.crop(size, boxes, **options, **seeds | {"first": seeds["first"] + k}) for k in range(3)]
    assert_rows(backend, crops, [size] * 3, expected)


@settings(max_examples=60)
@given(st.lists(st.tuples(SIZES, COVERS, st.tuples(WORDS, WORDS)), min_size=1, max_size=4), BOX_SETS, SETTINGS)
def test_stateless_draws_with_their_own_sizes_and_covers(backend, rows, boxes, options):
    sizes, covers, seeds = (backend.put(np.array(column)) for column in zip(*rows, strict=True))
    crops = sample(sizes, boxes, **options, min_object_covered=covers, seed=seeds, use_image_if_no_bounding_boxes=True)
    expected = [references.crop(size, boxes, **options, min_object_covered=c, seed=seed) for size, c, seed in rows]
    assert_rows(backend, crops, [size for size, _, _ in rows], expected)


@pytest.mark.parametrize(
    ("boxes", "arguments"),
    [
        ([[[0.5, 0.5, 0.5001, 0.5001]]], {"min_object_covered": 0}),
        (BOXES, {"min_object_covered": 1.01}),
        (BOXES, {"area_range": (0.9, 0.1)}),
        (BOXES, {"aspect_ratio_range": (1e-44, 1e-40)}),
        (BOXES, {"aspect_ratio_range": (1e38, 3e38)}),
    ],
)
def test_it_says_when_it_gave_up(backend, boxes, arguments):
    crop = sample(SIZE, backend.put(np.asarray(boxes)), max_attempts=7, seed=1, **arguments)
    assert [backend.get(field).tolist() for field in crop] == [[0, 0, 0], [480, 640, -1], [[[0, 0, 1, 1]]], 7, True]


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64, None])
def test_shapes_and_types(backend, dtype):
    size = SIZE if dtype is None else np.array(SIZE, dtype)
    for arguments, leading in (
        ({}, ()),
        ({"count": 0}, (0,)),
        ({"count": 1}, (1,)),
        ({"seed": np.ones((5, 2), int)}, (5,)),
    ):
        crop = sample(size, backend.put(BOXES), **arguments)
        assert [field.shape for field in crop] == [(*leading, *shape) for shape in ([3], [3], [1, 1, 4], [], [])]
        assert [field.dtype for field in crop] == [dtype or np.int32] * 2 + [np.float32, np.int32, np.bool_]


@pytest.mark.parametrize("boxes", [[], [[]], np.empty((0, 5, 4))])
def test_no_boxes_may_mean_the_whole_image(boxes):
    crop = sample(SIZE, boxes, use_image_if_no_bounding_boxes=True, min_object_covered=0.7, seed=2)
    np.testing.assert_array_equal(crop.size, sample(SIZE, [[[0, 0, 1, 1]]], min_object_covered=0.7, seed=2).size)


def test_seeds_are_64_bits_however_they_are_written():
    pairs = ([-1, 2**64 - 2], np.int32([-1, -2]), np.uint64([2**64 - 1, 2**64 - 2]), np.array([[-1, 9], [-2, 9]])[:, 0])
    assert len({sample(SIZE, BOXES, seed=pair).bboxes.tobytes() for pair in pairs}) == 1
    assert np.array_equal(*(sample(SIZE, BOXES, seed=0, count=9).bboxes for _ in range(2)))
    assert not np.array_equal(*(sample(SIZE, BOXES, count=9).bboxes for _ in range(2)))


def test_many_draws_on_any_number_of_threads(backend, monkeypatch):
    arguments = {"min_object_covered": 0.9, "seed": 1, "count": 3 * cpu.DRAWS_PER_THREAD + 1}
    use_threads(monkeypatch, 1)
    expected = sample(SIZE, BOXES, **arguments)
    use_threads(monkeypatch, 3)
    for found, wanted in zip(sample(SIZE, backend.put(BOXES), **arguments), expected, strict=True):
        np.testing.assert_array_equal(backend.get(found), wanted, strict=True)


@settings(max_examples=150)
@given(SIZES, BOX_SETS, COVERS, SETTINGS, STATEFUL | STATELESS)
def test_the_explanation_agrees(size, boxes, cover, options, seeds):
    arguments = {**options, **seeds, "min_object_covered": cover, "use_image_if_no_bounding_boxes": True}
    crop, attempts = sample(size, boxes, **arguments), explain.crop_attempts(size, boxes, **arguments)
    assert len(attempts) == crop.attempts
    accepted = [attempt.window for attempt in attempts if attempt.verdict == "accepted"]
    assert accepted == ([] if crop.fell_back else [(*crop.begin[:2], *crop.size[:2])])
    for aspect, window, covered, verdict in attempts:
        assert (window is None) == (covered is None) == (verdict == "does_not_fit")
        if window:
            shares = list(references.covered_shares(window, size, boxes))
            assert covered.tolist() == [share or 0 for share in shares]
            assert (verdict == "accepted") == any(share is not None and share >= np.float32(cover) for share in shares)
            assert window[3] == np.rint(np.float32(window[2]) * np.float32(aspect)).item()


def test_the_explanation_is_of_one_draw():
    assert explain.crop_attempts(SIZE, BOXES, max_attempts=2**31 - 1)[-1].verdict == "accepted"
    with pytest.raises(ValueError, match="seed must be an integer or one pair, got 2 pairs"):
        explain.crop_attempts(SIZE, BOXES, seed=[[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image_size": [480, 640]}, ValueError, r"image_size must have shape \(3,\), got \(2,\)"),
        ({"image_size": [0, 640, 3]}, ValueError, "image_size must be a whole number from 1 to 2147483646, got 0"),
        ({"image_size": [480, 2**31 - 1, 3]}, ValueError, "image_size must be .* got 2147483647"),
        ({"image_size": [480.5, 640, 3]}, ValueError, "image_size must be a whole number, got 480.5"),
        ({"image_size": [SIZE] * 2, "count": 3}, ValueError, r"image_size must have shape \(3, 3\), got \(2, 3\)"),
        ({"bounding_boxes": BOXES[0]}, ValueError, r"bounding_boxes must have shape \(batch, N, 4\), got \(2, 4\)"),
        ({"bounding_boxes": BOXES * 2}, ValueError, "bounding_boxes must have coordinates from 0 to 1, .* in box 1"),
        ({"bounding_boxes": BOXES[:, :0]}, ValueError, "unless use_image_if_no_bounding_boxes"),
        ({"min_object_covered": np.nan}, ValueError, "min_object_covered must be a number of at least 0, got nan"),
        ({"min_object_covered": [0, -1], "count": 2}, ValueError, "min_object_covered must be .* at least 0, got -1"),
        ({"min_object_covered": [0, 1], "count": 3}, ValueError, r"min_object_covered must have shape \(3,\)"),
        ({"min_object_covered": [0, 1]}, TypeError, r"min_object_covered must be a number, got \[0, 1\]"),
        ({"aspect_ratio_range": 1}, ValueError, "aspect_ratio_range must be a pair of numbers, got 1"),
        ({"aspect_ratio_range": (1, np.inf)}, ValueError, "aspect_ratio_range must have bounds that are finite"),
        ({"area_range": (0, 1)}, ValueError, r"area_range must have bounds that are above 0 .* got \(0, 1\)"),
        ({"max_attempts": 0}, ValueError, "max_attempts must be a whole number from 1"),
        ({"count": 10**10}, ValueError, "count must ask for at most 8 GiB"),
        ({"seed": (1, 2), "count": 2}, ValueError, "count needs an integer seed"),
        ({"seed": (1, 2), "first": 2}, ValueError, "first needs an integer seed"),
        ({"seed": (1, 2), "seed2": 2}, ValueError, "seed2 needs an integer seed"),
        ({"seed": (1, 2, 3)}, ValueError, r"seed must be an integer, a pair, .* got shape \(3,\)"),
        ({"seed": (1, None)}, TypeError, "seed must be a number, got None"),
        ({"seed": np.ones(2)}, TypeError, "seed must hold integers, got float64"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        sample(**{"image_size": SIZE, "bounding_boxes": BOXES, **arguments})
