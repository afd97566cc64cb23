"""What the output calls each sample and each class."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from augscope.formats.pairing.paths import folded, plain_parts
from augscope.formats.storage.files import suffix_of

_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$')
_LONGEST_FOLDER = 80


def output_stems(names: Sequence[str]) -> list[str]:
    """Return a path with no extension for each sample, all different even where letter case does not count.

    Folders that all samples share are dropped. So is any ``images``, in which YOLO's loaders would look for labels.
    """
    folders = [[part for part in plain_parts(name)[:-1] if part.lower() != "images"] for name in names]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071
    stems = []
    for name, parts in zip(names, folders, strict=True):
        base = name.rpartition("/")[2]
        stem = base[: len(base) - len(suffix_of(name))].lstrip(".") or "image"
        stems.append("/".join([*parts[shared:], stem]))
    return _distinct(stems)


def class_folders(classes: Mapping[int, str]) -> dict[int, str]:
    """Return for each class a name that a folder can have on any system, and that no other class has."""
    labels = sorted(classes)
    names = (_NOT_IN_A_NAME.sub("_", classes[label][:_LONGEST_FOLDER]) or "_" for label in labels)
    return dict(zip(labels, _distinct(names), strict=True))


def _distinct(names: Iterable[str]) -> list[str]:
    taken: set[str] = set()
    counters: dict[str, Iterable[int]] = {}
    result = []
    for name in names:
        if folded(name) in taken:
            numbers = counters.setdefault(folded(name), itertools.count(2))
            name = next(f"{name}-{number}" for number in numbers if folded(f"{name}-{number}") not in taken)
        taken.add(folded(name))
        result.append(name)
    return result
