"""Planning some draws of a recipe: each step is given what it reads, chooses, and adds to the plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from augscope.plan.nodes import Floats, check_canvas
from augscope.recipe.definition import RecipeDefinition
from augscope.recipe.partners import Partners
from augscope.steps import Context, DrawnValues, Outcome, Planned, Step, choice_of

Flags = NDArray[np.bool_]
Inputs = list[tuple[NDArray[np.intp], Sample]]


@dataclass(frozen=True, eq=False)
class Applied(Planned):
    """The part of an opaque step, with the outcomes of the draws in which it ran."""

    outcomes: Sequence[Outcome] = ()


class Planner:
    """Plans the `count` draws from `first` on of one sample. Steps on detections are left out unless `detections`.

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
        self.evaluator = Evaluator(
            device, by_outline=recipe.box_from == "outline", by_bounds=recipe.visible_by == "bounds"
        )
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
            if not step.enabled or not (step.changes_picture or self._detections):
                continue
            dice = self._dice(index, source)
            runs = step.runs(dice) if wanted is None else step.runs(dice) & wanted
            running = np.count_nonzero(runs)
            if not running:
                continue
            try:
                found[-1] = planned = _Turn(self, source, index, runs).take(node, dice)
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
class _Turn:
    """Step number `index` on `source`. It is that step's `Supplies`."""

    planner: Planner
    source: Source
    index: int
    runs: Flags

    @property
    def evaluator(self) -> Evaluator:
        return self.planner.evaluator

    def partners(self, uniforms: Floats) -> list[Node]:
        if not uniforms.size:
            return []
        return self._partners(uniforms[self.runs], self.runs)

    def named(self, name: str) -> Node:
        source = Source.of(self.planner.partners.named(name), len(self.runs))
        return self.planner.through(source, self.index, self.runs)[0]

    def _partners(self, uniforms: Floats, rows: Flags) -> list[Node]:
        planner, nodes = self.planner, []
        for column in planner.partners.draw(planner.pool, self.source.originals, self.source.which[rows], uniforms):
            numbers: dict[Original, int] = {}
            which = np.zeros(len(rows), np.int64)
            which[rows] = [numbers.setdefault(original, len(numbers)) for original in column]
            nodes.append(planner.through(Source(list(numbers), which), self.index, rows)[0])
        return nodes

    @property
    def _fixed(self) -> bool:
        """Whether the earlier steps do the same in every draw."""
        return not any(
            step.enabled and step.changes_picture and step.is_random for step in self.planner.recipe.steps[: self.index]
        )

    def take(self, node: Node, dice: Dice) -> Planned:
        """Let the step choose and plan."""
        step, device = self.planner.recipe.steps[self.index], self.planner.device
        if step.is_opaque:
            return self._applied(step, node, dice)
        inputs = [] if step.reads == "size" else list(self._inputs(node, step.reads, self._fixed))
        choices = self._chosen(step, inputs, dice) if inputs else step.choose(node, dice, device)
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

    def _applied(self, step: Step, node: Node, dice: Dice) -> Applied:
        """Render each draw, call the step on it, and go on from what it returns."""
        planner, outcomes, originals, choices = self.planner, [], [], None
        for (row,), sample in self._inputs(node, "pixels", False):
            chosen = step.choose(sample, _own_dice(dice, row, row), planner.device)
            choices = choices or chosen
            if not step.changes_picture:
                outcome = step.apply(sample, choice_of(chosen, 0), self._context(row))
                return Applied(step, self.runs, node, chosen, Relabel(node, outcome.sample.detections), (), [outcome])
            outcome, original = _resumed(step, sample, choice_of(chosen, 0), self._context(row))
            outcomes.append(outcome)
            originals.append(original)
        after = Source(originals, np.maximum(np.cumsum(self.runs) - 1, 0))
        return Applied(step, self.runs, node, choices or {}, after, (), outcomes)

    def _context(self, row: int) -> Context:
        def partners(uniforms: Sequence[float]) -> list[Sample]:
            nodes = self._partners(np.array([uniforms], np.float64), np.arange(len(self.runs)) == row)
            return [self.evaluator.sample(node, row) for node in nodes]

        return Context(self.planner.device, partners, lambda name: self.evaluator.sample(self.named(name), row))


def _key(dice: Dice, row: int) -> int:
    return dice.keys[dice.which[row]] if isinstance(dice, PartnerDice) else dice.key


def _own_dice(dice: Dice, first: int, last: int) -> Dice:
    """The dice of the draws from row `first` to row `last`, on the sample that the first is on."""
    return Dice(_key(dice, first), dice.first + int(first), int(last - first) + 1)


def _resumed(step: Step, sample: Sample, choice: DrawnValues, context: Context) -> tuple[Outcome, Original]:
    """Call an opaque step on the objects that are left, and trace those that it returns back to the sample's own."""
    given = sample.boxes[sample.boxes.visible > 0]
    own = np.array([piece.name == sample.name for piece in sample.pieces])[given.piece]
    fresh = given.but(rows=np.arange(len(given)), visible=np.ones(len(given)))
    outcome = step.apply(sample.but(boxes=fresh), choice, context)
    boxes = outcome.sample.boxes
    known = np.where((boxes.rows >= 0) & (boxes.rows < len(given)), boxes.rows, len(given))
    rows, visible = np.append(np.where(own, given.rows, -1), -1)[known], np.append(given.visible, 1)[known]
    original = Original(
        outcome.sample.but(name=sample.name, boxes=boxes.but(rows=rows, visible=visible * boxes.visible)), resumed=True
    )
    return replace(outcome, sample=original.tracked), original
