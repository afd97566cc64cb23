"""Exported torchvision code, run on torchvision."""

import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from augscope import Boxes, Recipe
from augscope.export import export_code
from augscope.recipe import PRESETS
from tests.export.recipes import (
    BILINEAR,
    DRAWN_PAINTS,
    DRAWN_STEPS,
    ELASTIC,
    FIXED_MOVES,
    FIXED_PAINTS,
    QUARTER_TURNS,
    RECIPES,
    assert_bent_by,
    assert_changed_alike,
    assert_close,
    assert_drawn_alike,
    assert_painted_alike,
    assert_same_distribution,
    coordinate_sample,
    imported,
    made_up_sample,
    run_as_script,
    smooth_sample,
    textured_sample,
)

pytestmark = pytest.mark.peers


def suppressor(step, folder):
    recipe = Recipe(steps=[{"op": "nms", **step}])
    suppress = imported(export_code(recipe, "torchvision"), folder).suppress
    return recipe, lambda found: suppress(*map(torch.from_numpy, (found.xyxy, found.scores, found.labels)))


@pytest.mark.parametrize("name", RECIPES)
def test_it_runs_as_it_stands(name, tmp_path, capsys):
    run_as_script(export_code(RECIPES[name], "torchvision"), tmp_path)
    assert "tensor" in capsys.readouterr().out


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"iou_threshold": 0.25},
        {"iou_threshold": 0.3, "score_threshold": 0.3, "max_output_size": 7},
        {"method": "gaussian", "soft_nms_sigma": 0},
    ],
)
def test_nms_keeps_the_same_boxes(options, per_class, tmp_path):
    recipe, suppress = suppressor({"per_class": per_class, **options}, tmp_path)
    for seed in range(20):
        sample = made_up_sample(seed, detections=seed * 20)
        sample.detections.scores[3::50], sample.detections.xyxy[4::50] = np.nan, np.inf
        rows, scores = suppress(sample.detections)
        np.testing.assert_array_equal(rows, recipe(sample).detections.rows)
        np.testing.assert_array_equal(scores, recipe(sample).detections.scores)


def test_an_iou_that_equals_the_threshold_is_kept(tmp_path):
    _, suppress = suppressor({"iou_threshold": 0.3}, tmp_path)
    assert suppress(Boxes.of([[0, 0, 10, 10], [0, 0, 10, 3]], scores=[0.9, 0.8]))[0].tolist() == [0, 1]


def test_a_drawn_limit_includes_both_ends(tmp_path):
    _, suppress = suppressor({"max_output_size": [1, 3], "p": 0.5}, tmp_path)
    torch.manual_seed(0)
    assert {len(suppress(made_up_sample(0, detections=30).detections)[0]) for _ in range(80)} == {1, 2, 3, 30}


def transformed(transform, sample):
    target = {
        "boxes": tv_tensors.BoundingBoxes(np.float32(sample.boxes.xyxy), format="XYXY", canvas_size=sample.size),
        "labels": torch.tensor(sample.boxes.labels),
        "mask": tv_tensors.Mask(sample.mask),
    }
    image, target = transform(tv_tensors.Image(sample.image.transpose(2, 0, 1).copy()), target)
    return image.permute(1, 2, 0).numpy(), target


@pytest.mark.parametrize(
    "step", [*FIXED_MOVES, *QUARTER_TURNS, {"op": "resize", "size": [90, 40]}, {"op": "color", "hue": 0.25}]
)
def test_fixed_moves_give_the_same_boxes_and_close_pixels(step, tmp_path):
    recipe, sample = Recipe(steps=[step], visible_by="bounds", min_size=9), smooth_sample()
    transform = imported(export_code(recipe, "torchvision", ignore_label=255), tmp_path).transform
    (image, target), ours = transformed(transform, sample), recipe(sample)
    assert_close(image, target["mask"].numpy(), ours)
    np.testing.assert_array_equal(target["labels"], ours.boxes.labels)
    np.testing.assert_allclose(target["boxes"], ours.boxes.xyxy, atol=1e-2)


@pytest.mark.parametrize("step", DRAWN_STEPS)
def test_drawn_steps_have_the_same_distribution(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), smooth_sample()
    transform = imported(export_code(recipe, "torchvision"), tmp_path).transform
    torch.manual_seed(0)
    assert_drawn_alike([transformed(transform, sample)[0] for _ in range(400)], recipe, sample)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("torchvision's detection reference", v2.Resize(800, max_size=1333)),
        ("torchvision's segmentation reference", v2.RandomResize(260, 1040)),
        ("Large-scale jitter", v2.ScaleJitter((1024, 1024))),
    ],
)
@pytest.mark.parametrize("size", [(60, 80), (200, 50)])
def test_presets_scale_as_the_references_transforms_do(name, theirs, size):
    recipe, sample = PRESETS[name], made_up_sample(0, size)
    index, step = next((at, step) for at, step in enumerate(recipe.steps) if step.op == "letterbox")
    ours = step.choose(sample, recipe.dice(index, sample.name, count=1000), None)["scaled"].max(axis=1)
    box = tv_tensors.BoundingBoxes([[0, 0, 1, 1]], format="XYXY", canvas_size=size)
    torch.manual_seed(0)
    assert_same_distribution([max(theirs(box).canvas_size) // 4 for _ in range(1000)], ours // 4)


def results(recipe, sample, folder, count=1):
    transform = imported(export_code(recipe, "torchvision"), folder).transform
    torch.manual_seed(0)
    return [transformed(transform, sample)[0] for _ in range(count)]


@pytest.mark.parametrize("step", FIXED_PAINTS)
def test_fixed_paints_come_close(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_painted_alike(results(recipe, sample, tmp_path)[0], recipe, sample)


@pytest.mark.parametrize("step", DRAWN_PAINTS)
def test_drawn_paints_have_the_same_distribution(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_changed_alike(results(recipe, sample, tmp_path, 200), recipe, sample)


def test_a_bend_has_its_strength(tmp_path):
    for image in results(Recipe(steps=[ELASTIC]), coordinate_sample(), tmp_path, 5):
        assert_bent_by(image, ELASTIC["strength"])


def test_a_bilinear_resize_does_not_average(tmp_path):
    recipe, sample = Recipe(steps=[BILINEAR]), textured_sample()
    np.testing.assert_allclose(results(recipe, sample, tmp_path)[0].astype(int), recipe(sample).image, atol=1)
