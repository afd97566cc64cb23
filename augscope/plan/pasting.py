"""Copying and mixing rectangles of HWC or FHWC arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.core.device import Device
from augscope_ops import batching
from augscope_ops.devices import array_module, is_device_array

Array = NDArray[Any]
Rectangle = tuple[int, int, int, int]
"""Top, left, bottom and right."""

GREY = 114
"""YOLO's padding, in 8 bits."""


def fill_value(fill: float | None, dtype: np.dtype[Any]) -> float:
    """Return a fill as a number. None, or NaN in an array of fills, stands for grey in the image's type."""
    if fill is not None and not math.isnan(fill):
        return float(fill)
    if dtype.kind == "f":
        return GREY / 255
    return GREY * 257 if dtype == np.uint16 else GREY


def saturated(value: Any, dtype: np.dtype[Any]) -> Array:
    """Round and clamp values to a type."""
    xp = array_module(value) if is_device_array(value) else np
    if dtype.kind in "ui":
        value = xp.clip(xp.rint(value), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return xp.asarray(value).astype(dtype)


@lru_cache(maxsize=64)
def _element(value: float, dtype: np.dtype[Any]) -> Any:
    return saturated(value, dtype)[()]


def chosen(flags: NDArray[np.bool_], then: Array, otherwise: Array) -> Array:
    """``np.where`` for arrays of one type, on the device of `otherwise`."""
    return batching.select(flags, then, otherwise) if is_device_array(otherwise) else np.where(flags, then, otherwise)


def erased(image: Array, rectangles: Sequence[Sequence[int]], value: float) -> Array:
    """Return a copy of an image in which some ``xyxy`` rectangles have one value."""
    result = batching.copied(image)
    element = _element(value, image.dtype)
    for x1, y1, x2, y2 in rectangles:
        _fill(result[..., y1:y2, x1:x2, :], element)
    return result


def _fill(part: Array, element: Any) -> None:
    if is_device_array(part):
        batching.assign(part, element)
    else:
        part[...] = element


def alike(images: Sequence[Array], frames: tuple[int, ...]) -> list[Array]:
    """Give images those frames, and one type and number of channels. White stays white in the wider type."""
    first = images[0]
    if all((each.dtype, each.shape[:-3], each.shape[-1]) == (first.dtype, frames, first.shape[-1]) for each in images):
        return list(images)
    dtype, channels = np.result_type(*(image.dtype for image in images)), max(image.shape[-1] for image in images)
    whites = [_white(image) for image in images] if any(image.dtype != dtype for image in images) else [None]
    if None not in whites:
        white = np.iinfo(dtype).max if dtype.kind == "u" else 1
        images = [
            image if own == white else saturated(image * (white / own), dtype)  # type: ignore[operator]
            for image, own in zip(images, whites, strict=True)
        ]
    return [_with_channels(with_frames(image, frames), channels).astype(dtype, copy=False) for image in images]


def _white(image: Array) -> int | None:
    """An image's white level. Signed numbers and floats beyond 1 are measurements, which have none."""
    if image.dtype.kind == "u":
        return int(np.iinfo(image.dtype).max) if image.itemsize <= 2 else None
    return 1 if image.dtype.kind in "fb" and (not image.size or float(image.max()) <= 1) else None


def with_frames(image: NDArray[Any], frames: tuple[int, ...]) -> NDArray[Any]:
    """Give an HWC or FHWC array that many frames: a still is repeated, and a clip loops or is cut short."""
    if image.shape[:-3] == frames:
        return image
    if not frames:
        return image[0]
    if image.ndim == 3:
        return array_module(image).broadcast_to(image, frames + image.shape)
    return image[array_module(image).arange(frames[0]) % len(image)]


def _with_channels(image: NDArray[Any], channels: int) -> NDArray[Any]:
    """Let grey mix with colour, and opaque images with those that have alpha."""
    have = image.shape[-1]
    if have >= channels:
        return image
    if have == 1:
        return _with_channels(image.repeat(3 if channels == 4 else channels, -1), channels)
    if (have, channels) == (3, 4):
        opaque = np.iinfo(image.dtype).max if image.dtype.kind in "ui" else 1
        xp = array_module(image)
        return xp.concatenate([image, xp.full((*image.shape[:-1], 1), opaque, image.dtype)], -1)
    raise ValueError(f"images with {have} and {channels} channels cannot be mixed")


def pasted(
    images: Sequence[Array],
    size: tuple[int, int],
    sources: Sequence[int],
    layers: Array,
    device: Device,
    *,
    fill: float = 0,
    dtype: str | None = None,
    wanted: Rectangle | None = None,
) -> Array:
    """Paste `layers` of (corner on the source, shape, corner on the canvas) from images that are `alike`.

    With `wanted`, the rest of the canvas may hold anything.
    """
    first = images[0]
    shape = (*first.shape[:-3], *size, first.shape[-1])
    if shape[-1] == 0:
        return array_module(first).empty(shape, dtype or first.dtype)
    if len(layers) == 1 and tuple(layers[0, 1].tolist()) == size and dtype is None:
        y, x = layers[0, 0].tolist()
        return images[sources[0]][..., y : y + size[0], x : x + size[1], :]
    if fill == 0 or is_device_array(first):
        # The operator makes as many outputs as it has inputs. Only the first is wanted, so the others are empty.
        others = len(images) - 1
        starts, shapes, places = ([layers[:, part]] + [layers[:0, part]] * others for part in range(3))
        return device.run(
            augscope_ops.multi_paste,
            list(images),
            in_ids=[list(sources)] + [[]] * others,
            in_anchors=starts,
            shapes=shapes,
            out_anchors=places,
            output_size=[size] + [(0, 0)] * others,
            dtype=dtype and np.dtype(dtype),
            fill=fill,
        )[0]
    canvas, (top, left, bottom, right) = np.empty(shape, first.dtype), wanted or (0, 0, *size)
    copies = []
    for source, ((from_y, from_x), (height, width), (y, x)) in zip(sources, layers.tolist(), strict=True):
        y1, x1, y2, x2 = max(y, top), max(x, left), min(y + height, bottom), min(x + width, right)
        if y1 < y2 and x1 < x2:
            taken = images[source][..., from_y + y1 - y : from_y + y2 - y, from_x + x1 - x : from_x + x2 - x, :]
            copies.append(((y1, x1, y2, x2), taken))
    value = _element(fill, first.dtype)
    for y1, x1, y2, x2 in _uncovered((top, left, bottom, right), [place for place, _ in copies]):
        canvas[..., y1:y2, x1:x2, :] = value
    for (y1, x1, y2, x2), taken in copies:
        canvas[..., y1:y2, x1:x2, :] = taken
    return canvas


def _uncovered(canvas: Rectangle, covered: Sequence[Rectangle]) -> list[Rectangle]:
    """The rest of a canvas, band by band."""
    top, left, bottom, right = canvas
    found = []
    for y1, y2 in itertools.pairwise(sorted({top, bottom, *(y for each in covered for y in each[::2])})):
        x = left
        for x1, x2 in [*sorted(each[1::2] for each in covered if each[0] <= y1 < each[2]), (right, right)]:
            if x < x1:
                found.append((y1, x, y2, x1))
            x = max(x, x2)
    return found


def blended(under: Array, over: Array, opacity: float) -> Array:
    """Mix two images that are `alike`."""
    if under.dtype == np.uint8:
        opacity = round(opacity * 2**16) / 2**16  # OpenCV's single precision is then exact, so both devices agree.
    if is_device_array(under) and under.dtype in batching.MIXED_TYPES:
        return batching.mix(under, over, opacity)
    if under.dtype == np.uint8 and under.size:
        flat = (np.ascontiguousarray(each).reshape(-1, each.shape[-2] * each.shape[-1]) for each in (under, over))
        return cv2.addWeighted(next(flat), 1 - opacity, next(flat), opacity, 0).reshape(under.shape)
    return saturated(under.astype(np.float64) * (1 - opacity) + over.astype(np.float64) * opacity, under.dtype)
