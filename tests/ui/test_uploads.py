"""An upload only adds, in whatever order files come, and each is accounted for."""

import random
from pathlib import Path

import numpy as np
import pytest

from augscope import Recipe, load_dataset
from augscope.checks import check_labels
from augscope.core import limits
from augscope.formats import Reading
from augscope.statistics.segmentation import compare_masks
from augscope.ui.session import library, own_files
from augscope.ui.session.edits import EDITS, Change, add_box, set_change
from augscope.ui.session.undoing import take_step
from augscope.ui.session.visit import Visit, acting_for
from tests.formats.making import (
    BOX,
    JPEG,
    MASK,
    PIXELS,
    PNG,
    as_bytes,
    coco,
    encoded,
    folder,
    results,
    square,
    voc,
    zipped,
)

CASES = Path(__file__).parents[1] / "label_cases"
OTHER, THIRD = encoded(PIXELS[::-1]), encoded(PIXELS[:, ::-1], "JPEG")
SET = {"images/p.jpg": JPEG, "images/q.jpg": THIRD, "masks/p.png": MASK, "annotations.json": coco("p.jpg", "q.jpg")}
SECOND = {"images/r.png": OTHER, "annotations.json": coco("r.png", bbox=(1, 2, 3, 4), category=(7, "dog"))}
FOLDER = {"pets/images/s.jpg": JPEG, "pets/labels/s.txt": "0 0.2 0.5 0.2 0.5", "pets/classes.txt": "bird"}

# Each of these arrives in one piece.
ARRIVALS = [
    {"set.zip": zipped(SET)},
    {"augmented.zip": zipped(SECOND)},
    FOLDER,
    {"photo.png": PNG},
    {"photo.png": encoded(square(2))},
    {"cat.jpg": JPEG},
    {"cat.png": encoded(np.dstack([square(200), square(0), square(90)]))},
    {"cat.xml": voc("cat.jpg")},
    {"dog.jpg": THIRD},
    {"dog_mask.png": encoded(square(3))},
    {"boxes.csv": "filename,xmin,ymin,xmax,ymax,class\ndog.jpg,5,6,7,8,fox"},
    {"cut.zip": zipped(SET)[:300]},
    {"cut.png": PNG[:200]},
    {"phone.jxl": b"unknown"},
    {"scan.mha": b"unknown"},
    {"broken.json": '{"images": ['},
]
BROKEN = {"cut.zip", "cut.png", "phone.jxl", "scan.mha", "broken.json"}
EXPECTED = {
    "images/p.jpg": (True, [BOX], ["cat"]),
    "images/q.jpg": (False, [BOX], ["cat"]),
    "images/r.png": (False, [[1, 2, 4, 6]], ["dog"]),
    "images/s.jpg": (False, [BOX], ["bird"]),
    "photo.png": (True, [], []),
    "cat.jpg": (True, [BOX], ["cat"]),
    "dog.jpg": (True, [[5, 6, 7, 8]], ["fox"]),
}


@pytest.fixture
def state():
    visit = Visit()
    with acting_for(visit):
        yield visit
    visit.forget()


def give(files, role="auto"):
    own_files.add([(name, as_bytes(content)) for name, content in files.items()], role)


def contents(state):
    return {
        sample.name: (
            sample.mask is not None,
            sample.boxes.xyxy.round(3).tolist(),
            [sample.class_name(label) for label in sample.boxes.labels],
        )
        for sample in state.uploads.dataset or ()
    }


def entry(state, name, at=-1):
    return [pair for pair in state.uploads.accounts if pair[0].name == name][at]


def said(state, name, at=-1):
    account = entry(state, name, at)[1]
    return " ".join([*account.uses, *(finding.message for finding in account.findings)])


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_uploads_gives_the_same_set_and_loses_nothing_on_the_way(state, seed):
    dice = random.Random(seed)
    waiting, seen = dice.sample(ARRIVALS, len(ARRIVALS)), set()
    while waiting:
        count = dice.choice([1, 1, 2, 4])
        batch, waiting = waiting[:count], waiting[count:]
        own_files.add([(name, as_bytes(content)) for files in batch for name, content in files.items()])
        dataset = state.uploads.dataset
        names = {name for at, name in enumerate(dataset.names) if dataset.image_file(at)} if dataset else set()
        assert seen <= names
        seen = names & EXPECTED.keys()
    assert contents(state) == EXPECTED
    photo = state.uploads.dataset[state.uploads.dataset.positions["photo.png"]]
    np.testing.assert_equal((photo.image, photo.mask), (PIXELS, square(2)))
    faulty = {given.name for given, account in state.uploads.accounts if any(each.fault for each in account.findings)}
    assert (faulty, len(state.uploads.value)) == (BROKEN, len(ARRIVALS))
    assert all(account.uses for given, account in state.uploads.accounts if given.name not in BROKEN)
    assert all(any(name in error for error in state.errors) for name in BROKEN)
    assert not any(state.uploads.folder.name in text for text in state.errors + state.notices)


