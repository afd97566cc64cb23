"""One draw's pixels, node by node: the image, the mask, and the planes that say which pixels are hidden."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

import augscope_ops
from augscope.core.device import Device
from augscope.plan.nodes import Blend, Node, Pixels, Relabel, Source, Stack, Warp, originals_of, taken
from augscope.plan.pasting import Array, Rectangle, alike, blended, chosen, pasted, with_frames
from augscope.plan.polygons import moved, rectangle
from augscope.plan.resizing import interpolate
from augscope.plan.visibility import BLANKED, COVERED, CUT_AWAY, Plane
from augscope_ops.devices import array_module
from augscope_ops.nearest import nearest


class Renderer:
    """Renders nodes, with NumPy or CuPy as the arrays come. The pixels of the nodes in `kept` are made only once."""

    def __init__(self, device: Device) -> None:
        self.device = device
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
        if isinstance(node, Warp):
            image = self.image(node.child, row, _reach(node, row))
            return self._warped(node, row, image, 0 if node.fill is None else float(node.fill[row]), "linear")
        if isinstance(node, Stack):
            return self._stacked_image(node, row, None)
        if isinstance(node, Blend):
            under, over = alike([self.image(child, row) for child in node.children], _frames(node, row))
            if node.opacity is None:
                return chosen(node.bitmaps[row][..., None], over, under)
            return blended(under, over, float(node.opacity[row]))
        image = self.image(node.children[0], row)
        return node.paint(image, row, self.device) if isinstance(node, Pixels) and image.size else image

    def _stacked_image(self, node: Stack, row: int, wanted: Rectangle | None) -> Array:
        used, sources = _used(node)
        images = alike([self.image(node.children[at], row) for at in used], _frames(node, row))
        fill, size = 0 if node.fill is None else float(node.fill[row]), node.size_at(row)
        return pasted(images, size, sources, node.layers[row], self.device, fill=fill, dtype=node.dtype, wanted=wanted)

    def _mask(self, node: Node, row: int) -> Array | None:
        if isinstance(node, Source):
            return node.originals[node.which[row]].sample.mask
        masks = [self.mask(child, row) for child in node.children]
        if all(mask is None for mask in masks):
            return None
        if isinstance(node, Warp | Stack):
            fill = 0 if node.fill is None else _ignore_label(node, row)
            return self._moved_labels(node, row, masks, _frames(node, row), fill)
        if isinstance(node, Blend):
            under, over = (each[..., 0] for each in _filled_in(masks, node, row, _frames(node, row)))
            if node.opacity is None:
                return chosen(node.bitmaps[row], over, under)
            return over if node.opacity[row] > 0.5 else under
        mask = masks[0]
        if isinstance(node, Pixels) and node.blanks_mask and mask is not None:
            return chosen(node.blanked(row, self.device), np.array(_ignore_label(node, row)).astype(mask.dtype), mask)
        return mask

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
        if isinstance(node, Warp | Stack):
            return self._moved_labels(node, row, planes, (), 0)
        if isinstance(node, Blend):
            under, over = (each[..., 0] & np.uint8(BLANKED) for each in _filled_in(planes, node, row, ()))
            return np.where(node.bitmaps[row], over, under) if node.opacity is None else under & over
        return planes[0]

    def _moved_labels(
        self, node: Warp | Stack, row: int, labels: Sequence[Any], frames: tuple[int, ...], fill: int
    ) -> Array:
        """Move the children's masks or planes, which have no channel axis."""
        if isinstance(node, Stack):
            (used, sources), filled = _used(node), _filled_in(labels, node, row, frames)
            size, layers = node.size_at(row), node.layers[row]
            return pasted([filled[at] for at in used], size, sources, layers, self.device, fill=fill)[..., 0]
        (given,), size = labels, node.size_at(row)
        if not node.filter.startswith("resize"):
            return self._warped(node, row, given[..., None], fill, "nearest")[..., 0]
        same = size == given.shape[-2:]
        return given if same else self.device.derived(given, ("resized", size), lambda: nearest(given, size))

    def _warped(self, node: Warp, row: int, image: Array, fill: float, interpolation: str) -> Array:
        size = node.size_at(row)
        if node.slices is not None and image.ndim == 4:
            image = _slab(image, *node.slices[row].tolist())
        if image.shape[-1] == 0:
            return array_module(image).empty((*image.shape[:-3], *size, 0), image.dtype)
        if node.filter == "linear":
            options: dict[str, Any] = {"size": size, "interpolation": interpolation, "fill": fill}
            return self.device.run(augscope_ops.warp, image, matrix=node.matrix[row], **options)
        if node.filter != "copy":
            by_area, given = node.filter == "resize", image
            if size == image.shape[-3:-1]:
                return image
            return self.device.derived(image, (node.filter, size), lambda: interpolate(given, size, by_area))
        (across, _, x), (_, down, y), _ = node.matrix[row].tolist()
        if across < 0 or down < 0:
            return _flipped(image, across < 0)
        (from_y, height, y), (from_x, width, x) = map(_overlap, (int(y), int(x)), image.shape[-3:-1], size)
        layers = np.array([[(from_y, from_x), (height, width), (y, x)]])
        return pasted([image], size, [0], layers, self.device, fill=fill)


