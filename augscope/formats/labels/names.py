"""Files that name classes: data.yaml, classes.txt and their like, and the legends of colour masks."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from augscope.errors import DataError
from augscope.formats.storage.files import suffix_of

_LISTS = {
    "classes.txt",
    "class_names.txt",
    "predefined_classes.txt",
    "labelmap.txt",
    "label_map.txt",
    "names.txt",
    "labels.txt",
}
_TABLES = re.compile(r"_classes\.csv|class_dict.*\.csv|.*class-descriptions.*\.csv")
_COLOURED = re.compile(r"([^:]+):\s*(\d{1,3}),\s*(\d{1,3}),\s*(\d{1,3})(?::.*)?")
_ROW_OF_BOXES = re.compile(r"\d(?:[\s,;]{1,9}-?[\d.]{1,30}){3}")


class Names(NamedTuple):
    """What one such file says."""

    classes: dict[int, str]
    of_masks: bool = False
    legend: dict[int, tuple[int, str]] = {}  # noqa: RUF012 - never changed
    """The label and name of each colour ``0xRRGGBB``."""
    aliases: dict[str, str] = {}  # noqa: RUF012
    """Readable names for codes, as Open Images has."""
    keypoints: int = 0
    """How many numbers follow the box in a YOLO pose."""


def recognises(name: str) -> bool:
    """Tell by its name whether a file names classes."""
    base = name.rpartition("/")[2].lower()
    return suffix_of(base) in (".yaml", ".yml", ".names", ".labels") or base in _LISTS or bool(_TABLES.fullmatch(base))


def parse(text: str, name: str) -> Names:
    """Read the names; there are none in a YAML file that is about something else."""
    if not text.strip() and re.search(r"(^|/)(data|dataset|classes|obj)\.\w+$", name):
        raise DataError(f"{name} is empty.")
    if suffix_of(name) in (".yaml", ".yml"):
        return _from_yaml(text, name)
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
    return Names(dict(enumerate(lines)))


def _from_yaml(text: str, name: str) -> Names:
    if not re.search(r"""(?:^|[{,]) *["']?names["']? *:""", text, re.MULTILINE):
        return Names({})
    import yaml

    try:
        # This loader leaves all values as text, so a class called "no" or "007" keeps its name.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        reason = "it is nested too deeply" if isinstance(error, RecursionError) else " ".join(str(error).split())
        raise DataError(f"{name} cannot be read as YAML: {reason[:300]}") from error
    names = document.get("names") if isinstance(document, dict) else None
    if not isinstance(names, list | dict):
        return Names({})
    pairs = [(str(key), value) for key, value in (names.items() if isinstance(names, dict) else enumerate(names))]
    if not all(key.isdecimal() and len(key) < 10 and isinstance(value, str) for key, value in pairs):
        raise DataError(f"{name}: names must be a list of names, or map class numbers to names.")
    match document.get("kpt_shape"):
        case [str(points), str(numbers)] if re.fullmatch(r"\d{1,4} \d", f"{points} {numbers}"):
            keypoints = int(points) * int(numbers)
        case _:
            keypoints = 0
    return Names({int(key): value for key, value in pairs if value}, keypoints=keypoints)


def _from_table(rows: list[list[str]]) -> Names:
    def whole(cell: str) -> bool:
        return cell.isdecimal() and len(cell) < 10

    if colours := [row for row in rows if len(row) == 4 and all(map(whole, row[1:]))]:
        return _from_colours(colours)
    pairs = [(row[0], row[1]) for row in rows if len(row) == 2]
    if classes := {int(key): text for key, text in pairs if whole(key)}:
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