@pytest.mark.parametrize("as_zip", [False, True])
def test_an_upload_has_the_names_and_the_draws_of_load_dataset(state, tmp_path, as_zip):
    give({"coco12.zip": zipped(SET)} if as_zip else {f"coco12/{name}": each for name, each in SET.items()})
    own, theirs = state.uploads.dataset, load_dataset(folder(tmp_path, SET))
    recipe = Recipe(steps=[{"op": "distorted_crop"}, {"op": "cutmix"}])
    assert list(own.names) == list(theirs.names)
    np.testing.assert_array_equal(recipe(own[1], dataset=own).image, recipe(theirs[1], dataset=theirs).image)
    give({"more.zip": zipped({"images/p.jpg": THIRD, "images/z.jpg": THIRD})})
    assert set(contents(state)) == {"images/p.jpg", "images/q.jpg", "more.zip/images/p.jpg", "images/z.jpg"}
    assert (contents(state)["images/p.jpg"], contents(state)["more.zip/images/p.jpg"]) == (
        (True, [BOX], ["cat"]),
        (False, [], []),
    )


@pytest.mark.parametrize("name", ["a.xml", "a (1).xml"])
@pytest.mark.parametrize(
    "first",
    [
        {"a.jpg": JPEG, "b.jpg": THIRD, "a.xml": voc()},
        {"voc.zip": zipped({"JPEGImages/a.jpg": JPEG, "JPEGImages/b.jpg": THIRD, "Annotations/a.xml": voc()})},
        {"set/a.jpg": JPEG, "set/b.jpg": THIRD, "set/all.json": coco("a.jpg", "b.jpg")},
    ],
)
def test_a_corrected_label_file_is_used_until_it_is_removed(state, first, name):
    give(first)
    before = contents(state)
    give({name: voc(boxes=[[1, 2, 30, 40]])})
    (changed,) = [sample for sample, now in contents(state).items() if now != before[sample]]
    assert (changed[-5:], contents(state)[changed][1], state.errors) == ("a.jpg", [[1, 2, 30, 40]], [])
    assert any(f"{name} is used instead" in notice for notice in state.notices)
    own_files.remove(state.uploads.value[-1])
    assert contents(state) == before


def test_a_set_that_comes_again_corrects_itself_and_so_does_a_list_of_classes(state):
    give(FOLDER)
    give(FOLDER | {"pets/labels/s.txt": "0 0.5 0.5 1 1"})
    assert contents(state) == {"images/s.jpg": (False, [[0, 0, 100, 80]], ["bird"])}
    give({"classes.txt": "owl"})
    assert (contents(state)["images/s.jpg"][2], state.errors) == (["owl"], [])


def test_two_photos_of_one_name_are_both_kept_with_their_own_labels(state):
    give({"a.jpg": JPEG, "a.xml": voc()})
    give({"a.jpg": THIRD, "a.xml": voc(name="dog")})
    assert contents(state) == {"a.jpg": (False, [BOX], ["cat"]), "upload 2/a.jpg": (False, [BOX], ["dog"])}


def test_masks_stay_with_their_images_and_a_file_can_be_read_another_way(state):
    give({"a.png": PNG})
    give({"first.png": encoded(square(1))}, "mask")
    give({"b.png": OTHER})
    give({"second.png": encoded(square(2))}, "mask")
    assert [sample.mask.max() for sample in state.uploads.dataset] == [1, 2]
    own_files.pair(entry(state, "second.png")[0], state.uploads.dataset.image_file(0).location)
    assert [getattr(sample.mask, "max", str)() for sample in state.uploads.dataset] == [2, ""]
    assert "has the mask second.png" in said(state, "first.png")
    own_files.read_as([entry(state, "second.png")[0]], "image")
    assert {name: row[0] for name, row in contents(state).items()} == {
        "a.png": True,
        "b.png": False,
        "second.png": False,
    }


def test_what_went_with_the_only_image_stays_with_it(state):
    found = [{"image_id": 42, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}]
    for files in ({"photo.png": PNG}, {"mask.png": MASK}, {"found.json": found}, {"other.png": OTHER}):
        give(files)
    assert [(each.name, each.mask is not None, len(each.detections)) for each in state.uploads.dataset] == [
        ("other.png", False, 0),
        ("photo.png", True, 1),
    ]
    assert state.errors == []


