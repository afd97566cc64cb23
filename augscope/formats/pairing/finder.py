"""Finds the image that a label file means, among the images of the dataset and nowhere else."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from augscope.formats.images import SUFFIXES
from augscope.formats.labels.label_sheet import ImageReference
from augscope.formats.pairing.paths import (
    base_of,
    closeness,
    folded,
    folder_of,
    in_other_splits,
    place_of,
    plain_parts,
    stem_of,
)
from augscope.formats.storage.files import suffix_of

# Label Studio puts eight hexadecimal digits before an uploaded file's name.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")
_URL_QUERY = re.compile(r"^(\w+://[^?]*)\?.*")
_LABEL_WORD = r"(?:b?boxes|labels?|annotations?|detections?|dets|preds?|predictions?|gt)"
_LABEL_MARK = re.compile(rf"[-_. ]+{_LABEL_WORD}$|^{_LABEL_WORD}[-_. ]+")


def best(candidates: Sequence[int], rank: Callable[[int], Any]) -> list[int]:
    """Return the candidates that share the highest rank."""
    if len(candidates) < 2:
        return list(candidates)
    ranks = [rank(candidate) for candidate in candidates]
    top = max(ranks)
    return [candidate for candidate, each in zip(candidates, ranks, strict=True) if each == top]


class Lookup:
    """Images by some key of their name. Of those with one key it offers the few in a fitting folder, if any are."""

    def __init__(self, names: Sequence[str], key: Callable[[str], Any]) -> None:
        self._names = names
        self._all: dict[Any, list[int]] = defaultdict(list)
        for at, name in enumerate(names):
            self._all[key(name)].append(at)

    @cached_property
    def _placed(self) -> dict[tuple[Any, tuple[str, ...]], list[int]]:
        placed = defaultdict(list)
        for key, found in self._all.items():
            for at in found if len(found) > 8 else ():
                place = place_of(folder_of(self._names[at]))
                for start in range(max(len(place), 1)):
                    placed[key, place[start:]].append(at)
        return placed

    def get(self, key: Any, folder: str) -> list[int]:
        """Return the images with this key."""
        found = self._all.get(key, [])
        if len(found) > 8:  # A thousand sequences may each have a frame 0001, and ranking them all is quadratic.
            place = place_of(folder)
            for start in range(len(place)):
                if near := self._placed.get((key, place[start:])):
                    return near
        return found


class ImageFinder:
    """Matches how label files speak of images with the images' names."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.by_stem = Lookup(names, stem_of)

    @cached_property
    def _by_number(self) -> Lookup:
        def trailing_number(name: str) -> str | None:
            digits = re.search(r"\d+$", stem_of(name))
            return digits and digits[0].lstrip("0")

        return Lookup(self.names, trailing_number)

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for name in self.names:
            folders[folder_of(name)].append(name)
        return folders

    def frames_of(self, label_file: str) -> dict[int, str]:
        """Return, by their numbers, the images in the one folder that a sequence's label file suits best."""
        own = folder_of(label_file)
        stem = stem_of(label_file)
        folders = list(self._by_folder)

        def rank(at: int) -> tuple[Any, ...]:
            return stem in folded(folders[at]).split("/"), closeness(own, folders[at], stem).overlap

        found = best(range(len(folders)), rank)
        names = self._by_folder[folders[found[0]]] if len(found) == 1 else []
        return {int(digits[0]): name for name in names if (digits := re.search(r"\d{1,12}$", stem_of(name)))}

    def named_like(self, label_file: str) -> list[int]:
        """Return the images that ``cat.txt``, ``cat.jpg.txt``, ``cat_boxes.txt`` or ``gt_cat.txt`` may belong to."""
        stem, folder = stem_of(label_file), folder_of(label_file)
        found = self.by_stem.get(stem_of(stem) if suffix_of(stem) in SUFFIXES else stem, folder)
        found = found or self.by_stem.get(_LABEL_MARK.sub("", stem, 1), folder)
        return [at for at in found if not in_other_splits(folder, folder_of(self.names[at]))]

    def find(self, picture: ImageReference) -> list[int]:
        """Return the image meant: none, one, or several that suit equally well."""
        found = self.named_like(picture.origin) if picture.own_file else []
        if not found and picture.name:
            found = self._by_name(picture.name, picture.origin) or self._by_name(unquote(picture.name), picture.origin)
        if not found and picture.id is not None and picture.name in (None, str(picture.id)):
            found = self._by_name(str(picture.id), picture.origin)
            if not found and isinstance(picture.id, int):
                found = self._by_number.get(str(picture.id).lstrip("0"), folder_of(picture.origin))
        found = best(found, lambda at: self.rank(picture, at))
        # One image saved in two formats shares its labels; two images in different folders do not.
        return found[:1] if len({folder_of(self.names[at]) for at in found}) == 1 else found

    def _by_name(self, reference: str, origin: str) -> list[int]:
        folder = folder_of(origin)
        reference = reference.strip()
        if "/" in reference or "\\" in reference:
            *folders, reference = plain_parts(_URL_QUERY.sub(r"\1", reference)) or [""]
            folder = "/".join([folder, *folders])
        stem = stem_of(reference) if suffix_of(reference) in SUFFIXES else folded(reference)
        found = self.by_stem.get(stem, folder) or self.by_stem.get(_UPLOAD_PREFIX.sub("", stem), folder)
        if not found and reference.isdecimal():  # A spreadsheet has dropped the leading zeros.
            numbered = self._by_number.get(reference.lstrip("0"), folder)
            return [at for at in numbered if stem_of(self.names[at]).isdecimal()]
        return found

    def rank(self, picture: ImageReference, at: int) -> tuple[Any, ...]:
        """Rank a match: by how many trailing parts of the paths agree, and by how close the two files lie."""
        name = self.names[at]
        hint = "" if picture.own_file else stem_of(picture.origin)
        near = closeness(folder_of(picture.origin), folder_of(name), hint)
        path = picture.id if isinstance(picture.id, str) else ""  # Results may give an image's path as its id.
        parts = plain_parts(picture.name or (stem_of(picture.origin) if picture.own_file else path))
        agreement = _agreement(parts, name.split("/"))
        if picture.own_file:
            is_namesake = stem_of(picture.origin) in (stem_of(name), folded(base_of(name)))
            return is_namesake, near, agreement.base, agreement.folders
        return path == name, agreement.folders, near.overlap, agreement.base


class _Agreement(NamedTuple):
    """How far two paths agree from their ends."""

    base: int
    """2 if the files' names are equal, 1 if they are but for letter case, and else 0."""
    folders: int


def _agreement(parts: Sequence[str], others: Sequence[str]) -> _Agreement:
    if not parts:
        return _Agreement(0, 0)
    folders = 0
    for part, other in zip(reversed(parts[:-1]), reversed(others[:-1]), strict=False):
        if folded(part) != folded(other):
            break
        folders += 1
    if parts[-1] == others[-1]:
        return _Agreement(2, folders)
    return _Agreement(1 if folded(parts[-1]) == folded(others[-1]) else 0, folders)
