"""GridMask, for a whole sample."""

from __future__ import annotations

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.device import Device
from augscope.geometry import settled
from augscope.parameters import Drawn, DrawnWhole, Flag, Number
from augscope.sample import Sample
from augscope.steps.base import Choices, Context, Outcome, Step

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


class GridMask(Step):
    """Blank a regular grid of squares."""

    op = "grid_mask"
    title = "GridMask"

    tile: Annotated[
        DrawnWhole,
        Number(
            label="Tile",
            help="The grid's period, in pixels.",
            low=1,
            high=1_000_000,
            usual=(4, 400),
            step=1,
            whole=True,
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
    blank_mask: Annotated[
        bool,
        Flag(
            label="Blank the mask too",
            help="Blanked pixels become the mask's ignore label, or else background. Usually the mask stays as it is.",
            main=False,
        ),
    ] = False

    def apply(self, sample: Sample, choice: Choices, context: Context) -> Outcome:
        grid = {name: choice[name] for name in GRID_ARGUMENTS}
        image, mask = sample.image, sample.mask
        if image.size:
            image = context.device.run(augscope_ops.grid_mask, image, **grid)
        if context.roughly and not self.blank_mask and _every_box_shows(sample, image):
            return Outcome(sample.but(image=image), [sample])
        holes = blanked_pixels(sample.size, grid, context.device)
        if self.blank_mask and mask is not None:
            mask = np.where(holes, np.array(sample.ignore_label or 0).astype(mask.dtype), mask)
        blanked = holes if sample.blanked is None else holes | sample.blanked
        result = settled(sample.but(image=image, mask=mask, blanked=blanked))
        hidden = np.count_nonzero(result.boxes.is_object & (result.boxes.visible == 0) & (sample.boxes.visible > 0))
        warning = f"{hidden} labelled {'object is' if hidden == 1 else 'objects are'} fully hidden by the grid."
        return Outcome(
            result,
            [sample],
            facts={"blanked": np.count_nonzero(holes) / holes.size},
            notices=[warning] if hidden else [],
        )


def _every_box_shows(sample: Sample, image: NDArray[Any]) -> bool:
    """Tell whether each box holds a whole pixel that is not 0, which proves at little cost that none is lost."""
    if len(sample.pieces) > 1 or sample.blanked is not None:
        return False
    for x1, y1, x2, y2 in sample.boxes.xyxy[sample.boxes.visible > 0].tolist():
        inside = image[..., math.ceil(y1) : int(y2), math.ceil(x1) : int(x2), :]
        if not (inside[..., :1, :, :].any() or inside[..., -1:, :, :].any() or inside.any()):
            return False
    return True


def blanked_pixels(size: tuple[int, int], grid: dict[str, Any], device: Device) -> NDArray[np.bool_]:
    """Return the pixels that a grid blanks, by running the operator itself on a plane of ones."""
    kept = device.run(augscope_ops.grid_mask, np.ones(size, np.bool_), **grid)
    return np.logical_not(kept, out=kept)
