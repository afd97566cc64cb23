"""Which augmented image each field image is most like, and which are like none in their content."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import distance

from augscope.advice.images import Image, ValueRange, resized
from augscope.advice.properties import DETAIL, TONE, Measures

_SIDE = 96
_SCALES = (1.5, 3, 6)


class MatchedImage(NamedTuple):
    """A field image, and the augmented training image that is nearest to it in its properties."""

    name: str
    image: Image
    nearest_name: str
    nearest: Image


def nearest(field: Measures, augmented: Measures) -> NDArray[np.intp]:
    """Return the index of the most similar augmented image for each of the field's."""
    units = [np.hypot(each.scaled(augmented[each.key]).std(), each.least) for each in (*TONE, *DETAIL)]
    points = [
        np.stack([each.scaled(measures[each.key]) for each in (*TONE, *DETAIL)], 1) / units
        for measures in (field, augmented)
    ]
    return distance.cdist(*points).argmin(1)


class ContentComparison(NamedTuple):
    """How far each field image's content lies from the training images', and whether the field shows other things."""

    strangeness: NDArray[np.float64]
    differs: bool


def compare_content(field: Sequence[Image], train: Sequence[Image], levels: ValueRange) -> ContentComparison:
    """The content differs if many field images are like no training image, or few training images like the field."""
    theirs, ours = (np.stack([_structure(image, levels) for image in images]) for images in (field, train))
    strangeness = _strangeness(theirs, ours)
    if np.mean(strangeness > 1) > 0.5 or np.mean(strangeness > 2) > 0.25:
        return ContentComparison(strangeness, bool(np.sum(strangeness - 1, where=strangeness > 1) > 1))
    return ContentComparison(strangeness, bool(len(field) >= 20 and np.mean(_strangeness(ours, theirs) > 1) > 0.75))


def _strangeness(points: NDArray[np.float64], known: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return each point's distance from the nearest known one. At 1, that is as far as 95% of those are apart."""
    if len(known) < 5:
        return np.zeros(len(points))
    units = np.hypot(known.std(0), 0.05)
    among = distance.cdist(known / units, known / units)
    np.fill_diagonal(among, np.inf)
    usual = max(np.quantile(among.min(1), 0.95), 3)
    return distance.cdist(points / units, known / units).min(1) / usual


def _structure(image: Image, levels: ValueRange) -> NDArray[np.float64]:
    """Describe coarse shapes by their directions and how evenly they are spread, whatever the tone and the light."""
    grey = resized(levels.shares(image), _SIDE, _SIDE).mean(-1)
    grey -= cv2.GaussianBlur(grey, (0, 0), 8)
    values = []
    for sigma in _SCALES:
        down, across = np.gradient(cv2.GaussianBlur(grey, (0, 0), sigma))
        strength = np.hypot(down, across) + 1e-6
        angle = np.arctan2(down, across)
        for wave in (np.cos(2 * angle), np.sin(2 * angle), np.cos(4 * angle)):
            values.append(np.average(wave, weights=strength))
        by_region = resized(strength[..., None], 4, 4)
        values += [np.log(np.median(strength) / strength.mean()), by_region.std() / by_region.mean()]
    return np.array(values)
