"""Tables that give whole images their classes: in one column, or in a column of 0 and 1 for each class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

from augscope.formats.labels import tabular
from augscope.formats.labels.columns import columns_of_words, image_column, places_of, roles_of, spare_columns
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import class_from, guessed, not_kept
from augscope.formats.labels.tabular import NO_VALUE, Start, is_image_name, plain_heading
from augscope.formats.labels.values import class_of, identifier, is_number, is_true, number
from augscope.formats.pairing.paths import stem_of

NAME = "table of classes"
SUFFIXES = (".csv", ".tsv", ".txt")

_NOT_TRUTH = re.compile(r"submission|(?<![a-z])pred(?:ict(?:ion)?)?s?(?![a-z])")
_PLURALS = ("labels", "classes", "categories", "tags", "findinglabels")
_FLAGS = {"0", "1", "0.0", "1.0", "0,0", "1,0", "-1", "-1.0", "true", "false", "yes", "no"}
# A longer table may be sorted, so that its first rows all have one class.
_FEW_ROWS = 20
_LISTED = re.compile(r"(.+?\.\w{3,5})[\s,;]+([^\s,;]+)")
_AT_SPACES = guessed(
    "cell", "split into several classes at their spaces", "If a class has several words, put | between classes."
)


class _ClassColumns(NamedTuple):
    """A table has either a `label` column or `flags`, a column for each class."""

    image: int
    label: int | None = None
    flags: tuple[int, ...] = ()
    score: int | None = None
    subset: int | None = None
    label_is_guess: bool = False


def recognises(file: LabelFile) -> bool:
    """Take any table that no other format has taken, and a text file whose rows are an image and a class."""
    if file.suffix != ".txt":
        return True
    if file.has_image or not file.first_lines:
        return False
    return all(map(_listed, file.first_lines)) or any("\t" in line and _is_header(line) for line in file.first_lines)


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read the classes. An image may have several in one cell, or a row for each."""
    if _NOT_TRUTH.search(stem_of(file.name)) and not file.named:
        raise NotLabels(f"{file.name} is named as a model's answers, so its classes are not taken for labels.")
    sheet = LabelSheet(NAME, file.name)
    if file.suffix == ".txt" and all(map(_listed, file.first_lines)):
        _read_list(file, sheet)
        return [sheet]
    start, columns = _find_columns(file, context)
    records = list(tabular.records_of(file.text, file.name, start))
    split = _splitter(sheet, start, columns, [row for _, row in records])
    for line, row in records:
        image = row[columns.image].strip() if columns.image < len(row) else ""
        is_remark = sum(bool(cell.strip()) for cell in row) == 1 and not context.has_image(_picture(sheet, image))
        if tabular.is_total(image) or (is_remark and not is_image_name(image)):
            continue
        with sheet.row(image, line):
            if not image:
                raise ValueError("it names no image")
            row = tabular.padded(row, len(start.header or start.rows[0]))
            subset = None if columns.subset is None else row[columns.subset]
            sheet.pictures.setdefault(image, _picture(sheet, image)._replace(subset=subset))
            sheet.add_image_labels(image, _classes(row, start, columns, split))
    used = {columns.image, columns.label, columns.score, columns.subset, *columns.flags}
    for at, title in enumerate(start.header):
        if title.strip() and at not in used:
            sheet.remark(not_kept("column"), None, f'"{title.strip():.40}"')
    if columns.label is not None and columns.label_is_guess:
        sheet.remark(class_from(start.header[columns.label]), None, "", len(sheet.pictures))
    sheet.classes = {label: start.header[at].strip() for label, at in enumerate(columns.flags)}
    return [sheet]


def _picture(sheet: LabelSheet, image: str) -> ImageReference:
    return ImageReference(sheet.origin, image)


def _is_header(line: str) -> bool:
    return {"image", "label"} <= roles_of(places_of([plain_heading(cell) for cell in line.split("\t")])).keys()


def _listed(line: str) -> tuple[str, str] | None:
    """Return the image and the class of a row such as ``cats/1.jpg 3``. A list of images and their masks has none."""
    found = _LISTED.fullmatch(line.strip())
    if found is None or not is_image_name(found[1]) or "." in found[2]:
        return None
    return found[1], found[2]


def _read_list(file: LabelFile, sheet: LabelSheet) -> None:
    for line, content in enumerate(file.text.splitlines(), 1):
        if not content.strip():
            continue
        with sheet.row(None, line):
            listed = _listed(content)
            if listed is None:
                raise ValueError("expected an image's name and a class")
            image, label = listed
            sheet.add_image_labels(image, [class_of(label)])
            sheet.pictures[image] = _picture(sheet, image)


def _find_columns(file: LabelFile, context: ReadContext) -> tuple[Start, _ClassColumns]:
    def names_image(cell: str) -> bool:
        return is_image_name(cell) or context.has_image(ImageReference(file.name, cell))

    found = []
    for start in tabular.starts_of(file.text, file.name):
        if image_column(start.header) is not None:
            # A row that names an image is no header, but may be the first of a table without one.
            start = Start(start.delimiter, start.header_rows - 1, [], [start.header, *start.rows])
        if start.rows and (columns := _columns(start, names_image)):
            found.append((start, columns))
    if not found:
        raise NotLabels(
            f"{file.name} names no box columns and no column of classes. "
            "Head them xmin, ymin, xmax, ymax, or x, y, width, height, or else filename, class."
        )

    def rank(candidate: tuple[Start, _ClassColumns]) -> tuple[bool, ...]:
        """A title such as "Photos, labels" passes for a header too, but has no image right under it."""
        start, columns = candidate
        cells_below = start.rows[0][columns.image : columns.image + 1]
        return bool(start.header), any(map(names_image, cells_below)), not columns.label_is_guess

    return max(found, key=rank)


