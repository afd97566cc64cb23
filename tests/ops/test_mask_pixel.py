import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augscope_ops import explain, random_mask_pixel
from augscope_ops.pixels import cpu, gpu
from tests.ops import references
from tests.ops.layouts import LAYOUTS, noise, place, use_threads

SEEDS = st.integers(-(2**63), 2**64 - 1)


@st.composite
def masks_and_tests(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    dtype = draw(st.sampled_from(references.DTYPES))
    shape = draw(
        st.sampled_from([(1,), (63,), (64,), (2049,), (5, 7), (61, 83), (3, 1, 11), (19, 20, 31), (2, 3, 4, 5)])
    )
    mask = noise(rng, shape, dtype)
    if draw(st.booleans()):
        mask = (rng.integers(-2, 4, shape) * (rng.random(shape) < draw(st.sampled_from([0.002, 0.5])))).astype(dtype)
    # An element of the mask itself makes an exact tie.
    element = mask.flat[draw(st.integers(0, mask.size - 1))].item()
    element = element if math.isfinite(element) else 0
    tests = [
        st.just({}),
        st.fixed_dictionaries({"threshold": st.just(element) | st.floats(allow_nan=False) | st.floats(-3, 3)}),
        st.fixed_dictionaries({"value": st.sampled_from([int(element), 0, 1, -1, 255, 256, 2**32, 2**64, -(2**70)])}),
    ]
    return mask, {"foreground": draw(st.sampled_from([True, True, True, False])), **draw(st.one_of(tests))}


@settings(max_examples=200)
@given(masks_and_tests(), LAYOUTS, st.integers(1, 15), SEEDS, st.sampled_from([0, 5, 2**32 - 3, 2**62]))
def test_matches_the_reference(backend, monkeypatch, mask_and_test, layout, offset, seed, first):
    monkeypatch.setattr(gpu, "TILE_CHUNKS", 64)
    monkeypatch.setattr(gpu, "SCAN_THREADS", 64)
    mask, test = mask_and_test
    arguments = {**test, "count": 9, "seed": seed, "first": first}
    found = backend.get(random_mask_pixel(place(backend, mask, layout, offset), **arguments))
    np.testing.assert_array_equal(found, references.random_mask_pixel(mask, **arguments), strict=True)


@pytest.mark.parametrize("tile_chunks", [32, gpu.TILE_CHUNKS])
def test_a_mask_of_many_tiles(backend, monkeypatch, tile_chunks):
    monkeypatch.setattr(gpu, "TILE_CHUNKS", tile_chunks)
    mask = np.random.default_rng(0).random((701, 1003)) < np.linspace(-0.01, 0.02, 701)[:, None]
    arguments = {"foreground": True, "count": 200, "seed": 3}
    found = backend.get(random_mask_pixel(place(backend, mask, "offset"), **arguments))
    np.testing.assert_array_equal(found, references.random_mask_pixel(mask, **arguments))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_every_byte_against_every_bound(backend, dtype):
    mask = np.arange(512).astype(dtype)
    on_backend = backend.put(mask)
    for bound in range(-129, 257, 1 if backend.name == "cpu" else 4):
        for test in ({"threshold": bound}, {"value": bound}):
            arguments = {"foreground": True, "count": 3, "seed": bound, **test}
            found = backend.get(random_mask_pixel(on_backend, **arguments))
            np.testing.assert_array_equal(found, references.random_mask_pixel(mask, **arguments))


@pytest.mark.parametrize(
    ("mask", "test", "expected"),
    [
        (np.float32([0, 1e-45, -1e-45, np.nan]), {}, [1]),
        (np.float32([-0.0, 0.0, -1, -np.nan]), {"threshold": -0.5}, [0, 1]),
        (np.float16([1, -0.0, 0.0, np.inf]), {"value": 0}, [1, 2]),
        (np.float16([0.1, 0.1001, 0, 0]), {"threshold": 0.1}, [1]),
        (np.float64([0.1, 0.1000001, 1e300, 0]), {"threshold": 0.1}, [1, 2]),
        (np.float32([2**24, 0, 1, 2]), {"value": 2**24 + 1}, [0, 1, 2, 3]),
        (np.uint64([2**64 - 1, 0, 1, 2]), {"value": -1}, [0, 1, 2, 3]),
        (np.int64([2**62, 2**62 + 1, 0, 0]), {"value": 2**62 + 1}, [1]),
        (np.int64([-(2**63), 2**63 - 1, 0, 0]), {"threshold": -np.inf}, [0, 1, 2, 3]),
        (np.uint8([0, 255, 1, 0]).view(bool), {"value": 1}, [1, 2]),
    ],
)
def test_awkward_elements(backend, mask, test, expected):
    positions = backend.get(random_mask_pixel(backend.put(mask), foreground=True, count=64, seed=0, **test))
    assert np.unique(positions).tolist() == expected


@pytest.mark.parametrize("foreground", [False, True])
def test_draws_are_uniform(backend, foreground):
    mask = np.zeros((7, 1500), np.uint8) if foreground else np.zeros((3, 67), np.uint8)
    # Blocks hold very different numbers of foreground elements, which would show in a sampler that favoured any.
    mask.flat[np.unique(np.geomspace(1, mask.size - 1, 300).astype(int))] = 1
    cells = np.flatnonzero(mask) if foreground else np.arange(mask.size)
    draws = 4_000 if backend.name == "emulator" else 400_000
    positions = backend.get(random_mask_pixel(backend.put(mask), foreground=foreground, count=draws, seed=11))
    hits = np.bincount(np.ravel_multi_index(positions.T, mask.shape), minlength=mask.size)[cells]
    assert hits.sum() == draws
    chi_square, freedom = ((hits - hits.mean()) ** 2 / hits.mean()).sum(), len(cells) - 1
    assert abs(chi_square - freedom) < 4 * math.sqrt(2 * freedom)


def test_first_draws_of_neighbouring_seeds_are_uniform():
    hits = np.bincount([random_mask_pixel(np.ones(10), seed=seed)[0] for seed in range(3000)])
    assert ((hits - 300) ** 2 / 300).sum() < 27.9  # the 99.9th percentile for 9 degrees of freedom


def test_a_range_that_does_not_divide_the_random_words_has_no_bias():
    # Of all 64-bit words, a quarter lie past the last whole multiple of this size.
    mask = np.broadcast_to(np.uint8(0), (3, 2**61))
    expected = [divmod(references.rank(5, draw, mask.size), 2**61) for draw in range(50)]
    np.testing.assert_array_equal(random_mask_pixel(mask, count=50, seed=5), expected)


def test_count_and_first_pick_from_one_series(backend):
    mask = backend.put(np.eye(40, dtype=np.int16))
    series = backend.get(random_mask_pixel(mask, foreground=True, count=10, seed=4))
    np.testing.assert_array_equal(backend.get(random_mask_pixel(mask, foreground=True, seed=4)), series[0], strict=True)
    np.testing.assert_array_equal(backend.get(random_mask_pixel(mask, foreground=True, seed=4, first=7)), series[7])
    assert backend.get(random_mask_pixel(mask, foreground=True, count=0)).shape == (0, 2)


def test_a_mask_with_no_axes_has_a_position_with_no_coordinates():
    assert random_mask_pixel(np.array(3), foreground=True, count=2).shape == (2, 0)


def test_only_none_is_unseeded():
    mask = np.zeros((1000, 1000), bool)
    assert np.array_equal(*(random_mask_pixel(mask, count=4, seed=0) for _ in range(2)))
    assert not np.array_equal(*(random_mask_pixel(mask, count=4) for _ in range(2)))


def test_threads_change_nothing(monkeypatch):
    mask = np.random.default_rng(0).integers(0, 256, (1500, 9001), np.uint8)
    results = []
    for threads in (1, 3):
        use_threads(monkeypatch, threads)
        results.append(random_mask_pixel(mask, foreground=True, threshold=250, count=4 * cpu.DRAWS_PER_THREAD, seed=1))
    np.testing.assert_array_equal(*results)
    assert mask[tuple(results[0].T)].min() == 251


@given(masks_and_tests(), SEEDS, st.integers(0, 1000))
def test_the_explanation_agrees(mask_and_test, seed, first):
    mask, test = mask_and_test
    draw = explain.pixel_draw(mask, **test, seed=seed, first=first)
    passing = references.eligible(mask, **test)
    candidates = np.argwhere(passing if passing.any() else ~passing)
    assert (draw.eligible, draw.fell_back) == (len(candidates), not passing.any())
    assert draw.position == tuple(candidates[draw.k]) == tuple(random_mask_pixel(mask, **test, seed=seed, first=first))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"mask": np.zeros((0, 3))}, ValueError, r"mask must have at least one element, got shape \(0, 3\)"),
        ({"mask": np.zeros(3, complex)}, TypeError, "mask must hold .* got complex128"),
        ({"mask": [[1], [1, 2]]}, TypeError, "mask must be an array"),
        ({"value": 1, "threshold": 0.0}, ValueError, "value or threshold but not both"),
        ({"value": 1.5}, ValueError, "value must be a whole number, got 1.5"),
        ({"threshold": np.nan}, ValueError, "threshold must be a number, got nan"),
        ({"threshold": "1"}, TypeError, "threshold must be a number, got '1'"),
        ({"foreground": "no"}, TypeError, "foreground must be True or False, got 'no'"),
        ({"count": -1}, ValueError, "count must be a whole number of at least 0, got -1"),
        ({"count": 10**12}, ValueError, "count must ask for at most 8 GiB"),
        ({"first": -1}, ValueError, "first must be a whole number from 0"),
        ({"seed": 2**64}, ValueError, "seed must be a whole number from"),
        ({"seed": [1, 2]}, TypeError, r"seed must be a number, got \[1, 2\]"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        random_mask_pixel(**{"mask": np.ones((2, 2)), **arguments})
