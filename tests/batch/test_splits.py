"""Splits stay apart, and only the training split is augmented."""

import json

import numpy as np
import pytest
import yaml

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe, preview_notices
from tests.batch.datasets import split_dataset
from tests.batch.test_safety import FILES, tree
from tests.commands import augscope, recipe_file
from tests.export.recipes import GRID
from tests.formats.making import JPEG, PIXELS, YOLO_ROW, folder, labelled, rotated_jpeg

MOSAIC = {"op": "mosaic"}


def sources(out):
    return [json.loads(line) for line in (out / "sources.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
def test_train_is_augmented_from_itself_and_the_rest_is_carried_over(label_format, tmp_path):
    dataset, out = split_dataset(tmp_path / "set", "detect"), tmp_path / "out"
    ran = augscope("apply", recipe_file(tmp_path, MOSAIC), dataset.root, out, "--draws", 3, "--format", label_format)
    assert (ran.status, "Carried over unchanged: val (2 images), test (1 image)" in ran.err) == (0, True)
    for entry in sources(out):
        assert {name.partition("/")[0] for name in entry["weights"]} == {entry["split"]}
    assert tree(out / "images/val") == tree(dataset.root / "val")
    assert tree(out / "images/test") == tree(dataset.root / "test")
    output = load_dataset(out)
    assert {split: len(indices) for split, indices in output.members.items()} == {"train": 9, "val": 2, "test": 1}
    assert labelled(output)["images/val/a.png"] == labelled(dataset)["val/a.png"]
    assert output.labelled.tolist() == [split != "test" for split in output.splits]
    if label_format == "yolo":
        assert (
            yaml.safe_load((out / "data.yaml").read_text()).items()
            >= {s: f"images/{s}" for s in output.members}.items()
        )
    else:
        assert [output.image_ids[at] for at in output.members["val"]] == [107, 108]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--augment", "train", "--augment", "val"], {("train", 0), ("val", 0), ("test", None)}),
        (["--augment", "val"], {("train", None), ("val", 0), ("test", None)}),
        (["--split", "val"], {("val", 0)}),
    ],
)
def test_other_splits_are_augmented_when_asked(words, expected, tmp_path):
    dataset = split_dataset(tmp_path / "set", "detect")
    command = "apply", recipe_file(tmp_path, MOSAIC), dataset.root, tmp_path / "out"
    assert augscope(*command, *words).status == 0
    assert {(entry["split"], entry["draw"]) for entry in sources(tmp_path / "out")} == expected
    assert "differs in its splits" in augscope(*command).err


def test_a_split_that_is_not_there_is_refused(tmp_path):
    root = folder(tmp_path / "set", FILES)
    for option in ("--split", "--augment"):
        ran = augscope("apply", recipe_file(tmp_path, GRID), root, tmp_path / "out", option, "val")
        assert (ran.status, "no split" in ran.err, (tmp_path / "out").exists()) == (2, True, False)


def test_a_split_that_is_not_written_cannot_be_augmented(tmp_path):
    root = split_dataset(tmp_path / "set", "detect").root
    ran = augscope("apply", recipe_file(tmp_path, GRID), root, tmp_path / "out", "--split", "train", "--augment", "val")
    assert (ran.status, "only train is to be written" in ran.err) == (2, True)


def test_a_dataset_without_splits_is_written_flat_with_a_word_on_val(tmp_path):
    root = folder(tmp_path / "set", FILES)
    ran = augscope("apply", recipe_file(tmp_path, GRID), root, tmp_path / "out", "--format", "yolo")
    assert "--val-share" in ran.err
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text()).items() >= {"train": "images", "val": None}.items()
    assert sorted(tree(tmp_path / "out", "[!.]*/*")) == sorted(FILES)
    assert list(load_dataset(tmp_path / "out").members) == ["train"]


def test_images_in_no_split_stay_out_of_train_and_val_is_never_train(tmp_path):
    files = {"data.yaml": "train: train.txt\nnames: [cat]", "train.txt": "./images/a.jpg\n"}
    files |= {
        name.format(stem): each
        for stem in "ab"
        for name, each in (("images/{}.jpg", JPEG), ("labels/{}.txt", YOLO_ROW))
    }
    dataset, said = load_dataset(folder(tmp_path / "set", files)), []
    apply_recipe(Recipe(steps=[GRID]), dataset, tmp_path / "out", format="yolo", notify=said.append)
    described = yaml.safe_load((tmp_path / "out/data.yaml").read_text())
    assert (described["train"], described["val"]) == ("images/train", None)
    assert tree(tmp_path / "out/images")["unsplit/b.jpg"] == JPEG
    assert load_dataset(tmp_path / "out").splits == ["train", None]
    assert said == preview_notices(Recipe(steps=[GRID]), dataset, format="yolo")
    assert any("val is empty" in notice for notice in said)


def test_a_lone_val_split_says_how_to_augment_it_and_a_turned_photo_is_carried_upright(tmp_path):
    dataset = load_dataset(
        folder(tmp_path / "set", {"val/images/a.jpg": rotated_jpeg(PIXELS), "val/labels/a.txt": YOLO_ROW})
    )
    said = []
    apply_recipe(Recipe(steps=[GRID]), dataset, tmp_path / "out", notify=said.append)
    assert "--augment val" in said[0]
    output = load_dataset(tmp_path / "out")
    assert (output.header(0).orientation, output.names) == (1, ["images/val/a.png"])
    np.testing.assert_array_equal(output[0].image, dataset[0].image)


def test_suppression_alone_covers_every_split(tmp_path):
    dataset = split_dataset(tmp_path / "set", "detect")
    found = [
        {"image_id": at, "category_id": 3, "bbox": [1, 1, 9, 9], "score": s} for at in (7, 107) for s in (0.5, 0.25)
    ]
    folder(tmp_path, {"found.json": found})
    words = dataset.root, tmp_path / "out", "--detections", tmp_path / "found.json"
    assert augscope("apply", recipe_file(tmp_path, {"op": "nms"}), *words).status == 0
    assert json.loads((tmp_path / "out/detections.json").read_text()) == found[::2]
