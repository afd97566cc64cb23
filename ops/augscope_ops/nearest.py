"""Resizing masks on the CPU. A crop of a larger one is read where it lies."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._jit import kernel
from ._memory import copy_bytes, elements_like


def nearest(labels: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Resize the last two axes, each new pixel taking the old one under its centre, so that no label is invented."""
    result, source = np.empty((*labels.shape[:-2], *size), labels.dtype), labels.reshape(-1, *labels.shape[-2:])
    # Only the width of a value matters, so the kernel is compiled for few types.
    bits = result.view(f"u{labels.itemsize}").reshape(-1, *size)
    _take(source.ctypes.data, source.shape, source.strides, np.empty(size[1], np.int64), bits)
    return result


@kernel
def _take(
    origin: int, shape: tuple[int, ...], strides: tuple[int, ...], columns: NDArray[np.int64], result: NDArray[Any]
) -> None:
    frames, height, width = result.shape
    for x in range(width):
        columns[x] = (2 * x + 1) * shape[2] // (2 * width) * strides[2]
    target, length = np.int64(result.ctypes.data), width * result.itemsize
    for frame in range(frames):
        before = -1
        for y in range(height):
            row = (2 * y + 1) * shape[1] // (2 * height)
            if row == before:
                copy_bytes(target, target - length, length)
            else:
                line, out = origin + frame * strides[0] + row * strides[1], elements_like(target, result)
                for x in range(width):
                    out[x] = elements_like(line + columns[x], result)[0]
            before, target = row, target + length
