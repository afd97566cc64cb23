"""`augscope compare`: predicted masks and probability maps against the labels."""

import json

import cv2
import nibabel
import numpy as np
import pytest

from augscope.statistics.segmentation import AGREED, EXTRA, MISSED, agreement_map
from tests.commands import augscope


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, array)
    elif path.suffix == ".gz":
        nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), path)
    else:
        cv2.imwrite(str(path), array)


def compared(folder, truths, predictions, *flags, status=0):
    for name, truth in truths.items():
        save(folder / "set/images" / name, np.zeros(truth.shape[: 3 if name.endswith("gz") else 2], np.uint8))
        save(folder / "set/masks" / name, truth)
    for name, prediction in predictions.items():
        save(folder / "out" / name, prediction)
    ran = augscope("compare", folder / "set", "--predictions", folder / "out", "--json", *flags)
    assert ran.status == status, ran.err
    return json.loads(ran.out) if ran.out else ran.err


def band(start, stop, value=1, dtype=np.uint8):
    mask = np.zeros((8, 10), dtype)
    mask[:, start:stop] = value
    return mask


def test_figures_are_over_all_pixels_but_the_ignored_and_the_worst_image_comes_first(tmp_path):
    truths = {"a.png": band(0, 4) + band(4, 6, 2) + band(9, 10, 255), "b.png": band(0, 2), "c.png": band(0, 0)}
    predictions = {
        "a.png": band(0, 3) + band(3, 6, 2) + band(9, 10, 2),
        "b_pred.png": band(1, 5),
        "c.png": band(0, 1, 3),
    }
    found = compared(tmp_path, truths, predictions)
    assert found["iou"] == pytest.approx({"0": 17 / 22, "1": 4 / 9, "2": 2 / 3, "3": 0})
    assert found["dice"]["1"] == pytest.approx(8 / 13)
    assert [image["name"] for image in found["worst"]] == ["images/c.png", "images/b.png", "images/a.png"]


CHANCES = band(0, 2, 0.9, "f4") + band(2, 3, 0.6, "f4") + band(3, 4, 0.3, "f4")


@pytest.mark.parametrize("label", [1, 255])
@pytest.mark.parametrize(
    ("name", "prediction"),
    [
        ("a.npy", CHANCES),
        ("a.npy", CHANCES[None]),
        ("a.tif", CHANCES),
        ("a.png", (CHANCES * 255).astype(np.uint8)),
        ("a.png", (CHANCES * 65535).astype(np.uint16)),
        ("a.npy", np.stack([1 - CHANCES, CHANCES])),
        ("a.npy", np.dstack([1 - CHANCES, CHANCES])),
        ("a.npy", np.log((CHANCES + 0.01) / (1 - CHANCES))),
        (
            "a.png",
            (CHANCES * 200 + np.arange(80).reshape(10, 8).T % 40).astype(np.uint8) - band(3, 4, 5) + band(3, 4, 10),
        ),
    ],
)
def test_probability_maps_are_cut_at_the_threshold(tmp_path, name, prediction, label):
    truths, predictions = {"a.png": band(0, 4, label)}, {name: prediction}
    assert compared(tmp_path, truths, predictions)["iou"][str(label)] == 0.75
    assert compared(tmp_path, truths, predictions, "--threshold", 0.2)["iou"][str(label)] == 1


@pytest.mark.parametrize(("label", "predicted", "iou"), [(1, 255, 0.5), (255, 1, 0.5), (1, 2, 0)])
def test_one_class_may_be_drawn_as_1_or_as_255(tmp_path, label, predicted, iou):
    found = compared(tmp_path, {"a.png": band(0, 4, label)}, {"a.png": band(0, 2, predicted)})
    assert found["iou"][str(label)] == iou


def test_colour_masks_are_compared_by_colour(tmp_path):
    truth, predicted = (np.dstack([band(0, end, 200), band(6, 9, 90), band(0, 0)]) for end in (4, 2))
    assert compared(tmp_path, {"a.png": truth}, {"a.png": predicted})["iou"] == {"0": 0.6, "200": 0.5, "23040": 1}


