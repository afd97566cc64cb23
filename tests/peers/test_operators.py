"""All five operators against the real libraries, on input that no recorded case has."""

import numpy as np
import pytest
import tensorflow as tf
import torch
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st
from nvidia.dali import fn, types

import augscope_ops as ops
from benchmarks import dali

pytestmark = pytest.mark.peers

RNGS = st.integers(0, 2**32).map(np.random.default_rng)
DALI_TYPES = {np.uint8: types.UINT8, np.int16: types.INT16, np.int32: types.INT32, np.float32: types.FLOAT}
DTYPES = st.sampled_from(list(DALI_TYPES))


def run_dali(operator, *batches, **arguments):
    run = dali.prepare(operator, *batches, **arguments)
    return dali.samples(run())


def picture(rng, shape, dtype):
    """Halves and values beyond the smaller types, so that a conversion must round and clamp."""
    values = rng.integers(-700, 700, shape) / 2 * rng.choice([1, 1, 301], shape)
    return values.astype(np.float32) if dtype is np.float32 else values.astype(np.int64).astype(dtype)


def detections(rng, count):
    """Boxes on a coarse grid and few distinct scores, so that both overlaps and scores tie."""
    corners = rng.integers(-10, 20, (count, 2))
    boxes = np.hstack([corners, corners + rng.integers(0, 12, (count, 2))])
    return np.float32(boxes), np.float32(rng.integers(0, 30, count) / 30)


@settings(max_examples=40)
@given(RNGS, st.sampled_from([np.bool_, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.int64, np.float32]))
def test_random_mask_pixel_draws_from_the_elements_that_dali_does(rng, dtype):
    mask = rng.integers(-2, 4, rng.integers(1, 4, rng.integers(1, 4))).astype(dtype)
    tests = [{}, {"threshold": rng.integers(-6, 8) / 2}, {"value": int(rng.choice([-2, 0, 1, 3, 256]))}]
    arguments = {"foreground": int(rng.random() < 0.9), **tests[rng.integers(3)]}
    theirs = run_dali(fn.segmentation.random_mask_pixel, [mask] * 700, **arguments)
    ours = ops.random_mask_pixel(mask, **arguments, count=700, seed=1)
    np.testing.assert_array_equal(np.unique(ours, axis=0), np.unique(theirs, axis=0), strict=True)


@settings(max_examples=60)
@given(RNGS, DTYPES, st.booleans())
def test_grid_mask_is_dalis(rng, dtype, round_numbers):
    batch = picture(rng, (4, rng.integers(1, 200), rng.integers(1, 300), rng.integers(1, 6)), dtype)
    reals = {"ratio": rng.random(4), "angle": rng.uniform(-7, 7, 4), "shift_x": rng.normal(0, 50, 4)}
    if round_numbers:
        reals = {
            "ratio": rng.integers(0, 11, 4) / 10,
            "angle": rng.integers(-4, 5, 4) * np.pi / 4,
            "shift_y": [0, 1, 5, -3],
        }
    arguments = {"tile": rng.integers(1, 60, 4, np.int32)} | {name: np.float32(real) for name, real in reals.items()}
    theirs = run_dali(fn.grid_mask, batch, per_sample=arguments)
    np.testing.assert_array_equal(ops.grid_mask(batch, **arguments), np.stack(theirs), strict=True)


@settings(max_examples=80)
@given(RNGS, DTYPES, DTYPES, st.booleans(), st.booleans())
def test_multi_paste_is_dalis(rng, source_type, target_type, by_ids, relative):
    channels = rng.integers(1, 5)
    batches = [
        [picture(rng, (*rng.integers(20, 40, 2), channels), source_type) for _ in range(3)]
        for _ in range(1 if by_ids else 3)
    ]
    counts = rng.integers(1, 6, 3) if by_ids else [3] * 3
    regions = {"in_ids": [rng.integers(0, 3, count, np.int32) for count in counts]} if by_ids else {}
    for name in ("in_anchors", "shapes", "out_anchors"):
        if relative:
            regions[f"{name}_rel"] = [np.float32(rng.integers(0, 48, (count, 2)) / 100) for count in counts]
        else:
            regions[name] = [rng.integers(0, 11, (count, 2), np.int32) for count in counts]
    size = rng.integers(40, 60, 2).tolist()
    theirs = run_dali(
        fn.multi_paste, *batches, per_sample=regions, layout="HWC", output_size=size, dtype=DALI_TYPES[target_type]
    )
    for ours, expected in zip(
        ops.multi_paste(*batches, **regions, output_size=size, dtype=target_type), theirs, strict=True
    ):
        np.testing.assert_array_equal(ours, expected, strict=True)


