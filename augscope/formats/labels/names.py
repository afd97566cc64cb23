"""Files that describe a dataset: data.yaml, dataset.json, classes.txt and their like, and colour masks' legends."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from augscope.core.errors import DataError
from augscope.core.limits import MAX_KEYPOINTS
from augscope.core.shapes import Skeleton
from augscope.formats.labels.skeletons import declared
from augscope.formats.labels.values import brief, identifier
from augscope.formats.storage.files import suffix_of

_LISTS = {
    "classes.txt",
    "_classes.txt",
    "class_names.txt",
    "predefined_classes.txt",
    "labelmap.txt",
    "label_map.txt",
    "names.txt",
    "labels.txt",
    "dataset.json",
}
_TABLES = re.compile(r"_classes\.csv|class_dict.*\.csv|.*class-descriptions.*\.csv")
_NO_PATH = ("", "null", "~", "None")
_COLOURED = re.compile(r"([^:]+):\s*(\d{1,3}),\s*(\d{1,3}),\s*(\d{1,3})(?::.*)?")
_ROW_OF_BOXES = re.compile(r"\d(?:[\s,;]{1,9}-?[\d.]{1,30}){3}")


@dataclass(eq=False)
class Names:
    """What one such file says."""

    classes: dict[int, str]
    of_masks: bool = False
    legend: dict[int, tuple[int, str]] = field(default_factory=dict)
    """The label and name of each colour ``0xRRGGBB``."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Readable names for codes, as Open Images has."""
    task: str = ""
    """The kind of YOLO's labels: detect, segment, pose or obb."""
    kpt_shape: tuple[int, int] | None = None
    skeletons: dict[int | str | None, Skeleton] = field(default_factory=dict)
    """By class; None stands for every other."""
    splits: dict[str, list[str]] = field(default_factory=dict)
    """The folders or lists of each split, as written."""
    root: str = ""
    """The folder that those are in, as written."""
    channels: int = 0
    channel_names: tuple[str, ...] = ()
    regions: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """nnU-Net's regions, each with its labels, in the file's order. Empty where every name has one label."""
    regions_class_order: tuple[int, ...] = ()
    flaws: list[tuple[str, str]] = field(default_factory=list)
    """The kind and the text of what is wrong with the file."""

    @property
    def says_nothing(self) -> bool:
        """Whether the file is about something else."""
        return not (self.classes or self.aliases or self.kpt_shape or self.splits or self.channels or self.flaws)


def recognises(name: str) -> bool:
    """Tell by its name whether a file names classes."""
    base = name.rpartition("/")[2].lower()
    if base.endswith(".csv"):
        return bool(_TABLES.fullmatch(base))
    return base.endswith((".yaml", ".yml", ".names", ".labels")) or base in _LISTS


def parse(text: str, name: str) -> Names:
    """Read the names; there are none in a YAML file that is about something else."""
    if not text.strip() and re.search(r"(^|/)(data|dataset|classes|obj)\.\w+$", name):
        raise DataError(f"{name} is empty.")
    if suffix_of(name) in (".yaml", ".yml"):
        return _from_yaml(text, name)
    if suffix_of(name) == ".json":
        return _from_json(text)
    lines = [line.strip() for line in text.strip().splitlines()]
    if suffix_of(name) == ".csv":
        try:
            return _from_table([[cell.strip() for cell in row] for row in csv.reader(lines) if row])
        except csv.Error as error:
            raise DataError(f"{name} cannot be read as a table: {error}.") from error
    lines = [line for line in lines if line]
    coloured = [_COLOURED.fullmatch(line) for line in lines if not line.startswith("#")]
    if not any(coloured) and lines and _ROW_OF_BOXES.search(lines[-1]):  # labels.txt may be either.
        return Names({})
    if coloured and (all(coloured) or lines[0].startswith("# label:")):
        return _from_colours([match.groups() for match in coloured if match])
    numbered = [re.fullmatch(r"(\d{1,9})(?:\s*[:,]\s*|\s+)(\S.*)", line) for line in lines]
    pairs = {int(match[1]): match[2] for match in numbered if match}
    # "0 cat" numbers a class, but "20 km/h" is a name.
    if len(pairs) == len(lines) > 1 and list(pairs) in (list(range(len(lines))), list(range(1, len(lines) + 1))):
        return Names(pairs)
    return Names(dict(enumerate(lines)), flaws=_empty_lines(text))


def _empty_lines(text: str) -> list[tuple[str, str]]:
    """Say so where an empty line may stand for a class. One after every name is only the file's spacing."""
    named = [number for number, line in enumerate(text.splitlines()) if line.strip()]
    if named in (list(range(len(named))), list(range(0, 2 * len(named), 2))) and named != [0, 2]:
        return []
    first = next(at for at, number in enumerate(named) if at != number)
    return [("guess", f"line {first + 1} is empty, and was not counted as a class")]


