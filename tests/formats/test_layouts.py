"""Folders as tools and public sets lay them out."""

import multiprocessing
import pickle
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from augscope.core.errors import DataError
from augscope.formats import load_dataset
from tests.formats.making import (
    BOX,
    JPEG,
    MASK,
    PNG,
    SAMPLE_DATA,
    YOLO_ROW,
    coco,
    faults,
    folder,
    labelled,
    results,
    square,
    voc,
    zipped,
)

DOG_ROW = "1" + YOLO_ROW[1:]
STRAY = {
    "__MACOSX/images/._a.jpg": b"\0\5",
    ".DS_Store": b"\0",
    "Thumbs.db": b"\0",
    "README.txt": "3 classes, 2 splits",
    "labels/todo.txt": "look again",
    "notes.json": {"categories": []},
    "settings.json": "{ // not quite JSON\n}",
    "metrics.csv": "epoch,loss,p,r,map\n1,.5,.1,.2,.3",
    ".ipynb_checkpoints/a-checkpoint.jpg": JPEG,
}
# The images, of which the first shows a cat and the second a dog, and the other files.
TREES = {
    "COCO": (
        ["train2017/1.jpg", "val2017/1.jpg"],
        {
            "annotations/instances_train2017.json": coco("1.jpg"),
            "annotations/instances_val2017.json": coco("1.jpg", category=(8, "dog")),
            "annotations/person_keypoints_val2017.json": coco("1.jpg", category=(1, "person")),
        },
    ),
    "Roboflow COCO with clashing ids": (
        ["train/a.jpg", "valid/a.jpg"],
        {
            "train/_annotations.coco.json": coco("a.jpg"),
            "valid/_annotations.coco.json": coco("a.jpg", category=(7, "dog")),
        },
    ),
    "stale paths": (
        ["day/a.jpg", "night/a.jpg"],
        {"x.json": coco("/mnt/old/day/a.jpg"), "y.json": coco("..\\..\\night\\a.jpg", category=(8, "dog"))},
    ),
    "Ultralytics": (
        ["images/train/a.jpg", "images/val/a.JPEG"],
        {"labels/train/a.txt": YOLO_ROW, "labels/val/a.txt": DOG_ROW, "data.yaml": "path: /old\nnames: [cat, dog]"},
    ),
    "Roboflow YOLO": (
        ["s/train/images/a_jpg.rf.1f.jpg", "s/valid/images/a_jpg.rf.1f.jpg"],
        {
            "s/train/labels/a_jpg.rf.1f.txt": YOLO_ROW,
            "s/valid/labels/a_jpg.rf.1f.txt": DOG_ROW,
            "s/data.yaml": "train: ../train/images\nnc: 2\nnames: ['cat', 'dog']",
        },
    ),
    "Darknet": (
        ["obj_train_data/a b.jpg", "obj_train_data/猫.jpg"],
        {
            "obj_train_data/a b.txt": YOLO_ROW,
            "obj_train_data/猫.txt": DOG_ROW,
            "cfg/obj.names": "cat\ndog",
            "train.txt": "data/obj_train_data/a b.jpg",
        },
    ),
    "two YOLO sets": (
        ["one/a.jpg", "two/a.jpg"],
        {"one/a.txt": YOLO_ROW, "one/classes.txt": "cat", "two/a.txt": YOLO_ROW, "two/classes.txt": "dog"},
    ),
    "VOC": (
        ["VOC2012/JPEGImages/a.jpg", unicodedata.normalize("NFD", "VOC2012/JPEGImages/é.jpg")],
        {
            "VOC2012/Annotations/a.xml": voc(),
            "VOC2012/Annotations/é.xml": voc("a.jpg", name="dog"),
            "VOC2012/ImageSets/Segmentation/cat_val.txt": "a -1\n",
        },
    ),
}


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("in_zip", [False, True])
def test_trees(name, in_zip, tmp_path):
    images, others = TREES[name]
    files = dict.fromkeys(images, JPEG) | others | STRAY
    path = folder(tmp_path, {"set.zip": zipped(files)}) / "set.zip" if in_zip else folder(tmp_path, files)
    dataset = load_dataset(path)
    assert labelled(dataset) == {images[0]: [("cat", *BOX)], images[1]: [("dog", *BOX)]}
    assert {(each.kind, each.fault) for each in dataset.findings} == {("unused_file", False)}
    unused = {"labels/todo.txt", "notes.json", "settings.json", "metrics.csv"}
    unused |= {name for name in others if "person_keypoints" in name or "cat_val" in name}
    assert {each.file for each in dataset.findings} == unused


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("images/{}.png", "labels/{}.png"),
        ("{}/images/a.jpg", "{}/masks/a.png"),
        ("train_images/{}.jpg", "train_masks/{}_mask.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("img_dir/val/{}.jpg", "ann_dir/val/{}.png"),
        ("train/{}.png", "train_labels/{}_L.png"),
        ("leftImg8bit/val/x/x_{}_leftImg8bit.png", "gtFine/val/x/x_{}_gtFine_labelIds.png"),
        ("imagesTr/case_{}_0000.png", "labelsTr/case_{}.png"),
        ("face_masks/{}.jpg", "face_masks/{}_mask.png"),
        ("{}_jpg.rf.1f.jpg", "{}_jpg.rf.1f_mask.png"),
        ("img_{}.png", "mask_{}.png"),
        ("{}/image.png", "{}/mask.png"),
        ("{}/photo of a cat.jpg", "{}/mask.png"),
        ("{}.jpg", "{}.png"),
    ],
)
def test_masks_find_their_images(image, mask, tmp_path):
    numbers = range(1, 12)
    files = {image.format(at): PNG for at in numbers} | {mask.format(at): square(at) for at in numbers}
    dataset = load_dataset(folder(tmp_path, files))
    assert {each.name: each.mask.max() for each in dataset} == {image.format(at): at for at in numbers}
    assert dataset.findings == []


