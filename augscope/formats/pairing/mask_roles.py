"""Tells which of a tree's pictures may be masks: by what the user has said, by their names, and by how they look."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from augscope.core.errors import DataError
from augscope.formats.images import JPEG_SUFFIXES, VIDEO_SUFFIXES, read_header, read_pixels
from augscope.formats.pairing.paths import folder_of, role_of, stem_of, without_last_mask_word, without_mask_words
from augscope.formats.storage.files import File, Location
from augscope.formats.storage.listing import source_of
from augscope.formats.storage.tree import FileTree

FolderAndStem = tuple[str, str]
"""A file's folder and stem."""

# ADE20K keeps the parts of its objects, and each object's own shape, beside the mask of classes.
_ADE_EXTRA = re.compile(r"(.+)_parts_\d+\.png|(.+)/instance_\d+_[^/]+\.png")
# A mask's pixels nearly all equal their neighbours, or have few values.
_FLAT, _FEW_VALUES = 0.9, 32
_NO_MASK, _COLOUR_MASK, _PLANE_OF_LABELS = range(3)


def extra_layers(pictures: Sequence[File]) -> set[File]:
    """Return the pictures that only add detail to another's mask, and are neither images nor masks."""
    candidates = [file for file in pictures if "_parts_" in file.name or "/instance_" in file.name]
    names = {file.name for file in pictures} if candidates else set()
    extras = set()
    for file in candidates:
        found = _ADE_EXTRA.fullmatch(file.name)
        if found and f"{found[1] or found[2]}_seg.png" in names:
            extras.add(file)
    return extras


def possible_masks(tree: FileTree, pictures: Sequence[File]) -> set[File]:
    """Return the pictures that are masks if an image is found for them. All others are images."""
    masks = _NameClues(pictures).possible_masks()
    if masks:
        masks -= _with_own_labels(masks, [file for branch in tree.found for file in branch.labels])
    for branch in tree.found:
        if branch.input.role == "image":
            masks.difference_update(branch.pictures)
        elif branch.input.role == "mask" or branch.input.image:
            masks.update(branch.pictures)
    singles = [
        file
        for branch in tree.found
        if len(tree.found) > 1 and branch.input.role == "auto" and not branch.input.is_bundle
        for file in branch.pictures
    ]
    if singles:
        masks |= _masks_of_namesakes(singles, [file for file in pictures if file not in masks])
    return masks.intersection(pictures)


def in_masks_folder(file: File) -> bool:
    """Tell whether a folder or a zip above a file is called just "masks"."""
    return not {"masks", "masks.zip"}.isdisjoint(file.name.lower().split("/")[:-1])


def is_lone_mask(file: File) -> bool:
    """Tell whether a picture is a mask even with no image beside it."""
    if file.suffix in JPEG_SUFFIXES:
        return False
    return in_masks_folder(file) or ("mask" in stem_of(file.name) and _has_one_channel(file))


def looks_like_mask(file: File) -> bool:
    """Decode a picture, and tell whether it is made of flat areas or of few values."""
    return _likeness(file.location) != _NO_MASK


