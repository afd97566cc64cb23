"""Polygons are drawn with the very pixels that pycocotools gives them."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from augscope import DataError
from augscope.core.shapes import Outline, Polygons, flat_rings, paint_segments
from augscope.formats.labels.segments import pack_rings

SIZE = 37, 53

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


def random_rings(rng):
    """Tangled, of any size, partly outside the image, and often with corners on whole or half pixels."""
    reach, grid = rng.choice([1, 4, 20, 35]), rng.choice([1, 2, 10, 100])
    centre = rng.uniform(0, 1, 2) * SIZE[::-1]
    rings = [centre + rng.uniform(-reach, reach, (rng.integers(3, 12), 2)) for _ in range(rng.integers(1, 4))]
    return [np.rint(ring * grid) / grid for ring in rings]


def packed(rings, relative=False):
    return Polygons(pack_rings((ring / SIZE[::-1] if relative else ring).ravel() for ring in rings), SIZE, relative)


def drawn_by_coco(rings, size=SIZE):
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects([ring.ravel().tolist() for ring in rings], *size)))


def test_one_object_has_the_pixels_of_pycocotools():
    rng = np.random.default_rng(0)
    for _ in range(1500):
        rings = random_rings(rng)
        bitmap, (left, top, right, bottom) = packed(rings).patch()
        whole = np.zeros(SIZE, np.uint8)
        whole[int(top) : int(bottom), int(left) : int(right)] = bitmap
        np.testing.assert_array_equal(whole, drawn_by_coco(rings))
        bitmap, (left, top, _, _) = Outline(rings).patch()
        if bitmap.size:
            np.testing.assert_array_equal(bitmap, drawn_by_coco([ring - (left, top) for ring in rings], bitmap.shape))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_later_objects_are_painted_over_earlier_ones(dtype):
    rng = np.random.default_rng(1)
    objects = [random_rings(rng) for _ in range(40)]
    segments = [packed(rings, relative=at > 30) for at, rings in enumerate(objects)]
    segments[7] = Outline([[(3, 3), (30, 3), (30, 20), (3, 20)]])
    objects[7] = segments[7].rings()
    expected, canvas = np.zeros(SIZE, dtype), np.zeros(SIZE, dtype)
    for value, rings in enumerate(objects, 1):
        expected[drawn_by_coco(rings) > 0] = value
    paint_segments(canvas, segments, range(1, 41))
    np.testing.assert_array_equal(canvas, expected)


@pytest.mark.parametrize("relative", [False, True])
def test_the_rings_of_many_objects_are_those_that_were_packed(relative):
    objects = [random_rings(np.random.default_rng(seed)) for seed in range(5)]
    flat = flat_rings([None, *(packed(rings, relative) for rings in objects)])
    assert np.diff(flat.firsts).tolist() == [0, *map(len, objects)]
    assert [ring.tolist() for ring in flat.rings()] == [ring.tolist() for rings in objects for ring in rings]


def test_an_endless_outline_is_refused():
    zigzag = np.tile([[0.0, 0], [53, 37]], (30_000, 1))
    with pytest.raises(DataError, match="longer than the limit"):
        packed([zigzag]).patch()
