"""`augscope compare`: predicted masks and probability maps against the labels."""

import json
import re

import cv2
import nibabel
import numpy as np
import pytest

from augscope import load_dataset
from augscope.statistics.segmentation import AGREED, EXTRA, MISSED, agreement_map, score_masks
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


@pytest.mark.parametrize("rare", [True, False])
@pytest.mark.parametrize("scale", [lambda hot: hot, lambda hot: 0.9 * hot + 0.02, lambda hot: 9 * hot - 4])
def test_sigmoids_are_told_from_all_samples_although_a_class_is_rare_or_absent(tmp_path, scale, rare):
    truths = {f"{number:02}.png": band(0, 4) + band(6, 8, 2 * (rare and number == 29)) for number in range(30)}
    hot = {f"{name}.npy": np.dstack([truth == 1, truth == 2]).astype("f4") for name, truth in truths.items()}
    found = compared(tmp_path, truths, {name: scale(each) for name, each in hot.items()})
    assert found["dice"] == dict.fromkeys("012" if rare else "01", 1)


def test_a_softmax_over_labels_that_have_no_background_starts_at_1(tmp_path):
    truth = band(0, 3) + band(3, 7, 2) + band(7, 10, 3)
    found = compared(tmp_path, {"a.png": truth}, {"a.npy": np.eye(3)[truth - 1] * 0.1 + 0.3})
    assert found["dice"] == dict.fromkeys("123", 1)


def disc(value=255):
    return cv2.circle(np.zeros((90, 120), np.uint8), (50, 40), 27, value, -1)


@pytest.mark.parametrize(
    ("labels", "truth", "name", "prediction"),
    [
        ("a.jpg", disc(), "a.png", disc()),
        ("a.png", disc(), "a.jpg", disc()),
        ("a.jpg", disc(), "a.jpg", disc()),
        ("a.png", cv2.blur(disc(), (3, 3)), "a.png", disc(1)),
        ("a.png", disc(1) + disc(1) * (np.arange(120) > 50), "a.jpg", disc()),
    ],
)
def test_lossy_and_smooth_masks_have_two_classes(tmp_path, labels, truth, name, prediction):
    found = compared(tmp_path, {labels: truth}, {name: prediction})
    assert len(found["dice"]) == 2 and found["mean_dice"] > 0.99


def stripes(labels):
    return np.tile(np.repeat(np.uint8(labels), 60 // len(labels)), (8, 1))


def mix_up(folder, truths, predictions):
    """The fault that is found in masks of stripes, where the model is a column off."""
    truths = {f"{at}.png": stripes(labels) for at, labels in enumerate(truths)}
    predictions = {f"{at}.png": np.roll(stripes(labels), 1, 1) for at, labels in enumerate(predictions)}
    found = compared(folder, truths, predictions)
    faults = [each for each in found["findings"] if each["fault"]]
    assert all(found["verdict"].startswith(each["message"]) for each in faults)
    return [f"{each['kind']}: {each['message']}" for each in faults]


@pytest.mark.parametrize(
    ("truths", "predictions", "words"),
    [
        ([[1, 2, 3], [1, 2, 4]], [[0, 1, 2], [0, 1, 3]], "class_numbers: .* one less"),
        ([[0, 1, 2], [0, 2, 3]], [[0, 0, 1], [0, 1, 2]], "class_numbers: .* one less"),
        ([[0, 1, 2], [0, 2, 3]], [[1, 2, 3], [1, 3, 4]], "class_numbers: .* one more"),
        ([[4, 7, 11, 26], [7, 8, 24]], [[0, 0, 2, 13], [0, 1, 11]], "class_numbers: .* are in Cityscapes' train ids"),
        ([[0, 2, 13], [0, 1, 11]], [[7, 11, 26], [7, 8, 24]], "class_numbers: .* are in Cityscapes' label ids"),
        ([[0, 50, 100], [0, 150, 50]], [[0, 1, 2], [0, 3, 1]], "class_numbers: .* in a row from 1"),
        ([[0, 1, 2, 3, 4, 5]] * 2, [[0, 1, 2, 3, 5, 4]] * 2, "class_numbers: .* 4 as 5, 5 as 4"),
        ([[0, 1, 0]], [[1, 0, 1]], "class_numbers: .* 0 as 1, 1 as 0"),
        ([[0, 1, 2, 3]] * 3, [[0, 2, 3, 1], [0, 3, 1, 2], [0, 2, 1, 3]], "by_object: The labels and the predictions"),
        ([[0, 1, 1, 1, 1], [0, 1, 1]], [[0, 1, 2, 3, 4], [0, 1, 2]], "by_object: The predictions give"),
        ([[0, 1, 1, 1], [0, 1, 1, 1]], [[0, 1, 7, 7], [0, 7, 9, 9]], "class_numbers: The labels have"),
        ([[0, 1, 2, 3, 4], [0, 1, 2]], [[0, 1, 1, 1, 1], [0, 1, 1]], "by_object: The labels give"),
    ],
)
def test_a_mix_up_of_numbers_is_named_and_leads_the_verdict(tmp_path, truths, predictions, words):
    (fault,) = mix_up(tmp_path, truths, predictions)
    assert re.search(words, fault)


@pytest.mark.parametrize(
    ("truths", "predictions"),
    [
        ([[0, 1, 1], [0, 1, 2]], [[0, 0, 0], [0, 0, 0]]),
        ([[0, 1, 2, 3], [0, 1, 2, 3]], [[0, 1, 1, 1], [0, 1, 1, 1]]),
        ([[0, 1, 2, 3], [0, 1, 2, 3]], [[0, 1, 2, 4], [0, 1, 2, 4]]),
        ([[0, 1], [0, 2], [0, 3], [0, 1], [0, 2]], [[0, 2], [0, 2], [0, 1], [0, 1], [0, 3]]),
        ([[0, 1, 2, 3, 4, 5], [0, 1, 2]], [[0, 1, 2, 3, 4, 5], [0, 1, 2]]),
    ],
)
def test_a_weak_model_is_not_blamed_on_its_numbers(tmp_path, truths, predictions):
    assert mix_up(tmp_path, truths, predictions) == []


def test_the_function_the_command_and_the_report_agree(tmp_path):
    truths = {"a.png": band(0, 4) + band(5, 9, 2), "b.png": band(0, 4)}
    found = compared(tmp_path, truths, truths | {"a.png": band(0, 4) + band(5, 6, 2)}, "--report", tmp_path / "r.html")
    assert found["verdict"].startswith("The mean Dice is 0.700, over 2 samples. The weakest class is 2 (0.400)")
    assert score_masks(load_dataset(tmp_path / "set"), tmp_path / "out").to_dict() == found
    page = (tmp_path / "r.html").read_text()
    assert found["verdict"] in page and page.count("<img") == 2 and "augscope compare " in page
