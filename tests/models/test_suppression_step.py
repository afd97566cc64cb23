"""The nms step with fusion, rotated boxes, masks and a threshold for each class."""

import json
import pickle

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from augscope import Boxes, Recipe, RecipeError, Sample, load_dataset
from augscope.export import export_code
from augscope.statistics import measure
from augscope.steps.overlaps import mask_overlaps
from tests.commands import augscope, recipe_file

RISING, FALLING = [[0, 2], [2, 0], [20, 18], [18, 20]], [[0, 18], [18, 0], [20, 2], [2, 20]]


def run(found, **settings):
    sample = Sample("a", np.zeros((40, 40, 3), np.uint8), detections=found, classes={0: "cat", 1: "dog"})
    return Recipe(steps=[{"op": "nms", **settings}]).trace(sample)


@pytest.mark.parametrize(
    ("overlap", "shapes"),
    [("rotated", {"corners": [RISING, FALLING, RISING]}), ("mask", {"outlines": [[RISING], [FALLING], [RISING]]})],
)
def test_crossing_objects_share_a_box_but_not_a_shape(overlap, shapes):
    found = Boxes.of([[0, 0, 20, 20]] * 3, scores=[0.7, 0.8, 0.9], **shapes)
    assert run(found).result.detections.rows.tolist() == [2]
    assert run(found, overlap=overlap).result.detections.rows.tolist() == [2, 1]
    assert run(found, overlap=overlap, score_threshold=0.85).result.detections.rows.tolist() == [2]
    assert run(found.but(labels=np.array([1, 0, 0])), overlap=overlap).result.detections.rows.tolist() == [2, 1, 0]
    assert len(run(found[:0], overlap=overlap).result.detections) == 0
    plain = run(Boxes.of(found.xyxy, scores=found.scores), overlap=overlap)
    assert (len(plain.result.detections), "upright box" in plain.notices[0]) == (1, True)


def test_mask_overlaps_are_those_of_pycocotools():
    rings = np.random.default_rng(0).uniform(0, 40, (12, 5, 2)).round()
    found = Boxes.of(np.hstack([rings.min(1), rings.max(1)]), outlines=[[ring] for ring in rings])
    masks = coco_mask.frPyObjects([ring.ravel().tolist() for ring in rings], 40, 40)
    np.testing.assert_allclose(
        mask_overlaps(found, np.ones(12, bool)), coco_mask.iou(masks, masks, [0] * 12), atol=1e-6
    )


@pytest.mark.parametrize("method", ["hard", "gaussian", "linear", "fuse"])
def test_a_class_threshold_replaces_the_general_one(method):
    boxes = [[at, 0, at + 4, 4] for at in (0, 5, 10, 15, 20)]
    found = Boxes.of(boxes, [0, 0, 1, 1, 2], [0.9, 0.6, 0.4, 0.3, 0.45])
    general = {} if method == "fuse" else {"score_threshold": 0.42}
    result = run(found, method=method, class_thresholds={"cat": 0.6, "1": 0.35}, **general).result
    assert result.detections.rows.tolist() == [0, 4, 2]


def test_an_unknown_class_is_pointed_out():
    assert "cow" in run(Boxes.of(), class_thresholds={"cow": 0.5}).notices[0]


def test_several_files_are_fused_as_several_models(tmp_path):
    for name in "ab":
        (tmp_path / "set").mkdir(exist_ok=True)
        cv2.imwrite(str(tmp_path / "set" / f"{name}.png"), np.zeros((40, 40), np.uint8))
    rows = {"one.json": [("a", 0, 0.75), ("b", 0, 0.8)], "two.json": [("a", 1, 0.25)]}
    for file, own in rows.items():
        entries = [{"image_id": name, "category_id": 0, "bbox": [x, 0, 8, 8], "score": score} for name, x, score in own]
        (tmp_path / file).write_text(json.dumps(entries))
    dataset = load_dataset(tmp_path / "set", detections=[tmp_path / file for file in rows])
    both, alone = (Recipe(steps=[{"op": "nms", "method": "fuse"}])(sample).detections for sample in dataset)
    assert (both.xyxy.tolist(), both.scores.tolist()) == ([[0.25, 0, 8.25, 8]], [0.5])
    assert alone.scores.tolist() == [pytest.approx(0.4)]
    weighted = Recipe(steps=[{"op": "nms", "method": "fuse", "weights": [1, 3]}])(dataset[0]).detections
    assert weighted.xyxy.tolist() == [[0.5, 0, 8.5, 8]]
    flags = [word for file in rows for word in ("--detections", tmp_path / file)]
    ran = augscope("stats", recipe_file(tmp_path, {"op": "nms", "method": "fuse"}), tmp_path / "set", "--json", *flags)
    assert json.loads(ran.out)["detections"] == 2


@pytest.mark.parametrize(
    "settings", [{"method": "fuse", "weights": [2]}, {"overlap": "mask"}, {"class_thresholds": {"cat": 0.5}}]
)
def test_settings_are_stored_whole_and_never_exported_as_something_else(settings):
    recipe = Recipe(steps=[{"op": "nms", **settings}])
    for copy in (Recipe.from_json(recipe.to_json()), pickle.loads(pickle.dumps(recipe))):
        assert (copy, hash(copy)) == (recipe, hash(recipe))
    for target in ("tensorflow", "torchvision"):
        assert recipe.steps[0].own_feature in export_code(recipe, target).text


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "fuse", "overlap": "mask"},
        {"overlap": "rotated", "metric": "ios"},
        {"class_thresholds": [1]},
        {"class_thresholds": {"cat": "high"}},
        {"weights": [0]},
    ],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(RecipeError, match="must be"):
        Recipe(steps=[{"op": "nms", **settings}])


def test_statistics_say_where_the_detections_do_not_suit_the_step():
    sample = Sample("a", np.zeros((40, 40, 3), np.uint8), detections=Boxes.of([[0, 0, 9, 9]]), classes={0: "cat"})
    step = {"op": "nms", "overlap": "mask", "class_thresholds": {"kat": 0.5}}
    notices = " ".join(measure(Recipe(steps=[step]), [sample]).notices)
    assert "have no mask" in notices and "lacks: kat" in notices
