"""What a step adds to the statistics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Bins:
    """A histogram's `count` even bins from `low` to `high`; with `log`, of the value's base 2 logarithm."""

    low: float = 0.0
    high: float = 1.0
    count: int = 20
    log: bool = False


@dataclass(frozen=True)
class StepMetric:
    """The mean over the draws of the step's fact `key`. A `unit` that starts with "of" makes it a share.

    With `worst`, which formats one value, the draws in which it is lowest are listed. One that `has_classes` is also
    counted for each class or mask label.
    """

    key: str
    caption: str
    help: str
    unit: str
    higher_is_better: bool | None = None
    bins: Bins | None = None
    worst: str = ""
    has_classes: bool = False


FALLBACK = StepMetric("fallback", "Fallback", "A step gave up and did something plainer.", "of draws", False)
"""Counts the draws in which any step's fact ``fell_back`` is set."""

WEIGHT = StepMetric(
    "weight", "Own weight", "The mean mixing weight of the sample itself.", "of the image", None, Bins()
)
"""Is taken from the recipe's result."""

HIT = StepMetric(
    "hit", "Hit rate", "The pixel drawn is foreground; by class, has that label.", "of draws", True, has_classes=True
)
CONTAINS = StepMetric(
    "contains",
    "Patches with the class",
    "The patch has a mask label other than 0 or the ignored one; by class, that label.",
    "of draws",
    True,
    has_classes=True,
)
"""These two are counted by label from `Windows`."""

LOOSENESS = StepMetric(
    "looseness",
    "Box looseness",
    "The mean area of a box over that of the tightest box around its outline.",
    "times",
    False,
    has_classes=True,
)
"""Is taken from the objects of the recipe's result."""


def counts_for_looseness(areas: NDArray[Any], tight: NDArray[Any], visible: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell which boxes count. One that is cut down to a sliver of its outline would outweigh all the others."""
    return tight >= np.maximum(1, areas / 10 * (visible < 1))


FOREGROUND = StepMetric(
    "foreground",
    "Foreground share",
    "The mean foreground in a patch.",
    "of the patch",
    True,
    Bins(),
    "{:.1%} foreground",
)
BACKGROUND = StepMetric("background", "Empty patches", "The patch has no foreground at all.", "of draws", False)

AREA = StepMetric("area", "Crop area", "The mean area of the crop.", "of the image", bins=Bins())
ASPECT = StepMetric(
    "aspect", "Crop aspect ratio", "The mean of the crop's width over its height.", "", bins=Bins(-4, 4, 129, log=True)
)
ATTEMPTS = StepMetric(
    "attempts", "Attempts", "The mean number of crops tried.", "per draw", False, bins=Bins(0.5, 200.5, 200)
)

BLANKED = StepMetric("blanked", "Blanked share", "The mean area that the step blanks.", "of the image", None, Bins())


@dataclass(frozen=True, eq=False)
class Windows:
    """Where a step cut, in each draw.

    Attributes
    ----------
    heat_map : str
        The name of the map that they add up to.
    corner, size : int (draws, 2)
        As y, x and as height, width.
    pixels : int (draws, 2), or None
        The pixels that they are around, and `labels` has the mask's value at each.
    contents : sequence of (label, bool (draws,))
        For each of the mask's labels, the windows that contain it.
    """

    heat_map: str
    corner: NDArray[Any]
    size: NDArray[Any]
    pixels: NDArray[np.int64] | None = None
    labels: NDArray[Any] | None = None
    contents: Sequence[tuple[int, NDArray[np.bool_]]] = ()
