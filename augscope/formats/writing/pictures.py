"""Images and masks as files that keep their type, their depth and their labels."""

from __future__ import annotations

import io
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.sample import Kind, Sample

JPEG_QUALITY = 95
_LONGEST_JPEG_SIDE = 65_500
_LONGEST_PNG_SIDE = 1_000_000


class Encoded(NamedTuple):
    """A file's content, and the extension that it should have."""

    suffix: str
    content: bytes


def encode_image(sample: Sample, *, lossy: bool = False) -> Encoded:
    """Encode a sample's image: as JPEG if it may be `lossy` and that can hold it, else without loss."""
    image = sample.image
    fits = image.dtype == np.uint8 and image.shape[2:] in ((1,), (3,)) and max(image.shape) <= _LONGEST_JPEG_SIDE
    if lossy and fits:
        return _by_opencv(".jpg", image, cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY)
    return _lossless(image, sample.kind)


def encode_mask(sample: Sample) -> Encoded | None:
    """Encode a sample's mask, if it has one. Labels that stand for colours are those colours again."""
    mask, names = sample.mask, sample.mask_classes
    if mask is None:
        return None
    if mask.ndim == 2 and names and all(name == f"#{label:06x}" for label, name in names.items()):
        return _lossless((mask[..., None] >> np.array([16, 8, 0])).astype(np.uint8), "image")
    if mask.dtype not in (np.uint8, np.uint16) and mask.min() >= 0 and mask.max() < 2**16:
        mask = mask.astype(np.uint16)
    return _lossless(mask[..., None], "image" if mask.ndim == 2 else "volume")


def _lossless(pixels: NDArray[Any], kind: Kind) -> Encoded:
    usual = pixels.dtype in (np.uint8, np.uint16) and pixels.shape[-1] in (1, 3, 4)
    if kind == "image" and usual and max(pixels.shape) <= _LONGEST_PNG_SIDE:
        return _by_opencv(".png", pixels)
    stream = io.BytesIO()
    if kind == "clip":
        np.save(stream, pixels)
        return Encoded(".npy", stream.getvalue())
    import tifffile

    grey = pixels.shape[-1] == 1
    axes = "Z" * (kind == "volume") + "YX" + "S" * (not grey)
    options: dict[str, Any] = {"photometric": "minisblack" if grey else "rgb", "metadata": {"axes": axes}}
    tifffile.imwrite(stream, pixels[..., 0] if grey else pixels, compression="zlib", **options)
    return Encoded(".tif", stream.getvalue())


def _by_opencv(suffix: str, pixels: NDArray[Any], *options: int) -> Encoded:
    if pixels.shape[-1] > 1:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[-1] == 3 else cv2.COLOR_RGBA2BGRA)
    return Encoded(suffix, cv2.imencode(suffix, pixels, options)[1].tobytes())
