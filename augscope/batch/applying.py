"""One run over a dataset: what is left to do, handing it out, and finishing."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.batch.folder import Folder, Journal
from augscope.batch.job import Format, Job
from augscope.batch.listing import whole_set_files
from augscope.batch.notices import notices
from augscope.batch.rendering import render
from augscope.batch.sources import Sources
from augscope.core import limits
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, Failure
from augscope.core.workers import run_chunks
from augscope.formats import FileDataset
from augscope.formats.pairing.paths import RECIPE_FILE
from augscope.formats.writing import yolo
from augscope.recipe import Recipe

_log = logging.getLogger("augscope")
_FEWEST_IN_CHUNK, _MOST_IN_CHUNK = 4, 16
_LAYOUT = 2
"""Rises when the output of the same run changes, so that none is resumed in another form than it began in."""


class Applied(NamedTuple):
    """How many draws a run wrote or carried over, how many an earlier one had, and the samples that were left out."""

    written: int
    resumed: int
    failures: list[Failure]


def apply_recipe(
    recipe: Recipe,
    dataset: FileDataset,
    out: str | os.PathLike[str],
    *,
    draws: int = 1,
    format: Format = "coco",
    task: yolo.Task | None = None,
    split: str | None = None,
    augment: Collection[str] | None = None,
    lossless: bool = False,
    device: str = "cpu",
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], object] | None = None,
    notify: Callable[[str], object] = _log.warning,
) -> Applied:
    """Write a recipe's draws of a dataset's training samples to a folder, or go on where the same call was interrupted.

    Parameters
    ----------
    recipe : Recipe
    dataset : FileDataset
    out : path
        A new or empty folder.
    draws : int
        Draws per sample.
    format : "coco" or "yolo"
    task : "detect", "segment", "pose" or "obb", optional
        What YOLO's rows hold; by default, as much of the labels as they can.
    split : str, optional
        Write this split alone, and augment it.
    augment : collection of str, optional
        The splits to augment; by default the training split. The others are carried over unchanged.
    lossless : bool
        Write PNG where the source is a JPEG too.
    device, workers, scheduler, progress
        As in `augscope.statistics.measure`. The output does not depend on them.
    notify : callable
        Is told, before anything is written, what is carried over and what the format cannot hold.
    """
    if not 1 <= draws <= limits.MAX_DRAWS or draws * len(dataset) > limits.MAX_OUTPUTS:
        most = min(limits.MAX_DRAWS, limits.MAX_OUTPUTS // len(dataset))
        raise AugscopeError(f"draws must be from 1 to the limit of {most:,} for this dataset, got {draws:,}")
    if scheduler is None:
        Device.named(device)  # a GPU that cannot be used is reported before anything is written
    folder = Folder(Path(out).resolve())
    if searched := next(filter(folder.path.is_relative_to, map(Path.resolve, dataset.folders)), None):
        raise AugscopeError(f"{out} lies inside {searched}, and would become part of the input. Choose another folder.")
    job = Job.of(recipe, dataset, format, task, split, augment, draws=draws, lossless=lossless, device=device)
    run = {
        "layout": _LAYOUT,
        "recipe": recipe.to_dict(),
        "set": dataset.fingerprint(),
        "splits": {part.folder: [len(part.indices), part.augmented] for part in job.parts},
        "draws": draws,
        "format": f"yolo {job.task}" if format == "yolo" else format,
        "encoding": "lossless" if lossless else "as the source",
    }
    try:
        with folder.claimed(run):
            for notice in notices(job):
                notify(notice)
            return _run(job, folder, workers, scheduler, progress or (lambda *_: None))
    except OSError as error:
        reason = error.strerror or error
        raise AugscopeError(f"{out} cannot be written: {reason}. Run the same again to go on from here.") from error


def preview_notices(
    recipe: Recipe,
    dataset: FileDataset,
    *,
    format: Format = "coco",
    task: yolo.Task | None = None,
    split: str | None = None,
    augment: Collection[str] | None = None,
) -> list[str]:
    """Return what `apply_recipe` would say before writing, with the same arguments."""
    return list(notices(Job.of(recipe, dataset, format, task, split, augment)))


def _run(
    job: Job, folder: Folder, workers: int | None, scheduler: str | None, report: Callable[[int, int], object]
) -> Applied:
    wanted = np.zeros((len(job.dataset), job.draws), np.bool_)
    for part in job.parts:
        wanted[list(part.indices), : job.draws if part.augmented else 1] = True
    journal = Journal(folder, wanted.size)
    done, total = _done(job, folder, journal), int(wanted.sum())
    folder.revise(RECIPE_FILE, [job.recipe.to_json()])
    pending, size = np.flatnonzero(wanted.ravel() & ~done), min(max(job.draws, _FEWEST_IN_CHUNK), _MOST_IN_CHUNK)
    written, failures = 0, []
    report(total - len(pending), total)
    results = run_chunks(
        render,
        (job, folder),
        _Chunks(pending, size),
        workers=workers,
        scheduler=scheduler,
        processes=job.device != "gpu",
    )
    with closing(results):
        for number, (records, failed) in enumerate(results, 1):
            journal.add(records)
            written += len(records)
            failures += failed
            report(min(total - len(pending) + number * size, total), total)
    for name, pieces in whole_set_files(job, journal).items():
        folder.revise(name, pieces)
    return Applied(written, int(done.sum()), list(dict.fromkeys(failures)))


def _done(job: Job, folder: Folder, journal: Journal) -> NDArray[np.bool_]:
    """Tell which items an earlier run has finished and still have their files, or refuse if their sources changed."""
    done, sources = np.zeros(len(job.dataset) * job.draws, np.bool_), Sources(job.dataset, job.unread)
    for record in journal:
        for index, checksums in record["sources"]:
            for file, then, now in zip(sources.files(index), checksums, sources.checksums(index), strict=False):
                if then != now:
                    raise AugscopeError(f"{folder.path} was made from another {file.name}. Choose another folder.")
        done[record["item"]] = all((folder.path / name).exists() for name in record["files"])
    return done


class _Chunks:
    """The items in runs of `size`, made as they are asked for."""

    def __init__(self, items: NDArray[np.intp], size: int) -> None:
        self._items, self._starts = items, range(0, len(items), size)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[list[int]]:
        return (self._items[start : start + self._starts.step].tolist() for start in self._starts)
