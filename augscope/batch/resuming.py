"""Whether a folder holds the very run that is asked for, and what of it is done."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.batch.folder import Journal, OutputFolder, Record
from augscope.batch.job import ApplyJob
from augscope.batch.sources import Sources
from augscope.core.errors import AugscopeError

LAYOUT = 3
"""Rises when the output of the same run changes. A folder of a lower one is written again in today's form."""

# What a recipe has today, and had not under a lower layout, though the user's file is the same.
_NEW_DEFAULTS = {"box_from": "shape", "visible_by": "mask", "fill": None}
_NEW_STEP = "yolo_cutmix"


def run_of(job: ApplyJob) -> dict[str, Any]:
    """Describe a run by all that its output depends on."""
    return {
        "layout": LAYOUT,
        "recipe": job.recipe.to_dict(),
        "set": job.dataset.fingerprint(),
        "splits": {part.folder: [len(part.indices), part.augmented] for part in job.parts},
        "draws": job.draws,
        "format": f"yolo {job.task}" if job.format == "yolo" else job.format,
        "encoding": "lossless" if job.options.lossless else "as the source",
    }


def differences(earlier: Mapping[str, Any], run: Mapping[str, Any]) -> list[str]:
    """Name what keeps a run from going on where an earlier one ended."""
    names = [name for name, value in run.items() if earlier.get(name) != value]
    if earlier.get("layout", LAYOUT) >= LAYOUT:
        return names
    # Every file is made again, so neither the labels nor the defaults need be what they were.
    excused = {"layout", "set"}
    if _agrees(earlier["recipe"], run["recipe"]):
        excused.add("recipe")
    if earlier["format"].split()[0] == run["format"].split()[0] or run["format"] == "folders":
        excused.add("format")
    return [name for name in names if name not in excused]


def _agrees(recorded: Any, given: Any) -> bool:
    """Compare two recipes by the fields that the earlier one has."""
    if isinstance(recorded, dict) and isinstance(given, dict):
        compared = (key for key in recorded if key not in _NEW_DEFAULTS or given.get(key) != _NEW_DEFAULTS[key])
        return all(_agrees(recorded[key], given.get(key)) for key in compared)
    if isinstance(recorded, list) and isinstance(given, list):
        given = [each for each in given if not (isinstance(each, dict) and each.get("op") == _NEW_STEP)]
        return len(recorded) == len(given) and all(map(_agrees, recorded, given))
    return bool(recorded == given)


def check_sources(job: ApplyJob, folder: OutputFolder, records: Iterable[Record]) -> None:
    """Refuse to go on if an image or a mask has changed since it was used."""
    sources = Sources(job)
    for record in records:
        for index, checksums in record["sources"]:
            for file, then, now in zip(sources.files(index), checksums, sources.checksums(index), strict=False):
                if then != now:
                    raise AugscopeError(f"{folder.path} was made from another {file.name}. Choose another folder.")


def done_items(job: ApplyJob, folder: OutputFolder, journal: Journal) -> NDArray[np.bool_]:
    """Tell which items are finished and still have their files. A crash can leave a file with no bytes."""
    done = np.zeros(len(job.dataset) * job.draws, np.bool_)
    for record in journal:
        sizes = {name: folder.size(name) for name in record["files"]}
        done[record["item"]] = all(size or (size == 0 and name in record["empty"]) for name, size in sizes.items())
    return done
