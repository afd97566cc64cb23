"""Keeps the index of a large dataset on disk, for as long as nothing that it was made from has changed.

An entry holds while the dataset lists the same files, and these are unchanged: its label files, the images whose
headers were read for the index, the options, and the readers' own code.
"""

from __future__ import annotations

import hashlib
import logging
import marshal
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from augscope.core.findings import UNREADABLE
from augscope.core.limits import MAX_CACHE_BYTES
from augscope.core.progress import Progress
from augscope.formats import index_file
from augscope.formats.index import IndexedTree
from augscope.formats.storage.files import ON_OPEN, File, Stamp
from augscope.formats.storage.tree import FileTree

VARIABLE = "AUGSCOPE_CACHE"
"""Names the cache's folder, or is "off"."""

_SUFFIX = ".augscope-index"
# A smaller dataset is indexed in a few tenths of a second.
_MANY_FILES, _MANY_BYTES = 2000, 8 * 2**20
# Two writes within one tick of a file system's clock leave one stamp. FAT's ticks are the longest.
_FINE_TICK, _COARSE_TICK = 0.02, 2.0

_log = logging.getLogger("augscope")


def cached(tree: FileTree, options: object, make: Callable[[], IndexedTree], progress: Progress) -> IndexedTree:
    """Return the index of a tree from the cache, or else `make` it and keep it if the dataset is large."""
    folder = _folder()
    if folder is None:
        return make()
    files = [file for branch in tree.branches for file in branch.files]
    progress(0, 0, "Looking for changes")
    stamps = [file.stamp() for branch in tree.branches for file in (*branch.labels, *branch.descriptions)]
    if len(files) < _MANY_FILES and sum(stamp.size for stamp in set(stamps)) < _MANY_BYTES:
        return make()
    inputs = [(branch.input.path.resolve(), branch.input.role) for branch in tree.branches]
    path = folder / f"{_digest(ascii((inputs, options, tree.findings)))[:32]}{_SUFFIX}"
    state = _digest(
        _code(),
        ascii([len(branch.files) for branch in tree.branches]),
        hashlib.sha256(marshal.dumps(list(map(tuple, stamps)), 2)).hexdigest(),
        "\0".join([file.name for file in files]),
    )
    if (found := _load(path, state, files)) is not None:
        return found

    # Whatever is written from here on changes a stamp, and whatever was written before is read.
    has_coarse_clock = stamps and not any(stamp.written % 10**9 for stamp in stamps)
    time.sleep(_COARSE_TICK if has_coarse_clock else _FINE_TICK)
    opened: dict[File, Stamp] = {}
    watching = ON_OPEN.set(lambda file: opened.setdefault(file, file.stamp()))
    try:
        indexed = make()
    finally:
        ON_OPEN.reset(watching)
    # A file may have been unreadable only for a moment.
    if not any(finding.kind == UNREADABLE.key for finding in indexed.findings):
        progress(0, 0, "Saving the index")
        try:
            _save(path, state, files, opened, indexed)
        except (OSError, ValueError) as error:
            _log.info("The index is not cached. %s", error)
    return indexed


def _folder() -> Path | None:
    if chosen := os.environ.get(VARIABLE):
        return None if chosen == "off" else Path(chosen)
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111 - it never raises
    return home / "augscope" if home.is_absolute() else None


def _digest(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="surrogatepass")).hexdigest()


def _code() -> str:
    package = Path(__file__).parents[1]
    sources = [*sorted(package.glob("formats/**/*.py")), package / "core/limits.py", package / "core/shapes.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _load(path: Path, state: str, files: list[File]) -> IndexedTree | None:
    if not path.is_file():
        return None
    # An entry that is cut short or garbled, which the zip's checksums show, is made again.
    with suppress(Exception):
        indexed = index_file.read(path, state, files)
        with suppress(OSError):
            path.touch()
        return indexed
    return None


def _save(path: Path, state: str, files: list[File], opened: dict[File, Stamp], indexed: IndexedTree) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    partial = NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False)  # noqa: SIM115
    try:
        with partial:
            index_file.write(partial.file, state, files, opened, indexed)
        Path(partial.name).replace(path)
    finally:
        Path(partial.name).unlink(missing_ok=True)
    _evict(path.parent)


def _evict(folder: Path) -> None:
    """Delete the entries that were used longest ago, past the limit."""
    entries = [(path, path.stat()) for path in folder.glob(f"*{_SUFFIX}")]
    total = 0
    for path, facts in sorted(entries, key=lambda entry: -entry[1].st_mtime_ns):
        total += facts.st_size
        if total > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
