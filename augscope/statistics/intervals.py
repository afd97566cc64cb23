"""Confidence intervals by the delete-a-group jackknife.

Images are dealt into at most `GROUPS` groups, and so are draw numbers. A metric is worked out again with each group
left out, and the scatter of those values gives its standard error. The objects of one draw stay together, so their
correlation is accounted for, and two recipes that are run on the same groups can be compared pair by pair.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

GROUPS = 32
RISK = 0.05

Over = Literal["draws", "pictures"]
"""What an interval allows for: other draws on these very images, or other images of the same kind as well."""

SCOPES: tuple[Over, Over] = ("draws", "pictures")
SCOPE_WORDS = {"draws": "draws", "pictures": "images"}
"""What a sentence calls each."""


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% confidence interval. The value is NaN with nothing to count, the ends with too little."""

    value: float
    low: float
    high: float
    over: Over

    @property
    def ends(self) -> list[float] | None:
        """The interval, or None if there is none."""
        return [self.low, self.high] if self.low <= self.high else None

    def to_dict(self) -> dict[str, Any]:
        """Return the estimate for JSON, which has no NaN."""
        return {"value": None if math.isnan(self.value) else self.value, "interval": self.ends, "over": self.over}


@dataclass(frozen=True, eq=False)
class Jackknife:
    """A metric, and what it becomes with each group left out.

    `groups` counts the groups that bear on it, and `trials` the independent draws or images in them.
    """

    value: float
    without: NDArray[np.float64]
    groups: int
    trials: int
    over: Over

    @classmethod
    def ratio(cls, above: NDArray[np.int64], below: NDArray[np.int64], trials: int, over: Over) -> Jackknife:
        """The ratio of two sums, given by group."""
        with np.errstate(invalid="ignore", divide="ignore"):
            value, without = above.sum() / below.sum(), (above.sum() - above) / (below.sum() - below)
        return cls(float(value), without, int(np.count_nonzero(below)), trials, over)

    @classmethod
    def mean(cls, parts: Sequence[Jackknife], groups: int, trials: int) -> Jackknife:
        """The mean of several classes' metrics. With a group left out, it is that of the classes that are left."""
        without = np.array([part.without for part in parts])
        with np.errstate(invalid="ignore"):
            means = np.nansum(without, 0) / np.count_nonzero(~np.isnan(without), 0)
        return cls(float(np.mean([part.value for part in parts])), means, groups, trials, parts[0].over)

    def __sub__(self, other: Jackknife) -> Jackknife:
        if not (self.groups and other.groups):
            return Jackknife(self.value - other.value, np.zeros(0), 0, 0, self.over)
        groups = min(self.groups, other.groups)
        trials = min(self.trials, other.trials)
        return Jackknife(self.value - other.value, self.without - other.without, groups, trials, self.over)

    @property
    def error(self) -> float:
        """The standard error."""
        if self.groups < 2:
            return math.nan
        return math.sqrt((len(self.without) - 1) * np.var(self.without - self.without[0]))

    def margin(self) -> float:
        """Half the width of Student's interval."""
        return self.error * student(self.groups - 1, RISK / 2) if self.groups > 1 else math.nan

    def estimate(self, low: float = -math.inf, high: float = math.inf) -> Estimate:
        """Return Student's interval, cut to the values that the metric can take."""
        ends = np.clip([self.value - self.margin(), self.value + self.margin()], low, high).tolist()
        return Estimate(self.value, ends[0], ends[1], self.over)

    def share(self) -> Estimate:
        """Return Wilson's interval, for as many independent trials as would give this standard error.

        It stays within 0 and 1, and does not take something that was never seen to be impossible.
        """
        value, error = self.value, self.error
        if math.isnan(error) or (error == 0 and 0 < value < 1):
            return self.estimate()
        slack = self.margin() ** 2 / (value * (1 - value)) if 0 < value < 1 else 1.96**2 / self.trials
        centre, half = value + slack / 2, math.sqrt(slack * value * (1 - value) + slack**2 / 4)
        low, high = (centre - half) / (1 + slack), (centre + half) / (1 + slack)
        return Estimate(value, min(max(low, 0.0), value), max(min(high, 1.0), value), self.over)


@cache
def student(freedom: int, tail: float) -> float:
    """Return the value that Student's t exceeds with a chance of `tail`.

    With t = sqrt(freedom) tan(a), the angle's density is proportional to cos(a) ** (freedom - 1).
    """
    angles = np.linspace(np.pi / 2, 0, 4097)
    beyond = np.concatenate([[0], np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))])
    return math.sqrt(freedom) * math.tan(np.interp(2 * tail, beyond / beyond[-1], angles))
