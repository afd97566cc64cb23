"""Steps that only change the values of pixels."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.plan import Node, Pixels
from augscope.plan.nodes import originals_of
from augscope.steps.base import DrawnValues, PlanContext, Step, Traits, choice_of
from augscope_ops.batching import launching_at_once


class PixelStep(Step):
    """A step that moves nothing, and is one function: ``paint(self, image, ...)``, which returns a new image.

    The image is (H, W, C), or (N, H, W, C) in a clip or a volume, and must not be written to. `paint` is also given,
    by name, whichever of these it has an argument for: the drawn value of each parameter; ``seed``, a whole number of
    each draw's own; and the sample's ``kind``.

    Attributes
    ----------
    on_gpu : "cannot", "can" or "gains"
        Whether `paint` also takes a CuPy array, and whether it computes so much that an image is worth sending there.
    """

    paint: ClassVar[Callable[..., Any]]
    on_gpu: ClassVar[Literal["cannot", "can", "gains"]] = "cannot"

    @property
    def traits(self) -> Traits:
        return Traits(effect="paints", random="seed" in _arguments(type(self).paint))

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds ``seed``, if `paint` takes one."""
        choices = super().choose(sample, dice, device)
        if "seed" in _arguments(type(self).paint):
            choices["seed"] = dice.seeds("seed")
        return choices

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        arguments = _arguments(type(self).paint)
        takes_all = any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values())
        wanted = {name: values for name, values in choices.items() if takes_all or name in arguments}
        # Launches wait for the other samples of a batch. A user's function may read its results before they are there.
        is_built_in = str(type(self).paint.__module__).startswith("augscope.")

        def paint(image: NDArray[Any], row: int, device: Device) -> NDArray[Any]:
            values = choice_of(wanted, row)
            if "kind" in arguments:
                values["kind"] = originals_of(source, row)[0].sample.kind
            with device.timing(), nullcontext() if is_built_in else launching_at_once():
                result = self.paint(image, **values)
            if np.shape(result)[:-1] != image.shape[:-1]:
                raise ValueError(f"{self.op} must return an image of shape {image.shape}, got {np.shape(result)}")
            return result

        return Pixels(source, paint, on_gpu=self.on_gpu, op=self.op)


@cache
def _arguments(paint: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(paint).parameters)