def crop_arguments(rng):
    corners = np.sort(rng.random((1, rng.integers(1, 5), 2, 2), np.float32), axis=2).reshape(1, -1, 4)
    return {
        "image_size": np.int32([*rng.integers(1, rng.choice([20, 3000]), 2), 3]),
        "bounding_boxes": corners,
        "min_object_covered": float(rng.choice([0, 0.1, 0.5, 0.9, 1])),
        "aspect_ratio_range": np.exp(rng.normal(0, 0.6, 2)).tolist(),
        "area_range": np.sort(rng.uniform(0.01, 1, 2)).tolist(),
        "max_attempts": int(rng.integers(1, 50)),
    }


def assert_same_crop(ours, theirs):
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(found, expected.numpy(), strict=True)


@settings(max_examples=200)
@given(RNGS)
def test_the_crop_is_tensorflows(rng):
    arguments, seeds = crop_arguments(rng), rng.integers(-(2**63), 2**63 - 1, 2)
    theirs = tf.raw_ops.StatelessSampleDistortedBoundingBox(**arguments, seed=seeds)
    assert_same_crop(ops.sample_distorted_bounding_box(**arguments, seed=seeds)[:3], theirs)

    arguments |= {"seed": int(seeds[0]), "seed2": int(seeds[1])}
    ours = ops.sample_distorted_bounding_box(**arguments, count=4)
    for call in range(4):
        assert_same_crop([field[call] for field in ours[:3]], tf.raw_ops.SampleDistortedBoundingBoxV2(**arguments))


@pytest.mark.parametrize(("global_seed", "first_seed"), [(None, 87654321), (5, 5)])
def test_the_seeds_that_tensorflows_wrapper_passes_on(global_seed, first_seed):
    arguments = crop_arguments(np.random.default_rng(3)) | {"min_object_covered": 0.0, "area_range": [0.05, 0.5]}
    tf.random.set_seed(global_seed)
    theirs = tf.image.sample_distorted_bounding_box(**arguments, seed=2**31 + 6)
    tf.random.set_seed(None)
    ours = ops.sample_distorted_bounding_box(**arguments, seed=first_seed, seed2=7)
    assert not ours.fell_back
    assert_same_crop(ours[:3], theirs)


@settings(max_examples=150)
@given(RNGS, st.sampled_from([0, 0.25, 0.3, 0.5, 1]), st.sampled_from([-np.inf, 0, 0.5]), st.integers(0, 400))
def test_hard_suppression_is_tensorflows(rng, threshold, score_threshold, limit):
    boxes, scores = detections(rng, rng.integers(0, 400))
    boxes[::7] = boxes[::7, [2, 1, 0, 3]]
    overlaps = np.float32(rng.integers(-20, 12, (len(boxes),) * 2) / 20)
    shared = {"max_output_size": limit, "score_threshold": float(score_threshold)}
    for ours, theirs, first, name in (
        (ops.nms, tf.image.non_max_suppression, boxes, "iou_threshold"),
        (ops.nms_overlaps, tf.image.non_max_suppression_overlaps, overlaps, "overlap_threshold"),
    ):
        arguments = {**shared, name: float(threshold)}
        np.testing.assert_array_equal(
            ours(first, scores, **arguments), theirs(first, scores, **arguments).numpy(), strict=True
        )


