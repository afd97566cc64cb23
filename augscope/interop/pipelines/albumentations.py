"""An Albumentations ``Compose``, given boxes and keypoints in the formats that it declares."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import Adapter, hidden_outside, mask_or_blank
from augscope.interop.pipelines.returned import Returned, as_array

Floats = NDArray[np.float64]


class Albumentations(Adapter):
    """Each box and keypoint carries its number in an extra column, which the library moves along with it."""

    package, prefix, chaining_alters = "albumentations", "A.", True

    def __init__(self, code: Any) -> None:
        self._compose = import_module(self.package).Compose
        super().__init__(code if isinstance(code, self._compose) else self._compose([code]))
        self._boxes: Any = getattr(self.code.processors.get("bboxes"), "params", None)
        self._points: Any = getattr(self.code.processors.get("keypoints"), "params", None)
        self.takes = frozenset(["mask", *["boxes", "labels"] * bool(self._boxes), *["keypoints"] * bool(self._points)])
        self._is_plain = type(self.code) is self._compose
        self.transforms = list(self.code.transforms) if self._is_plain else [self.code]

    def chained(self, transforms: Sequence[Any]) -> Any:
        running = [each for each in transforms if each is not None]
        if running and not self._is_plain:
            return running[0]
        names = ("additional_targets", "p", "is_check_shapes", "mask_interpolation")
        options = {name: getattr(self.code, name) for name in names if hasattr(self.code, name)}
        with warnings.catch_warnings(action="ignore"):
            return self._compose(running, bbox_params=self._boxes, keypoint_params=self._points, **options)

    def call(self, chain: Any, sample: Sample) -> Returned:
        image_key, mask_key = ("image", "mask") if sample.kind == "image" else ("volume", "mask3d")
        boxes, given = sample.boxes, {image_key: np.array(sample.image, order="C")}
        if sample.mask is not None or mask_key in _needed(chain):
            mask = mask_or_blank(sample)
            given[mask_key] = mask.astype(np.int32) if mask.dtype.itemsize > 4 else mask
        if self._boxes:
            written = _written(boxes.xyxy, self._boxes.format, sample.size)
            given["bboxes"] = np.column_stack([written, np.arange(len(boxes))]).astype(np.float32)
            given |= {name: boxes.labels.copy() for name in self._boxes.label_fields or ()}
        points = np.zeros((0, 0, 3)) if boxes.keypoints is None else hidden_outside(boxes.keypoints, sample.size)
        if self._points:
            numbers = np.flatnonzero(points[..., 2])
            table: NDArray[Any] = np.zeros((len(numbers), len(self._points.format) + 1), np.float32)
            inside = points.reshape(-1, 3)[numbers, :2].clip(0, sample.bounds[2:] - 1e-3)
            table[:, self._xy], table[:, -1] = inside, numbers
            given["keypoints"] = table
            given |= {name: numbers % max(points.shape[1], 1) for name in self._points.label_fields or ()}
        result = chain(**given)
        returned = Returned.of(sample, result[image_key], result.get(mask_key))
        size = returned.image.shape[-3:-1]
        if self._boxes:
            table = as_array(result["bboxes"]).astype(np.float64).reshape(-1, 5)
            rows, fields = table[:, 4].astype(np.int64), self._boxes.label_fields
            labels = as_array(result[fields[0]]).reshape(-1) if fields else boxes.labels[rows]
            returned = replace(returned, boxes=_read(table[:, :4], self._boxes.format, size), labels=labels, rows=rows)
        if self._points and boxes.keypoints is not None:
            table = as_array(result["keypoints"]).astype(np.float64)
            table = table if table.size else np.zeros((0, 3))
            moved = _regrouped(table[:, self._xy], table[:, -1].astype(np.int64), points, returned)
            returned = replace(returned, keypoints=hidden_outside(moved, size))
        return returned

    @property
    def _xy(self) -> list[int]:
        return [self._points.format.index(axis) for axis in "xy"]


def _needed(transform: Any) -> set[str]:
    """The inputs that a transform, or any within it, reads to make its choices."""
    inner = getattr(transform, "transforms", ())
    return set(getattr(transform, "targets_as_params", ())).union(*map(_needed, inner))


def _written(xyxy: Floats, form: str, size: Sequence[int]) -> Floats:
    start, end, scale = xyxy[:, :2], xyxy[:, 2:], np.tile(size[::-1], 2)
    if form == "coco":
        return np.hstack([start, end - start])
    if form in ("yolo", "cxcywh"):
        return np.hstack([(start + end) / 2, end - start]) / (scale if form == "yolo" else 1)
    return xyxy / scale if form == "albumentations" else xyxy


def _read(boxes: Floats, form: str, size: Sequence[int]) -> Floats:
    boxes = boxes * np.tile(size[::-1], 2) if form in ("yolo", "albumentations") else boxes
    first, second = boxes[:, :2], boxes[:, 2:]
    if form == "coco":
        return np.hstack([first, first + second])
    return np.hstack([first - second / 2, first + second / 2]) if form in ("yolo", "cxcywh") else boxes


def _regrouped(places: Floats, numbers: NDArray[np.int64], given: Floats, returned: Returned) -> Floats:
    """Put the flat list of keypoints that are left back with their objects."""
    rows = np.arange(len(given)) if returned.rows is None else returned.rows
    owners, slots = np.divmod(numbers, max(given.shape[1], 1))
    belongs = rows[:, None] == owners
    if returned.boxes is not None and (len(set(numbers)) < len(numbers) or len(set(rows)) < len(rows)):
        # A reflected border has made copies, and each copy of a box gets the points within it.
        boxes = returned.boxes[:, None]
        belongs &= ((places >= boxes[..., :2] - 1) & (places <= boxes[..., 2:] + 1)).all(-1)
    objects, points = np.nonzero(belongs)
    keypoints = np.zeros((len(rows), *given.shape[1:]))
    keypoints[objects, slots[points]] = np.column_stack([places, given[owners, slots, 2]])[points]
    return keypoints