def test_each_table_keeps_its_own_reading_and_none_is_guessed(state):
    give({"set.zip": zipped({"a.jpg": JPEG, "t.csv": "file,x,y,w,h\na.jpg,30,30,20,10"})})
    assert (own_files.ASKED.value, contents(state)["a.jpg"][1]) == (["t.csv"], [])
    own_files.settle(["t.csv"], Reading("cxcywh", False))
    give({"b.jpg": THIRD, "t.csv": "file,x,y,w,h\nb.jpg,30,30,20,10"})
    assert own_files.ASKED.value == ["t.csv"]
    own_files.settle(["t.csv"], Reading("xywh", False))
    assert [contents(state)[name][1] for name in ("a.jpg", "b.jpg")] == [[[20, 25, 40, 35]], [[30, 30, 50, 40]]]


def test_edits_follow_their_image_and_go_with_it(state):
    give({"one.zip": zipped({"a.jpg": JPEG})})
    give({"two.zip": zipped({"a.jpg": THIRD, "a.xml": voc()})})
    add_box("uploads/a.jpg", "boxes", (1, 1, 5, 5), 0)
    set_change("uploads/two.zip/a.jpg", "boxes", Change(removed=[0]))
    state.end_step()
    own_files.remove(entry(state, "one.zip")[0])
    assert EDITS.value.boxes == {"uploads/a.jpg": Change(removed=[0])}
    take_step(back=True)
    assert (set(contents(state)), len(EDITS.value.boxes)) == ({"a.jpg", "two.zip/a.jpg"}, 2)
    own_files.remove(entry(state, "one.zip")[0])
    give({"a.xml": voc(boxes=[[1, 2, 3, 4]])})
    assert (len(library.chosen().all_frames.boxes), "changes to the earlier ones are gone" in str(state.notices)) == (
        1,
        True,
    )


