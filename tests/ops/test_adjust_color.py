"""adjust_color against OpenCV's HSV in floats, and the GPU against the CPU bit for bit."""

import cv2
import numpy as np
import pytest

from augscope_ops import adjust_color
from tests.ops.layouts import assert_same_bits, noise, place, use_threads

SETTINGS = [
    {"hue": 0.013, "saturation": 1.6, "value": 1.3},
    {"hue": -0.41, "saturation": 0.3, "value": 0.7},
    {"hue": 2.99, "contrast": 1.5},
    {"saturation": 0, "contrast": 0.4},
    {"value": 0},
]


def picture(shape, dtype="u1", white=255):
    image = np.random.default_rng(0).random(shape)
    image[0, :3] = image[0, :3].round()
    image[1, :2] = 0.5
    return (image * white).astype(dtype)


def reference(image, hue=0, saturation=1, value=1, contrast=1):
    h, s, v = cv2.split(cv2.cvtColor(image.astype("f4"), cv2.COLOR_RGB2HSV))
    hsv = cv2.merge([(h + hue * 360) % 360, np.minimum(s * saturation, 1), np.minimum(v * value, 1)])
    rgb = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    return np.clip(rgb * contrast + (1 - contrast) * (rgb @ [0.2989, 0.587, 0.114]).mean(), 0, 1)


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("f4", 1), ("f2", 1)])
def test_every_backend_gives_opencv_s_colours_and_the_same_bits(backend, dtype, white):
    image = picture((23, 37, 3), dtype, white)
    for settings in SETTINGS:
        found = backend.get(adjust_color(backend.put(image), **settings))
        slack = {"u1": (1.3 if "contrast" in settings else 0.51) / 255, "f2": 1e-3}.get(dtype, 5e-5)
        np.testing.assert_allclose(found / white, reference(image / white, **settings), rtol=0, atol=slack)
        assert_same_bits(found, adjust_color(image, **settings))


@pytest.mark.parametrize(("dtype", "channels"), [("?", 1), ("u1", 3), ("i8", 1), ("f4", 3), ("f4", 5)])
def test_neutral_settings_keep_every_bit(backend, dtype, channels):
    image = noise(np.random.default_rng(0), (5, 21, channels), dtype)
    assert_same_bits(backend.get(adjust_color(backend.put(image), hue=1)), image)


def test_alpha_is_left_alone(backend):
    image, settings = picture((9, 21, 4)), {"hue": 0.2, "value": 1.2, "contrast": 0.7}
    expected = np.dstack([adjust_color(image[..., :3], **settings), image[..., 3]])
    assert_same_bits(backend.get(adjust_color(backend.put(image), **settings)), expected)


@pytest.mark.parametrize("shape", [(9, 21), (9, 21, 1), (9, 21, 2), (130, 131, 5)])
def test_other_channels_get_value_and_contrast(backend, shape):
    image = picture(shape)
    brighter = np.minimum(np.rint(image * 1.2), 255)
    expected = np.clip(brighter * 1.5 - 0.5 * brighter.mean(), 0, 255)
    found = adjust_color(backend.put(image), hue=0.3, saturation=0, value=1.2, contrast=1.5)
    np.testing.assert_allclose(backend.get(found), expected, rtol=0, atol=0.5001)


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([-1000, 40, 30000], "i2", [-2000, 80, 32767]),
        ([-1.5, 0.25, 0.75], "f4", [-3, 0.5, 1.5]),
        ([0, 100, 200], "f4", [0, 200, 400]),
        ([np.nan, 0.25, 0.75], "f4", [np.nan, 0.5, 1]),
        ([2.0**-140, 0, 0], "f4", [2.0**-139, 0, 0]),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_white_depends_on_the_type_and_on_the_range_of_floats(backend, values, dtype, expected, channels):
    image, expected = (np.array([each], dtype)[..., None].repeat(channels, 2) for each in (values, expected))
    np.testing.assert_array_equal(backend.get(adjust_color(backend.put(image), value=2)), expected)


def test_a_hole_does_not_spread_through_the_mean(backend):
    found = adjust_color(backend.put(np.float32([[np.nan, 10, 30]])), contrast=0.5)
    np.testing.assert_array_equal(backend.get(found), [[np.nan, 15, 25]])


@pytest.mark.parametrize("layout", ["plain", "offset", "strided", "reversed"])
def test_a_batch_has_settings_for_each_item_and_may_change_in_place(backend, layout):
    images, hues, contrasts = picture((3, 9, 21, 3)), [0.1, 0, -0.2], [1, 1, 1.4]
    expected = [adjust_color(image, hue=h, contrast=c) for image, h, c in zip(images, hues, contrasts, strict=True)]
    there = place(backend, images, layout)
    assert adjust_color(there, hue=hues, contrast=contrasts, out=there) is there
    assert_same_bits(backend.get(there), np.stack(expected))


def test_threads_change_nothing(monkeypatch):
    images, settings = picture((3, 501, 603, 3)), {"hue": [0.1, 0.2, 0.3], "contrast": [0.5, 1, 2]}
    use_threads(monkeypatch, 1)
    expected = adjust_color(images, **settings)
    use_threads(monkeypatch, 2)
    assert_same_bits(adjust_color(images, **settings), expected)


@pytest.mark.parametrize("shape", [(0, 4), (3, 4, 0), (0, 3, 4, 3)])
def test_empty_images(backend, shape):
    assert backend.get(adjust_color(backend.put(np.zeros(shape, "u1")), contrast=2)).shape == shape


@pytest.mark.parametrize("settings", [{"hue": np.inf}, {"value": -1}, {"contrast": np.nan}, {"saturation": [1, 2]}])
def test_bad_arguments_are_named(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
        adjust_color(picture((4, 5, 3)), **settings)
