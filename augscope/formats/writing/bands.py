"""How a file stores an image's bands. OpenCV, and so Ultralytics, gives them in an order that depends on that.

Bands that are stored as colour come as blue, green, red and then the fourth. Bands that have a TIFF page each come in
the file's order.
"""

from __future__ import annotations

import io
from typing import Literal

from augscope.formats.images import JPEG_SUFFIXES
from augscope.formats.storage.files import File, blaming

BandStorage = Literal["colour", "pages", "other"]

COLOUR_SUFFIXES = frozenset({*JPEG_SUFFIXES, ".png", ".webp", ".bmp"})
TIFF_SUFFIXES = frozenset({".tif", ".tiff"})


def band_storage(file: File) -> BandStorage:
    """Tell how a file holds its bands. OpenCV cannot read all the bands of an "other" one."""
    if file.suffix not in TIFF_SUFFIXES:
        return "colour" if file.suffix in COLOUR_SUFFIXES else "other"
    import tifffile

    with blaming(file.name), tifffile.TiffFile(io.BytesIO(file.read_bytes()), _multifile=False) as tiff:
        page = tiff.pages.first
        if page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR, tifffile.PHOTOMETRIC.PALETTE):
            return "colour"
        return "pages" if page.samplesperpixel == 1 else "other"


def is_stored_as_colour(file: File | None) -> bool:
    """Tell whether OpenCV gives a file's first three bands in reverse."""
    return file is not None and band_storage(file) == "colour"
