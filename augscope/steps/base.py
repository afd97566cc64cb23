"""What every step is, is given, and gives back."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.parameters import Drawn, Flag, Number, parameters
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.plan import Blend, Evaluator, Node, Original, Source, Stack
from augscope.steps.metrics import StepMetric, Windows

DrawnValues = dict[str, Any]
"""A step's random choices for some draws. An array has a row for each draw; any other value holds for them all."""


@dataclass(frozen=True, eq=False)
class Mark:
    """Something to draw over an image. The viewer styles it by `role` and knows nothing of the operator.

    Attributes
    ----------
    role : str
        "point" for ``(N, 2)`` pixel positions as x, y; "region" for a window or a pasted rectangle; "kept" and
        "dropped" for detections, all ``(N, 4)`` ``xyxy``; "polygon" for ``(N, K, 2)`` points in order around each.
    source : int or None
        Which of `Outcome.sources` it lies on; None for the result.
    series : int
        Regions of one series share a colour.
    rows : array or None
        The rows of the source's detections that the boxes are.
    """

    role: Literal["point", "region", "polygon", "kept", "dropped"]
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
        Metrics of this draw, such as ``fell_back`` or ``area``.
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
    """What `Step.apply` may use beside its sample.

    `partners` takes one number in [0, 1) for each other sample wanted, and `named` takes a name. Both give samples
    that have been through the recipe's earlier steps.
    """

    device: Device
    partners: Callable[[Sequence[float]], list[Sample]]
    named: Callable[[str], Sample]


class Supplies(Protocol):
    """What `Step.plan` may use. Partners have been through the recipe's earlier steps."""

    @property
    def evaluator(self) -> Evaluator:
        """Gives the labels and the samples of nodes."""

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

    step: Step
    runs: NDArray[np.bool_]
    before: Node
    choices: DrawnValues
    after: Node
    inputs: Sequence[tuple[NDArray[np.intp], Sample]] = ()

    @property
    def sources(self) -> Sequence[Node]:
        """What the result is made from: the step's input, then any partners, as they were pasted from."""
        return self.after.children if isinstance(self.after, Stack | Blend) else [self.before]


def _with_op(schema: dict[str, Any], step: type[Any]) -> None:
    schema["properties"] = {"op": {"const": step.op, "description": inspect.getdoc(step)}, **schema["properties"]}
    schema["required"] = ["op"]


