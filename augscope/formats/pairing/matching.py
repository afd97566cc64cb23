"""Decides which sample each image of a sheet is, and reports those that have no image."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from augscope.core.findings import Finding, counted, some
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.pairing.finder import ImageFinder, best
from augscope.formats.pairing.paths import closeness, folder_of, plain_parts, stem_of


@dataclass(eq=False)
class Match:
    """A sheet, what it may be used for, and the sample of each of its images."""

    sheet: LabelSheet
    as_labels: bool
    as_detections: bool
    named: bool
    """Whether the user named its file."""
    samples: dict[Hashable, int] = field(default_factory=dict)
    group: int = 0
    """Within a group, one sheet is chosen for each image. The chosen sheets of several groups add up."""

    @cached_property
    def by_id(self) -> bool:
        """Whether it knows its images by their ids alone, as COCO results do."""
        pictures = self.sheet.pictures.values()
        return all(picture.id is not None and picture.name in (None, str(picture.id)) for picture in pictures)


class Matcher:
    """Matches sheets with a dataset's images. With `canvases`, an entry with no image file still becomes a sample."""

    def __init__(self, finder: ImageFinder, findings: list[Finding], *, canvases: bool, loose: bool) -> None:
        self._finder, self._findings, self._canvases, self._loose = finder, findings, canvases, loose
        self.names = list(finder.names)
        self._blank: dict[str, int] = {}

    def match_all(self, matches: list[Match]) -> None:
        """Fill in each match's samples: first those that name images, whose ids the others may then use."""
        naming = [match for match in matches if not match.by_id]
        for match in naming:
            self._match(match, {})
        with_ids = [match for match in naming if any(p.id is not None for p in match.sheet.pictures.values())]
        for match in matches:
            if match.by_id:
                self._match(match, self._ids_for(match.sheet, with_ids))

    @staticmethod
    def _ids_for(sheet: LabelSheet, others: list[Match]) -> dict[Hashable, int | None]:
        """Return the samples by image id, from the label file that these results most likely go with.

        Other files add theirs where no id is used twice, as in COCO's own splits.
        """
        ids = {picture.id for picture in sheet.pictures.values()}

        def rank(other: Match) -> tuple[object, ...]:
            shared = sum(picture.id in ids for picture in other.sheet.pictures.values())
            there = f"{folder_of(other.sheet.origin)}/{stem_of(other.sheet.origin)}"
            near = closeness(folder_of(sheet.origin), there, stem_of(sheet.origin))
            return shared > 0, near[1], shared, near[2]

        samples: dict[Hashable, int | None] = {}
        for other in sorted(others, key=rank, reverse=True):
            own = {picture.id: other.samples.get(key) for key, picture in other.sheet.pictures.items()}
            if not ids.isdisjoint(own) and samples.keys().isdisjoint(own):
                samples.update(own.items())
        return samples

    def _match(self, match: Match, by_id: dict[Hashable, int | None]) -> None:
        pictures = match.sheet.pictures
        claims: dict[int, list[Hashable]] = defaultdict(list)
        missing, doubtful = [], {}
        for key, picture in pictures.items():
            if by_id and (picture.id in by_id or isinstance(picture.id, int)):
                found = [at for at in [by_id.get(picture.id)] if at is not None]
            else:
                found = self._finder.find(picture)
            if len(found) == 1:
                claims[found[0]].append(key)
            else:
                missing.append(key)
                doubtful[key] = found
        for at, keys in claims.items():
            winners = [0]
            if len(keys) > 1:  # Such as cats/1.jpg and dogs/1.jpg, of which only one is here.
                winners = best(range(len(keys)), lambda k: self._finder.rank(pictures[keys[k]], at))  # noqa: B023
                missing += [key for k, key in enumerate(keys) if k not in winners]
            for k in winners:
                match.samples[keys[k]] = at
        if len(missing) == len(pictures) == 1 and self._goes_with_only_image(match, pictures[missing[0]]):
            match.samples[missing[0]] = 0
            if not match.named:
                message = f"{pictures[missing[0]].origin} does not name this image, and is taken to be about it."
                self._findings.append(Finding(self.names[0], "only_image", message, "It is the only one.", fault=False))
        elif self._canvases:
            self._add_canvases(match, missing)
        else:
            self._report(match, missing, doubtful)

    def _goes_with_only_image(self, match: Match, picture: ImageReference) -> bool:
        if not self._loose or len(self._finder.names) != 1:
            return False
        beside = picture.own_file and folder_of(picture.origin) == folder_of(self.names[0])
        return match.named or match.by_id or beside

    def _add_canvases(self, match: Match, missing: list[Hashable]) -> None:
        for key in missing:
            name = "/".join(plain_parts(_called(match.sheet.pictures[key]))) or "image"
            if name not in self._blank:
                self._blank[name] = len(self.names)
                self.names.append(name)
            match.samples[key] = self._blank[name]
        if missing:
            message = f"Blank canvases stand in for {counted(len(missing), 'missing image')}"
            message += "." if match.sheet.origin == "/" else f" of {match.sheet.origin}."
            cause = "The labels were opened without their images. Open a folder that holds both."
            self._findings.append(Finding(None, "blank_canvas", message, cause, fault=False))

    def _report(self, match: Match, missing: list[Hashable], doubtful: dict[Hashable, list[int]]) -> None:
        if not missing:
            return
        sheet, cause = match.sheet, "The image was moved, renamed or left out of this copy."
        rows = Counter(sheet.keys)

        def add(kind: str, message: str, cause: str, file: str, count: int) -> None:
            lost = f" That leaves out {counted(count, 'object')}." if count else ""
            self._findings.append(Finding(None, kind, message + lost, cause, file=file, left_out=count))

        if any(picture.name is None and picture.id is not None for picture in sheet.pictures.values()):
            cause = "An id is matched through the file_name that a COCO file gives it, or else with an image's name."
        if len(missing) > 1 and (not match.samples or len(missing) > 1000) and not any(doubtful.values()):
            called = [_called(sheet.pictures[key]) for key in missing]
            message = f"{sheet.origin} speaks of {counted(len(missing), 'image')} not in the dataset: {some(called)}."
            add("labels_without_image", message, cause, sheet.origin, sum(rows[key] for key in missing))
            return
        for key in missing:
            picture = sheet.pictures[key]
            if found := doubtful.get(key):
                choices = some([self.names[at] for at in found])
                message = f"{picture.origin} speaks of {_called(picture)}, which may be any of {choices}."
                add("ambiguous_image", message, "Open one of their folders alone.", picture.origin, rows[key])
            else:
                what = f"image id {picture.id}" if picture.name is None and picture.id is not None else _called(picture)
                message = f"{picture.origin} has labels for {what}, but no such image is in the dataset."
                add("labels_without_image", message, cause, picture.origin, rows[key])


def _called(picture: ImageReference) -> str:
    if picture.name or picture.id is not None:
        return picture.name or str(picture.id)
    return picture.origin.rpartition(".")[0]
