"""The user's object with its adapter, and running it for one seed."""

from __future__ import annotations

import copy
import inspect
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import Adapter
from augscope.interop.pipelines.albumentations import Albumentations
from augscope.interop.pipelines.calls import Call, library_of
from augscope.interop.pipelines.function import Function
from augscope.interop.pipelines.monai import Monai
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.seeding import generators_of, seeded
from augscope.interop.pipelines.torchvision import Torchvision
from augscope.interop.pipelines.transform import Transform, transform_of
from augscope.interop.user_code import CodeError, Reference, blamed

_ADAPTERS: dict[str | None, type[Adapter]] = {each.package: each for each in (Albumentations, Torchvision, Monai)}


class Source:
    """A pipeline as its author wrote it. One from a file pickles as the file's name. Its last run took `seconds`."""

    seconds: float | None = None
    last: Returned | None = None
    """Held until the next draw is made. Else its memory goes back to the system, and is paged in anew each time."""

    def __init__(self, code: Any, reference: Reference | None = None, digest: str = "") -> None:
        self.origin, self.digest = reference or code, digest
        self.name = str(reference) if reference else getattr(code, "__name__", type(code).__name__)
        if not callable(code):
            raise CodeError(f"{self.name} is {type(code).__name__}; expected a function, or a library's transform")
        with blamed(self.name):
            code = code() if _is_factory(code) else code
            self.adapter = _ADAPTERS.get(library_of(code), Function)(code)

    @classmethod
    def of(cls, origin: Any) -> Source:
        """Wrap an object, or load the one that a Reference names. A file gives the same Source until it is saved."""
        return _loaded(origin, origin.digest()) if isinstance(origin, Reference) else cls(origin)

    def __reduce__(self) -> tuple[Any, ...]:
        return Source.of, (self.origin,)

    @cached_property
    def stages(self) -> tuple[Transform, ...]:
        """A step for each transform, with the user's own values."""
        describe = Call.of_function if isinstance(self.adapter, Function) else Call.of
        with blamed(self.name):
            return tuple(transform_of(describe(transform)) for transform in self.adapter.transforms)


@lru_cache(maxsize=8)
def _loaded(reference: Reference, digest: str) -> Source:
    return Source(reference.load(), reference, digest)


def _is_factory(code: Any) -> bool:
    """Tell a function or class that makes a pipeline, such as ``get_transforms()``, from a pipeline."""
    if not inspect.isfunction(code) and not inspect.isclass(code):
        return False
    arguments = inspect.signature(code).parameters
    return "image" not in arguments and all(each.default is not each.empty for each in arguments.values())


class Chain:
    """A source with its stages as they are set."""

    def __init__(self, source: Source, stages: Sequence[Transform]) -> None:
        self.source = source
        with blamed(source.name):
            self._transforms = [stage.call.made(stage.changes) for stage in stages]
            if source.adapter.chaining_alters:
                self._transforms = copy.deepcopy(self._transforms)
            running = [each if stage.enabled else None for each, stage in zip(self._transforms, stages, strict=True)]
            self._chain = source.adapter.chained(running)
        self._generators: list[list[Any]] | None = None

    def _found(self) -> list[list[Any]]:
        groups = [generators_of(transform) for transform in self._transforms]
        taken = {id(generator) for group in groups for generator in group}
        return [[each for each in generators_of(self._chain) if id(each) not in taken], *groups]

    def __call__(self, sample: Sample, seed: int) -> Returned:
        """Run one draw. Each frame of a clip gets the same seed, and the labels are the first one's."""
        if sample.kind != "clip":
            return self._draw(sample, seed)
        frames = [self._draw(sample.frame(index), seed) for index in range(len(sample.image))]
        with blamed(self.source.name):
            mask = None if frames[0].mask is None else np.stack([each.mask for each in frames if each.mask is not None])
            return replace(frames[0], image=np.stack([each.image for each in frames]), mask=mask)

    def _draw(self, sample: Sample, seed: int) -> Returned:
        # What the user's code prints must not mix with a command's JSON.
        with blamed(self.source.name), seeded(seed, self._generators or self._found()), redirect_stdout(sys.stderr):
            start, returned = time.perf_counter(), self.source.adapter.call(self._chain, sample)
            self.source.seconds, self.source.last = time.perf_counter() - start, returned
        # They are looked for again after the first call, which may have made some.
        self._generators = self._generators or self._found()
        return returned
