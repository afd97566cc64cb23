"""Quarter turns."""

from __future__ import annotations

from typing import Annotated

from augscope.core.parameters import DrawnWhole, Number
from augscope.plan import Node, turned
from augscope.steps.base import DrawnValues, PlanContext, Step, Traits


class Rotate90(Step):
    """Turn the image by quarter turns. No pixel changes its value, and an odd number swaps height and width."""

    op = "rotate90"
    title = "Quarter turns"

    turns: Annotated[
        DrawnWhole,
        Number(
            label="Turns",
            help="How many quarter turns, counter-clockwise. The range 0 to 3 takes each direction equally often.",
            low=-100,
            high=100,
            usual=(0, 3),
            step=1,
            integer=True,
        ),
    ] = 1

    @property
    def traits(self) -> Traits:
        return Traits(random=False)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        return turned(source, choices["turns"])
