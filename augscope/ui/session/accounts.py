"""Says how each of a visitor's files, zips and folders was read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from augscope.core.findings import UNREADABLE, Finding, counted, some
from augscope.formats import FileDataset
from augscope.formats.kinds import UNUSED_FILE
from augscope.formats.loading import LoadedArrivals
from augscope.formats.pairing.tables import TableQuestion
from augscope.formats.storage.arrivals import damage_of
from augscope.formats.storage.files import File, Location
from augscope.formats.storage.listing import source_of
from augscope.formats.storage.tree import Branch, FileTree

_MOST_DECODED, _MOST_OPENED = 40, 2000
"""Up to so many pictures of a zip or a folder are decoded to see that they are whole, or else have headers read."""


@dataclass
class Account:
    """How one file, zip or folder was read.

    Attributes
    ----------
    uses : list of str
        What it gave, such as "12 images".
    findings : list of Finding
        What is wrong with it, and what of it is not used.
    tables : dict
        Its tables of boxes, by their paths inside it.
    samples : list of int
        The samples that it gave, or that it speaks of.
    partner : Location or None
        The image file that it goes with, if it is the mask or the labels of just one.
    """

    uses: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    tables: dict[str, TableQuestion] = field(default_factory=dict)
    samples: list[int] = field(default_factory=list)
    partner: Location | None = None

    @property
    def has_fault(self) -> bool:
        """Whether any of its findings is a fault."""
        return any(finding.fault for finding in self.findings)


def accounts_of(loaded: LoadedArrivals) -> dict[Path, Account]:
    """Return an account for each input, by its path."""
    tree, dataset = loaded.tree, loaded.dataset
    accounts = {branch: Account(findings=[*branch.findings, *_damaged_pictures(branch)]) for branch in tree.branches}
    of_listing = set(tree.findings)
    for finding in loaded.findings:
        name = finding.file or _image_name(dataset, finding.sample)
        if name is not None and finding not in of_listing:
            accounts[tree.branch_of(name)].findings.append(finding)
    for table in loaded.tables:
        branch = tree.branch_of(table.name)
        accounts[branch].tables[table.name.removeprefix(branch.prefix)] = table
    if dataset is not None:
        _record_uses(tree, dataset, accounts)
    for branch, account in accounts.items():
        account.findings += _replacements(branch)
        if not (account.uses or account.findings or account.tables):
            if branch.descriptions:
                account.uses.append("class names")
            else:
                account.findings.append(UNUSED_FILE(f"Nothing in {branch.input.name} is used for any image."))
    return {branch.input.path: account for branch, account in accounts.items()}


def _image_name(dataset: FileDataset | None, sample: str | None) -> str | None:
    if dataset is None or sample not in dataset.positions:
        return None
    file = dataset.image_file(dataset.positions[sample or ""])
    return file.name if file else None


def _files_used(dataset: FileDataset) -> Iterator[tuple[str, str, int]]:
    """Yield a file's name, what it serves as, and a sample for which it does."""
    for at in range(len(dataset)):
        images = dataset.image_files(at)
        yield from ((file.name, "image", at) for file in images)
        yield from ((file.name, "mask", at) for file in dataset.mask_files(at) if file not in images)
    formats = {origin.file: origin.format for origin in dataset.origins}
    for at in range(len(dataset)):
        if name := dataset.label_file(at):
            yield name, f"{formats[name]} labels", at
    for role, rows in (("labels", dataset.rows()), ("detections", dataset.rows(detections=True))):
        for number, at in set(zip(rows.extras.origins.tolist(), rows.table.sample.tolist(), strict=True)):
            origin = dataset.origins[number]
            yield origin.file, f"{origin.format} {role}", at


def _record_uses(tree: FileTree, dataset: FileDataset, accounts: Mapping[Branch, Account]) -> None:
    uses: dict[tuple[Branch, str], set[int]] = defaultdict(set)
    for name, what, at in _files_used(dataset):
        uses[tree.branch_of(name), what].add(at)
    for (branch, what), members in uses.items():
        account, given = accounts[branch], branch.input
        samples = sorted(members)
        account.samples += samples
        first = dataset.names[samples[0]]
        if what == "image" and given.is_bundle:
            account.uses.append(counted(len(samples), "image"))
        elif what == "image":
            account.uses.append("image" if first == given.name else f"image, as {first}")
        elif given.is_bundle or len(samples) > 1:
            account.uses.append(f"{'masks' if what == 'mask' else what} for {counted(len(samples), 'image')}")
        else:
            account.uses.append(f"{what} of {first}")
            file = dataset.image_file(samples[0])
            account.partner = file.location if file else None
    for name in dataset.split_lists:
        if not accounts[tree.branch_of(name)].uses:
            accounts[tree.branch_of(name)].uses.append("list of a split")


def _replacements(branch: Branch) -> Iterator[Finding]:
    cause = "Remove the later one to go back to this."
    if branch.replaced_by is not None:
        yield UNUSED_FILE(f"The later {branch.replaced_by.name} is used instead of {branch.input.name}.", cause=cause)
    by_later = defaultdict(list)
    for name, later in branch.replaced.items():
        by_later[later].append(name if branch.input.is_bundle else branch.input.name)
    for later, names in by_later.items():
        yield UNUSED_FILE(f"The later {later.name} is used instead of {some(names)}.", cause=cause)


def _damaged_pictures(branch: Branch) -> Iterator[Finding]:
    """A damaged picture stays in its dataset, as on the command line. It is named at once as far as there is time."""
    if not branch.input.is_bundle or len(branch.pictures) > _MOST_OPENED:
        return
    for name, damage in _damage_in(branch.input.path, tuple(file.inner_name for file in branch.pictures)).items():
        yield UNREADABLE(damage, file=branch.prefix + name)


@lru_cache(256)
def _damage_in(path: Path, names: tuple[str, ...]) -> dict[str, str]:
    source = source_of(path)
    verdicts = {name: damage_of(File(source, name), decode=len(names) <= _MOST_DECODED) for name in names}
    return {name: damage for name, damage in verdicts.items() if damage}
