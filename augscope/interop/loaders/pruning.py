"""Taking the samples that a small copy of a dataset lacks out of the files that list them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from augscope.formats.images import SUFFIXES

_WORD = re.compile(r"""[^\s,;"'|]+""")
_CELL = re.compile(r"""[^,;"'|\t\r\n]+""")
_SUFFIX = re.compile("(" + "|".join(map(re.escape, SUFFIXES)) + ")$", re.IGNORECASE)
_SEPARATOR = re.compile(r"[_.\- ]")


class SampleNames:
    """Tells whether a path or a bare name means a sample that is `kept`, one that is `left_out`, or neither."""

    def __init__(self, kept: Iterable[str], left_out: Iterable[str]) -> None:
        self._is_kept = {key: False for name in left_out for key in _keys(name)}
        self._is_kept |= {key: True for name in kept for key in _keys(name)}

    def is_kept(self, text: str) -> bool | None:
        """Return None for text that names no sample."""
        return next((self._is_kept[key] for key in _keys(text) if key in self._is_kept), None)

    def is_file_kept(self, name: str) -> bool | None:
        """Judge a file by the longest start of its name that is a sample's, as that of ``7_mask.png`` is."""
        stem = name.rpartition("/")[2]
        starts = (stem[: end.start()] for end in reversed(list(_SEPARATOR.finditer(stem))))
        return next((self._is_kept[start] for start in starts if start in self._is_kept), None)

    def judge(self, texts: Iterable[str], *, bare: bool) -> bool | None:
        """Judge a record by its first text that is an image's name, or with `bare` by one that lacks the extension."""
        texts = list(texts)
        named = [text for text in texts if _SUFFIX.search(text)] or (texts if bare else [])
        return next((is_kept for is_kept in map(self.is_kept, named) if is_kept is not None), None)


def _keys(name: str) -> Iterator[str]:
    """Yield the last three parts of a path without its extension, the last two, and the last."""
    parts = _SUFFIX.sub("", name).replace("\\", "/").split("/")
    for count in (3, 2, 1):
        yield "/".join(parts[-count:])


def pruned_lines(text: str, names: SampleNames, classes: int) -> str:
    """Return a table or a list with only the lines of the kept samples. Any other text stays as it is."""
    lines = text.splitlines(keepends=True)
    # Where the images are numbered, so may a list of the classes be.
    bare = len(lines) > classes + 2
    judged = [names.judge([*_WORD.findall(line), *_CELL.findall(line)], bare=bare) for line in lines]
    if sum(each is not None for each in judged) < len(lines) / 2:
        return text
    return "".join(line for line, is_kept in zip(lines, judged, strict=True) if is_kept is not False)


def pruned_json(content: bytes, names: SampleNames) -> bytes:
    """Return a document without the records of the samples that are left out, and without their COCO annotations."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        return content
    kept = _pruned(document, names, 2)
    if isinstance(kept, dict) and isinstance(kept.get("images"), list) and isinstance(kept.get("annotations"), list):
        ids = {each.get("id") for each in kept["images"] if isinstance(each, dict)}
        kept["annotations"] = [each for each in document["annotations"] if each.get("image_id") in ids]
    return json.dumps(kept).encode()


def _pruned(value: Any, names: SampleNames, depth: int) -> Any:
    if isinstance(value, list):
        return [each for each in value if names.judge(_texts(each), bare=isinstance(each, str)) is not False]
    if isinstance(value, dict) and depth:
        kept = {key: each for key, each in value.items() if names.judge([key], bare=False) is not False}
        is_coco = "images" in kept
        return {
            key: each if is_coco and key == "annotations" else _pruned(each, names, depth - 1)
            for key, each in kept.items()
        }
    return value


def _texts(record: Any, depth: int = 2) -> Iterator[str]:
    if isinstance(record, str):
        yield record
    elif depth and isinstance(record, dict | list):
        for each in record.values() if isinstance(record, dict) else record:
            yield from _texts(each, depth - 1)
