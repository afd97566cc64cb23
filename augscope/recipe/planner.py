"""Planning some draws of a recipe: each step is given what it reads, chooses, and adds to the plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core import limits
from augscope.core.device import Device
from augscope.core.dice import Dice, PartnerDice
from augscope.core.errors import AugscopeError, RecipeError
from augscope.core.sample import Sample
from augscope.plan import Evaluator, Node, Original, Relabel, Source, When
from augscope.plan.nodes import Floats, check_canvas, originals_of
from augscope.plan.warps import swaps_sides
from augscope.recipe.definition import RecipeDefinition
from augscope.recipe.mirrors import unpaired_message
from augscope.recipe.partners import Partners
from augscope.steps import DrawnValues, Nms, Planned, Step, choice_of

Flags = NDArray[np.bool_]
Inputs = list[tuple[NDArray[np.intp], Sample]]


@dataclass(frozen=True, eq=False, kw_only=True)
class PlannedSuppression(Planned):
    """The part of a suppression, with the rows of the detections that it `kept`."""

    after: Relabel
    kept: NDArray[np.int32]


class Planner:
    """Plans the `count` draws from `first` on of one sample. Suppression is left out unless `detections`.

    Attributes
    ----------
    result : Node
    planned : list of Planned or None
        For each step of the recipe; None where it ran in no draw.
    """

    def __init__(
        self,
        recipe: RecipeDefinition,
        original: Original,
        partners: Partners,
        device: Device,
        first: int,
        count: int = 1,
        *,
        detections: bool = True,
        keep_stages: bool = False,
    ) -> None:
        self.recipe, self.original, self.partners, self.device = recipe, original, partners, device
        self.first, self.count, self._detections = first, count, detections
        self.evaluator = Evaluator(device, recipe.rules)
        self._counted: set[Node] = set()
        self._pixels: Any = 0
        self.source = Source.of(original, count)
        self._most_pixels = limits.MAX_PLAN_PIXELS + (len(recipe.steps) + 1) * self.source.pixels(0)
        self.result, self.planned = self.through(self.source, len(recipe.steps), None, keep_stages)

    @cached_property
    def pool(self) -> Sequence[int]:
        """The indices that partners may have."""
        return self.partners.pool(self.original.sample)

    def through(
        self, source: Source, stop: int, wanted: Flags | None, keep: bool = False
    ) -> tuple[Node, list[Planned | None]]:
        """Take a source through the steps before `stop`, in the draws in which it is `wanted`."""
        node: Node = source
        found: list[Planned | None] = []
        for index, step in enumerate(self.recipe.steps[:stop]):
            found.append(None)
            if not step.enabled or (isinstance(step, Nms) and not self._detections):
                continue
            dice = self._dice(index, source)
            runs = step.runs(dice) if wanted is None else step.runs(dice) & wanted
            try:
                if isinstance(step, Step) and (axis := step.traits.mirrors) and step.p:
                    runs &= self._may_mirror(node, axis)
                running = np.count_nonzero(runs)
                if not running:
                    continue
                if isinstance(step, Nms):
                    planned: Planned = self._suppressed(step, node, runs, dice)
                else:
                    assert isinstance(step, Step)
                    planned = _StepContext(self, source, index, runs).planned(step, node, dice)
                found[-1] = planned
                node = planned.after if running == self.count else When(runs, planned.after, node)
                self._afford(node)
            except AugscopeError:
                raise
            except (ValueError, TypeError) as error:
                name = source.originals[source.which[runs.argmax()]].sample.name
                raise RecipeError(f"step {index + 1} ({step.op}) on {name}: {error}") from error
            if keep:
                self.evaluator.renderer.kept.update((node, *planned.sources))
        return node, found

    def _may_mirror(self, node: Node, axis: str) -> Flags:
        """Tell in which draws a mirror can put all keypoints in their places, or refuse, as the recipe asks."""
        allowed = np.ones(self.count, np.bool_)
        originals = {each for source in node.nodes() if isinstance(source, Source) for each in source.originals}
        unpaired = {each for each in originals if self.recipe.forbids_mirrors(each.sample)}
        for row in np.flatnonzero(swaps_sides(node, axis)).tolist() if unpaired else ():
            for original in originals_of(node, row):
                if original in unpaired and self.recipe.unpaired_keypoints == "refuse":
                    raise ValueError(unpaired_message(original.sample, self.recipe.rules))
                allowed[row] &= original not in unpaired
        return allowed

    def _suppressed(self, step: Nms, node: Node, runs: Flags, dice: Dice) -> PlannedSuppression:
        """Only a plan of one draw has detections."""
        sample = self.evaluator.sample(node, image=False, mask=False)
        choices = step.choose(sample, dice, self.device)
        kept, detections = step.suppress(sample, choice_of(choices, 0), self.device)
        return PlannedSuppression(step, runs, node, choices, after=Relabel(node, detections), kept=kept)

    def _dice(self, index: int, source: Source) -> Dice:
        dice = [self.recipe.dice(index, original.sample.name, self.first, self.count) for original in source.originals]
        if len(dice) == 1:
            return dice[0]
        return PartnerDice(dice[0].key, self.first, self.count, [each.key for each in dice], source.which)

    def _afford(self, node: Node) -> None:
        """Add up the pixels of the new nodes, and refuse a plan that would cost too much before any is made."""
        waiting = [node]
        while waiting:
            if (node := waiting.pop()) in self._counted:
                continue
            self._counted.add(node)
            waiting += node.children
            if isinstance(node, When | Relabel):
                continue
            pixels = node.pixels(0) if self.count == 1 else node.pixels(slice(None))
            self._pixels += pixels
            if (pixels if self.count == 1 else pixels.max()) > limits.MAX_PIXELS and not isinstance(node, Source):
                check_canvas(node.extents(int(np.argmax(pixels))))
        if (most := self._pixels if self.count == 1 else np.max(self._pixels)) > self._most_pixels:
            raise ValueError(
                f"the steps up to here would read and make {most:,} pixels a draw, past the limit of "
                f"{limits.MAX_PLAN_PIXELS:,}. Partners pass through all earlier steps, so use smaller sizes or mix less"
            )


@dataclass(eq=False)
class _StepContext:
    """Step number `index` on `source`. It is that step's `PlanContext`."""

    planner: Planner
    source: Source
    index: int
    runs: Flags

    @property
    def evaluator(self) -> Evaluator:
        return self.planner.evaluator

    @property
    def device(self) -> Device:
        return self.planner.device

    def partners(self, uniforms: Floats) -> list[Node]:
        if not uniforms.size:
            return []
        planner, runs, source = self.planner, self.runs, self.source
        nodes = []
        for column in planner.partners.draw(planner.pool, source.originals, source.which[runs], uniforms[runs]):
            numbers: dict[Original, int] = {}
            which = np.zeros(len(runs), np.int64)
            which[runs] = [numbers.setdefault(original, len(numbers)) for original in column]
            nodes.append(planner.through(Source(list(numbers), which), self.index, runs)[0])
        return nodes

    def named(self, name: str) -> Node:
        source = Source.of(self.planner.partners.named(name), len(self.runs))
        return self.planner.through(source, self.index, self.runs)[0]

    @property
    def _fixed(self) -> bool:
        """Whether the earlier steps do the same in every draw."""
        earlier = self.planner.recipe.steps[: self.index]
        return not any(isinstance(step, Step) and step.enabled and step.is_random for step in earlier)

    def planned(self, step: Step, node: Node, dice: Dice) -> Planned:
        """Let the step choose and plan."""
        reads = step.traits.reads
        inputs = [] if reads == "size" else list(self._inputs(node, reads, self._fixed))
        choices = self._chosen(step, inputs, dice) if inputs else step.choose(node, dice, self.device)
        return Planned(step, self.runs, node, choices, step.plan(node, choices, self), inputs)

    def _inputs(self, node: Node, reads: str, fixed: bool) -> Iterator[tuple[NDArray[np.intp], Sample]]:
        """Supply what a step reads: once for each source where earlier steps are `fixed`, and else draw by draw."""
        rows, which = self.runs.nonzero()[0], self.source.which
        if len(rows) == 1 or (fixed and len(self.source.originals) == 1):
            groups: Any = [rows]
        else:
            groups = [rows[which[rows] == number] for number in np.unique(which[rows])] if fixed else rows[:, None]
        for group in groups:
            yield group, self.evaluator.sample(node, group[0], image=reads == "pixels", mask=reads != "boxes")

    def _chosen(self, step: Step, inputs: Inputs, dice: Dice) -> DrawnValues:
        """Join the choices for each input. Draws in which the step does not run get those of one in which it does."""
        if len(inputs) == 1:
            rows, sample = inputs[0]
            return step.choose(sample, Dice(_key(dice, rows[0]), dice.first, dice.count), self.planner.device)
        joined: DrawnValues = {}
        for rows, sample in inputs:
            for name, value in step.choose(sample, _own_dice(dice, rows[0], rows[-1]), self.planner.device).items():
                if not isinstance(value, np.ndarray):
                    joined[name] = value
                    continue
                if name not in joined:
                    joined[name] = value[:1].repeat(dice.count, 0)
                if joined[name].shape[1:] == value.shape[1:]:  # it may not be, among partners of different kinds
                    joined[name][rows] = value[rows - rows[0]]
        return joined


def _key(dice: Dice, row: int) -> int:
    return dice.keys[dice.which[row]] if isinstance(dice, PartnerDice) else dice.key


def _own_dice(dice: Dice, first: int, last: int) -> Dice:
    """The dice of the draws from row `first` to row `last`, on the sample that the first is on."""
    return Dice(_key(dice, first), dice.first + int(first), int(last - first) + 1)
