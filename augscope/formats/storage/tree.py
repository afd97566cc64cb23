"""The tree of files that a dataset is read from, with what the user has said of each part of it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.formats import images
from augscope.formats.images import series
from augscope.formats.labels import names, reader
from augscope.formats.labels.conventions import Reading
from augscope.formats.pairing.paths import RECIPE_FILE, SOURCES_FILE, base_of
from augscope.formats.storage.files import File, Location, suffix_of

Role = Literal["auto", "image", "mask", "labels", "detections"]
"""What the user has said that some files are. "auto" leaves it to their names and contents."""

_ADE_ATTRIBUTES = re.compile(r"(?:^|/)ADE_[^/]*_atr\.txt$")
# Scanners name their files with no extension, or by an identifier of dots and digits.
_NO_SUFFIX = re.compile(r"|\.\d+")


@dataclass(frozen=True, eq=False)
class DataInput:
    """A file, a zip or a folder, and what the user has said of it.

    Attributes
    ----------
    path : Path
    role : Role
    turn : int
        Rises with each arrival, and is shared by what came together. Of two labels for one image, the later is used.
    exclusive : bool
        Whether it sets aside all that would be found for its role. What several such inputs say adds up.
    image : Location or None
        The image that a single mask or label file is said to be about.
    beside : Location or None
        The image that the user was looking at, for a single file whose name leads to none.
    readings : mapping
        What a table's numbers are said to mean, by its path inside the input. None leaves the table out.
    """

    path: Path
    role: Role = "auto"
    turn: int = 0
    exclusive: bool = False
    image: Location | None = None
    beside: Location | None = None
    readings: Mapping[str, Reading | None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What the user calls it."""
        return self.path.name

    @cached_property
    def is_bundle(self) -> bool:
        """Whether it is a zip or a folder."""
        return suffix_of(self.name) == ".zip" or self.path.is_dir()


@dataclass(eq=False)
class Branch:
    """The files of one input, sorted by what their names say they may be.

    Attributes
    ----------
    prefix : str
        Leads the files' names, to keep them apart from those of other branches. It is no part of a sample's name.
    descriptions : list of File
        Lists of class names, data.yaml and their like. Some may be among the `labels` too.
    alone : File or None
        The file that was opened for its own sake. The others are only what lies around it.
    findings : list of Finding
        What listing the files has met.
    replaced : dict
        The files that are left out for a later version, each with the input that brought it.
    replaced_by : DataInput or None
        The later version of the whole input, which then has no files.
    """

    input: DataInput
    prefix: str = ""
    pictures: list[File] = field(default_factory=list)
    labels: list[File] = field(default_factory=list)
    descriptions: list[File] = field(default_factory=list)
    others: list[File] = field(default_factory=list)
    alone: File | None = None
    findings: list[Finding] = field(default_factory=list)
    replaced: dict[str, DataInput] = field(default_factory=dict)
    replaced_by: DataInput | None = None

    def add(self, files: Iterable[File]) -> None:
        """Sort files in by their names."""
        for file in files:
            if file.suffix in images.SUFFIXES:
                self.pictures.append(file)
            elif base_of(file.name) in (RECIPE_FILE, SOURCES_FILE) or _ADE_ATTRIBUTES.search(file.name):
                self.others.append(file)
            else:
                self._add_unknown(file)

    def _add_unknown(self, file: File) -> None:
        describes = names.recognises(file.name)
        if describes:
            self.descriptions.append(file)
        if reader.may_hold_labels(file.name):
            self.labels.append(file)
        elif _is_unnamed_dicom(file):
            self.pictures.append(file)
        elif not describes:
            self.others.append(file)

    def remove(self, files: Set[File]) -> None:
        """Take files out."""
        for sort in (self.pictures, self.labels, self.descriptions, self.others):
            sort[:] = [file for file in sort if file not in files]

    def replace(self, files: Mapping[File, DataInput]) -> None:
        """Take files out, for each of which another input has brought a later version."""
        self.remove(files.keys())
        self.replaced.update({file.name: later for file, later in files.items()})

    @property
    def is_augmented(self) -> bool:
        """Whether it holds the two records that are saved beside an augmented dataset."""
        others = {file.name for file in self.others}
        folders = (name.removesuffix(RECIPE_FILE) for name in others if base_of(name) == RECIPE_FILE)
        return any(folder + SOURCES_FILE in others for folder in folders)

    @property
    def files(self) -> list[File]:
        """All of them. A file that is of two sorts comes twice."""
        return [*self.pictures, *self.labels, *self.descriptions, *self.others]


