"""Exported torchvision code, run on torchvision."""

import numpy as np
import pytest
import torch

from augscope import Boxes, Recipe
from augscope.export import export_code
from tests.export.recipes import RECIPES, imported, made_up_sample, run_as_script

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
