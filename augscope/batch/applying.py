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

from augscope.batch import resuming
from augscope.batch.folder import Journal, OutputFolder
from augscope.batch.job import ApplyJob, ApplyOptions, OutputFormat
from augscope.batch.leaks import ScoredImages
from augscope.batch.listing import whole_set_files
from augscope.batch.notices import mask_notices, notices, renewal_notices
from augscope.batch.rendering import RenderWork, render
from augscope.checks.splits import are_identical
from augscope.core import limits
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, Failure
from augscope.core.findings import Finding
from augscope.core.progress import Progress, as_progress, silent
from augscope.core.workers import run_chunks
from augscope.formats import FileDataset
from augscope.formats.pairing.paths import RECIPE_FILE
from augscope.formats.writing import yolo
from augscope.recipe import Augmenter

FAULTS_FILE = ".augscope/faults.txt"
"""Lists the failures of the last run, of which a terminal shows only the first."""

_log = logging.getLogger("augscope")
_FEWEST_IN_CHUNK, _MOST_IN_CHUNK = 4, 16


class Applied(NamedTuple):
    """How many images a run wrote, how many an earlier one had, and what was left out or changed for a fault."""

    written: int
    resumed: int
    failures: list[Failure]


def apply_recipe(
    recipe: Augmenter,
    dataset: FileDataset,
    out: str | os.PathLike[str],
    *,
    draws: int = 1,
    format: OutputFormat = "coco",
    task: yolo.Task | None = None,
    split: str | None = None,
    augment: Collection[str] | None = None,
    val_share: float | None = None,
    lossless: bool = False,
    device: str = "cpu",
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Callable[..., object] | None = None,
    notify: Callable[[str], object] = _log.warning,
) -> Applied:
    """Write a recipe's draws of a dataset's training samples to a folder, or go on where the same call was interrupted.

    Parameters
    ----------
    recipe : Recipe or Pipeline
    dataset : FileDataset
    out : path
        A new or empty folder.
    draws : int
        Draws per sample.
    format : "coco", "yolo" or "folders"
        A dataset that has only classes of whole images always goes to a folder for each class.
    task : "detect", "segment", "pose", "obb" or "semantic", optional
        What YOLO's labels hold; by default, as much of the dataset's as they can.
    split : str, optional
        Write this split alone, and augment it.
    augment : collection of str, optional
        The splits to augment; by default the training split. The others are carried over unchanged.
    val_share : float, optional
        Hold this share of the training images out as val, in a dataset that has no such split.
    lossless : bool
        Write PNG where the source is a JPEG too.
    device, workers, scheduler, progress
        As in `augscope.statistics.measure`. The output does not depend on them.
    notify : callable
        Is told what is carried over, with which faults, and what the format cannot hold.
    """
    if not isinstance(dataset, FileDataset):
        raise TypeError(f"dataset must come from load_dataset, got a {type(dataset).__name__}")
    if not 1 <= draws <= limits.MAX_DRAWS or draws * len(dataset) > limits.MAX_OUTPUTS:
        most = min(limits.MAX_DRAWS, limits.MAX_OUTPUTS // len(dataset))
        raise AugscopeError(f"draws must be from 1 to the limit of {most:,} for this dataset, got {draws:,}")
    if scheduler is None:
        Device.named(device)  # A GPU that cannot be used is reported before anything is written.
    folder = OutputFolder(Path(out).resolve())
    if searched := next(filter(folder.path.is_relative_to, map(Path.resolve, dataset.folders)), None):
        raise AugscopeError(f"{out} lies inside {searched}, and would become part of the input. Choose another folder.")
    report = as_progress(progress)
    options = ApplyOptions(format, task, split, _as_splits(augment), val_share, draws, lossless)
    job = ApplyJob(recipe, dataset, options, report)
    try:
        with folder.claimed():
            is_new = folder.recorded_run() is None
            _begin(job, folder)
            for notice in (*notices(job), *renewal_notices(folder)):
                notify(notice.message)
            work = RenderWork(job, folder, _scored_images(job, report), device)
            applied = _run(work, workers, scheduler, report, notify)
            if is_new:  # What a worker found in place was written by another of this run, which was then lost.
                return Applied(applied.written + applied.resumed, 0, applied.failures)
            return applied
    except OSError as error:
        reason = error.strerror or error
        raise AugscopeError(f"{out} cannot be written: {reason}. Run the same again to go on from here.") from error


def preview_notices(
    recipe: Augmenter,
    dataset: FileDataset,
    *,
    format: OutputFormat = "coco",
    task: yolo.Task | None = None,
    split: str | None = None,
    augment: Collection[str] | None = None,
    val_share: float | None = None,
) -> list[str]:
    """Return what `apply_recipe` would say before writing, with the same arguments."""
    job = ApplyJob(recipe, dataset, ApplyOptions(format, task, split, _as_splits(augment), val_share), silent)
    return [notice.message for notice in notices(job)]


def _as_splits(augment: Collection[str] | None) -> Collection[str] | None:
    return [augment] if isinstance(augment, str) else augment


def _begin(job: ApplyJob, folder: OutputFolder) -> None:
    """Record the run in its folder, unless that holds another one."""
    run, earlier = resuming.run_of(job), folder.recorded_run()
    if earlier is not None:
        if other := resuming.differences(earlier, run):
            raise AugscopeError(
                f"{folder.path} holds the output of another run, which differs in its {' and '.join(other)}. "
                "Choose another folder."
            )
        resuming.check_sources(job, folder, Journal(folder, len(job.dataset) * job.draws))
        if earlier["layout"] < resuming.LAYOUT:
            folder.begin_renewal()
    folder.record_run(run)


def _scored_images(job: ApplyJob, progress: Progress) -> ScoredImages | None:
    indices = [*job.members.get("val", ()), *job.members.get("test", ())]
    if not (indices and job.has_pictures and any(part.is_training for part in job.parts)):
        return None
    return ScoredImages(job.dataset, indices, progress)


def _run(
    work: RenderWork, workers: int | None, scheduler: str | None, report: Progress, notify: Callable[[str], object]
) -> Applied:
    job, folder = work.job, work.folder
    wanted = np.zeros(len(job.dataset) * job.draws, np.bool_)
    for part in job.parts:
        wanted[job.items(part)] = True
    journal = Journal(folder, len(wanted))
    done = resuming.done_items(job, folder, journal)
    folder.revise(RECIPE_FILE, [job.recipe.to_json()])

    pending = np.flatnonzero(wanted & ~done)
    size = min(max(job.draws, _FEWEST_IN_CHUNK), _MOST_IN_CHUNK)
    total = int(wanted.sum())
    written, resumed = 0, int(done.sum())
    failures = [*job.screening.failures, *_unknown_mask_labels(job)]
    mask_faults: dict[Finding, None] = {}
    report(total - len(pending), total, "Writing")
    chunks = run_chunks(
        render, work, _ItemChunks(pending, size), workers=workers, scheduler=scheduler, processes=work.device != "gpu"
    )
    with closing(chunks):
        for number, chunk in enumerate(chunks, 1):
            journal.add(chunk.records)
            written += len(chunk.records) - chunk.unchanged
            resumed += chunk.unchanged
            failures += chunk.failures
            mask_faults |= dict.fromkeys(chunk.mask_faults)
            report(min(total - len(pending) + number * size, total), total, "Writing")

    listings = whole_set_files(job, journal)
    for name, pieces in listings.items():
        folder.revise(name, pieces)
    if folder.is_being_renewed:
        folder.end_renewal({RECIPE_FILE, *listings, *(name for record in journal for name in record["files"])})
    for notice in mask_notices(list(mask_faults)):
        notify(notice.message)
    failures = list(dict.fromkeys([*failures, *_class_conflicts(job, journal)]))
    lines = (f"{name}: {message}\n".removeprefix(": ") for name, message in failures)
    (folder.path / FAULTS_FILE).write_text("".join(lines), "utf-8", "backslashreplace")
    return Applied(written, resumed, failures)


def _unknown_mask_labels(job: ApplyJob) -> Iterator[Failure]:
    for label, name in job.semantic.unknown.items() if job.semantic else ():
        yield Failure(name, f"The mask label {label} has no name, unlike the rest. Training ignores its pixels.")


def _class_conflicts(job: ApplyJob, journal: Journal) -> Iterator[Failure]:
    """Name the training files that are in two classes. Their draws differ, so no check of the output could."""
    dataset = job.dataset
    first_with: dict[tuple[int, ...], int] = {}
    for record in journal if job.format == "folders" else ():
        index = record["item"] // job.draws
        if not job.is_training(index):
            continue
        other = first_with.setdefault(tuple(dict(record["sources"])[index]), index)
        if dataset.image_labels[index] != dataset.image_labels[other] and are_identical(dataset, index, other):
            yield Failure(dataset.names[index], f"It is identical to {dataset.names[other]}, which has another class.")


class _ItemChunks:
    """The items in runs of `size`, made as they are asked for."""

    def __init__(self, items: NDArray[np.intp], size: int) -> None:
        self._items = items
        self._starts = range(0, len(items), size)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[list[int]]:
        return (self._items[start : start + self._starts.step].tolist() for start in self._starts)
