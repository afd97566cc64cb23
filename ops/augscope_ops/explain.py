"""Why an operator gave its result, step by step, from the same compiled rules as the operator itself."""

from .crop.explain import CropAttempt, crop_attempts
from .pixels.explain import PixelDraw, pixel_draw
from .suppression.compiled import BELOW_THRESHOLD, KEPT, OVER_LIMIT
from .suppression.explain import (
    box_overlaps,
    decayed_scores,
    fusion,
    matrix_suppressors,
    rotated_overlaps,
    rotated_suppressors,
    suppressors,
)
from .suppression.fusion import NO_AREA, Fusion

__all__ = [
    "BELOW_THRESHOLD",
    "KEPT",
    "NO_AREA",
    "OVER_LIMIT",
    "CropAttempt",
    "Fusion",
    "PixelDraw",
    "box_overlaps",
    "crop_attempts",
    "decayed_scores",
    "fusion",
    "matrix_suppressors",
    "pixel_draw",
    "rotated_overlaps",
    "rotated_suppressors",
    "suppressors",
]
