"""`augscope apply` hides no fault, and teaches none."""

import json

import pytest
import yaml

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from tests.batch.test_safety import tree
from tests.commands import augscope, recipe_file
from tests.formats.making import (
    BOX,
    PIXELS,
    YOLO_ROW,
    coco,
    encoded,
    faults,
    folder,
    labelled,
    noise,
    rotated_jpeg,
    square,
    voc,
)

FAULTY = YOLO_ROW * 2 + "0 .95 .5 .3 .5\n0 .5 .5 -.2 .5\n0 .5 .5 0 .5\n80 .5 .5 .2 .25\n"
KINDS = ["box_duplicate", "box_empty", "box_flipped", "box_outside", "unknown_class"]


def yolo_set(root, train=YOLO_ROW, val=YOLO_ROW):
    files = {"images/train/a.png": noise(1), "images/val/b.png": noise(2), "classes.txt": "cat"}
    return folder(root, files | {"labels/train/a.txt": train, "labels/val/b.txt": val})


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
def test_a_copied_split_keeps_every_label_and_every_fault(label_format, tmp_path):
    root = yolo_set(tmp_path / "set", val=FAULTY)
    ran = augscope("apply", recipe_file(tmp_path), root, tmp_path / "out", "--format", label_format)
    assert (ran.status, ran.err.count("Copied with its fault")) == (0, 5)
    output = load_dataset(tmp_path / "out")
    boxes = [[box[1:] for box in labelled(each)["images/val/b.png"]] for each in (output, load_dataset(root))]
    assert boxes[0] == boxes[1]
    assert list(output.classes.values()) == ["cat"]
    assert sorted(each.kind for each in faults(output)) == KINDS


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
def test_each_training_label_that_is_dropped_or_altered_is_named(label_format, tmp_path):
    command = "apply", recipe_file(tmp_path), yolo_set(tmp_path / "set", train=FAULTY), tmp_path / "out"
    for _ in range(2):  # A run that has nothing left to write still says so.
        ran = augscope(*command, "--format", label_format)
        assert ran.status == 1
        assert [line for line in range(1, 7) if f"labels/train/a.txt, line {line}." in ran.err] == [2, 3, 4, 5, 6]
    expected = [("cat", *BOX), ("cat", 80, 20, 100, 60), ("cat", 40, 20, 60, 60)]
    assert labelled(load_dataset(tmp_path / "out"))["images/train/a.png"] == expected