@pytest.mark.parametrize(
    "names",
    [
        ["with_mask/1.jpg", "without_mask/1.jpg"],
        ["images/1.jpg", "images/mask_1.jpg"],
        ["1_l.png", "1_r.png"],
        ["woman_hat.jpg", "woman_mask.jpg"],
        ["face_mask.png"],
        ["a.jpg", "a.png"],
    ],
)
def test_photographs_are_not_taken_for_masks(names, tmp_path):
    dataset = load_dataset(folder(tmp_path, dict.fromkeys(names, PNG)))
    assert list(dataset.names) == names
    assert not dataset.has_masks


def test_class_masks_are_preferred_and_the_rest_reported(tmp_path):
    files = {"JPEGImages/a.jpg": JPEG, "SegmentationObject/a.png": MASK, "SegmentationClass/a.png": square(5)}
    dataset = load_dataset(folder(tmp_path, files))
    assert dataset[0].mask.max() == 5
    assert "SegmentationObject/a.png" in dataset.findings[0].message
    assert load_dataset(tmp_path, masks=tmp_path / "SegmentationObject")[0].mask.max() == 1


def test_a_mask_for_each_object_is_joined(tmp_path):
    files = {"id/images/id.png": PNG, "id/masks/x.png": square(255), "id/masks/y.png": square(255)[:, ::-1]}
    (sample,) = load_dataset(folder(tmp_path, files))
    np.testing.assert_array_equal(sample.mask, square(1) + square(2)[:, ::-1])


def test_labels_do_not_cross_splits(tmp_path):
    files = {"images/train/a.jpg": JPEG, "images/val/b.png": MASK, "labels/val/a.txt": YOLO_ROW, "labels/val/b.txt": ""}
    dataset = load_dataset(folder(tmp_path, files))
    assert not dataset.has_boxes
    assert [each.kind for each in faults(dataset)] == ["labels_without_image"]


def test_a_name_that_fits_two_images_is_reported(tmp_path):
    dataset = load_dataset(folder(tmp_path, {"one/a.jpg": JPEG, "two/a.jpg": JPEG, "x.json": coco("a.jpg")}))
    assert [each.kind for each in faults(dataset)] == ["ambiguous_image"]


def test_each_set_keeps_its_own_detections(tmp_path):
    files = {"one/a.jpg": JPEG, "one/x.json": coco("a.jpg"), "one/r.json": results(1)}
    files |= {"two/b.jpg": JPEG, "two/x.json": coco("b.jpg", category=(7, "dog")), "two/r.json": results(1, 1)}
    dataset = load_dataset(folder(tmp_path, files))
    assert [list(map(each.class_name, each.detections.labels)) for each in dataset] == [["cat"], ["dog", "dog"]]


def test_loose_uploads_pair_up(tmp_path):
    files = {"photo.jpg": JPEG, "mask.png": MASK, "labels.txt": YOLO_ROW, "output.json": results(42)}
    (sample,) = load_dataset(folder(tmp_path, files))
    assert (sample.mask.sum(), len(sample.boxes), len(sample.detections)) == (800, 1, 1)


def test_named_files_pair_whatever_their_names(tmp_path):
    folder(tmp_path, {"x/a.jpg": JPEG, "y/b.png": MASK, "y/c.json": coco("z.jpg"), "y/d.txt": YOLO_ROW})
    named = {"masks": tmp_path / "y/b.png", "labels": tmp_path / "y/c.json", "detections": tmp_path / "y/d.txt"}
    for path in (tmp_path / "x/a.jpg", tmp_path / "x", tmp_path):
        (sample,) = load_dataset(path, **named)
        assert (sample.mask.sum(), sample.boxes.labels.tolist(), sample.detections.labels.tolist()) == (800, [7], [0])


