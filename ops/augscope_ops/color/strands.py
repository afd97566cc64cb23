"""The order in which both devices add up an image, so that its mean has the same bits on either.

An item is cut into tiles of `STEPS` runs of `STRANDS` pixels. A strand is one place in every run of a tile, and is
added up from first to last. The strands are then added in their order.
"""

STRANDS = 64
STEPS = 256
GREY = (0.2989, 0.587, 0.114)
"""torchvision's weights of red, green and blue."""


def survey_shape(items: int, pixels: int, channels: int) -> tuple[int, int, int, int]:
    """The sum, count, minimum and maximum of the finite values, for each item, strand and channel."""
    return 4, items, -(-pixels // (STRANDS * STEPS)) * STRANDS, channels
