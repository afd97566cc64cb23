"""The detections of a plan of one draw. They move as objects do, from their source or the last step that set them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.shapes import Skeleton
from augscope.plan import visibility
from augscope.plan.bending import bent_boxes
from augscope.plan.labels import NO_QUADS
from augscope.plan.moving import moved_shapes
from augscope.plan.nodes import Bend, Blend, Integers, Node, Pixels, Relabel, Source, Stack, Warp
from augscope.plan.pieces import PieceFinder, Pieces
from augscope.plan.planes import NO_PLANE
from augscope.plan.polygons import on_canvas, signed_area, starts
from augscope.plan.segments import PieceView
from augscope.plan.visibility import PieceTable

NO_DETECTIONS = Boxes.of()


class _Start(NamedTuple):
    """The detections on one piece of a node: some `rows` of all that it has."""

    node: Node
    piece: int
    found: Boxes
    rows: Integers


class _Restarted(PieceFinder):
    """A walk whose sources are `starts`: the pieces of the nodes that have detections of their own."""

    def __init__(self, walk: PieceFinder, skeletons: Mapping[int, Skeleton], swaps: Mapping[int, int]) -> None:
        super().__init__(walk.bent_labels)
        self._walk, self._skeletons, self._swaps = walk, skeletons, swaps
        self.starts: list[_Start] = []

    def _found(self, node: Node) -> Pieces:
        if not isinstance(node, Source | Relabel | Bend):
            return super()._found(node)
        pieces = self._walk.pieces(node)
        pieces = pieces.only(~self._walk.only_carry_labels(pieces))
        found = detections_of(node, self._walk, self._skeletons, self._swaps)
        count, shapes, points = len(pieces.draw), PieceTable.of(pieces), [pieces.points[:0]]
        for piece in range(count):
            for part in shapes.of_piece(piece):
                part = part if len(part) == 2 else on_canvas(part, pieces.matrix[piece])
                points.append(part[::-1] if signed_area(part) < 0 else part)
        source = len(self.starts) + np.arange(count)
        self.starts += [_Start(node, piece, found, np.flatnonzero(found.piece == piece)) for piece in range(count)]
        matrix, side = np.tile(np.eye(3), (count, 1, 1)), np.zeros(count, np.int64)
        return pieces._replace(
            source=source, side=side, mirrored=np.zeros(count, np.bool_), matrix=matrix, points=np.concatenate(points)
        )

    def _whole(self, sources: Sequence[Source]) -> Pieces:
        return Pieces.joined([self.pieces(source) for source in sources])._replace(draw=np.arange(len(sources)))


def _any(node: Node) -> bool:
    if isinstance(node, Source):
        return len(node.originals[node.which[0]].sample.detections) > 0
    return len(node.detections) > 0 if isinstance(node, Relabel) else any(map(_any, node.children))


def detections_of(node: Node, walk: PieceFinder, skeletons: Mapping[int, Skeleton], swaps: Mapping[int, int]) -> Boxes:
    """Return a node's detections. Once the image has been cut they are too, and those outside it are gone."""
    while isinstance(node, Pixels):
        node = node.child
    if len(node) > 1 or not _any(node):
        return NO_DETECTIONS
    if isinstance(node, Source):
        return node.originals[node.which[0]].tracked.detections
    if isinstance(node, Relabel):
        return node.detections
    if isinstance(node, Bend):
        before = detections_of(node.child, walk, skeletons, swaps)
        return bent_boxes(before, node.displacements[0], node.extents(0), around_shapes=False)
    return _carried(node, _Restarted(walk, skeletons, swaps), skeletons, swaps)


def _carried(node: Node, restarted: _Restarted, skeletons: Mapping[int, Skeleton], swaps: Mapping[int, int]) -> Boxes:
    pieces = restarted.pieces(node)
    shapes, origins = PieceTable.of(pieces), [restarted.starts[source] for source in pieces.source.tolist()]
    found = Boxes.joined([start.found[start.rows] for start in origins])
    counts = np.array([len(start.rows) for start in origins])
    every, given = np.arange(len(origins)), np.array(found.whole, np.float64, order="C")
    piece, rows = every.repeat(counts), np.arange(len(found))
    whole = np.where(np.isfinite(given), visibility.moved_boxes(piece, given, pieces.matrix), np.nan)
    if any(isinstance(each, Stack | Blend) or (isinstance(each, Warp) and each.crops) for each in node.nodes()):
        table = every, starts(counts), np.where(np.isfinite(given).all(1, keepdims=True), given, 0), NO_QUADS
        piece, rows, xyxy, visible = visibility.cut_boxes(every, *table, NO_PLANE, False, *shapes)
    else:
        # Corners that the detector gave the wrong way round stay so.
        whole = np.where(np.tile(given[:, :2] > given[:, 2:], 2), whole[:, [2, 3, 0, 1]], whole)
        xyxy, visible = whole, found.visible
    # The pieces of one node stand together, and their detections go back into the order that they had there.
    fresh = [
        at == 0 or b.node is not origins[at - 1].node or b.piece <= origins[at - 1].piece
        for at, b in enumerate(origins)
    ]
    order = np.lexsort((np.concatenate([start.rows for start in origins])[rows], np.cumsum(fresh)[piece]))
    piece, rows = piece[order], rows[order]
    found = found[rows].but(xyxy=xyxy[order], visible=visible[order], whole=whole[rows], piece=piece)
    shown = [
        PieceView(pieces.matrix[number], shapes.of_piece(number), NO_PLANE, is_mirrored)
        for number, is_mirrored in enumerate(pieces.mirrored.tolist())
    ]
    found = moved_shapes(found, shown, skeletons, lambda points: visibility.moved_keypoints(piece, points, *shapes))
    if not swaps:
        return found
    swapped = np.array([swaps.get(label, label) for label in found.labels.tolist()], np.int64)
    return found.but(labels=np.where(pieces.mirrored[piece], swapped, found.labels))
