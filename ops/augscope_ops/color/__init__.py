"""Change hue, saturation, value, contrast, the gain of each channel, and brightness."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, address, array_module, as_host_array, contiguous, device_of, on_gpu
from .._checks import as_number, as_out, check_real
from .._images import as_images, as_numbers, per_item, value_range
from .._streams import stream_safe
from .._values import Levels, as_pixels, colour_count, in_type, levels_of
from ..tones import scale_channels
from . import cpu, gpu

MAX_FACTOR = 1e9
_GREY = np.array([0.2989, 0.587, 0.114])  # torchvision's weights


@stream_safe
def adjust_color(
    image: Array,
    *,
    hue: float | Array = 0.0,
    saturation: float | Array = 1.0,
    value: float | Array = 1.0,
    contrast: float | Array = 1.0,
    brightness: float | Array = 0.0,
    red: float | Array = 1.0,
    green: float | Array = 1.0,
    blue: float | Array = 1.0,
    keep_alpha: bool = True,
    out: Array | None = None,
) -> Array:
    """Change the colours of an image.

    In this order: turn the hue and scale saturation and value as in HSV, scale the contrast about the mean grey, and
    multiply each channel by its gain and add the brightness.

    Integers are clipped to their type's range. Floats are clipped at 0 if the image has no negative value, and at 1
    too if it also has none above 1.

    Parameters
    ----------
    image : array of shape (H, W), (H, W, C) or (N, H, W, C)
        Three channels are RGB, and four are RGBA, whose alpha is left alone. With any other number, every channel gets
        `value`, `contrast` and `brightness` only. For a batch, each setting is one number or has one value per item.
    hue : float
        Turns that are added: a third takes red to green.
    saturation, value, contrast, red, green, blue : float
        Factors, from 0.
    brightness : float
        A share of the image's range, as in `add_noise`, that is added.
    keep_alpha : bool
        Whether four channels are RGBA. If not, they are treated like any other number.
    out : array, optional
        Where to write the result. It may be `image` itself.

    Returns
    -------
    array
        Like `image` and on its device; `out` if that was given.

    Examples
    --------
    >>> adjust_color(np.uint8([[[200, 0, 0]]]), hue=1 / 3, value=0.5).tolist()
    [[[0, 100, 0]]]
    """
    image, (items, height, width, channels) = as_images(image)
    batch = items if image.ndim == 4 else None
    settings = np.empty((items, 6))
    settings[:, 0] = _setting("hue", hue, -MAX_FACTOR, batch) % 1 * 6
    for column, (name, factor) in enumerate({"saturation": saturation, "value": value, "contrast": contrast}.items()):
        settings[:, 1 + column] = _setting(name, factor, 0, batch)
    gains = np.empty((items, 4))
    gains[:, 3] = _setting("brightness", brightness, -MAX_FACTOR, batch)
    for column, (name, factor) in enumerate({"red": red, "green": green, "blue": blue}.items()):
        gains[:, column] = _setting(name, factor, 0, batch)
    colours = colour_count(channels, keep_alpha)
    result = None if out is None else as_out("out", out, image.shape, image.dtype)
    backend = gpu if on_gpu(image=image, out=result) else cpu

    with device_of(image):
        source, target = as_numbers(contiguous(image)), result
        # The kernels can work in place, but not on a target that is strided or overlaps the source in part.
        if target is None or not _can_write(target, source):
            target = array_module(image).empty(image.shape, source.dtype)
        if image.size:
            shape = (items, height * width, channels)
            pixels, changed = source.reshape(shape), target.reshape(shape)
            if (gains == (1, 1, 1, 0)).all():
                _adjust(backend, pixels, changed, settings, colours, image.dtype)
            else:
                adjusted = pixels
                if (settings[:, :4] != (0, 1, 1, 1)).any():
                    adjusted = array_module(image).empty(shape, source.dtype)
                    _adjust(backend, pixels, adjusted, settings, colours, image.dtype)
                for item, original in enumerate(image.reshape(shape)):
                    _apply_gains(adjusted[item], changed[item], gains[item].tolist(), colours, levels_of(original))
        if result is None:
            return target if target.dtype == image.dtype else target.astype(image.dtype)
        if target is not result:
            result[...] = target
    return out


def _setting(name: str, value: Any, low: float, items: int | None) -> Any:
    if isinstance(value, float | int):
        return as_number(name, value, low, MAX_FACTOR)
    array = per_item(name, as_host_array(name, value), items)
    check_real(name, array)
    for extreme in (array.min(), array.max()) if array.size else ():
        as_number(name, extreme, low, MAX_FACTOR)
    return array.astype(np.float64)


def _can_write(target: Array, source: Array) -> bool:
    if target.dtype != source.dtype or not target.flags.c_contiguous:
        return False
    return not 0 < abs(address(target) - address(source)) < source.nbytes


def _apply_gains(source: Array, target: Array, row: list[float], colours: int, levels: Levels) -> None:
    """`row` has an item's gains for red, green and blue, and its brightness."""
    alphas = source.shape[1] - colours
    gains = row[:3] if colours == 3 else [1.0] * colours
    offsets = [row[3] * levels.span] * colours
    pixels = as_pixels(source)
    scaled = target if pixels.dtype == target.dtype else pixels
    scale_channels(pixels, scaled, gains + [1.0] * alphas, offsets + [0.0] * alphas, levels)
    if scaled is not target:
        target[...] = in_type(scaled, target.dtype)


def _adjust(
    backend: ModuleType, source: Array, target: Array, settings: NDArray[np.float64], colours: int, dtype: Any
) -> None:
    """`settings` has a row for each item: sixths of a turn, the three factors, and room for the lowest and highest."""
    limits = settings[:, 4:]
    limits[:] = value_range(dtype)
    if dtype.kind == "f":
        _, _, lowest, highest = backend.survey(source)[..., :colours]
        is_positive = lowest.min(axis=(1, 2)) >= 0
        limits[is_positive, 0] = 0
        limits[is_positive & (highest.max(axis=(1, 2)) <= 1), 1] = 1

    if colours == 3:
        backend.shift_hsv(source, target, settings)
    else:
        backend.rescale(source, target, np.column_stack([settings[:, 2], np.zeros(len(settings)), limits]), colours)

    contrast = settings[:, 3]
    if any(factor != 1 for factor in contrast.tolist()):
        sums, counts = backend.survey(target)[:2, ..., :colours].sum(axis=2)
        means = sums / np.maximum(counts, 1)
        grey = (means * _GREY).sum(axis=1) if colours == 3 else means.mean(axis=1)
        offsets = (1 - contrast) * grey
        backend.rescale(target, target, np.column_stack([contrast, offsets, limits]), colours)
