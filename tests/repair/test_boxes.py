"""`augscope fix` mends boxes in each format, and leaves every other byte alone."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask

from augscope import load_dataset
from augscope.repair import fix
from tests.batch.test_safety import tree
from tests.formats.making import (
    BOX,
    JPEG,
    PIXELS,
    SAMPLE_DATA,
    coco,
    folder,
    labelled,
    noise,
    rotated_jpeg,
    square,
    voc,
)

FAULTY = [BOX, [60, 50, 40, 30], [90, 10, 130, 20], [5, 5, 5, 9], BOX, [40, 30, 60, 50]]
MENDED = [BOX, [40, 30, 60, 50], [90, 10, 100, 20]]


def coco_text(boxes):
    document = coco("a.jpg") | {"info": {"by": "猫"}, "annotations": []}
    for x1, y1, x2, y2 in boxes:
        entry = {"id": 1, "image_id": 1, "category_id": 7, "bbox": [x1, y1, x2 - x1, y2 - y1], "worker": "w 1.50"}
        document["annotations"].append(entry | {"area": abs((x2 - x1) * (y2 - y1))})
    return json.dumps(document, indent=3, ensure_ascii=False)


def voc_text(boxes):
    corners = "<xmin> {} </xmin><ymin>{}</ymin><XMAX>{}</XMAX><ymax>{}</ymax>"
    objects = "".join(
        f"\r\n\t<object><name>猫</name><pose>Left</pose><bndbox>{corners.format(*box)}</bndbox></object>"
        for box in boxes
    )
    return f"\ufeff<?xml version='1.0'?>\r\n<annotation verified='yes'><!-- é -->{objects}\r\n</annotation>"


def yolo_text(boxes):
    rows = (((x1 + x2) / 200, (y1 + y2) / 160, (x2 - x1) / 100, (y2 - y1) / 80) for x1, y1, x2, y2 in boxes)
    return "\r\n" + "".join("0\t{:g} {:g}  {:g} {:g} # seen\r\n".format(*row) for row in rows)


def table_text(boxes):
    rows = "".join('a.jpg;"two\nlines; ""x""";{};"{}"; {};{};cat\n'.format(*box) for box in boxes)
    return f"Boxes of May\nImage;Note;XMin;YMin;XMax;YMax;Class\n\n{rows}\n"


def listed_text(boxes):
    rows = "".join(f'a.jpg,"[{x1}, {y1}, {x2 - x1}, {y2 - y1}]",usask\n' for x1, y1, x2, y2 in boxes)
    return f"image,xywh,source\n{rows}"


FORMATS = [
    ("x.json", coco_text),
    ("a.xml", voc_text),
    ("a.txt", yolo_text),
    ("x.csv", table_text),
    ("x.csv", listed_text),
]


@pytest.mark.parametrize(("name", "text"), FORMATS)
def test_a_mended_file_is_what_its_author_would_have_written(name, text, tmp_path):
    others = {"a.jpg": JPEG, ".hidden/notes": b"\xff", "README": b"read me"}
    root = folder(tmp_path / "set", others | {name: text(FAULTY)})
    before = tree(root)
    fixed = fix(root, tmp_path / "out")
    assert tree(tmp_path / "out") == others | {name: text(MENDED).encode()}
    assert tree(root) == before
    kinds = ["box_flipped", "box_outside", "box_empty", "box_duplicate", "box_duplicate"]
    assert [change[:2] for change in fixed.changes] == [(name, kind) for kind in kinds]
    assert fixed.left == []


def test_only_the_kinds_that_are_asked_for_are_mended(tmp_path):
    root = folder(tmp_path / "set", {"a.jpg": JPEG, "a.xml": voc_text(FAULTY)})
    fixed = fix(root, tmp_path / "out", only=["box_empty"])
    assert (tmp_path / "out/a.xml").read_bytes() == voc_text(FAULTY[:3] + FAULTY[4:]).encode()
    assert {each.kind for each in fixed.left} == {"box_flipped", "box_outside", "box_duplicate"}


