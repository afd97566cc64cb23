"""The four augmentation operators against the recorded results of DALI and TensorFlow."""

import numpy as np
import pytest

import augscope_ops as ops
from tests.vectors.cases import each_case


def outcome(case, call):
    """The result of `call`, or None once it has been refused as the library refused it."""
    if "error" not in case:
        return call()
    with pytest.raises((ValueError, TypeError)):
        call()
    return None


@each_case("mask_pixel")
def test_random_mask_pixel(backend, case):
    mask = backend.put(case["inputs"]["input"])
    positions = outcome(case, lambda: ops.random_mask_pixel(mask, **case["args"], count=20 * mask.size, seed=1))
    if positions is not None:
        np.testing.assert_array_equal(
            np.unique(backend.get(positions), axis=0), case["expect"]["eligible"], strict=True
        )


@each_case("grid_mask")
def test_grid_mask(backend, case):
    masked = outcome(case, lambda: ops.grid_mask(backend.put(case["inputs"]["input"]), **case["args"]))
    if masked is not None:
        np.testing.assert_array_equal(backend.get(masked), case["expect"]["output"], strict=True)


@each_case("multi_paste")
def test_multi_paste(backend, case):
    batches = [[backend.put(sample) for sample in batch] for batch in case["inputs"]["inputs"]]
    outputs = outcome(case, lambda: ops.multi_paste(*batches, **case["args"]))
    if outputs is not None:
        for found, expected in zip(outputs, case["expect"]["output"], strict=True):
            np.testing.assert_array_equal(backend.get(found), expected, strict=True)


@each_case("distorted_crop")
def test_sample_distorted_bounding_box(backend, case):
    size, boxes = case["inputs"]["image_size"], backend.put(case["inputs"]["bounding_boxes"])
    crop = outcome(case, lambda: ops.sample_distorted_bounding_box(size, boxes, **case["args"]))
    if crop is None:
        return
    later = case["expect"].get("later_calls", [])
    for field in ("begin", "size", "bboxes"):
        np.testing.assert_array_equal(backend.get(getattr(crop, field)), case["expect"][field], strict=True)
    if later:
        crops = ops.sample_distorted_bounding_box(size, boxes, **case["args"], count=len(later) + 1)
        for field in ("begin", "size", "bboxes"):
            expected = np.stack([call[field] for call in (case["expect"], *later)])
            np.testing.assert_array_equal(backend.get(getattr(crops, field)), expected, strict=True)
