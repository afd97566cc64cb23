"""Gives whole images the classes that their folders are named after, as torchvision's ImageFolder does."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.pairing.matching import Match
from augscope.formats.pairing.paths import folded, folder_of, place_of, split_named
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import FileTree

FORMAT = "class folders"

Parts = tuple[str, ...]

# Folders like these divide a collection by when or where it was made, and say nothing of what it shows.
_BATCH = re.compile(
    r"(?:batch|part|chunk|shard|fold|set|run|session|seq|sequence|scene|video|vid|clip|cam|camera|day|case|patient"
    r"|upload|images?|imgs?)[-_. ]*\d+.*|(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d.*|\d{3}(?:apple|canon|nikon|media)"
)
_NO_CLASS = re.compile(r"unlabell?ed|unsorted")


def class_folder_match(tree: FileTree, images: Sequence[File], paths: Sequence[str]) -> Match | None:
    """Return the classes of images that go by `paths`, if there are at least two. Each turn's folders stand alone."""
    by_turn: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, file in enumerate(images):
        given = tree.input_of(file.name)
        if given.is_bundle:
            by_turn[given.turn][folder_of(paths[at])].append(at)
    known = {name for folders in by_turn.values() for name in _sibling_classes(_parts_of(folders))}
    if len(known) < 2:
        return None
    sheet = LabelSheet(FORMAT, "/")
    match = Match(sheet, as_labels=True, as_detections=False)
    reference = ImageReference(sheet.origin)
    for folders in by_turn.values():
        shared = _shared_depth(_parts_of(folders)) if len(folders) > 1 else 0
        for folder, members in folders.items():
            name = _class_in(_split(folder)[shared:], known)
            if name is None:
                continue
            labels: list[int | str] = [name]
            for at in members:
                sheet.pictures[at] = reference
                sheet.image_labels[at] = labels
                match.samples[at] = at
    return match


def _split(folder: str) -> Parts:
    return tuple(part.removesuffix(".zip") for part in folder.split("/") if part)


def _parts_of(folders: Iterable[str]) -> list[Parts]:
    return [_split(folder) for folder in folders]


def _shared_depth(folders: Sequence[Parts]) -> int:
    """Count the leading folders that hold everything, and so are no class."""
    depth = 0
    while all(len(parts) > depth and parts[depth] == folders[0][depth] for parts in folders):
        depth += 1
    return depth


def _class_in(parts: Parts, known: Collection[str]) -> str | None:
    return next((part for part in parts if part in known), None)


def _sibling_classes(folders: Sequence[Parts]) -> Iterator[str]:
    """Yield the names of the first folders on the way down that have siblings and are neither splits nor batches."""
    children: dict[str, list[Parts]] = defaultdict(list)
    for parts in folders:
        if parts:
            children[parts[0]].append(parts[1:])
    if len(children) > 1 and not _are_containers(children):
        yield from (name for name in children if not _NO_CLASS.fullmatch(folded(name)))
        return
    below = [parts for each in children.values() for parts in each if parts]
    if any(map(split_named, children)) and len({parts[0] for parts in below}) > 1:
        # train/cat beside val/dog are two classes, although neither has a sibling.
        names = {parts[0] for parts in below if len(parts) == 1}
        if len(names) > 1 and not _are_containers(names):
            yield from names
    for each in children.values():
        yield from _sibling_classes(each)


def _are_containers(names: Collection[str]) -> bool:
    strict = {split_named(name) for name in names} - {None}
    loose = {split_named(name, loosely=True) for name in names} - {None}
    if len(loose) > 1 or "train" in strict or (strict and len(names) == 2):
        return True
    return all(not place_of(name) or _BATCH.fullmatch(folded(name)) for name in names)
