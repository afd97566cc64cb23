"""Tables and lists: of boxes, of whole images' classes, and of run lengths."""

import json

import numpy as np
import pytest

from augscope.formats import load_dataset
from tests.formats.making import BOX, HEIGHT, PNG, WIDTH, YOLO_ROW, coco, faults, folder, labelled, results

IMAGES = {"images/a.png": PNG, "images/b.png": PNG, "images/c.png": PNG}
CAT_DOG_CAT = [["cat"], ["dog"], ["cat"]]
SEVERAL = [["cat", "dog"], ["dog"], ["cat"]]


def opened(root, files, **options):
    return load_dataset(folder(root, IMAGES | files), **options)


def classes_of(dataset):
    return [sorted(map(sample.class_name, sample.image_labels)) for sample in dataset]


def as_saved(text):
    """The ways in which a spreadsheet, or a person, saves a table."""
    header, *rows = text.splitlines()
    commas = "," * header.count(",")
    return [
        text,
        text.replace(",", ";"),
        text.replace(",", "\t").replace("\n", "\r\n"),
        "\n".join([header.upper(), *rows]),
        "\n".join([f"\ufeffLabels of May{commas}", commas, header, rows[0], commas, "", *rows[1:], f"Total{commas}"]),
        "\n".join(["Photos, labels", header, *rows]),
        "\n".join(["Labels, May", header, *rows, "Checked twice"]),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((text, CAT_DOG_CAT) for text in as_saved("filename,label\na.png,cat\nb.png,dog\nc.png,cat")),
        *((text, [["Cat"], ["Dog"], ["Cat"]]) for text in as_saved("id,breed\na,Cat\nb,Dog\nc,Cat")),
        ("a.png,cat\nb.png,dog\nc.png,cat", CAT_DOG_CAT),
        (",class,path,width,height\n0,cat,a.png,100,80\n1,dog,b.png,100,80\n2,cat,c.png,100,80", CAT_DOG_CAT),
        ("image_id,diagnosis\na,0\nb,4\nc,0", [["0"], ["4"], ["0"]]),
        ("image,label\na.png,cat\na.png,dog\nb.png,dog\nc.png,cat", SEVERAL),
        ("image,label\na.png,cat|dog\nb.png,dog\nc.png,cat", SEVERAL),
        ('image,label\na.png,"cat, dog"\nb.png,dog\nc.png,cat', SEVERAL),
        ("image,labels\na.png,\"['cat', 'dog']\"\nb.png,['dog']\nc.png,['cat']", SEVERAL),
        ("image,tags\na.png,cat dog\nb.png,dog\nc.png,cat", SEVERAL),
        ("image,target\na.png,16 0\nb.png,7\nc.png,", [["0", "16"], ["7"], []]),
        ("image,label\na.png,sea cow\nb.png,cow\nc.png,cow", [["sea cow"], ["cow"], ["cow"]]),
        ('image,label\na.png,"tench, Tinca"\nb.png,cow\nc.png,cow', [["tench, Tinca"], ["cow"], ["cow"]]),
        ("file;cat;dog\na.png;1;1\nb.png;0;1\nc.png;1;0", SEVERAL),
        ("file,cat,dog,eel,fox\na.png,1,1,0,0\nb.png,0,1,0,0\nc.png,1,0,0,0", SEVERAL),
        ("cat,a.png\ndog,b.png\ncat,c.png", CAT_DOG_CAT),
        ("a,cat\nb,dog\nc,cat", CAT_DOG_CAT),
        ("file,class id,labels\na.png,4,cat\nb.png,2,dog\nc.png,4,cat", CAT_DOG_CAT),
        ("file,label1,label2\na.png,cat,dog\nb.png,dog,\nc.png,cat,", SEVERAL),
        ("file,cat,dog\na.png,x,X\nb.png,,x\nc.png,x,", SEVERAL),
        ("file,cat,dog,eel,fox\na.png,1,1,-1,-1\nb.png,-1,1,-1,-1\nc.png,1,-1,-1,-1", SEVERAL),
        ("file,labels\na.png,barn owl\nb.png,owl\nc.png,owl", [["barn owl"], ["owl"], ["owl"]]),
        (
            "Image Index,Finding Labels,Original[Width,Height],Spacing[x,y]\n"
            "a.png,cat|dog,100,80,0.1,0.1\nb.png,dog,100,80,0.2,0.2\nc.png,cat,100,80,0.1,0.1",
            SEVERAL,
        ),
        ("ImageID,Source,LabelName,Confidence\na,x,cat,1\na,x,dog,0\nb,x,dog,1\nc,x,cat,1", CAT_DOG_CAT),
    ],
)
def test_a_table_of_classes(tmp_path, text, expected):
    dataset = opened(tmp_path, {"train.csv": text})
    assert classes_of(dataset) == expected
    assert not dataset.has_boxes
    assert not [each for each in dataset.findings if each.fault]