RODS = coco("a.jpg", "a.jpg", segmentation=[[10, 20, 12, 20, 30, 60]]) | {"images": coco("a.jpg")["images"]}
RODS["annotations"][1] |= {"image_id": 1, "segmentation": [[30, 20, 28, 20, 10, 60]]}


@pytest.mark.parametrize(
    ("files", "left"),
    [
        ({"a.xml": voc(boxes=[BOX, [150, 10, 170, 20]])}, {"box_outside"}),
        ({"a.xml": voc(boxes=[[50, 50, 190, 150]], size=(160, 200))}, {"box_outside", "image_size"}),
        ({"a.txt": "0 .5 .5 .2 .2\n0 20 40 20 40\n"}, {"box_outside"}),
        (
            {"a.json": {"shapes": [{"label": "a", "shape_type": "rectangle", "points": [[9, 9], [140, 20]]}]}},
            {"box_outside"},
        ),
        ({"x.json": RODS}, set()),
    ],
    ids=["wholly outside", "another size", "one row in pixels", "a format that is not written", "crossed objects"],
)
def test_what_has_no_one_right_answer_is_left(files, left, tmp_path):
    root = folder(tmp_path / "set", {"a.jpg": JPEG} | files)
    fixed = fix(root, tmp_path / "out")
    assert (fixed.changes, {each.kind for each in fixed.left}, tree(tmp_path / "out")) == ([], left, tree(root))


def test_a_polygon_is_cut_along_the_edge_and_an_empty_box_goes_around_its_outline(tmp_path):
    files = {"a.jpg": JPEG, "a.txt": "7 .8 .1 1.2 .5 .8 .9\n", "b.jpg": JPEG}
    files["x.json"] = coco("b.jpg", bbox=[0, 0, 0, 0], segmentation=[[10, 20, 30, 20, 30, 60]])
    assert fix(folder(tmp_path / "set", files), tmp_path / "out").left == []
    assert (tmp_path / "out/a.txt").read_text() == "7 0.8 0.1 1 0.3 1 0.7 0.8 0.9\n"
    assert labelled(load_dataset(tmp_path / "out"))["b.jpg"] == [("cat", *BOX)]


def corners(x, y, w, h, size):
    return [x, y, x + w, y + h]


def centres(x, y, w, h, size):
    return [x + w / 2, y + h / 2, w, h]


def shares(*box, size):
    return np.divide(box, size * 2).tolist()


def as_they_are(*box, size):
    return box


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("coco", corners),
        ("coco", centres),
        ("coco", shares),
        ("csv", as_they_are),
        ("voc", as_they_are),
        ("yolo", centres),
        ("yolo", shares),
    ],
)
def test_a_whole_file_in_the_wrong_convention_gets_its_true_boxes(kind, change, tmp_path):
    shutil.copytree(SAMPLE_DATA / "photos/images", tmp_path / "set")
    document = json.loads((SAMPLE_DATA / "photos/instances.json").read_text())
    true, wrong = {}, {}
    for image in document["images"]:
        for entry in (each for each in document["annotations"] if each["image_id"] == image["id"]):
            true.setdefault(image["file_name"], []).append(corners(*entry["bbox"], None))
            entry["bbox"] = change(*entry["bbox"], size=[image["width"], image["height"]])
            wrong.setdefault(image["file_name"], []).append(entry["bbox"])
    rows = [",".join(map(str, [name, *box])) for name, boxes in wrong.items() for box in boxes]
    files = {
        "coco": {"x.json": document},
        "csv": {"x.csv": "\n".join(["image,x1,y1,x2,y2", *rows])},
        "voc": {name[:-3] + "xml": voc(name, boxes, size=None) for name, boxes in wrong.items()},
        "yolo": {name[:-3] + "txt": "".join("0 {} {} {} {}\n".format(*box) for box in wrong[name]) for name in wrong},
    }[kind]
    fixed = fix(folder(tmp_path / "set", files), tmp_path / "out")
    assert {change[:2] for change in fixed.changes} == {(name, "box_convention") for name in files}
    assert {each.kind for each in fixed.left} <= {"image_without_labels"}
    for name, boxes in labelled(load_dataset(tmp_path / "out")).items():
        np.testing.assert_allclose([box[1:] for box in boxes], true.get(name, []), atol=0.01)