def _from_yaml(text: str, name: str) -> Names:
    if not re.search(r"""(?:^|[{,\r]) *["']?(?:names|kpt_shape|nc)["']? *:|^train *: *[^\s#]""", text, re.MULTILINE):
        return Names({})
    import yaml

    try:
        # This loader leaves all values as text, so a class called "no" or "007" keeps its name.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else " ".join(str(error).split())
        raise DataError(f"{name} cannot be read as YAML: {reason[:300]}") from error
    if not isinstance(document, dict):
        return Names({})
    names = document.get("names")
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ())
    if not all(_whole(str(key)) and isinstance(value, str) for key, value in pairs):
        raise DataError(f"{name}: names must be a list of names, or map class numbers to names.")
    found = Names({int(key): value for key, value in pairs if value})
    for split in ("train", "val", "valid", "validation", "test"):
        paths = document[split] if isinstance(document.get(split), list) else [document.get(split)]
        if paths := [path for path in paths if isinstance(path, str) and path not in _NO_PATH]:
            found.splits[split] = paths
    found.root = document["path"] if isinstance(document.get("path"), str) else ""
    found.task = document["task"] if document.get("task") in ("detect", "segment", "pose", "obb") else ""
    found.channels = int(document["channels"]) if _whole(document.get("channels")) else 0
    if pairs and _whole(document.get("nc")) and int(document["nc"]) != len(pairs):
        found.flaws.append(("class_count", f"nc is {document['nc']}, but names has {len(pairs)}"))
    _add_keypoints(found, document)
    return found


def _whole(value: Any) -> bool:
    return isinstance(value, str) and value.isdecimal() and len(value) < 10


def _add_keypoints(found: Names, document: dict[str, Any]) -> None:
    match document.get("kpt_shape"):
        case [points, "2" | "3" as width] if _whole(points) and 0 < int(points) <= MAX_KEYPOINTS:
            found.kpt_shape = int(points), int(width)
        case None | "":
            return
        case other:
            wanted = f"[keypoints up to {MAX_KEYPOINTS:,}, 2 or 3]"
            found.flaws.append(("keypoint_count", f"kpt_shape must be {wanted}, got {brief(other)}"))
            return
    count, listed, flip_idx = found.kpt_shape[0], document.get("kpt_names"), document.get("flip_idx")
    numbers = {text: label for label, text in found.classes.items()}
    by_class = (
        {int(key) if _whole(key) else numbers.get(key, key): each for key, each in listed.items()}
        if type(listed) is dict
        else {}
    )
    for label, names in ({None: listed if isinstance(listed, list) else None} | by_class).items():
        found.skeletons[label], wrong = declared(count, names, (), None if flip_idx in _NO_PATH else flip_idx)
        if names and not found.skeletons[label].names:
            found.flaws.append(("keypoint_count", f"kpt_names does not have the {count} names that kpt_shape asks for"))
    if wrong:
        found.flaws.append(("flip_idx", wrong))


def _from_json(text: str) -> Names:
    """Read the dataset.json of nnU-Net or the Medical Segmentation Decathlon. A label file may have that name too."""
    try:
        document = json.loads(text)
        listed, labels = document.get("channel_names") or document.get("modality") or (), document["labels"]
        if isinstance(listed, dict):
            listed = [listed[key] for key in sorted(listed, key=lambda key: key.zfill(4))]
        channels = tuple(map(str, listed))
        by_number = all(map(_whole, labels))
        pairs = [(key, value) if by_number else (value, key) for key, value in labels.items()]
        named = {str(text): key if isinstance(key, list) else [key] for key, text in pairs}
        sets = {text: {str(identifier(each)) for each in keys} for text, keys in named.items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Names({})
    # A region of several labels names only the one that no smaller region has.
    classes = {
        int(each): text
        for text in sorted(sets, key=lambda text: -len(sets[text]))
        for each in sets[text]
        if _whole(each)
    }
    classes = {label: classes[label] for label in sorted(classes) if label}
    found = Names(classes, of_masks=True, channels=len(channels), channel_names=channels)
    order = document.get("regions_class_order")
    if isinstance(order, list) or any(len(each) > 1 for each in sets.values()):
        for text, members in sets.items():
            region = tuple(sorted(int(each) for each in members if _whole(each)))
            if any(region):
                found.regions[text] = region
        found.regions_class_order = tuple(each for each in order if type(each) is int) if type(order) is list else ()
    return found


def _from_table(rows: list[list[str]]) -> Names:
    if colours := [row for row in rows if len(row) == 4 and all(map(_whole, row[1:]))]:
        return _from_colours(colours)
    pairs = [(row[0], row[1]) for row in rows if len(row) == 2]
    if classes := {int(key): re.sub("^'(?=[-=+@'])", "", text) for key, text in pairs if _whole(key)}:
        return Names(classes, of_masks=True)
    return Names({}, aliases=dict(pairs))


def _from_colours(rows: Sequence[Sequence[str]]) -> Names:
    """Number the colours in order from 1; black and "background" are 0."""
    legend: dict[int, tuple[int, str]] = {}
    classes: dict[int, str] = {}
    for text, red, green, blue in rows:
        colour = int(red) << 16 | int(green) << 8 | int(blue)
        label = 0 if colour == 0 or text.lower() == "background" else len(classes) + 1
        legend[colour] = label, text
        if label:
            classes[label] = text
    return Names(classes, of_masks=True, legend=legend)
