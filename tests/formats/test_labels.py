"""Label files as tools write them, each saying the same thing: a cat at BOX on a.jpg."""

import pickle
import re

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from augscope.formats import AmbiguousTable, load_dataset
from augscope.formats.labels.segments import Polygons, RunLengths, pack_rings
from tests.formats.making import BOX, JPEG, PNG, YOLO_ROW, coco, faults, folder, labelled, results, square, voc, written

RING = [10, 20, 30, 20, 30, 60, 10, 60]
POINTS = [[10, 20], [30, 20], [30, 60], [10, 60]]
RLE = coco_mask.encode(np.asfortranarray(square()))
PERCENT = {"x": 10, "y": 25, "width": 20, "height": 50, "rotation": 0, "rectanglelabels": ["cat"]}
CVAT = '<annotations><version>1.1</version><image id="0" name="a.jpg" width="100" height="80">{}</image></annotations>'
NAMES = {"classes.txt": "cat\ndog\n"}
CORNERS = "filename,class,xmin,ymin,xmax,ymax\n"

BOXES = {
    "COCO": {"x.json": coco("a.jpg")},
    "COCO with a byte-order mark": {"x.json": b"\xef\xbb\xbf" + repr(coco("a.jpg")).replace("'", '"').encode()},
    "COCO of Roboflow": {"_annotations.coco.json": coco("a.jpg", bbox=[10, 20, "20.00", "40"], segmentation=[])},
    "COCO of Label Studio": {"result.json": coco("/data/upload/3\\0a1b2c3d-a.jpg")},
    "COCO with a link": {"x.json": coco("https://example.org/x/%61.jpg?size=2/3")},
    "YOLO": {"a.txt": YOLO_ROW} | NAMES,
    "YOLO from Windows": {"a.TXT": "\ufeff\r\n0\t0,2\t0,5\t0,2\t0,5 \r\n\r\n", "classes.txt": "\ufeffcat\r\ndog\r\n"},
    "YOLO from NumPy": {"a.txt": "0.000e+00,2.0e-01,5.0e-01,2.0e-01,5.0e-01"} | NAMES,
    "YOLO with names in labels.txt": {"a.jpg.txt": YOLO_ROW, "labels.txt": "0: cat\n1: dog"},
    "YOLO pose": {"a.txt": "0 0.2 0.5 0.2 0.5 .1 .3 2 .2 .4 0"} | NAMES,
    "YOLO pose, declared": {"a.txt": "0 0.2 0.5 0.2 0.5 .1 .3 .2 .4", "data.yaml": "kpt_shape: [2, 2]\nnames: [cat]"},
    "Keras YOLO": {"_annotations.txt": "a.jpg 10,20,30,60,0\n", "_classes.txt": "cat\ndog"},
    "YOLO with old line ends": {"a.txt": YOLO_ROW, "data.yaml": "path: .\rnames: [cat]\r"},
    "VisDrone from a spreadsheet": {"a.txt": "10.0;20.0;20.0;40.0;1.0;1.0;0.0;0.0", "classes.txt": "none\ncat"},
    "VIA from a spreadsheet": {
        "x.csv": "Regions;;\n;;\nFilename; Region_Shape_Attributes ;region_attributes\n \n"
        'a.jpg;{"name":"rect","x":10,"y":20,"width":20,"height":40};{"class":"cat"}\n;;'
    },
    "VOC": {"a.xml": voc("stale.png")},
    "VOC named otherwise": {"7.xml": "\n<?xml version='1.0'?>" + voc("C:\\Users\\x\\A.JPG", size=(0, 0))},
    "VOC with parts": {"a.xml": voc().replace("<bndbox>", "<part><name>paw</name><bndbox/></part><bndbox>")},
    "CVAT": {"annotations.xml": CVAT.format('<box label="cat" xtl="10" ytl="20" xbr="30" ybr="60"/><tag label="x"/>')},
    "CVAT turned": {"x.xml": CVAT.format('<box label="cat" xtl="0" ytl="30" xbr="40" ybr="50" rotation="90"/>')},
    "LabelMe": {"a.json": {"shapes": [{"label": "cat", "points": [[30, 60], [10, 20]], "shape_type": "rectangle"}]}},
    "Label Studio": {"x.json": [{"data": {"image": "/d/a.jpg"}, "annotations": [{"result": [{"value": PERCENT}]}]}]},
    "Label Studio, minimal": {"x.json": [{"image": "/d/a.jpg", "annotation_id": 1, "label": [PERCENT]}]},
    "Create ML": {
        "x.json": [
            {
                "image": "a.jpg",
                "annotations": [{"label": "cat", "coordinates": {"x": 20, "y": 40, "width": 20, "height": 40}}],
            }
        ]
    },
    "TensorFlow CSV": {"x.csv": "width,height," + CORNERS + "100,80,a.jpg,cat,10,20,30,60\n"},
    "RetinaNet CSV": {"x.csv": "images/a.jpg,10,20,30,60,cat\n", "options": {"box_format": "xyxy"}},
    "Open Images": {
        "x.csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
        "a,xclick,/m/01,1,0.1,0.3,0.25,0.75,0",
        "class-descriptions-boxable.csv": "/m/01,cat\n",
    },
    "makesense": {
        "x.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "cat,10,20,20,40,a.jpg,100,80"
    },
    "a listed box": {
        "x.csv": 'image_id,width,height,bbox,label\na,100,80,"[10.0, 20.0, 20.0, 40.0]",cat',
        "options": {"box_format": "xywh"},
    },
    "an unusual id": {"x.csv": "patientId,x,y,width,height,Target\na,10,20,20,40,cat\na,,,,,0"},
    "centres": {"x.csv": "img,x_center,y_center,w,h,class_id\na.jpg,.2,.5,.2,.5,0"} | NAMES,
    "x0 and x1": {"x.tsv": "source\tx0\ty0\tx1\ty1\tname\na.jpg\t10\t20\t30\t60\tcat"},
    "four corners": {"x.csv": "file,x1,y1,x2,y2,x3,y3,x4,y4,label\na.jpg,10,20,30,20,30,60,10,60,cat"},
    "no image column": {"x.csv": "xmin,ymin,xmax,ymax,name\n10,20,30,60,cat"},
    "Excel": {
        "x.csv": "\ufeffsep=;\r\nBoxes, May;;;;;\r\n;;;;;\r\nFile Name;Class; X Min (px);Y Min;X Max;Y Max\r\n"
        "a.jpg ;cat ;10,0;20,00;30;60\r\n;;;;;\r\nTotal;;10;20;30;60\r\n"
    },
    "Excel text": {"boxes.txt": (CORNERS + "a.jpg,cat,10,20,30,60").replace(",", "\t")},
    "npz": {"a.npz": written(np.savez, boxes=[BOX], labels=["cat"])},
}
OUTLINES = {
    "COCO polygon": {"x.json": coco("a.jpg", segmentation=[RING])},
    "COCO polygon alone": {"x.json": coco("a.jpg", bbox=[], segmentation=[list(map(str, RING))])},
    "COCO compressed": {"x.json": coco("a.jpg", bbox=[], segmentation={**RLE, "counts": RLE["counts"].decode()})},
    "COCO counts": {"x.json": coco("a.jpg", segmentation={"size": [80, 100], "counts": [820.0, *[40] * 39, 5620]})},
    "YOLO": {"a.txt": "0 .1 .25 .3 .25 .3 .75 .1 .75"} | NAMES,
    "CVAT": {"x.xml": CVAT.format('<polygon label="cat" points="10,20;30,20;30,60;10,60"/>')},
    "LabelMe": {"a.json": {"shapes": [{"label": "cat", "points": POINTS}], "imagePath": "..\\a.jpg"}},
}


