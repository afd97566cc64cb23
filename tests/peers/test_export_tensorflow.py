"""Exported TensorFlow code, run on TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

import augscope_ops
from augscope import Recipe
from augscope.export import export_code, export_overlaps_code
from tests.export.recipes import (
    BILINEAR,
    CROP,
    DRAWN_PAINTS,
    DRAWN_STEPS,
    FIXED_MOVES,
    FIXED_PAINTS,
    QUARTER_TURNS,
    RECIPES,
    assert_changed_alike,
    assert_close,
    assert_drawn_alike,
    assert_painted_alike,
    imported,
    made_up_sample,
    run_as_script,
    smooth_sample,
    textured_sample,
)

pytestmark = pytest.mark.peers


def tensors(sample):
    boxes = sample.boxes
    return {
        "image": sample.image,
        "mask": sample.mask,
        "boxes": boxes.xyxy,
        "labels": boxes.labels,
        "crowd": boxes.crowd,
    }


def assert_same(theirs, ours, levels=0):
    np.testing.assert_allclose(theirs["image"].numpy().astype(int), ours.image, rtol=0, atol=levels)
    np.testing.assert_array_equal(theirs["mask"], ours.mask)
    np.testing.assert_array_equal(theirs["labels"], ours.boxes.labels)
    np.testing.assert_allclose(theirs["boxes"], ours.boxes.xyxy, atol=1e-9)
    np.testing.assert_allclose(theirs["visible"], ours.boxes.visible, atol=1e-8)


@pytest.mark.parametrize("name", RECIPES)
def test_it_runs_as_it_stands(name, tmp_path, capsys):
    run_as_script(export_code(RECIPES[name], "tensorflow"), tmp_path)
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe(steps=[CROP]),
        Recipe(steps=[CROP | {"min_object_covered": 1, "max_attempts": 2}], seed=2**64, min_visible=0.4),
        Recipe(steps=[CROP | {"enabled": False}, CROP, CROP | {"aspect_ratio_range": [2, 0.5]}], seed=-3),
    ],
)
def test_the_crop_is_the_very_crop_of_augscope(recipe, tmp_path):
    code = imported(export_code(recipe, "tensorflow"), tmp_path)
    for seed in range(40):
        sample = made_up_sample(seed, (60 + seed, 80), boxes=seed % 6)
        assert_same(code.augment(tensors(sample), sample.name, seed * 3), recipe(sample, draw=seed * 3))


@pytest.mark.parametrize("size", [(16, 20), (90, 131), (10, 200)])
def test_crop_and_resize_work_in_a_tf_data_pipeline(size, tmp_path):
    recipe = Recipe(steps=[CROP, {"op": "resize", "size": size}], seed=5)
    code = imported(export_code(recipe, "tensorflow"), tmp_path)
    samples = [made_up_sample(seed, (60 + seed, 80), boxes=seed) for seed in range(8)]
    shapes = {"image": [None, None, 3], "mask": [None, None], "boxes": [None, 4], "labels": [None], "crowd": [None]}
    specs = {key: tf.TensorSpec(shapes[key], value.dtype) for key, value in tensors(samples[0]).items()}
    data = tf.data.Dataset.from_generator(
        lambda: ((tensors(sample), sample.name, 2) for sample in samples),
        output_signature=(specs, tf.TensorSpec([], tf.string), tf.TensorSpec([], tf.int32)),
    )
    for theirs, sample in zip(data.map(code.augment), samples, strict=True):
        assert_same(theirs, recipe(sample, draw=2), levels=1)


def test_ranges_and_p_give_the_same_distribution(tmp_path):
    recipe = Recipe(steps=[CROP | {"min_object_covered": [0.1, 0.9], "p": [0.4, 1.0]}])
    sample, draws = made_up_sample(1, boxes=1), 1500
    augment = tf.function(imported(export_code(recipe, "tensorflow"), tmp_path).augment)
    given = {key: tf.constant(value) for key, value in tensors(sample).items()}
    theirs = np.array([augment(given, sample.name, tf.constant(draw))["mask"].numpy().size for draw in range(draws)])
    ours = np.array([recipe(sample, draw=draw).mask.size for draw in range(draws)])
    assert np.mean(theirs == sample.mask.size) == pytest.approx(np.mean(ours == sample.mask.size), abs=0.05)
    assert theirs.mean() == pytest.approx(ours.mean(), rel=0.05)


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"iou_threshold": 0.25},
        {"iou_threshold": 0.3, "score_threshold": 0.3, "max_output_size": 7},
        {"max_output_size": 0},
        {"metric": "diou", "iou_threshold": 0.2},
        {"metric": "ios"},
        {"method": "gaussian", "soft_nms_sigma": 0.3, "score_threshold": 0.1},
        {"method": "gaussian", "soft_nms_sigma": 0, "iou_threshold": 0.3},
    ],
)
def test_nms_keeps_the_same_boxes(options, per_class, tmp_path):
    recipe = Recipe(steps=[{"op": "nms", "iou_threshold": 0.8}, {"op": "nms", "per_class": per_class, **options}])
    suppress = imported(export_code(recipe, "tensorflow"), tmp_path).suppress
    specs = [tf.TensorSpec([None, 4], tf.float64), tf.TensorSpec([None]), tf.TensorSpec([None], tf.int64)]
    for function in (suppress, tf.function(suppress, input_signature=specs)):
        for seed in range(12):
            sample = made_up_sample(seed, detections=seed * 8)
            found, ours = sample.detections, recipe(sample).detections
            rows, scores = function(found.xyxy, found.scores, found.labels)
            np.testing.assert_array_equal(rows, ours.rows)
            np.testing.assert_allclose(scores, ours.scores, rtol=1e-5)


def test_a_drawn_limit_includes_both_ends(tmp_path):
    recipe = Recipe(steps=[{"op": "nms", "max_output_size": [1, 3], "p": 0.5}])
    suppress, found = (
        imported(export_code(recipe, "tensorflow"), tmp_path).suppress,
        made_up_sample(0, detections=30).detections,
    )
    tf.random.set_seed(0)
    assert {len(suppress(found.xyxy, found.scores, found.labels)[0]) for _ in range(80)} == {1, 2, 3, 30}


def test_a_matrix_keeps_the_same_rows(tmp_path):
    options = {"overlap_threshold": 0.9, "score_threshold": 0.2, "max_output_size": 20}
    suppress = run_as_script(export_overlaps_code("tensorflow", **options), tmp_path)["suppress"]
    rng = np.random.default_rng(0)
    overlaps, scores = rng.random((60, 60)), rng.random(60)
    np.testing.assert_array_equal(suppress(overlaps, scores), augscope_ops.nms_overlaps(overlaps, scores, **options))


@pytest.mark.parametrize(
    "step",
    [*FIXED_MOVES, *QUARTER_TURNS, {"op": "color", "hue": 0.3, "saturation": 1.4, "value": 1.2, "contrast": 0.8}],
)
def test_fixed_moves_give_the_same_boxes_and_close_pixels(step, tmp_path):
    recipe, sample = Recipe(steps=[step], visible_by="bounds", min_visible=0.3, min_size=9), smooth_sample()
    augment = imported(export_code(recipe, "tensorflow", ignore_label=255), tmp_path).augment
    theirs, ours = augment(tensors(sample), sample.name, 0), recipe(sample)
    assert_close(theirs["image"].numpy(), theirs["mask"].numpy(), ours)
    np.testing.assert_allclose(theirs["boxes"], ours.boxes.xyxy, atol=1e-4)
    np.testing.assert_allclose(theirs["visible"], ours.boxes.visible, atol=1e-5)


@pytest.mark.parametrize("step", [*DRAWN_STEPS, {"op": "erase", "count": [0, 3]}])
def test_drawn_steps_have_the_same_distribution_in_tf_data(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), smooth_sample()
    augment = imported(export_code(recipe, "tensorflow"), tmp_path).augment
    data = tf.data.Dataset.range(400).map(lambda draw: augment(tensors(sample), sample.name, draw)["image"])
    assert_drawn_alike(list(data.as_numpy_iterator()), recipe, sample)


def results(recipe, sample, folder, count=1):
    augment = tf.function(imported(export_code(recipe, "tensorflow"), folder).augment)
    given = {key: tf.constant(value) for key, value in tensors(sample).items()}
    return [augment(given, sample.name, tf.constant(draw))["image"].numpy() for draw in range(count)]


@pytest.mark.parametrize("step", FIXED_PAINTS)
def test_fixed_paints_come_close(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_painted_alike(results(recipe, sample, tmp_path)[0], recipe, sample)


@pytest.mark.parametrize("step", DRAWN_PAINTS)
def test_drawn_paints_have_the_same_distribution(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_changed_alike(results(recipe, sample, tmp_path, 200), recipe, sample)


def test_a_bilinear_resize_does_not_average(tmp_path):
    recipe, sample = Recipe(steps=[BILINEAR]), textured_sample()
    augment = imported(export_code(recipe, "tensorflow"), tmp_path).augment
    assert_same(augment(tensors(sample), sample.name, 0), recipe(sample), levels=1)
