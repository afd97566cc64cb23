"""The checks that decode images and masks, a sample at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from augscope.checks import kinds
from augscope.checks.boxes import is_made_by_recipe
from augscope.checks.geometry import check_geometry
from augscope.checks.headers import check_header
from augscope.checks.masks import check_mask_file, check_segments
from augscope.checks.places import located
from augscope.checks.splits import ImageLook, SplitComparison, are_compared
from augscope.checks.strays import stray_mask
from augscope.core.errors import DataError
from augscope.core.findings import Finding, unreadable
from augscope.core.progress import Progress, as_progress
from augscope.core.sample import Sample
from augscope.formats import FileDataset

# Decoders release the interpreter's lock. Few threads, since each may hold a very large image.
_THREADS, _BATCH = 4, 32
_LEAST_SIDE = 32


@dataclass
class Inspection:
    """What decoding one sample showed. `sample` holds no pixels, and is None where even the header is unreadable."""

    name: str
    sample: Sample | None = None
    channels: int | None = None
    mask_labels: dict[int, int] = field(default_factory=dict)
    ignore_label: int | None = None
    findings: list[Finding] = field(default_factory=list)
    mask_classes: Mapping[int, str] = field(default_factory=dict)
    look: ImageLook | None = None


def check_pixels(
    dataset: FileDataset,
    indices: Sequence[int] | None = None,
    progress: Progress | None = None,
    *,
    splits: SplitComparison | None = None,
) -> Iterator[Finding]:
    """Decode all samples, or those at `indices`, and yield what `check_labels` cannot see.

    `progress` is called after every sample, also where a long stretch has no finding; an exception raised from it
    stops the work, as closing the iterator does. Splits are compared after the last sample: a caller who goes through
    a dataset in parts passes the same `splits` with each.
    """
    for inspection in inspect_all(dataset, indices, progress, painted=False, splits=splits):
        yield from inspection.findings


def inspect_all(
    dataset: FileDataset,
    indices: Sequence[int] | None,
    progress: Progress | None,
    *,
    painted: bool,
    splits: SplitComparison | None = None,
) -> Iterator[Inspection]:
    """Inspect samples in order. With `painted`, labels are also counted in masks that have to be painted first."""
    indices = range(len(dataset)) if indices is None else indices
    progress = as_progress(progress)
    splits = (splits or SplitComparison()) if are_compared(dataset) else None
    told = False
    with ThreadPoolExecutor(_THREADS) as pool:
        for start in range(0, len(indices), _BATCH):
            batch = pool.map(partial(_inspect, dataset, painted=painted), indices[start : start + _BATCH])
            for done, inspection in enumerate(batch, start + 1):
                if not told and inspection.ignore_label in inspection.mask_labels:
                    inspection.findings.append(_ignore_notice(inspection))
                    told = True
                if splits:
                    index, blank = indices[done - 1], {0, inspection.ignore_label}
                    labels = inspection.mask_labels.keys() - blank if dataset.mask_files(index) else set()
                    inspection.findings += splits.add(dataset, index, inspection.look, labels, inspection.mask_classes)
                progress(done, len(indices), "Checking pixels")
                yield inspection


def _ignore_notice(inspection: Inspection) -> Finding:
    message = f"{inspection.ignore_label} is treated as ignore, here and in masks like this one."
    return kinds.IGNORE_LABEL(message, sample=inspection.name)


def _inspect(dataset: FileDataset, index: int, *, painted: bool) -> Inspection:
    result = Inspection(dataset.names[index])
    if dataset.trusts_stated_sizes:  # Otherwise `check_labels` has seen the header.
        result.findings += check_header(dataset, index)
    try:
        header = dataset.header(index)
    except DataError:
        return result
    sample = result.sample = dataset.outline(index, header)
    cut = is_made_by_recipe(dataset, index)
    result.findings += check_segments(sample, cut=cut)
    result.findings += check_geometry(dataset, index)
    try:
        result.channels = _decode(dataset, index, result) if dataset.image_file(index) else 3
    except DataError as error:
        result.findings.append(unreadable(error, sample.name))
    files = dataset.mask_files(index)
    try:
        mask = dataset.read_mask(index, sample.boxes) if files or painted else None
        if mask is not None:
            result.mask_labels, result.ignore_label = dict(mask.counted()), mask.ignore_label
            result.mask_classes = mask.classes
            if files:
                result.findings += check_mask_file(dataset, index, sample, mask, result.mask_labels, cut=cut)
    except DataError as error:
        if files:  # A faulty outline has been reported above.
            result.findings.append(unreadable(error, sample.name))
    result.findings = [located(dataset, index, each) for each in result.findings]
    return result


def _decode(dataset: FileDataset, index: int, result: Inspection) -> int:
    """Decode an image to its end, and return its number of channels."""
    is_flat = dataset.header(index).kind == "image"
    pixels = dataset.preview(index, _LEAST_SIDE) if is_flat else dataset.read(index, mask=False).image
    result.look = ImageLook.of(pixels) if are_compared(dataset) else None
    result.findings += stray_mask(dataset, index, pixels)
    if pixels.dtype.kind == "f" and (count := pixels.size - np.count_nonzero(np.isfinite(pixels))):
        message = f"{count:,} of the image's values are not finite."
        result.findings.append(kinds.PIXELS_NOT_FINITE(message, sample=result.name))
    return pixels.shape[-1]
