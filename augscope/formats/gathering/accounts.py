"""Says how each file, zip and folder was read."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from augscope.core.findings import Finding, counted, some
from augscope.core.progress import Progress, silent
from augscope.formats.dataset import FileDataset
from augscope.formats.gathering.given import Given
from augscope.formats.gathering.labels import Table
from augscope.formats.gathering.reading import Reader
from augscope.formats.leftovers import report_unused

_OTHER_IMAGES = {".heic", ".heif", ".avif", ".jxl", ".jp2", ".dcm", ".dicom", ".nrrd", ".mha", ".dng", ".cr2", ".nef"}
_ARCHIVES = {".zip", ".rar", ".7z", ".tar", ".gz", ".tgz"}
"""In a zip or a folder, only these two kinds are a fault when they are not read. Many other files lie in datasets."""

_MOST_FINDINGS = 2000


@dataclass
class Account:
    """How one file, zip or folder was read.

    Attributes
    ----------
    uses : list of str
        What it gave, such as "12 images".
    findings : list of Finding
        What is wrong with it, and what of it is not used.
    samples : list of int
        The samples that it gave, or that it speaks of.
    partner : str or None
        The image file that it goes with, if it is the mask or the labels of just one.
    """

    uses: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    samples: list[int] = field(default_factory=list)
    partner: str | None = None


@dataclass(frozen=True)
class Gathered:
    """The dataset, or None while nothing makes a sample, and an account for each given, in order."""

    dataset: FileDataset | None = None
    accounts: Sequence[Account] = ()


def gather(givens: Sequence[Given], progress: Progress = silent) -> Gathered:
    """Open files, zips and folders, in the order of their arrival and with their prefixes from `placed`."""
    if not givens:
        return Gathered()
    reader = Reader(givens, progress)
    accounts = {given: Account(findings=list(reader.troubles[given])) for given in givens}
    if reader.dataset is not None:
        _record_uses(reader, reader.dataset, accounts)
    for table in reader.tables.values():
        accounts[reader.origins[table.name]].tables.append(table)
    known = reader.findings[:_MOST_FINDINGS]
    for given, account in accounts.items():
        mention = re.compile(
            rf"(?<![\w/.-]){re.escape(given.prefix)}" + ("" if given.is_bundle else re.escape(given.name))
        )
        account.findings += [each for each in known if mention.search(each.message) and each not in account.findings]
        unused = list(_unused(reader, given, account))
        account.findings += unused
        reader.findings += unused
    return Gathered(reader.dataset, list(accounts.values()))


def _record_uses(reader: Reader, dataset: FileDataset, accounts: dict[Given, Account]) -> None:
    origins, layout, names = reader.origins, reader.layout, dataset.names
    found: dict[tuple[Given, str], list[int]] = defaultdict(list)
    for at in range(len(layout.images)):
        for file in dataset.image_files(at):
            found[origins[file.name], "image"].append(at)
    for at, files in layout.masks.items():
        for given in {origins[file.name] for file in files if file != layout.images[at]}:
            found[given, "mask"].append(at)
    for role, matches in reader.sources.items():
        for match in matches:
            for key, at in match.samples.items():
                found[origins[match.sheet.pictures[key].origin], f"{match.sheet.format} {role.lower()}"].append(at)
    for (given, what), samples in found.items():
        account, count = accounts[given], len(set(samples))
        account.samples += samples
        if what == "image":
            renamed = f", as {names[samples[0]]}" * (names[samples[0]] != given.name)
            account.uses.append(counted(count, "image") if given.is_bundle else f"image{renamed}")
        elif given.is_bundle or count > 1:
            account.uses.append(f"{what.replace('mask', 'masks')} for {counted(count, 'image')}")
        else:
            account.uses.append(f"{what} of {names[samples[0]]}")
            account.partner = layout.images[samples[0]].name if samples[0] < len(layout.images) else None
    for file in reader.listing.class_names:
        if not accounts[origins[file.name]].uses and not origins[file.name].is_bundle:
            accounts[origins[file.name]].uses.append("class names")


def _unused(reader: Reader, given: Given, account: Account) -> Iterator[Finding]:
    """Report what of a given is not used, where no finding has yet."""

    def finding(message: str, *, fault: bool = False, cause: str = "") -> Finding:
        return Finding(None, "unreadable" if fault else "unused_file", message, cause, fault=fault)

    files = reader.files[given]
    names, found = [file.name for file in files], []
    if again := [name for name in names if name in reader.replaced or reader.origins.get(name, given) is not given]:
        found.append(finding(f"{some(again)} came again later, and the later copy is used."))
    if masks := [name for name in names if name in reader.pictures.displaced]:
        later = reader.pictures.displaced[masks[0]]
        found.append(finding(f"{some(masks)} is not used: its image has the mask {later}."))
    if lost := sum((reader.outvoted[name] for name in names if name in reader.outvoted), Counter[str]()):
        found.append(
            finding(f"For {counted(lost.total(), 'image')}, {some(list(lost))} is used instead of {given.name}.")
        )
    unused = {file: reader.passed_over[file] for file in files if file in reader.passed_over}
    foreign, is_lone = _OTHER_IMAGES | _ARCHIVES, not given.is_bundle and files[0] in reader.listing.others
    strange = [file for file in unused if file.suffix in foreign or is_lone]
    if strange:
        cause = "Save images as JPEG, PNG or TIFF, and scans as NIfTI. Unpack any archive but a plain zip."
        why = "it is a zip inside a zip" if {file.suffix for file in strange} == {".zip"} else "its format is not known"
        message = f"{some([file.name for file in strange])} cannot be read: {why}."
        found.append(finding(message, fault=True, cause=cause))
    found += report_unused(
        {file: unused[file] for file in sorted(unused.keys() - set(strange), key=lambda file: file.name)}
    )
    if not (account.uses or account.findings or account.tables or found):
        found.append(finding(f"Nothing in {given.name} is used for any image."))
    return iter(found)
