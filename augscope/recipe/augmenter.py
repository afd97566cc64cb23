"""The one protocol of things that augment."""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from augscope.core.device import Device
from augscope.core.parameters import parameters
from augscope.core.sample import Sample
from augscope.recipe.definition import RecipeDefinition
from augscope.recipe.traces import Stage, Trace

if TYPE_CHECKING:
    from augscope.recipe.model import Recipe


class Augmenter(RecipeDefinition):
    """Something that augments: a `Recipe`, or a user's `Pipeline`. It is immutable, and holds no random state.

    It has steps whose parameters can be changed, a seed and rules for labels. A subclass says how one draw is made, in
    `trace`, and what to plan in its place for many draws, in `executed`.
    """

    @abstractmethod
    def trace(
        self, sample: Sample, *, draw: int = 0, dataset: Sequence[Sample] | None = None, device: Device | str = "cpu"
    ) -> Trace:
        """Make one draw as calling it does, and keep every stage and every lost object."""

    @abstractmethod
    def executed(self, *, labels_only: bool = False) -> Recipe:
        """Return the recipe that makes the same draws. With `labels_only`, its results need have no pixels."""

    def retrace(
        self, sample: Sample, known: Sequence[Stage], *, draw: int, dataset: Sequence[Sample], device: Device
    ) -> Trace:
        """Like `trace`, where the first stages of this very draw are `known`, and so need not be rendered again."""
        return self.trace(sample, draw=draw, dataset=dataset, device=device)

    def narrowed(self, sample: Sample) -> tuple[Sample, list[str]]:
        """Return a sample without the labels that it cannot move, and the kinds of any such."""
        return sample, []

    def to_dict(self) -> dict[str, Any]:
        """Return its fields and its steps as plain JSON values."""
        values = {name: getattr(self, name) for name in parameters(RecipeDefinition) if name != "steps"}
        if self.keypoint_pairs is not None:
            values["keypoint_pairs"] = [list(pair) for pair in self.keypoint_pairs]
        return values | {"steps": [step.to_dict() for step in self.steps]}

    def to_json(self) -> str:
        """Return those as text, a step a line."""
        document = self.to_dict()
        steps = ",".join(f"\n    {json.dumps(step, ensure_ascii=False)}" for step in document.pop("steps"))
        return f'{json.dumps(document)[:-1]}, "steps": [{steps}\n]}}\n'

    def __call__(
        self, sample: Sample, *, draw: int = 0, dataset: Sequence[Sample] | None = None, device: Device | str = "cpu"
    ) -> Sample:
        """Augment a sample.

        Parameters
        ----------
        sample : Sample
        draw : int
            Which of the sample's draws to make; in training, the epoch.
        dataset : sequence of Sample
            Where steps that mix samples find their partners.
        device : "cpu", "gpu" or "auto"
            Where the operators run. The result is the same, and is on the host.

        Returns
        -------
        Sample
            Its image and mask are its own, contiguous and writable. `Sample.weights` has the mixing weights.
        """
        result, sources = self._result(sample, draw, dataset, device)
        image = _own(result.image, [source.image for source in sources])
        mask = _own(result.mask, [source.mask for source in sources])
        return result if image is result.image and mask is result.mask else result.but(image=image, mask=mask)

    def _result(
        self, sample: Sample, draw: int, dataset: Sequence[Sample] | None, device: Device | str
    ) -> tuple[Sample, list[Sample]]:
        """Return a draw, and the samples whose memory its pixels may share."""
        return self.trace(sample, draw=draw, dataset=dataset, device=device).result, [sample]


def _own(array: Any, sources: Sequence[Any]) -> Any:
    """Copy an array, unless it was made for this draw and is no mere part of a larger one."""
    if array is None:
        return None
    owner = array if array.base is None else array.base
    is_whole = isinstance(owner, np.ndarray) and owner.flags.owndata and owner.nbytes == array.nbytes
    is_shared = any(source is owner or source.base is owner for source in sources if source is not None)
    if is_whole and not is_shared and array.flags.writeable and array.flags.c_contiguous:
        return array
    return np.array(array, order="C")
