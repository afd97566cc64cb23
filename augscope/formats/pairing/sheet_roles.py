"""Reads a tree's label files, and says of each sheet whether it may serve as labels, as detections or as both."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from augscope.core.findings import Finding, counted
from augscope.core.progress import Progress
from augscope.formats.kinds import UNUSED_FILE
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.labels.label_sheet import LabelSheet
from augscope.formats.labels.reader import SheetReader
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import FileTree, Role


@dataclass
class ReadSheets:
    """The sheets, not yet matched with images, and the files that hold something else, each with the reason."""

    matches: list[SheetMatch] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    passed_over: dict[File, str] = field(default_factory=dict)


def read_sheets(
    tree: FileTree, images: Sequence[File], finder: ImageFinder, descriptions: Descriptions, progress: Progress
) -> ReadSheets:
    """Read the files that were named for a role, and then those that were found."""
    result = ReadSheets()
    reader = SheetReader(finder, descriptions, result.findings, images=images)
    finds_labels = not tree.exclusive("labels")
    finds_detections = not tree.exclusive("detections")
    taken: set[File] = set()
    roles: tuple[Role, ...] = ("labels", "detections")
    for role in roles:
        for group, branch in enumerate(tree.exclusive(role)):
            taken.update(branch.labels)
            sheets = reader.read(branch.labels, progress, named=True, alone=branch.alone is not None)
            for sheet in sheets:
                # One file may hold both, and then gives the one that was asked for.
                is_other = bool(branch.alone) and len(sheets) > 1 and sheet.only_detections == (role == "labels")
                as_labels = role == "labels" and not is_other
                as_detections = (role == "detections" and not is_other) or (sheet.scored and finds_detections)
                if as_labels or as_detections:
                    result.matches.append(SheetMatch(sheet, as_labels, as_detections, named=True, group=group))

    # Each turn is read by itself, or a corrected file would join the sheet of the one that it corrects.
    batches: dict[tuple[int, Role], list[File]] = defaultdict(list)
    for branch in tree.found if finds_labels or finds_detections else ():
        batches[branch.input.turn, branch.input.role] += [file for file in branch.labels if file not in taken]
    for (turn, role), files in batches.items():
        for sheet in reader.read(files, progress, named=role in roles, alone=tree.is_lone_label_file):
            if role in roles:
                result.matches.append(SheetMatch(sheet, role == "labels", role == "detections", named=True, turn=turn))
                continue
            as_labels = finds_labels and not sheet.only_detections
            as_detections = finds_detections and sheet.scored
            if as_labels or as_detections:
                result.matches.append(SheetMatch(sheet, as_labels, as_detections, turn=turn))
            elif finds_labels:
                result.findings.append(_unused_detections(sheet))
    result.passed_over = {file: why for file, why in reader.passed_over.items() if file not in descriptions.files}
    return result


def _unused_detections(sheet: LabelSheet) -> Finding:
    message = f"{sheet.origin} went unused, with its {counted(len(sheet.keys), 'detection')}."
    return UNUSED_FILE(message, cause="Other detections were named instead.", file=sheet.origin)
