"""The metrics of pixels, masks and whole-image classes equal what the rendered draws show."""

import json

import numpy as np
import pytest

from augscope import Boxes, Recipe, Sample, load_dataset
from augscope.statistics import Axis, measure, sweep
from augscope.statistics.pixels import box_contrasts, measure_pixels
from tests.commands import augscope, recipe_file
from tests.formats.making import SAMPLE_DATA
from tests.statistics.making import SQUARES

KEYS = ["brightness", "contrast", "sharpness", "noise", "clipped"]


@pytest.mark.parametrize(("dtype", "top"), [(np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_pixels_are_measured_as_shares_of_their_range(dtype, top):
    values = np.random.default_rng(0).normal(0.4, 0.05, (120, 90, 3))
    values[:12] = 1
    found = measure_pixels((values * top).astype(dtype))
    assert (found.brightness, found.clipped) == pytest.approx((0.46, 0.1), abs=0.003)
    assert measure_pixels((values[12:] * top).astype(dtype)).noise == pytest.approx(0.05, rel=0.05)


def test_sharpness_follows_blur_and_not_brightness():
    image = SQUARES[0].image
    blurred = Recipe(steps=[{"op": "blur", "sigma": 2}])(SQUARES[0]).image
    assert measure_pixels(image // 2).sharpness == pytest.approx(measure_pixels(image).sharpness, rel=1e-4)
    assert measure_pixels(blurred).sharpness < measure_pixels(image).sharpness / 2
    assert tuple(measure_pixels(np.zeros((1, 1, 1), np.uint8))) == (0, 0, 0, 0, 1)


def test_the_pixels_are_those_of_the_results():
    recipe = Recipe(steps=[{"op": "distorted_crop"}, {"op": "color", "value": [0.5, 1.5]}, {"op": "noise"}])
    results = [recipe(sample, draw=draw) for sample in SQUARES for draw in range(3)]
    report = measure(recipe, SQUARES, draws=3).to_row()
    expected = np.mean([measure_pixels(result.image) for result in results], 0)
    assert report["pixels"] == pytest.approx(dict(zip(KEYS, expected, strict=True)), abs=1e-5)
    assert report["pixels_before"]["brightness"] == pytest.approx(np.mean([s.image for s in SQUARES]) / 255, abs=1e-5)
    speck = report["by_class"]["speck"]
    assert speck["vanished"]["value"] == np.mean([1 not in result.mask for result in results]) > 0
    assert speck["mask_share"]["value"] == pytest.approx(
        np.mean([(each.mask == 1).mean() for each in results]), abs=1e-5
    )


@pytest.mark.parametrize("samples", [SQUARES, [each.but(boxes=Boxes.of()) for each in SQUARES]], ids=["boxes", "masks"])
def test_blur_wipes_out_the_small_class_and_its_worst_draws_are_named(samples):
    found = measure(Recipe(steps=[{"op": "blur", "sigma": 3}]), samples)
    assert found["contrast_kept[speck]"] < 0.3 < 0.8 < found["contrast_kept[slab]"]
    assert (found["faded[speck]"], found["faded[slab]"]) == (1, 0)
    assert found.worst()[0].text.startswith("speck keeps")
    assert {one.text.split()[0] for one in found.worst(name="slab")} == {"slab"}
    halved = measure(Recipe(steps=[{"op": "distorted_crop"}, {"op": "color", "value": 0.5}]), samples, draws=4)
    assert halved["contrast_kept"] == pytest.approx(0.5, abs=0.005)


def test_a_pipeline_has_pixel_and_mask_metrics():
    def darker_right_part(image, mask):
        return image[:, 40:] // 2, mask[:, 40:]

    found = measure(darker_right_part, SQUARES, draws=2)
    assert found["brightness"] == pytest.approx(np.mean([each.image[:, 40:] for each in SQUARES]) / 510, abs=1e-5)
    assert (found["vanished[speck]"], found["vanished[slab]"]) == (1, 0)
    assert found["contrast_kept[slab]"] == pytest.approx(0.5, abs=0.01)


def test_each_row_of_a_colour_sweep_has_its_own_pixels():
    found = sweep(
        Recipe(steps=[{"op": "color"}]), SQUARES, [Axis(0, "value", [0, 0.5, 1]), Axis(0, "enabled", [False, True])]
    )
    rows = found.to_dict()["settings"]
    before = np.mean([each.image for each in SQUARES]) / 255
    assert [row["pixels"]["brightness"] / before for row in rows] == pytest.approx([1, 0, 1, 0.5, 1, 1], abs=1e-4)


def test_only_a_bounded_number_of_draws_is_rendered():
    found = measure(Recipe(steps=[{"op": "gamma", "gamma": [0.8, 1.2]}]), SQUARES[:2], draws=100_000)
    assert (found.draws_behind("lost"), found.draws_behind("brightness")) == ((2, 100_000), (2, 64))


def test_a_volume_has_no_rows_about_objects(tmp_path):
    path = recipe_file(tmp_path, {"op": "foreground_crop", "size": 24}, {"op": "noise"})
    printed = augscope("stats", path, SAMPLE_DATA / "volume", "--draws", 4).out
    assert ("Objects per image" in printed, "Mask share" in printed, "Noise" in printed) == (False, True, True)


def test_an_image_that_cannot_be_decoded_is_named(tmp_path):
    whole = (SAMPLE_DATA / "photos/images/coins.jpg").read_bytes()
    (tmp_path / "set").mkdir()
    (tmp_path / "set/good.jpg").write_bytes(whole)
    (tmp_path / "set/cut.jpg").write_bytes(whole[: whole.index(b"\xff\xda")])
    ran = augscope("stats", recipe_file(tmp_path, {"op": "blur"}), tmp_path / "set", "--json")
    report = json.loads(ran.out)
    assert (ran.status, [each["sample"] for each in report["findings"] if each["fault"]]) == (1, ["cut.jpg"])
    assert report["pixels_before"]["contrast"] == pytest.approx(
        measure_pixels(load_dataset(tmp_path / "set/good.jpg")[0].image).contrast, abs=1e-5
    )


def test_statistics_are_split_by_whole_image_class():
    names = {0: "dark", 1: "light"}
    samples = [
        Sample(f"{at}.png", np.full((32, 32, 3), 50 + 100 * label, np.uint8), classes=names, image_labels=(label,))
        for at, label in enumerate([0, 0, 0, 1])
    ]
    mixing = Recipe(steps=[{"op": "cutmix"}])
    results = [mixing(sample, draw=draw, dataset=samples) for sample in samples for draw in range(20)]
    light = measure(mixing, samples, draws=20).to_dict()["by_class"]["light"]
    assert (light["images"], light["target_share_before"]["value"]) == (1, 0.25)
    assert light["target_share"]["value"] == pytest.approx(
        np.mean([each.soft_target()[1] for each in results]), abs=1e-5
    )
    assert light["weight"]["value"] == pytest.approx(
        np.mean([each.weights["3.png"] for each in results[60:]]), abs=1e-5
    )
    assert measure(Recipe(steps=[{"op": "color", "value": 2}]), samples)["clipped[light]"] == 1


def test_a_mirror_turns_left_into_right_and_nothing_vanishes():
    names = {1: "left_eye", 2: "right_eye"}
    sample = SQUARES[0].but(classes=names, mask_classes=names, boxes=SQUARES[0].boxes[:1], image_labels=(1,))
    found = measure(Recipe(steps=[{"op": "flip", "p": 1}]), [sample.but(mask=sample.mask % 2)], draws=2)
    for key in ("objects_per_image", "target_share"):
        assert (found[f"{key}[left_eye]"], found[f"{key}[right_eye]"]) == (0, 1)
    assert (found["vanished"], found["mask_share[left_eye]"]) == (0, 0)


def test_faint_noise_in_the_empty_slices_of_a_volume_does_not_make_it_sharp():
    volume = np.zeros((8, 32, 32, 1), np.float32)
    volume[4] = np.linspace(0, 1, 32)[:, None]
    noisy = volume + np.random.default_rng(0).normal(0, 1e-3, volume.shape).astype(np.float32)
    assert measure_pixels(noisy).sharpness == pytest.approx(measure_pixels(volume[4]).sharpness, rel=0.01)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_boxes_have_the_same_contrast_in_bytes_as_in_floats(channels):
    image = np.random.default_rng(0).integers(0, 256, (40, 50, channels), np.uint8)[:, ::-1]
    boxes = Boxes.of([[5, 5, 20, 30], [40, 30, 90, 90], [7, 7, 7, 9], [60, 60, 70, 70], [30, 30, 10, 10]])
    of_bytes, of_floats = (box_contrasts(Sample("a", each, boxes=boxes)) for each in (image, np.float32(image / 255)))
    np.testing.assert_allclose(of_bytes, of_floats, atol=1e-6)
    assert np.isnan(of_bytes).tolist() == [False, False, True, True, True]
