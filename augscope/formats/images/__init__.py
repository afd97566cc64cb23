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
SUFFIXES = (
    VIDEO_SUFFIXES
    | JPEG_SUFFIXES
    | {".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".pgm", ".ppm", ".npy", ".nii", ".nii.gz"}
)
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


@contextmanager
def _opened(file: File) -> Iterator[tuple[ModuleType, IO[bytes]]]:
    with blaming(file.name), file.open() as stream:
        reader = _reader(stream.read(12), file)
        stream.seek(0)
        # These two jump about, and each step back in a zip starts its unpacking again.
        jumps = reader in ("tiff", "video") and file.path is None
        # Imported here since each brings a large library with it.
        yield import_module(f"{__name__}.{reader}"), io.BytesIO(file.read_bytes()) if jumps else stream


def _reader(start: bytes, file: File) -> str:
    if not start:
        raise DataError(f"{file.name} is empty.")
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if start.startswith(b"\x93NUMPY"):
        return "npy"
    if start[4:12] in (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypavif"):
        raise DataError(f"{file.name} is a HEIC or AVIF image. Save it as JPEG or PNG.")
    # Only true containers reach FFmpeg, which would follow a playlist to other files and hosts.
    if _CONTAINER.match(start):
        return "video"
    return "nifti" if file.suffix in (".nii", ".nii.gz") else "common"
