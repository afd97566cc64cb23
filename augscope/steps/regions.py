"""The regions of a free paste, as a recipe holds them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from augscope.core import limits
from augscope.core.errors import RecipeError
from augscope.core.parameters import Flag, Interval, Kind, listed, mistake, ranged
from augscope.core.settings import Settings


@dataclass(frozen=True, kw_only=True)
class RegionSource(Kind):
    """0 for the sample itself, k for its k-th random partner, or another sample's name."""

    @property
    def accepts(self) -> Any:
        return ranged(int, 0, limits.MAX_SOURCES - 1) | str

    def _check(self, value: Any) -> int | str:
        if not isinstance(value, str) and (type(value) is not int or not 0 <= value < limits.MAX_SOURCES):
            raise mistake(f"a sample's name, or a whole number from 0 to {limits.MAX_SOURCES - 1}", value)
        return value


def _pair(label: str, help: str, unset: str | None = None) -> Interval:
    return Interval(label=label, help=help, low=0, high=1e9, rising=False, unset=unset)


class Region(Settings):
    """One rectangle to paste. Pairs are ``(y, x)`` or ``(height, width)``, as in `multi_paste`."""

    source: Annotated[
        int | str, RegionSource(label="Source", help="0 is the sample, 1 and up are random partners.")
    ] = 0
    in_anchor: Annotated[tuple[float, float], _pair("From", "The top left corner on the source.")] = (0.0, 0.0)
    shape: Annotated[tuple[float, float] | None, _pair("Size", "Height and width.", "the rest of the source")] = None
    out_anchor: Annotated[tuple[float, float], _pair("To", "The top left corner on the canvas.")] = (0.0, 0.0)
    relative: Annotated[bool, Flag(label="Relative", help="Shares of the source and the canvas, not pixels.")] = False

    @model_validator(mode="after")
    def _in_its_unit(self) -> Self:
        for name in ("in_anchor", "shape", "out_anchor"):
            pair = getattr(self, name) or ()
            if self.relative and any(number > 1 for number in pair):
                raise ValueError(f"{name} {mistake('shares from 0 to 1 in a relative region', list(pair))}")
            if not self.relative and any(number % 1 for number in pair):
                raise ValueError(f"{name} {mistake('whole pixels unless the region is relative', list(pair))}")
        return self

    def placed(self, source_size: NDArray[np.int64], canvas_size: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the region in pixels, for sizes of (draws, 2), as (draws, 3, 2): its three pairs.

        Shares are rounded as `multi_paste` rounds them, in float32.
        """

        def pixels(pair: tuple[float, float], size: NDArray[np.int64], rounding: Any) -> Any:
            return rounding(np.array(pair, np.float32) * size.astype(np.float32)) if self.relative else pair

        layer = np.empty((len(source_size), 3, 2), np.int64)
        layer[:, 0], layer[:, 2] = (
            pixels(self.in_anchor, source_size, np.floor),
            pixels(self.out_anchor, canvas_size, np.floor),
        )
        layer[:, 1] = (
            np.maximum(source_size - layer[:, 0], 0) if self.shape is None else pixels(self.shape, source_size, np.ceil)
        )
        return layer


@dataclass(frozen=True, kw_only=True)
class Regions(Kind):
    """A list of `Region`."""

    @property
    def accepts(self) -> Any:
        return listed(Region, max_length=limits.MAX_REGIONS)

    def _check(self, value: Any) -> tuple[Region, ...]:
        if not isinstance(value, list | tuple) or len(value) > limits.MAX_REGIONS:
            raise mistake(f"a list of at most {limits.MAX_REGIONS} regions", value)
        regions = []
        for number, region in enumerate(value, 1):
            if not isinstance(region, Region | Mapping):
                raise mistake("a list of objects with source, in_anchor, shape and out_anchor", region)
            try:
                regions.append(Region(**dict(region)))
            except RecipeError as error:
                raise RecipeError(f"regions, number {number}: {error}") from None
        return tuple(regions)
