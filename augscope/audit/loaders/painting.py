"""Running a loader's draws again and again, with other paintings in the place of its images."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from augscope.audit.label_probes import LabelProbe
from augscope.audit.lines import SourceLine, lines_by_call
from augscope.core.progress import Progress
from augscope.core.sample import Sample
from augscope.interop.loaders.code import LoaderCode
from augscope.interop.loaders.copying import DatasetCopy
from augscope.interop.loaders.encoding import Encoder
from augscope.interop.loaders.splits import SplitLoader
from augscope.interop.pipelines import Returned
from augscope.interop.user_code import CodeError

_USUAL_PAINTINGS = 24
"""Of an audit, against which its progress is shown."""


class PlannedBatch(NamedTuple):
    """Some indices of a split, and the seed that they are made with."""

    split: str
    epoch: int
    indices: tuple[Any, ...]
    seed: int


class LoaderDraw(NamedTuple):
    """One item of a batch."""

    batch: PlannedBatch
    place: int


@dataclass(frozen=True, eq=False)
class ProbedSample:
    """The sample `index` of the dataset, with its probe, and what writes each of its image files by name."""

    index: int
    probe: LabelProbe
    encoders: Mapping[str, Encoder]

    def files(self, painted: Sample) -> dict[str, bytes]:
        """Encode a painting. Where the sample has several files, each holds some of its channels."""
        parts = np.split(painted.image, len(self.encoders), -1)
        return {name: encode(part) for (name, encode), part in zip(self.encoders.items(), parts, strict=True)}


Painter = Callable[[int, ProbedSample], tuple[Hashable, Callable[[], Sample]]]
"""Gives a sample, by its number, the name of a painting and what paints that."""


def planned_batches(loader: SplitLoader, order_of: Callable[[int], Sequence[Any]], draws: int) -> list[PlannedBatch]:
    """Plan at least one epoch, and go on until there are so many draws."""
    batches: list[PlannedBatch] = []
    for epoch in count():
        own = loader.batches(order_of(epoch))
        for indices in own:
            if epoch and sum(len(each.indices) for each in batches) >= draws:
                return batches
            batches.append(PlannedBatch(loader.name, epoch, tuple(indices), len(batches)))
        if not own:
            break
    return batches


class Repainter:
    """Paints the copy's images, has the user's code make its loaders anew, and fetches planned batches from them.

    With `forgets`, the loaders are made anew for each epoch too, as their stored labels would else drift.
    """

    def __init__(
        self, code: LoaderCode, copy: DatasetCopy, samples: Sequence[ProbedSample], progress: Progress
    ) -> None:
        self.copy = copy
        self.samples = samples
        self.forgets = False
        self.runs = 0
        self.paintings = 0
        self._code = code
        self._progress = progress
        self._files: dict[tuple[int, Hashable], dict[str, bytes]] = {}
        self._written: dict[int, Hashable] = {}

    def paint(self, painter: Painter | None) -> None:
        """Write each sample's painting; for None, its real image."""
        for number, sample in enumerate(self.samples):
            name, paint = painter(number, sample) if painter else ("real", None)
            if self._written.get(number, "real") == name:
                continue
            if paint is None:
                files = {each: (self.copy.dataset.root / each).read_bytes() for each in sample.encoders}
            else:
                files = self._files.get((number, name)) or sample.files(paint())
                self._files[number, name] = files
            for file, content in files.items():
                self.copy.write(file, content)
            self._written[number] = name
            self._report()

    def _report(self) -> None:
        self._progress(min(self.paintings, _USUAL_PAINTINGS - 1), _USUAL_PAINTINGS, "Auditing")

    def loaders(self) -> dict[str, SplitLoader]:
        """Make the loaders of the copy as it now is."""
        return self._code.splits(self.copy.renew())

    def lines(self, batches: Sequence[PlannedBatch]) -> dict[LoaderDraw, set[SourceLine]]:
        """Return the lines of the user's code that make each draw, where the items of a batch can be told apart."""
        self.paint(None)
        loaders = self.loaders()
        found: dict[LoaderDraw, set[SourceLine]] = {}
        for batch in batches:
            self._report()
            with suppress(CodeError):
                loaders[batch.split].announce_epoch(batch.epoch)
                calls = lines_by_call(partial(loaders[batch.split].fetch, batch.indices, batch.seed))
                if len(calls) - len(batch.indices) in (0, 1):  # The last may be collate_fn.
                    found |= {LoaderDraw(batch, place): calls[place] for place in range(len(batch.indices))}
        return found

    def run(self, painter: Painter | None, batches: Sequence[PlannedBatch]) -> Iterator[tuple[LoaderDraw, Returned]]:
        """Yield the items of some batches. Those that the code fails on are left out."""
        self.paint(painter)
        self.paintings += 1
        loaders, epoch = None, 0
        for batch in batches:
            items = []
            with suppress(CodeError):
                if loaders is None or (self.forgets and batch.epoch != epoch):
                    loaders, epoch = self.loaders(), batch.epoch
                loaders[batch.split].announce_epoch(batch.epoch)
                items = loaders[batch.split].fetch(batch.indices, batch.seed)
            self.runs += len(batch.indices)
            self._report()
            yield from ((LoaderDraw(batch, place), item) for place, item in enumerate(items))
