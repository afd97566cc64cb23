"""Objects as YOLO's text files."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import yaml
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.shapes import Ring, Skeleton
from augscope.formats.writing.objects import keypoints_of
from augscope.formats.writing.polygons import clipped_ring, cut_to, ring_around, single_ring

Task = Literal["detect", "segment", "pose", "obb", "semantic"]
TASKS: tuple[Task, ...] = get_args(Task)

_MOST_UNNAMED = 10_000
_WHOLE = (0, 0, 1, 1)
_MARGIN = np.array([-1, -1, 1, 1]) * 1e-6
"""Keeps rounding from cutting off a corner that lies on its box."""


def numbering(classes: Mapping[int, str], labels: Iterable[int] = ()) -> dict[int, int]:
    """Give each of the `classes` its YOLO number. Those count from 0 with no gap, unless the classes have no names.

    Any other of the `labels` gets a number that has no name either: its own, where that is free.
    """
    unnamed = all(name == str(label) and 0 <= label < _MOST_UNNAMED for label, name in classes.items())
    numbers = {label: label if unnamed else number for number, label in enumerate(sorted(classes))}
    end = max(numbers.values(), default=-1) + 1
    unknown = sorted(set(labels) - numbers.keys())
    free = itertools.count(max([end - 1, *unknown]) + 1)
    return numbers | {label: label if not 0 <= label < end else next(free) for label in unknown}


@dataclass(frozen=True)
class RowLayout:
    """What every row of a dataset holds. YOLO's loaders take one kind of row, with one number of keypoints."""

    numbers: Mapping[int, int]
    """Each label's number in the files."""
    task: Task = "detect"
    keypoints: int = 0

    def rows(self, boxes: Boxes, size: tuple[int, int], *, cut: bool = False, scored: bool = False) -> str:
        """Return one image's file. YOLO has no crowd regions, so they are left out.

        With `cut`, labels are cut to the image, since one that lies outside makes Ultralytics pass over the image.
        """
        boxes = boxes[~boxes.crowd]
        extent = np.array(size[::-1])
        shares = boxes.xyxy / np.tile(extent, 2)
        if cut:
            shares = shares.clip(0, 1)
        if self.task in ("segment", "obb"):
            values = [_decimals(self._ring(boxes, row, shares[row], extent, cut=cut)) for row in range(len(boxes))]
        else:
            values = [_decimals(np.hstack([(box[:2] + box[2:]) / 2, box[2:] - box[:2]])) for box in shares]
        if self.task == "pose":
            points = keypoints_of(boxes, self.keypoints) / (*extent, 1)
            if cut:
                points[((points[..., :2] < 0) | (points[..., :2] > 1)).any(axis=2)] = 0
            for fields, own in zip(values, points.tolist(), strict=True):
                fields += [f"{x:.8f} {y:.8f} {seen:g}" for x, y, seen in own]
        if scored:
            for fields, score in zip(values, boxes.scores, strict=True):
                fields.append(str(score))
        labels = (self.numbers[label] for label in boxes.labels.tolist())
        return "".join(f"{label} {' '.join(fields)}\n" for label, fields in zip(labels, values, strict=True))

    def _ring(self, boxes: Boxes, row: int, box: Ring, extent: NDArray[np.int64], *, cut: bool) -> Ring:
        """Return the polygon of an object's row, from 0 to 1: its outline, else its rotated box, else its box."""
        segment = boxes.segments[row] if self.task == "segment" else None
        if segment is not None and (outline := single_ring(segment)) is not None:
            return (outline / extent).clip(0, 1) if cut else outline / extent
        if boxes.corners is None or not np.isfinite(boxes.corners[row]).all():
            return ring_around(box)
        corners = boxes.corners[row] / extent
        if not cut:
            return corners
        if self.task == "obb":
            return _loadable(corners)
        in_view = clipped_ring(corners, box + _MARGIN).clip(0, 1)
        return in_view if len(in_view) >= 3 else ring_around(box)


def data_yaml(
    folders: Mapping[str, str | None],
    names: Mapping[int, str],
    layout: RowLayout,
    skeletons: Mapping[int, Skeleton],
    channels: int | None,
) -> str:
    """Return the file that describes a dataset. `folders` has the images of each split, and `names` each number's."""
    listed = {number: names.get(number, str(number)) for number in range(max(names, default=-1) + 1)}
    document: dict[str, Any] = {**folders, "names": listed, "task": layout.task}
    if channels:
        document["channels"] = channels
    if layout.task == "semantic":
        document["masks_dir"] = "masks"
    if layout.task == "pose":
        document["kpt_shape"] = [layout.keypoints, 3]
        if pairs := flip_idx(skeletons, layout.keypoints):
            document["flip_idx"] = pairs
        named = {label: each.names for label, each in skeletons.items() if each.names and label in layout.numbers}
        if named:
            document["kpt_names"] = {layout.numbers[label]: list(each) for label, each in named.items()}
    return yaml.safe_dump(document, allow_unicode=True, sort_keys=False)


def flip_idx(skeletons: Mapping[int, Skeleton], keypoints: int) -> list[int] | None:
    """Return the one pairing of keypoints that suits every class, if it is known and there is one."""
    if not all(each.can_mirror for each in skeletons.values()):
        return None
    pairings = {(*each.mirrored, *range(len(each.mirrored), keypoints)) for each in skeletons.values()}
    return list(*pairings) if len(pairings) == 1 else None


def _decimals(values: NDArray[np.float64]) -> list[str]:
    return [f"{value:.8f}" for value in values.ravel().tolist()]


def _loadable(corners: Ring) -> Ring:
    """Shorten a rotated box whose centre is outside the image or that is larger than it, as Ultralytics demands."""

    def taken(ring: Ring) -> bool:
        low, high = ring.min(axis=0), ring.max(axis=0)
        return bool((high - low <= 1).all() and (np.abs(low + high - 1) <= 1).all())

    if taken(corners):
        return corners
    inside, sides = cut_to(corners, _WHOLE), corners[[1, 3]] - corners[0]
    if len(inside):
        along = (inside - corners[0]) @ np.linalg.pinv(sides)
        corners = corners[0] + ring_around([*along.min(axis=0), *along.max(axis=0)]) @ sides
    return corners if taken(corners) else corners.clip(0, 1)
