"""The loader over inputs that arrive one after another, with what the user says of each."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from augscope.checks import check_labels
from augscope.formats import load_dataset
from augscope.formats.loading import load_arrivals
from augscope.formats.storage.tree import DataInput
from tests.formats.making import BOX, JPEG, PNG, YOLO_ROW, coco, encoded, folder, labelled, noise, square, voc, zipped

BATH = encoded(noise(1), "JPEG")
OUTSIDE = [90, 20, 150, 60]


@pytest.fixture
def arrive(tmp_path):
    """Store each turn's files, and return them as inputs. The image in view is the last JPEG that came alone."""
    places = itertools.count()

    def inputs(*turns):
        listed, in_view = [], None
        for turn, files in enumerate(turns, 1):
            for name, content in files.items():
                root = folder(tmp_path / str(next(places)), {name: content})
                listed.append(DataInput(root / name, turn=turn, beside=in_view))
            photos = [each.path for each in listed if each.name.endswith(".jpg")]
            in_view = (photos[-1].parent.resolve(), photos[-1].name) if photos else None
        return listed

    return inputs


def mask_labels(loaded):
    return {each.name: None if each.mask is None else int(each.mask.max()) for each in loaded.dataset}


def faults(loaded):
    return [each.message for each in check_labels(loaded.dataset) if each.fault]


@pytest.mark.parametrize("name", ["mask.png", "label.png", "Mask (1).png"])
@pytest.mark.parametrize("second", [square(2), np.dstack([square(2)] * 3)])
def test_masks_of_one_name_each_go_with_the_photo_before_them(arrive, name, second):
    loaded = load_arrivals(arrive({"street.jpg": JPEG}, {name: square(1)}, {"bath.jpg": BATH}, {name: second}))
    assert (mask_labels(loaded), loaded.findings) == ({"street.jpg": 1, "bath.jpg": 2}, [])


def test_masks_of_one_name_may_come_with_their_photos_or_first(arrive):
    together = arrive({"street.jpg": JPEG, "mask.png": square(1)}, {"bath.jpg": BATH, "mask.png": square(2)})
    assert mask_labels(load_arrivals(together)) == {"street.jpg": 1, "bath.jpg": 2}
    small = encoded(noise(1)[:70], "JPEG")
    first = arrive({"mask.png": square(1)}, {"street.jpg": JPEG}, {"mask.png": square(2)[:70]}, {"bath.jpg": small})
    assert mask_labels(load_arrivals(first)) == {"street.jpg": 1, "bath.jpg": 2}


def test_label_files_of_one_name_each_go_with_the_photo_before_them(arrive):
    turns = {"street.jpg": JPEG}, {"labels.txt": YOLO_ROW}, {"bath.jpg": BATH}, {"labels.txt": "1" + YOLO_ROW[1:]}
    assert labelled(load_arrivals(arrive(*turns)).dataset) == {"bath.jpg": [("1", *BOX)], "street.jpg": [("0", *BOX)]}


def test_a_mask_that_could_be_of_any_photo_is_a_fault_until_its_image_is_said(arrive):
    *photos, mask = arrive({"street.jpg": JPEG, "bath.jpg": BATH, "mask.png": square(3)})
    assert faults(load_arrivals([*photos, mask])) == ["The mask mask.png has no image."]
    said = replace(mask, image=(photos[1].path.parent.resolve(), "bath.jpg"))
    assert mask_labels(load_arrivals([*photos, said])) == {"street.jpg": None, "bath.jpg": 3}


def test_a_label_file_goes_with_the_namesake_that_is_in_view(arrive):
    loaded = load_arrivals(arrive({"a.jpg": JPEG}, {"a.jpg": BATH}, {"a.xml": voc()}))
    assert labelled(loaded.dataset) == {"a.jpg": [], "upload 2/a.jpg": [("cat", *BOX)]}


SOUND = {"JPEGImages/a.jpg": JPEG, "JPEGImages/b.jpg": BATH, "Annotations/a.xml": voc(), "Annotations/b.xml": voc()}
FAULTS = {
    "a box outside": {"Annotations/a.xml": voc(boxes=[OUTSIDE])},
    "a bad row": {"Annotations/a.xml": voc(boxes=[BOX, [1, 2, "x", 4]])},
    "a broken file": {"Annotations/a.xml": voc()[:40]},
    "a stray label file": {"Annotations/gone.xml": voc("gone.jpg")},
    "a broken image": {"JPEGImages/b.jpg": b"no picture"},
}


def inside(top, files):
    return zipped({f"{top}/{name}": content for name, content in files.items()})


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["bccd.zip", "bccd (1).zip"])
def test_a_corrected_zip_leaves_nothing_of_the_one_that_it_replaces(arrive, fault, name):
    inputs = arrive({"bccd.zip": inside("bccd", SOUND | FAULTS[fault])}, {name: inside("bccd", SOUND)})
    assert faults(load_arrivals(inputs[:1]))
    loaded = load_arrivals(inputs)
    assert (check_labels(loaded.dataset), labelled(loaded.dataset)) == ([], labelled(load_dataset(inputs[1].path)))


