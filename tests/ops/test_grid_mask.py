import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augscope_ops import grid_mask
from augscope_ops.gridmask import cpu, gpu
from tests.ops import references
from tests.ops.layouts import LAYOUTS, assert_same_bits, noise, place, use_threads

# Round numbers put whole rows on a square's edge, where every rounding counts.
ROUND_GRIDS = st.fixed_dictionaries(
    {
        "tile": st.sampled_from([1, 2, 3, 10]),
        "ratio": st.sampled_from([0.0, 0.1, 0.3, 0.5, 1.0]),
        "angle": st.sampled_from([0, np.pi / 4, np.pi / 2, np.pi, -np.pi / 2]),
        "shift_x": st.integers(-10, 10),
        "shift_y": st.integers(-10, 10),
    }
)
ANY_GRIDS = st.fixed_dictionaries(
    {
        "tile": st.integers(1, 60),
        "ratio": st.floats(-0.1, 1.1),
        "angle": st.floats(-7, 7),
        "shift_x": st.floats(-1e3, 1e3),
        "shift_y": st.floats(-1e3, 1e3),
    }
)
GRIDS = ROUND_GRIDS | ANY_GRIDS


@st.composite
def images(draw, leading=()):
    channels = draw(st.sampled_from([(1,), (3,), (3,), (4,), (2,), (5,), (37,), *([] if leading else [()])]))
    shape = (*leading, draw(st.integers(1, 24)), draw(st.integers(1, 75)), *channels)
    dtype = draw(st.sampled_from([np.uint8, np.float32]) | st.sampled_from(references.DTYPES))
    return noise(np.random.default_rng(0), shape, dtype)


@settings(max_examples=200)
@given(images(), GRIDS, LAYOUTS, st.integers(1, 15))
def test_matches_the_reference(backend, monkeypatch, image, grid, layout, offset):
    monkeypatch.setattr(gpu, "THREADS", 32)
    monkeypatch.setattr("augscope_ops._launches.THREADS", 32)
    placed = place(backend, image, layout, offset)
    assert_same_bits(backend.get(grid_mask(placed, **grid)), references.grid_mask(image, **grid))
    assert_same_bits(backend.get(placed), image)


@settings(max_examples=60)
@given(images(leading=(3,)), st.lists(GRIDS, min_size=3, max_size=3), st.sets(st.integers(0, 4)), LAYOUTS, LAYOUTS)
def test_a_batch_with_shared_and_own_arguments(backend, monkeypatch, batch, grids, own, layout, out_layout):
    monkeypatch.setattr(cpu, "BAND_BYTES", 700)
    monkeypatch.setattr(cpu, "STREAM_BYTES", 0)
    arguments = {
        name: [grid[name] for grid in grids] if number in own else grids[0][name]
        for number, name in enumerate(grids[0])
    }
    expected = [
        references.grid_mask(item, **{name: np.broadcast_to(value, 3)[i] for name, value in arguments.items()})
        for i, item in enumerate(batch)
    ]
    out = place(backend, np.ones_like(batch), out_layout, 5)
    assert grid_mask(place(backend, batch, layout, 2), **arguments, out=out) is out
    assert_same_bits(backend.get(out), np.stack(expected))


@pytest.mark.parametrize(("items", "offset", "out_offset"), [(2, 0, 0), (19, 0, 0), (9, 1, 0), (9, 4, 7)])
def test_frames_that_share_a_grid_and_an_alignment(backend, items, offset, out_offset):
    clip = noise(np.random.default_rng(0), (items, 48, 37, 3), np.uint8)
    out = place(backend, np.ones_like(clip), "offset", out_offset)
    grid_mask(place(backend, clip, "offset", offset), tile=20, angle=0.2, out=out)
    np.testing.assert_array_equal(backend.get(out), [references.grid_mask(frame, tile=20, angle=0.2) for frame in clip])


@pytest.mark.parametrize(
    "grid", [{"angle": 1e-40}, {"angle": 2e-38}, {"shift_x": 1e-44}, {"shift_y": 1e-40, "ratio": 1}, {"ratio": 1e-45}]
)
def test_denormal_numbers_count_on_every_backend(backend, grid):
    image = np.ones((12, 40), np.uint8)
    expected = references.grid_mask(image, tile=4, **grid)
    assert not np.array_equal(expected, references.grid_mask(image, tile=4, **{k: round(v) for k, v in grid.items()}))
    np.testing.assert_array_equal(backend.get(grid_mask(backend.put(image), tile=4, **grid)), expected)


