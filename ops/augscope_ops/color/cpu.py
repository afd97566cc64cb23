"""Colour without branches, sixteen pixels at a time. Arrays have the shape (items, pixels, channels)."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from .._arrays import frozen
from .._jit import as_int, intrinsic, kernel
from .._lanes import F32, F64, LANES, Lanes, interleaved, load
from .._memory import copy_bytes
from .._threads import run_split
from .strands import GREY, STEPS, STRANDS, survey_shape

PIXELS_PER_THREAD = 1 << 18


def shift_hsv(source: NDArray[Any], target: NDArray[Any], settings: NDArray[np.float64]) -> None:
    """Change the first three channels. An item's row is: sixths of a turn, saturation, value, contrast, low, high."""
    items, pixels, channels = source.shape
    # A tuple's length is part of its type, so the vector code is compiled for this many channels.
    source, pixel = frozen(source), (source.dtype.type(0),) * channels

    def work(start: int, stop: int) -> None:
        _shift_pixels(source, target, settings, pixel, np.zeros(LANES * channels, source.dtype), start, stop)

    run_split(work, items * pixels, PIXELS_PER_THREAD)


def rescale(source: NDArray[Any], target: NDArray[Any], lines: NDArray[np.float64], colours: int) -> None:
    """Scale, shift and clip the first `colours` channels. An item's row is: factor, offset, low, high."""
    items, pixels, channels = source.shape
    arguments = (frozen(source).reshape(items, -1), target.reshape(items, -1), lines, channels, colours < channels)
    is_float = source.dtype.kind == "f"
    run_split(lambda start, stop: _rescale(*arguments, is_float, start, stop), items * pixels, PIXELS_PER_THREAD)


def scale_contrast(pixels: NDArray[Any], settings: NDArray[np.float64], colours: int) -> None:
    """Scale the first `colours` channels about their mean grey, in place. `settings` are as in `shift_hsv`."""
    sums, counts = survey(pixels)[:2, ..., :colours].cumsum(axis=2)[:, :, -1]
    means = sums / np.maximum(counts, 1)
    grey = (means * GREY).cumsum(axis=1)[:, -1] if colours == 3 else means.cumsum(axis=1)[:, -1] / colours
    contrast = settings[:, 3]
    rescale(pixels, pixels, np.column_stack([contrast, (1 - contrast) * grey, settings[:, 4:]]), colours)


def survey(source: NDArray[Any]) -> NDArray[np.float64]:
    """See `survey_shape`."""
    figures = np.zeros(survey_shape(*source.shape))
    figures[2], figures[3] = np.inf, -np.inf
    _survey(frozen(source).reshape(len(source), -1), figures.reshape(4, len(source), -1, STRANDS * source.shape[2]))
    return figures


def _shifted(red: Lanes, green: Lanes, blue: Lanes, settings: list[Lanes]) -> list[Lanes]:
    turn, saturation, value, low, high = settings
    top = red.at_least(green).at_least(blue)
    chroma = top - red.at_most(green).at_most(blue)
    is_red, is_green = top.equals(red), top.equals(green)
    rise = (green - blue).where(is_red, (blue - red).where(is_green, red - green))
    sector = top.like(0.0).where(is_red, top.like(2.0).where(is_green, 4.0))
    hue = rise / chroma.where(chroma > 0.0, 1.0) + (turn + sector)
    hue = (hue + 6.0).where(hue < 0.0, (hue - 6.0).where(hue >= 6.0, hue))
    gain = (high / top).where(top * value > high, value)
    chroma = (chroma * saturation).at_most(top - low) * gain
    top = top * gain
    falls = (top.like(2.0) - abs(hue - 3.0), abs(hue - 2.0) - 1.0, abs(hue - 4.0) - 1.0)
    return [top - chroma * fall.at_least(0.0).at_most(1.0) for fall in falls]


