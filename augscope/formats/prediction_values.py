"""What the numbers in a model's predicted masks mean: labels, probabilities or logits, in one channel or several."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import nibabel
import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import Finding, FindingKind
from augscope.core.progress import Progress, silent
from augscope.formats.dataset import FileDataset
from augscope.formats.images import JPEG_SUFFIXES, VOLUME_SUFFIXES, read_header, read_pixels
from augscope.formats.images.grids import on_grid
from augscope.formats.images.header import Header
from augscope.formats.images.masks import IGNORE, Mask, label_counts, read_mask
from augscope.formats.images.npy import read_array
from augscope.formats.images.smoothed import two_classes
from augscope.formats.storage.files import File

THRESHOLD = 0.5

PREDICTIONS_READ_AS = FindingKind("predictions_read_as", "how predicted masks were understood", fault=False)
PREDICTIONS_LOSSY = FindingKind("predictions_lossy", "predicted masks are in a lossy format", fault=False)
PREDICTIONS_TURNED = FindingKind("predictions_turned", "predicted volumes have another orientation", fault=False)

_MOST_CLASSES = 32
"""One image with more values than this holds instances, or shades of grey."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """One sample's prediction. Where the file held probabilities, `labels` is the likeliest class but the background.

    `chances` is then the probability of that class, and `background` that of none, if the file had one for each class.
    """

    labels: NDArray[Any]
    chances: NDArray[np.floating[Any]] | None = None
    background: NDArray[np.floating[Any]] | None = None

    def at(self, threshold: float | None = None) -> NDArray[Any]:
        """Return the mask of what is likelier than `threshold`; by default, than the background."""
        if self.chances is None:
            return self.labels
        bar = self.background if threshold is None and self.background is not None else threshold
        return self.labels * (self.chances > (THRESHOLD if bar is None else bar))


class _Meaning(NamedTuple):
    """How the files are meant. It is settled once for all, since an empty mask alone would not tell."""

    foreground: int | None
    """The one class of labels that have only one."""
    is_binary: bool
    """Whether the predictions only tell the foreground from the background, by a number that is no label."""
    is_grey: bool
    is_logits: bool
    is_probability: bool
    has_channels: bool
    lacks_background: bool
    """Whether the first channel is label 1, as where each class has a sigmoid of its own."""
    is_exclusive: bool
    """Whether every pixel has a class, although no channel is the background."""


@dataclass
class _Clues:
    """What the files that have been read so far show of their meaning."""

    labelled: set[int] = field(default_factory=set)
    predicted: set[int] = field(default_factory=set)
    most_labels: int = 0
    has_background: bool = False
    is_real: bool = False
    is_logits: bool = False
    is_smoothed: bool = True
    channels: int = 0
    sums_to_1: bool = True
    fits_from_0: int = 0
    """The pixels that agree with the labels if the first channel is the background."""
    fits_from_1: int = 0
    """The same if it is label 1."""

    def add(self, truth: Mask, values: NDArray[Any], is_lossy: bool) -> None:
        present = truth.counted().keys() - {truth.ignore_label}
        self.labelled |= present - {0}
        self.most_labels = max(self.most_labels, len(present - {0}))
        self.has_background |= 0 in present
        has_channels = values.ndim > truth.labels.ndim
        if has_channels or (values.dtype.kind == "f" and (values % 1).any()):
            self.is_real = True
            self.is_logits |= bool(values.min() < -1e-3 or values.max() > 1.001)
        else:
            predicted = label_counts(values.astype(np.int32)).keys() - {0}
            self.predicted |= predicted
            if self.is_smoothed and not predicted <= {IGNORE}:
                self.is_smoothed = two_classes(values, lossy=is_lossy) is not None
        if has_channels:
            self._add_channels(truth, values)

    def _add_channels(self, truth: Mask, values: NDArray[Any]) -> None:
        self.channels = values.shape[-1]
        self.sums_to_1 = self.sums_to_1 and bool(np.allclose(values.sum(-1), 1, atol=0.02))
        counts = truth.labels != truth.ignore_label
        labels, values = truth.labels[counts], values[counts]
        labels = np.where(labels == IGNORE, 1, labels)  # Where it is not ignored, it is the only class.
        likeliest = values.argmax(-1)
        is_sure = values.max(-1) > (0 if self.is_logits else THRESHOLD)
        self.fits_from_0 += int(np.count_nonzero(likeliest == labels))
        self.fits_from_1 += int(np.count_nonzero(np.where(is_sure, likeliest + 1, 0) == labels))

    @property
    def are_plain_labels(self) -> bool:
        """Whether further images of whole numbers could not change the meaning."""
        shared = (self.labelled & self.predicted) - {1, IGNORE}
        return len(self.labelled) > 1 and bool(shared) and not self.is_smoothed and len(self.predicted) <= _MOST_CLASSES

    def meaning(self, name: str) -> _Meaning:
        """Settle the meaning of files of which one is called `name`."""
        foreground = min(self.labelled, default=1) if len(self.labelled) <= 1 else None
        is_smoothed = self.is_smoothed and len(self.predicted) > 1
        is_grey = is_smoothed or _is_grey(self.predicted, foreground, name)
        # Labels 1 and 2 are two classes, whereas 255 and a colour are ways of drawing the only one.
        is_drawn = self.predicted == {IGNORE} and IGNORE not in self.labelled
        is_numbered = self.predicted == {1} and ((foreground or 0) >= IGNORE or self.most_labels > _MOST_CLASSES)
        is_one_short = self.channels == max(self.labelled, default=-1) and self.channels > 1
        is_exclusive = is_one_short and not self.has_background
        # The highest class may be in no label, so the number of channels alone cannot tell.
        is_sigmoid = not self.sums_to_1 and self.fits_from_1 + is_one_short > self.fits_from_0
        return _Meaning(
            foreground,
            is_binary=(is_drawn or is_numbered) and not self.is_real,
            is_grey=is_grey,
            is_logits=self.is_logits,
            is_probability=self.is_real or is_grey,
            has_channels=self.channels > 0,
            lacks_background=is_exclusive or is_sigmoid,
            is_exclusive=is_exclusive,
        )


class PredictionReader:
    """Reads the predictions of a dataset's samples. `files` has them by the samples' indices."""

    def __init__(self, dataset: FileDataset, files: Mapping[int, File], progress: Progress = silent) -> None:
        self.dataset = dataset
        self.files = files
        self._has_merged = False
        self._turnings = set[Finding]()
        self._meaning = self._find_meaning(progress)

    @property
    def are_probabilities(self) -> bool:
        """Whether a threshold has an effect."""
        return self._meaning.is_probability

    @property
    def is_one_class(self) -> bool:
        """Whether one class is told from the background."""
        return self._meaning.foreground is not None or not self._meaning.has_channels

    @property
    def findings(self) -> list[Finding]:
        """How the files were understood, where that is not plain."""
        found = sorted(self._turnings, key=lambda finding: finding.message)
        found += map(PREDICTIONS_READ_AS, self._readings())
        if not self._meaning.is_grey and any(file.suffix in JPEG_SUFFIXES for file in self.files.values()):
            message = "Some predictions are JPEG files, whose compression changes labels. Save them as PNG."
            found.append(PREDICTIONS_LOSSY(message))
        return found

    def _readings(self) -> Iterator[str]:
        meaning = self._meaning
        if meaning.is_binary and meaning.foreground:
            yield f"The predictions have one class, which is taken for label {meaning.foreground}."
        if self._has_merged:
            yield "The predictions have one class, so all labels together are taken for the foreground."
        if meaning.is_grey:
            yield "The predictions have grey levels that are no labels, which are taken for probabilities."
        if meaning.is_logits:
            yield "The predictions pass 0 or 1, so they are taken for logits."
        if meaning.lacks_background:
            yield "The predictions have no channel for the background, so the first is label 1."

    def read(self, index: int) -> tuple[Mask, Prediction]:
        """Return a sample's labels and its prediction, or raise `DataError`."""
        truth, values = self._read(index)
        meaning = self._meaning
        if values.ndim > truth.labels.ndim:
            return truth, _from_channels(values, meaning)
        if meaning.is_grey and values.dtype.kind == "u":
            values = values / np.float32(np.iinfo(values.dtype).max)
        is_chance = values.dtype.kind == "f" and (meaning.is_probability or (values % 1).any())
        if not (is_chance or meaning.is_binary):
            return truth, Prediction(values.astype(np.int32) if values.dtype.kind == "f" else values)
        only = _as_label(meaning.foreground or 1)
        if meaning.foreground is None:
            is_plain = (truth.labels == 0) | (truth.labels == truth.ignore_label)
            truth = truth._replace(
                labels=np.where(is_plain, truth.labels, only), classes={int(only): "foreground"}, counts=None
            )
            self._has_merged = True
        if not is_chance:
            return truth, Prediction((values != 0) * only)
        return truth, Prediction(np.broadcast_to(only, values.shape), _sigmoid(values) if meaning.is_logits else values)

    def _find_meaning(self, progress: Progress) -> _Meaning:
        """Read every file, since one class may be in a single image. Plain labels in PNG files are told sooner."""
        clues = _Clues()
        are_pictures = all(file.suffix == ".png" for file in self.files.values())
        for done, (index, file) in enumerate(self.files.items()):
            progress(done, len(self.files), "Reading predictions")
            try:
                clues.add(*self._read(index), is_lossy=file.suffix in JPEG_SUFFIXES)
            except DataError:
                continue  # `read` raises it again, for whoever asks for this sample.
            if are_pictures and clues.are_plain_labels:
                break
        return clues.meaning(next(iter(self.files.values())).name)

    def _read(self, index: int) -> tuple[Mask, NDArray[Any]]:
        truth = self.dataset.read_mask(index)
        if truth is None:
            raise DataError("It has no labelled mask to compare its prediction with.")
        file = self.files[index]
        stored = read_array(file.read_bytes(), file.name) if file.suffix == ".npy" else read_pixels(file, labels=True)
        if truth.labels.ndim == 3 and file.suffix in VOLUME_SUFFIXES:
            stored = self._oriented(stored, file, self.dataset.header(index))
        return truth, _values(stored, file, truth.labels.shape, self.dataset.mask_legend(index))

    def _oriented(self, voxels: NDArray[Any], file: File, image: Header) -> NDArray[Any]:
        """Put a volume's axes in the image's order and direction, where the two headers describe the same voxels."""
        own = read_header(file)
        if own.affine is None or image.affine is None:
            return voxels
        if nibabel.aff2axcodes(own.affine) == nibabel.aff2axcodes(image.affine):
            return voxels
        turned = on_grid(voxels, own, image)
        if turned is None:
            message = (
                "Some predictions have another orientation and place than their labels, and are compared as stored."
            )
        else:
            message = "Some predictions have their axes in another order or direction, which is undone."
        self._turnings.add(PREDICTIONS_TURNED(message))
        return voxels if turned is None else turned


