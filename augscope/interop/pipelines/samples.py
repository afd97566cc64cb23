"""Making a Sample of what a pipeline returned: an image fit to show, and boxes that know which object they are."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area, clip, ordered
from augscope.core.sample import Sample
from augscope.interop.pipelines.normalising import shown
from augscope.interop.pipelines.object_masks import ObjectBitmap, boxes_around
from augscope.interop.pipelines.returned import Returned
from augscope.plan.nodes import Floats
from augscope.plan.polygons import kernel

_SEE_WHY = "`augscope audit` shows where this comes from"


def check_labels_fit(returned: Returned, given: Sample) -> None:
    """Raise ValueError for labels that a Sample could hold only by losing them."""
    boxes, labels, mask, problem = returned.boxes, returned.labels, returned.mask, None
    bounds = (0, 0, *returned.image.shape[-2:-4:-1])
    if boxes is not None and not (boxes[:, 2:] >= boxes[:, :2]).all():
        if np.isnan(boxes).any():
            problem = "a box came back with a corner that is not a number"
        # Clipping one corner at a time turns round a box that has left the image, which is no mistake.
        elif area(clip(ordered(boxes[(boxes[:, 2:] < boxes[:, :2] - 1).any(1)]), bounds)).any():
            problem = "a box came back with its second corner before its first"
    if labels is not None and labels.dtype.kind == "f" and (labels % 1 != 0).any():
        problem = "the classes came back as fractions"
    if mask is not None and given.mask is not None and mask.dtype.kind == "f" and mask.max() <= 1:
        small = np.unique(mask[(mask > 0) & (mask < 0.5)]) * 255
        if small.size and np.allclose(small, np.rint(small)) and np.isin(np.rint(small), given.mask).all():
            problem = "the mask came back divided by 255"
    if problem:
        raise ValueError(f"{problem}; {_SEE_WHY}")


def as_sample(returned: Returned, given: Sample, *, pixels: bool = True) -> Sample:
    """Return a draw as a Sample, with no channels unless `pixels`. Parts that disagree are a ValueError."""
    image, mask = returned.image, returned.mask
    if mask is not None and given.mask is not None:
        if mask.shape != image.shape[:-1]:
            raise ValueError(f"the mask came back as {mask.shape}, and the image as {image.shape[:-1]}; {_SEE_WHY}")
        if mask.dtype != given.mask.dtype:
            whole = np.rint(np.nan_to_num(mask)) if mask.dtype.kind == "f" else mask
            mask = whole.astype(given.mask.dtype)
            mask = mask if np.array_equal(mask, whole) else whole.astype(np.int32)
    if pixels:
        image = shown(image, given.image, returned.normalisation)
    else:
        image = np.empty((*image.shape[:-1], 0), given.image.dtype)
    return given.but(
        image=image,
        mask=mask,
        boxes=_objects(returned, given),
        detections=Boxes.of(),
        pieces=(),
        blanked=None,
        affine=returned.affine,
    )


def _objects(returned: Returned, given: Sample) -> Boxes:
    labels, old = returned.labels, given.boxes
    xyxy = enclosing_boxes(returned)
    if xyxy is None:
        return Boxes.of()
    for name, each in returned.columns().items():
        if len(each) != len(xyxy):
            raise ValueError(f"{len(xyxy)} boxes came back with {len(each)} {name}; {_SEE_WHY}")
    if labels is None:
        if len(xyxy) not in (0, len(old)) and len(set(old.labels.tolist())) > 1:
            raise ValueError("the number of boxes changed, so their classes are unknown: take and return `labels` too")
        labels = old.labels if len(xyxy) == len(old) else np.resize(old.labels, len(xyxy))
    bounds = np.array([0, 0, *returned.image.shape[-2:-4:-1]], np.float64)
    xyxy = xyxy if np.isfinite(xyxy).all() else np.nan_to_num(xyxy)
    if returned.masks is not None and returned.masks.shape[1:] != returned.image.shape[-3:-1]:
        raise ValueError(f"the masks came back as {returned.masks.shape[1:]}, unlike the image; {_SEE_WHY}")
    rows = matched(old, xyxy, labels) if returned.rows is None else returned.rows
    inside, known = clip(xyxy, bounds), rows >= 0
    every, had = known.all(), rows[known]
    visible = (area(inside) > 0).astype(np.float64)
    if returned.boxes is not None and len(had):
        visible[known] *= old.visible[had] * _shares(
            old.xyxy[had], given.size, inside[known], returned.image.shape[-3:-1]
        )

    def column(values: NDArray[Any], default: Any) -> NDArray[Any]:
        return values[rows] if every else np.append(values, default)[rows]

    segments = None if returned.masks is None else [ObjectBitmap.of(plane) for plane in returned.masks]
    shapes: dict[str, Any] = {"keypoints": returned.keypoints, "corners": returned.corners}
    boxes = Boxes.of(inside, labels, column(old.scores, 1), column(old.crowd, False), segments, **shapes)
    return boxes.but(rows=column(old.rows, -1), visible=visible)


def enclosing_boxes(returned: Returned) -> NDArray[np.float64] | None:
    """Return the boxes that came back, or else those around the objects' other shapes."""
    if returned.boxes is not None:
        return returned.boxes
    if returned.corners is not None:
        return np.hstack([returned.corners.min(1), returned.corners.max(1)])
    if returned.masks is not None:
        return boxes_around(returned.masks)
    return None if returned.keypoints is None else _around(returned.keypoints)


