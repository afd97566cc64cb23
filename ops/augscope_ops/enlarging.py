"""Enlarging a batch bilinearly, with its edges repeated. Bytes are blended in fixed point, as 256ths in 16 bits."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array, array_module, frozen
from ._jit import as_int, kernel, subroutine
from ._memory import elements_at
from ._values import in_type, real_type

_HALF = 129
"""Half a level, and what the two products lose on average."""


class Neighbours(NamedTuple):
    """For each new pixel of an axis: the old ones before and after it, and the second one's share in 65536ths."""

    before: NDArray[np.int64]
    after: NDArray[np.int64]
    shares: NDArray[np.uint16]


@lru_cache(maxsize=256)
def _neighbours(old: int, new: int) -> Neighbours:
    places = np.clip((np.arange(new) + 0.5) * (old / new) - 0.5, 0, old - 1)
    before, shares = np.divmod(np.rint(places * 65536).astype(np.int64), 65536)
    return Neighbours(before, before + (shares > 0), shares.astype(np.uint16))


def enlarge(batch: Array, height: int, width: int) -> Array:
    """Take a batch of one of `PIXEL_TYPES` on either device. The kernel for bytes gives the bits of the array code."""
    items, rows, columns, channels = batch.shape
    down, across = _neighbours(rows, height), _neighbours(columns, width)
    if batch.dtype != np.uint8:
        values = batch.astype(real_type(batch.dtype))
        for axis, neighbours in ((2, across), (1, down)):
            first, second, shares = _taken(values, axis, neighbours, values.dtype)
            with np.errstate(invalid="ignore"):
                values = first + (second - first) * (shares / 65536)
        return in_type(values, batch.dtype)
    if isinstance(batch, np.ndarray) and channels <= 4:
        result = np.empty((items, height, width, channels), np.uint8)
        lines = np.zeros((3, width * channels + 4), np.uint16)
        source, target = frozen(batch).reshape(items, rows, -1), result.reshape(items, height, -1)
        _enlarge_bytes(source, target, channels, *down, *across, lines)
        return result
    left, right, shares = _taken(batch.astype(np.uint32), 2, across, np.uint32)
    shares = (shares + 128) >> 8
    upper, lower, shares = _taken(left * (256 - shares) + right * shares, 1, down, np.uint32)
    return (((upper * (65535 - shares) >> 16) + (lower * shares >> 16) + _HALF) >> 8).astype(np.uint8)


def _taken(batch: Array, axis: int, neighbours: Neighbours, dtype: Any) -> tuple[Array, Array, Array]:
    xp = array_module(batch)
    shares = neighbours.shares.astype(dtype).reshape(-1, *[1] * (3 - axis))
    first, second = (xp.take(batch, xp.asarray(indices), axis) for indices in (neighbours.before, neighbours.after))
    return first, second, xp.asarray(shares)


@subroutine
def _stretch(
    row: NDArray[np.uint8],
    channels: int,
    lefts: NDArray[np.int64],
    rights: NDArray[np.int64],
    shares: NDArray[np.uint16],
    widened: NDArray[np.uint16],
    line: NDArray[np.uint16],
) -> None:
    """Blend a row across. A word of 64 bits holds four channels, of which the next pixel overwrites the spare ones."""
    for i in range(len(row)):
        widened[i] = row[i]
    source, target, size = as_int(widened.ctypes.data), as_int(line.ctypes.data), 2 * channels
    for x in range(len(lefts)):
        left = elements_at(source + lefts[x] * size, np.int64)[0]
        right = elements_at(source + rights[x] * size, np.int64)[0]
        elements_at(target + x * size, np.int64)[0] = (left << 8) + (right - left) * (as_int(shares[x]) + 128 >> 8)


@subroutine
def _high_word(value: np.uint16, share: np.uint16) -> np.uint16:
    return np.uint16(np.uint32(np.uint32(value) * np.uint32(share)) >> np.uint32(16))


@kernel
def _enlarge_bytes(
    source: NDArray[np.uint8],
    target: NDArray[np.uint8],
    channels: int,
    tops: NDArray[np.int64],
    bottoms: NDArray[np.int64],
    downs: NDArray[np.uint16],
    lefts: NDArray[np.int64],
    rights: NDArray[np.int64],
    shares: NDArray[np.uint16],
    lines: NDArray[np.uint16],
) -> None:
    """The first two `lines` hold the last even and odd rows that were stretched, and the third is room to work in."""
    for item in range(len(source)):
        stretched = 0
        for y in range(target.shape[1]):
            while stretched <= bottoms[y]:
                _stretch(source[item, stretched], channels, lefts, rights, shares, lines[2], lines[stretched & 1])
                stretched += 1
            upper, lower, result = lines[tops[y] & 1], lines[bottoms[y] & 1], target[item, y]
            down = downs[y]
            up = np.uint16(~down)
            for i in range(len(result)):
                total = _high_word(upper[i], up) + _high_word(lower[i], down)
                result[i] = np.uint16(total + _HALF) >> 8
