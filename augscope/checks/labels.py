"""The checks that decode no pixel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from augscope.checks.boxes import check_boxes
from augscope.checks.detections import check_detections
from augscope.checks.headers import check_header
from augscope.checks.places import first_located
from augscope.checks.points import check_points
from augscope.checks.splits import check_split_classes
from augscope.core.findings import Finding, counted, some
from augscope.core.progress import Progress
from augscope.formats import FileDataset
from augscope.formats.pairing.paths import folded, folder_of

_FEW = 20


def check_labels(dataset: FileDataset, progress: Progress | None = None) -> list[Finding]:
    """Return what was met while the dataset was indexed, and what its boxes and pairing show. Faults come first.

    No pixel is decoded, and a large dataset whose labels state their images' sizes has none of its images opened.
    """
    sizes = dataset.sizes(progress)
    folders: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(dataset.names):
        file = dataset.image_file(index)  # Samples of separate uploads may have names in one folder.
        folders[folder_of(file.name if file else name)].append(index)
    findings = list(dataset.findings)
    if not dataset.trusts_stated_sizes:
        findings += (finding for index in range(len(dataset)) for finding in check_header(dataset, index))
    findings += check_boxes(dataset, sizes)
    findings += check_detections(dataset, sizes)
    findings += check_points(dataset, sizes)
    findings += _doubtful_classes(dataset)
    findings += _without_outline(dataset)
    findings += check_split_classes(dataset)
    if dataset.has_boxes and dataset.has_detections and not any(map(_spoils_doubts, findings)):
        from augscope.checks.doubts import (
            check_doubts,  # Checking a dataset with no detections does not wait for Numba.
        )

        findings += check_doubts(dataset, progress)
    # A label file that cannot be read is reported as that, and not again as missing.
    unreadable = {finding.sample for finding in dataset.findings if finding.kind == "unreadable"}
    findings += (each for each in _unlabelled(dataset, folders) if each.sample is None or each.sample not in unreadable)
    return sorted(findings, key=lambda finding: (not finding.fault, finding.sample is not None))


def _spoils_doubts(finding: Finding) -> bool:
    """Whether a whole file is placed or numbered wrongly, so that the model would doubt every label."""
    return finding.fault and finding.kind in ("box_convention", "detection_coordinates", "detection_classes")


def _unlabelled(dataset: FileDataset, folders: dict[str, list[int]]) -> Iterator[Finding]:
    masked = np.array([bool(dataset.mask_files(index)) for index in range(len(dataset))])
    # Many sets leave out the mask of an image whose labels say that it holds nothing.
    known_empty = dataset.labelled & (np.bincount(dataset.box_table().sample, minlength=len(dataset)) == 0)
    cause = "Its label file is missing or named differently. If it shows no object, give it an empty one."
    yield from _lacking(dataset, folders, dataset.labelled, dataset.labelled, "labels", cause)
    yield from _lacking(
        dataset, folders, masked, masked | known_empty, "mask", "Its mask is missing or named differently."
    )


def _lacking(
    dataset: FileDataset,
    folders: dict[str, list[int]],
    having: NDArray[np.bool_],
    content: NDArray[np.bool_],
    what: str,
    cause: str,
) -> Iterator[Finding]:
    if not having.any():
        return
    kind = f"image_without_{what}"
    for folder, indices in folders.items():
        lacking = np.array(indices)[~content[indices]].tolist()
        # Where most have none, as most of Pascal VOC's images have no mask, that is how the dataset is meant.
        if having[indices].any() and len(lacking) <= max(_FEW, len(indices) / 2):
            for index in lacking:
                yield Finding(dataset.names[index], kind, f"This image has no {what}, unlike others beside it.", cause)
        elif lacking:
            where = folder + "/" if folder else "The top folder"
            message = (
                f"{where} has {counted(len(lacking), 'image')} with no {what}, such as {dataset.names[lacking[0]]}."
            )
            yield Finding(None, kind, message, "A test split, another dataset, or work left unfinished.", fault=False)


def _without_outline(dataset: FileDataset) -> Iterator[Finding]:
    """Report mere boxes in the images whose masks are painted from their other objects' outlines."""
    table, drawn = dataset.rows().table, dataset.rows().extras.shapes.astype(bool)
    painted = np.bincount(table.sample[drawn], minlength=len(dataset)) > 0
    bare = np.flatnonzero(~drawn & ~table.crowd & painted[table.sample])
    bare = bare[[not dataset.mask_files(index) for index in table.sample[bare].tolist()]]
    if len(bare):
        message = f"The painted masks lack {counted(len(bare), 'object')} with no outline, beside others that have one."
        cause = "Boxes and polygons were mixed. Training for segmentation needs an outline for each object."
        yield first_located(dataset, Finding(None, "outline_missing", message, cause, False), bare[0])


def _doubtful_classes(dataset: FileDataset) -> Iterator[Finding]:
    labels = dataset.rows().table.labels
    used = np.unique(labels).tolist()
    unnamed = [label for label in used if label not in dataset.classes]
    if unnamed and len(unnamed) < len(used):
        message = f"These classes are used but have no name, unlike the rest: {some(unnamed, 8)}."
        cause = "The list of names is out of date, or numbered from 1 and not 0."
        first = int(np.isin(labels, unnamed).argmax())
        yield first_located(dataset, Finding(None, "unknown_class", message, cause), first)
    spellings = defaultdict(set)
    for name in (dataset.classes[label] for label in used if label in dataset.classes):
        spellings[folded(name).rstrip(".").replace("_", " ")].add(name)
    for names in spellings.values():
        if len(names) > 1:
            message = f"These are separate classes, but may be meant as one: {some(sorted(names))}."
            yield Finding(None, "similar_classes", message, "The name was typed in several ways.", fault=False)
