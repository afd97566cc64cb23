"""Small inputs on which every operator must give the same bits on the GPU as on the CPU."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops as ops

from ._arrays import Array
from .devices import to_gpu, to_host

Place = Callable[[NDArray[Any]], Array]


def _images() -> NDArray[np.uint8]:
    return np.random.default_rng(0).integers(0, 256, (2, 37, 53, 3), dtype=np.uint8)


def _detections(count: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Boxes on a coarse grid with few distinct scores, so that overlaps and scores tie."""
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 24, (count, 2))
    boxes = np.hstack([corners, corners + rng.integers(2, 9, (count, 2))])
    return boxes.astype(np.float32), (rng.integers(1, 50, count) / 50).astype(np.float32)


def _mask_pixel(place: Place) -> Sequence[Array]:
    return [ops.random_mask_pixel(place(_images()[..., 0].copy()), foreground=True, threshold=200, count=16, seed=1)]


def _grid_mask(place: Place) -> Sequence[Array]:
    # A quarter turn puts whole rows on a square's edge, where a fused multiply-add would show.
    return [ops.grid_mask(place(_images()), tile=10, ratio=0.5, angle=[0.4, np.pi / 2])]


def _paste(place: Place) -> Sequence[Array]:
    shapes, anchors = [[[30, 40], [11, 17]]] * 2, [[[0, 0], [20, 31]]] * 2
    return list(ops.multi_paste(place(_images()), in_ids=[[0, 1], [1, 0]], shapes=shapes, out_anchors=anchors))


def _warp(place: Place) -> Sequence[Array]:
    matrix = [[0.9, 0.3, -4], [-0.2, 1.1, 3], [0.002, -0.001, 1]]
    cases = [(_images(), "linear"), (_images(), "nearest"), (_images().astype(np.float32), "linear")]
    return [ops.warp(place(images), matrix, (41, 50), interpolation=how, fill=114) for images, how in cases]


def _color(place: Place) -> Sequence[Array]:
    settings: dict[str, Any] = {"hue": [0.1, -0.4], "saturation": 1.4, "value": [0.7, 1.2], "contrast": 1.3}
    return [ops.adjust_color(place(images), **settings) for images in (_images(), _images() / np.float32(255))]


def _crop(place: Place) -> Sequence[Array]:
    boxes = place(np.array([[[0.1, 0.1, 0.3, 0.3], [0.5, 0.5, 0.9, 0.8]]], np.float32))
    crops = ops.sample_distorted_bounding_box([480, 640, 3], boxes, min_object_covered=0.9, seed=1, count=40)
    return [crops.begin, crops.size, crops.bboxes, crops.attempts]


def _nms(place: Place) -> Sequence[Array]:
    # A few boxes take one kernel, and more than a chunk take all the others.
    return [ops.nms(*map(place, _detections(count))) for count in (100, 4200)]


def _nms_overlaps(place: Place) -> Sequence[Array]:
    overlaps = np.random.default_rng(0).random((70, 70), np.float32)
    return [ops.nms_overlaps(place(overlaps), place(_detections(70)[1]), overlap_threshold=0.9)]


def _nms_rotated(place: Place) -> Sequence[Array]:
    boxes, scores = _detections(100)
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] @ np.float32([[0.8, 0.6], [-0.6, 0.8]])
    return [ops.nms_rotated(place(corners), place(scores), iou_threshold=0.25)]


def _soft_nms(place: Place) -> Sequence[Array]:
    return ops.soft_nms(*map(place, _detections(70)), score_threshold=0.05)


CHECKS: dict[str, Callable[[Place], Sequence[Array]]] = {
    "random_mask_pixel": _mask_pixel,
    "grid_mask": _grid_mask,
    "multi_paste": _paste,
    "warp": _warp,
    "adjust_color": _color,
    "sample_distorted_bounding_box": _crop,
    "nms": _nms,
    "nms_overlaps": _nms_overlaps,
    "nms_rotated": _nms_rotated,
    "soft_nms": _soft_nms,
}


def find_fault(operator: str) -> str | None:
    """Run one operator on both devices and say what went wrong, if anything did."""
    try:
        found = [to_host(result) for result in CHECKS[operator](to_gpu)]
    except Exception as error:  # A missing compiler, an unknown card, no free memory: the CPU still works.
        return f"{operator} raised {type(error).__name__}: {error}"
    for on_gpu, on_cpu in zip(found, CHECKS[operator](np.asarray), strict=True):
        if on_gpu.dtype != on_cpu.dtype or not np.array_equal(on_gpu, on_cpu):
            return f"{operator} gave a different result from the CPU."
    return None
