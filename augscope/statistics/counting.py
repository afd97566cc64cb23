"""Turning one picture's draws into a tally."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.boxes import area
from augscope.device import Device
from augscope.geometry import begun
from augscope.recipe import Recipe
from augscope.sample import Dataset, Sample
from augscope.statistics import kernels
from augscope.statistics.batches import Plan
from augscope.statistics.draws import Draws, Windows, traced
from augscope.statistics.figures import FACT_COLUMNS, NMS_COLUMNS, OBJECT_COLUMNS, SIZES, Row
from augscope.statistics.intervals import GROUPS
from augscope.statistics.kernels import ONE, Integers
from augscope.statistics.matching import OBJECT, judge, suppression
from augscope.statistics.tally import Tally, Worst
from augscope.steps import DistortedCrop

HEAT_CELLS = 64
SHARE_BINS = 20

_DRAWS_AT_ONCE = 8192
_PAIRS_AT_ONCE = 1 << 18
_SIZE_NAMES, _SIZE_LIMITS = list(SIZES), list(SIZES.values())


def bins(recipe: Recipe, key: str) -> tuple[float, float, int] | None:
    """The range and the number of a figure's bins, if it has a histogram. Aspect ratios are binned by their log2."""
    if key == "attempts":
        most = next(step.max_attempts for step in recipe.active_steps if isinstance(step, DistortedCrop))
        most = most[1] if isinstance(most, tuple) else most
        return 0.5, most + 0.5, most
    if key == "aspect":
        return -4.0, 4.0, 129
    return (0.0, 1.0, SHARE_BINS) if key in ("visible", "area", "foreground", "blanked", "weight") else None


