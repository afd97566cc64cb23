"""How far the field lies outside the training images in each property, and whether that is more than chance."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from augscope.advice.properties import PROPERTIES, Property

Values = NDArray[np.float64]

ENOUGH = 0.9
"""A property is covered when this share of the field lies within the range. A second sample of one set has 95%."""

SIGNIFICANCE = 0.001
"""For each test. Over all properties, two samples of one set then differ about once in a hundred times."""


@dataclasses.dataclass(frozen=True, eq=False)
class Gap:
    """One property of the training images and of the field.

    Attributes
    ----------
    property : str
        Such as ``"brightness"``.
    train, field : float
        The median in each set.
    covered_before, covered_after : float
        The share of the field's images within the range of the training images, as augmented by the recipe that was
        started from and by the suggested one. The range leaves out the outermost 2.5% at either end.
    differs : bool
        Whether the field lies outside the unaugmented images by more than chance.
    side_effect : bool
        Whether that only follows from another gap, as a blurred image has less noise.
    values : dict
        Each image's value, for ``"train"``, ``"field"`` and ``"augmented"``.
    cost : float or None
        How much of its score a model loses at the field's strength of the steps that close this gap.
    """

    property: str
    train: float
    field: float
    covered_before: float
    covered_after: float
    differs: bool
    side_effect: bool
    values: dict[str, Values] = dataclasses.field(repr=False)
    cost: float | None = None

    def distance(self) -> float:
        """Return how far the field's images typically lie from the training images' middle, in their deviations."""
        declared = PROPERTIES[self.property]
        theirs, ours = (declared.scaled(self.values[name]) for name in ("field", "train"))
        return float(np.abs(theirs - np.median(ours)).mean() / np.hypot(ours.std(), declared.least))

    def in_words(self) -> str:
        """Say what the field's images are, such as "darker"."""
        declared = PROPERTIES[self.property]
        below, above = outside(declared, self.values["field"], self.values["train"])
        if min(below.mean(), above.mean()) > 0.1:
            return f"more varied in {self.property.replace('_', ' ')}"
        return declared.less if self.field < self.train else declared.more

    def to_dict(self) -> dict[str, Any]:
        """Return all but the single images' values."""
        return {name: value for name, value in vars(self).items() if name != "values"}


def outside(declared: Property, field: Values, train: Values) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Tell which of the field's values lie below the range of the training values, and which above it."""
    low, high = np.quantile(declared.scaled(train), [0.025, 0.975])
    scaled = declared.scaled(field)
    return scaled < low - declared.least, scaled > high + declared.least


def covered(declared: Property, field: Values, train: Values) -> float:
    """Return the share of the field's values within the range of the training values."""
    below, above = outside(declared, field, train)
    return float(np.mean(~(below | above)))


def differs(declared: Property, field: Values, train: Values) -> bool:
    """Tell whether a part of the field that matters lies outside the range or at its edge, beyond chance."""
    if covered(declared, field, train) >= ENOUGH and not _at_an_edge(declared, field, train):
        return False
    shifted = stats.mannwhitneyu(field, train).pvalue
    scaled_field, scaled_train = declared.scaled(field), declared.scaled(train)
    wider = stats.mannwhitneyu(
        *(np.abs(each - np.median(scaled_train)) for each in (scaled_field, scaled_train))
    ).pvalue
    beyond = np.count_nonzero((field < train.min()) | (field > train.max()))
    outlying = stats.betabinom.sf(beyond - 1, len(field), 2, max(len(train) - 1, 1))
    return bool(min(shifted, wider, outlying) < SIGNIFICANCE or _far_out(scaled_field, scaled_train, declared.least))


def _at_an_edge(declared: Property, field: Values, train: Values) -> bool:
    """Varied training images hold nearly any field in their range, but a model learns little from their rare ones."""
    low, middle, high = np.quantile(declared.scaled(train), [0.2, 0.5, 0.8])
    typical = np.median(declared.scaled(field))
    return bool(not low <= typical <= high and abs(typical - middle) > 3 * declared.least)


def _far_out(field: Values, train: Values, least: float) -> bool:
    """Ranks prove nothing about a handful of images, but a distance of many deviations does."""
    if len(train) < 3:
        return False
    error = np.hypot(train.std(ddof=1), least) * np.sqrt(1 + 1 / len(train))
    return bool(abs(np.median(field) - train.mean()) / error > stats.t.isf(SIGNIFICANCE / 10, len(train) - 1))
