"""Takes gathered files through the readers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from augscope.core.errors import DataError
from augscope.core.findings import Finding, unreadable
from augscope.core.progress import Progress
from augscope.formats import images
from augscope.formats.assembly import Assembler
from augscope.formats.dataset import FileDataset
from augscope.formats.gathering.given import Given, moved
from augscope.formats.gathering.labels import Table, group_detections, place_strays, prefer_later, settle_table
from augscope.formats.gathering.mask_roles import Pictures
from augscope.formats.labels import names as class_names
from augscope.formats.labels.reader import SheetReader
from augscope.formats.loading import Guide, load_listing
from augscope.formats.pairing.layout import Layout
from augscope.formats.pairing.matching import Match
from augscope.formats.storage.files import File, Folder
from augscope.formats.storage.listing import Listing

_DECODED, _OPENED = 40, 2000
"""Up to so many images of one turn are decoded to see that they are whole, or else have their headers read."""


class Reader(Guide):
    """Opens what was given as one dataset, and keeps what is needed to account for each file.

    Attributes
    ----------
    origins : dict
        What each file that is read came with, by its name.
    files : dict
        All the files of what was given.
    replaced : dict
        The images and lists of classes that were given again, each with the name of the later one.
    outvoted : dict
        For each label file, how many of its images a later one took, by that one's name.
    passed_over : dict
        The files that nothing was made of, each with the reason if one is known.
    troubles : dict
        What went wrong in listing each given.
    """

    def __init__(self, givens: Sequence[Given], progress: Progress) -> None:
        self.findings: list[Finding] = []
        self.origins: dict[str, Given] = {}
        self.files: dict[Given, list[File]] = {}
        self.troubles: dict[Given, list[Finding]] = defaultdict(list)
        self.replaced: dict[str, str] = {}
        self.outvoted: dict[str, Counter[str]] = {}
        self.passed_over: dict[File, str] = {}
        self.tables: dict[Match, Table] = {}
        self.sources: dict[str, list[Match]] = {}
        self.pictures, self.layout = Pictures(self.origins), Layout([])
        self._since: dict[str, int] = {}
        listed = self._listed(givens, progress)
        self.listing = Listing.of(Folder(givens[0].path.parent), listed)
        self.dataset: FileDataset | None = None
        try:
            self.dataset = load_listing(self.listing, self.findings, self, progress=progress)
        except DataError as error:
            if self.layout.images:  # Otherwise there is nothing to show yet, and each file's account says why.
                raise DataError(str(error)) from error

    def short_name(self, name: str) -> str:
        """Return what `load_dataset` calls a file when it is given that file's zip or folder alone."""
        return name.removeprefix(self.origins[name].prefix)

    def _listed(self, givens: Sequence[Given], progress: Progress) -> list[File]:
        for given in givens:
            try:
                self.files[given] = given.files(self.troubles[given], progress)
            except DataError as error:
                self.files[given] = []
                self.troubles[given].append(unreadable(error))
            self.findings += self.troubles[given]
        counts = Counter(given.turn for given, files in self.files.items() for file in files if _is_picture(file))
        listed: dict[str, File] = {}
        namesakes: dict[str, list[File]] = defaultdict(list)
        for given, files in self.files.items():
            for at, file in enumerate(files):
                if _is_picture(file) and (damage := _damage(given, file, counts[given.turn])):
                    self.troubles[given].append(unreadable(DataError(damage)))
                    if not given.is_bundle:  # One of a dataset stays in it, as the command line has it.
                        self.findings.append(self.troubles[given][-1])
                        continue
                if not given.is_bundle and class_names.recognises(file.name) and not counts[given.turn]:
                    files[at] = file = self._corrects(file, listed)
                listed[file.name], self.origins[file.name] = file, given
                if _is_picture(file):
                    self._keep_once(file, namesakes[self.short_name(file.name)], listed)
        return sorted(listed.values(), key=lambda file: file.name)

    def _corrects(self, file: File, listed: dict[str, File]) -> File:
        """A list of classes that comes without images takes the place of the last one of its name."""
        earlier = [name for name in listed if name.rpartition("/")[2] == file.name]
        return moved(file, earlier[-1].removesuffix(file.name)) if earlier else file

    def _keep_once(self, file: File, namesakes: list[File], listed: dict[str, File]) -> None:
        """An image that is given again, under its name, is the sample that it was."""
        self._since[file.name] = self.origins[file.name].turn
        if same := next((other for other in namesakes if _are_equal(file, other)), None):
            self.replaced[same.name], self._since[file.name] = file.name, self._since[same.name]
            namesakes.remove(same)
            del listed[same.name]
        namesakes.append(file)

    def arrange(self, pictures: list[File], labels: list[File], findings: list[Finding]) -> Layout:
        self.layout = self.pictures.arranged(pictures, labels, findings)
        return self.layout

    def read(self, reader: SheetReader, files: list[File], progress: Progress) -> list[Match]:
        """Read each turn's files by themselves, or a corrected file would join its folder's sheet and lose there."""
        groups = defaultdict(list)
        for file in files:
            groups[self.origins[file.name].turn, self.origins[file.name].role].append(file)
        matches = []
        for (_, role), group in sorted(groups.items()):
            for match in super().read(reader, group, progress):
                if role in ("labels", "detections"):
                    match.as_labels, match.as_detections = role == "labels", role == "detections"
                matches.append(match)
        self.passed_over = dict.fromkeys(self.listing.others, "") | reader.passed_over
        return matches

    def matched(self, matches: list[Match], layout: Layout, names: list[str], findings: list[Finding]) -> list[str]:
        self.layout = layout  # Files that are channels of one image have been joined by now.
        guessed = place_strays(matches, layout.images, self.origins, findings)
        for match in matches:
            if match.sheet.is_table and match.samples:
                self.tables[match] = settle_table(match, layout.images, self.origins[match.sheet.origin], findings)
        self.outvoted = prefer_later(matches, self.origins, guessed)
        group_detections(matches, self.origins)
        called = self._sample_names(layout.images)
        findings[:] = [replace(each, sample=called.get(each.sample or "", each.sample)) for each in findings]
        return [called.get(name, name) for name in names]

    def _sample_names(self, pictures: list[File]) -> dict[str, str]:
        """Names seed the draws, so a sample has its short name unless an earlier sample has that."""
        called: dict[str, str] = {}
        taken: set[str] = set()
        for name in sorted((file.name for file in pictures), key=self._since.__getitem__):
            offers = self.short_name(name), name, f"upload {self._since[name]}/{name}"
            called[name] = next((offer for offer in offers if offer not in taken), offers[-1])
            taken.add(called[name])
        return called

    def unused(self, reasons: dict[File, str]) -> list[Finding]:
        """They are reported in the account of what they came with."""
        self.passed_over = reasons
        return []

    def assembled(self, assembler: Assembler) -> None:
        self.sources = assembler.sources
        for match in self.tables:
            match.sheet.is_table = True


def _is_picture(file: File) -> bool:
    return file.suffix in images.SUFFIXES


def _are_equal(file: File, other: File) -> bool:
    try:
        return file.source.size(file.name) == other.source.size(other.name) and file.read_bytes() == other.read_bytes()
    except DataError:
        return False


def _damage(given: Given, file: File, count: int) -> str:
    """Say why one of `count` images cannot be read, as far as there is time to look."""
    if count > _OPENED:
        return ""
    known = _verdicts(given.path)
    if file.name not in known:
        try:
            _ = images.read_pixels(file, at_least=64) if count <= _DECODED else images.read_header(file)
            known[file.name] = ""
        except DataError as error:
            known[file.name] = str(error)
    return known[file.name]


@lru_cache(4096)
def _verdicts(_: Path) -> dict[str, str]:
    return {}
