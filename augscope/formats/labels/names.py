"""Files that describe a dataset: data.yaml, dataset.json, classes.txt and their like, and colour masks' legends."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.core.limits import MAX_KEYPOINTS
from augscope.core.shapes import Skeleton
from augscope.formats.labels import kinds, tabular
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
_TABLES = re.compile(r"_?classes\.csv|class_(?:dict.*|names)\.csv|.*class[-_ ]descriptions.*\.csv")
_MAPS = re.compile(r"(?:(?:id|idx|index|cat|label)\w*?(?:2|_to_)[a-z_]+|label_?map|class_(?:names|map))\.json")
_PLACEHOLDER = re.compile(r"(?:class|cls|category|label|object)[ _-]?(\d{1,9})", re.IGNORECASE)
_TASKS = ("detect", "segment", "pose", "obb", "semantic")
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
    """The kind of YOLO's labels: detect, segment, pose, obb or semantic."""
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

    @property
    def says_nothing(self) -> bool:
        """Whether the file is about something else."""
        return not (self.classes or self.aliases or self.kpt_shape or self.splits or self.channels)


def recognises(name: str) -> bool:
    """Tell by its name whether a file names classes."""
    base = name.rpartition("/")[2].lower()
    if base.endswith(".csv"):
        return bool(_TABLES.fullmatch(base))
    return base.endswith((".yaml", ".yml", ".names", ".labels")) or base in _LISTS or bool(_MAPS.fullmatch(base))


def are_placeholders(classes: Mapping[int, str], *, loosely: bool = False) -> bool:
    """Tell whether a tool made up all these names: "item" for an only class, or such as "class_3" for class 3.

    `loosely`, a name may have any number, or be nothing but one.
    """
    if list(classes.values()) == ["item"]:
        return True
    for label, name in classes.items():
        found = _PLACEHOLDER.fullmatch(name.strip())
        if not ((found and int(found[1]) == label) or (loosely and (found or name.isdecimal()))):
            return False
    return bool(classes)


def parse(text: str, name: str, findings: list[Finding]) -> Names:
    """Read the names, and add a finding for each flaw. There are no names in a file that is about something else."""
    if not text.strip() and re.search(r"(^|/)(data|dataset|classes|obj)\.\w+$", name):
        raise DataError(f"{name} is empty.")
    if suffix_of(name) in (".yaml", ".yml"):
        return _from_yaml(text, name, findings)
    if suffix_of(name) == ".json":
        return _from_json(text) if name.lower().endswith("dataset.json") else _from_map(text)
    if suffix_of(name) == ".csv":
        return _from_table(text, name)
    lines = [line.strip() for line in text.splitlines()]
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
    if line := _doubtful_empty_line(text):
        cause = "Some tools count it, and give the later names higher numbers. Remove the line, or write a name in it."
        findings.append(
            kinds.GUESS(f"{name}: line {line} is empty, and was not counted as a class.", cause=cause, file=name)
        )
    return Names(dict(enumerate(lines)))


def _doubtful_empty_line(text: str) -> int | None:
    """Return the first empty line that may stand for a class. One after every name is only the file's spacing."""
    named = [number for number, line in enumerate(text.splitlines()) if line.strip()]
    if named in (list(range(len(named))), list(range(0, 2 * len(named), 2))) and named != [0, 2]:
        return None
    return next(at + 1 for at, number in enumerate(named) if at != number)


def _from_yaml(text: str, name: str, findings: list[Finding]) -> Names:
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
    found.task = document["task"] if document.get("task") in _TASKS else ""
    if isinstance(document.get("masks_dir"), str) and document["masks_dir"] not in _NO_PATH:
        found.task = "semantic"
    if found.task == "semantic" and isinstance(mapping := document.get("label_mapping"), dict):
        # The names are those of the labels that the masks' values are mapped to.
        targets = {int(key): int(value) for key, value in mapping.items() if _whole(key) and _whole(value)}
        unmapped = {label: text for label, text in found.classes.items() if str(label) not in mapping}
        found.classes = unmapped | {key: found.classes[to] for key, to in targets.items() if to in found.classes}
    found.channels = int(document["channels"]) if _whole(document.get("channels")) else 0
    if pairs and _whole(document.get("nc")) and int(document["nc"]) != len(pairs):
        findings.append(kinds.CLASS_COUNT(f"{name}: nc is {document['nc']}, but names has {len(pairs)}.", file=name))
    _add_keypoints(found, document, name, findings)
    return found


