"""What every step is, and what it is given."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.findings import Finding
from augscope.core.metrics import Metric
from augscope.core.parameters import Drawn, Flag, Number, parameters
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.plan import Blend, Evaluator, Node, Stack
from augscope.steps.metrics import Windows
from augscope.steps.outcomes import Mark as Mark
from augscope.steps.outcomes import Outcome as Outcome

DrawnValues = dict[str, Any]
"""A step's random choices for some draws. An array has a row for each draw; any other value holds for them all."""

Effect = Literal["moves", "paints", "blanks", "mixes", "unknown"]
"""A step moves or cuts the image, changes its pixels' values, hides some, brings in other pixels, or does not say."""


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What the planner, the statistics and the pages need to know of a step before it runs.

    Attributes
    ----------
    effect : Effect
    reads : str
        What `choose` needs. For "size" it is given a `Node`, whose size has a row for each draw. Else it gets a
        sample with its "boxes", with its "mask" too, or with "pixels" as well.
    random : bool
        Whether draws differ even with no pair among the parameters.
    partners : int
        How many other samples one draw reads.
    layers : int
        How many layers one draw's result has.
    mirrors : str or None
        The axis that it reverses, if any.
    uses_depth : bool
        Whether it needs all of a clip or a volume, so that one frame cannot stand for the others.
    holds_pixels : bool
        Whether its plan keeps an image or a bitmap for each draw, so that few draws should be planned at once.
    is_idle_at : callable or None
        Tells from a height and a width that the step leaves such an image as it is, so that it need not be planned.
    """

    effect: Effect = "moves"
    reads: Literal["size", "boxes", "mask", "pixels"] = "size"
    random: bool = True
    partners: int = 0
    layers: int = 1
    mirrors: str | None = None
    uses_depth: bool = False
    holds_pixels: bool = False
    is_idle_at: Callable[[int, int], bool] | None = None


class PlanContext(Protocol):
    """What `Step.plan` may use. Partners have been through the recipe's earlier steps."""

    @property
    def evaluator(self) -> Evaluator:
        """Gives the labels and the samples of nodes."""

    @property
    def device(self) -> Device:
        """Where operators run."""

    @property
    def runs(self) -> NDArray[np.bool_]:
        """The draws in which the step runs. What it plans for the others is not used."""

    def partners(self, uniforms: NDArray[np.float64]) -> list[Node]:
        """Return another sample for each column of (draws, K) numbers in [0, 1)."""

    def named(self, name: str) -> Node:
        """Return the sample of that name."""


@dataclass(frozen=True, eq=False)
class Planned:
    """One step's part of a plan: the node that it was given, its choices, and the node that it made.

    The choices mean nothing in the draws in which it did not run. `inputs` has the samples that a step read to choose,
    each with the draws that it stands for.
    """

    step: RecipeEntry
    runs: NDArray[np.bool_]
    before: Node
    choices: DrawnValues
    after: Node
    inputs: Sequence[tuple[NDArray[np.intp], Sample]] = ()

    @property
    def sources(self) -> Sequence[Node]:
        """What the result is made from: the step's input, then any partners, as they were pasted from."""
        return self.after.children if isinstance(self.after, Stack | Blend) else [self.before]


@cache
def _numbers(entry: type[RecipeEntry]) -> list[tuple[str, bool]]:
    """The parameters that may be drawn from a pair, and whether each is a whole number."""
    return [(name, kind.integer) for name, kind in parameters(entry).items() if isinstance(kind, Number)]


def _with_op(schema: dict[str, Any], step: type[Any]) -> None:
    schema["properties"] = {"op": {"const": step.op, "description": inspect.getdoc(step)}, **schema["properties"]}
    schema["required"] = ["op"]


class RecipeEntry(Settings):
    """What a recipe lists under "steps": parameters, from which each draw makes its choices.

    `op` is its name in a recipe file, and `title` its name in the app. Both follow from the name of a class that does
    not give them: ``SaltAndPepper`` has "salt_and_pepper" and "Salt and pepper".
    """

    model_config = ConfigDict(json_schema_extra=_with_op)

    op: ClassVar[str]
    title: ClassVar[str]

    p: Annotated[Drawn, Number(label="Probability", help="The chance that the step runs.", low=0, high=1)] = 1.0
    enabled: Annotated[bool, Flag(label="On", help="A step that is off stays in the recipe and does nothing.")] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "op" not in vars(cls):
            cls.op = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if "title" not in vars(cls):
            cls.title = cls.op.replace("_", " ").capitalize()

    @property
    def is_random(self) -> bool:
        """Whether two draws can differ."""
        return self.p not in (0, 1) or any(isinstance(getattr(self, name), tuple) for name, _ in _numbers(type(self)))

    def runs(self, dice: Dice) -> NDArray[np.bool_]:
        """Tell for each draw whether it runs."""
        return dice.chance("runs", dice.number("p", self.p) if self.enabled else 0)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Make the choices of `dice.count` draws. They start from its own parameters, with pairs drawn."""
        choices = vars(self).copy()
        del choices["p"], choices["enabled"]
        for name, is_whole in _numbers(type(self)):
            if isinstance(choices.get(name), tuple):
                choices[name] = dice.number(name, choices[name], integer=is_whole)
        return choices

    def findings(self, sample: Sample) -> list[Finding]:
        """Say what it cannot do as expected with a sample, whatever the draw. The sample may come without pixels."""
        return []

    def to_dict(self) -> dict[str, Any]:
        """Return it as a recipe file holds it."""
        values = super().to_dict()
        return {"op": self.op, **{name: values[name] for name in parameters(type(self))}, **values}


class Step(RecipeEntry):
    """An augmentation of a whole sample.

    `choose` makes the random choices of many draws at once, and `plan` adds them to a plan, from which labels,
    statistics and pixels follow. The rest is optional: `traits` for the planner, `metrics` and their `facts` for the
    statistics, and `describe` for the app.
    """

    metrics: ClassVar[tuple[Metric, ...]] = ()

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        """Return the node that carries out the choices on `source`."""
        raise TypeError(f"{type(self).__name__} must define plan, or be a PixelStep or an OpaqueStep")

    @property
    def traits(self) -> Traits:
        """What kind of step it is. By default it moves the image at random, and needs only its size."""
        return Traits()

    @property
    def is_random(self) -> bool:
        return self.traits.random or super().is_random

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        """Return a value for each draw under the names of its metrics, and ``fell_back`` if it can give up."""
        return {}

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        """Add marks and findings to the outcome of a plan of one draw."""
        return outcome


class WindowStep(Step):
    """A step that cuts a window, and says where for a heat map."""

    def windows(self, planned: Planned) -> Windows:
        """Say where it cut in each draw."""
        raise NotImplementedError


def choice_of(choices: DrawnValues, row: int) -> DrawnValues:
    """Pick one draw's choices, as plain Python values."""
    return {name: value[row].tolist() if isinstance(value, np.ndarray) else value for name, value in choices.items()}


def groups(values: Any, count: int) -> list[tuple[Any, Any]]:
    """Split draws by a choice that an operator takes once a call: each distinct value, with an index of its draws."""
    if not isinstance(values, np.ndarray):
        return [(values, slice(0, count))]
    return [(value, np.flatnonzero(values == value)) for value in np.unique(values).tolist()]
