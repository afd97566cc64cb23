"""The nodes of a plan. Their arrays have a row for each draw, and nothing changes them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

import augscope_ops
from augscope.core import limits
from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.plan.displacement import Displacement
from augscope.plan.originals import Original
from augscope.plan.pasting import Array
from augscope.plan.polygons import Flags as Flags
from augscope.plan.polygons import Floats as Floats
from augscope.plan.polygons import Integers as Integers
from augscope.plan.polygons import are_mirrors, moved
from augscope.plan.sampling import copied, slab
from augscope_ops.devices import array_module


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


def unknown_node(node: Node) -> NoReturn:
    """Refuse a node that some code has no case for. Passing over it would part the labels from the pixels."""
    raise TypeError(f"a plan cannot have a node of the type {type(node).__name__}")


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
        self.size = np.array([original.size for original in self.originals])
        self.depth = np.array([original.depth for original in self.originals])
        if len(self.which) > 1 or len(self.originals) > 1:
            self.size = self.size.take(self.which, 0)
            self.depth = self.depth.take(self.which)

    @classmethod
    def of(cls, original: Original, draws: int = 1) -> Source:
        """Make the source that is one sample in every draw."""
        return cls([original], np.zeros(draws, np.int64))


class Move(Node):
    """The child in another place. It says how points move, and how pixels are sampled."""

    child: Node

    def moved(self, points: Floats, row: int) -> Floats:
        """Return where (N, 2) points of the child, as x, y, go in one draw."""
        raise NotImplementedError

    def sampled(self, image: Array, row: int, fill: float, device: Device, *, labels: bool = False) -> Array:
        """Return one draw's pixels from the child's, which have a channel axis. `labels` are never interpolated."""
        raise NotImplementedError


@dataclass(eq=False)
class Warp(Move):
    """The child under a matrix, on a canvas of `size`.

    Attributes
    ----------
    matrix : float (draws, 3, 3)
        From the child's x, y to the canvas's, on pixel edges.
    filter : str
        "copy" for a move by whole pixels, a mirror or a quarter turn. "resize" and "resize_linear" stretch the child
        over the canvas, the first by area where it shrinks. "linear" takes any matrix.
    fill : float (draws,), or None
        The image's value where the child does not reach: 0 for None, and grey for NaN. A mask gets its ignore label
        there, or else 0.
    slices : int (draws, 3), or None
        The first slice to take, how many, and 1 or -1 for their direction.
    crops : bool
        Whether it can cut anything off. If not, detections that reach outside the image are left as they are.
    mirrors : bool (draws,), or None
        Whether it exchanges left and right. With None, that is where the matrix is a mirror.
    """

    child: Node
    matrix: Floats
    size: Integers
    filter: Literal["copy", "resize", "resize_linear", "linear"]
    fill: Floats | None = None
    slices: Integers | None = None
    crops: bool = True
    mirrors: Flags | None = None

    def __post_init__(self) -> None:
        self.children, self.hides = (self.child,), self.child.hides
        self.depth = self.child.depth if self.slices is None else self.slices[:, 1]
        self.swaps_sides: Flags = are_mirrors(self.matrix) if self.mirrors is None else self.mirrors

    def moved(self, points: Floats, row: int) -> Floats:
        return moved(np.array(points, np.float64, order="C"), self.matrix[row])

    def sampled(self, image: Array, row: int, fill: float, device: Device, *, labels: bool = False) -> Array:
        size = self.size_at(row)
        if self.slices is not None and image.ndim == 4:
            first, count, direction = self.slices[row].tolist()
            image = slab(image, first, count, direction, fill)
        if image.shape[-1] == 0:
            return array_module(image).empty((*image.shape[:-3], *size, 0), image.dtype)
        if self.filter == "copy":
            return copied(image, self.matrix[row], size, fill, device)
        if self.filter == "linear":
            options: dict[str, Any] = {"size": size, "interpolation": "nearest" if labels else "linear", "fill": fill}
            return device.run(augscope_ops.warp, image, matrix=self.matrix[row], **options)
        if size == image.shape[-3:-1]:
            return image
        interpolation = "nearest" if labels else "area" if self.filter == "resize" else "linear"
        return augscope_ops.resize(image, size, interpolation=interpolation)


@dataclass(eq=False)
class Bend(Move):
    """The child under a smooth displacement, in the draws that have one."""

    child: Node
    displacements: Mapping[int, Displacement]

    def __post_init__(self) -> None:
        self.children, self.hides = (self.child,), self.child.hides
        self.size, self.depth = self.child.size, self.child.depth

    def moved(self, points: Floats, row: int) -> Floats:
        return self.displacements[row].middle_slice.moved(points)

    def sampled(self, image: Array, row: int, fill: float, device: Device, *, labels: bool = False) -> Array:
        if image.shape[-1] == 0 or row not in self.displacements:
            return image
        displacement = self.displacements[row] if image.ndim == 4 else self.displacements[row].middle_slice
        return device.run(
            augscope_ops.displace,
            image,
            field=displacement.lattice,
            spacing=displacement.spacing,
            interpolation="nearest" if labels else "linear",
            fill=fill,
        )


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
        There it may only call operators and take views, since a batch's launches wait for one another.
    op : str
        The step that it is from. The draws of a batch share the launches of one step.
    """

    child: Node
    paint: Callable[[NDArray[Any], int, Device], NDArray[Any]]
    holes: Callable[[int, Device], NDArray[np.bool_]] | None = None
    blanks_mask: bool = False
    on_gpu: Literal["cannot", "can", "gains"] = "cannot"
    op: str = ""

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


def world_matrix(node: Node, row: int) -> Floats | None:
    """Return where one draw of a volume lies in the world, as `Sample.affine`. No matrix can after a perspective."""
    forward = np.eye(4)
    while not isinstance(node := taken(node, row), Source):
        move = np.eye(4)
        if isinstance(node, Warp):
            if node.matrix[row, 2, :2].any():
                return None
            move[:2, [0, 1, 3]] = node.matrix[row, :2] / node.matrix[row, 2, 2]
            move[:2, 3] += move[:2, :2].sum(1) / 2 - 0.5  # a voxel's index is that of its centre
            if node.slices is not None and node.depth[row]:
                first, _, direction = node.slices[row]
                move[2, 2:] = direction, -direction * first
        elif isinstance(node, Stack) and 0 in node.sources:
            start, _, to = node.layers[row, node.sources.index(0)]
            move[:2, 3] = (to - start)[::-1]
        forward, node = forward @ move, node.children[0]
    affine = node.originals[node.which[row]].sample.affine
    return None if affine is None else affine @ np.linalg.inv(forward)


def originals_of(node: Node, row: int) -> list[Original]:
    """Return the samples that one draw of a node is made from, its own first."""
    found, waiting = [], [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, Source):
            found.append(node.originals[node.which[row]])
        elif isinstance(node, When):
            waiting.append(node.then if node.runs[row] else node.otherwise)
        else:
            waiting += node.children[::-1]
    return found
