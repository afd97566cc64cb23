"""A fixed output size that keeps the image's proportions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.findings import Finding
from augscope.core.parameters import Choice, Drawn, Flag, Number, Size
from augscope.core.sample import Sample
from augscope.plan import Node, per_draw, resized, window
from augscope.plan.nodes import Integers
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Step, Traits
from augscope.steps.fields import Fill, Fit, fill_findings


def fitted(
    size: Integers, room: Integers, rounding: Callable[..., Any], cover: bool = False, scale: Any = 1
) -> Integers:
    """Scale sizes, along the last axis, until they just fit into `room` or just `cover` it, and then by `scale`."""
    ratios = room / size
    ratio = (np.maximum if cover else np.minimum)(ratios[..., :1], ratios[..., 1:])
    return np.maximum(rounding(np.rint(size * (ratio * scale) * 1e9) / 1e9), 1).astype(np.int64)


class Letterbox(Step):
    """Scale the image to fit a size, and pad the rest."""

    op = "letterbox"
    title = "Letterbox"

    size: Annotated[tuple[int, int], Size(label="Size", help="Height and width of the result.")] = (640, 640)
    scale: Annotated[
        Drawn,
        Number(
            label="Scale",
            help="A factor on the fitted size. A range makes this scale jitter, and what overflows is cut off.",
            low=0.01,
            high=100,
            usual=(0.1, 2),
        ),
    ] = 1.0
    fit: Fit = "inside"
    longest: Annotated[
        int | None,
        Number(
            label="Long side at most",
            help="An image whose long side would pass this many pixels is scaled less.",
            low=1,
            high=65_500,
            usual=(16, 2048),
            step=1,
            integer=True,
            drawn=False,
            unset="no limit",
            main=False,
        ),
    ] = None
    pad: Annotated[
        bool, Flag(label="Pad", help="When this is off, the image is only scaled, and keeps its shape.", main=False)
    ] = True
    place: Annotated[
        str,
        Choice(
            label="Place",
            help="In the centre; or cut at random where it overflows, and at the top left where it falls short.",
            options={"centre": "Centre", "random": "Random"},
            needs=("pad", (True,)),
            main=False,
        ),
    ] = "centre"
    fill: Fill = None

    @property
    def traits(self) -> Traits:
        return Traits(random=self.pad and self.place == "random")

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds the ``scaled`` size, and the ``corner`` at which the image lies in the result, as y, x."""
        choices, size = super().choose(sample, dice, device), np.array(self.size)
        scale = per_draw(choices["scale"], dice.count, dtype=np.float64)[:, None]
        scaled = fitted(per_draw(sample.size, dice.count, 2), size, np.rint, self.fit == "cover", scale)
        if self.longest:
            limit = np.full(2, self.longest)
            scaled = np.minimum(scaled, fitted(per_draw(sample.size, dice.count, 2), limit, np.rint))
        corner = (size - scaled) // 2
        if self.place == "random":
            corner = -(dice.uniforms("place", 2) * (np.maximum(scaled - size, 0) + 1)).astype(np.int64)
        return choices | {"scaled": scaled, "corner": corner * self.pad}

    def findings(self, sample: Sample) -> list[Finding]:
        return fill_findings(self.fill, sample) if self.pad else []

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        scaled, fill = resized(source, choices["scaled"], "resize_linear"), choices["fill"]
        if not self.pad:
            return scaled
        return window(scaled, -choices["corner"], self.size, fill=per_draw(fill, len(source), dtype=np.float64))

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        (y, x), (height, width) = choice["corner"], choice["scaled"]
        return replace(outcome, marks=[Mark("region", np.array([[x, y, x + width, y + height]]), None, "image")])
