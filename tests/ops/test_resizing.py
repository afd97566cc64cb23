import cv2
import numpy as np
import pytest

from augscope_ops import resize

FLAGS = {"area": cv2.INTER_AREA, "linear": cv2.INTER_LINEAR}
SIZES = [(24, 33), (16, 11), (12, 22), (48, 66), (1, 1), (47, 65), (13, 29), (96, 132), (61, 17), (5, 70)]
"""For an image of 48 by 66: halves, other whole blocks, itself, smaller, larger, and both at once."""


def picture(dtype, channels):
    """A crop of a larger array, over the whole range of an integer type."""
    shares = np.random.default_rng(channels).random((51, 70, channels))
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if np.dtype(dtype).kind in "ui" else (-1, 1)
    return (low + shares * (high - low)).astype(dtype)[2:-1, 1:-3]


@pytest.mark.parametrize("interpolation", FLAGS)
@pytest.mark.parametrize(
    ("dtype", "channels"),
    [*(("uint8", count) for count in (1, 2, 3, 4)), ("uint16", 1), ("int16", 3), ("float32", 3), ("float64", 1)],
)
def test_it_gives_opencvs_pixels(dtype, channels, interpolation):
    image = picture(dtype, channels)
    for size in SIZES:
        flag = FLAGS[interpolation] if size[0] <= 48 and size[1] <= 66 else cv2.INTER_LINEAR
        expected = cv2.resize(image, size[::-1], interpolation=flag).reshape(*size, channels)
        errors = np.abs(resize(image, size, interpolation=interpolation).astype(float) - expected)
        # OpenCV's own rounding depends on the processor and on how it was built.
        assert errors.max() <= (1e-5 if "float" in dtype else 1)
        assert errors.mean() < 0.02 or dtype != "uint8"


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64", "int32", "bool", "float16"])
@pytest.mark.parametrize("channels", [1, 3, 6])
def test_both_devices_give_the_same_bits_from_any_view(device_backend, dtype, channels):
    image = picture(dtype, channels)[:12, :18].copy()
    if dtype == "float32":
        image[:4] *= np.float32(1e-38)
        image[8, 9] = np.nan
    for size in ((6, 9), (4, 3), (5, 7), (1, 1), (17, 23), (30, 5)):
        for interpolation in ("area", "linear", "nearest"):
            found = resize(device_backend.put(image)[::-1, ::-1], size, interpolation=interpolation)
            expected = resize(image[::-1, ::-1], size, interpolation=interpolation)
            np.testing.assert_array_equal(device_backend.get(found), expected, strict=True)


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int16, np.float32, np.int64])
def test_nearest_takes_the_pixel_under_each_centre_of_any_view(dtype):
    labels = np.random.default_rng(0).integers(0, 3, (3, 20, 30, 2)).astype(dtype)
    for view in (labels, labels[1, 2:-3, 4:9], labels[:, ::-1, ::-2], np.broadcast_to(labels[0, 0], (4, 30, 2))):
        for size in ((1, 1), (7, 50), (45, 11)):
            rows, columns = (
                ((np.arange(new) + 0.5) * old // new).astype(int)
                for new, old in zip(size, view.shape[-3:-1], strict=True)
            )
            expected = view[..., rows[:, None], columns, :]
            np.testing.assert_array_equal(resize(view, size, interpolation="nearest"), expected, strict=True)


def test_each_frame_of_a_batch_is_resized_by_itself(backend):
    frames = np.stack([picture("uint8", 3)[:9, :8], picture("uint8", 3)[9:18, :8]])
    for size in ((4, 5), (3, 4), (11, 12)):
        found = backend.get(resize(backend.put(frames), size))
        np.testing.assert_array_equal(found, [resize(frame, size) for frame in frames])


@pytest.mark.parametrize(
    ("shape", "size", "options", "message"),
    [
        ((4, 4), 3, {}, r"size must be \(height, width\)"),
        ((4, 4), (3, -1), {}, "size must be a whole number"),
        ((4, 4), (2**20, 2**20), {}, "size must ask for at most"),
        ((0, 4), (3, 3), {}, "image must have pixels"),
        ((4, 4), (3, 3), {"interpolation": "cubic"}, "interpolation must be one of"),
    ],
)
def test_a_bad_argument_is_named(shape, size, options, message):
    with pytest.raises(ValueError, match=message):
        resize(np.zeros(shape, np.uint8), size, **options)
