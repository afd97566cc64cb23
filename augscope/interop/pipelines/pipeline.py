"""The user's own pipeline, as something that augments."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from pydantic import model_validator

from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.errors import RecipeError
from augscope.core.progress import Progress, silent
from augscope.core.sample import Sample
from augscope.interop.code_process import ask_once, process_for
from augscope.interop.pipelines.albumentations import SavedCompose
from augscope.interop.pipelines.code import PipelineCode, TunedChain
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.stages import PipelineTrace, stages_of
from augscope.interop.pipelines.step import PipelineStep
from augscope.interop.pipelines.transform import Transform
from augscope.interop.user_code import CodeError, Reference
from augscope.recipe import VERSION, Augmenter, Recipe, Trace

_WORDS = {"corners": "rotated boxes", "masks": "outlines"}

_chain = lru_cache(maxsize=64)(TunedChain)


class Pipeline(Augmenter):
    """An Albumentations, torchvision or MONAI pipeline, or a function, to use wherever a recipe is used.

    Its steps are its transforms, and their parameters are those transforms' own arguments. Make one with `Pipeline.of`.
    """

    source: Any

    @classmethod
    def of(cls, code: Any, *, seed: int = 0) -> Pipeline:
        """Wrap a pipeline, or load the one that ``"FILE.py:NAME"`` names."""
        if isinstance(code, str | os.PathLike):
            code, text = code_reference(code), code
            if code is None:
                raise CodeError(f"{text}: expected FILE.py:NAME")
        if process_for(code) and not code.is_loaded:
            ask_once(_load, code)  # A file that hangs or crashes as it is loaded is never loaded here.
        source = PipelineCode.of(code)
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
        """Which of mask, boxes, labels, keypoints, masks and corners the pipeline is given."""
        return cast("frozenset[str]", self.source.adapter.takes)

    @property
    def partners(self) -> int:
        """How many other samples one draw is given, as Albumentations' Mosaic needs."""
        return int(self.source.adapter.partners)

    def executed(self, *, labels_only: bool = False) -> Recipe:
        options = {name: value for name, value in self if name not in ("steps", "source")}
        return Recipe(steps=[PipelineStep(pipeline=self, labels_only=labels_only)], **options)

    def narrowed(self, sample: Sample) -> tuple[Sample, list[str]]:
        boxes, takes = sample.boxes, self.takes
        had = {
            "mask": sample.mask is not None,
            "boxes": len(boxes) > 0,
            "keypoints": len(boxes) > 0 and boxes.keypoints is not None,
            "corners": len(boxes) > 0 and boxes.corners is not None,
            "masks": any(segment is not None for segment in boxes.segments),
        }
        boxes = boxes.but(
            keypoints=boxes.keypoints if "keypoints" in takes else None,
            corners=boxes.corners if "corners" in takes else None,
            segments=boxes.segments if "masks" in takes else np.full(len(boxes), None),
        )
        if takes & {"masks", "corners"}:
            takes |= {"boxes"}
        narrow = sample.but(
            mask=sample.mask if "mask" in takes else None,
            boxes=boxes if "boxes" in takes or boxes.keypoints is not None else Boxes.of(),
        )
        return narrow, [_WORDS.get(kind, kind) for kind, there in had.items() if there and kind not in takes]

    def seed_of(self, name: str, draw: int) -> int:
        """Return the seed that a draw of a sample is run with."""
        return int(Dice.of(self.seed, name, PipelineStep.op, 0, first=draw).seeds("seed")[0])

    def run(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Returned:
        """Run one draw, and return what came back, sound or not."""
        if process := process_for(self.source.origin):
            return cast("Returned", process.call(_draw, self, sample, seed, partners))
        return _draw(self, sample, seed, partners)

    def trace(
        self, sample: Sample, *, draw: int = 0, dataset: Sequence[Sample] | None = None, device: Device | str = "cpu"
    ) -> Trace:
        given, untaken = self.narrowed(sample)
        start = time.perf_counter()
        whole = self.executed().trace(given, draw=draw, dataset=dataset)
        if isinstance(device, Device):
            device.gpu = False
            device.seconds += time.perf_counter() - start
        return PipelineTrace(self, whole.draw, given, stages_of(self, whole, dataset), whole.tracked, untaken)

    def to_dict(self) -> dict[str, Any]:
        """Describe the pipeline. No recipe can be read from this, since a recipe never names code to load."""
        options = {name: value for name, value in self if name not in ("steps", "source")}
        source = f"{self.source.name} {self.source.digest}".strip()
        return {"version": VERSION, **options, "source": source, "steps": [step.to_dict() for step in self.steps]}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.source, dict(self) | {"source": None, "steps": [dict(step) for step in self.steps]})

    def __repr__(self) -> str:
        return f"Pipeline({self.source.name}: {', '.join(step.title for step in self.active_steps)})"

    __str__ = __repr__


def _restored(source: PipelineCode, fields: Mapping[str, Any]) -> Pipeline:
    if len(source.stages) != len(fields["steps"]):
        raise CodeError(f"{source.name} was changed while it ran")
    steps = [stage.but(**values) for stage, values in zip(source.stages, fields["steps"], strict=True)]
    return Pipeline(**{**fields, "source": source, "steps": steps})


def _draw(
    pipeline: Pipeline, sample: Sample, seed: int, partners: Sequence[Sample], progress: Progress = silent
) -> Returned:
    return _chain(pipeline.source, pipeline.stages)(sample, seed, partners)


def _load(reference: Reference, progress: Progress) -> None:
    with suppress(CodeError):  # An ordinary mistake harms nobody, and shows when the file is loaded here.
        PipelineCode.of(reference)


def code_reference(text: str | os.PathLike[str]) -> Reference | None:
    """Read ``FILE.py:NAME``, or the name of a file from ``A.save``. Anything else gives None."""
    return Reference.parse(text) or SavedCompose.at(Path(text))


def as_recipe(given: Any) -> Augmenter:
    """Return a recipe as it is, read one from its file, or make a `Pipeline` of the user's code."""
    if isinstance(given, Augmenter):
        return given
    is_file = isinstance(given, str | os.PathLike) and code_reference(given) is None
    return Recipe.load(given) if is_file else Pipeline.of(given)
