"""Where each source still shows, in every draw of a plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core import limits
from augscope.core.errors import RecipeError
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
from augscope.plan.polygons import halved, kernel, on_source, signed_area, starts
from augscope.plan.warps import shifts

MOST_KEPT_EMPTY = 512
"""A plan of one draw lists the pieces of which nothing is left too, for as long as it has no more than these."""

_SPECK = 1e-9
"""Pixels. A polygon with less area than this is left over from rounding."""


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
        return Pieces(*self[:4], *_carried(self.draw, *self[4:], matrix, corner, size, mirrors, cuts))

    def without(self, holes: Floats) -> Pieces:
        """Cut an ``xyxy`` hole for each draw out of the pieces."""
        return Pieces._make([*self[:6], *_without(self.draw, *self[5:], holes)])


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

    def __init__(self, bent_labels: Callable[[Bend], Mapping[int, Original]]) -> None:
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
            return Pieces._make(_whole(numbers, node.which, node.size))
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

    def _bent(self, node: Bend) -> Pieces:
        before, labels = self.pieces(node.child), self.bent_labels(node)
        bare = np.array([self.number(self.originals[source].bare) for source in before.source.tolist()], np.int64)
        which = np.array(list(labels), np.int64)
        numbers = np.array([self.number(original) for original in labels.values()], np.int64)
        carriers = Pieces._make(_whole(numbers, np.arange(len(which)), node.size[before.draw[which]]))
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
        covered = _overlaps(layers).tolist()
        start, shape, to = np.ascontiguousarray(layers.transpose(2, 1, 0, 3))
        moves = shifts((to - start).reshape(-1, 2)).reshape(len(sources), -1, 3, 3)
        found: list[Pieces] = []
        count = 0
        for layer in sorted(range(len(sources)), key=lambda layer: sources[layer] != 0):
            pieces = self.pieces(node.children[sources[layer]])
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


@kernel
def _whole(numbers: Integers, which: Integers, size: Integers) -> tuple[NDArray[np.generic], ...]:
    draws = len(which)
    matrix, points, source = np.zeros((draws, 3, 3)), np.zeros((2 * draws, 2)), np.empty(draws, np.int64)
    for draw in range(draws):
        source[draw] = numbers[which[draw]]
        matrix[draw, 0, 0] = matrix[draw, 1, 1] = matrix[draw, 2, 2] = 1
        points[2 * draw + 1, 0], points[2 * draw + 1, 1] = size[draw, 1], size[draw, 0]
    side, parts = np.zeros(draws, np.int64), np.ones(draws, np.int64)
    return (
        np.arange(draws),
        source,
        side,
        np.ones(draws),
        np.zeros(draws, np.bool_),
        matrix,
        parts,
        np.full(draws, 2),
        points,
    )


@kernel
def _overlaps(layers: Integers) -> NDArray[np.bool_]:
    """Which later layers lie over each layer in any draw."""
    found = np.zeros((layers.shape[1], layers.shape[1]), np.bool_)
    for draw in range(len(layers)):
        for low in range(len(found)):
            for high in range(low + 1, len(found)):
                both = True
                for axis in range(2):
                    first, second = layers[draw, low, 2, axis], layers[draw, high, 2, axis]
                    end = min(first + layers[draw, low, 1, axis], second + layers[draw, high, 1, axis])
                    both &= end > max(first, second)
                found[low, high] |= both
    return found


@kernel
def _beyond(polygon: Floats, matrix: Floats, axis: int, place: float, sign: float) -> Floats:
    """The part of a polygon on the source that lands past (sign 1) or short of (-1) a place on a canvas's axis."""
    a, b = matrix[axis, 0] - place * matrix[2, 0], matrix[axis, 1] - place * matrix[2, 1]
    return halved(polygon, sign * a, sign * b, sign * (matrix[axis, 2] - place * matrix[2, 2]))


@kernel
def _put(polygon: Floats, corners: Integers, points: Floats, part: int, point: int) -> tuple[int, int]:
    """Append a part, unless nothing is left of it, and return the new counts of parts and points."""
    if len(polygon) == 2:
        solid = polygon[1, 0] > polygon[0, 0] and polygon[1, 1] > polygon[0, 1]
    else:
        solid = signed_area(polygon) > _SPECK
    if not solid:
        return part, point
    corners[part] = len(polygon)
    for at in range(len(polygon)):
        points[point + at, 0], points[point + at, 1] = polygon[at, 0], polygon[at, 1]
    return part + 1, point + len(polygon)


