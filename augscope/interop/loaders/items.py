"""Reading a loader's batches and items, whatever their keys and their layout."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augscope.interop.loaders.targets import BOX_LAYOUTS as BOX_LAYOUTS
from augscope.interop.loaders.targets import annotation_fields, class_weights, object_labels
from augscope.interop.pipelines.returned import Returned, as_array

_MOST_CHANNELS, _LEAST_SIDE = 16, 8
_IMAGE_KEYS = ("image", "img", "pixel_values", "images", "imgs", "input", "inputs", "x", "data", "picture", "vol")
_CLASS_KEY = re.compile(r"(^|^(gt|b?box(es)?|obj|object)_)(label|cls|class|categor|cat_)")
_ROLES = {
    None: r"pixel_mask|attention|pad|valid|ignore|weight|orig|size|shape|sem_masks|(^|_)(image|img)_?id|^id$|index|idx",
    "corners": r"corner|quad|obb|rbox|rotated|polygon|^polys?$",
    "boxes": r"box|^rects?$",
    "keypoints": r"keypoint|kpt|^kps?$|landmark|joint|^points$|^pts$",
    "masks": r"^(gt_|instance_)?masks$|mask_labels",
    "mask": r"mask|msk|seg|^sem",
    "share": r"^lam",
    "target": r"label|lbl|cls|class|categor|target|^ann|truth|(^|_)(gts?|ys?|lab|cats?|objects)($|_)",
}
"""What a key holds, by the first pattern that it matches. A target is then told by its shape.

So is a value under any other key, in an item that has no label under a known one.
"""


def unbatched(batch: Any, is_batched: bool) -> list[Any]:
    """Return a batch's items. An item that is a list of patches, as MONAI makes, gives each of them."""
    batch = _plain(batch)
    if isinstance(batch, list | tuple) and batch and _is_whole_item(_plain(batch[0])):
        return [item for each in batch for item in unbatched(each, False)]
    if not is_batched:
        return [batch]
    images = next((value for _, value in _by_preference(batch) if _holds_images(value)), None)
    if images is None:
        raise ValueError(f"found no images in a batch, which is {_described(batch)}")
    return [_taken(batch, number, len(images)) for number in range(len(images))]


def _plain(value: Any) -> Any:
    """Turn records into dictionaries, and DETR's padded images into their tensor."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dict(vars(value))
    if hasattr(value, "_asdict"):
        return value._asdict()
    return value if hasattr(value, "shape") else getattr(value, "tensors", value)


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, Image.Image):
        return value.height, value.width, len(value.getbands())
    return tuple(getattr(value, "shape", ()))


def _is_picture(value: Any) -> bool:
    return sum(side >= _LEAST_SIDE for side in _shape(value)) >= 2


def _holds_images(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(_is_picture(each) and len(_shape(each)) == len(_shape(value[0])) for each in value)
    return len(_shape(value)) >= 3 and len(value) > 0 and _is_picture(value[0])


def _is_whole_item(value: Any) -> bool:
    """Tell an item, with which a list of items begins, from the images with which a batch of columns does."""
    if isinstance(value, Mapping):
        return any(map(_is_picture, value.values()))
    if not isinstance(value, list | tuple) or not value:
        return False
    if not _holds_images(value):
        return _is_picture(value[0]) or _is_whole_item(value[0])
    return len({str(getattr(each, "dtype", "")) for each in value}) > 1


def _by_preference(item: Any) -> list[tuple[str, Any]]:
    """Return the fields, first those whose keys speak of an image."""
    fields = list(_fields(item))
    return sorted(fields, key=lambda field: _IMAGE_KEYS.index(field[0]) if field[0] in _IMAGE_KEYS else 99)


def _fields(item: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of an item with their keys, in lower case. Those of a tuple have none."""
    item = _plain(item)
    if isinstance(item, Mapping):
        for name, value in item.items():
            yield from _within(str(name).lower(), value)
    elif isinstance(item, list | tuple):
        for value in item:
            yield from _within(key, value)
    else:
        yield key, item


