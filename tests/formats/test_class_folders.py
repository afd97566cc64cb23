"""Whole images take their classes from their folders, and only where folders are classes."""

import pytest

from augscope.formats import load_dataset
from tests.formats.making import JPEG, MASK, YOLO_ROW, folder, zipped


def classes_of(dataset):
    return [" ".join(dataset.classes[label] for label in labels) for labels in dataset.image_labels]


TREES = {
    "plain": {"cat/1.jpg": "cat", "dog/1.jpg": "dog", "dog/young/2.jpg": "dog"},
    "a folder that holds all": {"pets/images/cat/1.jpg": "cat", "pets/images/dog/1.jpg": "dog"},
    "a folder named like a class holds all": {"cat/cat/1.jpg": "cat", "cat/dog/1.jpg": "dog"},
    "a split that lacks a class": {"train/cat/1.jpg": "cat", "train/dog/2.jpg": "dog", "val/dog/3.jpg": "dog"},
    "a class that only val has": {"train/cat/1.jpg": "cat", "train/dog/2.jpg": "dog", "val/owl/3.jpg": "owl"},
    "an unlabelled test split": {"test/3.jpg": "", "train/cat/1.jpg": "cat", "train/dog/2.jpg": "dog"},
    "splits inside classes": {"cat/train/1.jpg": "cat", "cat/val/2.jpg": "cat", "dog/train/3.jpg": "dog"},
    "doubled split folders": {
        "seg_pred/seg_pred/4.jpg": "",
        "seg_test/seg_test/sea/1.jpg": "sea",
        "seg_train/seg_train/forest/2.jpg": "forest",
        "seg_train/seg_train/sea/3.jpg": "sea",
    },
    "digits": {"0/a.jpg": "0", "1/a.jpg": "1", "10/a.jpg": "10"},
    "classes named like masks": {"mask/1.jpg": "mask", "no_mask/1.jpg": "no_mask"},
    "a class named train": {"bus/1.jpg": "bus", "car/1.jpg": "car", "train/1.jpg": "train"},
    "a class named train in splits": {
        "test/bus/1.jpg": "bus",
        "test/car/1.jpg": "car",
        "test/train/1.jpg": "train",
        "train/bus/2.jpg": "bus",
        "train/car/2.jpg": "car",
        "train/train/2.jpg": "train",
    },
    "a class named valid": {"invalid/1.jpg": "invalid", "valid/1.jpg": "valid"},
    "a class named test tube": {"flask/1.jpg": "flask", "test tube/1.jpg": "test tube"},
    "images at the top too": {"cat/1.jpg": "cat", "cover.jpg": "", "dog/1.jpg": "dog"},
    "splits alone": {"images/train/1.jpg": "", "images/val/2.jpg": "", "more/3.jpg": ""},
    "images in each split": {"train/images/1.jpg": "", "valid/images/2.jpg": ""},
    "one folder": {"cat/1.jpg": "", "cat/2.jpg": ""},
    "batches": {"batch_1/1.jpg": "", "batch_2/1.jpg": ""},
    "days": {"2024-03-01/1.jpg": "", "2024-03-02/1.jpg": ""},
}


@pytest.mark.parametrize("name", TREES)
def test_trees(name, tmp_path):
    dataset = load_dataset(folder(tmp_path, dict.fromkeys(TREES[name], JPEG)))
    assert dict(zip(dataset.names, classes_of(dataset), strict=True)) == TREES[name]


def test_folders_that_data_yaml_names_as_splits_are_no_classes(tmp_path):
    files = dict.fromkeys(["north/cat/1.jpg", "north/dog/2.jpg", "south/cat/3.jpg"], JPEG)
    dataset = load_dataset(folder(tmp_path, files | {"data.yaml": "train: north\nval: south"}))
    assert classes_of(dataset) == ["cat", "dog", "cat"]
    assert dataset.splits == ["train", "train", "val"]


def test_a_class_named_train_is_no_split(tmp_path):
    for name, splits in (("a class named train", [None] * 3), ("a class named train in splits", ["test"] * 3)):
        assert load_dataset(folder(tmp_path / name, dict.fromkeys(TREES[name], JPEG))).splits[:3] == splits


def test_classes_are_numbered_as_image_folder_does_and_reach_the_samples(tmp_path):
    files = dict.fromkeys(["train/owl/1.jpg", "train/Zebra/2.jpg", "val/ant/3.jpg", "val/owl/4.jpg"], JPEG)
    dataset = load_dataset(folder(tmp_path, {"set.zip": zipped(files)}) / "set.zip")
    assert (dataset.classes, dataset.findings) == ({0: "Zebra", 1: "ant", 2: "owl"}, [])
    assert [sample.image_labels for sample in dataset.only("val")] == [(1,), (2,)]


@pytest.mark.parametrize("labels", [{"day/1.txt": YOLO_ROW}, {"day/1_mask.png": MASK}, {"day/1.txt": b"\xff\xfe0\0"}])
def test_folders_are_no_classes_beside_other_labels(labels, tmp_path):
    assert not load_dataset(folder(tmp_path, {"day/1.jpg": JPEG, "night/2.jpg": JPEG} | labels)).has_image_labels


def test_a_table_of_classes_overrules_folders_and_adds_to_boxes(tmp_path):
    files = {"day/1.jpg": JPEG, "night/2.jpg": JPEG, "labels.csv": "file,label\n1.jpg,fern\n2.jpg,ivy"}
    assert classes_of(load_dataset(folder(tmp_path, files))) == ["fern", "ivy"]
    dataset = load_dataset(folder(tmp_path, {"day/1.txt": YOLO_ROW}))
    assert (classes_of(dataset), len(dataset[0].boxes), dataset.unknown_labels) == (["fern", "ivy"], 1, {1})
