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
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from augscope.core.findings import Finding
from augscope.core.limits import MAX_CACHE_BYTES
from augscope.core.progress import Progress
from augscope.core.shapes import Skeleton
from augscope.formats.index import BoxTable, Extras, Index, Origin, Rows
from augscope.formats.labels.label_sheet import Detail, Region
from augscope.formats.labels.names import Names
from augscope.formats.labels.segments import Coloured, Cutout, RowRuns, RunLengths
from augscope.formats.storage import columnar
from augscope.formats.storage.files import ON_OPEN, File, Stamp
from augscope.formats.storage.listing import Listing

VARIABLE = "AUGSCOPE_CACHE"
"""Names the cache's folder, or is "off"."""

_SUFFIX = ".augscope-index"
# A smaller dataset is indexed in a few tenths of a second.
_MANY_FILES, _MANY_BYTES = 2000, 8 * 2**20
# Two writes within one tick of a file system's clock leave one stamp. FAT's ticks are the longest.
_FINE_TICK, _COARSE_TICK = 0.02, 2.0

_log = logging.getLogger("augscope")


class Indexed(NamedTuple):
    """All that reading a dataset's files gives."""

    index: Index  # type: ignore[assignment]
    summary: dict[str, str]
    findings: list[Finding]


_RECORDS = (
    *(Indexed, Finding, Index, Rows, BoxTable, Extras, Origin, Names, Skeleton),
    *(Detail, Region, RunLengths, RowRuns, Cutout, Coloured),
)


def cached(listings: Sequence[Listing], options: object, make: Callable[[], Indexed], progress: Progress) -> Indexed:
    """Return the index of some listings from the cache, or else `make` it and keep it if the dataset is large."""
    if (folder := _folder()) is None:
        return make()
    described = [file for each in listings for file in (*each.labels, *each.class_names)]
    files = [*described, *(file for each in listings for file in (*each.pictures, *each.others))]
    progress(0, 0, "Looking for changes")
    stamps = [source.stamp(name) for source, name in described]
    if len(files) < _MANY_FILES and sum(stamp[0] for stamp in set(stamps)) < _MANY_BYTES:
        return make()
    places = [(each.source.path, each.alone and each.alone.name, each.zips) for each in listings]
    path = folder / f"{_digest(ascii((places, options)))[:32]}{_SUFFIX}"
    sizes = [(len(each.labels), len(each.class_names), len(each.pictures), len(each.others)) for each in listings]
    state = _digest(
        _code(),
        ascii(sizes),
        hashlib.sha256(marshal.dumps(stamps, 2)).hexdigest(),
        "\0".join([file.name for file in files]),
    )
    if (found := _load(path, state, files)) is not None:
        return found

    # Whatever is written from here on changes a stamp, and whatever was written before is read.
    time.sleep(_FINE_TICK if any(stamp[1] % 10**9 for stamp in stamps) or not stamps else _COARSE_TICK)
    opened: dict[File, Stamp] = {}
    watching = ON_OPEN.set(lambda file: opened.setdefault(file, file.stamp()))
    try:
        indexed = make()
    finally:
        ON_OPEN.reset(watching)
    if not any(finding.kind == "unreadable" for finding in indexed.findings):  # The cause may have been a passing one.
        progress(0, 0, "Saving the index")
        try:
            _save(path, state, files, opened, indexed)
        except OSError as error:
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
    sources = [*sorted(package.glob("formats/**/*.py")), package / "limits.py", package / "shapes.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _load(path: Path, state: str, files: list[File]) -> Indexed | None:
    # An entry that is missing, cut short or garbled, which the zip's checksums show, is made again.
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        reader = columnar.Reader(archive, _RECORDS, files)
        if reader.read("state") == state and all(file.stamp() == was for file, was in reader.read("opened").items()):
            indexed = reader.read("indexed")
            with suppress(OSError):
                path.touch()
            return indexed
    return None


def _save(path: Path, state: str, files: list[File], opened: dict[File, Stamp], indexed: Indexed) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as partial:
        pass
    try:
        with zipfile.ZipFile(partial.name, "w") as archive:
            writer = columnar.Writer(archive, _RECORDS, files)
            for name, value in (("state", state), ("opened", opened), ("indexed", indexed)):
                writer.write(name, value)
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
