"""Tells whether two images show the same thing, though one may be resized, saved again, retouched or mirrored."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Thumbnail = NDArray[np.float32]

_FREQUENCIES = 8
_ROWS, _COLUMNS = np.mgrid[:_FREQUENCIES, :_FREQUENCIES].reshape(2, -1)
# Slow changes are strong in every photograph, and so say less about which one it is.
_WEIGHTS = np.hypot(_ROWS, _COLUMNS).astype(np.float32)
_MIRRORED = np.where(_COLUMNS % 2, -1, 1).astype(np.float32)
_CANDIDATE, _ALIKE = 0.7, 0.9
_FARTHEST_SHIFT = 0.12
_PRODUCTS_AT_ONCE = 2**24


def thumbnail(pixels: NDArray[Any], side: int) -> Thumbnail:
    """Shrink ``(H, W, C)`` pixels to a square of three channels."""
    import cv2

    stride = max(1, min(pixels.shape[:2]) // (8 * side))
    planes = np.nan_to_num(pixels[::stride, ::stride, :3].astype(np.float32), posinf=0, neginf=0)
    planes = planes / max(float(np.abs(planes).max()), 1e-20)
    small = cv2.resize(planes, (side, side), interpolation=cv2.INTER_AREA).reshape(side, side, -1)
    return np.asarray(small if small.shape[2] == 3 else small.mean(axis=2, keepdims=True).repeat(3, axis=2), np.float32)


def signature(pixels: NDArray[Any]) -> Thumbnail:
    """Return an image's coarsest pattern as a unit vector; zeros for an image of one colour."""
    import cv2

    pattern = cv2.dct(thumbnail(pixels, 32).mean(axis=2))[_ROWS, _COLUMNS] * _WEIGHTS
    length = float(np.linalg.norm(pattern))
    return np.asarray(pattern / length if length > 1e-3 else 0 * pattern, np.float32)


def candidates(queries: Thumbnail, others: Thumbnail) -> Iterator[tuple[int, int, bool]]:
    """Yield each signature that is like one of `others`: its row, that of the closest, and whether it is mirrored."""
    step = max(1, _PRODUCTS_AT_ONCE // len(others))
    for start in range(0, len(queries), step):
        for mirrored in (False, True):
            products = (queries[start : start + step] * (_MIRRORED if mirrored else 1)) @ others.T
            closest = products.argmax(axis=1)
            for row in np.flatnonzero(products[np.arange(len(closest)), closest] >= _CANDIDATE).tolist():
                yield start + row, int(closest[row]), mirrored


def are_alike(first: Thumbnail, second: Thumbnail) -> bool:
    """Tell whether two thumbnails agree in their detail, as they lie or once a slight crop is undone."""
    import cv2

    if _agreement(first, second) >= _ALIKE:
        return True
    side, greys = len(first), [each.mean(axis=2) for each in (first, second)]
    # Any two drawings of a few plain shapes can be made to fit.
    if min(np.mean(np.abs(_detail(grey)) > 0.02 * grey.std()) for grey in greys) < 0.6:
        return False
    try:
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3
        matrix = cv2.findTransformECC(greys[0], greys[1], np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, until)[1]
    except cv2.error:  # They do not converge.
        return False
    shift = np.abs((matrix - np.eye(2, 3)) @ [[0, side, 0, side], [0, 0, side, side], [1, 1, 1, 1]]).max()
    if not shift <= _FARTHEST_SHIFT * side:
        return False
    moved = cv2.warpAffine(second, matrix, (side, side), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)
    inner = (slice(int(shift) + 2, -int(shift) - 2),) * 2
    return _agreement(first[inner], moved[inner]) >= _ALIKE


def _detail(pixels: NDArray[Any]) -> NDArray[Any]:
    import cv2

    return cv2.GaussianBlur(pixels, (0, 0), 0.7) - cv2.GaussianBlur(pixels, (0, 0), 2)


def _agreement(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Return the correlation of two images' detail.

    It is compressed first, or the one strong edge that all images of a scanner share would decide.
    """
    a, b = (np.sign(detail) * np.sqrt(np.abs(detail)) for detail in map(_detail, (first, second)))
    return float((a * b).sum() / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-12))
