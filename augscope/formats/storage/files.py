"""The files of a dataset, in a folder or a zip.

All disk access goes through here. Only names that a source has listed are ever opened, and a source lists nothing
outside itself, so no path written in a label file can lead out of the dataset.
"""

from __future__ import annotations

import os
import stat
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple
from weakref import WeakValueDictionary

from augscope.core.errors import DataError, MemoryFull
from augscope.core.findings import UNREADABLE, Finding, counted, some
from augscope.core.limits import MAX_ARRAY_BYTES, MAX_FILES, MAX_ZIP_RATIO
from augscope.core.memory import room_for
from augscope.core.progress import Progress, silent
from augscope.formats.kinds import OUTSIDE_SET


class Stamp(NamedTuple):
    """What changes when a file does. The times, in nanoseconds, are of its last write and of any kind of change."""

    size: int = 0
    written: int = 0
    changed: int = 0
    inode: int = 0


Location = tuple[Path, str]
"""The folder or zip that a file is in, and its path there. Unlike its name, this is the same in every tree."""

ON_OPEN: ContextVar[Callable[[File], object] | None] = ContextVar("on_open", default=None)
"""Is told of each file that is about to be opened as a stream, as images are."""

TEXT_SUFFIXES = frozenset({".json", ".jsonl", ".geojson", ".odgt", ".xml", ".txt", ".csv", ".tsv"})

_STRAY = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# Below this size a zip's label files may be packed as tightly as they like.
_SMALL_TEXT = 4 * 2**20
_LONGEST_NAME = 1024
_PARSED_TEXT = 4
"""About how many times its size a label file takes while it is parsed."""


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a library raises over a file into a `DataError` that names it."""
    try:
        yield
    except (DataError, MemoryFull):
        raise
    except Exception as error:  # Decoders raise nearly every type on damaged input.
        reason = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        raise DataError(f"{name} cannot be read: {reason[:300] or type(error).__name__}") from error


def suffix_of(name: str) -> str:
    """Return a file's extension in lower case, ``.nii.gz`` being one."""
    start, dot, end = name.rpartition(".")
    if not dot or "/" in end:
        return ""
    end = end.lower()
    return ".nii.gz" if end == "gz" and start[-4:].lower() == ".nii" else "." + end


def _stamp_of(path: str | Path) -> Stamp:
    try:
        facts = os.stat(path)  # noqa: PTH116 - quicker than a Path
    except OSError:
        return Stamp()
    return Stamp(facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino)


def _is_stray(part: str) -> bool:
    return part.startswith((".", "~$")) or part in _STRAY


class FileSource(ABC):
    """A folder or a zip. `prefix` leads the name of each of its files."""

    def __init__(self, path: Path, prefix: str = "") -> None:
        self.path = path.resolve()
        self.prefix = prefix

    @abstractmethod
    def names(self, findings: list[Finding], progress: Progress = silent) -> list[str]:
        """Return the files' POSIX names in order, and add a finding for those that lead outside."""

    @abstractmethod
    def open(self, name: str) -> IO[bytes]:
        """Open one of the listed files."""

    @abstractmethod
    def size(self, name: str) -> int:
        """Return a file's size in bytes."""

    def stamp(self, name: str) -> Stamp:
        """Return what changes when a file does."""
        return _stamp_of(self.disk_path(name))

    def disk_path(self, name: str) -> str:
        """Join the source's path and a file's. This is quicker than a `Path`."""
        return f"{self.path}/{name.removeprefix(self.prefix)}"


