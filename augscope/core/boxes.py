"""Boxes, and what travels with each of them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augscope.core.shapes import Outline, Ring, rings_of
from augscope.core.shapes import Segment as Segment

_Frozen = TypeVar("_Frozen")


@dataclass(frozen=True, eq=False)
class Boxes:
    """Labelled boxes of one image, a row each. Build them with `Boxes.of`.

    Attributes
    ----------
    xyxy : float64 (N, 4)
        Corners in pixels, on pixel edges: the width is ``x2 - x1``.
    labels : int64 (N,)
        Class numbers; `Sample.classes` names them.
    scores : float32 (N,)
        1 where the file gave none.
    crowd : bool (N,)
        Regions of many objects, which are not counted as objects.
    segments : object (N,)
        Each row's own `Segment`, or None.
    rows : int64 (N,)
        Where each box stood in the sample it was read with.
    visible : float64 (N,)
        The share of each box that is still in the image, neither blanked nor pasted over.
    whole : float64 (N, 4)
        Where each box would lie had nothing cut it.
    origin : float64 (N, 4)
        Where each box lay in the image that its segment describes.
    piece : int64 (N,)
        Which of `Sample.pieces` each box belongs to; 0 is the sample's own image.
    keypoints : float64 (N, K, 3), or None where the image has none
        x, y and COCO's visibility: 0 is not labelled, 1 is hidden and 2 is visible. An object with fewer than K has
        zeros for the rest. `Sample.skeletons` names them.
    corners : float64 (N, 4, 2), or None where the image has none
        Rotated boxes, as x, y in order around each; NaN for an object that has only an upright box.
    sources : int64 (N,), or None where all are from one
        Which detector's file each detection came from, counted from 0.
    difficult : bool (N,), or None where none is
        Objects that a detector is not blamed for missing, as VOC marks them.
    """

    xyxy: NDArray[np.float64]
    labels: NDArray[np.int64]
    scores: NDArray[np.float32]
    crowd: NDArray[np.bool_]
    segments: NDArray[np.object_]
    rows: NDArray[np.int64]
    visible: NDArray[np.float64]
    whole: NDArray[np.float64]
    origin: NDArray[np.float64]
    piece: NDArray[np.int64]
    keypoints: NDArray[np.float64] | None = None
    corners: NDArray[np.float64] | None = None
    sources: NDArray[np.int64] | None = None
    difficult: NDArray[np.bool_] | None = None

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        labels: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        segments: Sequence[Segment | None] | None = None,
        *,
        keypoints: ArrayLike | None = None,
        corners: ArrayLike | None = None,
        outlines: Sequence[Iterable[ArrayLike] | None] | None = None,
        difficult: ArrayLike | None = None,
    ) -> Boxes:
        """Make untouched boxes; with no argument, none. `outlines` has a list of rings for each object."""
        xyxy = np.asarray(xyxy, np.float64)
        if xyxy.size == 0:
            xyxy = xyxy.reshape(0, 4)
        if xyxy.ndim != 2 or xyxy.shape[1] != 4:
            raise ValueError(f"xyxy must have shape (N, 4), got {xyxy.shape}")
        count = len(xyxy)
        if outlines is not None:
            if segments is not None:
                raise ValueError("segments and outlines cannot both be given")
            segments = [Outline(rings) if rings else None for rings in ([] if o is None else list(o) for o in outlines)]
        if keypoints is not None:
            keypoints = np.asarray(keypoints, np.float64)
            if keypoints.ndim != 3 or keypoints.shape[::2] != (count, 3):
                raise ValueError(f"keypoints must have shape ({count}, K, 3), got {keypoints.shape}")
        if corners is not None:
            corners = np.asarray(corners, np.float64)
            if corners.shape != (count, 4, 2):
                raise ValueError(f"corners must have shape ({count}, 4, 2), got {corners.shape}")

        def column(name: str, values: Any, dtype: type, default: object) -> NDArray[Any]:
            array: NDArray[Any] = np.full(count, default, dtype) if values is None else np.asarray(values, dtype)
            if array.shape != (count,):
                raise ValueError(f"{name} must have shape ({count},), got {array.shape}")
            return array

        return cls(
            xyxy=xyxy,
            labels=column("labels", labels, np.int64, 0),
            scores=column("scores", scores, np.float32, 1),
            crowd=column("crowd", crowd, np.bool_, False),
            segments=column("segments", None if segments is None else np.fromiter(segments, object), object, None),
            rows=np.arange(count, dtype=np.int64),
            visible=np.ones(count),
            whole=xyxy,
            origin=xyxy,
            piece=np.zeros(count, np.int64),
            keypoints=keypoints,
            corners=corners,
            difficult=None if difficult is None else column("difficult", difficult, np.bool_, False),
        )

    @classmethod
    def joined(cls, parts: Sequence[Boxes]) -> Boxes:
        """Put the rows of several `Boxes` one after another."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*map(attrgetter(*_COLUMNS), parts), strict=True)
        return cls(*map(np.concatenate, columns), **optional_columns(parts))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, which: slice | Sequence[int] | NDArray[Any]) -> Boxes:
        if isinstance(which, slice):
            return changed(self, {name: column[which] for name, column in vars(self).items() if column is not None})
        return self.take(np.arange(len(self))[which])

    def take(self, rows: NDArray[np.intp]) -> Boxes:
        """Return the rows of those numbers. It is several times as fast as indexing each column."""
        return changed(self, {name: column.take(rows, 0) for name, column in vars(self).items() if column is not None})

    def but(self, **columns: Any) -> Boxes:
        """Return a copy with some columns replaced."""
        return changed(self, columns)

    @property
    def is_object(self) -> NDArray[np.bool_]:
        """Which rows count as objects: those that are no crowd region and had an area to begin with."""
        return ~self.crowd & (area(self.whole) > 0)

    @property
    def outlines(self) -> list[list[Ring]]:
        """Each object's polygons; none for one that has no segment, or whose segment is a bitmap."""
        return [rings_of(segment) for segment in self.segments]


