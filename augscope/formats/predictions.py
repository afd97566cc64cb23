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
from numpy.typing import NDArray

from augscope.errors import DataError
from augscope.formats.dataset import FileDataset
from augscope.formats.findings import Finding, counted, some
from augscope.formats.images import read_pixels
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
from augscope.formats.storage.files import Archive, File, Folder, Progress, silent
from augscope.formats.storage.listing import Listing, StrPath

THRESHOLD = 0.5

_WORD = r"pred(?:s|icted|ictions?)?|prob(?:s|ability|abilities)?|logits?|softmax|out(?:put)?"
_MARK = re.compile(rf"(?:[-_. ]+|(?<=\d))(?:{_WORD})$|^(?:{_WORD})(?:[-_. ]+|(?=\d))")
_CONSULTED = 8
_MOST_GREY_LABELS = 32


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
    """Whether the predictions' only class is that one, under another number."""
    is_grey: bool = False
    is_logits: bool = False
    is_probability: bool = False


class Predictions:
    """Files of predictions for the samples of a dataset. `files` has them by the samples' indices."""

    def __init__(self, dataset: FileDataset, files: Sequence[File]) -> None:
        self.dataset, self._remarks = dataset, list[str]()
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
        if path.is_file() and path.suffix.lower() != ".zip":
            return cls(dataset, [File(Folder(path.parent), path.name)])
        source = Folder(path) if path.is_dir() else Archive(path)
        files = Listing.of(source, [File(source, name) for name in source.names(findings, progress)]).pictures
        predictions = cls(dataset, files)
        predictions._remarks += [finding.message for finding in findings]
        return predictions

    @property
    def are_probabilities(self) -> bool:
        """Whether a threshold has an effect."""
        return self._style.is_probability

    @property
    def is_one_class(self) -> bool:
        """Whether the labels have only one class beside the background."""
        return self._style.foreground is not None

    @property
    def notices(self) -> list[str]:
        """How the files were paired and understood, where that is not plain."""
        style = self._style
        said = {
            f"The predictions have one class, which is taken for label {style.foreground}.": style.is_binary,
            "The predictions have many grey levels, which are taken for probabilities.": style.is_grey,
            "The predictions pass 0 or 1, so they are taken for logits.": style.is_logits,
        }
        return self._remarks + [text for text, applies in said.items() if applies]

    def read(self, index: int) -> tuple[Mask, Prediction]:
        """Return a sample's labels and its prediction, or raise `DataError`."""
        (truth, values), style, name = self._read(index), self._style, self.files[index].name
        if values.ndim > truth.labels.ndim:
            return truth, _from_channels(values, style)
        if style.is_grey and values.dtype.kind == "u":
            values = values / np.float32(np.iinfo(values.dtype).max)
        if values.dtype.kind != "f" or not (style.is_probability or (values % 1).any()):
            labels = values.astype(np.int32) if values.dtype.kind == "f" else values
            if style.is_binary:
                labels = (labels != 0) * np.min_scalar_type(style.foreground or 1).type(style.foreground)
            return truth, Prediction(labels)
        classes = set(label_counts(truth.labels)) - {0, truth.ignore_label}
        if style.foreground is None or classes - {style.foreground}:
            raise DataError(
                f"{name} is one probability map, but the labels have several classes. Save a channel for each."
            )
        labels = np.broadcast_to(np.min_scalar_type(style.foreground).type(style.foreground), values.shape)
        return truth, Prediction(labels, 0.5 + 0.5 * np.tanh(values / 2) if style.is_logits else values)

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
        return truth, _values(self.files[index], truth.labels.shape, self.dataset.mask_legend(index))

    @cached_property
    def _style(self) -> _Style:
        labelled, predicted = set[int](), set[int]()
        indices, seen, is_real, is_logits = list(self.files), 0, False, False
        stride = len(indices) // _CONSULTED + 1
        for index in (at for start in range(stride) for at in indices[start::stride]):
            with suppress(DataError):
                truth, values = self._read(index)
                classes = set(label_counts(truth.labels)) - {0, truth.ignore_label}
                labelled |= classes
                if values.ndim > truth.labels.ndim or (values.dtype.kind == "f" and (values % 1).any()):
                    is_real, is_logits = True, is_logits or values.min() < -1e-3 or values.max() > 1.001
                else:
                    predicted |= set(label_counts(values.astype(np.int32))) - {0, truth.ignore_label}
                seen += bool(classes and values.any())
            if seen == _CONSULTED:
                break
        foreground = min(labelled, default=1) if len(labelled) <= 1 else None
        is_grey = foreground is not None and len(predicted) > _MOST_GREY_LABELS and max(predicted) > IGNORE // 2
        is_binary = bool(labelled and foreground) and predicted in ({1}, {IGNORE}) and predicted != labelled
        # Labels 1 and 2 are two classes, whereas 255 and a colour are ways of drawing the only one.
        is_binary = is_binary and max(*predicted, *labelled) >= IGNORE
        return _Style(foreground, is_binary and not is_real, is_grey, bool(is_logits), is_real or is_grey)


def _core(name: str) -> str:
    return without_image_words(without_mask_words(_MARK.sub("", stem_of(name))).removesuffix("_0000"))


def _values(file: File, shape: tuple[int, ...], legend: Mapping[int, tuple[int, str]]) -> NDArray[Any]:
    """A file's numbers in the shape of the labels, with a last axis of classes if it has one."""
    stored = read_array(file.read_bytes(), file.name) if file.suffix == ".npy" else read_pixels(file, labels=True)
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
    if style.is_logits:
        values = np.exp(values - values.max(-1, keepdims=True))
        values /= values.sum(-1, keepdims=True)
    labels = (values[..., 1:].argmax(-1) + 1).astype(np.min_scalar_type(values.shape[-1]))
    if values.shape[-1] == 2 and style.foreground:
        labels = labels * np.min_scalar_type(style.foreground).type(style.foreground)
    return Prediction(labels, values[..., 1:].max(-1), values[..., 0].copy())