class Folder(FileSource):
    """A folder on disk, down to `depth` levels below it if that is given."""

    def __init__(self, path: Path, depth: int | None = None, prefix: str = "") -> None:
        super().__init__(path, prefix)
        self._depth = depth

    def names(self, findings: list[Finding], progress: Progress = silent) -> list[str]:
        names: list[str] = []
        outside: list[str] = []
        pending = [("", False)]
        while pending:
            inner, linked = pending.pop()
            progress(len(names), 0, "Listing files")
            for entry in self._entries(inner, findings):
                name = inner + entry.name
                target = Path(os.path.realpath(entry)) if entry.is_symlink() else None
                if target is not None and not (target.is_relative_to(self.path) and os.path.exists(entry)):  # noqa: PTH110
                    outside.append(self.prefix + name)
                elif entry.is_file():
                    names.append(self.prefix + name)
                elif entry.is_dir() and (self._depth is None or inner.count("/") < self._depth):
                    # Links to a folder above, or within a linked folder, could be followed without end.
                    loops = target is not None and (linked or (self.path / inner).is_relative_to(target))
                    if not loops:
                        pending.append((name + "/", linked or target is not None))
            if len(names) > MAX_FILES:
                raise DataError(f"{self.path.name} holds more than the limit of {MAX_FILES:,} files.")
        if outside and self._depth is None:
            findings.append(_left_out(outside, "Links are followed only inside the dataset."))
        return sorted(names)

    def _entries(self, inner: str, findings: list[Finding]) -> Iterator[os.DirEntry[str]]:
        try:
            with os.scandir(self.path / inner) as entries:
                yield from (entry for entry in entries if not _is_stray(entry.name))
        except OSError as error:
            if self._depth is None:
                message = f"The folder {inner or self.path.name} cannot be read: {error.strerror}"
                findings.append(UNREADABLE(message, cause="Its permissions keep it closed.", file=self.prefix + inner))

    def open(self, name: str) -> IO[bytes]:
        return open(self.disk_path(name), "rb")  # noqa: PTH123

    def size(self, name: str) -> int:
        return os.stat(self.disk_path(name)).st_size  # noqa: PTH116


class Archive(FileSource):
    """A zip, read in place: nothing is ever unpacked under a name that it chose."""

    _open: ClassVar[WeakValueDictionary[int, Archive]] = WeakValueDictionary()

    def __init__(self, path: Path, prefix: str = "") -> None:
        super().__init__(path, prefix)
        self._stamp = _stamp_of(path)
        self._opened: tuple[int, zipfile.ZipFile, dict[str, zipfile.ZipInfo]] | None = None

    @classmethod
    def close_all_in(cls, folder: Path) -> None:
        """Close every zip under a folder. Windows deletes no file that is open."""
        for reference in cls._open.valuerefs():  # Unlike a walk, this is safe while other threads open theirs.
            if (archive := reference()) and archive._opened and archive.path.is_relative_to(folder.resolve()):
                archive._opened[1].close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Archive, (self.path, self.prefix)

    def _contents(self) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
        # Threads can share a ZipFile, but a forked process would share its file position with the parent.
        if self._opened is None or self._opened[0] != os.getpid():
            with blaming(self.path.name):
                archive = zipfile.ZipFile(self.path)
            members = {self.prefix + member_name(info): info for info in archive.infolist()}
            self._opened = os.getpid(), archive, members
            self._open[id(self)] = self
        return self._opened[1:]

    def names(self, findings: list[Finding], progress: Progress = silent) -> list[str]:
        members = self._contents()[1]
        total = sum(info.file_size for info in members.values())
        if total > max(MAX_ARRAY_BYTES, MAX_ZIP_RATIO * self.path.stat().st_size):
            raise DataError(_expands(self.path.name, total))
        texts = [info for name, info in members.items() if suffix_of(name) in TEXT_SUFFIXES]
        total = sum(info.file_size for info in texts)
        if total > max(_SMALL_TEXT, MAX_ZIP_RATIO * sum(info.compress_size for info in texts)):
            raise DataError(_expands(f"The text in {self.path.name}", total))
        if len(members) > MAX_FILES:
            raise DataError(f"{self.path.name} holds more than the limit of {MAX_FILES:,} files.")
        names, outside = [], []
        for name, info in members.items():
            parts = name.removeprefix(self.prefix).split("/")
            absolute = parts[0].endswith(":") or (not parts[0] and any(parts))
            if absolute or ".." in parts or stat.S_ISLNK(info.external_attr >> 16):
                outside.append(name)
            elif all(parts) and len(name) <= _LONGEST_NAME and not any(map(_is_stray, parts)):
                names.append(name)
        if outside:
            findings.append(_left_out(outside, "The zip holds links, or paths that climb out of it."))
        return sorted(names)

    def open(self, name: str) -> IO[bytes]:
        archive, members = self._contents()
        return open_member(archive, members[name], name)

    def size(self, name: str) -> int:
        return self._contents()[1][name].file_size

    def stamp(self, name: str) -> Stamp:
        """Return the zip's own, from before it was opened."""
        return self._stamp


