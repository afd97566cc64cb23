"""The parameters that a fit may turn, each on a scale where 0 changes nothing."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from augscope.advice.images import ValueRange

StepEntry = dict[str, Any]
"""A step as a recipe file holds it."""


@dataclass(frozen=True)
class Dial:
    """One parameter of one step.

    Attributes
    ----------
    value : callable
        The parameter's value at a position.
    low, high : float
        The ends of the positions. Only a dial that can go both ways has a `low` below 0.
    notch : float
        A turn that is just large enough to measure.
    mends : tuple of str
        The properties that it is there to change.
    zoom_power : int
        How its value goes with the size of the image: 1 for a length in pixels.
    faint : float
        Up to this position it is too weak to be worth a step.
    """

    op: str
    field: str
    value: Callable[[float], float]
    low: float
    high: float
    notch: float
    mends: tuple[str, ...]
    zoom_power: int = 0
    faint: float = 0

    def value_at(self, position: float) -> float:
        """Return the parameter's value, with a position past either end taken as that end."""
        return self.value(min(max(position, self.low), self.high))

    def rounded(self, value: float, zoom: float = 1) -> float:
        """Return a value as a person would write it, for images that are `zoom` times as large."""
        value *= zoom**self.zoom_power
        if self.op == "jpeg":
            return round(value)
        return float(f"{value:.2g}") if abs(value) < 0.1 else round(value, 2)


def tone_dials(levels: ValueRange, channels: int) -> list[Dial]:
    """List the dials of brightness and colour that suit some images."""
    dials = [
        Dial("color", "value", math.exp, -2.8, 1.6, 0.04, ("brightness",)),
        Dial("color", "contrast", math.exp, -2.3, 1.2, 0.06, ("contrast",)),
        Dial("color", "brightness", lambda share: share * levels.share, -0.7, 0.7, 0.02, ("brightness",)),
    ]
    if levels.share > 0.9:  # Gamma takes the type's highest value for white.
        dials.append(Dial("gamma", "gamma", math.exp, -1.5, 1.5, 0.06, ("tone", "brightness")))
    if channels == 3:
        dials += [
            Dial("color", "red", math.exp, -1.2, 1.2, 0.03, ("red_cast",)),
            Dial("color", "green", math.exp, -1.2, 1.2, 0.03, ("red_cast", "blue_cast")),
            Dial("color", "blue", math.exp, -1.2, 1.2, 0.03, ("blue_cast",)),
            Dial("color", "saturation", lambda change: 1 + change, -1, 2, 0.08, ("saturation",)),
            Dial("color", "hue", float, -0.5, 0.5, 0.015, ("hue",)),
        ]
    return dials


def detail_dials(levels: ValueRange) -> list[Dial]:
    """List the dials of lost detail, in the order in which a camera loses it."""
    return [
        Dial("blur", "sigma", _blur_sigma, 0, 8, 0.15, ("sharpness", "resolution"), 1),
        Dial("motion_blur", "length", lambda position: 1 + 3 * position, 0, 10, 0.34, ("streaks", "sharpness"), 1),
        Dial("downscale", "scale", lambda position: 1 / (1 + position), 0, 12, 0.3, ("resolution", "sharpness"), -1),
        Dial("noise", "sigma", lambda position: levels.share * position**2 / 100, 0, 6, 0.1, ("noise",), faint=0.6),
        Dial(
            "jpeg",
            "quality",
            lambda position: round(100 * math.exp(-position)),
            0,
            3.6,
            0.12,
            ("compression",),
            faint=0.15,
        ),
    ]


def _blur_sigma(position: float) -> float:
    """A Gaussian narrower than a third of a pixel changes nothing."""
    return 0.3 + position if position > 0 else 0


STEP_ORDER = ("color", "gamma", "blur", "motion_blur", "downscale", "noise", "jpeg")


def step_entries(values: Mapping[Dial, Any]) -> list[StepEntry]:
    """Gather the values of some dials into steps."""
    entries: dict[str, StepEntry] = {}
    for dial, value in values.items():
        entries.setdefault(dial.op, {"op": dial.op})[dial.field] = value
    if "motion_blur" in entries:
        entries["motion_blur"]["degrees"] = [0, 180]
    return [entries[op] for op in STEP_ORDER if op in entries]
