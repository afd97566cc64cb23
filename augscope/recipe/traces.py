"""One draw of a recipe, stage by stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import Finding
from augscope.core.sample import Sample
from augscope.plan import Evaluator, Source
from augscope.recipe.definition import RecipeDefinition
from augscope.recipe.planner import PlannedSuppression, Planner
from augscope.steps import DrawnValues, Outcome, Planned, RecipeEntry, Step, choice_of
from augscope.steps.nms import suppression_outcome


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of a draw. Where the step did not run, `choice` is None and the outcome is its input."""

    step: RecipeEntry
    choice: DrawnValues | None
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class Trace:
    """One draw, stage by stage. `tracked` is the last stage's sample, with its lost objects still in it."""

    recipe: RecipeDefinition
    draw: int
    original: Sample
    stages: Sequence[Stage]
    tracked: Sample

    keeps_levels: ClassVar[bool] = True
    """Whether a value means in every stage what it does in the original, so that all are shown alike."""

    @cached_property
    def result(self) -> Sample:
        """What the recipe returns."""
        return self.recipe.result_of(self.original, self.tracked)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """The visible share of each of the original's boxes; of one pasted twice, that of the better copy."""
        boxes, shares = self.tracked.boxes, np.zeros(len(self.original.boxes))
        own = np.array([piece.name == self.original.name for piece in self.tracked.pieces])[boxes.piece]
        own &= (boxes.rows >= 0) & (boxes.rows < len(shares))
        np.maximum.at(shares, boxes.rows[own], boxes.visible[own])
        return shares

    @property
    def fell_back(self) -> bool:
        """Whether any step gave up and did something plainer."""
        return any(stage.outcome.facts.get("fell_back") for stage in self.stages)

    @property
    def findings(self) -> list[Finding]:
        """What the steps have to tell the user."""
        return list(dict.fromkeys(finding for stage in self.stages for finding in stage.outcome.findings))

    @property
    def notices(self) -> list[str]:
        """The messages of those findings."""
        return [finding.message for finding in self.findings]


def trace_of(planner: Planner, known: Sequence[Stage] = ()) -> Trace:
    """Render a plan of one draw. Its stages are worked out when asked for, but for the first ones if `known`."""
    for stage, planned in zip(known, planner.planned, strict=False):
        if planned is not None and not isinstance(planned.after, Source):
            planner.evaluator.remember(planned.after, stage.outcome.sample)
    return Trace(planner.recipe, planner.first, planner.sample(0), _Stages(planner, known), planner.tracked(0))


def _outcome(planned: Planned, evaluator: Evaluator) -> Outcome:
    """Render one step's part of a plan of one draw, and describe it."""
    step = planned.step
    sources = [evaluator.sample(node) for node in planned.sources]
    outcome: Outcome
    if isinstance(planned, PlannedSuppression):
        outcome = suppression_outcome(sources[0], planned.kept, planned.after.detections)
    else:
        assert isinstance(step, Step)
        facts = {name: np.ravel(values)[0].item() for name, values in step.facts(planned, evaluator).items()}
        bare = Outcome(evaluator.sample(planned.after), sources, facts=facts)
        outcome = step.describe(planned, choice_of(planned.choices, 0), bare)
    return replace(outcome, findings=[*outcome.findings, *step.findings(sources[0])])


class _Stages(Sequence[Stage]):
    def __init__(self, planner: Planner, known: Sequence[Stage]) -> None:
        self._planner, self._known = planner, known

    @cached_property
    def _all(self) -> list[Stage]:
        planner, stages = self._planner, list(self._known)
        sample = stages[-1].outcome.sample if stages else planner.source.originals[0].tracked
        for step, planned in list(zip(planner.recipe.steps, planner.planned, strict=True))[len(stages) :]:
            if planned is None:
                stages.append(Stage(step, None, Outcome(sample, [sample])))
                continue
            outcome = _outcome(planned, planner.evaluator)
            stages.append(Stage(step, choice_of(planned.choices, 0), outcome))
            sample = outcome.sample
        return stages

    def __len__(self) -> int:
        return len(self._planner.planned)

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._all,)