@lru_cache(maxsize=64)
def _group_edges(total: int, first: int, count: int) -> Integers:
    """Where each group of draws starts among the `count` from `first` on, of `total` in all."""
    return (np.minimum(np.arange(GROUPS + 1) * total // min(total, GROUPS), total) - first).clip(0, count)


@dataclass(eq=False)
class Picture:
    """One sample, read once for all recipes. It stands at `index` in the set, and at `position` among those counted."""

    dataset: Dataset
    index: int
    position: int
    sample: Sample
    total_draws: int
    device: Device

    def __post_init__(self) -> None:
        self.tracked = begun(self.sample)
        boxes = self.tracked.boxes
        self.objects = np.flatnonzero(boxes.is_object)
        rows: dict[Row, int] = {("objects", ""): 0}
        strata = [
            (
                0,
                rows.setdefault(("size", _SIZE_NAMES[bisect_right(_SIZE_LIMITS, pixels)]), len(rows)),
                rows.setdefault(("class", self.sample.class_name(label)), len(rows)),
            )
            for pixels, label in zip(
                area(boxes.whole)[self.objects].tolist(), boxes.labels[self.objects].tolist(), strict=True
            )
        ]
        self.object_rows, self.strata = list(rows), np.array(strata, np.int64)

    def count(self, recipe: Recipe, plan: Plan | None, draws: range, tally: Tally) -> None:
        """Add some draws of a recipe to an empty tally."""
        at_once = min(_DRAWS_AT_ONCE, _PAIRS_AT_ONCE // (len(self.objects) + 1) + 1)
        for first in draws[::at_once]:
            batch = Draws(first, min(at_once, draws.stop - first))
            if plan is None:
                traced(recipe, self.sample, self.objects, batch, self.dataset, self.device)
            else:
                plan.fill(self.tracked, self.objects, batch, self.device)
            edges = _group_edges(self.total_draws, first, batch.count)
            if len(self.objects):
                self._count_objects(batch, edges, recipe.min_visible, tally)
            self._count_facts(recipe, batch, edges, tally)
            for windows in batch.windows:
                self._count_windows(windows, edges, tally)
        ops = {step.op for step in recipe.active_steps}
        if "nms" in ops:
            for draw in range(draws.start, min(draws.stop, GROUPS)):
                self._count_detections(recipe, draw, tally)
        if draws.start == 0:
            tally.add_count("samples", 1)
            for row in [*(self.object_rows if len(self.objects) else []), ("nms", "")]:
                tally.add_count(("pictures", row), 1)
            if "foreground_crop" in ops and self.sample.mask is not None:
                for label, share in self._label_shares.items():
                    tally.add_count(("pixels", self._label_name(label)), round(share * ONE))

    def _count_objects(self, batch: Draws, edges: Integers, least: float, tally: Tally) -> None:
        sums = np.zeros((len(self.object_rows), GROUPS, len(OBJECT_COLUMNS)), np.int64)
        histogram = tally.counter(("histogram", "visible"), SHARE_BINS)
        harm, batch.facts["empty"] = kernels.count_objects(batch.shares, self.strata, edges, least, sums, histogram)
        tally.add_sums(self.object_rows, sums, self.position)
        worst, objects = [], len(self.objects)
        # Rounded, so that draws which differ by rounding alone rank by their numbers.
        for row in kernels.highest(harm.round(9), tally.share_of_worst).tolist():
            lost, gone = divmod(round(float(harm[row]), 9), 1)
            text = f"{lost:.0f} of {objects} lost" if lost else f"{1 - 2 * gone:.0%} visible"
            worst.append(self._worst("lost", batch.first + row, lost / objects, text, lost / objects, lost, gone))
        tally.add_worst("lost", worst)

    def _count_facts(self, recipe: Recipe, batch: Draws, edges: Integers, tally: Tally) -> None:
        sums = np.zeros((len(batch.facts), GROUPS, len(FACT_COLUMNS)), np.int64)
        for (key, values), own in zip(batch.facts.items(), sums, strict=True):
            kernels.sum_by_group(values, edges, own)
            if layout := bins(recipe, key):
                histogram = tally.counter(("histogram", key), layout[2])
                kernels.add_to_histogram(np.log2(values) if key == "aspect" else values, *layout[:2], histogram)
        tally.add_sums([(key, "") for key in batch.facts], sums, self.position)
        if "foreground" in batch.facts and self.sample.mask is not None:
            shares = batch.facts["foreground"]
            worst = [
                self._worst("foreground", batch.first + row, share, f"{share:.1%} foreground", 1 - share)
                for row in kernels.highest(1 - shares, tally.share_of_worst).tolist()
                for share in [float(shares[row])]
            ]
            tally.add_worst("foreground", worst)

    def _count_windows(self, windows: Windows, edges: Integers, tally: Tally) -> None:
        corners = tally.counter(("heat", windows.op), HEAT_CELLS + 1, HEAT_CELLS + 1)
        kernels.add_windows(windows.places, *windows.size, corners)
        if windows.pixels is not None:
            cells = (2 * windows.pixels + 1) * HEAT_CELLS // (2 * np.array(windows.size))
            np.add.at(tally.counter(("heat", "pixels"), HEAT_CELLS, HEAT_CELLS), tuple(cells.T), 1)
        if windows.labels is not None:
            labels, which = np.unique(windows.labels, return_inverse=True)
            groups = np.repeat(np.arange(GROUPS), np.diff(edges))[windows.draws]
            sums = np.bincount(which * GROUPS + groups, minlength=len(labels) * GROUPS).reshape(-1, GROUPS, 1) * ONE
            tally.add_sums([("label", self._label_name(label)) for label in labels.tolist()], sums, self.position)

    def _count_detections(self, recipe: Recipe, draw: int, tally: Tally) -> None:
        boxes, kept, candidates = suppression(recipe, self.sample, draw, self.dataset, self.device)
        judgement = judge(boxes, kept, candidates)
        hits, duplicates, false_alarms, removed, unseen = map(
            judgement.count, ("hit", "duplicate", "false_alarm", "removed", "no_candidate")
        )
        judged, objects = hits + duplicates + false_alarms, hits + removed + unseen
        sums = np.zeros((1, GROUPS, len(NMS_COLUMNS)), np.int64)
        sums[0, draw] = (
            *(1, len(kept), judged, hits, duplicates, false_alarms),
            *(objects, removed, unseen, 2 * hits, judged + objects),
        )
        tally.add_sums([("nms", "")], sums * ONE, self.position)

        scored, wanted = judgement.scored, np.zeros(objects, OBJECT)
        wanted["label"] = boxes.labels[~boxes.crowd]
        for rows, kind in ((scored, tally.detections), (wanted, tally.objects)):
            rows["draw"], rows["position"] = draw, self.position
            kind.append(rows)
        tally.classes |= {label: self.sample.class_name(label) for label in self.sample.boxes.labels.tolist()}
        if mistakes := judged + objects - 2 * hits:
            f1 = 2 * hits / (judged + objects)
            text = f"{removed + unseen} missed, {duplicates} duplicate, {false_alarms} false"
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
