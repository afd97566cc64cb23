"""What a loader really gives, as samples."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any

import numpy as np

from augscope.core.boxes import Boxes, ordered
from augscope.core.errors import AugscopeError
from augscope.core.progress import Progress, as_progress, silent
from augscope.core.sample import Piece, Sample
from augscope.formats import FileDataset, load_dataset
from augscope.interop.code_process import CodeProcess
from augscope.interop.loaders.code import LoaderCode, check_layout
from augscope.interop.loaders.copying import copied
from augscope.interop.loaders.splits import SplitLoader
from augscope.interop.loaders.targets import BY_VALUES
from augscope.interop.pipelines.normalising import (
    BYTES,
    UNIT,
    Normalisation,
    as_bytes,
    declared_normalisation,
    likely_normalisation,
)
from augscope.interop.pipelines.object_masks import ObjectBitmap
from augscope.interop.pipelines.returned import Returned
from augscope.interop.pipelines.samples import enclosing_boxes
from augscope.interop.user_code import CodeError, Reference

_MOST_BYTES = 1 << 28
"""Of the images that are copied for a loader to read."""

_RANGE_FROM = 16
"""How many images tell how they are normalised."""


def loader_samples(
    given: Any,
    root: FileDataset | str | os.PathLike[str] | None = None,
    *,
    split: str | None = None,
    returns: str | None = None,
    most: int = 2000,
    epochs: int = 1,
    classes: Mapping[int, str] | None = None,
    progress: Progress | None = None,
) -> Iterator[Sample]:
    """Yield at most `most` items of so many real `epochs`, with the normalisation undone.

    A function of ``root`` is given a copy of so many samples of `root`, a folder or its dataset. ``"FILE.py:NAME"``
    runs in a process of its own. Classes are named by `classes`, or by the Dataset's own ``classes``.
    """
    check_layout(returns)
    reference = Reference.parse(given) if isinstance(given, str | os.PathLike) else given
    arguments = reference, root, split, returns or BY_VALUES, most, epochs, classes
    if not isinstance(reference, Reference):
        yield from _samples(*arguments, progress=as_progress(progress))
        return
    with CodeProcess() as process:
        yield from process.stream(_samples, *arguments, progress=as_progress(progress))


def _samples(
    given: Any,
    root: Any,
    split: str | None,
    layout: str,
    most: int,
    epochs: int,
    classes: Mapping[int, str] | None,
    progress: Progress = silent,
) -> Iterator[Sample]:
    code = LoaderCode.of(given, layout) or LoaderCode(given, type(given).__name__, layout)
    with ExitStack() as stack:
        if not code.takes_root:
            loader = _chosen(code.made_splits(), split)
            items = loader.epoch(0, most)
        elif root is None:
            raise AugscopeError(f"{code.name} needs the dataset's folder")
        else:
            dataset = root if isinstance(root, FileDataset) else load_dataset(root)
            loader, items = _on_copy(stack, code, dataset, split, most, progress)
        later = (item for number in range(1, epochs) for item in loader.epoch(number, most))
        items = islice(chain(items, later), most)
        first = list(islice(items, _RANGE_FROM))
        if not first:
            raise CodeError(f"{code.name} gives no item for {loader.name}")
        alike = [each.image for each in first if each.image.shape[-1] == first[0].image.shape[-1]]
        normalisation = likely_normalisation(alike)
        if normalisation not in (UNIT, BYTES):
            normalisation = declared_normalisation(loader.dataset) or normalisation
        names = classes or _class_names(loader)
        for number, item in enumerate(chain(first, items)):
            progress(number, 0, "Running the loader")
            yield sample_of(item, f"{loader.name} {number}", normalisation).but(split=loader.role, classes=names)


def _on_copy(
    stack: ExitStack, code: LoaderCode, dataset: FileDataset, split: str | None, most: int, progress: Progress
) -> tuple[SplitLoader, Iterator[Returned]]:
    """Start an epoch on a copy of some samples, or on a whole one if the code cannot do without the others."""
    kept, size = [], 0
    for index in np.random.default_rng(0).permutation(len(dataset))[:most].tolist():
        size += sum(file.path.stat().st_size for file in dataset.image_files(index) if file.path)
        kept.append(index)
        if size > _MOST_BYTES:
            break
    for whole in (False, True):
        with ExitStack() as attempt:
            copy = attempt.enter_context(copied(dataset, kept, whole, progress))
            is_last = whole or len(kept) == len(dataset)
            try:
                loader = _chosen(code.splits(copy.renew()), split)
                items = loader.epoch(0, most)
                first = list(islice(items, _RANGE_FROM))
            except CodeError:
                if is_last:
                    raise
                continue
            if first or is_last:
                stack.push(attempt.pop_all())
                return loader, chain(first, items)
    raise AssertionError("the whole copy is the last")


def _chosen(loaders: Mapping[str, SplitLoader], split: str | None) -> SplitLoader:
    fitting = [each for each in loaders.values() if (split or "train") in (each.name, each.role)]
    if not fitting and split:
        raise AugscopeError(f"The loader has no split {split!r}: it has {', '.join(loaders)}.")
    return next(iter(fitting or loaders.values()))


def _class_names(loader: SplitLoader) -> dict[int, str]:
    """A loader may number the classes anew, so only its own names are believed."""
    dataset = loader.dataset
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    data = getattr(dataset, "data", None)
    names = getattr(dataset, "classes", data.get("names") if isinstance(data, dict) else None)
    names = dict(enumerate(names)) if isinstance(names, list | tuple) else names
    if not isinstance(names, dict) or getattr(dataset, "target_transform", None):
        return {}
    return {label: name for label, name in names.items() if isinstance(label, int) and isinstance(name, str)}


def sample_of(item: Returned, name: str, normalisation: Normalisation | None) -> Sample:
    """Force an item into one sample, as a training loop would that indexes parts side by side which disagree."""
    image, mask = item.image, item.mask
    if normalisation and image.dtype.kind == "f" and normalisation.suits(image.shape[-1]):
        image = as_bytes(image, normalisation)
    if mask is not None:
        mask = _fitted(np.rint(np.nan_to_num(mask.astype(np.float32))).astype(np.int32), image.shape[:-1])
    xyxy = enclosing_boxes(item)
    boxes = Boxes.of()
    if xyxy is not None and len(xyxy):
        columns = {name: np.resize(each, (len(xyxy), *each.shape[1:])) for name, each in item.columns().items()}
        planes = columns.get("masks")
        boxes = Boxes.of(
            ordered(np.nan_to_num(xyxy)),
            columns.get("labels"),
            segments=None if planes is None else [ObjectBitmap.of(plane) for plane in planes],
            keypoints=columns.get("keypoints"),
            corners=columns.get("corners"),
        )
    weights = item.class_weights or {}
    return Sample(
        name,
        np.ascontiguousarray(image),
        mask,
        boxes,
        kind="image" if image.ndim == 3 else "volume",
        ignore_label=next((label for label in (-100, -1) if mask is not None and (mask == label).any()), None),
        image_labels=tuple(sorted(weights, key=weights.__getitem__, reverse=True)),
        pieces=(Piece(name, np.zeros((0, 4)), area=1.0, classes=weights),) if weights else (),
    )


def _fitted(mask: Any, shape: tuple[int, ...]) -> Any:
    if mask.shape == shape:
        return mask
    shared = tuple(slice(min(pair)) for pair in zip(mask.shape, shape, strict=True))
    fitted = np.zeros_like(mask, shape=shape)
    fitted[shared] = mask[shared]
    return fitted
