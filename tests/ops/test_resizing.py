import cv2
import numpy as np
import pytest

from augscope_ops.nearest import nearest
from augscope_ops.shrinking import shrink_by_area


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_shrinking_equals_opencv(channels):
    rng = np.random.default_rng(channels)
    image = rng.integers(0, 256, (100, 140, channels), np.uint8)[2:-1, 1:-2]
    for size in rng.integers(2, 97, (40, 2)).tolist():
        expected = cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA).reshape(*size, channels)
        # Where OpenCV is built with fused multiply-adds, it rounds a few ties the other way.
        errors = np.abs(shrink_by_area(image, size).astype(int) - expected)
        assert errors.max() <= 1
        assert errors.mean() < 0.01


def test_growing_is_refused():
    with pytest.raises(ValueError, match="no smaller"):
        shrink_by_area(np.zeros((4, 4, 3), np.uint8), (3, 5))


@pytest.mark.parametrize("dtype", [np.bool_, np.uint8, np.int16, np.float32, np.int64])
def test_nearest_takes_the_pixel_under_each_centre_of_any_view(dtype):
    labels = np.random.default_rng(0).integers(0, 3, (3, 20, 30)).astype(dtype)
    for view in (labels, labels[1, 2:-3, 4:9], labels[:, ::-1, ::-2], labels.T, np.broadcast_to(labels[0, 0], (4, 30))):
        for size in ((1, 1), (7, 50), (45, 11)):
            rows, columns = (
                ((np.arange(new) + 0.5) * old // new).astype(int)
                for new, old in zip(size, view.shape[-2:], strict=True)
            )
            np.testing.assert_array_equal(nearest(view, size), view[..., rows[:, None], columns], strict=True)
