"""A ``Compose`` of Albumentations or AlbumentationsX, given boxes and keypoints in the formats that it declares."""

from __future__ import annotations

import hashlib
import math
import random
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import LibraryAdapter, arguments_of, hidden_outside, mask_or_blank, nested
from augscope.interop.pipelines.object_masks import corners_of, object_planes
from augscope.interop.pipelines.returned import Returned, as_array, turned_corners
from augscope.interop.user_code import CodeError, Reference, blamed, printing_aside

_TAKE_IMAGES = ("FDA", "HistogramMatching", "PixelDistributionAdaptation")
"""Transforms that are given other images to take their colours from."""

_SAVED = re.compile(rb"""__version__["']?\s*:.*__class_fullname__""", re.DOTALL)
_SAVED_SUFFIXES = {".json": "json", ".yaml": "yaml", ".yml": "yaml"}


class SavedCompose(Reference):
    """Names a file that ``A.save`` wrote."""

    @classmethod
    def at(cls, path: Path) -> SavedCompose | None:
        """Return None for any other file."""
        if path.suffix.lower() not in _SAVED_SUFFIXES or not path.is_file():
            return None
        with path.open("rb") as file:
            return cls(path.resolve(), "") if _SAVED.search(file.read(4096)) else None

    def __str__(self) -> str:
        return self.path.name

    def load(self) -> Any:
        try:
            library = import_module("albumentations")
        except ImportError:
            raise CodeError(f"{self.path} is a pipeline of Albumentations, which is not installed") from None
        with blamed(self.path), printing_aside():
            return library.load(self.path, data_format=_SAVED_SUFFIXES[self.path.suffix.lower()])

    @property
    def is_loaded(self) -> bool:
        return True

    def digest(self) -> str:
        return hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]


def compose_options(compose: Any) -> dict[str, Any]:
    """Return every argument of a ``Compose`` but its transforms."""
    if hasattr(compose, "_get_reconstruction_kwargs"):  # AlbumentationsX keeps some of them in another form.
        return dict(compose._get_reconstruction_kwargs())
    names = list(arguments_of(import_module("albumentations").Compose))[1:]
    options = {name: getattr(compose, name) for name in names if hasattr(compose, name)}
    for name, target in (("bbox_params", "bboxes"), ("keypoint_params", "keypoints")):
        options[name] = getattr(compose.processors.get(target), "params", None)
    return options


def _declared(params: Any) -> dict[str, Any]:
    """Return what ``BboxParams`` or ``KeypointParams`` say, under the same names in both libraries."""
    if params is None:
        return {}
    said = dict(params if isinstance(params, Mapping) else vars(params))
    return said | {"format": said.get("coord_format") or said["format"], "fields": said.get("label_fields") or ()}


