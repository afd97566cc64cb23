"""Labels that a detector doubts."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from augscope import load_dataset
from benchmarks import doubts as benchmark
from tests.commands import augscope


def checked(folder, labels, detections, status=0):
    """Rows are x, class and, for a detection, score. A label with a third number is a crowd region that wide."""
    cv2.imwrite(str(folder / "a.png"), np.zeros((30, 400), np.uint8))
    objects = [
        {"id": at, "image_id": 1, "category_id": label, "bbox": [x, 5, *(crowd or [20]), 20], "iscrowd": len(crowd)}
        for at, (x, label, *crowd) in enumerate(labels)
    ]
    classes = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": objects, "categories": classes}
    (folder / "instances.json").write_text(json.dumps(document))
    rows = [{"image_id": 1, "category_id": label, "bbox": [x, 5, 20, 20], "score": s} for x, label, s in detections]
    (folder / "results.json").write_text(json.dumps(rows))
    ran = augscope("check", folder, "--json")
    assert ran.status == status
    return [each for each in json.loads(ran.out)["findings"] if each["kind"].startswith("doubt")]


@pytest.mark.parametrize("scale", [1, 0.3])
def test_each_kind_is_a_notice_and_the_surest_comes_first(tmp_path, scale):
    labels = [(0, 1), (30, 2), (60, 1), (100, 2), (200, 1)]
    seen = [(0, 1, 0.7), (30, 2, 0.7), (60, 2, 0.9), (111, 2, 0.8), (150, 1, 0.95), (151, 1, 0.9), (300, 1, 0.2)]
    found = checked(tmp_path, labels, [(x, label, score * scale) for x, label, score in seen])
    assert [(each["kind"], each["rows"], each["fault"]) for each in found] == [
        ("doubt_missing", [], False),
        ("doubt_class", [2], False),
        ("doubt_place", [3], False),
    ]
    assert "Box 3, cat, looks to the model like dog" in found[1]["message"]


def test_no_doubt_comes_of_duplicates_crowds_second_guesses_or_classes_that_nobody_labels(tmp_path):
    labels = [(0, 1), (50, 2), (100, 1, 90)]
    seen = [(0, 1, 0.9), (2, 1, 0.8), (8, 1, 0.7), (50, 1, 0.8), (50, 2, 0.7), (120, 1, 0.9), (300, 5, 0.9)]
    assert checked(tmp_path, labels, seen) == []


def test_a_file_that_numbers_its_classes_otherwise_is_one_fault_and_casts_no_doubt(tmp_path):
    labels = [(30 * at, 1 + at % 2) for at in range(12)]
    assert checked(tmp_path, labels, [(x, label - 1, 0.9) for x, label in labels], status=1) == []


def test_planted_faults_are_found_about_as_often_as_the_manual_says():
    found = benchmark.measure(load_dataset(Path(__file__).parents[2] / "sample_data/photos"), rounds=20)
    assert min(found["all"]) > 0.5
    assert found["the first half"][0] > 0.8