def opened(tmp_path, files, **options):
    files = dict(files)
    options |= files.pop("options", {})
    return load_dataset(folder(tmp_path, {"a.jpg": JPEG} | files), **options)


@pytest.mark.parametrize("name", BOXES)
def test_boxes(name, tmp_path):
    dataset = opened(tmp_path, BOXES[name])
    assert labelled(dataset) == {"a.jpg": [("cat", *BOX)]}
    assert faults(dataset) == []
    assert not dataset.has_masks


@pytest.mark.parametrize("name", OUTLINES)
def test_outlines_paint_the_mask(name, tmp_path):
    dataset = opened(tmp_path, OUTLINES[name])
    sample = pickle.loads(pickle.dumps(dataset[0]))
    assert labelled(dataset) == {"a.jpg": [("cat", *BOX)]}
    np.testing.assert_array_equal(sample.mask != 0, square())
    assert sample.mask_classes[sample.mask.max()] == "cat"
    assert faults(dataset) == []


def test_segments_equal_those_of_pycocotools():
    rng = np.random.default_rng(0)
    for _ in range(60):
        rings = [rng.uniform(-20, 120, 2 * rng.integers(3, 9)).round(2).tolist() for _ in range(rng.integers(1, 3))]
        encoded = coco_mask.merge(coco_mask.frPyObjects(rings, 80, 100))
        for segment in (Polygons(pack_rings(rings), (80, 100)), RunLengths(encoded["counts"], (80, 100))):
            bitmap, (left, top, right, bottom) = segment.patch()
            drawn = np.zeros((80, 100), bool)
            drawn[int(top) : int(bottom), int(left) : int(right)] = bitmap
            assert coco_mask.encode(np.asfortranarray(drawn, np.uint8)) == encoded


