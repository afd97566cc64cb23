"""The numbers of a loader's item as boxes, keypoints and classes."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.interop.pipelines.returned import turned_corners

BOX_LAYOUTS = ("xyxy", "xywh", "cxcywh", "xyxyn", "cxcywhn")
"""How four numbers can describe a box. Those that end in n are fractions of the image."""

BY_VALUES = "by values"
"""In place of a layout: take boxes of fractions as YOLO's, and all others as corners."""

_CLASS_KEYS = ("category_id", "label", "bbox_label", "class_id", "category", "class")
_DECLARED = {"XYXY": "xyxy", "XYWH": "xywh", "CXCYWH": "cxcywh", "ultralytics": "cxcywhn"}


def annotation_fields(value: Any) -> dict[str, Any] | None:
    """Return the objects of a list of COCO annotations, or of a parsed VOC file, as columns of boxes and classes."""
    if isinstance(value, Mapping) and isinstance(value.get("annotation"), Mapping):
        objects = value["annotation"].get("object", [])
        corners = [[float(each["bndbox"][end]) for end in ("xmin", "ymin", "xmax", "ymax")] for each in objects]
        return {"boxes": corners, "labels": [zlib.crc32(each["name"].encode()) for each in objects]}
    if not isinstance(value, list) or not value or not isinstance(value[0], Mapping) or "bbox" not in value[0]:
        return None
    fields: dict[str, Any] = {"boxes": [[float(number) for number in each["bbox"]] for each in value]}
    if int(value[0].get("bbox_mode", 1)) == 1:  # Detectron2 has 0 for corners.
        fields["format"] = "XYWH"
    if key := next((key for key in _CLASS_KEYS if not isinstance(value[0].get(key, ""), str)), None):
        fields["labels"] = [int(each[key]) for each in value]
    if all(len(each.get("keypoints", ())) for each in value):
        fields["keypoints"] = [each["keypoints"] for each in value]
    return fields


def object_labels(found: Mapping[str, Any], size: Sequence[int], layout: str | None) -> dict[str, Any]:
    """Return boxes, corners and keypoints in pixels, with their classes, as keywords for `Returned.read`."""
    scale, labels = np.array(size[::-1], np.float64), {}
    if layout in (None, BY_VALUES):
        layout = _DECLARED.get(found.get("format") or "", layout)
    if "boxes" in found:
        labels = _from_table(found["boxes"].astype(np.float64), scale, layout, found.get("format"))
    if "corners" in found:
        labels["corners"] = _in_pixels(found["corners"].reshape(-1, 4, 2), scale)
    if "keypoints" in found:
        count = len(labels["boxes"]) if "boxes" in labels else None
        labels["keypoints"] = _keypoints(found["keypoints"].astype(np.float64), count, scale)
    if ("masks" in found or labels.keys() & {"boxes", "corners"}) and "labels" not in labels:
        count = len(labels.get("boxes", labels.get("corners", found.get("masks", ()))))
        columns = [each for each in found["targets"] if each.ndim == 1 or each.shape[1:] == (1,)]
        columns += [each.argmax(1) for each in found["targets"] if each.ndim == 2 and each.shape[1] > 1]
        fitting = [each for each in columns if len(each) == count]
        labels["labels"] = next(iter(fitting or columns), None)
    return _without_padding({name: each for name, each in labels.items() if each is not None})


def _from_table(
    table: NDArray[np.float64], scale: NDArray[np.float64], layout: str | None, declared: str | None
) -> dict[str, Any]:
    """Read rows of four numbers, with perhaps a class before or after them, or an angle."""
    table = table.reshape(-1, table.shape[-1] if table.size else 4)
    if table.shape[1] == 8:
        return {"corners": _in_pixels(table.reshape(-1, 4, 2), scale)}
    if table.shape[1] == 5 and declared in ("ultralytics", "CXCYWHR"):
        sides = table[:, :4] * (np.tile(scale, 2) if declared == "ultralytics" else 1)
        radians = table[:, 4] if declared == "ultralytics" else -np.radians(table[:, 4])
        return {"corners": turned_corners(sides[:, :2], sides[:, 2:], radians)}
    if table.shape[1] not in (4, 5, 6):
        raise ValueError(f"the boxes came back with shape {table.shape}; expected (N, 4), or (N, 5) with their classes")
    labels = {}
    if table.shape[1] == 6:  # YOLOv5 leaves room in front for the image's number; others end with a flag or a weight.
        is_numbered = not table[:, 0].any() and (table[:, 4:] > 0).all() and _is_whole(table[:, 1])
        table = table[:, 1:] if is_numbered else table[:, :5]
    if table.shape[1] == 5:
        if not _is_whole(table[:, 0]) and not _is_whole(table[:, -1]):  # An angle, whose sense nothing tells.
            return {}
        is_first = _class_is_first(table, layout)
        labels["labels"] = table[:, 0 if is_first else -1]
        table = table[:, 1:] if is_first else table[:, :4]
    if layout == BY_VALUES:
        layout = "cxcywhn" if table.max(initial=0) <= 1.001 else "xyxy"
    layout = layout or "xyxy"
    boxes = _as_corners(table, layout.removesuffix("n"))
    return labels | {"boxes": boxes * np.tile(scale, 2) if layout.endswith("n") else boxes}


