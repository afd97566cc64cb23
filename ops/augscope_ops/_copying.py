"""What CuPy's indexing and arithmetic do to whole images, as launches that the samples of a batch can share.

Arrays are CuPy's, have up to five axes, and may be any views. Sources are broadcast to their target.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cuda import cp, instance, instances
from ._launches import SharedKernels

MOST_AXES = 5
_MOST_CHANNELS = 16
"""A longer last axis is no pixel, and gets a thread for each element."""

MIXED_TYPES = tuple(map(np.dtype, ("u1", "u2", "i2", "f4", "f8")))
_ON_WORDS = ("copy_pixels", "fill_pixels", "select_pixels", "replace_values")
_FUNCTIONS = [name for template in _ON_WORDS for name in instances(template, ["u1", "u2", "u4", "u8"])]
KERNELS = SharedKernels(__file__, "_copying.cu", _FUNCTIONS + instances("mix_pixels", MIXED_TYPES), ["_numbers.cuh"])

_EXTENTS = np.dtype([("pixels", "i8"), ("axes", "i8", MOST_AXES)])
_STRIDES = np.dtype([("bytes", "i8", MOST_AXES)])


def assign(target: Any, source: Any) -> None:
    """``target[...] = source``, for an array of the target's type that does not overlap it, or a NumPy scalar."""
    if isinstance(source, np.generic):
        bits = np.asarray(source, target.dtype).view(f"u{target.itemsize}")
        _call(_on_words("fill_pixels", target), target, [], np.uint64(bits))
    else:
        _call(_on_words("copy_pixels", target), target, [source])


def select(flags: NDArray[np.bool_], then: Any, otherwise: Any) -> Any:
    """``np.where`` for two arrays of one type, in the shape of `otherwise`. The flags are on the host.

    `then` may also be a contiguous array on the host.
    """
    target = cp.empty(otherwise.shape, otherwise.dtype)
    _call(_on_words("select_pixels", target), target, [np.ascontiguousarray(flags), then, otherwise])
    return target


def mix(under: Any, over: Any, opacity: float) -> Any:
    """``under * (1 - opacity) + over * opacity`` in double precision, rounded to their type among `MIXED_TYPES`."""
    target = cp.empty(under.shape, under.dtype)
    _call(instance("mix_pixels", target.dtype), target, [under, over], np.float64(opacity))
    return target


def replace_values(array: Any, replacements: Mapping[int, int]) -> Any:
    """Copy an array with each key replaced by its value. Its type must hold them all."""
    target = cp.empty(array.shape, array.dtype)
    pairs = np.array(list(replacements.items())).astype(array.dtype)
    _call(_on_words("replace_values", target), target, [array], pairs, np.int64(len(pairs)))
    return target


def _on_words(template: str, array: Any) -> str:
    return instance(template, f"u{array.itemsize}")


def _call(function: str, target: Any, sources: list[Any], *rest: Any) -> None:
    if not target.size:
        return
    has_channels = target.ndim == MOST_AXES or (target.ndim > 0 and target.shape[-1] <= _MOST_CHANNELS)

    def padded(numbers: list[int], filler: int) -> list[int]:
        return ([filler] * MOST_AXES + numbers + ([] if has_channels else [filler]))[-MOST_AXES:]

    axes = padded(list(target.shape), 1)
    pixels = math.prod(axes[:-1])
    arguments: list[Any] = [np.array((pixels, axes), _EXTENTS)[()]]
    for array in (target, *sources):
        strides = [0 if extent == 1 else stride for extent, stride in zip(array.shape, array.strides, strict=True)]
        arguments.append(array if isinstance(array, np.ndarray) else np.uint64(array.data.ptr))
        arguments.append(np.array((padded(strides, 0),), _STRIDES)[()])
    KERNELS.call(function, pixels, *arguments, *rest, keeping=(target, sources))
