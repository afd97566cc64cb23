"""The steps of a recipe: each wraps an operator for a whole sample."""

from augscope.steps.base import Choices, Context, Mark, Outcome, Step, choice_of
from augscope.steps.distorted_crop import DistortedCrop
from augscope.steps.foreground_crop import ForegroundCrop
from augscope.steps.grid_mask import GridMask
from augscope.steps.mixing import CutMix, Mosaic, Paste
from augscope.steps.nms import Nms
from augscope.steps.regions import Region
from augscope.steps.resize import Resize

STEPS: dict[str, type[Step]] = {
    step.op: step for step in (DistortedCrop, ForegroundCrop, GridMask, CutMix, Mosaic, Paste, Resize, Nms)
}
"""Every step, by its ``op`` in a recipe file."""

__all__ = [
    "STEPS",
    "Choices",
    "Context",
    "CutMix",
    "DistortedCrop",
    "ForegroundCrop",
    "GridMask",
    "Mark",
    "Mosaic",
    "Nms",
    "Outcome",
    "Paste",
    "Region",
    "Resize",
    "Step",
    "choice_of",
]
