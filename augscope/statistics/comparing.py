"""Two recipes side by side, on the same seeds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack

from augscope.core.metrics import Metric
from augscope.core.sample import Sample
from augscope.core.text_tables import TextTable
from augscope.interop.pipelines import as_recipe
from augscope.statistics import tables
from augscope.statistics.intervals import SCOPE_WORDS, Estimate, Over
from augscope.statistics.measuring import MeasureOptions, measure_all
from augscope.statistics.metrics import in_order
from augscope.statistics.results import Statistics
from augscope.statistics.verdicts.recommending import Recommendation, paired_change, paired_over, recommend

if TYPE_CHECKING:
    import pandas as pd


class Difference(NamedTuple):
    """One metric under A and under B. `change` is B less A, with the 95% interval of the paired difference."""

    metric: Metric
    a: Estimate
    b: Estimate
    change: Estimate

    @property
    def clear(self) -> bool:
        """Whether the interval rules out that there is no change."""
        return self.change.excludes_zero

    @property
    def better(self) -> Literal["A", "B"] | None:
        """The better recipe, if the change is clear and the metric has a better direction."""
        if not self.clear or self.metric.higher_is_better is None:
            return None
        return "B" if (self.change.value > 0) == self.metric.higher_is_better else "A"

    @property
    def change_text(self) -> str:
        """The change with its sign and its interval. It is that between the two values as they are shown."""
        unit, change = self.metric.unit, self.change
        signed = f"+{unit.format}"
        text = format(unit.rounded(self.b.value) - unit.rounded(self.a.value), signed)
        return f"{text} ({change.low:{signed}} to {change.high:{signed}})" if change.low < change.high else text

    @property
    def verdict(self) -> str:
        """A few words for a table."""
        if self.clear:
            return f"{self.better} is better" if self.better else f"{'B' if self.change.value > 0 else 'A'} is higher"
        if self.change.value == 0 and not self.change.low < self.change.high:
            return "the same"
        return f"too few {SCOPE_WORDS[self.change.over]} to tell"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The statistics of two recipes on the same samples and draws. Make it with `compare`."""

    a: Statistics
    b: Statistics

    def difference(self, key: str, over: Over | None = None) -> Difference:
        """Compare one metric, image by image unless told, or draw by draw if there is only one image."""
        over = over or paired_over(self.a)
        change = paired_change(self.a, self.b, key, over)
        return Difference(self.a.metric(key), self.a.estimate(key, over), self.b.estimate(key, over), change)

    def differences(self, over: Over | None = None) -> list[Difference]:
        """Compare every metric that applies to either recipe and has a value under both."""
        return self._compared([*self.a.metrics, *self.b.metrics], over)

    def changes(self, name: str | None = None) -> list[Difference]:
        """Return the differences that a table shows, for one class or for all."""
        return self._compared([*tables.telling_metrics(self.a, name), *tables.telling_metrics(self.b, name)], None)

    def _compared(self, metrics: Sequence[Metric], over: Over | None) -> list[Difference]:
        known = (each for each in in_order(metrics) if self.a.knows(each) and self.b.knows(each))
        found = (self.difference(each.key, over) for each in known)
        return [difference for difference in found if not math.isnan(difference.change.value)]

    def recommended(self, name: str | None = None) -> Recommendation:
        """Return which of "A" and "B" to take, for one class or for all, if they can be told apart."""
        return recommend({"A": self.a, "B": self.b}, name)

    @property
    def verdict(self) -> str:
        """At most three sentences, which end in that recommendation."""
        return self.recommended().verdict

    @property
    def interval_words(self) -> str:
        """What the changes' intervals are about."""
        return f"Changes are paired, with 95% intervals for other {SCOPE_WORDS[paired_over(self.a)]} like these."

    def table(self, name: str | None = None) -> TextTable:
        """Return a row of text for each of the `changes`."""
        rows = []
        for difference in self.changes(name):
            metric = difference.metric
            before = metric.text(self.a[metric.before.key]) if metric.before else ""
            a, b = metric.text(difference.a.value), metric.text(difference.b.value)
            rows.append([metric.caption, before, a, b, difference.change_text, difference.verdict])
        return TextTable(["Metric", "Unaugmented", "A", "B", "Change", "Verdict"], rows)

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each metric: A, B, and the change with its interval."""
        import pandas as pd

        rows = []
        for each in self.differences():
            change = each.change
            rows.append(
                (each.metric.key, each.a.value, each.b.value, change.value, change.low, change.high, each.verdict)
            )
        return pd.DataFrame(rows, columns=["metric", "a", "b", "change", "low", "high", "verdict"]).set_index("metric")

    def __repr__(self) -> str:
        notices = tables.remark_lines([self.a, self.b], self.verdict)
        return "\n".join([self.verdict, "", *tables.scope_lines(self.a), *notices, *self.table().lines()])


def compare(a: Any, b: Any, dataset: Sequence[Sample], **options: Unpack[MeasureOptions]) -> Comparison:
    """Measure two recipes on the same draws: `b` is run with the seed of `a`. It takes the keywords of `measure`."""
    a, b = as_recipe(a), as_recipe(b)
    return Comparison(*map(Statistics.of, measure_all([a, b.but(seed=a.seed)], dataset, **options)))
