"""Blurs, noise, gamma, gains, downscaling and JPEG, against SciPy, OpenCV, Pillow and plain formulas."""

import io
from functools import partial

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, stats

import augscope_ops as ops

TYPES = ["uint8", "uint16", "float32"]
WHITE = {"uint8": 255, "uint16": 65535, "float32": 1}
ROUNDING = {"uint8": 0.501, "uint16": 0.53, "float32": 1e-6}
OPERATORS = {
    "blur": partial(ops.gaussian_blur, sigma=1.1),
    "motion": partial(ops.motion_blur, length=4.2, degrees=115),
    "noise": partial(ops.add_noise, sigma=0.1, seed=3),
    "gamma": partial(ops.adjust_gamma, gamma=1.7),
    "gains": partial(ops.adjust_color, brightness=-0.1, red=1.5, green=0.9, blue=0.2),
    "downscale": partial(ops.downscale, scale=0.37),
    "jpeg": partial(ops.compress_jpeg, quality=40),
}
every_operator = pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)


def picture(dtype, *shape):
    return (np.random.default_rng(len(shape)).random(shape) * WHITE.get(dtype, 100)).astype(dtype)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("shape", "sigma"), [((23, 41, 3), 1.7), ((5, 3, 1), 4), ((1, 70, 5), 0.6)])
def test_the_blur_is_a_gaussian_with_reflected_edges(dtype, shape, sigma):
    image = picture(dtype, *shape)
    expected = ndimage.gaussian_filter(image.astype(float), (sigma, sigma, 0), mode="mirror", truncate=3.5)
    np.testing.assert_allclose(ops.gaussian_blur(image, sigma), expected, atol=1.1 * ROUNDING[dtype], rtol=0)


@pytest.mark.parametrize("sigma", [0.15, 2, 18, 19, 100])
def test_a_blur_leaves_every_flat_grey_as_it_is(sigma):
    greys = np.arange(256, dtype=np.uint8).reshape(-1, 1, 1, 1)
    np.testing.assert_array_equal(ops.gaussian_blur(greys, sigma), greys)
    np.testing.assert_array_equal(ops.motion_blur(greys, 7 * sigma, 20), greys)


@pytest.mark.parametrize(("degrees", "axis"), [(0, 1), (90, 0), (180, 1), (-90, 0)])
def test_an_upright_motion_blur_is_a_running_mean(degrees, axis):
    image = picture("float32", 20, 31, 3)
    expected = ndimage.uniform_filter1d(image, 7, axis, mode="mirror")
    np.testing.assert_allclose(ops.motion_blur(image, 7, degrees), expected, atol=1e-6)


@pytest.mark.parametrize("degrees", [10, 45, 70, 135])
def test_a_motion_blur_smears_a_point_counter_clockwise_over_its_length(degrees):
    point = np.zeros((41, 41), np.float32)
    point[20, 20] = 1
    smear = ops.motion_blur(point, 21, degrees)
    y, x = np.mgrid[20:-21:-1, -20:21]
    along = x * np.cos(np.radians(degrees)) + y * np.sin(np.radians(degrees))
    assert smear.sum() == pytest.approx(1)
    np.testing.assert_allclose(smear, smear[::-1, ::-1], atol=1e-7)
    assert np.sqrt(12 * (smear * along**2).sum()) == pytest.approx(21, abs=0.2)
    assert (smear * (x**2 + y**2 - along**2)).sum() < 0.25


@pytest.mark.parametrize("dtype", TYPES)
def test_noise_is_a_normal_share_of_the_range_and_independent_everywhere(dtype):
    grey = np.full((2, 150, 151, 3), WHITE[dtype] / 2).astype(dtype)
    noise = (ops.add_noise(grey, 0.08, seed=1).astype(float) - grey) / WHITE[dtype]
    assert noise.std() == pytest.approx(0.08, rel=0.01)
    assert abs(noise.mean()) < 0.001
    assert abs(stats.kurtosis(noise, None)) < 0.05
    other = ops.add_noise(grey, 0.08, seed=2)
    for neighbour in (other, *(np.roll(noise, 1, axis) for axis in range(4))):
        assert abs(np.corrcoef(noise.ravel(), neighbour.ravel())[0, 1]) < 0.015


@pytest.mark.parametrize("dtype", TYPES)
def test_noise_is_clipped_and_never_wraps(dtype):
    ends = np.repeat([[0], [WHITE[dtype]]], 999, axis=1).astype(dtype)
    dark, bright = ops.add_noise(ends, 0.05, seed=1) / WHITE[dtype]
    assert 0 == dark.min() < dark.max() < 0.25
    assert 0.75 < bright.min() < bright.max() == 1


def test_floats_beyond_1_have_the_range_of_their_values():
    scan = np.linspace(-1000, 3000, 40_000, dtype=np.float32).reshape(200, 200)
    assert (ops.add_noise(scan, 0.01, seed=1) - scan).std() == pytest.approx(40, rel=0.02)
    np.testing.assert_allclose(ops.adjust_color(scan, brightness=-0.1), scan - 400, atol=1e-3)
    np.testing.assert_allclose(ops.adjust_gamma(scan, 2), scan * np.abs(scan) / 3000, rtol=1e-6)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("gamma", [0.1, 0.45, 2.2, 10])
def test_gamma_raises_the_share(dtype, gamma):
    image = picture(dtype, 30, 40, 3)
    image[0, :2, 0] = 0, WHITE[dtype]
    expected = (image.astype(float) / WHITE[dtype]) ** gamma * WHITE[dtype]
    np.testing.assert_allclose(ops.adjust_gamma(image, gamma), expected, atol=ROUNDING[dtype], rtol=0)


