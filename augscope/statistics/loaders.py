"""Measuring what a user's loader gives. Nothing tells what it did, so only its results are counted."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from augscope.core.errors import AugscopeError, DataError
from augscope.core.progress import Progress
from augscope.core.sample import Dataset, Sample
from augscope.formats import FileDataset
from augscope.interop.loaders import loader_samples
from augscope.statistics.counting.loaded import observe_files, observe_results, tallies_of
from augscope.statistics.counting.running import Sampling
from augscope.statistics.measuring import RecipeMeasurements, checked_draws, chosen_samples
from augscope.statistics.metrics import MASK_SHARES, PIXEL_VALUES, SEEN, TARGETS

MOST_RESULTS = 2000

_USUAL_RESULTS = 500
"""A small dataset is run for as many epochs as give this many results."""

_MOST_EPOCHS = 20
_MOST_FILES = 10_000


def measure_loader(
    loader: Any,
    dataset: Sequence[Sample],
    *,
    split: str | None,
    returns: str | None,
    epochs: int | None,
    indices: Iterable[int] | None,
    progress: Progress,
) -> RecipeMeasurements:
    """Run one split of a loader, by default that for training, and count its results beside that split's files."""
    if indices is not None:
        raise AugscopeError("A loader chooses its own samples, so it takes no indices. It takes a split.")
    dataset, _ = chosen_samples(dataset, None)
    files = Sampling(dataset, _indices_of(dataset, split or "train"), 1)
    epochs = checked_draws(epochs) or min(math.ceil(_USUAL_RESULTS / files.total), _MOST_EPOCHS)
    expected = min(files.total * epochs, MOST_RESULTS)

    def report(done: int, total: int, what: str) -> None:
        progress(done, total or max(expected, done + 1), what)

    before, failures = observe_files(files.at_most(_MOST_FILES), progress)
    if not before:
        raise DataError(f"No sample could be measured. {failures[0].message}")
    root = dataset if isinstance(dataset, FileDataset) else None
    given = loader_samples(
        loader, root, split=split, returns=returns, most=MOST_RESULTS, epochs=epochs, progress=report
    )
    ignored = (each.labels.ignore_label for each in before if each.mask_shares is not None)
    results = observe_results(given, expected, next(ignored, None))
    tallies, findings = tallies_of(results, before)
    return RecipeMeasurements(
        samples=len(results),
        draws=1,
        random=True,
        applicable=[*SEEN, *TARGETS, *PIXEL_VALUES, *MASK_SHARES],
        recipe=None,
        sampling=files,
        _tallies=tallies,
        _failures=failures,
        _findings=findings,
    )


def _indices_of(dataset: Dataset, split: str) -> Sequence[int]:
    """The loader may carve its splits from a dataset that has none."""
    return [index for index, own in enumerate(dataset.splits) if own == split] or range(len(dataset))
