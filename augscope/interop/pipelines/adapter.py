"""What is particular to one library: what its pipelines take, what their stages are, and how they are called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.interop.pipelines.returned import Returned

LABELS = frozenset({"mask", "boxes", "labels", "keypoints"})


class Adapter:
    """Wraps the user's object. A stage that is switched off is None in a list of transforms.

    Attributes
    ----------
    takes : set of str
        Which of `LABELS` the pipeline is given.
    transforms : list
        Its stages. A pipeline that is no plain chain has one, itself.
    """

    package: ClassVar[str] = ""
    """The library's top-level module."""

    prefix: ClassVar[str] = ""
    """How code customarily names the library's transforms."""

    chaining_alters: ClassVar[bool] = False
    """Whether `chained` gives its transforms new generators, so that it must be handed copies."""

    takes: frozenset[str]
    transforms: list[Any]

    def __init__(self, code: Any) -> None:
        self.code = code

    def chained(self, transforms: Sequence[Any]) -> Any:
        """Return what `call` needs to run these in place of the pipeline's own stages."""
        raise NotImplementedError

    def call(self, chain: Any, sample: Sample) -> Returned:
        """Run one draw on copies of the sample's arrays."""
        raise NotImplementedError


def mask_or_blank(sample: Sample) -> NDArray[Any]:
    """Return a copy of the mask. A sample with none gets zeros, so that code which expects one runs."""
    return np.zeros(sample.image.shape[:-1], np.uint8) if sample.mask is None else np.array(sample.mask, order="C")


def hidden_outside(keypoints: NDArray[np.float64], size: Sequence[int]) -> NDArray[np.float64]:
    """Give visibility 0 to the keypoints that lie outside an image of `size`."""
    inside = ((keypoints[..., :2] >= -1) & (keypoints[..., :2] <= np.array(size[::-1]))).all(-1)
    return np.dstack([keypoints[..., :2], keypoints[..., 2] * inside])
