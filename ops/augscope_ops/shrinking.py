"""Shrinking an 8-bit image by area on the CPU. It sums in the order of OpenCV's ``INTER_AREA``, and rounds alike."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from ._jit import intrinsic, kernel
from ._lanes import F32, I64, load
from ._memory import elements_at

_TAPS = 4
"""Source pixels that are added at a time, each as a vector of four channels."""

_SLIVER = 1e-3
"""Less of a source pixel than this is left out."""


def shrink_by_area(image: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """Shrink an HWC image of one to four channels to a height and a width. Each new pixel is the mean of its area."""
    (rows, columns, channels), (height, width) = image.shape, size
    if image.dtype != np.uint8 or not (0 < channels <= 4 and 0 < height <= rows and 0 < width <= columns):
        raise ValueError(f"image must be uint8, of 1 to 4 channels and no smaller than {size}, got {image.shape}")
    if image.strides[1:] != (channels, 1):
        image = np.ascontiguousarray(image)
    across, result = _taps(columns, width), np.empty((height, width, channels), np.uint8)
    lines = np.zeros((3, (columns + across[1].shape[1]) * channels + 4), np.float32)
    _shrink(image.ctypes.data, image.strides[0], columns, *_taps(rows, height), *across, lines, result)
    return result


@lru_cache(maxsize=256)
def _taps(old: int, new: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each new pixel of an axis, the first old one under it, and the weights from there on; 0 after the last."""
    firsts, weights = np.empty(new, np.int64), np.zeros((new, (-(-old // new) + _TAPS) // _TAPS * _TAPS), np.float32)
    _weigh(old, firsts, weights)
    return firsts, weights


@kernel
def _weigh(old: int, firsts: NDArray[np.int64], weights: NDArray[np.float32]) -> None:
    scale = 1 / (len(firsts) / old)
    for new in range(len(firsts)):
        start = new * scale
        end, length = start + scale, min(scale, old - start)
        first = int(start)
        firsts[new] = first = first + (first + 1 - start <= _SLIVER)
        for at in range(first, min(first + weights.shape[1], old)):
            share = min(at + 1, end) - max(at, start)
            weights[new, at - first] = share / length if share > _SLIVER else 0


@intrinsic
def _add_taps(context: Any, target: Any, start: Any, source: Any, step: Any, weights: Any) -> Any:
    """Write at `target` the pixel at `start`, plus `_TAPS` pixels from `source` on, each times its weight."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, start, source, step, weights = arguments
        total, factors = load(builder, start, F32, 4), load(builder, weights, F32, _TAPS)
        for tap in range(_TAPS):
            total += load(builder, builder.add(source, builder.mul(step, I64(tap))), F32, 4) * factors.picked([tap] * 4)
        total.store(target)

    return types.void(*[types.int64] * 5), emit


@kernel
def _shrink(
    origin: int,
    stride: int,
    columns: int,
    tops: NDArray[np.int64],
    down: NDArray[np.float32],
    lefts: NDArray[np.int64],
    across: NDArray[np.float32],
    lines: NDArray[np.float32],
    result: NDArray[np.uint8],
) -> None:
    """`lines` has room for a source row as floats with zeros after it, for that row narrowed, and for a sum of such."""
    height, width, channels = result.shape
    wide, narrow, total, step, taps = lines[0], lines[1], lines[2], 4 * channels, across.shape[1]
    source, target, factors = np.int64(wide.ctypes.data), np.int64(narrow.ctypes.data), np.int64(across.ctypes.data)
    zeros, narrowed = source + step * columns, -1
    for y in range(height):
        for at in range(width * channels):
            total[at] = 0
        for tap in range(down.shape[1]):
            row, weight = tops[y] + tap, down[y, tap]
            if weight == 0:
                break
            if row != narrowed:
                narrowed, pixels = row, elements_at(origin + row * stride, np.uint8)
                for at in range(columns * channels):
                    wide[at] = pixels[at]
                for x in range(width):
                    left, place, own = source + lefts[x] * step, target + x * step, factors + 4 * taps * x
                    _add_taps(place, zeros, left, step, own)
                    for more in range(_TAPS, taps, _TAPS):
                        _add_taps(place, place, left + more * step, step, own + 4 * more)
            for at in range(width * channels):
                total[at] += narrow[at] * weight
        out = elements_at(np.int64(result.ctypes.data) + y * width * channels, np.uint8)
        for at in range(width * channels):
            out[at] = np.int32(np.rint(total[at]))
