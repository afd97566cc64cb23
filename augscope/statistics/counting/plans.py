"""Turning the plan of one image's draws into a tally."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from augscope.core import limits
from augscope.core.device import Device
from augscope.core.findings import FindingKind
from augscope.core.metrics import Metric
from augscope.core.sample import Sample
from augscope.formats import label_counts
from augscope.plan import Labels, Node, Source, Stack, Warp, When
from augscope.plan.polygons import Flags, Floats, Integers
from augscope.recipe import Recipe
from augscope.recipe.partners import Partners
from augscope.recipe.planner import Planner
from augscope.statistics import recipes
from augscope.statistics.counting import kernels
from augscope.statistics.counting.kernels import ONE
from augscope.statistics.counting.objects import DrawBatch, OwnObjects, count_results
from augscope.statistics.counting.rendered import label_name
from augscope.statistics.counting.running import SampleDraws
from augscope.statistics.counting.tally import Tally
from augscope.statistics.counting.worst import Worst
from augscope.statistics.intervals import GROUPS
from augscope.statistics.metrics import METRICS, PADDING, TARGET_SHARE
from augscope.steps import Planned, Step
from augscope.steps.base import WindowStep
from augscope.steps.metrics import CONTAINS, FALLBACK, FOREGROUND, HIT, LOOSENESS, WEIGHT, Windows

DETECTIONS_OUTDATED = FindingKind(
    "detections_outdated", "stored detections are not scored, since the recipe changes the pixels", fault=False
)

HEAT_CELLS = 64

_DRAWS_AT_ONCE = 8192
_PAIRS_AT_ONCE = 1 << 16
_RENDERED_AT_ONCE = 4
_OPAQUE_AT_ONCE = 128


@lru_cache(maxsize=64)
def _group_edges(total: int, first: int, count: int) -> Integers:
    """Where each group of draws starts among the `count` from `first` on, of `total` in all."""
    return (np.minimum(np.arange(GROUPS + 1) * total // min(total, GROUPS), total) - first).clip(0, count)


def _at_once(recipe: Recipe, objects: int) -> int:
    """How many draws to plan together: few enough for their labels to stay in the cache, or their pixels in memory."""
    traits = [step.traits for step in recipe.augmentations]
    mixes = any(each.partners for each in traits)
    if any(each.holds_pixels or (mixes and each.reads == "mask") for each in traits):
        return _RENDERED_AT_ONCE
    if recipes.is_opaque(recipe):
        return _OPAQUE_AT_ONCE
    layers = min(math.prod(each.layers for each in traits), limits.MAX_PARTS)
    return min(_DRAWS_AT_ONCE, _PAIRS_AT_ONCE // (layers * max(objects + 1, 8)) + 1)


def _keeps_every_pixel(node: Node) -> bool:
    """Tell whether a node only shifts, mirrors, cuts, enlarges or turns by quarters what it is given."""
    if isinstance(node, Stack):
        return node.dtype is None
    if not isinstance(node, Warp):
        return isinstance(node, Source | When)
    matrix = np.abs(node.matrix / node.matrix[:, 2:, 2:])
    factors = np.sort(matrix[:, :2, :2], 2)
    is_upright = factors[..., 0].max() < 1e-9 and matrix[:, 2, :2].max() < 1e-12
    return bool(is_upright and factors[..., 1].min() > 1 - 1e-9)


@dataclass(eq=False)
class PlanCounter:
    """Adds to a `tally` what some draws of a recipe do to one sample, which has `total_draws` in all."""

    recipe: Recipe
    objects: OwnObjects
    given: SampleDraws
    total_draws: int
    tally: Tally

    @property
    def _sample(self) -> Sample:
        return self.objects.original.sample

    @cached_property
    def _metrics(self) -> dict[str, Metric]:
        """Those that have a value in each draw."""
        every = [METRICS["empty"], PADDING, FALLBACK, *recipes.step_metrics(self.recipe)]
        return {metric.name: metric for metric in every}

    def count(self, partners: Partners, device: Device) -> None:
        """Plan the draws, a batch at a time, and count them."""
        draws = self.given.draws
        at_once = _at_once(self.recipe, len(self.objects))
        for first in draws[::at_once]:
            count = min(at_once, draws.stop - first)
            planner = Planner(self.recipe, self.objects.original, partners, device, first, count, detections=False)
            self._count_plan(
                planner, DrawBatch(self.given.position, first, _group_edges(self.total_draws, first, count))
            )
        mask = self._sample.mask
        if draws.start == 0 and HIT.name in self._metrics and mask is not None:
            for label, count in label_counts(mask).items():
                self.tally.add_count(("pixels", label_name(self._sample, label)), round(count / mask.size * ONE))

    def _count_plan(self, planner: Planner, batch: DrawBatch) -> None:
        labels = planner.evaluator.labels(planner.result)
        kept = self.recipe.keeps(labels.xyxy, labels.visible)
        count_results(labels, kept, batch, self.tally)
        facts = self._shares_of_canvas(labels, batch)
        if len(self.objects):
            harms, facts["empty"] = self.objects.count(labels, kept, batch, self.tally)
            self._note_harms(harms, batch)
            if LOOSENESS.name in self._metrics:
                self.objects.count_looseness(labels, kept, batch, self.tally)
        for name, values in (self._facts_of_steps(planner, batch) | facts).items():
            self._count_fact(self._metrics[name], values, batch)
        if self.recipe.suppressions:
            self._note_changed_pixels(planner)

    def _note_changed_pixels(self, planner: Planner) -> None:
        for number, planned in enumerate(planner.planned, 1):
            if planned is None or not isinstance(step := planned.step, Step):
                continue
            if step.traits.effect == "unknown" or not all(map(_keeps_every_pixel, planned.after.nodes())):
                message = (
                    f"The stored detections are not scored, since step {number} ({step.op}) changes the pixels that "
                    "they were made from; to score the augmented images, give a model with --model."
                )
                self.tally.add_findings([DETECTIONS_OUTDATED(message, facts={"step": number, "op": step.op})])
                return

    def _facts_of_steps(self, planner: Planner, batch: DrawBatch) -> dict[str, Floats]:
        facts = {FALLBACK.name: np.zeros(len(batch))}
        described = {FALLBACK.name}
        for step, planned in zip(self.recipe.steps, planner.planned, strict=True):
            if not step.enabled or not isinstance(step, Step):
                continue
            # Where two steps have one metric, it describes the first.
            names = {metric.name for metric in step.metrics} - described
            described |= names
            if planned is None:
                continue
            own = step.facts(planned, planner.evaluator)
            if "fell_back" in own:
                facts[FALLBACK.name] = np.maximum(facts[FALLBACK.name], own["fell_back"] & planned.runs)
            for name in names & own.keys():
                facts[name] = np.where(planned.runs, np.asarray(own[name], np.float64), np.nan)
            if names and isinstance(step, WindowStep):
                facts |= self._count_windows(planned, step.windows(planned), batch)
        return facts

    def _shares_of_canvas(self, labels: Labels, batch: DrawBatch) -> dict[str, Floats]:
        """Return the share of padding and the sample's own weight, and count the weights of whole-image classes."""
        draws = len(batch)
        filled = np.bincount(labels.pieces.draw, labels.areas, draws)

        def weight_of(pieces: Flags, alone: bool) -> Floats:
            """The share of some pieces in each draw. Where nothing is filled, it is that of the sample `alone`."""
            areas = np.bincount(labels.pieces.draw, labels.areas * pieces, draws)
            return np.divide(areas, filled, out=np.full(draws, float(alone)), where=filled > 0)

        facts = {}
        samples = [original.sample for original in labels.originals]
        sources = labels.pieces.source
        if not recipes.is_opaque(self.recipe):  # The user's code does not tell what it has padded.
            facts[PADDING.name] = np.maximum(1 - filled / (labels.node.size[:, 0] * labels.node.size[:, 1]), 0)
        if WEIGHT.name in self._metrics:
            is_own = np.array([sample.name == self._sample.name for sample in samples])
            facts[WEIGHT.name] = weight_of(is_own[sources], True)
        self._add(TARGET_SHARE.name, None, np.zeros(draws), batch)
        if shown := {label for sample in samples for label in sample.image_labels}:
            swaps = labels.rules.swaps(self._sample.classes) if labels.pieces.mirrored.any() else {}
            for label in shown | {swaps[label] for label in shown & swaps.keys()}:
                plain = np.array([label in sample.image_labels for sample in samples])
                in_mirror = np.array([swaps.get(label, label) in sample.image_labels for sample in samples])
                pieces = np.where(labels.pieces.mirrored, in_mirror[sources], plain[sources])
                weights = weight_of(pieces, label in self._sample.image_labels)
                self._add(TARGET_SHARE.name, self._sample.class_name(label), weights, batch)
        return facts

    def _note_harms(self, harms: Floats, batch: DrawBatch) -> None:
        """Note the draws that lose most, of all objects and of each class."""
        total = len(self.objects)
        counts = np.bincount(self.objects.classes).tolist()
        of_classes = zip(self.objects.names, harms, counts, strict=False)
        for name, harm, objects in [(None, harms.sum(0), total), *of_classes]:
            for row in kernels.highest(harm, self.tally.share_of_worst).tolist():
                lost, rest = divmod(round(float(harm[row]), 9), 1)
                gone = 2 * rest * total / objects
                text = f"{lost:.0f} of {objects} lost" if lost else f"{1 - gone:.0%} visible"
                worst = self._worst("lost", batch.first + row, lost / objects, text, lost / objects, lost, gone)
                self.tally.add_worst(name, worst)

    def _add(self, table_name: str, class_name: str | None, values: Floats, batch: DrawBatch) -> None:
        table = self.tally.table(table_name)
        (row,) = table.rows([class_name])
        kernels.sum_by_group(values, batch.edges, table.sums[row:], batch.position % GROUPS)

    def _count_fact(self, metric: Metric, values: Floats, batch: DrawBatch) -> None:
        self._add(metric.name, None, values, batch)
        if not metric.sums.below_all:
            for label in self._sample.image_labels:
                self._add(metric.name, self._sample.class_name(label), values, batch)
        if bins := metric.bins:
            histogram = self.tally.counter(("histogram", metric.name), bins.count)
            kernels.add_to_histogram(np.log2(values) if bins.log else values, bins.low, bins.high, histogram)
        if metric == FOREGROUND and self._sample.mask is not None:
            for row in kernels.highest(1 - values, self.tally.share_of_worst).tolist():
                share = float(values[row])
                worst = self._worst(metric.name, batch.first + row, share, f"{share:.1%} foreground", 1 - share)
                self.tally.add_worst(None, worst)

    def _count_windows(self, planned: Planned, windows: Windows, batch: DrawBatch) -> dict[str, Floats]:
        tally = self.tally
        rows: Any = slice(None) if planned.runs.all() else np.flatnonzero(planned.runs)
        size = planned.before.size[rows]
        places = (np.ascontiguousarray(each.T, np.float64) for each in (windows.corner[rows], windows.size[rows], size))
        kernels.add_windows(*places, tally.counter(("heat", windows.heat_map), HEAT_CELLS + 1, HEAT_CELLS + 1))
        tally.add_count(("windows", windows.heat_map), len(size))
        if windows.pixels is not None:
            cells = (2 * windows.pixels[rows] + 1) * HEAT_CELLS // (2 * size)
            np.add.at(tally.counter(("heat", "pixels"), HEAT_CELLS, HEAT_CELLS), tuple(cells.T), 1)
            tally.add_count(("windows", "pixels"), len(size))
        if windows.labels is None:
            return {}
        groups = batch.groups[rows]
        labels, which = np.unique(windows.labels[rows], return_inverse=True)
        names = [label_name(self._sample, label) for label in labels.tolist()]
        ones = np.ones((len(which), 2))
        tally.table(HIT.name).add(names, which, groups, batch.position, ones)
        found = np.zeros(len(batch), np.bool_)
        for label, within in windows.contents:
            if label not in (0, self._sample.ignore_label):
                found |= within
            some = groups[within[rows]]
            name = label_name(self._sample, label)
            tally.table(CONTAINS.name).add([name], np.zeros_like(some), some, batch.position, ones[: len(some)])
        return {CONTAINS.name: np.where(planned.runs, found, np.nan)} if windows.contents else {}

    def _worst(self, key: str, draw: int, value: float, text: str, *harm: float) -> Worst:
        return Worst(self._sample.name, draw, value, key, self.given.index, text, harm)
