"""What an object may have beside its box: an outline or a bitmap, and the layout of its keypoints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augscope.core import limits
from augscope.core.errors import DataError
from augscope.core.sides import opposites, side_of

if TYPE_CHECKING:
    from augscope.core.rings import FlatRings

Ring = NDArray[np.float64]
"""A polygon's points as x, y in pixels, of shape (K, 2). The last point joins the first."""

Patch = tuple[NDArray[np.bool_], tuple[float, float, float, float]]

_SET = np.ones(1, np.int64)
_FAR = 1e8


class Segment(Protocol):
    """An object's own mask, decoded only when asked for. It must be picklable.

    One that is made of polygons also has ``rings()``, which returns them.
    """

    def patch(self) -> Patch:
        """Return a bitmap of the object, and the ``xyxy`` rectangle of the image that the bitmap spans."""


def _flat_rings_type() -> type[FlatRings]:
    """Its kernels are imported at their first use, since Numba adds 70 MB to a process that only reads labels."""
    from augscope.core.rings import FlatRings

    return FlatRings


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
        rings = _flat_rings_type().of([self._rings])
        points = rings.vertices
        if not len(points) or (points.max(0) <= 0).any():
            return np.zeros((0, 0), np.bool_), (0, 0, 0, 0)
        start, end = np.floor(points.min(0)).clip(0), np.ceil(points.max(0))
        width, height = (end - start).clip(1).astype(int).tolist()
        bitmap = np.zeros((height, width), np.uint8)
        rings._replace(vertices=(points - start).clip(-_FAR, _FAR)).paint(bitmap, _SET)
        left, top = start.tolist()
        return bitmap.view(np.bool_), (left, top, left + width, top + height)


@dataclass(frozen=True, slots=True)
class Polygons:
    """A segment as label files are kept: float32 points with a NaN point after each polygon.

    They lie on an image of `size` (height, width); `relative` ones run from 0 to 1.
    """

    packed: bytes
    size: tuple[int, int]
    relative: bool = False

    def rings(self) -> list[Ring]:
        """Return each polygon's points in pixels."""
        return _flat_rings_type().unpacked([self.packed], self._scale).rings()

    def patch(self) -> Patch:
        """Draw the object as pycocotools does, within its own bounds."""
        rings = _drawable(_flat_rings_type().unpacked([self.packed], self._scale), self.size)
        left, top, right, bottom = rings.window(self.size)
        bitmap = np.zeros((bottom - top, right - left), np.uint8)
        rings.paint(bitmap, _SET, left, top)
        rows, columns = np.flatnonzero(bitmap.any(1)).tolist(), np.flatnonzero(bitmap.any(0)).tolist()
        if not rows:
            return np.zeros((1, 1), np.bool_), (0.0, 0.0, 1.0, 1.0)
        x1, y1, x2, y2 = columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
        trimmed = np.ascontiguousarray(bitmap[y1:y2, x1:x2]).view(np.bool_)
        return trimmed, (float(left + x1), float(top + y1), float(left + x2), float(top + y2))

    @property
    def _scale(self) -> tuple[int, int]:
        return (self.size[1], self.size[0]) if self.relative else (1, 1)


def flat_rings(segments: Sequence[Segment | None]) -> FlatRings:
    """Return the polygons of some segments; none for a bitmap. Those of one label file are read in one go."""
    given = [segment for segment in segments if segment is not None]
    packed = [segment for segment in given if type(segment) is Polygons]
    if len(packed) < len(given) or len({(each.size, each.relative) for each in packed}) != 1:
        return _flat_rings_type().of(list(map(rings_of, segments)))
    return _flat_rings_type().unpacked([getattr(segment, "packed", b"") for segment in segments], packed[0]._scale)


def paint_segments(canvas: NDArray[Any], segments: Sequence[Segment], values: ArrayLike) -> None:
    """Give the pixels of each segment its value in place, later ones over earlier ones."""
    numbers, start = np.array(values, np.int64), 0
    for kind, alike in groupby(segments, type):
        group = list(alike)
        own = numbers[start : start + len(group)]
        start += len(group)
        if kind is Polygons:
            _drawable(flat_rings(group), canvas.shape).paint(canvas, own)
            continue
        for segment, value in zip(group, own.tolist(), strict=True):
            bitmap, (left, top, right, bottom) = segment.patch()
            window = canvas[int(top) : int(bottom), int(left) : int(right)]
            window[bitmap[: window.shape[0], : window.shape[1]]] = value


def _drawable(rings: FlatRings, size: tuple[int, ...]) -> FlatRings:
    """Bring far-flung points near an image in place, and refuse outlines that would take too long to draw."""
    if rings.bring_near(*size) > limits.MAX_OUTLINE_LENGTH:
        raise DataError(f"A polygon's outline is longer than the limit of {limits.MAX_OUTLINE_LENGTH:,} pixels.")
    return rings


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
        return len(single) < len(self.names) and not any(map(side_of, single))
