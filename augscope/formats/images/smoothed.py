"""Masks of two classes that have shades between them, from JPEG compression, smooth resizing or a soft brush.

Shades lie in thin fringes along the object's edge. A true third class fills an area, or lies away from the object.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_WHITE = 255
_DARKEST_FOREGROUND = 64
# How far JPEG moves the level of an even area, and how far its ripples reach from an edge.
_DRIFT = 6
_REACH = 16
_USUAL_LEVELS = np.array([0, 64, 128, 192, 255])


def two_classes(labels: NDArray[Any], *, lossy: bool = False) -> NDArray[np.uint8] | None:
    """Return a grey (H, W) mask with each shade set to the nearer of its two classes; None if it is no such mask.

    `lossy` says that its file was compressed lossily.
    """
    if labels.ndim != 2 or labels.dtype != np.uint8:
        return None
    labels = np.ascontiguousarray(labels)
    if labels.max() < _DARKEST_FOREGROUND:
        return _zeros_and_ones(labels) if lossy else None
    counts = cv2.calcHist([labels], [0], None, [256], [0, 256]).ravel()
    values = np.flatnonzero(counts)
    if len(values) < (3 if lossy else 4):  # Three values are as likely to be a trimap.
        return None
    brightest = int(values[-1])
    if not lossy and len(values) - 1 == brightest < _WHITE:  # Small objects, numbered in a row.
        return None
    commonest = brightest // 2 + 1 + int(counts[brightest // 2 + 1 :].argmax())
    # A thin object has no pixel of its own full level, or more in its fringe.
    for level in dict.fromkeys([_WHITE if brightest > 200 else commonest, commonest]):
        near_level = np.count_nonzero(np.abs(values - level) <= 2 * _DRIFT)
        near_black = np.count_nonzero(values <= 2 * _DRIFT)
        was_lossy = lossy or min(near_level, near_black) > _DRIFT
        drift = _DRIFT if lossy or near_level > 3 else 0
        if _has_only_fringes(labels, level, drift) and (was_lossy or _has_slopes(labels, level)):
            # A level that fills no area is white that was dimmed, and would be another class in each file.
            is_own_level = _fills_an_area(np.abs(labels.astype(np.int16) - level) <= drift)
            return (labels > level // 2) * np.uint8(level if is_own_level else _WHITE)
    return None


def _zeros_and_ones(labels: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    """Read a lossy mask of 0 and 1, in which rounding has left specks of 2."""
    is_speck = labels > 1
    if not 1 < labels.max() <= 3 or _fills_an_area(is_speck) or is_speck.sum() > 0.1 * np.count_nonzero(labels):
        return None
    return np.minimum(labels, 1)


def _fills_an_area(pixels: NDArray[np.bool_]) -> bool:
    return bool(cv2.erode(pixels.view(np.uint8), np.ones((5, 5), np.uint8), borderValue=0).any())


def _has_only_fringes(labels: NDArray[np.uint8], level: int, drift: int) -> bool:
    """Tell whether the pixels that are further than `drift` from both classes fill no area, and lie by the object."""
    shaded = (labels > drift) & (cv2.absdiff(labels, np.full_like(labels, level)) > drift)
    count = np.count_nonzero(shaded)
    is_even = _spread(labels, 5 if drift else 3) <= drift // 2
    if count > labels.size / 2 or np.count_nonzero(shaded & is_even) > 0.02 * count:
        return False
    foreground = (labels > level // 2).view(np.uint8)
    is_far = cv2.dilate(foreground, np.ones((2 * _REACH + 1, 2 * _REACH + 1), np.uint8)) == 0
    return bool(np.count_nonzero(shaded & is_far) <= 0.05 * count)


def _has_slopes(labels: NDArray[np.uint8], level: int) -> bool:
    """Tell whether the middle shades lead up to something brighter, as small objects and thin lines do not."""
    middle = (labels > level // 8) & (labels < level - level // 8)
    if not middle.any():
        # Ripples lie on both sides of an edge, whereas class numbers are only dark.
        return len(np.unique(labels[labels > level // 2])) > 1
    is_level = _spread(labels, 2) == 0
    has_brighter = cv2.dilate(labels, np.ones((3, 3), np.uint8)) > labels
    return bool(is_level[middle].mean() < 0.2 and has_brighter[middle].mean() > 0.4)


def _spread(labels: NDArray[np.uint8], side: int) -> NDArray[Any]:
    """Return the difference between the largest and the smallest value in a square around each pixel."""
    return cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))


def two_colours(pixels: NDArray[Any], legend: Collection[int], *, lossy: bool = False) -> NDArray[np.uint8] | None:
    """Do the same for an (H, W, 3) mask of one colour on black. `legend` has the colours ``0xRRGGBB`` to expect."""
    if pixels.ndim != 3 or pixels.dtype != np.uint8:
        return None
    red, green, blue = cv2.split(np.ascontiguousarray(pixels))
    strength = np.maximum(np.maximum(red, green), blue)
    labels = two_classes(strength, lossy=lossy)
    if labels is None or not labels.any():
        return None
    inside = pixels[labels > 0].astype(np.float32)
    hues = inside / inside.max(axis=1, keepdims=True)
    hue = np.median(hues, axis=0)
    if np.mean(np.abs(hues - hue).max(axis=1) > 0.25) > 0.02:
        return None
    colour = np.rint(hue * labels.max())
    listed = [np.array([each >> 16, each >> 8 & 255, each & 255]) for each in legend]
    usual = _USUAL_LEVELS[np.abs(colour[:, None] - _USUAL_LEVELS).argmin(axis=1)]
    # Compression moves a colour a little, and by another amount in each file.
    colour = next((each for each in (*listed, usual) if np.abs(each - colour).max() <= 2 * _DRIFT), colour)
    return (labels > 0)[..., None] * colour.astype(np.uint8)
