"""Tells masks from images among a set's pictures, and pairs them."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

from augscope.errors import DataError
from augscope.formats.findings import Finding, counted, some
from augscope.formats.images import JPEG_SUFFIXES, VIDEO_SUFFIXES, read_header
from augscope.formats.pairing.finder import Lookup, best
from augscope.formats.pairing.paths import (
    closeness,
    folder_of,
    in_other_splits,
    place_of,
    role_of,
    stem_of,
    without_image_words,
    without_mask_words,
)
from augscope.formats.storage.files import File

_LAST_WORD = re.compile(r"[-_][^-_]+$")
# Of several masks of one image, the one with class numbers is taken.
_SECOND_CHOICE = re.compile("object|instance|colou?r|visual|viz|overlay", re.IGNORECASE)


@dataclass
class Layout:
    """A set's images in order, and the mask files of each that has some."""

    images: list[File]
    masks: dict[int, tuple[File, ...]] = field(default_factory=dict)


def arrange(pictures: list[File], named_masks: list[File] | None, findings: list[Finding]) -> Layout:
    """Sort pictures into images and masks. Masks that the user named replace those found."""
    if named_masks is not None:
        taken = set(named_masks)
        pictures = [file for file in pictures if file not in taken] or pictures
    images, candidates = _split(pictures)
    pairs, unpaired = _pair(images, candidates, named=False)
    # A name alone proves little: with_mask/ may be a class of photographs.
    proven = {folder_of(file.name) for files in pairs.values() for file in files}
    orphans = [
        file
        for file in unpaired
        if (folder_of(file.name) in proven and file.suffix not in JPEG_SUFFIXES) or (images and _in_masks_folder(file))
    ]
    images = sorted({*images, *unpaired} - set(orphans), key=lambda file: file.name) if unpaired else images
    if named_masks is not None:
        pairs, orphans = _pair(images, named_masks, named=True) if images else _as_own_images(named_masks)
        images = images or named_masks
    elif not pairs and all(map(_looks_like_lone_mask, images)):
        pairs, orphans = _as_own_images(images)

    for file in orphans:
        cause = "Its image was moved, renamed or deleted."
        findings.append(Finding(None, "mask_without_image", f"The mask {file.name} has no image.", cause))
    masks = {at: pairs[image] for at, image in enumerate(images) if image in pairs}
    used = {file for files in masks.values() for file in files}
    spare = sorted({file.name for file in named_masks or candidates if file not in used} - _names(images, orphans))
    if spare:
        message = f"{counted(len(spare), 'further mask')} of the same images went unused: {some(spare)}."
        findings.append(Finding(None, "unused_file", message, "Choose among them with --masks.", fault=False))
    return Layout(images, masks)


def _names(*groups: list[File]) -> set[str]:
    return {file.name for group in groups for file in group}


def _as_own_images(masks: list[File]) -> tuple[dict[File, tuple[File, ...]], list[File]]:
    return {file: (file,) for file in masks}, []


def _in_masks_folder(file: File) -> bool:
    return "masks" in file.name.lower().split("/")[:-1]


def _looks_like_lone_mask(file: File) -> bool:
    marked = "mask" in stem_of(file.name)
    return file.suffix not in JPEG_SUFFIXES and (_in_masks_folder(file) or (marked and _has_one_channel(file)))


def _split(pictures: list[File]) -> tuple[list[File], list[File]]:
    """Return the pictures that are surely images, and those that may be masks."""
    # Folders that hold everything, such as face_masks/, tell no picture from another.
    start = len(os.path.commonprefix([file.name for file in pictures]).rpartition("/")[0])  # noqa: RUF071
    keys = [(folder_of(file.name), stem_of(file.name)) for file in pictures]
    photos = {key for key, file in zip(keys, pictures, strict=True) if file.suffix in JPEG_SUFFIXES}
    marked = {(folder, stem): (folder, core) for folder, stem in keys if (core := without_mask_words(stem)) != stem}
    masked = set(marked.values())
    images: list[File] = []
    candidates: list[File] = []
    for key, file in zip(keys, pictures, strict=True):
        role, suffix = role_of(key[0][start:]), file.suffix
        maybe = (key in marked and not (suffix in JPEG_SUFFIXES and role_of(key[0]) == "images")) or (
            role == "labels" and key not in masked
        )
        maybe = maybe or (suffix == ".png" and key in photos and _has_one_channel(file))
        (candidates if maybe and suffix not in VIDEO_SUFFIXES else images).append(file)
    return images, candidates


def _has_one_channel(file: File) -> bool:
    try:
        return read_header(file).stored_channels == 1
    except DataError:
        return False


def _pair(images: list[File], masks: list[File], *, named: bool) -> tuple[dict[File, tuple[File, ...]], list[File]]:
    """Return each image's masks, and the masks that found no image."""
    if not masks or not images:
        return {}, masks
    if named and len(images) == len(masks) == 1:
        return {images[0]: (masks[0],)}, []
    names = [file.name for file in images]
    exact = Lookup(names, stem_of)
    bare = Lookup(names, lambda name: without_image_words(stem_of(name)))
    shorter = Lookup(names, lambda name: _LAST_WORD.sub("", stem_of(name)))  # brain_t1 and brain_t2 share brain_seg.
    offers: dict[int, list[tuple[tuple[object, ...], File]]] = defaultdict(list)
    unpaired = []
    for mask in masks:
        folder, stem = folder_of(mask.name), stem_of(mask.name)
        core = without_mask_words(stem)
        tries = [(exact, stem), (exact, core), (exact, stem_of(core)), (bare, core)]
        if mask.suffix not in JPEG_SUFFIXES:
            tries += [(exact, stem.removesuffix("_l")), (shorter, core)]  # CamVid's masks end in _L.
        for step, (lookup, key) in enumerate(tries):
            found = [at for at in lookup.get(key, folder) if not in_other_splits(folder, folder_of(names[at]))]
            found = best(found, lambda at: closeness(folder, folder_of(names[at])))  # noqa: B023
            if found and len({folder_of(names[at]) for at in found}) == 1:
                near = closeness(folder, folder_of(names[found[0]]))[0]
                rank = (not near, step, bool(_SECOND_CHOICE.search(mask.name)), mask.suffix in JPEG_SUFFIXES, mask.name)
                for at in found:
                    offers[at].append((rank, mask))
                break
        else:
            unpaired.append(mask)
    pairs: dict[File, tuple[File, ...]] = {images[at]: (min(each)[1],) for at, each in offers.items()}
    return pairs, _pair_by_place(images, unpaired, pairs, named)


def _pair_by_place(
    images: list[File], masks: list[File], pairs: dict[File, tuple[File, ...]], named: bool
) -> list[File]:
    """Give an image that is alone in its place the masks there, whatever their names. Return the other masks."""
    if not masks:
        return []
    places: dict[tuple[str, ...], tuple[list[File], list[File]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((images, masks)):
        for file in files:
            places[() if named and len(images) == 1 else place_of(folder_of(file.name))][side].append(file)
    left = []
    for here, offered in places.values():
        # Several masks in a folder of their own are one object each, as in the 2018 Data Science Bowl.
        fitting = len(offered) == 1 or all(named or _in_masks_folder(file) for file in offered)
        lossless = all(file.suffix not in JPEG_SUFFIXES or _in_masks_folder(file) for file in offered)
        if len(here) == 1 and here[0] not in pairs and offered and fitting and lossless:
            pairs[here[0]] = tuple(offered)
        else:
            left += offered
    return left
