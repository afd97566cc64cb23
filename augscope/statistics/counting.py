"""Turning one image's draws into a tally."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core import limits
from augscope.core.device import Device
from augscope.core.sample import Sample
from augscope.plan import Labels, Original
from augscope.recipe import Recipe
from augscope.recipe.partners import Partners
from augscope.recipe.planner import Planner
from augscope.statistics import kernels
from augscope.statistics.intervals import GROUPS
from augscope.statistics.kernels import ONE, Floats, Integers
from augscope.statistics.matching import OBJECT, judge, suppression
from augscope.statistics.metrics import FACT_COLUMNS, NMS_COLUMNS
from augscope.statistics.objects import SHARE_BINS, Batch, Objects, count_results
from augscope.statistics.tally import Tally, Worst
from augscope.steps import Planned, StepMetric
from augscope.steps.metrics import CONTAINS, HIT, LOOSENESS, WEIGHT, Bins, Windows

HEAT_CELLS = 64

_DRAWS_AT_ONCE = 8192
_PAIRS_AT_ONCE = 1 << 16
_RENDERED_AT_ONCE = 4
_OPAQUE_AT_ONCE = 128

_VERDICTS = {
    "crowd": (),
    "duplicate": ("kept", "judged", "duplicates", "judged_and_objects"),
    "false_alarm": ("kept", "judged", "false_alarms", "judged_and_objects"),
    "found": ("objects", "twice_hits", "judged_and_objects"),
    "hit": ("kept", "judged", "hits", "twice_hits", "judged_and_objects"),
    "ignored": ("kept",),
    "no_candidate": ("objects", "no_candidate", "judged_and_objects"),
    "removed": ("objects", "removed", "judged_and_objects"),
}
"""What a detection or an object with each verdict adds 1 to, in the order of the alphabet."""

_VERDICT_NAMES = np.array(list(_VERDICTS))
_VERDICT_SUMS = np.array([[column in columns for column in NMS_COLUMNS] for columns in _VERDICTS.values()], np.float64)


def metric_of(recipe: Recipe, key: str) -> StepMetric | None:
    """Return a metric as the first of a recipe's steps that has it declares it."""
    return next(filter(None, (step.metric_named(key) for step in recipe.active_steps)), None)


def bins(recipe: Recipe, key: str) -> Bins | None:
    """Return a metric's bins, if it has a histogram."""
    metric = metric_of(recipe.executed(), key)
    return Bins(count=SHARE_BINS) if key in ("visible", "padding") else metric.bins if metric else None