def test_a_name_is_one_class_however_its_accents_are_composed(tmp_path):
    dataset = opened(tmp_path, {"x.csv": CORNERS + "a.jpg,caf\u00e9,1,2,3,4\na.jpg,cafe\u0301,5,6,7,8"})
    assert dataset.classes == {0: "café"}


def test_names_stay_text(tmp_path):
    rows = "".join(f"{label} .5 .5 .1 .1\n" for label in range(4))
    dataset = opened(tmp_path, {"a.txt": rows, "data.yaml": "names:\n  0: no\n  1: 007\n  2: null\n  3: 猫"})
    assert dataset.classes == {0: "no", 1: "007", 2: "null", 3: "猫"}
    assert labelled(opened(tmp_path / "csv", {"x.csv": CORNERS + "a.jpg,NA,1,2,3,4"})) == {
        "a.jpg": [("NA", 1, 2, 3, 4)]
    }


@pytest.mark.parametrize(
    ("files", "is_label"),
    [
        ({"a.txt": "0 0.2 0.5 0.2 0.5 0.5"}, True),
        ({"a.txt": "0 .1 .25 .3 .25 .3 .75 .1 .75 0.5"}, True),
        ({"x.csv": "image,xmin,ymin,xmax,ymax,confidence\na.jpg,10,20,30,60,50%"}, True),
        ({"predictions/a.txt": "0 0.2 0.5 0.2 0.5 0.5"}, False),
        ({"x.json": results(139)}, False),
        ({"x.json": results("a")}, False),
        ({"x.npz": written(np.savez, xywh=[[10, 20, 20, 40]], scores=[0.5])}, False),
        ({"x.npz": written(np.savez, dets=[[*BOX, 0.5, 3]])}, False),
    ],
)
def test_scored_boxes_are_detections(files, is_label, tmp_path):
    (sample,) = opened(tmp_path, files)
    np.testing.assert_allclose(sample.detections.xyxy, [BOX])
    assert sample.detections.scores.tolist() == [0.5]
    assert len(sample.boxes) == is_label


def test_a_detectors_table_never_stands_in_for_missing_labels(tmp_path):
    scored = "image,x1,y1,x2,y2,score\na.jpg,1,2,3,4,.5\nb.jpg,1,2,3,4,.5"
    dataset = opened(tmp_path, {"b.jpg": JPEG, "truth.csv": CORNERS + "a.jpg,cat,10,20,30,60", "run7.csv": scored})
    assert [(len(each.boxes), len(each.detections)) for each in dataset] == [(1, 1), (0, 1)]


def test_a_table_of_detections_uses_coco_ids(tmp_path):
    table = "image_id,x1,y1,x2,y2,score\n2,1,2,3,4,.5"
    dataset = opened(tmp_path, {"b.jpg": JPEG, "x.json": coco("b.jpg", "a.jpg"), "x.csv": table})
    assert [len(each.detections) for each in dataset] == [1, 0]
    assert list(dataset.image_ids) == [2, 1]


