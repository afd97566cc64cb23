"""What every step is, is given, and gives back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from augscope.device import Device
from augscope.dice import Dice
from augscope.parameters import Drawn, Flag, Number, parameters
from augscope.sample import Sample
from augscope.settings import Settings

Choices = dict[str, Any]
"""A step's random choices for some draws. An array has a row for each draw; any other value holds for them all."""


@dataclass(frozen=True, eq=False)
class Mark:
    """Something to draw over a picture. The viewer styles it by `role` and knows nothing of the operator.

    Attributes
    ----------
    role : str
        "point" for ``(N, 2)`` pixel positions as x, y; "region" for a window or a pasted rectangle; "kept" and
        "dropped" for detections. All but points are ``(N, 4)`` ``xyxy``.
    source : int or None
        Which of `Outcome.sources` it lies on; None for the result.
    series : int
        Regions of one series share a colour.
    rows : array or None
        The rows of the source's detections that the boxes are.
    """

    role: Literal["point", "region", "kept", "dropped"]
    coordinates: NDArray[Any]
    source: int | None = 0
    name: str = ""
    series: int = 0
    rows: NDArray[Any] | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """One draw of one step.

    Attributes
    ----------
    sample : Sample
        The result. Lost objects are still in it, with a visible share of 0.
    sources : sequence of Sample
        What it was made from: the step's input, then any partners, as they were pasted from.
    facts : mapping
        Figures of this draw, such as ``fell_back`` or ``area``.
    notices : sequence of str
        What the user should be told, in plain text.
    """

    sample: Sample
    sources: Sequence[Sample]
    marks: Sequence[Mark] = ()
    facts: Mapping[str, float] = field(default_factory=dict)
    notices: Sequence[str] = ()


@dataclass(frozen=True)
class Context:
    """What a step may use beside its sample.

    `partners` takes one number in [0, 1) for each other sample wanted, and `named` takes a name. Both give samples
    that have been through the recipe's earlier steps. With `roughly`, nothing will read the step's facts or its visible
    shares, except to tell which are 0.
    """

    device: Device
    partners: Callable[[Sequence[float]], list[Sample]]
    named: Callable[[str], Sample]
    roughly: bool = False


class Step(Settings):
    """An operator, applied to a whole sample.

    `choose` makes the random choices, for many draws at once, and `apply` carries out one draw's.
    """

    op: ClassVar[str]
    title: ClassVar[str]
    changes_picture: ClassVar[bool] = True
    needs_mask: ClassVar[bool] = False

    p: Annotated[Drawn, Number(label="Probability", help="The chance that the step runs.", low=0, high=1)] = 1.0
    enabled: Annotated[bool, Flag(label="On", help="A step that is off stays in the recipe and does nothing.")] = True

    @property
    def partner_count(self) -> int:
        """How many other samples one draw reads."""
        return 0

    def runs(self, dice: Dice) -> NDArray[np.bool_]:
        """Tell for each draw whether the step runs."""
        return dice.chance("runs", dice.number("p", self.p) if self.enabled else 0)

    def choose(self, sample: Sample, dice: Dice, device: Device) -> Choices:
        """Make the choices of `dice.count` draws. They start from the step's own parameters, with pairs drawn."""
        return {
            name: dice.number(name, getattr(self, name), whole=kind.whole)
            if isinstance(kind, Number)
            else getattr(self, name)
            for name, kind in parameters(type(self)).items()
            if name not in Step.model_fields
        }

    def apply(self, sample: Sample, choice: Choices, context: Context) -> Outcome:
        """Carry out one draw, given as `choice_of` returns it, on a tracked sample."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """Return the step as a recipe file holds it."""
        values = super().to_dict()
        return {"op": self.op, **{name: values[name] for name in parameters(type(self))}}


def choice_of(choices: Choices, row: int) -> Choices:
    """Pick one draw's choices, as plain Python values."""
    return {name: value[row].tolist() if isinstance(value, np.ndarray) else value for name, value in choices.items()}


def groups(values: Any, count: int) -> list[tuple[Any, Any]]:
    """Split draws by a choice that an operator takes once a call: each distinct value, with an index of its draws."""
    if not isinstance(values, np.ndarray):
        return [(values, slice(0, count))]
    return [(value, np.flatnonzero(values == value)) for value in np.unique(values).tolist()]
