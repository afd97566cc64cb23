"""What can be checked of exported code without the other libraries. tests/peers runs it on them."""

import ast
import subprocess
import sys

import numpy as np
import pytest

from augscope import Recipe, Sample, load_dataset
from augscope.export import TARGETS, export_code, export_overlaps_code, pipeline_lines
from augscope.steps import PixelStep
from tests.commands import augscope, recipe_file
from tests.export.recipes import CROP, GRID, RECIPES, TURN, imported, made_up_sample, run_as_script
from tests.formats.making import SAMPLE_DATA

LIBRARIES = ["albumentations", "dali", "tensorflow", "torchvision"]


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_python_code_runs_and_holds_the_very_recipe(recipe, tmp_path):
    kind = "volume" if recipe is RECIPES["cube"] else "image"
    assert run_as_script(export_code(recipe, "python", kind=kind), tmp_path)["recipe"] == recipe


def test_the_dataset_example_draws_by_epoch(tmp_path):
    samples, recipe = [made_up_sample(seed) for seed in range(3)], RECIPES["mixes"]
    dataset = imported(export_code(recipe, "python"), tmp_path).AugmentedDataset(samples)
    dataset.set_epoch(5)
    np.testing.assert_array_equal(dataset[1]["image"], recipe(samples[1], draw=5, dataset=samples).image)


def test_the_dataset_makes_new_draws_without_being_told_the_epoch(tmp_path):
    samples, recipe = [made_up_sample(seed) for seed in range(3)], RECIPES["mixes"]
    dataset = imported(export_code(recipe, "python"), tmp_path).AugmentedDataset(samples)
    for epoch in range(3):
        for index, sample in enumerate(samples):
            np.testing.assert_array_equal(dataset[index]["image"], recipe(sample, draw=epoch, dataset=samples).image)


def test_the_loader_is_given_no_validation_image(tmp_path):
    code = imported(export_code(RECIPES["grid"], "python"), tmp_path)
    assert set(load_dataset(SAMPLE_DATA / "mistakes").splits) == {"train", "val"}
    assert set(code.training_samples(SAMPLE_DATA / "mistakes").splits) == {"train"}
    assert len(code.training_samples(SAMPLE_DATA / "photos")) == 10


def test_the_dataset_mixes_the_classes_of_whole_images_as_it_mixes_their_pixels(tmp_path):
    names = dict(enumerate(["cat", "dog", "owl"]))
    samples = [
        Sample(name, np.full((20, 30, 1), label, np.uint8), classes=names, image_labels=(label,))
        for label, name in list(names.items())[:2]
    ]
    dataset = imported(export_code(Recipe(steps=[{"op": "cutmix"}]), "python"), tmp_path).AugmentedDataset(samples)
    item = dataset[0]
    pasted = item["image"].mean()
    assert 0 < pasted < 1
    np.testing.assert_allclose(item["target"], [1 - pasted, pasted, 0], atol=1e-6)


class Blur(PixelStep):
    """A user's own step, with the name of one of augscope's."""

    level: int = 7

    def paint(self, image, level):
        return np.full_like(image, level)


def test_a_users_own_step_is_imported_by_python_and_left_out_elsewhere(tmp_path):
    recipe = Recipe(steps=[Blur(level=9)])
    assert (run_as_script(export_code(recipe, "python"), tmp_path)["result"].image == 9).all()
    assert not any(export_code(recipe, target).complete for target in LIBRARIES)


@pytest.mark.parametrize("target", LIBRARIES)
def test_code_says_where_it_does_not_follow_sides_and_outlines(target):
    notes = " ".join(export_code(Recipe(steps=[{"op": "flip"}, TURN]), target).notes)
    assert "left and right" in notes
    assert ("Boxes are not moved" if target == "dali" else "outline") in notes
    assert "left and right" not in export_code(Recipe(steps=[TURN]), target).text


@pytest.mark.parametrize(
    ("target", "lacks"),
    [
        ("albumentations", set()),
        ("torchvision", {"motion_blur"}),
        ("tensorflow", {"motion_blur", "elastic"}),
        ("dali", {"motion_blur", "elastic"}),
    ],
)
def test_each_library_gets_the_pixel_steps_turns_and_bends_that_it_has(target, lacks):
    ops = {"blur", "motion_blur", "noise", "jpeg", "downscale", "gamma", "color", "rotate90", "elastic"}
    assert {op for op in ops if not export_code(Recipe(steps=[{"op": op}]), target).complete} == lacks


def test_entries_for_a_users_pipeline_take_a_line_each():
    recipe = Recipe(steps=[{"op": "noise", "sigma": [0, 0.1], "p": 0.5}, {"op": "jpeg"}, {"op": "nms"}])
    lines = pipeline_lines(recipe, "monai")
    assert lines.definitions == "from monai import transforms as mt"
    assert lines.entries == [
        'mt.RandGaussianNoised(keys="image", std=0.1, sample_std=True, prob=0.5),',
        "# Step 2 (jpeg) is left out: there is no such transform for MONAI.",
    ]
    assert "class Paint" in pipeline_lines(recipe, "torchvision").definitions


def test_all_code_is_tidy(tmp_path):
    codes = [export_code(recipe, target) for recipe in RECIPES.values() for target in TARGETS]
    codes += [export_overlaps_code(target, overlap_threshold=0.3) for target in ("python", "tensorflow")]
    for number, code in enumerate(code for code in codes if code.language == "python"):
        (tmp_path / f"code{number}.py").write_text(code.text, encoding="utf-8")
    for command in (["check", "--select", "E,F,W"], ["format", "--diff"]):
        ran = subprocess.run(
            [sys.executable, "-m", "ruff", *command, "--isolated", tmp_path], capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stdout[:3000]


@pytest.mark.parametrize("target", sorted(TARGETS.keys() - {"ultralytics"}))
def test_names_stay_data(target):
    name = "\"\"\"'''\\\nimport os # {x} \u2028.jpg"
    recipe = Recipe(steps=[CROP, {"op": "paste", "regions": [{"source": name}]}, {"op": "nms"}])
    tree = ast.parse(export_code(recipe, target, sample_name=name).text)
    assert "os" not in [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    assert target != "python" or name in [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]


@pytest.mark.parametrize(("target", "left_out"), [("dali", "distorted_crop"), ("tensorflow", "grid_mask")])
def test_a_step_that_cannot_be_expressed_is_named(target, left_out, tmp_path):
    ran = augscope("export", recipe_file(tmp_path, CROP, GRID), "--to", target)
    assert (ran.status, left_out in ran.out, left_out in ran.err, "incomplete" in ran.err) == (0, True, True, True)
