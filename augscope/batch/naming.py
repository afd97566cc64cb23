"""What the output calls each sample."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence

from augscope.formats.pairing.paths import folded, plain_parts
from augscope.formats.storage.files import suffix_of


def output_stems(names: Sequence[str]) -> list[str]:
    """Return a path with no extension for each sample, all different even where letter case does not count.

    Folders that all samples share are dropped. So is any ``images``, in which YOLO's loaders would look for labels.
    """
    folders = [[part for part in plain_parts(name)[:-1] if part.lower() != "images"] for name in names]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071
    stems, taken = [], set()
    for name, parts in zip(names, folders, strict=True):
        base, suffix = name.rpartition("/")[2], suffix_of(name)
        stem = "/".join([*parts[shared:], base[: len(base) - len(suffix)].lstrip(".") or "image"])
        others = (f"{stem}-{number}" for number in itertools.count(2))
        stems.append(next(each for each in itertools.chain([stem], others) if folded(each) not in taken))
        taken.add(folded(stems[-1]))
    return stems
