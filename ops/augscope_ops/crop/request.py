"""Check the arguments of a distorted crop, and put them in the form that both backends take."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Array, as_array, as_host_array, contiguous, is_device_array
from .._checks import (
    as_flag,
    as_float32,
    as_integer,
    as_integers,
    check_real,
    check_result_size,
    check_shape,
    shown,
)
from .._philox import MAX_DRAW, as_seed, signed

_MAX_EXTENT = 2**31 - 2
_ONE, _HUGE = np.float32(1), np.finfo(np.float32).max
_RESULT_BYTES = 45
# A GPU takes anything smaller for 0. Raising a positive bound to this changes no crop, and keeps it positive there.
_TINY = np.finfo(np.float32).smallest_normal


class Crop(NamedTuple):
    """A drawn crop. With many draws, every field has one more axis in front.

    Attributes
    ----------
    begin, size : integer arrays of shape (3,)
        ``[y, x, 0]`` and ``[height, width, -1]``, in the type of `image_size` (int32 for a list).
    bboxes : float32 array of shape (1, 1, 4)
        The crop as ``[ymin, xmin, ymax, xmax]``, in shares of the image.
    attempts : int32
        How many windows were tried, the accepted one included.
    fell_back : bool
        Whether none was accepted, so that the crop is the whole image.
    """

    begin: Array
    size: Array
    bboxes: Array
    attempts: Array
    fell_back: Array


class CropRequest(NamedTuple):
    """Checked arguments. `sizes` and `covers` hold one row for all draws, or one for each."""

    draws: int
    single: bool
    on_gpu: Array | None
    """An argument that lies on a GPU, if any does."""
    dtype: np.dtype[Any]
    sizes: NDArray[np.int64]
    covers: NDArray[np.float32]
    boxes: NDArray[np.float32]
    """Of shape (n, 4). With none, the one box is the whole image."""
    ranges: tuple[np.float32, ...]
    """Both bounds of the aspect ratio, then both of the area."""
    max_attempts: int
    seeds: Array | None
    """The stateless op's int64 pairs, on either device."""
    stream: tuple[int, int, int]
    """The stateful op's key, and the low and high half of its counter at the first draw."""


