"""A visitor's uploaded files, in a temporary folder that goes when the visitor does."""

from __future__ import annotations

import filecmp
import itertools
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from augscope.core import limits
from augscope.formats import FileDataset
from augscope.formats.gathering import Account, Gathered, Given, Role, gather, placed
from augscope.formats.storage.files import Archive

Files = Sequence[tuple[str, bytes]]
"""Names and contents. A folder's files are named by their paths."""


class Uploads:
    """The list of a visitor's files, and the dataset that they make.

    A file that is taken off the list stays on the disk, so that this can be undone, until the room is needed.
    """

    def __init__(self) -> None:
        self.value: tuple[Given, ...] = ()
        self.gathered = Gathered()
        self.folder: tempfile.TemporaryDirectory[str] | None = None
        self._sizes: dict[Path, int] = {}
        self._places, self._turn = itertools.count(), 0

    @property
    def dataset(self) -> FileDataset | None:
        """The samples that the files make, if any."""
        return self.gathered.dataset

    @property
    def accounts(self) -> list[tuple[Given, Account]]:
        """Each file, zip and folder, with how it was read."""
        return list(zip(self.value, self.gathered.accounts, strict=True))

    def restore(self, value: tuple[Given, ...]) -> None:
        """Make another list the visitor's, and read it."""
        self.gathered = gather(value)
        # A mask or labels that go with the only image, whatever their name, stay with it when more images come.
        is_alone = self.dataset is not None and len(self.dataset) == 1
        self.value = tuple(
            replace(given, beside=account.partner) if is_alone and account.partner and not given.beside else given
            for given, account in zip(value, self.gathered.accounts, strict=True)
        )

    def describe(self, before: Sequence[Given], after: Sequence[Given]) -> str:
        """Say how two lists differ."""
        return "Upload" if len(after) > len(before) else "Removal" if len(after) < len(before) else "Reading of a file"

    def has_room(self, files: Files) -> bool:
        """Tell whether files fit beside all that is on the disk."""
        return sum(self._sizes.values()) + sum(len(content) for _, content in files) <= limits.MAX_UPLOAD_BYTES

    def delete_removed(self) -> None:
        """Delete the files that have been taken off the list."""
        for path in self._sizes.keys() - {given.path for given in self.value}:
            self._delete(path)

    def delete(self) -> None:
        """Delete all the files."""
        if self.folder is not None:
            Archive.close_all_in(Path(self.folder.name))
            self.folder.cleanup()
        self.value, self.gathered, self.folder, self._sizes = (), Gathered(), None, {}

    def store(self, files: Files, role: Role, beside: str | None) -> tuple[list[Given], list[str]]:
        """Write files that have arrived together to the disk. Return them, and why any are refused."""
        self._turn += 1
        arrivals, refused = [], []
        for name, parts in _grouped(files):
            try:
                given = Given(self._write(name, parts), self._turn, role, beside=beside)
            except (OSError, ValueError) as error:
                refused.append(f"{name} could not be stored: {getattr(error, 'strerror', None) or error}")
                continue
            last = next((each for each in reversed(self.value) if each.name == name), None)
            if last and last.role == role and last.path.is_file() and filecmp.cmp(last.path, given.path, shallow=False):
                refused.append(f"{name} is among your files already.")
                self._delete(given.path)
            else:
                arrivals.append(given)
        return placed(self.value, arrivals), refused

    def _write(self, name: str, parts: Files) -> Path:
        if not self.has_room(parts):
            limit = limits.MAX_UPLOAD_BYTES >> 20
            raise ValueError(f"uploads are limited to {limit:,} MB in all. Remove some of your files first.")
        self.folder = self.folder or tempfile.TemporaryDirectory(prefix="augscope-", ignore_cleanup_errors=True)
        path = Path(self.folder.name, str(next(self._places)), name)
        self._sizes[path] = sum(len(content) for _, content in parts)
        for inner, content in parts:
            (path / inner).parent.mkdir(parents=True, exist_ok=True)
            (path / inner).write_bytes(content)
        return path

    def _delete(self, path: Path) -> None:
        Archive.close_all_in(path.parent)
        shutil.rmtree(path.parent, ignore_errors=True)
        del self._sizes[path]


def _grouped(files: Files) -> list[tuple[str, Files]]:
    """Sort files into single ones, whose inner name is empty, and folders. A zip counts alone wherever it lies."""
    single: list[tuple[str, Files]] = []
    folders: dict[str, list[tuple[str, bytes]]] = {}
    for name, content in files:
        parts = PurePosixPath(name.replace("\\", "/")).parts
        top, *inner = [part for part in parts if part.strip("./") and ":" not in part[:2]] or ["upload"]
        if inner and not name.lower().endswith(".zip"):
            folders.setdefault(top, []).append(("/".join(inner), content))
        else:
            single.append((inner[-1] if inner else top, [("", content)]))
    return [*folders.items(), *single]