@lru_cache(maxsize=64)
def _group_edges(total: int, first: int, count: int) -> Integers:
    """Where each group of draws starts among the `count` from `first` on, of `total` in all."""
    return (np.minimum(np.arange(GROUPS + 1) * total // min(total, GROUPS), total) - first).clip(0, count)


def _at_once(recipe: Recipe, objects: int) -> int:
    """How many draws to plan together: few enough for their labels to stay in the cache, or their pixels in memory."""
    steps = [step for step in recipe.active_steps if step.changes_picture]
    mixes = any(step.partner_count for step in steps)
    if any(step.holds_pixels or (mixes and step.needs_mask) for step in steps):
        return _RENDERED_AT_ONCE
    if any(step.is_opaque for step in steps):
        return _OPAQUE_AT_ONCE
    layers = min(math.prod(step.layer_count for step in steps), limits.MAX_PARTS)
    return min(_DRAWS_AT_ONCE, _PAIRS_AT_ONCE // (layers * max(objects + 1, 8)) + 1)


@dataclass(eq=False)
class SampleCounter:
    """Counts one sample for all recipes. It stands at `index` in the dataset, and at `position` among those counted."""

    partners: Partners
    index: int
    position: int
    sample: Sample
    total_draws: int
    device: Device

    def __post_init__(self) -> None:
        self.objects = Objects(Original(self.sample))

    def count_detections(self, recipe: Recipe, draws: range, tally: Tally) -> None:
        """Add to a tally what some draws of a recipe leave of the detections."""
        for draw in range(draws.start, min(draws.stop, GROUPS)):
            self._count_detections(recipe, draw, tally)

    def count_objects(self, recipe: Recipe, draws: range, tally: Tally) -> None:
        """Add to a tally what some draws of a recipe do to the image and its objects."""
        at_once = _at_once(recipe, len(self.objects))
        for first in draws[::at_once]:
            count = min(at_once, draws.stop - first)
            planner = Planner(recipe, self.objects.original, self.partners, self.device, first, count, detections=False)
            self._count_plan(
                recipe, planner, Batch(self.position, first, _group_edges(self.total_draws, first, count)), tally
            )
        if draws.start == 0:
            tally.add_count("samples", 1)
            if metric_of(recipe, HIT.key) and self.sample.mask is not None:
                for label, share in self._label_shares.items():
                    tally.add_count(("pixels", self._label_name(label)), round(share * ONE))

    def _count_plan(self, recipe: Recipe, planner: Planner, batch: Batch, tally: Tally) -> None:
        labels = planner.evaluator.labels(planner.result, by_mask=recipe.visible_by == "mask")
        kept, facts = recipe.keeps(labels.xyxy, labels.visible), self._shares_of_canvas(recipe, labels, len(batch))
        count_results(labels, kept, batch, tally)
        if len(self.objects):
            harm, facts["empty"] = self.objects.count(labels, kept, batch, tally)
            self._note_harm(harm, batch, tally)
            if metric_of(recipe, LOOSENESS.key):
                self.objects.count_looseness(labels, kept, batch, tally)
        facts["fallback"], described = np.zeros(len(batch)), set(facts)
        for step, planned in zip(recipe.steps, planner.planned, strict=True):
            own = {} if planned is None else step.facts(planned, planner.evaluator)
            # Where two steps have one metric, it describes the first.
            keys = {metric.key for metric in step.metrics if step.enabled} - described
            described |= keys
            if planned is None:
                continue
            if "fell_back" in own:
                np.maximum(facts["fallback"], own["fell_back"] & planned.runs, out=facts["fallback"])
            always = planned.runs.all()
            for key in keys & own.keys():
                facts[key] = own[key].astype(np.float64) if always else np.where(planned.runs, own[key], np.nan)
            if keys - {"fallback"} and (windows := step.windows(planned)):
                facts |= self._count_windows(planned, windows, batch, tally)
        self._count_facts(recipe, facts, batch, tally)

    def _shares_of_canvas(self, recipe: Recipe, labels: Labels, draws: int) -> dict[str, Floats]:
        """The share of padding, and in a recipe that mixes the sample's own weight."""
        filled, size = np.bincount(labels.pieces.draw, labels.areas, draws), labels.node.size
        facts = {"padding": np.maximum(1 - filled / (size[:, 0] * size[:, 1]), 0)}
        if any(step.is_opaque and step.changes_picture for step in recipe.active_steps):
            del facts["padding"]  # Foreign code does not tell what it has padded.
        if metric_of(recipe, WEIGHT.key):
            own = np.array([each.sample.name == self.sample.name for each in labels.originals])[labels.pieces.source]
            facts[WEIGHT.key] = np.divide(
                np.bincount(labels.pieces.draw, labels.areas * own, draws), filled, out=np.ones(draws), where=filled > 0
            )
        return facts

    def _note_harm(self, harm: Floats, batch: Batch, tally: Tally) -> None:
        worst, objects = [], len(self.objects)
        # Rounded, so that draws which differ by rounding alone rank by their numbers.
        for row in kernels.highest(harm.round(9), tally.share_of_worst).tolist():
            lost, gone = divmod(round(float(harm[row]), 9), 1)
            text = f"{lost:.0f} of {objects} lost" if lost else f"{1 - 2 * gone:.0%} visible"
            worst.append(self._worst("lost", batch.first + row, lost / objects, text, lost / objects, lost, gone))
        tally.add_worst("lost", worst)

    def _count_facts(self, recipe: Recipe, facts: dict[str, Floats], batch: Batch, tally: Tally) -> None:
        for key, values in facts.items():
            kernels.sum_by_group(values, batch.edges, tally.table(key, len(FACT_COLUMNS)).sums, self.position % GROUPS)
            if layout := bins(recipe, key):
                histogram = tally.counter(("histogram", key), layout.count)
                kernels.add_to_histogram(np.log2(values) if layout.log else values, layout.low, layout.high, histogram)
            if self.sample.mask is not None and (metric := metric_of(recipe, key)) and metric.worst:
                worst = [
                    self._worst(key, batch.first + row, value, metric.worst.format(value), 1 - value)
                    for row in kernels.highest(1 - values, tally.share_of_worst).tolist()
                    for value in [float(values[row])]
                ]
                tally.add_worst(key, worst)

    def _count_windows(self, planned: Planned, windows: Windows, batch: Batch, tally: Tally) -> dict[str, Floats]:
        rows: Any = slice(None) if planned.runs.all() else np.flatnonzero(planned.runs)
        size, groups = planned.before.size[rows], batch.groups[rows]
        places = (np.ascontiguousarray(each.T, np.float64) for each in (windows.corner[rows], windows.size[rows], size))
        kernels.add_windows(*places, tally.counter(("heat", windows.heat_map), HEAT_CELLS + 1, HEAT_CELLS + 1))
        tally.add_count(("windows", windows.heat_map), len(size))
        if windows.pixels is not None:
            cells = (2 * windows.pixels[rows] + 1) * HEAT_CELLS // (2 * size)
            np.add.at(tally.counter(("heat", "pixels"), HEAT_CELLS, HEAT_CELLS), tuple(cells.T), 1)
            tally.add_count(("windows", "pixels"), len(size))
        if windows.labels is None:
            return {}
        labels, which = np.unique(windows.labels[rows], return_inverse=True)
        names, ones = list(map(self._label_name, labels.tolist())), np.ones((len(which), len(FACT_COLUMNS)))
        tally.table(HIT.key, len(FACT_COLUMNS)).add(names, which, groups, self.position, ones)
        found = np.zeros(len(batch), np.bool_)
        for label, within in windows.contents:
            found |= within & (label not in (0, self.sample.ignore_label))
            some = groups[within[rows]]
            table = tally.table(CONTAINS.key, len(FACT_COLUMNS))
            table.add([self._label_name(label)], np.zeros_like(some), some, self.position, ones[: len(some)])
        return {CONTAINS.key: np.where(planned.runs, found, np.nan)} if windows.contents else {}

    def _count_detections(self, recipe: Recipe, draw: int, tally: Tally) -> None:
        boxes, kept, candidates = suppression(recipe, self.sample, draw, self.partners.dataset, self.device)
        judgement, table = judge(boxes, kept, candidates), tally.table("nms", len(NMS_COLUMNS))
        sums = _VERDICT_SUMS[_VERDICT_NAMES.searchsorted(np.concatenate([judgement.detections, judgement.objects]))]
        labels, which = np.unique(np.concatenate([kept.labels, boxes.labels]), return_inverse=True)
        names = {label: self.sample.class_name(label) for label in labels.tolist()}
        totals = sums.sum(0)
        totals[NMS_COLUMNS.index("count")] = 1
        rows = np.append(which + 1, 0)
        table.add([None, *names.values()], rows, np.full(len(rows), draw), self.position, np.vstack([sums, totals]))

        total = dict(zip(NMS_COLUMNS, map(int, totals.tolist()), strict=True))
        scored, wanted = judgement.scored, np.zeros(total["objects"], OBJECT)
        wanted["label"] = boxes.labels[~boxes.crowd]
        for found, kind in ((scored, tally.detections), (wanted, tally.objects)):
            found["draw"], found["position"] = draw, self.position
            kind.append(found)
        tally.classes |= names
        if mistakes := total["judged_and_objects"] - total["twice_hits"]:
            f1, missed = total["twice_hits"] / total["judged_and_objects"], total["removed"] + total["no_candidate"]
            text = f"{missed} missed, {total['duplicates']} duplicate, {total['false_alarms']} false"
            tally.add_worst("f1", [self._worst("f1", draw, f1, text, 1 - f1, mistakes)])

    def _worst(self, key: str, draw: int, value: float, text: str, *harm: float) -> Worst:
        return Worst(self.sample.name, draw, value, key, self.index, text, harm)

    def _label_name(self, label: int) -> str:
        name = self.sample.mask_classes.get(label, str(int(label)))
        return f"{name} (ignored)" if label == self.sample.ignore_label else name

    @cached_property
    def _label_shares(self) -> dict[int, float]:
        mask: NDArray[Any] = np.ravel(self.sample.mask)  # type: ignore[arg-type]
        # Masks are mostly long runs of one label, and sorting the runs is far quicker than sorting the pixels.
        starts = np.flatnonzero(np.append(True, mask[1:] != mask[:-1]))
        labels, which = np.unique(mask[starts], return_inverse=True)
        shares = np.bincount(which, np.diff(starts, append=mask.size)) / mask.size
        return dict(zip(labels.tolist(), shares.tolist(), strict=True))
