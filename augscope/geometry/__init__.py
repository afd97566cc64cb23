"""Moving a whole sample at once, so that picture, mask, boxes and visible shares stay together.

While a recipe runs, every box keeps its uncut place (`Boxes.whole`), and the sample records which rectangles still show
each source picture (`Sample.pieces`) and which pixels are blanked. Visible shares follow from those alone, so they
need no pixel of the image.
"""

from augscope.geometry.composing import Placement, compose, window
from augscope.geometry.resizing import resized
from augscope.geometry.segments import mask_shares, with_moved_segments
from augscope.geometry.visibility import begun, own_shares, settled

__all__ = [
    "Placement",
    "begun",
    "compose",
    "mask_shares",
    "own_shares",
    "resized",
    "settled",
    "window",
    "with_moved_segments",
]
