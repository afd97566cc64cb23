"""A model's predicted masks and probability maps, paired with a dataset's samples."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from nibabel import orientations
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import Finding, counted, some
from augscope.core.progress import Progress, silent
from augscope.formats.dataset import FileDataset
from augscope.formats.images import read_header, read_pixels
from augscope.formats.images.masks import IGNORE, Mask, label_counts, read_mask
from augscope.formats.images.npy import read_array
from augscope.formats.pairing.finder import Lookup, best
from augscope.formats.pairing.paths import (
    closeness,
    folder_of,
    in_other_splits,
    stem_of,
    without_image_words,
    without_mask_words,
)
from augscope.formats.storage.files import Archive, File, Folder
from augscope.formats.storage.listing import Listing, StrPath

THRESHOLD = 0.5

_WORD = r"pred(?:s|icted|ictions?)?|prob(?:s|ability|abilities)?|logits?|softmax|out(?:put)?"
_MARK = re.compile(rf"(?:[-_. ]+|(?<=\d))(?:{_WORD})$|^(?:{_WORD})(?:[-_. ]+|(?=\d))")
_IMAGE_SUFFIX = re.compile(r"\.(?:jpe?g|png|tiff?|bmp|webp|nii(?:\.gz)?)(?![a-z])")
_NIFTI = (".nii", ".nii.gz")
_CONSULTED = 8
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


class _Style(NamedTuple):
    """How the files are meant. It is settled once for all, since an empty mask alone would not tell."""

    foreground: int | None = None
    """The one class of labels that have only one."""
    is_binary: bool = False
    """Whether the predictions only tell the foreground from the background, by a number that is no label."""
    is_grey: bool = False
    is_logits: bool = False
    is_probability: bool = False
    has_channels: bool = False
    lacks_background: bool = False
    """Whether the first channel is label 1, as where each class has a sigmoid of its own."""


class Predictions:
    """Files of predictions for the samples of a dataset. `files` has them by the samples' indices."""

    def __init__(self, dataset: FileDataset, files: Sequence[File]) -> None:
        self.dataset, self._remarks, self._has_merged = dataset, list[str](), False
        self._orientations = set[str]()
        if not files:
            raise DataError("The predictions hold no masks. They may be PNG, TIFF, NIfTI or .npy files.")
        self.files = self._pair(files)
        if not self.files:
            offered = some([file.name for file in files])
            raise DataError(f"No prediction is named like a sample, such as {dataset.names[0]}: there are {offered}.")

    @classmethod
    def load(cls, dataset: FileDataset, path: StrPath, progress: Progress = silent) -> Predictions:
        """Open a folder, a zip or one file."""
        path, findings = Path(path), list[Finding]()
        if not path.exists():
            raise DataError(f"{path} does not exist.")
        is_lone = path.is_file() and path.suffix.lower() != ".zip"
        source = Folder(path.parent) if is_lone else Folder(path) if path.is_dir() else Archive(path)
        names = [path.name] if is_lone else source.names(findings, progress)
        files = Listing.of(source, [File(source, name) for name in names]).pictures
        predictions = cls(dataset, files)
        predictions._remarks += [finding.message for finding in findings]
        return predictions

    @property
    def are_probabilities(self) -> bool:
        """Whether a threshold has an effect."""
        return self._style.is_probability

    @property
    def is_one_class(self) -> bool:
        """Whether one class is told from the background."""
        return self._style.foreground is not None or not self._style.has_channels

    @property
    def notices(self) -> list[str]:
        """How the files were paired and understood, where that is not plain."""
        style = self._style
        said = {
            f"The predictions have one class, which is taken for label {style.foreground}.": style.is_binary
            and style.foreground,
            "The predictions have one class, so all labels together are taken for the foreground.": self._has_merged,
            "The predictions have grey levels that are no labels, which are taken for probabilities.": style.is_grey,
            "The predictions pass 0 or 1, so they are taken for logits.": style.is_logits,
            "The predictions have no channel for the background, so the first is label 1.": style.lacks_background,
            "Some predictions are JPEG files, whose compression changes labels. Save them as PNG.": not style.is_grey
            and any(file.suffix in (".jpg", ".jpeg") for file in self.files.values()),
        }
        return self._remarks + sorted(self._orientations) + [text for text, applies in said.items() if applies]

    def read(self, index: int) -> tuple[Mask, Prediction]:
        """Return a sample's labels and its prediction, or raise `DataError`."""
        (truth, values), style = self._read(index), self._style
        if values.ndim > truth.labels.ndim:
            return truth, _from_channels(values, style)
        if style.is_grey and values.dtype.kind == "u":
            values = values / np.float32(np.iinfo(values.dtype).max)
        is_chance = values.dtype.kind == "f" and (style.is_probability or (values % 1).any())
        if not (is_chance or style.is_binary):
            return truth, Prediction(values.astype(np.int32) if values.dtype.kind == "f" else values)
        only = np.min_scalar_type(style.foreground or 1).type(style.foreground or 1)
        if style.foreground is None or _classes(truth) - {style.foreground}:
            is_plain = (truth.labels == 0) | (truth.labels == truth.ignore_label)
            truth = truth._replace(labels=np.where(is_plain, truth.labels, only), classes={int(only): "foreground"})
            self._has_merged = True
        if not is_chance:
            return truth, Prediction((values != 0) * only)
        return truth, Prediction(np.broadcast_to(only, values.shape), _sigmoid(values) if style.is_logits else values)

    def _pair(self, files: Sequence[File]) -> dict[int, File]:
        dataset, own = self.dataset, {file.path for file in files} - {None}
        # A folder of predictions inside the dataset is among its images too.
        images = [dataset.image_file(index) for index in range(len(dataset))]
        strays = {at for at, file in enumerate(images) if file and file.path in own and not dataset.mask_files(at)}
        masks = [(dataset.mask_files(at) or [File(files[0].source, "")])[0].name for at in range(len(dataset))]
        lookups = [Lookup(dataset.names, stem_of), Lookup(masks, stem_of), Lookup(dataset.names, _core)]
        offers: dict[int, list[File]] = defaultdict(list)
        unpaired = []
        for file in files:
            folder, stem, core = folder_of(file.name), stem_of(file.name), _core(file.name)
            tries = (lookup.get(key, folder) for key in (stem, _MARK.sub("", stem), core) for lookup in lookups)
            fitting = (
                [at for at in each if at not in strays and not in_other_splits(folder, folder_of(dataset.names[at]))]
                for each in tries
            )
            found = best(next(filter(None, fitting), []), lambda at: closeness(folder, folder_of(dataset.names[at])))  # noqa: B023
            found = [0] if len(files) == len(dataset) == 1 else found
            if len({folder_of(dataset.names[at]) for at in found}) == 1:
                offers[found[0]].append(file)
            else:
                unpaired.append(file.name)
        if unpaired:
            self._remarks.append(
                f"No one sample is named like {counted(len(unpaired), 'prediction')}: {some(unpaired)}."
            )
        if spare := [file.name for each in offers.values() for file in each[1:]]:
            self._remarks.append(
                f"{counted(len(spare), 'further prediction')} of the same samples went unused: {some(spare)}."
            )
        if any(file.path in own for at in offers for file in dataset.mask_files(at)):
            self._remarks.append("The predictions are the very files that were read as the labels.")
        labelled = [at for at, name in enumerate(masks) if (name or dataset.labelled[at]) and at not in strays]
        if offers and (missing := [dataset.names[at] for at in labelled if at not in offers]):
            self._remarks.append(
                f"Left out for having no prediction: {counted(len(missing), 'sample')}, {some(missing)}."
            )
        return {at: offers[at][0] for at in sorted(offers)}

    def _read(self, index: int) -> tuple[Mask, NDArray[Any]]:
        truth = self.dataset.read_mask(index)
        if truth is None:
            raise DataError("It has no labelled mask to compare its prediction with.")
        file = self.files[index]
        stored = read_array(file.read_bytes(), file.name) if file.suffix == ".npy" else read_pixels(file, labels=True)
        if truth.labels.ndim == 3 and file.suffix in _NIFTI:
            stored = self._oriented(stored, file, self.dataset.mask_files(index)[0])
        return truth, _values(stored, file, truth.labels.shape, self.dataset.mask_legend(index))

    def _oriented(self, voxels: NDArray[Any], file: File, labels: File) -> NDArray[Any]:
        """Put a volume's axes in the labels' order and direction, where the two headers describe the same voxels."""
        own, theirs = (read_header(each).affine if each.suffix in _NIFTI else None for each in (file, labels))
        if own is None or theirs is None:
            return voxels
        own, theirs = own[:, [2, 1, 0, 3]], theirs[:, [2, 1, 0, 3]]
        between = np.linalg.pinv(theirs) @ own
        turn = orientations.io_orientation(between)
        if np.isnan(turn).any() or np.array_equal(turn, [[0, 1], [1, 1], [2, 1]]):
            return voxels
        if np.allclose(between @ orientations.inv_ornt_aff(turn, voxels.shape[:3]), np.eye(4), atol=0.1):
            self._orientations.add("Some predictions have their axes in another order or direction, which is undone.")
            return np.ascontiguousarray(orientations.apply_orientation(voxels, turn))
        self._orientations.add(
            "Some predictions have another orientation and place than their labels, and are compared as stored."
        )
        return voxels

    @cached_property
    def _style(self) -> _Style:
        labelled, predicted, indices = set[int](), set[int](), list(self.files)
        seen = channels = most_labels = 0
        is_real = is_logits = sums_to_1 = False
        stride = len(indices) // _CONSULTED + 1
        for index in (at for start in range(stride) for at in indices[start::stride]):
            with suppress(DataError):
                truth, values = self._read(index)
                classes = _classes(truth)
                labelled, most_labels = labelled | classes, max(most_labels, len(classes))
                if values.ndim > truth.labels.ndim:
                    channels, sums_to_1 = values.shape[-1], np.allclose(values.sum(-1), 1, atol=0.02)
                if values.ndim > truth.labels.ndim or (values.dtype.kind == "f" and (values % 1).any()):
                    is_real, is_logits = True, is_logits or values.min() < -1e-3 or values.max() > 1.001
                else:
                    predicted |= set(label_counts(values.astype(np.int32))) - {0}
                seen += bool(classes and values.any())
            if seen == _CONSULTED:
                break
        foreground = min(labelled, default=1) if len(labelled) <= 1 else None
        is_grey = _is_grey(predicted, foreground, self.files[indices[0]].name)
        # Labels 1 and 2 are two classes, whereas 255 and a colour are ways of drawing the only one.
        is_drawn = predicted == {IGNORE} and IGNORE not in labelled
        is_numbered = predicted == {1} and ((foreground or 0) >= IGNORE or most_labels > _MOST_CLASSES)
        return _Style(
            foreground,
            is_binary=(is_drawn or is_numbered) and not is_real,
            is_grey=is_grey,
            is_logits=bool(is_logits),
            is_probability=is_real or is_grey,
            has_channels=channels > 0,
            lacks_background=foreground is None and channels == max(labelled) and not sums_to_1,
        )


