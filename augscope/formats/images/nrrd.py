"""NRRD images and volumes, through pynrrd. The axes keep the order of the header's sizes, as NIfTI's do."""

from __future__ import annotations

import bz2
import gzip
import io
import math
from typing import IO, Any, NamedTuple

import nrrd
import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.limits import MAX_ARRAY_BYTES
from augscope.formats.images.header import Header, check_channels, check_numeric, check_size

_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_MILLIMETRES = {"m": 1000, "cm": 10, "um": 1e-3, "micron": 1e-3, "microns": 1e-3, "nm": 1e-6}
# The sign of each axis of a space against NIfTI's, which runs to the right, the front and the top.
_SIGNS = {
    "left-posterior-superior": (-1, -1, 1),
    "lps": (-1, -1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
}


class _SlicerSegment(NamedTuple):
    """A segment of 3D Slicer. It is stored as `value` in one `layer`, and is read as `label`."""

    name: str
    layer: int
    value: int
    label: int


def header(stream: IO[bytes], name: str) -> Header:
    """Read a file's header."""
    return _describe(nrrd.read_header(stream), name)[0]


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Read a file with its channels last. With `labels`, the layers of a Slicer segmentation become one."""
    fields = nrrd.read_header(stream)
    head, channel_axis = _describe(fields, name)
    encoding = fields["encoding"].lower()
    most = MAX_ARRAY_BYTES
    if encoding in _UNPACKERS:  # The library would unpack past the size that the header declares.
        most = math.prod(fields["sizes"].tolist()) * head.dtype.itemsize + max(fields.get("byte skip", 0), 0)
        stream = _UNPACKERS[encoding](stream)
        encoding = "raw"
    stored = nrrd.read_data({**fields, "encoding": encoding}, io.BytesIO(stream.read(min(most, MAX_ARRAY_BYTES))))
    voxels = stored[..., None] if channel_axis is None else np.moveaxis(stored, channel_axis, -1)
    if head.kind == "image":
        voxels = voxels.swapaxes(0, 1)
    voxels = voxels.astype(head.dtype, order="C")
    segments = _segments(fields)
    return _flattened(voxels, segments) if labels and segments and channel_axis is not None else voxels


def _describe(fields: dict[str, Any], name: str) -> tuple[Header, int | None]:
    """Return the header, and which axis has the channels. A flat image is stored row by row, so its width is first."""
    if "data file" in fields or "datafile" in fields:
        raise DataError(f"{name} keeps its voxels in another file. Save it as one .nrrd file.")
    if missing := [key for key in ("type", "sizes", "encoding") if key not in fields]:
        raise DataError(f"{name} has a damaged header: it lacks {missing[0]}.")
    sizes = fields["sizes"].tolist()
    channel_axis = _channel_axis(fields, len(sizes))
    axes = [axis for axis in range(len(sizes)) if axis != channel_axis]
    if len(axes) not in (2, 3):
        raise DataError(f"{name} has the sizes {sizes}. Expected two or three axes, and perhaps one of channels.")
    # The library tells the type only of what it has read, so it is given no voxels to read.
    no_voxels = {"type": fields["type"], "endian": "little", "dimension": 1, "sizes": np.array([0]), "encoding": "raw"}
    dtype = nrrd.read_data(no_voxels, io.BytesIO()).dtype.newbyteorder("=")
    check_numeric(name, dtype)
    channels = 1 if channel_axis is None else sizes[channel_axis]
    check_channels(name, channels)
    extents = tuple(sizes[axis] for axis in axes)
    check_size(name, extents, channels * dtype.itemsize)
    names = tuple((segment.label, segment.name) for segment in _segments(fields) if segment.name)
    if len(axes) == 2:
        return Header(extents[::-1], dtype, stored_channels=channels, label_names=names), channel_axis
    affine = _affine(fields, axes)
    return Header(extents, dtype, "volume", stored_channels=channels, affine=affine, label_names=names), channel_axis


def _channel_axis(fields: dict[str, Any], count: int) -> int | None:
    for axis, kind in enumerate(fields.get("kinds", ())):
        if kind.lower() not in _SPATIAL_KINDS:
            return axis
    for axis, direction in enumerate(fields.get("space directions", ())):
        if direction is None or np.isnan(direction).all():
            return axis
    return 3 if count == 4 else None


def _affine(fields: dict[str, Any], axes: list[int]) -> NDArray[np.float64] | None:
    """Return the file's matrix for column, row and slice, which are its axes from the last to the first."""
    affine = np.eye(4)
    if "space directions" in fields:
        affine[:3, :3] = np.transpose([fields["space directions"][axis][:3] for axis in axes])
        affine[:3, 3] = fields.get("space origin", np.zeros(3))[:3]
    elif "spacings" in fields:
        affine[:3, :3] = np.diag(fields["spacings"][axes])
    else:
        return None
    units = fields.get("space units") or fields.get("units") or ["mm"]
    signs = _SIGNS.get(fields.get("space", "").lower(), (1, 1, 1))
    affine[:3] *= np.array(signs)[:, None] * _MILLIMETRES.get(units[axes[0] % len(units)], 1)
    is_usable = np.isfinite(affine).all() and affine[:3, :3].any(axis=0).all()
    return affine[:, [2, 1, 0, 3]] if is_usable else None


def _segments(fields: dict[str, Any]) -> list[_SlicerSegment]:
    """Return Slicer's segments. Each layer counts its values anew, so in several layers they are numbered in order."""
    segments: list[_SlicerSegment] = []
    while f"Segment{len(segments)}_ID" in fields or f"Segment{len(segments)}_Name" in fields:
        at = len(segments)
        value = int(fields.get(f"Segment{at}_LabelValue", 1))
        layer = int(fields.get(f"Segment{at}_Layer", at if len(fields["sizes"]) == 4 else 0))
        segments.append(_SlicerSegment(fields.get(f"Segment{at}_Name", ""), layer, value, value))
    if len({segment.value for segment in segments}) < len(segments):
        return [segment._replace(label=label) for label, segment in enumerate(segments, 1)]
    return segments


def _flattened(layers: NDArray[Any], segments: list[_SlicerSegment]) -> NDArray[Any]:
    labels = np.zeros(layers.shape[:-1], np.min_scalar_type(max(segment.label for segment in segments)))
    for segment in segments:
        labels[layers[..., segment.layer] == segment.value] = segment.label
    return labels[..., None]
