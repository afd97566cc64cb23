"""Each fault, planted in a sound set, is found and nothing else is."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from augscope.checks import check_labels, check_pixels
from augscope.formats import load_dataset
from tests.formats.making import (
    BOX,
    JPEG,
    MASK,
    PIXELS,
    SAMPLE_DATA,
    YOLO_ROW,
    all_findings,
    coco,
    encoded,
    faults,
    folder,
    nifti,
    results,
    rotated_jpeg,
    square,
    voc,
    written,
)

DISC = cv2.circle(square(0), (50, 40), 25, 255, -1)
SIDEWAYS = rotated_jpeg(PIXELS)
POSE = {"data.yaml": "kpt_shape: [2, 3]\nnames: [cat]"}
POSED = YOLO_ROW[:-1] + " .2 .4 2 .2 .6 2"
STACK = written(np.save, np.zeros((6, 80, 100), np.uint8))


def through_jpeg(mask):
    return cv2.imdecode(np.frombuffer(encoded(mask, "JPEG"), np.uint8), cv2.IMREAD_UNCHANGED)


PLANTED = [
    ("box_empty", (1,), {"a.xml": voc(boxes=[BOX, [5, 5, 5, 9]])}),
    ("box_flipped", (0,), {"a.xml": voc(boxes=[[30, 20, 10, 60], BOX])}),
    ("box_outside", (1,), {"a.xml": voc(boxes=[BOX, [90, 10, 130, 20]])}),
    ("box_outside", (1,), {"a.txt": YOLO_ROW + "0 1.5 .5 .1 .1"}),
    ("box_duplicate", (2,), {"a.xml": voc(boxes=[BOX, [1, 2, 3, 4], BOX])}),
    ("exif_rotation", (), {"a.jpg": SIDEWAYS, "a.xml": voc()}),
    ("exif_rotation", (0,), {"a.jpg": SIDEWAYS, "a.xml": voc(boxes=[[70, 5, 98, 30]], size=None)}),
    ("image_size", (), {"a.xml": voc(size=(160, 200))}),
    ("mask_size", (), {"a_mask.png": square()[:40]}),
    ("mask_size", (0,), {"x.json": coco("a.jpg", segmentation={"size": [2, 2], "counts": [1, 3]})}),
    ("mask_lossy", (), {"masks/a.jpg": encoded(DISC, "JPEG")}),
    ("mask_lossy", (), {"masks/a.png": through_jpeg(DISC)}),
    ("mask_lossy", (), {"masks/a.png": through_jpeg(np.dstack([DISC, 0 * DISC, 0 * DISC]))}),
    ("mask_lossy", (), {"masks/a.png": np.asarray(Image.fromarray(DISC[::2, ::2]).resize((100, 80), Image.BILINEAR))}),
    ("mask_empty", (), {"a_mask.png": square(0), "a.txt": YOLO_ROW}),
    ("box_mask_mismatch", (0,), {"x.json": coco("a.jpg", segmentation=[[20, 20, 40, 20, 40, 60]])}),
    ("box_mask_mismatch", (0,), {"a_mask.png": MASK, "a.xml": voc(boxes=[[10, 20, 50, 60]])}),
    ("box_mask_mismatch", (1,), {"a_mask.png": MASK, "a.xml": voc(boxes=[BOX, [60, 20, 80, 60]])}),
    ("keypoint_outside", (0,), POSE | {"a.txt": POSED.replace(".6", "1.6")}),
    ("keypoint_outside", (0,), {"x.json": coco("a.jpg", keypoints=[-9, 5, 1])}),
    ("keypoint_visibility", (0,), {"x.json": coco("a.jpg", keypoints=[15, 25, 3])}),
    ("keypoint_count", (), {"x.json": coco("a.jpg", keypoints=[15, 25, 2, 15])}),
    ("keypoint_count", (), POSE | {"a.txt": POSED[:-8]}),
    ("keypoint_count", (), {"a.txt": POSED, "data.yaml": "kpt_shape: [17, 3]\nnames: [cat]"}),
    ("keypoint_count", (), {"a.txt": POSED, "data.yaml": "kpt_shape: [3, 2]\nnames: [cat]"}),
    ("corners_order", (0,), {"a.txt": "10 20 30 20 10 60 30 60 ship 0"}),
    ("box_outside", (1,), {"a.txt": "10 20 30 20 30 60 10 60 ship\n120 8 150 32 140 40 110 16 ship"}),
    ("bad_outline", (), {"x.json": coco("a.jpg", segmentation=[BOX])}),
    ("score_not_finite", (), {"x.json": json.dumps(results(1)).replace("0.5", "NaN")}),
    ("score_not_finite", (), {"x.json": json.dumps(results(1)).replace("0.5", "null")}),
    ("detection_flipped", (), {"a.npz": written(np.savez, boxes=[BOX] * 20 + [BOX[::-1]], scores=[0.5] * 21)}),
    ("image_without_labels", (), {"b.jpg": JPEG, "b.txt": YOLO_ROW}),
    ("image_without_mask", (), {"b.jpg": JPEG, "masks/b.png": MASK}),
    ("unreadable", (), {"a.txt": "a cat", "b.jpg": JPEG, "b.txt": YOLO_ROW}),
    ("unreadable", (), {"a.jpg": JPEG[:-900], "b.jpg": JPEG}),
    ("unreadable", (), {"masks/a.npy": written(np.save, square() / 3)}),
    ("unreadable", (0,), {"x.json": coco("a.jpg", segmentation={"size": [80, 100], "counts": [1, 3]})}),
]


@pytest.mark.parametrize(("kind", "rows", "files"), PLANTED, ids=[case[0] for case in PLANTED])
def test_a_fault_of_one_sample(kind, rows, files, tmp_path):
    (finding,) = faults(load_dataset(folder(tmp_path, {"a.jpg": JPEG} | files)))
    assert (finding.sample, finding.kind, finding.rows) == ("a.jpg", kind, rows)
    assert finding.cause
    if rows or kind.startswith(("keypoint", "bad_")):  # It says where to mend it.
        assert finding.file in files
        assert re.search(rf"{finding.file}.*(line|object|annotation id) \d", finding.message)


@pytest.mark.parametrize(
    ("kind", "named", "files"),
    [
        ("labels_without_image", "b.txt", {"labels/a.txt": YOLO_ROW, "labels/b.txt": YOLO_ROW}),
        ("labels_without_image", "b.jpg", {"x.json": coco("a.jpg", "b.jpg")}),
        ("labels_without_image", "image id 9", {"x.json": coco("a.jpg"), "r.json": results(1, 9)}),
        ("mask_without_image", "masks/b.png", {"masks/a.png": MASK, "masks/b.png": MASK}),
        ("flip_idx", "own inverse", {"a.txt": POSED, "data.yaml": "kpt_shape: [2, 3]\nflip_idx: [1, 1]"}),
        ("class_count", "nc is 3", {"a.txt": YOLO_ROW, "data.yaml": "nc: 3\nnames: [cat]"}),
        ("unknown_class", ": 1", {"a.txt": YOLO_ROW + "1" + YOLO_ROW[1:], "classes.txt": "cat"}),
    ],
)
def test_a_fault_of_the_set(kind, named, files, tmp_path):
    (finding,) = faults(load_dataset(folder(tmp_path, {"images/a.jpg": JPEG} | files)))
    assert (finding.sample, finding.kind) == (None, kind)
    assert named in finding.message


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("mask_empty", {"a_mask.png": square(0)}),
        ("similar_classes", {"a.xml": voc(), "b.jpg": JPEG, "b.xml": voc(name="Cat")}),
        ("image_without_labels", {"a.txt": YOLO_ROW, "later/b.jpg": JPEG}),
        ("unused_file", {"a.txt": YOLO_ROW, "a.xml": voc()}),
        ("unused_file", {"x.csv": "image,where\na.jpg,left"}),
        ("corner_outside", {"a.txt": "8 8 38 32 28 40 -4 16 ship"}),
        ("outline_missing", {"a.txt": YOLO_ROW + "0 .1 .1 .5 .1 .5 .5"}),
        ("image_like_mask", {"task-1-tag-Car-0.png": MASK}),
        ("duplicate_id", {"x.json": coco("a.jpg", "b.jpg", id=4), "b.jpg": JPEG}),
        ("guess", {"a.txt": "", "b.npy": STACK, "b.txt": YOLO_ROW}),
        ("pixels_not_finite", {"b.npy": written(np.save, np.full((5, 5), np.nan))}),
    ],
)
def test_a_mere_notice(kind, files, tmp_path):
    findings = all_findings(load_dataset(folder(tmp_path, {"a.jpg": JPEG} | files)))
    assert [(each.kind, each.fault) for each in findings] == [(kind, False)]


def test_a_mask_left_unrotated_blames_exif_and_the_image_still_opens(tmp_path, caplog):
    dataset = load_dataset(folder(tmp_path, {"a.jpg": SIDEWAYS, "a_mask.png": MASK}))
    assert "EXIF" in faults(dataset)[0].cause
    assert dataset[0].mask is None
    assert "a.jpg is read without its mask" in caplog.text


def test_single_marked_points_are_not_taken_for_noise(tmp_path):
    points = square(0)
    points[::10, ::10] = np.arange(80).reshape(8, 10)
    assert faults(load_dataset(folder(tmp_path, {"a.jpg": JPEG, "a_mask.png": points}))) == []


@pytest.mark.parametrize("name", ["photos", "nuclei", "volume", "clip"])
def test_no_false_alarm_on_the_sample_data(name):
    assert [each for each in all_findings(load_dataset(SAMPLE_DATA / name)) if not each.seen] == []


@pytest.mark.parametrize(
    ("kind", "verdict", "change"),
    [
        ("coco", r"two corners (xyxy) are read as", lambda x, y, w, h, size: [x, y, x + w, y + h]),
        ("coco", "(cxcywh) are read as top", lambda x, y, w, h, size: [x + w / 2, y + h / 2, w, h]),
        ("coco", "normalised coordinates (0 to 1) are read", lambda *box, size: np.divide(box, size * 2).tolist()),
        ("csv", "(xywh) are read as two corners", lambda *box, size: box),
        ("yolo", "pixels are read as normalised", lambda x, y, w, h, size: [x + w / 2, y + h / 2, w, h]),
        ("yolo", "(xywh) are read as centres", lambda *box, size: np.divide(box, size * 2).tolist()),
    ],
)
def test_a_whole_set_in_the_wrong_convention(kind, verdict, change, tmp_path):
    shutil.copytree(SAMPLE_DATA / "photos/images", tmp_path, dirs_exist_ok=True)
    document = json.loads((SAMPLE_DATA / "photos/instances.json").read_text())
    images = {image["id"]: image for image in document["images"]}
    files = {"x.json": document} if kind == "coco" else {}
    for entry in document["annotations"]:
        image = images[entry["image_id"]]
        entry["bbox"] = box = change(*entry["bbox"], size=[image["width"], image["height"]])
        if kind == "csv":
            files["x.csv"] = files.get("x.csv", "image,x1,y1,x2,y2") + "\n{},{},{},{},{}".format(
                image["file_name"], *box
            )
        elif kind == "yolo":
            name = image["file_name"].replace(".jpg", ".txt")
            files[name] = files.get(name, "") + "0 {} {} {} {}\n".format(*box)
    first = check_labels(load_dataset(folder(tmp_path, files)))[0]
    assert first.kind == "box_convention"
    assert verdict in first.message


def test_pixel_checks_cover_chosen_samples_and_stop_when_told(tmp_path):
    dataset = load_dataset(folder(tmp_path, {f"{at}.jpg": JPEG[:-900] for at in range(3)}))
    calls = []
    assert check_labels(dataset) == []
    assert [each.sample for each in check_pixels(dataset, [2, 0])] == ["2.jpg", "0.jpg"]
    findings = check_pixels(dataset, progress=lambda done, total, _: calls.append((done, total)))
    assert next(findings).sample == "0.jpg"
    findings.close()
    assert calls == [(1, 3)]


MIRRORED = np.array([[-0.5, 0, 0, 1.5], [0, 0.7, 0, 0], [0, 0, 3, 0], [0, 0, 0, 1]])


@pytest.mark.parametrize(
    ("affine", "fault", "words"),
    [
        (MIRRORED, True, "The mask is turned here"),
        (np.diag([-0.5, 0.7, 3, 1]), True, "paired here by their indices"),
        (np.diag([1, 1, 3, 1]), True, "its spacing is 1 × 1 × 3 mm, not 0.5 × 0.7 × 3"),
        (np.eye(4), False, "a bare array"),
    ],
)
def test_a_mask_whose_header_has_another_geometry(affine, fault, words, tmp_path):
    voxels = np.ones((4, 8, 6), np.uint8)
    files = {"images/a.nii.gz": nifti(voxels), "masks/a.nii.gz": nifti(voxels, affine)}
    (finding,) = check_pixels(load_dataset(folder(tmp_path, files)))
    assert (finding.kind, finding.fault) == ("mask_geometry", fault)
    assert words in f"{finding.message} {finding.cause}"
