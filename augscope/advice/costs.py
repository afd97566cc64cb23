"""What each part of the shift costs a model, measured on the training images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from augscope.advice.dials import step_entries
from augscope.advice.fitting import DialSettings
from augscope.advice.shift import field_strength
from augscope.core.errors import DataError
from augscope.core.progress import Progress
from augscope.core.sample import Dataset
from augscope.recipe import Recipe
from augscope.statistics.measuring import measure_all
from augscope.statistics.pixels import spread

_STRENGTHS = (0, 0.5, 1, 1.5)
_MOST_IMAGES = 24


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
    shift: DialSettings, model: Any, dataset: Dataset, indices: Sequence[int], zoom: float, progress: Progress
) -> Iterator[RobustnessCurve]:
    """Yield a curve for each step of a shift that was fitted at `zoom` times the images' size."""
    chosen = [indices[at] for at in spread(len(indices), _MOST_IMAGES)]
    by_op = {op: {dial: shift[dial] for dial in shift if dial.op == op} for op in (dial.op for dial in shift)}
    tried = {op: [field_strength(own, share, 1 / zoom) for share in _STRENGTHS] for op, own in by_op.items()}
    recipes = [Recipe(steps=step_entries(values)) for settings in tried.values() for values in settings[1:]]
    unshifted, *shifted = measure_all(
        [Recipe(), *recipes], dataset, draws=1, indices=chosen, model=model, progress=progress
    )
    metric = unshifted.score
    if metric is None:
        raise DataError("The model cannot be scored on the training set's labels.")
    results = iter(shifted)
    for op, settings in tried.items():
        scores = [unshifted[metric.key], *(next(results)[metric.key] for _ in settings[1:])]
        first, *others = by_op[op]
        values = list(_STRENGTHS) if others else [setting[first] for setting in settings]
        at_field = _STRENGTHS.index(1)
        yield RobustnessCurve(
            op,
            "strength" if others else first.field,
            metric.key,
            values,
            scores,
            field_value=values[at_field],
            cost=scores[0] - scores[at_field],
            mends=tuple(dict.fromkeys(key for dial in by_op[op] for key in dial.mends)),
        )
