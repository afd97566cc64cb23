"""Predicted masks against the labels: IoU and Dice for each class, and the images that agree least."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError, Failure
from augscope.core.findings import some
from augscope.core.progress import Progress
from augscope.formats import label_counts
from augscope.formats.predictions import Predictions

AGREED, MISSED, EXTRA = 1, 2, 3


class Overlap(NamedTuple):
    """The pixels of one class that are in both masks, only in the labels, and only in the prediction."""

    agreed: int = 0
    missed: int = 0
    extra: int = 0

    @classmethod
    def total(cls, parts: Iterable[Overlap]) -> Overlap:
        """Add up several."""
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def iou(self) -> float:
        """Intersection over union; NaN for a class that is in neither mask."""
        return self.agreed / sum(self) if any(self) else math.nan

    @property
    def dice(self) -> float:
        """Twice the intersection over both areas."""
        return 2 * self.iou / (1 + self.iou)


def overlaps(truth: NDArray[Any], predicted: NDArray[Any], ignore_label: int | None = None) -> dict[int, Overlap]:
    """Compare two masks, label by label. Pixels that the labels ignore count for nothing."""
    if ignore_label is not None:
        counts = truth != ignore_label
        truth, predicted = truth[counts], predicted[counts]
    differs = truth != predicted
    labelled, missed, extra = label_counts(truth), label_counts(truth[differs]), label_counts(predicted[differs])
    return {
        label: Overlap(labelled.get(label, 0) - missed.get(label, 0), missed.get(label, 0), extra.get(label, 0))
        for label in sorted({*labelled, *extra} - {ignore_label})
    }


def agreement_map(
    truth: NDArray[Any], predicted: NDArray[Any], ignore_label: int | None, label: int | None = None
) -> NDArray[np.uint8]:
    """Mark pixels as `AGREED`, `MISSED` or `EXTRA`, for one class or for all. Among all, a wrong class is a miss."""
    wanted, offered = (truth != 0, predicted != 0) if label is None else (truth == label, predicted == label)
    marks = np.where(
        wanted, np.where(truth == predicted, np.uint8(AGREED), np.uint8(MISSED)), offered * np.uint8(EXTRA)
    )
    return marks if ignore_label is None else marks * (truth != ignore_label)


def mean_of(classes: Mapping[int, Overlap], metric: str) -> float:
    """The mean "dice" or "iou" of the classes but the background; NaN where there is none."""
    values = [getattr(overlap, metric) for label, overlap in classes.items() if label]
    return sum(values) / len(values) if values else math.nan


class ImageScore(NamedTuple):
    """One sample's agreement."""

    position: int
    name: str
    classes: dict[int, Overlap]

    def dice(self, label: int | None = None) -> float:
        """The Dice of one class, or the mean of those that it has; NaN where both masks are empty."""
        return mean_of(self.classes, "dice") if label is None else self.classes.get(label, Overlap()).dice


@dataclass(frozen=True)
class MaskComparison:
    """A dataset's predicted masks against its labels. `classes` counts over all its pixels."""

    classes: dict[int, Overlap]
    names: dict[int, str]
    images: list[ImageScore]
    failures: list[Failure]
    notices: list[str]

    def name(self, label: int) -> str:
        """Return a label's name, or else its number."""
        return self.names.get(label, str(label) if label else "background")

    @property
    def foreground(self) -> Overlap:
        """All classes as one, against the background. It has a meaning even where the labels number instances."""
        none = self.classes.get(0, Overlap())
        labelled = sum(each.agreed + each.missed for label, each in self.classes.items() if label)
        return Overlap(labelled - none.extra, none.extra, none.missed)

    def worst(self, label: int | None = None) -> list[ImageScore]:
        """Return the images that have the class, or any class, by rising Dice."""
        scored = (image for image in self.images if not math.isnan(image.dice(label)))
        return sorted(scored, key=lambda image: image.dice(label))

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope compare --json`` prints."""

        def by_label(classes: Mapping[int, Overlap], metric: str) -> dict[str, Any]:
            return {str(label): getattr(overlap, metric) for label, overlap in classes.items()}

        def figures(classes: Mapping[int, Overlap]) -> dict[str, Any]:
            means = {f"mean_{metric}": mean_of(classes, metric) for metric in ("dice", "iou")}
            means_or_none = {key: None if math.isnan(value) else value for key, value in means.items()}
            return {metric: by_label(classes, metric) for metric in ("dice", "iou")} | means_or_none

        whole = self.foreground
        return figures(self.classes) | {
            "foreground": {"dice": whole.dice, "iou": whole.iou} if any(whole) else None,
            "pixels": {str(label): overlap._asdict() for label, overlap in self.classes.items()},
            "names": {str(label): self.name(label) for label in self.classes},
            "compared": len(self.images),
            "worst": [{"name": image.name} | figures(image.classes) for image in self.worst()],
            "failures": [failure._asdict() for failure in self.failures],
            "notices": self.notices,
        }


def compare_masks(
    predictions: Predictions,
    *,
    threshold: float | None = None,
    indices: Iterable[int] | None = None,
    ignore_255: bool | None = None,
    progress: Progress | None = None,
) -> MaskComparison:
    """Compare each prediction with its labels, or those of the samples at `indices`.

    `threshold` is for probability maps. By default a pixel takes its likeliest class. `ignore_255` overrules how
    the dataset read that label.
    """
    chosen = [index for index in (predictions.files if indices is None else indices) if index in predictions.files]
    parts: dict[int, list[Overlap]] = defaultdict(list)
    images, failures, names = [], [], dict[int, str]()
    for done, index in enumerate(chosen):
        if progress:
            progress(done, len(chosen), "Comparing masks")
        name = predictions.dataset.names[index]
        try:
            truth, prediction = predictions.read(index)
        except DataError as error:
            failures.append(Failure(name, str(error)))
            continue
        ignored = truth.ignore_label if ignore_255 is None else 255 if ignore_255 else None
        images.append(ImageScore(index, name, overlaps(truth.labels, prediction.at(threshold), ignored)))
        names |= truth.classes
        for label, overlap in images[-1].classes.items():
            parts[label].append(overlap)
    classes = {label: Overlap.total(parts[label]) for label in sorted(parts)}
    notices = predictions.notices
    if threshold is not None and not predictions.are_probabilities:
        notices.append("The predictions are labels and not probabilities, so the threshold has no effect.")
    labelled, predicted = (
        {label for label, each in classes.items() if label and (each.agreed or getattr(each, key))}
        for key in ("missed", "extra")
    )
    if labelled and predicted and labelled.isdisjoint(predicted):
        ours, theirs = (some(sorted(each), 5) for each in (labelled, predicted))
        notices.append(f"The labels have the classes {ours}, and the predictions {theirs}. Number them alike.")
    return MaskComparison(classes, names, images, failures, notices)