def test_an_unknown_class_takes_no_named_class_s_number(tmp_path):
    document = coco("b.png") | {"categories": [{"id": 3, "name": "cat"}, {"id": 7, "name": "dog"}]}
    document["annotations"].append({"id": 2, "image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9]})
    dataset = load_dataset(folder(tmp_path / "set", {"val/b.png": PIXELS, "val/x.json": document}))
    apply_recipe(Recipe(), dataset, tmp_path / "out", format="yolo")
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"] == {0: "cat", 1: "dog"}
    assert [row[0] for row in (tmp_path / "out/labels/val/b.txt").read_text().splitlines()] == ["1", "2"]


@pytest.mark.parametrize(
    "files",
    [
        {"b.jpg": rotated_jpeg(noise(2)), "b.xml": voc("b.jpg")},
        {"b.png": noise(2), "b.xml": voc("b.png", size=(160, 200))},
        {"b.png": noise(2), "b.txt": "0 20 40 20 40"},
    ],
    ids=["before the rotation", "another size", "wrong convention"],
)
def test_an_image_whose_labels_all_lie_elsewhere_is_left_out(files, tmp_path):
    root = folder(tmp_path / "set", {"a.png": noise(1), "a.xml": voc("a.png")} | files)
    ran = augscope("apply", recipe_file(tmp_path, {"op": "mosaic"}), root, tmp_path / "out")
    assert (ran.status, "The image is left out" in ran.err) == (1, True)
    assert "b." not in (tmp_path / "out/sources.jsonl").read_text()


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
def test_the_images_of_a_label_file_that_cannot_be_read_are_no_backgrounds(label_format, tmp_path):
    files = {"train/a.png": noise(1), "val/b.png": noise(2), "val/x.json": coco("b.png")}
    root = folder(tmp_path / "set", files | {"train/x.json": json.dumps(coco("a.png"))[:-9]})
    ran = augscope("apply", recipe_file(tmp_path), root, tmp_path / "out", "--format", label_format)
    assert (ran.status, "train/x.json" in ran.err, list(tree(tmp_path / "out/images"))) == (1, True, ["val/b.png"])
    ran = augscope("apply", recipe_file(tmp_path), root / "train", tmp_path / "flat", "--format", label_format)
    assert (ran.status, "x.json" in ran.err, (tmp_path / "flat").exists()) == (2, True, False)


@pytest.mark.parametrize("label_format", ["coco", "yolo"])
def test_an_image_that_no_label_file_mentions_is_not_trained_on(label_format, tmp_path):
    files = {f"{stem}.png": noise(at) for at, stem in enumerate("abc")} | {"x.json": coco("a.png", "c.png")}
    command = "apply", recipe_file(tmp_path, {"op": "mosaic"}), folder(tmp_path / "set", files), tmp_path / "out"
    ran = augscope(*command, "--format", label_format, "--draws", 4)
    assert (ran.status, "b.png. They are left out" in ran.err) == (0, True)
    assert "b.png" not in (tmp_path / "out/sources.jsonl").read_text()


@pytest.mark.parametrize("words", [[], ["--split", "train"]])
def test_a_training_copy_of_a_scored_image_is_left_out_and_is_no_partner(words, tmp_path):
    files = {"train/a.png": noise(1), "train/b.bmp": encoded(noise(2), "BMP"), "train/c.png": noise(3)}
    nearly = noise(3)
    nearly[1, 1] += 1
    files |= {"train/d.png": nearly, "val/e.png": noise(2), "test/f.png": noise(3)}
    command = "apply", recipe_file(tmp_path, {"op": "mosaic"}), folder(tmp_path / "set", files), tmp_path / "out"
    ran = augscope(*command, "--draws", 3, *words)
    assert ran.status == 1
    assert (
        "train/b.bmp: It is identical to val/e.png" in ran.err and "train/c.png: It is identical to test/f" in ran.err
    )
    entries = map(json.loads, (tmp_path / "out/sources.jsonl").read_text().splitlines())
    used = {name for entry in entries if entry["split"] == "train" for name in entry["weights"]}
    assert used == {"train/a.png", "train/d.png"}


def test_an_image_whose_only_row_cannot_be_read_is_no_background(tmp_path):
    document = coco("a.png", "b.png")
    document["annotations"][1]["bbox"][2] = "x"
    root = folder(tmp_path / "set", {"a.png": noise(1), "b.png": noise(2), "x.json": document})
    ran = augscope("apply", recipe_file(tmp_path), root, tmp_path / "out")
    assert (ran.status, list(tree(tmp_path / "out/images"))) == (1, ["a.png"])


def test_images_that_an_unreadable_list_may_hold_out_are_not_trained_on(tmp_path):
    files = {"train/a.png": noise(1), "train/b.png": noise(2), "val.txt": "train/b.png".encode("utf-16")}
    ran = augscope("apply", recipe_file(tmp_path), folder(tmp_path / "set", files), tmp_path / "out")
    assert (ran.status, "may be in val. val.txt is not UTF-8" in ran.err) == (2, True)


@pytest.mark.parametrize(("labels", "val"), [(coco("b.png"), ["b.png"]), ("{", [])])
def test_yolo_scores_no_image_of_unknown_objects_as_a_background(labels, val, tmp_path):
    files = {"train/a.png": noise(1), "val/b.png": noise(2), "val/c.png": noise(3)}
    root = folder(tmp_path / "set", files | {"train/x.json": coco("a.png"), "val/annotations.json": labels})
    apply_recipe(Recipe(), load_dataset(root), tmp_path / "out", format="yolo")
    assert list(tree(tmp_path / "out/images/val")) == val
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text())["val"] == ("images/val" if val else None)


def test_a_difficult_object_stays_so(tmp_path):
    labels = voc("a.png", [BOX, [50, 5, 60, 15]]).replace("<name>", "<difficult>1</difficult><name>", 1)
    dataset = load_dataset(folder(tmp_path / "set", {"val/a.png": noise(1), "val/a.xml": labels}))
    apply_recipe(Recipe(), dataset, tmp_path / "out")
    assert load_dataset(tmp_path / "out")[0].boxes.difficult.tolist() == [True, False]


def test_the_shades_of_a_lossy_mask_are_never_taught_and_its_fault_is_named(tmp_path):
    three = square(128)
    three[10:50, 50:90] = 255
    files = {"images/a.png": noise(1), "images/b.png": noise(2)}
    files |= {"masks/a.jpg": encoded(square(255), "JPEG"), "masks/b.jpg": encoded(three, "JPEG")}
    ran = augscope("apply", recipe_file(tmp_path), folder(tmp_path / "set", files), tmp_path / "out")
    assert (ran.status, "masks/a.jpg was saved lossily" in ran.err, "taught as classes" in ran.err) == (1, True, True)
    (sample,) = load_dataset(tmp_path / "out")
    assert (sample.mask == square(255)).all()


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.png": noise(1), "a.txt": YOLO_ROW, "a_mask.png": square(0)}, "a_mask.png is empty"),
        ({"cat/a.png": noise(1), "dog/b.png": noise(1)}, "identical to cat/a.png, which has another class"),
    ],
)
def test_a_fault_that_the_draws_would_not_show_is_named(files, words, tmp_path):
    ran = augscope("apply", recipe_file(tmp_path), folder(tmp_path / "set", files), tmp_path / "out")
    assert (ran.status, words in ran.err) == (1, True)
