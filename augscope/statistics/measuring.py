"""Measuring recipes on a dataset, in chunks that are short enough to show progress and to be cancelled."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from augscope.core import limits
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, DataError, Failure
from augscope.core.parameters import Number
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.core.workers import run_chunks
from augscope.interop.pipelines import as_recipe
from augscope.recipe import Recipe
from augscope.recipe.partners import Partners
from augscope.statistics.counting import SampleCounter
from augscope.statistics.intervals import GROUPS
from augscope.statistics.precision import Precision
from augscope.statistics.results import Statistics
from augscope.statistics.tally import WORST_DRAWS, Tally
from augscope.steps.metrics import BLANKED

DEFAULT_DRAWS = 100

CHUNK_SECONDS = 0.1
"""About how long a chunk should take."""

_WORTH_WORKERS_SECONDS = 5
_DRAWS = Number(label="Draws", help="", low=1, high=limits.MAX_DRAWS, integer=True, drawn=False)


class Options(TypedDict, total=False):
    """The keywords of `measure`, which `sweep` and `compare` take too."""

    draws: int
    indices: Iterable[int] | None
    device: Device | str
    workers: int | None
    scheduler: str | None
    progress: Callable[[int, int], object] | None


def measure(recipe: Any, dataset: Sequence[Sample], **options: Unpack[Options]) -> Statistics:
    """Find out what a recipe does to a dataset's labels, without decoding an image.

    Parameters
    ----------
    recipe : Recipe, or a pipeline as `augscope.audit` takes one
        A pipeline is run on the images, which are decoded for it.
    dataset : sequence of Sample
    draws : int, default 100
        Draws 0 to ``draws - 1`` of each sample are counted.
    indices : iterable of int, optional
        Count only these samples. Partners still come from the whole dataset.
    device : Device, "cpu", "gpu" or "auto", default "cpu"
    workers : int or None, default 1
        Local processes. None takes all cores if the work is long enough to repay starting them.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    progress : callable, optional
        Called with (done, total) several times a second. Whatever it raises ends the run.

    Returns
    -------
    Statistics
        The same for any device, workers and cluster. A sample that cannot be read, or that does not suit the recipe,
        is listed in its `failures`; if that is every sample, a DataError is raised.
    """
    return measure_all([as_recipe(recipe)], dataset, **options)[0]


def is_random(recipe: Recipe) -> bool:
    """Tell whether two draws of a recipe can differ."""
    return recipe.is_random


@dataclass(frozen=True)
class _Job:
    recipes: Sequence[Recipe]
    dataset: Dataset
    draws: int
    share_of_worst: int
    device: Device | str

    @cached_property
    def executed(self) -> list[Recipe]:
        return [recipe.executed(labels_only=True) for recipe in self.recipes]

    @cached_property
    def leaders(self) -> list[int]:
        """For each recipe, the first that differs from it only in what it does to detections. They share one plan."""
        firsts: dict[object, int] = {}
        found = []
        for number, recipe in enumerate(self.executed):
            moving = [step for step in recipe.steps if step.changes_picture]
            key = number if len(moving) == len(recipe.steps) else recipe.but(steps=moving)
            found.append(firsts.setdefault(key, number))
        return found

    @property
    def reads(self) -> dict[str, bool]:
        """What the steps need of a sample beside its labels. Only opaque ones need its image."""
        reads = {
            "pixels" if step.is_opaque else step.reads
            for recipe in self.executed
            for step in recipe.active_steps
            if step.changes_picture
        }
        return {"image": "pixels" in reads, "mask": bool(reads & {"pixels", "mask"})}

    @cached_property
    def seconds(self) -> tuple[float, float]:
        """Guess how long an image takes before its first draw, and then for each. It only sizes the chunks."""
        fixed, each = 5e-3 if self.reads["mask"] else 2e-4, 0.0
        for at, (recipe, leader) in enumerate(zip(self.executed, self.leaders, strict=True)):
            steps = recipe.active_steps
            layers = min(math.prod(step.layer_count for step in steps), 1000)
            fixed += (3e-4 + 1e-4 * layers + 3e-3 * any(step.needs_mask for step in steps)) * (leader == at)
            each += 2e-7 + 3e-6 * (layers - 1) + 1e-3 * (recipe.visible_by == "mask")
            for number, step in enumerate(steps):
                if not step.changes_picture:
                    each += 8e-4 * len(steps) * layers * min(GROUPS / self.draws, 1)
                elif step.is_opaque or step.draw_by_draw:
                    fixed, each = fixed + 0.05 * step.is_opaque, each + (step.draw_seconds or 1e-2)
                elif BLANKED in step.metrics or (step.reads != "size" and any(s.is_random for s in steps[:number])):
                    each += 2e-4 * layers
        return fixed, each


class _Chunk(NamedTuple):
    """The samples `indices`, from `position` on. With only some of the draws, it has one sample."""

    position: int
    indices: Sequence[int]
    draws: range


@dataclass
class _Totals:
    """Tallies of the samples as they are ("before"), and of the "objects" and "detections" of numbered recipes."""

    tallies: dict[tuple[str, int], Tally] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)

    def merge(self, other: _Totals) -> None:
        self.failures += other.failures
        for key, theirs in other.tallies.items():
            if self.tallies.setdefault(key, theirs) is not theirs:
                self.tallies[key].merge(theirs)


def _count(job: _Job, chunk: _Chunk) -> _Totals:
    """Count a chunk. A sample that fails for one recipe counts for none, so that they stay comparable."""
    totals, reads = _Totals(), job.reads
    device = Device.named(job.device) if isinstance(job.device, str) else job.device
    partners, waiting = Partners(job.dataset, **reads), list(enumerate(chunk.indices, chunk.position))
    while waiting:
        tallies: dict[tuple[str, int], Tally] = defaultdict(lambda: Tally(job.share_of_worst))
        before = tallies["before", 0]
        for done, (position, index) in enumerate(waiting):
            try:
                sample = job.dataset.read(index, **reads)
                for recipe in job.recipes:
                    sample, kinds = recipe.narrowed(sample)
                    for kind in kinds:
                        before.add_count(("left out", kind), 1)
                    for caution in recipe.cautions(sample):
                        before.add_count(("caution", caution), 1)
                counter = SampleCounter(partners, index, position, sample, job.draws, device)
                for number, recipe in enumerate(job.executed):
                    if job.leaders[number] == number:
                        counter.count_objects(recipe, chunk.draws, tallies["objects", number])
                    if any(not step.changes_picture for step in recipe.active_steps):
                        counter.count_detections(recipe, chunk.draws, tallies["detections", number])
            except (AugscopeError, OSError) as error:
                # The tallies may hold a part of this sample, so those before it are counted again without it.
                if done:
                    totals.merge(_count(job, _Chunk(waiting[0][0], [each for _, each in waiting[:done]], chunk.draws)))
                totals.failures.append(Failure(job.dataset.names[index], str(error)))
                waiting = waiting[done + 1 :]
                break
            if chunk.draws.start == 0:
                counter.objects.count_as_they_are(position, before)
        else:
            totals.merge(_Totals(dict(tallies)))
            break
    return totals


def _chunks(job: _Job, indices: Sequence[int]) -> Iterator[_Chunk]:
    fixed, each = job.seconds
    draws = min(math.ceil(max(CHUNK_SECONDS, 4 * fixed) / each), job.draws)
    pictures = max(int(CHUNK_SECONDS / (fixed + each * draws)), 1) if draws == job.draws else 1
    for position in range(0, len(indices), pictures):
        for first in range(0, job.draws, draws):
            yield _Chunk(position, indices[position : position + pictures], range(first, min(first + draws, job.draws)))


def _chosen(dataset: Dataset, indices: Iterable[int] | None) -> Sequence[int]:
    everything = range(len(dataset))
    try:
        chosen = everything if indices is None else sorted({everything[index] for index in indices})
    except IndexError:
        raise AugscopeError(f"indices must lie within the dataset's {len(dataset)} samples") from None
    if not chosen:
        raise DataError("There is no sample to measure.")
    return chosen


def measure_all(
    recipes: Sequence[Recipe],
    dataset: Sequence[Sample],
    *,
    draws: int = DEFAULT_DRAWS,
    indices: Iterable[int] | None = None,
    device: Device | str = "cpu",
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> list[Statistics]:
    """Measure several recipes on the same samples and draws, reading each sample once."""
    try:
        draws = _DRAWS.check(draws)
    except ValueError as error:
        raise AugscopeError(f"draws {error}") from None
    dataset = dataset if isinstance(dataset, Dataset) else SampleList(dataset)
    chosen, random = _chosen(dataset, indices), [is_random(recipe) for recipe in recipes]
    if isinstance(device, str) and scheduler is None:
        Device.named(device)  # a GPU that cannot be used is reported once, before any worker starts
    elif isinstance(device, Device) and (workers != 1 or scheduler):
        device = device.choice
    share_of_worst = max(math.ceil(WORST_DRAWS / len(chosen)), 2)
    job = _Job(recipes, dataset, draws if any(random) else 1, share_of_worst, device)

    if any(step.draw_seconds is None for recipe in job.executed for step in recipe.steps):
        _count(job, _Chunk(0, chosen[:1], range(min(job.draws, 2))))  # lets the step time itself
    fixed, each = job.seconds
    if workers is None and len(chosen) * (fixed + each * job.draws) < _WORTH_WORKERS_SECONDS:
        workers = 1
    total = len(chosen) * job.draws
    report = progress or (lambda *_: None)
    report(0, total)
    results: Any = run_chunks(
        _count, job, _chunks(job, chosen), workers=workers, scheduler=scheduler, processes=device != "gpu"
    )
    with closing(results):
        totals = _gather(zip(_chunks(job, chosen), results, strict=True), lambda done: report(done, total))
    if not totals.tallies:
        raise DataError(f"No sample could be measured. {totals.failures[0].message}")

    found, before = [], totals.tallies["before", 0]
    for number, (recipe, varies) in enumerate(zip(recipes, random, strict=True)):
        tally, precision = totals.tallies["objects", job.leaders[number]], None
        if own := totals.tallies.pop(("detections", number), None):
            tally = own.beside(tally)
        if tally.detections:
            rows = np.concatenate(tally.detections), np.concatenate(tally.objects)
            tally.detections, tally.objects = [], []
            precision = Precision.of(*rows, min(job.draws, GROUPS), min(len(chosen), GROUPS))
            report(total, total)
        found.append(Statistics(recipe, job.draws, varies, tuple(totals.failures), tally, precision, before))
    return found


def _gather(results: Iterable[tuple[_Chunk, _Totals]], report: Callable[[int], object]) -> _Totals:
    totals, done = _Totals(), 0
    for _, parts in itertools.groupby(results, lambda result: result[0].position):
        together, split = _Totals(), False
        for chunk, part in parts:
            together.merge(part)
            split |= chunk.draws.start > 0
            done += len(chunk.indices) * len(chunk.draws)
            report(done)
        # A sample that fails in some of its draws is left out as a whole, however its draws were split.
        totals.merge(_Totals({}, together.failures[:1]) if split and together.failures else together)
    return totals
