"""The loader: from a tree of files to the index of a dataset, in the order in which each thing can be known."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import UNREADABLE, Finding
from augscope.core.progress import Progress
from augscope.formats.assembly import Assembler
from augscope.formats.index import Index, IndexedTree
from augscope.formats.kinds import AMBIGUOUS_IMAGE, OPEN_TABLE
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.leftovers import report_unused, unused_files, unused_for_named
from augscope.formats.pairing import precedence
from augscope.formats.pairing.class_folders import class_folder_match
from augscope.formats.pairing.finder import ImageFinder
from augscope.formats.pairing.hints import ImageHints
from augscope.formats.pairing.layout import ImageLayout, arrange
from augscope.formats.pairing.matching import SheetMatch, SheetMatcher
from augscope.formats.pairing.panoptic import find_id_maps
from augscope.formats.pairing.parts import join_channels
from augscope.formats.pairing.paths import folded, folder_of, plain_parts, split_named, stem_of
from augscope.formats.pairing.sheet_roles import read_sheets
from augscope.formats.pairing.splits import SplitFinder, splits_of_folders
from augscope.formats.pairing.tables import TableOptions, TableQuestion, TableSettler
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import FileTree
from augscope.formats.summary import summarise


@dataclass
class _Pairing:
    """A tree's images, and its sheets matched with them. `paths` are the images' in the tree, and then canvases."""

    descriptions: Descriptions
    layout: ImageLayout
    finder: ImageFinder
    paths: list[str]
    matches: list[SheetMatch]
    tables: TableSettler
    passed_over: dict[File, str]
    findings: list[Finding]


def index_tree(tree: FileTree, options: TableOptions, progress: Progress) -> tuple[IndexedTree, list[TableQuestion]]:
    """Read and pair a tree's files, or raise `AmbiguousTable`. The index may have no sample.

    Label files that later ones replace are taken out of the tree, so that nothing is reported of them.
    """
    paired = _pair(tree, options, progress)
    if len(tree.found) > 1:
        if outdated := precedence.outdated_files(tree, paired.matches, paired.findings, paired.paths):
            for branch in tree.found:
                branch.replace({file: outdated[file.name] for file in branch.labels if file.name in outdated})
            paired = _pair(tree, options, progress)
        paired.findings += precedence.prefer_later(tree, paired.matches)
        precedence.number_models(tree, paired.matches)
    if by_folder := _class_folders(tree, paired):
        paired.matches.append(by_folder)

    assembler = Assembler(paired.layout, paired.paths, paired.matches, paired.descriptions)
    for match in assembler.used:
        if match in paired.tables.ambiguous:
            raise paired.tables.ambiguous[match]
        paired.findings += paired.tables.notices.get(match, [])
    index = assembler.build()
    findings = [*paired.findings, *assembler.findings]

    splits = _find_splits(tree, paired, index)
    lists = {file.name for file in splits.lists}
    findings = [each for each in findings if each.kind != UNREADABLE.key or each.file not in lists]
    index.unread = _with_unread_labels(tree, index, findings)
    # A dataset that a recipe made without splits names its one folder for both, and a lone file is only part of one.
    findings += [each for each in splits.findings if each.fault or not (tree.is_augmented or tree.alone)]

    unused = unused_files(tree, paired.descriptions, paired.passed_over, splits)
    findings += report_unused(tree, unused)
    findings += unused_for_named(tree, paired.matches, {*splits.lists, *paired.descriptions.files, *unused})
    index.names = tree.sample_names(paired.paths, paired.layout.images)
    summary = summarise(index, assembler, list(unused))
    findings = [*tree.findings, *_renamed(findings, paired.paths, index.names)]
    return IndexedTree(index, summary, findings), paired.tables.questions


def _pair(tree: FileTree, options: TableOptions, progress: Progress) -> _Pairing:
    findings: list[Finding] = []
    described = dict.fromkeys(file for branch in tree.branches for file in branch.descriptions)
    descriptions = Descriptions(list(described), [file for each in tree.found for file in each.pictures], findings)

    progress(0, 0, "Pairing images and masks")
    layout = _lay_out(tree, descriptions)
    finder = _finder_of(layout)
    sheets = read_sheets(tree, list(map(layout.first_file, layout.images)), finder, descriptions, progress)
    matches = sheets.matches
    of_descriptions = set(findings)  # labels.txt is read in both ways, and fails alike.
    findings += [each for each in sheets.findings if each not in of_descriptions]
    # The labels may show that some pictures hold their segments, or that slices are labelled one by one.
    pictures = [file for branch in tree.branches for file in branch.pictures]
    id_maps = find_id_maps([match.sheet for match in matches], pictures, findings)
    if id_maps or (layout.slices and matches):
        layout = _lay_out(tree, descriptions, id_maps, _stems_named(matches) if layout.slices else set())
        finder = _finder_of(layout)

    progress(0, 0, "Pairing images and labels")
    if tree.is_lone_label_file:
        layout.images = _spoken_of(layout.images, finder, matches)
        finder = _finder_of(layout)
    else:
        findings += layout.findings
    canvases = tree.is_lone_label_file or not layout.images
    matcher = SheetMatcher(
        finder, ImageHints(tree, layout.images), canvases=canvases, loose=not tree.is_lone_label_file
    )
    matcher.match_all(matches)
    tables = TableSettler(tree, list(map(layout.first_file, layout.images)), matches, options)
    findings += [*matcher.findings, *tables.findings]
    paths = [*map(layout.path_of, layout.images), *matcher.names[len(layout.images) :]]
    return _Pairing(descriptions, layout, finder, paths, matches, tables, sheets.passed_over, findings)


def _lay_out(
    tree: FileTree, descriptions: Descriptions, without: Set[File] = frozenset(), labelled: Set[str] = frozenset()
) -> ImageLayout:
    layout = arrange(tree, without, labelled)
    join_channels(layout, lambda folder: descriptions.near(folder, of_masks=True).channels)
    return layout


def _finder_of(layout: ImageLayout) -> ImageFinder:
    return ImageFinder([file.name for file in layout.images])


def _stems_named(matches: Iterable[SheetMatch]) -> set[str]:
    names = {picture.name for match in matches for picture in match.sheet.pictures.values() if picture.name}
    return {stem for name in names for stem in (stem_of(name), folded(name))}


def _spoken_of(images: Sequence[File], finder: ImageFinder, matches: Iterable[SheetMatch]) -> list[File]:
    """Keep, of the images around a lone label file, those that it names."""
    kept = set()
    for match in matches:
        for picture in match.sheet.pictures.values():
            # An id such as 1 says too little to pick an image from an arbitrary folder.
            found = finder.find(picture) if picture.name or not isinstance(picture.id, int) else []
            if len(found) == 1:
                kept.add(found[0])
    return [images[at] for at in sorted(kept)]


def _class_folders(tree: FileTree, paired: _Pairing) -> SheetMatch | None:
    """Folders name classes only in a dataset that has no other labels for the images in them."""
    labelling = [match for match in paired.matches if match.is_truth and match.samples]
    if paired.layout.masks or tree.exclusive("labels") or any(not each.sheet.only_image_labels for each in labelling):
        return None
    for finding in paired.findings:  # Labels that could not be used still show that the folders are no classes.
        if finding.kind in (OPEN_TABLE.key, AMBIGUOUS_IMAGE.key) or (finding.kind == UNREADABLE.key and finding.sample):
            return None
    declared = (
        path for names in paired.descriptions.files.values() for paths in names.splits.values() for path in paths
    )
    splits = {part for path in declared for part in plain_parts(path)}
    by_folder = class_folder_match(tree, paired.layout.images, paired.paths, splits)
    if by_folder is None or any(at in by_folder.samples for each in labelling for at in each.samples.values()):
        return None
    return by_folder


def _find_splits(tree: FileTree, paired: _Pairing, index: Index) -> SplitFinder:
    sheet_files = {picture.origin for match in paired.matches for picture in match.sheet.pictures.values()}
    texts = [file for branch in tree.found for file in branch.labels if file.suffix == ".txt"]
    texts = [file for file in texts if file.name not in sheet_files or file in paired.passed_over]
    labelling = [match for match in paired.matches if match.as_labels and match.sheet.is_certain]
    splits = SplitFinder(paired.paths, paired.finder)
    index.splits = splits.find({} if tree.alone else paired.descriptions.files, texts, labelling)
    index.split_lists = sorted(file.name for file in (*splits.lists, *splits.partly_used))
    return splits


def _with_unread_labels(tree: FileTree, index: Index, findings: Iterable[Finding]) -> NDArray[np.bool_]:
    """Tell which samples lack labels that an unreadable file may hold: their own, or one for their split."""
    unread = np.zeros(len(index.names), np.bool_)
    failures = [each for each in findings if each.kind in (UNREADABLE.key, OPEN_TABLE.key)]
    if not failures:
        return unread
    label_files = {file.name for branch in tree.branches if branch.input.role != "detections" for file in branch.labels}
    positions = {name: at for at, name in enumerate(index.names)}
    for finding in failures:
        if finding.file is None or finding.file not in label_files:
            continue
        if finding.sample is not None:
            unread[positions.get(finding.sample, [])] = True
            continue
        folder = folder_of(finding.file)
        split = split_named(stem_of(finding.file), loosely=True) or splits_of_folders([folder])[folder]
        unread |= np.array([split is None or own in (split, None) for own in index.splits], np.bool_)
    if not len(index.boxes.table.sample):
        unread[list(index.image_labels)] = False
    return unread & (index.label_files < 0)


def _renamed(findings: list[Finding], paths: Sequence[str], names: Sequence[str]) -> list[Finding]:
    """Let findings speak of samples by their names, and not by their images' paths in the tree."""
    called = {path: name for path, name in zip(paths, names, strict=True) if path != name}
    return [replace(each, sample=called[each.sample]) if each.sample in called else each for each in findings]