@pytest.mark.parametrize("rows_apart", [0, 1, -1])
def test_out_may_overlap_the_image(backend, rows_apart):
    values = noise(np.random.default_rng(0), (42, 53, 3), np.uint8)
    memory = backend.put(values.copy())
    out = memory[1 + rows_apart : 41 + rows_apart]
    grid_mask(memory[1:41], tile=7, angle=0.3, out=out)
    np.testing.assert_array_equal(backend.get(out), references.grid_mask(values[1:41], tile=7, angle=0.3))


@pytest.mark.parametrize("shape", [(0, 4), (4, 0, 3), (4, 5, 0), (0, 4, 5, 3), (2, 0, 5, 3)])
def test_zero_extents_pass_through(backend, shape):
    assert backend.get(grid_mask(backend.put(np.zeros(shape, np.int16)))).shape == shape


def test_an_empty_batch_with_an_empty_list_of_angles():
    assert grid_mask(np.zeros((0, 4, 5, 3)), angle=[], tile=[]).shape == (0, 4, 5, 3)


def test_arguments_may_lie_on_the_backend(backend):
    batch, angles = np.ones((2, 9, 11, 1), np.uint8), np.float32([0.3, 1])
    masked = grid_mask(backend.put(batch), tile=backend.put(np.int32([3, 5])), angle=backend.put(angles))
    np.testing.assert_array_equal(backend.get(masked)[1], references.grid_mask(batch[1], tile=5, angle=1))


def test_columns_that_float32_cannot_count():
    row = np.ones((1, 2**24 + 99), np.uint8)
    x = np.arange(2**24 - 99, row.size).astype(np.float32) * (np.float32(1) / np.float32(7))
    np.testing.assert_array_equal(grid_mask(row, tile=7)[0, -len(x) :], x - np.floor(x) >= 0.5)


@pytest.mark.parametrize("angles", [0.4, np.linspace(0, 1, 5)])
def test_a_large_batch_on_any_number_of_threads(monkeypatch, angles):
    batch = noise(np.random.default_rng(0), (5, 431, 677, 3), np.float32)
    assert batch.nbytes > cpu.STREAM_BYTES
    expected = [
        references.grid_mask(item, angle=angle) for item, angle in zip(batch, np.resize(angles, 5), strict=True)
    ]
    for threads in (1, 2, 7):
        use_threads(monkeypatch, threads)
        assert grid_mask(batch, angle=angles).tobytes() == np.stack(expected).tobytes()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": np.ones(5)}, ValueError, r"image must have shape \(H, W\), .* got \(5,\)"),
        ({"image": np.ones((2, 2), object)}, TypeError, "image must hold .* got object"),
        (
            {"image": np.ones((4, 5, 3)), "angle": [0, 1, 2, 3]},
            ValueError,
            "angle must be one number unless image is a",
        ),
        ({"tile": 0}, ValueError, "tile must be a whole number from 1 to 2147483647, got 0"),
        ({"tile": 2.5}, ValueError, "tile must be a whole number, got 2.5"),
        ({"tile": [4, -1]}, ValueError, "tile must be a whole number from 1 to 2147483647, got -1"),
        ({"tile": None}, TypeError, "tile must hold"),
        ({"ratio": np.nan}, ValueError, "ratio must be a number, got nan"),
        ({"ratio": [0.5, np.nan]}, ValueError, "ratio must be a number, got nan"),
        ({"ratio": [0.5]}, ValueError, r"ratio must have shape \(2,\), got \(1,\)"),
        ({"angle": np.inf}, ValueError, "angle must be finite"),
        ({"shift_x": [0, 1e39]}, ValueError, "shift_x must be finite"),
        ({"shift_y": "3"}, TypeError, "shift_y must hold"),
        ({"out": np.ones((2, 4, 5, 1))}, ValueError, r"out must have shape \(2, 4, 5, 3\), got \(2, 4, 5, 1\)"),
        ({"out": np.ones((2, 4, 5, 3), np.uint8)}, TypeError, "out must have dtype float64, got uint8"),
        ({"out": np.broadcast_to(1.0, (2, 4, 5, 3))}, ValueError, "out must be writeable"),
        ({"out": np.ones((2, 4, 5, 3)).tolist()}, TypeError, "out must be an array, got list"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        grid_mask(**{"image": np.ones((2, 4, 5, 3)), **arguments})
