"""Reading the image and the labels of a loader's item, whatever their keys and their layout."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.interop.loaders.fields import LEAST_SIDE, described, fields_of, is_picture, role_of, shape_of
from augscope.interop.loaders.targets import class_weights, object_labels
from augscope.interop.pipelines.returned import Returned, as_array

_MOST_CHANNELS = 16
_SHAPES = ("boxes", "corners", "keypoints", "masks", "mask")


def read_item(item: Any, layout: str | None) -> Returned:
    """Return a copy of an item's image and labels. `layout` says how boxes are written, where they do not say it."""
    fields = fields_of(item)
    place = next((at for at, (_, value) in enumerate(fields) if is_picture(value)), None)
    if place is None:
        raise ValueError(f"found no image in an item, which is {described(item)}")
    pixels = np.array(as_array(fields[place][1]))
    fields = fields[place + 1 :] + fields[:place]  # An index may stand before the image, and its class after it.
    is_flat = pixels.ndim == 2 or (pixels.ndim == 3 and min(pixels.shape[::2]) <= _MOST_CHANNELS)
    axes = 2 if is_flat else 3
    pixels = _unpadded(pixels, dict(fields))
    extents = Returned.read(pixels, None, axes, 3).image.shape[:-1]
    found = _by_role(fields, pixels, extents)
    if dict(fields).keys() >= {"batch_idx", "bboxes", "cls"}:
        found = _as_ultralytics_means(found)
    labels = object_labels(found, extents[-2:], layout)
    if "masks" in found:
        labels["masks"] = _enlarged(found["masks"], extents)
    mask = _enlarged(found["mask"], extents) if "mask" in found else None
    returned = Returned.read(pixels, mask, axes, 3, **labels)
    return returned if labels else dataclasses.replace(returned, class_weights=class_weights(found))


def _unpadded(pixels: NDArray[Any], fields: Mapping[str, Any]) -> NDArray[Any]:
    """Cut off what DETR pads a batch with. Its boxes are fractions of the ``size`` that each target states."""
    if "orig_size" not in fields or shape_of(fields.get("size")) != (2,):
        return pixels
    height, width = as_array(fields["size"]).astype(int).tolist()
    return pixels[..., :height, :width] if len(pixels) <= _MOST_CHANNELS else pixels


def _by_role(fields: Sequence[tuple[str, Any]], pixels: NDArray[Any], extents: tuple[int, ...]) -> dict[str, Any]:
    """Sort an item's values by their keys, or else by their shapes. "targets" lists the numbers that are left."""
    found: dict[str, Any] = {"targets": []}
    has_known_shapes = any(role_of(key, 2) in _SHAPES for key, _ in fields)
    for key, value in sorted(fields, key=lambda field: role_of(field[0], 2) == "unknown"):
        if key == "format" and isinstance(value, str):
            found[key] = value
            continue
        try:
            array = np.array(as_array(value))
        except (ValueError, TypeError, RuntimeError):  # A path, or a record of something else.
            continue
        role = role_of(key, array.ndim)
        if role == "unknown":
            role = "target" if not has_known_shapes and _is_label_by_shape(array, extents) else None
        if role == "target":
            role = _role_by_shape(array, pixels, extents)
        if role == "target":
            found["targets"].append(array)
        elif role and _can_be(role, array, extents):
            found.setdefault(role, array)
            if role == "boxes":
                found.setdefault("format", getattr(getattr(value, "format", None), "name", None))
    has_objects = any(name in found for name in ("boxes", "corners"))
    has_classes = any(each.ndim == 1 for each in found["targets"])
    if "masks" in found and "batch_idx" not in dict(fields):
        if found["masks"].ndim == len(extents) or not (has_objects or has_classes):
            found.setdefault("mask", found.pop("masks"))
    elif "mask" in found and found["mask"].ndim == 3 and len(found["mask"]) == len(found.get("boxes", ())) > 1:
        found["masks"] = found.pop("mask")
    return found


def _is_label_by_shape(array: NDArray[Any], extents: tuple[int, ...]) -> bool:
    """Tell whether an array can only be a mask of the image's size, or boxes."""
    is_mask = array.squeeze().shape == extents and not (array % 1).any() and len(np.unique(array)) <= 64
    return is_mask or array.shape[1:] in ((4,), (4, 2))


def _is_plane(array: NDArray[Any], extents: tuple[int, ...]) -> bool:
    return sum(side >= LEAST_SIDE for side in array.shape) >= len(extents)


def _role_by_shape(array: NDArray[Any], pixels: NDArray[Any], extents: tuple[int, ...]) -> str | None:
    """Tell what a target is. Heat maps and a second view of the image are nothing that can be judged."""
    if _is_plane(array, extents) and array.size >= math.prod(extents) / 64:
        is_smooth = array.dtype.kind == "f" and (array % 1 != 0).any()
        is_view = array.shape == pixels.shape and array.size > math.prod(extents)
        is_smaller = array.ndim > len(extents) and len(array) > 1 and max(array.shape) <= max(extents) / 2
        return None if is_smooth and (is_smaller or (is_view and (array % 1 != 0).mean() > 0.5)) else "mask"
    if array.shape[1:] == (4, 2):
        return "corners"
    if array.ndim == 2 and array.shape[1] in (4, 5, 6):
        return "boxes"
    return "keypoints" if array.ndim in (2, 3) and array.shape[-1] in (2, 3) else "target"


def _can_be(role: str, array: NDArray[Any], extents: tuple[int, ...]) -> bool:
    if role == "corners":  # It may be an outline, or a box with an angle.
        return array.shape[1:] in ((4, 2), (8,))
    return role not in ("mask", "masks") or _is_plane(array, extents)


def _as_ultralytics_means(found: dict[str, Any]) -> dict[str, Any]:
    """Its boxes are fractions about their centres, and one plane of masks may number the objects from 1."""
    found = found | {"format": "ultralytics"}
    masks, count = found.get("masks"), len(found.get("boxes", ()))
    if masks is not None and (masks.ndim == 2 or len(masks) == 1):
        found["masks"] = masks.reshape(masks.shape[-2:]) == np.arange(1, count + 1)[:, None, None]
    return found


def _enlarged(planes: NDArray[Any], extents: tuple[int, ...]) -> NDArray[Any]:
    """Bring masks that are kept at a quarter or an eighth of their image's size, to save memory, to that size."""
    factor = extents[-1] // max(planes.shape[-1], 1)
    if len(extents) != 2 or factor not in (4, 8) or tuple(side // factor for side in extents) != planes.shape[-2:]:
        return planes
    flat = planes.reshape(-1, *planes.shape[-2:]).astype(np.uint8 if planes.dtype == np.bool_ else np.float32)
    large = [cv2.resize(plane, extents[::-1], interpolation=cv2.INTER_NEAREST) for plane in flat]
    return np.array(large, planes.dtype).reshape(*planes.shape[:-2], *extents)
