"""NumPy's .npy files. Their header is judged before any memory is taken, and nothing is unpickled."""

from __future__ import annotations

import io
import math
import os
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.limits import MAX_ARRAY_BYTES
from augscope.core.sample import Kind
from augscope.formats.images.header import Header, check_numeric, check_size
from augscope.formats.storage.files import blaming

_MOST_CHANNELS = 16


def read_array(file: str | os.PathLike[str] | bytes, name: str | None = None) -> NDArray[Any]:
    """Read an array of numbers from a .npy file.

    Parameters
    ----------
    file : path or bytes
    name : str, optional
        What to call the file in a `DataError`.
    """
    name = name or ("The array" if isinstance(file, bytes) else Path(file).name)
    with blaming(name), io.BytesIO(file) if isinstance(file, bytes) else Path(file).open("rb") as stream:
        return load(stream, name)


def load(stream: IO[bytes], name: str, *, text: bool = False) -> NDArray[Any]:
    """Read an array of numbers or, with `text`, of strings too."""
    shape, dtype = _shape_and_dtype(stream, name)
    if not (text and dtype.kind in "US"):
        check_numeric(name, dtype)
    size = math.prod(shape) * max(dtype.itemsize, 1)
    if size > MAX_ARRAY_BYTES:
        raise DataError(f"{name} would take {size:,} bytes, past the limit of {MAX_ARRAY_BYTES:,}.")
    start = stream.tell()
    if start + size > stream.seek(0, os.SEEK_END):
        raise DataError(f"{name} is cut short: its header promises {size:,} bytes.")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def header(stream: IO[bytes], name: str) -> Header:
    """Read the header of an array that is an image, a clip or a volume."""
    shape, dtype = _shape_and_dtype(stream, name)
    check_numeric(name, dtype)
    kind, axis = _layout(shape, name)
    channels = 1 if axis is None else shape[axis]
    extents = tuple(size for at, size in enumerate(shape) if at != axis)
    check_size(name, extents, channels * dtype.itemsize)
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")
    return Header(extents, dtype, kind)


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Read such an array, with its channels last."""
    header(stream, name)
    stream.seek(0)
    array = load(stream, name)
    axis = _layout(array.shape, name)[1]
    pixels = array[..., None] if axis is None else np.moveaxis(array, axis, -1)
    return pixels * np.uint8(1 if labels else 255) if array.dtype == bool else pixels


def _shape_and_dtype(stream: IO[bytes], name: str) -> tuple[tuple[int, ...], np.dtype[Any]]:
    start = stream.read(12)
    if not start.startswith(b"\x93NUMPY") or len(start) < 12:
        raise DataError(f"{name} is not a .npy file.")
    # NumPy reads a header whole before it judges its length.
    if start[6] > 1 and int.from_bytes(start[8:], "little") > 2**16:
        raise DataError(f"{name} has a damaged header.")
    stream.seek(8)
    read = np.lib.format.read_array_header_1_0 if start[6] == 1 else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(stream)
    return shape, dtype


def _layout(shape: tuple[int, ...], name: str) -> tuple[Kind, int | None]:
    """Tell from its shape what an array is, and which axis holds its channels."""
    if len(shape) == 2:
        return "image", None
    if len(shape) == 3 and 0 not in shape:
        if shape[2] <= 4:
            return "image", 2
        return ("image", 0) if shape[0] in (1, 3) else ("volume", None)
    if len(shape) == 4 and 0 not in shape:
        for axis in (3, 0, 1):
            if shape[axis] <= 4:
                return "clip" if shape[axis] == 3 else "volume", axis
        axis = 0 if shape[0] < shape[3] else 3
        if shape[axis] <= _MOST_CHANNELS:
            return "volume", axis
    raise DataError(f"{name} has shape {shape}. Expected (H, W), (H, W, C), (D, H, W) or (F, H, W, C).")
