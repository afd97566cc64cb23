"""Taking a loader's batch apart into its items, however it is collated."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from augscope.interop.loaders.fields import described, fields_of, is_mixed_target, is_picture, plain, role_of, shape_of
from augscope.interop.pipelines.returned import as_array


def unbatched(batch: Any, is_batched: bool) -> list[Any]:
    """Return a batch's items. An item that is a list of patches, as MONAI makes, gives each of them."""
    batch = _with_one_view(plain(batch), is_batched)
    if isinstance(batch, list | tuple) and batch and _is_whole_item(plain(batch[0])):
        return [item for each in batch for item in unbatched(each, False)]
    if not is_batched:
        return [batch]
    images = next((value for _, value in fields_of(batch) if _holds_images(value)), None)
    if images is None:
        raise ValueError(f"found no images in a batch, which is {described(batch)}")
    return [_taken(batch, number, len(images)) for number in range(len(images))]


def _with_one_view(batch: Any, is_batched: bool) -> Any:
    """Keep the first of the views of each image that contrastive learning returns as ``([one, other], class)``."""
    if not (isinstance(batch, list | tuple) and len(batch) > 1 and isinstance(batch[0], list | tuple)):
        return batch
    views, axes = batch[0], 4 if is_batched else 3
    are_images = all(len(shape := shape_of(each)) == axes and shape[-3] in (1, 3) for each in views)
    if not (_holds_images(views) and are_images and shape_of(batch[1]) == shape_of(views[0])[:-3]):
        return batch
    return batch if isinstance(batch[1], list | tuple | Mapping) else [views[0], *batch[1:]]


def _holds_images(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(
            is_picture(each) and len(shape_of(each)) == len(shape_of(value[0])) for each in value
        )
    return len(shape_of(value)) >= 3 and len(value) > 0 and is_picture(value[0])


def _is_whole_item(value: Any) -> bool:
    """Tell an item, with which a list of items begins, from the images with which a batch of columns does."""
    if isinstance(value, Mapping):
        return any(map(is_picture, value.values()))
    if not isinstance(value, list | tuple) or not value:
        return False
    if not _holds_images(value):
        return is_picture(value[0]) or _is_whole_item(value[0])
    return len({str(getattr(each, "dtype", "")) for each in value}) > 1


def _taken(value: Any, number: int, count: int) -> Any:
    """Return the part of a batch's value that belongs to one of its `count` items."""
    value = plain(value)
    if isinstance(value, Mapping):
        if "batch_idx" not in value:
            return {key: _column(each, number, count) for key, each in value.items()}
        own = np.flatnonzero(as_array(value["batch_idx"]).reshape(-1) == number).tolist()
        rows = [key for key, each in value.items() if _has_row_for_each_object(key, each, len(value["batch_idx"]))]
        return {key: each[own] if key in rows else _column(each, number, count) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return tuple(_column(each, number, count) for each in value)
    return value[number]


def _has_row_for_each_object(key: str, value: Any, objects: int) -> bool:
    """Tell which values of a batch its ``batch_idx`` shares out. One plane of masks may number an image's objects."""
    if shape_of(value)[:1] != (objects,):
        return False
    role = role_of(key, len(shape_of(value)))
    if role == "masks":
        return not objects or bool(value.max() <= 1)
    return key == "batch_idx" or (role in ("boxes", "corners", "keypoints", "target") and not _holds_images(value))


def _column(value: Any, number: int, count: int) -> Any:
    value = plain(value)
    if isinstance(value, Mapping) or is_mixed_target(value):
        return _taken(value, number, count)
    shape = shape_of(value)
    if len(shape) == 2 and shape[1] == 6:  # YOLOv5 leads each row of a class and a box with its image's number.
        table = as_array(value)
        is_numbered = np.isin(table[:, 0], range(count)).all() and (table[:, 1] % 1 == 0).all()
        if is_numbered and (table[:, 4:] > 0).all():
            return table[table[:, 0] == number, 1:]
    has_rows = isinstance(value, list | tuple) or bool(shape)
    return value[number] if has_rows and len(value) == count else value
