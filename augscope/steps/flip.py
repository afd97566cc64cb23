"""Mirroring."""

from __future__ import annotations

from typing import Annotated

from augscope.core.parameters import Choice
from augscope.plan import Node, mirrored
from augscope.steps.base import DrawnValues, PlanContext, Step, Traits


class Flip(Step):
    """Mirror the image and its labels. Left and right keypoints and classes change places."""

    op = "flip"
    title = "Flip"

    axis: Annotated[
        str,
        Choice(
            label="Axis",
            help="The direction that is reversed. Depth is a volume's slices, or a clip's frames.",
            options={"horizontal": "Horizontal", "vertical": "Vertical", "depth": "Depth"},
        ),
    ] = "horizontal"

    @property
    def traits(self) -> Traits:
        return Traits(random=False, mirrors=self.axis, uses_depth=self.axis == "depth")

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        if self.axis == "depth" and not source.depth.all():
            raise ValueError("axis is depth, but this is a flat image")
        return mirrored(source, self.axis)
