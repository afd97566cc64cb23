"""The formats of labelling tools and benchmarks, and the protocol that all formats meet."""

import base64
import zlib

import numpy as np
import pytest

from augscope.formats import load_dataset
from augscope.formats.labels import names, registry
from tests.formats.making import BOX, HEIGHT, PNG, WIDTH, coco, encoded, folder, labelled, results, square, voc


def test_every_format_has_the_same_members():
    assert len({each.NAME for each in registry.FORMATS}) == len(registry.FORMATS)
    for each in registry.FORMATS:
        assert all(suffix.startswith(".") and suffix.islower() for suffix in each.SUFFIXES)
    assert registry.WRITERS.keys() == {"COCO", "YOLO", "Pascal VOC", "CSV"}


def tracked(root, shapes, meta=""):
    files = {f"images/frame_00000{number}.png": PNG for number in range(5)}
    files["annotations.xml"] = f'<annotations>{meta}<track label="car">{shapes}</track></annotations>'
    return load_dataset(folder(root, files))


def box(frame, left, more=""):
    return f'<box frame="{frame}" xtl="{left}" ytl="20" xbr="{left + 20}" ybr="60" {more}/>'


UNTIL_3 = "<meta><task><stop_frame>3</stop_frame></task></meta>"
OUTSIDE = 'outside="1"'


@pytest.mark.parametrize(
    ("shapes", "meta", "lefts"),
    [
        (box(0, 0) + box(3, 30), "", [0, 10, 20, 30, None]),
        (box(3, 30) + box(0, 0), "", [0, 10, 20, 30, None]),
        (box(0, 0) + box(2, 20, OUTSIDE) + box(4, 50), "", [0, 10, None, None, 50]),
        (box(1, 10), UNTIL_3, [None, 10, 10, 10, None]),
        (box(0, 0) + box(1, 0, 'keyframe="0"'), UNTIL_3, [0, 0, None, None, None]),
        (box(0, 0) + box(10**9, 0, OUTSIDE), "", [0] * 5),
    ],
)
def test_a_track_moves_between_its_keyframes(tmp_path, shapes, meta, lefts):
    found = labelled(tracked(tmp_path, shapes, meta))
    assert [rows[0][1] if rows else None for rows in found.values()] == lefts


def test_a_track_turns_by_the_shorter_way(tmp_path):
    dataset = tracked(tmp_path, box(0, 10, 'rotation="350"') + box(2, 10, 'rotation="10"'))
    assert labelled(dataset)["images/frame_000001.png"] == [("car", *BOX)]


@pytest.mark.parametrize("extra_point", ["", "40,20;"])
def test_a_tracked_polygon_moves_even_if_it_gains_a_point(tmp_path, extra_point):
    first = '<polygon frame="0" points="10,20;30,20;30,60;10,60"/>'
    second = f'<polygon frame="2" points="30,20;{extra_point}50,20;50,60;30,60"/>'
    np.testing.assert_array_equal(tracked(tmp_path, first + second)[1].mask, np.roll(square(), 10, axis=1))


def test_a_tracked_skeleton_moves(tmp_path):
    shapes = "".join(
        f'<skeleton frame="{frame}"><points label="nose" points="{x},30"/>'
        '<points label="tail" points="50,60"/></skeleton>'
        for frame, x in ((0, 10), (2, 30))
    )
    assert tracked(tmp_path, shapes)[1].boxes.keypoints.tolist() == [[[20, 30, 2], [50, 60, 2]]]


def ring(x1, y1, x2, y2):
    return [[x1, y1], [x2, y1], [x2, y2], [x1, y2], [x1, y1]]


def feature(*rings, **properties):
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": rings}, "properties": properties}


TUMOR = feature(ring(*BOX), ring(12, 25, 16, 30), ring(20, 41, 27, 55)[::-1], classification={"name": "Tumor"})


@pytest.mark.parametrize(
    ("name", "document"),
    [("a.geojson", {"type": "FeatureCollection", "features": [TUMOR]}), ("a.json", [TUMOR]), ("a.png.geojson", TUMOR)],
)
def test_qupath_polygons_keep_their_holes(tmp_path, name, document):
    dataset = load_dataset(folder(tmp_path, {"a.png": PNG, name: document}))
    expected = square()
    expected[25:30, 12:16] = expected[41:55, 20:27] = 0
    np.testing.assert_array_equal(dataset[0].mask, expected)
    assert labelled(dataset) == {"a.png": [("Tumor", *BOX)]}


