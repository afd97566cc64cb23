"""The nodes of a plan. Their arrays have a row for each draw, and nothing changes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augscope.core import limits
from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.plan.originals import Original

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def per_draw(value: ArrayLike, *shape: int, dtype: type = np.int64) -> NDArray[Any]:
    """Spread a value over an array of `shape`, whose first axis is the draws."""
    array: NDArray[Any] = np.empty(shape, dtype)
    array[...] = value
    return array


class Node:
    """An image with its labels, in each of some draws.

    Attributes
    ----------
    children : sequence of Node
        What it is made from. The first leads to the sample itself.
    size : int (draws, 2)
        Height and width.
    depth : int (draws,)
        The number of frames or slices; 0 for an image.
    hides : bool
        Whether it or a node below hides single pixels, which only a raster can follow.
    """

    children: Sequence[Node]
    size: Integers
    depth: Integers

    def __post_init__(self) -> None:
        self.hides: bool = any(child.hides for child in self.children)

    def __len__(self) -> int:
        return len(self.size)

    def size_at(self, row: int) -> tuple[int, int]:
        """Return one draw's height and width."""
        height, width = self.size[row].tolist()
        return height, width

    def nodes(self) -> list[Node]:
        """Return this node and those below it, each once."""
        found, waiting = dict[Node, None](), [self]
        while waiting:
            if (node := waiting.pop()) not in found:
                found[node] = None
                waiting += node.children[::-1]
        return list(found)

    def extents(self, row: int) -> tuple[int, ...]:
        """Return one draw's frames, if it has any, and its size."""
        return (int(self.depth[row]), *self.size_at(row)) if self.depth[row] else self.size_at(row)

    def pixels(self, rows: int | slice) -> Any:
        """Return the number of pixels of one draw or of several, all frames together."""
        if isinstance(rows, int):
            return math.prod(self.extents(rows))
        return self.size[rows, 0] * self.size[rows, 1] * np.maximum(self.depth[rows], 1)


def check_canvas(extents: Sequence[int]) -> None:
    """Refuse an image, with its frames, that would pass the pixel limit."""
    if math.prod(extents) > limits.MAX_PIXELS:
        raise ValueError(f"size {' × '.join(map(str, extents))} is past the limit of {limits.MAX_PIXELS:,} pixels")


@dataclass(eq=False)
class Source(Node):
    """A sample: in each draw, ``originals[which[draw]]``."""

    originals: Sequence[Original]
    which: Integers

    def __post_init__(self) -> None:
        self.children, self.hides = (), False
        extents = np.array([original.extents for original in self.originals]).take(self.which, 0)
        self.depth, self.size = extents[:, 0], extents[:, 1:]

    @classmethod
    def of(cls, original: Original, draws: int = 1) -> Source:
        """Make the source that is one sample in every draw."""
        return cls([original], np.zeros(draws, np.int64))


@dataclass(eq=False)
class Warp(Node):
    """The child under a matrix, on a canvas of `size`.

    Attributes
    ----------
    matrix : float (draws, 3, 3)
        From the child's x, y to the canvas's, on pixel edges.
    filter : str
        "copy" for a move by whole pixels or a mirror. "resize" and "resize_linear" stretch the child over the canvas,
        the first by area where it shrinks. "linear" takes any matrix. Masks always take the nearest pixel.
    fill : float (draws,), or None
        The image's value where the child does not reach; a mask then gets its ignore label there, if it has one.
        With None, both get 0.
    slices : int (draws, 3), or None
        The first slice to take, how many, and 1 or -1 for their direction.
    """

    child: Node
    matrix: Floats
    size: Integers
    filter: Literal["copy", "resize", "resize_linear", "linear"]
    fill: Floats | None = None
    slices: Integers | None = None
    crops: bool = True
    """Whether it can cut anything off. If not, detections that reach outside the image are left as they are."""

    def __post_init__(self) -> None:
        self.children, self.hides = (self.child,), self.child.hides
        self.depth = self.child.depth if self.slices is None else self.slices[:, 1]


