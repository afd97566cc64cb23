"""What the names of files and folders say about them."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from augscope.core.sample import Split
from augscope.formats.storage.files import suffix_of

RECIPE_FILE, SOURCES_FILE = "recipe.json", "sources.jsonl"
"""Saved beside an augmented dataset. Together they tell that a dataset is one."""

_IMAGE_WORD = r"images?|imgs?|ims|jpegimages|pngimages|leftimg8bit|photos?|frames?|originals?|raw|rgb|sat"
_MASK_MARK = r"masks?|msk|labels?|lbl|labelids|labeltrainids|instanceids|gt|gtfine|gtcoarse|seg|segm|segmentation"
# These say as much of a folder, but too little in a file's name.
_MASK_WORD = (
    rf"{_MASK_MARK}|maps|gts|groundtruths?|truths?|segs|segmentations|segmentationclass(?:aug|png)?|segmentationobject|"
    r"semantics?|instances?|panoptic|pixelmaps|pedmasks|trimaps?|manual|annotations?|annots?|anns?|anno|targets|mattes?"
)
_OTHER_WORD = r"dir|ground|txt|xmls?|json|yolo|voc|coco|data|configs?|predictions?|preds?|detections?|zip"
# The Medical Segmentation Decathlon has imagesTr and labelsTr, and CamVid has trainannot.
_IS_IMAGE = re.compile(rf"(?:{_IMAGE_WORD})(?:tr|ts)?")
_IS_MASK = re.compile(rf"(?:train|val|test)?(?:{_MASK_WORD})(?:tr|ts)?")
_ROLE = re.compile(rf"(?P<before>train|val|test)?(?:{_IMAGE_WORD}|{_MASK_WORD}|{_OTHER_WORD})(?P<after>tr|ts)?")
_WORD = re.compile(r"8bit|[^\W\d_]+(?:8bit)?|\d+")
_COPY_NUMBER = re.compile(r" ?\(\d+\)(?=[.\w]*$)")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SPLITS = {"train": "train", "training": "train", "tr": "train", "test": "test", "testing": "test", "ts": "test"}
_SPLITS |= {"val": "val", "valid": "val", "validation": "val"}
_SPLIT_WORDS: dict[Split, re.Pattern[str]] = {
    "train": re.compile(r"train(?:ing|val)?(?:set|dataset|data|list)?"),
    "val": re.compile(r"(?:val(?:id(?:ation)?)?|eval|dev)(?:set|dataset|data|list)?"),
    "test": re.compile(r"test(?:ing)?(?:set|dataset|data|list)?"),
}
_SPLIT_FILLER = re.compile(r"\d+|obj|sets?|dataset|splits?|autosplit|list|files|ids|dev")

_MASK_TAIL = re.compile(rf"(?:(?:^|[-_. ]+|(?<=\d))(?:{_MASK_MARK})|_gtfine_color|_manual\d|_\d(?:st|nd)ho){{1,3}}$")
_LAST_MASK_WORD = re.compile(rf"(?<=.)[-_. ]+(?:{_MASK_MARK})(?:[-_ ]*\(?\d{{1,3}}\)?)?$")
_MASK_HEAD = re.compile(rf"^(?:{_MASK_MARK})(?:[-_. ]+|(?=\d))")
_IMAGE_MARK = re.compile(rf"(?:^|[-_. ]+|(?<=\d))(?:{_IMAGE_WORD})$|^(?:{_IMAGE_WORD}|volume)(?:[-_. ]+|(?=\d))")


def folded(text: str) -> str:
    """Remove differences of letter case, of kinds of space, and of how a system composes accents."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def folder_of(name: str) -> str:
    """Return the folder part of a POSIX name."""
    return name.rpartition("/")[0]


def base_of(name: str) -> str:
    """Return a POSIX name without its folder."""
    return name.rpartition("/")[2]


def stem_of(name: str) -> str:
    """Return a file's folded name without folder and extension, ``.ome.tif`` being one."""
    base = name.rpartition("/")[2]
    return folded(base[: len(base) - len(suffix_of(base))]).removesuffix(".ome")


def words_of(text: str) -> list[str]:
    """Split a name into folded words and numbers."""
    return _WORD.findall(folded(text))