def _columns(start: Start, names_image: Callable[[str], bool]) -> _ClassColumns | None:
    if not start.header:
        first = [cell for cell in start.rows[0] if cell.strip()]
        has_two = len(first) == 2 and is_image_name(start.rows[0][0]) and start.header_rows == 0
        return _ClassColumns(0, 1) if has_two and "." not in first[1] and len(first[1].split()) <= 4 else None
    roles = roles_of(places_of([plain_heading(cell) for cell in start.header]))
    image = _image(start, roles, names_image)
    if image is None:
        return None
    columns = _ClassColumns(image, score=roles.get("score"), subset=roles.get("subset"))
    if columns.score is not None and not {cell.lower() for cell in start.column(columns.score)} <= _FLAGS:
        return None  # A model's answers.
    used = {image, columns.score, columns.subset}
    flags = [at for at in range(len(start.header)) if at not in used and _is_flag_column(start, at)]
    spare = spare_columns(start, used)
    label = roles.get("label")
    if label not in (None, image) and not (
        label in flags and len(flags) > 2
    ):  # One of many classes may be called "tag".
        return columns._replace(label=label)
    if len(flags) > 1:
        return columns._replace(flags=tuple(flags))
    candidates = columns_of_words(start, used)
    if not is_number(start.first_record[image]):  # "1,cat" may just number a class.
        candidates = candidates or [at for at in spare if _is_numbered(start.column(at))]
    elif plain_heading(start.header[image]) == "id":
        return None
    candidates = [at for at in candidates if len(set(start.column(at))) > 1 or len(start.rows) > _FEW_ROWS]
    return columns._replace(label=candidates[0], label_is_guess=True) if len(candidates) == 1 else None


def _image(start: Start, roles: dict[str, int], names_image: Callable[[str], bool]) -> int | None:
    """Return the column of images. One without extensions must name images that are there."""
    first = start.first_record[: len(start.header)]
    if sum(bool(cell.strip()) for cell in start.header) < 2:
        return None
    if (at := image_column(first)) is not None:
        return at
    candidates = [roles["image"]] if "image" in roles else [0, 1]
    for at in candidates:
        is_named = "image" in roles or re.search("id|name|image", plain_heading(start.header[at]))
        if is_named and at < len(first) and at != roles.get("label") and any(map(names_image, start.column(at))):
            return at
    return None


def _is_flag_column(start: Start, at: int) -> bool:
    cells = start.column(at)
    heading = plain_heading(start.header[at])
    is_counter = not heading or re.fullmatch(r"k?fold|index|unnamed\d*|id", heading)
    return bool(cells) and not is_counter and {cell.lower() for cell in cells} <= _FLAGS


def _is_numbered(cells: list[str]) -> bool:
    """Tell whether cells are the numbers of classes, and no measurements."""
    return bool(cells) and all(type(value := identifier(cell)) is int and 0 <= value < 20 for cell in cells)


def _splitter(
    sheet: LabelSheet, start: Start, columns: _ClassColumns, rows: list[list[str]]
) -> Callable[[str], list[str]]:
    """Return the function that takes a cell's classes apart. Commas and spaces may also be part of one name."""
    if columns.label is None:
        return lambda cell: []
    cells = Counter(row[columns.label].strip() for row in rows if columns.label < len(row))
    heading = plain_heading(start.header[columns.label]) if start.header else ""
    is_plural = heading in _PLURALS
    if any(cell.startswith("[") and cell.endswith("]") for cell in cells):
        return lambda cell: [part.strip(" '\"") for part in re.split(r",|(?<=['\"\d])\s+", cell.strip("[]"))]
    for mark in "|;":
        if any(mark in cell for cell in cells):
            return lambda cell: cell.split(mark)
    if any("," in cell for cell in cells) and (is_plural or _share_parts(cells, ",")):
        return lambda cell: cell.split(",")
    spaced = [cell for cell in cells if " " in cell]
    words = {word for cell in spaced for word in cell.split()}
    if words and all(map(str.isdecimal, words)):
        return str.split
    if is_plural and (not words.isdisjoint(cells) or any("_" in word for word in words)):
        sheet.remark(_AT_SPACES, None, "", sum(cells[cell] for cell in spaced))
        return str.split
    return lambda cell: [cell]


def _share_parts(cells: Collection[str], mark: str) -> bool:
    parts = Counter(part.strip() for cell in cells for part in cell.split(mark))
    return max(parts.values()) > 1


def _classes(
    row: list[str], start: Start, columns: _ClassColumns, split: Callable[[str], list[str]]
) -> list[int | str]:
    if columns.label is None:
        for at in columns.flags:
            if row[at].strip().lower() not in _FLAGS | NO_VALUE:
                raise ValueError(f"{start.header[at].strip():.40} must be 0 or 1, got {row[at].strip():.20}")
        return [label for label, at in enumerate(columns.flags) if is_true(row[at])]
    if columns.score is not None and number(row[columns.score]) == 0:
        return []  # Open Images lists the classes that an image was seen not to have.
    parts = (part.strip() for part in split(row[columns.label].strip()))
    return [class_of(part) for part in parts if part.lower() not in NO_VALUE - {"none"}]
