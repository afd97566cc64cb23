"""Sorts a tree's pictures into images and the masks of each."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from augscope.core.findings import Finding, counted, some
from augscope.formats.images import JPEG_SUFFIXES, series
from augscope.formats.kinds import MASK_WITHOUT_IMAGE, UNUSED_FILE
from augscope.formats.pairing.mask_pairs import MaskPairer, MaskPairs
from augscope.formats.pairing.mask_roles import extra_layers, in_masks_folder, is_lone_mask, possible_masks
from augscope.formats.pairing.paths import folder_of, is_only_mask_words, stem_of, without_mask_words
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import DataInput, FileTree

_SERIES_SUFFIX = ".dcm"


@dataclass
class ImageLayout:
    """A dataset's images in order, and the other files of those that have some.

    Attributes
    ----------
    images : list of File
        A series of slices that has a folder to itself stands here under that folder's name, for which there is no file.
    masks, channels, slices : dict
        By image: its masks, and its own files where it has one for each channel or for each slice.
    """

    images: list[File]
    masks: dict[File, tuple[File, ...]] = field(default_factory=dict)
    channels: dict[File, tuple[File, ...]] = field(default_factory=dict)
    slices: dict[File, tuple[File, ...]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def first_file(self, image: File) -> File:
        """Return a file of an image that can be opened."""
        return self.slices[image][0] if image in self.slices else image

    def path_of(self, image: File) -> str:
        """Return the path in the tree that an image goes by."""
        is_folder = image in self.slices and image != self.slices[image][0]
        return image.name.removesuffix(_SERIES_SUFFIX) if is_folder else image.name


def arrange(tree: FileTree, without: Set[File] = frozenset(), labelled: Set[str] = frozenset()) -> ImageLayout:
    """Sort the tree's pictures, but for those that are known to be neither images nor masks.

    `labelled` has the stems of images that label files are known to name.
    """
    layout = ImageLayout([])
    named_labels = {branch.alone for branch in tree.branches if branch.input.exclusive and branch.input.role != "mask"}
    pictures = [file for branch in tree.found for file in branch.pictures]
    if extras := extra_layers(pictures):
        layout.findings.append(_unused_layers(extras))
    left_out = {*without, *named_labels, *extras}
    pictures = [file for file in pictures if file not in left_out]
    pictures = _by_name(_join_series(tree, pictures, labelled, layout))
    named = {file: branch.input for branch in tree.exclusive("mask") for file in branch.pictures}
    if tree.alone in pictures and not named:
        layout.images = pictures
        return layout

    pictures = [file for file in pictures if file not in named] or pictures
    masks = {file: tree.input_of(file.name) for file in _by_name(possible_masks(tree, pictures))}
    images = [file for file in pictures if file not in masks]
    pairs = _pair(tree, images, masks)
    orphans = _true_masks(pairs, masks, has_images=bool(images))
    photographs = set(pairs.unpaired).difference(orphans)
    if photographs:
        images = _by_name([*images, *photographs])
    if named:
        masks = named
        pairs = _pair(tree, images, named) if images else _as_own_images(named)
        orphans = pairs.unpaired
        images = images or list(named)
    elif not pairs.masks and all(map(is_lone_mask, images)):
        pairs = _as_own_images(images)

    layout.images = images
    layout.masks = pairs.masks
    for file in orphans:
        layout.findings.append(MASK_WITHOUT_IMAGE(f"The mask {file.name} has no image.", file=file.name))
    layout.findings += _displaced(pairs.displaced, masks)
    accounted_for = {*orphans, *photographs, *pairs.displaced}
    layout.findings += _spare([file for file in masks if file not in accounted_for], pairs)
    return layout


def _by_name(files: Iterable[File]) -> list[File]:
    return sorted(files, key=lambda file: file.name)


def _join_series(tree: FileTree, pictures: list[File], labelled: Set[str], layout: ImageLayout) -> list[File]:
    """Put one picture in the place of each series of slices, named after its folder if nothing else is there.

    Slices that have masks or labels of their own stay flat images.
    """
    found, no_images = series.find_series(pictures, layout.findings)
    pictures = [file for file in pictures if file not in no_images]
    if not found:
        return pictures
    slices = {file for files in found.values() for file in files}
    others = (file for branch in tree.branches for file in (*branch.pictures, *branch.labels) if file not in slices)
    stems = {without_mask_words(stem_of(file.name)) for file in others} | labelled
    found = {first: files for first, files in found.items() if stems.isdisjoint(stem_of(each.name) for each in files)}
    slices = {file for files in found.values() for file in files}
    pictures = [file for file in pictures if file not in slices]
    neighbours = Counter(folder_of(file.name) for file in (*pictures, *found))
    for first, files in found.items():
        folder = folder_of(first.name)
        is_named_by_folder = "/" in first.inner_name and neighbours[folder] == 1
        image = File(first.source, folder + _SERIES_SUFFIX) if is_named_by_folder else first
        layout.slices[image] = files
        pictures.append(image)
    return pictures


def _pair(tree: FileTree, images: Sequence[File], masks: Mapping[File, DataInput]) -> MaskPairs:
    if not masks or not images:
        return MaskPairs({}, list(masks), {})
    return MaskPairer(tree, images, masks).pair()


def _as_own_images(masks: Iterable[File]) -> MaskPairs:
    return MaskPairs({file: (file,) for file in masks}, [], {})


def _true_masks(pairs: MaskPairs, masks: Mapping[File, DataInput], *, has_images: bool) -> list[File]:
    """Return those of the unpaired that are surely masks. A name alone proves little: with_mask/ may be a class."""
    proven = {folder_of(file.name) for files in pairs.masks.values() for file in files}

    def is_mask(file: File) -> bool:
        given = masks[file]
        if given.role == "mask" or (folder_of(file.name) in proven and file.suffix not in JPEG_SUFFIXES):
            return True
        is_called_mask = not given.is_bundle and is_only_mask_words(stem_of(file.name))
        return has_images and (in_masks_folder(file) or is_called_mask)

    return list(filter(is_mask, pairs.unpaired))


def _unused_layers(files: Iterable[File]) -> Finding:
    names = sorted(file.name for file in files)
    message = f"{counted(len(names), 'picture')} of objects or of their parts went unused: {some(names)}."
    return UNUSED_FILE(message, cause="An image has one mask, which is that of its classes.", file=names[0])


def _displaced(displaced: Mapping[File, File], masks: Mapping[File, DataInput]) -> Iterator[Finding]:
    by_input = defaultdict(list)
    for file in displaced:
        by_input[masks[file]].append(file)
    for files in by_input.values():
        names = some([file.name for file in files])
        message = f"{names} is not used: its image has the mask {displaced[files[0]].name}."
        yield UNUSED_FILE(message, cause="An image has one mask.", file=files[0].name)


def _spare(masks: Iterable[File], pairs: MaskPairs) -> Iterator[Finding]:
    used = {file for files in pairs.masks.values() for file in files}
    spare = sorted({file.name for file in masks if file not in used})
    if spare:
        taken = min((file.name for file in used), default="")
        message = f"{counted(len(spare), 'further mask')} of the same images went unused: {some(spare)}."
        cause = f"An image has one mask, and those like {taken} were taken. Choose among them with --masks."
        yield UNUSED_FILE(message, cause=cause, file=spare[0])