def test_volumes_with_a_probability_for_each_of_many_classes(tmp_path):
    rng = np.random.default_rng(0)
    truth, chances = rng.integers(0, 6, (5, 7, 9), np.uint8), rng.dirichlet(np.ones(6), (5, 7, 9)).astype("f4")
    labels = chances.argmax(-1).astype(np.uint8)
    expected = {
        str(k): 2 * ((truth == k) & (labels == k)).sum() / ((truth == k).sum() + (labels == k).sum()) for k in range(6)
    }
    found = compared(
        tmp_path, {"a.nii.gz": truth, "b.nii.gz": truth}, {"a.nii.gz": labels, "b.npy": np.moveaxis(chances, -1, 0)}
    )
    assert found["dice"] == pytest.approx(expected)


def test_what_is_left_out_is_named(tmp_path):
    truths = dict.fromkeys(["a.png", "b.png", "c.png"], band(0, 4))
    found = compared(tmp_path, truths, {"a.png": band(0, 4), "b.png": band(0, 4).T, "z.png": band(0, 4)}, status=1)
    assert (found["compared"], found["dice"]["1"]) == (1, 1)
    assert "(10, 8)" in found["failures"][0]["message"]
    assert ["z.png" in found["notices"][0], "c.png" in found["notices"][1]] == [True, True]


@pytest.mark.parametrize(
    ("name", "prediction"),
    [("a.npy", CHANCES), ("a.png", band(0, 3, 255))],
)
def test_one_map_is_the_foreground_of_several_labels(tmp_path, name, prediction):
    found = compared(tmp_path, {"a.png": band(0, 2, 3) + band(2, 4, 7) + band(9, 10, 255)}, {name: prediction})
    assert (found["iou"], found["names"]["1"]) == ({"0": 5 / 6, "1": 0.75}, "foreground")
    assert "foreground" in found["notices"][0]


def test_instances_that_are_numbered_differently_still_have_a_foreground(tmp_path):
    found = compared(tmp_path, {"a.png": band(0, 2, 1) + band(2, 4, 2)}, {"a.png": band(1, 2, 2) + band(2, 5, 1)})
    assert (found["mean_iou"], found["foreground"]["iou"]) == (0, 0.6)


@pytest.mark.parametrize("scale", [lambda chances: chances, lambda chances: 9 * (chances - 0.5)])
def test_a_sigmoid_for_each_class_needs_no_channel_for_the_background(tmp_path, scale):
    channels = scale(np.stack([CHANCES, band(5, 7, 0.8, "f4")]))
    found = compared(tmp_path, {"a.png": band(0, 4) + band(5, 6, 2)}, {"a.npy": channels})
    assert (found["iou"]["1"], found["iou"]["2"], "first is label 1" in found["notices"][-1]) == (0.75, 0.5, True)


def test_a_file_that_holds_no_mask_is_refused(tmp_path):
    save(tmp_path / "set/a.png", band(0, 4))
    (tmp_path / "results.json").write_text("[]")
    ran = augscope("compare", tmp_path / "set", "--predictions", tmp_path / "results.json")
    assert (ran.status, "hold no masks" in ran.err) == (2, True)


def test_the_three_colours():
    truth, predicted = np.array([0, 1, 1, 0, 2, 255]), np.array([0, 1, 0, 1, 1, 1])
    assert agreement_map(truth, predicted, 255).tolist() == [0, AGREED, MISSED, EXTRA, MISSED, 0]
    assert agreement_map(truth, predicted, 255, 1).tolist() == [0, AGREED, MISSED, EXTRA, EXTRA, 0]


@pytest.mark.parametrize("turn", [[[0, -1], [1, 1], [2, 1]], [[1, 1], [2, -1], [0, -1]]])
def test_a_volume_stored_in_another_orientation_is_turned_back(tmp_path, turn):
    truth = np.random.default_rng(0).integers(0, 3, (6, 7, 8)).astype(np.uint8)
    (tmp_path / "out").mkdir()
    nibabel.save(nibabel.Nifti1Image(truth, np.eye(4)).as_reoriented(turn), tmp_path / "out/a.nii.gz")
    found = compared(tmp_path, {"a.nii.gz": truth}, {})
    assert set(found["dice"].values()) == {1} and "axes" in found["notices"][0]


def test_a_prediction_may_keep_its_images_suffix_and_a_jpeg_is_named(tmp_path):
    truths = {"a.png": band(0, 4, 3), "b.png": band(0, 10, 5)}
    found = compared(tmp_path, truths, {"a.png.npy": band(0, 4, 3), "b.jpg": band(0, 10, 5)})
    assert found["dice"]["3"] == 1 and "JPEG" in found["notices"][0]
