"""Kinds of dataset that the public cases have, in other layouts."""

import numpy as np
import pytest

from augscope import load_dataset
from tests.formats.making import BOX, YOLO_ROW, coco, faults, folder, labelled, nifti, noise, voc

IMAGES = {f"{stem}.png": noise(at) for at, stem in enumerate("ab")}
ANIMALS = {"a.png": "cat", "b.png": "dog"}
INATURALIST = coco(*IMAGES) | {
    "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
    "annotations": [{"id": at, "image_id": at, "category_id": at} for at in (1, 2)],
}


def classes_of_images(dataset):
    return [[dataset.classes[label] for label in labels] for labels in dataset.image_labels]


@pytest.mark.parametrize(
    "files",
    [
        {"x.json": [{"Image": image, "label": name} for image, name in ANIMALS.items()]},
        {"x.json": INATURALIST},
        {"metadata.jsonl": '{"file_name": "a.png", "species": "cat"}\n{"file_name": "b.png", "species": "dog"}'},
        {"x.csv": "file,label\na.png,0\nb.png,1", "id2label.json": {"0": "cat", "1": "dog"}},
        {"x.csv": "file,pet,sex\na.png,cat,m\nb.png,dog,f", "boxes_by_id.txt": "1 10.0 20.0 20.0 40.0"},
    ],
)
def test_classes_of_whole_images(files, tmp_path):
    dataset = load_dataset(folder(tmp_path, IMAGES | files))
    assert (classes_of_images(dataset), faults(dataset)) == ([["cat"], ["dog"]], [])


def test_a_cell_of_json_is_no_class(tmp_path):
    table = 'file_name,objects\na.png,"{""bbox"": [1]}"\nb.png,"{""bbox"": []}"'
    assert not load_dataset(folder(tmp_path, IMAGES | {"metadata.csv": table})).has_image_labels


def test_a_class_called_train_beside_one_other(tmp_path):
    names = ["train/bus", "train/car", "train/train", "val/bus", "val/train"]
    dataset = load_dataset(folder(tmp_path, {f"{name}/a.png": noise(at) for at, name in enumerate(names)}))
    found = zip(dataset.splits, classes_of_images(dataset), strict=True)
    assert [f"{split}/{name}" for split, (name,) in found] == names


@pytest.mark.parametrize(("count", "first", "kinds"), [(2, ["cat", "dog"], []), (5, ["cat"], ["class_conflict"])])
def test_a_second_row_for_an_image_is_a_fault_only_where_that_is_rare(count, first, kinds, tmp_path):
    files = {f"{at}.png": noise(at) for at in range(count)}
    table = "file,class\n" + "".join(f"{name},cat\n" for name in files) + "0.png,dog"
    dataset = load_dataset(folder(tmp_path, files | {"x.csv": table}))
    assert (classes_of_images(dataset)[0], [each.kind for each in faults(dataset)]) == (first, kinds)


RUNS = " ".join(f"{80 * column + 21} 40" for column in range(10, 30))
SQUARE = {"type": "Polygon", "coordinates": [[[10, 20], [30, 20], [30, 60], [10, 60]]]}
OPEN_IMAGES = "ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax\na,/m/01,1,.1,.3,.25,.75"


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"x.txt": f"ImageId\tClassId\tEncodedPixels\na.png\tcat\t{RUNS}"}, "cat"),
        ({"x.txt": "Faces\na.png\n1\n10 20 20 40 0 0 0 0 0 0"}, "face"),
        ({"x.csv": OPEN_IMAGES, "class_names.csv": "/m/01,cat"}, "cat"),
        ({"a_cells.geojson": {"type": "Feature", "geometry": SQUARE, "properties": {"name": "cat"}}}, "cat"),
    ],
)
def test_objects(files, name, tmp_path):
    assert labelled(load_dataset(folder(tmp_path, IMAGES | files)))["a.png"] == [(name, *BOX)]


