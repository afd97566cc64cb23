"""What can be checked of exported code without the other libraries. tests/peers runs it on them."""

import ast
import subprocess
import sys

import numpy as np
import pytest

from augscope import Recipe
from augscope.export import TARGETS, export_code, export_overlaps_code
from tests.commands import augscope, recipe_file
from tests.export.recipes import CROP, GRID, RECIPES, imported, made_up_sample, run_as_script


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_python_code_runs_and_holds_the_very_recipe(recipe, tmp_path):
    kind = "volume" if recipe is RECIPES["cube"] else "image"
    assert run_as_script(export_code(recipe, "python", kind=kind), tmp_path)["recipe"] == recipe


def test_the_dataset_example_draws_by_epoch(tmp_path):
    samples, recipe = [made_up_sample(seed) for seed in range(3)], RECIPES["mixes"]
    dataset = imported(export_code(recipe, "python"), tmp_path).AugmentedDataset(samples)
    dataset.set_epoch(5)
    np.testing.assert_array_equal(dataset[1]["image"], recipe(samples[1], draw=5, dataset=samples).image)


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
