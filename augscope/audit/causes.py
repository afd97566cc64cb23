"""The likely mistakes behind wrong boxes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample

CORNERS = "After a flip the two corners must change places: the new x1 is the width less the old x2."
COPY_DROPPED = "The image is shown more than once, and not every copy gets its boxes."
DROPPED = "A filter is too strict or measures the wrong thing: look at min_area, min_visibility and what they are in."
ERASED = "Erasing or pasting covers objects and leaves the labels alone. Use smaller holes, or drop what they cover."
LABELS_CHANGED = "The classes are renumbered, or the column that holds them is moved along with the coordinates."
LABELS_LEFT = (
    "Boxes are dropped or reordered, and their classes are not. Index both alike; in Albumentations, name the classes "
    "in label_fields and take them from the result."
)
LOOSENED = "A box around a turned box is larger than one around the object. Keep angles small, or box the outline."
NOT_FILTERED = (
    "The boxes of objects that have left the image are clipped and kept. Drop them with their labels; in "
    "torchvision, end with SanitizeBoundingBoxes."
)
SLIVERS = "Nothing drops boxes that are mostly cut away. Set a least visible share, such as 0.1."
UNCLIPPED = "Nothing cuts boxes to the image after it is cropped or moved. Clip them, unless that is meant."


def of_box(box: NDArray[np.float64], truth: NDArray[np.float64], given: Sample, size: Sequence[int]) -> str:
    """Name the mistake that turns the box around an object into the one that came back, in a result of `size`."""
    height, width = size
    sides, own = truth[2:] - truth[:2], box[2:] - box[:2]

    def fits(guess: NDArray[np.float64]) -> bool:
        return bool(np.abs(guess - box).max() < 4 + 0.08 * sides.max())

    if np.abs(box).max() <= 1.5:
        return "The boxes are still scaled from 0 to 1. Multiply them by the result's width and height."
    if (np.abs(given.boxes.xyxy - box).max(1) < 0.01).any():
        return "The boxes come back as they went in: the image is moved, and they are not."
    if fits(np.r_[truth[:2], sides]) or fits(np.r_[truth[:2] + sides / 2, sides]):
        return "The boxes come back with a width and a height in place of their second corner."
    if fits(truth[[2, 1, 0, 3]]) or fits(truth[[0, 3, 2, 1]]):
        return CORNERS
    mirrors = np.abs([[width, 0, width, 0], [0, height, 0, height]] - truth[[[2, 1, 0, 3], [0, 3, 2, 1]]])
    if any(map(fits, mirrors)):
        return "The image is flipped and the boxes are not, or the other way round."
    if fits(truth[[1, 0, 3, 2]]):
        return "The x and y of the boxes are exchanged."
    if np.abs(own - sides).max() < 3 + 0.05 * sides.max():
        return (
            "The boxes have the right size and are shifted. The offset of a crop or of padding is left out, width "
            "and height are exchanged, as in canvas_size=(W, H), or a small turn or scale differs from the image's."
        )
    return (
        'The boxes are read in another format than they are in, as when BboxParams("coco") is given corners, or are '
        "scaled or turned otherwise than the image, as when width and height are exchanged."
    )
