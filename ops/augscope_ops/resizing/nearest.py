"""Taking the nearest pixel on the CPU, from a view with any strides."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import address
from .._jit import as_int, kernel
from .._memory import copy_bytes, elements_like


def take_nearest(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Give each pixel of a contiguous batch the pixel of `source` that lies under its centre."""
    items, height, width, channels = target.shape
    # Only the width of a value matters, so the kernel is compiled for few types.
    bits = target.view(f"u{target.itemsize}").reshape(items, height, -1)
    _take(address(source), source.shape, source.strides, np.empty(width * channels, np.int64), bits)


@kernel
def _take(
    origin: int, shape: tuple[int, ...], strides: tuple[int, ...], offsets: NDArray[np.int64], result: NDArray[Any]
) -> None:
    frames, height, values = result.shape
    width = values // shape[3]
    for x in range(width):
        for channel in range(shape[3]):
            offsets[x * shape[3] + channel] = (2 * x + 1) * shape[2] // (2 * width) * strides[2] + channel * strides[3]
    target, length = as_int(result.ctypes.data), values * result.itemsize
    for frame in range(frames):
        before = -1
        for y in range(height):
            row = (2 * y + 1) * shape[1] // (2 * height)
            if row == before:
                copy_bytes(target, target - length, length)
            else:
                line, out = origin + frame * strides[0] + row * strides[1], elements_like(target, result)
                for i in range(values):
                    out[i] = elements_like(line + offsets[i], result)[0]
            before = row
            target += length
