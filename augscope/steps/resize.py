"""A fixed output size."""

from __future__ import annotations

from typing import Annotated

from augscope.core.parameters import Size
from augscope.plan import Node, resized
from augscope.steps.base import DrawnValues, Step, Supplies


class Resize(Step):
    """Stretch the image and its labels to one size."""

    op = "resize"
    title = "Resize"
    reads = "size"
    always_random = False

    size: Annotated[tuple[int, int], Size(label="Size", help="Height and width of the result.")] = (512, 512)

    def plan(self, source: Node, choices: DrawnValues, supplies: Supplies) -> Node:
        return resized(source, self.size)
