"""How much of each box is still in the picture."""

from __future__ import annotations

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from augscope.boxes import Boxes, area, clip, ordered
from augscope.sample import Piece, Sample

ROUNDING = 1e-9
"""A share this close to 0 or 1 is that, but for the rounding of a move or a resize."""


def begun(sample: Sample) -> Sample:
    """Start tracking a sample: all that lies in its picture counts as wholly visible."""
    xyxy = sample.boxes.xyxy
    inside = clip(ordered(np.where(np.isnan(xyxy), 0.0, xyxy)), sample.bounds)
    own = np.zeros(len(inside), np.int64)
    boxes = sample.boxes.but(
        xyxy=inside,
        whole=inside,
        origin=inside,
        piece=own,
        rows=np.arange(len(inside)),
        visible=(area(inside) > 0).astype(np.float64),
    )
    # Detections keep their corners until something moves them: suppression must see what the detector gave.
    detections = sample.detections
    if len(detections):
        detections = detections.but(whole=detections.xyxy, piece=np.zeros(len(detections), np.int64))
    return sample.but(
        boxes=boxes, detections=detections, pieces=(Piece(sample.name, sample.bounds[None]),), blanked=None
    )


def settled(sample: Sample) -> Sample:
    """Work out the boxes' corners and visible shares again, after pieces have moved or pixels were blanked."""
    return sample.but(boxes=cut(sample.boxes, sample.pieces, sample.blanked))


def cut(boxes: Boxes, pieces: tuple[Piece, ...], blanked: NDArray[np.bool_] | None = None) -> Boxes:
    """Shrink each box around what its piece still shows of it, and give it its visible share."""
    if not len(boxes):
        return boxes
    whole = ordered(boxes.whole)
    xyxy, seen = np.zeros_like(whole), np.zeros(len(boxes))
    for index, piece in enumerate(pieces):
        rows = np.flatnonzero(boxes.piece == index)
        if not len(rows) or not len(piece.rectangles):
            continue
        parts = clip(whole[rows, None], piece.rectangles)
        areas = area(parts)
        shown = (areas > 0)[..., None]
        around = np.hstack(
            [np.where(shown, parts[..., :2], np.inf).min(1), np.where(shown, parts[..., 2:], -np.inf).max(1)]
        )
        xyxy[rows] = np.where(shown.any(1), around, parts[:, 0])
        if blanked is not None:
            areas = _open_areas(_read_only_bytes(blanked), parts.reshape(-1, 4)).reshape(areas.shape)
        seen[rows] = areas.sum(1)
    full = area(whole)
    share = np.divide(seen, full, out=np.zeros_like(seen), where=full > 0)
    return boxes.but(xyxy=xyxy, visible=np.where(share < ROUNDING, 0, np.where(share > 1 - ROUNDING, 1, share)))


def own_shares(original: Sample, tracked: Sample) -> NDArray[np.float64]:
    """Return the visible share of each of a sample's own boxes; of one pasted twice, that of the better copy."""
    boxes = tracked.boxes
    own = np.array([piece.name == original.name for piece in tracked.pieces])[boxes.piece]
    own &= boxes.rows < len(original.boxes)
    shares = np.zeros(len(original.boxes))
    np.maximum.at(shares, boxes.rows[own], boxes.visible[own])
    return shares


def _read_only_bytes(blanked: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """One array type for every raster, so that the kernel compiles once."""
    view = np.ascontiguousarray(blanked).view(np.uint8)
    view.flags.writeable = False
    return view


@njit(nogil=True, cache=True)
def open_area(blanked: NDArray[np.uint8], x1: float, y1: float, x2: float, y2: float) -> float:
    """The area of a rectangle that is not blanked. A pixel on its edge counts by the part that lies inside."""
    x1, y1, x2, y2 = max(x1, 0.0), max(y1, 0.0), min(x2, blanked.shape[1]), min(y2, blanked.shape[0])
    if not (x1 < x2 and y1 < y2):
        return 0.0
    left, right, total = int(x1), math.ceil(x2), 0.0
    for y in range(int(y1), math.ceil(y2)):
        row = blanked[y, left:right]
        hidden = np.uint32(0)
        for x in range(len(row)):
            hidden = np.uint32(hidden + row[x])
        length = float(len(row) - hidden) - (x1 - left) * (1 - row[0]) - (right - x2) * (1 - row[-1])
        total += length * (min(y2, y + 1) - max(y1, y))
    return total


@njit(nogil=True, cache=True)
def _open_areas(blanked: NDArray[np.uint8], rectangles: NDArray[np.float64]) -> NDArray[np.float64]:
    areas = np.empty(len(rectangles))
    for index in range(len(rectangles)):
        box = rectangles[index]
        areas[index] = open_area(blanked, box[0], box[1], box[2], box[3])
    return areas
