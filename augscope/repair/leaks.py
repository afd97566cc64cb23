"""Takes the training copies of validation and test images out of a dataset."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from augscope.checks.kinds import SPLIT_LEAK
from augscope.core.findings import Finding
from augscope.formats import FileDataset
from augscope.formats.images import SUFFIXES
from augscope.formats.storage.files import suffix_of
from augscope.repair.plan import FileChange, Repair, RepairKey, RepairPlan

LISTS_OF_LINES = frozenset({".txt", ".csv", ".tsv", ".jsonl"})
"""Label files of these types have a line for each object or image."""

_CELL = re.compile(r'[^,;|\t"\r\n]+')


def mend_leaks(plan: RepairPlan, findings: Sequence[Finding]) -> None:
    """Remove each training image that is identical to one in val or test, with its labels and masks."""
    dataset = plan.dataset
    twins = {
        dataset.positions[copy]: dataset.positions[finding.sample]
        for finding in findings
        if finding.kind == SPLIT_LEAK.key and finding.fault and finding.sample
        for copy in finding.facts["copies"]
        if dataset.splits[dataset.positions[copy]] == "train"
    }
    if not twins:
        return
    users = file_users(dataset)
    for index, twin in sorted(twins.items()):
        name = dataset.names[index]
        reason = f"{name} is a training copy of {dataset.names[twin]} in {dataset.splits[twin]}."
        changes = []
        for file in files_of(dataset, index):
            if users[file] == 1:
                changes.append(FileChange(file, SPLIT_LEAK.key, f"Removed this file: {reason}"))
            elif file in label_files_of(dataset, index):
                changes.append(FileChange(file, SPLIT_LEAK.key, f"Removed an image's entries: {reason}"))
        shared = (file for file in label_files_of(dataset, index) if users[file] > 1)
        if not all(_can_strike_from(plan, file) for file in shared):
            continue
        if plan.offer(Repair(RepairKey(SPLIT_LEAK.key, name), changes, index, twin=twin)):
            plan.removed_samples.add(index)
            plan.removed[plan.rows_of(index)] = True


def _can_strike_from(plan: RepairPlan, file: str) -> bool:
    return plan.can_patch(file) or (suffix_of(file) in LISTS_OF_LINES and plan.can_write(file))


def label_files_of(dataset: FileDataset, index: int) -> list[str]:
    """Return the names of the files that a sample's labels were read from."""
    rows = dataset.rows()
    span = rows.span(index)
    origins = {*rows.extras.origins[span].tolist()}
    origins.update(detail.lender[0] for detail in rows.extras.details[span] if detail and detail.lender)
    names = [dataset.label_file(index), *(dataset.origins[at].file for at in sorted(origins))]
    return [name for name in dict.fromkeys(names) if name and name in dataset.files]


def files_of(dataset: FileDataset, index: int) -> list[str]:
    """Return the names of a sample's images, masks and label files."""
    pictures = (*dataset.image_files(index), *dataset.mask_files(index))
    return [*(file.name for file in pictures), *label_files_of(dataset, index)]


def file_users(dataset: FileDataset) -> Counter[str]:
    """Count for each file the samples that use it."""
    return Counter(file for index in range(len(dataset)) for file in files_of(dataset, index))


def without_images(text: str, removed: Collection[str], kept: Collection[str]) -> str:
    """Return a list or a table without the lines that name a `removed` image, and cannot mean a `kept` one."""
    by_stem: dict[str, list[tuple[list[str], bool]]] = defaultdict(list)
    for names, is_removed in ((removed, True), (kept, False)):
        for name in names:
            parts = _path_parts(name)
            by_stem[parts[-1]].append((parts, is_removed))

    def is_struck(line: str) -> bool:
        for cell in _cells(line):
            parts = _path_parts(cell)
            fates = [(_shared_end(parts, own), is_removed) for own, is_removed in by_stem.get(parts[-1], ())]
            if fates:
                longest = max(fates)[0]
                return all(is_removed for shared, is_removed in fates if shared == longest)
        return False

    return "".join(line for line in text.splitlines(keepends=True) if not is_struck(line))


def _cells(line: str) -> Iterator[str]:
    """Yield what may name an image. Only the first cell is taken for a name that has no extension."""
    cells = [cell.strip() for cell in _CELL.findall(line) if cell.strip()]
    words = [word for cell in cells for word in cell.split()]
    yield from (each for each in (*cells, *words) if re.search(r"\.[a-zA-Z]\w*$", each))
    yield from (*cells[:1], *words[:1])


def _path_parts(name: str) -> list[str]:
    suffix = suffix_of(name)
    stem = name[: -len(suffix)] if suffix in SUFFIXES else name
    return stem.replace("\\", "/").casefold().split("/")


def _shared_end(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))
