"""Counting what recipes do to labels. It follows from their plans, so no pixel is rendered."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

from augscope.core.device import Device
from augscope.core.sample import Sample
from augscope.plan import Original
from augscope.recipe import Recipe
from augscope.recipe.partners import Partners
from augscope.statistics import recipes
from augscope.statistics.counting.detections import count_judged, count_kept
from augscope.statistics.counting.objects import OwnObjects
from augscope.statistics.counting.plans import PlanCounter
from augscope.statistics.counting.running import BEFORE, ChunkCost, CountingJob, SampleCounter, SampleDraws, TallyKey
from augscope.statistics.counting.tally import Place, Tally
from augscope.statistics.intervals import GROUPS
from augscope.statistics.scoring.matching import suppression


def count_labels(objects: OwnObjects, position: int, tally: Tally, suffix: str = "") -> None:
    """Count a sample's objects and whole-image classes as they are. `suffix` ends the names of the tables."""
    sample = objects.original.sample
    objects.count_as_they_are(position, tally, f"seen{suffix}")
    weights = sample.class_weights
    values = [(1, 0), *((0, weight) for weight in weights.values())]
    tally.table(f"target_share{suffix}").add_draw(Place(position), [None, *map(sample.class_name, weights)], values)


@dataclass(frozen=True)
class LabelJob(CountingJob):
    """Counts the "objects" of each recipe, and with `stored_detections` the "detections" that it keeps of those."""

    stored_detections: bool = True

    what = "Drawing"

    @cached_property
    def _executed(self) -> list[Recipe]:
        return [recipe.executed(labels_only=True) for recipe in self.recipes]

    @cached_property
    def leaders(self) -> dict[int, int]:
        """For each recipe, the first that makes the same pictures. Their objects are counted once, under its number."""
        return {number: group[0] for group in recipes.with_one_picture(self.recipes) for number in group}

    @cached_property
    def _reads(self) -> dict[str, bool]:
        every = [recipe.reads for recipe in self._executed]
        return {part: any(reads[part] for reads in every) for part in ("image", "mask")}

    def read(self, index: int) -> Sample:
        return self.sampling.dataset.read(index, **self._reads)

    def draws_of(self, key: TallyKey) -> int:
        return min(super().draws_of(key), GROUPS) if key[0] == "detections" else super().draws_of(key)

    def cost(self) -> ChunkCost:
        fixed = 5e-3 if self._reads["mask"] else 2e-4
        if any(map(recipes.is_opaque, self.recipes)):
            return ChunkCost(0.05 + fixed, self._timed_draw())
        each = 1e-7
        for number, recipe in enumerate(self._executed):
            steps = recipe.augmentations
            layers = min(math.prod(step.traits.layers for step in steps), 1000)
            each += 8e-4 * len(recipe.suppressions) * (1 + len(steps)) * layers * min(GROUPS / self.sampling.draws, 1)
            if self.leaders[number] != number:
                continue
            fixed += 3e-4 + 1e-4 * layers
            each += 2e-7 + 3e-6 * (layers - 1)
            if recipe.visible_by == "mask":
                each += 2e-5 * layers
            for at, step in enumerate(steps):
                chooses_draw_by_draw = step.traits.reads != "size" and any(earlier.is_random for earlier in steps[:at])
                if step.traits.reads == "mask":
                    fixed += 3e-3
                if step.traits.holds_pixels:
                    each += 1e-2
                elif step.traits.effect == "blanks" or chooses_draw_by_draw:
                    each += 2e-4 * layers
        return ChunkCost(fixed, each)

    def _timed_draw(self) -> float:
        """Time one draw, since nothing else tells how long the user's code takes."""
        index = self.sampling.indices[0]
        with suppress(*self.tolerated):
            given = SampleDraws(self.read(index), index, 0, range(1))
            start = time.perf_counter()
            self.counter(Device.named("cpu"))(given, defaultdict(Tally))
            return time.perf_counter() - start
        return 1e-2

    def counter(self, device: Device) -> SampleCounter:
        return partial(self._count, Partners(self.sampling.dataset, **self._reads), device)

    def _count(self, partners: Partners, device: Device, given: SampleDraws, tallies: dict[TallyKey, Tally]) -> None:
        sample = given.sample
        before = tallies[BEFORE]
        for recipe in self.recipes:
            sample, kinds = recipe.narrowed(sample)
            for kind in kinds:
                before.add_count(("left out", kind), 1)
            before.add_findings(recipe.findings(sample))
        objects = OwnObjects(Original(sample))
        for number, recipe in enumerate(self._executed):
            if self.leaders[number] == number:
                tally = tallies["objects", number]
                PlanCounter(recipe, objects, given, self.sampling.draws, tally).count(partners, device)
            if recipe.suppressions and self.stored_detections:
                self._count_detections(recipe, replace(given, sample=sample), device, tallies["detections", number])
        if given.draws.start == 0:
            before.add_count("samples", 1)
            count_labels(objects, given.position, before, "_before")
            for name in objects.names:
                before.add_examples(name, [given.index])

    def _count_detections(self, recipe: Recipe, given: SampleDraws, device: Device, tally: Tally) -> None:
        for draw in range(given.draws.start, min(given.draws.stop, GROUPS)):
            place = Place(given.position, draw)
            boxes, kept, candidates = suppression(recipe, given.sample, draw, self.sampling.dataset, device)
            count_kept(given.sample, kept, place, tally)
            count_judged(given.sample.but(boxes=boxes, detections=candidates), given.index, kept, place, tally)