def read_request(
    image_size: Any,
    bounding_boxes: Any,
    min_object_covered: Any,
    aspect_ratio_range: Any,
    area_range: Any,
    max_attempts: Any,
    use_image_if_no_bounding_boxes: Any,
    seed: Any,
    seed2: Any,
    count: Any,
    first: Any,
) -> CropRequest:
    """Check the arguments of `sample_distorted_bounding_box`."""
    max_attempts = as_integer("max_attempts", max_attempts, 1, 2**31 - 1)
    seeds, stream = None, (0, 0, 0)
    if isinstance(seed, list | tuple) or getattr(seed, "shape", ()) != ():
        for name, value, default in (("count", count, None), ("first", first, 0), ("seed2", seed2, 0)):
            if value != default:
                raise ValueError(f"{name} needs an integer seed, as a pair stands for one stateless draw; got {value}")
        seeds = _read_pairs(seed)
        single, seeds = seeds.ndim == 1, seeds.reshape(seeds.size // 2, 2)
        draws = len(seeds)
    else:
        single, draws = count is None, 1 if count is None else as_integer("count", count, 0)
        check_result_size("count", draws * _RESULT_BYTES)
        counter = (as_seed("seed2", seed2) << 64) + as_integer("first", first, 0, MAX_DRAW - draws) * max_attempts
        stream = (as_seed("seed", seed), signed(counter), signed(counter >> 64))

    rows = None if single else draws
    size, boxes = as_array("image_size", image_size), as_array("bounding_boxes", bounding_boxes)
    typed = size.dtype.kind in "iu" and not isinstance(image_size, list | tuple)
    return CropRequest(
        draws=draws,
        single=single,
        on_gpu=next(filter(is_device_array, (seeds, boxes, size)), None),
        dtype=size.dtype if typed else np.dtype(np.int32),
        sizes=_read_sizes(size, rows),
        covers=_read_covers(min_object_covered, rows),
        boxes=_read_boxes(boxes, as_flag("use_image_if_no_bounding_boxes", use_image_if_no_bounding_boxes)),
        ranges=(
            *_read_range("aspect_ratio_range", aspect_ratio_range, _HUGE, "finite and above 0"),
            *_read_range("area_range", area_range, _ONE, "above 0 and at most 1"),
        ),
        max_attempts=max_attempts,
        seeds=seeds,
        stream=stream,
    )


def _read_pairs(seed: Any) -> Array:
    if isinstance(seed, list | tuple):
        # NumPy would turn a mix of negative and very large integers into floats.
        numbers = np.array(seed, object)
        seed = np.array([as_seed("seed", as_integer("seed", n)) for n in numbers.flat], np.int64).reshape(numbers.shape)
    pairs = as_array("seed", seed)
    if pairs.ndim > 2 or pairs.shape[-1] != 2:
        raise ValueError(f"seed must be an integer, a pair, or pairs of shape (N, 2), got shape {pairs.shape}")
    if pairs.dtype.kind not in "iu":
        raise TypeError(f"seed must hold integers, got {pairs.dtype}")
    return contiguous(pairs if pairs.dtype == np.int64 else pairs.astype(np.int64))


def _read_sizes(image_size: Array, rows: int | None) -> NDArray[np.int64]:
    check_shape("image_size", image_size, (rows, 3) if rows is not None and image_size.ndim == 2 else (3,))
    extents = as_host_array("image_size", image_size).reshape(-1, 3)[:, :2]
    return as_integers("the height and width in image_size", extents, 1, _MAX_EXTENT)


def _read_covers(value: Any, rows: int | None) -> NDArray[np.float32]:
    name = "min_object_covered"
    if rows is None or isinstance(value, float | int):
        cover = as_float32(name, value, 0)
        return np.array([cover and max(cover, _TINY)], np.float32)
    array = as_host_array(name, value)
    check_real(name, array)
    check_shape(name, array, (rows,) if array.ndim else ())
    as_float32(name, array.min(initial=0), 0)
    covers = np.minimum(array, 2).astype(np.float32).reshape(-1)  # no share above 1 is ever reached
    return np.where(covers > 0, np.maximum(covers, _TINY), covers)


def _read_boxes(bounding_boxes: Array, may_be_empty: bool) -> NDArray[np.float32]:
    check_real("bounding_boxes", bounding_boxes)
    if bounding_boxes.shape not in ((0,), (1, 0)):  # [] and [[]] are the only ways to write no boxes as a list
        check_shape("bounding_boxes", bounding_boxes, ("batch", "N", 4))
    if bounding_boxes.size == 0:
        if not may_be_empty:
            raise ValueError("bounding_boxes must hold a box unless use_image_if_no_bounding_boxes is set, got none")
        return np.empty((0, 4), np.float32)
    boxes = as_host_array("bounding_boxes", bounding_boxes).reshape(-1, 4)
    with np.errstate(over="ignore") if boxes.itemsize > 4 else nullcontext():
        boxes = boxes.astype(np.float32, order="C")
    inside = (boxes >= 0) & (boxes <= 1)
    if np.count_nonzero(inside) < boxes.size:
        row = np.flatnonzero(~inside.all(axis=1))[0]
        raise ValueError(f"bounding_boxes must have coordinates from 0 to 1, got {boxes[row]} in box {row}")
    return boxes


def _read_range(name: str, value: Any, highest: np.float32, expected: str) -> tuple[np.float32, np.float32]:
    try:
        start, stop = value
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair of numbers, got {shown(value)}") from None
    start, stop = as_float32(name, start), as_float32(name, stop)
    if not (0 < start <= highest and 0 < stop <= highest):
        raise ValueError(f"{name} must have bounds that are {expected}, got {shown(value)}")
    return max(start, _TINY), max(stop, _TINY)


def empty_crops(xp: Any, draws: int) -> Crop:
    """Room for the results, made by the array library `xp`."""
    return Crop(
        xp.empty((draws, 3), np.int32),
        xp.empty((draws, 3), np.int32),
        xp.empty((draws, 1, 1, 4), np.float32),
        xp.empty(draws, np.int32),
        xp.empty(draws, np.bool_),
    )