def open_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, name: str) -> IO[bytes]:
    """Open a file in a zip so that it cannot expand past the size it declares."""
    if info.flag_bits & 1:
        raise DataError(f"{name} is protected by a password. Unpack the zip first.")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise DataError(f"{name} is packed by another method than deflate. Unpack the zip first.")
    stream = archive.open(info)
    stream.MAX_N = 2**22  # type: ignore[attr-defined]  # By default a gigabyte is inflated before sizes are compared.
    return stream


def member_name(info: zipfile.ZipInfo) -> str:
    """Return the POSIX name of a file in a zip, whichever system packed it."""
    name = info.filename
    if not name.isascii() and not info.flag_bits & 0x800:
        # macOS and Linux write UTF-8 names without marking them so.
        name = name.encode("cp437", "replace").decode("utf-8", "backslashreplace").replace("\\x", "%")
    return name.replace("\\", "/").removeprefix("./")


def _left_out(names: list[str], cause: str) -> Finding:
    message = f"Left out {counted(len(names), 'path')} leading outside the dataset: {some(sorted(names))}."
    return OUTSIDE_SET(message, cause=cause, file=min(names))


def _expands(name: str, size: int) -> str:
    return f"{name} would expand to {size:,} bytes, past the limit of {MAX_ZIP_RATIO} times its packed size."


class File(NamedTuple):
    """One file of a dataset, wherever it is stored."""

    source: FileSource
    name: str

    @property
    def suffix(self) -> str:
        """The extension, in lower case."""
        return suffix_of(self.name)

    @property
    def path(self) -> Path | None:
        """Where the file lies on disk; None inside a zip."""
        return Path(self.source.disk_path(self.name)) if isinstance(self.source, Folder) else None

    @property
    def inner_name(self) -> str:
        """Its path inside its folder or zip."""
        return self.name.removeprefix(self.source.prefix)

    @property
    def location(self) -> Location:
        """What tells it from every other file."""
        return self.source.path, self.inner_name

    def under(self, prefix: str) -> File:
        """Return the same file with another prefix to its name."""
        source = Folder(self.source.path, prefix=prefix) if self.path else Archive(self.source.path, prefix)
        return File(source, prefix + self.inner_name)

    def open(self) -> IO[bytes]:
        """Open the file for reading bytes."""
        if watcher := ON_OPEN.get():
            watcher(self)
        with blaming(self.name):
            return self.source.open(self.name)

    def stamp(self) -> Stamp:
        """Return what changes when the file does, or the zip that it is in; zeros if it has gone."""
        return self.source.stamp(self.name)

    def read_bytes(self, most: int = MAX_ARRAY_BYTES) -> bytes:
        """Return the whole file, unless it has more than `most` bytes."""
        with blaming(self.name):
            if (size := self.source.size(self.name)) > most:
                raise DataError(f"{self.name} has {size:,} bytes, past the limit of {most:,}.")
            parsed = size * (_PARSED_TEXT if self.suffix in TEXT_SUFFIXES else 1)
            with room_for(parsed, self.name), self.source.open(self.name) as stream:
                return stream.read()

    def read_text(self, most: int = MAX_ARRAY_BYTES) -> str:
        """Return the whole file as text."""
        try:
            text = self.read_bytes(most).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise DataError(f"{self.name} is not UTF-8 text (at byte {error.start}). Save it as UTF-8.") from error
        if "\0" in text:
            raise DataError(f"{self.name} is not UTF-8 text (it holds zero bytes). Save it as UTF-8.")
        return text
