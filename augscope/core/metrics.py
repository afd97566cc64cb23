"""The one type of metric. Steps, statistics and pages all describe their numbers with it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Protocol

from augscope.core.errors import AugscopeError


@dataclass(frozen=True)
class Unit:
    """What a metric is measured in.

    Attributes
    ----------
    words : str
        What follows a value in a table.
    decimals : int
        How many are shown.
    is_share : bool
        Whether values lie from 0 to 1.
    as_percent : bool
    is_rate : bool
        Whether a small value gets more decimals, as a rare class's count for each image must.
    """

    words: str
    decimals: int = 2
    is_share: bool = False
    as_percent: bool = False
    is_rate: bool = False

    @classmethod
    def share_of(cls, whole: str) -> Unit:
        """Return the unit of a percentage of `whole`, such as "objects"."""
        return cls(f"of {whole}", 1, is_share=True, as_percent=True)

    @property
    def format(self) -> str:
        """For Python's ``format`` and for Plotly alike."""
        return f".{self.decimals}{'%' if self.as_percent else 'f'}"

    def rounded(self, value: float) -> float:
        """Round a value to the digits that are shown."""
        return round(value, self.decimals + 2 if self.as_percent else self.decimals)

    def text(self, value: float) -> str:
        """Write a value without the unit's words."""
        if self.is_rate and 1e-6 < value < 0.1:
            return f"{value:.{1 - math.floor(math.log10(value))}f}"
        return "–" if math.isnan(value) else format(value, self.format)

    def __str__(self) -> str:
        return self.words


OF_OBJECTS = Unit.share_of("objects")
OF_DRAWS = Unit.share_of("draws")
OF_THE_IMAGE = Unit.share_of("the image")
PER_IMAGE = Unit("per image", is_rate=True)
PIXELS = Unit("pixels", 1)
TIMES = Unit("times")
NUMBER = Unit("")
SCORE = Unit("", 4, is_share=True)


@dataclass(frozen=True)
class Bins:
    """A histogram's `count` even bins from `low` to `high`; with `log`, of the value's base 2 logarithm."""

    low: float = 0.0
    high: float = 1.0
    count: int = 20
    log: bool = False


@dataclass(frozen=True)
class Formula:
    """How a metric is accumulated and merged.

    Draws add whole numbers to the columns of a table, which has a row for each class. Two tables merge by adding, so
    the order of the work does not matter. The metric is the sum of the column `above` over that of the column `below`.

    Attributes
    ----------
    table, above, below : str
    below_all : bool
        Whether one class's sum is divided by that of all classes, and not by its own.
    """

    table: str
    above: str = "total"
    below: str = "count"
    below_all: bool = False


class MeanOfClasses(Formula):
    """The mean of the classes' ratios, in which each class counts alike."""


class MedianSize(Formula):
    """The median size of the objects that the table counts."""


class AveragePrecision(Formula):
    """COCO's average precision. Its table is a list of matched detections, and two of those merge by joining."""


class Estimated(Protocol):
    """A value with the ends of its interval."""

    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


@dataclass(frozen=True)
class Metric:
    """One number that describes what an augmentation does. Text for people is made from it, and never read back.

    Attributes
    ----------
    name : str
        What the command line, JSON and Python call it.
    caption, help : str
    unit : Unit
    higher_is_better : bool or None
        None where that is a matter of taste.
    formula : Formula or None
        With None, it is the mean of the values that are reported under its name, such as a step's facts.
    bins : Bins or None
        Those of a histogram of such values.
    has_classes : bool
        Whether it can be had for one class: see `of_class`.
    only_by_class : bool
        Whether it means nothing for all classes together.
    is_before : bool
        Whether it describes the samples as they are, so that no setting changes it.
    has_before : bool
        Whether it can be had for those: see `before`.
    class_name : str or None
        The one class, or mask label, that it is about.

    Examples
    --------
    >>> ANGLE = Metric("angle", "Angle", "The mean angle of the turn.", Unit("degrees", 1))
    >>> ANGLE.text(12.345), ANGLE.of_class("cat").key
    ('12.3', 'angle[cat]')
    """

    name: str
    caption: str
    help: str
    unit: Unit = NUMBER
    higher_is_better: bool | None = None
    formula: Formula | None = None
    bins: Bins | None = None
    has_classes: bool = True
    only_by_class: bool = False
    is_before: bool = False
    has_before: bool = False
    class_name: str | None = None

    @property
    def key(self) -> str:
        """Its name, and for one class that too, as in "lost[cat]"."""
        return self.name if self.class_name is None else f"{self.name}[{self.class_name}]"

    @property
    def sums(self) -> Formula:
        """Its formula, with the default spelt out."""
        return self.formula or Formula(self.name)

    def of_class(self, name: str | None) -> Metric:
        """Return the metric for one class or mask label, or as it is for None."""
        if name is None:
            return self
        if not self.has_classes:
            raise AugscopeError(f"{self.name} has no value for one class")
        return replace(self, class_name=name)

    @property
    def title(self) -> str:
        """Its caption, with its class if it has one."""
        return self.caption if self.class_name is None else f"{self.caption} ({self.class_name})"

    @property
    def before(self) -> Metric | None:
        """The same metric of the samples as they are, where there is one."""
        if not self.has_before:
            return None
        return replace(
            self,
            name=f"{self.name}_before",
            caption=f"{self.caption} before",
            help="The same, in the samples as they are.",
            higher_is_better=None,
            formula=replace(self.sums, table=f"{self.sums.table}_before"),
            bins=None,
            is_before=True,
            has_before=False,
        )

    def text(self, value: float | Estimated) -> str:
        """Write a value as "37.4%", or an estimate as "37.4% (36.9% to 37.9%)"."""
        if isinstance(value, int | float):
            return self.unit.text(value)
        if value.low < value.high:
            return f"{self.text(value.value)} ({self.text(value.low)} to {self.text(value.high)})"
        return self.text(value.value)
