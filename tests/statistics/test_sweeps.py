import numpy as np
import pytest

from augscope import Recipe, RecipeError, load_dataset
from augscope.statistics import Axis, Limit, axes_of, compare, measure, sweep
from tests.export.recipes import CROP, RECIPES, made_up_sample
from tests.formats.making import SAMPLE_DATA

SAMPLES = [made_up_sample(seed, boxes=6) for seed in range(40)]
RECIPE = Recipe(steps=[CROP | {"area_range": [0.1, 1]}])
LOW_END = Axis(0, "area_range.low", [0.1, 0.4, 0.7, 0.95])


def test_each_point_is_what_measuring_its_recipe_gives():
    axes = [Axis(0, "iou_threshold", [0.3, 0.6]), Axis(0, "score_threshold", [0, 0.1, 0.5])]
    photos = load_dataset(SAMPLE_DATA / "photos")
    found = sweep(RECIPES["nms"], photos, axes)
    for point in np.ndindex(2, 3):
        assert found.grid("ap").value[point] == measure(found.recipe_at(point), photos)["ap"]
    assert found.grid("f1").value[found.best("f1").point] == found.grid("f1").value.max()


def test_a_limit_gives_the_boldest_setting_that_keeps_it():
    found = sweep(RECIPE, SAMPLES, [LOW_END])
    lost = found.grid("lost").value
    assert (np.diff(lost) < 0).all()
    assert found.best(limit=Limit("lost", (lost[0] + lost[1]) / 2)).point == (1,)
    impossible = found.best(limit=Limit("lost", -1))
    assert (impossible.point, "closest is Area, low end 0.95" in impossible.verdict) == (None, True)


def test_a_small_set_is_said_to_be_too_small():
    near = Axis(0, "min_object_covered", [0.5, 0.52])
    assert "too small to tell" in sweep(RECIPE, SAMPLES[:3], [near], draws=30).best("visible").verdict
    assert sweep(RECIPE, SAMPLES, [LOW_END]).best("visible").clear


def test_invalid_combinations_are_left_out_and_unknown_fields_are_named():
    found = sweep(RECIPE, SAMPLES[:2], [LOW_END, Axis(0, "area_range.high", [0.5, 1])], draws=5)
    assert np.isnan(found.grid("lost").value).sum() == 2
    with pytest.raises(RecipeError, match="did you mean"):
        sweep(RECIPE, SAMPLES, [Axis(0, "area_rang")])


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_every_axis_on_offer_has_values(recipe):
    assert all(len(axis.values) > 1 and axis.caption(recipe) for axis in axes_of(recipe))


def test_a_comparison_is_paired_on_the_same_seeds():
    assert compare(RECIPE, RECIPE.but(seed=9), SAMPLES).difference("lost").verdict == "the same"
    change = compare(RECIPE, LOW_END.applied(RECIPE, 0.5), SAMPLES).difference("lost")
    assert (change.better, change.change.value) == ("B", pytest.approx(change.b.value - change.a.value))


def test_of_grids_that_keep_a_limit_the_one_that_blanks_most_is_best():
    axes = [Axis(0, "tile", [6, 60]), Axis(0, "ratio", [0.2, 0.5, 0.7])]
    found = sweep(Recipe(steps=[{"op": "grid_mask", "shift_x": [0, 60]}]), SAMPLES[:9], axes, draws=10)
    assert found.values_at(found.best(limit=Limit("lost", 0.05)).point) == (6, 0.7)
