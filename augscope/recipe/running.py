"""One draw of a recipe."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from augscope.device import Device
from augscope.errors import AugscopeError, DataError, RecipeError
from augscope.geometry import begun, mask_shares, own_shares, with_moved_segments
from augscope.sample import Dataset, Sample
from augscope.steps import Choices, Context, Outcome, Step, choice_of

if TYPE_CHECKING:
    from augscope.recipe.model import Recipe

_MOST_STAND_INS = 16


@dataclass(frozen=True, eq=False)
class Stage:
    """One step of a draw. Where the step did not run, `choice` is None and the outcome is its input."""

    step: Step
    choice: Choices | None
    outcome: Outcome


@dataclass(frozen=True, eq=False)
class Trace:
    """One draw, stage by stage. `tracked` is the last stage's sample, with its lost objects still in it."""

    recipe: Recipe
    draw: int
    original: Sample
    stages: Sequence[Stage]
    tracked: Sample

    @cached_property
    def result(self) -> Sample:
        """What the recipe returns."""
        if not any(step.changes_picture for step in self.recipe.active_steps):
            return self.original.but(detections=self.tracked.detections)
        boxes = self.tracked.boxes
        kept = boxes.visible > np.where(boxes.crowd, 0, self.recipe.min_visible)
        result, (own, *others) = self.tracked.but(boxes=boxes[kept]), self.tracked.pieces
        in_place = not others and result.size == self.original.size and np.array_equal(own.rectangles, [result.bounds])
        return result if in_place and np.array_equal(boxes.whole, boxes.origin) else with_moved_segments(result)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """The visible share of each of the original's boxes."""
        return own_shares(self.original, self.tracked)

    @property
    def fell_back(self) -> bool:
        """Whether any step gave up and did something plainer."""
        return any(stage.outcome.facts.get("fell_back") for stage in self.stages)

    @property
    def notices(self) -> list[str]:
        """What the steps have to tell the user."""
        return [notice for stage in self.stages for notice in stage.outcome.notices]


@dataclass(frozen=True)
class Run:
    """Carries one draw of a recipe through a sample and its partners.

    `roughly` is for a caller that reads no visible share: the result's pixels and labels are the same, and come sooner.
    """

    recipe: Recipe
    draw: int
    dataset: Dataset | None
    device: Device
    roughly: bool = False

    def trace(self, sample: Sample) -> Trace:
        """Run every step."""
        stages, tracked = self._through(sample, len(self.recipe.steps))
        if self.recipe.visible_by == "mask":
            tracked = tracked.but(boxes=tracked.boxes.but(visible=mask_shares(tracked)))
        return Trace(self.recipe, self.draw, sample, stages, tracked)

    def _through(self, original: Sample, stop: int) -> tuple[list[Stage], Sample]:
        stages, sample = [], begun(original)
        for index, step in enumerate(self.recipe.steps[:stop]):
            dice = self.recipe.dice(index, sample.name, self.draw)
            if not step.runs(dice)[0]:
                stages.append(Stage(step, None, Outcome(sample, [sample])))
                continue
            partners, named = partial(self._partners, original, index), partial(self._named, original, index)
            context = Context(self.device, partners, named, self._is_rough(index))
            try:
                choice = choice_of(step.choose(sample, dice, self.device), 0)
                stages.append(Stage(step, choice, step.apply(sample, choice, context)))
            except AugscopeError:
                raise
            except (ValueError, TypeError) as error:
                raise RecipeError(f"step {index + 1} ({step.op}) on {sample.name}: {error}") from error
            sample = stages[-1].outcome.sample
        return stages, sample

    def _is_rough(self, index: int) -> bool:
        recipe = self.recipe
        is_last = index == len(recipe.steps) - 1
        return self.roughly and is_last and recipe.min_visible == 0 and recipe.visible_by == "box"

    def _partners(self, original: Sample, stop: int, uniforms: Sequence[float]) -> list[Sample]:
        """Pick samples that differ from the original and from each other, for as long as the set has such."""
        if not uniforms:
            return []
        dataset = self._dataset()
        own = [dataset.positions[original.name]] if original.name in dataset.positions else []
        taken, picked = list(own), []
        for uniform in uniforms:
            if len(taken) == len(dataset):
                taken = list(own) if len(dataset) > 1 else []
            index = int(uniform * (len(dataset) - len(taken)))
            for skipped in sorted(taken):
                index += index >= skipped
            taken.append(index)
            picked.append(self._readable(original, stop, index, own))
        return picked

    def _readable(self, original: Sample, stop: int, index: int, own: list[int]) -> Sample:
        """Let one of the next samples stand in for a partner that cannot be read, which fails in its own turn."""
        count = len(self._dataset())
        for at in ((index + tried) % count for tried in range(min(count, _MOST_STAND_INS))):
            with suppress(DataError):
                if at == index or at not in own:
                    return self._prepared(original, stop, at)
        return self._prepared(original, stop, own[0] if own else index)

    def _named(self, original: Sample, stop: int, name: str) -> Sample:
        if name not in self._dataset().positions:
            raise ValueError(f"source {name!r} is not a sample of this set")
        return self._prepared(original, stop, self._dataset().positions[name])

    def _prepared(self, original: Sample, stop: int, index: int) -> Sample:
        """Read a partner as fully as the original was read, and take it through the steps before `stop`."""
        pixels = original.image.shape[-1] > 0
        masks = pixels or original.mask is not None or any(step.needs_mask for step in self.recipe.active_steps)
        return self._through(self._dataset().read(index, image=pixels, mask=masks), stop)[1]

    def _dataset(self) -> Dataset:
        if self.dataset is None or not len(self.dataset):
            raise ValueError("it mixes samples, so it needs dataset= to draw them from")
        return self.dataset
