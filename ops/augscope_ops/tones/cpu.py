"""Plain loops that Numba turns into vector code. Pixels have the shape (P, C), and are taken a run at a time."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import frozen
from .._jit import kernel, subroutine
from .._threads import run_split

RUN = 256
"""Pixels in a run. It is a multiple of the four draws that one random word gives."""

RUNS_PER_THREAD = 1 << 10

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LN2 = 0.6931471805599453
_ROOT_OF_HALF_BITS = 0x3FE6A09E667F3BCD
_LOG_SERIES = tuple(1 / odd for odd in range(21, 0, -2))
_EXP_SERIES = tuple(1 / order for order in range(13, 0, -1))


def scale(source: NDArray[Any], target: NDArray[Any], lines: NDArray[Any], limits: NDArray[Any]) -> None:
    """Multiply each channel by its number in the first of `lines`, add that in the second, and clip."""
    gains, offsets = lines[:, None].repeat(RUN, axis=1).reshape(2, -1)
    arguments = frozen(source).reshape(-1), target.reshape(-1), gains, offsets, limits, source.dtype.kind == "f"
    run_split(lambda start, stop: _scale(*arguments, start, stop), -(-len(source) // RUN), RUNS_PER_THREAD)


def add_normals(
    source: NDArray[Any],
    target: NDArray[Any],
    deviations: NDArray[Any],
    limits: NDArray[Any],
    quantiles: NDArray[np.float32],
    seed: int,
) -> None:
    """Add to each value one of `quantiles` times its channel's deviation, and clip."""
    deviations = np.tile(deviations, RUN)
    arguments = frozen(source).reshape(-1), target.reshape(-1), deviations, limits, source.dtype.kind == "f"

    def work(start: int, stop: int) -> None:
        _add_normals(*arguments, quantiles, seed, np.empty_like(deviations), start, stop)

    run_split(work, -(-len(source) // RUN), RUNS_PER_THREAD)


def look_up(indices: NDArray[Any], table: NDArray[Any]) -> NDArray[Any]:
    """Replace each index by its entry."""
    result = np.empty(indices.shape, table.dtype)
    source, target = frozen(indices).reshape(-1), result.reshape(-1).view(indices.dtype)
    table = table.view(indices.dtype)
    if indices.itemsize == 1:  # Bytes are looked up two at a time.
        even = len(source) // 2 * 2
        target[even:] = table[source[even:]]
        source, target = frozen(source[:even].view(np.uint16)), target[:even].view(np.uint16)
        table = (table.astype(np.uint16)[:, None] << 8 | table).reshape(-1)
    run_split(lambda a, b: _look_up(source[a:b], target[a:b], table), len(source), 4 * RUN * RUNS_PER_THREAD)
    return result


def raise_shares(source: NDArray[Any], target: NDArray[Any], top: float, gamma: float) -> None:
    """Raise each float's magnitude, as a share of `top`, to a power."""
    source = frozen(source)
    run_split(lambda a, b: _raise_shares(source[a:b], target[a:b], top, gamma), len(source), RUN * RUNS_PER_THREAD)


@kernel
def _look_up(source: NDArray[np.uint16], target: NDArray[np.uint16], table: NDArray[np.uint16]) -> None:
    for i in range(len(source)):
        target[i] = table[source[i]]


@subroutine
def _stored(value: Any, lowest: Any, highest: Any, is_float: bool, target: NDArray[Any], i: int) -> None:
    value = lowest if value < lowest else value
    value = highest if value > highest else value
    if is_float:
        target[i] = value
    else:  # The sum rounds, and its low bits are the whole number.
        target[i] = np.float32(value + np.float32(1.5 * 2**23)).view(np.int32)


@kernel
def _scale(
    source: NDArray[Any],
    target: NDArray[Any],
    gains: NDArray[Any],
    offsets: NDArray[Any],
    limits: NDArray[Any],
    is_float: bool,
    start: int,
    stop: int,
) -> None:
    length, lowest, highest = len(gains), limits[0], limits[1]
    real = limits.dtype.type
    for at in range(start * length, stop * length, length):
        before, after = source[at : at + length], target[at : at + length]
        for i in range(len(before)):
            _stored(real(before[i]) * gains[i] + offsets[i], lowest, highest, is_float, after, i)


@subroutine
def _mixed(word: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _add_normals(
    source: NDArray[Any],
    target: NDArray[Any],
    deviations: NDArray[Any],
    limits: NDArray[Any],
    is_float: bool,
    quantiles: NDArray[np.float32],
    seed: int,
    normals: NDArray[Any],
    start: int,
    stop: int,
) -> None:
    length, lowest, highest = len(deviations), limits[0], limits[1]
    real = limits.dtype.type
    key = _mixed(np.uint64(seed))
    for at in range(start * length, stop * length, length):
        for group in range(length // 4):
            word = _mixed(key + np.uint64(at // 4 + group + 1) * _GOLDEN)
            for part in range(4):
                normals[4 * group + part] = quantiles[(word >> np.uint64(16 * part)) & np.uint64(0xFFFF)]
        before, after = source[at : at + length], target[at : at + length]
        for i in range(len(before)):
            _stored(real(before[i]) + normals[i] * deviations[i], lowest, highest, is_float, after, i)


@subroutine
def _power(share: float, gamma: float) -> float:
    """A share from 2**-1022 to 1, raised. The libraries' ``pow`` differs between devices, and this one does not."""
    bits = np.float64(share).view(np.int64)
    exponent = (bits - _ROOT_OF_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for coefficient in _LOG_SERIES:
        series = series * (ratio * ratio) + coefficient
    doublings = max(gamma * (exponent + ratio * series * (2 / _LN2)), -1023.0)
    whole = np.rint(doublings)
    rest = (doublings - whole) * _LN2
    series = 1.0
    for coefficient in _EXP_SERIES:
        series = series * (rest * coefficient) + 1
    return float(series * np.int64((np.int64(whole) + 1023) << 52).view(np.float64))


@kernel
def _raise_shares(source: NDArray[Any], target: NDArray[Any], top: float, gamma: float) -> None:
    for i in range(len(source)):
        value = np.float64(source[i])
        share = abs(value) / top
        target[i] = np.copysign(_power(share, gamma) * top, value) if 2.0**-1022 <= share <= 1 else value
