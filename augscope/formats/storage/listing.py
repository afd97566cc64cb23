"""Makes the tree of a path on disk, and of the paths that are named beside it as its labels, masks or detections."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.findings import unreadable
from augscope.core.progress import Progress
from augscope.formats import images
from augscope.formats.pairing.paths import stem_of
from augscope.formats.storage.files import Archive, File, FileSource, Folder, suffix_of
from augscope.formats.storage.tree import Branch, DataInput, FileTree

StrPath = str | os.PathLike[str]

# How far below a lone label file its images are looked for: images/train/ is two levels.
_IMAGE_DEPTH = 2
_YAML = (".yaml", ".yml")


def tree_of_path(path: StrPath, named: Sequence[DataInput], progress: Progress) -> FileTree:
    """List a folder, a zip, a data.yaml, or one file with what belongs to it."""
    given = DataInput(Path(path))
    _check_exists(given.path)
    suffix = suffix_of(given.name)
    root: FileSource
    if given.is_bundle:
        root = source_of(given.path)
        branch = _list_whole(given, root, progress)
    elif suffix in _YAML:
        root = Folder(given.path.parent)
        branch = _list_whole(given, root, progress)
        branch.remove({file for file in branch.descriptions if _is_other_version(file, given.name)})
    else:
        root = Folder(given.path.parent, 0 if suffix in images.SUFFIXES else _IMAGE_DEPTH)
        branch = _list_lone_file(given, root)
    return FileTree(root.path, [branch, *(_list_named(each, root, progress) for each in named)])


def source_of(path: Path, prefix: str = "") -> FileSource:
    """Return the source of a folder or a zip."""
    return Folder(path, prefix=prefix) if path.is_dir() else Archive(path, prefix)


def _check_exists(path: Path) -> None:
    if not (path.is_dir() or path.is_file()):
        raise DataError(f"{path} is not a file or a folder." if path.exists() else f"{path} does not exist.")


def _is_other_version(file: File, chosen: str) -> bool:
    """The YAML files beside the chosen one describe other folds or versions of the dataset."""
    return file.suffix in _YAML and "/" not in file.name and file.name != chosen


def _list_whole(given: DataInput, source: FileSource, progress: Progress) -> Branch:
    branch = Branch(given)
    branch.add(File(source, name) for name in source.names(branch.findings, progress))
    if branch.pictures or isinstance(source, Archive):
        return branch
    zips = [file for file in branch.others if file.suffix == ".zip"]
    branch.remove(set(zips))
    for file in zips:
        # images.zip beside masks.zip are told apart by their own names.
        archive = Archive(source.path / file.name, file.name[:-4] + "/" if len(zips) > 1 else "")
        try:
            branch.add(File(archive, name) for name in archive.names(branch.findings, progress))
        except DataError as error:
            branch.findings.append(unreadable(error, file=file.name))
    return branch


def _list_beside(given: DataInput, folder: FileSource) -> Branch:
    branch = Branch(given)
    branch.add(File(folder, name) for name in folder.names([]))
    branch.descriptions = [file for file in branch.descriptions if "/" not in file.name]
    branch.others = []
    return branch


def _list_lone_file(given: DataInput, folder: FileSource) -> Branch:
    branch = _list_beside(given, folder)
    branch.alone = File(folder, given.name)
    if branch.alone.suffix in images.SUFFIXES:
        images.read_header(branch.alone)
        branch.pictures = [branch.alone]
        branch.labels = [file for file in branch.labels if stem_of(file.name) == stem_of(given.name)]
    else:
        branch.labels = [branch.alone]
    return branch


def _list_named(given: DataInput, root: FileSource, progress: Progress) -> Branch:
    """List a path that is named beside the dataset. Files inside the dataset keep the names that they have there."""
    _check_exists(given.path)
    if given.is_bundle:
        listed = _list_whole(given, source_of(given.path), progress)
        branch = Branch(given, findings=listed.findings)
        branch.add(_seen_from(root, file) for file in dict.fromkeys(listed.files))
    else:
        folder = Folder(given.path.parent, 0)
        alone = _seen_from(root, File(folder, given.name))
        descriptions = [_seen_from(root, file) for file in _list_beside(given, folder).descriptions]
        branch = Branch(given, descriptions=descriptions, alone=alone)
        if given.role == "mask":
            images.read_header(alone)
            branch.pictures = [alone]
        else:
            branch.labels = [alone]
    if given.role == "mask" and not branch.pictures:
        raise DataError(f"{given.path} holds no masks.")
    if given.role != "mask" and not branch.labels:
        raise DataError(f"{given.path} holds no {given.role}.")
    return branch


def _seen_from(root: FileSource, file: File) -> File:
    path = file.path
    if path is None or not isinstance(root, Folder) or not path.is_relative_to(root.path):
        return file
    return File(root, path.relative_to(root.path).as_posix())
