"""A visitor's uploaded files, in a temporary folder of their own."""

from __future__ import annotations

import filecmp
import itertools
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from augscope.core import limits
from augscope.formats import FileDataset
from augscope.formats.loading import load_arrivals
from augscope.formats.predictions import Predictions
from augscope.formats.storage.files import Archive
from augscope.ui.session.accounts import Account, accounts_of
from augscope.ui.session.upload import Upload
from augscope.ui.session.uploaded_predictions import open_predictions

NamedFiles = Sequence[tuple[str, bytes]]
"""Names and contents. A folder's files are named by their paths."""


class Uploads:
    """The list of a visitor's files, the dataset that they make, and the predictions among them.

    A file that is taken off the list stays on the disk, so that this can be undone, until the room is needed.
    While the visitor is away it is `put_away`: only the list and the disk hold anything, until `reopen`.
    """

    def __init__(self) -> None:
        self.value: tuple[Upload, ...] = ()
        self.inputs: tuple[Upload, ...] = ()
        self.is_open = True
        self.has_samples = False
        self.dataset: FileDataset | None = None
        self.predictions: dict[FileDataset, Predictions] = {}
        self.folder: tempfile.TemporaryDirectory[str] | None = None
        self._accounts: dict[Path, Account] = {}
        self._sizes: dict[Path, int] = {}
        self._places = itertools.count()
        self._turn = 0

    @property
    def accounts(self) -> list[tuple[Upload, Account]]:
        """Each file, zip and folder, with how it was read."""
        return [(upload, self._accounts.get(upload.path) or Account()) for upload in self.value]

    def restore(self, value: tuple[Upload, ...]) -> None:
        """Make another list the visitor's, and read it. The dataset stays the same if only predictions differ."""
        data = tuple(upload for upload in value if upload.is_data)
        if data == self.inputs and self.is_open:
            dataset = self.dataset
            accounts = {upload.path: self._accounts[upload.path] for upload in data}
        elif data:
            loaded = load_arrivals(data)
            dataset = loaded.dataset
            accounts = accounts_of(loaded)
        else:
            dataset = None
            accounts = {}
        predictions, their_accounts = open_predictions([upload for upload in value if not upload.is_data], dataset)
        self.value = value
        self.inputs = data
        self.is_open = True
        self.has_samples = bool(dataset)
        self.dataset = dataset
        self.predictions = predictions
        self._accounts = accounts | their_accounts

    def put_away(self) -> None:
        """Give up all that has been read from the files."""
        if self.folder is None or not self.is_open:
            return
        self.is_open = False
        self.dataset = None
        self.predictions = {}
        self._accounts = {}
        Archive.close_all_in(Path(self.folder.name))

    def reopen(self) -> None:
        """Read the files again, if they have been put away."""
        if not self.is_open:
            self.restore(self.value)

    def describe(self, before: Sequence[Upload], after: Sequence[Upload]) -> str:
        """Say how two lists differ."""
        if len(after) == len(before):
            return "Reading of a file"
        return "Upload" if len(after) > len(before) else "Removal"

    def has_room(self, files: NamedFiles) -> bool:
        """Tell whether files fit beside all that is on the disk."""
        return sum(self._sizes.values()) + sum(len(content) for _, content in files) <= limits.MAX_UPLOAD_BYTES

    def delete_removed(self) -> None:
        """Delete the files that have been taken off the list."""
        for path in self._sizes.keys() - {upload.path for upload in self.value}:
            self._delete(path)

    def delete(self) -> None:
        """Delete all the files."""
        if self.folder is not None:
            Archive.close_all_in(Path(self.folder.name))
            self.folder.cleanup()
        self.restore(())
        self.folder = None
        self._sizes = {}

    def store(self, files: NamedFiles) -> tuple[list[Upload], list[str]]:
        """Write files that have arrived together to the disk. Return them, and why any are refused."""
        self._turn += 1
        arrivals, refused = [], []
        for name, parts in _grouped(files):
            try:
                arrivals.append(Upload(self._write(name, parts), turn=self._turn))
            except (OSError, ValueError) as error:
                refused.append(f"{name} could not be stored: {getattr(error, 'strerror', None) or error}")
        return arrivals, refused

    def drop_if_repeated(self, upload: Upload) -> bool:
        """Delete a stored file that only repeats the last one of its name, and tell whether it did."""
        last = next((each for each in reversed(self.value) if each.name == upload.name), None)
        if last is None or not last.path.is_file() or not upload.means_the_same_as(last):
            return False
        if not filecmp.cmp(last.path, upload.path, shallow=False):
            return False
        self._delete(upload.path)
        return True

    def _write(self, name: str, parts: NamedFiles) -> Path:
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


def _grouped(files: NamedFiles) -> list[tuple[str, NamedFiles]]:
    """Sort files into single ones, whose inner name is empty, and folders. A zip counts alone wherever it lies."""
    single: list[tuple[str, NamedFiles]] = []
    folders: dict[str, list[tuple[str, bytes]]] = {}
    for name, content in files:
        parts = PurePosixPath(name.replace("\\", "/")).parts
        top, *inner = [part for part in parts if part.strip("./") and ":" not in part[:2]] or ["upload"]
        if inner and not name.lower().endswith(".zip"):
            folders.setdefault(top, []).append(("/".join(inner), content))
        else:
            single.append((inner[-1] if inner else top, [("", content)]))
    return [*folders.items(), *single]
