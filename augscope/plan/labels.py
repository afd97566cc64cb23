"""The objects of every draw of a plan, found without reading a pixel."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area, clip
from augscope.core.shapes import Patch
from augscope.plan import visibility
from augscope.plan.bounds import by_area, loosen
from augscope.plan.nodes import Flags, Floats, Integers, Node
from augscope.plan.originals import Original
from augscope.plan.outlines import RingTable, outline_bounds
from augscope.plan.pieces import MOST_KEPT_EMPTY, PieceFinder
from augscope.plan.planes import COVERED, NO_PLANE, Plane
from augscope.plan.polygons import starts
from augscope.plan.rasters import RunTable, pixels_in_view, show_a_pixel
from augscope.plan.rules import LabelRules
from augscope.plan.segments import PieceView
from augscope.plan.visibility import ROUNDING, PieceTable

NO_QUADS = np.zeros((0, 4, 2))

_FEW_PIXELS = 32
"""A shape that covers about this many pixels of the canvas, or fewer, may miss the centres of them all."""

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
        self._firsts = np.array([0, *itertools.accumulate(len(original.xyxy) for original in self.originals)])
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
        boxes = self.pieces.source, self._firsts, self.source_xyxy, self._quads
        rows = _Rows(*visibility.cut_boxes(chosen, *boxes, plane, keep_lost, *self.table))
        is_covered = bool(plane.size) and plane.max() >= COVERED
        self.areas[chosen] = visibility.piece_areas(chosen, plane if is_covered else NO_PLANE, *self.table)
        if self.rules.visible_by == "bounds":
            sizes = np.ascontiguousarray(self.node.size[self.pieces.draw])
            loosen(*rows, self.source_xyxy, self._quads, self.pieces.matrix, sizes)
        if self.rules.box_from == "shape":
            if self._has_shape.any():
                self._follow_shapes(rows, plane)
        elif (self.rules.box_from == "outline" or self.rules.visible_by == "mask") and self._has_segment.any():
            self._follow_outlines(rows, plane)
        if is_covered:
            if self.rules.box_from != "corners":
                self._fit_to_uncovered(rows, plane)
            _shrink(rows.xyxy, rows.visible, plane)
        if self.rules.visible_by == "bounds":
            by_area(*rows, self.source_xyxy, self.pieces.matrix)
        return rows

    @cached_property
    def classes(self) -> Integers:
        """Each row's class. In a mirror, left and right have changed places."""
        classes = self.column(lambda original: original.sample.boxes.labels)[self.box]
        mirrored = self.pieces.mirrored[self.piece]
        sources = self.pieces.source[self.piece]
        for source in np.unique(sources[mirrored]).tolist():
            if swaps := self.rules.swaps(self.originals[source].sample.classes):
                rows = mirrored & (sources == source)
                classes[rows] = [swaps.get(label, label) for label in classes[rows].tolist()]
        return classes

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

    def shown(self, piece: int, plane: Plane) -> PieceView:
        """Describe one piece."""
        return PieceView(
            self.pieces.matrix[piece], self.table.of_piece(piece), plane, bool(self.pieces.mirrored[piece])
        )

    def outline_bounds(self, piece: Integers, box: Integers) -> Floats:
        """Return the rectangle around what shows of some rows' outlines: zeros if nothing, NaN with no outline."""
        return self._bounds(piece, box, of_shapes=False)[0]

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
        original, row = self.owner(box)
        return original.patch(row)

    @cached_property
    def _has_segment(self) -> Flags:
        return self.column(lambda original: original.has_segment)

    @cached_property
    def _has_shape(self) -> Flags:
        return self._has_segment | ~np.isnan(self._quads[:, 0, 0]) if len(self._quads) else self._has_segment

    @cached_property
    def _is_unmoved(self) -> Flags:
        matrices = self.pieces.matrix
        return np.asarray((matrices == np.eye(3) * matrices[:, 2:, 2:]).all((1, 2)))

    def _sources_of(self, piece: Integers, box: Integers) -> tuple[list[Original], Integers]:
        """The originals that some rows are from, and each row's place among the objects of those alone."""
        sources = self.pieces.source[piece]
        used = np.flatnonzero(np.bincount(sources)) if len(sources) else np.zeros(1, np.int64)
        skipped = np.zeros(len(self.originals), np.int64)
        skipped[used] = self._firsts[used] - starts(np.diff(self._firsts)[used])[:-1]
        return [self.originals[source] for source in used.tolist()], box - skipped[sources]

    def _bounds(self, piece: Integers, box: Integers, *, of_shapes: bool) -> tuple[Floats, Flags]:
        originals, objects = self._sources_of(piece, box)
        rings = RingTable.joined([each.shape_table if of_shapes else each.outline_table for each in originals])
        return outline_bounds(piece, objects, *rings, *self.table)

    def _follow_outlines(self, rows: _Rows, plane: Plane) -> None:
        """Fit boxes to their outlines' outer edges, or measure shares on their segments' bitmaps, as the rules ask."""
        tight, is_whole = self._bounds(rows.piece, rows.box, of_shapes=False)
        has_outline = ~np.isnan(tight[:, 0])
        if self.rules.box_from == "outline":
            rows.xyxy[has_outline] = tight[has_outline]
            rows.visible[area(rows.xyxy) == 0] = 0
        if self.rules.visible_by != "mask":
            return
        shows = has_outline & (rows.visible > 0)
        rows.visible[shows & is_whole] = 1
        if len(chosen := np.flatnonzero(shows if plane.size else shows & ~is_whole)):
            runs, objects = self._decoded(rows.box[chosen])
            seen, totals = pixels_in_view(rows.piece[chosen], objects, *runs, plane, *self.table)
            rows.visible[chosen[totals > 0]] = seen[totals > 0] / totals[totals > 0]

    def _follow_shapes(self, rows: _Rows, plane: Plane) -> None:
        """Fit boxes to what is left of their objects' shapes, and lose those of which no pixel shows."""
        # An object that nothing has touched keeps the box that it was labelled with.
        is_in_place = self._is_unmoved[rows.piece]
        if is_in_place.any():
            is_in_place &= (np.abs(rows.xyxy - self.source_xyxy[rows.box]) < ROUNDING).all(1)
        chosen = np.flatnonzero(self._has_shape[rows.box] & (rows.visible > 0) & ~(is_in_place & (rows.visible == 1)))
        if not len(chosen):
            return
        piece, box = rows.piece[chosen], rows.box[chosen]
        tight, is_whole = self._bounds(piece, box, of_shapes=True)
        has_segment, is_empty = self._has_segment[box], np.isnan(tight[:, 0])
        if not has_segment.all():  # Of a rotated box, only the part within its upright one counts.
            tight[~has_segment] = clip(tight[~has_segment], rows.xyxy[chosen[~has_segment]])
        is_fitted = ~(is_empty | (is_in_place[chosen] & is_whole))
        rows.xyxy[chosen[is_fitted]] = tight[is_fitted]

        shares = (area(tight) > 0) * 1.0
        is_counted = (shares > 0) & (~is_whole | bool(plane.size))
        pixels = area(tight)
        is_measured = has_segment & (self.rules.visible_by == "mask")
        if is_counted.any():
            seen, totals = self._count_pixels(piece[is_counted], box[is_counted], plane)
            # An enlarged image may show a part of a pixel whose centre is out of view.
            shares[is_counted] = np.maximum(seen, 0.5) / np.maximum(totals, 1)
            is_measured[is_counted] &= totals > 0
            pixels[is_counted] = seen * _magnification(self.pieces.matrix[piece[is_counted]])
        is_thin = np.minimum(tight[:, 2] - tight[:, 0], tight[:, 3] - tight[:, 1]) < 2
        if len(few := np.flatnonzero((shares > 0) & (is_thin | (pixels < _FEW_PIXELS)))):
            runs, numbers = self._decoded(box[few])
            shows = show_a_pixel(piece[few], numbers, tight[few], *runs, plane, *self.table)
            has_none = np.diff(runs.firsts)[numbers] == 0  # It is thinner than a pixel, and was so when labelled.
            shares[few] *= shows | has_none

        is_measured = (is_measured | (shares == 0)) & ~is_empty
        rows.visible[chosen[is_measured]] = shares[is_measured]

    def _count_pixels(self, piece: Integers, box: Integers, plane: Plane) -> tuple[Integers, Integers]:
        """Count the pixels of each row's shape that show, and all that it has in its own image."""
        originals, objects = self._sources_of(piece, box)
        runs = RunTable.joined([original.shape_runs for original in originals])
        return pixels_in_view(piece, objects, *runs, plane, *self.table)

    def _decoded(self, box: Integers) -> tuple[RunTable, Integers]:
        """The bitmaps of some rows' objects, and each row's place among them."""
        boxes, places = np.unique(box, return_inverse=True)
        return RunTable.of_patches([self._patch(each) for each in boxes.tolist()]), places

    def _fit_to_uncovered(self, rows: _Rows, plane: Plane) -> None:
        """Fit boxes to the pixels of their segments that no bitmap is pasted over."""
        shown = cache(lambda piece: self.shown(piece, plane))
        for row in np.flatnonzero((rows.visible > 0) & self._has_segment[rows.box]).tolist():
            patch, piece = self._patch(int(rows.box[row])), shown(rows.piece[row])
            if piece.covers(patch):
                bitmap, (left, top, _, _) = piece.moved(patch)
                _fit(rows.xyxy, rows.visible, row, bitmap, left, top)


def _magnification(matrices: Floats) -> Floats:
    """About how many pixels of the canvas one of the source becomes."""
    return (
        np.abs(matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]) / matrices[:, 2, 2] ** 2
    )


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
