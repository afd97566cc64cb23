"""Colour jitter."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any

from numpy.typing import NDArray

import augscope_ops
from augscope.core.device import Device
from augscope.core.parameters import Drawn, Number
from augscope.plan import Node, Pixels
from augscope.steps.base import DrawnValues, Outcome, Planned, Step, Supplies, choice_of


def _factor(label: str, help: str) -> Number:
    return Number(label=label, help=help, low=0, high=100, usual=(0, 2))


class Color(Step):
    """Shift the hue, and scale saturation, value and contrast."""

    op = "color"
    title = "Colour"
    reads = "size"
    always_random = False

    hue: Annotated[
        Drawn,
        Number(
            label="Hue",
            help="Added to the hue, in turns of the colour wheel.",
            low=-1,
            high=1,
            usual=(-0.5, 0.5),
            step=0.005,
        ),
    ] = 0.0
    saturation: Annotated[Drawn, _factor("Saturation", "A factor: 0 gives grey.")] = 1.0
    value: Annotated[Drawn, _factor("Value", "A factor on the brightness: 0 gives black.")] = 1.0
    contrast: Annotated[Drawn, _factor("Contrast", "A factor on each pixel's distance from the mean grey.")] = 1.0

    def plan(self, source: Node, choices: DrawnValues, supplies: Supplies) -> Node:
        def paint(image: NDArray[Any], row: int, device: Device) -> NDArray[Any]:
            tall = image.reshape(-1, *image.shape[-2:])  # so that all frames have one mean
            result = device.run(augscope_ops.adjust_color, tall, **choice_of(choices, row))
            return result if image.ndim == 3 else result.reshape(image.shape)

        return Pixels(source, paint, on_gpu="gains")

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        if outcome.sample.image.shape[-1] in (0, 3, 4) or (self.hue, self.saturation) == (0, 1):
            return outcome
        return replace(outcome, notices=["This image is not RGB, so hue and saturation change nothing."])
