"""The metrics of the results' objects equal those of rendered draws, and can be swept for one class."""

import json

import numpy as np
import pytest

from augscope import Boxes, Recipe, Sample, load_dataset
from augscope.core.boxes import area
from augscope.statistics import Axis, Limit, compare, measure, sweep
from augscope.statistics.axes import round_values
from benchmarks.statistics import coco_precision
from tests.commands import augscope, recipe_file
from tests.formats.making import SAMPLE_DATA
from tests.recipe.test_labels_follow import CODED
from tests.recipe.test_shapes_follow import ALONE, MIXING, PAINTED

PHOTOS = SAMPLE_DATA / "photos"
DRAWS = 6
TURN = ALONE[7]
CHAINS = [[step] for step in ALONE[3:-1]] + [[step, TURN, ALONE[5]] for step in [*MIXING, {"op": "mixup", "p": 0.5}]]
CHAINS += [[TURN, ALONE[0], ALONE[3], MIXING[2]]]


@pytest.mark.parametrize("steps", CHAINS, ids=lambda steps: "-".join(step["op"] for step in steps))
@pytest.mark.parametrize(
    "options", [{"min_size": 9}, {"visible_by": "mask", "box_from": "outline", "min_visible": 0.3}]
)
def test_metrics_equal_those_of_rendered_draws(steps, options):
    recipe, samples = Recipe(steps=steps, **options), PAINTED[:5]
    traces = [recipe.trace(sample, draw=draw, dataset=samples) for sample in samples for draw in range(DRAWS)]
    boxes = Boxes.joined([trace.result.boxes for trace in traces])
    sizes, found = np.sqrt(area(boxes.xyxy)), measure(recipe, samples, draws=DRAWS)
    expected = {
        "lost": np.mean([trace.shares == 0 for trace in traces]),
        "visible": np.mean([trace.shares for trace in traces]),
        "objects_per_image": len(boxes) / len(traces),
        "objects_per_image[20]": np.sum(boxes.labels == 20) / len(traces),
        "present[20]": np.mean([20 in trace.result.boxes.labels for trace in traces]),
        "median_size": np.median(sizes),
        "median_size[20]": np.median(sizes[boxes.labels == 20]),
        "median_size_before": np.median([np.sqrt(area(sample.boxes.xyxy)) for sample in samples]),
        "under_32": np.mean(sizes < 32),
    }
    if len(steps) < 4:  # else a sample may come back as its partner's partner
        own = [
            (trace.result.boxes, np.isin(trace.result.boxes.labels, trace.original.boxes.labels)) for trace in traces
        ]
        expected["keypoints_lost"] = 1 - np.mean([(each.keypoints[rows, :, 2] > 0).sum() / 6 for each, rows in own])
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-5)
    if not {"erase", "mixup"} & {step["op"] for step in steps}:
        assert found["padding"] == pytest.approx(
            np.mean([1 - each.result.image[..., 3].mean() for each in traces]), abs=0.01
        )


def test_looseness_is_a_box_over_the_box_of_its_outline():
    diamond = [[40, 20], [60, 40], [40, 60], [20, 40]]
    sample = Sample("a", np.zeros((80, 80, 3), np.uint8), boxes=Boxes.of([[20, 20, 60, 60]], outlines=[[diamond]]))
    found = sweep(Recipe(steps=[{"op": "affine"}], box_from="corners"), [sample], [Axis(0, "degrees", [0, 45, 90])])
    assert found.grid("looseness").value == pytest.approx([1, 4, 1], abs=1e-5)


def test_a_sliver_of_an_outline_does_not_count_as_looseness():
    corner, square = [[0, 0], [80, 0], [0, 80]], [[76, 4], [78, 4], [78, 6], [76, 6]]
    boxes = Boxes.of([[0, 0, 80, 80], [76, 4, 78, 6]], outlines=[[corner], [square]])
    samples = [Sample("a", np.zeros((80, 80, 3), np.uint8), boxes=boxes)]
    assert measure(Recipe(steps=[{"op": "affine", "translate_x": -0.95}]), samples)["looseness"] == pytest.approx(1)


