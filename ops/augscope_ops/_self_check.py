"""Small inputs that launch every kernel, and on which the GPU must give the same bits as the CPU.

Compiling the CPU's kernels for every type would take minutes, so a result whose digest is in ``_self_check.json``
passes without them. Any other is compared with what the CPU gives here. `record` writes that file anew.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _copying
from ._arrays import Array, as_host_array
from ._cuda import AS_IF_LARGE, cp
from ._images import NUMBERS
from ._launches import launched_together
from ._values import PIXEL_TYPES, in_type
from .color import adjust_color
from .crop import sample_distorted_bounding_box
from .degrading import compress_jpeg, downscale
from .displacing import displace
from .filtering import gaussian_blur, motion_blur
from .gridmask import grid_mask
from .paste import multi_paste
from .pixels import random_mask_pixel
from .resizing import resize
from .suppression import fuse_boxes, nms, nms_overlaps, nms_rotated, soft_nms
from .suppression.gpu import CHUNK
from .tones import add_noise, adjust_gamma
from .warping import warp

ToDevice = Callable[[NDArray[Any]], Array]
Results = Iterator[Array]

DIGESTS = Path(__file__).with_suffix(".json")


def _integers(low: int, high: int, *shape: int) -> NDArray[np.int64]:
    """From the one generator whose stream NumPy promises to keep."""
    return np.random.RandomState(high).randint(low, high, shape, np.int64)


def _images(dtype: DTypeLike = np.uint8, channels: int = 3) -> NDArray[Any]:
    """Values that every type can hold, and that bytes span in full."""
    values, kind = _integers(0, 256, 2, 19, 29, channels), np.dtype(dtype).kind
    return (values / 255 if kind == "f" else values - 128 if kind == "i" else values).astype(dtype)


def _detections(count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Boxes on a coarse grid with few distinct scores, so that overlaps and scores tie."""
    corners = _integers(0, 24, count, 2)
    boxes = np.hstack([corners, corners + _integers(2, 9, count, 2)])
    return boxes.astype(np.float32), (_integers(1, 50, count) / 50).astype(np.float32)


def _either_way(operator: Callable[..., Array], *arrays: Array, **options: Any) -> Results:
    """An operator's result by its kernels for small inputs, and by those for large ones."""
    yield operator(*arrays, **options)
    large = copy_context()
    large.run(AS_IF_LARGE.set, True)
    yield large.run(operator, *arrays, **options)


def _mask_pixel(place: ToDevice) -> Results:
    yield random_mask_pixel(place(_images()), count=16, seed=1)
    for dtype in (np.uint8, np.uint16, np.int32, np.int64):
        yield random_mask_pixel(place(_images(dtype)), foreground=True, threshold=100, count=16, seed=1)


def _grid_mask(place: ToDevice) -> Results:
    # A quarter turn puts whole rows on a square's edge, where a fused multiply-add would show.
    for images in (*(_images(channels=count) for count in (1, 2, 3, 4)), _images(np.float32)):
        yield grid_mask(place(images), tile=10, ratio=0.5, angle=[0.4, np.pi / 2])
    yield grid_mask(place(_images()), tile=10, angle=1e-37)


def _paste(place: ToDevice) -> Results:
    regions: dict[str, Any] = {"shapes": [[[15, 20], [11, 17]]] * 2, "out_anchors": [[[0, 0], [7, 11]]] * 2}
    for dtype in (np.uint8, np.float32):
        yield from _either_way(multi_paste, place(_images()), in_ids=[[0, 1], [1, 0]], dtype=dtype, fill=9, **regions)


def _warp(place: ToDevice) -> Results:
    matrix = [[0.9, 0.3, -4], [-0.2, 1.1, 3], [0.002, -0.001, 1]]
    for dtype in NUMBERS:
        for interpolation in ("linear", "nearest"):
            yield warp(place(_images(dtype)), matrix, (21, 26), interpolation=interpolation, fill=114)


def _resize(place: ToDevice) -> Results:
    for dtype in PIXEL_TYPES:
        images = place(_images(dtype, channels=6))[:, 1:, 1:]
        for size in ((9, 14), (6, 7), (11, 13), (23, 17)):
            yield resize(images, size)
        yield resize(images, (23, 17), interpolation="nearest")


def _color(place: ToDevice) -> Results:
    for dtype in NUMBERS:
        yield adjust_color(place(_images(dtype)), hue=[0.1, -0.4], saturation=1.4, value=[0.7, 1.2], contrast=1.3)
    for dtype in PIXEL_TYPES:
        yield adjust_color(place(_images(dtype)), brightness=[0.1, -0.2], red=1.3, blue=0.7)


def _each_type(operator: Callable[..., Array], *arguments: Any, **options: Any) -> Callable[[ToDevice], Results]:
    """The check of an operator that has a kernel for each type of image."""
    return lambda place: (operator(place(_images(dtype)), *arguments, **options) for dtype in PIXEL_TYPES)


def _blur(place: ToDevice) -> Results:
    yield from _each_type(gaussian_blur, 0.9)(place)
    yield gaussian_blur(place(_images()[0, :4, :5]), 19)