class Albumentations(LibraryAdapter):
    """Each box and keypoint carries its number in an extra column, which the library moves along with it."""

    package = "albumentations"
    prefix = "A."
    chaining_alters = True

    def __init__(self, code: Any) -> None:
        compose = import_module(self.package).Compose
        if not isinstance(code, compose):  # Nobody has asked for this Compose, so it must report to nobody.
            code = compose([code], **({"telemetry": False} if "telemetry" in arguments_of(compose) else {}))
        super().__init__(code)
        self._options = compose_options(code)
        self._boxes = _declared(self._options["bbox_params"])
        self._points = _declared(self._options["keypoint_params"])
        self._bound = self._options.get("instance_binding") or ()
        self._is_turned = self._boxes.get("bbox_type") == "obb"
        takes = set() if "mask" in self._bound else {"mask"}
        if self._boxes:
            takes |= {"corners" if self._is_turned else "boxes", "labels"}
        if self._points:
            takes.add("keypoints")
        if {"mask", "masks"} & set(self._bound):
            takes.add("masks")
        self.takes = frozenset(takes)
        self._is_plain = type(code).__module__.startswith(self.package)
        self.transforms = list(code.transforms) if self._is_plain else [code]
        self._mosaics = [each for each in nested(code) if type(each).__name__ == "Mosaic"]
        self._borrowers = [each for each in nested(code) if type(each).__name__ in _TAKE_IMAGES]
        self._needs_mask = any("mask" in getattr(each, "targets_as_params", ()) for each in nested(code))
        self._is_seeded_by_call = "invocation_seed" in arguments_of(code.__call__)
        self.partners = max([int(bool(self._borrowers)), *(math.prod(each.grid_yx) - 1 for each in self._mosaics)])

    def chained(self, transforms: Sequence[Any]) -> Any:
        running = [each for each in transforms if each is not None]
        if running and not self._is_plain:
            return running[0]
        kind = type(self.code) if self._is_plain else import_module(self.package).Compose
        options = {name: value for name, value in self._options.items() if name in arguments_of(kind)}
        with warnings.catch_warnings(action="ignore"):
            return kind(running, **options)

    def call(self, chain: Any, sample: Sample, partners: Sequence[Sample]) -> Returned:
        samples = [sample, *partners]
        objects = Boxes.joined([each.boxes for each in samples])
        firsts = np.cumsum([0, *(len(each.boxes) for each in samples)])
        slots = 0 if objects.keypoints is None else objects.keypoints.shape[1]
        has_mask = sample.mask is not None or self._needs_mask
        given, *others = (self._inputs(*each, slots, has_mask) for each in zip(samples, firsts, strict=False))
        if self._bound:
            given = self._as_instances(given, sample)
        given |= {each.metadata_key: others for each in self._mosaics}
        given |= {each.metadata_key: [other["image"] for other in others] for each in self._borrowers}
        if self._is_seeded_by_call:
            given["invocation_seed"] = random.getrandbits(63)
        result = chain(**given)
        if self._bound:
            result = self._from_instances(result)
        image_key, mask_key = _keys(sample)
        returned = Returned.of(sample, result[image_key], result.get(mask_key), masks=result.get("masks"))
        if self._boxes:
            returned = self._with_boxes(returned, result, objects)
        if self._points and objects.keypoints is not None:
            returned = self._with_keypoints(returned, result, objects.keypoints)
        if returned.rows is None:
            return returned
        return replace(returned, rows=np.where(returned.rows < len(sample.boxes), returned.rows, -1))

    def _inputs(self, sample: Sample, first: int, slots: int, has_mask: bool) -> dict[str, Any]:
        """Return the keywords for one sample, whose objects are numbered from `first`."""
        image_key, mask_key = _keys(sample)
        boxes, given = sample.boxes, {image_key: np.array(sample.image, order="C")}
        if has_mask and "mask" in self.takes:
            mask = mask_or_blank(sample)
            given[mask_key] = mask.astype(np.int32) if mask.dtype.itemsize > 4 else mask
        if self._boxes:
            upright = _turned_boxes(boxes) if self._is_turned else boxes.xyxy
            written = _written(upright[:, :4], self._boxes["format"], sample.size)
            numbers = first + np.arange(len(boxes))
            given["bboxes"] = np.column_stack([written, upright[:, 4:], numbers]).astype(np.float32)
            given |= {name: boxes.labels.copy() for name in self._boxes["fields"]}
        if self._points:
            points = np.zeros((0, 0, 3)) if boxes.keypoints is None else hidden_outside(boxes.keypoints, sample.size)
            # A mapping of labels exchanges whole rows, so it needs both of each pair.
            rows, places = np.nonzero((points[..., 2] > 0) | bool(self._points.get("label_mapping")))
            table: NDArray[Any] = np.zeros((len(rows), len(self._points["format"]) + 1), np.float32)
            table[:, self._xy] = points[rows, places, :2].clip(0, sample.bounds[2:] - 1e-3)
            table[:, -1] = (first + rows) * slots + places
            given["keypoints"] = table
            given |= {name: self._point_labels(name, sample, rows, places) for name in self._points["fields"]}
        return given

    def _point_labels(self, field: str, sample: Sample, rows: NDArray[Any], places: NDArray[Any]) -> Any:
        """Label keypoints by their numbers, or by their names where the Compose's mapping speaks of names."""
        mappings = (each.get(field, {}) for each in (self._points.get("label_mapping") or {}).values())
        if not any(isinstance(label, str) for mapping in mappings for label in mapping):
            return places
        names = [getattr(sample.skeletons.get(label), "names", ()) for label in sample.boxes.labels[rows].tolist()]
        return [own[place] if place < len(own) else str(place) for own, place in zip(names, places, strict=True)]

    def _as_instances(self, given: dict[str, Any], sample: Sample) -> dict[str, Any]:
        """Regroup the labels by object, as ``instance_binding`` asks."""
        instances: list[dict[str, Any]] = [{} for _ in range(len(sample.boxes))]
        if "masks" in self.takes:
            for instance, plane in zip(instances, object_planes(sample.boxes, sample.size), strict=True):
                instance["mask"] = plane.astype(np.uint8)
        if "bboxes" in self._bound:
            table, fields = given.pop("bboxes"), {name: given.pop(name) for name in self._boxes["fields"]}
            for row, instance in enumerate(instances):
                instance.update(bbox=table[row], bbox_labels={name: each[row] for name, each in fields.items()})
        if "keypoints" in self._bound:
            table, fields = given.pop("keypoints"), {name: given.pop(name) for name in self._points["fields"]}
            slots = 1 if sample.boxes.keypoints is None else sample.boxes.keypoints.shape[1]
            for row, instance in enumerate(instances):
                own = table[:, -1] // slots == row
                labels = {name: np.asarray(each)[own].tolist() for name, each in fields.items()}
                instance.update(keypoints=table[own], keypoint_labels=labels)
        return given | {"instances": instances}

    def _from_instances(self, result: dict[str, Any]) -> dict[str, Any]:
        instances = result["instances"]
        if "masks" in self.takes:
            result["masks"] = [each["mask"] for each in instances]
        if "bboxes" in self._bound:
            result["bboxes"] = [each["bbox"] for each in instances]
            result |= {name: [each["bbox_labels"][name] for each in instances] for name in self._boxes["fields"]}
        if "keypoints" in self._bound:
            result["keypoints"] = [point for each in instances for point in each["keypoints"]]
        return result

    def _with_boxes(self, returned: Returned, result: Mapping[str, Any], objects: Boxes) -> Returned:
        table = as_array(result["bboxes"]).astype(np.float64).reshape(-1, 6 if self._is_turned else 5)
        rows, fields = table[:, -1].astype(np.int64), self._boxes["fields"]
        labels = as_array(result[fields[0]]).reshape(-1) if fields else objects.labels[rows]
        boxes = _read(table[:, :4], self._boxes["format"], returned.image.shape[-3:-1])
        if not self._is_turned:
            return replace(returned, boxes=boxes, labels=labels, rows=rows)
        centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        return replace(
            returned, corners=turned_corners(centres, sides, np.radians(table[:, 4])), labels=labels, rows=rows
        )

    def _with_keypoints(self, returned: Returned, result: Mapping[str, Any], given: NDArray[np.float64]) -> Returned:
        table = as_array(result["keypoints"]).astype(np.float64)
        table = table if table.size else np.zeros((0, 3))
        numbers = table[:, -1].astype(np.int64)
        seen = given.reshape(-1, 3)[numbers, 2]
        if self._points.get("label_mapping"):  # The rows have changed places, and a row's place says what it is.
            numbers = _numbers_by_place(numbers, given.shape[1])
        moved = _regrouped(np.column_stack([table[:, self._xy], seen]), numbers, given.shape, returned)
        return replace(returned, keypoints=hidden_outside(moved, returned.image.shape[-3:-1]))

    @property
    def _xy(self) -> list[int]:
        return [self._points["format"].index(axis) for axis in "xy"]


