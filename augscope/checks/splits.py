"""Compares a dataset's samples: an image that is in two splits or two classes, and a class that a split lacks."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.checks import likeness
from augscope.checks.kinds import SPLIT_CLASS_MISSING, SPLIT_LEAK
from augscope.core.errors import DataError
from augscope.core.findings import Finding, counted, some
from augscope.core.sample import SPLITS, Split
from augscope.formats import FileDataset
from augscope.formats.labels.kinds import CLASS_CONFLICT

_COMPARED_SIDE = 64
_FEW_LABELS = 8
_ROBOFLOW_NAME = re.compile(r"([^/]+_(?:jpe?g|png|bmp))\.rf\.[0-9a-f]+\.\w+$", re.IGNORECASE)


class ImageLook(NamedTuple):
    """What is kept of an image to find it again."""

    digest: bytes
    signature: NDArray[np.float32]

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> ImageLook:
        """Describe an image, or the middle of a clip or a volume."""
        pixels = pixels if pixels.ndim == 3 else pixels[len(pixels) // 2]
        return cls(hashlib.sha256(np.ascontiguousarray(pixels).data).digest(), likeness.signature(pixels))


def has_splits(dataset: FileDataset) -> bool:
    """Tell whether there are splits to compare."""
    return len(dataset.members.keys() - {None}) > 1


def are_compared(dataset: FileDataset) -> bool:
    """Tell whether a copy of an image could be a fault in this dataset."""
    return has_splits(dataset) or dataset.has_image_labels


def original_of(name: str) -> str | None:
    """Return the original's name where an image is called as Roboflow calls its augmented copies."""
    found = _ROBOFLOW_NAME.search(name)
    return found[1] if found else None


def check_split_classes(dataset: FileDataset) -> Iterator[Finding]:
    """Report the classes of objects, and of whole images, that a labelled split lacks."""
    if not has_splits(dataset):
        return
    table = dataset.rows().table
    of_objects: dict[Split, Collection[int]] = {}
    of_images: dict[Split, Collection[int]] = {}
    for split, indices in dataset.members.items():
        if split:
            of_objects[split] = np.unique(table.labels[np.isin(table.sample, indices) & ~table.crowd]).tolist()
            of_images[split] = {label for index in indices for label in dataset.image_labels[index]}
    yield from _lacking_classes(of_objects, dataset.classes, "objects")
    yield from _lacking_classes(of_images, dataset.classes, "images")


class SplitComparison:
    """Collects what decoding shows of each sample, and compares the samples once all have been seen."""

    def __init__(self) -> None:
        self._looks: dict[int, ImageLook | None] = {}
        self._labels: dict[Split, set[int]] = defaultdict(set)
        self._names: dict[int, str] = {}
        self._are_counted = True

    def add(
        self,
        dataset: FileDataset,
        index: int,
        look: ImageLook | None,
        labels: Collection[int],
        names: Mapping[int, str],
    ) -> list[Finding]:
        """Take a sample's image, and its mask file's labels with their names. The last sample brings the findings."""
        self._looks[index] = look
        if split := dataset.splits[index]:
            self._labels[split].update(labels)
            self._names.update(names)
            self._are_counted &= max(labels, default=0) == len(labels)
        if len(self._looks) < len(dataset):
            return []
        looks = {at: each for at, each in sorted(self._looks.items()) if each}
        findings = [*_leaks(dataset, looks), *_class_conflicts(dataset, looks)]
        most = max(map(len, self._labels.values()), default=0)
        if self._names or not self._are_counted or most <= _FEW_LABELS:  # Otherwise the labels count objects.
            findings += _lacking_classes(self._labels, self._names, "masks")
        self._looks = {}
        return findings


def _lacking_classes(used: Mapping[Split, Collection[int]], names: Mapping[int, str], what: str) -> Iterator[Finding]:
    everywhere = {label for labels in used.values() for label in labels}
    for split in SPLITS:
        if used.get(split) and (lacking := sorted(everywhere.difference(used[split]))):
            classes = [names.get(label, label) for label in lacking]
            count = counted(len(lacking), "class")
            message = f"The {what} of {split} lack {count} that another split has: {some(classes, 12)}."
            harm = "learned" if split == "train" else "scored there"
            cause = f"A class that {split} lacks cannot be {harm}. Split by class, or add images."
            yield SPLIT_CLASS_MISSING(message, cause=cause, facts={"split": split, "classes": classes})


