"""Compares a dataset's splits: an image that is in two of them, and a class that one lacks."""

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
from augscope.core.errors import DataError
from augscope.core.findings import Finding, counted, some
from augscope.core.sample import SPLITS, Split
from augscope.formats import FileDataset

_COMPARED_SIDE = 64
_FEW_LABELS = 8
# Roboflow names each augmented copy after its original.
_ORIGINAL = re.compile(r"([^/]+_(?:jpe?g|png|bmp))\.rf\.[0-9a-f]+\.\w+$", re.IGNORECASE)
_LEAK = "The dataset was split after copies or neighbouring frames were added. Scores will look better than they are."


class Look(NamedTuple):
    """What is kept of an image to find it again."""

    digest: bytes
    signature: NDArray[np.float32]

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> Look:
        """Describe an image, or the middle of a clip or a volume."""
        pixels = pixels if pixels.ndim == 3 else pixels[len(pixels) // 2]
        return cls(hashlib.sha256(np.ascontiguousarray(pixels).data).digest(), likeness.signature(pixels))


def has_splits(dataset: FileDataset) -> bool:
    """Tell whether there are splits to compare."""
    return len(dataset.members.keys() - {None}) > 1


def check_split_classes(dataset: FileDataset) -> Iterator[Finding]:
    """Report the classes of objects that a labelled split lacks."""
    if has_splits(dataset):
        table = dataset.rows().table
        rows = {split: np.isin(table.sample, indices) & ~table.crowd for split, indices in dataset.members.items()}
        used = {split: np.unique(table.labels[mine]).tolist() for split, mine in rows.items() if split}
        yield from _lacking_classes(used, dataset.classes, "objects")


class SplitComparison:
    """Collects what decoding shows of each sample, and compares the splits once all have been seen."""

    def __init__(self) -> None:
        self._looks: dict[int, Look | None] = {}
        self._labels: dict[Split, set[int]] = defaultdict(set)
        self._names: dict[int, str] = {}
        self._are_counted = True

    def add(
        self, dataset: FileDataset, index: int, look: Look | None, labels: Collection[int], names: Mapping[int, str]
    ) -> list[Finding]:
        """Take a sample's image, and its mask file's labels with their names. The last sample brings the findings."""
        self._looks[index] = look
        if split := dataset.splits[index]:
            self._labels[split].update(labels)
            self._names.update(names)
            self._are_counted &= max(labels, default=0) == len(labels)
        if len(self._looks) < len(dataset):
            return []
        findings = list(_leaks(dataset, {at: each for at, each in self._looks.items() if each}))
        most = max(map(len, self._labels.values()), default=0)
        if self._names or not self._are_counted or most <= _FEW_LABELS:  # Otherwise the labels count objects.
            findings += _lacking_classes(self._labels, self._names, "masks")
        self._looks = {}
        return findings


def _lacking_classes(used: Mapping[Split, Collection[int]], names: Mapping[int, str], what: str) -> Iterator[Finding]:
    everywhere = {label for labels in used.values() for label in labels}
    for split in SPLITS:
        if used.get(split) and (lacking := sorted(everywhere.difference(used[split]))):
            listed = some([names.get(label, label) for label in lacking], 12)
            message = f"The {what} of {split} lack {counted(len(lacking), 'class')} that another split has: {listed}."
            cause = f"A class that {split} lacks cannot be {'learned' if split == 'train' else 'scored there'}."
            yield Finding(None, "split_class_missing", message, f"{cause} Split by class, or add images.", False)


def _leaks(dataset: FileDataset, looks: Mapping[int, Look]) -> Iterator[Finding]:
    members = {split: [at for at in dataset.members.get(split, ()) if at in looks] for split in SPLITS}
    for first, second in combinations((split for split in SPLITS if members[split]), 2):
        earlier, later = members[first], members[second]
        digests = {looks[at].digest: at for at in reversed(earlier)}
        suspects = {at: [(digests[looks[at].digest], False)] if looks[at].digest in digests else [] for at in later}
        signatures = (np.stack([looks[at].signature for at in each]) for each in (later, earlier))
        for row, other, mirrored in likeness.candidates(*signatures):
            suspects[later[row]].append((earlier[other], mirrored))
        originals = {found[1]: at for at in earlier if (found := _ORIGINAL.search(dataset.names[at]))}
        for at, others in suspects.items():
            name, found = dataset.names[at], _ORIGINAL.search(dataset.names[at])
            verdicts = [(each, other) for other, flip in others[:2] if (each := _compare(dataset, at, other, flip))]
            if not verdicts and found and found[1] in originals:
                verdicts = [("is named as a copy of the same image as", originals[found[1]])]
            for verdict, other in verdicts[:1]:
                message = f"{name} in {second} {verdict} {dataset.names[other]} in {first}."
                yield Finding(name, "split_leak", message, _LEAK, fault=verdict == _IDENTICAL)


_IDENTICAL = "is identical to"


def _compare(dataset: FileDataset, index: int, other: int, mirrored: bool) -> str:
    """Say how an image stands to another; nothing if they differ."""
    try:
        first, second = (dataset.preview(at, 2 * _COMPARED_SIDE) for at in (index, other))
        # A JPEG's preview is smaller than that of its copy in another format.
        may_be = first.shape != second.shape or np.array_equal(first, second)
        may_be = may_be and dataset.header(index).extents == dataset.header(other).extents
        if may_be and np.array_equal(dataset.read(index, mask=False).image, dataset.read(other, mask=False).image):
            return _IDENTICAL
    except DataError:
        return ""
    pair = (likeness.thumbnail(each, _COMPARED_SIDE) for each in (first[:, ::-1] if mirrored else first, second))
    return f"is nearly the same image{', mirrored,' * mirrored} as" if likeness.are_alike(*pair) else ""
