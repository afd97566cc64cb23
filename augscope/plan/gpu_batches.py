"""Rendering many draws on the GPU, a node at a time, so that they share each launch."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from augscope.core.device import Device
from augscope.plan.nodes import Node, Pixels, Relabel, Source, Warp, originals_of, taken
from augscope.plan.pasting import Array, Rectangle
from augscope.plan.render import Renderer
from augscope.plan.rules import LabelRules
from augscope_ops import batching, devices


def rendered_on_gpu(draws: Sequence[tuple[Renderer, Node, int]]) -> tuple[list[Array], list[Array | None]]:
    """Return the images and the masks of some draws, for `stacked_on_gpu`. Running out of memory is an error here.

    A draw is the renderer of its plan, the node to render, and its row. The draws may come from different plans.
    """
    uploads = _SourcesOnGpu()
    images = [_DrawRenderer(renderer.rules, node, row, uploads, makes_mask=False) for renderer, node, row in draws]
    masks = [_DrawRenderer(renderer.rules, node, row, uploads, makes_mask=True) for renderer, node, row in draws]
    with devices.current_gpu():
        for parts in (images, masks):
            for layers in batching.in_rounds([part.layers() for part in parts], key=lambda layer: layer.work):
                batching.launched_together(partial(each.part.make, node) for each in layers for node in each.nodes)
    return [part.result for part in images], [part.result for part in masks]


def stacked_on_gpu(arrays: Sequence[Array]) -> Array:
    """Stack arrays of one shape and type, from either side, with one launch."""
    with devices.current_gpu():
        if not any(map(devices.is_device_array, arrays)):
            return devices.to_gpu(np.stack(arrays))
        arrays = [devices.to_gpu(array) for array in arrays]
        stack: Array = devices.array_module(arrays[0]).empty((len(arrays), *arrays[0].shape), arrays[0].dtype)
        batching.launched_together(partial(batching.assign, stack[at], array) for at, array in enumerate(arrays))
        return stack


class _Layer(NamedTuple):
    """Nodes of one draw that do the same work, and of which none needs another."""

    work: Hashable
    part: _DrawRenderer
    nodes: list[Node]


class _SourcesOnGpu:
    """Sends an array to the GPU once, however many draws use it."""

    def __init__(self) -> None:
        self._sent: dict[int, tuple[Array, Array]] = {}

    def on_gpu(self, array: Array) -> Array:
        if devices.is_device_array(array):
            return array
        if id(array) not in self._sent:
            self._sent[id(array)] = array, devices.to_gpu(array)  # Holding the array keeps its id from being reused.
        return self._sent[id(array)][1]


class _DrawRenderer(Renderer):
    """Makes one draw's image, or its mask. Each node is made on request, from children that are already there."""

    def __init__(self, rules: LabelRules, node: Node, row: int, uploads: _SourcesOnGpu, *, makes_mask: bool) -> None:
        super().__init__(Device(), rules)
        self._root, self._row = taken(node, row), row
        self._uploads, self._makes_mask = uploads, makes_mask
        self._pixels: dict[Node, Any] = {}
        self._uses_left: Counter[Node] = Counter()
        self._is_on_gpu = False

    @property
    def result(self) -> Any:
        return self._pixels.get(self._root)

    def layers(self) -> list[_Layer]:
        """Return the nodes to make, in an order that has children first."""
        if self._makes_mask and all(each.sample.mask is None for each in originals_of(self._root, self._row)):
            return []
        heights: dict[Node, int] = {}

        def height_of(node: Node) -> int:
            if node not in heights:
                children = self._children(node)
                self._uses_left.update(children)
                heights[node] = 1 + max(map(height_of, children), default=0)
            return heights[node]

        height_of(self._root)
        layers = defaultdict(list)
        for node in sorted(heights, key=heights.__getitem__):
            layers[heights[node], _work_of(node)].append(node)
        return [_Layer(work, self, nodes) for (_, work), nodes in layers.items()]

    def make(self, node: Node) -> None:
        """Make a node, and let go of the children that no other node needs."""
        self._is_on_gpu = self._suits_gpu(node)
        self._pixels[node] = self._mask(node, self._row) if self._makes_mask else self._image(node, self._row)
        for child in self._children(node):
            self._uses_left[child] -= 1
            if not self._uses_left[child]:
                del self._pixels[child]

    def image(self, node: Node, row: int, wanted: Rectangle | None = None) -> Array:
        pixels = self._pixels[taken(node, row)]
        return self._uploads.on_gpu(pixels) if self._is_on_gpu else devices.to_host(pixels)

    def mask(self, node: Node, row: int) -> Array | None:
        return None if self._pixels[taken(node, row)] is None else self.image(node, row)

    def _children(self, node: Node) -> list[Node]:
        return [taken(child, self._row) for child in node.children]

    def _suits_gpu(self, node: Node) -> bool:
        """Pixels go to the GPU for the first node that computes there. Until then a crop is a view on the host."""
        if isinstance(node, Pixels) and not self._makes_mask:
            return node.on_gpu != "cannot"
        is_window = isinstance(node, Warp) and node.filter == "copy"
        is_window = is_window and node.pixels(self._row) < node.children[0].pixels(self._row)
        is_unchanged = isinstance(node, Source | Relabel) or (isinstance(node, Pixels) and not node.blanks_mask)
        if is_window or is_unchanged:
            return any(devices.is_device_array(self._pixels[child]) for child in self._children(node))
        return True


def _work_of(node: Node) -> Hashable:
    """Nodes that agree in this launch the same kernels."""
    if isinstance(node, Warp):
        return "Warp", node.filter
    return type(node).__name__, node.op if isinstance(node, Pixels) else None
