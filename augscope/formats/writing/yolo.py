"""Objects as YOLO's text files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import yaml
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, clip, ordered
from augscope.core.shapes import Ring, Skeleton
from augscope.formats.writing.objects import keypoints_of, rotated, with_area
from augscope.formats.writing.polygons import cut_to, ring_around, single_ring

Task = Literal["detect", "segment", "pose", "obb"]
TASKS: tuple[Task, ...] = ("detect", "segment", "pose", "obb")

_MOST_UNNAMED = 10_000
_WHOLE = (0, 0, 1, 1)


def numbering(classes: Mapping[int, str]) -> dict[int, int]:
    """Give each label its YOLO number. Those count from 0 with no gap; labels that have no names keep their numbers."""
    unnamed = all(name == str(label) and 0 <= label < _MOST_UNNAMED for label, name in classes.items())
    return {label: label if unnamed else number for number, label in enumerate(sorted(classes))}


@dataclass(frozen=True)
class Schema:
    """What every row of a dataset holds. YOLO's loaders take one kind of row, with one number of keypoints."""

    classes: Mapping[int, str]
    task: Task = "detect"
    keypoints: int = 0

    @cached_property
    def numbers(self) -> dict[int, int]:
        """Each label's number in the files."""
        return numbering(self.classes)

    def rows(self, boxes: Boxes, size: tuple[int, int], *, scored: bool = False) -> str:
        """Return one image's file. YOLO has no crowd regions, so they are left out.

        Labels are cut to the image, since one that lies outside makes Ultralytics pass over the whole image.
        """
        boxes = boxes[~boxes.crowd]
        if not scored:
            boxes = with_area(boxes.but(xyxy=clip(ordered(boxes.xyxy), (0, 0, size[1], size[0]))))
        return "".join(
            " ".join([str(self.numbers[label]), *fields, *[str(score)] * scored]) + "\n"
            for label, fields, score in zip(boxes.labels.tolist(), self._fields(boxes, size), boxes.scores, strict=True)
        )

    def data_yaml(
        self, folders: Mapping[str, str | None], skeletons: Mapping[int, Skeleton], channels: int | None
    ) -> str:
        """Return the file that describes a dataset. `folders` has the folder of images of each split."""
        named = {number: self.classes[label] for label, number in self.numbers.items()}
        names = {number: named.get(number, str(number)) for number in range(max(named, default=-1) + 1)}
        document: dict[str, Any] = {**folders, "names": names, "task": self.task}
        if channels:
            document["channels"] = channels
        if self.task == "pose":
            document["kpt_shape"] = [self.keypoints, 3]
            if pairs := self.flip_idx(skeletons):
                document["flip_idx"] = pairs
            own = {self.numbers[label]: list(each.names) for label, each in skeletons.items() if label in self.numbers}
            if own := {number: each for number, each in own.items() if each}:
                document["kpt_names"] = own
        return yaml.safe_dump(document, allow_unicode=True, sort_keys=False)

    def flip_idx(self, skeletons: Mapping[int, Skeleton]) -> list[int] | None:
        """Return the one pairing of keypoints that suits every class, if it is known and there is one."""
        pairings = {(*each.mirrored, *range(len(each.mirrored), self.keypoints)) for each in skeletons.values()}
        known = any(each.flip_idx for each in skeletons.values()) or pairings != {tuple(range(self.keypoints))}
        return list(*pairings) if known and len(pairings) == 1 else None

    def _fields(self, boxes: Boxes, size: tuple[int, int]) -> list[list[str]]:
        extent = np.array(size[::-1])
        shares = ordered(boxes.xyxy) / np.tile(extent, 2)
        if self.task == "segment":
            rings = (None if segment is None else single_ring(segment) for segment in boxes.segments)
            return [
                _decimals(ring_around(box) if ring is None else (ring / extent).clip(0, 1))
                for ring, box in zip(rings, shares, strict=True)
            ]
        if self.task == "obb":
            corners = np.zeros((len(boxes), 4, 2)) if boxes.corners is None else boxes.corners / extent
            return [
                _decimals(_loadable(ring) if turned else ring_around(box))
                for ring, turned, box in zip(corners, rotated(boxes), shares, strict=True)
            ]
        rows = [_decimals(np.hstack([(box[:2] + box[2:]) / 2, box[2:] - box[:2]])) for box in shares]
        if self.task == "pose":
            points = keypoints_of(boxes, self.keypoints) / (*extent, 1)
            points[((points[..., :2] < 0) | (points[..., :2] > 1)).any(axis=2)] = 0
            for row, own in zip(rows, points.tolist(), strict=True):
                row += [f"{x:.8f} {y:.8f} {seen:.0f}" for x, y, seen in own]
        return rows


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
