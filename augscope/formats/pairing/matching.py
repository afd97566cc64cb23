"""Decides which sample each image of a sheet is, and reports those that have no image."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import Finding, FindingKind, counted, some
from augscope.formats.kinds import AMBIGUOUS_IMAGE, BLANK_CANVAS, LABELS_WITHOUT_IMAGE, ONLY_IMAGE
from augscope.formats.labels.conventions import Reading
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.pairing.finder import ImageFinder, best
from augscope.formats.pairing.hints import ImageHints
from augscope.formats.pairing.paths import closeness, folder_of, plain_parts, stem_of

_MOST_NAMED_ONE_BY_ONE = 1000
_HOW_IDS_MATCH = "An id is matched through the file_name that a COCO file gives it, or else with an image's name."


@dataclass(eq=False)
class SheetMatch:
    """A sheet, what it may be used for, and the sample of each of its images.

    Attributes
    ----------
    named : bool
        Whether the user has said what its file is.
    turn : int
        That of the inputs which its files came with.
    group : int
        Within a group, one sheet is chosen for each image. The chosen sheets of several groups add up.
    guessed : set
        The keys of the images that the sheet does not name, and is only taken to be about.
    reading : Reading
        What its boxes' four numbers mean, once that is settled.
    """

    sheet: LabelSheet
    as_labels: bool
    as_detections: bool
    named: bool = False
    turn: int = 0
    group: int = 0
    samples: dict[Hashable, int] = field(default_factory=dict)
    guessed: set[Hashable] = field(default_factory=set)
    reading: Reading = Reading("xyxy", False)  # noqa: RUF009

    @cached_property
    def by_id(self) -> bool:
        """Whether it knows its images by their ids alone, as COCO results do."""
        pictures = self.sheet.pictures.values()
        return all(picture.id is not None and picture.name in (None, str(picture.id)) for picture in pictures)

    @property
    def is_truth(self) -> bool:
        """Whether it holds labels, and not a model's boxes that may serve as labels for want of others."""
        return self.as_labels and (not self.as_detections or self.sheet.is_certain)

    def samples_of_rows(self) -> NDArray[np.int64]:
        """Return the sample of each of the sheet's objects, or -1."""
        samples = defaultdict(lambda: -1, self.samples)
        return np.fromiter(map(samples.__getitem__, self.sheet.keys), np.int64, len(self.sheet.keys))