def _by_digest(looks: Mapping[int, ImageLook], indices: Collection[int]) -> dict[bytes, list[int]]:
    groups = defaultdict(list)
    for index in indices:
        groups[looks[index].digest].append(index)
    return groups


def _class_conflicts(dataset: FileDataset, looks: Mapping[int, ImageLook]) -> Iterator[Finding]:
    def classes_of(index: int) -> list[str]:
        return [dataset.classes.get(label, str(label)) for label in sorted(dataset.image_labels[index])]

    classified = [index for index in looks if dataset.image_labels[index]]
    for first, *others in _by_digest(looks, classified).values():
        for index in others:
            own, theirs = classes_of(index), classes_of(first)
            if own != theirs and are_identical(dataset, index, first):
                name, other = dataset.names[index], dataset.names[first]
                message = f"One picture is in two classes: {name} is {some(own)}, and {other} is {some(theirs)}."
                yield CLASS_CONFLICT(message, sample=name, facts={"copies": [other]})


def _leaks(dataset: FileDataset, looks: Mapping[int, ImageLook]) -> Iterator[Finding]:
    members = {split: [at for at in dataset.members.get(split, ()) if at in looks] for split in SPLITS}
    for first, second in combinations((split for split in SPLITS if members[split]), 2):
        earlier, later = members[first], members[second]
        alike = _by_digest(looks, earlier)
        suspects: dict[int, list[tuple[int, bool]]] = defaultdict(list)
        signatures = (np.stack([looks[at].signature for at in each]) for each in (later, earlier))
        for row, other, mirrored in likeness.candidates(*signatures):
            suspects[later[row]].append((earlier[other], mirrored))
        originals = {original: at for at in earlier if (original := original_of(dataset.names[at]))}
        for index in later:
            # A copy in another format has another preview, and so is found by its signature.
            digests = [looks[index].digest, *(looks[other].digest for other, _ in suspects[index])]
            candidates = [other for digest in dict.fromkeys(digests) for other in alike.get(digest, ())]
            copies = [other for other in candidates if are_identical(dataset, index, other)]
            if copies:
                yield _leak(dataset, index, "is identical to", copies, identical=True)
            elif near := next((each for each in suspects[index] if _are_alike(dataset, index, *each)), None):
                how = "is nearly the same image, mirrored, as" if near[1] else "is nearly the same image as"
                yield _leak(dataset, index, how, [near[0]], identical=False)
            elif (original := original_of(dataset.names[index])) and original in originals:
                yield _leak(
                    dataset, index, "is named as a copy of the same image as", [originals[original]], identical=False
                )


def _leak(dataset: FileDataset, index: int, how: str, others: list[int], *, identical: bool) -> Finding:
    name, copies = dataset.names[index], [dataset.names[other] for other in others]
    message = f"{name} in {dataset.splits[index]} {how} {some(copies)} in {dataset.splits[others[0]]}."
    return SPLIT_LEAK(message, sample=name, fault=identical, facts={"copies": copies, "identical": identical})


def are_identical(dataset: FileDataset, index: int, other: int) -> bool:
    """Tell whether two images have the very same pixels."""
    try:
        if dataset.header(index).extents != dataset.header(other).extents:
            return False
        return np.array_equal(dataset.read(index, mask=False).image, dataset.read(other, mask=False).image)
    except DataError:
        return False


def _are_alike(dataset: FileDataset, index: int, other: int, mirrored: bool) -> bool:
    try:
        first, second = (dataset.preview(at, 2 * _COMPARED_SIDE) for at in (index, other))
    except DataError:
        return False
    if mirrored:
        first = first[:, ::-1]
    return likeness.are_alike(likeness.thumbnail(first, _COMPARED_SIDE), likeness.thumbnail(second, _COMPARED_SIDE))
