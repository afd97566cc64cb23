"""A fixed output size that keeps the image's proportions."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.findings import Finding
from augscope.core.parameters import Choice, Drawn, Flag, Number, Size
from augscope.core.sample import Sample
from augscope.plan import Node, per_draw, resized, window
from augscope.plan.polygons import Floats, Integers, kernel
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Step, Traits
from augscope.steps.fields import Fill, Fit, fill_findings


@kernel
def fitted(sizes: Integers, height: int, width: int, scales: Floats, cover: bool, round_up: bool) -> Integers:
    """Scale (N, 2) sizes until they just fit into a height and a width or just `cover` them, and then by `scales`."""
    result = np.empty((len(sizes), 2), np.int64)
    for row in range(len(sizes)):
        down, across = height / sizes[row, 0], width / sizes[row, 1]
        ratio = (max(down, across) if cover else min(down, across)) * scales[row]
        for axis in range(2):
            extent = np.rint(sizes[row, axis] * ratio * 1e9) / 1e9
            result[row, axis] = max(np.ceil(extent) if round_up else np.rint(extent), 1)
    return result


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
        only_fits = not self.pad and self.scale == 1 and not self.longest
        return Traits(random=self.pad and self.place == "random", is_idle_at=self._fits if only_fits else None)

    def _fits(self, height: int, width: int) -> bool:
        margins = self.size[0] - height, self.size[1] - width
        return (max(margins) if self.fit == "cover" else min(margins)) == 0

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds the ``scaled`` size, and the ``corner`` at which the image lies in the result, as y, x."""
        choices = super().choose(sample, dice, device)
        sizes = per_draw(sample.size, dice.count, 2)
        scales = per_draw(choices["scale"], dice.count, dtype=np.float64)
        scaled = fitted(sizes, *self.size, scales, self.fit == "cover", False)
        if self.longest:
            scaled = np.minimum(scaled, fitted(sizes, self.longest, self.longest, np.ones(dice.count), False, False))
        if not self.pad:
            corner = np.zeros((dice.count, 2), np.int64)
        elif self.place == "random":
            corner = -(dice.uniforms("place", 2) * (np.maximum(scaled - self.size, 0) + 1)).astype(np.int64)
        else:
            corner = (self.size - scaled) // 2
        return choices | {"scaled": scaled, "corner": corner}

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
