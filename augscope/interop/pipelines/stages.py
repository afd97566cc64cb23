"""One draw of a pipeline, stage by stage."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, cast

import numpy as np

from augscope.core.errors import AugscopeError
from augscope.core.findings import Finding, FindingKind
from augscope.core.sample import Sample
from augscope.interop.pipelines.transform import Transform
from augscope.recipe import Augmenter, Stage, Trace, left_out
from augscope.steps import DrawnValues, Outcome

LABELS_NOT_TAKEN = FindingKind("labels_not_taken", "a pipeline's results lack a kind of label", fault=False)


@dataclass(frozen=True, eq=False)
class PipelineTrace(Trace):
    """Its `original` has only the labels that the pipeline takes, and `untaken` says which others there were."""

    untaken: Sequence[str] = ()

    keeps_levels = False

    @property
    def fell_back(self) -> bool:
        return False

    @property
    def findings(self) -> list[Finding]:
        return [LABELS_NOT_TAKEN(message, facts={"labels": list(self.untaken)}) for message in left_out(self.untaken)]


def stages_of(pipeline: Augmenter, whole: Trace, dataset: Sequence[Sample] | None) -> list[Stage]:
    """Return the stages of a draw. Each one's result is that of the pipeline up to it, run when it is asked for."""
    steps = cast("Sequence[Transform]", pipeline.steps)

    @cache
    def after(count: int) -> Sample:
        if not any(step.enabled for step in steps[count:]):
            return whole.tracked
        if not count:
            return whole.original
        if steps[count - 1].enabled:
            with suppress(AugscopeError):  # Between two stages, image and labels need not agree.
                start = pipeline.up_to(count).executed()
                return start.trace(whole.original, draw=whole.draw, dataset=dataset).tracked
        return after(count - 1)

    return [_LazyStage(step, partial(after, at), partial(after, at + 1)) for at, step in enumerate(steps)]


class _LazyStage(Stage):
    step: Transform

    def __init__(self, step: Transform, before: Callable[[], Sample], after: Callable[[], Sample]) -> None:
        vars(self).update(step=step)
        self._before, self._after = before, after

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome(self._after(), [self._before()])

    @cached_property
    def choice(self) -> DrawnValues | None:
        is_same = np.array_equal(self._before().image, self._after().image)
        return None if not self.step.enabled or (self.step.has_chance and is_same) else dict(self.step)

    def __reduce__(self) -> tuple[Any, ...]:
        return Stage, (self.step, self.choice, self.outcome)