class _NameClues:
    """What the names of some pictures say about one another."""

    def __init__(self, pictures: Sequence[File]) -> None:
        self._files = pictures
        # Folders that hold everything, such as face_masks/, tell no image from another.
        self._start = len(folder_of(os.path.commonprefix([file.name for file in pictures])))  # noqa: RUF071
        self._keys = [(folder_of(file.name), stem_of(file.name)) for file in pictures]
        self._photos: set[FolderAndStem] = set()
        self._lossless: set[FolderAndStem] = set()
        for key, file in zip(self._keys, pictures, strict=True):
            (self._photos if file.suffix in JPEG_SUFFIXES else self._lossless).add(key)
        self._stems_among_labels = {stem for folder, stem in self._keys if self._role(folder) == "labels"}
        self._image_meant: dict[FolderAndStem, FolderAndStem] = {}
        for key in self._keys:
            self._note_mask_word(key)
        self._having_masks = set(self._image_meant.values())

    def _role(self, folder: str) -> str | None:
        return role_of(folder[self._start :])

    def _is_present(self, key: FolderAndStem | None) -> bool:
        return key in self._photos or key in self._lossless

    def _note_mask_word(self, key: FolderAndStem) -> None:
        folder, stem = key
        shorter = without_last_mask_word(stem)
        if shorter != stem and self._is_present((folder, shorter)):
            self._image_meant[key] = folder, shorter
        elif (core := without_mask_words(stem)) != stem:
            self._image_meant[key] = folder, core

    def possible_masks(self) -> set[File]:
        return {file for key, file in zip(self._keys, self._files, strict=True) if self._may_be_mask(key, file)}

    def _may_be_mask(self, key: FolderAndStem, file: File) -> bool:
        suffix = file.suffix
        if suffix in VIDEO_SUFFIXES:
            return False
        if self._role(key[0]) == "labels" and not self._owns_marked_mask(key):
            return True
        # "mask" may be a word of an image's own name, if the image has a mask itself or lies among images.
        if key in self._image_meant and not self._has_mask(key, suffix) and not self._is_among_images(key, suffix):
            return True
        return suffix == ".png" and key in self._photos and _has_one_channel(file)

    def _owns_marked_mask(self, key: FolderAndStem) -> bool:
        """Whether a name with a mask word leads to this picture, whose own name leads to no further one."""
        return key in self._having_masks and not self._is_present(self._image_meant.get(key))

    def _has_mask(self, key: FolderAndStem, suffix: str) -> bool:
        if self._owns_marked_mask(key):
            return True
        if self._role(key[0]) != "labels" and key[1] in self._stems_among_labels:
            return True
        return suffix in JPEG_SUFFIXES and key in self._lossless

    def _is_among_images(self, key: FolderAndStem, suffix: str) -> bool:
        if role_of(key[0]) != "images":
            return False
        if suffix in JPEG_SUFFIXES:
            return True
        masks_lie_elsewhere = self._role(key[0]) == "images" and bool(self._stems_among_labels)
        return masks_lie_elsewhere and not self._is_present(self._image_meant.get(key))


def _with_own_labels(files: Collection[File], labels: Collection[File]) -> set[File]:
    """Return the files that are labelled where YOLO looks, and the JPEGs that have a label file beside them.

    So images/mask/ is a class of photographs. A lossless mask may well lie beside the labels that were made from it.
    """
    places = {(folder_of(file.name), stem_of(file.name)) for file in labels}

    def is_labelled(file: File) -> bool:
        folder, stem = folder_of(file.name), stem_of(file.name)
        above, images, below = f"/{folder}/".rpartition("/images/")
        if images and below and (f"{above}/labels/{below}".strip("/"), stem) in places:
            return True
        return file.suffix in JPEG_SUFFIXES and (folder, stem) in places

    return set(filter(is_labelled, files)) if places else set()


def _has_one_channel(file: File) -> bool:
    try:
        return read_header(file).stored_channels == 1
    except DataError:  # It is then an image, and reading it reports the fault.
        return False


def _masks_of_namesakes(singles: Sequence[File], images: Sequence[File]) -> set[File]:
    """Return the single files that look more like a mask than an image of their name does."""
    namesakes = defaultdict(list)
    for file in images:
        namesakes[stem_of(file.name)].append(file)
    masks = set()
    for file in singles:
        others = [other for other in namesakes[stem_of(file.name)] if other != file]
        own = _likeness(file.location) if others else _NO_MASK
        if own != _NO_MASK and any(_likeness(other.location) < own for other in others):
            masks.add(file)
    return masks


@lru_cache(4096)  # Only uploads are looked at, and their contents never change.
def _likeness(location: Location) -> int:
    file = File(source_of(location[0]), location[1])
    if file.suffix in JPEG_SUFFIXES | VIDEO_SUFFIXES:
        return _NO_MASK
    try:
        pixels = read_pixels(file, labels=True)
    except DataError:
        return _NO_MASK
    rows = pixels.reshape(-1, *pixels.shape[-2:])
    rows = rows[:: 1 + len(rows) // 256]
    is_flat = rows.shape[1] > 1 and (rows[:, 1:] == rows[:, :-1]).all(-1).mean() >= _FLAT
    if not is_flat and len(np.unique(rows)) > _FEW_VALUES:
        return _NO_MASK
    return _PLANE_OF_LABELS if rows.shape[-1] == 1 else _COLOUR_MASK