class Step(Settings):
    """An operator, applied to a whole sample.

    `choose` makes the random choices of many draws at once, and `plan` adds them to a plan, from which labels,
    statistics and pixels follow. A step that defines `apply` in place of `plan` is opaque: it is given each draw's
    rendered sample, and the plan starts afresh from what it returns. Its boxes say in ``rows`` which of the given ones
    they are, or -1, and in ``visible`` how much of those is left.

    Attributes
    ----------
    reads : str
        What `choose` needs. For "size" it may be given a `Node`, whose size has a row for each draw. Else it gets a
        sample with its "boxes", with its "mask" too, or with "pixels" as well.
    changes_picture : bool
        If not, the step only sets detections, in `apply`.
    draw_by_draw : bool
        Whether its plan holds a bitmap for each draw, so that few draws should be planned at once.
    always_random : bool
        Whether draws differ even with no pair among the parameters.
    metrics : tuple of Metric
        What it adds to the statistics.
    """

    model_config = ConfigDict(json_schema_extra=_with_op)

    op: ClassVar[str]
    title: ClassVar[str]
    reads: ClassVar[Literal["size", "boxes", "mask", "pixels"]] = "pixels"
    changes_picture: ClassVar[bool] = True
    draw_by_draw: ClassVar[bool] = False
    always_random: ClassVar[bool] = True
    needs_mask: ClassVar[bool] = False
    metrics: ClassVar[tuple[StepMetric, ...]] = ()

    p: Annotated[Drawn, Number(label="Probability", help="The chance that the step runs.", low=0, high=1)] = 1.0
    enabled: Annotated[bool, Flag(label="On", help="A step that is off stays in the recipe and does nothing.")] = True

    @property
    def partner_count(self) -> int:
        """How many other samples one draw reads."""
        return 0

    @property
    def layer_count(self) -> int:
        """How many layers one draw's result has."""
        return 1 + self.partner_count

    @property
    def uses_depth(self) -> bool:
        """Whether it needs all of a clip or a volume, so that one frame cannot stand for the others."""
        return False

    @property
    def is_opaque(self) -> bool:
        """Whether it has no plan, and so is run draw by draw."""
        return type(self).plan is Step.plan

    @property
    def holds_pixels(self) -> bool:
        """Whether its plan keeps an image or a bitmap for each draw."""
        return self.is_opaque or self.draw_by_draw

    @property
    def draw_seconds(self) -> float | None:
        """About how long one draw takes, if it is run draw by draw. None until it has timed one."""
        return 1e-2

    @property
    def is_random(self) -> bool:
        """Whether two draws can differ."""
        pairs = (
            isinstance(getattr(self, name), tuple)
            for name, kind in parameters(type(self)).items()
            if isinstance(kind, Number)
        )
        return (self.always_random and self.changes_picture) or self.p not in (0, 1) or any(pairs)

    def metric_named(self, key: str) -> StepMetric | None:
        """Return one of its metrics, with the bins that suit this setting."""
        return next((metric for metric in self.metrics if metric.key == key), None)

    def runs(self, dice: Dice) -> NDArray[np.bool_]:
        """Tell for each draw whether the step runs."""
        return dice.chance("runs", dice.number("p", self.p) if self.enabled else 0)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Make the choices of `dice.count` draws. They start from the step's own parameters, with pairs drawn."""
        return {
            name: dice.number(name, getattr(self, name), integer=kind.integer)
            if isinstance(kind, Number)
            else getattr(self, name)
            for name, kind in parameters(type(self)).items()
            if name not in ("p", "enabled")
        }

    def plan(self, source: Node, choices: DrawnValues, supplies: Supplies) -> Node:
        """Return the node that carries out the choices on `source`."""
        raise NotImplementedError

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        """Return metrics with a value for each draw, such as ``fell_back`` and those that its metrics name."""
        return {}

    def windows(self, planned: Planned) -> Windows | None:
        """Say where it cut, for a heat map."""
        return None

    def cautions(self, sample: Sample) -> list[str]:
        """Say what it cannot do as expected with a sample, whatever the draw. The sample may come without pixels."""
        return []

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        """Add marks and notices to the outcome of a plan of one draw."""
        return outcome

    def outcome(self, planned: Planned, evaluator: Evaluator) -> Outcome:
        """Render a plan of one draw, and describe it."""
        facts = {name: np.ravel(values)[0].item() for name, values in self.facts(planned, evaluator).items()}
        bare = Outcome(evaluator.sample(planned.after), list(map(evaluator.sample, planned.sources)), facts=facts)
        described = self.describe(planned, choice_of(planned.choices, 0), bare)
        return replace(described, notices=[*described.notices, *self.cautions(bare.sources[0])])

    def apply(self, sample: Sample, choice: DrawnValues, context: Context) -> Outcome:
        """Carry out one draw, given as `choice_of` returns it."""
        choices = {name: np.array([value]) if isinstance(value, list) else value for name, value in choice.items()}
        source, supplies = _source(sample), _Given(context, Evaluator(context.device))
        after = self.plan(source, choices, supplies)
        planned = Planned(self, supplies.runs, source, choices, after, [(np.arange(1), sample)])
        return self.outcome(planned, supplies.evaluator)

    def to_dict(self) -> dict[str, Any]:
        """Return the step as a recipe file holds it."""
        values = super().to_dict()
        return {"op": self.op, **{name: values[name] for name in parameters(type(self))}}


@dataclass(frozen=True)
class _Given:
    """A context's samples, as nodes."""

    context: Context
    evaluator: Evaluator
    runs: NDArray[np.bool_] = field(default_factory=lambda: np.ones(1, np.bool_))

    def partners(self, uniforms: NDArray[np.float64]) -> list[Node]:
        return list(map(_source, self.context.partners(uniforms[0].tolist())))

    def named(self, name: str) -> Node:
        return _source(self.context.named(name))


def _source(sample: Sample) -> Node:
    return Source.of(Original(sample, resumed=True))


def choice_of(choices: DrawnValues, row: int) -> DrawnValues:
    """Pick one draw's choices, as plain Python values."""
    return {name: value[row].tolist() if isinstance(value, np.ndarray) else value for name, value in choices.items()}


def groups(values: Any, count: int) -> list[tuple[Any, Any]]:
    """Split draws by a choice that an operator takes once a call: each distinct value, with an index of its draws."""
    if not isinstance(values, np.ndarray):
        return [(values, slice(0, count))]
    return [(value, np.flatnonzero(values == value)) for value in np.unique(values).tolist()]
