"""Statistics equal what rendering the same draws gives, and decode no image."""

import json

import numpy as np
import pytest

from augscope import Boxes, Recipe, Sample
from augscope.core.sample import SampleList
from augscope.recipe import PRESETS
from augscope.statistics import measure
from tests.commands import augscope, recipe_file
from tests.export.recipes import CROP, RECIPES, made_up_sample
from tests.formats.making import JPEG, YOLO_ROW, folder
from tests.recipe.test_labels_follow import CODED, MIXING, UNSCALED

SAMPLES = [made_up_sample(seed, (60 + seed, 80), boxes=seed * 2) for seed in range(4)]
DRAWS = 12
GRID, RESIZE = UNSCALED[3], {"op": "resize", "size": [50, 40]}
SHAPES = {
    "resize, crop, resize, grids": [RESIZE, CROP | {"p": 0.7}, RESIZE | {"p": 0.5}, GRID, GRID],
    "crop, grid, cutmix": [CROP, GRID, {"op": "cutmix", "p": 0.6}],
    "cutmix, resize": [{"op": "cutmix"}, RESIZE],
    "patch, grid": [UNSCALED[1], GRID],
    "grid, crop": [GRID, CROP],
}
ALL = {name: recipe for name, recipe in RECIPES.items() if name not in ("cube", "paste by name") and "nms" not in name}
ALL |= {name: Recipe(steps=steps, min_visible=0.4) for name, steps in SHAPES.items()}


@pytest.mark.parametrize("recipe", ALL.values(), ids=ALL)
def test_metrics_equal_those_of_rendered_draws(recipe):
    found = measure(recipe, SAMPLES, draws=DRAWS)
    traces = [recipe.trace(sample, draw=draw, dataset=SAMPLES) for sample in SAMPLES for draw in range(DRAWS)]
    each = [trace.shares[~trace.original.boxes.crowd] for trace in traces]
    shares = np.concatenate(each)
    expected = {
        "lost": np.mean(shares == 0),
        "whole": np.mean(shares == 1),
        "visible": shares.mean(),
        "dropped": np.mean((shares > 0) & (shares <= recipe.min_visible)),
        "unlabelled": np.mean((shares > 0.25) & (shares <= recipe.min_visible)),
        "empty": np.mean([some.max() <= recipe.min_visible for some in each if len(some)]),
        "fallback": np.mean([trace.fell_back for trace in traces]),
    }
    if "weight" in [metric.key for metric in found.metrics]:
        expected["weight"] = np.mean([trace.result.weights[trace.original.name] for trace in traces])
    for fact in ("area", "aspect", "attempts", "hit", "blanked"):
        steps = [
            at for at in range(len(recipe.steps)) if any(fact in trace.stages[at].outcome.facts for trace in traces)
        ]
        if steps:
            expected[fact] = np.nanmean([trace.stages[steps[0]].outcome.facts.get(fact, np.nan) for trace in traces])
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("steps", [[UNSCALED[0]], [UNSCALED[2], GRID], [MIXING[0], GRID], [MIXING[1], UNSCALED[0]]])
def test_metrics_equal_what_the_rendered_pixels_show(steps):
    recipe = Recipe(steps=steps)
    shares = np.array(
        [
            (recipe(sample, draw=draw, dataset=CODED).image[..., 1] == label).sum() / (sample.mask == label).sum()
            for sample in CODED
            for draw in range(DRAWS)
            for label in sample.boxes.labels
        ]
    )
    found = measure(recipe, CODED, draws=DRAWS)
    assert (found["lost"], found["visible"]) == pytest.approx((np.mean(shares == 0), shares.mean()), abs=1e-5)


def test_the_worst_draws_are_those_very_draws():
    recipe = Recipe(steps=[CROP])
    worst = measure(recipe, SAMPLES, draws=200).worst()
    assert len(worst) > 3
    for one in worst:
        sample = SAMPLES[one.position]
        assert np.mean(recipe.trace(sample, draw=one.draw).shares[~sample.boxes.crowd] == 0) == one.value


def test_the_worst_draws_of_a_class_lose_most_of_that_class():
    recipe = Recipe(steps=[CROP])
    found = measure(recipe, SAMPLES, draws=30)
    assert len(found.classes()) > 1
    for name in found.classes():
        lost = {}
        for position, sample in enumerate(SAMPLES):
            rows = ~sample.boxes.crowd & np.isin(list(map(sample.class_name, sample.boxes.labels)), name)
            for draw in range(30) if rows.any() else ():
                lost[position, draw] = np.mean(recipe.trace(sample, draw=draw).shares[rows] == 0)
        worst = found.worst(name=name)
        assert [one.value for one in worst] == [lost[one.position, one.draw] for one in worst]
        assert worst[0].value == max(lost.values())


