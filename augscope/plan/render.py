"""One draw's pixels, node by node: the image, the mask, and the planes that say which pixels are hidden."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from augscope.core.device import Device
from augscope.plan.nodes import (
    Bend,
    Blend,
    Move,
    Node,
    Pixels,
    Relabel,
    Source,
    Stack,
    Warp,
    originals_of,
    taken,
    unknown_node,
)
from augscope.plan.pasting import Array, Rectangle, alike, blended, chosen, fill_value, pasted, saturated, with_frames
from augscope.plan.planes import BLANKED, COVERED, CUT_AWAY, Plane
from augscope.plan.rules import LabelRules
from augscope.plan.sampling import relabelled
from augscope_ops.devices import array_module


class Renderer:
    """Renders nodes, with NumPy or CuPy as the arrays come. The pixels of the nodes in `kept` are made only once."""

    def __init__(self, device: Device, rules: LabelRules) -> None:
        self.device, self.rules = device, rules
        self.kept: set[Node] = set()
        self._made: dict[tuple[Any, ...], Any] = {}
        self._last_plane: tuple[Any, Plane | None] = None, None

    def image(self, node: Node, row: int, wanted: Rectangle | None = None) -> Array:
        """Return a draw's image. With `wanted`, only that part of it has to be right."""
        node = taken(node, row)
        if isinstance(node, Stack) and node not in self.kept:
            return self._stacked_image(node, row, wanted)
        return self._once(self._image, node, row)

    def mask(self, node: Node, row: int) -> Array | None:
        """Return a draw's mask, if any of its sources has one."""
        return self._once(self._mask, taken(node, row), row)

    def plane(self, node: Node, row: int, side: Mapping[Node, int]) -> Plane | None:
        """Return the flags of a draw's pixels, for pieces that came from that `side` of blends; None if none is set."""
        if not node.hides:
            return None
        node = taken(node, row)
        key = node, row, tuple(side.items())
        if self._last_plane[0] != key:  # a draw's boxes, keypoints and segments ask for it in turn
            self._last_plane = key, self._once(self._plane, *key)
        return self._last_plane[1]

    def bytes_to_make(self, node: Node, row: int) -> int:
        """Estimate a draw's memory: an image, a mask and a plane for each node to make, and a copy of the last."""
        waiting, found = [node], dict[Node, int]()
        while waiting:
            each = taken(waiting.pop(), row)
            if not (isinstance(each, Source) or each in found or ("_image", each, row) in self._made):
                found[each] = 0 if isinstance(each, Relabel) else each.pixels(int(row))
                waiting += each.children
        own = originals_of(node, row)[0].sample
        per_pixel = own.image.shape[-1] * own.image.itemsize + (0 if own.mask is None else own.mask.itemsize) + 1
        return (sum(found.values()) + found.get(taken(node, row), 0)) * per_pixel

    def remember(self, node: Node, image: Array, mask: Array | None) -> None:
        """Take over the pixels that a node of a plan of one draw is known to have."""
        self.kept.add(node)
        self._made |= {(self._image.__name__, node, 0): image, (self._mask.__name__, node, 0): mask}

    def _once(self, make: Callable[..., Any], node: Node, *arguments: Any) -> Any:
        if node not in self.kept:
            return make(node, *arguments)
        key = make.__name__, node, *arguments
        if key not in self._made:
            self._made[key] = make(node, *arguments)
        return self._made[key]

    def _image(self, node: Node, row: int) -> Array:
        if isinstance(node, Source):
            return node.originals[node.which[row]].sample.image
        if isinstance(node, Move):
            image = self.image(node.child, row, _reach(node, row))
            return self._sampled(node, row, image, _fill(node, row, image), labels=False)
        if isinstance(node, Stack):
            return self._stacked_image(node, row, None)
        if isinstance(node, Blend):
            under, over = alike([self.image(child, row) for child in node.children], _frames(node, row))
            if node.opacity is None:
                return chosen(node.bitmaps[row][..., None], over, under)
            return blended(under, over, float(node.opacity[row]))
        if isinstance(node, Pixels):
            image = self.image(node.child, row)
            return node.paint(image, row, self.device) if image.size else image
        if isinstance(node, Relabel):
            return self.image(node.child, row)
        unknown_node(node)

    def _stacked_image(self, node: Stack, row: int, wanted: Rectangle | None) -> Array:
        used, sources = _used(node)
        images = alike([self.image(node.children[at], row) for at in used], _frames(node, row))
        fill, size = _fill(node, row, images[0]), node.size_at(row)
        return pasted(images, size, sources, node.layers[row], self.device, fill=fill, dtype=node.dtype, wanted=wanted)

    def _mask(self, node: Node, row: int) -> Array | None:
        if isinstance(node, Source):
            return node.originals[node.which[row]].sample.mask
        masks = [self.mask(child, row) for child in node.children]
        if all(mask is None for mask in masks):
            return None
        ignored = _ignore_label(node, row)
        if isinstance(node, Move | Stack):
            mask = self._moved_labels(node, row, masks, _frames(node, row), ignored)
            if isinstance(node, Warp) and node.swaps_sides[row] and (swaps := self._swaps(node, row)):
                return relabelled(mask, swaps)
            return mask
        if isinstance(node, Blend):
            under, over = (each[..., 0] for each in _filled_in(masks, node, row, _frames(node, row), ignored))
            if node.opacity is None:
                return chosen(node.bitmaps[row], over, under)
            return over if node.opacity[row] > 0.5 else under
        if not isinstance(node, Pixels | Relabel):
            unknown_node(node)
        given = masks[0]
        if isinstance(node, Pixels) and node.blanks_mask and given is not None:
            return chosen(node.blanked(row, self.device), np.array(ignored).astype(given.dtype), given)
        return given

    def _swaps(self, node: Node, row: int) -> dict[int, int]:
        """What a mirror makes of the mask's labels. The first sample that names any has the say."""
        names = (original.sample.mask_classes for original in originals_of(node, row))
        return self.rules.swaps(next(filter(None, names), {}))

    def _plane(self, node: Node, row: int, side: tuple[tuple[Node, int], ...]) -> Plane | None:
        sides = dict(side)
        if isinstance(node, Blend) and node in sides:
            plane = self.plane(node.children[sides[node]], row, sides)
            if node.opacity is not None:
                return plane
            bitmap = node.bitmaps[row]
            return _both(plane, ~bitmap * np.uint8(CUT_AWAY) if sides[node] else bitmap * np.uint8(COVERED))
        planes = [self.plane(child, row, sides) for child in node.children]
        if isinstance(node, Pixels) and node.holes is not None:
            return _both(planes[0], node.blanked(row, self.device).view(np.uint8))
        if all(plane is None for plane in planes):
            return None
        if isinstance(node, Bend) and node in sides and planes[0] is not None:
            planes = [planes[0] & np.uint8(BLANKED)]  # The labels that it carries have already lost what is covered.
        if isinstance(node, Move | Stack):
            return self._moved_labels(node, row, planes, (), 0)
        if isinstance(node, Blend):
            under, over = (each[..., 0] & np.uint8(BLANKED) for each in _filled_in(planes, node, row, (), 0))
            return np.where(node.bitmaps[row], over, under) if node.opacity is None else under & over
        if isinstance(node, Pixels | Relabel):
            return planes[0]
        unknown_node(node)

    def _moved_labels(
        self, node: Move | Stack, row: int, labels: Sequence[Any], frames: tuple[int, ...], fill: int
    ) -> Array:
        """Move the children's masks or planes, which have no channel axis."""
        if isinstance(node, Stack):
            (used, sources), filled = _used(node), _filled_in(labels, node, row, frames, fill)
            size, layers = node.size_at(row), node.layers[row]
            return pasted([filled[at] for at in used], size, sources, layers, self.device, fill=fill)[..., 0]
        return self._sampled(node, row, labels[0], fill, labels=True)

    def _sampled(self, node: Move, row: int, pixels: Array, fill: float, *, labels: bool) -> Array:
        def make() -> Array:
            if labels:
                return node.sampled(pixels[..., None], row, fill, self.device, labels=True)[..., 0]
            return node.sampled(pixels, row, fill, self.device)

        # The app resizes the same sample again at every move of a slider.
        if isinstance(node, Warp) and node.filter.startswith("resize") and node.size_at(row) != node.child.size_at(row):
            return self.device.derived(pixels, (node.filter, node.size_at(row)), make)
        return make()


