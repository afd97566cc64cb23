"""A launch for each pass over the batch. Arrays have the shape (items, pixels, channels)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array
from .._cuda import Kernels, ceil_div, cp, instance, instances
from .._images import NUMBERS
from .strands import STEPS, STRANDS, survey_shape

THREADS = 256
STRETCH = 512
_NAMES = [name for template in ("shift_hsv", "rescale", "survey") for name in instances(template, NUMBERS)]
KERNELS = Kernels(__file__, "color.cu", _NAMES, headers=["_numbers.cuh"])


def shift_hsv(source: Array, target: Array, settings: NDArray[np.float64]) -> None:
    """Change the first three channels. An item's row is: sixths of a turn, saturation, value, unused, low, high."""
    items, pixels, channels = source.shape
    stretches = ceil_div(pixels, STRETCH)
    counts = (32 * stretches * items, stretches, STRETCH, pixels, channels)
    _launch("shift_hsv", (source, target, cp.asarray(settings)), *counts)


def rescale(source: Array, target: Array, lines: NDArray[np.float64], colours: int) -> None:
    """Scale, shift and clip the first `colours` channels. An item's row is: factor, offset, low, high."""
    _, pixels, channels = source.shape
    _launch("rescale", (source, target, cp.asarray(lines)), source.size, pixels * channels, colours < channels)


def survey(source: Array) -> NDArray[np.float64]:
    """See `survey_shape`."""
    _, pixels, channels = source.shape
    figures = cp.empty(survey_shape(*source.shape), np.float64)
    tiles = figures.shape[2] // STRANDS
    _launch("survey", (source, figures), figures.size // 4, pixels * channels, tiles, STRANDS * channels, STEPS)
    return np.asarray(figures.get())  # The host waits here.


def _launch(template: str, arrays: tuple[Array, ...], threads: int, *counts: int) -> None:
    name = instance(template, arrays[0].dtype)
    KERNELS.launch(name, ceil_div(threads, THREADS), THREADS, *arrays, *map(np.int64, (threads, *counts)))
