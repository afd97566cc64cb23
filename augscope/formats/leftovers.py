"""Names the files of a dataset that nothing was made of."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set

from augscope.core.findings import UNREADABLE, Finding, counted, some
from augscope.formats.kinds import UNUSED_FILE
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.pairing.paths import RECIPE_FILE, SOURCES_FILE, base_of, folder_of
from augscope.formats.pairing.splits import SplitFinder
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import FileTree

# Nobody takes these for labels.
_UNREMARKABLE = re.compile(
    r"(?:readme|licen[sc]e|credits|citation|copying).*|.*\.(?:md|cache)|thumbs\.db|desktop\.ini|seqinfo\.ini|obj\.data",
    re.IGNORECASE,
)
_NAMED_EACH, _NAMED_OF_A_KIND = 3, 10
_REMEDIES = {
    **dict.fromkeys((".zip", ".rar", ".7z", ".tar", ".gz", ".tgz"), "Unpack it first."),
    **dict.fromkeys((".jxl", ".jp2", ".dng", ".cr2", ".nef"), "Save images as JPEG, PNG or TIFF."),
    **dict.fromkeys((".mha", ".mhd"), "Save scans as NIfTI or NRRD."),
    ".nhdr": "Save each header and its voxels as one .nrrd file.",
    ".parquet": "Save its images as files, with a metadata.jsonl.",
}


def unused_files(
    tree: FileTree, descriptions: Descriptions, passed_over: Mapping[File, str], splits: SplitFinder
) -> dict[File, str]:
    """Return the files that nothing was made of, each with the reason if one is known."""
    unused = {}
    for branch in tree.branches:
        if branch.alone is None:
            read = {*descriptions.files, *descriptions.unreadable, *(branch.labels if branch.descriptions else ())}
            others = (file for file in branch.others if base_of(file.name) not in (RECIPE_FILE, SOURCES_FILE))
            unused.update({file: "" for file in (*others, *branch.descriptions) if file not in read})
    unused.update(passed_over)
    unused.update(splits.partly_used)
    return {file: reason for file, reason in unused.items() if file not in splits.lists}


def report_unused(tree: FileTree, reasons: Mapping[File, str], cause: str = UNUSED_FILE.cause) -> Iterator[Finding]:
    """Yield a notice for each file with its reason, or one for all of a kind. Being given alone makes it a fault."""
    kinds = defaultdict(list)
    for file in reasons:
        branch = tree.branch_of(file.name)
        if not branch.input.is_bundle and file in branch.others:
            message = f"{file.name} cannot be read: its format is not known."
            yield UNREADABLE(message, cause=_REMEDIES.get(file.suffix, ""), file=file.name)
        elif not _UNREMARKABLE.fullmatch(base_of(file.name)):
            kinds[branch, file.suffix].append(file)
    for (_, suffix), files in kinds.items():
        if len(files) <= _NAMED_EACH and all(reasons[file] for file in files):
            yield from (UNUSED_FILE(reasons[file], cause=cause, file=file.name) for file in files)
            continue
        count = counted(len(files), f"{suffix:.20} file".strip())
        names = some([file.name for file in files], _NAMED_OF_A_KIND)
        message = f"{count} went unused: {names}. {reasons[files[0]] or _REMEDIES.get(suffix, '')}"
        yield UNUSED_FILE(message.strip(), cause=cause, file=files[0].name)


def unused_for_named(tree: FileTree, matches: Iterable[SheetMatch], accounted_for: Set[File]) -> Iterator[Finding]:
    """Report the label files that were found, and set aside since others were named."""
    if tree.alone or not tree.exclusive("labels"):
        return
    named = {file for branch in tree.branches if branch.input.exclusive for file in branch.labels}
    origins = {match.sheet.origin for match in matches}
    set_aside = {}
    for file in (file for branch in tree.found for file in branch.labels):
        is_read = file.name in origins or folder_of(file.name) + "/" in origins
        if not (is_read or file in named or file in accounted_for):
            set_aside[file] = ""
    yield from report_unused(tree, set_aside, "Other labels were named instead.")
