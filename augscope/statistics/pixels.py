"""What an image's pixels are like, and how well its objects stand out. Values are shares of the type's full range."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample

Shares = NDArray[np.float32]

_MOST_FRAMES = 8
_MOST_NOISE_VALUES = 60_000

_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32) / math.sqrt(6)
"""Applied along both axes, it removes ramps and upright edges, and leaves white noise as strong as it was."""

_MIDDLE_HALF = 0.6934
"""The mean of the middle half of the absolute values of a standard normal variable."""


class PixelMeasures(NamedTuple):
    """One image's pixels in five numbers, each as the function of its name gives it."""

    brightness: float
    contrast: float
    sharpness: float
    noise: float
    clipped: float


def measure_pixels(image: NDArray[Any]) -> PixelMeasures:
    """Measure an ``(H, W, C)`` image of any type. Of a clip or a volume, a few frames are taken, evenly spread."""
    frames = [image] if image.ndim == 3 else [image[at] for at in spread(len(image), _MOST_FRAMES)]
    measures = []
    for frame in frames:
        values = shares_of(frame)
        grey = grey_of(values)
        measures.append(
            PixelMeasures(brightness(grey), contrast(grey), sharpness(grey), noise(values), clipped(values))
        )
    mean = PixelMeasures(*np.mean(measures, 0).tolist())
    if len(measures) == 1 or not mean.contrast:
        return mean
    # An empty slice says nothing of sharpness, though the faintest noise would give it the greatest.
    weights = [each.contrast**2 for each in measures]
    return mean._replace(sharpness=float(np.average([each.sharpness for each in measures], weights=weights)))


