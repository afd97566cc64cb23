"""NIfTI volumes, through nibabel. Axes stay as stored, so a voxel's index is the one that nibabel gives it."""

from __future__ import annotations

import gzip
import math
from typing import IO, Any

import nibabel
import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.limits import MAX_ARRAY_BYTES, MAX_CHANNELS
from augscope.core.sample import Kind
from augscope.formats.images.header import Header, check_numeric, check_size

_MILLIMETRES = {1: 1000, 3: 0.001}  # The codes of metres and microns.
_VERSIONS = {348: nibabel.Nifti1Header, 540: nibabel.Nifti2Header}
# Extensions lie between header and voxels; ordinary ones have a few kilobytes.
_FARTHEST_VOXELS = 2**28


def header(stream: IO[bytes], name: str) -> Header:
    """Read a volume's header."""
    return _describe(_unpacked(stream), name)[0]


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Read a volume, whose fourth axis is its channels, with the file's scaling applied."""
    stream = _unpacked(stream)
    head, fields = _describe(stream, name)
    offset = max(fields.get_data_offset(), fields.single_vox_offset)
    stored = nibabel.volumeutils.array_from_file(
        (*head.extents, head.stored_channels or 1), fields.get_data_dtype(), stream, offset, mmap=False
    )
    voxels = stored.astype(head.dtype, order="C")
    if scaling := _scaling(fields):
        voxels *= scaling[0]
        voxels += scaling[1]
    return voxels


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
    shape = tuple(map(int, fields.get_data_shape()))
    dtype = fields.get_data_dtype()
    if len(shape) < 2 or fields.get_data_offset() > _FARTHEST_VOXELS:
        raise DataError(f"{name} has a damaged header.")
    check_numeric(name, dtype)
    dtype = np.result_type(dtype, np.float32) if _scaling(fields) else dtype.newbyteorder("=")
    check_size(name, shape[:3], dtype.itemsize)
    series = math.prod(shape[3:])
    check_size(name, (1, *shape[3:]))
    fits = series <= MAX_CHANNELS and series * math.prod(shape[:3]) * dtype.itemsize <= MAX_ARRAY_BYTES
    note = "" if fits else f"Only the first of its {series:,} volumes is read."
    kind: Kind = "image" if len(shape) == 2 else "volume"
    channels = series if fits else 1
    affine = _affine(fields, kind)
    return Header(shape[:3], dtype, kind, note=note, stored_channels=channels, affine=affine), fields


def _affine(fields: Any, kind: Kind) -> NDArray[np.float64] | None:
    """Return the file's matrix for column, row and slice, which are its axes from the last to the first."""
    try:
        with np.errstate(all="ignore"):
            affine = np.array(fields.get_best_affine(), np.float64)
    except (ValueError, nibabel.spatialimages.HeaderDataError):
        return None
    affine[:3] *= _MILLIMETRES.get(int(fields["xyzt_units"]) % 8, 1)
    usable = np.isfinite(affine).all() and affine[:3, : 2 if kind == "image" else 3].any(axis=0).all()
    return affine[:, [1, 0, 2, 3] if kind == "image" else [2, 1, 0, 3]] if usable else None
