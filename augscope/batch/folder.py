"""The output folder: whose it is, writing whole files into it, and its record of what is done."""

from __future__ import annotations

import hashlib
import json
import shutil
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from augscope.core.errors import AugscopeError, DataError

Record = dict[str, Any]
"""What is known of one written draw of one sample. Its ``item`` is its place in the output."""


@dataclass(frozen=True)
class Folder:
    """A folder in which a file appears whole or not at all, and never in place of someone else's."""

    path: Path

    @cached_property
    def state(self) -> Path:
        """Where a run keeps what it needs to be resumed."""
        return self.path / ".augscope"

    @cached_property
    def _parts(self) -> Path:
        return self.state / "parts"

    @contextmanager
    def claimed(self, run: Mapping[str, Any]) -> Iterator[None]:
        """Hold a new or empty folder for a run, or one that the very same run began, and keep other runs out of it."""
        marker, parts = self.state / "run.json", self._parts
        in_use = self.path.exists() and (not self.path.is_dir() or set(self.path.iterdir()) - {self.state})
        if in_use and not marker.exists():
            raise AugscopeError(
                f"{self.path} exists and is not an empty folder. Choose another: nothing is overwritten."
            )
        self.state.mkdir(parents=True, exist_ok=True)
        with self._locked():
            earlier = json.loads(marker.read_bytes()) if marker.exists() else run
            if other := [name for name, value in run.items() if earlier.get(name) != value]:
                raise AugscopeError(
                    f"{self.path} holds the output of another run, which differs in its {' and '.join(other)}. "
                    "Choose another folder."
                )
            shutil.rmtree(parts, ignore_errors=True)  # what an interrupted run was in the middle of writing
            parts.mkdir()
            try:
                self.put(marker.relative_to(self.path).as_posix(), json.dumps(run).encode())
                yield
            finally:
                shutil.rmtree(parts, ignore_errors=True)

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

    def put(self, name: str, content: bytes) -> None:
        """Write a file, unless it is there already. If that one has another content, raise a DataError."""
        target = self.path / name
        if not target.exists():
            with self._part() as part:
                part.write_bytes(content)
                try:
                    part.replace(target)
                except FileNotFoundError:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    part.replace(target)
        elif target.read_bytes() != content:
            raise DataError(f"{target} was not written by this run, and is left as it is.")

    def revise(self, name: str, pieces: Iterable[str]) -> None:
        """Write a file about the whole dataset. It may replace only an earlier version that nobody has changed."""
        target, receipts = self.path / name, self.state / "written"
        with self._part() as part:
            with part.open("w", encoding="utf-8", newline="") as file:
                file.writelines(pieces)
            receipts.mkdir(exist_ok=True)
            receipt = receipts / _digest(part)
            if target.exists() and not (receipts / _digest(target)).exists():
                if receipt.exists():
                    return
                raise AugscopeError(f"{target} was changed after it was written. Move it away to have it made again.")
            receipt.touch()
            target.parent.mkdir(exist_ok=True)
            part.replace(target)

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

    def __init__(self, folder: Folder, items: int) -> None:
        self._path = folder.state / "journal"
        self._offsets = np.full(items, -1, np.int64)
        self._end = 0
        self._path.touch()
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n"):
                    self._note(json.loads(line)["item"], line)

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