def test_mot_saved_as_csv(tmp_path):
    files = {"img1/000001.png": noise(1), "gt/gt.csv": "1,1,10,20,20,40,1,3,1"}
    assert labelled(load_dataset(folder(tmp_path, files))) == {"img1/000001.png": [("3", *BOX)]}


def test_cvat_frames_whose_files_count_from_1(tmp_path):
    boxes = (f'<box frame="{frame}" xtl="{10 * frame}" ytl="0" xbr="50" ybr="9"/>' for frame in (0, 2))
    track = f'<meta><job><stop_frame>2</stop_frame></job></meta><track label="car">{"".join(boxes)}</track>'
    files = {f"{at}.png": noise(at) for at in (1, 2, 3)} | {"x.xml": f"<annotations>{track}</annotations>"}
    assert [box[1] for (box,) in labelled(load_dataset(folder(tmp_path, files))).values()] == [0, 10, 20]


@pytest.mark.parametrize(
    "detections",
    [
        {"predictions/b.txt": "1 .2 .5 .2 .5 .9"},
        {"x.json": [{"image_id": "b", "file_name": "b.png", "category_id": 2, "bbox": [10, 20, 20, 40], "score": 0.9}]},
    ],
    ids=["YOLO", "Ultralytics' predictions.json"],
)
def test_numbered_detections_meet_labels_that_have_only_names(detections, tmp_path):
    labels = {image.replace("png", "xml"): voc(image, name=name) for image, name in ANIMALS.items()}
    dataset = load_dataset(folder(tmp_path, IMAGES | labels | detections))
    assert (dataset.classes, dataset[1].detections.labels.tolist(), faults(dataset)) == ({0: "cat", 1: "dog"}, [1], [])


def test_a_file_that_is_read_in_two_ways_is_one_fault(tmp_path):
    files = {"a.png": noise(1), "a.txt": YOLO_ROW, "labels.txt": "cat".encode("utf-16")}
    assert [each.file for each in faults(load_dataset(folder(tmp_path, files)))] == ["labels.txt"]


def test_tags_that_recur_are_divided_at_their_spaces(tmp_path):
    files = IMAGES | {"x.csv": "file,tags\na.png,clear forest\nb.png,clear forest river"}
    assert classes_of_images(load_dataset(folder(tmp_path, files)))[0] == ["clear", "forest"]


def test_folders_with_the_same_scans_are_patients_and_no_classes(tmp_path):
    scan = nifti(np.ones((4, 4, 4), np.int16))
    files = {f"{patient}/{name}.nii.gz": scan for patient in ("ann", "bob") for name in ("mri", "atrium")}
    assert not load_dataset(folder(tmp_path, files)).has_image_labels


@pytest.mark.parametrize(("left", "kinds"), [(-30, []), (-90, ["box_outside"])])
def test_a_box_around_a_whole_body_may_reach_past_the_edge(left, kinds, tmp_path):
    files = {"a.png": noise(1), "x.odgt": {"ID": "a", "gtboxes": [{"tag": "person", "fbox": [left, 9, 50, 200]}]}}
    assert [each.kind for each in faults(load_dataset(folder(tmp_path, files)))] == kinds


def test_ids_that_have_lost_their_leading_zeros(tmp_path):
    files = {"001.png": noise(1), "002.png": noise(2), "x.csv": "id,patient_id,cat,dog\n1,1,1,0\n2,0,0,1"}
    assert classes_of_images(load_dataset(folder(tmp_path, files))) == [["cat"], ["dog"]]


def test_imagefolder_boxes_that_fit_only_as_corners(tmp_path):
    objects = {"bbox": [BOX, [60, 50, 90, 70], [70, 10, 99, 20]], "label": ["cat"] * 3}
    files = {"a.png": noise(1), "metadata.jsonl": {"file_name": "a.png", "objects": objects}}
    assert labelled(load_dataset(folder(tmp_path, files)))["a.png"][0] == ("cat", *BOX)