def spread(count: int, most: int) -> list[int]:
    """Return at most `most` of the numbers below `count`, evenly spaced."""
    taken = min(count, most)
    return [(2 * at + 1) * count // (2 * taken) for at in range(taken)]


def shares_of(image: NDArray[Any]) -> Shares:
    """Return an image without its alpha. Integers of up to 16 bits run from 0 to 1, and others keep their values."""
    colours = image[..., :3] if image.shape[-1] == 4 else image
    values = colours.astype(np.float32, order="C")
    if image.dtype.kind in "iu" and image.dtype.itemsize <= 2:
        limits = np.iinfo(image.dtype)
        if limits.min:
            values -= limits.min
        values /= limits.max - limits.min
        return values
    return np.nan_to_num(values, copy=False, posinf=1, neginf=0)


def grey_of(values: Shares) -> Shares:
    """Return the mean of the channels."""
    channels = values.shape[-1]
    return values @ np.full(channels, 1 / channels, np.float32)


def brightness(grey: Shares) -> float:
    """The mean grey level."""
    return cv2.mean(grey)[0]


def contrast(grey: Shares) -> float:
    """The standard deviation of the grey level."""
    return float(cv2.meanStdDev(grey)[1].item())


def sharpness(grey: Shares) -> float:
    """How much neighbouring pixels differ, against any two pixels: 0 for a flat image, and 1 for white noise.

    Making an image darker or paler does not change it.
    """
    deviation = contrast(grey)
    steps = [np.diff(grey, axis=axis) for axis in (0, 1) if grey.shape[axis] > 1]
    if deviation < 1e-7 or not steps:
        return 0.0
    mean_square = np.mean([cv2.norm(step, cv2.NORM_L2SQR) / step.size for step in steps])
    return math.sqrt(mean_square / 2) / deviation


def noise(values: Shares) -> float:
    """Estimate the standard deviation of the noise in each pixel and channel. Fine texture counts as noise too."""
    if min(values.shape[:2]) < 3:
        return 0.0
    stride = math.ceil(math.sqrt(values.size / _MOST_NOISE_VALUES)) | 1  # odd, so that JPEG's blocks do not line up
    first, middle, last = _SECOND_DIFFERENCE
    rows = first * values[:-2:stride] + middle * values[1:-1:stride] + last * values[2::stride]
    residue = first * rows[:, :-2:stride] + middle * rows[:, 1:-1:stride] + last * rows[:, 2::stride]
    # Edges give the largest residues and flat areas the smallest, so both ends are left out.
    ranked = np.sort(np.abs(residue), axis=None)
    quarter = len(ranked) // 4
    return float(ranked[quarter : len(ranked) - quarter].mean()) / _MIDDLE_HALF


def clipped(values: Shares) -> float:
    """The share of the values that lie at either end of the range."""
    return np.count_nonzero((values == 0) | (values == 1)) / values.size


def box_contrasts(sample: Sample) -> NDArray[np.float64]:
    """Return how far each box's mean colour lies from that of a band around it; NaN where either has no pixel.

    The band is a quarter as wide as the box is large, so that the size of the image does not matter.
    """
    image = sample.frame(len(sample.image) // 2).image
    height, width = sample.size
    limits = [width, height, width, height]
    inner = np.rint(np.nan_to_num(sample.boxes.xyxy).clip(0, limits)).astype(np.int64)
    inner_area = (inner[:, 2:] - inner[:, :2]).clip(0).prod(1)
    band = np.ceil(np.sqrt(inner_area) / 4).astype(np.int64)
    outer = (inner + np.outer(band, [-1, -1, 1, 1])).clip(0, limits)
    band_area = (outer[:, 2:] - outer[:, :2]).clip(0).prod(1) - inner_area

    inner_sums, outer_sums = np.split(_window_sums(image, np.concatenate([inner, outer])), 2)
    known = (inner_area > 0) & (band_area > 0)
    inside = inner_sums / np.maximum(inner_area, 1)[:, None]
    around = (outer_sums - inner_sums) / np.maximum(band_area, 1)[:, None]
    return np.where(known, np.sqrt(np.mean((inside - around) ** 2, 1)), np.nan)


def _window_sums(image: NDArray[Any], xyxy: NDArray[np.int64]) -> NDArray[np.float64]:
    """Sum each channel's shares in some windows. Bytes are summed as they are, which takes a tenth of the time."""
    if image.dtype == np.uint8 and image.shape[-1] <= 4:
        sums = [cv2.sumElems(image[y1:y2, x1:x2]) for x1, y1, x2, y2 in xyxy.tolist()]
        return np.reshape(sums, (-1, 4))[:, : min(image.shape[-1], 3)] / 255
    table = cv2.integral(shares_of(image), sdepth=cv2.CV_64F).reshape(image.shape[0] + 1, image.shape[1] + 1, -1)
    x1, y1, x2, y2 = xyxy.T
    return np.asarray(table[y2, x2] - table[y1, x2] - table[y2, x1] + table[y1, x1], np.float64)


def label_contrast(sample: Sample, label: int) -> float:
    """Return how far the mean colour under one mask label lies from that of a band around it; NaN without either.

    The band is as wide as the label's area is to its perimeter, which for a disc is a quarter of its size.
    """
    assert sample.mask is not None
    images = sample.image.reshape(-1, *sample.image.shape[-3:])
    masks = sample.mask.reshape(-1, *sample.size)
    with_label = np.flatnonzero((masks == label).any((1, 2)))
    inside, around = [], []
    for frame in with_label[spread(len(with_label), _MOST_FRAMES)]:
        region = masks[frame] == label
        band = _band_around(region)
        if sample.ignore_label is not None:
            band &= masks[frame] != sample.ignore_label
        inside.append(_colours_at(images[frame], region))
        around.append(_colours_at(images[frame], band))
    if not sum(map(len, around)):
        return math.nan
    gap = np.concatenate(inside).mean(0, np.float64) - np.concatenate(around).mean(0, np.float64)
    return math.sqrt(np.mean(gap**2))


def _colours_at(image: NDArray[Any], chosen: NDArray[np.bool_]) -> Shares:
    return shares_of(image.reshape(-1, image.shape[-1]).take(np.flatnonzero(chosen), 0))


def _band_around(region: NDArray[np.bool_]) -> NDArray[np.bool_]:
    edges = np.count_nonzero(region[1:] != region[:-1]) + np.count_nonzero(region[:, 1:] != region[:, :-1])
    reach = min(math.ceil(np.count_nonzero(region) / (edges or 1)), 32)
    grown = cv2.dilate(np.ascontiguousarray(region).view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8))
    return grown.view(np.bool_) & ~region