def test_qupath_s_other_features(tmp_path):
    line = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": [[0, 0], [5, 5]]}}
    derived = feature(ring(*BOX), classification={"names": ["Tumor", "Positive"]})
    dataset = load_dataset(folder(tmp_path, {"a.png": PNG, "a.geojson": [line, derived, feature(ring(*BOX)[:2])]}))
    assert labelled(dataset) == {"a.png": [("Tumor: Positive", *BOX)]}
    assert [(each.kind, each.left_out) for each in dataset.findings] == [("bad_row", 1), ("not_read", 1)]
    assert "feature 3" in dataset.findings[0].message


def test_geojson_on_a_map_is_not_taken_for_pixels(tmp_path):
    dataset = load_dataset(folder(tmp_path, {"a.png": PNG, "a.geojson": [feature(ring(8.541, 47.37, 8.542, 47.38))]}))
    assert not dataset.has_boxes
    assert "coordinates on a map" in dataset.findings[0].message


def supervisely(root, *objects, tags=()):
    annotation = {"size": {"height": HEIGHT, "width": WIDTH}, "tags": tags, "objects": objects}
    return load_dataset(folder(root, {"ds/img/a.png": PNG, "ds/ann/a.png.json": annotation}))


def bitmap(pixels):
    return {"bitmap": {"data": base64.b64encode(zlib.compress(encoded(pixels))).decode(), "origin": [10, 20]}}


@pytest.mark.parametrize(
    "shape",
    [
        {"geometryType": "rectangle", "points": {"exterior": [[10, 20], [29, 59]]}},
        {"points": {"exterior": [[29, 59], [10, 20]], "interior": []}},
        {"geometryType": "polygon", "points": {"exterior": ring(10, 20, 29, 59)[:4]}},
        {"geometryType": "oriented_bbox", "points": [[0, 30], [39, 49]], "angle": np.pi / 2},
        bitmap(np.full((40, 20), 255, np.uint8)),
        bitmap(np.full((40, 20, 4), (0, 0, 0, 255), np.uint8)),
    ],
)
def test_supervisely_s_shapes_include_their_last_pixel(tmp_path, shape):
    assert labelled(supervisely(tmp_path, {"classTitle": "cat"} | shape)) == {"ds/img/a.png": [("cat", *BOX)]}


def test_supervisely_s_tags_and_damaged_bitmaps(tmp_path):
    damaged = {"classTitle": "cat", "geometryType": "bitmap", "bitmap": {"data": "AAAA", "origin": [0, 0]}}
    dataset = supervisely(tmp_path, damaged, tags=[{"name": "val"}, {"name": "night", "value": None}])
    assert dataset.splits == ["val"]
    assert [dataset.classes[label] for label in dataset[0].image_labels] == ["night"]
    assert "object 1: its bitmap cannot be read" in dataset.findings[0].message


CAR = {"category": "car", "box2d": {"x1": 10, "y1": 20, "x2": 29, "y2": 59}}
OUTLINED = {"category": "car", "poly2d": [{"vertices": ring(*BOX)[:4], "types": "LLLL", "closed": True}]}


@pytest.mark.parametrize(
    "document",
    [
        [{"name": "b.png"}, {"name": "a.png", "labels": [CAR, OUTLINED | {"category": "drivable area"}]}],
        {"frames": [{"name": "a.png", "labels": [CAR]}], "config": {}},
        {"name": "a", "frames": [{"timestamp": 10000, "objects": [CAR]}]},
        [{"name": "a.png", "labels": [OUTLINED]}],
    ],
)
def test_bdd100k(tmp_path, document):
    dataset = load_dataset(folder(tmp_path, {"a.png": PNG, "b.png": PNG, "labels/x.json": document}))
    assert labelled(dataset) == {"a.png": [("car", *BOX)], "b.png": []}


