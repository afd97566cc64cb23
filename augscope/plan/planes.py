"""Planes: flags for each pixel of one draw's canvas, for what no polygon can say. With nothing hidden, one is empty."""

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.uint8]

BLANKED, COVERED, CUT_AWAY = 1, 2, 4
"""The pixel is blanked; a bitmap is pasted over it; it lies outside the bitmap that was pasted."""

NO_PLANE: Plane = np.zeros((0, 0), np.uint8)
