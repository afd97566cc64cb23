"""What the user's code gave back, as arrays in our conventions, before anything checks that its parts agree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.interop.pipelines.normalising import Normalisation

_COLUMNS = ("boxes", "labels", "keypoints", "masks", "corners")


@dataclass(frozen=True, eq=False)
class Returned:
    """One draw of a pipeline, or one item of a loader. A kind of label that it does not have is None.

    Attributes
    ----------
    image : (H, W, C) or (D, H, W, C) array
        With the values that the code gave, normalised or not.
    mask : array, of any size and dtype
    boxes : float64 (N, 4)
    labels : (N,)
    keypoints : float64 (N, K, 3)
    masks : bool (N, H, W)
    corners : float64 (N, 4, 2)
        Only in sound code do these five have the same length.
    rows : int64 (N,) or None
        Which of the given boxes each one is, where the library lets that be followed.
    affine : float64 (4, 4) or None
        Where a volume now lies in the world.
    mask_planes : array with a leading axis, or None
        The mask as it came, where it had a plane for each class or region.
    class_weights : mapping or None
        The classes of the whole image, each with its weight in the target.
    normalisation : Normalisation or None
        What the code is known to apply to the image.
    """

    image: NDArray[Any]
    mask: NDArray[Any] | None = None
    boxes: NDArray[np.float64] | None = None
    labels: NDArray[Any] | None = None
    keypoints: NDArray[np.float64] | None = None
    masks: NDArray[np.bool_] | None = None
    corners: NDArray[np.float64] | None = None
    rows: NDArray[np.int64] | None = None
    affine: NDArray[np.float64] | None = None
    mask_planes: NDArray[Any] | None = None
    class_weights: Mapping[int, float] | None = None
    normalisation: Normalisation | None = None

    @classmethod
    def of(cls, given: Sample, image: Any, mask: Any = None, **labels: Any) -> Returned:
        """Take arrays, lists, tensors or PIL images, channels first or last. What is unusable is a ValueError."""
        mask = None if mask is None or given.mask is None else mask
        return cls.read(image, mask, given.image.ndim - 1, given.image.shape[-1], **labels)

    @classmethod
    def read(cls, image: Any, mask: Any, axes: int, channels: int, **labels: Any) -> Returned:
        """Do what `of` does, for an image of so many `axes` that most likely has so many `channels`."""
        planes = None if mask is None else _mask_planes(as_array(mask), axes)
        image = _channels_last(as_array(image), axes, channels, None if planes is None else planes.shape[1:])
        shaped = {name: _SHAPES.get(name, as_array)(value) for name, value in labels.items() if value is not None}
        if "masks" in shaped and not len(shaped["masks"]):
            shaped["masks"] = np.zeros((0, *image.shape[-3:-1]), np.bool_)
        returned = cls(image, **_without_filler(shaped))
        return returned if planes is None else returned.with_mask_planes(planes)

    @classmethod
    def from_sample(cls, sample: Sample) -> Returned:
        """Describe the result of a recipe in the same way."""
        boxes = sample.boxes
        return cls(sample.image, sample.mask, boxes.xyxy, boxes.labels, boxes.keypoints)

    def with_mask_planes(self, planes: NDArray[Any]) -> Returned:
        """Add a mask that has one plane, equal planes, or a plane for each class, whose place is then its label."""
        if len(planes) == 1 or (planes.max() > 1 and (planes == planes[0]).all()):
            return replace(self, mask=planes[0])
        # A pixel that is in no plane is background. Of regions that lie within one another, the last counts.
        is_set = planes > 0.5
        if np.allclose(planes.sum(0), 1, atol=0.01):
            return replace(self, mask=planes.argmax(0), mask_planes=planes)
        last = len(planes) - is_set[::-1].argmax(0)
        return replace(self, mask=np.where(is_set.any(0), last, 0), mask_planes=planes)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return the labels that have a row for each object."""
        return {name: getattr(self, name) for name in _COLUMNS if getattr(self, name) is not None}


def _without_filler(columns: dict[str, Any]) -> dict[str, Any]:
    """Take out the rows that only fill a list to a fixed length: a box that is one number, with a negative class."""
    boxes, labels = columns.get("boxes"), columns.get("labels")
    if boxes is None or labels is None or len(set(map(len, columns.values()))) > 1 or labels.min(initial=0) >= 0:
        return columns
    kept = (labels >= 0) | (np.ptp(boxes, axis=1) != 0)
    return {name: column[kept] for name, column in columns.items()}