def test_bdd100k_s_curves_and_crowds(tmp_path):
    arch = {"vertices": [[10, 60], [10, 20], [30, 20], [30, 60]], "types": "LCCL", "closed": True}
    frames = [{"name": "a.png", "labels": [{"category": "car", "poly2d": [arch], "attributes": {"crowd": True}}]}]
    boxes = load_dataset(folder(tmp_path, {"a.png": PNG, "x.json": frames}))[0].boxes
    assert boxes.xyxy.tolist() == [[10, 30, 30, 60]]
    assert boxes.crowd.tolist() == [True]


def test_crowdhuman_s_results_are_detections(tmp_path):
    files = {
        "a.png": PNG,
        "val.odgt": '{"ID": "a", "gtboxes": [{"tag": "person", "fbox": [10, 20, 20, 40]}]}',
        "dump.odgt": '{"ID": "a", "dtboxes": [{"box": [11, 20, 20, 40], "score": 0.5, "tag": 1}]}',
    }
    sample = load_dataset(folder(tmp_path, files))[0]
    assert sample.boxes.xyxy.tolist() == [BOX]
    assert sample.detections.labels.tolist() == sample.boxes.labels.tolist()


def test_results_are_paired_by_their_file_names(tmp_path):
    found = [each | {"file_name": "b.png"} for each in results(1)]
    dataset = load_dataset(
        folder(tmp_path, {"a.png": PNG, "b.png": PNG, "x.json": coco("a.png", "b.png"), "r.json": found})
    )
    assert [len(sample.detections) for sample in dataset] == [0, 1]


@pytest.mark.parametrize(
    "shape", [{"bbox": [10, 20, 20, 40]}, {"rbox": [20, 40, 20, 40, 0], "poly": [10, 20, 30, 20, 30, 60, 10, 60]}]
)
@pytest.mark.parametrize(("image_id", "label"), [(7, 1), (1, 2)], ids=["Ultralytics", "another tool"])
def test_ultralytics_counts_its_results_classes_from_1(tmp_path, shape, image_id, label):
    result = {"image_id": image_id, "file_name": "007.png", "category_id": 2, "score": 0.5, **shape}
    files = {"007.png": PNG, "007.txt": "1 0.2 0.5 0.2 0.5", "predictions.json": [result]}
    detections = load_dataset(folder(tmp_path, files))[0].detections
    assert detections.labels.tolist() == [label]
    assert detections.xyxy.tolist() == [[10, 20, 30, 60]]


def test_bdd100k_s_results_are_detections(tmp_path):
    result = {"name": "b.png", "timestamp": 1000, "category": "car", "bbox": [10, 20, 29, 59], "score": 0.5}
    dataset = load_dataset(folder(tmp_path, {"a.png": PNG, "b.png": PNG, "out.json": [result]}))
    assert [sample.detections.xyxy.tolist() for sample in dataset] == [[], [[10, 20, 30, 60]]]
    assert dataset.classes == {0: "car"}


def test_difficult_objects_are_marked(tmp_path):
    text = voc(boxes=[BOX, [1, 1, 9, 9]]).replace("</name>", "</name><difficult>1</difficult>", 1)
    assert load_dataset(folder(tmp_path, {"a.png": PNG, "a.xml": text}))[0].boxes.difficult.tolist() == [True, False]


def test_nnunet_s_regions_are_kept():
    text = """{"labels": {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3},
               "regions_class_order": [1, 2, 3]}"""
    found = names.parse(text, "dataset.json", [])
    assert found.regions == {"whole": (1, 2, 3), "core": (2, 3), "enhancing": (3,)}
    assert found.regions_class_order == (1, 2, 3)
    assert names.parse('{"labels": {"background": 0, "liver": 1}}', "dataset.json", []).regions == {}


@pytest.mark.parametrize(
    ("mapping", "classes"), [("", {0: "road", 1: "car"}), ("{0: ignore_label, 1: 0, 2: 1}", {1: "road", 2: "car"})]
)
def test_a_semantic_data_yaml_names_the_masks(tmp_path, mapping, classes):
    files = {"images/a.png": PNG, "masks/a.png": square(255)}
    files["data.yaml"] = f"masks_dir: masks\nnames: [road, car]\nlabel_mapping: {mapping}"
    sample = load_dataset(folder(tmp_path, files))[0]
    assert (sample.mask_classes, sample.ignore_label) == (classes, 255)
