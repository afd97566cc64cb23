"""What steps add to the statistics. Unless it has a formula, each is the mean of the step's fact of its name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.metrics import OF_DRAWS, OF_THE_IMAGE, TIMES, Bins, Formula, Metric, Unit

FALLBACK = Metric("fallback", "Fallback", "A step gave up and did something plainer.", OF_DRAWS, False)
"""Counts the draws in which any step's fact ``fell_back`` is set."""

WEIGHT = Metric("weight", "Own weight", "The mean mixing weight of the sample itself.", OF_THE_IMAGE, bins=Bins())
"""Is taken from the recipe's result."""

AREA = Metric("area", "Crop area", "The mean area of the crop.", OF_THE_IMAGE, bins=Bins())
ASPECT = Metric(
    "aspect", "Crop aspect ratio", "The mean of the crop's width over its height.", bins=Bins(-4, 4, 129, log=True)
)
ATTEMPTS = Metric(
    "attempts", "Attempts", "The mean number of crops tried.", Unit("per draw"), False, bins=Bins(0.5, 200.5, 200)
)

HIT = Metric(
    "hit",
    "Hit rate",
    "The pixel drawn is foreground; by class, has that label.",
    OF_DRAWS,
    True,
    Formula("hit", below_all=True),
)
CONTAINS = Metric(
    "contains",
    "Patches with the class",
    "The patch has a mask label other than 0 or the ignored one; by class, that label.",
    OF_DRAWS,
    True,
    Formula("contains", below_all=True),
)
"""These two are counted by label from `Windows`."""

LOOSENESS = Metric(
    "looseness",
    "Box looseness",
    "The mean area of a box over that of the tightest box around its outline.",
    TIMES,
    False,
)
"""Is taken from the objects of the recipe's result."""

FOREGROUND = Metric(
    "foreground", "Foreground share", "The mean foreground in a patch.", Unit.share_of("the patch"), True, bins=Bins()
)
BACKGROUND = Metric("background", "Empty patches", "The patch has no foreground at all.", OF_DRAWS, False)
BLANKED = Metric("blanked", "Blanked share", "The mean area that the step blanks.", OF_THE_IMAGE, bins=Bins())


def counts_for_looseness(areas: NDArray[Any], tight: NDArray[Any], visible: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell which boxes count. One that is cut down to a sliver of its outline would outweigh all the others."""
    return tight >= np.maximum(1, areas / 10 * (visible < 1))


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
