"""Boxes, and what travels with each of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Segment(Protocol):
    """An object's own mask, decoded only when asked for. It must be picklable."""

    def patch(self) -> tuple[NDArray[np.bool_], tuple[float, float, float, float]]:
        """Return a bitmap of the object, and the ``xyxy`` rectangle of the picture that the bitmap spans."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """Labelled boxes of one picture, a row each. Build them with `Boxes.of`.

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
        The share of each box that is still in the picture, neither blanked nor pasted over.
    whole : float64 (N, 4)
        Where each box would lie had nothing cut it.
    origin : float64 (N, 4)
        Where each box lay in the picture that its segment describes.
    piece : int64 (N,)
        Which of `Sample.pieces` each box belongs to; 0 is the sample's own picture.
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

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        labels: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        segments: Sequence[Segment | None] | None = None,
    ) -> Boxes:
        """Make untouched boxes; with no argument, none."""
        corners = np.asarray(xyxy, np.float64)
        if corners.size == 0:
            corners = corners.reshape(0, 4)
        if corners.ndim != 2 or corners.shape[1] != 4:
            raise ValueError(f"xyxy must have shape (N, 4), got {corners.shape}")
        count = len(corners)

        def column(name: str, values: Any, dtype: type, default: object) -> NDArray[Any]:
            array: NDArray[Any] = np.full(count, default, dtype) if values is None else np.asarray(values, dtype)
            if array.shape != (count,):
                raise ValueError(f"{name} must have shape ({count},), got {array.shape}")
            return array

        return cls(
            xyxy=corners,
            labels=column("labels", labels, np.int64, 0),
            scores=column("scores", scores, np.float32, 1),
            crowd=column("crowd", crowd, np.bool_, False),
            segments=column("segments", None if segments is None else np.fromiter(segments, object), object, None),
            rows=np.arange(count, dtype=np.int64),
            visible=np.ones(count),
            whole=corners,
            origin=corners,
            piece=np.zeros(count, np.int64),
        )

    @classmethod
    def joined(cls, parts: Sequence[Boxes]) -> Boxes:
        """Put the rows of several `Boxes` one after another."""
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, which: slice | Sequence[int] | NDArray[Any]) -> Boxes:
        return Boxes(*(getattr(self, field.name)[which] for field in fields(self)))

    def but(self, **columns: Any) -> Boxes:
        """Return a copy with some columns replaced."""
        return replace(self, **columns)

    @property
    def is_object(self) -> NDArray[np.bool_]:
        """Which rows count as objects: those that are no crowd region and had an area to begin with."""
        return ~self.crowd & (area(self.whole) > 0)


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
