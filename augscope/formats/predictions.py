"""A model's predicted masks and probability maps, paired with a dataset's samples."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.findings import Finding, FindingKind, counted, some
from augscope.core.progress import Progress, silent
from augscope.formats.dataset import FileDataset
from augscope.formats.pairing.finder import Lookup, best
from augscope.formats.pairing.paths import (
    closeness,
    folded,
    folder_of,
    in_other_splits,
    stem_of,
    without_copy_number,
    without_image_words,
    without_mask_words,
)
from augscope.formats.prediction_values import PredictionReader
from augscope.formats.storage.arrivals import list_arrival
from augscope.formats.storage.files import File
from augscope.formats.storage.listing import StrPath
from augscope.formats.storage.tree import DataInput

PREDICTIONS_UNPAIRED = FindingKind("predictions_unpaired", "predictions that serve no sample", fault=False)
PREDICTIONS_MISSING = FindingKind("predictions_missing", "samples that have no prediction", fault=False)
PREDICTIONS_ARE_LABELS = FindingKind("predictions_are_labels", "the labels are given as predictions", fault=False)

_WORD = r"pred(?:s|icted|ictions?)?|prob(?:s|ability|abilities)?|logits?|softmax|out(?:put)?"
_MARK = re.compile(rf"(?:[-_. ]+|(?<=\d))(?:{_WORD})$|^(?:{_WORD})(?:[-_. ]+|(?=\d))")
_IMAGE_SUFFIX = re.compile(r"\.(?:jpe?g|png|tiff?|bmp|webp|nii(?:\.gz)?)(?![a-z])")
_SAYS_PREDICTION = re.compile(r"(?<![a-z])(?:pred(?:s|icted|ictions?)?|prob(?:s|ability|abilities)?|logits)(?![a-z])")


@dataclass
class PredictionPairs:
    """Predictions by their samples' indices, those that suit no one sample, and those that are one too many."""

    files: dict[int, File]
    unpaired: list[File] = field(default_factory=list)
    spare: list[File] = field(default_factory=list)

    def findings(self, *, fault: bool = False) -> Iterator[Finding]:
        """Report the files that are not used."""
        if names := [file.name for file in self.unpaired]:
            message = f"No one sample is named like {counted(len(names), 'prediction')}: {some(names)}."
            yield PREDICTIONS_UNPAIRED(message, file=names[0], fault=fault)
        if names := [file.name for file in self.spare]:
            message = f"{counted(len(names), 'further prediction')} of the same samples went unused: {some(names)}."
            yield PREDICTIONS_UNPAIRED(message, file=names[0])


class Predictions(PredictionReader):
    """Files of predictions, each paired with a sample."""

    def __init__(self, dataset: FileDataset, pairs: PredictionPairs, progress: Progress = silent) -> None:
        self._pairing = [*pairs.findings(), *_coverage(dataset, pairs)]
        super().__init__(dataset, pairs.files, progress)

    @classmethod
    def load(cls, dataset: FileDataset, path: StrPath, progress: Progress = silent) -> Predictions:
        """Open a folder, a zip or one file."""
        if not Path(path).exists():
            raise DataError(f"{path} does not exist.")
        branch = list_arrival(DataInput(Path(path)), "", progress, decode=False)
        if not branch.pictures:
            reasons = [finding.message for finding in branch.findings if finding.fault]
            raise DataError(" ".join(reasons) or "The predictions hold no masks. They may be PNG, TIFF, NIfTI or .npy.")
        pairs = pair_predictions(dataset, branch.pictures)
        if not pairs.files:
            offered = some([file.name for file in branch.pictures])
            raise DataError(f"No prediction is named like a sample, such as {dataset.names[0]}: there are {offered}.")
        predictions = cls(dataset, pairs, progress)
        predictions._pairing += branch.findings
        return predictions

    @property
    def findings(self) -> list[Finding]:
        """How the files were paired and understood, where that is not plain."""
        return [*self._pairing, *super().findings]


def says_prediction(path: str) -> bool:
    """Tell whether a file's name, or a folder above it, says that a model made it."""
    return _SAYS_PREDICTION.search(folded(path)) is not None


def names_no_image(name: str) -> bool:
    """Tell whether a file is called only "mask", "prediction" or the like."""
    return not _core(name) or re.fullmatch(_WORD, _core(name)) is not None


def pair_predictions(dataset: FileDataset, files: Sequence[File], turn: int = 0) -> PredictionPairs:
    """Give each file the sample whose image or mask it is named like: if it can, one that was there by `turn`."""
    if len(files) == len(dataset) == 1:
        return PredictionPairs({0: files[0]})
    strays = _strays(dataset, files)
    masks = [own[0].name if (own := dataset.mask_files(at)) else "" for at in range(len(dataset))]
    lookups = [Lookup(dataset.names, stem_of), Lookup(masks, stem_of), Lookup(dataset.names, _core)]

    later = {at for at in range(len(dataset)) if dataset.turn_of(at) > turn}

    def sample_of(file: File, left_out: set[int]) -> int | None:
        folder = folder_of(file.name)
        stem = stem_of(file.name)
        for key in (stem, _MARK.sub("", stem), _core(file.name)):
            for lookup in lookups:
                found = [at for at in lookup.get(key, folder) if at not in strays and at not in left_out]
                found = [at for at in found if not in_other_splits(folder, folder_of(dataset.names[at]))]
                found = best(found, lambda at: closeness(folder, folder_of(dataset.names[at])))
                if found:
                    return found[0] if len({folder_of(dataset.names[at]) for at in found}) == 1 else None
        return None

    pairs = PredictionPairs({})
    for file in files:
        at = sample_of(file, later)
        if at is None and later:
            at = sample_of(file, set())
        if at is None:
            pairs.unpaired.append(file)
        elif pairs.files.setdefault(at, file) != file:
            pairs.spare.append(file)
    pairs.files = dict(sorted(pairs.files.items()))
    return pairs


def _strays(dataset: FileDataset, files: Sequence[File]) -> set[int]:
    """A folder of predictions inside the dataset is among its images too."""
    paths = {file.path for file in files} - {None}
    images = ((at, dataset.image_file(at)) for at in range(len(dataset)))
    return {at for at, file in images if file and file.path in paths and not dataset.mask_files(at)}


def _coverage(dataset: FileDataset, pairs: PredictionPairs) -> Iterator[Finding]:
    paths = {file.path for file in pairs.files.values()} - {None}
    if any(file.path in paths for at in pairs.files for file in dataset.mask_files(at)):
        yield PREDICTIONS_ARE_LABELS("The predictions are the very files that were read as the labels.")
    labelled = (at for at in range(len(dataset)) if dataset.mask_files(at) or dataset.labelled[at])
    if missing := [dataset.names[at] for at in labelled if at not in pairs.files]:
        message = f"Left out for having no prediction: {counted(len(missing), 'sample')}, {some(missing)}."
        yield PREDICTIONS_MISSING(message)


def _core(name: str) -> str:
    stem = _MARK.sub("", _IMAGE_SUFFIX.sub("", without_copy_number(stem_of(name))))
    return without_image_words(without_mask_words(stem).removesuffix("_0000"))
