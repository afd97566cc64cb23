"""What each part of the shift costs a model, measured on the training images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from augscope.advice.dials import step_entries
from augscope.advice.fitting import Settings
from augscope.advice.shift import field_strength
from augscope.core.errors import DataError
from augscope.core.progress import Progress
from augscope.core.sample import Dataset
from augscope.recipe import Recipe
from augscope.statistics import measure
from augscope.statistics.pixels import spread

_STRENGTHS = (0, 0.5, 1, 1.5)
_MOST_IMAGES = 24
_SCORES = ("ap", "dice", "accuracy")


@dataclass(frozen=True)
class RobustnessCurve:
    """A model's `metric` as one step grows stronger.

    `values` are those of the step's `parameter`, or multiples of the field's strength where several change together.
    """

    op: str
    parameter: str
    metric: str
    values: Sequence[float]
    scores: Sequence[float]
    field_value: float
    cost: float
    mends: tuple[str, ...]


def robustness_curves(
    shift: Settings, model: Any, dataset: Dataset, indices: Sequence[int], zoom: float, progress: Progress
) -> Iterator[RobustnessCurve]:
    """Yield a curve for each step of a shift that was fitted at `zoom` times the images' size."""
    chosen = [indices[at] for at in spread(len(indices), _MOST_IMAGES)]

    def scored(entries: Sequence[dict[str, Any]]) -> tuple[str, float]:
        found = measure(Recipe(steps=entries), dataset, draws=1, indices=chosen, model=model, progress=progress)
        known = {metric.key for metric in found.metrics}
        for key in _SCORES:
            if key in known:
                return key, found[key]
        reasons = [failure.message for failure in found.failures[:1]]
        raise DataError(" ".join(["The model cannot be scored on the training set's labels.", *reasons]))

    metric, unshifted = scored([])
    for op in dict.fromkeys(dial.op for dial in shift):
        own = {dial: setting for dial, setting in shift.items() if dial.op == op}
        settings = [field_strength(own, share, 1 / zoom) for share in _STRENGTHS]
        scores = [unshifted, *(scored(step_entries(values))[1] for values in settings[1:])]
        first, *others = own
        values = list(_STRENGTHS) if others else [setting[first] for setting in settings]
        at_field = _STRENGTHS.index(1)
        yield RobustnessCurve(
            op,
            "strength" if others else first.field,
            metric,
            values,
            scores,
            field_value=values[at_field],
            cost=unshifted - scores[at_field],
            mends=tuple(dict.fromkeys(key for dial in own for key in dial.mends)),
        )
