"""Lists the files behind the paths that the user gave."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.core.progress import Progress
from augscope.formats import images
from augscope.formats.labels import names, reader
from augscope.formats.pairing.paths import RECIPE_FILE, SOURCES_FILE, stem_of
from augscope.formats.storage.files import Archive, File, Folder, Source, suffix_of

StrPath = str | os.PathLike[str]

# How far below a lone label file its images are looked for: images/train/ is two levels.
_IMAGE_DEPTH = 2


@dataclass
class Listing:
    """The files of a path, by what they may be. `alone` is the one file that the path names, if it does."""

    source: Source
    pictures: list[File]
    labels: list[File]
    class_names: list[File]
    alone: File | None = None
    has_recipe: bool = False
    zips: Sequence[str] = ()
    others: list[File] = field(default_factory=list)
    """Files of no kind that is read."""

    @classmethod
    def of(cls, source: Source, files: list[File]) -> Listing:
        """Sort files by their names."""
        listing = cls(source, [], [], [])
        for file in files:
            suffix = suffix_of(file.name)
            if suffix in images.SUFFIXES:
                listing.pictures.append(file)
                continue
            if suffix == ".json" and file.name.rpartition("/")[2] == RECIPE_FILE:
                listing.has_recipe |= any(other.name == file.name.replace(RECIPE_FILE, SOURCES_FILE) for other in files)
                continue
            if naming := names.recognises(file.name):
                listing.class_names.append(file)
            if suffix in reader.SUFFIXES and (not naming or stem_of(file.name) == "labels" or suffix == ".json"):
                listing.labels.append(file)
            elif not naming and file.name.rpartition("/")[2] != SOURCES_FILE:
                listing.others.append(file)
        return listing


def list_set(path: StrPath, findings: list[Finding], progress: Progress) -> Listing:
    """List a dataset: a folder, a zip, a data.yaml, or one file with what belongs to it."""
    given = _existing(path)
    suffix = suffix_of(given.name)
    if given.is_dir() or suffix in (".zip", ".yaml", ".yml"):
        is_yaml = not given.is_dir() and suffix != ".zip"
        listing = _list_whole(given.parent if is_yaml else given, findings, progress)
        if is_yaml:  # Those beside it describe other folds or versions of the dataset.
            is_rival = (
                file for file in listing.class_names if file.suffix in (".yaml", ".yml") and "/" not in file.name
            )
            rivals = {file for file in is_rival if file.name != given.name}
            listing.class_names = [file for file in listing.class_names if file not in rivals]
        return listing
    is_picture = suffix in images.SUFFIXES
    listing = _list_beside(given, 0 if is_picture else _IMAGE_DEPTH)
    assert listing.alone is not None
    if is_picture:
        listing.pictures = [listing.alone]
        listing.labels = [file for file in listing.labels if stem_of(file.name) == stem_of(given.name)]
    else:
        listing.labels = [listing.alone]
    return listing


def list_named(path: StrPath, within: Listing, findings: list[Finding], progress: Progress) -> Listing:
    """List a path that the user named beside the dataset. Files inside the dataset keep their names there."""
    given = _existing(path)
    whole = given.is_dir() or suffix_of(given.name) == ".zip"
    listing = _list_whole(given, findings, progress) if whole else _list_beside(given, 0)

    def rooted(file: File) -> File:
        path, root = file.path, within.source.path
        inside = path is not None and isinstance(within.source, Folder) and path.is_relative_to(root)
        return File(within.source, path.relative_to(root).as_posix()) if path and inside else file

    if listing.alone:
        alone = rooted(listing.alone)
        return Listing(listing.source, [alone], [alone], list(map(rooted, listing.class_names)), alone)
    groups = listing.pictures, listing.labels, listing.class_names, listing.others
    pictures, labels, class_names, others = (list(map(rooted, files)) for files in groups)
    return Listing(listing.source, pictures, labels, class_names, others=others)


def _existing(path: StrPath) -> Path:
    given = Path(path)
    if not (given.is_dir() or given.is_file()):
        raise DataError(f"{given} is not a file or a folder." if given.exists() else f"{given} does not exist.")
    return given


def _list_beside(path: Path, depth: int) -> Listing:
    folder = Folder(path.parent, depth)
    listing = Listing.of(folder, [File(folder, name) for name in folder.names([])])
    listing.class_names = [file for file in listing.class_names if "/" not in file.name]
    listing.alone, listing.others = File(folder, path.name), []
    return listing


def _list_whole(path: Path, findings: list[Finding], progress: Progress) -> Listing:
    source = Folder(path) if path.is_dir() else Archive(path)
    files = [File(source, name) for name in source.names(findings, progress)]
    listing = Listing.of(source, files)
    if listing.pictures or not path.is_dir():
        return listing
    zips = [file.name for file in files if file.suffix == ".zip"]
    for name in zips:
        # images.zip beside masks.zip are told apart by their own names.
        archive = Archive(path / name, name[:-4] + "/" if len(zips) > 1 else "")
        files += [File(archive, member) for member in archive.names(findings, progress)]
    return (
        replace(Listing.of(source, [file for file in files if file.name not in zips]), zips=zips) if zips else listing
    )
