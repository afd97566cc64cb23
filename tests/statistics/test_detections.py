"""Suppression against labels, held to pycocotools."""

import json

import numpy as np
import pytest

from augscope import Boxes, Recipe, load_dataset
from augscope.statistics import judge, measure
from benchmarks.statistics import coco_precision
from tests.commands import augscope, recipe_file
from tests.export.recipes import made_up_sample
from tests.formats.making import SAMPLE_DATA

PHOTOS = SAMPLE_DATA / "photos"


@pytest.mark.parametrize(
    "options",
    [{"score_threshold": 0}, {"iou_threshold": 0.7, "per_class": False}, {"iou_threshold": 1}, {"method": "gaussian"}],
)
def test_the_command_gives_pycocotools_ap(options, tmp_path):
    path, dataset = recipe_file(tmp_path, {"op": "nms", **options}), load_dataset(PHOTOS)
    samples = [Recipe.load(path)(sample) for sample in dataset]
    report = json.loads(augscope("stats", path, PHOTOS, "--json").out)
    assert report["detections"] == sum(len(sample.detections) for sample in samples)
    assert (report["ap"], report["ap50"]) == pytest.approx(coco_precision(samples), abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_ties_crowds_and_long_lists_score_as_in_pycocotools(seed):
    samples = [made_up_sample(10 * seed + at, (30, 30), boxes=at * 3, detections=150 * (at % 4)) for at in range(6)]
    recipe = Recipe(steps=[{"op": "nms", "iou_threshold": 0.95}])
    found = measure(recipe, samples)
    assert (found["ap"], found["ap50"]) == pytest.approx(coco_precision([recipe(each) for each in samples]), abs=1e-9)


def test_a_removed_object_is_told_from_one_that_had_no_candidate():
    corners = np.array([[0, 0, 10, 10], [3, 0, 13, 10], [50, 0, 60, 10], [0, 50, 90, 90]])
    labels = Boxes.of(corners, crowd=[0, 0, 0, 1])
    found = [corners[0], corners[1], [-2, 0, 8, 10], [70, 0, 80, 10], [5, 55, 9, 59]]
    candidates = Boxes.of(found, scores=[0.9, 0.8, 0.7, 0.6, 0.5])
    judged = judge(labels, candidates[[0, 2, 3, 4]], candidates)
    assert judged.detections.tolist() == ["hit", "duplicate", "false_alarm", "ignored"]
    assert judged.objects.tolist() == ["found", "removed", "no_candidate", "crowd"]


FEW = [made_up_sample(seed, (60, 80), boxes=5, detections=20) for seed in range(3)]


@pytest.mark.parametrize(
    "step",
    [
        {"op": "color", "value": 0},
        {"op": "blur", "p": 0.5},
        {"op": "grid_mask"},
        {"op": "erase"},
        {"op": "mixup"},
        {"op": "elastic"},
        {"op": "resize", "size": 8},
        {"op": "affine", "degrees": 30},
    ],
    ids=lambda step: step["op"],
)
@pytest.mark.parametrize("order", [1, -1])
def test_stored_detections_are_not_scored_on_changed_pixels(step, order):
    report = measure(Recipe(steps=[step, {"op": "nms"}][::order]), FEW, draws=4).to_row()
    assert (report["ap"], report["ap50"], "f1" in report, report["detections"] > 0) == (None, None, False, True)
    assert report["findings"][-1]["facts"] == {"step": 1 if order == 1 else 2, "op": step["op"]}
    assert not any("ap" in each for each in report["by_class"].values())


@pytest.mark.parametrize(
    "step",
    [{"op": "flip"}, {"op": "rotate90"}, {"op": "resize", "size": [120, 160]}, {"op": "color", "value": 0, "p": 0}],
    ids=lambda step: step["op"],
)
def test_stored_detections_are_scored_while_their_pixels_are_all_there(step):
    found = measure(Recipe(steps=[step, {"op": "nms"}]), FEW, draws=4)
    assert found["ap"] == pytest.approx(measure(Recipe(steps=[{"op": "nms"}]), FEW)["ap"], abs=0.02)
