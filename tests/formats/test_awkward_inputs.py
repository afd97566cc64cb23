"""The cases of tests/inputs that concern reading, each against the value in expected.json."""

import json

import numpy as np
import pytest

from augscope.formats import label_counts, load_dataset
from augscope_ops import nms
from tests.formats.making import INPUTS, all_findings, faults, folder

CASES = json.loads((INPUTS / "expected.json").read_text())["cases"]


def cases(kind):
    chosen = [case for case in CASES if case["kind"] == kind]
    return pytest.mark.parametrize("case", chosen, ids=[case["file"] for case in chosen])


@cases("mask")
def test_mask(case, tmp_path):
    files = {"images/a.png": np.zeros(case["shape"], np.uint8), "masks/a.png": (INPUTS / case["file"]).read_bytes()}
    dataset = load_dataset(folder(tmp_path, files))
    (sample,) = dataset
    counts = label_counts(sample.mask)
    if "color_counts" in case:
        names = {"#{:02x}{:02x}{:02x}".format(*map(int, key.split(","))): n for key, n in case["color_counts"].items()}
        assert {sample.mask_classes.get(label, "#000000"): n for label, n in counts.items()} == names
    else:
        assert {str(label): n for label, n in counts.items()} == case["label_counts"]
    assert sample.ignore_label == case.get("ignore_label")
    assert sum(n for label, n in counts.items() if label not in (0, sample.ignore_label)) == case["foreground"]
    assert [(each.kind, each.fault) for each in all_findings(dataset)] == [("ignore_label", False)] * ("notice" in case)


@cases("image")
def test_image(case):
    (sample,) = load_dataset(INPUTS / case["file"])
    assert list(sample.image.squeeze().shape) == case["shape"]
    assert sample.image.dtype == case["dtype"]
    for pixel in case["pixels"]:
        np.testing.assert_allclose(sample.image[pixel["y"], pixel["x"]], pixel["value"], atol=case["atol"], rtol=0)


@cases("boxes")
@pytest.mark.parametrize("way", ["folder", "label file", "named"])
def test_boxes(case, way, tmp_path):
    if way == "folder":
        dataset = load_dataset(
            folder(tmp_path, {case[key]: (INPUTS / case[key]).read_bytes() for key in ("file", "image")})
        )
    elif way == "named":
        dataset = load_dataset(INPUTS / case["image"], labels=INPUTS / case["file"])
    else:
        dataset = load_dataset(INPUTS / case["file"])
    (sample,) = dataset
    boxes = sample.boxes
    assert sample.name == case["image"]
    np.testing.assert_allclose(boxes.xyxy, np.reshape(case["xyxy"], (-1, 4)), atol=case["atol"])
    assert ((boxes.xyxy >= 0) & (boxes.xyxy <= np.tile(sample.bounds[2:], 2))).all()
    assert [sample.classes.get(label, label) for label in boxes.labels] == case["labels"]
    assert faults(dataset) == []
    if case["format"] == "coco":
        patches = [segment.patch() for segment in boxes.segments]
        assert boxes.labels.tolist() == case["category_ids"]
        assert boxes.crowd.tolist() == case["iscrowd"]
        assert [bitmap.sum() for bitmap, _ in patches] == case["mask_areas"]
        assert [list(span) for _, span in patches] == case["mask_xyxy"]
        assert [(sample.mask == label).sum() for label in boxes.labels] == case["mask_areas"]


@cases("nms")
def test_detections(case):
    (sample,) = load_dataset(INPUTS / case["file"])
    found = sample.detections
    np.testing.assert_allclose(found.xyxy, case["xyxy"], atol=case["atol"])
    np.testing.assert_allclose(found.scores, case["scores"], atol=case["atol"])
    assert found.labels.tolist() == case["labels"]
    assert (found.xyxy[:, 2:] <= sample.bounds[2:]).all()
    for run in case["runs"]:
        labels = found.labels if run["per_class"] else None
        assert nms(found.xyxy, found.scores, iou_threshold=run["iou_threshold"], labels=labels).tolist() == run["keep"]