def _is_grey(values: set[int], foreground: int | None, name: str) -> bool:
    """Whether predictions of these whole numbers are probabilities that were saved as an image."""
    if len(values - {1, IGNORE}) == 0 or len(values) == 1 or max(values) <= IGNORE // 2:
        return False
    if values == set(range(1, len(values) + 1)) and len(values) not in (IGNORE, 2**16 - 1):
        return False  # Instances, numbered in a row.
    is_said = re.search(r"prob|sigmoid|softmax", name, re.IGNORECASE) is not None
    return foreground in (1, IGNORE) or (len(values) > _MOST_CLASSES and (foreground is not None or is_said))


def _sigmoid(values: NDArray[Any]) -> NDArray[Any]:
    return 0.5 + 0.5 * np.tanh(values / 2)


def _as_label(number: int) -> Any:
    """A number in the smallest type that holds it, so that a mask which is multiplied by it does too."""
    return np.min_scalar_type(number).type(number)


def _values(
    stored: NDArray[Any], file: File, shape: tuple[int, ...], legend: Mapping[int, tuple[int, str]]
) -> NDArray[Any]:
    """A file's numbers in the shape of the labels, with a last axis of classes if it has one."""
    if stored.dtype == np.uint8 and stored.shape in ((*shape, 3), (*shape, 4)) and file.suffix != ".npy":
        return read_mask(file, legend).labels
    if stored.dtype.kind == "f" and not np.isfinite(stored).all():
        raise DataError(f"{file.name} holds values that are NaN or infinite.")
    values = stored.squeeze()
    plain = tuple(extent for extent in shape if extent != 1)
    if values.dtype == np.bool_:
        values = values.view(np.uint8)
    if values.shape == plain:
        return values.reshape(shape)
    if plain in (values.shape[1:], values.shape[:-1]):
        channels = np.moveaxis(values, 0, -1) if values.shape[1:] == plain else values
        channels = channels.reshape(*shape, -1).astype(np.float32, copy=False)
        return channels / 255 if values.dtype == np.uint8 and values.max() > 1 else channels
    raise DataError(f"{file.name} has shape {values.shape}, and the labels have {shape}. Predict at the labels' size.")


def _from_channels(values: NDArray[Any], meaning: _Meaning) -> Prediction:
    """Number the channels from the background, or else from label 1. The labels' only class may be 255."""
    if meaning.is_logits and meaning.lacks_background and not meaning.is_exclusive:
        values = _sigmoid(values)
    elif meaning.is_logits:
        values = np.exp(values - values.max(-1, keepdims=True))
        values /= values.sum(-1, keepdims=True)
    classes = values if meaning.lacks_background else values[..., 1:]
    labels = (classes.argmax(-1) + 1).astype(np.min_scalar_type(classes.shape[-1]))
    if meaning.foreground and (classes.shape[-1] == 1 or meaning.foreground == IGNORE):
        labels = np.where(labels == 1, _as_label(meaning.foreground), labels)
    if meaning.is_exclusive:
        return Prediction(labels, classes.max(-1), np.zeros(labels.shape, np.float32))
    background = None if meaning.lacks_background else values[..., 0].copy()
    return Prediction(labels, classes.max(-1), background)
