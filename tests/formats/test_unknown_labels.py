"""A dataset tells an image with no objects from one whose objects nobody knows, and names what it cannot decode."""

import pytest

from augscope.core.errors import DataError
from augscope.formats import load_dataset
from tests.formats.making import JPEG, MASK, YOLO_ROW, coco, folder

PHOTOS = dict.fromkeys(["train/a.jpg", "train/b.jpg", "val/c.jpg"], JPEG)
UTF16 = YOLO_ROW.encode("utf-16")


@pytest.mark.parametrize(
    ("labels", "unmentioned", "unread"),
    [
        ({}, [], []),
        ({"train/a.txt": YOLO_ROW, "train/b.txt": ""}, [2], []),
        ({"train/a_mask.png": MASK}, [1, 2], []),
        ({"train/a.txt": YOLO_ROW, "train/b.txt": UTF16}, [1, 2], [1]),
        ({"all.json": '{"images": ['}, [], [0, 1, 2]),
        ({"train.json": coco("a.jpg"), "val.json": '{"images": ['}, [1, 2], [2]),
    ],
)
def test_which_images_have_unknown_labels(labels, unmentioned, unread, tmp_path):
    dataset = load_dataset(folder(tmp_path, PHOTOS | labels))
    assert dataset.unmentioned.nonzero()[0].tolist() == unmentioned
    assert dataset.labels_unread.nonzero()[0].tolist() == unread
    assert dataset.unknown_labels == {*unmentioned, *unread}
    assert dataset.only("val").unknown_labels == ({0} if 2 in dataset.unknown_labels else set())


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"data.yaml": "train: train.txt\nval: val.txt", "train.txt": "./train/a.jpg"}, ["train", None, "val"]),
        ({"train.txt": "a"}, ["train", None, "val"]),
        ({"trainval.txt": "a\nb"}, [None, None, "val"]),
    ],
)
def test_an_unreadable_list_moves_no_image_into_train(lists, expected, tmp_path):
    dataset = load_dataset(folder(tmp_path, PHOTOS | lists | {"val.txt": "./train/b.jpg".encode("utf-16")}))
    assert list(dataset.splits) == expected
    assert [(each.kind, each.file) for each in dataset.findings if each.fault] == [("unreadable", "val.txt")]
    assert not dataset.labels_unread.any()


def test_a_mask_that_cannot_be_decoded_is_an_error_that_names_it(tmp_path):
    dataset = load_dataset(folder(tmp_path, {"images/a.jpg": JPEG, "masks/a.png": MASK[:60]}))
    with pytest.raises(DataError, match=r"masks/a\.png"):
        dataset[0]
    assert dataset.read(0, mask=False).size == (80, 100)
