"""Which augmented image each field image is most like, and which are like none in their content."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import distance

from augscope.advice.images import Image, Levels, resized
from augscope.advice.properties import DETAIL, TONE, Measures

_SIDE = 96
_SCALES = (1.5, 3, 6)


class Match(NamedTuple):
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


def strangeness(field: Sequence[Image], train: Sequence[Image], levels: Levels) -> NDArray[np.float64]:
    """Return how far each field image's content lies from the nearest training image's.

    The unit is the distance within which 95% of the training images have a neighbour.
    """
    if len(train) < 5:
        return np.zeros(len(field))
    theirs, ours = (np.stack([_structure(image, levels) for image in images]) for images in (field, train))
    units = np.hypot(ours.std(0), 0.05)
    among = distance.cdist(ours / units, ours / units)
    np.fill_diagonal(among, np.inf)
    usual = max(np.quantile(among.min(1), 0.95), 3)
    return distance.cdist(theirs / units, ours / units).min(1) / usual


def has_other_content(distances: NDArray[np.float64]) -> bool:
    """Tell from the `strangeness` of its images whether much of a field shows something else."""
    return bool(
        np.count_nonzero(distances > 1) > 0.4 * len(distances) and np.sum(distances - 1, where=distances > 1) > 1
    )


def _structure(image: Image, levels: Levels) -> NDArray[np.float64]:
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
