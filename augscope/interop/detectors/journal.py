"""What a run of a detector has finished, kept on disk so that an interrupted run resumes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class DetectedImage(NamedTuple):
    """What is known of one finished image.

    `key` tells it from every other image, and from itself once its file has changed. `new_classes` has the number and
    name of each class in its results that the dataset lacks.
    """

    key: str
    candidates: int
    not_finite: int
    new_classes: list[tuple[int, str]]


class DetectionJournal:
    """A file with a line for each finished image, under a line that says what made them.

    The lines of another `maker` are dropped, and so are all if that is None. `images` has the others by their keys.
    """

    def __init__(self, path: Path, maker: str | None) -> None:
        self._path = path
        self.images: dict[str, DetectedImage] = {}
        self._offsets: dict[str, int] = {}
        heading = json.dumps(maker).encode() + b"\n"
        self._file = path.open("a+b")
        self._file.seek(0)
        if maker is not None and self._file.readline() == heading:
            self._read_whole_lines()
        else:
            self._file.truncate(0)
            self._file.write(heading)

    def _read_whole_lines(self) -> None:
        """Take the lines up to one that was cut short, and drop the rest."""
        offset = self._file.tell()
        while (line := self._file.readline()).endswith(b"\n"):
            try:
                image = DetectedImage(*json.loads(line.partition(b"\t")[0]))
            except (ValueError, TypeError):
                break
            self.images[image.key] = image
            self._offsets[image.key] = offset
            offset += len(line)
        self._file.truncate(offset)

    def add(self, image: DetectedImage, results: list[str]) -> None:
        """Record an image, with each of its results as JSON."""
        line = ("\t".join([json.dumps(image), *results]) + "\n").encode()
        self._file.write(line)
        self._file.flush()
        self.images[image.key] = image
        self._offsets[image.key] = self._file.tell() - len(line)

    def results(self, keys: list[str]) -> Iterator[list[bytes]]:
        """Yield the results of each of some images."""
        for key in keys:
            self._file.seek(self._offsets[key])
            yield self._file.readline().removesuffix(b"\n").split(b"\t")[1:]

    def close(self, *, keep: bool) -> None:
        """Close the file, and delete it unless it is to be kept and holds some work."""
        self._file.close()
        if not (keep and self.images):
            self._path.unlink(missing_ok=True)
