"""What some draws of a recipe did to one picture, and finding that out draw by draw."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.device import Device
from augscope.recipe import Recipe
from augscope.sample import Dataset, Sample
from augscope.steps import Choices, DistortedCrop, ForegroundCrop, Step
from augscope.steps.base import groups
from augscope.steps.foreground_crop import is_foreground

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Windows:
    """Crops or patches of a picture of `size`: y, x, height and width by draws, and any pixels that they are around."""

    op: str
    size: tuple[int, int]
    draws: NDArray[np.intp] | slice
    places: Floats
    pixels: NDArray[np.int64] | None = None
    labels: NDArray[Any] | None = None


@dataclass(eq=False)
class Draws:
    """`count` draws from `first` on.

    `shares` has the visible shares, objects by draws. A fact has a value for each draw, NaN where its step did not run.
    Facts and windows describe the first step of each kind.
    """

    first: int
    count: int
    shares: Floats = field(init=False)
    facts: dict[str, Floats] = field(default_factory=dict)
    windows: list[Windows] = field(default_factory=list)

    def note(self, name: str, rows: Any, values: Any) -> None:
        """Record a fact for some of the draws."""
        if name not in self.facts:
            self.facts[name] = np.full(self.count, np.nan)
        self.facts[name][rows] = values

    def note_crops(self, step: Step, sample: Sample, choices: Choices, rows: Any) -> Floats:
        """Record what a crop or a foreground crop chose in the draws `rows`, and return its windows."""
        begin, pixels, labels = choices["begin"], None, None
        places = np.empty((4, len(begin)))
        places[:2] = begin[:, -2:].T
        if isinstance(step, ForegroundCrop):
            places[2], places[3] = step.extents(sample)[-2:]
            pixels, labels = choices["position"][:, -2:], None if sample.mask is None else choices["label"]
            shares = foreground_shares(step, sample, choices)
            self.note("hit", rows, choices["hit"])
            self.note("foreground", rows, shares)
            self.note("background", rows, shares == 0)
        else:
            places[2:] = choices["size"].T
            self.note("area", rows, places[2] * places[3] / math.prod(sample.size))
            self.note("aspect", rows, places[3] / places[2])
            self.note("attempts", rows, choices["attempts"])
        self.windows.append(Windows(step.op, sample.size, rows, places, pixels, labels))
        return places


def foreground_shares(step: ForegroundCrop, sample: Sample, choices: Choices) -> Floats:
    """Return the share of each patch that is foreground. Padding never is."""
    mask, begin, extents = sample.mask, choices["begin"], step.extents(sample)
    counts = np.zeros(len(begin))
    if mask is None:
        return counts
    starts, stops = begin.clip(0, mask.shape), (begin + extents).clip(0, mask.shape)
    by_value = step.value is not None
    for rule, group in groups(choices["value" if by_value else "threshold"], len(begin)):
        rows = np.arange(len(begin))[group]
        options = (None, rule, None) if by_value else (rule, None, sample.ignore_label)
        # A table of running sums costs about as much as reading the mask 30 times, and a patch 20,000 pixels extra.
        if len(rows) * (math.prod(extents) + 20_000) > 30 * mask.size:
            counts[rows] = _box_sums(is_foreground(mask, *options), starts[rows], stops[rows])
            continue
        for row in rows:
            counts[row] = np.count_nonzero(is_foreground(mask[tuple(map(slice, starts[row], stops[row]))], *options))
    return counts / math.prod(extents)


def _box_sums(flags: NDArray[np.bool_], starts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.int64]:
    table = np.zeros([extent + 1 for extent in flags.shape], np.int32)
    table[(slice(1, None),) * flags.ndim] = flags
    for axis in range(flags.ndim):
        np.cumsum(table, axis, out=table)
    sums = np.zeros(len(starts), np.int64)
    for low in itertools.product((False, True), repeat=flags.ndim):
        sums += (-1) ** sum(low) * table[tuple(np.where(low, starts, stops).T)]
    return sums


def traced(
    recipe: Recipe, sample: Sample, objects: NDArray[np.intp], draws: Draws, dataset: Dataset, device: Device
) -> None:
    """Fill `draws` by running the recipe on the sample's geometry, one draw at a time."""
    draws.shares = np.empty((len(objects), draws.count))
    firsts = {step.op: index for index, step in reversed(list(enumerate(recipe.steps))) if step.enabled}
    mixes = any(step.partner_count or step.op == "paste" for step in recipe.active_steps)
    for row in range(draws.count):
        trace = recipe.trace(sample, draw=draws.first + row, dataset=dataset, device=device)
        draws.shares[:, row] = trace.shares[objects]
        draws.note("fallback", row, trace.fell_back)
        if mixes:
            draws.note("weight", row, trace.tracked.weights[sample.name])
        for stage in (trace.stages[index] for index in firsts.values()):
            if stage.choice is not None and isinstance(stage.step, DistortedCrop | ForegroundCrop):
                choices = {name: value if value is None else np.array([value]) for name, value in stage.choice.items()}
                draws.note_crops(stage.step, stage.outcome.sources[0], choices, np.array([row]))
            elif "blanked" in stage.outcome.facts:
                draws.note("blanked", row, stage.outcome.facts["blanked"])
