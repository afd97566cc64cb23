"""Opens a set: lists its files, reads its labels, and pairs the two."""

from __future__ import annotations

from typing import Any

from augscope.errors import DataError
from augscope.formats.assembly import Assembler
from augscope.formats.dataset import FileDataset, IgnoreLabel
from augscope.formats.findings import Finding, some
from augscope.formats.images import read_header
from augscope.formats.labels.reader import ClassNames, SheetReader
from augscope.formats.labels.sheet import BOX_FORMATS, BoxFormat
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.layout import Layout, arrange
from augscope.formats.pairing.matching import Match, Matcher
from augscope.formats.storage.files import File, Progress, silent
from augscope.formats.storage.listing import Listing, StrPath, list_named, list_set
from augscope.formats.summary import summarise


def load_dataset(
    path: StrPath,
    *,
    labels: StrPath | None = None,
    masks: StrPath | None = None,
    detections: StrPath | None = None,
    box_format: BoxFormat | None = None,
    normalized: bool | None = None,
    ignore_label: IgnoreLabel = "auto",
    progress: Progress | None = None,
) -> FileDataset:
    """Open images with their masks, boxes and detections, as a lazy sequence of samples.

    Parameters
    ----------
    path : path
        A folder, a zip or one file.
    labels, masks, detections : path, optional
        A file, folder or zip to use instead of what is found in `path`.
    box_format : {"xyxy", "xywh", "cxcywh"}, optional
        What the four numbers of a box mean in a CSV or .npz file.
    normalized : bool, optional
        Whether they run from 0 to 1.
    ignore_label : "auto", int or None
        The mask label that is neither foreground nor background. "auto" takes 255 where the values suggest it.
    progress : callable, optional
        Called as ``progress(done, total, what)``; `total` is 0 while it is unknown.

    Returns
    -------
    FileDataset
        A file that cannot be read is among its `findings`, and the rest still opens.

    Raises
    ------
    AmbiguousTable
        If a table's boxes can be read in several ways, and `box_format` is not given.
    DataError
        If nothing can be opened, or a file that was named cannot be read.
    """
    if box_format not in (None, *BOX_FORMATS):
        raise ValueError(f"box_format must be one of {', '.join(BOX_FORMATS)}, got {box_format!r}")
    if isinstance(ignore_label, str) and ignore_label != "auto":
        raise ValueError(f'ignore_label must be "auto", a whole number or None, got {ignore_label!r}')
    progress = progress or silent
    findings: list[Finding] = []
    found = list_set(path, findings, progress)
    given = {"labels": labels, "masks": masks, "detections": detections}
    named = {role: list_named(each, found, findings, progress) for role, each in given.items() if each is not None}
    _check_named(found, named, given)
    options: dict[str, Any] = {"box_format": box_format, "normalized": normalized, "ignore_label": ignore_label}
    return load_listing(found, findings, Guide(), named=named, progress=progress, **options)


class Guide:
    """The choices that a caller who knows more about the files, such as the order of their arrival, may make itself."""

    def arrange(self, pictures: list[File], findings: list[Finding]) -> Layout:
        """Sort pictures into images and masks."""
        return arrange(pictures, None, findings)

    def read(self, reader: SheetReader, files: list[File], progress: Progress) -> list[Match]:
        """Read label files, and say what each may be used for."""
        return [Match(sheet, not sheet.only_detections, sheet.scored, False) for sheet in reader.read(files, progress)]

    def matched(self, matches: list[Match], layout: Layout, names: list[str], findings: list[Finding]) -> list[str]:
        """Amend which samples the matches speak of, and return the samples' names."""
        return names

    def assembled(self, assembler: Assembler) -> None:
        """Learn which files were used, and how they were read."""


