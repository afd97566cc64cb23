"""The attempts of one draw of `sample_distorted_bounding_box`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._checks import check_result_size
from . import cpu
from .request import read_request


class CropAttempt(NamedTuple):
    """One window that was tried.

    Attributes
    ----------
    aspect : float
        The width over the height that was drawn.
    window : (y, x, height, width), or None
        None if no window of that aspect and of an allowed area fits the image.
    covered : float32 array of shape (n,), or None
        The share of each box that lies in the window. A box of less than a pixel has 0 and never counts.
    verdict : {"accepted", "too_little_covered", "does_not_fit"}
    """

    aspect: float
    window: tuple[int, int, int, int] | None
    covered: NDArray[np.float32] | None
    verdict: Literal["accepted", "too_little_covered", "does_not_fit"]


def crop_attempts(
    image_size: Array,
    bounding_boxes: Array,
    *,
    min_object_covered: float = 0.1,
    aspect_ratio_range: Sequence[float] = (0.75, 1.33),
    area_range: Sequence[float] = (0.05, 1.0),
    max_attempts: int = 100,
    use_image_if_no_bounding_boxes: bool = False,
    seed: int | Array | None = None,
    seed2: int = 0,
    first: int = 0,
) -> list[CropAttempt]:
    """Make one draw of `sample_distorted_bounding_box` with its CPU kernel, and list every attempt in order.

    Only the last can be accepted. If it is not, the operator falls back to the whole image.
    """
    settings = (min_object_covered, aspect_ratio_range, area_range, max_attempts, use_image_if_no_bounding_boxes)
    request = read_request(image_size, bounding_boxes, *settings, seed=seed, seed2=seed2, count=None, first=first)
    if not request.single:
        raise ValueError(f"seed must be an integer or one pair, got {request.draws} pairs")
    # The first run says how long the log must be, as max_attempts may be far more.
    crop = cpu.draw(request)
    rows, columns = int(crop.attempts[0]), 5 + max(len(request.boxes), 1)
    check_result_size("max_attempts", 8 * rows * columns)
    log = np.zeros((rows, columns))
    cpu.draw(request, log)

    shares, windows = np.maximum(log[:, 5:], 0).astype(np.float32), log[:, 1:5].astype(np.int64).tolist()
    attempts = [
        CropAttempt(aspect, (y, x, height, width), covered, "too_little_covered")
        if height
        else CropAttempt(aspect, None, None, "does_not_fit")
        for aspect, (y, x, height, width), covered in zip(log[:, 0].tolist(), windows, shares, strict=True)
    ]
    if not crop.fell_back[0]:
        attempts[-1] = attempts[-1]._replace(verdict="accepted")
    return attempts
