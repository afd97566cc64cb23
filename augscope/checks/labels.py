"""The checks that decode no pixel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from augscope.checks.boxes import check_boxes, check_detections
from augscope.checks.headers import check_header
from augscope.formats import FileDataset, Progress
from augscope.formats.findings import Finding, counted
from augscope.formats.paths import folder_of


def check_labels(dataset: FileDataset, progress: Progress | None = None) -> list[Finding]:
    """Return what was met while the set was indexed, and what its boxes and pairing show. Faults come first.

    No pixel is decoded, and a large set whose labels state their images' sizes has none of its images opened.
    """
    sizes = dataset.sizes(progress)
    folders: dict[str, list[int]] = defaultdict(list)
    for index, name in enumerate(dataset.names):
        folders[folder_of(name)].append(index)
    findings = list(dataset.findings)
    if not dataset.trusts_stated_sizes:
        findings += (finding for index in range(len(dataset)) for finding in check_header(dataset, index))
    findings += check_boxes(dataset, sizes)
    findings += check_detections(dataset, sizes)
    # A label file that cannot be read is reported as that, and not again as missing.
    unreadable = {finding.sample for finding in dataset.findings if finding.kind == "unreadable"}
    findings += (each for each in _unlabelled(dataset, folders) if each.sample is None or each.sample not in unreadable)
    return sorted(findings, key=lambda finding: (not finding.fault, finding.sample is not None))


def _unlabelled(dataset: FileDataset, folders: dict[str, list[int]]) -> Iterator[Finding]:
    masked = np.array([bool(dataset.mask_files(index)) for index in range(len(dataset))])
    # Many sets leave out the mask of a picture whose labels say that it holds nothing.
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
        if having[indices].any():
            for index in np.array(indices)[~content[indices]].tolist():
                yield Finding(dataset.names[index], kind, f"This image has no {what}, unlike others beside it.", cause)
        else:
            message = (
                f"{folder + '/' if folder else 'The top folder'} has {counted(len(indices), 'image')} and no {what}."
            )
            yield Finding(None, kind, message, "It may be a test split, or another set.", fault=False)
