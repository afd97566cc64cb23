"""What was given, and the names that its files have among all the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Literal

from augscope.core.findings import Finding
from augscope.core.progress import Progress, silent
from augscope.formats import images
from augscope.formats.labels import names
from augscope.formats.labels.conventions import Reading
from augscope.formats.pairing.paths import stem_of
from augscope.formats.storage.files import Archive, File, Folder, Source, suffix_of

Role = Literal["auto", "image", "mask", "labels", "detections"]
"""What a person has said that a file is, or those of a zip or a folder are. "auto" leaves it to the readers."""


@dataclass(frozen=True, eq=False)
class Given:
    """One file, zip or folder.

    Attributes
    ----------
    path : Path
        Where it lies. Its content never changes.
    turn : int
        Rises with each arrival, and is shared by what arrived together.
    prefix : str
        Leads its files' names, and so keeps them apart from all others. See `placed`.
    image, beside : str or None
        For a mask or a label file of one image: the image file that it is said to be about, and the one that it is
        taken to be about if its name leads to none.
    readings : mapping
        What a table's numbers are said to mean, by the table's name. None leaves the table out.
    """

    path: Path
    turn: int
    role: Role = "auto"
    prefix: str = ""
    image: str | None = None
    beside: str | None = None
    readings: Mapping[str, Reading | None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What it was called when it was given."""
        return self.path.name

    @property
    def is_bundle(self) -> bool:
        """Whether it is a zip or a folder."""
        return suffix_of(self.name) == ".zip" or self.path.is_dir()

    @property
    def is_picture(self) -> bool:
        """Whether it is one image or mask, by its name."""
        return suffix_of(self.name) in images.SUFFIXES and not self.is_bundle

    def files(self, findings: list[Finding], progress: Progress = silent) -> list[File]:
        """List its files, or raise a `DataError`."""
        source: Source
        if self.path.is_dir():
            source = Renamed(Folder(self.path), self.prefix)
        elif self.is_bundle:
            source = Archive(self.path, self.prefix)
        else:
            return [moved(File(Folder(self.path.parent), self.name), self.prefix)]
        return [File(source, name) for name in source.names(findings, progress)]


class Renamed(Source):
    """A source whose names are led by a prefix."""

    def __init__(self, source: Source, prefix: str) -> None:
        super().__init__(source.path)
        self._source, self._prefix = source, prefix

    def names(self, findings: list[Finding], progress: Progress = silent) -> list[str]:
        return [self._prefix + name for name in self._source.names(findings, progress)]

    def open(self, name: str) -> IO[bytes]:
        return self._source.open(name.removeprefix(self._prefix))

    def size(self, name: str) -> int:
        return self._source.size(name.removeprefix(self._prefix))


def moved(file: File, prefix: str) -> File:
    """Return a file as if it lay in the folder `prefix`."""
    return File(Renamed(file.source, prefix), prefix + file.name) if prefix else file


def placed(earlier: Sequence[Given], arrivals: Sequence[Given]) -> list[Given]:
    """Give what has arrived together its prefixes.

    A zip or a folder is kept under its own name. A single file has none, unless its name is taken. It then goes to a
    folder named after its turn, with the files of its stem that came with it.
    """
    loose = {each.name for each in earlier if not each.is_bundle}
    clashing = {stem_of(each.name) for each in arrivals if each.name in loose and not names.recognises(each.name)}
    taken, result = {each.prefix for each in earlier}, []
    arrived: set[tuple[str, str]] = set()
    for given in arrivals:
        prefix = f"upload {given.turn}/" if stem_of(given.name) in clashing else ""
        if given.is_bundle or (prefix, given.name) in arrived:
            base = f"upload {given.turn}"
            if given.is_bundle:
                base = given.name if given.path.is_dir() else given.name[:-4] or "zip"
            offers = (f"{base} ({number})/" if number > 1 else f"{base}/" for number in range(1, len(taken) + 2))
            prefix = next(offer for offer in offers if offer not in taken)
        taken.add(prefix)
        arrived.add((prefix, given.name))
        result.append(replace(given, prefix=prefix))
    return result
