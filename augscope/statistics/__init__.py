"""What an augmentation does to a dataset, and how well a model does on it.

Each question has a module here: `results` (``stats``), `sweeps`, `comparing`, `thresholds` and `segmentation`
(``compare``). The first three work alike. `metrics` declares the numbers, `measuring` has the `counting` package add
draws up into tallies, `measurements` reads values and `intervals` from those, and `verdicts` says what they come to.
`scoring` matches a model's answers with the labels.
"""

from augscope.core.metrics import Metric
from augscope.statistics.axes import Axis, axes_of
from augscope.statistics.comparing import Comparison, Difference, compare
from augscope.statistics.intervals import Estimate
from augscope.statistics.metrics import METRICS, metrics_for
from augscope.statistics.results import Statistics, measure
from augscope.statistics.scoring.matching import Judgement, judge
from augscope.statistics.scoring.threshold_choice import ThresholdChoice
from augscope.statistics.segmentation import MaskComparison, score_masks
from augscope.statistics.sweeps import Sweep, sweep
from augscope.statistics.thresholds import tune_thresholds
from augscope.statistics.verdicts.best import Best, Limit

__all__ = [
    "METRICS",
    "Axis",
    "Best",
    "Comparison",
    "Difference",
    "Estimate",
    "Judgement",
    "Limit",
    "MaskComparison",
    "Metric",
    "Statistics",
    "Sweep",
    "ThresholdChoice",
    "axes_of",
    "compare",
    "judge",
    "measure",
    "metrics_for",
    "score_masks",
    "sweep",
    "tune_thresholds",
]
