"""A loader's items are read whatever their keys, their order and the way in which they are collated."""

import numpy as np
import pytest

from augscope.interop.loaders.batches import unbatched
from augscope.interop.loaders.items import read_item

IMAGE = np.random.default_rng(0).random((3, 60, 80), np.float32)
MASK = np.arange(60 * 80).reshape(60, 80) // 2000
XYXY, CLASSES = np.float32([[8, 6, 40, 30], [20, 15, 60, 45]]), np.array([2, 1])
FRACTIONS = np.float32([[0.3, 0.3, 0.4, 0.4], [0.5, 0.5, 0.5, 0.5]])


class TypedBoxes(np.ndarray):
    class format:
        name = "CXCYWH"


@pytest.mark.parametrize(
    ("item", "layout"),
    [
        ((IMAGE, XYXY, CLASSES, np.zeros(2)), None),
        ((IMAGE, np.column_stack([XYXY, CLASSES])), None),
        ((IMAGE, np.column_stack([XYXY, CLASSES, [0, 1]])), None),
        ((IMAGE, np.column_stack([[0, 0], CLASSES, FRACTIONS]), "a.jpg"), "cxcywhn"),
        ((IMAGE, {"boxes": FRACTIONS.view(TypedBoxes), "labels": CLASSES}), "cxcywhn"),
        ({"img": IMAGE, "bboxes": FRACTIONS, "cls": CLASSES[:, None], "batch_idx": np.zeros(2)}, None),
        ({"img": IMAGE, "bboxes": XYXY, "cls": CLASSES, "batch_idx": np.zeros(2)}, "xyxy"),
        ({"frame": IMAGE, "area": np.ones(2), "gt_boxes": XYXY, "category_ids": CLASSES}, None),
        ((IMAGE, [{"bbox": box, "label": label} for box, label in zip(XYXY, CLASSES, strict=True)]), "xyxy"),
        ((IMAGE, [{"bbox": XYXY[at], "bbox_mode": 0, "category_id": CLASSES[at]} for at in (0, 1)]), None),
    ],
)
def test_boxes_and_their_classes_are_found(item, layout):
    read = read_item(item, layout)
    assert np.allclose(read.boxes, XYXY) and read.labels.tolist() == [2, 1]


def test_a_padded_image_is_cut_to_the_size_that_its_boxes_are_fractions_of():
    target = {"boxes": FRACTIONS, "class_labels": CLASSES, "size": np.array([60, 80]), "orig_size": np.array([6, 8])}
    read = read_item({"pixel_values": np.pad(IMAGE, ((0, 0), (0, 9), (0, 30))), "labels": target}, "cxcywhn")
    assert read.image.shape == (60, 80, 3) and np.allclose(read.boxes, XYXY)


@pytest.mark.parametrize("objects", [[0, 1], [0, 0, 1, 1]], ids=["one_an_image", "two_an_image"])
def test_rows_that_name_their_image_go_to_it(objects):
    rows = np.arange(len(objects))
    batch = {"images": np.stack([IMAGE] * 2), "boxes": XYXY[rows % 2], "labels": rows, "batch_idx": np.array(objects)}
    second = read_item(unbatched(batch, True)[1], None)
    assert second.labels.tolist() == rows[len(rows) // 2 :].tolist()
    assert np.array_equal(second.boxes, XYXY[second.labels % 2])


def test_a_mask_that_stands_before_its_image_is_not_taken_for_it():
    read = read_item({"mask": MASK, "rgb": IMAGE}, None)
    assert read.image.shape == (60, 80, 3) and np.array_equal(read.mask, MASK)


def test_a_value_under_an_unknown_key_gives_way_to_the_label():
    assert np.array_equal(read_item({"image": IMAGE, "edge": MASK // 2, "label": MASK}, None).mask, MASK)


def test_an_index_before_the_image_is_no_class():
    assert read_item((7, IMAGE, 2), None).class_weights == {2: 1}


def test_of_several_views_the_first_is_read():
    views = [np.stack([IMAGE] * 3), np.zeros((3, *IMAGE.shape), np.float32)]
    items = [read_item(each, None) for each in unbatched([views, np.arange(3)], True)]
    assert [each.class_weights for each in items] == [{0: 1}, {1: 1}, {2: 1}] and items[0].image.any()


def test_the_keypoints_of_many_objects_are_no_mask():
    read = read_item((np.zeros((3, 256, 256)), np.full((9, 17, 3), 2.5)), None)
    assert read.mask is None and read.keypoints.shape == (9, 17, 3)


@pytest.mark.parametrize(
    "target", [IMAGE[:, :15, :20], IMAGE[::-1], {"boxes": np.column_stack([XYXY + 0.5, [0.3, 1.2]])}]
)
def test_heat_maps_second_views_and_angles_are_not_misread(target):
    read = read_item((IMAGE, target), None)
    assert read.mask is None and not read.columns()