@pytest.mark.parametrize(
    ("table", "readings"),
    [
        ("a.jpg,20,20,30,40,cat", {("xyxy", False), ("xywh", False), ("cxcywh", False)}),
        ("image,a,b,c,d\na.jpg,40,40,20,20", {("xywh", False), ("cxcywh", False)}),
        ("image,x,y,w,h\na.jpg,.4,.4,.2,.2", {("xywh", True), ("cxcywh", True)}),
        ("image,x,y,w,h\na.jpg,80,60,38,38", {("xywh", False), ("cxcywh", False)}),
    ],
)
def test_an_ambiguous_table_is_asked_about(table, readings, tmp_path):
    with pytest.raises(AmbiguousTable, match=r"x\.csv.*--box-format.*--normalized") as caught:
        opened(tmp_path, {"x.csv": table})
    assert set(pickle.loads(pickle.dumps(caught.value)).readings) == readings
    boxes = {tuple(load_dataset(tmp_path, **each._asdict())[0].boxes.xyxy[0]) for each in caught.value.readings}
    assert len(boxes) == len(readings)


def test_the_only_reading_that_fits_is_taken_and_said(tmp_path):
    dataset = opened(tmp_path, {"x.csv": "a.jpg,70,50,95,75,cat"})
    assert labelled(dataset) == {"a.jpg": [("cat", 70, 50, 95, 75)]}
    assert [(each.kind, each.fault) for each in dataset.findings] == [("table_reading", False)]


@pytest.mark.parametrize(
    ("row", "right"),
    [
        ('a.jpg,cat,10.5,20,"1,030",60', 1030),
        ("a.jpg;cat;10,5;20;1.030;60", 1030),
        ("a.jpg;cat;10,5;20;30,125;60", 30.125),
    ],
)
def test_thousands_are_told_from_decimals(row, right, tmp_path):
    header = CORNERS.replace(",", ";") if ";" in row else CORNERS
    assert opened(tmp_path, {"x.csv": header + row})[0].boxes.xyxy.tolist() == [[10.5, 20, right, 60]]


@pytest.mark.parametrize(
    ("files", "where"),
    [
        ({"a.txt": YOLO_ROW + "0 0.5 0.5 0.1\n"}, "a.txt.*line 2"),
        ({"a.txt": "0 nan 0.5 0.1 0.1\n" + YOLO_ROW}, "a.txt.*line 1.*finite"),
        ({"a.xml": voc(boxes=[BOX, [1, 2, "x", 4]])}, "a.xml.*object 2.*'x' is not a number"),
        ({"x.csv": CORNERS + "a.jpg,cat,10,20,30,60\na.jpg,cat,10,5,20,30,60"}, "x.csv.*line 3.*7 fields"),
        ({"x.csv": CORNERS.replace(",", ";") + "a.jpg;cat;10;20;30;60\na.jpg;cat;1;2;1.234;4"}, "line 3.*thousands"),
        (
            {"x.json": coco("a.jpg") | {"annotations": [*coco("a.jpg")["annotations"], {"image_id": 1, "bbox": [1]}]}},
            "annotation 2",
        ),
    ],
)
def test_a_bad_row_is_named_and_the_rest_is_read(files, where, tmp_path):
    dataset = opened(tmp_path, files)
    np.testing.assert_allclose(dataset[0].boxes.xyxy, [BOX])
    (finding,) = faults(dataset)
    assert finding.kind == "bad_row"
    assert re.search(where, finding.message)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("cat\n\ndog\n", 2),
        ("cat\ndog\n \nbird", 3),
        ("\ncat\ndog", 1),
        ("cat\ndog\n\n\n", None),
        ("cat\r\r\ndog\r\r\nbird\r\r\n", None),
    ],
)
def test_an_empty_line_that_may_stand_for_a_class_is_said(tmp_path, text, line):
    dataset = load_dataset(folder(tmp_path, {"a.png": PNG, "a.txt": YOLO_ROW, "classes.txt": text.encode()}))
    said = [(each.message, each.fault) for each in dataset.findings if each.kind == "guess"]
    assert said == [(f"classes.txt: line {line} is empty, and was not counted as a class.", False)] * bool(line)
    assert dataset[0].class_name(0) == "cat"
