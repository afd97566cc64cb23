"""warp against a slow reference and OpenCV, and the GPU against the CPU bit for bit."""

import cv2
import numpy as np
import pytest

from augscope_ops import warp
from tests.ops.layouts import assert_same_bits, noise, place, use_threads

TURN = np.array([[0.9, 0.35, -3.2], [-0.3, 1.1, 4.7], [0, 0, 1]])
TILT = np.array([[1.1, 0.2, -2.0], [0.1, 0.9, 1.5], [0.004, -0.006, 1]])
ZOOM = np.array([[1.37, 0, -5.3], [0, -0.83, 21.4], [0, 0, 1]])
SHRINK = np.array([[0.21, 0, 9.1], [0, 0.4, 2.2], [0, 0, 1]])
HORIZON = np.array([[-1, 0, 9.3], [0, -1, 6.1], [-0.08, -0.01, 1]])  # Both sides of the horizon land in the output.
MATRICES = [TURN, TILT, ZOOM, SHRINK, HORIZON]
SIZE = (26, 45)


def picture(shape, dtype="u1"):
    return (np.random.default_rng(0).random(shape) * 250 - 100 * (np.dtype(dtype).kind != "u")).astype(dtype)


def reference(image, matrix, size, interpolation, fill):
    rows, columns = np.mgrid[: size[0], : size[1]] + 0.5
    x, y, divisor = np.einsum("ij,jhw->ihw", np.linalg.inv(matrix), [columns, rows, np.ones(size)])
    x, y = (np.where(divisor > 0, each / divisor, -9) for each in (x, y))

    def at(x, y):
        inside = (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
        return np.where(inside[..., None], image[(y * inside).astype(int), (x * inside).astype(int)], fill)

    if interpolation == "nearest":
        return at(np.floor(x + 1e-9), np.floor(y + 1e-9))
    left, top = np.floor(x - 0.5), np.floor(y - 0.5)
    corners = [(left + across, top + down) for across in (0, 1) for down in (0, 1)]
    return sum(at(u, v) * ((1 - abs(x - 0.5 - u)) * (1 - abs(y - 0.5 - v)))[..., None] for u, v in corners)


@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@pytest.mark.parametrize(
    ("dtype", "channels"), [("u1", 1), ("u1", 3), ("u1", 4), ("u1", 7), ("i2", 1), ("f2", 3), ("f4", 3), ("i8", 1)]
)
def test_every_backend_gives_the_reference_and_the_same_bits(backend, dtype, channels, interpolation):
    image, fill = picture((23, 37, channels), dtype), np.arange(channels) * 9 + 50
    for matrix in MATRICES:
        found = backend.get(warp(backend.put(image), matrix, SIZE, interpolation=interpolation, fill=fill))
        slack = 0 if interpolation == "nearest" else {"f4": 1e-4, "f2": 0.07}.get(dtype, 0.5001)
        np.testing.assert_allclose(found, reference(image, matrix, SIZE, interpolation, fill), rtol=0, atol=slack)
        assert_same_bits(found, warp(image, matrix, SIZE, interpolation=interpolation, fill=fill))


@pytest.mark.parametrize("degrees", range(-180, 180, 30))
def test_a_mask_is_right_where_rows_enter_and_leave_it(degrees):
    """Rows are long enough here to have an inner part, which the CPU copies without checks."""
    mask = picture((70, 90, 1))
    matrix = np.vstack([cv2.getRotationMatrix2D((45, 35), degrees, 1.3) + np.array([[0, 0, 24], [0, 0, 3]]), [0, 0, 1]])
    found = warp(mask, matrix, (80, 139), interpolation="nearest", fill=255)
    np.testing.assert_array_equal(found, reference(mask, matrix, (80, 139), "nearest", 255))


@pytest.mark.parametrize("matrix", [TURN, TILT, ZOOM])
def test_opencv_agrees_once_its_centres_are_moved(matrix):
    image, half = picture((23, 37, 3)), np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    image = cv2.blur(image, (5, 5))  # OpenCV 4 places pixels only to a 32nd.
    theirs = cv2.warpPerspective(image, np.linalg.inv(half) @ matrix @ half, SIZE[::-1], borderValue=(114,) * 3)
    assert np.abs(warp(image, matrix, SIZE, fill=114).astype(int) - theirs).max() <= 1


@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "f2", "f4", "i8", "u8", "f8"])
def test_flips_quarter_turns_and_shifts_keep_every_bit(backend, dtype, interpolation):
    image, cos = noise(np.random.default_rng(0), (19, 35), dtype), np.cos(np.pi / 2)
    for matrix, expected in [
        (np.eye(3) * 3, image),
        ([[-1, 0, 35], [0, 1, 0]], image[:, ::-1]),
        ([[1, 0, 0], [0, -1, 19]], image[::-1]),
        ([[cos, 1, 0], [-1, cos, 35]], np.rot90(image)),
        ([[1, 0, 2], [0, 1, -3]], np.pad(image[3:], [(0, 1), (2, 20)])),
    ]:
        found = warp(backend.put(image), matrix, expected.shape, interpolation=interpolation)
        assert_same_bits(backend.get(found), expected)


