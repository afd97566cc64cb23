"""Until its callers use `augscope_ops.resize`."""

from typing import Any

from .resizing import resize


def nearest(labels: Any, size: tuple[int, int]) -> Any:
    """Resize the last two axes."""
    return resize(labels[..., None], size, interpolation="nearest")[..., 0]
