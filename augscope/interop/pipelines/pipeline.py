"""A foreign pipeline as a recipe."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Self, cast

import numpy as np
from pydantic import model_validator

from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.errors import RecipeError
from augscope.core.sample import Sample
from augscope.interop.pipelines.foreign import Foreign, seeds_of
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.source import Chain, Source
from augscope.interop.pipelines.stages import PipelineTrace, stages_of
from augscope.interop.pipelines.transform import Transform
from augscope.interop.user_code import CodeError, Reference
from augscope.recipe import Recipe, Trace, left_out

_chain = lru_cache(maxsize=64)(Chain)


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

    def executed(self, *, labels_only: bool = False) -> Recipe:
        options = {name: value for name, value in self if name not in ("steps", "source")}
        return Recipe(steps=[Foreign(pipeline=self, labels_only=labels_only)], **options)

    def narrowed(self, sample: Sample) -> tuple[Sample, list[str]]:
        boxes, takes = sample.boxes, self.takes
        had = {
            "mask": sample.mask is not None,
            "boxes": len(boxes) > 0,
            "keypoints": len(boxes) > 0 and boxes.keypoints is not None,
            "rotated boxes": len(boxes) > 0 and boxes.corners is not None,
            "outlines": any(segment is not None for segment in boxes.segments),
        }
        keypoints = boxes.keypoints if "keypoints" in takes else None
        boxes = boxes.but(keypoints=keypoints, corners=None, segments=np.full(len(boxes), None))
        narrow = sample.but(
            mask=sample.mask if "mask" in takes else None,
            boxes=boxes if "boxes" in takes or keypoints is not None else Boxes.of(),
        )
        return narrow, [kind for kind, there in had.items() if there and kind not in takes]

    def seed_of(self, name: str, draw: int) -> int:
        """Return the seed that a draw of a sample is run with."""
        return int(seeds_of(Dice.of(self.seed, name, Foreign.op, 0, first=draw))[0])

    def run(self, sample: Sample, seed: int) -> Returned:
        """Run one draw, and return what came back, sound or not."""
        return _chain(self.source, self.stages)(sample, seed)

    def _trace(
        self, sample: Sample, draw: int, dataset: Sequence[Sample] | None, device: Device | str, keep_stages: bool
    ) -> Trace:
        given, kinds = self.narrowed(sample)
        start, whole = time.perf_counter(), self.executed().trace(given, draw=draw)
        if isinstance(device, Device):
            device.gpu, device.seconds = False, device.seconds + time.perf_counter() - start
        return PipelineTrace(self, whole.draw, given, stages_of(self, whole), whole.tracked, left_out(kinds))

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


def as_recipe(given: Any) -> Recipe:
    """Return a recipe as it is, read one from its file, or make one of a pipeline or of ``"FILE.py:NAME"``."""
    if isinstance(given, Recipe):
        return given
    is_file = isinstance(given, str | os.PathLike) and Reference.parse(given) is None
    return Recipe.load(given) if is_file else Pipeline.of(given)