def _whole(value: Any) -> bool:
    return isinstance(value, str) and value.isdecimal() and len(value) < 10


def _add_keypoints(found: Names, document: dict[str, Any], name: str, findings: list[Finding]) -> None:
    def wrong_count(message: str) -> None:
        cause = "The file was copied from a dataset with other keypoints."
        findings.append(kinds.KEYPOINT_COUNT(f"{name}: {message}.", cause=cause, file=name))

    match document.get("kpt_shape"):
        case [points, "2" | "3" as width] if _whole(points) and 0 < int(points) <= MAX_KEYPOINTS:
            found.kpt_shape = int(points), int(width)
        case None | "":
            return
        case other:
            wanted = f"[keypoints up to {MAX_KEYPOINTS:,}, 2 or 3]"
            wrong_count(f"kpt_shape must be {wanted}, got {brief(other)}")
            return
    count = found.kpt_shape[0]
    listed = document.get("kpt_names")
    flip_idx = None if document.get("flip_idx") in _NO_PATH else document.get("flip_idx")
    by_class: dict[int | str | None, Any] = {None: listed if isinstance(listed, list) else None}
    if isinstance(listed, dict):
        numbers = {text: label for label, text in found.classes.items()}
        for key, names in listed.items():
            by_class[int(key) if _whole(key) else numbers.get(key, key)] = names
    for label, names in by_class.items():
        found.skeletons[label], wrong = declared(count, names, (), flip_idx)
        if names and not found.skeletons[label].names:
            wrong_count(f"kpt_names does not have the {count} names that kpt_shape asks for")
    if wrong:
        findings.append(kinds.FLIP_IDX(f"{name}: {wrong}.", file=name))


def _from_map(text: str) -> Names:
    """Read ``{"0": "cat"}``, ``{"cat": 0}`` or ``["cat"]``."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return Names({})
    if isinstance(document, list):
        document = dict(enumerate(document))
    if not isinstance(document, dict):
        return Names({})
    for pairs in (list(document.items()), [(value, key) for key, value in document.items()]):
        if all(_whole(str(key)) and isinstance(name, str) and not tabular.is_image_name(name) for key, name in pairs):
            return Names({int(key): name for key, name in pairs})
    return Names({})


def _from_json(text: str) -> Names:
    """Read the dataset.json of nnU-Net or the Medical Segmentation Decathlon. A label file may have that name too."""
    try:
        document = json.loads(text)
        listed = document.get("channel_names") or document.get("modality") or ()
        labels = document["labels"]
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


def _from_table(text: str, name: str) -> Names:
    """Read a legend of colours, the names of a mask's labels, or the names of Open Images' codes."""
    starts = tabular.first_rows(text, name)
    delimiter = max(starts, key=lambda mark: sum(len(row) > 1 for row in starts[mark]))
    rows = [[cell.strip() for cell in row] for _, row in tabular.rows_of(text, name, delimiter)]
    if any(tabular.is_image_name(cell) for row in rows[:50] for cell in row):
        return Names({})  # It gives images their classes.
    pairs = [(row[0], row[1]) for row in rows if len(row) > 1 and not any(row[2:])]
    codes = {}
    for row in rows:
        code = next((cell for cell in row if cell.startswith(("/m/", "/g/"))), None)
        readable = next((cell for cell in row if cell and cell != code), None)
        if code and readable:
            codes[code] = readable
    # Too many tools have a classes.csv for its numbers to be trusted.
    if codes or name.rpartition("/")[2].lower() in ("classes.csv", "class_names.csv"):
        return Names({}, aliases=codes)
    if colours := [row for row in rows if len(row) == 4 and all(map(_whole, row[1:]))]:
        return _from_colours(colours)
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