@lru_cache(4096)
def place_of(folder: str) -> tuple[str, ...]:
    """Return a folder's words but those for what it holds: ``images/train`` and ``train/labels`` are one place."""
    place = []
    for word in words_of(folder):
        role = _ROLE.fullmatch(word)
        telling = (role["before"] or role["after"]) if role else word
        if telling:
            place.append(_SPLITS.get(telling, telling))
    return tuple(place)


@lru_cache(4096)
def split_named(text: str, *, loosely: bool = False) -> Split | None:
    """Return the split that a name such as ``val2017`` or ``imagesTr`` is; `loosely`, that ``plates_val`` holds."""
    words = place_of(text)
    if "test" in words:  # COCO has test-dev.
        words = tuple(word for word in words if word != "dev")
    found = {split for word in words for split, pattern in _SPLIT_WORDS.items() if pattern.fullmatch(word)}
    says_more = any(not _SPLIT_FILLER.fullmatch(word) and not _is_split_word(word) for word in words)
    if len(found) != 1 or (says_more and not loosely):
        return None
    return found.pop()


def _is_split_word(word: str) -> bool:
    return any(pattern.fullmatch(word) for pattern in _SPLIT_WORDS.values())


def in_other_splits(folder: str, other: str) -> bool:
    """Tell whether two folders belong to different splits, such as train and val."""
    if folder == other:
        return False
    first, second = ({word for word in place_of(each) if word in _SPLITS} for each in (folder, other))
    return bool(first and second and first.isdisjoint(second))


@lru_cache(4096)
def role_of(folder: str) -> Literal["images", "labels"] | None:
    """Tell from the innermost folder that says so whether files are images or labels, masks among them."""
    for part in reversed(folder.split("/")):
        words = words_of(part)
        if not any(map(_ROLE.fullmatch, words)):  # JPEGImages is a word of its own, and ManualMask is two.
            words = words_of(_HUMP.sub(" ", part))
        if any(map(_IS_MASK.fullmatch, words)) and not (words and _IS_IMAGE.fullmatch(words[-1]) and len(words) > 2):
            return "labels"
        if any(map(_IS_IMAGE.fullmatch, words)):
            return "images"
    return None


def without_mask_words(stem: str) -> str:
    """Return what is left of ``cat_mask`` or ``mask_cat``."""
    shorter = _MASK_TAIL.sub("", stem)
    return shorter if shorter != stem else _MASK_HEAD.sub("", stem)


def is_only_mask_words(stem: str) -> bool:
    """Tell whether a name such as ``mask`` or ``labels (1)`` says what a file is, and nothing of its image."""
    return not without_mask_words(without_copy_number(stem))


def without_copy_number(name: str) -> str:
    """Remove the " (1)" that a browser adds to the name of a second download."""
    return _COPY_NUMBER.sub("", name)


def without_last_mask_word(stem: str) -> str:
    """Return what is left of ``face_mask_mask`` or of ``cat_mask_2``, a further mask of the cat."""
    return _LAST_MASK_WORD.sub("", stem)


def without_image_words(stem: str) -> str:
    """Return what is left of ``img_001`` or ``001_image``."""
    return _IMAGE_MARK.sub("", stem)


def shared_start(first: str, second: str) -> int:
    """Count the leading folders that two folders share."""
    pairs = list(zip(first.split("/"), second.split("/"), strict=False))
    return next((at for at, (a, b) in enumerate(pairs) if a != b or not a), len(pairs))


class Closeness(NamedTuple):
    """How well a folder of labels suits a folder of images. Greater is better."""

    is_same_place: bool
    shared_folders: int
    shared_words: int
    minus_other_words: int

    @property
    def overlap(self) -> tuple[int, int, int]:
        """The rank for a file of many images, which need not lie in their place."""
        return self.shared_folders, self.shared_words, self.minus_other_words


def closeness(folder: str, other: str, hint: str = "") -> Closeness:
    """Rank how well a folder of labels suits a folder of images; `hint` is more of the label file's name."""
    here, there = place_of(folder), place_of(other)
    words = set(here) | set(place_of(hint))
    return Closeness(here == there, shared_start(folder, other), len(words & set(there)), -len(set(there) - words))


def plain_parts(reference: str) -> list[str]:
    """Split a path from a label file, of any system, without the parts that would make it absolute or climb."""
    parts = reference.replace("\\", "/").split("/")
    return [part for part in parts if part.strip(". ") and not part.endswith(":")]
