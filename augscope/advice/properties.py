"""The properties in which two sets of images are compared.

Those of tone are read from a thumbnail, in which noise is averaged away. Those of detail are read from a few tiles at
full resolution. Both are small, so a fit can try hundreds of settings on them.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from augscope.advice.images import Image, ValueRange, resized

Measures = dict[str, NDArray[np.float64]]
"""For each property, a value for each image."""

THUMBNAIL = 32
TILE = 64
_REGIONS = 4
_BUSY, _FLAT = 2, 1
_BLOCK = 8


@dataclass(frozen=True)
class Property:
    """One way in which images can differ.

    Attributes
    ----------
    less, more : str
        What the field's images are when they have less or more of it.
    least : float
        The smallest difference that matters, on the scale of `scaled`.
    offset : float or None
        If given, values are compared by their ratio after it is added. It keeps tiny values from counting as far apart.
    """

    key: str
    less: str
    more: str
    least: float
    offset: float | None = None

    def scaled(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return values on the scale on which their differences are judged."""
        return values if self.offset is None else np.log(np.maximum(values, 0) + self.offset)


TONE = (
    Property("brightness", "darker", "brighter", 0.02, 0.02),
    Property("contrast", "lower in contrast", "higher in contrast", 0.04, 0.002),
    Property("tone", "darker in their middle tones", "lighter in their middle tones", 0.02),
    Property("red_cast", "less red", "redder", 0.012, 0),
    Property("blue_cast", "less blue", "bluer", 0.012, 0),
    Property("saturation", "less colourful", "more colourful", 0.06, 0.15),
    Property("hue", "different in hue", "different in hue", 0.08),
)
DETAIL = (
    Property("sharpness", "more blurred", "sharper", 0.04, 0.005),
    Property("resolution", "poorer in fine detail", "richer in fine detail", 0.06, 0.005),
    Property("streaks", "less streaked", "more streaked", 0.04),
    Property("noise", "less noisy", "noisier", 0.08, 0.002),
    Property("compression", "less compressed", "more compressed", 0.04, 0),
)
LIGHTING = Property("lighting", "more evenly lit", "less evenly lit", 0.05, 0)
OBJECT_SIZE = Property("object_size", "of smaller objects", "of larger objects", 0.08, 0)
PROPERTIES = {each.key: each for each in (*TONE, *DETAIL, LIGHTING, OBJECT_SIZE)}


@dataclass(frozen=True)
class Digests:
    """What is kept of N images: ``(N, 32, 32, C)`` thumbnails, and ``(N, 3, 64, 64, C)`` tiles, the flat one last."""

    thumbnails: Image
    tiles: Image

    @classmethod
    def of(cls, images: Iterable[Image]) -> Digests:
        """Digest images one by one, so that they need not all be in memory."""
        thumbnails, tiles = [], []
        for image in images:
            thumbnails.append(resized(image, THUMBNAIL, THUMBNAIL))
            tiles.append(_tiles_of(image))
        return cls(np.stack(thumbnails), np.stack(tiles))

    def measures(self, levels: ValueRange) -> Measures:
        """Measure every property of the pixels."""
        return measure_tone(self.thumbnails, levels) | measure_detail(self.tiles, levels)


def _tiles_of(image: Image) -> Image:
    """Pick tiles by their coarse contrast, which blur and noise hardly change. They line up with JPEG's blocks."""
    if min(image.shape[:2]) < TILE:
        missing = [(0, max(TILE - extent, 0)) for extent in image.shape[:2]]
        image = np.pad(image, [*missing, (0, 0)], "symmetric")
    rows, columns = image.shape[0] // TILE, image.shape[1] // TILE
    coarse = resized(image[: rows * TILE, : columns * TILE], rows * 4, columns * 4).mean(-1, np.float32)
    contrasts = coarse.reshape(rows, 4, columns, 4).std((1, 3)).ravel()
    ranked = np.argsort(contrasts, kind="stable")
    varied = ranked[contrasts[ranked] > 0.02 * contrasts.max()]  # A clipped sky or a border has no noise to measure.
    flattest = varied[0] if len(varied) else ranked[0]
    places = [divmod(int(at), columns) for at in (*np.resize(ranked[::-1], _BUSY), flattest)]
    return np.stack([image[row * TILE :, column * TILE :][:TILE, :TILE] for row, column in places])


