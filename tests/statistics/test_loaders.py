"""A user's loader is counted by what it gives, beside the files that it reads."""

import json

import cv2
import numpy as np
import pytest

from augscope import AugscopeError, Recipe
from augscope.statistics import measure
from tests.commands import augscope
from tests.statistics.making import SQUARES


class Items:
    """A Dataset whose items `make` makes of the squares."""

    def __init__(self, make):
        self.make = make

    def __len__(self):
        return len(SQUARES)

    def __getitem__(self, index):
        return self.make(SQUARES[index])


def detection(relabel=lambda labels: labels, rows=slice(None)):
    """A loader of images of half the size, from 0 to 1 and channels first."""

    def make(sample):
        image = (sample.image[::2, ::2] / 255).astype(np.float32).transpose(2, 0, 1)
        return image, {"boxes": sample.boxes.xyxy[rows] / 2, "labels": relabel(sample.boxes.labels)[rows]}

    return Items(make)


@pytest.mark.parametrize("shift", [0, 1, -1])
def test_sizes_are_those_that_the_model_gets_under_the_datasets_names(shift):
    found = measure(detection(lambda labels: labels + shift), SQUARES, draws=2)
    assert (found.samples, found["median_size[speck]"], found["median_size_before[speck]"]) == (16, 3, 6)
    assert found["median_size[slab]"] == found["median_size_before[slab]"] / 2
    assert found["brightness"] == pytest.approx(found["brightness_before"], abs=0.01)
    assert [each.kind for each in found.findings] == (["loader_classes"] if shift else [])
    assert "lost" not in found.to_dict()


def test_a_class_that_the_loader_loses_leads_the_verdict():
    loader = detection(rows=slice(1, None))
    loader.classes = ["background", "speck", "slab"]
    assert measure(loader, SQUARES).verdict.startswith("The average draw has only 0.00 objects of the class speck")


def test_classes_that_cannot_be_matched_are_not_compared():
    found = measure(detection(np.ones_like), SQUARES, draws=2)
    assert (found.classes("objects_per_image"), found.classes("objects_per_image_before")) == (["1"], [])
    assert (found.harms, found["objects_per_image"], found["objects_per_image_before"]) == ([], 2, 2)
    assert "no class is compared" in repr(found)


def test_masks_and_whole_image_classes_are_counted():
    found = measure(Items(lambda sample: (sample.image[:, 40:], sample.mask[:, 40:])), SQUARES, draws=1)
    assert found["mask_share[slab]"] == pytest.approx(np.mean([each.mask[:, 40:] == 2 for each in SQUARES]), abs=1e-5)
    assert (found["mask_share[speck]"], found["mask_share_before[speck]"] > 0) == (0, True)
    classed = [each.but(image_labels=(1 + (at > 5),)) for at, each in enumerate(SQUARES)]
    mixed = Items(lambda sample: (sample.image, np.array([0, 0.7, 0.3], np.float32)))
    found = measure(mixed, [each.but(boxes=each.boxes[:0], mask=None) for each in classed], draws=1)
    assert (found["target_share[slab]"], found["target_share_before[slab]"]) == pytest.approx((0.3, 0.25), abs=1e-5)


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        (detection(), {"model": lambda image: 1}, "not on a loader's"),
        (detection(), {"indices": [0]}, "takes no indices"),
        (detection(), {"split": "test"}, "no split 'test'"),
        (Recipe(), {"returns": "xywh"}, "no loader"),
    ],
)
def test_what_does_not_apply_is_refused(given, options, cause):
    with pytest.raises(AugscopeError, match=cause):
        measure(given, SQUARES, **options)


CODE = """
from pathlib import Path
import cv2, numpy as np

class Files:
    def __init__(self, root, split, side):
        self.files, self.side = sorted(Path(root, "images", split).iterdir()), side
    def __len__(self):
        return len(self.files)
    def __getitem__(self, index):
        print("loading")
        image = cv2.resize(cv2.imread(str(self.files[index])), (self.side, self.side))
        return image, {"boxes": np.array([[0.5, 0.5, 0.25, 0.25]]) * self.side, "labels": np.array([1])}

def loaders(root):
    return {"train": Files(root, "train", 40), "val": Files(root, "val", 80)}
"""


def test_the_command_runs_one_split_of_a_function_of_root(tmp_path):
    for split, sample in zip(["train", "train", "val"], SQUARES, strict=False):
        for folder in ("images", "labels"):
            (tmp_path / "set" / folder / split).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(tmp_path / "set/images" / split / sample.name), sample.image)
        (tmp_path / "set/labels" / split / sample.name).with_suffix(".txt").write_text("0 0.5 0.5 0.25 0.25\n")
    (tmp_path / "set/classes.txt").write_text("cell\n")
    (tmp_path / "mine.py").write_text(CODE)
    words = "stats", f"{tmp_path}/mine.py:loaders", tmp_path / "set", "--returns", "cxcywh"
    report = json.loads(augscope(*words, "--json", "--report", tmp_path / "r.html").out)
    assert (report["median_size"], report["median_size_before"], report["objects"]) == (10, 40, 2)
    assert (report["findings"][0]["kind"], report["findings"][0]["facts"]["class"]) == ("objects_tiny", "cell")
    assert report["verdict"].split(" (")[0] in (tmp_path / "r.html").read_text()
    assert "median size of 20.0 pixels (40.0 before)" in augscope(*words, "--split", "val", "--draws", 1).out