class SheetMatcher:
    """Matches sheets with a dataset's images.

    With `canvases`, an entry with no image file still becomes a sample, and joins `names`. With `loose`, a file about
    one image may go with the dataset's only image whatever their names.
    """

    def __init__(self, finder: ImageFinder, hints: ImageHints, *, canvases: bool, loose: bool) -> None:
        self._finder = finder
        self._hints = hints
        self._canvases = canvases
        self._loose = loose
        self._blank: dict[str, int] = {}
        self.names = list(finder.names)
        self.findings: list[Finding] = []

    def match_all(self, matches: Sequence[SheetMatch]) -> None:
        """Fill in each match's samples: first those that name images, whose ids the others may then use."""
        naming = [match for match in matches if not match.by_id]
        for match in naming:
            self._match(match, {})
        with_ids = [match for match in naming if any(each.id is not None for each in match.sheet.pictures.values())]
        for match in matches:
            if match.by_id:
                self._match(match, _samples_by_id(match.sheet, with_ids))

    def _match(self, match: SheetMatch, by_id: Mapping[Hashable, int | None]) -> None:
        pictures = match.sheet.pictures
        singles = self._single_files(match)
        claims: dict[int, list[Hashable]] = defaultdict(list)
        missing: dict[Hashable, list[int]] = {}
        for key, picture in pictures.items():
            found = self._hinted(picture) if key in singles else []
            if not found and by_id and (picture.id in by_id or isinstance(picture.id, int)):
                found = [] if (at := by_id.get(picture.id)) is None else [at]
            elif not found:
                found = self._finder.find(picture)
            if len(found) == 1:
                claims[found[0]].append(key)
            else:
                missing[key] = found
        for at, keys in claims.items():
            winners = keys if len(keys) == 1 else self._best_claims(match, keys, at)
            for key in keys:
                if key in winners or key in singles:
                    match.samples[key] = at
                else:
                    missing[key] = []
        for key in [key for key in missing if key in singles or len(pictures) == 1]:
            if self._guess(match, key):
                del missing[key]
        if missing and self._canvases:
            self._add_canvases(match, list(missing))
        elif missing:
            self.findings += self._without_images(match, missing)

    def _single_files(self, match: SheetMatch) -> set[Hashable]:
        """Return the keys of the images that each have a file to themselves, which arrived as itself."""
        if not match.turn:
            return set()
        pictures = match.sheet.pictures
        counts = Counter(picture.origin for picture in pictures.values())
        return {
            key for key, each in pictures.items() if counts[each.origin] == 1 and self._hints.is_single(each.origin)
        }

    def _hinted(self, picture: ImageReference) -> list[int]:
        said = self._hints.said(picture.origin)
        if said is not None:
            return [said]
        namesakes = self._finder.named_like(picture.origin) if picture.own_file else []
        nearest = self._hints.nearest(picture.origin, namesakes)
        return nearest if len(nearest) == 1 else []

    def _best_claims(self, match: SheetMatch, keys: list[Hashable], at: int) -> list[Hashable]:
        """Choose among entries such as cats/1.jpg and dogs/1.jpg, of which only one is here."""
        winners = best(range(len(keys)), lambda place: self._finder.rank(match.sheet.pictures[keys[place]], at))
        return [keys[place] for place in winners]

    def _guess(self, match: SheetMatch, key: Hashable) -> bool:
        """Give a file about one image, whose name leads to none, the image that it can only be meant for."""
        picture = match.sheet.pictures[key]
        guesses = self._hints.guesses(picture.origin) if match.turn else []
        if not guesses and self._loose and len(self._finder.names) == len(match.sheet.pictures) == 1:
            is_beside = picture.own_file and folder_of(picture.origin) == folder_of(self.names[0])
            guesses = [0] if match.named or match.by_id or is_beside else []
        if not guesses:
            return False
        match.samples[key] = guesses[0]
        if not match.named:
            match.guessed.add(key)
            message = f"{picture.origin} does not name this image, and is taken to be about it."
            cause = "It is the only one." if len(self.names) == 1 else "They came one after the other."
            self.findings.append(ONLY_IMAGE(message, sample=self.names[guesses[0]], cause=cause, file=picture.origin))
        return True

    def _add_canvases(self, match: SheetMatch, missing: list[Hashable]) -> None:
        for key in missing:
            name = "/".join(plain_parts(_called(match.sheet.pictures[key]))) or "image"
            if name not in self._blank:
                self._blank[name] = len(self.names)
                self.names.append(name)
            match.samples[key] = self._blank[name]
        message = f"Blank canvases stand in for {counted(len(missing), 'missing image')}"
        message += "." if match.sheet.origin == "/" else f" of {match.sheet.origin}."
        self.findings.append(BLANK_CANVAS(message, file=match.sheet.pictures[missing[0]].origin))

    def _without_images(self, match: SheetMatch, missing: Mapping[Hashable, list[int]]) -> Iterator[Finding]:
        """Report entries that match no image, or each of several."""
        sheet = match.sheet
        rows = Counter(sheet.keys)
        has_bare_ids = any(each.name is None and each.id is not None for each in sheet.pictures.values())
        cause = _HOW_IDS_MATCH if has_bare_ids else LABELS_WITHOUT_IMAGE.cause
        are_many = len(missing) > _MOST_NAMED_ONE_BY_ONE or (len(missing) > 1 and not match.samples)
        if are_many and not any(missing.values()):
            called = some([_called(sheet.pictures[key]) for key in missing])
            message = f"{sheet.origin} speaks of {counted(len(missing), 'image')} not in the dataset: {called}."
            yield _loss(LABELS_WITHOUT_IMAGE, message, cause, sheet.origin, sum(rows[key] for key in missing))
            return
        for key, found in missing.items():
            picture = sheet.pictures[key]
            if found:
                choices = some([self.names[at] for at in found])
                message = f"{picture.origin} speaks of {_called(picture)}, which may be any of {choices}."
                yield _loss(AMBIGUOUS_IMAGE, message, AMBIGUOUS_IMAGE.cause, picture.origin, rows[key])
            else:
                what = f"image id {picture.id}" if picture.name is None and picture.id is not None else _called(picture)
                message = f"{picture.origin} has labels for {what}, but no such image is in the dataset."
                yield _loss(LABELS_WITHOUT_IMAGE, message, cause, picture.origin, rows[key])


def _loss(kind: FindingKind, message: str, cause: str, file: str, objects: int) -> Finding:
    if objects:
        message += f" That leaves out {counted(objects, 'object')}."
    return kind(message, cause=cause, file=file, left_out=objects)


def _samples_by_id(sheet: LabelSheet, others: Sequence[SheetMatch]) -> dict[Hashable, int | None]:
    """Return the samples by image id, from the label file that these results most likely go with.

    Other files add theirs where no id is used twice, as in COCO's own splits.
    """
    ids = {picture.id for picture in sheet.pictures.values()}

    def rank(other: SheetMatch) -> tuple[object, ...]:
        shared = sum(picture.id in ids for picture in other.sheet.pictures.values())
        there = f"{folder_of(other.sheet.origin)}/{stem_of(other.sheet.origin)}"
        near = closeness(folder_of(sheet.origin), there, stem_of(sheet.origin))
        return shared > 0, near.shared_folders, shared, near.shared_words, other.turn

    samples: dict[Hashable, int | None] = {}
    for other in sorted(others, key=rank, reverse=True):
        own: dict[Hashable, int | None] = {
            each.id: other.samples.get(key) for key, each in other.sheet.pictures.items()
        }
        if not ids.isdisjoint(own) and samples.keys().isdisjoint(own):
            samples.update(own)
    return samples


def _called(picture: ImageReference) -> str:
    if picture.name or picture.id is not None:
        return picture.name or str(picture.id)
    return picture.origin.rpartition(".")[0]
