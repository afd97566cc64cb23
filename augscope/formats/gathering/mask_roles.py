"""Which gathered images are masks, and of which images."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.formats.gathering.given import Given
from augscope.formats.images import JPEG_SUFFIXES, VIDEO_SUFFIXES, read_pixels
from augscope.formats.pairing.layout import Layout, arrange
from augscope.formats.pairing.paths import stem_of, without_mask_words
from augscope.formats.storage.files import File, Folder

_FLAT, _FEW_VALUES = 0.9, 32
"""A mask's pixels nearly all equal their neighbours, or have few values."""


class Pictures:
    """Sorts images as the readers do, and then by what was said of them, what they hold and when they came.

    `displaced` has the masks that are not used, each with the later one that is.
    """

    def __init__(self, origins: Mapping[str, Given]) -> None:
        self._origins = origins
        self.displaced: dict[str, str] = {}

    def arranged(self, pictures: list[File], labels: list[File], findings: list[Finding]) -> Layout:
        """Return the images, and the masks of each."""
        origins, self.displaced = self._origins, {}
        apart = self._masks_among(pictures)
        found: list[Finding] = []
        rest = [file for file in pictures if file not in apart]
        layout = arrange(rest, None, found, labels=labels) if rest else Layout([])
        said = {file for file in rest if origins[file.name].role == "image"}
        masks = {
            layout.images[at]: files
            for at, files in layout.masks.items()
            if not said.intersection(files) or layout.images[at] in files
        }
        if added := said.difference(layout.images):
            layout.images = sorted([*layout.images, *added], key=lambda file: file.name)
        images = set(layout.images)
        loose = [file for file in rest if file not in images and not origins[file.name].is_bundle]
        placed = self._place(sorted([*apart, *loose], key=lambda file: origins[file.name].turn), layout.images, masks)
        settled = [file.name for file in (*added, *placed)]
        findings += [each for each in found if not any(name in each.message for name in settled)]
        cause = "Its image has not been given, or has another name."
        orphans = sorted(file.name for file in apart.difference(placed))
        findings += [Finding(None, "mask_without_image", f"The mask {name} has no image.", cause) for name in orphans]
        layout.masks = {at: masks[image] for at, image in enumerate(layout.images) if image in masks}
        return layout

    def _masks_among(self, pictures: Sequence[File]) -> set[File]:
        """The images that are said to be masks, that have been masks, or that look like a namesake's mask."""
        origins, namesakes = self._origins, defaultdict(list)
        for file in pictures:
            namesakes[stem_of(file.name)].append(file)
        masks = set()
        for file in pictures:
            given, others = origins[file.name], namesakes[stem_of(file.name)]
            is_open = given.role == "auto" and not given.is_bundle
            if given.role == "mask" or (is_open and (given.beside or given.image)):
                masks.add(file)
            elif is_open and len(others) > 1 and (own := _likeness_at(given.path)):
                masks.update([file] if any(_likeness(other) < own for other in others if other != file) else [])
        return masks

    def _place(self, files: list[File], images: list[File], masks: dict[File, tuple[File, ...]]) -> set[File]:
        """Make each file, in turn, the mask of its image. Return those that have one."""
        origins, by_stem, placed = self._origins, defaultdict(list), set()
        by_name = {image.name: image for image in images} if files else {}
        for name, each in by_name.items():
            by_stem[stem_of(name)].append(each)
        for file in files:
            given, stem = origins[file.name], stem_of(file.name)
            named = by_stem[stem] or by_stem[without_mask_words(stem)]
            near = max(named, key=lambda image: _nearness(given, file, origins[image.name], image), default=None)
            image = by_name.get(given.image or "") or near or by_name.get(given.beside or "")
            if image is None:
                continue
            placed.add(file)
            for other in [other for other, own in masks.items() if file in own and other != image and given.image]:
                del masks[other]
            before = masks.get(image, ())
            if file in before:
                continue
            is_guess = given.role == "auto" and not (near or given.image)
            if before and (is_guess or origins[before[0].name].turn > given.turn):
                self.displaced[file.name] = before[0].name
            elif before and not near and origins[before[0].name].turn == given.turn:
                masks[image] = (*before, file)  # Masks that come together for one image are one object each.
            else:
                self.displaced |= {earlier.name: file.name for earlier in before}
                masks[image] = (file,)
        return placed


def _nearness(given: Given, mask: File, other: Given, image: File) -> tuple[int, bool, int]:
    """Of several images of one name, a mask means the one in folders like its own, or else the last before it."""
    folders = set(mask.name.split("/")[:-1]) & set(image.name.split("/")[:-1])
    return len(folders), other.turn <= given.turn, -abs(other.turn - given.turn)


@lru_cache(4096)
def _likeness_at(path: Path) -> int:
    return _likeness(File(Folder(path.parent), path.name))


def _likeness(file: File) -> int:
    """How much an image looks like a mask: 0 not at all, 1 as a colour mask does, 2 as a plane of labels does."""
    if file.suffix in JPEG_SUFFIXES | VIDEO_SUFFIXES:
        return 0
    try:
        pixels = read_pixels(file, labels=True)
    except DataError:
        return 0
    rows = pixels.reshape(-1, *pixels.shape[-2:])
    rows = rows[:: 1 + len(rows) // 256]
    is_flat = (rows[:, 1:] == rows[:, :-1]).all(-1).mean() >= _FLAT if rows.shape[1] > 1 else False
    if not (is_flat or len(np.unique(rows)) <= _FEW_VALUES):
        return 0
    return 2 if rows.shape[-1] == 1 else 1
