"""Until its callers use `augscope_ops.resize`."""

from typing import Any

import augscope_ops


def interpolate(image: Any, size: tuple[int, int], by_area: bool = True) -> Any:
    """Resize an HWC or FHWC image."""
    return augscope_ops.resize(image, size, interpolation="area" if by_area else "linear")
