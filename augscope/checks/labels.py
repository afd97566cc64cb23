"""The checks that decode no pixel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from augscope.checks import kinds
from augscope.checks.boxes import check_boxes
from augscope.checks.detections import check_detections
from augscope.checks.headers import check_header
from augscope.checks.places import first_located
from augscope.checks.points import check_points
from augscope.checks.splits import check_split_classes
from augscope.core.findings import Finding, FindingKind, counted, some
from augscope.core.progress import Progress, as_progress
from augscope.formats import FileDataset
from augscope.formats.kinds import IMAGE_WITHOUT_MASK
from augscope.formats.pairing.paths import folded, folder_of

_FEW = 20


def check_labels(dataset: FileDataset, progress: Progress | None = None) -> list[Finding]:
    """Return what was met while the dataset was indexed, and what its boxes and pairing show. Faults come first.

    No pixel is decoded, and a large dataset whose labels state their images' sizes has none of its images opened.
    """
    progress = as_progress(progress)
    sizes = dataset.sizes(progress)
    folders: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(dataset.names):
        file = dataset.image_file(index)  # Samples of separate uploads may have names in one folder.
        folders[folder_of(file.name if file else name)].append(index)
    findings = list(dataset.findings)
    findings += check_objects(dataset, sizes)
    findings += check_detections(dataset, sizes)
    findings += _doubtful_classes(dataset)
    findings += _without_outline(dataset)
    findings += check_split_classes(dataset)
    if dataset.has_boxes and dataset.has_detections and not any(map(_spoils_doubts, findings)):
        # Checking a dataset with no detections does not wait for Numba.
        from augscope.checks.doubts import check_doubts

        findings += check_doubts(dataset, progress)
    findings += _unlabelled(dataset, folders)
    return sorted(findings, key=lambda finding: (not finding.fault, finding.sample is not None))


def check_objects(dataset: FileDataset, sizes: NDArray[np.int64]) -> Iterator[Finding]:
    """Report the labelled objects that cannot lie where their files say, given the `sizes` of their images."""
    if not dataset.trusts_stated_sizes:
        for index in range(len(dataset)):
            yield from check_header(dataset, index)
    yield from check_boxes(dataset, sizes)
    yield from check_points(dataset, sizes)


def _spoils_doubts(finding: Finding) -> bool:
    """Whether a whole file is placed or numbered wrongly, so that the model would doubt every label."""
    spoiling = kinds.BOX_CONVENTION.key, kinds.DETECTION_COORDINATES.key, kinds.DETECTION_CLASSES.key
    return finding.fault and finding.kind in spoiling


def _unlabelled(dataset: FileDataset, folders: dict[str, list[int]]) -> Iterator[Finding]:
    masked = np.array([bool(dataset.mask_files(index)) for index in range(len(dataset))])
    # Many sets leave out the mask of an image whose labels say that it holds nothing.
    known_empty = dataset.labelled & (np.bincount(dataset.box_table().sample, minlength=len(dataset)) == 0)
    # A label file that cannot be read is reported as that, and not again as missing.
    explained = dataset.labelled | dataset.labels_unread
    yield from _lacking(dataset, folders, dataset.labelled, explained, kinds.IMAGE_WITHOUT_LABELS, "labels")
    yield from _lacking(dataset, folders, masked, masked | known_empty, IMAGE_WITHOUT_MASK, "mask")


def _lacking(
    dataset: FileDataset,
    folders: dict[str, list[int]],
    having: NDArray[np.bool_],
    explained: NDArray[np.bool_],
    kind: FindingKind,
    what: str,
) -> Iterator[Finding]:
    if not having.any():
        return
    for folder, indices in folders.items():
        lacking = [dataset.names[index] for index in indices if not explained[index]]
        # Where most have none, as most of Pascal VOC's images have no mask, that is how the dataset is meant.
        if having[indices].any() and len(lacking) <= max(_FEW, len(indices) / 2):
            for name in lacking:
                yield kind(f"This image has no {what}, unlike others beside it.", sample=name)
        elif lacking:
            where = folder + "/" if folder else "The top folder"
            message = f"{where} has {counted(len(lacking), 'image')} with no {what}, such as {lacking[0]}."
            yield kind(message, cause="A test split, another dataset, or work left unfinished.", fault=False)


def _without_outline(dataset: FileDataset) -> Iterator[Finding]:
    """Report mere boxes in the images whose masks are painted from their other objects' outlines."""
    table, drawn = dataset.rows().table, dataset.rows().extras.shapes.astype(bool)
    painted = np.bincount(table.sample[drawn], minlength=len(dataset)) > 0
    bare = np.flatnonzero(~drawn & ~table.crowd & painted[table.sample])
    bare = bare[[not dataset.mask_files(index) for index in table.sample[bare].tolist()]]
    if len(bare):
        message = f"The painted masks lack {counted(len(bare), 'object')} with no outline, beside others that have one."
        yield first_located(dataset, kinds.OUTLINE_MISSING(message), bare[0])


def unknown_classes(dataset: FileDataset) -> list[int]:
    """Return the labels of boxes that have no name, in a dataset that names its classes."""
    used = np.unique(dataset.rows().table.labels).tolist()
    unnamed = [label for label in used if label not in dataset.classes]
    # Where no box has a name, the names may be those of the detections or of whole images.
    may_be_for_others = len(unnamed) == len(used) and (dataset.has_detections or dataset.has_image_labels)
    return [] if may_be_for_others or not dataset.classes else unnamed


def _doubtful_classes(dataset: FileDataset) -> Iterator[Finding]:
    labels = dataset.rows().table.labels
    used = {*np.unique(labels).tolist(), *(label for each in dataset.image_labels for label in each)}
    if unnamed := unknown_classes(dataset):
        message = f"These classes are used but have no name, unlike the rest: {some(unnamed, 8)}."
        first = int(np.isin(labels, unnamed).argmax())
        yield first_located(dataset, kinds.UNKNOWN_CLASS(message, facts={"labels": unnamed}), first)
    spellings = defaultdict(set)
    for name in (dataset.classes[label] for label in used if label in dataset.classes):
        spellings[folded(name).rstrip(".").replace("_", " ")].add(name)
    for names in spellings.values():
        if len(names) > 1:
            message = f"These are separate classes, but may be meant as one: {some(sorted(names))}."
            yield kinds.SIMILAR_CLASSES(message)
