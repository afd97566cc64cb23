"""Tells masks from images among a dataset's images, and pairs them."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from augscope.core.errors import DataError
from augscope.core.findings import Finding, counted, some
from augscope.formats.images import JPEG_SUFFIXES, VIDEO_SUFFIXES, read_header
from augscope.formats.pairing.finder import Lookup, best
from augscope.formats.pairing.paths import (
    closeness,
    folded,
    folder_of,
    in_other_splits,
    place_of,
    role_of,
    shared_start,
    stem_of,
    without_image_words,
    without_last_mask_word,
    without_mask_words,
    words_of,
)
from augscope.formats.storage.files import File

_LAST_WORD = re.compile(r"[-_][^-_]+$")
_WORD_BEFORE_NUMBER = re.compile(r"[-_][a-z]+(?=[-_]\d+$)")
# Of several masks of one image, the one with class numbers is taken.
_SECOND_CHOICE = re.compile(
    "object|instance|colou?r|visual|viz|overlay|rgb|(?<![a-z])(?:fov|roi)(?![a-z])", re.IGNORECASE
)
# Beside a folder that says this, one that says only "mask" marks where the image is valid, as in sets of retinas.
_TRUTH = re.compile("manual|truth|label|annot|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
# Folders that differ by these words hold other opinions of one mask, and not its classes.
_VERSIONS = re.compile(
    r"rater|reader|expert|observer|annotator|manual|pred|\b(?:old|new|backup|copy|v\d)\b", re.IGNORECASE
)
_VOLUMES, _MOST_MODALITIES = (".nii", ".nii.gz"), 8


@dataclass
class Layout:
    """A dataset's images in order, and the mask files of each that has some."""

    images: list[File]
    masks: dict[int, tuple[File, ...]] = field(default_factory=dict)

    def keep(self, indices: list[int]) -> Layout:
        """Return the layout of some of the images."""
        masks = {new: self.masks[old] for new, old in enumerate(indices) if old in self.masks}
        return Layout([self.images[at] for at in indices], masks)


class _Offer(NamedTuple):
    """A mask that suits an image. `is_part` if its name has one word more, as ``7_hair`` for ``7``."""

    rank: tuple[object, ...]
    mask: File
    is_part: bool


def arrange(
    pictures: list[File],
    named_masks: list[File] | None,
    findings: list[Finding],
    groups: Mapping[File, int] | None = None,
    labels: Collection[File] = (),
) -> Layout:
    """Sort images into images and masks. One that has a file of its own among the `labels` is an image.

    Masks that the user named replace those found. Those of one image that are in different `groups` are joined.
    """
    if named_masks is not None:
        taken = set(named_masks)
        pictures = [file for file in pictures if file not in taken] or pictures
    images, candidates = _split(pictures)
    if labelled := _with_own_labels(candidates, labels):
        images = sorted([*images, *labelled], key=lambda file: file.name)
        candidates = [file for file in candidates if file not in labelled]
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
        pairs, orphans = (
            _pair(images, named_masks, named=True, groups=groups) if images else _as_own_images(named_masks)
        )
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
        taken_instead = min((file.name for file in used), default="")
        message = f"{counted(len(spare), 'further mask')} of the same images went unused: {some(spare)}."
        cause = f"An image has one mask, and those like {taken_instead} were taken. Choose among them with --masks."
        findings.append(Finding(None, "unused_file", message, cause, fault=False))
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
    """Return the images that are surely images, and those that may be masks."""
    # Folders that hold everything, such as face_masks/, tell no image from another.
    start = len(os.path.commonprefix([file.name for file in pictures]).rpartition("/")[0])  # noqa: RUF071
    keys = [(folder_of(file.name), stem_of(file.name)) for file in pictures]
    lossless = {key for key, file in zip(keys, pictures, strict=True) if file.suffix not in JPEG_SUFFIXES}
    photos = {key for key, file in zip(keys, pictures, strict=True) if file.suffix in JPEG_SUFFIXES}
    present = set(keys)
    in_labels = {stem for folder, stem in keys if role_of(folder[start:]) == "labels"}
    marked = {(folder, stem): (folder, core) for folder, stem in keys if (core := without_mask_words(stem)) != stem}
    marked |= {
        key: owner for key in keys if (owner := (key[0], without_last_mask_word(key[1]))) != key and owner in present
    }
    masked = set(marked.values())
    images: list[File] = []
    candidates: list[File] = []
    for key, file in zip(keys, pictures, strict=True):
        role, suffix = role_of(key[0][start:]), file.suffix
        # "mask" may be a word of an image's own name, if the image has a mask itself or lies among images.
        has_mask = (key in masked and marked.get(key) not in present) or (role != "labels" and key[1] in in_labels)
        has_mask = has_mask or (suffix in JPEG_SUFFIXES and key in lossless)
        among_images = role_of(key[0]) == "images" and (
            suffix in JPEG_SUFFIXES or (role == "images" and bool(in_labels) and marked.get(key) not in present)
        )
        maybe = (key in marked and not has_mask and not among_images) or (
            role == "labels" and (key not in masked or marked.get(key) in present)
        )
        maybe = maybe or (suffix == ".png" and key in photos and _has_one_channel(file))
        (candidates if maybe and suffix not in VIDEO_SUFFIXES else images).append(file)
    return images, candidates


