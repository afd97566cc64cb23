"""Two recipes side by side, on the same seeds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

from augscope.core.sample import Sample
from augscope.interop.pipelines import as_recipe
from augscope.statistics import tables
from augscope.statistics.intervals import SCOPE_WORDS, Estimate, Over
from augscope.statistics.measuring import Options, measure_all
from augscope.statistics.metrics import METRICS, Metric, metric_named, metrics_for
from augscope.statistics.results import Statistics

if TYPE_CHECKING:
    import pandas as pd


class Difference(NamedTuple):
    """One metric under A and under B. `change` is B less A, with the 95% interval of the paired difference."""

    figure: Metric
    a: Estimate
    b: Estimate
    change: Estimate

    @property
    def metric(self) -> Metric:
        """The metric that is compared. `figure` is its older name."""
        return self.figure

    @property
    def clear(self) -> bool:
        """Whether the interval rules out that there is no change."""
        return self.change.low > 0 or self.change.high < 0

    @property
    def better(self) -> Literal["A", "B"] | None:
        """The better recipe, if the change is clear and the metric has a better direction."""
        if not self.clear or self.metric.higher_is_better is None:
            return None
        return "B" if (self.change.value > 0) == self.metric.higher_is_better else "A"

    @property
    def verdict(self) -> str:
        """A few words for a table."""
        if self.clear:
            return f"{self.better} is better" if self.better else f"{'B' if self.change.value > 0 else 'A'} is higher"
        if self.change.value == 0 and not self.change.low < self.change.high:
            return "the same"
        return f"too few {SCOPE_WORDS[self.change.over]} to tell"


def paired_over(statistics: Statistics) -> Over:
    """What settings are compared over: the images, or the draws if there is only one image."""
    return "pictures" if statistics.samples > 1 else "draws"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The statistics of two recipes on the same samples and draws. Make it with `compare`."""

    a: Statistics
    b: Statistics

    def difference(self, key: str, over: Over | None = None) -> Difference:
        """Compare one metric, image by image unless told, or draw by draw if there is only one image."""
        over = over or paired_over(self.a)
        gap = self.b.jackknife(key, over) - self.a.jackknife(key, over)
        exact = over == "draws" and not (self.a.random or self.b.random)
        change = Estimate(gap.value, gap.value, gap.value, over) if exact else gap.estimate()
        return Difference(metric_named(key), self.a.estimate(key, over), self.b.estimate(key, over), change)

    def differences(self, over: Over | None = None) -> list[Difference]:
        """Compare every metric that applies to either recipe and has a value under both."""
        keys = {metric.key for side in (self.a, self.b) for metric in metrics_for(side.recipe)}
        found = (self.difference(key, over) for key in METRICS if key in keys)
        return [difference for difference in found if not math.isnan(difference.change.value)]

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each metric: A, B, and the change with its interval."""
        return tables.comparison_frame(self)

    def __repr__(self) -> str:
        return "\n".join(tables.comparison_lines(self))


def compare(a: Any, b: Any, dataset: Sequence[Sample], **options: Unpack[Options]) -> Comparison:
    """Measure two recipes on the same draws: `b` is run with the seed of `a`. It takes the keywords of `measure`."""
    a, b = as_recipe(a), as_recipe(b)
    return Comparison(*measure_all([a, b.but(seed=a.seed)], dataset, **options))
