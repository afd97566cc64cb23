"""Finds each mask's image, and chooses among the masks that one image is offered."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from augscope.core.errors import DataError
from augscope.formats.images import JPEG_SUFFIXES, VOLUME_SUFFIXES, read_header
from augscope.formats.pairing.finder import Lookup, best
from augscope.formats.pairing.hints import ImageHints
from augscope.formats.pairing.mask_roles import in_masks_folder, looks_like_mask
from augscope.formats.pairing.paths import (
    closeness,
    folded,
    folder_of,
    in_other_splits,
    is_only_mask_words,
    place_of,
    role_of,
    shared_start,
    stem_of,
    without_image_words,
    without_last_mask_word,
    without_mask_words,
    words_of,
)
from augscope.formats.storage.files import File, suffix_of
from augscope.formats.storage.tree import DataInput, FileTree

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
_CASE_NUMBER = re.compile(r"\d\d|^\d|[-_]\d")
_MOST_MODALITIES = 8


class _Attempt(NamedTuple):
    """A key to look a mask's image up by. `is_part` if the mask's name has a word more, as ``7_hair`` for ``7``."""

    lookup: Lookup
    key: str
    is_part: bool = False


class _Offer(NamedTuple):
    """A mask that suits an image. Offers sort with the best first."""

    is_doubtful: bool
    """Whether it is a guess, or came with other images."""
    age: int
    distance: int
    is_second_choice: bool
    is_part: bool
    lacks_truth_word: bool
    is_elsewhere: bool
    attempt: int
    """Which way of reading its name led to the image; -1 if none did."""
    is_lossy: bool
    name: str


class MaskPairs(NamedTuple):
    """The masks of the images that have some, the masks with no image, and those that gave way to another upload."""

    masks: dict[File, tuple[File, ...]]
    unpaired: list[File]
    displaced: dict[File, File]


class MaskPairer:
    """Pairs masks with `images`. `masks` has what the user has said of each."""

    def __init__(self, tree: FileTree, images: Sequence[File], masks: Mapping[File, DataInput]) -> None:
        self._tree = tree
        self._images = images
        self._inputs = masks
        self._hints = ImageHints(tree, images)
        self._names = [file.name for file in images]
        self._offers: dict[int, list[tuple[_Offer, File]]] = defaultdict(list)
        self._inputs_with_images = {tree.input_of(name) for name in self._names}
        self._exact = Lookup(self._names, stem_of)
        self._bare = Lookup(self._names, lambda name: without_image_words(stem_of(name)))
        self._cases = Lookup(self._names, lambda name: _LAST_WORD.sub("", stem_of(name)))
        self._folder_words = {folded(part) for folder in set(map(folder_of, self._names)) for part in folder.split("/")}

    def pair(self) -> MaskPairs:
        """Offer each mask to its image, and choose."""
        unnamed = [mask for mask in self._inputs if not self._offer_as_said(mask) and not self._offer_by_name(mask)]
        # The volumes of one case share a mask, in whatever order they come.
        placed = self._offer_by_place([m for m in unnamed if m.suffix in VOLUME_SUFFIXES or not self._is_single(m)])
        unpaired = [mask for mask in unnamed if mask not in placed and not self._offer_by_arrival(mask)]
        for offers in self._offers.values():
            offers.sort(key=lambda offered: offered[0])
        beaten = self._beaten_folders()
        pairs = MaskPairs({}, unpaired, {})
        for at, offers in self._offers.items():
            first, mask = offers[0]
            if _kind_of_folder(mask) not in beaten or self._is_said(mask):
                pairs.masks[self._images[at]] = self._chosen(offers)
                pairs.displaced.update({other: mask for offer, other in offers if offer.age != first.age})
        return pairs

    def _is_said(self, mask: File) -> bool:
        return self._inputs[mask].role == "mask"

    def _is_single(self, mask: File) -> bool:
        return not self._inputs[mask].exclusive and self._hints.is_single(mask.name)

    def _offer(self, mask: File, at: int, *, attempt: int = -1, is_part: bool = False, is_guess: bool = False) -> None:
        given = self._inputs[mask]
        folder, there = folder_of(mask.name), folder_of(self._names[at])
        is_foreign = given in self._inputs_with_images and given is not self._tree.input_of(self._names[at])
        offer = _Offer(
            is_doubtful=is_foreign or (is_guess and not self._is_said(mask)),
            age=-given.turn,
            distance=-shared_start(folder, there),
            is_second_choice=bool(_SECOND_CHOICE.search(mask.name)),
            is_part=is_part,
            lacks_truth_word=not _TRUTH.search(folder),
            is_elsewhere=place_of(folder) != place_of(there),
            attempt=attempt,
            is_lossy=mask.suffix in JPEG_SUFFIXES,
            name=mask.name,
        )
        self._offers[at].append((offer, mask))

    def _offer_as_said(self, mask: File) -> bool:
        if self._inputs[mask].exclusive:
            at = 0 if len(self._images) == len(self._inputs) == 1 else None
        else:
            at = self._hints.said(mask.name)
        if at is not None:
            self._offer(mask, at)
        return at is not None

    def _attempts(self, mask: File) -> Iterator[_Attempt]:
        folder, stem = folder_of(mask.name), stem_of(mask.name)
        above, _, own = folder.rpartition("/")
        is_among_masks = self._is_said(mask) or role_of(above) == "labels"
        if is_among_masks and role_of(own) is None and folded(own) not in self._folder_words:
            yield _Attempt(self._exact, folded(own), is_part=True)  # masks/7/ has a file for each part of image 7.
        core = without_mask_words(stem)
        if not core and self._is_single(mask):
            return
        for key in (stem, without_last_mask_word(stem), core, stem_of(core)):
            yield _Attempt(self._exact, key)
        yield _Attempt(self._bare, core)
        if mask.suffix in JPEG_SUFFIXES:
            return
        yield _Attempt(self._exact, stem.removesuffix("_l"))  # CamVid's masks end in _L.
        yield _Attempt(self._cases, core)  # brain_t1 and brain_t2 share brain_seg.
        if self._is_said(mask) or role_of(folder) == "labels":
            yield _Attempt(self._exact, _LAST_WORD.sub("", core), is_part=True)
            yield _Attempt(self._exact, _WORD_BEFORE_NUMBER.sub("", core), is_part=True)  # KITTI has um_road_000000.

    def _offer_by_name(self, mask: File) -> bool:
        folder = folder_of(mask.name)
        for number, attempt in enumerate(self._attempts(mask)):
            found = attempt.lookup.get(attempt.key, folder)
            found = [at for at in found if not in_other_splits(folder, folder_of(self._names[at]))]
            if self._is_single(mask) and attempt.lookup is not self._cases:
                found = self._hints.nearest(mask.name, found)
            found = best(found, lambda at: closeness(folder, folder_of(self._names[at])))
            if len({folder_of(self._names[at]) for at in found}) == 1:
                for at in found:
                    self._offer(mask, at, attempt=number, is_part=attempt.is_part)
                return True
        return False

    def _offer_by_place(self, masks: list[File]) -> set[File]:
        """Give an image that is alone in its place the masks there, whatever their names. Return those masks."""
        if not masks:
            return set()
        takes_all = len(self._images) == 1 and all(map(self._is_said, masks))
        images_at, masks_at = defaultdict(list), defaultdict(list)
        for at, name in enumerate(self._names):
            images_at[() if takes_all else place_of(folder_of(name))].append(at)
        for mask in masks:
            masks_at[() if takes_all else place_of(folder_of(mask.name))].append(mask)
        placed = set()
        for place, offered in masks_at.items():
            here = images_at[place]
            is_one_case = len(here) == 1 or _are_modalities([self._images[at] for at in here], offered)
            if is_one_case and not any(at in self._offers for at in here) and self._make_one_mask(offered):
                placed.update(offered)
                for at in here:
                    for mask in offered:
                        self._offer(mask, at, is_guess=True)
        return placed

    def _make_one_mask(self, masks: list[File]) -> bool:
        """Several masks in a folder of their own are an object or a class each."""
        if any(mask.suffix in JPEG_SUFFIXES and not in_masks_folder(mask) for mask in masks):
            return False
        return len(masks) == 1 or all(self._is_said(m) or role_of(folder_of(m.name)) == "labels" for m in masks)

    def _offer_by_arrival(self, mask: File) -> bool:
        guesses = self._hints.guesses(mask.name) if self._is_single(mask) else []
        if not guesses or not (self._is_said(mask) or is_only_mask_words(stem_of(mask.name)) or looks_like_mask(mask)):
            return False
        fitting = (at for at in guesses if _have_one_size(mask, self._images[at]))
        self._offer(mask, next(fitting, guesses[0]), is_guess=True)
        return True

    def _beaten_folders(self) -> set[tuple[str, ...]]:
        """Return the folders that hold another kind of mask than the one that is taken, in whichever split.

        An image that has only a field of view, or only instances, must not get that where others get their classes.
        """
        wins: Counter[tuple[str, ...]] = Counter()
        losses: Counter[tuple[str, ...]] = Counter()
        for (first, winner), *others in self._offers.values():
            wins[_kind_of_folder(winner)] += 1
            for offer, mask in others:
                is_rival = offer.age == first.age and folder_of(mask.name) != folder_of(winner.name)
                if is_rival and _weakness(offer) > _weakness(first):
                    losses[_kind_of_folder(mask)] += 1
        return {kind for kind, count in losses.items() if 2 * count >= wins[kind]}

    def _chosen(self, offers: list[tuple[_Offer, File]]) -> tuple[File, ...]:
        """Return the best mask with its further parts. Each exclusive input adds its own best."""
        groups: dict[DataInput | None, list[tuple[_Offer, File]]] = {}
        for offer, mask in offers:
            given = self._inputs[mask]
            groups.setdefault(given if given.exclusive else None, []).append((offer, mask))
        order = [None, *(branch.input for branch in self._tree.exclusive("mask"))]
        chosen: list[File] = []
        for key in (key for key in order if key in groups):
            (first, winner), *others = groups[key]
            parts = [mask for offer, mask in others if _belongs_with(offer, first, self._is_said(winner))]
            chosen += sorted([winner, *parts], key=lambda file: file.name)
        return tuple(chosen)


def _weakness(offer: _Offer) -> tuple[bool, bool]:
    return offer.is_second_choice, offer.lacks_truth_word


def _kind_of_folder(mask: File) -> tuple[str, ...]:
    words = words_of(folder_of(mask.name))
    return tuple(word for word in words if {"train", "val", "test"}.isdisjoint(place_of(word)))


def _belongs_with(offer: _Offer, first: _Offer, is_said: bool) -> bool:
    """Tell whether a mask is a further part of the best one, and not another opinion of it."""
    if offer.age != first.age:
        return False
    if offer.attempt < 0 and first.attempt < 0:
        return True
    if offer.is_second_choice != first.is_second_choice or suffix_of(offer.name) != suffix_of(first.name):
        return False
    folder, there = folder_of(first.name), folder_of(offer.name)
    if there != folder:
        return folder_of(there) == folder_of(folder) and _is_class(there, is_said) and _is_class(folder, is_said)
    stem, other = stem_of(first.name), stem_of(offer.name)
    if offer.is_part or first.is_part:
        return offer.is_part and first.is_part and not _VERSIONS.search(" ".join(words_of(other)[-2:]))
    image = without_last_mask_word(stem)
    return image != stem and without_last_mask_word(other) == image and _letters(other) == _letters(stem)


def _is_class(folder: str, is_said: bool) -> bool:
    above, _, own = folder.rpartition("/")
    if not (is_said or role_of(above) == "labels") or role_of(own.lower()) or _VERSIONS.search(own):
        return False
    return any(word.isalpha() and word not in ("train", "val", "test") for word in place_of(own))


def _letters(stem: str) -> str:
    return "".join(filter(str.isalpha, stem))


def _have_one_size(mask: File, image: File) -> bool:
    try:
        return read_header(mask).extents == read_header(image).extents
    except DataError:
        return False


def _are_modalities(images: Collection[File], masks: Collection[File]) -> bool:
    """Tell whether volumes are those of one case: t1 and t2 beside seg, or beside a folder of its structures."""
    folders = {folder_of(file.name) for file in images}
    if len(folders) != 1 or len(images) > _MOST_MODALITIES:
        return False
    if any(file.suffix not in VOLUME_SUFFIXES for file in (*images, *masks)):
        return False
    if any(_CASE_NUMBER.search(stem_of(file.name)) for file in images):
        return False
    in_subfolder = [mask for mask in masks if "/" in mask.name and folder_of(folder_of(mask.name)) in folders]
    return all(mask in in_subfolder or is_only_mask_words(stem_of(mask.name)) for mask in masks)
