"""A thread for each draw, since each attempt's random words depend on how many the earlier ones used."""

from __future__ import annotations

import numpy as np

from .._cuda import Kernels, ceil_div, cp
from .request import Crop, CropRequest, empty_crops

_THREADS = 128

KERNELS = Kernels(__file__, "crop.cu", ["draw_crops"], headers=["_philox.cuh"])

_SETTINGS = np.dtype(
    [(field, "i8") for field in ("key", "low", "high", "draws", "boxes")]
    + [(field, "f4") for field in ("first_aspect", "last_aspect", "least_area", "most_area")]
    + [(field, "i4") for field in ("max_attempts", "stateless", "own_sizes", "own_covers")]
)


def draw(request: CropRequest) -> Crop:
    """Make the draws of a request."""
    crops = empty_crops(cp, request.draws)
    if request.draws == 0:
        return crops
    flags = (request.seeds is not None, len(request.sizes) > 1, len(request.covers) > 1)
    settings = (*request.stream, request.draws, len(request.boxes), *request.ranges, request.max_attempts, *flags)
    sizes = cp.asarray(request.sizes)
    seeds = sizes if request.seeds is None else cp.asarray(request.seeds)  # the stateful op reads none
    boxes_and_covers = cp.asarray(np.concatenate([request.boxes.ravel(), request.covers]))
    arguments = (np.array([settings], _SETTINGS), sizes, seeds, boxes_and_covers, *crops)
    KERNELS.launch("draw_crops", ceil_div(request.draws, _THREADS), _THREADS, *arguments)
    return crops
