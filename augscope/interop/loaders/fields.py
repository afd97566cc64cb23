"""The values of a loader's item or batch with their keys, however they are nested, and what each key means."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Mapping
from typing import Any

from PIL import Image

from augscope.interop.loaders.targets import annotation_fields

LEAST_SIDE = 8
"""Of an image or a mask."""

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
"""What a key holds, by the first pattern that it matches."""


def role_of(key: str, axes: int) -> str | None:
    """Tell which kind of label a value with so many axes is: "target" or "unknown" where only its shape can say."""
    if not key or (axes < 2 and _CLASS_KEY.search(key) and "weight" not in key):
        return "target"
    return next((role for role, words in _ROLES.items() if re.search(words, key)), "unknown")


def fields_of(item: Any) -> list[tuple[str, Any]]:
    """Return the values with their keys: first those that speak of an image, and last those that speak of a label."""

    def rank(field: tuple[str, Any]) -> tuple[int, bool]:
        key = field[0]
        if key in _IMAGE_KEYS:
            return _IMAGE_KEYS.index(key), False
        return len(_IMAGE_KEYS), bool(key) and role_of(key, 2) != "unknown"

    return sorted(_fields(item), key=rank)


def plain(value: Any) -> Any:
    """Turn records into dictionaries, and DETR's padded images into their tensor."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dict(vars(value))
    if hasattr(value, "_asdict"):
        return value._asdict()
    return value if hasattr(value, "shape") else getattr(value, "tensors", value)


def shape_of(value: Any) -> tuple[int, ...]:
    """Return the shape of an array, a tensor or a PIL image. Anything else has none."""
    if isinstance(value, Image.Image):
        return value.height, value.width, len(value.getbands())
    return tuple(getattr(value, "shape", ()))


def is_picture(value: Any) -> bool:
    """Tell whether a value is large enough to be an image or a mask."""
    return sum(side >= LEAST_SIDE for side in shape_of(value)) >= 2


def _fields(item: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the values of an item with their keys, in lower case. Those of a tuple have none."""
    item = plain(item)
    if isinstance(item, Mapping):
        for name, value in item.items():
            yield from _within(str(name).lower(), value)
    elif isinstance(item, list | tuple):
        for value in item:
            yield from _within(key, value)
    else:
        yield key, item


def _within(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    value = plain(value)
    if (annotations := annotation_fields(value)) is not None:
        yield from annotations.items()
    elif isinstance(value, Mapping) and not key.endswith("meta_dict"):
        yield from _fields(value)
    elif is_mixed_target(value):
        yield from _fields(value, key)
    else:
        yield key, value


def is_mixed_target(value: Any) -> bool:
    """Tell the ``(classes, other_classes, share)`` of MixUp from a list of three things of one kind."""
    if not isinstance(value, list | tuple) or len(value) != 3 or shape_of(value[0]) != shape_of(value[1]):
        return False
    kinds = ["float" in str(getattr(each, "dtype", type(each))) for each in value]
    return hasattr(value[0], "shape") and kinds == [False, False, True]


def described(value: Any) -> str:
    """Say what an item or a batch is made of, for an error."""
    if isinstance(value, Mapping):
        return f"a dict of {', '.join(map(str, list(value)[:12]))}"
    if isinstance(value, list | tuple):
        return f"({', '.join(type(each).__name__ for each in value[:12])})"
    return type(value).__name__
