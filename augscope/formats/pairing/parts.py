"""Images and masks that come in several files: a channel, a class, an object or a further piece each."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from augscope.core.findings import counted
from augscope.formats.images import VOLUME_SUFFIXES
from augscope.formats.kinds import CHANNEL_MISSING
from augscope.formats.pairing.layout import ImageLayout
from augscope.formats.pairing.paths import folder_of, stem_of, without_last_mask_word
from augscope.formats.storage.files import File

MaskFiles = tuple[File, ...]

_CHANNEL = re.compile(r"(.+)_(\d{4})")
# Numbers and hashes name objects, and words name classes.
_NO_WORD = re.compile(r"[0-9a-f-]{8,}|[\W\d_]*|\w")


def join_channels(layout: ImageLayout, declared: Callable[[str], int]) -> None:
    """Make one image of nnU-Net's CASE_0000, CASE_0001 and so on. `declared` gives a folder's number of channels."""
    cases: dict[tuple[str, str, str], dict[int, File]] = defaultdict(dict)
    for file in layout.images:
        if "_00" in file.name and (found := _CHANNEL.fullmatch(stem_of(file.name))):
            cases[folder_of(file.name), found[1], file.suffix][int(found[2])] = file
    has_several = any(len(members) > 1 for members in cases.values())
    further: set[File] = set()
    for (folder, _, suffix), members in cases.items():
        numbers = sorted(members)
        files = tuple(members[number] for number in numbers)
        masks = {layout.masks.get(file) for file in files}
        is_volume = suffix in VOLUME_SUFFIXES
        # Elsewhere such numbers count frames, unless the files are volumes that share one mask.
        is_nnunet = declared(folder) >= len(files) or folder.endswith(("imagesTr", "imagesTs"))
        if len(masks) > 1 or not (is_nnunet or (is_volume and None not in masks)):
            continue
        wanted = declared(folder) if has_several or is_volume else 0
        if numbers != list(range(wanted or len(numbers))):
            message = f"It has {counted(len(numbers), 'channel file')}, numbered {', '.join(map(str, numbers[:9]))}"
            message += f", and dataset.json declares {wanted}." if wanted else "."
            layout.findings.append(CHANNEL_MISSING(message, sample=files[0].name))
        if len(files) > 1:
            layout.channels[files[0]] = files
            further.update(files[1:])
    if further:
        layout.images = [file for file in layout.images if file not in further]


def meanings_of(masks: Iterable[MaskFiles]) -> tuple[dict[MaskFiles, tuple[int, ...]], dict[File, dict[int, str]]]:
    """Return the label of each file of the masks that have several, and by their first files the labels' names.

    A class has one label throughout. Objects are counted from 1. Pieces of one mask get 0, and keep their own.
    """
    masks = list(masks)
    classes = {files: names for files in masks if len(files) > 1 and (names := _classes(files))}
    known = {name for names in classes.values() for name in names}
    for files in masks if known else ():  # An image that shows only one of the classes has only that file.
        if len(files) == 1:
            options = stem_of(files[0].name), _folders(files[0])[-1], re.split("[-_]", stem_of(files[0].name))[-1]
            if fitting := [name for name in options if name in known]:
                classes[files] = fitting[:1]
    labels = {name: label for label, name in enumerate(sorted(known), 1)}
    values = {files: tuple(labels[name] for name in names) for files, names in classes.items()}
    for files in masks:
        if len(files) > 1 and files not in values:
            stems = [stem_of(file.name) for file in files]
            are_pieces = {without_last_mask_word(stem) for stem in stems}.isdisjoint(stems) and _same_start(stems)
            values[files] = (0,) * len(files) if are_pieces else tuple(range(1, len(files) + 1))
    named = {label: name for name, label in labels.items()}
    return values, {files[0]: named for files in classes}


def _same_start(stems: list[str]) -> bool:
    return len({without_last_mask_word(stem) for stem in stems}) == 1


def _folders(file: File) -> list[str]:
    return f"{file.source.path.as_posix()}/{file.name}".split("/")[:-1]


def _classes(files: MaskFiles) -> list[str] | None:
    """Return what tells a mask's files apart, if that is their folders or words in their names."""
    folders = [_folders(file) for file in files]
    for depth in range(1, min(map(len, folders)) + 1):
        names = [each[-depth] for each in folders]
        if len(set(names)) == len(files):
            return names
    stems = [stem_of(file.name) for file in files]
    start = re.sub("[^-_]*$", "", os.path.commonprefix(stems))  # noqa: RUF071
    # The image's name, which has a number, is no part of a class's. The "rib_" that all may start with is.
    names = [stem[len(start) :] for stem in stems] if re.search(r"\d", start) else stems
    words = {re.sub(r"[\W\d_]", "", name) for name in names}
    return names if len(words) > 1 and not any(map(_NO_WORD.fullmatch, names)) else None
