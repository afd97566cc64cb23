"""From a dataset's findings to its repairs, and from those that are chosen to the content of files."""

from __future__ import annotations

import codecs
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from augscope.checks.kinds import SPLIT_LEAK
from augscope.core.errors import DataError
from augscope.core.findings import Finding, FindingKind
from augscope.core.progress import Progress, silent
from augscope.core.shapes import rings_of
from augscope.formats import FileDataset
from augscope.formats.labels.registry import WRITERS
from augscope.formats.labels.segments import placed
from augscope.formats.storage.files import suffix_of
from augscope.formats.writing.patching.edits import FileEdits, ObjectEdit
from augscope.repair import boxes, leaks, masks
from augscope.repair.plan import FileChange, Repair, RepairKey, RepairPlan

NOT_MENDED = FindingKind(
    "not_mended",
    "a file cannot be changed safely",
    fault=False,
    cause="It is written in a form of its format that is read but not written. Correct it in your labelling tool.",
)


@dataclass
class ChangedFiles:
    """What some repairs make of files: each one's new content by its name, or None if it is removed."""

    repairs: list[Repair]
    contents: dict[str, bytes | None] = field(default_factory=dict)
    changes: list[FileChange] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


class Repairer:
    """Knows how to mend one dataset. Making it decodes the lossy masks; all else is quick."""

    def __init__(self, dataset: FileDataset, findings: Sequence[Finding], progress: Progress = silent) -> None:
        self._dataset = dataset
        self._findings = [finding for finding in findings if finding.fault]
        self._cleaned = masks.cleaned_masks(dataset, self._findings, progress)

    def plan(self, wanted: Callable[[RepairKey], bool], unwritable: Collection[str] = ()) -> RepairPlan:
        """Return all repairs. Later ones start from what the `wanted` ones among the earlier have made."""
        plan = RepairPlan(self._dataset, wanted, unwritable)
        leaks.mend_leaks(plan, self._findings)
        boxes.mend_conventions(plan)
        boxes.mend_rotations(plan, self._findings)
        boxes.mend_boxes(plan)
        masks.mend_lossy_masks(plan, self._cleaned)
        masks.mend_turned_masks(plan, self._findings)
        return plan

    def changed_files(self, wanted: Callable[[RepairKey], bool], progress: Progress = silent) -> ChangedFiles:
        """Make the `wanted` repairs. If a file cannot take one, none is made that needs that file."""
        refusals: list[Finding] = []
        while True:
            changed = _changed_files(self.plan(wanted, {each.file or "" for each in refusals}), progress)
            if not changed.findings:
                changed.findings = refusals
                return changed
            refusals += changed.findings


def _changed_files(plan: RepairPlan, progress: Progress) -> ChangedFiles:
    dataset = plan.dataset
    changed = ChangedFiles(plan.chosen, changes=[change for repair in plan.chosen for change in repair.changes])
    for name, mask in plan.masks.items():
        changed.contents |= {name: None, mask.name: mask.content}
    if plan.removed_samples:
        users = leaks.file_users(dataset)
        own = (name for index in plan.removed_samples for name in leaks.files_of(dataset, index) if users[name] == 1)
        changed.contents |= dict.fromkeys(own)
    listed = {change.file for change in changed.changes}
    lists = [name for name in dataset.split_lists if plan.removed_samples and name not in listed]
    names = [*sorted(listed - changed.contents.keys()), *filter(plan.can_write, lists)]
    rows = _changed_rows(plan)
    for done, name in enumerate(names):
        progress(done, len(names), "Mending files")
        try:
            before = dataset.files[name].read_bytes()
            text = _mended_text(plan, name, dataset.files[name].read_text(), rows.get(name, ()))
        except DataError as error:
            changed.findings.append(NOT_MENDED(f"{name} is left as it is: {str(error).rstrip('.')}.", file=name))
            continue
        after = text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")
        if after != before:
            changed.contents[name] = after
            if name not in listed:
                message = "Removed the lines of training copies of validation images."
                changed.changes.append(FileChange(name, SPLIT_LEAK.key, message))
    changed.changes = [change for change in changed.changes if change.file in changed.contents]
    return changed


def _changed_rows(plan: RepairPlan) -> dict[str, list[int]]:
    """Return the rows that differ from what was read, by the names of their files."""
    differs = plan.removed | (plan.xyxy != plan.read.xyxy).any(axis=1) | np.isin(plan.read.sample, list(plan.restated))
    differs[list(plan.matrices)] = True
    rows = defaultdict(list)
    for row in np.flatnonzero(differs).tolist():
        rows[plan.file_of(row)].append(row)
    return rows


def _mended_text(plan: RepairPlan, name: str, text: str, rows: Sequence[int]) -> str:
    dataset = plan.dataset
    is_list = name in dataset.split_lists
    gone = [index for index in plan.removed_samples if is_list or name in leaks.label_files_of(dataset, index)]
    if plan.can_patch(name):
        origin = next(each for each in dataset.origins if each.file == name)
        restated = (index for index in plan.restated if dataset.label_file(index) == name)
        edits = FileEdits(
            objects=list(_object_edits(plan, rows)),
            sizes={dataset.image_ids[index]: _size(plan, index) for index in restated},
            removed_images=[dataset.image_ids[index] for index in gone],
            box_format=origin.reading.box_format,
            normalized=origin.reading.normalized,
        )
        text = WRITERS[origin.format](text, edits)
    if gone and suffix_of(name) in leaks.LISTS_OF_LINES:
        # A list may name any image, and a label file only its own.
        others = (index for index in range(len(dataset)) if index not in plan.removed_samples)
        kept = [dataset.names[index] for index in others if is_list or dataset.label_file(index) == name]
        text = leaks.without_images(text, [dataset.names[index] for index in gone], kept)
    return text


def _size(plan: RepairPlan, index: int) -> tuple[int, int]:
    height, width = plan.sizes[index].tolist()
    return height, width


def _object_edits(plan: RepairPlan, rows: Sequence[int]) -> Iterator[ObjectEdit]:
    extras = plan.dataset.rows().extras
    for row in rows:
        index = int(plan.read.sample[row])
        size, detail = _size(plan, index), extras.details[row]
        earlier = slice(plan.dataset.rows().span(index).start, row)
        namesakes = (extras.places[earlier] == extras.places[row]) & (extras.origins[earlier] == extras.origins[row])
        outline = rings_of(placed(extras.shapes[row], False, size))
        yield ObjectEdit(
            place=int(extras.places[row]),
            image_id=plan.dataset.image_ids[index],
            occurrence=int(namesakes.sum()),
            size=size,
            before=plan.read.xyxy[row],
            after=None if plan.removed[row] else plan.xyxy[row],
            matrix=plan.matrices.get(row),
            ring_points=4 if detail and detail.corners else sum(map(len, outline)),
            keypoints=len(detail.keypoints) // 12 if detail and detail.keypoints else 0,
            restates_size=index in plan.restated,
        )
