"""GridMask, for a whole sample."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.core.device import Device
from augscope.core.parameters import Drawn, DrawnWhole, Number
from augscope.plan import Node, Pixels
from augscope.steps.base import DrawnValues, PlanContext, Traits, choice_of
from augscope.steps.blanking import Blanking, BlanksMask

GRID_ARGUMENTS = ("tile", "ratio", "angle", "shift_x", "shift_y")


def _shift(axis: str, direction: str) -> Number:
    return Number(
        label=f"Shift {axis}",
        help=f"Moves the grid {direction}, in pixels, along its own turned axis.",
        low=-1e6,
        high=1e6,
        usual=(0, 256),
        step=1,
    )


class GridMask(Blanking):
    """Blank a regular grid of squares."""

    op = "grid_mask"
    title = "GridMask"
    cover = "the grid"

    tile: Annotated[
        DrawnWhole,
        Number(
            label="Tile",
            help="The grid's period, in pixels.",
            low=1,
            high=1_000_000,
            usual=(4, 400),
            step=1,
            integer=True,
        ),
    ] = 100
    ratio: Annotated[
        Drawn,
        Number(
            label="Ratio",
            help="A blanked square's side over the tile, so about ratio² is blanked. The paper's r is 1 − ratio.",
            low=0,
            high=1,
        ),
    ] = 0.5
    angle: Annotated[
        Drawn,
        Number(
            label="Angle",
            help="Turns the grid about the top left pixel, in radians.",
            low=-1e4,
            high=1e4,
            usual=(0, round(2 * math.pi, 2)),
        ),
    ] = 0.0
    shift_x: Annotated[Drawn, _shift("x", "right")] = 0.0
    shift_y: Annotated[Drawn, _shift("y", "down")] = 0.0
    blank_mask: BlanksMask = False

    @property
    def traits(self) -> Traits:
        return Traits(effect="blanks", random=False)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        grids = {name: choices[name] for name in GRID_ARGUMENTS}
        return Pixels(
            source,
            lambda image, row, device: device.run(augscope_ops.grid_mask, image, **choice_of(grids, row)),
            lambda row, device: blanked_pixels(source.size_at(row), choice_of(grids, row), device),
            self.blank_mask,
            on_gpu="can",
            op=self.op,
        )


def blanked_pixels(size: tuple[int, int], grid: dict[str, Any], device: Device) -> NDArray[np.bool_]:
    """Return the pixels that a grid blanks, by running the operator itself on a plane of ones."""
    kept = device.run(augscope_ops.grid_mask, np.ones(size, np.bool_), **grid)
    return np.logical_not(kept, out=kept)
