"""One upload of the plan and one launch, whatever the number of samples, frames and regions."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._cuda import AS_IF_LARGE, ceil_div, instance
from .._launches import THREADS, SharedKernels
from .plan import Plan

CHUNKS_PER_THREAD = 8
SHORT_INDEX_BYTES = 1 << 30
"""Canvases smaller than this are indexed with 32 bits."""

_NAMES = {
    (converts, short): instance("paste_tiles", converts, np.int32 if short else np.int64)
    for converts in (False, True)
    for short in (False, True)
}
KERNELS = SharedKernels(__file__, "paste.cu", _NAMES.values(), headers=["_memory.cuh"])


def paste(plan: Plan, kinds: tuple[int, int] | None, fill: NDArray[Any]) -> None:
    """Carry out a plan. `kinds` names the source's and the target's type, if they differ. `fill` is one element."""
    # A canvas may start anywhere in a chunk of 16 bytes, so it can touch one more than its size says.
    tiles = ceil_div(ceil_div(plan.largest_canvas, 16) + 1, THREADS * CHUNKS_PER_THREAD)
    numbers = map(np.int32, (tiles, CHUNKS_PER_THREAD, *(kinds or (0, 0))))
    name = _NAMES[kinds is not None, plan.largest_canvas < SHORT_INDEX_BYTES and not AS_IF_LARGE.get()]
    pattern = np.repeat(fill, 8 // fill.itemsize).view(np.uint64)[0]
    KERNELS.call(name, plan.canvases * tiles * THREADS, plan.table, *numbers, pattern, keeping=plan.batches)
