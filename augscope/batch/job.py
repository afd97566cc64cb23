"""One run's decisions: which samples are augmented, where each goes, and in what form."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from augscope.batch.contents import Contents
from augscope.batch.naming import output_stems
from augscope.core.errors import AugscopeError
from augscope.core.sample import SPLITS, Split
from augscope.formats import FileDataset
from augscope.formats.writing import yolo
from augscope.recipe import Recipe

Format = Literal["coco", "yolo"]

UNSPLIT = "unsplit"
"""The folder of the samples that are in none of a dataset's splits."""

_FIRST_CHANNEL = re.compile(r"_0000(?=(\.\w+){1,2}$)")


def _has_pictures(recipe: Recipe) -> bool:
    """Tell whether a recipe's output has images, masks and labels, as it does unless the recipe only suppresses."""
    steps = recipe.active_steps
    return any(step.changes_picture for step in steps) or not any(step.op == "nms" for step in steps)


@dataclass(frozen=True)
class Part:
    """The samples of one split. Their `folder` is empty in a dataset without splits."""

    split: Split | None
    folder: str
    indices: Sequence[int]
    augmented: bool
    labelled: bool
    """Whether a label file speaks of any of them."""


def _parts(dataset: FileDataset, split: str | None, augment: Collection[str] | None, *, pictures: bool) -> list[Part]:
    """Return what is written of a dataset, with the arguments of `apply_recipe`. Detections alone are not divided."""
    for name in augment or ():
        dataset.indices_of(name)  # says which splits there are, if this is none
        if split not in (None, name):
            raise AugscopeError(f"The split {name} cannot be augmented, since only {split} is to be written.")
    if not pictures or list(dataset.members) == [None]:
        return [Part(None, "", dataset.indices_of(split), augmented=True, labelled=True)]
    dataset.indices_of(split)
    training = "train" if "train" in dataset.members else None
    augmented: Collection[str | None] = [split or training] if augment is None else augment
    return [
        Part(name, name or UNSPLIT, indices, name in augmented, bool(dataset.labelled[list(indices)].any()))
        for name in (*SPLITS, None)
        if (indices := dataset.members.get(name)) and split in (None, name)
    ]


@dataclass(frozen=True, eq=False)
class Job:
    """All that a worker needs. Item k is draw ``k % draws`` of sample ``k // draws``.

    A sample that is carried over has only the item of draw 0.
    """

    recipe: Recipe
    dataset: FileDataset
    parts: Sequence[Part]
    contents: Contents
    format: Format
    task: yolo.Task
    draws: int = 1
    lossless: bool = False
    device: str = "cpu"

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        dataset: FileDataset,
        format: Format,
        task: yolo.Task | None,
        split: str | None,
        augment: Collection[str] | None,
        **options: Any,
    ) -> Job:
        """Check the arguments of `apply_recipe`, and look at the dataset."""
        if format not in ("coco", "yolo"):
            raise AugscopeError(f"format must be coco or yolo, got {format!r}")
        if task is not None and (format != "yolo" or task not in yolo.TASKS):
            raise AugscopeError(f"task is for the format yolo, and one of {', '.join(yolo.TASKS)}; got {task!r}")
        pictures = _has_pictures(recipe)
        parts = _parts(dataset, split, [augment] if isinstance(augment, str) else augment, pictures=pictures)
        contents = Contents.of(dataset, [index for part in parts for index in part.indices], recipe, pictures=pictures)
        if task == "pose" and not contents.labels.keypoints:
            raise AugscopeError("The task pose needs keypoints, and this dataset has none.")
        return cls(recipe, dataset, parts, contents, format, task or contents.labels.task, **options)

    @cached_property
    def has_detections(self) -> bool:
        """Whether the output has detections."""
        return any(step.op == "nms" for step in self.recipe.active_steps)

    @cached_property
    def has_pictures(self) -> bool:
        """Whether it has images, masks and labels."""
        return _has_pictures(self.recipe)

    @property
    def has_splits(self) -> bool:
        """Whether it has a folder for each split."""
        return bool(self.parts[0].folder)

    @cached_property
    def keeps_unlabelled(self) -> bool:
        """Whether an image that no label file speaks of stays so, or is written as one without objects."""
        return self.has_splits and bool(self.dataset.labelled.any())

    @cached_property
    def unread(self) -> dict[str, str]:
        """Why a sample's label file could not be read, by the sample's name."""
        return dict(self.dataset.unread)

    @cached_property
    def classes(self) -> Mapping[int, str]:
        """The name of every box label."""
        return self.dataset.all_classes

    @cached_property
    def label_rows(self) -> yolo.Schema:
        """What YOLO's label files hold."""
        return yolo.Schema(self.classes, self.task, self.contents.labels.keypoints)

    @cached_property
    def detection_rows(self) -> yolo.Schema:
        """What YOLO's files of detections hold."""
        return yolo.Schema(self.classes, self.contents.detections.task, self.contents.detections.keypoints)

    @cached_property
    def mask_numbers(self) -> dict[int, int]:
        """The mask labels that change, with their new values.

        Masks that are numbered as the boxes are follow those to YOLO's numbers, plus 1 since 0 is the background. Any
        label that was in the way takes a place that came free.
        """
        names = {label: name for label, name in self.contents.mask_classes.items() if label}
        if self.format != "yolo" or not names:
            return {}
        for shift in (0, 1):
            if all(self.classes.get(label - shift) == name for label, name in names.items()):
                labels = (label for label in self.classes if label + shift > 0)
                moves = {label + shift: self.label_rows.numbers[label] + 1 for label in labels}
                in_the_way, freed = set(moves.values()) - set(moves), set(moves) - set(moves.values())
                moves |= dict(zip(sorted(in_the_way), sorted(freed), strict=True))
                return {old: new for old, new in moves.items() if old != new}
        return {}

    @cached_property
    def _places(self) -> dict[int, tuple[Part, str]]:
        return {
            index: (part, f"{part.folder}/{stem}".removeprefix("/"))
            for part in self.parts
            for index, stem in zip(part.indices, output_stems(list(map(self._name, part.indices))), strict=True)
        }

    def _name(self, index: int) -> str:
        name = self.dataset.names[index]
        return _FIRST_CHANNEL.sub("", name) if self.has_channel_files(index) else name

    def has_channel_files(self, index: int) -> bool:
        """Tell whether an image is stored, and so written, as nnU-Net's CASE_0000, CASE_0001 and so on."""
        is_declared = self.dataset.channel_names and _FIRST_CHANNEL.search(self.dataset.names[index])
        return bool(is_declared) or len(self.dataset.image_files(index)) > 1

    @cached_property
    def _first_with_mask(self) -> dict[object, int]:
        indices = reversed(range(len(self.dataset)))
        return {(self.dataset.splits[at], files): at for at in indices if (files := self.dataset.mask_files(at))}

    def part(self, index: int) -> Part:
        """Return the part that a sample is in."""
        return self._places[index][0]

    def stem(self, item: int) -> str:
        """Return an item's path below ``images/``, without an extension."""
        index, draw = divmod(item, self.draws)
        part, stem = self._places[index]
        return f"{stem}_{draw}" if part.augmented and self.draws > 1 else stem

    def drawn_as(self, index: int) -> str:
        """Return the name that decides a sample's draws. Images that share a mask are one case, and get the same."""
        case = self.dataset.splits[index], self.dataset.mask_files(index)
        return self.dataset.names[self._first_with_mask.get(case, index) if self.has_pictures else index]
