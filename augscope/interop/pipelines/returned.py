"""What a pipeline gave back, as arrays in our conventions, before anything checks that its parts agree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample


@dataclass(frozen=True, eq=False)
class Returned:
    """One draw. A kind of label that the pipeline does not take is None.

    Attributes
    ----------
    image : (H, W, C) or (D, H, W, C) array
        With the values that the pipeline gave, normalised or not.
    mask : array, of any size and dtype
    boxes : float64 (N, 4)
    labels : (M,)
    keypoints : float64 (P, K, 3)
        In a sound pipeline N, M and P are equal.
    rows : int64 (N,) or None
        Which of the given boxes each one is, where the library lets that be followed.
    affine : float64 (4, 4) or None
        Where a volume now lies in the world.
    """

    image: NDArray[Any]
    mask: NDArray[Any] | None = None
    boxes: NDArray[np.float64] | None = None
    labels: NDArray[Any] | None = None
    keypoints: NDArray[np.float64] | None = None
    rows: NDArray[np.int64] | None = None
    affine: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, given: Sample, image: Any, mask: Any = None, **labels: Any) -> Returned:
        """Take arrays, lists, tensors or PIL images, channels first or last. What is unusable is a ValueError."""
        axes = given.image.ndim - 1
        mask = None if mask is None or given.mask is None else _plane(as_array(mask), axes)
        shaped = {name: _SHAPES.get(name, as_array)(value) for name, value in labels.items() if value is not None}
        shaped = _without_filler(shaped)
        return cls(_channels_last(as_array(image), axes, given.image.shape[-1], mask), mask, **shaped)

    @classmethod
    def from_sample(cls, sample: Sample) -> Returned:
        """Describe the result of a recipe in the same way."""
        boxes = sample.boxes
        return cls(sample.image, sample.mask, boxes.xyxy, boxes.labels, boxes.keypoints)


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
        raise ValueError(f"expected numbers back from the pipeline, got {type(value).__name__} of {array.dtype}")
    return array


def _channels_last(image: NDArray[Any], axes: int, channels: int, mask: NDArray[Any] | None) -> NDArray[Any]:
    while image.ndim > axes + 1 and len(image) == 1:
        image = image[0]
    if image.ndim == axes:
        image = image[..., None]
    elif image.ndim != axes + 1:
        raise ValueError(f"the image came back with shape {image.shape}; expected {axes} axes and its channels")
    elif mask is None or mask.shape != image.shape[:-1] or mask.shape == image.shape[1:]:
        first, last = len(image), image.shape[-1]
        if last != channels and (first == channels or first < last):
            image = np.moveaxis(image, 0, -1)
    if not image.size:
        raise ValueError(f"the image came back empty, with shape {image.shape}")
    return image


def _plane(mask: NDArray[Any], axes: int) -> NDArray[Any]:
    """Return one label a pixel, from a mask with a channel, with equal channels, or with a channel a class."""
    while mask.ndim > axes + 1 and len(mask) == 1:
        mask = mask[0]
    if mask.ndim == axes:
        return mask
    if mask.ndim != axes + 1:
        raise ValueError(f"the mask came back with shape {mask.shape}; expected {axes} axes")
    planes = mask if len(mask) <= mask.shape[-1] else np.moveaxis(mask, -1, 0)
    if len(planes) == 1 or (planes == planes[0]).all():
        return planes[0]
    total = planes.sum(0)
    # Regions that lie within one another, as in BraTS, become the count of those that a pixel is in.
    return total if total.max() > 1.001 else planes.argmax(0)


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


_SHAPES = {"boxes": _boxes, "keypoints": _keypoints, "labels": lambda value: as_array(value).reshape(-1)}