def test_a_corrected_zip_is_known_by_its_pictures_and_another_set_of_its_name_is_kept(arrive):
    faulty = {"bccd.zip": inside("bccd", SOUND | FAULTS["a stray label file"])}
    loaded = load_arrivals(arrive(faulty, {"mended.zip": inside("mended", SOUND)}))
    assert (faults(loaded), len(loaded.dataset)) == ([], 2)
    other = SOUND | {"JPEGImages/a.jpg": encoded(noise(2), "JPEG"), "JPEGImages/b.jpg": encoded(noise(3), "JPEG")}
    loaded = load_arrivals(arrive(faulty, {"bccd.zip": inside("bccd", other)}))
    assert [len(boxes) for boxes in labelled(loaded.dataset).values()] == [1] * 4


@pytest.mark.parametrize("fault", list(FAULTS)[:3])
@pytest.mark.parametrize("mended", [{"a.xml": voc()}, {"changes.zip": zipped({"bccd/Annotations/a.xml": voc()})}])
def test_a_corrected_file_leaves_no_fault_of_the_one_that_it_replaces(arrive, fault, mended):
    loaded = load_arrivals(arrive({"bccd.zip": inside("bccd", SOUND | FAULTS[fault])}, mended))
    assert (check_labels(loaded.dataset), list(labelled(loaded.dataset).values())) == ([], [[("cat", *BOX)]] * 2)


@pytest.mark.parametrize(
    ("name", "faulty", "sound"),
    [
        ("all.json", coco("a.jpg", "b.jpg", "gone.jpg"), coco("a.jpg", "b.jpg")),
        ("all.json", coco("x.jpg", "y.jpg"), coco("a.jpg", "b.jpg")),
        ("all.json", '{"images": [', coco("a.jpg", "b.jpg")),
        ("labels.zip", zipped({"all.json": coco("a.jpg")})[:50], zipped({"all.json": coco("a.jpg", "b.jpg")})),
        ("c.png", PNG[:100], PNG),
        ("data.yaml", "nc: 3\nnames: [cat]", "nc: 1\nnames: [cat]"),
    ],
)
def test_a_single_file_that_comes_again_corrects_itself(arrive, name, faulty, sound):
    inputs = arrive({"a.jpg": JPEG, "b.jpg": BATH}, {name: faulty}, {name: sound})
    assert faults(load_arrivals(inputs[:-1]))
    assert faults(load_arrivals(inputs)) == []


def test_a_correction_for_one_image_of_a_large_file_takes_only_that_image(arrive):
    labels = coco("a.jpg", "b.jpg")
    labels["annotations"].append({"id": 9, "image_id": 1, "category_id": 7, "bbox": [1, 2, 3]})
    loaded = load_arrivals(arrive({"a.jpg": JPEG, "b.jpg": BATH, "all.json": labels}, {"a.xml": voc(name="dog")}))
    assert (faults(loaded), labelled(loaded.dataset)) == ([], {"a.jpg": [("dog", *BOX)], "b.jpg": [("cat", *BOX)]})


def test_label_files_of_one_name_for_different_images_are_both_used(arrive):
    turns = {"a.jpg": JPEG, "b.jpg": BATH}, {"all.json": coco("a.jpg")}, {"all.json": coco("b.jpg")}
    assert labelled(load_arrivals(arrive(*turns)).dataset) == {"a.jpg": [("cat", *BOX)], "b.jpg": [("cat", *BOX)]}


def test_later_masks_in_a_zip_take_the_place_of_earlier_ones(arrive):
    first = {"images/a.jpg": JPEG, "images/b.jpg": BATH, "masks/a.png": square(1)[:50], "masks/b.png": square(1)}
    loaded = load_arrivals(arrive({"set.zip": zipped(first)}, {"mended.zip": zipped({"masks/a.png": square(2)})}))
    assert mask_labels(loaded) == {"images/a.jpg": 2, "images/b.jpg": 1}


def test_findings_cite_the_paths_that_are_in_the_zip(arrive):
    inputs = arrive({"bccd.zip": inside("bccd", SOUND | FAULTS["a box outside"])}, {"c.png": PNG})
    (alone,) = faults(load_arrivals(inputs[:1]))
    assert alone.endswith("See bccd/Annotations/a.xml, object 1.")
    (among_others,) = faults(load_arrivals(inputs))
    assert among_others.endswith("See bccd.zip/bccd/Annotations/a.xml, object 1.")


def test_a_broken_zip_costs_no_other_file(arrive, tmp_path):
    files = {"images.zip": zipped({"a.jpg": JPEG}), "more.zip": b"PK\3\4 cut short"}
    for dataset in (load_arrivals(arrive(files)).dataset, load_dataset(folder(tmp_path / "set", files))):
        assert (len(dataset), [(each.kind, each.file) for each in dataset.findings]) == (
            1,
            [("unreadable", "more.zip")],
        )
