"""Opens a dataset: a path on disk, or files that have arrived one after another. Both are a tree for one loader."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from augscope.core.errors import DataError
from augscope.core.findings import Finding, some
from augscope.core.progress import Progress, as_progress, silent
from augscope.formats.caching import cached
from augscope.formats.dataset import FileDataset
from augscope.formats.indexing import index_tree
from augscope.formats.labels.label_sheet import BOX_FORMATS, BoxFormat
from augscope.formats.masking import IgnoreLabel
from augscope.formats.pairing.tables import TableOptions, TableQuestion
from augscope.formats.storage.arrivals import tree_of_arrivals
from augscope.formats.storage.listing import StrPath, tree_of_path
from augscope.formats.storage.tree import DataInput, FileTree, Role

Paths = StrPath | Sequence[StrPath] | None

_REASONS_GIVEN = 3


def load_dataset(
    path: StrPath,
    *,
    labels: Paths = None,
    masks: Paths = None,
    detections: Paths = None,
    box_format: BoxFormat | None = None,
    normalized: bool | None = None,
    ignore_label: IgnoreLabel = "auto",
    progress: Progress | None = None,
) -> FileDataset:
    """Open images with their masks, boxes and detections, as a lazy sequence of samples.

    Parameters
    ----------
    path : path
        A folder, a zip or one file.
    labels, masks, detections : path or list of paths, optional
        A file, folder or zip to use instead of what is found in `path`. What several say of one image adds up, and
        ``detections.sources`` tells which of them each detection came from.
    box_format : {"xyxy", "xywh", "cxcywh"}, optional
        What the four numbers of a box mean in a CSV or .npz file.
    normalized : bool, optional
        Whether they run from 0 to 1.
    ignore_label : "auto", int or None
        The mask label that is neither foreground nor background. "auto" takes 255 where the values suggest it.
    progress : callable, optional
        Called as ``progress(done, total, what)``; `total` is 0 while it is unknown.

    Returns
    -------
    FileDataset
        A file that cannot be read is among its `findings`, and the rest still opens.

    Raises
    ------
    AmbiguousTable
        If a table's boxes can be read in several ways, and `box_format` is not given.
    DataError
        If nothing can be opened, or a file that was named cannot be read.
    """
    if box_format not in (None, *BOX_FORMATS):
        raise ValueError(f"box_format must be one of {', '.join(BOX_FORMATS)}, got {box_format!r}")
    if isinstance(ignore_label, str) and ignore_label != "auto":
        raise ValueError(f'ignore_label must be "auto", a whole number or None, got {ignore_label!r}')
    report = as_progress(progress)
    named = [*_named(labels, "labels"), *_named(masks, "mask"), *_named(detections, "detections")]
    tree = tree_of_path(path, named, report)
    options = TableOptions(box_format, normalized)
    indexed = cached(tree, options, lambda: index_tree(tree, options, report)[0], report)
    if not indexed.index.names:
        raise _nothing_in(tree, indexed.findings)
    return FileDataset(tree, indexed, ignore_label)


class LoadedArrivals(NamedTuple):
    """What some inputs make together. The dataset is None while nothing makes a sample."""

    tree: FileTree
    dataset: FileDataset | None
    findings: list[Finding]
    tables: list[TableQuestion]


def load_arrivals(inputs: Sequence[DataInput], progress: Progress = silent) -> LoadedArrivals:
    """Open files, zips and folders in the order of their turns. A table that fits several readings waits for one."""
    tree = tree_of_arrivals(inputs, progress)
    indexed, tables = index_tree(tree, TableOptions(asks=True), progress)
    dataset = FileDataset(tree, indexed, "auto") if indexed.index.names else None
    return LoadedArrivals(tree, dataset, indexed.findings, tables)


def _named(paths: Paths, role: Role) -> list[DataInput]:
    each = [paths] if isinstance(paths, str | os.PathLike) else paths or ()
    return [DataInput(path, role, exclusive=True) for path in dict.fromkeys(map(Path, each))]


def _nothing_in(tree: FileTree, findings: Sequence[Finding]) -> DataError:
    branch = tree.found[0]
    faults_first = sorted(findings, key=lambda each: not each.fault)
    why = " ".join(finding.message for finding in faults_first[:_REASONS_GIVEN])
    if not why and branch.files:
        why = f"Nothing came of {some([file.name for file in dict.fromkeys(branch.files)])}."
    stores = {file.source.path for file in branch.files}
    store = stores.pop() if len(stores) == 1 else tree.root  # A folder may hold nothing but a zip.
    called = branch.alone.name if branch.alone else store.name
    return DataError(f"{called} holds no image and no labels that can be read. {why}".strip())