def _around(keypoints: Any) -> NDArray[np.float64]:
    seen = keypoints[..., 2:] > 0
    start = np.min(keypoints[..., :2], 1, where=seen, initial=np.inf) - 0.5
    end = np.max(keypoints[..., :2], 1, where=seen, initial=-np.inf) + 0.5
    return np.where(seen.any(1), np.hstack([start, end]), 0)


def matched(old: Boxes, xyxy: NDArray[np.float64], labels: NDArray[Any]) -> NDArray[np.int64]:
    """Tell which given box each returned one is, or -1, from classes and order, and among equals from shape."""
    if len(old) == len(labels) and (old.labels == labels).all():
        return np.arange(len(old))
    had, has = set(old.labels.tolist()), set(labels.tolist())
    if not has <= had:  # The classes may have been renumbered, as when 0 is kept for the background.
        if len(old) == len(labels) and len(set(zip(old.labels.tolist(), labels.tolist(), strict=True))) == len(had):
            return np.arange(len(old))
        step = next((step for step in (1, -1) if {label - step for label in has} <= had), 0)
        labels = labels.astype(np.int64) - step
    if 0 < len(xyxy) < len(old):
        costs = np.abs(_aspects(xyxy)[:, None] - _aspects(old.xyxy)).clip(0, 1)
        costs[labels[:, None] != old.labels] = np.inf
        for row in range(1, len(costs)):
            costs[row, 0] = np.inf
            costs[row, 1:] += np.minimum.accumulate(costs[row - 1])[:-1]
        if np.isfinite(costs[-1].min()):
            rows = [len(old)]
            for row_costs in costs[::-1]:
                rows.append(int(row_costs[: rows[-1]].argmin()))
            return np.array(rows[:0:-1], np.int64)
    waiting = {label: iter(np.flatnonzero(old.labels == label).tolist()) for label in set(labels.tolist())}
    return np.array([next(waiting[label], -1) for label in labels.tolist()], np.int64)


def _aspects(xyxy: NDArray[np.float64]) -> NDArray[np.float64]:
    sides = np.log(np.maximum(xyxy[:, 2:] - xyxy[:, :2], 1e-3))
    return sides[:, 0] - sides[:, 1]


@kernel
def _shares(before: Floats, old_size: tuple[int, int], after: Floats, size: tuple[int, int]) -> Floats:
    """Estimate what is left of each box. One is cut along an axis where it has come to touch the image's edge.

    How much is cut follows from the scale of the sides that are not.
    """
    cut, scales = np.zeros((len(after), 2), np.bool_), np.zeros((len(after), 2))
    sums, counts, shares = np.zeros(2), np.zeros(2), np.ones(len(after))
    for row in range(len(after)):
        for axis in range(2):
            old, new = before[row, axis::2], after[row, axis::2]
            touched = int(old[0] < 0.5) + int(old[1] > old_size[1 - axis] - 1.01)
            cut[row, axis] = int(new[0] < 0.5) + int(new[1] > size[1 - axis] - 1.01) > touched
            scales[row, axis] = (new[1] - new[0]) / max(old[1] - old[0], 1e-6)
            if not cut[row, axis] and scales[row, axis] > 0:
                sums[axis], counts[axis] = sums[axis] + scales[row, axis], counts[axis] + 1
    common = sums.sum() / counts.sum() if counts.any() else scales.max()
    for row, axis in np.argwhere(cut):
        full = sums[axis] / counts[axis] if counts[axis] else common
        shares[row] *= min(max(scales[row, axis] / max(full, 1e-6), 0.01), 0.99)
    return shares