def choice(name, label):
    result = {"type": "choices", "value": {"choices": [label]}}
    return {"data": {"image": f"/data/upload/1/{name}"}, "annotations": [{"result": [result]}]}


PAIRS = {"a.png": "cat", "b.png": "dog", "c.png": "cat"}
TAGGED = "".join(f'<image name="{name}"><tag label="{label}"/></image>' for name, label in PAIRS.items())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.json", PAIRS),
        ("labels.json", {name: [label] for name, label in PAIRS.items()}),
        ("export.json", [choice(*pair) for pair in PAIRS.items()]),
        ("annotations.xml", f"<annotations>{TAGGED}</annotations>"),
    ],
    ids=["map", "map of lists", "Label Studio", "CVAT"],
)
def test_classes_from_other_files_than_tables(tmp_path, name, content):
    dataset = opened(tmp_path, {name: content})
    assert classes_of(dataset) == CAT_DOG_CAT
    assert dataset.findings == []


@pytest.mark.parametrize(
    "text",
    [
        "file,label,is_valid\na.png,cat,False\nb.png,dog,False\nc.png,cat,True",
        "file,label,data set\na.png,cat,train\nb.png,dog,train\nc.png,cat,valid",
        "TRAIN,gs://bucket/a.png,cat\nTRAIN,gs://bucket/b.png,dog\nVALIDATION,gs://bucket/c.png,cat",
    ],
)
def test_a_table_of_classes_may_give_splits(tmp_path, text):
    dataset = opened(tmp_path, {"labels.csv": text})
    assert classes_of(dataset) == CAT_DOG_CAT
    assert dataset.splits == ["train", "train", "val"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "file,label\na.png,cat\nb.png,\nc.png,dog"),
        (
            "metadata.jsonl",
            "\n".join(json.dumps({"file_name": n, "label": c}) for n, c in (PAIRS | {"b.png": None}).items()),
        ),
    ],
)
def test_an_image_whose_class_is_left_empty_is_unlabelled(tmp_path, name, text):
    assert opened(tmp_path, {name: text}).unknown_labels == {1}


@pytest.mark.parametrize("row", ["2,1,10,20,40,1,1,1", "2 1 10  20 40 1 1 1", "\t1\t10\t20\t20\t40\t1\t1\t1"])
def test_a_mot_row_that_has_lost_a_cell_is_a_fault(tmp_path, row):
    files = {"img1/1.png": PNG, "img1/2.png": PNG, "gt/gt.txt": f"1,1,10,20,20,40,1,1,1\n{row}"}
    dataset = load_dataset(folder(tmp_path, files))
    assert labelled(dataset) == {"img1/1.png": [("1", *BOX)], "img1/2.png": []}
    assert "line 2: it has 8 values and the other rows 9" in dataset.findings[0].message


def test_wider_face_as_retinaface_has_it(tmp_path):
    dataset = opened(tmp_path, {"label.txt": f"# a.png\n10 20 20 40 {'15 30 0 ' * 5}0.8\n# b.png\n10 20 20 40"})
    assert list(labelled(dataset).values()) == [[("face", *BOX)], [("face", *BOX)], []]


@pytest.mark.parametrize(
    ("name", "text"),
    [("det_train.json", '[{"name": "a.png", "labels": [{"cat'), ("dataset.json", '{"channel_names": {"0": "CT"}, "la')],
)
def test_json_that_is_cut_short_is_a_fault(tmp_path, name, text):
    assert [(each.kind, each.file) for each in opened(tmp_path, {name: text}).findings] == [("unreadable", name)]


def test_a_list_of_images_with_class_numbers(tmp_path):
    files = {"train.txt": "images/a.png 0\nimages/b.png 1", "val.txt": "images/c.png 0", "classes.txt": "cat\ndog"}
    dataset = opened(tmp_path, files)
    assert classes_of(dataset) == CAT_DOG_CAT
    assert dataset.splits == ["train", "train", "val"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("captions.csv", "image,caption\na.png,a cat\nb.png,a dog"),
        ("sizes.csv", "image,width,height\na.png,100,80\nb.png,100,80"),
        ("pairs.csv", "image,mask\na.png,x.png\nb.png,y.png"),
        ("ages.csv", "image,years\na.png,31\nb.png,64"),
        ("sample_submission.csv", "image,label\na.png,0\nb.png,0"),
        ("answers.csv", "image,label,confidence\na.png,cat,0.9\nb.png,dog,0.4"),
        ("metadata.jsonl", '{"file_name": "images/a.png", "text": "a cat"}'),
        ("captions.json", '{"a.png": "a cat on a mat"}'),
        ("pairs.json", '{"a.png": "x.png"}'),
        ("sizes.json", '{"a.png": [80, 100]}'),
    ],
)
def test_other_tables_give_no_classes(tmp_path, name, text):
    dataset = opened(tmp_path, {name: text})
    assert classes_of(dataset) == [[], [], []]
    assert [(each.kind, each.file) for each in dataset.findings] == [("unused_file", name)]


