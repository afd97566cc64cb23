"""One draw of a recipe, stage by stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import AugscopeError, RecipeError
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
        if not (self.recipe.augmentations or self.recipe.min_size or self.recipe.max_aspect_ratio):
            return self.original.but(detections=self.tracked.detections)
        boxes = self.tracked.boxes
        kept = self.recipe.keeps(boxes.xyxy, boxes.visible)
        if np.count_nonzero(boxes.crowd):
            kept = np.where(boxes.crowd, boxes.visible > 0, kept)
        return self.tracked if np.count_nonzero(kept) == len(kept) else self.tracked.but(boxes=boxes[kept])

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


def trace_of(planner: Planner, *, pixels: bool = True, known: Sequence[Stage] = ()) -> Trace:
    """Render a plan of one draw, or only its labels.

    Its stages are worked out when they are asked for, but for the first ones where those are `known`.
    """
    recipe, sample = planner.recipe, planner.original.sample
    for stage, planned in zip(known, planner.planned, strict=False):
        if planned is not None and not isinstance(planned.after, Source):
            planner.evaluator.remember(planned.after, stage.outcome.sample)
    try:
        tracked = planner.evaluator.sample(planner.result, image=pixels, mask=pixels, by_mask=True)
    except AugscopeError:
        raise
    except (ValueError, TypeError) as error:
        raise RecipeError(f"{sample.name}: {error}") from error
    return Trace(recipe, planner.first, sample, _Stages(planner, known), tracked)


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
        sample = stages[-1].outcome.sample if stages else planner.original.tracked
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
