"""What is particular to one library: what its pipelines take, what their stages are, and how they are called."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.interop.pipelines.returned import Returned

LABELS = frozenset({"mask", "boxes", "labels", "keypoints", "masks", "corners"})

_LIBRARIES = ("albumentations", "torchvision", "monai")


class LibraryAdapter:
    """Wraps the user's object. A stage that is switched off is None in a list of transforms.

    Attributes
    ----------
    takes : set of str
        Which of `LABELS` the pipeline is given.
    transforms : list
        Its stages. A pipeline that is no plain chain has one, itself.
    partners : int
        How many other samples one draw is given.
    prefix : str
        How code customarily names the library's transforms.
    """

    package: ClassVar[str] = ""
    """The library's top-level module."""

    chaining_alters: ClassVar[bool] = False
    """Whether `chained` gives its transforms new generators, so that it must be handed copies."""

    takes: frozenset[str]
    transforms: list[Any]
    partners = 0
    prefix = ""

    def __init__(self, code: Any) -> None:
        self.code = code

    @classmethod
    def recognises(cls, code: Any) -> bool:
        """Tell whether an object is one of the library's pipelines."""
        return library_of(code) == cls.package

    def chained(self, transforms: Sequence[Any]) -> Any:
        """Return what `call` needs to run these in place of the pipeline's own stages."""
        raise NotImplementedError

    def call(self, chain: Any, sample: Sample, partners: Sequence[Sample]) -> Returned:
        """Run one draw on copies of the sample's arrays."""
        raise NotImplementedError


def library_of(thing: Any) -> str | None:
    """Return the library whose transform this is, or is derived from."""
    packages = (base.__module__.partition(".")[0] for base in type(thing).__mro__)
    return next((package for package in packages if package in _LIBRARIES), None) if callable(thing) else None


def arguments_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """Return the named arguments of a function, or of an object that is called like one."""
    arguments = inspect.signature(getattr(function, "forward", function)).parameters
    return {name: each for name, each in arguments.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}


def nested(transform: Any) -> Iterator[Any]:
    """Yield a transform and all those within it, in the order in which they run."""
    yield transform
    inner = transform if type(transform).__name__ == "Sequential" else getattr(transform, "transforms", ())
    for each in inner if hasattr(inner, "__iter__") else ():
        yield from nested(each)


def mask_or_blank(sample: Sample) -> NDArray[Any]:
    """Return a copy of the mask. A sample with none gets zeros, so that code which expects one runs."""
    return np.zeros(sample.image.shape[:-1], np.uint8) if sample.mask is None else np.array(sample.mask, order="C")


def hidden_outside(keypoints: NDArray[np.float64], size: Sequence[int]) -> NDArray[np.float64]:
    """Give visibility 0 to the keypoints that lie outside an image of `size`."""
    inside = ((keypoints[..., :2] >= -1) & (keypoints[..., :2] <= np.array(size[::-1]))).all(-1)
    return np.dstack([keypoints[..., :2], keypoints[..., 2] * inside])