@intrinsic
def _shift_group(context: Any, target: Any, source: Any, settings: Any, pixel: Any) -> Any:
    """Change sixteen pixels that have the type and channels of `pixel`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        dtype, channels = pixel.dtype, len(pixel)
        element, real = context.get_value_type(dtype), F32 if dtype == types.uint8 else F64
        values = load(builder, arguments[1], element, LANES * channels)
        planes = [values.picked(range(channel, LANES * channels, channels)) for channel in range(channels)]
        numbers = [Lanes(builder, number).to(real) for number in cgutils.unpack_tuple(builder, arguments[2])]
        red, green, blue = (plane.to(real, signed=getattr(dtype, "signed", True)) for plane in planes[:3])
        colours = _shifted(red, green, blue, numbers)
        if real == F64:  # Rounding alone brings a byte back from the little by which it can pass its limits.
            colours = [colour.at_least(numbers[3]).at_most(numbers[4]) for colour in colours]
        interleaved([*(colour.stored_as(element, dtype) for colour in colours), *planes[3:]]).store(arguments[0])

    return types.void(types.int64, types.int64, settings, pixel), emit


@kernel
def _shift_pixels(
    source: NDArray[Any],
    target: NDArray[Any],
    settings: NDArray[np.float64],
    pixel: Any,
    spare: NDArray[Any],
    start: int,
    stop: int,
) -> None:
    pixels, size, spare_at = source.shape[1], len(pixel) * source.itemsize, as_int(spare.ctypes.data)
    while start < stop:
        item = start // pixels
        count, row = min((item + 1) * pixels, stop) - start, settings[item]
        source_at, target_at = as_int(source.ctypes.data) + start * size, as_int(target.ctypes.data) + start * size
        start += count
        if row[0] == 0 and row[1] == 1 and row[2] == 1:
            if source_at != target_at:
                copy_bytes(target_at, source_at, count * size)
            continue
        numbers, whole = (row[0], row[1], row[2], row[4], row[5]), (count - count % LANES) * size
        copy_bytes(spare_at, source_at + whole, count * size - whole)
        for at in range(0, whole, LANES * size):
            _shift_group(target_at + at, source_at + at, numbers, pixel)
        _shift_group(spare_at, spare_at, numbers, pixel)
        copy_bytes(target_at + whole, spare_at, count * size - whole)


@kernel
def _rescale(
    source: NDArray[Any],
    target: NDArray[Any],
    lines: NDArray[np.float64],
    channels: int,
    has_alpha: bool,
    is_float: bool,
    start: int,
    stop: int,
) -> None:
    pixels = source.shape[1] // channels
    for item in range(start // pixels, (stop - 1) // pixels + 1):
        first, last = max(start - item * pixels, 0) * channels, min(stop - item * pixels, pixels) * channels
        before, after = source[item, first:last], target[item, first:last]
        factor, offset, low, high = lines[item, 0], lines[item, 1], lines[item, 2], lines[item, 3]
        is_neutral = factor == 1 and offset == 0
        for i in range(len(before)):
            number = before[i] * factor + offset
            number = low if number < low else number
            number = high if number > high else number
            if is_neutral or (has_alpha and i & 3 == 3):
                after[i] = before[i]
            else:
                after[i] = number if is_float else np.rint(number)


@kernel
def _survey(source: NDArray[Any], figures: NDArray[np.float64]) -> None:
    run = figures.shape[3]
    for item in range(len(source)):
        for start in range(0, source.shape[1], run):
            values, tile = source[item, start : start + run], start // (run * STEPS)
            sums, counts = figures[0, item, tile], figures[1, item, tile]
            lowest, highest = figures[2, item, tile], figures[3, item, tile]
            for i in range(len(values)):
                number = np.float64(values[i])
                is_finite = abs(number) < np.inf
                sums[i] += number if is_finite else 0.0
                counts[i] += 1.0 if is_finite else 0.0
                lowest[i] = number if is_finite & (number < lowest[i]) else lowest[i]
                highest[i] = number if is_finite & (number > highest[i]) else highest[i]
