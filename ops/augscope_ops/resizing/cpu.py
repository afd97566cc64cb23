"""A frame at a time, in groups of up to four channels. A crop of a larger image is read where it lies."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .bilinear import blend
from .methods import Method
from .nearest import take_nearest
from .shrinking import shrink_by_area

_GROUP = 4


def resample(source: NDArray[Any], target: NDArray[Any], method: Method) -> None:
    """Fill a contiguous batch from another of the same type."""
    if method == Method.NEAREST:
        take_nearest(source, target)
    elif source.shape[3] <= _GROUP:
        for index in range(len(source)):
            _METHODS[method](_with_packed_rows(source[index]), target[index])
    else:
        for first in range(0, source.shape[3], _GROUP):
            channels = slice(first, first + _GROUP)
            group = np.empty(target[..., channels].shape, target.dtype)
            resample(source[..., channels], group, method)
            target[..., channels] = group


def _with_packed_rows(frame: NDArray[Any]) -> NDArray[Any]:
    return frame if frame.flags.aligned and frame[0].flags.c_contiguous else frame.copy()


def _average_blocks(frame: NDArray[Any], target: NDArray[Any]) -> None:
    cv2.resize(frame, target.shape[1::-1], target, interpolation=cv2.INTER_AREA)


_METHODS = {Method.LINEAR: blend, Method.BLOCKS: _average_blocks, Method.AREAS: shrink_by_area}
