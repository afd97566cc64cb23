"""The ways in which a box's four numbers are misread, and how each is undone."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.formats.labels.conventions import from_xyxy, to_xyxy
from augscope.formats.labels.label_sheet import BoxFormat

Corners = NDArray[np.float64]
Extents = NDArray[np.int64]
"""The width and the height of each box's image."""

MANY_BOXES = 8

_WORDS: dict[BoxFormat, str] = {
    "xyxy": "two corners (xyxy)",
    "xywh": "top left corners and sizes (xywh)",
    "cxcywh": "centres and sizes (cxcywh)",
}


class Misreading(NamedTuple):
    """A way in which boxes are misread, and what gives their true corners.

    A few boxes fit any reading by chance. So it is believed only among `fewest` boxes, of which the share `spoils` do
    not fit as they are. It happens in files whose format says `read_as`, or else in a script that wrote the file. One
    that `is_rare` gives way to any other that fits as well.
    """

    text: str
    undo: Callable[[Corners, Extents], Corners]
    read_as: BoxFormat | None = None
    fewest: int = 1
    spoils: float = 0.15
    is_rare: bool = False

    def then(self, other: Misreading) -> Misreading:
        """Return both at once."""
        text = f"{self.text}, and {other.text}"
        return Misreading(text, lambda xyxy, extent: other.undo(self.undo(xyxy, extent), extent))


def _mistaken(meant: BoxFormat, read_as: BoxFormat, fewest: int, spoils: float, *, is_rare: bool = False) -> Misreading:
    def undo(xyxy: Corners, extent: Extents) -> Corners:
        return to_xyxy(from_xyxy(xyxy, read_as), meant)

    return Misreading(f"{_WORDS[meant]} are read as {_WORDS[read_as]}", undo, read_as, fewest, spoils, is_rare)


SHARES_AS_PIXELS = Misreading(
    "normalised coordinates (0 to 1) are read as pixels", lambda xyxy, extent: xyxy * np.tile(extent, 2)
)
PIXELS_AS_SHARES = Misreading(
    "pixels are read as normalised coordinates (0 to 1)", lambda xyxy, extent: xyxy / np.tile(extent, 2)
)
_Y_FIRST = Misreading("y stands before x (yxyx)", lambda xyxy, _: xyxy[:, [1, 0, 3, 2]], fewest=MANY_BOXES)
_CORNERS_AS_SIZES = _mistaken("xyxy", "xywh", fewest=2, spoils=0.15)
OF_SHAPE = (
    _mistaken("xywh", "xyxy", fewest=2, spoils=0.5),
    _mistaken("cxcywh", "xyxy", fewest=MANY_BOXES, spoils=0.5, is_rare=True),
    _CORNERS_AS_SIZES,
    _mistaken("cxcywh", "xywh", fewest=MANY_BOXES, spoils=0.1),
    _mistaken("xyxy", "cxcywh", fewest=2, spoils=0.15),
    _mistaken("xywh", "cxcywh", fewest=MANY_BOXES, spoils=0.1),
    _Y_FIRST,
    _CORNERS_AS_SIZES.then(_Y_FIRST)._replace(read_as="xywh", fewest=MANY_BOXES, is_rare=True),
)
MISREADINGS = (*OF_SHAPE, SHARES_AS_PIXELS, PIXELS_AS_SHARES)