@given(RNGS, st.sampled_from([0.0, 0.1, 0.5, 2.0]))
def test_soft_nms_is_tensorflows(rng, sigma):
    boxes, _ = detections(rng, rng.integers(0, 80))
    scores = rng.random(len(boxes), np.float32)  # the two may order near-ties differently, so there are none
    arguments = {"max_output_size": 60, "soft_nms_sigma": sigma, "score_threshold": 0.01}
    indices, decayed = ops.soft_nms(boxes, scores, **arguments)
    theirs = tf.image.non_max_suppression_with_scores(boxes, scores, **arguments)
    np.testing.assert_array_equal(indices, theirs[0].numpy(), strict=True)
    np.testing.assert_allclose(decayed, theirs[1].numpy(), rtol=1e-5)


@given(RNGS, st.sampled_from([0.125, 0.25, 0.5, 0.75]))
def test_nms_is_torchvisions(rng, threshold):
    # These thresholds are the same number in float32 and in torchvision's float64.
    boxes, scores = map(torch.from_numpy, detections(rng, rng.integers(1, 400)))
    np.testing.assert_array_equal(
        ops.nms(boxes, scores, iou_threshold=threshold), torchvision.ops.nms(boxes, scores, threshold)
    )

    labels, scores = (
        torch.from_numpy(rng.integers(0, 4, len(boxes))),
        torch.from_numpy(rng.permutation(len(boxes))).float(),
    )
    # torchvision keeps classes apart by moving them, which fails where coordinates are negative.
    theirs = torchvision.ops.batched_nms(boxes + 10, scores, labels, threshold)
    np.testing.assert_array_equal(ops.nms(boxes, scores, labels=labels, iou_threshold=threshold), theirs)


@given(RNGS)
def test_diou_is_torchvisions(rng):
    corners = rng.uniform(0, 40, (100, 2))
    boxes = torch.tensor(np.hstack([corners, corners + rng.uniform(5, 30, (100, 2))]), dtype=torch.float32)
    scores = rng.random(100)
    expected = ops.nms_overlaps(torchvision.ops.distance_box_iou(boxes, boxes), scores, overlap_threshold=0.3)
    np.testing.assert_array_equal(ops.nms(boxes, scores, metric="diou", iou_threshold=0.3), expected)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.float16, torch.float32])
def test_tensors_are_read_and_written_where_they_lie(dtype):
    batch = (
        torch.randint(0, 3, (2, 3, 20, 30), generator=torch.Generator().manual_seed(0)).to(dtype).permute(0, 2, 3, 1)
    )
    values = batch.numpy().copy()
    draw = {"foreground": True, "seed": 1}
    np.testing.assert_array_equal(ops.random_mask_pixel(batch, **draw), ops.random_mask_pixel(values, **draw))

    out = torch.zeros(batch.shape, dtype=dtype)
    assert (
        ops.multi_paste(batch, in_ids=torch.tensor([[1], [0]]), shapes=torch.tensor([[[20, 30]]] * 2), out=out) is out
    )
    np.testing.assert_array_equal(out.numpy(), values[::-1], strict=True)
    np.testing.assert_array_equal(ops.multi_paste(list(batch)), values)

    assert ops.grid_mask(batch, tile=torch.tensor(6), angle=torch.tensor([0.0, 0.5]), out=batch) is batch
    np.testing.assert_array_equal(batch.numpy(), ops.grid_mask(values, tile=6, angle=[0, 0.5]), strict=True)


def test_tensors_that_need_gradients_and_tensorflows_own():
    boxes, arguments = [[[0.1, 0.2, 0.6, 0.9]]], {"min_object_covered": 0.5}
    expected = ops.sample_distorted_bounding_box([480, 640, 3], boxes, seed=(1, 2), **arguments)
    for size, given_boxes, seed in (
        (torch.Size([480, 640, 3]), torch.tensor(boxes, requires_grad=True), torch.tensor([1, 2])),
        (tf.constant([480, 640, 3]), tf.constant(boxes), tf.constant([1, 2])),
    ):
        found = ops.sample_distorted_bounding_box(size, given_boxes, seed=seed, **arguments)
        np.testing.assert_array_equal(found.begin, expected.begin, strict=True)


def test_a_type_that_numpy_lacks_is_refused_by_name():
    with pytest.raises(TypeError, match="image must be an array"):
        ops.grid_mask(torch.ones(4, 4, dtype=torch.bfloat16))
