"""Turning, scaling, shearing and moving, in one warp."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.findings import Finding, FindingKind
from augscope.core.parameters import Drawn, Number, Size
from augscope.core.sample import Sample
from augscope.plan import Node, Warp, per_draw
from augscope.plan.nodes import Floats, Integers
from augscope.plan.polygons import kernel, moved, rectangle
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Step, Traits
from augscope.steps.fields import Fill, fill_findings
from augscope.steps.metrics import LOOSENESS

GEOMETRY_LOST = FindingKind("geometry_lost", "a volume loses its place in the world", fault=False)

_ARGUMENTS = ("degrees", "scale", "shear_x", "shear_y", "perspective", "perspective_y", "translate_x", "translate_y")


def _shear(axis: str, other: str) -> Number:
    help = f"Slants the image along {axis}, in degrees: {axis} grows by {other} times its tangent."
    return Number(label=f"Shear {axis}", help=help, low=-89, high=89, usual=(-30, 30), step=0.5)


def _translate(axis: str, direction: str) -> Number:
    help = f"Moves the image {direction}, as a share of the result."
    return Number(label=f"Translate {axis}", help=help, low=-100, high=100, usual=(-0.5, 0.5))


class Affine(Step):
    """Turn, scale and shear the image about its centre, and then move it."""

    op = "affine"
    title = "Affine"
    metrics = (LOOSENESS,)

    degrees: Annotated[
        Drawn,
        Number(
            label="Degrees", help="Turns the image counter-clockwise.", low=-3600, high=3600, usual=(-180, 180), step=1
        ),
    ] = 0.0
    scale: Annotated[
        Drawn,
        Number(
            label="Scale", help="Above 1 objects grow, and below 1 they shrink.", low=1e-3, high=1e3, usual=(0.1, 2)
        ),
    ] = 1.0
    translate_x: Annotated[Drawn, _translate("x", "right")] = 0.0
    translate_y: Annotated[Drawn, _translate("y", "down")] = 0.0
    shear_x: Annotated[Drawn, _shear("x", "y")] = 0.0
    shear_y: Annotated[Drawn, _shear("y", "x")] = 0.0
    perspective: Annotated[
        Drawn,
        Number(
            label="Perspective",
            help="Tilts the image: a point is divided by 1 plus this times its x and y from the centre, in pixels. "
            "A range is drawn once for each axis.",
            low=-0.1,
            high=0.1,
            usual=(-0.001, 0.001),
            step=0.00005,
            main=False,
        ),
    ] = 0.0
    size: Annotated[
        tuple[int, int] | None,
        Size(label="Size", help="Height and width of the result.", unset="the input's size", main=False),
    ] = None
    fill: Fill = 0.0

    @property
    def traits(self) -> Traits:
        return Traits(random=False)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds ``perspective_y``, and the ``matrix`` from the input's x, y to the result's."""
        choices = super().choose(sample, dice, device)
        choices["perspective_y"] = dice.number("perspective_y", self.perspective)
        arguments, sizes = np.empty((len(_ARGUMENTS), dice.count)), np.empty((2, dice.count, 2), np.int64)
        for at, name in enumerate(_ARGUMENTS):
            arguments[at] = choices[name]
        sizes[0], sizes[1] = sample.size, self.size or sample.size
        return choices | {"matrix": _matrices(arguments, sizes)}

    def findings(self, sample: Sample) -> list[Finding]:
        found = fill_findings(self.fill, sample)
        if sample.affine is not None and np.any(self.perspective):
            message = "No header can say where voxels lie after a perspective, so a volume loses its geometry."
            found.append(GEOMETRY_LOST(message))
        return found

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        size = source.size if self.size is None else per_draw(self.size, len(source), 2)
        return Warp(source, choices["matrix"], size, "linear", per_draw(choices["fill"], len(source), dtype=np.float64))

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        matrix, marks = planned.choices["matrix"][0], []
        frames = (outcome.sources[0], matrix, None, "image"), (outcome.sample, np.linalg.inv(matrix), 0, "result")
        for sample, forward, source, name in frames:
            corners = rectangle(*sample.bounds)
            if (corners @ forward[2, :2] + forward[2, 2] > 0).all():  # else a corner lies behind the horizon
                marks.append(Mark("polygon", moved(corners, forward)[None], source, name))
        return replace(outcome, marks=marks)


@kernel
def _matrices(arguments: Floats, sizes: Integers) -> Floats:
    """From the input's centre: the perspective, then turn and scale, then shear, then on to the result's centre."""
    matrices = np.empty((arguments.shape[1], 3, 3))
    for draw in range(len(matrices)):
        degrees, scale, shear_x, shear_y, tilt_x, tilt_y, right, down = arguments[:, draw]
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        if degrees % 90 == 0:
            cos, sin = np.rint(cos), np.rint(sin)
        cos, sin, slant_x, slant_y = (
            cos * scale,
            sin * scale,
            math.tan(math.radians(shear_x)),
            math.tan(math.radians(shear_y)),
        )
        if abs(1 - slant_x * slant_y) < 1e-9:
            raise ValueError("shear_x and shear_y add up to 90 degrees, which flattens the image into a line")
        x, y = (0.5 + right) * sizes[1, draw, 1], (0.5 + down) * sizes[1, draw, 0]
        rows = (
            (cos - slant_x * sin + x * tilt_x, sin + slant_x * cos + x * tilt_y, x),
            (slant_y * cos - sin + y * tilt_x, slant_y * sin + cos + y * tilt_y, y),
            (tilt_x, tilt_y, 1.0),
        )
        for row, (a, b, c) in enumerate(rows):
            matrices[draw, row, 0], matrices[draw, row, 1] = a, b
            matrices[draw, row, 2] = c - (a * sizes[0, draw, 1] + b * sizes[0, draw, 0]) / 2
    return matrices