def _frames(node: Node, row: int) -> tuple[int, ...]:
    return node.extents(row)[:-2]


def _ignore_label(node: Node, row: int) -> int:
    labels = (original.sample.ignore_label for original in originals_of(node, row))
    return next((label for label in labels if label is not None), 0)


def _used(node: Stack) -> tuple[list[int], list[int]]:
    """The children that a stack takes anything from, and each layer's place among them."""
    used = sorted(set(node.sources) or {0})
    return used, [used.index(source) for source in node.sources]


def _filled_in(labels: Sequence[Array | None], node: Node, row: int, frames: tuple[int, ...]) -> list[Array]:
    """Give the children's masks or planes one type, those frames and a channel. A child without one gives zeros."""
    given = [each for each in labels if each is not None]
    dtype, zeros = np.result_type(*(each.dtype for each in given)), array_module(given[0]).zeros
    return [
        with_frames(
            (zeros(child.size_at(row), dtype) if each is None else each.astype(dtype, copy=False))[..., None], frames
        )
        for each, child in zip(labels, node.children, strict=True)
    ]


def _both(plane: Plane | None, flags: Plane) -> Plane:
    return flags if plane is None else plane | flags


def _overlap(shift: int, extent: int, canvas: int) -> tuple[int, int, int]:
    """Where an axis that is moved by `shift` starts to lie on the canvas, for how long, and where that is on it."""
    length = min(extent + shift, canvas) - max(shift, 0)
    return (max(-shift, 0), length, max(shift, 0)) if length > 0 else (0, 0, 0)


def _reach(node: Warp, row: int) -> Rectangle | None:
    """The part of a stack that a warp reads, so that a mosaic is pasted only as far as it will show."""
    if node.filter != "linear" or not isinstance(node.child, Stack) or node.matrix[row, 2, :2].any():
        return None
    (height, width), (rows, columns) = node.size_at(row), node.child.size_at(row)
    xs, ys = moved(rectangle(0.0, 0.0, float(width), float(height)), np.linalg.inv(node.matrix[row])).T.tolist()
    top, left = min(max(math.floor(min(ys)) - 2, 0), rows), min(max(math.floor(min(xs)) - 2, 0), columns)
    return top, left, max(min(math.ceil(max(ys)) + 2, rows), top), max(min(math.ceil(max(xs)) + 2, columns), left)


def _flipped(image: Array, horizontal: bool) -> Array:
    if not horizontal:
        return image[..., ::-1, :, :]
    if image.dtype != np.uint8 or image.shape[-1] > 4 or array_module(image) is not np:
        return image[..., ::-1, :]
    # NumPy would copy such a view a few bytes at a time.
    result = np.empty(image.shape, np.uint8)
    cv2.flip(image.reshape(-1, *image.shape[-2:]), 1, result.reshape(-1, *image.shape[-2:]))
    return result


def _slab(image: Array, first: int, count: int, direction: int) -> Array:
    """Take `count` frames from `first` on, with zeros for those that do not exist."""
    if direction < 0:
        image, first = image[::-1], len(image) - 1 - first
    before, after = max(0, -first), max(0, first + count - len(image))
    inside = image[first + before : first + count - after]
    return array_module(image).pad(inside, [(before, after)] + [(0, 0)] * 3) if before or after else inside
