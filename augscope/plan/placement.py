"""Which nodes are rendered on the GPU, so that a result which the next node needs there stays there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

from augscope.core.device import Device
from augscope.plan.nodes import Bend, Node, Pixels, Source, Stack, Warp, originals_of, taken
from augscope.plan.pasting import Array, Rectangle
from augscope.plan.planes import Plane
from augscope.plan.render import Renderer
from augscope.plan.rules import LabelRules
from augscope_ops import devices


class GpuRenderer(Renderer):
    """Renders each node on the side that suits it, and hands its pixels over on the side of whoever asks for them.

    `Renderer` computes wherever its arrays are. While it makes a node, `device` is that node's side.
    """

    def __init__(self, device: Device, rules: LabelRules) -> None:
        super().__init__(Device(cache=device.cache), rules)
        self._gpu, self._host, self._depth = device, self.device, 0
        self._downloads: dict[tuple[str, Node, int], Any] = {}

    def image(self, node: Node, row: int, wanted: Rectangle | None = None) -> Array:
        return self._handed_over(super().image, taken(node, row), row, wanted)

    def mask(self, node: Node, row: int) -> Array | None:
        return self._handed_over(super().mask, taken(node, row), row)

    def plane(self, node: Node, row: int, side: Mapping[Node, int]) -> Plane | None:
        """Only the host reads planes, so they are made there."""
        return self._on(False, super().plane, node, row, side)

    def _handed_over(self, make: Callable[..., Any], node: Node, row: int, *arguments: Any) -> Any:
        def made() -> Any:
            asked_on_gpu, key = self.device is self._gpu, (make.__name__, node, row)
            if not asked_on_gpu and key in self._downloads:
                return self._downloads[key]
            on_gpu = self._suits_gpu(node, row, asked_on_gpu, is_image=make.__name__ == "image")
            result = self._gpu.moved(self._on(on_gpu, make, node, row, *arguments), asked_on_gpu)
            if not asked_on_gpu and node in self.kept:
                self._downloads[key] = result
            return result

        if self._gpu.gpu and not self._depth:
            with self._gpu.falling_back():
                return made()
            self._made.clear()
        return made()

    def _on(self, gpu: bool, make: Callable[..., Any], *arguments: Any) -> Any:
        before, self.device = self.device, self._gpu if gpu else self._host
        self._depth += 1
        try:
            with devices.current_gpu() if gpu else nullcontext():
                return make(*arguments)
        finally:
            self.device, self._depth = before, self._depth - 1
            self._gpu.seconds, self._host.seconds = self._gpu.seconds + self._host.seconds, 0.0

    def _suits_gpu(self, node: Node, row: int, asked_on_gpu: bool, is_image: bool) -> bool:
        if isinstance(node, Source):
            return False
        if isinstance(node, Pixels):
            if not is_image:
                return asked_on_gpu
            if node.on_gpu == "cannot":
                return False
            computes = node.on_gpu == "gains"
        elif isinstance(node, Bend) or (isinstance(node, Warp) and node.filter == "linear"):
            computes = is_image
        elif isinstance(node, Stack) or (isinstance(node, Warp) and node.filter != "copy"):
            computes = False
        else:
            # All of a sample is worth uploading for a window of it only if the cache will keep it.
            is_window = isinstance(node, Warp) and node.pixels(row) < node.child.pixels(row)
            is_uncached = self._gpu.cache is None and isinstance(taken(node.children[0], row), Source)
            return asked_on_gpu and not (is_window and is_uncached)
        image = originals_of(node, row)[0].sample.image
        size = node.pixels(row) * image.shape[-1] * image.itemsize
        return asked_on_gpu or (size > 0 and self._gpu.prefers_gpu(size if computes else 0))
