"""Shapes written = shapes read + shapes reported, in every format.

Each format has ways to write one shape at `x`: some that are read, some that are no objects, and some that are broken.
"""

import csv
import io
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augscope.formats import load_dataset
from tests.formats.making import JPEG, coco, folder


def ring(x):
    return [[x, 20], [x + 8, 20], [x + 8, 60]]


def coco_shapes(x):
    box, outline = [x, 20, 8, 40], [[value for point in ring(x) for value in point]]
    return [
        {"bbox": box},
        {"segmentation": outline},
        {"bbox": box, "segmentation": [[x, 20]]},
        {"bbox": box, "attributes": {"rotation": 30}},
        {"bbox": box, "iscrowd": 1},
        {"bbox": box, "image_id": 99},
        {"bbox": box[:3]},
        {"bbox": [x, "wide", 8, 40]},
        {"caption": "no shape"},
    ]


def cvat_shapes(x):
    box = f'xtl="{x}" ytl="20" xbr="{x + 8}" ybr="60"'
    return [
        f'<box label="a" {box}/>',
        f'<box label="a" {box} rotation="30"/>',
        f'<polygon label="a" points="{x},20;{x + 8},20;{x + 8},60"/>',
        f'<polygon label="background" points="{x},20;{x + 8},20;{x + 8},60"/>',
        f'<ellipse label="a" cx="{x}" cy="40" rx="4" ry="9"/>',
        f'<mask label="a" left="{x}" top="20" width="2" height="2" rle="1, 3"/>',
        '<points label="a" points="15,30"/>',
        f'<polyline label="a" points="{x},20;{x + 8},20"/>',
        f'<cuboid label="a" xtl1="{x}"/>',
        '<tag label="a"/>',
        f'<polygon label="a" points="{x},20"/>',
        f'<box label="a" xtl="{x}"/>',
    ]


def labelme_shapes(x):
    kinds = [("rectangle", ring(x)[::2]), ("polygon", ring(x)), ("circle", ring(x)[:2]), ("point", [[15, 30]])]
    kinds += [("line", ring(x)[:2]), ("linestrip", ring(x)), ("polygon", ring(x)[:2]), ("mask", ring(x)[::2])]
    shapes = [{"label": "a", "shape_type": kind, "points": points} for kind, points in kinds]
    return [*shapes, {"label": "__ignore__", "points": ring(x)}, {"label": "a"}]


def labelstudio_shapes(x):
    box = {"x": x, "y": 20, "width": 8, "height": 40}
    values = [
        box | {"rectanglelabels": ["a"]},
        box,
        box | {"rotation": 30},
        {"points": ring(x), "polygonlabels": ["a"]},
        {"x": x, "y": 40, "radiusX": 4, "radiusY": 9},
        {"x": 15, "y": 30, "width": 1, "keypointlabels": ["a"]},
        {"choices": ["day"]},
        {"rle": [0, 0]},
        box | {"x": None},
    ]
    return [{"id": str(x), "original_width": 100, "original_height": 80, "value": value} for value in values]


def via_shapes(x):
    points = {"all_points_x": [x, x + 8, x + 8], "all_points_y": [20, 20, 60]}
    return [
        {"name": "rect", "x": x, "y": 20, "width": 8, "height": 40},
        {"name": "polygon", **points},
        {"name": "circle", "cx": x, "cy": 40, "r": 4},
        {"name": "ellipse", "cx": x, "cy": 40, "rx": 4, "ry": 9},
        {"name": "point", "cx": 15, "cy": 30},
        {"name": "polyline", **points},
        {"name": "polygon", **points, "all_points_y": [20]},
        {"name": "rect"},
    ]


def voc_shapes(x):
    box = f"<bndbox><xmin>{x}</xmin><ymin>20</ymin><xmax>{x + 8}</xmax><ymax>60</ymax></bndbox>"
    turned = f"<robndbox><cx>{x}</cx><cy>40</cy><w>8</w><h>9</h><angle>0.5</angle></robndbox>"
    contents = [box, turned, box + "<difficult>1</difficult>", box + "<deleted>1</deleted>", "<bndbox/>", ""]
    return [f"<object><name>a</name>{content}</object>" for content in contents]


def rows(*patterns):
    """The shapes of a text format, of which one more is a row that is cut short."""
    patterns = [*patterns, patterns[0][:9].rpartition("{")[0] + "7"]
    return lambda x: [pattern.format(x=x, right=x + 8, share=x / 100) for pattern in patterns]


def coco_file(shapes):
    entries = [{"id": at, "image_id": 1, "category_id": 7} | shape for at, shape in enumerate(shapes)]
    return {"x.json": coco("a.jpg") | {"annotations": entries}}


def via_table(shapes):
    text = io.StringIO()
    cells = [["a.jpg", json.dumps(shape), '{"class": "a"}'] for shape in shapes]
    csv.writer(text).writerows([["filename", "region_shape_attributes", "region_attributes"], *cells])
    return {"x.csv": text.getvalue()}


