"""Gives a mask that was saved lossily its flat colours back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Colour = tuple[int, int, int]
MaskColours = NDArray[np.uint8]
"""Of shape (H, W, 3)."""

_NOISE = 24
"""How far compression takes a pixel from its colour, away from edges. Classes that lie closer cannot be told apart."""
_DRIFT = 6
"""How far it takes a whole flat area."""
_FEWEST_FLAT = 16
_WIDER_THAN_A_BLOCK = 9
_FRINGE = 7


def flat_colours(pixels: MaskColours) -> Counter[Colour]:
    """Count the colours of the pixels that lie within flat areas."""
    return _counted(pixels[_spread(pixels, 5) <= 2])


def palette_of(flat: Counter[Colour], declared: Collection[Colour]) -> list[Colour]:
    """Return the colours of the classes, from the `flat` ones of all masks and those that are known to be meant."""
    palette: list[Colour] = []
    for colour, count in flat.most_common():
        if count >= _FEWEST_FLAT and all(_apart(colour, other) > _NOISE for other in palette):
            palette.append(colour)
    meant = [_as_meant(colour, declared) for colour in palette]
    return [*meant, *(colour for colour in declared if colour not in meant)]


def snapped(pixels: MaskColours, palette: Sequence[Colour]) -> MaskColours | None:
    """Give each pixel a colour of the palette. Return None where there is more than one way to do so."""
    if len(palette) < 2 or _has_close_classes(pixels):
        return None
    if any(_apart(colour, other) <= _NOISE for at, colour in enumerate(palette) for other in palette[:at]):
        return None
    values = pixels.astype(np.int16)
    anywhere, nearby = _Nearest(pixels.shape[:2]), _Nearest(pixels.shape[:2])
    low, high = np.full_like(values, 255), np.zeros_like(values)
    for number, colour in enumerate(palette):
        differences = np.abs(values - colour)
        distance = np.square(differences, dtype=np.int32).sum(axis=2)
        core = cv2.erode((differences.max(axis=2) <= _NOISE).astype(np.uint8), np.ones((3, 3), np.uint8))
        is_near = cv2.dilate(core, np.ones((_FRINGE, _FRINGE), np.uint8)) > 0
        anywhere.consider(number, distance, np.True_)
        nearby.consider(number, distance, is_near)
        low[is_near] = np.minimum(low[is_near], colour)
        high[is_near] = np.maximum(high[is_near], colour)
    if np.count_nonzero((_spread(pixels, 3) <= _DRIFT) & (anywhere.distance > 3 * _NOISE**2)) > _FEWEST_FLAT:
        return None  # It has a class that the palette lacks.
    # A fringe between two classes may have the colour of a third. What is no blend of its neighbours is a thin object.
    is_blend = ((values >= low - 2 * _NOISE) & (values <= high + 2 * _NOISE)).all(axis=2)
    numbers = np.where(is_blend, nearby.number, anywhere.number)
    return np.array(palette, np.uint8)[numbers] if numbers.min() < numbers.max() else None


class _Nearest:
    """For each pixel, the nearest of the colours that were considered for it."""

    def __init__(self, size: tuple[int, ...]) -> None:
        self.number = np.zeros(size, np.intp)
        self.distance = np.full(size, np.iinfo(np.int32).max)

    def consider(self, number: int, distance: NDArray[Any], where: Any) -> None:
        closer = where & (distance < self.distance)
        self.number[closer] = number
        self.distance[closer] = distance[closer]


def _has_close_classes(pixels: MaskColours) -> bool:
    """Tell whether wide flat areas differ only slightly, as class numbers such as 1 and 2 do."""
    counts = _counted(pixels[_spread(pixels, _WIDER_THAN_A_BLOCK) == 0])
    colours = [colour for colour, count in counts.most_common(256) if count >= _FEWEST_FLAT]
    return any(_apart(colour, other) <= _NOISE for at, colour in enumerate(colours) for other in colours[:at])


def _as_meant(colour: Colour, declared: Collection[Colour]) -> Colour:
    nearest = min(declared, key=lambda each: _apart(each, colour), default=None)
    if nearest is not None and _apart(nearest, colour) <= _NOISE // 2:
        return nearest
    red, green, blue = (0 if value <= _DRIFT else 255 if value >= 255 - _DRIFT else value for value in colour)
    return red, green, blue


def _spread(pixels: MaskColours, side: int) -> NDArray[np.uint8]:
    """Return how much the values differ in a square around each pixel."""
    return cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8)).max(axis=2)


def _counted(colours: NDArray[np.uint8]) -> Counter[Colour]:
    packed, counts = np.unique(colours.astype(np.int32) @ (1 << 16, 1 << 8, 1), return_counts=True)
    return Counter(dict(zip(map(unpacked, packed.tolist()), counts.tolist(), strict=True)))


def unpacked(colour: int) -> Colour:
    """Return the three values of ``0xRRGGBB``."""
    return colour >> 16, colour >> 8 & 255, colour & 255


def _apart(first: Colour, second: Colour) -> int:
    return max(abs(a - b) for a, b in zip(first, second, strict=True))
