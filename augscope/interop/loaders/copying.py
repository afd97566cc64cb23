"""A temporary copy of a dataset's folder, which is the `root` that the user's code is given."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.progress import Progress
from augscope.formats import FileDataset
from augscope.interop.loaders.guard import unwritable
from augscope.interop.loaders.pruning import SampleNames, pruned_json, pruned_lines

_LISTS = (".txt", ".csv", ".tsv", ".jsonl", ".lst")
_TEXTS = (*_LISTS, ".json", ".yaml", ".yml")
_MOST_TEXT, _MOST_OTHER = 32 << 20, 1 << 18
"""Bytes up to which a file is copied that is neither a sample's nor holds its labels. A larger one is linked."""

_MOST_STRANGERS = 64
"""Files of one folder that belong to no sample."""


class DatasetCopy:
    """The files of the `kept` samples, and those that belong to no sample, with only the kept samples listed in them.

    A `whole` copy has links to all the other files instead, and its lists are as they were.
    """

    def __init__(self, dataset: FileDataset, kept: Sequence[int], whole: bool, folder: Path) -> None:
        self.dataset = dataset
        self.kept = kept
        self.whole = whole
        self.root = folder / "0" / dataset.root.name
        self._label_files = Counter(map(dataset.label_file, range(len(dataset))))
        self._names: set[str] = set()
        self._naming_root: dict[str, bytes] = {}

    def own_files(self, index: int) -> list[str]:
        """Return the names of the files that hold a sample's labels, and no other's."""
        label_file = self.dataset.label_file(index)
        names = [file.name for file in self.dataset.mask_files(index)]
        return [*names, label_file] if label_file and self._label_files[label_file] == 1 else names

    def fill(self, progress: Progress) -> None:
        """Make the files."""
        dataset, kept = self.dataset, set(self.kept)
        is_kept: dict[str, bool] = {}
        for index in sorted(range(len(dataset)), key=kept.__contains__):
            images = [file.name for file in dataset.image_files(index)]
            is_kept |= dict.fromkeys([*images, *self.own_files(index)], index in kept)
        left_out = (name for index, name in enumerate(dataset.names) if index not in kept)
        names = SampleNames((dataset.names[index] for index in kept), left_out)
        strangers: Counter[str] = Counter()
        self.root.mkdir(parents=True)
        for number, name in enumerate(self._listed()):
            if number % 1024 == 0:
                progress(0, 0, "Copying a few samples")
            self._add(name, is_kept[name] if name in is_kept else names.is_file_kept(name), names, strangers)

    def _add(self, name: str, is_kept: bool | None, names: SampleNames, strangers: Counter[str]) -> None:
        original = self.dataset.root / name
        holds_labels = self._label_files[name] > 1
        if holds_labels:
            is_kept = None
        elif is_kept is None and len(self.kept) < len(self.dataset):
            folder = name.rpartition("/")[0]
            strangers[folder] += 1
            is_kept = None if strangers[folder] <= _MOST_STRANGERS else False
        if is_kept is False and not self.whole:
            return
        copy = self.root / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        self._names.add(name)
        is_text = name.lower().endswith(_TEXTS)
        if is_kept is False or not (is_kept or holds_labels or _is_small(original, is_text)):
            copy.symlink_to(original)
        elif not is_text:
            shutil.copyfile(original, copy)
        else:
            content = original.read_bytes()
            if is_kept is None and not self.whole and len(self.kept) < len(self.dataset):
                content = self._pruned(name, content, names)
            if os.fsencode(self.dataset.root) in content:
                self._naming_root[name] = content
            copy.write_bytes(content)

    def _pruned(self, name: str, content: bytes, names: SampleNames) -> bytes:
        if name.lower().endswith(".json"):
            return pruned_json(content, names)
        if not name.lower().endswith(_LISTS):
            return content
        text = content.decode("utf-8", "surrogateescape")
        classes = max(len(self.dataset.classes), len(self.dataset.read(self.kept[0]).mask_classes))
        return pruned_lines(text, names, classes).encode("utf-8", "surrogateescape")

    def _listed(self) -> Iterator[str]:
        """Yield the names of the dataset's files, and make the folders that are empty there too."""
        root = self.dataset.root
        for folder, folders, files in os.walk(root, followlinks=True):
            place = Path(folder)
            if not folders and not files:
                (self.root / place.relative_to(root)).mkdir(parents=True, exist_ok=True)
            is_circle = place.is_symlink() and place.parent.resolve().is_relative_to(place.resolve())
            folders[:] = [] if is_circle else sorted(name for name in folders if not name.startswith((".", "__")))
            prefix = "" if place == root else f"{place.relative_to(root).as_posix()}/"
            yield from (prefix + name for name in sorted(files) if not name.startswith(".") and not is_circle)

    def write(self, name: str, content: bytes) -> None:
        """Replace one of the files."""
        path = self.root / name
        path.unlink(missing_ok=True)
        path.write_bytes(content)

    def renew(self) -> Path:
        """Move the copy and clear it of the files that were added, so that no cache knows it. Return its new root."""
        old = self.root.parent
        self.root = old.rename(old.with_name(str(int(old.name) + 1))) / self.root.name
        for folder, _, files in os.walk(self.root):
            prefix = "" if folder == str(self.root) else f"{Path(folder).relative_to(self.root).as_posix()}/"
            for name in files:
                if prefix + name not in self._names:
                    Path(folder, name).unlink()
        for name, content in self._naming_root.items():
            self.write(name, content.replace(os.fsencode(self.dataset.root), os.fsencode(self.root)))
        return self.root


def _is_small(file: Path, is_text: bool) -> bool:
    return file.is_file() and file.stat().st_size <= (_MOST_TEXT if is_text else _MOST_OTHER)


@contextmanager
def copied(dataset: FileDataset, kept: Sequence[int], whole: bool, progress: Progress) -> Iterator[DatasetCopy]:
    """Make a copy, and guard the dataset itself while that is in use. A working folder within it moves there too."""
    if not dataset.root.is_dir():
        raise DataError(f"A loader reads a folder, and {dataset.root.name} is none. Unpack it first.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="augscope-", ignore_cleanup_errors=True)))
        if folder.resolve().is_relative_to(dataset.root):
            raise DataError(
                f"The folder for temporary files lies within {dataset.root}. Name the dataset's own folder."
            )
        copy = DatasetCopy(dataset, kept, whole, folder)
        copy.fill(progress)
        if Path.cwd().is_relative_to(dataset.root):
            inside = copy.root / Path.cwd().relative_to(dataset.root)
            inside.mkdir(parents=True, exist_ok=True)
            stack.enter_context(chdir(inside))
        stack.enter_context(unwritable(dataset.root))
        yield copy
