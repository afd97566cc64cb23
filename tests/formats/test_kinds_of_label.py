"""Relatives of the label cases: other tools' and datasets' ways to write the same kinds of label."""

import json

import numpy as np
import pytest
import tifffile

from tests.formats.making import (
    BOX,
    JPEG,
    MASK,
    PNG,
    YOLO_ROW,
    coco,
    encoded,
    folder,
    nifti,
    noise,
    run_check,
    square,
    voc,
    written,
)
from tests.formats.test_label_cases import assert_reads
from tests.formats.test_labels import CVAT

LEFT, RIGHT = square(255), square(255)[:, ::-1]
TRANSCRIPTS = ["###", "1,000", "50%", "Gate 0.5", ","]
VOXELS = np.arange(336, dtype=np.int16).reshape(6, 7, 8)
SPECKS = (VOXELS % 50 == 0).astype(np.uint8)
DIAMOND = [[20, 8], [50, 32], [40, 40], [10, 16]]
KITTI = "Car 0 0 -1.7 10 20 30 60 -1 -1 -1 -1000 -1000 -1000 -10"


def labelme(*shapes):
    return {"shapes": [dict(zip(("label", "shape_type", "points", "group_id"), s, strict=False)) for s in shapes]}


def labelstudio(*values):
    results = [{"id": at, "original_width": 100, "original_height": 80, "value": v} for at, v in enumerate(values)]
    return [{"data": {"image": "/data/upload/1/0a1b2c3d-a.jpg"}, "annotations": [{"result": results}]}]


