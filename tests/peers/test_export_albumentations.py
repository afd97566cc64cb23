"""Exported Albumentations code, run on Albumentations."""

import numpy as np
import pytest

from augscope import Recipe
from augscope.export import export_code
from tests.export.recipes import (
    BILINEAR,
    CROP,
    DRAWN_PAINTS,
    DRAWN_STEPS,
    ELASTIC,
    FIXED_MOVES,
    FIXED_PAINTS,
    GRID,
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
    run_as_script,
    smooth_sample,
    textured_sample,
)

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("error::UserWarning")]

POINTS = np.float32([[40, 30], [35, 25], [47, 33]])


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")


def exported(recipe, folder):
    return imported(export_code(recipe, "albumentations", ignore_label=255), folder)


def transformed(transform, sample, **more):
    return transform(image=sample.image, mask=sample.mask, bboxes=sample.boxes.xyxy, labels=sample.boxes.labels, **more)


def results(recipe, sample, folder, count=1, key="image"):
    transform = exported(recipe, folder).transform
    return [transformed(transform, sample)[key] for _ in range(count)]


@pytest.mark.parametrize("name", RECIPES)
def test_it_runs_as_it_stands(name, tmp_path, capsys):
    run_as_script(export_code(RECIPES[name], "albumentations"), tmp_path)
    assert ", 3) [" in capsys.readouterr().out


@pytest.mark.parametrize(
    "step",
    [
        *FIXED_MOVES,
        *QUARTER_TURNS,
        GRID | {"blank_mask": True},
        {"op": "resize", "size": [90, 40]},
        {"op": "color", "hue": 0.25},
    ],
)
def test_fixed_moves_give_the_same_boxes_and_close_pixels(step, tmp_path):
    recipe, sample = Recipe(steps=[step], visible_by="bounds", min_size=9), smooth_sample()
    theirs, ours = transformed(exported(recipe, tmp_path).transform, sample), recipe(sample)
    assert_close(theirs["image"], theirs["mask"], ours)
    np.testing.assert_array_equal(theirs["labels"], ours.boxes.labels)
    np.testing.assert_allclose(theirs["bboxes"], ours.boxes.xyxy, atol=1e-2)


@pytest.mark.parametrize("step", [*FIXED_MOVES, *QUARTER_TURNS, ELASTIC])
def test_keypoints_stay_on_their_pixels(step, tmp_path):
    theirs = transformed(exported(Recipe(steps=[step]), tmp_path).transform, coordinate_sample(), keypoints=POINTS)
    x, y = np.rint(theirs["keypoints"]).astype(int).T
    np.testing.assert_allclose(theirs["image"][y, x, :2] * 100, POINTS, atol=1)


@pytest.mark.parametrize("step", [*DRAWN_STEPS, {"op": "grid_mask", "tile": [20, 50], "angle": [0, 1]}])
def test_drawn_steps_have_the_same_distribution(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), smooth_sample()
    assert_drawn_alike(results(recipe, sample, tmp_path, 400), recipe, sample)


def test_crops_have_the_same_sizes(tmp_path):
    recipe, sample = Recipe(steps=[CROP | {"min_object_covered": 0.9}]), smooth_sample()
    theirs = [image.size for image in results(recipe, sample, tmp_path, 600)]
    assert_same_distribution(theirs, [recipe(sample, draw=draw).image.size for draw in range(600)])


@pytest.mark.parametrize(
    "rule", [{"foreground_share": 0.4}, {"balance": True}, {"value": [1, 3]}, {"threshold": [0, 3]}]
)
def test_patches_are_centred_on_the_same_labels(rule, tmp_path):
    recipe, sample = Recipe(steps=[{"op": "foreground_crop", "size": 5, "pad": True, **rule}]), smooth_sample()
    theirs = [mask[2, 2] for mask in results(recipe, sample, tmp_path, 500, "mask")]
    assert_same_distribution(theirs, [recipe(sample, draw=draw).mask[2, 2] for draw in range(500)])


@pytest.mark.parametrize("degrees", [0, 45, 90, -45])
def test_a_motion_blur_runs_the_same_way(degrees, tmp_path):
    recipe, sample = Recipe(steps=[{"op": "motion_blur", "length": 9, "degrees": degrees}]), textured_sample()
    assert_painted_alike(results(recipe, sample, tmp_path)[0], recipe, sample)


@pytest.mark.parametrize("step", FIXED_PAINTS)
def test_fixed_paints_come_close(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_painted_alike(results(recipe, sample, tmp_path)[0], recipe, sample, 0.75 if step["op"] == "jpeg" else 0.25)


@pytest.mark.parametrize("step", DRAWN_PAINTS)
def test_drawn_paints_have_the_same_distribution(step, tmp_path):
    recipe, sample = Recipe(steps=[step]), textured_sample()
    assert_changed_alike(results(recipe, sample, tmp_path, 200), recipe, sample)


def test_a_bend_has_its_strength(tmp_path):
    for image in results(Recipe(steps=[ELASTIC]), coordinate_sample(), tmp_path, 5):
        assert_bent_by(image, ELASTIC["strength"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_and_epochs_make_their_own_draws(tmp_path):
    from torch.utils.data import DataLoader

    code, sample = exported(Recipe(steps=[{"op": "noise"}]), tmp_path), smooth_sample()
    options = {"num_workers": 2, "multiprocessing_context": "fork"}
    loader = DataLoader(
        range(2), collate_fn=lambda _: transformed(code.transform, sample)["image"].tobytes(), **options
    )
    assert len({*loader, *loader}) == 4


def test_a_bilinear_resize_does_not_average(tmp_path):
    recipe, sample = Recipe(steps=[BILINEAR]), textured_sample()
    np.testing.assert_allclose(results(recipe, sample, tmp_path)[0].astype(int), recipe(sample).image, atol=1)