def test_zips_of_images_and_masks_pair_up(tmp_path):
    folder(tmp_path, {"images.zip": zipped({"a.png": PNG}), "masks.zip": zipped({"a.png": MASK}), "a.txt": YOLO_ROW})
    (sample,) = pickle.loads(pickle.dumps(load_dataset(tmp_path)))
    assert (sample.name, sample.mask.sum(), len(sample.boxes)) == ("images/a.png", 800, 1)


def test_a_zip_with_unmarked_utf8_names(tmp_path):
    data = zipped({"XXX.jpg": JPEG, "x.json": coco("猫.jpg")}).replace(b"XXX.jpg", "猫.jpg".encode())
    assert labelled(load_dataset(folder(tmp_path, {"set.zip": data}))) == {"猫.jpg": [("cat", *BOX)]}


def test_labels_alone_get_a_canvas(tmp_path):
    dataset = load_dataset(folder(tmp_path, {"x.json": coco("/old/../a.jpg"), "r.json": results(1)}))
    (sample,) = dataset
    assert (sample.name, sample.image.shape, len(sample.detections)) == ("old/a.jpg", (80, 100, 3), 1)
    assert dataset.image_file(0) is None
    assert faults(dataset) == []


def test_data_yaml_opens_its_folder(tmp_path):
    folder(tmp_path, {"images/a.jpg": JPEG, "labels/a.txt": YOLO_ROW, "data.yaml": "names: [cat]"})
    assert labelled(load_dataset(tmp_path / "data.yaml")) == {"images/a.jpg": [("cat", *BOX)]}


def test_nothing_to_open(tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        load_dataset(tmp_path / "missing")
    with pytest.raises(DataError, match=r"no image and no labels.*boxes\.xlsx is a workbook"):
        load_dataset(folder(tmp_path, {"boxes.xlsx": b"PK"}))


def test_sample_data():
    dataset = load_dataset(SAMPLE_DATA)
    citrus = dataset[dataset.positions["photos/images/citrus.jpg"]]
    assert (len(citrus.boxes), len(citrus.detections), citrus.mask_classes[1]) == (24, 625, "orange")
    assert dataset[dataset.positions["nuclei/images/nuclei.png"]].mask.max() == 183
    brain = dataset[dataset.positions["volume/brain_t1.nii.gz"]]
    assert (brain.kind, np.bincount(brain.mask.ravel()).tolist()) == ("volume", [851533, 138147, 78912])
    assert (len(dataset.box_table().xyxy), len(dataset.box_table(detections=True).xyxy)) == (150, 5934)


def test_box_table_agrees_with_the_samples(tmp_path):
    files = {"a.jpg": JPEG, "a.txt": YOLO_ROW + DOG_ROW, "b.jpg": JPEG, "c.jpg": JPEG, "c.xml": voc("c.jpg")}
    calls = []
    table = load_dataset(folder(tmp_path, files), progress=lambda *call: calls.append(call)).box_table()
    assert (table.sample.tolist(), table.labels.tolist()) == ([0, 0, 2], [0, 1, 2])
    np.testing.assert_allclose(table.xyxy, [BOX] * 3)
    assert (1, 2, "Reading labels") in calls


def test_a_large_set_is_read_without_opening_images_unless_its_sizes_are_wrong(tmp_path, monkeypatch):
    monkeypatch.setattr("augscope.formats.dataset._ALWAYS_CHECKED", 1)
    monkeypatch.setattr("augscope.formats.dataset._SPOT_CHECKS", 1)
    folder(tmp_path, {"a.jpg": JPEG, "b.jpg": b"never opened", "x.json": coco("a.jpg", "b.jpg")})
    dataset = load_dataset(tmp_path)
    assert dataset.read(1, image=False, mask=False).size == (80, 100)
    assert [(each.sample, each.kind) for each in faults(dataset)] == [("b.jpg", "unreadable")]
    folder(tmp_path, {"x.json": coco("a.jpg", "b.jpg", size=(160, 200))})
    assert load_dataset(tmp_path).read(0, image=False, mask=False).size == (80, 100)


def read_all(dataset):
    assert [each.image.max() for _ in range(20) for each in dataset] == list(range(8)) * 20


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_zip_is_shared_by_threads_and_forks(tmp_path):
    dataset = load_dataset(folder(tmp_path, {"set.zip": zipped({f"{at}.png": square(at) for at in range(8)})}))
    read_all(dataset)
    children = [multiprocessing.get_context("fork").Process(target=read_all, args=[dataset]) for _ in range(2)]
    for child in children:
        child.start()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read_all, [dataset] * 3))
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0]