def _is_whole(column: NDArray[np.float64]) -> bool:
    return bool((column % 1 == 0).all())


def _class_is_first(table: NDArray[np.float64], layout: str | None) -> bool:
    """A class is a whole number. Where both ends are, it is the smaller, or the one that leaves proper corners."""
    first, last = _is_whole(table[:, 0]), _is_whole(table[:, -1])
    if first != last:
        return first
    proper = [bool((table[:, at + 2 : at + 4] >= table[:, at : at + 2]).all()) for at in (1, 0)]
    if layout in (None, "xyxy", BY_VALUES) and proper[0] != proper[1]:
        return proper[0]
    return bool(table[:, 0].sum() < table[:, -1].sum()) or table[:, 1:].max(initial=0) <= 1


def _as_corners(boxes: NDArray[np.float64], layout: str) -> NDArray[np.float64]:
    start, sides = boxes[:, :2], boxes[:, 2:]
    if layout == "xywh":
        return np.hstack([start, start + sides])
    return np.hstack([start - sides / 2, start + sides / 2]) if layout == "cxcywh" else boxes


def _in_pixels(points: NDArray[Any], scale: NDArray[np.float64]) -> NDArray[np.float64]:
    return points * (scale if np.abs(points).max(initial=0) <= 2 else 1.0)


def _keypoints(
    points: NDArray[np.float64], count: int | None, scale: NDArray[np.float64]
) -> NDArray[np.float64] | None:
    """Shape keypoints as (N, K, 3). Those without a visibility are unlabelled where they are 0 or negative."""
    if not points.size:
        return np.zeros((0, 0, 3))
    if points.shape[-1] not in (2, 3):
        points = points.reshape(*points.shape[:-1], -1, 3 if points.shape[-1] % 3 == 0 else 2)
    if points.ndim == 2:
        points = points.reshape(count if count and len(points) % count == 0 else 1, -1, points.shape[-1])
    if points.ndim != 3:
        return None
    seen = points[..., 2] if points.shape[-1] == 3 else 2.0 * (points > 0).all(-1)
    places = np.where(np.expand_dims(seen, -1) > 0, points[..., :2], 0)
    return np.dstack([_in_pixels(places, scale), np.asarray(seen)])


def _without_padding(labels: dict[str, Any]) -> dict[str, Any]:
    """Take out the rows at the end that only fill a batch's lists to one length."""
    boxes = labels.get("boxes")
    if boxes is None or not len(boxes) or any(len(each) != len(boxes) for each in labels.values()):
        return labels
    is_filler = (boxes <= 0).all(1) & (boxes[:, 2:] <= boxes[:, :2]).all(1)
    count = len(boxes) - int(np.cumprod(is_filler[::-1]).sum())
    return {name: each[:count] for name, each in labels.items()}


def class_weights(found: Mapping[str, Any]) -> dict[int, float] | None:
    """Read a class, a soft or multi-hot target, or MixUp's two classes with the share of the first."""
    targets = [each.reshape(-1).astype(np.float64) for each in found["targets"] if each.size]
    if not targets or found["targets"][0].squeeze().ndim > 1:
        return None
    first = targets[0]
    if len(first) > 1:
        if first.min() < 0 or first.max() > 1:
            return None
        if len(first) > 2 and first.min() < first.max():  # Smoothing has given every class the same floor.
            first = (first - first.min()) / (1 - len(first) * first.min() if first.sum() < 1.01 else 1)
        return {label: float(first[label]) for label in np.flatnonzero(first > 1e-3).tolist()}
    numbers = [float(each[0]) for each in targets if len(each) == 1]
    shares = [found["share"]] if "share" in found else [each for each in found["targets"][1:] if each.dtype.kind == "f"]
    if numbers[0] % 1:
        return None
    if not shares or shares[0].size != 1 or not 0 <= (share := float(shares[0].item())) <= 1:
        return {int(numbers[0]): 1.0}
    others = [each for each in found["targets"][1:] if each is not shares[0] and each.size == 1]
    if not others:
        return {int(numbers[0]): 1.0}
    weights = {int(numbers[0]): share}
    other = int(others[0].item())
    return weights | {other: weights.get(other, 0) + 1 - share}
