"""What a recipe does to a set's labels: figures with confidence intervals, sweeps, and comparisons."""

from augscope.statistics.axes import Axis, axes_of
from augscope.statistics.comparing import Comparison, Difference, compare
from augscope.statistics.figures import FIGURES, Figure, figures_for
from augscope.statistics.intervals import Estimate
from augscope.statistics.matching import Judgement, judge
from augscope.statistics.results import Statistics
from augscope.statistics.running import measure
from augscope.statistics.sweeps import Best, Limit, Sweep, sweep

__all__ = [
    "FIGURES",
    "Axis",
    "Best",
    "Comparison",
    "Difference",
    "Estimate",
    "Figure",
    "Judgement",
    "Limit",
    "Statistics",
    "Sweep",
    "axes_of",
    "compare",
    "figures_for",
    "judge",
    "measure",
    "sweep",
]
