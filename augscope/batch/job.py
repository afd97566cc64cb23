"""One run's decisions: which samples are augmented, where each goes, and in what form."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from augscope.batch.contents import Contents
from augscope.batch.mask_numbers import SemanticClasses, following_boxes
from augscope.batch.naming import class_folders, output_stems
from augscope.batch.parts import OutputSplit, divide, with_held_out
from augscope.batch.screening import Screening, screen
from augscope.checks.labels import unknown_classes
from augscope.core.errors import AugscopeError, DataError, RecipeError
from augscope.core.progress import Progress
from augscope.core.sample import Split
from augscope.formats import FileDataset
from augscope.formats.labels.yolo import NAME as YOLO
from augscope.formats.writing import coco, yolo
from augscope.recipe import Augmenter

OutputFormat = Literal["coco", "yolo", "folders"]

_FIRST_CHANNEL = re.compile(r"_0000(?=(\.\w+){1,2}$)")


@dataclass(frozen=True)
class ApplyOptions:
    """The arguments of `apply_recipe` that decide what is written."""

    format: OutputFormat = "coco"
    task: yolo.Task | None = None
    split: str | None = None
    augment: Collection[str] | None = None
    val_share: float | None = None
    draws: int = 1
    lossless: bool = False

    def __post_init__(self) -> None:
        if self.format not in get_args(OutputFormat):
            raise AugscopeError(f"format must be coco, yolo or folders, got {self.format!r}")
        if self.task is not None and (self.format != "yolo" or self.task not in yolo.TASKS):
            raise AugscopeError(f"task is for the format yolo, and one of {', '.join(yolo.TASKS)}; got {self.task!r}")
        if self.val_share is not None and self.split is not None:
            raise AugscopeError(f"No images can be held out for val, since only {self.split} is to be written.")


class ApplyJob:
    """All that a worker needs. Item k is draw ``k % draws`` of sample ``k // draws``.

    A sample that is copied has only the item of draw 0.
    """

    def __init__(self, recipe: Augmenter, dataset: FileDataset, options: ApplyOptions, progress: Progress) -> None:
        self.recipe = recipe
        self.dataset = dataset
        self.options = options
        self.draws = options.draws
        self.has_detections = bool(recipe.suppressions)
        self.has_pictures = bool(recipe.augmentations) or not recipe.suppressions
        self.splits = dataset.splits if options.val_share is None else with_held_out(dataset, options.val_share)
        self.parts = divide(dataset, self.splits, options.split, options.augment)
        if not self.has_pictures:  # Detections alone are not divided.
            self.parts = [OutputSplit(None, "", dataset.indices_of(options.split), augmented=True)]
        indices = [index for part in self.parts for index in part.indices]
        self.contents = Contents.of(dataset, indices, recipe, pictures=self.has_pictures)
        self.format = self._chosen_format()
        self.task = self._chosen_task()
        self.screening = (
            screen(dataset, self.parts, progress) if self.has_pictures else Screening(failures=dataset.unread)
        )
        self._refuse_in_good_time(indices)
        self.semantic = SemanticClasses.of(dataset, indices, progress) if self.task == "semantic" else None

    def _refuse_in_good_time(self, indices: Sequence[int]) -> None:
        """Raise what would leave a folder that is of no use, and that the mended run could not go on with."""
        refusal = next((finding for finding in self.contents.findings if finding.fault), None)
        if refusal and any(part.augmented for part in self.parts):
            raise RecipeError(f"{refusal.message} {refusal.cause}".strip())
        if all(index in self.screening.refused for index in indices):
            raise DataError(f"No sample can be written. {self.screening.refused[indices[0]]}")

    def _chosen_format(self) -> OutputFormat:
        """Neither COCO nor YOLO's rows hold the class of a whole image."""
        dataset = self.dataset
        if self.options.format == "folders" and not (dataset.has_image_labels and self.has_pictures):
            raise AugscopeError("The format folders needs images with classes, and a recipe that makes images.")
        only_classes = dataset.has_image_labels and not (dataset.has_boxes or dataset.has_masks)
        return "folders" if only_classes and self.has_pictures else self.options.format

    def _chosen_task(self) -> yolo.Task | None:
        asked, labels = self.options.task, self.contents.labels
        if self.format != "yolo":
            return None
        is_flat = self.contents.kinds.keys() <= {"image"} and not self.has_channel_files(self.parts[0].indices[0])
        has_flat_masks = self.dataset.has_masks and is_flat and self.has_pictures
        if asked == "pose" and not labels.keypoints:
            raise AugscopeError("The task pose needs keypoints, and this dataset has none.")
        if asked == "semantic" and not has_flat_masks:
            raise AugscopeError("The task semantic needs flat images with masks, and this dataset has none.")
        return asked or ("semantic" if has_flat_masks and not labels.objects else labels.task)

    @property
    def has_splits(self) -> bool:
        """Whether the output has a folder for each split."""
        return bool(self.parts[0].folder)

    @cached_property
    def members(self) -> Mapping[Split | None, Sequence[int]]:
        """The indices of each split, once any have been held out."""
        members: dict[Split | None, list[int]] = {}
        for index, split in enumerate(self.splits):
            members.setdefault(split, []).append(index)
        return members

    @cached_property
    def unlabelled(self) -> frozenset[int]:
        """The samples of which nobody has said what the output's labels are to say. A trainer would see background."""
        dataset = self.dataset
        if not self.has_pictures:
            return frozenset()
        if self.format == "folders":
            lacking = np.array([not labels for labels in dataset.image_labels])
            lacking &= ~dataset.labelled | (not self.has_several_classes)
        elif self.task == "semantic" and not dataset.has_boxes:
            lacking = np.array([not dataset.mask_files(index) for index in range(len(dataset))])
        elif self.format == "yolo" and dataset.has_boxes:
            lacking = ~dataset.labelled
        else:
            lacking = dataset.unmentioned
        return frozenset(np.flatnonzero(lacking | dataset.labels_unread).tolist())

    def items(self, part: OutputSplit) -> list[int]:
        """Return the items that are to be written of a part, or else to be named with their fault."""
        left_out = frozenset() if self.keeps_unlabelled(part) else self.unlabelled - self.screening.refused.keys()
        draws = range(self.draws if part.augmented else 1)
        return [index * self.draws + draw for index in part.indices if index not in left_out for draw in draws]

    def keeps_unlabelled(self, part: OutputSplit) -> bool:
        """Tell whether a part's unlabelled images are written.

        YOLO scores such an image as a background, which is what it means only in a source that is YOLO's too.
        """
        if part.augmented:
            return False
        if self.format != "yolo" or part.split != "val":
            return True
        return self.task != "semantic" and any(origin.format == YOLO for origin in self.dataset.origins)

    @cached_property
    def classes(self) -> Mapping[int, str]:
        """The name of each class of boxes. Where none has a name, their numbers serve."""
        dataset = self.dataset
        if not dataset.classes:
            return dataset.all_classes
        used = set(np.unique(dataset.rows().table.labels).tolist()).difference(unknown_classes(dataset))
        return {label: str(label) for label in used} | dict(dataset.classes)

    @cached_property
    def category_shift(self) -> int:
        """What is added to a class's number to give its COCO id. Detections alone must still fit the input's labels."""
        used = np.unique(self.dataset.rows().table.labels).tolist()
        return coco.category_shift(self.dataset.all_classes, used) if self.has_pictures else 0

    @cached_property
    def label_rows(self) -> yolo.RowLayout:
        """What YOLO's label files hold."""
        numbers = yolo.numbering(self.classes, self.dataset.all_classes)
        return yolo.RowLayout(numbers, self.task or "detect", self.contents.labels.keypoints)

    @cached_property
    def detection_rows(self) -> yolo.RowLayout:
        """What YOLO's files of detections hold."""
        found = self.contents.detections
        return yolo.RowLayout(self.label_rows.numbers, found.task, found.keypoints)

    @cached_property
    def mask_numbers(self) -> dict[int, int]:
        """The labels that change in masks that are written beside YOLO's rows."""
        if self.format != "yolo":
            return {}
        return following_boxes(self.contents.mask_classes, self.classes, self.label_rows.numbers)

    @cached_property
    def has_several_classes(self) -> bool:
        """Whether some image has more classes than one, so that folders cannot say them."""
        return any(len(labels) > 1 for labels in self.dataset.image_labels)

    @cached_property
    def class_folders(self) -> Mapping[int, str]:
        """The folder of each class of whole images."""
        used = {label for labels in self.dataset.image_labels for label in labels}
        return class_folders({label: str(label) for label in used} | dict(self.dataset.classes))

    @cached_property
    def _places(self) -> dict[int, tuple[OutputSplit, str]]:
        places = {}
        for part in self.parts:
            names = list(map(self._name, part.indices))
            if self.format == "folders":  # The source's folders are its classes, and a draw may have another.
                names = [name.rpartition("/")[2] for name in names]
            for index, stem in zip(part.indices, output_stems(names), strict=True):
                places[index] = part, stem
        return places

    def _name(self, index: int) -> str:
        name = self.dataset.names[index]
        return _FIRST_CHANNEL.sub("", name) if self.has_channel_files(index) else name

    def has_channel_files(self, index: int) -> bool:
        """Tell whether an image is stored, and so written, as nnU-Net's CASE_0000, CASE_0001 and so on."""
        is_declared = self.dataset.channel_names and _FIRST_CHANNEL.search(self.dataset.names[index])
        return bool(is_declared) or bool(self.dataset.channel_files(index))

    @cached_property
    def _first_with_mask(self) -> dict[object, int]:
        indices = reversed(range(len(self.dataset)))
        return {(self.splits[at], files): at for at in indices if (files := self.dataset.mask_files(at))}

    def part(self, index: int) -> OutputSplit:
        """Return the part that a sample is in."""
        return self._places[index][0]

    def is_training(self, index: int) -> bool:
        """Tell whether a sample is written for a model to learn from."""
        return index in self._places and self.part(index).is_training

    def is_augmented(self, index: int) -> bool:
        """Tell whether a sample is drawn from, and not copied."""
        return index in self._places and self.part(index).augmented

    def stem(self, item: int) -> str:
        """Return an item's path within its split's folder, without an extension."""
        index, draw = divmod(item, self.draws)
        part, stem = self._places[index]
        return f"{stem}_{draw}" if part.augmented and self.draws > 1 else stem

    def drawn_as(self, index: int) -> str:
        """Return the name that decides a sample's draws. Images that share a mask are one case, and get the same."""
        case = self.splits[index], self.dataset.mask_files(index)
        return self.dataset.names[self._first_with_mask.get(case, index) if self.has_pictures else index]
