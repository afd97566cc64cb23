"""Opens a dataset: lists its files, reads its labels, and pairs the two."""

from __future__ import annotations

import os
from collections.abc import Sequence

from augscope.core.errors import DataError
from augscope.core.findings import Finding, counted, some
from augscope.core.progress import Progress, silent
from augscope.formats.assembly import Assembler
from augscope.formats.caching import Indexed, cached
from augscope.formats.dataset import FileDataset
from augscope.formats.images import read_header
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.labels.label_sheet import BOX_FORMATS, BoxFormat
from augscope.formats.labels.reader import SheetReader
from augscope.formats.leftovers import report_unused
from augscope.formats.masking import IgnoreLabel
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.layout import Layout, arrange
from augscope.formats.pairing.matching import Match, Matcher
from augscope.formats.pairing.panoptic import find_id_maps
from augscope.formats.pairing.parts import join_channels
from augscope.formats.pairing.paths import folder_of
from augscope.formats.pairing.splits import SplitFinder
from augscope.formats.storage.files import File, Folder
from augscope.formats.storage.listing import Listing, StrPath, list_named, list_set
from augscope.formats.summary import summarise

Paths = StrPath | Sequence[StrPath] | None
Named = dict[str, list[Listing]]


def load_dataset(
    path: StrPath,
    *,
    labels: Paths = None,
    masks: Paths = None,
    detections: Paths = None,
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
    labels, masks, detections : path or list of paths, optional
        A file, folder or zip to use instead of what is found in `path`. What several say of one image adds up, and
        ``detections.sources`` tells which of them each detection came from.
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
    named: Named = {}
    for role, paths in given.items():
        for each in dict.fromkeys([paths] if isinstance(paths, str | os.PathLike) else paths or ()):
            listing = list_named(each, found, findings, progress)
            if not (listing.pictures if role == "masks" else listing.labels):
                raise DataError(f"{each} holds no {role}.")
            named.setdefault(role, []).append(listing)
    for listing in (found, *named.get("masks", ())):
        if listing.alone and listing.alone in listing.pictures:
            read_header(listing.alone)
    options = box_format, normalized, {role: len(each) for role, each in named.items()}, found.has_recipe, findings[:]
    indexed = cached(
        _listings(found, named),
        options,
        lambda: _index(found, findings, Guide(), named, box_format, normalized, progress),
        progress,
    )
    return _as_dataset(found, named, indexed, ignore_label)


class Guide:
    """The choices that a caller who knows more about the files, such as the order of their arrival, may make itself."""

    def arrange(self, pictures: list[File], labels: list[File], findings: list[Finding]) -> Layout:
        """Sort images into images and masks."""
        return arrange(pictures, None, findings, labels=labels)

    def read(self, reader: SheetReader, files: list[File], progress: Progress) -> list[Match]:
        """Read label files, and say what each may be used for."""
        return [Match(sheet, not sheet.only_detections, sheet.scored, False) for sheet in reader.read(files, progress)]

    def matched(self, matches: list[Match], layout: Layout, names: list[str], findings: list[Finding]) -> list[str]:
        """Amend which samples the matches speak of, and return the samples' names."""
        return names

    def assembled(self, assembler: Assembler) -> None:
        """Learn which files were used, and how they were read."""

    def unused(self, reasons: dict[File, str]) -> list[Finding]:
        """Report the files that nothing was made of, each with the reason if one is known."""
        return list(report_unused(reasons))


def load_listing(found: Listing, findings: list[Finding], guide: Guide, *, progress: Progress = silent) -> FileDataset:
    """Open files that have been listed. Nothing of them is cached on disk."""
    return _as_dataset(found, {}, _index(found, findings, guide, {}, None, None, progress), "auto")


def _listings(found: Listing, named: Named) -> list[Listing]:
    return [found, *(listing for each in named.values() for listing in each)]


def _is_lone_label_file(found: Listing) -> bool:
    return found.alone is not None and found.alone not in found.pictures


def _as_dataset(found: Listing, named: Named, indexed: Indexed, ignore_label: IgnoreLabel) -> FileDataset:
    dataset = FileDataset(found.source.path, *indexed, ignore_label)
    dataset.is_whole_folder, dataset.is_augmented = found.alone is None, found.has_recipe
    searched = [
        each
        for each in _listings(found, named)
        if isinstance(each.source, Folder) and (not each.alone or (each is found and _is_lone_label_file(found)))
    ]
    dataset.folders = tuple(dict.fromkeys(each.source.path for each in searched))
    return dataset


def _index(
    found: Listing,
    findings: list[Finding],
    guide: Guide,
    named: Named,
    box_format: BoxFormat | None,
    normalized: bool | None,
    progress: Progress,
) -> Indexed:
    """Read and pair listed files. `named` has those that the user named as labels, masks or detections."""
    listings, lone_labels = _listings(found, named), _is_lone_label_file(found)
    name_files = dict.fromkeys(file for listing in listings for file in listing.class_names)
    descriptions = Descriptions(list(name_files), found.pictures, findings)

    def lay_out(without: set[File]) -> tuple[Layout, dict[File, tuple[File, ...]], list[Finding]]:
        arranging: list[Finding] = []
        layout = _arrange(found, named, guide, without, arranging)
        layout, channels = join_channels(layout, lambda at: descriptions.near(at, of_masks=True).channels, arranging)
        return layout, channels, [] if lone_labels else arranging

    progress(0, 0, "Pairing images and masks")
    layout, channels, arranging = lay_out(set())
    finder = ImageFinder([file.name for file in layout.images])
    reader = SheetReader(finder, descriptions, findings)
    if lone_labels or named.keys() - {"masks"}:
        matches = _read_sheets(reader, found, named, lone_labels, findings, progress)
    else:
        matches = [each for each in guide.read(reader, found.labels, progress) if each.as_labels or each.as_detections]
    if id_maps := find_id_maps(
        [match.sheet for match in matches], [file for listing in listings for file in listing.pictures], findings
    ):
        layout, channels, arranging = lay_out(id_maps)
        finder = ImageFinder([file.name for file in layout.images])
    findings += arranging

    progress(0, 0, "Pairing images and labels")
    if lone_labels:
        layout, finder = _spoken_of(layout, finder, matches)
    matcher = Matcher(finder, findings, canvases=lone_labels or not layout.images, loose=not lone_labels)
    matcher.match_all(matches)
    paths = list(matcher.names)
    passed_over = {file: why for file, why in reader.passed_over.items() if file not in descriptions.files}
    if not paths:
        raise _nothing_in(found, [*findings, *report_unused(passed_over)])
    assembler = Assembler(layout, guide.matched(matches, layout, matcher.names, findings), matches, findings)
    index = assembler.build(descriptions, box_format, normalized)
    guide.assembled(assembler)

    splitting: list[Finding] = []
    splits = SplitFinder([*paths, *index.names[len(paths) :]], finder, splitting)
    texts = [file for file in found.labels if file.suffix == ".txt" and (file in passed_over or "labels" in named)]
    labelling = [match for match in matches if match.as_labels and match.sheet.is_certain]
    index.splits = splits.find(descriptions.files if not found.alone else {}, texts, labelling)
    # A dataset that a recipe made without splits names its one folder for both, and a lone file is only part of one.
    findings += [each for each in splitting if each.fault or not (found.has_recipe or found.alone)]
    index.channel_files = (
        {at: channels[file] for at, file in enumerate(layout.images) if file in channels} if channels else {}
    )
    if any(names.channels for names in descriptions.files.values()):
        index.bands = {
            each: descriptions.near(each).channels for each in {folder_of(file.name) for file in layout.images}
        }

    unused = {file: "" for listing in listings if not listing.alone for file in (*listing.others, *listing.class_names)}
    described = {*descriptions.files, *descriptions.unreadable, *(file for each in listings for file in each.labels)}
    unused = {file: "" for file in unused if file not in described} | passed_over
    unused = {file: splits.partly_used.get(file, why) for file, why in unused.items() if file not in splits.lists}
    findings += guide.unused(unused)
    if not found.alone and "labels" in named:
        taken = {*splits.lists, *descriptions.files, *unused, *(file for each in listings[1:] for file in each.labels)}
        kept = {match.sheet.origin for match in matches}
        replaced = {
            file: ""
            for file in found.labels
            if file not in taken and not {file.name, folder_of(file.name) + "/"} & kept
        }
        findings += report_unused(replaced, "Other labels were named instead.")
    return Indexed(index, summarise(index, assembler.sources, assembler.readings, list(unused)), findings)


def _arrange(found: Listing, named: Named, guide: Guide, without: set[File], findings: list[Finding]) -> Layout:
    elsewhere = {listing.alone for role in named.keys() - {"masks"} for listing in named[role]} | without
    pictures = [file for file in found.pictures if file not in elsewhere]
    if "masks" in named:
        groups = {file: group for group, listing in enumerate(named["masks"]) for file in listing.pictures}
        return arrange(pictures, list(groups), findings, groups, found.labels)
    if found.alone and found.alone in found.pictures:
        return Layout(pictures)
    return guide.arrange(pictures, found.labels, findings)


def _nothing_in(found: Listing, findings: list[Finding]) -> DataError:
    why = " ".join(finding.message for finding in sorted(findings, key=lambda each: not each.fault)[:3])
    tried = [file.name for file in (*found.labels, *found.class_names, *found.others)]
    why = why or (f"Nothing came of {some(tried)}." if tried else "")
    called = found.alone.name if found.alone else found.source.path.name
    called += f", with {some(found.zips)} in it," if found.zips else ""
    return DataError(f"{called} holds no image and no labels that can be read. {why}".strip())


def _read_sheets(
    reader: SheetReader, found: Listing, named: Named, lone_labels: bool, findings: list[Finding], progress: Progress
) -> list[Match]:
    matches = []
    has_labels, has_detections = "labels" in named, "detections" in named
    taken = set()
    for role in ("labels", "detections"):
        for group, listing in enumerate(named.get(role, ())):
            taken.update(listing.labels)
            sheets = reader.read(listing.labels, progress, named=True, alone=listing.alone is not None)
            for sheet in sheets:
                # One file may hold both, and then gives the one that was asked for.
                is_other = listing.alone and len(sheets) > 1 and sheet.only_detections == (role == "labels")
                detects = (role == "detections" and not is_other) or (sheet.scored and not has_detections)
                if detects or not is_other:
                    matches.append(Match(sheet, role == "labels" and not is_other, detects, named=True, group=group))
    if not (has_labels and has_detections):
        for sheet in reader.read([file for file in found.labels if file not in taken], progress, alone=lone_labels):
            match = Match(sheet, not (has_labels or sheet.only_detections), sheet.scored and not has_detections, False)
            if match.as_labels or match.as_detections:
                matches.append(match)
            elif not has_labels:
                message = f"{sheet.origin} went unused, with its {counted(len(sheet.keys), 'detection')}."
                cause = "Other detections were named instead."
                findings.append(Finding(None, "unused_file", message, cause, False, file=sheet.origin))
    return matches


def _spoken_of(layout: Layout, finder: ImageFinder, matches: list[Match]) -> tuple[Layout, ImageFinder]:
    """Keep, of the images around a lone label file, those that it names."""
    pictures = (picture for match in matches for picture in match.sheet.pictures.values())
    # An id such as 1 says too little to pick an image from an arbitrary folder.
    named = (picture for picture in pictures if picture.name or not isinstance(picture.id, int))
    kept = sorted({found[0] for picture in named if len(found := finder.find(picture)) == 1})
    return layout.keep(kept), ImageFinder([finder.names[at] for at in kept])
