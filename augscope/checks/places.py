"""Says where in its label file the cause of a finding is written, so that it can be mended."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augscope.core.findings import Finding, some
from augscope.formats import BoxTable, FileDataset


def located(
    dataset: FileDataset, index: int, finding: Finding, rows: Sequence[int] | None = None, **which: bool
) -> Finding:
    """Add the places of a sample's `rows`, which by default are the finding's. `which` is for `FileDataset.places`."""
    places = dataset.places(index, finding.rows if rows is None else rows, **which)
    if not places:
        return finding
    where = "; ".join(f"{file}, {place}" for file, place in places.items())
    return replace(finding, message=f"{finding.message} See {where}.", file=next(iter(places)))


def first_located(dataset: FileDataset, finding: Finding, row: int, *, detections: bool = False) -> Finding:
    """Add to a finding about many rows the place of one, which is counted through the whole dataset."""
    rows = dataset.rows(detections=detections)
    index = int(rows.table.sample[row])
    ((file, place),) = dataset.places(index, [row - rows.starts[index]], detections=detections).items()
    return replace(finding, message=f"{finding.message} The first is in {file}, {place}.", file=file)


def by_sample(table: BoxTable, chosen: Any) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """Yield each sample with chosen rows: its index, where it starts in the table, and those rows within it."""
    rows = np.flatnonzero(chosen)
    samples, firsts = np.unique(table.sample[rows], return_index=True)
    starts = np.searchsorted(table.sample, samples).tolist()
    for index, start, group in zip(samples.tolist(), starts, np.split(rows, firsts[1:]), strict=False):
        yield index, start, tuple((group - start).tolist())


def rows_text(rows: tuple[int, ...], noun: str = "box") -> str:
    """Write ``box 3`` or ``boxes 3, 4``. Rows count from 0, and people from 1."""
    if len(rows) > 1:
        noun += "es" if noun.endswith("x") else "s"
    return f"{noun} {some([row + 1 for row in rows], 5)}"