@dataclass(eq=False)
class Stack(Node):
    """Rectangles of the children on a canvas, later ones over earlier ones.

    Attributes
    ----------
    sources : sequence of int
        The child that each layer is from.
    layers : int (draws, layers, 3, 2)
        Each one's corner on its child, its shape, and its corner on the canvas, as y, x. It lies inside both.
    fill : float (draws,), or None
        As in `Warp`.
    dtype : str or None
        The type to cast the result to.
    """

    children: Sequence[Node]
    size: Integers
    sources: Sequence[int]
    layers: Integers
    fill: Floats | None = None
    dtype: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.depth = self.children[0].depth


@dataclass(eq=False)
class Blend(Node):
    """Two children of one size, the second shown with an `opacity` for each draw, or else where its bitmap is set."""

    children: Sequence[Node]
    opacity: Floats | None = None
    bitmaps: Sequence[NDArray[np.bool_]] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.hides |= self.opacity is None
        self.size, self.depth = self.children[0].size, self.children[0].depth


@dataclass(eq=False)
class Pixels(Node):
    """A change that moves nothing.

    Attributes
    ----------
    paint : callable
        Takes an image, a draw's row and the device, and returns a new image.
    holes : callable or None
        Takes a row and the device, and returns the pixels that `paint` blanks.
    blanks_mask : bool
        Whether those become the mask's ignore label, or else 0.
    on_gpu : "cannot", "can" or "gains"
        Whether `paint` also takes a CuPy array, and whether it computes so much that an image is worth sending there.
    """

    child: Node
    paint: Callable[[NDArray[Any], int, Device], NDArray[Any]]
    holes: Callable[[int, Device], NDArray[np.bool_]] | None = None
    blanks_mask: bool = False
    on_gpu: Literal["cannot", "can", "gains"] = "cannot"

    def __post_init__(self) -> None:
        self.children, self.hides = (self.child,), self.child.hides or self.holes is not None
        self.size, self.depth = self.child.size, self.child.depth
        self._shares: dict[int, float] = {}

    def blanked(self, row: int, device: Device) -> NDArray[np.bool_]:
        """Return the pixels that one draw blanks."""
        assert self.holes is not None
        holes = self.holes(row, device)
        self._shares[row] = np.count_nonzero(holes) / holes.size
        return holes

    def blanked_share(self, row: int, device: Device) -> float:
        """Return their share of the image."""
        if row not in self._shares:
            self.blanked(row, device)
        return self._shares[row]


@dataclass(eq=False)
class Relabel(Node):
    """The child with other detections, in a plan of one draw."""

    child: Node
    detections: Boxes

    def __post_init__(self) -> None:
        self.children, self.hides = (self.child,), self.child.hides
        self.size, self.depth = self.child.size, self.child.depth


@dataclass(eq=False)
class When(Node):
    """One node in the draws in which a step `runs`, and another in the rest."""

    runs: NDArray[np.bool_]
    then: Node
    otherwise: Node

    def __post_init__(self) -> None:
        self.children = self.then, self.otherwise
        super().__post_init__()
        self.size = np.where(self.runs[:, None], self.then.size, self.otherwise.size)
        self.depth = np.where(self.runs, self.then.depth, self.otherwise.depth)


def taken(node: Node, row: int) -> Node:
    """Return the node that stands for `node` in one draw."""
    while isinstance(node, When):
        node = node.then if node.runs[row] else node.otherwise
    return node


def originals_of(node: Node, row: int) -> list[Original]:
    """Return the samples that one draw of a node is made from, its own first."""
    found, waiting = [], [node]
    while waiting:
        node = taken(waiting.pop(), row)
        if isinstance(node, Source):
            found.append(node.originals[node.which[row]])
        waiting += node.children[::-1]
    return found
