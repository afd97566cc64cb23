"""A model's predicted masks and probability maps, paired with a dataset's samples."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.findings import Finding, FindingKind, counted, some
from augscope.core.progress import Progress, silent
from augscope.formats import images
from augscope.formats.dataset import FileDataset
from augscope.formats.pairing.finder import Lookup, best
from augscope.formats.pairing.paths import (
    closeness,
    folder_of,
    in_other_splits,
    stem_of,
    without_image_words,
    without_mask_words,
)
from augscope.formats.prediction_values import PredictionReader
from augscope.formats.storage.files import Archive, File, Folder

PREDICTIONS_UNPAIRED = FindingKind("predictions_unpaired", "predictions that serve no sample", fault=False)
PREDICTIONS_MISSING = FindingKind("predictions_missing", "samples that have no prediction", fault=False)
PREDICTIONS_ARE_LABELS = FindingKind("predictions_are_labels", "the labels are given as predictions", fault=False)

_WORD = r"pred(?:s|icted|ictions?)?|prob(?:s|ability|abilities)?|logits?|softmax|out(?:put)?"
_MARK = re.compile(rf"(?:[-_. ]+|(?<=\d))(?:{_WORD})$|^(?:{_WORD})(?:[-_. ]+|(?=\d))")
_IMAGE_SUFFIX = re.compile(r"\.(?:jpe?g|png|tiff?|bmp|webp|nii(?:\.gz)?)(?![a-z])")


class Predictions(PredictionReader):
    """Files of predictions, each paired with the sample that it is named like."""

    def __init__(self, dataset: FileDataset, files: Sequence[File], progress: Progress = silent) -> None:
        self.dataset = dataset
        self._pairing: list[Finding] = []
        if not files:
            raise DataError("The predictions hold no masks. They may be PNG, TIFF, NIfTI or .npy files.")
        paired = self._pair(files)
        if not paired:
            offered = some([file.name for file in files])
            raise DataError(f"No prediction is named like a sample, such as {dataset.names[0]}: there are {offered}.")
        super().__init__(dataset, paired, progress)

    @classmethod
    def load(cls, dataset: FileDataset, path: str | os.PathLike[str], progress: Progress = silent) -> Predictions:
        """Open a folder, a zip or one file."""
        path, findings = Path(path), list[Finding]()
        if not path.exists():
            raise DataError(f"{path} does not exist.")
        is_lone = path.is_file() and path.suffix.lower() != ".zip"
        source = Folder(path.parent) if is_lone else Folder(path) if path.is_dir() else Archive(path)
        files = [File(source, name) for name in ([path.name] if is_lone else source.names(findings, progress))]
        predictions = cls(dataset, [file for file in files if file.suffix in images.SUFFIXES], progress)
        predictions._pairing += findings
        return predictions

    @property
    def findings(self) -> list[Finding]:
        """How the files were paired and understood, where that is not plain."""
        return [*self._pairing, *super().findings]

    def _pair(self, files: Sequence[File]) -> dict[int, File]:
        dataset, own = self.dataset, {file.path for file in files} - {None}
        # A folder of predictions inside the dataset is among its images too.
        pictures = [dataset.image_file(index) for index in range(len(dataset))]
        strays = {at for at, file in enumerate(pictures) if file and file.path in own and not dataset.mask_files(at)}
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
            message = f"No one sample is named like {counted(len(unpaired), 'prediction')}: {some(unpaired)}."
            self._pairing.append(PREDICTIONS_UNPAIRED(message, file=unpaired[0] if len(unpaired) == 1 else None))
        if spare := [file.name for each in offers.values() for file in each[1:]]:
            message = f"{counted(len(spare), 'further prediction')} of the same samples went unused: {some(spare)}."
            self._pairing.append(PREDICTIONS_UNPAIRED(message, file=spare[0] if len(spare) == 1 else None))
        if any(file.path in own for at in offers for file in dataset.mask_files(at)):
            message = "The predictions are the very files that were read as the labels."
            self._pairing.append(PREDICTIONS_ARE_LABELS(message))
        labelled = [at for at, name in enumerate(masks) if (name or dataset.labelled[at]) and at not in strays]
        if offers and (missing := [dataset.names[at] for at in labelled if at not in offers]):
            message = f"Left out for having no prediction: {counted(len(missing), 'sample')}, {some(missing)}."
            self._pairing.append(PREDICTIONS_MISSING(message))
        return {at: offers[at][0] for at in sorted(offers)}


def _core(name: str) -> str:
    stem = _MARK.sub("", _IMAGE_SUFFIX.sub("", stem_of(name)))
    return without_image_words(without_mask_words(stem).removesuffix("_0000"))
