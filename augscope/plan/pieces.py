"""Where each source still shows, in every draw of a plan."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core import limits
from augscope.core.errors import RecipeError
from augscope.plan.cutting import carried_parts, overlapping_layers, parts_without, whole_pieces
from augscope.plan.nodes import (
    Bend,
    Blend,
    Flags,
    Floats,
    Integers,
    Node,
    Pixels,
    Relabel,
    Source,
    Stack,
    Warp,
    When,
    unknown_node,
)
from augscope.plan.originals import Original
from augscope.plan.polygons import starts
from augscope.plan.warps import shifts

MOST_KEPT_EMPTY = 512
"""A plan of one draw lists the pieces of which nothing is left too, for as long as it has no more than these."""


class Pieces(NamedTuple):
    """What shows of some sources. A piece is one source under one matrix, in one draw, and has disjoint convex parts.

    While a piece has only been moved and stretched, each part is a rectangle on the canvas, given by two points. Once
    it has turned, parts are clockwise polygons on the source, where a perspective has no horizon to get in the way.

    Attributes
    ----------
    draw, source, side : int (P,)
        `PieceFinder.originals` lists the sources, and `PieceFinder.sides` the ways through blends.
    opacity : float (P,)
    mirrored : bool (P,)
        Whether its left and right have changed places.
    matrix : float (P, 3, 3)
    parts : int (P,)
        How many parts each piece has; `corners` has how many `points` each part has.
    """

    draw: Integers
    source: Integers
    side: Integers
    opacity: Floats
    mirrored: Flags
    matrix: Floats
    parts: Integers
    corners: Integers
    points: Floats

    @classmethod
    def joined(cls, several: Sequence[Pieces]) -> Pieces:
        """Put pieces one after another."""
        return several[0] if len(several) == 1 else cls(*map(np.concatenate, zip(*several, strict=True)))

    def only(self, kept: NDArray[np.bool_]) -> Pieces:
        """Return some of the pieces."""
        parts = kept.repeat(self.parts)
        columns = (column.compress(kept, 0) for column in self[:7])
        return Pieces._make([*columns, self.corners[parts], self.points.compress(parts.repeat(self.corners), 0)])

    def reordered(self, order: Integers) -> Pieces:
        """Return the pieces in another order."""
        parts = _ranges(starts(self.parts)[order], self.parts[order])
        points = _ranges(starts(self.corners)[parts], self.corners[parts])
        return Pieces._make([*(column[order] for column in self[:7]), self.corners[parts], self.points[points]])

    def carried(self, matrix: Floats, corner: Integers, size: Integers, mirrors: Flags, cuts: bool = True) -> Pieces:
        """Move the pieces by their draws' matrices, and cut them to windows at y, x, unless nothing `cuts` them.

        With no rows, `corner` stands for the origin, and `mirrors` for no change of sides.
        """
        return Pieces(*self[:4], *carried_parts(self.draw, *self[4:], matrix, corner, size, mirrors, cuts))

    def without(self, holes: Floats) -> Pieces:
        """Cut an ``xyxy`` hole for each draw out of the pieces."""
        return Pieces._make([*self[:6], *parts_without(self.draw, *self[5:], holes)])


_NO_CORNERS = np.zeros((0, 2), np.int64)
_NO_MIRRORS = np.zeros(0, np.bool_)


def _ranges(firsts: Integers, counts: Integers) -> Integers:
    return np.arange(counts.sum()) + (firsts - starts(counts)[:-1]).repeat(counts)


class PieceFinder:
    """Finds the pieces of nodes, and remembers them.

    A `Bend` parts each piece in two. The first keeps the piece's area, as if nothing had bent. The second follows it at
    once, spans the canvas with no opacity, and only carries the labels, which `bent_labels` has moved.

    Attributes
    ----------
    originals : list of Original
        The sources met so far.
    sides : list of mapping
        For some blends, which of its two children a piece came from; and the bends whose labels it carries.
    """

    def __init__(self, bent_labels: Callable[[PieceFinder, Bend], Mapping[int, Original]]) -> None:
        self.bent_labels = bent_labels
        self.originals: list[Original] = []
        self.sides: list[Mapping[Node, int]] = [{}]
        self.known: dict[Node, Pieces] = {}
        self._numbers: dict[Original, int] = {}

    def pieces(self, node: Node) -> Pieces:
        """Return a node's pieces. Within a draw, the sample's own come first."""
        if node not in self.known:
            self.known[node] = self._found(node)
        return self.known[node]

    def number(self, original: Original) -> int:
        """Return a source's place in `originals`."""
        if original not in self._numbers:
            self._numbers[original] = len(self.originals)
            self.originals.append(original)
        return self._numbers[original]

    def only_carry_labels(self, pieces: Pieces) -> Flags:
        """Tell which pieces only carry labels that a bend has moved."""
        return np.array([original.is_bent for original in self.originals])[pieces.source]

    def _found(self, node: Node) -> Pieces:
        if isinstance(node, Source):
            numbers = np.array([self.number(original) for original in node.originals])
            return Pieces._make(whole_pieces(numbers, node.which, node.size))
        if isinstance(node, Warp):
            size = np.ascontiguousarray(node.size)
            return self.pieces(node.child).carried(node.matrix, _NO_CORNERS, size, node.swaps_sides, node.crops)
        if isinstance(node, Bend):
            return self._bent(node)
        if isinstance(node, When):
            then, otherwise = map(self.pieces, node.children)
            return Pieces.joined([then.only(node.runs[then.draw]), otherwise.only(~node.runs[otherwise.draw])])
        if isinstance(node, (Stack, Blend)):
            return _joined(self._stacked(node) if isinstance(node, Stack) else self._blended(node), len(node))
        if isinstance(node, (Pixels, Relabel)):
            return self.pieces(node.child)
        unknown_node(node)

    def _whole(self, sources: Sequence[Source]) -> Pieces:
        """One piece for each draw of each source, numbered through."""
        numbers = [self.number(each.originals[at]) for each in sources for at in each.which.tolist()]
        sizes = np.concatenate([each.size for each in sources])
        return Pieces._make(whole_pieces(np.array(numbers), np.arange(len(numbers)), sizes))

    def _bent(self, node: Bend) -> Pieces:
        before, labels = self.pieces(node.child), self.bent_labels(self, node)
        bare = np.array([self.number(self.originals[source].bare) for source in before.source.tolist()], np.int64)
        which = np.array(list(labels), np.int64)
        numbers = np.array([self.number(original) for original in labels.values()], np.int64)
        carriers = Pieces._make(whole_pieces(numbers, np.arange(len(which)), node.size[before.draw[which]]))
        sides = len(self.sides) + np.arange(len(which))
        self.sides += [{**self.sides[side], node: 0} for side in before.side[which].tolist()]
        carriers = carriers._replace(draw=before.draw[which], side=sides, opacity=np.zeros(len(which)))
        order = np.argsort(np.concatenate([np.arange(len(bare)), which]), kind="stable")
        pieces = Pieces.joined([before._replace(source=bare), carriers]).reordered(order)
        # Those of an earlier bend have handed their labels on.
        is_spent = np.append(self.only_carry_labels(before), np.zeros(len(which), np.bool_))[order]
        return pieces.only(~is_spent)

    def _stacked(self, node: Stack) -> list[Pieces]:
        layers, sources = node.layers, list(node.sources)
        if all(sources):  # the sample keeps its place as the first piece, though nothing of it shows
            layers, sources = np.concatenate([np.zeros((len(node), 1, 3, 2), np.int64), layers], 1), [0, *sources]
        covered = overlapping_layers(layers).tolist()
        start, shape, to = np.ascontiguousarray(layers.transpose(2, 1, 0, 3))
        moves = shifts((to - start).reshape(-1, 2)).reshape(len(sources), -1, 3, 3)
        children = [node.children[source] for source in sources]
        samples = [child for child in children if isinstance(child, Source)]
        lie_apart = not any(map(any, covered))
        is_in_order = sources[0] == 0 and all(sources[1:])
        if len(samples) == len(children) and lie_apart and is_in_order and len(node) * len(samples) <= MOST_KEPT_EMPTY:
            # As in a mosaic. Each layer of each draw counts as a draw of its own, so that all are moved in one go.
            pieces = self._whole(samples)
            pieces = pieces.carried(moves.reshape(-1, 3, 3), to.reshape(-1, 2), shape.reshape(-1, 2), _NO_MIRRORS)
            return [Pieces(pieces.draw % len(node), *pieces[1:])]
        found: list[Pieces] = []
        count = 0
        for layer in sorted(range(len(sources)), key=lambda layer: sources[layer] != 0):
            pieces = self.pieces(children[layer])
            pieces = pieces.carried(moves[layer], to[layer], shape[layer], _NO_MIRRORS)
            for later in compress(range(len(sources)), covered[layer]):
                corners = to[later], to[later] + shape[later]
                pieces = pieces.without(np.hstack([corner[:, ::-1] for corner in corners], dtype=np.float64))
            count += len(pieces.draw)
            found.append(pieces if count <= MOST_KEPT_EMPTY or not found else pieces.only(pieces.parts > 0))
        return found

    def _blended(self, node: Blend) -> list[Pieces]:
        found = []
        for layer, pieces in enumerate(map(self.pieces, node.children)):
            sides, which = np.unique(pieces.side, return_inverse=True)
            pieces = pieces._replace(side=len(self.sides) + which)
            self.sides += [{**self.sides[side], node: layer} for side in sides.tolist()]
            if node.opacity is not None:
                opacity = node.opacity if layer else 1 - node.opacity
                pieces = pieces._replace(opacity=pieces.opacity * opacity[pieces.draw])
            found.append(pieces)
        return found


def _joined(layers: list[Pieces], draws: int) -> Pieces:
    pieces = Pieces.joined(layers)
    if len(pieces.draw) > MOST_KEPT_EMPTY:
        kept = pieces.parts > 0
        kept[0] = True
        pieces = pieces if kept.all() else pieces.only(kept)
    if (
        len(pieces.corners) > limits.MAX_PARTS
        and np.bincount(pieces.draw, pieces.parts, draws).max() > limits.MAX_PARTS
    ):
        raise RecipeError(f"The steps cut the image into more than the limit of {limits.MAX_PARTS:,} parts.")
    return pieces
