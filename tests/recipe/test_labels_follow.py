"""Image, mask, boxes, visible shares and weights stay together, as the pixels themselves show."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from augscope import Boxes, Recipe, Sample, load_dataset
from augscope.statistics import measure
from tests.export.recipes import RECIPES, made_up_sample
from tests.formats.making import INPUTS, SAMPLE_DATA

CASES = {case["kind"]: case for case in json.loads((INPUTS / "expected.json").read_text())["cases"]}


def coded(number, size=(48, 64)):
    """Each pixel says which sample it is from, and which of three objects that do not overlap it lies in."""
    rng, mask, corners = np.random.default_rng(number), np.zeros(size, np.uint8), []
    for column in range(3):
        x, y, width, height = 21 * column + rng.integers(5), rng.integers(20), *rng.integers(3, 16, 2)
        mask[y : y + height, x : x + width] = 10 * number + column + 1
        corners.append([x, y, x + width, y + height])
    image = np.dstack([np.full(size, number, np.uint8), mask, np.full(size, 255, np.uint8)])
    return Sample(f"{number}.png", image, mask, Boxes.of(corners, 10 * number + np.arange(1, 4)))


CODED = [coded(number) for number in range(1, 7)]
UNSCALED = [
    {"op": "distorted_crop", "area_range": [0.3, 1]},
    {"op": "foreground_crop", "size": 30, "pad": True, "foreground_share": 0.5},
    {"op": "foreground_crop", "size": [20, 40], "balance": True},
    {"op": "grid_mask", "tile": [5, 20], "ratio": [0.1, 0.7], "angle": [0, 6], "shift_x": [0, 9], "p": 0.8},
]
MIXING = [
    {"op": "cutmix"},
    {"op": "mosaic", "fit": False},
    {"op": "paste", "regions": [{}, {"source": 1, "in_anchor": [5, 9], "shape": [30, 30], "out_anchor": [10, 20]}]},
]


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(MIXING), max_size=1), st.lists(st.sampled_from(UNSCALED), max_size=3), st.integers(0, 99)
)
def test_what_the_labels_say_is_what_the_pixels_show(first, rest, draw):
    result = Recipe(steps=first + rest)(CODED[0], draw=draw, dataset=CODED)
    shows, boxes = result.image[..., 2] == 255, result.boxes
    np.testing.assert_array_equal(result.mask[shows], result.image[shows, 1])
    assert sorted(boxes.labels) == sorted(set(result.image[shows, 1]) - {0})
    for label, xyxy, visible in zip(boxes.labels, boxes.xyxy, boxes.visible, strict=True):
        rows, columns = np.nonzero(result.mask == label)
        assert xyxy.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert visible == pytest.approx(
            (result.image[..., 1] == label).sum() / (CODED[label // 10 - 1].mask == label).sum()
        )


@pytest.mark.parametrize("step", MIXING)
def test_weights_are_shares_of_the_filled_area(step):
    for draw in range(20):
        result = Recipe(steps=[step, UNSCALED[0]])(CODED[0], draw=draw, dataset=CODED)
        sources = result.image[result.image[..., 2] == 255, 0]
        expected = {f"{number}.png": np.mean(sources == number) for number in np.unique(sources)}
        assert {name: weight for name, weight in result.weights.items() if weight} == pytest.approx(expected)


def test_a_resize_scales_boxes_and_invents_no_label():
    result = Recipe(steps=[{"op": "resize", "size": [96, 32]}])(CODED[0])
    np.testing.assert_array_equal(result.boxes.xyxy, CODED[0].boxes.xyxy * [0.5, 2, 0.5, 2])
    assert (result.image.shape, set(result.mask.flat)) == ((96, 32, 3), {0, 11, 12, 13})


def test_objects_own_masks_follow():
    sample = load_dataset(INPUTS / "coco_crowd.json")[0]
    for draw in range(10):
        result = Recipe(steps=[UNSCALED[0], {"op": "resize", "size": [100, 90]}])(sample, draw=draw)
        for label, segment in zip(result.boxes.labels, result.boxes.segments, strict=True):
            bitmap, (x1, y1, x2, y2) = segment.patch()
            np.testing.assert_array_equal(bitmap, result.mask[y1:y2, x1:x2] == label)
            assert bitmap.sum() == (result.mask == label).sum()


def test_a_grid_hides_small_objects_as_recorded():
    case = CASES["grid_mask"]
    sample, steps = load_dataset(INPUTS / case["file"])[0], [{"op": "grid_mask", **case["params"]}]
    trace = Recipe(steps=steps).trace(sample)
    np.testing.assert_allclose(trace.shares, case["visible_fraction"], atol=case["atol"])
    assert trace.tracked.blanked.sum() == case["blanked_pixels"]
    assert trace.notices == ["1 labelled object is fully hidden by the grid."]
    assert [len(Recipe(steps=steps, min_visible=least)(sample).boxes) for least in (0, 0.49, 0.5)] == [2, 2, 1]


@pytest.mark.parametrize("run", CASES["crop"]["runs"])
def test_empty_crops_and_fallbacks_are_as_common_as_recorded(run):
    given = json.loads((INPUTS / CASES["crop"]["file"]).read_text())
    sample = Sample("a", np.zeros((given.pop("height"), given.pop("width"), 3)), boxes=Boxes.of(given.pop("xyxy")))
    step = {"op": "distorted_crop", "min_object_covered": run["min_object_covered"], **given}
    found = measure(Recipe(steps=[step]), [sample], draws=2000)
    assert run["rate_without_object"][0] <= found["empty"] <= run["rate_without_object"][1]
    assert run["whole_image_rate"][0] <= found["fallback"] <= run["whole_image_rate"][1]


def test_pasted_boxes_are_clipped_as_recorded():
    case = CASES["paste"]
    given = json.loads((INPUTS / case["file"]).read_text())
    (source,), (paste,) = given["sources"], given["pastes"]
    sample = Sample("a", np.zeros((*source["hw"], 3), np.uint8), boxes=Boxes.of(source["xyxy"], source["labels"]))
    region = {"in_anchor": paste["in_anchor_yx"], "shape": paste["shape_hw"], "out_anchor": paste["out_anchor_yx"]}
    boxes = Recipe(steps=[{"op": "paste", "size": given["output_hw"], "regions": [region]}])(sample).boxes
    assert (boxes.xyxy.tolist(), boxes.labels.tolist()) == (case["xyxy"], case["labels"])
    assert boxes.visible == pytest.approx(case["visible_fraction"])


def test_foreground_is_forced_in_its_share_balanced_and_never_the_ignore_label():
    sample = load_dataset(INPUTS / "mask_ignore_255.png", masks=INPUTS / "mask_ignore_255.png")[0]

    def rates(**options):
        found = measure(Recipe(steps=[{"op": "foreground_crop", "size": 8, **options}]), [sample], draws=6000)
        return {rate.name: rate.estimate.value for rate in found.hit_rates()}

    assert rates() == pytest.approx({"0": 0, "3": 0.8, "7": 0.2, "255 (ignored)": 0}, abs=0.02)
    assert rates(balance=True)["7"] == pytest.approx(0.5, abs=0.02)
    assert rates(value=7, foreground_share=1 / 3)["7"] == pytest.approx(1 / 3 + 2 / 3 * 100 / 3072, abs=0.02)


def test_clips_and_volumes_keep_their_frames():
    clip, volume = (load_dataset(SAMPLE_DATA / name)[0] for name in ("clip", "volume"))
    recipe = Recipe(steps=[UNSCALED[3] | {"p": 1}, UNSCALED[0]])
    np.testing.assert_array_equal(recipe(clip).image[5], recipe(clip.frame(5)).image)
    patch = Recipe(steps=[{"op": "foreground_crop", "size": 9, "value": 2, "pad": True}])(volume)
    assert (patch.image.shape, patch.mask[4, 4, 4]) == ((9, 9, 9, 1), 2)


@pytest.mark.parametrize("name", [name for name in RECIPES if name not in ("cube", "paste by name")])
def test_the_gpu_gives_the_same_sample_and_the_input_is_untouched(name, emulator):
    samples = [made_up_sample(seed, detections=30) for seed in range(3)]
    cpu, gpu = (RECIPES[name](samples[0], draw=1, dataset=samples, device=device) for device in ("cpu", "gpu"))
    np.testing.assert_equal(
        (gpu.image, gpu.mask, gpu.boxes.xyxy, gpu.detections.scores),
        (cpu.image, cpu.mask, cpu.boxes.xyxy, cpu.detections.scores),
    )
    cpu.image[...] = cpu.mask[...] = 0
    fresh = made_up_sample(0, detections=30)
    np.testing.assert_equal((samples[0].image, samples[0].mask), (fresh.image, fresh.mask))
