"""What a recipe does to a dataset's labels: metrics with confidence intervals, sweeps, and comparisons."""

from augscope.statistics.axes import Axis, axes_of
from augscope.statistics.comparing import Comparison, Difference, compare
from augscope.statistics.intervals import Estimate
from augscope.statistics.matching import Judgement, judge
from augscope.statistics.measuring import measure
from augscope.statistics.metrics import METRICS, Metric, metrics_for
from augscope.statistics.results import Statistics
from augscope.statistics.sweeps import Best, Limit, Sweep, sweep

FIGURES, Figure, figures_for = METRICS, Metric, metrics_for
"""Older names, which keep working."""

__all__ = [
    "FIGURES",
    "METRICS",
    "Axis",
    "Best",
    "Comparison",
    "Difference",
    "Estimate",
    "Figure",
    "Judgement",
    "Limit",
    "Metric",
    "Statistics",
    "Sweep",
    "axes_of",
    "compare",
    "figures_for",
    "judge",
    "measure",
    "metrics_for",
    "sweep",
]
