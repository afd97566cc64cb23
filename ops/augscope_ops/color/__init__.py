"""Change hue, saturation, value, contrast, the gain of each channel, and brightness."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from .._arrays import Array, address, array_module, as_host_array, contiguous, copy_into, delivered, device_of, on_gpu
from .._checks import as_number, as_out, check_real
from .._images import as_batch, as_images, as_numbers, per_item, value_range
from .._streams import stream_safe
from .._values import Levels, as_pixels, colour_count, in_type, levels_of
from ..tones import scale_channels
from . import cpu, gpu

MAX_FACTOR = 1e9
_NEUTRAL = {"hue": 0, "saturation": 1, "value": 1, "contrast": 1, "red": 1, "green": 1, "blue": 1, "brightness": 0}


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
    given = hue, saturation, value, contrast, red, green, blue, brightness
    table = [_setting(name, each, batch) for name, each in zip(_NEUTRAL, given, strict=True)]
    is_changed = [_differs(each, neutral) for each, neutral in zip(table, _NEUTRAL.values(), strict=True)]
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
            if not any(is_changed[4:]):
                _adjust(backend, pixels, changed, table[:4], colours, image.dtype)
            else:
                adjusted = pixels
                if any(is_changed[:4]):
                    adjusted = array_module(image).empty(shape, source.dtype)
                    _adjust(backend, pixels, adjusted, table[:4], colours, image.dtype)
                for item, original in enumerate(as_batch(image)):
                    gains = [each if isinstance(each, float) else each[item] for each in table[4:]]
                    _apply_gains(adjusted[item], changed[item], gains, colours, levels_of(original))
        target = delivered(target, image.dtype, result)
    return target if out is None else out


def _setting(name: str, value: Any, items: int | None) -> Any:
    """A float, or an array with one for each item."""
    low = 0 if _NEUTRAL[name] else -MAX_FACTOR
    if isinstance(value, float | int):
        return as_number(name, value, low, MAX_FACTOR)
    array = per_item(name, as_host_array(name, value), items)
    check_real(name, array)
    for extreme in (array.min(), array.max()) if array.size else ():
        as_number(name, extreme, low, MAX_FACTOR)
    return array.astype(np.float64) if array.ndim else float(array)


def _differs(setting: Any, neutral: float) -> bool:
    return setting != neutral if isinstance(setting, float) else bool((setting != neutral).any())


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
        copy_into(target, in_type(scaled, target.dtype))


def _adjust(backend: ModuleType, source: Array, target: Array, jitter: list[Any], colours: int, dtype: Any) -> None:
    """`jitter` has the hue, saturation, value and contrast."""
    settings = np.empty((len(source), 6))  # sixths of a turn, the three factors, and the lowest and highest value
    settings[:, 0] = jitter[0] % 1 * 6
    for column, factor in enumerate(jitter[1:], 1):
        settings[:, column] = factor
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

    if any(factor != 1 for factor in settings[:, 3].tolist()):
        backend.scale_contrast(target, settings, colours)