def test_only_what_is_past_the_limit_is_refused_and_removed_files_make_room(state, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", len(PNG) + len(JPEG) + 100)
    give({"a.png": PNG, "b.png": OTHER, "c.jpg": JPEG})
    assert (set(contents(state)), "b.png could not be stored" in state.errors[0]) == ({"a.png", "c.jpg"}, True)
    own_files.remove(entry(state, "a.png")[0])
    give({"b.png": OTHER})
    assert set(contents(state)) == {"b.png", "c.jpg"}


def test_what_is_not_used_is_named_once_and_with_the_zip_that_it_came_in(state):
    give({"one.zip": zipped({"a.jpg": JPEG, "b.jxl": b"x", "best.pt": b"x", "README.md": "text"})})
    give({"two.zip": zipped({"c.jpg": THIRD, "last.pt": b"x"})})
    assert [[(each.fault, each.message) for each in account.findings] for _, account in state.uploads.accounts] == [
        [
            (False, "1 .jxl file went unused: one.zip/b.jxl. Save images as JPEG, PNG or TIFF."),
            (False, "1 .pt file went unused: one.zip/best.pt."),
        ],
        [(False, "1 .pt file went unused: two.zip/last.pt.")],
    ]
    assert len(state.uploads.dataset.findings) == 3


@pytest.mark.parametrize("case", sorted(CASES.glob("[!_]*/")), ids=lambda path: path.name)
def test_an_uploaded_folder_is_read_as_load_dataset_reads_it(state, case):
    def facts(dataset):
        return [
            (
                each.name,
                each.split,
                each.image.shape,
                each.mask,
                each.mask_classes,
                each.boxes.xyxy,
                each.boxes.keypoints,
            )
            for each in dataset
        ], dataset.all_classes

    give({f"set/{file.relative_to(case).as_posix()}": file.read_bytes() for file in case.rglob("*") if file.is_file()})
    np.testing.assert_equal(facts(state.uploads.dataset), facts(load_dataset(case)))


def test_an_upload_is_not_at_fault_for_lacking_what_another_has(state):
    give({"set.zip": zipped({"images/a.jpg": JPEG, "masks/a.png": MASK, "labels/a.txt": "0 .5 .5 .2 .2"})})
    give({"bare.zip": zipped({"images/b.jpg": THIRD, "inner.zip": zipped(SET)})})
    assert [each.message for each in check_labels(state.uploads.dataset) if each.fault] == []
    assert state.notices == ["1 .zip file went unused: bare.zip/inner.zip. Unpack it first."]


@pytest.mark.parametrize(
    ("later", "count"),
    [
        ({"found.json": results(1, 1)}, 2),
        ({"found (1).json": results(1, 1)}, 2),
        ({"other model.json": results(1, 1)}, 3),
        ({"other model.zip": zipped({"results.json": results(1, 1)})}, 3),
    ],
)
def test_later_detections_add_unless_they_are_the_same_file_again(state, later, count):
    for files in ({"a.jpg": JPEG, "all.json": coco("a.jpg")}, {"found.json": results(1)}, later):
        give(files)
    sample = state.uploads.dataset[0]
    assert (len(sample.boxes), len(sample.detections), state.errors) == (1, count, [])
    assert ["2 models" in notice for notice in state.notices] == [count == 3]


SEGMENTED = {"images/p.jpg": JPEG, "images/q.jpg": THIRD, "masks/p.png": MASK, "masks/q.png": MASK}
HALF = encoded(square() * (np.arange(100) < 20).astype(np.uint8))


def dice(name="uploads"):
    predictions = own_files.predictions_of(name)
    return {image.name: round(image.dice(1), 3) for image in compare_masks(predictions).images} if predictions else {}


def test_two_masks_called_mask_stay_with_their_photos(state):
    for files in ({"street.jpg": JPEG}, {"mask.png": MASK}, {"bath.jpg": THIRD}, {"mask.png": MASK}):
        give(files)
    assert [account.uses for _, account in state.uploads.accounts][1::2] == [
        ["mask of street.jpg"],
        ["mask of bath.jpg"],
    ]
    assert (state.errors, state.notices) == ([], [])


def test_a_replaced_zip_is_listed_with_no_fault_and_comes_back_when_the_later_is_removed(state):
    give({"set.zip": zipped(SET | {"gone.xml": voc("gone.jpg")})})
    give({"set.zip": zipped(SET)})
    assert [account.has_fault for _, account in state.uploads.accounts] == [False, False]
    assert said(state, "set.zip", 0) == "The later set.zip is used instead of set.zip."
    own_files.remove(state.uploads.value[-1])
    assert entry(state, "set.zip")[1].has_fault


@pytest.mark.parametrize("dropped", [{"q.png": HALF}, {"run2.zip": zipped({"q.png": HALF})}, {"mask.png": HALF}])
def test_with_predictions_open_a_dropped_mask_waits_until_it_is_known_which_it_is(state, dropped):
    give({"set.zip": zipped(SEGMENTED)})
    give({"p.png": HALF}, "prediction")
    library.choose("uploads", "images/q.jpg")
    dataset = state.uploads.dataset
    give(dropped)
    assert (state.uploads.value[-1].said, state.uploads.dataset is dataset) == ("undecided", True)
    own_files.read_as(state.uploads.value[-1:], "prediction")
    assert dice() == {"images/p.jpg": 0.667, "images/q.jpg": 0.667}
    own_files.read_as(state.uploads.value[-1:], "mask")
    assert (dice(), state.uploads.dataset[1].mask.sum()) == ({"images/p.jpg": 0.667}, 400)


def test_a_file_named_as_a_prediction_is_one_and_a_new_photo_is_not_asked_about(state):
    give({"set.zip": zipped(SEGMENTED)})
    give({"p_pred.png": HALF})
    give({"new.jpg": JPEG, "new_mask.png": HALF})
    give({"more.zip": zipped({"images/p.png": OTHER, "masks/p.png": HALF})})
    assert [upload.said for upload in state.uploads.value] == ["auto", "prediction", "auto", "auto", "auto"]
    assert dice() == {"images/p.jpg": 0.667}


def test_predictions_are_listed_replaced_undone_and_cleared_and_outlast_a_broken_zip(state):
    give({"set.zip": zipped(SEGMENTED)})
    give({"cut.zip": zipped({"p.png": HALF})[:60], "run.zip": zipped({"p.png": HALF, "q.png": HALF})}, "prediction")
    assert (said(state, "run.zip"), len(state.errors), "cut.zip" in state.errors[0]) == (
        "predictions for 2 images",
        1,
        True,
    )
    state.end_step()
    give({"q.png": MASK}, "prediction")
    assert dice() == {"images/p.jpg": 0.667, "images/q.jpg": 1}
    take_step(back=True)
    assert dice() == {"images/p.jpg": 0.667, "images/q.jpg": 0.667}
    own_files.clear()
    assert (state.uploads.predictions, state.uploads.value) == ({}, ())


def test_predictions_for_a_sample_set_are_listed_and_make_no_dataset(state):
    library.choose("nuclei")
    give({"nuclei.png": encoded(library.chosen().all_frames.mask.astype(np.uint8))}, "prediction")
    assert (said(state, "nuclei.png"), state.uploads.dataset) == ("prediction for images/nuclei.png", None)
    assert (state.set_name, dice("nuclei"), dice("photos")) == ("nuclei", {"images/nuclei.png": 1}, {})


def test_a_sample_whose_mask_cannot_be_decoded_is_shown_and_the_mask_is_named(state):
    give({"set.zip": zipped(SEGMENTED | {"masks/p.png": MASK[:60]})})
    library.choose("uploads", "images/p.jpg")
    assert (library.chosen().all_frames.mask, "masks/p.png cannot be read" in state.errors[-1]) == (None, True)