def test_a_flag_that_is_neither_0_nor_1_costs_its_row(tmp_path):
    rows = "".join(f"{name}.png,1,0\n" for name in ["a", "b"] * 30)
    dataset = opened(tmp_path, {"_classes.csv": f"filename,cat,dog\n{rows}c.png,?,1"})
    assert classes_of(dataset) == [["cat"], ["cat"], []]
    assert "line 62: cat must be 0 or 1" in faults(dataset)[0].message


@pytest.mark.parametrize(
    "header", ["file,defect,Bbox [x,y,w,h],,,", 'file,defect,"Box (x,y,w,h)",,,', "file,Finding Label,x,y,w,h"]
)
def test_unusual_headings_of_a_box_table(tmp_path, header):
    dataset = opened(tmp_path, {"boxes.csv": f"{header}\na.png,crack,10,20,20,40"})
    assert labelled(dataset)["images/a.png"] == [("crack", *BOX)]


@pytest.mark.parametrize("name", ["boxes.csv", "labels/detections.csv"])
def test_open_images_boxes_are_labels(tmp_path, name):
    files = {
        name: "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax\na,xclick,/m/01,1,0.1,0.3,0.25,0.75",
        "metadata/classes.csv": "/m/01;Cat\n/m/02;Dog",
    }
    dataset = opened(tmp_path, files)
    assert labelled(dataset)["images/a.png"] == [("Cat", *BOX)]
    assert not dataset.has_detections


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("gt/gt.txt", "1,1,10,20,20,40,1,1,1", "1,2,10,,20,40,1,1,1"),
        ("gt/gt.txt", "1;1;10,0;20,0;20,0;40,0;1;1;1", "1;2;10;20;;40;1;1;1"),
        ("gt/gt.txt", "1\t1\t10\t20\t20\t40\t1\t1\t1", "1\t2\t\t20\t20\t40\t1\t1\t1"),
        ("gt/gt.txt", "1e+00,1e+00,1e+01,2e+01,2e+01,4e+01,1e+00", '"1","2","","20","20","40","1"'),
        ("1.txt", "0,0.2,0.5,0.2,0.5,0.9", "0,0.2,,0.2,0.5,0.9"),
        ("gt_1.txt", "10,20,30,20,30,60,10,60,up", "10,20,,20,30,60,10,60,77"),
    ],
)
def test_an_empty_cell_does_not_move_the_others_up(tmp_path, name, good, bad):
    dataset = load_dataset(folder(tmp_path, {"img1/1.png": PNG, name: f"{bad}\n{good}"}))
    assert [row[1:] for row in labelled(dataset)["img1/1.png"]] == [tuple(BOX)]
    assert [(each.kind, each.file) for each in dataset.findings if each.fault] == [("bad_row", name)]


def blob():
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    return (rows - 30) ** 2 + (columns - 60) ** 2 / 4 < 200


def runs_of(mask, order="F", relative=False):
    edges = np.flatnonzero(np.diff(mask.ravel(order), prepend=False, append=False))
    numbers = np.diff(edges, prepend=0)
    if not relative:
        numbers[0::2] = edges[0::2] + 1
    return " ".join(map(str, numbers))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((text, "3") for text in as_saved(f"ImageId,ClassId,EncodedPixels\na.png,3,{runs_of(blob())}\nb.png,1,")),
        (f"Image_Label,EncodedPixels\na.png_Fish,{runs_of(blob())}\nb.png_Fish,", "Fish"),
        (f"Photo,Marked area\ra.png,{runs_of(blob())}\rb.png,", "0"),
        (f"img,rle_mask\na.png,{runs_of(blob(), 'C')}\nb.png,", "0"),
        (f"id,annotation,width,height,cell_type\na,{runs_of(blob(), 'C')},100,80,glia\nb,,100,80,glia", "glia"),
        ("ImageId, EncodedPixels\n" + f"a, {runs_of(blob(), relative=True)}\n" * 2 + "b, -1", "0"),
    ],
    ids=range(12),
)
def test_run_lengths(tmp_path, text, name):
    dataset = opened(tmp_path, {"train.csv": text})
    sample = dataset[0]
    np.testing.assert_array_equal(sample.mask > 0, blob())
    assert sample.class_name(sample.boxes.labels[0]) == name
    assert dataset.labelled.tolist() == [True, True, False]
    assert not [each for each in dataset.findings if each.fault]


