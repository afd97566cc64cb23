"""The steps that change pixel values, in recipes. tests/ops/test_pixel_operators.py checks their arithmetic."""

import cv2
import numpy as np
import pytest

import augscope_ops as ops
from augscope import Recipe, RecipeError, Sample
from tests.export.recipes import smooth_sample

CALLS = [
    ({"op": "blur", "sigma": 1.2}, lambda image: ops.gaussian_blur(image, 1.2)),
    ({"op": "motion_blur", "length": 5, "degrees": 30}, lambda image: ops.motion_blur(image, 5, 30)),
    ({"op": "jpeg", "quality": 20}, lambda image: ops.compress_jpeg(image, 20)),
    ({"op": "downscale", "scale": 0.4}, lambda image: ops.downscale(image, 0.4)),
    ({"op": "gamma", "gamma": 2}, lambda image: ops.adjust_gamma(image, 2)),
    ({"op": "color", "brightness": 0.1, "blue": 0.5}, lambda image: ops.adjust_color(image, brightness=0.1, blue=0.5)),
]
NOISE = {"op": "noise", "sigma": [0.05, 0.1]}
ALL = Recipe(steps=[*(step for step, _ in CALLS), NOISE])


def stack(kind, dtype, channels):
    shares = np.random.default_rng(0).random((3, 10, 12, channels))
    return Sample("a", (shares * {"uint8": 255, "uint16": 65535, "float32": 1}[dtype]).astype(dtype), kind=kind)


@pytest.mark.parametrize(("step", "call"), CALLS, ids=[step["op"] for step, _ in CALLS])
def test_a_step_calls_its_operator_and_leaves_the_labels(step, call):
    sample = smooth_sample()
    result = Recipe(steps=[step])(sample)
    np.testing.assert_array_equal(result.image, call(sample.image), strict=True)
    np.testing.assert_array_equal(result.mask, sample.mask)
    np.testing.assert_array_equal(result.boxes.xyxy, sample.boxes.xyxy)


@pytest.mark.parametrize("step", [NOISE, {"op": "elastic"}, *(step for step, _ in CALLS)], ids=lambda step: step["op"])
def test_a_steps_image_is_no_view_that_calling_the_recipe_would_copy(step):
    assert Recipe(steps=[step]).trace(smooth_sample()).result.image.flags.owndata


def test_noise_depends_on_the_seed_the_sample_and_the_draw_alone():
    recipe, sample = Recipe(steps=[NOISE | {"sigma": 0.1}]), smooth_sample()
    first = recipe(sample, draw=1).image
    np.testing.assert_array_equal(recipe(sample, draw=1).image, first)
    for other in (recipe(sample, draw=2), recipe(sample.but(name="b"), draw=1), recipe.but(seed=5)(sample, draw=1)):
        assert (other.image != first).mean() > 0.8


@pytest.mark.parametrize(
    ("kind", "dtype", "channels"), [("clip", "uint8", 3), ("volume", "uint16", 4), ("volume", "float32", 1)]
)
def test_clips_and_volumes_get_one_result_on_both_devices(emulator, kind, dtype, channels):
    sample = stack(kind, dtype, channels)
    found = ALL(sample, draw=3, device="gpu").image
    assert (found.shape, found.dtype) == (sample.image.shape, dtype)
    np.testing.assert_array_equal(found, ALL(sample, draw=3, device="cpu").image)


@pytest.mark.parametrize("step", [NOISE, *(step for step, _ in CALLS if step["op"] in ("jpeg", "gamma", "color"))])
def test_the_fourth_channel_is_alpha_except_in_a_volume(step):
    for kind in ("clip", "volume"):
        sample = stack(kind, "uint8", 4)
        is_same = np.array_equal(Recipe(steps=[step])(sample).image[..., 3], sample.image[..., 3])
        assert is_same == (kind == "clip")


def test_gains_on_a_grey_image_are_named_as_idle():
    (finding,) = Recipe(steps=[{"op": "color", "red": 2, "brightness": 0.1}]).findings(stack("clip", "uint8", 1))
    assert finding.kind == "not_rgb"
    assert finding.message.endswith("change nothing: red.")


@pytest.mark.parametrize(
    ("op", "field", "value"),
    [
        ("blur", "sigma", -1),
        ("motion_blur", "length", 1e6),
        ("noise", "sigma", 25),
        ("jpeg", "quality", 0),
        ("jpeg", "quality", 0.5),
        ("downscale", "scale", 2),
        ("gamma", "gamma", [0, 1]),
        ("color", "brightness", 30),
        ("color", "red", "more"),
    ],
)
def test_a_bad_value_names_the_step_and_the_field(op, field, value):
    with pytest.raises(RecipeError, match=f"{op}.*{field}"):
        Recipe.from_dict({"steps": [{"op": op, field: value}]})


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({}, cv2.INTER_AREA),
        ({"interpolation": "linear"}, cv2.INTER_LINEAR),
        ({"interpolation": "bilinear"}, cv2.INTER_LINEAR),
    ],
)
def test_resize_shrinks_by_area_unless_it_is_told_to_be_bilinear(settings, flag):
    image = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    result = Recipe(steps=[{"op": "resize", "size": [19, 25], **settings}])(Sample("noise.png", image))
    np.testing.assert_array_equal(result.image, cv2.resize(image, (25, 19), interpolation=flag))
