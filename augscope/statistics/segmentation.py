"""Predicted masks against the labels: IoU and Dice for each class, and the images that agree least."""

from __future__ import annotations

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import AugscopeError, DataError, Failure
from augscope.core.findings import Finding, FindingKind, counted
from augscope.core.progress import as_progress
from augscope.formats import FileDataset
from augscope.formats.predictions import Predictions
from augscope.statistics.scoring.numbering import NumberingEvidence, PixelPairs

AGREED, MISSED, EXTRA = 1, 2, 3

NOT_COMPARED = FindingKind("not_compared", "a prediction could not be compared with its labels")
NO_PROBABILITIES = FindingKind("no_probabilities", "a threshold is given for predicted labels", fault=False)

_PIXELS_AT_ONCE = 2**22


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


def pixel_pairs(truth: NDArray[Any], predicted: NDArray[Any], ignore_label: int | None = None) -> PixelPairs:
    """Count the pixels of each pair of a true and a predicted label, but for those that the labels ignore."""
    truth, predicted = truth.reshape(-1), predicted.reshape(-1)
    pairs = PixelPairs()
    # Masks are long runs of one label, so it is the runs that are sorted; in parts, to bound the memory.
    for start in range(0, truth.size, _PIXELS_AT_ONCE):
        ours, theirs = truth[start : start + _PIXELS_AT_ONCE], predicted[start : start + _PIXELS_AT_ONCE]
        firsts = np.flatnonzero(np.r_[True, (ours[1:] != ours[:-1]) | (theirs[1:] != theirs[:-1])])
        labels, rows = np.unique(ours[firsts], return_inverse=True)
        guesses, columns = np.unique(theirs[firsts], return_inverse=True)
        cells, which = np.unique(rows * len(guesses) + columns, return_inverse=True)
        counts = np.bincount(which, np.diff(firsts, append=ours.size))
        for cell, count in zip(cells.tolist(), counts.tolist(), strict=True):
            row, column = divmod(cell, len(guesses))
            if labels[row] != ignore_label:
                pairs[int(labels[row]), int(guesses[column])] += int(count)
    return pairs


def _by_label(pairs: PixelPairs, ignore_label: int | None) -> dict[int, Overlap]:
    agreed, missed, extra = Counter[int](), Counter[int](), Counter[int]()
    for (truth, guess), count in pairs.items():
        if truth == guess:
            agreed[truth] += count
        else:
            missed[truth] += count
            extra[guess] += count
    labels = sorted(label for label in {*agreed, *missed, *extra} if label != ignore_label)
    return {label: Overlap(agreed[label], missed[label], extra[label]) for label in labels}


def overlaps(truth: NDArray[Any], predicted: NDArray[Any], ignore_label: int | None = None) -> dict[int, Overlap]:
    """Compare two masks, label by label. Pixels that the labels ignore count for nothing."""
    return _by_label(pixel_pairs(truth, predicted, ignore_label), ignore_label)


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


def _foreground(classes: Mapping[int, Overlap]) -> Overlap:
    background = classes.get(0, Overlap())
    labelled = sum(each.agreed + each.missed for label, each in classes.items() if label)
    return Overlap(labelled - background.extra, background.extra, background.missed)


def _ignored(as_read: int | None, ignore_255: bool | None) -> int | None:
    if ignore_255 is None:
        return as_read
    return 255 if ignore_255 else None


