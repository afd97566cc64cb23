"""Arrays of more than 2^32 elements, where an index of 32 bits, signed or not, would wrap. They need 9 GB on a GPU."""

import numpy as np
import pytest

import augscope_ops as ops
from augscope_ops.devices import to_host
from tests.ops import references

HEIGHT, WIDTH = 65_600, 65_521

pytestmark = pytest.mark.gpu


@pytest.fixture
def xp():
    import cupy

    yield cupy
    cupy.get_default_memory_pool().free_all_blocks()


def test_foreground_on_both_sides_of_each_limit(xp):
    mask = xp.zeros((HEIGHT, WIDTH), np.uint8)
    expected = [divmod(offset, WIDTH) for offset in (7, 2**31 - 1, 2**31, 2**32 - 1, 2**32, mask.size - 1)]
    for position in expected:
        mask[position] = 1
    positions = to_host(ops.random_mask_pixel(mask, foreground=True, count=200, seed=1))
    np.testing.assert_array_equal(np.unique(positions, axis=0), expected)


def test_more_eligible_elements_than_the_limit(xp):
    positions = ops.random_mask_pixel(xp.ones((HEIGHT, WIDTH), np.uint8), foreground=True, count=5000, seed=1)
    expected = [divmod(references.rank(1, draw, HEIGHT * WIDTH), WIDTH) for draw in range(5000)]
    np.testing.assert_array_equal(to_host(positions), expected)


def test_grid_mask_of_one_image(xp):
    image = xp.full((HEIGHT, WIDTH), 9, np.uint8)
    ops.grid_mask(image, tile=64, ratio=0.25, out=image)
    for y in (0, 2**31 // WIDTH, 2**32 // WIDTH, HEIGHT - 60, HEIGHT - 1):
        np.testing.assert_array_equal(to_host(image[y]), np.where((np.arange(WIDTH) % 64 < 16) & (y % 64 < 16), 0, 9))


@pytest.mark.parametrize("angle", [0.4, np.full(700, 0.4)])
def test_grid_mask_of_a_batch(xp, angle):
    batch = xp.ones((700, 1080, 1920, 3), np.uint8)
    ops.grid_mask(batch, angle=angle, out=batch)
    expected = references.grid_mask(np.ones(batch.shape[1:], np.uint8), angle=0.4)
    for item in (0, 345, 690, 699):
        assert np.array_equal(to_host(batch[item]), expected)


def test_paste_from_and_to_the_far_end(xp):
    batch = xp.zeros((1, HEIGHT, WIDTH, 1), np.uint8)
    patch = np.random.default_rng(0).integers(1, 256, (5, 301, 1), np.uint8)
    batch[0, -5:, -301:] = xp.asarray(patch)
    out = xp.full(batch.shape, 1, np.uint8)
    corner, anchors = [HEIGHT - 5, WIDTH - 301], [[0, 0], [2**31 // WIDTH, 3], [HEIGHT - 5, 1000]]
    ops.multi_paste(batch, in_ids=[[0] * 3], in_anchors=[[corner] * 3], out_anchors=[anchors], out=out)
    for y, x in anchors:
        rows = to_host(out[0, y : y + 5])
        np.testing.assert_array_equal(rows[:, x : x + 301], patch)
        assert np.count_nonzero(rows) == patch.size
