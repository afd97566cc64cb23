"""Steps that cannot say what they will do, such as other libraries' transforms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.core.sample import Sample
from augscope.plan import Evaluator, Node, Original, Source
from augscope.steps.base import DrawnValues, PlanContext, Planned, Step, Traits, choice_of
from augscope.steps.outcomes import Outcome


@dataclass(eq=False)
class OpaqueResults(Source):
    """What an opaque step returned, with the outcomes of the draws in which it ran."""

    outcomes: Sequence[Outcome]


class OpaqueStep(Step):
    """A step that is given each draw's rendered sample. The plan starts afresh from what it returns."""

    @property
    def traits(self) -> Traits:
        return Traits(effect="unknown", holds_pixels=True)

    def apply(self, sample: Sample, choice: DrawnValues, device: Device) -> Outcome:
        """Carry out one draw.

        The result's boxes say in ``rows`` which of the given ones they are, or -1, and in ``visible`` how much of those
        is left.
        """
        raise NotImplementedError

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        originals, outcomes = [], []
        for row in np.flatnonzero(context.runs).tolist():
            sample = context.evaluator.sample(source, row)
            outcome, original = _resumed(self, sample, choice_of(choices, row), context.device)
            originals.append(original)
            outcomes.append(outcome)
        return OpaqueResults(originals, np.maximum(np.cumsum(context.runs) - 1, 0), outcomes)

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        """Those that `apply` gave in every draw."""
        results = planned.after
        assert isinstance(results, OpaqueResults)
        given = [outcome.facts for outcome in results.outcomes]
        names = [name for name in given[0] if all(name in facts for facts in given)]
        return {name: np.array([facts[name] for facts in given])[results.which] for name in names}

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        assert isinstance(planned.after, OpaqueResults)
        return planned.after.outcomes[0]


def _resumed(step: OpaqueStep, sample: Sample, choice: DrawnValues, device: Device) -> tuple[Outcome, Original]:
    """Call a step on the objects that are left, and trace those that it returns back to the sample's own."""
    given = sample.boxes[sample.boxes.visible > 0]
    fresh = given.but(rows=np.arange(len(given)), visible=np.ones(len(given)))
    outcome = step.apply(sample.but(boxes=fresh), choice, device)

    boxes = outcome.sample.boxes
    is_own = np.array([piece.name == sample.name for piece in sample.pieces])[given.piece]
    # One more row stands for the boxes that are none of the given ones.
    rows = np.append(np.where(is_own, given.rows, -1), -1)
    visible = np.append(given.visible, 1)
    known = np.where((boxes.rows >= 0) & (boxes.rows < len(given)), boxes.rows, len(given))
    boxes = boxes.but(rows=rows[known], visible=visible[known] * boxes.visible)
    original = Original(outcome.sample.but(name=sample.name, boxes=boxes), resumed=True)
    return replace(outcome, sample=original.tracked), original
