"""Numbers as they are printed. A sum or a comparison must still hold when a reader works it out from its digits."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np


def percent(share: float) -> str:
    """Write a share so that only nothing reads 0% and only all reads 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def exact(value: float) -> str:
    """Write a number with all the digits that a person gave it."""
    return f"{value:.10g}"


def rounded(value: float, holds: Callable[[float], bool], decimals: int = 2) -> str:
    """Write a number with the fewest decimals, from `decimals` up, for which a claim about it still `holds`."""
    texts = [f"{value:.{count}f}" for count in range(decimals, 13)]
    return next((text for text in texts if holds(float(text))), texts[-1])


def hundredths(shares: Sequence[float]) -> list[int]:
    """Round shares of a whole to hundredths that still add up to 100."""
    parts, rests = np.divmod(np.multiply(shares, 100), 1)
    parts[np.argsort(-rests, kind="stable")[: round(100 - parts.sum())]] += 1
    return parts.astype(int).tolist()