def _displace(place: ToDevice) -> Results:
    for shape in ((4, 5, 2), (2, 4, 5, 3)):
        field = _integers(-20, 20, *shape) / 7
        for interpolation in ("linear", "nearest"):
            yield from _each_type(displace, field, spacing=6, interpolation=interpolation, fill=114)(place)


def _crop(place: ToDevice) -> Results:
    boxes = place(np.array([[[0.1, 0.1, 0.3, 0.3], [0.5, 0.5, 0.9, 0.8]]], np.float32))
    yield from sample_distorted_bounding_box([480, 640, 3], boxes, min_object_covered=0.9, seed=1, count=40)


def _nms(place: ToDevice) -> Results:
    boxes, scores = _detections(100)
    yield from _either_way(nms, place(boxes.astype(np.float64)), place(scores))
    yield nms(*map(place, _detections(CHUNK + 100)))


def _nms_overlaps(place: ToDevice) -> Results:
    overlaps = (_integers(0, 100, 100, 100) / 100).astype(np.float32)
    yield from _either_way(nms_overlaps, place(overlaps), place(_detections(100)[1]), overlap_threshold=0.9)


def _nms_rotated(place: ToDevice) -> Results:
    boxes, scores = _detections(100)
    x, y = boxes[:, [0, 2, 2, 0]], boxes[:, [1, 1, 3, 3]]
    corners = np.stack([4 * x - 3 * y, 3 * x + 4 * y], 2)
    yield from _either_way(nms_rotated, place(corners), place(scores), iou_threshold=0.25)


def _soft_nms(place: ToDevice) -> Results:
    for method in ("gaussian", "linear"):
        yield from soft_nms(*map(place, _detections(70)), method=method, score_threshold=0.05)


def _fuse_boxes(place: ToDevice) -> Results:
    yield from fuse_boxes(*map(place, _detections(70)))


def _shared_launches(place: ToDevice) -> Results:
    """Calls of unlike sizes that share their launches, and NumPy's results for the copies that a batch makes."""
    images = place(_images())
    yield from launched_together(partial(gaussian_blur, images[0, :rows, ::-1], rows / 9) for rows in (19, 4, 11))
    flags = _images()[0, ..., :1] > 100
    for dtype in PIXEL_TYPES:
        first, second = place(_images(dtype))
        if isinstance(first, np.ndarray):
            yield np.where(flags, first, second)
            yield in_type(first.astype(np.float64) * 0.75 + second.astype(np.float64) * 0.25, dtype)
            yield np.where(first == 0, dtype.type(1), first)
            first[:5] = second[:-6:-1]
            first[5:, 3:] = 7
        else:
            yield _copying.select(flags, first, second)
            yield _copying.mix(first, second, 0.25)
            yield _copying.replace_values(first, {0: 1})
            _copying.assign(first[:5], second[:-6:-1])
            _copying.assign(first[5:, 3:], dtype.type(7))
        yield first


CHECKS: dict[str, Callable[[ToDevice], Iterable[Array]]] = {
    "random_mask_pixel": _mask_pixel,
    "grid_mask": _grid_mask,
    "multi_paste": _paste,
    "warp": _warp,
    "resize": _resize,
    "displace": _displace,
    "adjust_color": _color,
    "adjust_gamma": _each_type(adjust_gamma, 0.7),
    "add_noise": _each_type(add_noise, 0.1, seed=1),
    "gaussian_blur": _blur,
    "motion_blur": _each_type(motion_blur, 4.5, 30),
    "downscale": _each_type(downscale, 0.4),
    "compress_jpeg": _each_type(compress_jpeg, 40),
    "sample_distorted_bounding_box": _crop,
    "nms": _nms,
    "nms_overlaps": _nms_overlaps,
    "nms_rotated": _nms_rotated,
    "soft_nms": _soft_nms,
    "fuse_boxes": _fuse_boxes,
    "shared launches": _shared_launches,
}


def digest(operator: str, place: ToDevice) -> str:
    """Run an operator's check on the arrays that `place` gives, and hash the types, shapes and bits of its results."""
    total = hashlib.sha256()
    for result in CHECKS[operator](place):
        array = as_host_array(operator, result)
        total.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return total.hexdigest()


def record() -> None:
    """Write down what the CPU gives."""
    digests = {operator: digest(operator, np.asarray) for operator in CHECKS}
    DIGESTS.write_text(json.dumps(digests, indent=2) + "\n", encoding="utf-8")


def find_fault(operator: str) -> str | None:
    """Run one operator on the GPU and say what went wrong, if anything did."""
    try:
        found = digest(operator, cp.asarray)
    except Exception as error:  # A missing compiler, an unknown card, no free memory: the CPU still works.
        return f"{operator} raised {type(error).__name__}: {error}"
    if found == json.loads(DIGESTS.read_bytes()).get(operator) or found == digest(operator, np.asarray):
        return None
    return f"{operator} gave a different result from the CPU."


def find_faults() -> dict[str, str | None]:
    """`find_fault` for every operator."""
    return {operator: find_fault(operator) for operator in CHECKS}
