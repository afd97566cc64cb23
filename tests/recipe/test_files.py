"""Recipe files, their mistakes, and what a draw depends on."""

import pickle

import numpy as np
import pytest

from augscope import Recipe, RecipeError
from augscope.core.dice import Dice
from tests.export.recipes import CROP, GRID, RECIPES, made_up_sample


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_a_recipe_survives_its_file_and_pickling(recipe, tmp_path):
    recipe.save(tmp_path / "r.json")
    assert Recipe.load(tmp_path / "r.json") == recipe == pickle.loads(pickle.dumps(recipe))


def test_a_byte_order_mark_makes_no_difference():
    assert Recipe.from_json(RECIPES["grid"].to_json().encode("utf-8-sig")) == RECIPES["grid"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"version": 2, "steps": []}', "version 2 is newer"),
        ('{"steps": [{"op": "resize"}, {"op": "grid_mask", "ratio": 2}]}', r"step 2 \(grid_mask\): ratio must be"),
        ('{"steps": [{"op": "grid_mask", "tiles": 3}]}', "step 1 .*'tiles'.*did you mean 'tile'"),
        ('{"steps": [{"op": "gridmask"}]}', "step 1: unknown op .*'grid_mask'"),
        ('{"steps": [{"op": "grid_mask", "tile": [9, 3]}]}', "tile must be a pair with the lower end first"),
        ('{"steps": [{"op": "grid_mask", "angle": NaN}]}', "angle must be"),
        ('{"steps": [{"op": "foreground_crop", "value": 1, "threshold": 1}]}', "cannot both"),
        ('{"steps": [{"op": "paste", "regions": [{}, {"shape": [-1, 2]}]}]}', "regions, number 2: shape"),
        ('{"steps": [{"op": "resize", "size": [60000, 60000]}]}', "size must be within the limit"),
        ('{"steps": [%s]}' % ",".join(['{"op": "mosaic"}'] * 9), "images a draw, past the limit"),  # noqa: UP031
        ("[" * 100_000, "nested too deeply"),
        ('{"steps": [', "not valid JSON"),
        ("[]", "not a recipe"),
    ],
    ids=lambda value: value[:40],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(RecipeError, match=message):
        Recipe.from_json(text)


def test_a_mixing_step_asks_for_its_set():
    with pytest.raises(RecipeError, match=r"step 1 \(cutmix\).*dataset="):
        Recipe(steps=[{"op": "cutmix"}])(made_up_sample(0))


def test_a_draw_depends_on_seed_name_and_number_and_not_on_other_steps():
    def window(steps=(CROP,), seed=0, name="a", draw=0):
        trace = Recipe(steps=steps, seed=seed).trace(made_up_sample(0, (600, 800)).but(name=name), draw=draw)
        return trace.stages[-1].choice["begin"], trace.stages[-1].choice["size"]

    assert window() == window() == window(steps=(GRID | {"enabled": False}, CROP))
    assert window() not in (window(seed=1), window(name="b"), window(draw=1))


def test_dice_are_uniform_include_both_ends_and_follow_beta():
    dice = Dice.of(0, "any", "flip", count=60_000)
    assert np.bincount(dice.number("x", (3, 5), integer=True))[3:] / dice.count == pytest.approx([1 / 3] * 3, abs=0.01)
    assert abs(np.corrcoef(dice.uniform("a"), dice.uniform("b"))[0, 1]) < 0.02
    for alpha in (0.2, 1, 8):
        levels = np.linspace(0.05, 0.95, 19)
        expected = np.quantile(np.random.default_rng(0).beta(alpha, alpha, dice.count), levels)
        assert np.quantile(dice.beta("lam", alpha), levels) == pytest.approx(expected, abs=0.03)
