"""Gives whole images the classes that their folders are named after, as torchvision's ImageFolder does."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set

from augscope.formats.images import DICOM_SUFFIXES, VOLUME_SUFFIXES
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.pairing.paths import folded, folder_of, place_of, split_named, stem_of
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import FileTree

FORMAT = "class folders"

FolderPath = tuple[str, ...]

# Folders like these divide a collection by when or where it was made, and say nothing of what it shows.
_BATCH = re.compile(
    r"(?:batch|part|chunk|shard|fold|set|run|session|seq|sequence|scene|video|vid|clip|cam|camera|day|case|patient"
    r"|upload|images?|imgs?)[-_. ]*\d+.*|(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d.*|\d{3}(?:apple|canon|nikon|media)"
)
_ALL_IMAGES = re.compile(r"images|imgs?|jpegimages")
_NO_CLASS = re.compile(r"unlabell?ed|unsorted")


def class_folder_match(
    tree: FileTree, images: Sequence[File], paths: Sequence[str], splits: Set[str]
) -> SheetMatch | None:
    """Return the classes of images that go by `paths`, if there are at least two. Each turn's folders stand alone.

    `splits` has the names of the folders that are declared to be splits.
    """
    by_turn: dict[int, dict[FolderPath, list[int]]] = defaultdict(lambda: defaultdict(list))
    for at, file in enumerate(images):
        given = tree.input_of(file.name)
        if given.is_bundle:
            by_turn[given.turn][_parts_of(folder_of(paths[at]))].append(at)
    class_folders = {turn: set(_class_folders(folders, 0, splits)) for turn, folders in by_turn.items()}
    known = {folder[-1] for folders in class_folders.values() for folder in folders}
    if len(known) < 2 or _are_cases(known, images):
        return None
    sheet = LabelSheet(FORMAT, "/")
    match = SheetMatch(sheet, as_labels=True, as_detections=False)
    reference = ImageReference(sheet.origin)
    for turn, folders in by_turn.items():
        for folder, members in folders.items():
            labels = _classes_of(folder, class_folders[turn], known)
            for at in members if labels else ():
                sheet.pictures[at] = reference
                sheet.image_labels[at] = labels
                match.samples[at] = at
    return match


def _are_cases(names: Collection[str], images: Sequence[File]) -> bool:
    """Tell whether folders of scans are named after patients. Classes such as CT-0 have several scans each."""
    if any(file.suffix not in DICOM_SUFFIXES | VOLUME_SUFFIXES for file in images):
        return False
    # Each patient's folder has the same few scans, such as image.nrrd and atrium.nrrd.
    folders_with = Counter(stem_of(file.name) for file in images)
    is_numbered = len({re.sub(r"\d+$", "", stem) for stem in folders_with}) < len(folders_with)
    if min(folders_with.values()) >= len(names) and not is_numbered:
        return True
    case_number = r"\d" if len(names) == len(images) else r"\d\d"
    return all(re.search(case_number, name) for name in names)


def _parts_of(folder: str) -> FolderPath:
    return tuple(part.removesuffix(".zip") for part in folder.split("/") if part)


def _classes_of(folder: FolderPath, class_folders: Collection[FolderPath], known: Collection[str]) -> list[int | str]:
    """A folder that is alone in its split is a class too, if it is one elsewhere."""
    for depth in range(1, len(folder) + 1):
        if folder[:depth] in class_folders:
            return [folder[depth - 1]]
    if not folder or folder[-1] not in known:
        return []
    is_split = split_named(folder[-1]) and not any(map(split_named, folder[:-1]))
    return [] if is_split else [folder[-1]]


def _class_folders(folders: Collection[FolderPath], depth: int, splits: Set[str]) -> Iterator[FolderPath]:
    """Yield the first folders on the way down that have siblings, and are neither splits nor batches."""
    children: dict[str, list[FolderPath]] = defaultdict(list)
    for parts in folders:
        if len(parts) > depth:
            children[parts[depth]].append(parts)
    if len(children) > 1 and splits.isdisjoint(children) and not _are_containers(children, depth):
        yield from (each[0][: depth + 1] for name, each in children.items() if not _NO_CLASS.fullmatch(folded(name)))
        return
    found = [folder for each in children.values() for folder in _class_folders(each, depth + 1, splits)]
    yield from found
    # Beside train/cat and train/dog, val/owl is a class although it has no sibling.
    lone = (each[0] for name, each in children.items() if len(each) == 1 and split_named(name))
    for parts in lone if found else ():
        if len(parts) == depth + 2 and _may_be_class(parts[-1]):
            yield parts


def _are_containers(children: Mapping[str, list[FolderPath]], depth: int) -> bool:
    """Tell whether sibling folders divide the dataset in another way than by class."""
    if len({split_named(name, loosely=True) for name in children} - {None}) > 1:
        return True
    if {"valid", "invalid"} <= set(map(folded, children)):
        return False
    for name in filter(split_named, children):
        # Among bus and car, train is a class.
        if len(children) == 2 or any(len(parts) > depth + 1 for parts in children[name]):
            return True
    return any(_ALL_IMAGES.fullmatch(folded(name)) for name in children) or not any(map(_may_be_class, children))


def _may_be_class(name: str) -> bool:
    return bool(place_of(name)) and not _BATCH.fullmatch(folded(name)) and not _NO_CLASS.fullmatch(folded(name))
