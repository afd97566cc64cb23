"""Divides a dataset into the splits of the output, and says which of them are augmented."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from augscope.checks.splits import original_of
from augscope.core.errors import AugscopeError
from augscope.core.sample import SPLITS, Split
from augscope.formats import FileDataset

UNSPLIT = "unsplit"
"""The folder of the samples that are in none of a dataset's splits."""


@dataclass(frozen=True)
class OutputSplit:
    """The samples of one split. Their `folder` is empty in a dataset without splits."""

    split: Split | None
    folder: str
    indices: Sequence[int]
    augmented: bool

    @property
    def is_training(self) -> bool:
        """Whether a model is to learn from them."""
        return self.split == "train" or (self.split is None and self.augmented)


def with_held_out(dataset: FileDataset, share: float) -> list[Split | None]:
    """Return each sample's split, with a share of the labelled training cases moved to val.

    The choice depends only on the samples' names. Each class of whole images gives its own share.
    """
    if not 0 < share < 1:
        raise AugscopeError(f"the share to hold out must be above 0 and below 1, got {share:g}")
    if "val" in dataset.members:
        raise AugscopeError("The dataset has a val split, so no images need to be held out. Leave --val-share out.")
    training = dataset.members.get("train") or dataset.members.get(None, ())
    cases: dict[Hashable, list[int]] = defaultdict(list)
    for index in training:
        if index not in dataset.unknown_labels:
            cases[case_of(dataset, index)].append(index)
    by_class: dict[Sequence[int], list[list[int]]] = defaultdict(list)
    for case in sorted(cases.values(), key=lambda case: shuffled_place(dataset.names[case[0]])):
        classes = dataset.image_labels[case[0]]
        by_class[classes if len(classes) == 1 else ()].append(case)

    splits = list(dataset.splits)
    for index in training:
        splits[index] = "train"
    for members in by_class.values():
        count = min(max(round(share * len(members)), 1), len(members) - 1)
        for case in members[:count]:
            for index in case:
                splits[index] = "val"
    if "val" not in splits:
        raise AugscopeError("There are too few labelled training images to hold any out.")
    return splits


def case_of(dataset: FileDataset, index: int) -> Hashable:
    """Return what the images of one subject share: their mask files, or the original that they were made from."""
    return original_of(dataset.names[index]) or dataset.mask_files(index) or index


def shuffled_place(name: str) -> bytes:
    """Return a key that sorts names in an order that looks random, and is the same in every run."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).digest()


def divide(
    dataset: FileDataset,
    splits: Sequence[Split | None],
    only: str | None,
    augment: Collection[str] | None,
) -> list[OutputSplit]:
    """Return what is written of a dataset whose samples have these `splits`: all, or `only` one split."""
    members: dict[Split | None, list[int]] = defaultdict(list)
    for index, split in enumerate(splits):
        members[split].append(index)
    for name in (only, *(augment or ())):
        if name not in members:
            dataset.indices_of(name)  # Says which splits there are.
        if only not in (None, name):
            raise AugscopeError(f"The split {name} cannot be augmented, since only {only} is to be written.")
    if list(members) == [None]:
        return [OutputSplit(None, "", members[None], augmented=True)]
    training = "train" if "train" in members else None
    augmented: Collection[str | None] = [only or training] if augment is None else augment
    return [
        OutputSplit(name, name or UNSPLIT, members[name], name in augmented)
        for name in (*SPLITS, None)
        if name in members and only in (None, name)
    ]
