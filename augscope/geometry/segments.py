"""Objects' own masks, following their boxes through a recipe."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.boxes import Segment, area
from augscope.sample import Sample


@dataclass(frozen=True, eq=False)
class MovedSegment:
    """A segment that moved as its box did, from `origin` to `whole`, and shows only within `rectangles`."""

    segment: Segment
    origin: NDArray[np.float64]
    whole: NDArray[np.float64]
    rectangles: NDArray[np.float64]

    def _placed(self) -> tuple[NDArray[np.bool_], NDArray[np.float64], NDArray[np.float64]]:
        """The source bitmap, with the (x, y) of the two corners that it now spans."""
        bitmap, span = self.segment.patch()
        scale = (self.whole[2:] - self.whole[:2]) / (self.origin[2:] - self.origin[:2])
        start, end = self.whole[:2] + (np.reshape(span, (2, 2)) - self.origin[:2]) * scale
        return bitmap, start, end

    def _shown(self, ys: NDArray[Any], xs: NDArray[Any]) -> NDArray[np.bool_]:
        shown = np.zeros((len(ys), len(xs)), np.bool_)
        for x1, y1, x2, y2 in self.rectangles:
            shown[slice(*np.searchsorted(ys, (y1, y2))), slice(*np.searchsorted(xs, (x1, x2)))] = True
        return shown

    def patch(self) -> tuple[NDArray[np.bool_], tuple[float, float, float, float]]:
        """Return the part that still shows, on the pixels of the new picture."""
        bitmap, start, end = self._placed()
        first = np.maximum(start, self.rectangles[:, :2].min(0, initial=np.inf))
        last = np.minimum(end, self.rectangles[:, 2:].max(0, initial=0))
        if not bitmap.size or np.any(first >= last):
            return np.zeros((0, 0), np.bool_), (0, 0, 0, 0)
        (x1, y1), (x2, y2) = map(math.floor, first), map(math.ceil, last)
        xs, ys = np.arange(x1, x2) + 0.5, np.arange(y1, y2) + 0.5
        rows = np.floor((ys - start[1]) / (end[1] - start[1]) * bitmap.shape[0]).astype(np.intp)
        columns = np.floor((xs - start[0]) / (end[0] - start[0]) * bitmap.shape[1]).astype(np.intp)
        # The padding is what a pixel reads whose centre lies just outside the source bitmap.
        moved = np.pad(bitmap, 1).take(rows + 1, 0, mode="clip").take(columns + 1, 1, mode="clip")
        return moved & self._shown(ys, xs), (x1, y1, x2, y2)

    def share(self, blanked: NDArray[np.bool_] | None) -> float:
        """Return the share of the object's pixels whose centres still show; NaN if it has none."""
        bitmap, start, end = self._placed()
        total = np.count_nonzero(bitmap)
        if not total:
            return math.nan
        xs, ys = (
            start[axis] + (np.arange(count) + 0.5) * (end[axis] - start[axis]) / count
            for axis, count in enumerate(bitmap.shape[::-1])
        )
        seen = bitmap & self._shown(ys, xs)
        if blanked is not None:
            seen &= ~blanked.take(ys.astype(np.intp), 0, mode="clip").take(xs.astype(np.intp), 1, mode="clip")
        return np.count_nonzero(seen) / total


def _moved(sample: Sample) -> list[MovedSegment | None]:
    boxes = sample.boxes
    return [
        MovedSegment(segment, origin, whole, sample.pieces[piece].rectangles) if segment is not None and solid else None
        for segment, origin, whole, piece, solid in zip(
            boxes.segments, boxes.origin, boxes.whole, boxes.piece, area(boxes.origin) > 0, strict=True
        )
    ]


def mask_shares(sample: Sample) -> NDArray[np.float64]:
    """Return each object's visible share by its own mask, or by its box where it has none."""
    shares = np.array([math.nan if moved is None else moved.share(sample.blanked) for moved in _moved(sample)])
    return np.where(np.isnan(shares) | (sample.boxes.visible == 0), sample.boxes.visible, shares)


def with_moved_segments(sample: Sample) -> Sample:
    """Make a tracked sample's segments describe its present picture."""
    boxes = sample.boxes
    return sample.but(boxes=boxes.but(segments=np.fromiter(_moved(sample), object, len(boxes)), origin=boxes.whole))
