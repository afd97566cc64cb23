"""Copies a folder or a zip with some of its files changed."""

from __future__ import annotations

import io
import os
import stat
import time
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from augscope.core.errors import AugscopeError
from augscope.core.progress import Progress
from augscope.formats.storage.files import blaming, member_name, open_member


class _CopiedPath(NamedTuple):
    """A file, which can be opened; a link that leads out of the dataset, which has a target; or else a folder."""

    name: str
    open: Callable[[], IO[bytes]] | None = None
    target: str = ""
    modified: float | None = None
    mode: int | None = None


def copy_changed(
    root: Path, only: Collection[str] | None, changed: Mapping[str, bytes | None], out: Path, progress: Progress
) -> None:
    """Copy all files under `root`, hidden ones too, or `only` some. `out` is a new folder, or a zip if called so."""
    with _entries(root) as entries, (_zip_writer if is_zip_name(out) else _folder_writer)(out) as write:
        entries = [each for each in entries if each.name not in changed and (only is None or each.name in only)]
        for done, entry in enumerate(entries):
            progress(done, len(entries), "Copying")
            write(entry)
        for name, content in changed.items():
            if content is not None:
                write(_CopiedPath(name, partial(io.BytesIO, content)))


def is_zip_name(path: Path) -> bool:
    """Tell whether the copy is to be a zip."""
    return path.suffix.lower() == ".zip" and not path.is_dir()


@contextmanager
def _entries(root: Path) -> Iterator[list[_CopiedPath]]:
    if root.is_dir():
        yield list(_folder_entries(root, root, linked=False))
    else:
        with zipfile.ZipFile(root) as archive:
            yield list(_zip_entries(archive))


def _folder_entries(root: Path, folder: Path, *, linked: bool) -> Iterator[_CopiedPath]:
    """A link within the dataset becomes a copy of what it leads to, so that no change can reach the original."""
    for path in sorted(folder.iterdir()):
        name, is_link = path.relative_to(root).as_posix(), path.is_symlink()
        target = Path(os.path.realpath(path))
        loops = is_link and path.is_dir() and (linked or folder.is_relative_to(target))
        if is_link and (loops or not target.is_relative_to(root) or not path.exists()):
            yield _CopiedPath(name, target=str(path.readlink() if loops else target))
        elif path.is_dir():
            yield _CopiedPath(name)
            yield from _folder_entries(root, path, linked=linked or is_link)
        elif path.is_file():
            facts = path.stat()
            yield _CopiedPath(name, partial(io.FileIO, path), modified=facts.st_mtime, mode=stat.S_IMODE(facts.st_mode))


def _zip_entries(archive: zipfile.ZipFile) -> Iterator[_CopiedPath]:
    """Links, and names that climb out of the zip, are not unpacked. `check` names them."""
    for name, info in {member_name(info): info for info in archive.infolist()}.items():
        parts = PurePosixPath(name).parts
        climbs = not parts or parts[0] == "/" or parts[0].endswith(":") or ".." in parts
        if climbs or stat.S_ISLNK(info.external_attr >> 16):
            continue
        if name.endswith("/"):
            yield _CopiedPath(name.rstrip("/"))
        else:
            yield _CopiedPath(
                name, partial(open_member, archive, info, name), modified=time.mktime((*info.date_time, 0, 0, -1))
            )


def _pour(entry: _CopiedPath, sink: IO[bytes]) -> None:
    assert entry.open is not None
    with blaming(entry.name):
        stream = entry.open()
    with stream:
        while True:
            with blaming(entry.name):
                block = stream.read(2**20)
            if not block:
                return
            sink.write(block)


@contextmanager
def _folder_writer(out: Path) -> Iterator[Callable[[_CopiedPath], None]]:
    def write(entry: _CopiedPath) -> None:
        path = out / entry.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.target:
            path.symlink_to(entry.target)
        elif entry.open is None:
            path.mkdir(exist_ok=True)
        else:
            with path.open("xb") as file:
                _pour(entry, file)
            if entry.mode is not None:
                path.chmod(entry.mode | stat.S_IWUSR)
            if entry.modified is not None:
                os.utime(path, (entry.modified, entry.modified))

    out.mkdir()
    yield write


@contextmanager
def _zip_writer(out: Path) -> Iterator[Callable[[_CopiedPath], None]]:
    def write(entry: _CopiedPath) -> None:
        if entry.target:
            raise AugscopeError(f"{entry.name} is a link, which a zip cannot hold. Write the copy to a folder.")
        if entry.open is None:
            archive.mkdir(entry.name)
            return
        info = zipfile.ZipInfo(entry.name, max(time.localtime(entry.modified)[:6], (1980, 1, 1, 0, 0, 0)))
        info.compress_type = zipfile.ZIP_DEFLATED
        with archive.open(info, "w", force_zip64=True) as member:
            _pour(entry, member)

    with zipfile.ZipFile(out, "x") as archive:
        yield write
