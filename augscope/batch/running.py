"""One run over a set: what is left to do, handing it out, and finishing."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope import limits
from augscope.batch.folder import Folder, Journal
from augscope.batch.listing import whole_set_files
from augscope.batch.naming import output_stems
from augscope.batch.rendering import Format, Job, render
from augscope.device import Device
from augscope.errors import AugscopeError, Failure
from augscope.formats import FileDataset
from augscope.formats.pairing.paths import RECIPE_FILE
from augscope.recipe import Recipe
from augscope.workers import run_chunks

_FEWEST_IN_CHUNK, _MOST_IN_CHUNK = 4, 16


class Applied(NamedTuple):
    """How many draws a run wrote, how many an earlier one had, and the samples that were left out."""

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
    lossless: bool = False,
    device: str = "cpu",
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Applied:
    """Write a recipe's draws of every sample to a folder, or go on where the same call was interrupted.

    Parameters
    ----------
    recipe : Recipe
    dataset : FileDataset
    out : path
        A new or empty folder.
    draws : int
        Draws per sample.
    format : "coco" or "yolo"
    lossless : bool
        Write PNG where the source is a JPEG too.
    device, workers, scheduler, progress
        As in `augscope.statistics.measure`. The output does not depend on them.
    """
    if format not in ("coco", "yolo"):
        raise AugscopeError(f"format must be coco or yolo, got {format!r}")
    if not 1 <= draws <= limits.MAX_DRAWS or draws * len(dataset) > limits.MAX_OUTPUTS:
        most = min(limits.MAX_DRAWS, limits.MAX_OUTPUTS // len(dataset))
        raise AugscopeError(f"draws must be from 1 to the limit of {most:,} for this set, got {draws:,}")
    if scheduler is None:
        Device.named(device)  # a GPU that cannot be used is reported before anything is written
    folder = Folder(Path(out).resolve())
    if dataset.is_whole_folder and folder.path.is_relative_to(dataset.root):
        raise AugscopeError(f"{out} lies inside the set, and would become part of it. Choose a folder outside.")
    run = {"recipe": recipe.to_dict(), "set": dataset.fingerprint(), "draws": draws, "format": format}
    folder.claim(run | {"encoding": "lossless" if lossless else "as the source"})
    job = Job(
        recipe, dataset, folder, draws, format, lossless, device, output_stems(dataset.names), dataset.all_classes
    )
    try:
        return _run(job, workers, scheduler, progress or (lambda *_: None))
    except OSError as error:
        reason = error.strerror or error
        raise AugscopeError(f"{out} cannot be written: {reason}. Run the same again to go on from here.") from error
    finally:
        folder.tidy()


def _run(job: Job, workers: int | None, scheduler: str | None, report: Callable[[int, int], object]) -> Applied:
    job.folder.revise(RECIPE_FILE, [job.recipe.to_json()])
    total = len(job.dataset) * job.draws
    journal = Journal(job.folder, total)
    done = _done(job, journal)
    # Written without its labels, a sample would pass for one that has no object.
    failures = [failure for failure in job.dataset.unread if failure.name in job.dataset.positions]
    wanted = ~done.reshape(-1, job.draws)
    wanted[[job.dataset.positions[failure.name] for failure in failures]] = False
    pending, size = np.flatnonzero(wanted), min(max(job.draws, _FEWEST_IN_CHUNK), _MOST_IN_CHUNK)
    chunks = _Chunks(pending, size)
    written = 0
    report(total - len(pending), total)
    with closing(run_chunks(render, job, chunks, workers=workers, scheduler=scheduler)) as results:
        for number, (records, failed) in enumerate(results, 1):
            journal.add(records)
            written += len(records)
            failures += failed
            report(min(total - len(pending) + number * size, total), total)
    for name, pieces in whole_set_files(job, journal).items():
        job.folder.revise(name, pieces)
    return Applied(written, int(done.sum()), list(dict.fromkeys(failures)))


def _done(job: Job, journal: Journal) -> NDArray[np.bool_]:
    """Tell which items an earlier run has finished, and still have their files."""
    done = np.zeros(len(job.dataset) * job.draws, np.bool_)
    for record in journal:
        index = record["item"] // job.draws
        if record["source size"] != job.source_size(index):
            name = job.dataset.names[index]
            raise AugscopeError(f"{job.folder.path} was made from another {name}. Choose another folder.")
        done[record["item"]] = all((job.folder.path / name).exists() for name in record["files"])
    return done


class _Chunks:
    """The items in runs of `size`, made as they are asked for."""

    def __init__(self, items: NDArray[np.intp], size: int) -> None:
        self._items, self._starts = items, range(0, len(items), size)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[list[int]]:
        return (self._items[start : start + self._starts.step].tolist() for start in self._starts)
