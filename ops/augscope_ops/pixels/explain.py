"""The steps of one draw of `random_mask_pixel`."""

from __future__ import annotations

from typing import NamedTuple

from .._arrays import Array, as_host_array
from .._checks import as_integer
from .._philox import MAX_DRAW, as_seed
from . import cpu, read_mask


class PixelDraw(NamedTuple):
    """How a position was chosen.

    Attributes
    ----------
    eligible : int
        How many elements could have been drawn. After a fallback that is all of them.
    fell_back : bool
        Whether foreground was asked for and there is none.
    k : int
        The drawn element's place among the eligible ones in row-major order, from 0.
    position : tuple of int
        What `random_mask_pixel` returns.
    """

    eligible: int
    fell_back: bool
    k: int
    position: tuple[int, ...]


def pixel_draw(
    mask: Array,
    *,
    foreground: bool = False,
    threshold: float | None = None,
    value: int | None = None,
    seed: int | None = None,
    first: int = 0,
) -> PixelDraw:
    """Make draw number `first` of `random_mask_pixel` with its CPU kernels, and say how it came about."""
    mask, rule = read_mask(as_host_array("mask", mask), foreground, threshold, value)
    first = as_integer("first", first, 0, MAX_DRAW - 1)
    positions, ranks, passing = cpu.draw_ranked(mask, rule, as_seed("seed", seed), first, 1)
    return PixelDraw(
        passing or mask.size, bool(foreground) and not passing, int(ranks[0]), tuple(positions[0].tolist())
    )
