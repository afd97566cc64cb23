"""Why an operator gave its result, step by step, from the same compiled rules as the operator itself."""

from .crop.explain import CropAttempt, crop_attempts
from .pixels.explain import PixelDraw, pixel_draw
from .suppression.compiled import BELOW_THRESHOLD, KEPT, OVER_LIMIT
from .suppression.explain import box_overlaps, decayed_scores, matrix_suppressors, suppressors

__all__ = [
    "BELOW_THRESHOLD",
    "KEPT",
    "OVER_LIMIT",
    "CropAttempt",
    "PixelDraw",
    "box_overlaps",
    "crop_attempts",
    "decayed_scores",
    "matrix_suppressors",
    "pixel_draw",
    "suppressors",
]
