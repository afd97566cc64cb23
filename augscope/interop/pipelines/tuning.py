"""How a pipeline's setting differs from its code, in a form that outlasts edits of that code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from augscope.core.errors import RecipeError
from augscope.core.settings import Settings
from augscope.interop.pipelines.pipeline import Pipeline

Changes = dict[str, tuple[Any, Any]]
"""For each changed field, the value in the code and the value now."""


class Tuning(Settings):
    """The changes to each stage, by a name such as "Rotate" or "Rotate 2", and to the pipeline's own options."""

    stages: dict[str, Changes] = {}  # noqa: RUF012
    options: Changes = {}  # noqa: RUF012

    @classmethod
    def of(cls, pipeline: Pipeline) -> Tuning:
        """Compare a pipeline with its code."""
        stages = {name: _changes(step) for name, step in zip(_names(pipeline), pipeline.steps, strict=True)}
        return cls(stages={name: each for name, each in stages.items() if each}, options=_changes(pipeline))

    def differences(self, other: Tuning) -> list[str]:
        """Name the stages and the options that are set otherwise in another tuning."""
        mine, theirs = ({**each.stages, **each.options} for each in (self, other))
        return [name for name in mine | theirs if mine.get(name) != theirs.get(name)]

    def applied(self, pipeline: Pipeline) -> Pipeline:
        """Change a pipeline. Where its code has since been given another value, the code wins."""
        named = zip(_names(pipeline), pipeline.steps, strict=True)
        steps = [_changed(step, self.stages.get(name, {})) for name, step in named]
        return _changed(pipeline.but(steps=steps), self.options)


def _names(pipeline: Pipeline) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for step in pipeline.steps:
        seen[step.op] += 1
        yield step.op if seen[step.op] == 1 else f"{step.op} {seen[step.op]}"


def _defaults(settings: Settings) -> dict[str, Any]:
    fields = type(settings).model_fields
    return {name: field.default for name, field in fields.items() if name not in ("steps", "source")}


def _changes(settings: Settings) -> Changes:
    values = dict(settings)
    return {name: (old, values[name]) for name, old in _defaults(settings).items() if values[name] != old}


def _changed(settings: Any, changes: Changes) -> Any:
    defaults = _defaults(settings)
    wanted = {
        name: new
        for name, (old, new) in changes.items()
        if name in defaults and defaults[name] == (tuple(old) if isinstance(old, list) else old)
    }
    with suppress(RecipeError):  # The edited code may refuse what suited the earlier one.
        return settings.but(**wanted) if wanted else settings
    return settings