def load_listing(
    found: Listing,
    findings: list[Finding],
    guide: Guide,
    *,
    named: dict[str, Listing] | None = None,
    box_format: BoxFormat | None = None,
    normalized: bool | None = None,
    ignore_label: IgnoreLabel = "auto",
    progress: Progress = silent,
) -> FileDataset:
    """Open files that have been listed. `named` has those that the user named as labels, masks or detections."""
    named = named or {}
    lone_labels = found.alone is not None and found.alone not in found.pictures

    progress(0, 0, "Pairing images and masks")
    elsewhere = {listing.alone for role, listing in named.items() if role != "masks"}
    pictures = [file for file in found.pictures if file not in elsewhere]
    arranging: list[Finding] = [] if lone_labels else findings
    if found.alone and not lone_labels and "masks" not in named:
        layout = Layout(pictures)
    elif "masks" in named:
        layout = arrange(pictures, named["masks"].pictures, arranging)
    else:
        layout = guide.arrange(pictures, arranging)
    name_files = dict.fromkeys(file for listing in (found, *named.values()) for file in listing.class_names)
    class_names = ClassNames(list(name_files), layout.images, findings)
    finder = ImageFinder([file.name for file in layout.images])
    reader = SheetReader(finder, class_names, findings)
    if lone_labels or named.keys() - {"masks"}:
        matches = _read_sheets(reader, found, named, lone_labels, progress)
    else:
        matches = [each for each in guide.read(reader, found.labels, progress) if each.as_labels or each.as_detections]
    passed_over = {file: why for file, why in reader.passed_over.items() if file not in class_names.files}
    if not any(match.as_labels for match in matches):
        cause = "It is about something else, or in a format that is not read."
        reasons = [why for file, why in passed_over.items() if file.suffix != ".txt"]
        findings += [Finding(None, "unused_file", why, cause, fault=False) for why in reasons[:5]]

    progress(0, 0, "Pairing images and labels")
    if lone_labels:
        layout, finder = _spoken_of(layout, finder, matches)
    matcher = Matcher(finder, findings, canvases=lone_labels or not layout.images, loose=not lone_labels)
    matcher.match_all(matches)
    if not matcher.names:
        why = " ".join(finding.message for finding in sorted(findings, key=lambda each: not each.fault)[:3])
        tried = found.zips or [file.name for file in (*found.labels, *found.class_names)]
        why = why or (f"Nothing came of {some(tried)}." if tried else "")
        called = found.alone.name if found.alone else found.source.path.name
        raise DataError(f"{called} holds no image and no labels that can be read. {why}".strip())
    assembler = Assembler(layout, guide.matched(matches, layout, matcher.names, findings), matches, findings)
    index = assembler.build(class_names, box_format, normalized)
    guide.assembled(assembler)
    summary = summarise(index, assembler.sources, assembler.readings, list(passed_over))
    dataset = FileDataset(found.source.path, index, summary, findings, ignore_label)
    dataset.is_whole_folder, dataset.is_augmented = found.alone is None, found.has_recipe
    return dataset


def _check_named(found: Listing, named: dict[str, Listing], given: dict[str, StrPath | None]) -> None:
    """Refuse a path that the user named and that is of no use."""
    for role, listing in named.items():
        if not (listing.pictures if role == "masks" else listing.labels):
            raise DataError(f"{given[role]} holds no {role}.")
    for listing in (found, named.get("masks", found)):
        if listing.alone and listing.alone in listing.pictures:
            read_header(listing.alone)


def _read_sheets(
    reader: SheetReader, found: Listing, named: dict[str, Listing], lone_labels: bool, progress: Progress
) -> list[Match]:
    matches = []
    has_labels, has_detections = "labels" in named, "detections" in named
    taken = set()
    for role in ("labels", "detections"):
        if listing := named.get(role):
            taken.update(listing.labels)
            for sheet in reader.read(listing.labels, progress, named=True, alone=listing.alone is not None):
                detects = role == "detections" or (sheet.scored and not has_detections)
                matches.append(Match(sheet, role == "labels", detects, named=True))
    if not (has_labels and has_detections):
        for sheet in reader.read([file for file in found.labels if file not in taken], progress, alone=lone_labels):
            match = Match(sheet, not (has_labels or sheet.only_detections), sheet.scored and not has_detections, False)
            if match.as_labels or match.as_detections:
                matches.append(match)
    return matches


def _spoken_of(layout: Layout, finder: ImageFinder, matches: list[Match]) -> tuple[Layout, ImageFinder]:
    """Keep, of the images around a lone label file, those that it names."""
    pictures = (picture for match in matches for picture in match.sheet.pictures.values())
    # An id such as 1 says too little to pick an image from an arbitrary folder.
    named = (picture for picture in pictures if picture.name or not isinstance(picture.id, int))
    kept = sorted({found[0] for picture in named if len(found := finder.find(picture)) == 1})
    masks = {new: layout.masks[old] for new, old in enumerate(kept) if old in layout.masks}
    return Layout([layout.images[at] for at in kept], masks), ImageFinder([finder.names[at] for at in kept])