@kernel
def _carried(
    draws: Integers,
    mirrored: Flags,
    matrices: Floats,
    parts: Integers,
    corners: Integers,
    points: Floats,
    moves: Floats,
    windows: Integers,
    sizes: Integers,
    mirrors: Flags,
    cuts: bool,
) -> tuple[Flags, Floats, Integers, Integers, Floats]:
    swapped, products, counts = np.empty_like(mirrored), np.empty_like(matrices), np.empty_like(parts)
    new_corners, new_points = np.empty_like(corners), np.empty((2 * len(points) + 8 * len(corners), 2))
    part = point = new_part = new_point = 0
    for piece in range(len(draws)):
        draw, first = draws[piece], new_part
        swapped[piece] = mirrored[piece] != (len(mirrors) > 0 and mirrors[draw])
        for row in range(3):
            for column in range(3):
                products[piece, row, column] = (
                    moves[draw, row, 0] * matrices[piece, 0, column]
                    + moves[draw, row, 1] * matrices[piece, 1, column]
                    + moves[draw, row, 2] * matrices[piece, 2, column]
                )
        if abs(products[piece, 2, 2]) > 1e30:  # a power of two rounds nothing
            for row in range(3):
                for column in range(3):
                    products[piece, row, column] *= 2.0**-64
        left, top = (float(windows[draw, 1]), float(windows[draw, 0])) if len(windows) else (0.0, 0.0)
        right, bottom = left + sizes[draw, 1], top + sizes[draw, 0]
        level = moves[draw, 0, 1] == 0 and moves[draw, 1, 0] == 0 and moves[draw, 2, 0] == 0 and moves[draw, 2, 1] == 0
        for _ in range(parts[piece]):
            if level and corners[part] == 2:
                x1 = (points[point, 0] * moves[draw, 0, 0] + moves[draw, 0, 2]) / moves[draw, 2, 2]
                y1 = (points[point, 1] * moves[draw, 1, 1] + moves[draw, 1, 2]) / moves[draw, 2, 2]
                x2 = (points[point + 1, 0] * moves[draw, 0, 0] + moves[draw, 0, 2]) / moves[draw, 2, 2]
                y2 = (points[point + 1, 1] * moves[draw, 1, 1] + moves[draw, 1, 2]) / moves[draw, 2, 2]
                x1, x2 = max(min(x1, x2), left), min(max(x1, x2), right)
                y1, y2 = max(min(y1, y2), top), min(max(y1, y2), bottom)
                if x2 > x1 and y2 > y1:
                    new_points[new_point, 0], new_points[new_point, 1] = x1, y1
                    new_points[new_point + 1, 0], new_points[new_point + 1, 1] = x2, y2
                    new_corners[new_part] = 2
                    new_part, new_point = new_part + 1, new_point + 2
            else:
                polygon, matrix = on_source(points[point : point + corners[part]], matrices[piece]), products[piece]
                if cuts:
                    polygon = _beyond(_beyond(polygon, matrix, 0, left, 1.0), matrix, 0, right, -1.0)
                    polygon = _beyond(_beyond(polygon, matrix, 1, top, 1.0), matrix, 1, bottom, -1.0)
                if len(polygon) > 2:
                    new_part, new_point = _put(polygon, new_corners, new_points, new_part, new_point)
            point += corners[part]
            part += 1
        counts[piece] = new_part - first
    return swapped, products, counts, new_corners[:new_part], new_points[:new_point]


@kernel
def _without(
    draws: Integers, matrices: Floats, parts: Integers, corners: Integers, points: Floats, holes: Floats
) -> tuple[Integers, Integers, Floats]:
    """The parts that a hole does not touch come first. Each other leaves what is above, below, left and right of it."""
    counts, new_corners = np.empty_like(parts), np.empty(4 * len(corners), np.int64)
    new_points, scrap = np.empty((4 * (2 * len(points) + 4 * len(corners)), 2)), np.empty((2, 2))
    part = point = new_part = new_point = 0
    for piece in range(len(draws)):
        x1, y1, x2, y2 = holes[draws[piece], 0], holes[draws[piece], 1], holes[draws[piece], 2], holes[draws[piece], 3]
        matrix, first, start, far = matrices[piece], new_part, point, math.inf
        for cutting in (False, True):
            point = start
            for at in range(part, part + parts[piece]):
                polygon = points[point : point + corners[at]]
                point += corners[at]
                if len(polygon) == 2:
                    left, top, right, bottom = polygon[0, 0], polygon[0, 1], polygon[1, 0], polygon[1, 1]
                    touched = min(right, x2) > max(left, x1) and min(bottom, y2) > max(top, y1)
                    if touched and cutting:
                        for side in (
                            (-far, -far, far, y1),
                            (-far, y2, far, far),
                            (-far, y1, x1, y2),
                            (x2, y1, far, y2),
                        ):
                            scrap[0, 0], scrap[0, 1] = max(left, side[0]), max(top, side[1])
                            scrap[1, 0], scrap[1, 1] = min(right, side[2]), min(bottom, side[3])
                            new_part, new_point = _put(scrap, new_corners, new_points, new_part, new_point)
                else:
                    band = _beyond(_beyond(polygon, matrix, 1, y1, 1.0), matrix, 1, y2, -1.0)
                    touched = signed_area(_beyond(_beyond(band, matrix, 0, x1, 1.0), matrix, 0, x2, -1.0)) > _SPECK
                    if touched and cutting:
                        for axis, place, sign in ((1, y1, -1.0), (1, y2, 1.0), (0, x1, -1.0), (0, x2, 1.0)):
                            rest = _beyond(polygon if axis else band, matrix, axis, place, sign)
                            if len(rest) > 2:
                                new_part, new_point = _put(rest, new_corners, new_points, new_part, new_point)
                if not (touched or cutting):
                    new_part, new_point = _put(polygon, new_corners, new_points, new_part, new_point)
        part += parts[piece]
        counts[piece] = new_part - first
    return counts, new_corners[:new_part], new_points[:new_point]
