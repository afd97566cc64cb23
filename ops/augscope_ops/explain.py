"""Why an operator gave its result, step by step, from the same compiled rules as the operator itself."""

from .crop.explain import CropAttempt, crop_attempts
from .pixels.explain import PixelDraw, pixel_draw

__all__ = ["CropAttempt", "PixelDraw", "crop_attempts", "pixel_draw"]