def test_denormals_and_holes_blend_alike_on_both_devices(device_backend):
    image = picture((23, 37, 3), "f4") * np.float32(1e-41)
    image[5, 5], image[9, 20] = np.nan, np.inf
    found = device_backend.get(warp(device_backend.put(image), TURN, SIZE))
    np.testing.assert_array_equal(found, warp(image, TURN, SIZE))
    assert 0 < np.count_nonzero(~np.isfinite(found)) < 40


@pytest.mark.parametrize("layout", ["offset", "strided", "reversed", "transposed"])
def test_a_batch_has_a_matrix_for_each_item_however_it_lies_in_memory(backend, layout):
    images = picture((5, 23, 37, 3))
    found = backend.get(warp(place(backend, images, layout), MATRICES, SIZE))
    assert_same_bits(found, np.stack([warp(*pair, SIZE) for pair in zip(images, MATRICES, strict=True)]))


@pytest.mark.parametrize("matrix", [TURN, ZOOM])
def test_windows_are_read_and_written_where_they_lie(backend, matrix):
    image, canvas = picture((40, 60, 3)), backend.put(np.full((30, 50, 3), 9, np.uint8))
    window = canvas[2:28, 3:48]
    assert warp(backend.put(image)[30:4:-1, 7:50], matrix, SIZE, out=window) is window
    expected = np.pad(warp(image[30:4:-1, 7:50].copy(), matrix, SIZE), [(2, 2), (3, 2), (0, 0)], constant_values=9)
    assert_same_bits(backend.get(canvas), expected)


def test_out_may_be_the_image(backend):
    image = picture((*SIZE, 3))
    there = backend.put(image.copy())
    assert_same_bits(backend.get(warp(there, TURN, SIZE, out=there)), warp(image, TURN, SIZE))


@pytest.mark.parametrize("matrix", [TURN, ZOOM])
def test_threads_change_nothing(monkeypatch, matrix):
    images = picture((3, 300, 400, 3))
    use_threads(monkeypatch, 1)
    expected = warp(images, matrix, (410, 520))
    use_threads(monkeypatch, 4)
    assert_same_bits(warp(images, matrix, (410, 520)), expected)


@pytest.mark.parametrize(
    ("dtype", "fill", "expected"),
    [
        ("u1", 300, 255),
        ("u1", -4, 0),
        ("u1", 113.6, 114),
        ("?", 114, True),
        ("i8", 2**63 - 1, 2**63 - 1),
        ("f2", 1e9, 65504),
    ],
)
def test_fill_is_saturated_and_an_empty_image_is_all_fill(backend, dtype, fill, expected):
    found = warp(backend.put(np.zeros((0, 4), dtype)), TURN, (2, 20), fill=fill)
    assert_same_bits(backend.get(found), np.full((2, 20), expected, dtype))


@pytest.mark.parametrize(("shape", "size"), [((4, 5), (0, 3)), ((4, 5, 0), (2, 3)), ((0, 4, 5, 3), (2, 3))])
def test_empty_results(backend, shape, size):
    assert backend.get(warp(backend.put(np.zeros(shape, "u1")), TURN, size)).size == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"matrix": np.eye(2)}, "matrix must have shape"),
        ({"matrix": [TURN, TURN]}, "matrix must have shape"),
        ({"matrix": [[1, 2, 0], [2, 4, 0]]}, "invertible"),
        ({"matrix": TURN * np.nan}, "finite"),
        ({"size": 5}, "size must be"),
        ({"size": (-1, 5)}, "size must be"),
        ({"size": (10**6, 10**6)}, "GiB"),
        ({"fill": (1, 2)}, "fill must be"),
        ({"fill": np.nan}, "fill must be"),
        ({"interpolation": "cubic"}, "interpolation must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        warp(picture((4, 5, 3)), **{"matrix": TURN, "size": (4, 5), **arguments})


@pytest.mark.parametrize("interpolation", ["linear", "nearest"])
def test_rows_that_several_warps_of_threads_share(device_backend, interpolation):
    images = picture((2, 3, 1100, 3))
    matrices = [[[1.01, 0.2, -3], [0.001, 1, -0.4]], [[-1, 0, 1090.3], [0, 1, 0]]]
    found = warp(device_backend.put(images), matrices, (3, 1061), interpolation=interpolation)
    assert_same_bits(device_backend.get(found), warp(images, matrices, (3, 1061), interpolation=interpolation))
