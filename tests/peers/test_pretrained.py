"""A real pretrained detector through `detect`, `stats --model` and `sweep --model`, scored again by pycocotools."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from augscope.interop.user_code import Reference
from tests.commands import augscope, recipe_file

pytestmark = pytest.mark.peers

PHOTOS = Path(__file__).parents[2] / "sample_data" / "photos"
MODEL = f"{Path(__file__).with_name('detr.py')}:find"
NAMES = ("astronaut.jpg", "coffee.jpg", "dogs.jpg", "living_room.jpg")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Four sample photos with the labels of those classes that the model knows. Their ids are not the model's."""
    folder, document = tmp_path_factory.mktemp("photos"), json.loads((PHOTOS / "instances.json").read_text())
    known = set(Reference.parse(MODEL).load().names.values())
    images = [image for image in document["images"] if image["file_name"].endswith(NAMES)]
    categories = [category for category in document["categories"] if category["name"] in known]
    annotations = [
        {key: each[key] for key in ("id", "image_id", "category_id", "bbox", "area", "iscrowd")}
        for each in document["annotations"]
        if each["image_id"] in [image["id"] for image in images]
        and each["category_id"] in [category["id"] for category in categories]
    ]
    for image in images:
        image["file_name"] = Path(image["file_name"]).name
        shutil.copy(PHOTOS / "images" / image["file_name"], folder)
    document = {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    (folder / "instances.json").write_text(json.dumps(document))
    return folder


def coco_scores(data, results):
    """AP and AP50."""
    labels = COCO(data / "instances.json")
    evaluation = COCOeval(labels, labels.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[:2]


def own_results(data, change=lambda image: image):
    """What the model finds when it is called without augscope."""
    find, labels, results = Reference.parse(MODEL).load(), COCO(data / "instances.json"), []
    ids = {category["name"]: number for number, category in labels.cats.items()}
    for number, image in labels.imgs.items():
        (found,) = find(change(cv2.imread(str(data / image["file_name"]))[..., ::-1].copy()))
        for (x1, y1, x2, y2), score, label in zip(
            *(found[key].tolist() for key in ("boxes", "scores", "labels")), strict=True
        ):
            category, box = ids.get(find.names[label], -1), [x1, y1, x2 - x1, y2 - y1]
            results.append({"image_id": number, "category_id": category, "bbox": box, "score": score})
    return results


@pytest.fixture(scope="module")
def expected(data):
    scores = coco_scores(data, own_results(data))
    assert scores[0] > 0.4
    return scores


def test_detect_writes_results_that_score_as_the_models_own(data, expected, tmp_path):
    ran = augscope("detect", MODEL, data, tmp_path / "found.json")
    assert ran.status == 0, ran.err
    np.testing.assert_allclose(coco_scores(data, str(tmp_path / "found.json")), expected, atol=1e-6)


def test_stats_gives_the_ap_of_pycocotools(data, expected, tmp_path):
    ran = augscope("stats", recipe_file(tmp_path), data, "--model", MODEL, "--draws", 1, "--json")
    found = json.loads(ran.out)
    np.testing.assert_allclose([found["ap"], found["ap50"]], expected, atol=1e-6)


def test_a_sweep_of_blur_gives_the_models_own_curve(data, expected, tmp_path):
    recipe = recipe_file(tmp_path, {"op": "blur"})
    ran = augscope("sweep", recipe, data, "--model", MODEL, "--vary", "blur.sigma=0,8", "--draws", 1, "--json")
    sharp, blurred = (row["ap"] for row in json.loads(ran.out)["settings"])
    theirs = coco_scores(data, own_results(data, lambda image: cv2.GaussianBlur(image, (0, 0), 8)))[0]
    assert sharp == pytest.approx(expected[0], abs=1e-6)
    assert blurred == pytest.approx(theirs, abs=0.03) and blurred < sharp - 0.1