def _within(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = _plain(value)
    if (annotations := annotation_fields(value)) is not None:
        yield from annotations.items()
    elif isinstance(value, Mapping) and not key.endswith("meta_dict"):
        yield from _fields(value)
    elif _is_mixed_target(value):
        yield from _fields(value, key)
    else:
        yield key, value


def _is_mixed_target(value: Any) -> bool:
    """Tell the ``(classes, other_classes, share)`` of MixUp from a list of three things of one kind."""
    if not isinstance(value, list | tuple) or len(value) != 3 or _shape(value[0]) != _shape(value[1]):
        return False
    kinds = ["float" in str(getattr(each, "dtype", type(each))) for each in value]
    return hasattr(value[0], "shape") and kinds == [False, False, True]


def _taken(value: Any, number: int, count: int) -> Any:
    """Return the part of a batch's value that belongs to one of its `count` items."""
    value = _plain(value)
    if isinstance(value, Mapping):
        if "batch_idx" not in value:
            return {key: _column(each, number, count) for key, each in value.items()}
        own = np.flatnonzero(as_array(value["batch_idx"]).reshape(-1) == number).tolist()
        rows = {"cls", "bboxes", "keypoints", "batch_idx"}
        if "masks" in value and len(value["masks"]) == len(value["batch_idx"]) and value["masks"].max() <= 1:
            rows.add("masks")
        return {key: each[own] if key in rows else _column(each, number, count) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return tuple(_column(each, number, count) for each in value)
    return value[number]


def _column(value: Any, number: int, count: int) -> Any:
    value = _plain(value)
    if isinstance(value, Mapping) or _is_mixed_target(value):
        return _taken(value, number, count)
    shape = _shape(value)
    if len(shape) == 2 and shape[1] == 6:  # YOLOv5 leads each row of a class and a box with its image's number.
        table = as_array(value)
        is_numbered = np.isin(table[:, 0], range(count)).all() and (table[:, 1] % 1 == 0).all()
        if is_numbered and (table[:, 4:] > 0).all():
            return table[table[:, 0] == number, 1:]
    has_rows = isinstance(value, list | tuple) or bool(shape)
    return value[number] if has_rows and len(value) == count else value


def read_item(item: Any, layout: str | None) -> Returned:
    """Return a copy of an item's image and labels. `layout` says how boxes are written, where they do not say it."""
    fields = _by_preference(item)
    place = next((at for at, (_, value) in enumerate(fields) if _is_picture(value)), None)
    if place is None:
        raise ValueError(f"found no image in an item, which is {_described(item)}")
    pixels = np.array(as_array(fields.pop(place)[1]))
    is_flat = pixels.ndim == 2 or (pixels.ndim == 3 and min(pixels.shape[::2]) <= _MOST_CHANNELS)
    axes = 2 if is_flat else 3
    extents = Returned.read(pixels, None, axes, 3).image.shape[:-1]
    found = _by_role(fields, pixels, extents)
    if "batch_idx" in dict(fields):
        found = _as_ultralytics_means(found)
    labels = object_labels(found, extents[-2:], layout)
    if "masks" in found:
        labels["masks"] = _enlarged(found["masks"], extents)
    mask = _enlarged(found["mask"], extents) if "mask" in found else None
    returned = Returned.read(pixels, mask, axes, 3, **labels)
    return returned if labels else dataclasses.replace(returned, class_weights=class_weights(found))


def _by_role(fields: Sequence[tuple[str, Any]], pixels: NDArray[Any], extents: tuple[int, ...]) -> dict[str, Any]:
    """Sort an item's values by their keys, or else by their shapes. "targets" lists the numbers that are left."""
    found: dict[str, Any] = {"targets": []}
    shapes = [_ROLES[role] for role in ("boxes", "corners", "keypoints", "mask")]
    has_known_shapes = any(re.search(words, key) for key, _ in fields for words in shapes)
    for key, value in fields:
        try:
            array = np.array(as_array(value))
        except (ValueError, TypeError, RuntimeError):  # A path, or a record of something else.
            continue
        role = _role_by_key(key, array)
        if role == "unknown":
            role = "target" if _is_label_by_shape(array, extents) and not has_known_shapes else None
        is_plane = sum(side >= _LEAST_SIDE for side in array.shape) >= len(extents)
        if key.startswith("coco_"):
            found[key] = array
        elif role == "target" and is_plane:
            is_view = array.shape == pixels.shape and array.dtype == pixels.dtype and array.size > np.prod(extents)
            if not (is_view and array.dtype.kind == "f" and (array % 1 != 0).mean() > 0.5):
                found.setdefault("mask", array)
        elif role == "target" and (by_shape := _role_by_shape(array)):
            found.setdefault(by_shape, array)
        elif role == "target":
            found["targets"].append(array)
        elif role == "corners" and array.shape[1:] not in ((4, 2), (8,)):  # An outline, or a box with an angle.
            continue
        elif role and (role not in ("mask", "masks") or is_plane):
            found.setdefault(role, array)
            if role == "boxes":
                found.setdefault("format", getattr(getattr(value, "format", None), "name", None))
    has_objects = any(name in found for name in ("boxes", "corners", "coco_boxes"))
    has_classes = any(each.ndim == 1 for each in found["targets"])
    if "masks" in found and "batch_idx" not in dict(fields):
        if found["masks"].ndim == len(extents) or not (has_objects or has_classes):
            found.setdefault("mask", found.pop("masks"))
    elif "mask" in found and found["mask"].ndim == 3 and len(found["mask"]) == len(found.get("boxes", ())) > 1:
        found["masks"] = found.pop("mask")
    return found


def _role_by_key(key: str, array: NDArray[Any]) -> str | None:
    if not key or (array.ndim < 2 and _CLASS_KEY.search(key) and "weight" not in key):
        return "target"
    return next((role for role, words in _ROLES.items() if re.search(words, key)), "unknown")


def _is_label_by_shape(array: NDArray[Any], extents: tuple[int, ...]) -> bool:
    """Tell whether an array can only be a mask of the image's size, or boxes."""
    is_mask = array.squeeze().shape == extents and not (array % 1).any() and len(np.unique(array)) <= 64
    return is_mask or array.shape[1:] in ((4,), (4, 2))


def _role_by_shape(array: NDArray[Any]) -> str | None:
    if array.shape[1:] == (4, 2):
        return "corners"
    if array.ndim == 2 and array.shape[1] in (4, 5):
        return "boxes"
    return "keypoints" if array.ndim in (2, 3) and array.shape[-1] in (2, 3) else None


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


def _described(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict of {', '.join(map(str, list(value)[:12]))}"
    if isinstance(value, list | tuple):
        return f"({', '.join(type(each).__name__ for each in value[:12])})"
    return type(value).__name__
