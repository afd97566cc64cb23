"""What an object may have beside its box: an outline or a bitmap, and the layout of its keypoints."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augscope.core.sides import opposites, side_of, spells_out_a_side

Ring = NDArray[np.float64]
"""A polygon's points as x, y in pixels, of shape (K, 2). The last point joins the first."""

Patch = tuple[NDArray[np.bool_], tuple[float, float, float, float]]


class Segment(Protocol):
    """An object's own mask, decoded only when asked for. It must be picklable.

    One that is made of polygons also has ``rings()``, which returns them.
    """

    def patch(self) -> Patch:
        """Return a bitmap of the object, and the ``xyxy`` rectangle of the image that the bitmap spans."""


def rings_of(segment: Segment | None) -> list[Ring]:
    """Return a segment's polygons; none if it is a bitmap."""
    return segment.rings() if segment is not None and hasattr(segment, "rings") else []


class Outline:
    """A segment made of polygons in pixels. The object is their union."""

    def __init__(self, rings: Iterable[ArrayLike]) -> None:
        self._rings = [np.asarray(ring, np.float64).reshape(-1, 2) for ring in rings]
        if not all(len(ring) >= 3 and np.isfinite(ring).all() for ring in self._rings):
            raise ValueError("each ring of an outline must have at least three finite points")

    def rings(self) -> list[Ring]:
        """Return the polygons."""
        return self._rings

    def patch(self) -> Patch:
        """Draw the object as pycocotools does, within its own bounds."""
        from pycocotools import mask as coco_mask

        points = np.concatenate([*self._rings, np.zeros((0, 2))])
        if not len(points) or (points.max(0) <= 0).any():
            return np.zeros((0, 0), np.bool_), (0, 0, 0, 0)
        start, end = np.floor(points.min(0)).clip(0), np.ceil(points.max(0))
        width, height = (end - start).clip(1).astype(int).tolist()
        encoded = coco_mask.frPyObjects([(ring - start).ravel().tolist() for ring in self._rings], height, width)
        left, top = start.tolist()
        return coco_mask.decode(coco_mask.merge(encoded)).astype(np.bool_), (left, top, left + width, top + height)


@dataclass(frozen=True)
class Skeleton:
    """The layout of one class's keypoints. Keypoints are counted from 0, and any part may be unknown and so empty.

    Attributes
    ----------
    names : tuple of str
    edges : tuple of pairs
        The keypoints that a line joins.
    flip_idx : tuple of int
        For each keypoint, the one whose place it takes in a mirrored image.
    """

    names: tuple[str, ...] = ()
    edges: tuple[tuple[int, int], ...] = ()
    flip_idx: tuple[int, ...] = ()

    @cached_property
    def mirrored(self) -> tuple[int, ...]:
        """`flip_idx`, or else the pairs that names such as "left_eye", "lwrist" and "LF_paw" show."""
        return self.flip_idx or opposites(self.names)

    def side(self, keypoint: int) -> str:
        """Return "left" or "right" where the name says so, else "first" or "second" of a mirrored pair, else ""."""
        if keypoint < len(self.names) and (side := side_of(self.names[keypoint])):
            return side
        if keypoint >= len(self.mirrored) or (other := self.mirrored[keypoint]) == keypoint:
            return ""
        if keypoint < len(self.names) and opposites(self.names)[keypoint] == other:
            return "left" if self.names[keypoint].lower() < self.names[other].lower() else "right"
        return "first" if keypoint < other else "second"

    @cached_property
    def contradicts_names(self) -> bool:
        """Whether `flip_idx` parts two keypoints whose names make them a pair."""
        pairs = zip(opposites(self.names), self.flip_idx, strict=False)
        return any(by_name not in (at, given) for at, (by_name, given) in enumerate(pairs))

    @cached_property
    def can_mirror(self) -> bool:
        """Whether it is known what a mirror does: from `flip_idx`, or from names that pair up every sided keypoint."""
        if self.flip_idx or len(self.names) == 1:
            return True
        single = [name for at, name in enumerate(self.names) if self.mirrored[at] == at]
        return len(single) < len(self.names) and not any(map(spells_out_a_side, single))