def _keys(sample: Sample) -> tuple[str, str]:
    return ("image", "mask") if sample.kind == "image" else ("volume", "mask3d")


def _turned_boxes(boxes: Boxes) -> NDArray[np.float64]:
    """Return each rotated box as it lay before it was turned, and its angle in degrees."""
    table = np.zeros((len(boxes), 5))
    for row, corners in enumerate(corners_of(boxes)):
        (x, y), (width, height), degrees = cv2.minAreaRect(corners.astype(np.float32))
        table[row] = x - width / 2, y - height / 2, x + width / 2, y + height / 2, degrees
    return table


def _written(xyxy: NDArray[np.float64], form: str, size: Sequence[int]) -> NDArray[np.float64]:
    start, end, scale = xyxy[:, :2], xyxy[:, 2:], np.tile(size[::-1], 2)
    if form == "coco":
        return np.hstack([start, end - start])
    if form in ("yolo", "cxcywh"):
        return np.hstack([(start + end) / 2, end - start]) / (scale if form == "yolo" else 1)
    return xyxy / scale if form == "albumentations" else xyxy


def _read(boxes: NDArray[np.float64], form: str, size: Sequence[int]) -> NDArray[np.float64]:
    boxes = boxes * np.tile(size[::-1], 2) if form in ("yolo", "albumentations") else boxes
    first, second = boxes[:, :2], boxes[:, 2:]
    if form == "coco":
        return np.hstack([first, first + second])
    return np.hstack([first - second / 2, first + second / 2]) if form in ("yolo", "cxcywh") else boxes


def _numbers_by_place(numbers: NDArray[np.int64], slots: int) -> NDArray[np.int64]:
    """Number the keypoints of each object that still has all of them in the order in which they stand."""
    numbers = numbers.copy()
    for owner in np.unique(numbers // slots).tolist():
        own = numbers // slots == owner
        if np.count_nonzero(own) == slots:
            numbers[own] = owner * slots + np.arange(slots)
    return numbers


def _regrouped(
    points: NDArray[np.float64], numbers: NDArray[np.int64], shape: Sequence[int], returned: Returned
) -> NDArray[np.float64]:
    """Put the flat list of keypoints that are left back with their objects."""
    rows = np.arange(shape[0]) if returned.rows is None else returned.rows
    owners, slots = np.divmod(numbers, max(shape[1], 1))
    belongs = rows[:, None] == owners
    if returned.boxes is not None and (len(set(numbers)) < len(numbers) or len(set(rows)) < len(rows)):
        # A reflected border has made copies, and each copy of a box gets the points within it.
        boxes, places = returned.boxes[:, None], points[:, :2]
        belongs &= ((places >= boxes[..., :2] - 1) & (places <= boxes[..., 2:] + 1)).all(-1)
    objects, found = np.nonzero(belongs)
    keypoints = np.zeros((len(rows), *shape[1:]))
    keypoints[objects, slots[found]] = points[found]
    return keypoints
