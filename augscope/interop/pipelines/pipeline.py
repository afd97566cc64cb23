"""A foreign pipeline as a recipe."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from augscope.device import Device
from augscope.dice import Dice
from augscope.errors import RecipeError
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.samples import as_sample
from augscope.interop.pipelines.source import Chain, Source
from augscope.interop.pipelines.transform import Transform
from augscope.interop.user_code import CodeError, Reference
from augscope.recipe import Recipe, Trace
from augscope.sample import Sample
from augscope.steps import Choices, Context, Outcome, Step

_chain = lru_cache(maxsize=64)(Chain)


def _seeds(dice: Dice) -> NDArray[np.int64]:
    return (dice.uniform("seed") * 2**53).astype(np.int64)


class Foreign(Step):
    """The opaque step that runs all the stages of a pipeline."""

    op = "pipeline"
    title = "Your pipeline"

    pipeline: Any

    def choose(self, sample: Sample, dice: Dice, device: Device) -> Choices:
        return {"seed": _seeds(dice)}

    def apply(self, sample: Sample, choice: Choices, context: Context) -> Outcome:
        source = self.pipeline.source
        given = sample.but(boxes=sample.boxes[(sample.boxes.xyxy[:, 2:] > sample.boxes.xyxy[:, :2]).all(1)])
        returned = self.pipeline.run(given, choice["seed"])
        try:
            result = as_sample(returned, given)
        except ValueError as error:
            raise CodeError(f"{source.name} on {sample.name}: {error}") from None
        return Outcome(result, [sample], notices=self.pipeline.left_out(sample))


class Pipeline(Recipe):
    """An Albumentations, torchvision v2 or MONAI pipeline, or a function, to use wherever a recipe is used.

    Its steps are its transforms, and their parameters are those transforms' own arguments. Make one with `Pipeline.of`.
    """

    source: Any

    @classmethod
    def of(cls, code: Any, *, seed: int = 0) -> Pipeline:
        """Wrap a pipeline, or load the one that ``"FILE.py:NAME"`` names."""
        if isinstance(code, str | os.PathLike):
            code, text = Reference.parse(code), code
            if code is None:
                raise CodeError(f"{text}: expected FILE.py:NAME")
        source = Source.of(code)
        return cls(source=source, steps=source.stages, seed=seed)

    @model_validator(mode="after")
    def _own_stages(self) -> Self:
        if list(map(type, self.steps)) != list(map(type, self.source.stages)):
            raise RecipeError(
                "the stages of a pipeline are those of its code: change or switch them, but keep them all"
            )
        return self

    @property
    def stages(self) -> tuple[Transform, ...]:
        """The steps."""
        return cast("tuple[Transform, ...]", self.steps)

    @property
    def takes(self) -> frozenset[str]:
        """Which of mask, boxes, labels and keypoints the pipeline is given."""
        return self.source.adapter.takes

    @property
    def executed(self) -> Recipe:
        """The recipe of one opaque step that is run in this one's place."""
        options = {name: value for name, value in self if name not in ("steps", "source")}
        return Recipe(steps=[Foreign(pipeline=self)], **options)

    def seed_of(self, name: str, draw: int) -> int:
        """Return the seed that a draw of a sample is run with."""
        return int(_seeds(Dice.of(self.seed, name, Foreign.op, 0, first=draw))[0])

    def run(self, sample: Sample, seed: int) -> Returned:
        """Run one draw, and return what came back, sound or not."""
        return _chain(self.source, self.stages)(sample, seed)

    def left_out(self, sample: Sample) -> list[str]:
        """Say which of a sample's labels are missing from the results, since the pipeline cannot move them."""
        boxes = sample.boxes
        had = {
            "mask": sample.mask is not None,
            "boxes": len(boxes) > 0,
            "keypoints": boxes.keypoints is not None,
            "rotated boxes": boxes.corners is not None,
            "outlines": any(segment is not None for segment in boxes.segments),
        }
        lost = [name for name, there in had.items() if there and name not in self.takes]
        return [f"{self.source.name} does not take {' or '.join(lost)}, so its results have none."] if lost else []

    def trace(
        self, sample: Sample, *, draw: int = 0, dataset: Sequence[Sample] | None = None, device: Device | str = "cpu"
    ) -> Trace:
        return self.executed.trace(sample, draw=draw, dataset=dataset, device=device)

    def to_dict(self) -> dict[str, Any]:
        """Describe the pipeline. No recipe can be read from this, since a recipe never names code to load."""
        return super().to_dict() | {"source": f"{self.source.name} {self.source.digest}".strip()}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.source, dict(self) | {"source": None, "steps": [dict(step) for step in self.steps]})

    def __repr__(self) -> str:
        return f"Pipeline({self.source.name}: {', '.join(step.title for step in self.active_steps)})"

    __str__ = __repr__


def _restored(source: Source, fields: Mapping[str, Any]) -> Pipeline:
    if len(source.stages) != len(fields["steps"]):
        raise CodeError(f"{source.name} was changed while it ran")
    steps = [stage.but(**values) for stage, values in zip(source.stages, fields["steps"], strict=True)]
    return Pipeline(**{**fields, "source": source, "steps": steps})


def up_to(recipe: Recipe, count: int) -> Recipe:
    """Return a recipe or a pipeline with only its first `count` steps on. They make the same draws as before."""
    return recipe.but(steps=[*recipe.steps[:count], *(step.but(enabled=False) for step in recipe.steps[count:])])


def as_recipe(given: Any) -> Recipe:
    """Return a recipe as it is, read one from its file, or make one of a pipeline or of ``"FILE.py:NAME"``."""
    if isinstance(given, Recipe):
        return given
    is_file = isinstance(given, str | os.PathLike) and Reference.parse(given) is None
    return Recipe.load(given) if is_file else Pipeline.of(given)