def _with_own_labels(files: list[File], labels: Collection[File]) -> set[File]:
    """Return the files that are labelled where YOLO looks, and the JPEGs that have a label file beside them.

    So images/mask/ is a class of photographs. A lossless mask may well lie beside the labels that were made from it.
    """
    places = {(folder_of(file.name), stem_of(file.name)) for file in labels} if files else set()

    def is_labelled(file: File) -> bool:
        folder, stem = folder_of(file.name), stem_of(file.name)
        above, images, below = f"/{folder}/".rpartition("/images/")
        mirrored = images and below and (f"{above}/labels/{below}".strip("/"), stem) in places
        return bool(mirrored) or (file.suffix in JPEG_SUFFIXES and (folder, stem) in places)

    return set(filter(is_labelled, files)) if places else set()


def _has_one_channel(file: File) -> bool:
    try:
        return read_header(file).stored_channels == 1
    except DataError:
        return False


def _pair(
    images: list[File], masks: list[File], *, named: bool, groups: Mapping[File, int] | None = None
) -> tuple[dict[File, tuple[File, ...]], list[File]]:
    """Return each image's masks, and the masks that found no image."""
    if not masks or not images:
        return {}, masks
    if named and len(images) == len(masks) == 1:
        return {images[0]: (masks[0],)}, []
    names = [file.name for file in images]
    exact = Lookup(names, stem_of)
    bare = Lookup(names, lambda name: without_image_words(stem_of(name)))
    shorter = Lookup(names, lambda name: _LAST_WORD.sub("", stem_of(name)))  # brain_t1 and brain_t2 share brain_seg.
    offers: dict[int, list[_Offer]] = defaultdict(list)
    unpaired = []
    image_folders = {folded(part) for folder in set(map(folder_of, names)) for part in folder.split("/")}
    for mask in masks:
        folder, stem = folder_of(mask.name), stem_of(mask.name)
        core = without_mask_words(stem)
        tries = [
            (exact, stem),
            (exact, without_last_mask_word(stem)),
            (exact, core),
            (exact, stem_of(core)),
            (bare, core),
        ]
        if mask.suffix not in JPEG_SUFFIXES:
            tries += [(exact, stem.removesuffix("_l")), (shorter, core)]  # CamVid's masks end in _L.
        whole = len(tries)
        if mask.suffix not in JPEG_SUFFIXES and (named or role_of(folder) == "labels"):
            tries.append((exact, _LAST_WORD.sub("", core)))
            tries.append((exact, _WORD_BEFORE_NUMBER.sub("", core)))  # KITTI has um_road_000000 for um_000000.
        steps = list(enumerate(tries))
        above, _, own = folder.rpartition("/")
        if (named or role_of(above) == "labels") and role_of(own) is None and folded(own) not in image_folders:
            steps.insert(0, (len(tries), (exact, folded(own))))  # masks/7/ has a file for each part of image 7.
        for step, (lookup, key) in steps:
            found = [at for at in lookup.get(key, folder) if not in_other_splits(folder, folder_of(names[at]))]
            found = best(found, lambda at: closeness(folder, folder_of(names[at])))  # noqa: B023
            if found and len({folder_of(names[at]) for at in found}) == 1:
                there = folder_of(names[found[0]])
                kind = bool(_SECOND_CHOICE.search(mask.name)), step >= whole, not _TRUTH.search(folder)
                fit = not closeness(folder, there)[0], step, mask.suffix in JPEG_SUFFIXES
                for at in found:
                    offers[at].append(
                        _Offer((-shared_start(folder, there), *kind, *fit, mask.name), mask, step >= whole)
                    )
                break
        else:
            unpaired.append(mask)
    pairs: dict[File, tuple[File, ...]] = {}
    for offered in offers.values():
        offered.sort(key=lambda offer: offer.rank)
    beaten = set() if named else _beaten_folders(offers.values())
    for at, offered in offers.items():
        if beaten and _kind_of_folder(offered[0].mask) in beaten:
            continue
        grouped = defaultdict(list)
        for offer in offered:
            grouped[groups[offer.mask] if groups else 0].append(offer)
        pairs[images[at]] = tuple(mask for group in sorted(grouped) for mask in _together(grouped[group], named))
    return pairs, _pair_by_place(images, unpaired, pairs, named)


