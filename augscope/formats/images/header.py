"""What an image's file says of itself before any pixel is decoded."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.limits import MAX_ARRAY_BYTES, MAX_CHANNELS, MAX_PIXELS
from augscope.core.sample import Kind


class NotAnImage(DataError):
    """A sound file, in a format of images, that holds something else."""


class Header(NamedTuple):
    """An image's upright extents, ``(H, W)`` or ``(F, H, W)``, and how it is stored."""

    extents: tuple[int, ...]
    dtype: np.dtype[Any]
    kind: Kind = "image"
    orientation: int = 1
    lossy: bool = False
    note: str = ""
    """What is left out when the image is read, if anything."""
    stored_channels: int | None = None
    """Before a palette is applied; known only for the common formats."""
    affine: NDArray[np.float64] | None = None
    """As `Sample.affine`."""
    guess: str = ""
    """How it is read, where the file allows another reading too."""
    label_names: tuple[tuple[int, str], ...] = ()
    """The labels that a mask's own file names."""
    has_grey_palette: bool = False


def check_size(name: str, extents: tuple[int, ...], pixel_bytes: int = 1) -> None:
    """Refuse an image that is empty or past the limits."""
    pixels = math.prod(extents)
    size = " × ".join(map(str, extents))
    if min(extents, default=1) <= 0:
        raise DataError(f"{name} has no pixels: its size is {size}.")
    if pixels > MAX_PIXELS:
        raise DataError(f"{name} claims {size} pixels, past the limit of {MAX_PIXELS:,}.")
    if pixels * pixel_bytes > MAX_ARRAY_BYTES:
        raise DataError(f"{name} would take {pixels * pixel_bytes:,} bytes, past the limit of {MAX_ARRAY_BYTES:,}.")


def check_channels(name: str, channels: int) -> None:
    """Refuse more channels than the limit."""
    if channels > MAX_CHANNELS:
        raise DataError(f"{name} has {channels:,} channels, past the limit of {MAX_CHANNELS:,}.")


def check_numeric(name: str, dtype: np.dtype[Any]) -> None:
    """Refuse values that are not real numbers."""
    if dtype.kind not in "buif":
        held = "pickled Python objects, which are never loaded" if dtype.hasobject else f"{dtype} values"
        raise DataError(f"{name} holds {held}. Expected plain numbers.")


def upright_size(height: int, width: int, orientation: int) -> tuple[int, int]:
    """Return height and width once an EXIF orientation is applied."""
    return (width, height) if orientation >= 5 else (height, width)


def upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply an EXIF orientation to ``(..., H, W, C)`` pixels, as a view."""
    if orientation >= 5:
        pixels = pixels.swapaxes(-3, -2)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[..., ::rows, ::columns, :]
