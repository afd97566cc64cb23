"""Charts as plain descriptions, which a page and a report both draw."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from augscope.drawing import palette

_COLOURS = (palette.BLUE, palette.ORANGE, palette.GREEN, palette.PINK, palette.SKY, palette.VERMILION)
_ROUND_STEPS = (1, 2, 5, 10)


@dataclass(frozen=True)
class Curve:
    """Points joined by a line, with a gap at each NaN. `low` and `high` bound a band around them."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None
    colour: str | None = None


@dataclass(frozen=True)
class LineChart:
    """Curves over one pair of axes.

    `marks` pairs places on the x axis with their meaning. `x_names` names the places 0, 1, 2 and so on, for an axis
    of settings that are not numbers. Formats are Python's, such as ``".0%"``.
    """

    title: str
    curves: Sequence[Curve]
    x_title: str = ""
    y_title: str = ""
    x_format: str = "g"
    y_format: str = "g"
    marks: Sequence[tuple[float, str]] = ()
    x_names: Sequence[str] = ()


@dataclass(frozen=True)
class Bars:
    """One value for each row of a `BarChart`."""

    name: str
    values: Sequence[float]
    colour: str | None = None


@dataclass(frozen=True)
class BarChart:
    """A row for each name, with a bar of each series."""

    title: str
    names: Sequence[str]
    series: Sequence[Bars]
    format: str = ".2f"


def colours_of(series: Sequence[Curve | Bars]) -> list[str]:
    """Return each series' own colour, or else the next usual one."""
    return [each.colour or _COLOURS[number % len(_COLOURS)] for number, each in enumerate(series)]


@dataclass(frozen=True)
class AxisScale:
    """The range of an axis, and the round numbers in it."""

    low: float
    high: float
    ticks: Sequence[float]

    @classmethod
    def around(cls, values: Sequence[float]) -> AxisScale:
        """Return the scale between round numbers that holds all the finite values."""
        finite = [float(value) for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        if math.isclose(low, high, abs_tol=1e-12):
            high = low + (abs(low) or 1)
        rough_step = (high - low) / 6
        power = 10.0 ** math.floor(math.log10(rough_step))
        step = next(factor * power for factor in _ROUND_STEPS if factor * power >= rough_step * 0.999)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls(first * step, last * step, [count * step for count in range(first, last + 1)])

    def share(self, value: float) -> float:
        """Return how far along the axis a value lies, from 0 to 1."""
        return (value - self.low) / (self.high - self.low)
