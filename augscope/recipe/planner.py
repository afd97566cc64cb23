"""Planning some draws of a recipe: each step is given what it reads, chooses, and adds to the plan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from augscope.core import limits
from augscope.core.device import Device
from augscope.core.dice import Dice, MixedDice, step_key
from augscope.core.errors import AugscopeError, RecipeError
from augscope.core.parameters import Number
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.plan import Evaluator, Node, Original, Relabel, Source, When, per_draw
from augscope.plan.nodes import check_canvas, originals_of
from augscope.plan.polygons import Flags, Floats, Integers, kernel
from augscope.plan.warps import swaps_sides
from augscope.recipe.definition import PreparedStep, RecipeDefinition
from augscope.recipe.mirrors import unpaired_message
from augscope.recipe.partners import Partners
from augscope.steps import DrawnValues, Nms, Planned, RecipeEntry, Step, choice_of

Inputs = list[tuple[NDArray[np.intp], Sample]]

_DRAW = Number(low=0, high=2**62, integer=True, drawn=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class PlannedSuppression(Planned):
    """The part of a suppression, with the rows of the detections that it `kept`."""

    after: Relabel
    kept: NDArray[np.int32]


def plan_draw(
    recipe: RecipeDefinition,
    samples: Sequence[Sample],
    draw: int,
    dataset: Sequence[Sample] | None,
    device: Device | str,
    *,
    keep_stages: bool = False,
) -> Planner:
    """Plan one draw of some samples, from arguments as a user gives them."""
    if type(draw) is not int or not 0 <= draw <= _DRAW.high:
        try:
            draw = _DRAW.check(draw)
        except ValueError as error:
            raise RecipeError(f"draw {error}") from None
    if dataset is not None and not isinstance(dataset, Dataset):
        dataset = SampleList(dataset)
    # Partners are read as fully as the sample was.
    image = samples[0].image.shape[-1] > 0
    mask = image or samples[0].mask is not None or recipe.reads["mask"]
    if isinstance(device, str):
        device = Device.named(device)
    partners = Partners(dataset, image=image, mask=mask)
    return Planner(recipe, list(map(Original, samples)), partners, device, draw, keep_stages=keep_stages)


class Planner:
    """Plans `count` rows: that many draws of one sample from `first` on, or the draw `first` of each of several.

    Suppression is left out unless `detections`. Only a plan of one row has any.

    Attributes
    ----------
    source, result : Node
    planned : list of Planned or None
        For each step of the recipe; None where it ran in no draw.
    """

    def __init__(
        self,
        recipe: RecipeDefinition,
        originals: Original | Sequence[Original],
        partners: Partners,
        device: Device,
        first: int,
        count: int = 1,
        *,
        detections: bool = True,
        keep_stages: bool = False,
    ) -> None:
        if isinstance(originals, Original):
            self.source = Source.of(originals, count)
        else:
            self.source = Source(originals, np.arange(len(originals)))
        self.recipe, self.partners, self.device = recipe, partners, device
        self.first, self.count = first, len(self.source)
        self.is_batch = len(self.source.originals) > 1
        self.evaluator = Evaluator(device, recipe.rules)
        self.originals: list[Original] = []
        """The samples met so far, partners included."""
        self._steps = [each for each in recipe.prepared.steps if each.traits or detections]
        self._pool: Sequence[int] | None = None
        # Each step may make one image of the sample's own size before anything counts against the limit.
        self._pixels = np.zeros(self.count, np.int64)
        _add_pixels(self._pixels, self.source.size, self.source.depth, -len(recipe.steps))
        self._counted: set[Node] = {self.source}
        everywhere = per_draw(True, self.count, dtype=np.bool_)
        self.result, self.planned = self.through(self.source, len(recipe.steps), everywhere, keep_stages)

    @property
    def pool(self) -> Sequence[int]:
        """The indices that partners may have."""
        if self._pool is None:
            first, *others = (self.partners.pool(original.sample) for original in self.source.originals)
            if any(pool is not first for pool in others):
                raise ValueError("samples that are planned together must take their partners from one split")
            self._pool = first
        return self._pool

    def sample(self, row: int) -> Sample:
        """Return the sample that a row starts from."""
        return self.source.originals[self.source.which[row]].sample

    def tracked(self, row: int, *, pixels: bool = True) -> Sample:
        """Render a row, or only its labels. Lost objects are still in it."""
        try:
            return self.evaluator.sample(self.result, row, image=pixels, mask=pixels, by_mask=True)
        except (ValueError, TypeError) as error:
            _raise_on(self.sample(row).name, error)

    def pixels(self, row: int) -> tuple[Any, Any]:
        """Render only a row's image and mask."""
        renderer = self.evaluator.renderer
        try:
            return renderer.image(self.result, row), renderer.mask(self.result, row) if self._has_mask else None
        except (ValueError, TypeError) as error:
            _raise_on(self.sample(row).name, error)

    @cached_property
    def _has_mask(self) -> bool:
        return any(original.sample.mask is not None for original in self.originals)

    def through(
        self, source: Source, stop: int, wanted: Flags, keep: bool = False
    ) -> tuple[Node, list[Planned | None]]:
        """Take a source through the steps before `stop`, in the draws in which it is `wanted`."""
        self.originals += source.originals
        node: Node = source
        found: list[Planned | None] = [None] * stop
        for entry in self._steps:
            if entry.place >= stop:
                break
            step, traits = entry.step, entry.traits
            is_idle_at = traits.is_idle_at if traits and node is source and not keep else None
            if is_idle_at and all(is_idle_at(*original.size) for original in source.originals):
                continue
            dice = self._dice(entry, source)
            runs = wanted if step.p == 1 else step.runs(dice) & wanted
            try:
                if traits and traits.mirrors and step.p:
                    runs = self._where_mirrors_can(runs, node, traits.mirrors)
                running = np.count_nonzero(runs)
                if not running:
                    continue
                if traits:
                    planned = _StepContext(self, source, entry.place, runs).planned(step, traits.reads, node, dice)
                else:
                    planned = self._suppressed(step, node, runs, dice)
                found[entry.place] = planned
                node = planned.after if running == self.count else When(runs, planned.after, node)
                self._afford(node)
            except (ValueError, TypeError) as error:
                name = source.originals[source.which[runs.argmax()]].sample.name
                _raise_on(f"step {entry.place + 1} ({step.op}) on {name}", error)
            if keep:
                self.evaluator.renderer.kept.update((node, *planned.sources))
        return node, found

    def _where_mirrors_can(self, runs: Flags, node: Node, axis: str) -> Flags:
        """Leave out the draws in which a mirror cannot put all keypoints in their places, or refuse them."""
        if not any(self.recipe.forbids_mirrors(original.sample) for original in self.originals):
            return runs
        allowed = runs.copy()
        for row in np.flatnonzero(swaps_sides(node, axis)).tolist():
            for original in originals_of(node, row):
                if self.recipe.forbids_mirrors(original.sample):
                    if self.recipe.unpaired_keypoints == "refuse":
                        raise ValueError(unpaired_message(original.sample, self.recipe.rules))
                    allowed[row] = False
        return allowed

    def _suppressed(self, step: RecipeEntry, node: Node, runs: Flags, dice: Dice) -> Planned:
        assert isinstance(step, Nms)
        sample = self.evaluator.sample(node, image=False, mask=False)
        choices = step.choose(sample, dice, self.device)
        kept, detections = step.suppress(sample, choice_of(choices, 0), self.device)
        return PlannedSuppression(step, runs, node, choices, after=Relabel(node, detections), kept=kept)

    def _dice(self, entry: PreparedStep, source: Source) -> Dice:
        seed, op = self.recipe.seed, entry.step.op
        keys = [step_key(seed, original.sample.name, op, entry.earlier) for original in source.originals]
        if len(keys) == 1 and not self.is_batch:
            return Dice(keys[0], self.first, self.count)
        stride = 0 if self.is_batch else 1
        return MixedDice(keys[0], self.first, self.count, keys=keys, which=source.which.tolist(), stride=stride)

    def _afford(self, node: Node) -> None:
        """Add up the pixels of the new nodes, and refuse a plan that would cost too much before any is made."""
        waiting = [node]
        while waiting:
            if (node := waiting.pop()) in self._counted:
                continue
            self._counted.add(node)
            waiting += node.children
            if isinstance(node, (When, Relabel)):
                continue
            largest, most = _add_pixels(self._pixels, node.size, node.depth, 1)
            if largest > limits.MAX_PIXELS and not isinstance(node, Source):
                check_canvas(node.extents(int(node.pixels(slice(None)).argmax())))
            if most > limits.MAX_PLAN_PIXELS:
                raise ValueError(
                    f"the steps up to here would read and make more than the limit of {limits.MAX_PLAN_PIXELS:,} "
                    "pixels a draw. Partners pass through all earlier steps, so use smaller sizes or mix less"
                )


