"""The values that masks get in a YOLO dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.batch.contents import named_labels
from augscope.core.errors import AugscopeError, DataError
from augscope.core.progress import Progress
from augscope.core.sample import Sample
from augscope.formats import FileDataset, label_counts

SEMANTIC_IGNORE = 255

_THREADS, _BATCH = 4, 64


@dataclass(frozen=True)
class SemanticClasses:
    """The classes of masks as Ultralytics' semantic task wants them: from 0 with no gap, and 255 to be ignored.

    `numbers` has each mask label's new value, and `names` the name of each value. A label with no name, among others
    that have one, is `unknown`: its value lies beyond the names.
    """

    numbers: Mapping[int, int]
    names: Mapping[int, str]
    unknown: Mapping[int, str]
    """For each such label, the first sample that has it."""

    @classmethod
    def of(cls, dataset: FileDataset, indices: Sequence[int], progress: Progress) -> SemanticClasses:
        """Read every mask, since any one of them may have a label that no other has."""
        first_use: dict[int, str] = {}
        names: dict[int, str] = {}
        with ThreadPoolExecutor(_THREADS) as pool:
            for start in range(0, len(indices), _BATCH):
                progress(start, len(indices), "Reading the masks' classes")
                batch = indices[start : start + _BATCH]
                for index, (used, own) in zip(batch, pool.map(partial(_classes_of, dataset), batch), strict=True):
                    names = own | names
                    for label in used:
                        first_use.setdefault(label, dataset.names[index])
        if named_labels(names):
            names = {0: "background"} | named_labels(names)
        else:  # Padding is 0 where no label is ignored, so 0 is always a class.
            names = {label: names.get(label, str(label)) for label in (0, *first_use)}
        unknown = {label: name for label, name in sorted(first_use.items()) if label not in names}
        if len(names) + len(unknown) > SEMANTIC_IGNORE:
            raise AugscopeError(
                f"The masks have {len(names) + len(unknown):,} labels, and YOLO's semantic task takes up to "
                f"{SEMANTIC_IGNORE}. augscope check tells whether they were saved lossily; --format coco keeps them."
            )
        numbers = {label: number for number, label in enumerate([*sorted(names), *unknown])}
        return cls(numbers, {numbers[label]: names[label] for label in sorted(names)}, unknown)

    def renumbered(self, sample: Sample, *, augmented: bool) -> NDArray[np.uint8]:
        """Return a sample's mask with the new values. Where it is `augmented`, an unknown label is ignored."""
        assert sample.mask is not None
        result = np.full(sample.mask.shape, SEMANTIC_IGNORE, np.uint8)
        for label in label_counts(sample.mask):
            if label != sample.ignore_label and not (augmented and label in self.unknown):
                result[sample.mask == label] = self.numbers.get(label, SEMANTIC_IGNORE)
        return result


def _classes_of(dataset: FileDataset, index: int) -> tuple[list[int], dict[int, str]]:
    try:
        mask = dataset.read_mask(index)
    except DataError:
        mask = None  # It is reported when its turn to be written comes.
    if mask is None:
        return [], {}
    used = [label for label in mask.counted() if label != mask.ignore_label]
    return used, {label: name for label, name in mask.classes.items() if label != mask.ignore_label}


def following_boxes(
    mask_classes: Mapping[int, str], box_classes: Mapping[int, str], box_numbers: Mapping[int, int]
) -> dict[int, int]:
    """Return the mask labels that change, with their new values, where masks are numbered as the boxes are.

    They follow the boxes to their new numbers, plus 1 since 0 is the background. Any label that was in the way takes a
    place that came free.
    """
    names = {label: name for label, name in mask_classes.items() if label}
    for shift in (0, 1):
        if names and all(box_classes.get(label - shift) == name for label, name in names.items()):
            moves = {label + shift: box_numbers[label] + 1 for label in box_classes if label + shift > 0}
            in_the_way = set(moves.values()) - set(moves)
            freed = set(moves) - set(moves.values())
            moves |= dict(zip(sorted(in_the_way), sorted(freed), strict=True))
            return {old: new for old, new in moves.items() if old != new}
    return {}


def renumbered(mask: NDArray[Any], numbers: Mapping[int, int]) -> NDArray[Any]:
    """Return a mask in which some labels have new values."""
    present = {label: numbers[label] for label in label_counts(mask) if label in numbers}
    result = mask.astype(np.result_type(mask, np.min_scalar_type(max(present.values(), default=0))))
    for old, new in present.items():
        result[mask == old] = new
    return result
