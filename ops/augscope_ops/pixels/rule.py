"""Turn a threshold or a value into one test on an element's bits, the same for every type and on either device.

An element's *key* is its bits as an integer, with the lower bits of negative floats inverted so that keys rise with
values. Eligible elements are then one range of keys. No kernel converts or compares floats, so float16 needs no
arithmetic, NaN lies outside every range, and it does not matter that a GPU flushes tiny floats to zero.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._philox import signed


class ForegroundRule(NamedTuple):
    """An element is eligible if ``key - low <= span``, in unsigned arithmetic of the element's width."""

    low: int
    span: int
    flip: int
    """The bits to invert in an element whose top bit is set."""


@lru_cache(maxsize=256)
def rule_for(dtype: np.dtype[Any], threshold: float, value: int | None) -> ForegroundRule | None:
    """The rule for elements equal to `value` or, without one, above a float32 `threshold`. None if there are none."""
    flip = 0
    if dtype.kind == "f":
        flip = (1 << 8 * dtype.itemsize - 1) - 1
        highest = int(np.array(np.inf, dtype).view(f"i{dtype.itemsize}"))
        lowest = ~highest
    elif dtype.kind == "b":
        lowest, highest = 0, 255  # any byte but 0 is true, and Pillow's bitmaps do hold 255
    else:
        lowest, highest = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)

    def element(key: int) -> Any:
        if flip:
            return np.array(key ^ flip if key < 0 else key, f"i{dtype.itemsize}").view(dtype)
        return np.array(key, dtype)

    def first_key(passes: Callable[[Any], bool]) -> int:
        start, stop = lowest, highest + 1
        while start < stop:
            middle = (start + stop) // 2
            start, stop = (start, middle) if passes(element(middle)) else (middle + 1, stop)
        return start

    if value is None:
        with np.errstate(over="ignore", under="ignore"):
            start, stop = first_key(lambda x: x.astype(np.float32).item() > threshold), highest + 1
    else:
        start, stop = first_key(lambda x: x.item() >= value), first_key(lambda x: x.item() > value)
    return ForegroundRule(signed(start), signed(stop - 1 - start), flip) if start < stop else None
