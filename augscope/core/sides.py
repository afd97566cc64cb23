"""Which names are each other's left and right, among keypoints and among classes."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

_LEFT_TO_RIGHT = {"left": "right", "links": "rechts", "lt": "rt", "lh": "rh", "l": "r", "左": "右"}
_OTHER_SIDE = _LEFT_TO_RIGHT | {right: left for left, right in _LEFT_TO_RIGHT.items()}

_SIDE_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(_OTHER_SIDE)})(?![a-z])")
_SIDE_IN_WORD = re.compile("left|right")
_LETTER_AT_AN_END = re.compile(r"(?<![a-z])[lr]|[lr](?![a-z])")

_PAIRED = "ankle|arm|brow|ear|elbow|eye|femur|foot|hand|hip|kidney|knee|leg|lung|paw|shoe|shoulder|thigh|wing|wrist"
_LETTER_OF_A_BODY_PART = re.compile(rf"(?<![a-z])[lr](?=(?:[fhb] )?(?:{_PAIRED}))")


def opposites(names: Sequence[str]) -> tuple[int, ...]:
    """Return for each keypoint the place of the one on the other side, or else its own.

    Examples
    --------
    >>> opposites(["nose", "LeftEye", "RightEye", "lwrist", "rwrist", "LF_paw", "RF_paw"])
    (0, 2, 1, 4, 3, 6, 5)
    """
    return _opposites(tuple(names), _LETTER_AT_AN_END)


def class_swaps(names: Mapping[int, str]) -> dict[int, int]:
    """Return what each sided class becomes in a mirror.

    Classes name all sorts of things, so a bare letter counts for less than among keypoints: "lock" is not the left
    "rock", nor "LV" the left "RV", and in an alphabet L is not the left R. The chambers of the heart stay as they are.
    """
    labels = list(names)
    places = _sided_classes(tuple(names.values()))
    return {labels[at]: labels[other] for at, other in places}


def side_of(name: str) -> str:
    """Return "left" or "right" if a word of the name says so, and else ""."""
    word = _SIDE_WORD.search(_words(name))
    if word is None:
        return ""
    return "left" if word[0] in _LEFT_TO_RIGHT else "right"


@lru_cache(maxsize=256)
def _sided_classes(names: tuple[str, ...]) -> list[tuple[int, int]]:
    known = set(map(_words, names))
    places = _opposites(names, _LETTER_OF_A_BODY_PART)
    pairs = [(at, other) for at, other in enumerate(places) if other != at]
    return [(at, other) for at, other in pairs if not (_is_letter(names[at], known) or _is_chamber(names[at]))]


def _is_chamber(name: str) -> bool:
    """Whether it is one of the heart's. Those differ in build, so a mirrored left ventricle is no right one."""
    words = set(_words(name).split())
    return not words.isdisjoint({"atrium", "ventricle"}) and words.isdisjoint({"lat", "lateral"})


def _is_letter(name: str, known: set[str]) -> bool:
    """Whether a name's L or R is just a letter: it stands alone, or several other letters stand in its place."""
    words = _words(name)
    others = {re.sub(r"\b[lr]\b", letter, words) for letter in string.ascii_lowercase}
    return (len(words) == 1 and words.isascii()) or len(others & known) > 4


@lru_cache(maxsize=256)
def _opposites(names: tuple[str, ...], letters: re.Pattern[str]) -> tuple[int, ...]:
    spelled = [_words(name) for name in names]
    places = {words: at for at, words in enumerate(spelled)}
    in_any_order = {_sorted_words(words): at for at, words in enumerate(spelled)}
    found = []
    for at, words in enumerate(spelled):
        mirrors = [other for other in _mirror_names(words, letters) if other != words]
        candidates = [places[other] for other in mirrors if other in places]
        if not candidates and not {"left", "right"}.isdisjoint(words.split()):  # as left_kidney and kidney_right
            candidates = [in_any_order.get(_sorted_words(mirrors[0]), at)]
        found.append(candidates[0] if candidates else at)
    return tuple(other if found[other] == at else at for at, other in enumerate(found))


def _mirror_names(words: str, letters: re.Pattern[str]) -> Iterator[str]:
    """What the other side could be called, the likeliest first."""
    yield _SIDE_WORD.sub(lambda side: _OTHER_SIDE[side[0]], words)
    for pattern in (_SIDE_IN_WORD, _SIDE_WORD, letters):
        for side in pattern.finditer(words):
            yield words[: side.start()] + _OTHER_SIDE[side[0]] + words[side.end() :]


def _sorted_words(words: str) -> tuple[str, ...]:
    return tuple(sorted(words.split()))


def _words(name: str) -> str:
    """Spell "LeftEye", "left_eye" and "LEFT-EYE" alike."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))
