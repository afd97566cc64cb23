"""NIfTI volumes, through nibabel. Axes stay as stored, so a voxel's index is the one that nibabel gives it."""

from __future__ import annotations

import gzip
from typing import IO, Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from augscope.errors import DataError
from augscope.formats.images.header import Header, check_numeric, check_size

_VERSIONS = {348: nibabel.Nifti1Header, 540: nibabel.Nifti2Header}
# Extensions lie between header and voxels; ordinary ones have a few kilobytes.
_FARTHEST_VOXELS = 2**28


def header(stream: IO[bytes], name: str) -> Header:
    """Read a volume's header."""
    return _describe(_unpacked(stream), name)[0]


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Read a volume, or the first of a series, with the file's scaling applied."""
    stream = _unpacked(stream)
    head, fields = _describe(stream, name)
    offset = max(fields.get_data_offset(), fields.single_vox_offset)
    stored = nibabel.volumeutils.array_from_file(head.extents, fields.get_data_dtype(), stream, offset, mmap=False)
    voxels = stored.astype(head.dtype, order="C")
    if scaling := _scaling(fields):
        voxels *= scaling[0]
        voxels += scaling[1]
    return voxels[..., None]


def _unpacked(stream: IO[bytes]) -> Any:
    packed = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    return gzip.GzipFile(fileobj=stream, mode="rb") if packed else stream


def _scaling(fields: Any) -> tuple[float, float] | None:
    slope, intercept = fields.get_slope_inter()
    return None if slope is None or (slope, intercept) == (1, 0) else (slope, intercept)


def _describe(stream: IO[bytes], name: str) -> tuple[Header, Any]:
    block = stream.read(max(_VERSIONS))
    length = min(int.from_bytes(block[:4], "little"), int.from_bytes(block[:4], "big"))
    if length not in _VERSIONS or len(block) < length:
        raise DataError(f"{name} is not a NIfTI volume, or its header is cut short.")
    fields = _VERSIONS[length](block[:length], check=False)
    shape, dtype = tuple(map(int, fields.get_data_shape())), fields.get_data_dtype()
    if len(shape) < 2 or fields.get_data_offset() > _FARTHEST_VOXELS:
        raise DataError(f"{name} has a damaged header.")
    check_numeric(name, dtype)
    dtype = np.result_type(dtype, np.float32) if _scaling(fields) else dtype.newbyteorder("=")
    check_size(name, shape[:3], dtype.itemsize)
    series = int(np.prod(shape[3:]))
    note = f"Only the first of its {series} volumes is read." if series > 1 else ""
    return Header(shape[:3], dtype, "image" if len(shape) == 2 else "volume", note=note), fields