def _fill(node: Node, row: int, image: Array) -> float:
    if isinstance(node, Warp | Stack) and node.fill is not None:
        return fill_value(node.fill[row], image.dtype)
    return 0


def _frames(node: Node, row: int) -> tuple[int, ...]:
    return node.extents(row)[:-2]


def _ignore_label(node: Node, row: int) -> int:
    labels = (original.sample.ignore_label for original in originals_of(node, row))
    return next((label for label in labels if label is not None), 0)


def _used(node: Stack) -> tuple[list[int], list[int]]:
    """The children that a stack takes anything from, and each layer's place among them."""
    used = sorted(set(node.sources) or {0})
    return used, [used.index(source) for source in node.sources]


def _filled_in(labels: Sequence[Array | None], node: Node, row: int, frames: tuple[int, ...], fill: int) -> list[Array]:
    """Give the children's masks or planes one type, those frames and a channel. A child without one gives `fill`."""
    given = [each for each in labels if each is not None]
    dtype = np.result_type(*(each.dtype for each in given))
    filled = []
    for each, child in zip(labels, node.children, strict=True):
        if each is None:
            each = array_module(given[0]).full(child.size_at(row), saturated(fill, dtype).item(), dtype)
        filled.append(with_frames(each.astype(dtype, copy=False)[..., None], frames))
    return filled


def _both(plane: Plane | None, flags: Plane) -> Plane:
    return flags if plane is None else plane | flags


def _reach(node: Move, row: int) -> Rectangle | None:
    """The part of a stack that a warp reads, so that a mosaic is pasted only as far as it will show."""
    if not isinstance(node, Warp) or node.filter != "linear" or not isinstance(taken(node.child, row), Stack):
        return None
    (a, b, c), (d, e, f), (g, h, i) = node.matrix[row].tolist()
    determinant = a * e - b * d
    if g or h or not determinant:
        return None
    (height, width), (rows, columns) = node.size_at(row), node.child.size_at(row)
    corners = [(x * i - c, y * i - f) for x in (0, width) for y in (0, height)]
    xs = [(e * x - b * y) / determinant for x, y in corners]
    ys = [(a * y - d * x) / determinant for x, y in corners]
    top, left = min(max(math.floor(min(ys)) - 2, 0), rows), min(max(math.floor(min(xs)) - 2, 0), columns)
    return top, left, max(min(math.ceil(max(ys)) + 2, rows), top), max(min(math.ceil(max(xs)) + 2, columns), left)
