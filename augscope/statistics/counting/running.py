"""Counting over a dataset, in chunks that are short enough to show progress and to be cancelled."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

from augscope.core.device import Device
from augscope.core.errors import AugscopeError, Failure
from augscope.core.progress import Progress
from augscope.core.sample import Dataset, Sample
from augscope.core.workers import run_chunks
from augscope.recipe import Augmenter
from augscope.statistics.counting.tally import Tally
from augscope.statistics.counting.worst import WORST_DRAWS
from augscope.statistics.pixels import spread

CHUNK_SECONDS = 0.1
"""About how long a chunk should take."""

_WORTH_WORKERS_SECONDS = 5

TallyKey = tuple[str, int]
"""What a tally counts, and the number of its recipe."""

BEFORE: TallyKey = ("before", 0)
"""The tally of the samples as they are."""


@dataclass(frozen=True)
class Sampling:
    """Which draws of which samples are counted, and where. The fields are as `measure` takes them."""

    dataset: Dataset
    indices: Sequence[int]
    draws: int
    device: Device | str = "cpu"
    workers: int | None = 1
    scheduler: str | None = None

    @property
    def total(self) -> int:
        """The number of draws of all samples together."""
        return len(self.indices) * self.draws

    def at_most(self, total: int) -> Sampling:
        """Return a part with no more than `total` draws, on as many samples as possible, spread evenly."""
        indices = [self.indices[at] for at in spread(len(self.indices), total)]
        return replace(self, indices=indices, draws=min(self.draws, total // len(indices)))


@dataclass(frozen=True)
class SampleDraws:
    """Some draws of the sample that stands at `index` in the dataset, and at `position` among those counted."""

    sample: Sample
    index: int
    position: int
    draws: range


SampleCounter = Callable[[SampleDraws, dict[TallyKey, Tally]], None]
"""Adds some draws to tallies, which are made as it asks for them."""


class ChunkCost(NamedTuple):
    """A guess of the seconds that a sample takes before its first draw, and then for each. It only sizes chunks."""

    fixed: float
    each: float


@dataclass(frozen=True)
class CountingJob(ABC):
    """One way to count what several recipes do, on the same draws.

    Attributes
    ----------
    what : str
        What its progress is called.
    tolerated : tuple of types
        The errors that cost only their own sample.
    """

    recipes: Sequence[Augmenter]
    sampling: Sampling

    what: ClassVar[str]
    tolerated: ClassVar[tuple[type[Exception], ...]] = (AugscopeError, OSError)

    @abstractmethod
    def read(self, index: int) -> Sample:
        """Read as much of a sample as it needs."""

    @abstractmethod
    def cost(self) -> ChunkCost:
        """Guess how long the work takes."""

    @abstractmethod
    def counter(self, device: Device) -> SampleCounter:
        """Return what counts the samples of one chunk."""

    def draws_of(self, key: TallyKey) -> int:
        """How many draws of each sample a tally holds."""
        return 1 if key == BEFORE else self.sampling.draws


@dataclass
class Totals:
    """The tallies of a job, and the samples that count in none of them."""

    tallies: dict[TallyKey, Tally] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)

    def merge(self, other: Totals) -> None:
        """Take over another's totals."""
        self.failures += other.failures
        for key, theirs in other.tallies.items():
            if key in self.tallies:
                self.tallies[key].merge(theirs)
            else:
                self.tallies[key] = theirs

    def of(self, *keys: TallyKey) -> list[Tally]:
        """Return those of some tallies that there are."""
        return [self.tallies[key] for key in keys if key in self.tallies]


class _DrawChunk(NamedTuple):
    """The samples `indices`, from `position` on. With only some of the draws, it has one sample."""

    position: int
    indices: Sequence[int]
    draws: range


def run(job: CountingJob, progress: Progress) -> Totals:
    """Do a job. A sample that fails for one recipe counts for none, so that they stay comparable."""
    sampling = job.sampling
    progress(0, sampling.total, job.what)
    cost = job.cost()
    workers = sampling.workers
    if workers is None and len(sampling.indices) * (cost.fixed + cost.each * sampling.draws) < _WORTH_WORKERS_SECONDS:
        workers = 1
    chunks = partial(_chunks, sampling, cost)
    results: Any = run_chunks(
        _count, job, chunks(), workers=workers, scheduler=sampling.scheduler, processes=sampling.device != "gpu"
    )
    with closing(results):
        totals = _gather(zip(chunks(), results, strict=True), lambda done: progress(done, sampling.total, job.what))
    for key, tally in totals.tallies.items():
        ranks_detections = bool(tally.matches)
        tally.close(len(sampling.indices), job.draws_of(key))
        if ranks_detections:
            progress(sampling.total, sampling.total, job.what)
    return totals


def _chunks(sampling: Sampling, cost: ChunkCost) -> Iterator[_DrawChunk]:
    draws = min(math.ceil(max(CHUNK_SECONDS, 4 * cost.fixed) / cost.each), sampling.draws)
    pictures = 1
    if draws == sampling.draws:
        pictures = max(int(CHUNK_SECONDS / (cost.fixed + cost.each * draws)), 1)
    for position in range(0, len(sampling.indices), pictures):
        indices = sampling.indices[position : position + pictures]
        for first in range(0, sampling.draws, draws):
            yield _DrawChunk(position, indices, range(first, min(first + draws, sampling.draws)))


def _count(job: CountingJob, chunk: _DrawChunk) -> Totals:
    device = job.sampling.device
    count = job.counter(Device.named(device) if isinstance(device, str) else device)
    share_of_worst = max(math.ceil(WORST_DRAWS / len(job.sampling.indices)), 2)
    totals = Totals()
    waiting = list(enumerate(chunk.indices, chunk.position))
    while waiting:
        tallies: dict[TallyKey, Tally] = defaultdict(lambda: Tally(share_of_worst))
        for done, (position, index) in enumerate(waiting):
            try:
                count(SampleDraws(job.read(index), index, position, chunk.draws), tallies)
            except job.tolerated as error:
                # The tallies may hold a part of this sample, so those before it are counted again without it.
                earlier = [each for _, each in waiting[:done]]
                totals.merge(_count(job, _DrawChunk(waiting[0][0], earlier, chunk.draws)))
                totals.failures.append(Failure(job.sampling.dataset.names[index], str(error)))
                waiting = waiting[done + 1 :]
                break
        else:
            totals.merge(Totals(dict(tallies)))
            break
    return totals


def _gather(results: Iterable[tuple[_DrawChunk, Totals]], report: Callable[[int], object]) -> Totals:
    totals = Totals()
    done = 0
    for _, parts in itertools.groupby(results, lambda result: result[0].position):
        together = Totals()
        is_split = False
        for chunk, part in parts:
            together.merge(part)
            is_split |= chunk.draws.start > 0
            done += len(chunk.indices) * len(chunk.draws)
            report(done)
        if is_split and together.failures:
            # A sample that fails in some of its draws is left out as a whole, however its draws were split.
            together = Totals({}, together.failures[:1])
        totals.merge(together)
    return totals
