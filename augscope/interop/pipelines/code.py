"""The user's object with its adapter, and running it for one seed."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import LibraryAdapter
from augscope.interop.pipelines.albumentations import Albumentations
from augscope.interop.pipelines.calls import ConstructorCall
from augscope.interop.pipelines.function import PlainFunction
from augscope.interop.pipelines.monai import Monai
from augscope.interop.pipelines.normalising import declared_normalisation
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.seeding import generators_of, seeded
from augscope.interop.pipelines.torchvision import Torchvision
from augscope.interop.pipelines.transform import Transform, transform_of
from augscope.interop.user_code import CodeError, Reference, blamed, printing_aside

_ADAPTERS: tuple[type[LibraryAdapter], ...] = (Albumentations, Torchvision, Monai, PlainFunction)
_MOST_PLANE_CLASSES = 256


class PipelineCode:
    """A pipeline as its author wrote it. One from a file pickles as the file's name."""

    last: Returned | None = None
    """Held until the next draw is made. Else its memory goes back to the system, and is paged in anew each time."""

    def __init__(self, code: Any, reference: Reference | None = None, digest: str = "") -> None:
        self.origin = reference or code
        self.digest = digest
        self.name = str(reference) if reference else getattr(code, "__name__", type(code).__name__)
        with blamed(self.name), printing_aside():
            code = code() if is_factory(code) else code
            adapter = next((each for each in _ADAPTERS if each.recognises(code)), None)
            if adapter is None:
                raise CodeError(f"{self.name} is {type(code).__name__}; expected a function, or a library's transform")
            self.adapter = adapter(code)
        self.is_chain = all(transform is not code for transform in self.adapter.transforms)

    @classmethod
    def of(cls, origin: Any) -> PipelineCode:
        """Wrap an object, or load the one that a Reference names. A file gives the same until it is saved."""
        return _loaded(origin, origin.digest()) if isinstance(origin, Reference) else cls(origin)

    def __reduce__(self) -> tuple[Any, ...]:
        return PipelineCode.of, (self.origin,)

    @cached_property
    def stages(self) -> tuple[Transform, ...]:
        """A step for each transform, with the user's own values."""
        describe = ConstructorCall.of_function if isinstance(self.adapter, PlainFunction) else ConstructorCall.of
        with blamed(self.name):
            return tuple(transform_of(describe(transform)) for transform in self.adapter.transforms)


@lru_cache(maxsize=8)
def _loaded(reference: Reference, digest: str) -> PipelineCode:
    return PipelineCode(reference.load(), reference, digest)


def is_factory(code: Any) -> bool:
    """Tell a function or class that needs no arguments, such as ``get_transforms()``, from a pipeline."""
    if not inspect.isfunction(code) and not inspect.isclass(code):
        return False
    arguments = inspect.signature(code).parameters
    return "image" not in arguments and all(each.default is not each.empty for each in arguments.values())


class TunedChain:
    """A pipeline's code with its stages as they are set."""

    def __init__(self, source: PipelineCode, stages: Sequence[Transform]) -> None:
        self.source = source
        with blamed(source.name):
            self._transforms = [stage.call.made(stage.changes) for stage in stages]
            if source.adapter.chaining_alters:
                self._transforms = copy.deepcopy(self._transforms)
            running = [each if stage.enabled else None for each, stage in zip(self._transforms, stages, strict=True)]
            self._chain = source.adapter.chained(running)
            self._normalisation = declared_normalisation(running)
        self._generators: list[list[Any]] | None = None
        self._patterns: dict[int, NDArray[np.bool_] | None] = {}

    def _found(self) -> list[list[Any]]:
        groups = [generators_of(transform) for transform in self._transforms]
        taken = {id(generator) for group in groups for generator in group}
        return [[each for each in generators_of(self._chain) if id(each) not in taken], *groups]

    def __call__(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Returned:
        """Run one draw. Each frame of a clip gets the same seed, and the labels are the first one's."""
        if sample.kind != "clip":
            return self._with_classes(self._draw(sample, seed, partners), sample)
        partners = [each.frame(0) for each in partners]
        frames = [self(sample.frame(index), seed, partners) for index in range(len(sample.image))]
        with blamed(self.source.name):
            mask = None if frames[0].mask is None else np.stack([each.mask for each in frames if each.mask is not None])
            return replace(frames[0], image=np.stack([each.image for each in frames]), mask=mask)

    def _draw(self, sample: Sample, seed: int, partners: Sequence[Sample] = ()) -> Returned:
        with blamed(self.source.name), printing_aside(), seeded(seed, self._generators or self._found()):
            returned = self.source.adapter.call(self._chain, sample, partners)
            self.source.last = returned
        # They are looked for again after the first call, which may have made some.
        self._generators = self._generators or self._found()
        return replace(returned, normalisation=self._normalisation)

    def _with_classes(self, returned: Returned, sample: Sample) -> Returned:
        """Where the mask came back as planes, give each pixel the class that sets the same planes."""
        planes = returned.mask_planes
        if planes is None or sample.mask is None:
            return returned
        labels = np.union1d(np.unique(sample.mask), [0]).tolist()[:_MOST_PLANE_CLASSES]
        patterns = {label: self._pattern(sample, label, len(planes)) for label in labels}
        is_set = planes > 0.5
        mask = np.zeros(planes.shape[1:], sample.mask.dtype)
        fewest = np.full(mask.shape, len(planes) + 1)
        for label, pattern in patterns.items():
            if pattern is not None:
                differing = np.count_nonzero(is_set != pattern.reshape(-1, *[1] * mask.ndim), 0)
                mask[differing < fewest] = label
                fewest = np.minimum(fewest, differing)
        return replace(returned, mask=mask)

    def _pattern(self, sample: Sample, label: int, count: int) -> NDArray[np.bool_] | None:
        """Find which planes a class sets, by running a mask that is all of that class."""
        assert sample.mask is not None
        if label not in self._patterns:
            self._patterns[label] = None if label else np.zeros(count, np.bool_)
            with suppress(CodeError):  # A crop around the foreground cannot do without any.
                planes = self._draw(sample.but(mask=np.full_like(sample.mask, label)), 0).mask_planes
                if planes is not None and len(planes) == count:
                    self._patterns[label] = _commonest_pattern(planes, self._patterns.get(0) if label else None)
        pattern = self._patterns[label]
        return pattern if pattern is not None and len(pattern) == count else None


def _commonest_pattern(planes: NDArray[Any], of_padding: NDArray[np.bool_] | None) -> NDArray[np.bool_]:
    pixels = planes.reshape(len(planes), -1)
    patterns, counts = np.unique(pixels[:, :: pixels.shape[1] // 4096 + 1] > 0.5, axis=1, return_counts=True)
    is_padding = ~patterns.any(0)
    if of_padding is not None:
        is_padding |= (patterns == of_padding[:, None]).all(0)
    return patterns[:, np.where(is_padding, 0.5, counts).argmax()]
