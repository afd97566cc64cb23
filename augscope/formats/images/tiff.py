"""TIFF images and stacks, through tifffile."""

from __future__ import annotations

import contextlib
import math
import re
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.formats.images.header import (
    Header,
    check_channels,
    check_numeric,
    check_size,
    upright,
    upright_size,
)

_PHOTOMETRIC = tifffile.PHOTOMETRIC
_MILLIMETRES = {"nm": 1e-6, "cm": 10} | dict.fromkeys(("um", "micron", "microns", "\xb5m", "\u03bcm", "\\u00B5m"), 1e-3)


def header(stream: IO[bytes], name: str) -> Header:
    """Read the header of a TIFF's first series."""
    with _open(stream) as tiff:
        head = _describe(_series(tiff, name), name)[0]
        return head._replace(affine=_affine(tiff)) if head.kind == "volume" else head


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Decode a TIFF's first series. With `labels`, a palette's indices are kept instead of its colours."""
    with _open(stream) as tiff:
        series = _series(tiff, name)
        head, order, shape = _describe(series, name)
        pages = [page for part in series for page in part.pages]
        for page in pages:
            ends = () if page is None else map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
            if page is None or max(ends, default=0) > tiff.filehandle.size:
                raise DataError(f"{name} is cut short.")
        stored = series[0].asarray()[None] if len(series) == 1 else np.stack([part.asarray() for part in series])
        pixels = stored.transpose(order).reshape(shape)
        page = series[0].keyframe
        if not labels:
            pixels = _as_seen(pixels, page)
    return upright(pixels if head.kind == "volume" else pixels[0], head.orientation)


def _open(stream: IO[bytes]) -> tifffile.TiffFile:
    # An OME-TIFF may name other files to read, anywhere on disk.
    return tifffile.TiffFile(stream, name="picture.tif", _multifile=False)


def _series(tiff: tifffile.TiffFile, name: str) -> list[Any]:
    """Return the first series, or all of them where a stack was written a page at a time."""
    if not tiff.series:
        raise DataError(f"{name} holds no image. It may be cut short.")
    first = tiff.series[0]
    # ImageJ lists its later pages at the file's end, so half a stack would pass for one image.
    if (tiff.imagej_metadata or {}).get("images", 1) > sum(part.size // part.keyframe.size for part in tiff.series):
        raise DataError(f"{name} is cut short.")
    alike = all((part.shape, part.dtype, len(part)) == (first.shape, first.dtype, 1) for part in tiff.series)
    return list(tiff.series) if alike else [first]


def _describe(series: list[Any], name: str) -> tuple[Header, list[int], tuple[int, ...]]:
    """Return the header, and the order of axes and the shape that make the stacked series (F, H, W, C)."""
    axes = "I" + series[0].axes
    sizes = (len(series), *series[0].shape)
    page = series[0].keyframe
    plane = [axes.index("Y"), axes.index("X")]
    # ImageJ files call an unnamed stack of slices channels.
    is_stack = page.parent.is_imagej and "Z" not in axes and page.parent.imagej_metadata.get("mode") != "composite"
    channel = [at for at, axis in enumerate(axes) if axis == "S" or (axis == "C" and (sizes[at] <= 4 or not is_stack))]
    stack = [at for at in range(len(axes)) if at not in plane + channel]
    frames = math.prod(sizes[at] for at in stack)
    channels = math.prod(sizes[at] for at in channel)
    height, width = (sizes[at] for at in plane)
    dtype = np.dtype(series[0].dtype)
    check_numeric(name, dtype)
    check_channels(name, channels)
    check_size(name, (frames, height, width), channels * dtype.itemsize)
    check_size(name, (1,), math.prod(page.chunks) * dtype.itemsize)  # A small image may claim huge tiles.
    orientation = page.tags.valueof("Orientation", 1)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    size = upright_size(height, width, orientation)
    head = Header(
        size if frames == 1 else (frames, *size),
        np.dtype(np.uint8) if dtype.kind == "b" or page.photometric == _PHOTOMETRIC.PALETTE else dtype,
        "image" if frames == 1 else "volume",
        orientation,
        page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG),
    )
    return head, stack + plane + channel, (frames, height, width, channels)


def _affine(tiff: tifffile.TiffFile) -> NDArray[np.float64] | None:
    """Return the size of a stack's voxels as ImageJ or OME states it, in millimetres if its unit is known."""
    page = tiff.pages.first
    imagej = tiff.imagej_metadata or {}
    with contextlib.suppress(ValueError, TypeError, LookupError, ArithmeticError):
        if tiff.is_ome:
            stated = dict(re.findall(r'PhysicalSize([XYZ](?:Unit)?)="([^"]*)"', page.description))
            sizes = [float(stated[axis]) * _MILLIMETRES.get(stated.get(f"{axis}Unit", "um"), 1) for axis in "XYZ"]
        else:
            sizes = [*(1 / each for each in page.resolution), float(imagej["spacing"])]
            sizes = [each * _MILLIMETRES.get(imagej.get("unit", ""), 1) for each in sizes]
        if all(0 < each < math.inf for each in sizes):
            return np.diag([*sizes, 1.0])
    return None


def _as_seen(pixels: NDArray[Any], page: Any) -> NDArray[Any]:
    if page.photometric == _PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = page.colormap.T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0].astype(np.uint16)]
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    if pixels.dtype.kind != "u":
        return pixels
    if page.photometric == _PHOTOMETRIC.SEPARATED and pixels.shape[-1] >= 4:
        left = (~pixels[..., 3:4]).astype(np.float32) / np.iinfo(pixels.dtype).max
        return np.rint(~pixels[..., :3] * left).astype(pixels.dtype)
    return ~pixels if page.photometric == _PHOTOMETRIC.MINISWHITE and pixels.dtype == np.uint8 else pixels