def measure_tone(thumbnails: Image, levels: ValueRange) -> Measures:
    """Measure the properties of `TONE`, and `LIGHTING`."""
    count, side = len(thumbnails), THUMBNAIL // _REGIONS
    channels = np.moveaxis(levels.shares(thumbnails), -1, 0).reshape(-1, count, THUMBNAIL**2)
    red, green, blue = np.broadcast_to(channels, (3, count, THUMBNAIL**2))
    grey = (red + green + blue) / 3
    regions = grey.reshape(count, _REGIONS, side, _REGIONS, side).swapaxes(2, 3).reshape(count, _REGIONS**2, -1)
    region_means = regions.mean(2) + 0.02
    dark, middle, light = np.sort(grey, 1)[:, [THUMBNAIL**2 * percent // 100 for percent in (3, 50, 97)]].T
    # The two axes of colour, without the part that only follows the brightness.
    shading = grey - grey.mean(1, keepdims=True)
    warm, leafy = (_unexplained(axis, shading) for axis in (red - blue, (2 * green - red - blue) / 3**0.5))
    colour_variance = (warm**2 + leafy**2).mean(1)
    red_mean, green_mean, blue_mean = (np.maximum(channel.mean(1), 0) + 0.01 for channel in (red, green, blue))
    contrast = np.median(regions.std(2), 1)
    found = {
        "brightness": grey.mean(1),
        "contrast": contrast,
        "tone": (middle - dark + 0.002) / (light - dark + 0.004),
        "red_cast": red_mean / green_mean,
        "blue_cast": blue_mean / green_mean,
        "saturation": np.sqrt(colour_variance) / (regions.std(2).mean(1) + 0.002),
        "hue": 2 * (warm * leafy).mean(1) / (colour_variance + 2e-5),
        "lighting": np.maximum(region_means.max(1), 0.02) / np.maximum(region_means.min(1), 0.02),
    }
    return {key: values.astype(np.float64) for key, values in found.items()}


def _unexplained(values: NDArray[Any], centred: NDArray[Any]) -> NDArray[Any]:
    """Return what is left of each row after a straight line through `centred` is taken away."""
    slopes = (values * centred).mean(1, keepdims=True) / ((centred**2).mean(1, keepdims=True) + 1e-9)
    return values - values.mean(1, keepdims=True) - slopes * centred


def measure_detail(tiles: Image, levels: ValueRange) -> Measures:
    """Measure the properties of `DETAIL`."""
    channels = tiles.shape[-1]
    values = levels.shares(tiles)
    grey = values @ np.full(channels, 1 / channels, np.float32)
    coarse, medium, fine, along, across = _band_powers(grey)
    floor = 1e-3
    found = {
        "sharpness": np.sqrt(medium.sum(1) / (coarse.sum(1) + floor)),
        "resolution": np.sqrt(fine.sum(1) / (medium.sum(1) + floor)),
        "streaks": np.hypot(along.sum(1), across.sum(1)) / (medium.sum(1) + floor),
        "noise": _noise(values[:, _BUSY:]),
        "compression": _blockiness(grey),
    }
    return {key: values.astype(np.float64) for key, values in found.items()}


def shape_strength(tiles: Image, levels: ValueRange) -> float:
    """Return the typical amplitude of the busy tiles' coarse shapes. A blur lowers it, and noise hardly raises it."""
    coarse = _band_powers(levels.shares(tiles).mean(-1))[0]
    return float(np.sqrt(np.median(coarse.sum(1))))


def _band_powers(grey: NDArray[Any]) -> NDArray[Any]:
    """Return the sums of `_bands` for each busy tile of each image."""
    window, weights = _bands()
    busy = grey[:, :_BUSY] - grey[:, :_BUSY].mean((2, 3), keepdims=True)
    power = np.abs(fft.rfft2(busy * window)) ** 2
    return (power.reshape(len(grey), _BUSY, -1) @ weights).transpose(2, 0, 1)


@cache
def _bands() -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Return a window, and weights that sum a spectrum: three bands, and the middle one's two parts of direction."""
    down, across = np.meshgrid(fft.fftfreq(TILE), fft.rfftfreq(TILE), indexing="ij")
    frequency, angle = np.hypot(down, across), np.arctan2(down, across)
    coarse, medium, fine = (
        (frequency > low) & (frequency <= high) for low, high in ((0.025, 0.07), (0.07, 0.17), (0.17, 0.36))
    )
    weights = np.stack([coarse, medium, fine, medium * np.cos(2 * angle), medium * np.sin(2 * angle)], -1)
    weights[:, 0] /= 2  # This column holds both halves of the spectrum.
    window = np.outer(np.hanning(TILE), np.hanning(TILE))
    return window.astype(np.float32), weights.reshape(-1, 5).astype(np.float32)


def _noise(flat: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate the noise's deviation from second differences along both axes, which leave out ramps and edges."""
    residue = np.abs(np.diff(np.diff(flat, 2, axis=2), 2, axis=3))[:, :, 1:61, 1:61]
    squares = residue.reshape(len(flat), -1, 4, 15, 4, 15 * flat.shape[-1]).mean(5).mean(3).reshape(len(flat), -1)
    # Texture passes for noise, so the calmer squares count.
    return np.quantile(squares, 0.25, axis=1) * (np.pi / 2) ** 0.5 / 6


def _blockiness(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return how much more the slope jumps at the edges of JPEG's blocks than inside them; 1 where it does not."""
    count = len(grey)
    by_phase = np.zeros((count, _BLOCK), np.float32)
    for tiles in (grey, grey.swapaxes(2, 3)):
        rows = np.ascontiguousarray(tiles).reshape(-1, TILE)
        jumps = np.abs(cv2.filter2D(rows, -1, np.array([[0, 0.5, -1.5, 1.5, -0.5]], np.float32)))
        inner = jumps.reshape(count, -1, TILE // _BLOCK, _BLOCK)[:, :, 1:-1]
        by_phase += np.sqrt(inner).mean((1, 2))
    floor = 2 * (0.5 / 255) ** 0.5
    return (by_phase[:, _BLOCK - 1] + floor) / (by_phase[:, 2:5].mean(1) + floor)
