"""Which samples are the training images, and which are the field's."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from augscope.core.errors import DataError
from augscope.core.progress import Progress
from augscope.core.sample import SPLITS, Dataset, Sample, SampleList
from augscope.formats import FileDataset, load_dataset


class ChosenSamples(NamedTuple):
    """Some samples of a dataset."""

    dataset: Dataset
    indices: Sequence[int]


def selections(
    dataset: Sequence[Sample], like: Sequence[Sample] | str | os.PathLike[str], progress: Progress
) -> tuple[ChosenSamples, ChosenSamples]:
    """Return the training samples and the field's. Images of the field never count as training images."""
    whole = _as_dataset(dataset)
    training = whole.members.get("train") or whole.members.get(None) or range(len(whole))
    if isinstance(like, str) and like in SPLITS and (like in whole.members or not Path(like).exists()):
        field = ChosenSamples(whole, whole.indices_of(like))
        if like != "train":
            training = [index for index in training if whole.splits[index] != like]
    elif isinstance(like, str | os.PathLike):
        opened = load_dataset(like, progress=progress)
        field = ChosenSamples(opened, range(len(opened)))
        inner = _place_within(whole, Path(like))
        if inner is not None:
            training = [index for index in training if not Path(whole.names[index]).is_relative_to(inner)]
    else:
        field = ChosenSamples(_as_dataset(like), range(len(like)))
    if not training:
        raise DataError("The dataset has no training images apart from the field's.")
    return ChosenSamples(whole, training), field


def _as_dataset(samples: Sequence[Sample]) -> Dataset:
    return samples if isinstance(samples, Dataset) else SampleList(samples)


def _place_within(dataset: Dataset, path: Path) -> Path | None:
    """Return where a path lies in a dataset's folder, unless it lies outside it or is that folder."""
    if not isinstance(dataset, FileDataset):
        return None
    root, inner = Path(dataset.root).resolve(), path.resolve()
    return inner.relative_to(root) if inner != root and inner.is_relative_to(root) else None
