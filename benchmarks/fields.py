"""Cameras and conditions that a model may meet, made with OpenCV and NumPy and none of augscope's steps."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]
Shift = Callable[[Image, np.random.Generator], Image]


def _bytes(values: Image) -> Image:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def _compressed(image: Image, quality: int) -> Image:
    encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def dark_and_blurred(image: Image, random: np.random.Generator) -> Image:
    """Half the light, and out of focus."""
    return _bytes(cv2.GaussianBlur(image, (0, 0), random.uniform(1.5, 2.5)) * random.uniform(0.45, 0.6))


def noisy(image: Image, random: np.random.Generator) -> Image:
    """A cheap sensor."""
    return _bytes(image + random.standard_normal(image.shape, np.float32) * random.uniform(18, 26))


def cast_and_jpeg(image: Image, random: np.random.Generator) -> Image:
    """A wrong white balance, and heavy compression."""
    return _compressed(_bytes(image * np.array([0.75, 1.0, 1.15], np.float32)), int(random.integers(15, 26)))


def haze(image: Image, random: np.random.Generator) -> Image:
    """A bluish veil whose thickness changes across the image."""
    clear = cv2.resize(random.uniform(0.35, 0.6, (3, 3)).astype(np.float32), image.shape[1::-1])[..., None]
    return _bytes(image * clear + np.array([215, 225, 240], np.float32) * (1 - clear))


def vignetting(image: Image, random: np.random.Generator) -> Image:
    """Light that falls off towards the corners."""
    down, across = (np.linspace(-1, 1, extent, dtype=np.float32) ** 2 for extent in image.shape[:2])
    return _bytes(image * (1 - random.uniform(0.25, 0.35) * (down[:, None] + across))[..., None])


def tone_curve(image: Image, random: np.random.Generator) -> Image:
    """Another camera's S-shaped curves, which differ between the channels."""
    middles = np.array([0.66, 0.7, 0.74], np.float32) + random.uniform(-0.02, 0.02)
    return _bytes(255 / (1 + np.exp(-8 * (image / np.float32(255) - middles))))


def night(image: Image, random: np.random.Generator) -> Image:
    """A small, dim image with shot noise, under a warm lamp."""
    height, width = image.shape[:2]
    small = cv2.resize(image, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    photons = np.divide(random.poisson(small * np.array([0.45, 0.38, 0.28], np.float32) * 4), 4)
    return _bytes(cv2.resize(photons, (width, height)))


FIELDS: dict[str, Shift] = {
    "dark and blurred": dark_and_blurred,
    "noisy": noisy,
    "colour cast and JPEG": cast_and_jpeg,
    "haze": haze,
    "vignetting": vignetting,
    "another tone curve": tone_curve,
    "night": night,
}
