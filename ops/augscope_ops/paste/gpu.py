"""One upload of the plan and one launch, whatever the number of samples, frames and regions."""

from __future__ import annotations

import numpy as np

from .._cuda import AS_IF_LARGE, Kernels, ceil_div, cp, instance
from .plan import Plan

THREADS = 256
CHUNKS_PER_THREAD = 8
SHORT_INDEX_BYTES = 1 << 30
"""Canvases smaller than this are indexed with 32 bits."""

_NAMES = {
    (converts, short): instance("paste_tiles", converts, np.int32 if short else np.int64)
    for converts in (False, True)
    for short in (False, True)
}
KERNELS = Kernels(__file__, "paste.cu", _NAMES.values(), headers=["_memory.cuh"])


def paste(plan: Plan, kinds: tuple[int, int] | None) -> None:
    """Carry out a plan. `kinds` names the source's and the target's type, if they differ."""
    # A canvas may start anywhere in a chunk of 16 bytes, so it can touch one more than its size says.
    tiles = ceil_div(ceil_div(plan.largest_canvas, 16) + 1, THREADS * CHUNKS_PER_THREAD)
    numbers = map(np.int32, (tiles, CHUNKS_PER_THREAD, *(kinds or (0, 0))))
    name = _NAMES[kinds is not None, plan.largest_canvas < SHORT_INDEX_BYTES and not AS_IF_LARGE.get()]
    KERNELS.launch(name, plan.canvases * tiles, THREADS, cp.asarray(plan.table), *numbers)