_COLUMNS = [field.name for field in fields(Boxes) if field.default is not None]

OPTIONAL_COLUMNS = {"keypoints": 0.0, "corners": np.nan, "sources": 0, "difficult": False}
"""The columns that may be None, each with what stands in it for an object that has none."""


def optional_columns(parts: Sequence[Boxes]) -> dict[str, Any]:
    """Join those of the optional columns that any of the parts has."""
    columns = {}
    for name, absent in OPTIONAL_COLUMNS.items():
        shapes = [own.shape[1:] for part in parts if (own := getattr(part, name)) is not None]
        if not shapes:
            continue
        columns[name] = np.full((sum(map(len, parts)), *max(shapes)), absent)
        start = 0
        for part in parts:
            if (own := getattr(part, name)) is not None:
                columns[name][start:][tuple(map(slice, own.shape))] = own
            start += len(part)
    return columns


def changed(frozen: _Frozen, changes: Mapping[str, Any]) -> _Frozen:
    """Do what `dataclasses.replace` does, but for ``__post_init__``. Every draw makes several such copies."""
    copy = object.__new__(type(frozen))
    before, after = frozen.__dict__, copy.__dict__
    after.update(before)
    after.update(changes)
    if len(after) != len(before):
        raise TypeError(f"{type(frozen).__name__} has no field {', '.join(after.keys() - before.keys())}")
    return copy


def area(xyxy: NDArray[Any]) -> NDArray[np.float64]:
    """Areas of boxes along the last axis; 0 for flipped ones."""
    return np.maximum(xyxy[..., 2] - xyxy[..., 0], 0) * np.maximum(xyxy[..., 3] - xyxy[..., 1], 0)


def clip(xyxy: NDArray[Any], window: ArrayLike) -> NDArray[np.float64]:
    """Cut boxes to a window; the two broadcast. A box outside the window is left with no area."""
    window = np.asarray(window, np.float64)
    return np.minimum(np.maximum(xyxy, window[..., [0, 1, 0, 1]]), window[..., [2, 3, 2, 3]])


def ordered(xyxy: NDArray[Any]) -> NDArray[np.float64]:
    """Swap flipped corners."""
    first, second = xyxy[..., :2], xyxy[..., 2:]
    return np.concatenate([np.minimum(first, second), np.maximum(first, second)], axis=-1)