@pytest.mark.parametrize(
    ("runs", "reason"), [("1 2 3", "pairs"), ("7990 20", "past the end"), ("0 5", "from 1"), ("5 9 7 2", "overlap")]
)
def test_runs_that_fit_no_image_cost_their_row(tmp_path, runs, reason):
    dataset = opened(tmp_path, {"train.csv": f"ImageId,EncodedPixels\na.png,{runs}\nb.png,81 4"})
    assert labelled(dataset) == {"images/a.png": [], "images/b.png": [("0", 1, 0, 2, 4)], "images/c.png": []}
    (fault,) = (each for each in dataset.findings if each.fault)
    assert fault.kind == "bad_row"
    assert reason in fault.message


def test_a_cell_of_runs_may_be_very_long(tmp_path):
    runs = " ".join(f"{start} 1" for start in range(1, 90_000, 2))
    dataset = load_dataset(folder(tmp_path, {"t.csv": f"id,rle,width,height\nx.png,{runs},300,300"}))
    assert np.count_nonzero(dataset[0].mask) == 45_000


def lines(*records):
    return "\n".join(each if isinstance(each, str) else json.dumps(each) for each in records)


def test_imagefolder_names_images_from_its_own_folder(tmp_path):
    files = {"train/a.png": PNG, "val/a.png": PNG}
    files["train/metadata.jsonl"] = lines({"file_name": "a.png", "labels": ["cat", "dog"]}, "", "{cut")
    files["val/metadata.jsonl"] = lines({"file_name": "a.png", "label": "dog"})
    dataset = load_dataset(folder(tmp_path, files))
    assert classes_of(dataset) == [["cat", "dog"], ["dog"]]
    assert [(each.kind, each.file) for each in dataset.findings] == [("bad_row", "train/metadata.jsonl")]


@pytest.mark.parametrize(
    "objects",
    [{"bbox": [[10, 20, 20, 40]], "category": ["cat"], "id": [4]}, [{"bbox": [10, 20, 20, 40], "label": "cat"}]],
)
def test_imagefolder_objects(tmp_path, objects):
    dataset = opened(tmp_path, {"images/metadata.jsonl": lines({"file_name": "a.png", "objects": objects})})
    assert labelled(dataset)["images/a.png"] == [("cat", *BOX)]


def test_a_wrong_count_of_faces_spoils_no_other_image(tmp_path):
    face = "10 20 20 40 0 0 0 0 0 0"
    dataset = opened(tmp_path, {"gt.txt": lines("a.png", "2", face, "b.png", "0", "c.png", "1", face)})
    assert [len(rows) for rows in labelled(dataset).values()] == [1, 0, 1]
    assert "announces 2 faces" in faults(dataset)[0].message


@pytest.mark.parametrize(
    "name", ["val.txt", "notes.txt", "labels.csv", "x.jsonl", "x.odgt", "a.geojson", "classes.txt"]
)
def test_a_file_that_is_not_utf8_is_a_fault(tmp_path, name):
    dataset = opened(tmp_path, {name: "images/a.png".encode("utf-16"), "README.txt": "é".encode("latin-1")})
    assert {(each.kind, each.file) for each in dataset.findings if each.fault} == {("unreadable", name)}


@pytest.mark.parametrize("names", ["[class_0, class_1]", "[class0, Class 1]", "[item]"])
def test_placeholder_names_are_no_names(tmp_path, names):
    files = {"labels/a.txt": YOLO_ROW, "data.yaml": f"names: {names}"}
    assert opened(tmp_path, files).classes == {}
    assert opened(tmp_path, {"classes.txt": "cat\ndog"}).classes == {0: "cat", 1: "dog"}


@pytest.mark.parametrize("name", ["class_7", "class_6", "item", "7"])
def test_detections_with_placeholder_names_keep_their_numbers(tmp_path, name):
    found = [each | {"category_name": name} for each in results(1)]
    dataset = opened(tmp_path, {"labels.json": coco("a.png"), "results.json": found})
    assert dataset.classes == {7: "cat"}
    assert dataset[0].detections.labels.tolist() == [7]


@pytest.mark.parametrize("names", [["item", "shelf"], ["Class 1", "Class 2"]])
def test_true_names_may_look_like_placeholders(tmp_path, names):
    dataset = opened(tmp_path, {"labels/a.txt": YOLO_ROW, "classes.txt": "\n".join(names)})
    assert list(dataset.classes.values()) == names