@dataclass(frozen=True)
class MaskComparison:
    """A dataset's predicted masks against its labels. `classes` counts over all its pixels.

    `mix_up` is the one of the `findings` which says that the two sides are numbered differently, if they are.
    """

    classes: dict[int, Overlap]
    names: dict[int, str]
    images: list[ImageScore]
    failures: list[Failure]
    findings: list[Finding]
    mix_up: Finding | None
    predictions: Predictions
    threshold: float | None
    ignore_255: bool | None

    @property
    def mean_dice(self) -> float:
        """The mean Dice of the classes but the background."""
        return mean_of(self.classes, "dice")

    @property
    def mean_iou(self) -> float:
        """The mean IoU of the classes but the background."""
        return mean_of(self.classes, "iou")

    @property
    def verdict(self) -> str:
        """What matters most, in at most three sentences."""
        if self.mix_up:
            return f"{self.mix_up.message} {self.mix_up.cause}"
        labels = self.classes.keys() - {0}
        scope = counted(len(self.images), "sample")
        if not labels:
            return f"Neither the labels nor the predictions of {scope} have anything but background."
        weakest = min(sorted(labels), key=lambda label: self.classes[label].dice)
        overlap = self.classes[weakest]
        if overlap.dice == 1:
            return f"The predictions agree with the labels in every pixel of {scope}."
        sentences = [f"The {'mean ' if len(labels) > 1 else ''}Dice is {self.mean_dice:.3f}, over {scope}."]
        fault = "misses" if overlap.missed >= overlap.extra else "adds"
        share = max(overlap.missed, overlap.extra) / (overlap.missed + overlap.extra)
        errors = f"{share:.0%} of the wrong pixels are ones that the model {fault}."
        if len(labels) > 1:
            errors = f"The weakest class is {self.name(weakest)} ({overlap.dice:.3f}), where {errors}"
        sentences.append(errors)
        if len(self.images) > 1:
            worst = self.worst()[0]
            sentences.append(f"Look first at {worst.name} ({worst.dice():.3f}).")
        return " ".join(sentences)

    def marks(self, index: int) -> NDArray[np.uint8]:
        """Return the `agreement_map` of one sample."""
        truth, prediction = self.predictions.read(index)
        return agreement_map(truth.labels, prediction.at(self.threshold), _ignored(truth.ignore_label, self.ignore_255))

    def name(self, label: int) -> str:
        """Return a label's name, or else its number."""
        return self.names.get(label, str(label) if label else "background")

    @property
    def foreground(self) -> Overlap:
        """All classes as one, against the background. It has a meaning even where the labels number instances."""
        return _foreground(self.classes)

    def worst(self, label: int | None = None) -> list[ImageScore]:
        """Return the images that have the class, or any class, by rising Dice."""
        scored = (image for image in self.images if not math.isnan(image.dice(label)))
        return sorted(scored, key=lambda image: image.dice(label))

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope compare --json`` prints."""

        def by_label(classes: Mapping[int, Overlap], metric: str) -> dict[str, Any]:
            return {str(label): getattr(overlap, metric) for label, overlap in classes.items()}

        def scores(classes: Mapping[int, Overlap]) -> dict[str, Any]:
            means = {f"mean_{metric}": mean_of(classes, metric) for metric in ("dice", "iou")}
            means_or_none = {key: None if math.isnan(value) else value for key, value in means.items()}
            return {metric: by_label(classes, metric) for metric in ("dice", "iou")} | means_or_none

        whole = self.foreground
        return {
            "verdict": self.verdict,
            **scores(self.classes),
            "foreground": {"dice": whole.dice, "iou": whole.iou} if any(whole) else None,
            "pixels": {str(label): overlap._asdict() for label, overlap in self.classes.items()},
            "names": {str(label): self.name(label) for label in self.classes},
            "compared": len(self.images),
            "worst": [{"name": image.name} | scores(image.classes) for image in self.worst()],
            "failures": [failure._asdict() for failure in self.failures],
            "findings": [finding.to_dict() for finding in self.findings],
            "notices": [finding.message for finding in self.findings if finding.kind != NOT_COMPARED.key],
        }


def compare_masks(
    predictions: Predictions,
    *,
    threshold: float | None = None,
    indices: Iterable[int] | None = None,
    ignore_255: bool | None = None,
    progress: Callable[..., object] | None = None,
) -> MaskComparison:
    """Compare each prediction with its labels, or those of the samples at `indices`.

    `threshold` is for probability maps. By default a pixel takes its likeliest class. `ignore_255` overrules how
    the dataset read that label.
    """
    chosen = [index for index in (predictions.files if indices is None else indices) if index in predictions.files]
    parts: dict[int, list[Overlap]] = defaultdict(list)
    images: list[ImageScore] = []
    failures: list[Failure] = []
    names: dict[int, str] = {}
    evidence = NumberingEvidence()
    report = as_progress(progress)
    for done, index in enumerate(chosen):
        report(done, len(chosen), "Comparing masks")
        name = predictions.dataset.names[index]
        try:
            truth, prediction = predictions.read(index)
        except DataError as error:
            failures.append(Failure(name, str(error)))
            continue
        ignored = _ignored(truth.ignore_label, ignore_255)
        pairs = pixel_pairs(truth.labels, prediction.at(threshold), ignored)
        evidence.add(pairs)
        images.append(ImageScore(index, name, _by_label(pairs, ignored)))
        names |= truth.classes
        for label, overlap in images[-1].classes.items():
            parts[label].append(overlap)
    classes = {label: Overlap.total(parts[label]) for label in sorted(parts)}

    are_named = any(label and not name.startswith("#") for label, name in names.items())
    mix_up = evidence.finding(are_named=are_named, foreground_dice=_foreground(classes).dice)
    findings = predictions.findings
    if threshold is not None and not predictions.are_probabilities:
        findings.append(NO_PROBABILITIES("The predictions are not probabilities, so the threshold has no effect."))
    if mix_up:
        findings.append(mix_up)
    findings += [NOT_COMPARED(message, sample=name) for name, message in failures]
    return MaskComparison(classes, names, images, failures, findings, mix_up, predictions, threshold, ignore_255)


def score_masks(
    dataset: FileDataset,
    predictions: str | os.PathLike[str],
    *,
    threshold: float | None = None,
    split: str | None = None,
    progress: Callable[..., object] | None = None,
) -> MaskComparison:
    """Score a model's predicted masks against a dataset's labels, as ``augscope compare`` does.

    Parameters
    ----------
    dataset : FileDataset
        What `load_dataset` returned.
    predictions : path
        A folder, a zip or one file of masks or probability maps, each named like its image.
    threshold : float, optional
        For probability maps. By default a pixel takes its likeliest class.
    split : "train", "val" or "test", optional
        Only this split is scored.

    Examples
    --------
    >>> score_masks(load_dataset("data"), "predicted").mean_dice  # doctest: +SKIP
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise AugscopeError(f"threshold must be from 0 to 1, got {threshold}")
    paired = Predictions.load(dataset, predictions, as_progress(progress))
    found = compare_masks(paired, threshold=threshold, indices=dataset.indices_of(split), progress=progress)
    if not found.images:
        reasons = [": ".join(failure) for failure in found.failures[:3]] or [f"None is for the split {split}."]
        raise DataError(" ".join(["No prediction could be compared.", *reasons]))
    return found
