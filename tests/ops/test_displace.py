"""Resampling under a field of displacements, against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from augscope_ops import displace, warp

RANDOM = np.random.default_rng(0)


def reference(image, field, spacing, order, fill):
    """`image` has the field's axes, and then channels."""
    places = np.indices(image.shape[:-1]).astype(float)
    nodes = [axis / step for axis, step in zip(places, np.broadcast_to(spacing, len(places)), strict=True)]
    places += [
        ndimage.map_coordinates(part, nodes, order=1, mode="nearest") for part in np.moveaxis(field, -1, 0)[::-1]
    ]
    options = {"order": order, "mode": "grid-constant", "cval": fill}
    planes = np.moveaxis(image.astype(float), -1, 0)
    return np.stack([ndimage.map_coordinates(plane, places, **options) for plane in planes], -1)


@pytest.mark.parametrize(("interpolation", "order"), [("linear", 1), ("nearest", 0)])
@pytest.mark.parametrize(
    ("dtype", "shape", "nodes", "spacing"),
    [
        ("uint8", (19, 45, 3), (5, 10), 5),
        ("uint8", (6, 7, 3), (6, 7), 1),
        ("float32", (12, 33, 1), (2, 3), (4, 9)),
        ("uint8", (7, 9, 20, 1), (3, 4, 6), (3, 3, 4)),
        ("float32", (5, 6, 7, 2), (2, 2, 2), 6),
    ],
)
def test_pixels_come_from_their_displaced_places(backend, interpolation, order, dtype, shape, nodes, spacing):
    image = RANDOM.uniform(0, 255, shape).astype(dtype)
    field = RANDOM.normal(0, 3, (*nodes, len(nodes)))
    options = {"spacing": spacing, "interpolation": interpolation, "fill": 114}
    found = backend.get(displace(backend.put(image), field, **options))
    np.testing.assert_array_equal(found, displace(image, field, **options), strict=True)
    expected = reference(image, field, spacing, order, 114)
    np.testing.assert_allclose(found, expected, atol=0.501 if dtype == "uint8" else 1e-3, rtol=0)


def test_a_constant_field_shifts_every_frame_as_a_warp_does(backend):
    clip = RANDOM.integers(0, 255, (3, 10, 20, 3), np.uint8)
    found = backend.get(displace(backend.put(clip), [[[2.25, -1.5]]], fill=[1, 2, 3]))
    np.testing.assert_array_equal(found, warp(clip, [[1, 0, -2.25], [0, 1, 1.5]], (10, 20), fill=[1, 2, 3]))


def test_a_volume_of_labels_needs_no_channel_axis_and_keeps_large_labels(backend):
    labels = 2**60 + np.arange(24).reshape(2, 3, 4)
    found = backend.get(displace(backend.put(labels), [[[[0, 0, 1]]]], interpolation="nearest", fill=-1))
    np.testing.assert_array_equal(found, [labels[1], np.full((3, 4), -1)], strict=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"field": np.zeros((2, 2, 3))}, "field must have shape"),
        ({"field": [[[np.nan, 0]]]}, "field must hold finite"),
        ({"field": np.zeros((1, 1, 1, 3))}, r"image must have shape \(D, H, W\)"),
        ({"spacing": 0}, "spacing must be a whole number"),
        ({"spacing": [1, 2, 3]}, "spacing must be one number"),
    ],
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        displace(np.zeros((4, 4)), **{"field": np.zeros((1, 1, 2)), **arguments})
