"""Well-known settings, as recipes."""

import math

from augscope.recipe.model import Recipe
from augscope.recipe.ultralytics import DEFAULT_FILE, recipe_document
from augscope.steps import CutMix, DistortedCrop, Flip, ForegroundCrop, GridMask, Letterbox, Mosaic, Resize

_INCEPTION = (DistortedCrop(area_range=(0.08, 1.0), aspect_ratio_range=(3 / 4, 4 / 3)), Resize(size=(224, 224)))

PRESETS: dict[str, Recipe] = {
    "YOLO's default": Recipe.from_dict(recipe_document({})).but(settings_file=DEFAULT_FILE),
    # The reference script only flips. The model itself then scales the short side to 800, and the long to at most 1333.
    "torchvision's detection reference": Recipe(
        steps=(Flip(p=0.5), Letterbox(size=800, fit="cover", longest=1333, pad=False))
    ),
    # A short side from a half to twice 520, and then a crop of 480.
    "torchvision's segmentation reference": Recipe(
        steps=(Flip(p=0.5), Letterbox(size=480, fit="cover", scale=(260 / 480, 1040 / 480), place="random", fill=0))
    ),
    "Large-scale jitter": Recipe(steps=(Letterbox(size=1024, scale=(0.1, 2.0), place="random"), Flip(p=0.5))),
    "Inception-style crop": Recipe(steps=_INCEPTION),
    "CutMix": Recipe(steps=(Resize(size=(224, 224)), CutMix(alpha=1.0))),
    "Mosaic": Recipe(steps=(Mosaic(size=(640, 640)),), min_visible=0.1),
    # The paper keeps r = 0.6 of each period, and raises the probability to 0.8 as training goes on.
    "GridMask on ImageNet": Recipe(
        steps=(
            *_INCEPTION,
            GridMask(tile=(96, 224), ratio=0.4, angle=(0, 2 * math.pi), shift_x=(0, 224), shift_y=(0, 224), p=0.8),
        )
    ),
    "One-third foreground patches": Recipe(
        steps=(ForegroundCrop(size=128, foreground_share=1 / 3, balance=True, pad=True),)
    ),
}
