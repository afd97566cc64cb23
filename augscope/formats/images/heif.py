"""HEIC and other HEIF images, through pillow-heif."""

from __future__ import annotations

from typing import IO, Any

import numpy as np
import pillow_heif
from numpy.typing import NDArray

from augscope.formats.images.header import Header, check_size


def header(stream: IO[bytes], name: str) -> Header:
    """Read the header of a file's main image."""
    return _open(stream, name)[1]


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Decode a file's main image. More than 8 bits are stretched to 16."""
    picture, _ = _open(stream, name)
    return np.atleast_3d(np.array(picture))


def _open(stream: IO[bytes], name: str) -> tuple[Any, Header]:
    """The library turns the image as the container says. The EXIF tag only repeats that, and is not applied again."""
    picture = pillow_heif.open_heif(stream, convert_hdr_to_8bit=False)
    width, height = picture.size
    dtype = np.dtype(np.uint16 if picture.info["bit_depth"] > 8 else np.uint8)
    channels = len(picture.mode.partition(";")[0])
    check_size(name, (height, width), channels * dtype.itemsize)
    return picture, Header((height, width), dtype, lossy=True, stored_channels=channels)
