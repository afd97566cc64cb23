"""The output is in the form that each trainer expects."""

import json

import cv2
import numpy as np
import pytest
import tifffile
import yaml

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from tests.batch.datasets import TURNED, split_dataset
from tests.batch.test_safety import tree
from tests.batch.test_splits import sources
from tests.commands import augscope, recipe_file
from tests.formats.making import HEIGHT, WIDTH, YOLO_ROW, coco, faults, folder, nifti, noise, square, written

FLIP = Recipe(steps=[{"op": "flip", "p": 1}])


def described(out):
    return yaml.safe_load((out / "data.yaml").read_text())


def test_held_out_images_are_unchanged_and_in_no_training_image(tmp_path):
    files = {f"{at}.png": noise(at) for at in range(10)} | {f"{at}.txt": YOLO_ROW for at in range(10)}
    command = "apply", recipe_file(tmp_path, {"op": "mosaic"}), folder(tmp_path / "set", files), tmp_path / "out"
    assert augscope(*command, "--format", "yolo", "--draws", 5, "--val-share", 0.3).status == 0
    assert described(tmp_path / "out").items() >= {"train": "images/train", "val": "images/val"}.items()
    held_out = tree(tmp_path / "out/images/val")
    assert len(held_out) == 3 and held_out.items() <= tree(tmp_path / "set").items()
    training = [entry for entry in sources(tmp_path / "out") if entry["split"] == "train"]
    assert len(training) == 35 and not any(held_out.keys() & entry["weights"].keys() for entry in training)


@pytest.mark.parametrize(("words", "said"), [(["0.2"], "has a val split"), (["20"], "below 1"), (["0"], "above 0")])
def test_a_share_that_cannot_be_held_out_is_refused(words, said, tmp_path):
    root = split_dataset(tmp_path / "set", "detect").root
    ran = augscope("apply", recipe_file(tmp_path), root, tmp_path / "out", "--val-share", *words)
    assert (ran.status, said in ran.err, (tmp_path / "out").exists()) == (2, True, False)


REGIONS = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3, "ignore": 4}


@pytest.mark.parametrize("val_share", [None, 0.3])
def test_nnunet_keeps_its_regions_and_all_draws_of_a_case_share_a_fold(val_share, tmp_path):
    description = {"channel_names": {"0": "T1"}, "labels": REGIONS, "regions_class_order": [1, 2, 3]}
    voxels = np.arange(4 * 6 * 8, dtype=np.int16).reshape(4, 6, 8)
    files = {f"imagesTr/c{at}_0000.nii.gz": nifti(voxels + at) for at in range(7)}
    files |= {f"labelsTr/c{at}.nii.gz": nifti((voxels % 4).astype(np.uint8)) for at in range(7)}
    dataset, out = load_dataset(folder(tmp_path / "set", files | {"dataset.json": description})), tmp_path / "out"
    assert apply_recipe(FLIP, dataset, out, draws=3, val_share=val_share).failures == []
    document = json.loads((out / "dataset.json").read_text())
    assert (list(document["labels"].items()), document["regions_class_order"]) == (list(REGIONS.items()), [1, 2, 3])
    folds = json.loads((out / "splits_final.json").read_text())
    assert len(folds) == (1 if val_share else 5)
    source_of = {entry["file"]: entry["source"] for entry in sources(out)}
    for fold in folds:
        assert sorted(fold["train"] + fold["val"]) == sorted(document["dataset"])
        train, val = ({source_of[document["dataset"][case]["images"][0]] for case in fold[key]} for key in fold)
        assert val and not train & val


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.txt": YOLO_ROW, "classes.txt": "cat\ndog"}, {1: "cat", 2: "dog"}),
        ({"x.json": coco("a.png", category=(0, "cat"))}, {1: "cat"}),
        ({"x.json": coco("a.png")}, {7: "cat"}),
    ],
)
def test_no_coco_category_is_torchvisions_background(files, expected, tmp_path):
    apply_recipe(FLIP, load_dataset(folder(tmp_path / "set", {"a.png": noise(0)} | files)), tmp_path / "out")
    document = json.loads((tmp_path / "out/annotations.json").read_text())
    assert {each["id"]: each["name"] for each in document["categories"]} == expected
    assert expected[document["annotations"][0]["category_id"]] == "cat"


BANDS = {
    "png": lambda pixels: pixels,
    "pages": lambda pixels: written(
        tifffile.imwrite, np.moveaxis(pixels, -1, 0), photometric="minisblack", metadata={"axes": "CYX"}
    ),
    "colour": lambda pixels: written(tifffile.imwrite, pixels, photometric="rgb"),
    "samples": lambda pixels: written(tifffile.imwrite, pixels, photometric="minisblack", planarconfig="contig"),
}


@pytest.mark.parametrize("val", BANDS)
@pytest.mark.parametrize("train", BANDS)
def test_four_bands_come_back_in_one_order_from_every_split(train, val, tmp_path):
    files = {"data.yaml": "names: [cat]\nchannels: 4"}
    for split, storage, width in (("train", train, WIDTH), ("val", val, WIDTH + 1)):
        pixels = np.full((HEIGHT, width, 4), (20, 70, 130, 200), np.uint8)
        files[f"images/{split}/a.{'png' if storage == 'png' else 'tif'}"] = BANDS[storage](pixels)
        files[f"labels/{split}/a.txt"] = YOLO_ROW
    apply_recipe(FLIP, load_dataset(folder(tmp_path / "set", files)), tmp_path / "out", format="yolo")
    expected = [130, 70, 20, 200] if train in ("png", "colour") else [20, 70, 130, 200]
    for split in ("train", "val"):
        (path,) = (tmp_path / "out/images" / split).iterdir()
        assert np.dstack(cv2.imreadmulti(str(path), flags=cv2.IMREAD_UNCHANGED)[1])[0, 0].tolist() == expected
    assert [sample.image[0, 0].tolist() for sample in load_dataset(tmp_path / "out")] == [[20, 70, 130, 200]] * 2


