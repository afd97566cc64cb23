"""A launch for each pass over the batch. Arrays have the shape (items, pixels, channels)."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, as_host_array
from .._cuda import ceil_div, cp, instance, instances
from .._images import NUMBERS
from .._launches import SharedKernels
from .strands import GREY, STEPS, STRANDS, survey_shape

STRETCH = 512
_NAMES = [name for template in ("shift_hsv", "rescale", "survey") for name in instances(template, NUMBERS)]
KERNELS = SharedKernels(__file__, "color.cu", [*_NAMES, "contrast_lines"], headers=["_numbers.cuh"])


def shift_hsv(source: Array, target: Array, settings: NDArray[np.float64]) -> None:
    """Change the first three channels. An item's row is: sixths of a turn, saturation, value, contrast, low, high."""
    items, pixels, channels = source.shape
    stretches = ceil_div(pixels, STRETCH)
    counts = (32 * stretches * items, stretches, STRETCH, pixels, channels)
    _launch("shift_hsv", (source, target, settings), *counts)


def rescale(source: Array, target: Array, lines: Array, colours: int) -> None:
    """Scale, shift and clip the first `colours` channels. An item's row is: factor, offset, low, high."""
    _, pixels, channels = source.shape
    _launch("rescale", (source, target, lines), source.size, pixels * channels, colours < channels)


def scale_contrast(pixels: Array, settings: NDArray[np.float64], colours: int) -> None:
    """Scale the first `colours` channels about their mean grey, in place. The host does not wait for the mean."""
    figures, lines = _figures(pixels), cp.empty((len(pixels), 4), np.float64)
    counts = map(np.int64, (*figures.shape[1:], colours))
    KERNELS.call("contrast_lines", len(pixels), figures, settings, lines, *counts, *map(np.float64, GREY))
    rescale(pixels, pixels, lines, colours)


def survey(source: Array) -> NDArray[np.float64]:
    """See `survey_shape`."""
    return as_host_array("image", _figures(source))  # The host waits here.


def _figures(source: Array) -> Array:
    _, pixels, channels = source.shape
    figures = cp.empty(survey_shape(*source.shape), np.float64)
    tiles = figures.shape[2] // STRANDS
    _launch("survey", (source, figures), figures.size // 4, pixels * channels, tiles, STRANDS * channels, STEPS)
    return figures


def _launch(template: str, arrays: tuple[Array, ...], threads: int, *counts: int) -> None:
    KERNELS.call(instance(template, arrays[0].dtype), threads, *arrays, *map(np.int64, (threads, *counts)))
