"""What a recipe does to a dataset: metrics with confidence intervals, verdicts, sweeps, and comparisons."""

from augscope.core.metrics import Metric
from augscope.statistics.axes import Axis, axes_of
from augscope.statistics.best import Best, Limit
from augscope.statistics.comparing import Comparison, Difference, compare
from augscope.statistics.intervals import Estimate
from augscope.statistics.matching import Judgement, judge
from augscope.statistics.metrics import METRICS, metrics_for
from augscope.statistics.results import Statistics, measure
from augscope.statistics.sweeps import Sweep, sweep

__all__ = [
    "METRICS",
    "Axis",
    "Best",
    "Comparison",
    "Difference",
    "Estimate",
    "Judgement",
    "Limit",
    "Metric",
    "Statistics",
    "Sweep",
    "axes_of",
    "compare",
    "judge",
    "measure",
    "metrics_for",
    "sweep",
]
