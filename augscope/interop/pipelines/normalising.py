"""The usual ways to scale an 8-bit image for a model, and undoing them to show it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.interop.pipelines.seeding import reachable

_EXACT, _UNCLIPPED = (-0.02, 1.02), (-0.25, 1.5)
"""How far restored values may reach. Noise or brightness that nothing clips takes them past 0 and 1."""

_LIBRARIES = ("albumentations", "torchvision")


class Normalisation(NamedTuple):
    """What is subtracted from values between 0 and 1, and what they are then divided by: once, or for R, G and B."""

    name: str
    mean: tuple[float, ...]
    deviation: tuple[float, ...]

    def undone(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Take values, channels last, back to what they were before it."""
        return values * np.array(self.deviation) + np.array(self.mean)

    def suits(self, channels: int) -> bool:
        """Tell whether it can be applied to so many channels."""
        return len(self.mean) in (1, channels)


UNIT = Normalisation("0 to 1", (0,), (1,))
BYTES = Normalisation("0 to 255", (0,), (1 / 255,))
CENTRED = Normalisation("-1 to 1", (0.5,), (0.5,))
FOR_RGB = (
    Normalisation("ImageNet's", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    Normalisation("CLIP's", (0.4815, 0.4578, 0.4082), (0.2686, 0.2613, 0.2758)),
    Normalisation("CIFAR-10's", (0.4914, 0.4822, 0.4465), (0.247, 0.2435, 0.2616)),
    Normalisation("CIFAR-10's", (0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.201)),
    Normalisation("CIFAR-100's", (0.5071, 0.4866, 0.4409), (0.2673, 0.2564, 0.2762)),
)


def declared_normalisation(code: Any) -> Normalisation | None:
    """Return the numbers of the one ``Normalize`` of Albumentations or torchvision that some code holds."""
    found = set()
    for each in reachable(code):
        if type(each).__name__ != "Normalize" or not type(each).__module__.startswith(_LIBRARIES):
            continue
        if getattr(each, "normalization", "standard") != "standard":  # It takes each image's own numbers.
            return None
        mean, deviation = (np.ravel(np.asarray(numbers, np.float64)) for numbers in (each.mean, each.std))
        scale = 255 if deviation.max() > 1.5 else 1
        found.add(Normalisation("its own", tuple(mean / scale), tuple(deviation / scale)))
    return found.pop() if len(found) == 1 else None


def likely_normalisation(images: Sequence[NDArray[Any]]) -> Normalisation:
    """Tell from their range how some images were scaled. For an unusual range, return what stretches it."""
    ranges = np.array([[cv2.minMaxLoc(plane)[:2] for plane in _planes(image)] for image in images])
    lows, highs = ranges[..., 0].min(0), ranges[..., 1].max(0)
    usual = [(UNIT, _UNCLIPPED), (CENTRED, _EXACT), (FOR_RGB[0], _EXACT)]
    if highs.max() > 16:
        usual.append((BYTES, _UNCLIPPED))
    for each, (low, high) in usual:
        if each.suits(len(lows)) and each.undone(lows).min() > low and each.undone(highs).max() < high:
            return each
    span = max(highs.max() - lows.min(), 1e-12)
    return Normalisation(f"{lows.min():.3g} to {highs.max():.3g}", (-lows.min() / span,), (1 / span,))


def _planes(image: NDArray[Any]) -> list[NDArray[np.float32]]:
    planes = [np.ascontiguousarray(image[..., at], np.float32) for at in range(image.shape[-1])]
    planes = [plane.reshape(-1, plane.shape[-1]) for plane in planes]
    if np.isfinite([plane.sum() for plane in planes]).all():
        return planes
    return [np.nan_to_num(plane, posinf=0, neginf=0) for plane in planes]


def as_bytes(image: NDArray[Any], normalisation: Normalisation) -> NDArray[Any]:
    """Undo a normalisation, and return the image in 8 bits."""
    planes = _planes(image)
    scales = np.broadcast_to(normalisation.deviation, len(planes)) * 255.0
    offsets = np.broadcast_to(normalisation.mean, len(planes)) * 255.0
    restored = [
        cv2.addWeighted(plane, scale, plane, 0, offset, dtype=cv2.CV_8U)
        for plane, scale, offset in zip(planes, scales, offsets, strict=True)
    ]
    return cv2.merge(restored).reshape(image.shape)


def shown(image: NDArray[Any], given: NDArray[Any], declared: Normalisation | None = None) -> NDArray[Any]:
    """Bring an image that was uint8 back to that, undoing its normalisation. Other images keep their values."""
    if given.dtype != np.uint8 or image.dtype == np.uint8 or image.ndim != 3:
        return np.ascontiguousarray(image, image.dtype if image.dtype == given.dtype else np.float32)
    if declared and declared.suits(image.shape[-1]):
        return as_bytes(image, declared)
    return as_bytes(image, likely_normalisation([image]))