def lines(name, header=""):
    return lambda shapes: {name: header + "\n".join(shapes)}


KITTI = "0 0 0 {x} 20 {right} 60 1 1 1 1 1 1 0"
FORMATS = {
    "COCO": (coco_shapes, coco_file),
    "CVAT": (
        cvat_shapes,
        lambda shapes: {"x.xml": '<annotations><image name="a.jpg">{}</image></annotations>'.format("\n".join(shapes))},
    ),
    "LabelMe": (labelme_shapes, lambda shapes: {"a.json": {"shapes": shapes}}),
    "Label Studio": (
        labelstudio_shapes,
        lambda shapes: {"x.json": [{"data": {"image": "a.jpg"}, "annotations": [{"result": shapes}]}]},
    ),
    "VIA": (
        via_shapes,
        lambda shapes: {"x.json": {"a": {"filename": "a.jpg", "regions": [{"shape_attributes": s} for s in shapes]}}},
    ),
    "VIA's CSV": (via_shapes, via_table),
    "Create ML": (
        lambda x: [{"label": "a", "coordinates": {"x": x, "y": 40, "width": 8, "height": 9}}, {"label": "a"}],
        lambda shapes: {"x.json": [{"image": "a.jpg", "annotations": shapes}]},
    ),
    "Pascal VOC": (voc_shapes, lambda shapes: {"a.xml": f"<annotation>{''.join(shapes)}</annotation>"}),
    "YOLO": (
        rows("0 {share} .5 .1 .1", "0 {share} .1 .9 .1 .9 .7", "0 {share} .5 .1 .1 3", "0.5 .5 .5 .1 .1"),
        lines("a.txt"),
    ),
    "DOTA": (rows("{x} 20 {right} 22 {right} 60 {x} 58 ship 0", "{x} 20 9 9 9 9 9 no ship"), lines("a.txt", "gsd:1\n")),
    "KITTI": (rows(f"Car {KITTI}", f"DontCare {KITTI}"), lines("a.txt")),
    "KITTI tracking": (rows(f"1 4 Car {KITTI}", f"5 4 Car {KITTI}"), lines("0000.txt")),
    "VisDrone": (rows("{x},20,8,40,1,4,0,0", "{x},20,8,40,0,0,0,0", "{x},20,8,40,1,car,0,0"), lines("a.txt")),
    "MOT": (rows("1,1,{x},20,8,40,1,1,1", "1,2,{x},20,8,40,0,1,1", "5,1,{x},20,8,40,1,1,1"), lines("gt.txt")),
    "named boxes": (rows("cat {x} 20 {right} 60", "big cat {x} 20 {right} 60 difficult"), lines("a.txt")),
    "Keras YOLO": (rows("a.jpg {x},20,{right},60,0", "b.jpg {x},20,{right},60,0", "{x},20"), lines("list.txt")),
    "CSV": (
        rows("a.jpg,{x},20,{right},60", "b.jpg,{x},20,{right},60", ",{x},20,{right},60"),
        lines("x.csv", "image,xmin,ymin,xmax,ymax\n"),
    ),
}


def write(name, kinds):
    shapes, file = FORMATS[name]
    return file([shapes(10 + 6 * at)[kind] for at, kind in enumerate(kinds)])


def write_all(name):
    """Return a file with one shape of each kind."""
    return write(name, range(len(FORMATS[name][0](0))))


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=25)
@given(data=st.data())
def test_every_shape_is_read_or_reported(name, data):
    # The first is sound, since a text file's first rows tell its format.
    kinds = [0, *data.draw(st.lists(st.integers(0, len(FORMATS[name][0](0)) - 1), max_size=12))]
    files = write(name, kinds)
    image = "000001.jpg" if name in ("MOT", "KITTI tracking") else "a.jpg"
    with tempfile.TemporaryDirectory() as root:
        dataset = load_dataset(folder(Path(root), files | {image: JPEG}))
        boxes = dataset[0].boxes
    keypoints = 0 if boxes.keypoints is None else (boxes.keypoints[..., 2] > 0).sum()
    losses = [finding for finding in dataset.findings if finding.left_out]
    assert len(boxes) + keypoints + sum(finding.left_out for finding in losses) == len(kinds)
    for finding in losses:
        assert finding.file in files
        assert finding.file in finding.message
        assert str(finding.left_out) in finding.message


def test_every_file_is_used_or_named(tmp_path):
    unread = {
        "scan.mha": b"ObjectType = Image",
        "other.json": [{"name": "a.jpg", "opinion": "blurred"}],
        "other.xml": "<HRSC_Image/>",
        "list.txt": "things to label again",
        "settings.yaml": "epochs: 3",
        "more.zip": b"PK",
    }
    findings = load_dataset(folder(tmp_path, {"a.jpg": JPEG} | unread)).findings
    assert sorted(finding.file for finding in findings) == sorted(unread)
    assert all(finding.file in finding.message for finding in findings)