def test_gamma_keeps_zero_and_signs_in_signed_integers():
    assert ops.adjust_gamma(np.int16([[-16384, 0, 16384, 32767]]), 2).tolist() == [[-8192, 0, 8192, 32767]]


@pytest.mark.parametrize("dtype", TYPES)
def test_gains_and_brightness_follow_the_other_changes_of_colour(dtype):
    image, white = picture(dtype, 9, 300, 3), WHITE[dtype]
    turned = ops.adjust_color(image, hue=0.2, contrast=0.8)
    found = ops.adjust_color(image, hue=0.2, contrast=0.8, red=1.5, blue=0.5, brightness=-0.1)
    expected = np.clip(turned * np.array([1.5, 1, 0.5]) - 0.1 * white, 0, white)
    np.testing.assert_allclose(found, expected, atol=ROUNDING[dtype], rtol=0)


def test_each_item_has_its_own_brightness_and_grey_has_no_gains():
    found = ops.adjust_color(np.full((2, 1, 1, 1), 100, np.uint8), brightness=[0.2, -0.2], red=2)
    assert found.ravel().tolist() == [151, 49]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("scale", [0.5, 0.31, 0.9, 0.001])
def test_downscaling_is_opencvs_area_and_then_its_bilinear_filter(dtype, scale):
    image = picture(dtype, 36, 50, 3)
    small = cv2.resize(image, (max(round(50 * scale), 1), max(round(36 * scale), 1)), interpolation=cv2.INTER_AREA)
    expected = cv2.resize(small.astype(np.float32), (50, 36))
    np.testing.assert_allclose(ops.downscale(image, scale), expected, atol=3 * ROUNDING[dtype] + 1e-5, rtol=0)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_halving_gives_the_bits_of_the_general_way(device_backend, channels):
    image = picture("uint8", 14, 38, channels)
    found = device_backend.get(ops.downscale(device_backend.put(image), 0.5))
    np.testing.assert_array_equal(found, ops.downscale(image, 0.5))


@pytest.mark.parametrize("shape", [(40, 56, 3), (33, 21)])
def test_jpeg_gives_what_a_saved_file_holds(shape):
    image, file = picture("uint8", *shape), io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=30)
    np.testing.assert_array_equal(ops.compress_jpeg(image, 30), np.asarray(Image.open(file)))


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("uint16", 4095), ("float32", 1)])
def test_jpeg_spreads_other_types_over_all_its_levels(dtype, white):
    image = picture("uint8", 24, 24, 3)
    found = ops.compress_jpeg((image / 255 * white).astype(dtype), 50)
    assert found.dtype == dtype
    np.testing.assert_allclose(found / white * 255, ops.compress_jpeg(image, 50), atol=0.1)


@pytest.mark.parametrize("name", ["noise", "gamma", "gains", "jpeg"])
@pytest.mark.parametrize("dtype", TYPES)
def test_alpha_is_left_alone_unless_it_is_a_band(name, dtype):
    image = picture(dtype, 16, 16, 4)
    for keep_alpha in (True, False):
        is_same = (OPERATORS[name](image, keep_alpha=keep_alpha) == image).all(axis=(0, 1))
        assert is_same.tolist() == [False, False, False, keep_alpha]


@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - {"noise"}))
def test_frames_are_changed_one_by_one(name):
    clip = picture("uint8", 3, 18, 20, 3)
    np.testing.assert_array_equal(OPERATORS[name](clip), [OPERATORS[name](frame) for frame in clip])


@every_operator
@pytest.mark.parametrize("dtype", [*TYPES, "int16", "float16", "int32"])
def test_both_devices_give_the_same_bits(device_backend, operator, dtype):
    for shape in ((2, 9, 22, 3), (11, 6, 4), (7, 5)):
        image = picture(dtype, *shape)
        if image.dtype.kind == "f":
            image.flat[[3, 17]] = np.nan, np.inf
        found = device_backend.get(operator(device_backend.put(image)[:, ::-1]))
        assert (found.shape, found.dtype) == (shape, dtype)
        np.testing.assert_array_equal(found, operator(image[:, ::-1]), strict=True)


@every_operator
def test_threads_change_nothing_and_the_input_stays(operator, monkeypatch):
    image = picture("uint8", 3, 500, 410, 3)
    image.flags.writeable = False
    found = operator(image)
    monkeypatch.setenv("AUGSCOPE_THREADS", "1")
    np.testing.assert_array_equal(found, operator(image))


@every_operator
@pytest.mark.parametrize("shape", [(0, 4, 3), (4, 4, 0), (1, 1, 3), (0, 4, 4, 1)])
def test_tiny_and_empty_images_keep_their_shape(operator, shape):
    assert operator(np.zeros(shape, np.uint8)).shape == shape


@pytest.mark.parametrize(
    ("operator", "value"),
    [(ops.gaussian_blur, 0), (ops.motion_blur, 1), (ops.add_noise, 0), (ops.adjust_gamma, 1), (ops.downscale, 1)],
)
def test_a_neutral_setting_gives_a_copy(operator, value):
    image = picture("float32", 5, 6, 3)
    found = operator(image, value)
    assert not np.shares_memory(found, image)
    np.testing.assert_array_equal(found, image)


@pytest.mark.parametrize(
    ("operator", "name", "value"),
    [
        (ops.gaussian_blur, "sigma", -1),
        (ops.motion_blur, "length", 1e9),
        (ops.add_noise, "sigma", float("nan")),
        (ops.adjust_gamma, "gamma", 0),
        (ops.downscale, "scale", 1.5),
        (ops.compress_jpeg, "quality", 50.5),
        (ops.adjust_color, "red", -1),
    ],
)
def test_a_bad_value_is_named(operator, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        operator(np.zeros((4, 4, 3), np.uint8), **{name: value})