def _is_unnamed_dicom(file: File) -> bool:
    try:
        return bool(_NO_SUFFIX.fullmatch(file.suffix)) and series.is_dicom(file)
    except DataError:  # It is reported as unused.
        return False


@dataclass(eq=False)
class FileTree:
    """The branches that make one dataset, in the order of their arrival.

    `first_turns` has, for the images that were given again, the turn in which each first came.
    """

    root: Path
    branches: list[Branch]
    first_turns: dict[str, int] = field(default_factory=dict)

    @property
    def findings(self) -> list[Finding]:
        """What listing the files has met."""
        return [finding for branch in self.branches for finding in branch.findings]

    @property
    def is_augmented(self) -> bool:
        """Whether a recipe made the dataset."""
        return any(branch.is_augmented for branch in self.found)

    @cached_property
    def found(self) -> list[Branch]:
        """The branches that the images are looked for in: all but the exclusive ones."""
        return [branch for branch in self.branches if not branch.input.exclusive]

    def exclusive(self, role: Role) -> list[Branch]:
        """Return the branches that set aside whatever else is found for a role."""
        return [branch for branch in self.branches if branch.input.exclusive and branch.input.role == role]

    @property
    def alone(self) -> File | None:
        """The file that was opened for its own sake, with what lies around it, if the dataset is no more than that."""
        return self.found[0].alone if len(self.found) == 1 else None

    @property
    def is_lone_label_file(self) -> bool:
        """Whether `alone` is a label file, so that only the images which it names belong to the dataset."""
        return self.alone is not None and self.alone not in self.found[0].pictures

    @property
    def searched_folders(self) -> tuple[Path, ...]:
        """The folders on disk whose subfolders were searched for files."""
        folders = []
        for branch in self.branches:
            path = branch.input.path
            if path.is_dir():
                folders.append(path.resolve())
            elif branch is self.branches[0] and self.root.is_dir() and (not self.alone or self.is_lone_label_file):
                folders.append(self.root)
        return tuple(dict.fromkeys(folders))

    @cached_property
    def _branches_by_name(self) -> dict[str, Branch]:
        return {file.name: branch for branch in self.found for file in branch.files}

    def branch_of(self, name: str) -> Branch:
        """Return the branch of a file that was found, or of a folder in a zip or a folder."""
        if len(self.found) == 1:
            return self.found[0]
        if name in self._branches_by_name:
            return self._branches_by_name[name]
        holding = [branch for branch in self.found if name.startswith(branch.prefix)]
        return max(holding or self.found, key=lambda branch: (branch.input.is_bundle, len(branch.prefix)))

    def turn_of(self, name: str) -> int:
        """Return the turn in which a file first came."""
        return self.first_turns.get(name, self.input_of(name).turn)

    def sample_names(self, paths: Sequence[str], files: Sequence[File]) -> list[str]:
        """Name the samples whose images are `files`, and which have `paths` in the tree.

        A name seeds the sample's draws. So it is the one that the input would give alone, unless an earlier has that.
        """
        if len(self.found) == 1:
            return list(paths)
        names = list(paths)
        taken: set[str] = set()
        turns = [self.turn_of(file.name) for file in files]
        for at in sorted(range(len(files)), key=turns.__getitem__):
            offers = paths[at].removeprefix(files[at].source.prefix), paths[at], f"upload {turns[at]}/{paths[at]}"
            names[at] = next((offer for offer in offers if offer not in taken), offers[-1])
            taken.add(names[at])
        return names

    def input_of(self, name: str) -> DataInput:
        """Return what the user has said of a file that was found."""
        return self.branch_of(name).input