def test_the_share_of_patches_that_contain_each_label():
    recipe = Recipe(steps=[{"op": "foreground_crop", "size": 14, "foreground_share": 0.5}])
    masks = [recipe(sample, draw=draw).mask for sample in CODED[:2] for draw in range(40)]
    found = {part.name: part.estimate.value for part in measure(recipe, CODED[:2], draws=40).by_class("contains")}
    assert found == pytest.approx({name: np.mean([int(name) in mask for mask in masks]) for name in found})
    assert {"11", "23"} <= set(found)


def test_one_class_can_be_limited_and_compared():
    recipe = Recipe(steps=[{"op": "affine", "translate_x": [-0.1, 0.1]}])
    found = sweep(recipe, PAINTED, [Axis(0, "scale", [0.3, 0.5, 1])], draws=4)
    assert found.values_at(found.best("padding", limit=Limit("under_32[10]", 0), maximise=True).point) == (1,)
    change = compare(recipe, found.recipe_at((1,)), PAINTED, draws=4).difference("median_size_before[10]").change
    assert change.value == 0


def test_a_narrow_range_gets_all_its_points():
    kind = Axis(0, "scale").kind(Recipe(steps=[{"op": "affine"}]))
    assert round_values(kind, 0.001, 0.01, 10) == pytest.approx(np.arange(1, 11) / 1000)


def test_ap_of_a_random_recipe_is_the_mean_of_pycocotools_on_each_draw():
    recipe, photos = Recipe(steps=[{"op": "distorted_crop"}, {"op": "nms"}]), load_dataset(PHOTOS)
    each = [coco_precision([recipe(sample, draw=draw) for sample in photos]) for draw in range(3)]
    found = measure(recipe, photos, draws=3)
    assert (found["ap"], found["ap50"]) == pytest.approx(np.mean(each, 0), abs=1e-9)


def test_the_sweep_command_gives_each_settings_statistics(tmp_path):
    path, photos = recipe_file(tmp_path, {"op": "flip"}, {"op": "affine"}), load_dataset(PHOTOS)
    name = photos[0].class_name(photos[0].boxes.labels[0])
    words = "sweep", path, PHOTOS, "--draws", 5, "--vary", "affine.scale=.5,[0.8, 1.2]", "--vary", "min_size=0,20"
    settings = json.loads(augscope(*words, "--json", "--class", name).out)["settings"]
    assert [list(each["values"].values()) for each in settings] == [
        [0.5, 0],
        [0.5, 20],
        [[0.8, 1.2], 0],
        [[0.8, 1.2], 20],
    ]
    last = measure(Recipe(steps=[{"op": "flip"}, {"op": "affine", "scale": [0.8, 1.2]}], min_size=20), photos, draws=5)
    assert (settings[3]["lost"], settings[3]["class"]["median_size"]) == (last["lost"], last[f"median_size[{name}]"])
    printed = augscope(*words, "--class", name, "--metric", "median_size").out.splitlines()
    assert printed[-1].split() == ["[0.8,", "1.2]", "20", f"{last[f'median_size[{name}]']:.1f}"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--vary", "resize.size=9"], "1 (flip), 2 (flip)"),
        (["--vary", "flip.p=0,1"], "1.p or 2.p"),
        (["--vary", "1.axes=vertical"], "axis"),
        (["--vary", "1.p=0.5,2"], "p"),
        (["--vary", "1.p="], "no values"),
        (["--vary", "1.p=0,1", "--class", "persn"], "person"),
        (["--vary", "1.p=0,1", "--metric", "lots"], "lost"),
    ],
)
def test_a_mistake_in_a_sweep_is_named(words, cause, tmp_path):
    ran = augscope("sweep", recipe_file(tmp_path, {"op": "flip"}, {"op": "flip"}), PHOTOS, "--draws", 1, *words)
    assert (ran.status, cause in ran.err) == (2, True)