def striped(mask, label):
    mask[:4] = label
    return mask


@pytest.mark.parametrize(
    ("masks", "more", "names", "values"),
    [
        ([square(255), square(255)], {}, ["0", "255"], [[0, 1], [0, 1]]),
        ([striped(square(1), 255), square(7)], {}, ["0", "1", "7"], [[0, 1, 255], [0, 2]]),
        (
            [square(5), square(9)],
            {"masks/_classes.csv": "5,road\n9,car"},
            ["background", "road", "car"],
            [[0, 1], [0, 2]],
        ),
        ([square()[..., None] * np.uint8([200, 0, 30])] * 2, {}, ["0", "#c8001e"], [[0, 1], [0, 1]]),
    ],
    ids=["binary", "ignore", "named", "colours"],
)
def test_a_semantic_set_is_numbered_from_0_with_255_ignored(masks, more, names, values, tmp_path):
    files = {"images/a.png": noise(1), "images/b.png": noise(2), "masks/a.png": masks[0], "masks/b.png": masks[1]}
    out = tmp_path / "out"
    assert apply_recipe(FLIP, load_dataset(folder(tmp_path / "set", files | more)), out, format="yolo").failures == []
    expected = {"names": dict(enumerate(names)), "task": "semantic", "masks_dir": "masks", "val": None}
    assert described(out).items() >= expected.items()
    written_masks = [cv2.imread(str(out / f"masks/{stem}.png"), cv2.IMREAD_UNCHANGED) for stem in "ab"]
    assert [np.unique(mask).tolist() for mask in written_masks] == values
    assert (written_masks[0][30, 80], (out / "labels").exists(), faults(load_dataset(out))) == (1, False, [])


def test_the_task_segment_writes_a_rotated_box_as_its_four_corners(tmp_path):
    apply_recipe(Recipe(), split_dataset(tmp_path / "set", "obb"), tmp_path / "out", format="yolo", task="segment")
    for split in ("train", "val"):
        row = np.loadtxt(tmp_path / f"out/labels/{split}/a.txt")[0]
        np.testing.assert_allclose(row[1:].reshape(4, 2) * (WIDTH, HEIGHT), TURNED, atol=1e-3)


@pytest.mark.parametrize(
    ("names", "expected"),
    [(["LF_paw", "nose", "RF_paw"], [2, 1, 0]), (["lwrist", "rwrist", "neck"], [1, 0, 2]), (["a", "b", "c"], None)],
)
def test_data_yaml_pairs_every_sided_keypoint(names, expected, tmp_path):
    document = coco("a.png", keypoints=[12, 30, 2] * 3)
    document["categories"][0]["keypoints"] = names
    dataset = load_dataset(folder(tmp_path / "set", {"a.png": noise(0), "x.json": document}))
    apply_recipe(Recipe(), dataset, tmp_path / "out", format="yolo")
    assert described(tmp_path / "out").get("flip_idx") == expected


CLASSES = {f"{name}/{at}.png": noise(10 * len(name) + at) for name in ("cat", "horse") for at in range(4)}


def test_classes_of_whole_images_are_written_as_folders_with_a_share_of_each_held_out(tmp_path):
    dataset, out = load_dataset(folder(tmp_path / "set", CLASSES)), tmp_path / "out"
    assert apply_recipe(Recipe(steps=[{"op": "cutmix"}]), dataset, out, draws=4, val_share=0.25) == (26, 0, [])
    output = load_dataset(out)
    assert sorted(name.split("/")[1] for name in output.names if name.startswith("val/")) == ["cat", "horse"]
    for entry in sources(out):
        shares = dict.fromkeys(entry["classes"], 0)
        for name, weight in entry["weights"].items():
            shares[name.partition("/")[0]] += weight
        assert entry["classes"] == pytest.approx(shares)
        (label,) = output.image_labels[output.positions[entry["file"]]]
        assert output.classes[label] == max(shares, key=shares.get)


def test_a_split_that_lacks_a_class_folder_is_named(tmp_path):
    files = {f"{name}/a.png": noise(at) for at, name in enumerate(["train/cat", "train/dog", "val/dog"])}
    said = []
    apply_recipe(Recipe(steps=[]), load_dataset(folder(tmp_path / "set", files)), tmp_path / "out", notify=said.append)
    assert any("val has no image of cat" in str(each) for each in said)


@pytest.mark.parametrize(("first", "folders"), [("../up", {"_._up", "dog"}), ("cat|dog", None)])
def test_any_class_name_stays_inside_and_several_classes_are_listed(first, folders, tmp_path):
    rows = [{"file_name": "a.png", "labels": first.split("|")}, {"file_name": "b.png", "labels": ["dog"]}]
    files = {"a.png": noise(1), "b.png": noise(2), "metadata.jsonl": "\n".join(map(json.dumps, rows))}
    apply_recipe(FLIP, load_dataset(folder(tmp_path / "set", files)), tmp_path / "out")
    assert {path.name for path in (tmp_path / "out/train").iterdir()} == (folders or files.keys())
    if not folders:
        assert list(map(json.loads, (tmp_path / "out/train/metadata.jsonl").read_text().splitlines())) == rows