def _raise_on(place: str, error: Exception) -> NoReturn:
    """Say where an operator's or a step's error arose. The project's own errors already do."""
    if isinstance(error, AugscopeError):
        raise error
    raise RecipeError(f"{place}: {error}") from error


@kernel
def _add_pixels(totals: Integers, size: Integers, depth: Integers, times: int) -> tuple[int, int]:
    """Add each draw's pixels to its total, some `times`. Return the most pixels, and the greatest total."""
    largest = most = 0
    for row in range(len(totals)):
        pixels = size[row, 0] * size[row, 1] * max(depth[row], 1)
        totals[row] += times * pixels
        largest, most = max(largest, pixels), max(most, totals[row])
    return largest, most


@dataclass(eq=False)
class _StepContext:
    """The step at some `place` of the recipe, on `source`. It is that step's `PlanContext`."""

    planner: Planner
    source: Source
    place: int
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
        if len(runs) == 1:
            columns = planner.partners.draw(planner.pool, source.originals, uniforms)
            return [planner.through(Source.of(original), self.place, runs)[0] for (original,) in columns]
        rows = runs.nonzero()[0]
        owners = [source.originals[at] for at in source.which.take(rows).tolist()]
        nodes = []
        for column in planner.partners.draw(planner.pool, owners, uniforms.take(rows, 0)):
            numbers: dict[Original, int] = {}
            which = np.zeros(len(runs), np.int64)
            which[rows] = [numbers.setdefault(original, len(numbers)) for original in column]
            nodes.append(planner.through(Source(list(numbers), which), self.place, runs)[0])
        return nodes

    def named(self, name: str) -> Node:
        source = Source.of(self.planner.partners.named(name), len(self.runs))
        return self.planner.through(source, self.place, self.runs)[0]

    def planned(self, step: RecipeEntry, reads: str, node: Node, dice: Dice) -> Planned:
        """Let the step choose and plan."""
        assert isinstance(step, Step)
        inputs = [] if reads == "size" else list(self._inputs(node, reads))
        choices = self._chosen(step, inputs, dice) if inputs else step.choose(node, dice, self.planner.device)
        return Planned(step, self.runs, node, choices, step.plan(node, choices, self), inputs)

    def _inputs(self, node: Node, reads: str) -> Iterator[tuple[NDArray[np.intp], Sample]]:
        """Supply what a step reads: once for each source if that is the same in every draw, and else row by row."""
        rows, which = self.runs.nonzero()[0], self.source.which
        groups: Any
        if len(rows) == 1:
            groups = [rows]
        elif self.planner.is_batch or self._follows_chance():
            groups = rows[:, None]
        else:
            groups = [rows[which[rows] == number] for number in np.unique(which[rows])]
        for group in groups:
            yield group, self.evaluator.sample(node, group[0], image=reads == "pixels", mask=reads != "boxes")

    def _follows_chance(self) -> bool:
        earlier = self.planner.recipe.steps[: self.place]
        return any(isinstance(step, Step) and step.enabled and step.is_random for step in earlier)

    def _chosen(self, step: Step, inputs: Inputs, dice: Dice) -> DrawnValues:
        """Join the choices for each input. Draws in which the step does not run get those of one in which it does."""
        if len(inputs) == 1 and not isinstance(dice, MixedDice):
            return step.choose(inputs[0][1], dice, self.device)
        joined: DrawnValues = {}
        for rows, sample in inputs:
            for name, value in step.choose(sample, dice.of_rows(int(rows[0]), int(rows[-1])), self.device).items():
                if not isinstance(value, np.ndarray):
                    joined[name] = value
                    continue
                if name not in joined:
                    joined[name] = value[:1].repeat(dice.count, 0)
                if joined[name].shape[1:] == value.shape[1:]:  # it may not be, among partners of different kinds
                    joined[name][rows] = value[rows - rows[0]]
        return joined
