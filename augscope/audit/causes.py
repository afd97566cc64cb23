"""The likely mistakes behind wrong labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample

CORNERS = "After a flip the two corners must change places: the new x1 is the width less the old x2."
COPY_DROPPED = "The image is shown more than once, and not every copy gets its boxes."
DROPPED = "A filter drops more than is meant: look at its limits on size, visible share and number, and their units."
ERASED = "Erasing or pasting covers objects and leaves the labels alone. Use smaller holes, or drop what they cover."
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
_FLIPPED = "The image is flipped and the boxes are not, or the other way round."
MASK_INTERPOLATED = "The mask is interpolated as an image is. Resize and warp it with nearest-neighbour interpolation."
MASK_EMPTIED = "The mask comes back empty, as when ToTensor divides it by 255 and it is then cast to whole numbers."
MASK_RECOLOURED = (
    "The mask goes through a change of values that is meant for the image, such as scaling or normalising."
)
KEYPOINTS_NOT_SWAPPED = (
    "A flip mirrors the coordinates and leaves the order alone, so a left eye is labelled as the right one. After each "
    "flip, and only then, reorder the keypoints by flip_idx. Neither Albumentations nor torchvision does that for you."
)
CLASSES_NOT_SWAPPED = "A flip turns left into right. After each flip, and only then, exchange the sided classes."


Xyxy = NDArray[np.float64]


def of_box(box: Xyxy, truths: Xyxy, given: Sample, size: Sequence[int]) -> str:
    """Name the mistake that turns one of `truths`, the boxes around the objects, into the `box` that came back.

    A mistake is named only if making it gives that very box. `size` is the result's.
    """
    height, width = size
    sides = truths[:, 2:] - truths[:, :2]

    def fits(*guesses: Xyxy) -> bool:
        return any((np.abs(guess - box).max(1) < 4 + 0.08 * sides.max(1)).any() for guess in guesses)

    if np.abs(box).max() <= 1.5:
        return "The boxes are scaled from 0 to 1, and not in pixels. Multiply them by the result's width and height."
    if fits([width, 0, width, 0] + truths[:, [2, 1, 0, 3]] * [-1, 1, -1, 1]):
        return _FLIPPED
    if fits([0, height, 0, height] + truths[:, [0, 3, 2, 1]] * [1, -1, 1, -1]):
        return _FLIPPED
    if (np.abs(given.boxes.xyxy - box).max(1, initial=0) < 0.01).any():
        return "The boxes come back as they went in: the image is moved, and they are not."
    if fits(np.hstack([truths[:, :2], sides]), np.hstack([truths[:, :2] + sides / 2, sides])):
        return "The boxes come back with a width and a height in place of their second corner."
    if fits(np.hstack([truths[:, :2], truths[:, :2] + truths[:, 2:]])):
        return 'A second corner is read as a width and a height, as when BboxParams("coco") is given corners.'
    if fits(truths[:, [2, 1, 0, 3]], truths[:, [0, 3, 2, 1]]):
        return CORNERS
    if fits(truths[:, [1, 0, 3, 2]]):
        return "The x and y of the boxes are exchanged."
    if (np.abs(box[2:] - box[:2] - sides) < 1.5 + 0.03 * sides).all(1).any():
        return (
            "The boxes have the right size and lie elsewhere. A flip, or the offset of a crop or of padding, is "
            "applied to the image alone, or the boxes are flipped with width and height exchanged."
        )
    return ""
