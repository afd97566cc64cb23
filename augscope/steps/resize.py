"""A fixed output size."""

from __future__ import annotations

from typing import Annotated

from augscope.core.parameters import Size
from augscope.plan import Node, resized
from augscope.steps.base import DrawnValues, PlanContext, Step, Traits


class Resize(Step):
    """Stretch the image and its labels to one size."""

    op = "resize"
    title = "Resize"

    size: Annotated[tuple[int, int], Size(label="Size", help="Height and width of the result.")] = (512, 512)

    @property
    def traits(self) -> Traits:
        return Traits(random=False)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        return resized(source, self.size)
