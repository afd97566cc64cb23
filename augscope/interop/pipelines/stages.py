"""One draw of a pipeline, stage by stage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from augscope.errors import AugscopeError
from augscope.recipe import Stage, Trace
from augscope.sample import Sample
from augscope.steps import Outcome

if TYPE_CHECKING:
    from augscope.interop.pipelines.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class PipelineTrace(Trace):
    """Its `original` has only the labels that the pipeline takes, and `left_out` says which others there were."""

    left_out: Sequence[str] = ()

    @property
    def fell_back(self) -> bool:
        return False

    @property
    def notices(self) -> list[str]:
        return list(self.left_out)


class Stages(Sequence[Stage]):
    """Each stage's result is that of the pipeline up to it, which is run when it is asked for."""

    def __init__(self, pipeline: Pipeline, whole: Trace) -> None:
        self._pipeline, self._whole = pipeline, whole
        self._after = cache(self._run)

    def _run(self, count: int) -> Sample:
        steps, whole = self._pipeline.steps, self._whole
        if not any(step.enabled for step in steps[count:]):
            return whole.tracked
        if not count:
            return whole.original
        if steps[count - 1].enabled:
            try:
                return self._pipeline.up_to(count).executed().trace(whole.original, draw=whole.draw).tracked
            except AugscopeError:  # Between two stages, image and labels need not agree.
                pass
        return self._after(count - 1)

    def __len__(self) -> int:
        return len(self._pipeline.steps)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        at = range(len(self))[index]
        stage, before, after = self._pipeline.stages[at], self._after(at), self._after(at + 1)
        skipped = not stage.enabled or (stage.may_be_skipped and np.array_equal(before.image, after.image))
        return Stage(stage, None if skipped else dict(stage), Outcome(after, [before]))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)