@pytest.mark.parametrize("over", ["draws", "pictures"])
def test_all_classes_at_once_give_what_each_gives_alone(over):
    found = measure(Recipe(steps=[CROP, {"op": "nms"}]), SAMPLES, draws=DRAWS)
    assert {"ap", "median_size", "lost", "present"} < {metric.key for metric in found.class_metrics}
    for metric in found.class_metrics:
        together = [part.estimate.to_dict() for part in found.by_class(metric.key, over)]
        alone = [found.estimate(metric.of_class(name).key, over).to_dict() for name in found.classes(metric.key)]
        assert together == alone


def test_the_heat_map_counts_the_windows_over_each_cell():
    sample, recipe, seen = made_up_sample(0, (64, 64)), Recipe(steps=[CROP]), np.zeros((64, 64))
    for draw in range(50):
        x1, y1, x2, y2 = recipe.trace(sample, draw=draw).stages[0].outcome.marks[0].coordinates[0]
        seen[y1:y2, x1:x2] += 1 / 50
    np.testing.assert_allclose(measure(recipe, [sample], draws=50).heat_maps["seen"], seen)


def test_sizes_are_cocos_and_crowds_are_no_objects():
    corners = [[0, 0, 31, 32], [0, 0, 32, 32], [0, 0, 96, 96], [0, 0, 5, 5]]
    sample = Sample(
        "a", np.zeros((99, 99, 3)), boxes=Boxes.of(corners, [1, 1, 2, 2], crowd=[0, 0, 0, 1]), classes={1: "cat"}
    )
    found = measure(Recipe(steps=[CROP]), [sample])
    assert [part[:2] for part in found.by_size()] == [("small", 1), ("medium", 1), ("large", 1)]
    assert [part[:2] for part in found.by_class()] == [("cat", 2), ("2", 1)]


def test_intervals_hold_the_truth_about_95_times_in_100():
    truth = measure(Recipe(steps=[CROP], seed=-1), SAMPLES, draws=200_000)["lost"]
    estimates = [measure(Recipe(steps=[CROP], seed=seed), SAMPLES, draws=64).estimate("lost") for seed in range(300)]
    assert 0.91 < np.mean([each.low <= truth <= each.high for each in estimates]) < 0.99


class WithoutImages(SampleList):
    def read(self, index, *, image=True, mask=True):
        assert not image
        return super().read(index, image=image, mask=mask)


@pytest.mark.parametrize("name", PRESETS)
def test_the_metrics_of_labels_decode_no_image(name):
    found = measure(PRESETS[name], WithoutImages(SAMPLES), draws=2)
    assert (found.samples, 0 <= found["lost"] <= 1) == (4, True)


@pytest.mark.parametrize("step", [CROP, GRID, {"op": "elastic"}, {"op": "mixup"}], ids=lambda step: step["op"])
def test_nothing_decodes_an_image_where_no_step_changes_its_values(step):
    assert "pixels" not in measure(Recipe(steps=[step]), WithoutImages(SAMPLES), draws=2).to_dict()


def test_progress_can_cancel_a_run():
    def stop(done, total):
        if done:
            raise KeyboardInterrupt(done, total)

    with pytest.raises(KeyboardInterrupt) as stopped:
        measure(RECIPES["mixes"], SAMPLES, draws=10**6, progress=stop)
    assert stopped.value.args[0] < stopped.value.args[1] / 100


def test_the_command_reports_and_goes_on_past_a_bad_sample(tmp_path):
    root = folder(tmp_path / "set", {"a.jpg": JPEG, "a.txt": YOLO_ROW, "b.jpg": b"no", "b.txt": YOLO_ROW})
    ran = augscope("stats", recipe_file(tmp_path, CROP), root, "--json")
    assert (ran.status, json.loads(ran.out)["objects"], "b.jpg" in ran.err) == (1, 1, True)
    assert "Small objects lost" in augscope("stats", recipe_file(tmp_path, CROP), root).out
    ran = augscope("stats", recipe_file(tmp_path, {"op": "nms"}), root)
    assert (ran.status, "--detections" in ran.err) == (2, True)