def as_array(value: Any) -> NDArray[Any]:
    """Return a tensor, a PIL image or a list of anything such as a NumPy array of numbers."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if "bfloat" in str(value.dtype) else value).numpy()
    elif isinstance(value, list | tuple) and any(hasattr(item, "detach") for item in value[:1]):
        value = [as_array(item) for item in value]
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"expected numbers back from your code, got {type(value).__name__} of {array.dtype}")
    return array


def turned_corners(centres: NDArray[Any], sides: NDArray[Any], radians: NDArray[Any]) -> NDArray[np.float64]:
    """Return the corners of boxes that are turned clockwise about their centres."""
    along = np.column_stack([np.cos(radians), np.sin(radians)])
    half_width, half_height = along * sides[:, :1] / 2, along[:, ::-1] * [-1, 1] * sides[:, 1:] / 2
    offsets = [-half_width - half_height, half_width - half_height, half_width + half_height, half_height - half_width]
    return centres[:, None] + np.stack(offsets, 1)


def _channels_last(image: NDArray[Any], axes: int, channels: int, extents: tuple[int, ...] | None) -> NDArray[Any]:
    """`extents` are those of the image's mask."""
    while image.ndim > axes + 1 and len(image) == 1:
        image = image[0]
    if image.ndim == axes:
        image = image[..., None]
    elif image.ndim != axes + 1:
        raise ValueError(f"the image came back with shape {image.shape}; expected {axes} axes and its channels")
    elif extents != image.shape[:-1] or extents == image.shape[1:]:
        first, last = len(image), image.shape[-1]
        if last != channels and (first == channels or first < last):
            image = np.moveaxis(image, 0, -1)
    if not image.size:
        raise ValueError(f"the image came back empty, with shape {image.shape}")
    return image


def _mask_planes(mask: NDArray[Any], axes: int) -> NDArray[Any]:
    """Return a mask with its channels first, be there only one."""
    while mask.ndim > axes + 1 and len(mask) == 1:
        mask = mask[0]
    if mask.ndim == axes:
        return mask[None]
    if mask.ndim != axes + 1:
        raise ValueError(f"the mask came back with shape {mask.shape}; expected {axes} axes")
    return mask if len(mask) <= mask.shape[-1] else np.moveaxis(mask, -1, 0)


def _boxes(value: Any) -> NDArray[np.float64]:
    boxes = as_array(value).astype(np.float64)
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise ValueError(f"the boxes came back with shape {boxes.shape}; expected (N, 4)")
    return boxes.reshape(-1, 4)


def _keypoints(value: Any) -> NDArray[np.float64]:
    points = as_array(value).astype(np.float64)
    if not points.size:
        return np.zeros((0, points.shape[1] if points.ndim == 3 else 0, 3))
    if points.ndim != 3 or points.shape[2] not in (2, 3):
        raise ValueError(f"the keypoints came back with shape {points.shape}; expected (N, K, 3)")
    return points if points.shape[2] == 3 else np.dstack([points, np.full(points.shape[:2], 2.0)])


def _masks(value: Any) -> NDArray[np.bool_]:
    masks = as_array(value)
    if masks.ndim == 4 and 1 in masks.shape[1::2]:
        masks = masks[:, 0] if masks.shape[1] == 1 else masks[..., 0]
    if masks.size and masks.ndim != 3:
        raise ValueError(f"the masks came back with shape {masks.shape}; expected (N, H, W)")
    return masks > masks.max(initial=0) / 2


def _corners(value: Any) -> NDArray[np.float64]:
    corners = as_array(value).astype(np.float64)
    if corners.size and corners.shape[1:] not in ((4, 2), (8,)):
        raise ValueError(f"the corners came back with shape {corners.shape}; expected (N, 4, 2)")
    return corners.reshape(-1, 4, 2)


_SHAPES = {
    "boxes": _boxes,
    "keypoints": _keypoints,
    "labels": lambda value: as_array(value).reshape(-1),
    "masks": _masks,
    "corners": _corners,
}