def test_a_small_split_is_converted_with_the_large_one_and_not_cut(tmp_path):
    def split(name, boxes):
        document = coco(f"{name}.png")
        document["annotations"] = [dict(document["annotations"][0], id=at, bbox=box) for at, box in enumerate(boxes)]
        return {f"{name}.png": noise(len(boxes)), f"{name}.json": document}

    train = split("train", [[80 - at, 60, 30, 30] for at in range(9)])
    fixed = fix(folder(tmp_path / "set", train | split("val", [[80, 40, 30, 20], [20, 20, 9, 9]])), tmp_path / "out")
    assert {change.kind for change in fixed.changes} == {"box_convention"}
    assert labelled(load_dataset(tmp_path / "out"))["val.png"][0][1:] == (65, 30, 95, 50)


def test_files_in_pixels_are_converted_and_sound_ones_beside_them_are_not(tmp_path):
    files = {f"{stem}.jpg": JPEG for stem in "abc"} | {"data.yaml": "names: [cat]\nkpt_shape: [2, 3]"}
    sound = "0 0.2 0.5 0.2 0.5 0.15 0.5 2 0 0 0\n"
    files |= {"a.txt": sound} | dict.fromkeys(["b.txt", "c.txt"], "0 20 40 20 40 15 40 2 0 0 0\n")
    fixed = fix(folder(tmp_path / "set", files), tmp_path / "out")
    assert [change.file for change in fixed.changes] == ["b.txt", "c.txt"]
    assert set(tree(tmp_path / "out", "*.txt").values()) == {sound.encode()}


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_and_masks_made_before_the_rotation_land_on_their_objects(orientation, tmp_path):
    stored = square()
    stored[20:30, 10:15] = 0
    encoded = coco_mask.encode(np.asfortranarray(stored))
    document = coco("a.jpg", segmentation={"size": [80, 100], "counts": encoded["counts"].decode()})
    document["annotations"][0]["keypoints"] = [12.5, 22.5, 2, 0, 0, 0]
    outlined = {"id": 2, "image_id": 1, "category_id": 7, "bbox": [10, 20, 20, 40]}
    document["annotations"].append(outlined | {"segmentation": [[10, 20, 30, 20, 30, 60, 10, 60]]})
    files = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], rotated_jpeg(PIXELS, orientation))
    files |= {"x.json": document, "b.xml": voc("b.jpg")}
    files |= {f"masks/{stem}.png": stored for stem in "abc"}
    files["x.csv"] = "filename,width,height,class,xmin,ymin,xmax,ymax\nc.jpg,100,80,cat,10,20,30,60\n"
    assert fix(folder(tmp_path / "set", files), tmp_path / "out").left == []

    def upright(pixels):
        image = Image.fromarray(pixels)
        image.getexif()[0x0112] = orientation
        return np.asarray(ImageOps.exif_transpose(image))

    rows, columns = np.nonzero(upright(stored))
    output = list(load_dataset(tmp_path / "out"))
    for sample in output:
        np.testing.assert_array_equal(sample.mask, upright(stored))
        assert sample.boxes.xyxy[-1].tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    boxes, point = output[0].boxes, np.zeros_like(stored)
    point[22, 12] = 1
    assert boxes.keypoints[0].tolist() == [[*(np.argwhere(upright(point))[0, ::-1] + 0.5), 2], [0, 0, 0]]
    np.testing.assert_array_equal(boxes.segments[0].patch()[0], upright(stored[20:60, 10:30]))
    assert boxes.segments[1].patch()[1] == tuple(boxes.xyxy[1])


def test_boxes_that_fit_only_the_upright_image_stay_and_the_size_is_mended(tmp_path):
    files = {"a.jpg": rotated_jpeg(PIXELS), "a.xml": voc(boxes=[[10, 70, 30, 98]])}
    fix(folder(tmp_path / "set", files), tmp_path / "out")
    assert (tmp_path / "out/a.xml").read_text() == voc(boxes=[[10, 70, 30, 98]], size=(100, 80))
