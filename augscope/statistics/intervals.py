"""Confidence intervals by the delete-a-group jackknife.

Images are dealt into at most `GROUPS` groups, and so are draw numbers. A metric is worked out again with each group
left out, and the scatter of those values gives its standard error. The objects of one draw stay together, so their
correlation is accounted for, and two recipes that are run on the same groups can be compared pair by pair.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from augscope.plan.polygons import Floats, Integers

GROUPS = 32
RISK = 0.05

Over = Literal["draws", "pictures"]
"""What an interval allows for: other draws on these very images, or other images of the same kind as well."""

SCOPES: tuple[Over, Over] = ("draws", "pictures")
SCOPE_WORDS = {"draws": "draws", "pictures": "images"}
"""What a sentence calls each."""

_STUDENT = np.array([math.nan, math.nan, *stdtrit(np.arange(1, GROUPS), 1 - RISK / 2)])
"""How many standard errors an interval reaches to either side, for each number of groups."""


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

    @property
    def excludes_zero(self) -> bool:
        """Whether a difference is beyond doubt."""
        return self.low > 0 or self.high < 0

    def to_dict(self) -> dict[str, Any]:
        """Return the estimate for JSON, which has no NaN."""
        return {"value": None if math.isnan(self.value) else self.value, "interval": self.ends, "over": self.over}


@dataclass(frozen=True, eq=False)
class Jackknife:
    """A metric, and what it becomes with each group left out. It has a row for each of some classes.

    Attributes
    ----------
    values : float (R,)
    without : float (R, groups in use)
    groups, trials : int (R,)
        How many groups bear on each row, and how many independent draws or images they hold.
    over : "draws" or "pictures"
    """

    values: Floats
    without: Floats
    groups: Integers
    trials: Integers
    over: Over

    @classmethod
    def ratio(cls, above: Floats | Integers, below: Integers, trials: Integers, over: Over) -> Jackknife:
        """Return the ratios of two sums, which are given by row and group."""
        top, bottom = above.sum(1, keepdims=True), below.sum(1, keepdims=True)
        with np.errstate(invalid="ignore", divide="ignore"):
            return cls((top / bottom)[:, 0], (top - above) / (bottom - below), (below != 0).sum(1), trials, over)

    def mean(self, groups: Integers, trials: Integers) -> Jackknife:
        """Return the mean of the rows, as one row. With a group left out, it is that of the rows that are left."""
        return Jackknife(self.values.mean(keepdims=True), known_mean(self.without, 0)[None], groups, trials, self.over)

    def __sub__(self, other: Jackknife) -> Jackknife:
        groups = np.minimum(self.groups, other.groups)
        without = self.without - other.without if groups.any() else self.without
        return Jackknife(self.values - other.values, without, groups, np.minimum(self.trials, other.trials), self.over)

    def margins(self) -> Floats:
        """Return half the width of Student's intervals; NaN with fewer than two groups."""
        count = self.without.shape[1]
        if count < 2:
            return np.full(len(self.values), np.nan)
        with np.errstate(invalid="ignore"):
            errors = np.sqrt((count - 1) * np.var(self.without - self.without[:, :1], 1))
        return errors * _STUDENT[self.groups]

    def estimates(self, low: float | Floats = -math.inf, high: float = math.inf) -> list[Estimate]:
        """Return Student's intervals, cut to the values that the metric can take."""
        margins = self.margins()
        return self._between((self.values - margins).clip(low, high), (self.values + margins).clip(low, high))

    def shares(self) -> list[Estimate]:
        """Return Wilson's intervals, for as many independent trials as would give these standard errors.

        They stay within 0 and 1, and do not take something that was never seen to be impossible.
        """
        values, margins = self.values, self.margins()
        spreads = values * (1 - values)
        slack = np.divide(margins**2, spreads, out=1.96**2 / np.maximum(self.trials, 1), where=spreads > 0)
        slack[np.isnan(margins)] = np.nan
        centres = values + slack / 2
        halves = np.sqrt(slack * spreads.clip(0) + slack**2 / 4)
        lows = ((centres - halves) / (1 + slack)).clip(0, values)
        return self._between(lows, np.maximum(np.minimum((centres + halves) / (1 + slack), 1), values))

    def exact(self) -> list[Estimate]:
        """Return the values of something that does not depend on chance."""
        return self._between(self.values, self.values)

    def _between(self, lows: Floats, highs: Floats) -> list[Estimate]:
        rows = zip(self.values.tolist(), lows.tolist(), highs.tolist(), strict=True)
        return [Estimate(value, low, high, self.over) for value, low, high in rows]


def known_mean(values: Floats, axis: int) -> Floats:
    """Return the mean of what is not NaN, without a warning where that is nothing."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.count_nonzero(~np.isnan(values), axis)
