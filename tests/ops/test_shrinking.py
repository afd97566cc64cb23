import cv2
import numpy as np
import pytest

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
