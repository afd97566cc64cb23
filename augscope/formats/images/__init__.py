"""Images, clips and volumes. A file's first bytes, not its extension, choose the module that reads it."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.memory import room_for
from augscope.formats.images.header import Header
from augscope.formats.storage.files import File, blaming

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm"})
JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".ima"})
VOLUME_SUFFIXES = frozenset({".nii", ".nii.gz", ".nrrd"})
_COMMON_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".pgm", ".ppm", ".avif"})
SUFFIXES = frozenset({".npy", ".heic", ".heif", ".hif"}).union(
    _COMMON_SUFFIXES, JPEG_SUFFIXES, VIDEO_SUFFIXES, DICOM_SUFFIXES, VOLUME_SUFFIXES
)

# The library that a decoder needs beyond augscope's own, and the extra that brings it.
_EXTRAS = {"dicom": ("pydicom", "medical"), "nrrd": ("pynrrd", "medical"), "heif": ("pillow-heif", "heic")}
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_CONTAINER = re.compile(rb"\0...(?:ftyp|moov|wide)|....mdat|RIFF....AVI |\x1aE\xdf\xa3", re.DOTALL)


def read_header(file: File) -> Header:
    """Return an image's size and type, without decoding it."""
    with _opened(file) as (module, stream):
        return module.header(stream, file.name)


def read_pixels(file: File, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Return an image upright, as ``(H, W, C)`` or ``(F, H, W, C)``.

    With `labels`, palette indices are kept. With `at_least`, a format that can decode less of itself does so: a JPEG
    comes reduced to no less than that on either side, and a video as one frame.
    """
    with room_for(lambda: _decoding_bytes(file, at_least), file.name), _opened(file) as (module, stream):
        return np.ascontiguousarray(module.decode(stream, file.name, labels=labels, at_least=at_least))


def _decoding_bytes(file: File, at_least: int | None) -> int:
    """A decoder has its own copy of the pixels beside the array."""
    header = read_header(file)
    extents = header.extents[-2:] if at_least and header.kind == "clip" else header.extents
    reduction = min(8, max(1, min(extents) // at_least)) if at_least and file.suffix in JPEG_SUFFIXES else 1
    channels = header.stored_channels or (1 if header.kind == "volume" else 3)
    return 2 * math.prod(extents) * channels * header.dtype.itemsize // reduction**2


def decoder_named(decoder: str, name: str) -> ModuleType:
    """Import the module that decodes the file called `name`. None is imported before, as each brings a library."""
    try:
        return import_module(f"{__name__}.{decoder}")
    except ImportError as error:
        if decoder not in _EXTRAS:
            raise
        library, extra = _EXTRAS[decoder]
        raise DataError(f"{name} cannot be read without {library}. Run: pip install 'augscope[{extra}]'") from error


@contextmanager
def _opened(file: File) -> Iterator[tuple[ModuleType, IO[bytes]]]:
    with blaming(file.name), file.open() as stream:
        decoder = _decoder_for(stream.read(132), file)
        stream.seek(0)
        # These two jump about, and each step back in a zip starts its unpacking again.
        jumps = decoder in ("tiff", "video") and file.path is None
        yield decoder_named(decoder, file.name), io.BytesIO(file.read_bytes()) if jumps else stream


def _decoder_for(start: bytes, file: File) -> str:
    if not start:
        raise DataError(f"{file.name} is empty.")
    if start[128:] == b"DICM":  # What comes before may be a TIFF's header.
        return "dicom"
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start.startswith(b"NRRD"):
        return "nrrd"
    if start[4:8] == b"ftyp":
        brands = start[8 : int.from_bytes(start[:4])]
        if b"avif" in brands or b"avis" in brands:
            return "common"
        if brands.startswith(_HEIF_BRANDS):
            return "heif"
    # Only true containers reach FFmpeg, which would follow a playlist to other files and hosts.
    if _CONTAINER.match(start):
        return "video"
    if file.suffix in DICOM_SUFFIXES and start.startswith((b"\x02\0", b"\x08\0")):  # Old files begin with a tag.
        return "dicom"
    return "nifti" if file.suffix in (".nii", ".nii.gz") else "common"