# The files beside a.jpg, what is read of it, and the kinds of finding.
OBJECTS = {
    "a lone track id": ({"a.txt": YOLO_ROW[:-1] + " 1"}, {"boxes": [BOX], "detections": 0}, {"guess"}),
    "a tracked rotated box": (
        {"a.txt": "0 .2 .1 .5 .4 .4 .5 .1 .2 .87 3"},
        {"corners": [DIAMOND], "detections": 1},
        {"guess"},
    ),
    "tracked polygons": (
        {"a.txt": "0 .1 .1 .5 .1 .5 .5 .3 .6 .1 .5 1\n0 .6 .1 .9 .1 .9 .5 2"},
        {"boxes": [[10, 8, 50, 48], [60, 8, 90, 40]], "outlines": 2},
        {"guess"},
    ),
    "Label Studio's draft": (
        {"x.json": [labelstudio()[0] | {"drafts": [{"result": [{"value": {"x": 1}}]}]}]},
        {"boxes": []},
        {"not_read"},
    ),
    "a tracked pose": (
        {"a.txt": "0 .3 .5 .4 .5 .2 .4 .91 .3 .5 .2 .4 .6 .77 .88 4"},
        {"keypoints": [[[20, 32, 2], [30, 40, 1], [40, 48, 2]]]},
        {"guess"},
    ),
    "four points that are declared a polygon": (
        {"a.txt": "0 .2 .1 .5 .4 .4 .5 .1 .2", "data.yaml": "task: segment\nnames: [cat]"},
        {"outlines": 1, "corners": [[]]},
        set(),
    ),
    "keypoints without visibilities": (
        {"a.txt": "0 .3 .5 .4 .5 .2 .4 .3 .5", "data.yaml": "kpt_shape: [2, 2]\nnames: [cat]"},
        {"keypoints": [[[20, 32, 2], [30, 40, 2]]]},
        set(),
    ),
    "COCO's keypoints beside its instances": (
        {"instances.json": coco("a.jpg"), "person_keypoints.json": coco("a.jpg", keypoints=[12, 22, 2, 0, 0, 0])},
        {"boxes": [BOX], "keypoints": [[[12, 22, 2], [0, 0, 0]]]},
        set(),
    ),
    "CVAT's grouped polygons": (
        {"x.xml": CVAT.format("".join(f'<polygon label="a" points="{x},1;9,1;9,9" group_id="1"/>' for x in (1, 29)))},
        {"boxes": [[1, 1, 29, 9]], "outlines": 1},
        set(),
    ),
    "LabelMe's grouped point": (
        {"a.json": labelme(("cat", "rectangle", [BOX[:2], BOX[2:]], 1), ("nose", "point", [[15, 25]], 1))},
        {"labels": ["cat"], "keypoints": [[[15, 25, 2]]]},
        set(),
    ),
    "Label Studio's box with no class, and a keypoint": (
        {"x.json": labelstudio({"x": 10, "y": 25, "width": 20, "height": 50}, {"x": 20, "y": 50, "width": 1})},
        {"boxes": [BOX], "labels": ["object"], "keypoints": [[[20, 40, 2]]]},
        {"no_class", "guess"},
    ),
    "Label Studio's box, turned about its corner": (
        {"x.json": labelstudio({"x": 30, "y": 25, "width": 40, "height": 25, "rotation": 90, "labels": ["cat"]})},
        {"corners": [[[30, 20], [30, 60], [10, 60], [10, 20]]]},
        set(),
    ),
    "VIA": (
        {
            "via_region_data.json": {
                "a.jpg123": {
                    "filename": "a.jpg",
                    "regions": {
                        "0": {
                            "shape_attributes": {"name": "rect", "x": 10, "y": 20, "width": 20, "height": 40},
                            "region_attributes": {"class": "cat"},
                        }
                    },
                }
            }
        },
        {"boxes": [BOX], "labels": ["cat"]},
        set(),
    ),
    "ICDAR": (
        {"gt_a.txt": "\ufeff20,8,50,32,40,40,10,16,Exit\n1,1,9,1,9,5,1,5,2015"},
        {"labels": ["Exit", "2015"]},
        set(),
    ),
    "ICDAR, with text that looks like more fields": (
        {"gt_a.txt": "".join(f"{x},1,{x + 5},1,{x + 5},5,{x},5,{text}\n" for x, text in enumerate(TRANSCRIPTS))},
        {"labels": TRANSCRIPTS[1:]},
        {"crowd_region"},
    ),
    "YOLO, with an angle where corners belong": (
        {"a.txt": f"{YOLO_ROW.strip()} 0.7", "data.yaml": "names: [ship]\ntask: obb"},
        {"labels": ["ship"]},
        {"guess"},
    ),
    "named boxes, with detections": (
        {"ground-truth/a.txt": "big cat 10 20 30 60", "detection-results/a.txt": "big cat 0.9 10 20 31 60"},
        {"boxes": [BOX], "labels": ["big cat"], "detections": 1},
        {"guess"},
    ),
}
# The files, and what is read of each sample.
TREES = {
    "a class of photographs that is called mask": (
        {
            f"{kind}/{name}/1.{suffix}": each
            for kind, suffix, each in (("images", "png", PNG), ("labels", "txt", YOLO_ROW))
            for name in ("mask", "bare")
        },
        {f"images/{name}/1.png": {"boxes": [BOX], "mask_pixels": []} for name in ("mask", "bare")},
    ),
    "the same, with labels beside the photographs": (
        {
            f"{name}/1.{suffix}": each
            for suffix, each in (("jpg", JPEG), ("txt", YOLO_ROW))
            for name in ("masks", "helmets")
        },
        {f"{name}/1.jpg": {"boxes": [BOX], "mask_pixels": []} for name in ("masks", "helmets")},
    ),
    "mask in an image's own name": (
        {
            f"{kind}/{name}.png": each
            for kind, each in (("images", PNG), ("masks", MASK))
            for name in ("mask_7", "no_mask")
        },
        {name: {"mask_pixels": [800]} for name in ("images/mask_7.png", "images/no_mask.png")},
    ),
    "a folder for each lung": (
        {"CXR_png/M_1.png": PNG, "ManualMask/leftMask/M_1.png": LEFT, "ManualMask/rightMask/M_1.png": RIGHT},
        {"CXR_png/M_1.png": {"mask_pixels": [800, 800], "mask_classes": {"1": "leftMask", "2": "rightMask"}}},
    ),
    "a file for each kind of lesion": (
        {"Images/D_01.jpg": JPEG, "Groundtruths/Spots/D_01_MA.png": LEFT, "Groundtruths/Blood/D_01_HE.png": RIGHT},
        {"Images/D_01.jpg": {"mask_pixels": [800, 800]}},
    ),
    "a folder of classes for each image": (
        {"images/a.jpg": JPEG, "images/b.jpg": JPEG, "masks/a/road.png": LEFT, "masks/a/car.png": RIGHT}
        | {"masks/b/road.png": LEFT},
        {"images/a.jpg": {"mask_classes": {"1": "car", "2": "road"}}, "images/b.jpg": {"mask_classes": {"2": "road"}}},
    ),
    "a folder of objects for each image": (
        {"images/0.jpg": JPEG, "images/1.jpg": JPEG, "masks/0/0.png": LEFT, "masks/0/1.png": RIGHT}
        | {"masks/1/0.png": LEFT},
        {"images/0.jpg": {"mask_pixels": [800, 800]}, "images/1.jpg": {"mask_pixels": [800]}},
    ),
    "a test split with only its field of view": (
        {"training/images/21.png": PNG, "training/1st_manual/21.png": LEFT, "training/mask/21.png": LEFT | RIGHT}
        | {"test/images/01.png": noise(1), "test/mask/01.png": LEFT | RIGHT},
        {"training/images/21.png": {"mask_pixels": [800]}, "test/images/01.png": {"mask_pixels": []}},
    ),
    "one corrected mask in another folder": (
        {f"{kind}/{n}.png": each for kind, each in (("images", PNG), ("masks", MASK)) for n in "1234"}
        | {"labels/1.png": LEFT | RIGHT},
        {f"images/{n}.png": {"mask_pixels": [1600 if n == "1" else 800]} for n in "1234"},
    ),
    "bands that a flat mask tells from slices": (
        {
            "images/a.npy": written(np.save, np.zeros((80, 100, 6), "f4")),
            "images/b.tif": written(tifffile.imwrite, np.zeros((13, 80, 100), "u2")),
            "masks/a.png": MASK,
            "masks/b.png": MASK,
        },
        {"images/a.npy": {"shape": [80, 100, 6]}, "images/b.tif": {"shape": [80, 100, 13], "mask_pixels": [800]}},
    ),
    "two observers": (
        {"Image_01L.jpg": JPEG, "Image_01L_1stHO.png": LEFT, "Image_01L_2ndHO.png": LEFT | RIGHT},
        {"Image_01L.jpg": {"mask_pixels": [800]}},
    ),
    "KITTI's roads": (
        {f"image_2/um_{n}.png": PNG for n in "12"} | {f"gt_image_2/um_road_{n}.png": MASK for n in "12"},
        {f"image_2/um_{n}.png": {"mask_pixels": [800]} for n in "12"},
    ),
    "KITTI's tracks": (
        {"image_02/0000/000000.png": PNG, "image_02/0001/000000.png": PNG, "label_02/0001.txt": f"0 4 {KITTI}"},
        {"image_02/0000/000000.png": {"boxes": []}, "image_02/0001/000000.png": {"boxes": [BOX], "labels": ["Car"]}},
    ),
    "CVAT's video": (
        {f"images/frame_00000{n}.PNG": PNG for n in "01"}
        | {
            "annotations.xml": '<annotations><track label="car"><box frame="0" xtl="10" ytl="20" xbr="30" ybr="60"/>'
            '<box frame="1" outside="1" xtl="10" ytl="20" xbr="30" ybr="60"/></track></annotations>'
        },
        {"images/frame_000000.PNG": {"boxes": [BOX]}, "images/frame_000001.PNG": {"boxes": []}},
    ),
    "a volume with channels and class names": (
        {
            "imagesTr/B_1.nii.gz": nifti(np.stack([VOXELS] * 4, -1)),
            "labelsTr/B_1.nii.gz": nifti(SPECKS),
            "dataset.json": {"modality": dict.fromkeys("0123", "MR"), "labels": {"0": "background", "1": "edema"}},
        },
        {"imagesTr/B_1.nii.gz": {"shape": [6, 7, 8, 4], "spacing": [0.5, 0.7, 3], "mask_classes": {"1": "edema"}}},
    ),
    "nnU-Net's regions": (
        {
            "imagesTr/B_0000.nii.gz": nifti(VOXELS),
            "labelsTr/B.nii.gz": nifti(SPECKS),
            "dataset.json": {"channel_names": {"0": "CT"}, "labels": {"background": 0, "all": [1, 2], "core": 1.0}},
        },
        {"imagesTr/B_0000.nii.gz": {"mask_classes": {"1": "core"}}},
    ),
    "modalities with one mask": (
        {f"B_1/B_1_{name}.nii.gz": nifti(SPECKS if name == "seg" else VOXELS) for name in ("t1", "t2", "seg")},
        {f"B_1/B_1_{name}.nii.gz": {"mask_pixels": [7]} for name in ("t1", "t2")},
    ),
    "a TIFF with a plane for each band": (
        {"a.tif": written(tifffile.imwrite, np.zeros((5, 80, 100), "u2"), planarconfig="separate", photometric=1)},
        {"a.tif": {"shape": [80, 100, 5]}},
    ),
}
# The images of train and val, and the files that say so.
SPLITS = {
    "lists of folders": ("a/images/1.png", "c/images/2.png", {"data.yaml": "path: /x\ntrain: [a/images]\nval: c"}),
    "data.yaml over folders": ("val/1.png", "train/2.png", {"data.yaml": "names: [a]\ntrain: val\nval: train"}),
    "COCO's file names": ("images/1.png", "images/2.png", {"train.json": coco("1.png"), "valid.json": coco("2.png")}),
    "ImageSets": (
        "JPEGImages/1.png",
        "JPEGImages/2.png",
        {f"Annotations/{n}.xml": voc(f"{n}.png") for n in "12"}
        | {f"ImageSets/Main/{name}.txt": text for name, text in (("train", "1"), ("val", "2"), ("trainval", "1\n2"))},
    ),
    "a column": ("1.png", "2.png", {"x.csv": "image,split,x1,y1,x2,y2\n1.png,train,1,2,3,4\n2.png,valid,1,2,3,4"}),
    "folders": ("Training/cats/1.png", "Validation/cats/2.png", {}),
}


