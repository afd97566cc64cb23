"""The steps of a recipe: each wraps an operator for a whole sample."""

from augscope.core.metrics import Metric
from augscope.core.parameters import Choice, Drawn, DrawnWhole, Flag, Number
from augscope.steps.affine import Affine
from augscope.steps.base import (
    DrawnValues,
    PlanContext,
    Planned,
    RecipeEntry,
    Step,
    Traits,
    WindowStep,
    choice_of,
)
from augscope.steps.blanking import Erase
from augscope.steps.blending import CopyPaste, MixUp
from augscope.steps.color import Color, Gamma
from augscope.steps.degrading import Blur, Downscale, Jpeg, MotionBlur, Noise
from augscope.steps.distorted_crop import DistortedCrop
from augscope.steps.elastic import Elastic
from augscope.steps.flip import Flip
from augscope.steps.foreground_crop import ForegroundCrop
from augscope.steps.grid_mask import GridMask
from augscope.steps.letterbox import Letterbox
from augscope.steps.mixing import CutMix, Mosaic, Paste, YoloMosaic
from augscope.steps.nms import Nms
from augscope.steps.opaque import OpaqueStep
from augscope.steps.outcomes import Mark, Outcome
from augscope.steps.painting import PixelStep
from augscope.steps.regions import Region
from augscope.steps.resize import Resize
from augscope.steps.rotate90 import Rotate90
from augscope.steps.yolo_cutmix import YoloCutMix

STEPS: dict[str, type[RecipeEntry]] = {
    step.op: step
    for step in (
        *(DistortedCrop, ForegroundCrop, Resize, Letterbox, Flip, Rotate90, Affine, Elastic),
        *(Color, Gamma, Blur, MotionBlur, Noise, Jpeg, Downscale, GridMask, Erase),
        *(CutMix, YoloCutMix, Mosaic, YoloMosaic, Paste, MixUp, CopyPaste, Nms),
    )
}
"""Every step, by its ``op`` in a recipe file."""

__all__ = [
    "STEPS",
    "Affine",
    "Blur",
    "Choice",
    "Color",
    "CopyPaste",
    "CutMix",
    "DistortedCrop",
    "Downscale",
    "Drawn",
    "DrawnValues",
    "DrawnWhole",
    "Elastic",
    "Erase",
    "Flag",
    "Flip",
    "ForegroundCrop",
    "Gamma",
    "GridMask",
    "Jpeg",
    "Letterbox",
    "Mark",
    "Metric",
    "MixUp",
    "Mosaic",
    "MotionBlur",
    "Nms",
    "Noise",
    "Number",
    "OpaqueStep",
    "Outcome",
    "Paste",
    "PixelStep",
    "PlanContext",
    "Planned",
    "RecipeEntry",
    "Region",
    "Resize",
    "Rotate90",
    "Step",
    "Traits",
    "WindowStep",
    "YoloCutMix",
    "YoloMosaic",
    "choice_of",
]
