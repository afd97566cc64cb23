"""The objects of every draw of a plan, found without reading a pixel."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.shapes import Patch
from augscope.plan import fitting, visibility
from augscope.plan.bounds import by_area, loosen
from augscope.plan.nodes import Flags, Floats, Integers, Node
from augscope.plan.originals import Original
from augscope.plan.outlines import RingTable, outline_bounds
from augscope.plan.pieces import MOST_KEPT_EMPTY, PieceFinder
from augscope.plan.planes import COVERED, NO_PLANE, Plane
from augscope.plan.rasters import RunTable, pixels_in_view, show_a_pixel
from augscope.plan.rules import LabelRules
from augscope.plan.segments import PieceView
from augscope.plan.visibility import PieceTable

NO_QUADS = np.zeros((0, 4, 2))

_NOT_COUNTED = np.zeros((0, 2), np.int64)

Planes = Callable[[Node, int, Mapping[Node, int]], Plane | None]
"""Gives the flags of a node's pixels in one draw, for the pieces that took one way through its blends."""


class _Rows(NamedTuple):
    """The columns of `Labels` for some pieces. They are settled in place."""

    piece: Integers
    box: Integers
    xyxy: Floats
    visible: Floats


class Labels:
    """A row for each object of each piece of a node. The lost ones are left out, unless `keep_lost`.

    `rules` say what a box encloses, and how a visible share is measured.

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
        self, node: Node, walk: PieceFinder, planes: Planes, rules: LabelRules, *, keep_lost: bool = False
    ) -> None:
        self.node, self.rules = node, rules
        self.pieces = walk.pieces(node)
        self.table = PieceTable.of(self.pieces)
        self.originals: Sequence[Original] = walk.originals[:]
        self._sides, self._planes = walk.sides, planes
        self._patches: dict[int, Patch] = {}
        self._firsts = [0, *itertools.accumulate([len(original.xyxy) for original in self.originals])]
        self._quads = _quads([original.sample.boxes for original in self.originals])
        self.source_xyxy = self.column(lambda original: original.xyxy)

        keep_lost &= len(self.pieces.draw) <= MOST_KEPT_EMPTY
        self.areas = np.empty(len(self.pieces.draw))
        found = [self._cut(chosen, plane, keep_lost) for chosen, plane in self._groups()]
        self.piece, self.box, self.xyxy, self.visible = _in_order(found)
        self.areas *= self.pieces.opacity
        if any(original.resumed for original in self.originals):
            self.visible *= self.column(lambda original: original.tracked.boxes.visible)[self.box]

    def _cut(self, chosen: Integers, plane: Plane, keep_lost: bool) -> _Rows:
        """Find the objects of some pieces that share a plane, and note those pieces' areas."""
        boxes = self.pieces.source, np.array(self._firsts), self.source_xyxy, self._quads
        rows = _Rows(*visibility.cut_boxes(chosen, *boxes, plane, keep_lost, *self.table))
        is_covered = bool(plane.size) and plane.max() >= COVERED
        self.areas[chosen] = visibility.piece_areas(chosen, plane if is_covered else NO_PLANE, *self.table)
        if self.rules.visible_by == "bounds":
            sizes = self.node.size.take(self.pieces.draw, 0)
            loosen(*rows, self.source_xyxy, self._quads, self.pieces.matrix, sizes)
        if self.rules.box_from == "shape":
            if self._has_shapes():
                self._follow_shapes(rows, plane)
        elif (self.rules.box_from == "outline" or self.rules.visible_by == "mask") and self._has_shapes():
            self._follow_outlines(rows, plane)
        if is_covered:
            if self.rules.box_from != "corners":
                self._fit_to_uncovered(rows, plane)
            _shrink(rows.xyxy, rows.visible, plane)
        if self.rules.visible_by == "bounds":
            by_area(*rows, self.source_xyxy, self.pieces.matrix)
        return rows

    def column(self, of: Callable[[Original], NDArray[Any]]) -> NDArray[Any]:
        """Join an array of each original, with a row for each of its boxes."""
        return of(self.originals[0]) if len(self.originals) == 1 else np.concatenate(list(map(of, self.originals)))

    @cached_property
    def source_boxes(self) -> Boxes:
        """The boxes of all `originals`, as they were."""
        return Boxes.joined([original.sample.boxes for original in self.originals])

    def owner(self, box: int) -> tuple[Original, int]:
        """Return the original that a box is from, and its row there."""
        source = bisect_right(self._firsts, box) - 1
        return self.originals[source], box - self._firsts[source]

    def plane(self, piece: int) -> Plane:
        """Return the flags of the pixels around a piece."""
        if not self.node.hides:
            return NO_PLANE
        plane = self._planes(self.node, int(self.pieces.draw[piece]), self._sides[self.pieces.side[piece]])
        return NO_PLANE if plane is None else np.require(plane, requirements=["C", "W"])

    def shown(self, piece: int, plane: Plane) -> PieceView:
        """Describe one piece."""
        return PieceView(
            self.pieces.matrix[piece], self.table.of_piece(piece), plane, bool(self.pieces.mirrored[piece])
        )

    def outline_bounds(self, piece: Integers, box: Integers) -> Floats:
        """Return the rectangle around what shows of some rows' outlines: zeros if nothing, NaN with no outline."""
        return outline_bounds(piece, box, *self._outline_table, *self.table)[0]

    def keypoints(self, piece: Integers, given: Floats) -> Floats:
        """Move some rows' keypoints. Those that have left the image, or are pasted over, become zeros."""
        moved = visibility.moved_keypoints(piece, np.array(given, np.float64, order="C"), *self.table)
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

    def _patch(self, box: int) -> Patch:
        if box not in self._patches:
            original, row = self.owner(box)
            self._patches[box] = original.shapes.patch(row)
        return self._patches[box]

    def _has_shapes(self) -> bool:
        return len(self._quads) > 0 or any(any(each.sample.boxes.segments.tolist()) for each in self.originals)

    @cached_property
    def _has_segment(self) -> Flags:
        return self.column(lambda original: original.shapes.has_segment)

    @cached_property
    def _outline_table(self) -> RingTable:
        return RingTable.joined([original.shapes.outline_table for original in self.originals])

    @cached_property
    def _shape_table(self) -> RingTable:
        return RingTable.joined([original.shapes.table for original in self.originals])

    @cached_property
    def _shape_runs(self) -> RunTable:
        return RunTable.joined([original.shapes.runs for original in self.originals])

    def _follow_outlines(self, rows: _Rows, plane: Plane) -> None:
        """Fit boxes to their outlines' outer edges, or measure shares on their segments' bitmaps, as the rules ask."""
        tight, is_whole = outline_bounds(rows.piece, rows.box, *self._outline_table, *self.table)
        if self.rules.box_from == "outline":
            fitting.fit_to_outlines(rows.xyxy, rows.visible, tight)
        if self.rules.visible_by != "mask":
            return
        shows = ~np.isnan(tight[:, 0]) & (rows.visible > 0)
        rows.visible[shows & is_whole] = 1
        if len(chosen := np.flatnonzero(shows if plane.size else shows & ~is_whole)):
            runs, objects = self._decoded(rows.box[chosen])
            seen, totals = pixels_in_view(rows.piece[chosen], objects, is_whole[chosen], *runs, plane, *self.table).T
            rows.visible[chosen[totals > 0]] = seen[totals > 0] / totals[totals > 0]

    def _follow_shapes(self, rows: _Rows, plane: Plane) -> None:
        """Fit boxes to what is left of their objects' shapes, and lose those of which no pixel shows."""
        labelled, matrices = self.source_xyxy, self.pieces.matrix
        has_shape = self.column(lambda original: original.shapes.has_shape) if len(self._quads) else self._has_segment
        chosen = fitting.touched_shapes(*rows, labelled, has_shape, matrices)
        if not len(chosen):
            return
        piece, box = rows.piece.take(chosen), rows.box.take(chosen)
        tight, is_whole = outline_bounds(piece, box, *self._shape_table, *self.table)
        counts = _NOT_COUNTED
        if plane.size or np.count_nonzero(is_whole) < len(chosen):
            counts = pixels_in_view(piece, box, is_whole, *self._shape_runs, plane, *self.table)
        by_mask = self.rules.visible_by == "mask"
        few = fitting.fit_to_shapes(
            *rows, chosen, tight, is_whole, counts, labelled, self._has_segment, matrices, by_mask
        )
        if len(few):
            runs, objects = self._decoded(box[few])
            shows = show_a_pixel(piece[few], objects, tight[few], *runs, plane, *self.table)
            # One without any is thinner than a pixel, and was so when it was labelled.
            has_pixels = runs.firsts[objects + 1] > runs.firsts[objects]
            rows.visible[chosen[few[has_pixels & ~shows]]] = 0

    def _decoded(self, box: Integers) -> tuple[RunTable, Integers]:
        """The bitmaps of some rows' objects, and each row's place among them."""
        places: dict[int, int] = {}
        objects = np.array([places.setdefault(each, len(places)) for each in box.tolist()])
        owners = map(self.owner, places)
        return RunTable.joined([original.shapes.patch_runs(row) for original, row in owners]), objects

    def _fit_to_uncovered(self, rows: _Rows, plane: Plane) -> None:
        """Fit boxes to the pixels of their segments that no bitmap is pasted over."""
        shown = cache(lambda piece: self.shown(piece, plane))
        for row in np.flatnonzero((rows.visible > 0) & self._has_segment[rows.box]).tolist():
            patch, piece = self._patch(int(rows.box[row])), shown(rows.piece[row])
            if piece.covers(patch):
                bitmap, (left, top, _, _) = piece.moved(patch)
                _fit(rows.xyxy, rows.visible, row, bitmap, left, top)


def _quads(boxes: Sequence[Boxes]) -> Floats:
    if all(each.corners is None for each in boxes):
        return NO_QUADS
    return np.concatenate([np.full((len(b), 4, 2), np.nan) if b.corners is None else b.corners for b in boxes])


def _in_order(groups: Sequence[_Rows]) -> Sequence[NDArray[Any]]:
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