def _classes(mask: Mask) -> set[int]:
    return {label for label in label_counts(mask.labels) if label not in (0, mask.ignore_label)}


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


def _core(name: str) -> str:
    stem = _MARK.sub("", _IMAGE_SUFFIX.sub("", stem_of(name)))
    return without_image_words(without_mask_words(stem).removesuffix("_0000"))


def _values(
    stored: NDArray[Any], file: File, shape: tuple[int, ...], legend: Mapping[int, tuple[int, str]]
) -> NDArray[Any]:
    """A file's numbers in the shape of the labels, with a last axis of classes if it has one."""
    if stored.dtype == np.uint8 and stored.shape in ((*shape, 3), (*shape, 4)) and file.suffix != ".npy":
        return read_mask(file, legend).labels
    if stored.dtype.kind == "f" and not np.isfinite(stored).all():
        raise DataError(f"{file.name} holds values that are NaN or infinite.")
    values, plain = stored.squeeze(), tuple(extent for extent in shape if extent != 1)
    values = values.view(np.uint8) if values.dtype == np.bool_ else values
    if values.shape == plain:
        return values.reshape(shape)
    if plain in (values.shape[1:], values.shape[:-1]):
        values = np.moveaxis(values, 0, -1) if values.shape[1:] == plain else values
        return values.reshape(*shape, -1).astype(np.float32, copy=False)
    raise DataError(f"{file.name} has shape {values.shape}, and the labels have {shape}. Predict at the labels' size.")


def _from_channels(values: NDArray[Any], style: _Style) -> Prediction:
    """Channel k is label k, but two channels are the background and the labels' only class."""
    if style.lacks_background:
        labels, best = (values.argmax(-1) + 1).astype(np.min_scalar_type(values.shape[-1])), values.max(-1)
        return Prediction(labels, _sigmoid(best) if style.is_logits else best)
    if style.is_logits:
        values = np.exp(values - values.max(-1, keepdims=True))
        values /= values.sum(-1, keepdims=True)
    labels = (values[..., 1:].argmax(-1) + 1).astype(np.min_scalar_type(values.shape[-1]))
    if values.shape[-1] == 2 and style.foreground:
        labels = labels * np.min_scalar_type(style.foreground).type(style.foreground)
    return Prediction(labels, values[..., 1:].max(-1), values[..., 0].copy())