def checked(root, files):
    report = json.loads(run_check(folder(root, files), "--json").stdout)
    assert [each["message"] for each in report["findings"] if each["fault"]] == []
    return {sample["name"]: sample for sample in report["samples"]}, {each["kind"] for each in report["findings"]}


@pytest.mark.parametrize("name", OBJECTS)
def test_objects(name, tmp_path):
    files, expected, kinds = OBJECTS[name]
    samples, found = checked(tmp_path, {"a.jpg": JPEG} | files)
    assert found == kinds
    for key, value in expected.items():
        assert_reads(samples["a.jpg"], key, value)


@pytest.mark.parametrize("name", TREES)
def test_trees(name, tmp_path):
    files, expected = TREES[name]
    samples, _ = checked(tmp_path, files)
    assert samples.keys() == expected.keys()
    for sample, values in expected.items():
        for key, value in values.items():
            assert_reads(samples[sample], key, value)


@pytest.mark.parametrize("name", SPLITS)
def test_splits(name, tmp_path):
    train, val, files = SPLITS[name]
    samples, kinds = checked(tmp_path, {train: encoded(noise(1)), val: encoded(noise(2))} | files)
    assert ({name: sample["split"] for name, sample in samples.items()}, kinds) == ({train: "train", val: "val"}, set())
    assert [each["name"] for each in json.loads(run_check(tmp_path, "--split", "val", "--json").stdout)["samples"]] == [
        val
    ]


@pytest.mark.parametrize(
    ("labels", "read"),
    [((1, 255, 255), (255, 255, 255)), ((1, 1, 255), (1, 1, 1)), ((255, 255), (255, 255)), ((1, 2, 255), (1, 2, 255))],
)
def test_binary_masks_of_two_conventions_have_one_class(labels, read, tmp_path):
    files = {f"images/{at}.png": PNG for at in range(len(labels))}
    samples, kinds = checked(tmp_path, files | {f"masks/{at}.png": square(label) for at, label in enumerate(labels)})
    assert tuple(max(map(int, sample["mask_labels"])) for sample in samples.values()) == read
    assert ("mask_values" in kinds) == (read != labels)