def _kind_of_folder(mask: File) -> tuple[str, ...]:
    return tuple(word for word in words_of(folder_of(mask.name)) if not {"train", "val", "test"} & {*place_of(word)})


def _beaten_folders(offers: Collection[list[_Offer]]) -> set[tuple[str, ...]]:
    """Return the folders that hold another kind of mask than the one that is taken, in whichever split.

    An image that has only a field of view, or only instances, must not get that where the others get their classes.
    """
    losses = Counter(
        _kind_of_folder(offer.mask)
        for first, *others in offers
        for offer in others
        if offer.rank[1:4:2] > first.rank[1:4:2] and folder_of(offer.mask.name) != folder_of(first.mask.name)
    )
    wins = Counter(_kind_of_folder(first.mask) for first, *_ in offers) if losses else losses
    return {kind for kind, count in losses.items() if 2 * count >= wins[kind]}


def _together(offers: list[_Offer], named: bool) -> list[File]:
    """Return the best of an image's masks, with those that are further parts of it."""
    best, *others = offers
    folder, stem = folder_of(best.mask.name), stem_of(best.mask.name)

    def is_class(folder: str) -> bool:
        above, _, own = folder.rpartition("/")
        is_word = any(word.isalpha() and word not in ("train", "val", "test") for word in place_of(own))
        return (
            is_word
            and (named or role_of(above) == "labels")
            and role_of(own.lower()) is None
            and not _VERSIONS.search(own)
        )

    def belongs(offer: _Offer) -> bool:
        there, other = folder_of(offer.mask.name), stem_of(offer.mask.name)
        if offer.rank[1] != best.rank[1] or offer.mask.suffix != best.mask.suffix:
            return False
        if there != folder:
            return folder_of(there) == folder_of(folder) and is_class(there) and is_class(folder)
        if offer.is_part or best.is_part:
            return offer.is_part and best.is_part and not _VERSIONS.search(" ".join(words_of(other)[-2:]))
        return without_last_mask_word(other) == without_last_mask_word(stem) != stem and _letters(other) == _letters(
            stem
        )

    return sorted([best.mask, *(offer.mask for offer in others if belongs(offer))], key=lambda file: file.name)


def _letters(stem: str) -> str:
    return "".join(filter(str.isalpha, stem))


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
        # Several masks in a folder of their own are an object or a class each.
        fitting = len(offered) == 1 or all(named or role_of(folder_of(file.name)) == "labels" for file in offered)
        lossless = all(file.suffix not in JPEG_SUFFIXES or _in_masks_folder(file) for file in offered)
        is_one_case = len(here) == 1 or _are_modalities(here, offered)
        if is_one_case and not any(file in pairs for file in here) and offered and fitting and lossless:
            pairs.update(dict.fromkeys(here, tuple(offered)))
        else:
            left += offered
    return left


def _are_modalities(images: list[File], masks: list[File]) -> bool:
    """Tell whether volumes are those of one case: t1 and t2 beside seg, or beside a folder of its structures."""
    folders = {folder_of(file.name) for file in images}
    if (
        len(folders) != 1
        or len(images) > _MOST_MODALITIES
        or not all(file.suffix in _VOLUMES for file in (*images, *masks))
    ):
        return False
    if any(re.search(r"\d\d|^\d|[-_]\d", stem_of(file.name)) for file in images):  # Numbers count cases.
        return False
    return all(
        not without_mask_words(stem_of(file.name)) or ("/" in file.name and folder_of(folder_of(file.name)) in folders)
        for file in masks
    )
