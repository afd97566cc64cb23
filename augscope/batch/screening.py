"""What becomes of the faults in a dataset's labels. None may be taught to a model, and none may vanish unnamed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from augscope.batch.kinds import FAULT_COPIED
from augscope.batch.parts import OutputSplit
from augscope.checks import kinds
from augscope.checks.boxes import box_faults, misread_boxes
from augscope.checks.labels import check_objects, unknown_classes
from augscope.checks.places import by_sample, located, rows_text
from augscope.core.boxes import Boxes, area, clip, ordered
from augscope.core.errors import Failure
from augscope.core.findings import UNREADABLE, Finding, some
from augscope.core.progress import Progress
from augscope.core.sample import Sample
from augscope.formats import FileDataset
from augscope.formats.labels.kinds import BAD_ROW

_REMEDIES = {
    kinds.BOX_FLIPPED.key: "The corners are swapped back.",
    kinds.BOX_EMPTY.key: "That is left out.",
    kinds.BOX_DUPLICATE.key: "That is left out.",
    kinds.BOX_OUTSIDE.key: "What lies outside is left out.",
    kinds.UNKNOWN_CLASS.key: "That is left out.",
}
_MISPLACED = (kinds.EXIF_ROTATION.key, kinds.IMAGE_SIZE.key)
"""With these, none of an image's labels is where its object is."""
_SEEN_IN_A_COPY = {
    *_REMEDIES,
    kinds.KEYPOINT_OUTSIDE.key,
    kinds.KEYPOINT_VISIBILITY.key,
    kinds.CORNERS_ORDER.key,
    kinds.BOX_CONVENTION.key,
}
"""The faults that a check of the output finds again, where labels are written as they were read."""


@dataclass
class Screening:
    """The faults of the samples that are to be written.

    Attributes
    ----------
    refused : dict
        Why a sample can neither be written nor be a partner, by its index.
    dropped, altered : dict
        The rows of a sample's boxes that are left out, and those that are put in order and cut to the image.
    failures : list of Failure
        The faults that the output no longer shows, each with what was done.
    copied : list of Finding
        A notice for each fault that the output has too.
    """

    refused: dict[int, str] = field(default_factory=dict)
    dropped: dict[int, tuple[int, ...]] = field(default_factory=dict)
    altered: dict[int, tuple[int, ...]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    copied: list[Finding] = field(default_factory=list)

    def mended(self, index: int, sample: Sample) -> Sample:
        """Return a sample as it is to be augmented."""
        if index not in self.dropped and index not in self.altered:
            return sample
        boxes = sample.boxes
        kept = np.ones(len(boxes), np.bool_)
        kept[list(self.dropped.get(index, ()))] = False
        rows = list(self.altered.get(index, ()))
        xyxy = boxes.xyxy.copy()
        xyxy[rows] = clip(ordered(xyxy[rows]), sample.bounds)
        kept[rows] &= area(xyxy[rows]) > 0
        left: Boxes = boxes.but(xyxy=xyxy, whole=xyxy, origin=xyxy)[kept]
        return sample.but(boxes=left.but(rows=np.arange(len(left))))


def screen(dataset: FileDataset, parts: Sequence[OutputSplit], progress: Progress) -> Screening:
    """Check the labels, and decide about each fault."""
    written = np.zeros(len(dataset), np.bool_)
    augmented = np.zeros(len(dataset), np.bool_)
    for part in parts:
        written[list(part.indices)] = True
        augmented[list(part.indices)] = part.augmented
    screening = Screening()
    sizes = dataset.sizes(progress)
    _refuse_unread(screening, dataset)
    _refuse_maybe_held_out(screening, dataset, augmented)
    _screen_conventions(screening, dataset, sizes, written, augmented)
    for finding in (*dataset.findings, *check_objects(dataset, sizes), *_unknown_classes(dataset)):
        if not finding.fault or finding.kind == kinds.BOX_CONVENTION.key:
            continue
        if finding.sample is None or finding.sample not in dataset.positions:
            screening.failures.append(Failure("", finding.message))
        elif written[index := dataset.positions[finding.sample]] and index not in screening.refused:
            if _leaves_no_object(dataset, index, finding):
                screening.refused[index] = finding.message
            else:
                _decide(screening, index, finding, augmented=bool(augmented[index]))
    return screening


def _refuse_unread(screening: Screening, dataset: FileDataset) -> None:
    reasons = dict(dataset.unread)
    for index in np.flatnonzero(dataset.labels_unread).tolist():
        shared = f"Its labels may be in a file that cannot be read: {reasons.get('', '')}"
        screening.refused[index] = reasons.get(dataset.names[index], shared)


def _refuse_maybe_held_out(screening: Screening, dataset: FileDataset, augmented: NDArray[np.bool_]) -> None:
    """The images of a list that cannot be read are in no split, and must not be trained on for that."""
    for finding in dataset.findings:
        if finding.kind == UNREADABLE.key and finding.facts.get("split") in ("val", "test"):
            doubtful = (index for index in dataset.members.get(None, ()) if augmented[index])
            screening.refused |= dict.fromkeys(doubtful, f"It may be in {finding.facts['split']}. {finding.message}")


def _screen_conventions(
    screening: Screening,
    dataset: FileDataset,
    sizes: NDArray[np.int64],
    written: NDArray[np.bool_],
    augmented: NDArray[np.bool_],
) -> None:
    table = dataset.box_table()
    for misread in misread_boxes(dataset, sizes, box_faults(dataset, table, sizes)):
        message = misread.finding(dataset).message
        samples = np.unique(table.sample[misread.rows])
        screening.refused |= dict.fromkeys(samples[augmented[samples]].tolist(), message)
        if (written & ~augmented)[samples].any():
            screening.copied.append(FAULT_COPIED(f"Copied with its fault: {message}"))


def _unknown_classes(dataset: FileDataset) -> list[Finding]:
    """`check` reports these once for the whole dataset. Here each label is named."""
    table = dataset.rows().table
    findings = []
    for index, start, rows in by_sample(table, np.isin(table.labels, unknown_classes(dataset))):
        labels = np.unique(table.labels[start + np.array(rows)]).tolist()
        message = f"The unknown class {some(labels)} has no name: {rows_text(rows)}."
        findings.append(located(dataset, index, kinds.UNKNOWN_CLASS(message, sample=dataset.names[index], rows=rows)))
    return findings


def _leaves_no_object(dataset: FileDataset, index: int, finding: Finding) -> bool:
    """Tell whether none of an image's rows could be read, so that it would pass for a background."""
    rows = dataset.rows().span(index)
    return finding.kind == BAD_ROW.key and finding.file == dataset.label_file(index) and rows.start == rows.stop


def _decide(screening: Screening, index: int, finding: Finding, *, augmented: bool) -> None:
    name = finding.sample or ""
    if finding.kind == UNREADABLE.key or (augmented and finding.kind in _MISPLACED):
        screening.refused[index] = finding.message
    elif not augmented and finding.kind in _SEEN_IN_A_COPY:
        screening.copied.append(FAULT_COPIED(f"Copied with its fault: {name}: {finding.message}", sample=name))
    elif augmented and finding.kind in _REMEDIES:
        is_altered = finding.kind in (kinds.BOX_FLIPPED.key, kinds.BOX_OUTSIDE.key)
        rows = screening.altered if is_altered else screening.dropped
        rows[index] = (*rows.get(index, ()), *finding.rows)
        screening.failures.append(Failure(name, f"{finding.message} {_REMEDIES[finding.kind]}"))
    else:
        screening.failures.append(Failure(name, finding.message))
