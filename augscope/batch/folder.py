"""The output folder: whose it is, writing whole files into it, and its record of what is done."""

from __future__ import annotations

import hashlib
import json
import shutil
import sqlite3
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from augscope.core.errors import AugscopeError, DataError

Record = dict[str, Any]
"""What is known of one written draw of one sample. Its ``item`` is its place in the output."""

_MADE_FOR_ITEMS = ("images", "masks", "labels", "detections")


@dataclass(frozen=True)
class OutputFolder:
    """A folder in which a file appears whole or not at all, and never in place of someone else's.

    One that an earlier version began is *renewed*: all is made again, and a file that differs is moved to `replaced`.
    """

    path: Path

    @cached_property
    def state(self) -> Path:
        """Where a run keeps what it needs to be resumed."""
        return self.path / ".augscope"

    @cached_property
    def replaced(self) -> Path:
        """Where a renewal keeps the files that it takes away."""
        return self.state / "replaced"

    @cached_property
    def _parts(self) -> Path:
        return self.state / "parts"

    @cached_property
    def _marker(self) -> Path:
        return self.state / "run.json"

    @cached_property
    def _renewal_flag(self) -> Path:
        return self.state / "renewing"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold a new or empty folder, or one that a run has begun, and keep other runs out of it."""
        in_use = self.path.exists() and (not self.path.is_dir() or set(self.path.iterdir()) - {self.state})
        if in_use and not self._marker.exists():
            raise AugscopeError(
                f"{self.path} exists and is not an empty folder. Choose another: nothing is overwritten."
            )
        self.state.mkdir(parents=True, exist_ok=True)
        with self._locked():
            shutil.rmtree(self._parts, ignore_errors=True)  # What an interrupted run was in the middle of writing.
            self._parts.mkdir()
            try:
                yield
            finally:
                shutil.rmtree(self._parts, ignore_errors=True)

    def recorded_run(self) -> dict[str, Any] | None:
        """Return the description of the run that began the folder, if one did."""
        content = self._marker.read_bytes() if self._marker.exists() else b""
        return json.loads(content) if content else None

    def record_run(self, run: Mapping[str, Any]) -> None:
        """Note which run the folder belongs to."""
        self._replace(self._marker, json.dumps(run).encode())

    @property
    def is_being_renewed(self) -> bool:
        """Whether a renewal has begun and not ended."""
        return self._renewal_flag.exists()

    def begin_renewal(self) -> None:
        """Forget what is done."""
        self._renewal_flag.touch()
        (self.state / "journal").unlink(missing_ok=True)

    def end_renewal(self, current: Collection[str]) -> None:
        """Take away the images and labels that are not among the `current` files, and the folders that they leave."""
        for top in _MADE_FOR_ITEMS:
            for path in [*sorted((self.path / top).rglob("*"), reverse=True), self.path / top]:
                name = path.relative_to(self.path).as_posix()
                if path.is_file() and name not in current:
                    self._set_aside(name)
                elif path.is_dir() and not any(path.iterdir()):
                    path.rmdir()
        self._renewal_flag.unlink()

    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if it is not there."""
        try:
            return (self.path / name).stat().st_size
        except FileNotFoundError:
            return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """SQLite's is the standard library's one portable lock. It holds among threads, and ends with its process."""
        with closing(sqlite3.connect(self.state / "lock", timeout=0)) as lock:
            try:
                lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise OSError(str(error)) from error
                raise AugscopeError(
                    f"Another run is writing to {self.path}. Wait for it to end, or choose another folder."
                ) from None
            yield

    def put(self, name: str, content: bytes) -> bool:
        """Write a file, and tell whether it is new. If one with another content is there, raise a DataError."""
        target, size = self.path / name, self.size(name)
        if size == len(content) and target.read_bytes() == content:
            return False
        if size and not self.is_being_renewed:
            raise DataError(f"{target} was not written by this run, and is left as it is.")
        if size:
            self._set_aside(name)
        self._replace(target, content)
        return True

    def revise(self, name: str, pieces: Iterable[str]) -> None:
        """Write a file about the whole dataset. It may replace only an earlier version that nobody has changed."""
        target, receipts = self.path / name, self.state / "written"
        with self._part() as part:
            with part.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)
            receipts.mkdir(exist_ok=True)
            receipt = receipts / _digest(part)
            if self.size(name) and not (receipts / _digest(target)).exists():
                if receipt.exists():
                    return
                raise AugscopeError(f"{target} was changed after it was written. Move it away to have it made again.")
            receipt.touch()
            target.parent.mkdir(exist_ok=True)
            part.replace(target)

    def _replace(self, target: Path, content: bytes) -> None:
        with self._part() as part:
            part.write_bytes(content)
            try:
                part.replace(target)
            except FileNotFoundError:
                target.parent.mkdir(parents=True, exist_ok=True)
                part.replace(target)

    def _set_aside(self, name: str) -> None:
        (self.replaced / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).replace(self.replaced / name)

    @contextmanager
    def _part(self) -> Iterator[Path]:
        part = self._parts / uuid.uuid4().hex
        try:
            yield part
        except BaseException:
            part.unlink(missing_ok=True)
            raise


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Journal:
    """A line for each record, added once its files are in place. Only the lines' offsets stay in memory."""

    def __init__(self, folder: OutputFolder, items: int) -> None:
        self._path = folder.state / "journal"
        self._offsets = np.full(items, -1, np.int64)
        self._end = 0
        self._path.touch()
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n"):
                    self._note(json.loads(line)["item"], line)

    @property
    def items(self) -> list[int]:
        """The items that have a record."""
        return np.flatnonzero(self._offsets >= 0).tolist()

    def add(self, records: Iterable[Record]) -> None:
        """Append records, over any line that an interruption left unfinished."""
        with self._path.open("r+b") as file:
            file.truncate(file.seek(self._end))
            for record in records:
                line = json.dumps(record).encode() + b"\n"
                file.write(line)
                self._note(record["item"], line)

    def __iter__(self) -> Iterator[Record]:
        """Yield each item's last record, in the order of the items."""
        with self._path.open("rb") as file:
            for offset in self._offsets[self._offsets >= 0]:
                file.seek(offset)
                yield json.loads(file.readline())

    def _note(self, item: int, line: bytes) -> None:
        self._offsets[item] = self._end
        self._end += len(line)
