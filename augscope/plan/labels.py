"""The objects of every draw of a plan, found without reading a pixel."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area
from augscope.core.shapes import Patch
from augscope.plan import visibility
from augscope.plan.bounds import by_area, loosen
from augscope.plan.nodes import Floats, Integers, Node
from augscope.plan.originals import Original
from augscope.plan.pieces import MOST_KEPT_EMPTY, Walk
from augscope.plan.segments import Shown
from augscope.plan.visibility import COVERED, NO_PLANE, Plane, Shapes

NO_QUADS = np.zeros((0, 4, 2))

Planes = Callable[[Node, int, Mapping[Node, int]], Plane | None]
"""Gives the flags of a node's pixels in one draw, for the pieces that took one way through its blends."""


class Labels:
    """A row for each object of each piece of a node. The lost ones are left out, unless `keep_lost`.

    With `by_mask`, visible shares go by objects' own masks, and with `by_outline` boxes enclose their outlines. With
    `by_bounds`, a share is the area of the new box over that of the whole moved one, as YOLO measures it.

    Attributes
    ----------
    piece : int (N,)
        Its place in `pieces`.
    box : int (N,)
        Its place in `column`s, which list the boxes of all `originals` one after another.
    xyxy : float (N, 4)
        The rectangle around what is left of it.
    visible : float (N,)
    areas : float (P,)
        Each piece's part of the canvas, times its opacity.
    """

    def __init__(
        self,
        node: Node,
        walk: Walk,
        planes: Planes,
        *,
        by_mask: bool = False,
        by_outline: bool = False,
        by_bounds: bool = False,
        keep_lost: bool = False,
    ) -> None:
        self.node, self.pieces, self._sides, self._planes = node, walk.pieces(node), walk.sides, planes
        self.originals: Sequence[Original] = walk.originals[:]
        self.shapes = Shapes.of(self.pieces)
        self._firsts = np.array([0, *itertools.accumulate(len(original.xyxy) for original in self.originals)])
        self._patches: dict[int, Patch | None] = {}
        self.source_xyxy = self.column(lambda original: original.xyxy)
        keep_lost &= len(self.pieces.draw) <= MOST_KEPT_EMPTY
        quads = _quads([original.sample.boxes for original in self.originals])
        found, self.areas = [], np.empty(len(self.pieces.draw))
        for chosen, plane in self._groups():
            table = self.pieces.source, self._firsts, self.source_xyxy, quads
            piece, box, xyxy, visible = visibility.cut_boxes(chosen, *table, plane, keep_lost, *self.shapes)
            covers = bool(plane.size) and plane.max() >= COVERED
            self.areas[chosen] = visibility.piece_areas(chosen, plane if covers else NO_PLANE, *self.shapes)
            if by_bounds:
                sizes = np.ascontiguousarray(node.size[self.pieces.draw])
                loosen(piece, box, xyxy, visible, self.source_xyxy, quads, self.pieces.matrix, sizes)
            if by_outline:
                tight = self.outline_bounds(piece, box)
                xyxy = np.where(np.isnan(tight), xyxy, tight)
                visible[area(xyxy) == 0] = 0
            if covers or by_mask:
                self._by_pixels(piece, box, xyxy, visible, plane, covers and by_outline, by_mask)
            if covers:
                _shrink(xyxy, visible, plane)
            if by_bounds:
                by_area(piece, box, xyxy, visible, self.source_xyxy, self.pieces.matrix)
            found.append((piece, box, xyxy, visible))
        self.piece, self.box, self.xyxy, self.visible = _in_order(found)
        self.areas *= self.pieces.opacity
        if any(original.resumed for original in self.originals):
            self.visible *= self.column(lambda original: original.tracked.boxes.visible)[self.box]

    def column(self, of: Callable[[Original], NDArray[Any]]) -> NDArray[Any]:
        """Join an array of each original, with a row for each of its boxes."""
        return of(self.originals[0]) if len(self.originals) == 1 else np.concatenate(list(map(of, self.originals)))

    @cached_property
    def source_boxes(self) -> Boxes:
        """The boxes of all `originals`, as they were."""
        return Boxes.joined([original.sample.boxes for original in self.originals])

    def owner(self, box: int) -> tuple[Original, int]:
        """Return the original that a box is from, and its row there."""
        source = int(self._firsts.searchsorted(box, "right")) - 1
        return self.originals[source], box - self._firsts[source]

    def plane(self, piece: int) -> Plane:
        """Return the flags of the pixels around a piece."""
        if not self.node.hides:
            return NO_PLANE
        plane = self._planes(self.node, int(self.pieces.draw[piece]), self._sides[self.pieces.side[piece]])
        return NO_PLANE if plane is None else np.require(plane, requirements=["C", "W"])

    def shown(self, piece: int, plane: Plane) -> Shown:
        """Describe one piece."""
        return Shown(self.pieces.matrix[piece], self.shapes.of_piece(piece), plane)

    def outline_bounds(self, piece: Integers, box: Integers) -> Floats:
        """Return the rectangle around what shows of some rows' outlines: zeros if nothing, NaN with no outline."""
        sources = self.pieces.source[piece]
        used = np.flatnonzero(np.bincount(sources, minlength=1))
        outlines = [outline for source in used.tolist() for outline in self.originals[source].outlines]
        rings = [ring for outline in outlines for ring in outline]
        skipped = np.zeros(len(self.originals), np.int64)
        skipped[used] = self._firsts[used] - visibility.starts(np.diff(self._firsts)[used])[:-1]
        firsts, ends = (visibility.starts(np.fromiter(map(len, each), np.int64)) for each in (outlines, rings))
        vertices = np.concatenate([np.zeros((0, 2)), *rings])
        return visibility.outline_bounds(piece, box - skipped[sources], firsts, ends, vertices, *self.shapes)

    def keypoints(self, piece: Integers, given: Floats) -> Floats:
        """Move some rows' keypoints. Those that have left the image, or are pasted over, become zeros."""
        moved = visibility.moved_keypoints(piece, np.array(given, np.float64, order="C"), *self.shapes)
        for number in np.unique(piece).tolist() if self.node.hides else ():
            if (plane := self.plane(number)).size:
                rows = np.flatnonzero(piece == number)
                x, y = moved[rows, :, :2].astype(np.intp).clip(0, np.array(plane.shape[::-1]) - 1).transpose(2, 0, 1)
                moved[rows] *= (plane[y, x] & COVERED == 0)[..., None]
        return moved

    def _groups(self) -> Iterator[tuple[Integers, Plane]]:
        """The pieces that share a plane, with that plane."""
        if not self.node.hides:
            yield np.arange(len(self.pieces.draw)), NO_PLANE
            return
        keys = self.pieces.draw * len(self._sides) + self.pieces.side
        order = np.argsort(keys, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            yield chosen, self.plane(chosen[0])

    def _patch(self, box: int) -> Patch | None:
        if box not in self._patches:
            original, row = self.owner(box)
            segment = original.sample.boxes.segments[row]
            self._patches[box] = None if segment is None else segment.patch()
        return self._patches[box]

    def _by_pixels(
        self, piece: Integers, box: Integers, xyxy: Floats, visible: Floats, plane: Plane, tighten: bool, by_mask: bool
    ) -> None:
        """Settle, in place, what only an object's bitmap can tell: its visible share, and its box under a bitmap."""
        shown = cache(lambda number: self.shown(number, plane))
        for row in np.flatnonzero(visible > 0).tolist() if tighten or by_mask else ():
            if (patch := self._patch(int(box[row]))) is None:
                continue
            if by_mask and not math.isnan(share := shown(piece[row]).share(patch)):
                visible[row] = share
            if tighten and shown(piece[row]).covers(patch):
                bitmap, (left, top, _, _) = shown(piece[row]).moved(patch)
                _fit(xyxy, visible, row, bitmap, left, top)


def _quads(boxes: Sequence[Boxes]) -> Floats:
    if all(each.corners is None for each in boxes):
        return NO_QUADS
    return np.concatenate([np.full((len(b), 4, 2), np.nan) if b.corners is None else b.corners for b in boxes])


def _in_order(groups: Sequence[tuple[NDArray[Any], ...]]) -> Sequence[NDArray[Any]]:
    if len(groups) == 1:
        return groups[0]
    columns = [np.concatenate(column) for column in zip(*groups, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]


def _shrink(xyxy: Floats, visible: Floats, plane: Plane) -> None:
    """Shrink boxes around their pixels that no bitmap is pasted over."""
    for row in np.flatnonzero((visible > 0) & (visible < 1)).tolist():
        x1, y1, x2, y2 = xyxy[row].clip(0)
        free = plane[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)] & COVERED == 0
        _fit(xyxy, visible, row, free, int(x1), int(y1))


def _fit(xyxy: Floats, visible: Floats, row: int, bitmap: NDArray[np.bool_], left: float, top: float) -> None:
    """Cut a box to the set pixels of a bitmap at that place. With none it is lost."""
    ys, xs = np.flatnonzero(bitmap.any(1)), np.flatnonzero(bitmap.any(0))
    if len(ys):
        xyxy[row] = xyxy[row].clip([left + xs[0], top + ys[0]] * 2, [left + xs[-1] + 1, top + ys[-1] + 1] * 2)
    else:
        visible[row] = 0
