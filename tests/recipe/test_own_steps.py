"""The steps that the manual has a user write work wherever the package's own do."""

import re
from pathlib import Path

import numpy as np
import pytest

import augscope
from augscope import Boxes, Recipe, RecipeError, Sample
from augscope.statistics import Axis, measure, sweep
from augscope.steps import STEPS, Step

MANUAL = Path(__file__).parents[2] / "docs/recipes.md"
IMAGE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
SAMPLE = Sample("a", IMAGE, IMAGE[..., 0] % 3, Boxes.of([[0, 0, 9, 9], [20, 12, 50, 20]]))


@pytest.fixture(scope="module")
def written():
    section = MANUAL.read_text().split("## A step of your own")[1].split("\n## ")[0]
    names = {"augscope": augscope, "dataset": [SAMPLE]}
    for code in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(compile(code, str(MANUAL), "exec"), names)
    return names


def test_a_pixel_step_is_drawn_checked_and_swept(written):
    recipe = Recipe(steps=[written["Solarize"](threshold=100)])
    result = recipe(SAMPLE)
    np.testing.assert_array_equal(result.image, np.where(IMAGE > 100, 255 - IMAGE, IMAGE))
    np.testing.assert_array_equal(result.boxes.xyxy, SAMPLE.boxes.xyxy)
    darker, lighter = sweep(recipe, [SAMPLE], [Axis(0, "threshold", (128, 255))], draws=2).points.values()
    assert darker["brightness"] < 0.6 * lighter["brightness"]
    with pytest.raises(RecipeError, match="threshold must be a number from 0 to 255, got 300"):
        written["Solarize"](threshold=300)


def test_labels_and_statistics_follow_a_step_that_moves(written):
    recipe = Recipe(steps=[written["CentreCrop"]()])
    result = recipe(SAMPLE)
    np.testing.assert_array_equal(result.image, IMAGE[10:30, 15:45])
    np.testing.assert_array_equal(result.mask, SAMPLE.mask[10:30, 15:45])
    assert result.boxes.xyxy.tolist() == [[5, 2, 30, 10]]
    assert measure(recipe, [SAMPLE], draws=3)["lost"] == 0.5


def test_a_listed_step_is_read_from_a_file(written, monkeypatch):
    monkeypatch.setitem(STEPS, "centre_crop", written["CentreCrop"])
    recipe = Recipe(steps=[written["CentreCrop"](share=(0.2, 0.9))])
    assert Recipe.from_json(recipe.to_json()) == recipe


def test_a_step_that_does_nothing_is_told_what_it_lacks():
    class Idle(Step):
        pass

    with pytest.raises(RecipeError, match=r"step 1 \(idle\) on a: Idle must define plan"):
        Recipe(steps=[Idle()])(SAMPLE)


@pytest.mark.parametrize("op", STEPS)
@pytest.mark.parametrize("bad", ["text", float("nan"), [3, 2, 1, -1], {"a": []}], ids=str)
def test_a_bad_value_names_its_step_and_field(op, bad):
    for field in STEPS[op].model_fields:
        with pytest.raises(RecipeError, match=rf"^step 2 \({op}\): {field}\b"):
            Recipe(steps=[{"op": "flip"}, {"op": op, field: bad}])
