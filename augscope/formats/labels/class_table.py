"""Tables that give whole images their classes: in one column, or in a column of 0 and 1 for each class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import NamedTuple

from augscope.formats.labels import tabular
from augscope.formats.labels.columns import columns_of_words, image_column, places_of, roles_of, spare_columns
from augscope.formats.labels.kinds import CLASS_CONFLICT
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import class_from, guessed
from augscope.formats.labels.tabular import NO_VALUE, TableHead, is_image_name, plain_heading
from augscope.formats.labels.values import class_of, identifier, is_number, is_true, number
from augscope.formats.pairing.paths import split_named, stem_of

NAME = "table of classes"
SUFFIXES = (".csv", ".tsv", ".txt")

Splitter = Callable[[str], list[str]]
"""Takes a cell's classes apart."""

_NOT_TRUTH = re.compile(r"submission|(?<![a-z])pred(?:ict(?:ion)?)?s?(?![a-z])")
_PLURALS = ("labels", "classes", "categories", "tags", "findinglabels")
_NUMBERED_HEADING = re.compile(r"(?:label|class|category|tag)\d")
_FLAGS = {"0", "1", "0.0", "1.0", "0,0", "1,0", "-1", "-1.0", "true", "false", "yes", "no", "y", "n", "x"}
# A longer table may be sorted, so that its first rows all have one class.
_FEW_ROWS = 20
_MOST_WORDS = 4
# Where so many rows have an image of their own, a second row for an image is a slip, and not a further class.
_MOSTLY = 0.8
_LISTED = re.compile(r"(.+?\.\w{3,5})(?:[\s,;]+([^\s,;]+)|\t([^\t,;]+))")
_AT_SPACES = guessed(
    "cell", "split into several classes at their spaces", "If a class has several words, put | between classes."
)


class _ClassColumns(NamedTuple):
    """A table has either `labels`, columns that name classes, or `flags`, a column for each class."""

    image: int
    labels: tuple[int, ...] = ()
    flags: tuple[int, ...] = ()
    score: int | None = None
    subset: int | None = None
    is_valid: int | None = None
    """fastai's flag for the images that are held out."""
    label_is_guess: bool = False

    def subset_of(self, row: list[str]) -> str | None:
        if self.is_valid is not None:
            return "val" if is_true(row[self.is_valid]) else "train"
        return None if self.subset is None else row[self.subset]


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
    else:
        _read_table(file, context, sheet)
    return [sheet]


def _is_header(line: str) -> bool:
    return {"image", "label"} <= roles_of(places_of([plain_heading(cell) for cell in line.split("\t")])).keys()


def _listed(line: str) -> tuple[str, str] | None:
    """Return the image and the class of a row such as ``cats/1.jpg 3``. A list of images and their masks has none."""
    found = _LISTED.fullmatch(line.strip())
    if found is None or not is_image_name(found[1]):
        return None
    label = found[2] or found[3]
    return (found[1], label) if _may_be_class(label) else None


def _may_be_class(text: str) -> bool:
    return "." not in text and len(text.split()) <= _MOST_WORDS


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
            sheet.pictures[image] = ImageReference(file.name, image)


def _read_table(file: LabelFile, context: ReadContext, sheet: LabelSheet) -> None:
    start, columns = _find_columns(file, context)
    records = list(tabular.records_of(file.text, file.name, start))
    cells = Counter(row[at].strip() for _, row in records for at in columns.labels if at < len(row))
    headings = {plain_heading(cell) for at, cell in enumerate(start.header) if at in columns.labels}
    is_plural = not headings.isdisjoint(_PLURALS)
    split = _splitter(sheet, cells, is_plural, "tags" in headings)
    has_one_class_each = len(columns.labels) == 1 and split is _whole and not is_plural and columns.score is None
    images = [row[columns.image].strip() if columns.image < len(row) else "" for _, row in records]
    is_exclusive = has_one_class_each and len(set(images)) >= _MOSTLY * len(images)
    for image, (line, row) in zip(images, records, strict=True):
        picture = ImageReference(file.name, image)
        is_one_cell = sum(bool(cell.strip()) for cell in row) == 1
        if tabular.is_total(image) or (is_one_cell and not is_image_name(image) and not context.has_image(picture)):
            continue
        with sheet.row(image, line):
            if not image:
                raise ValueError("it names no image")
            row = tabular.padded(row, len(start.header or start.rows[0]))
            classes = _flagged(row, start, columns) if columns.flags else _named(row, columns, split)
            earlier = sheet.image_labels.get(image, classes)
            if is_exclusive and classes and classes != earlier:
                reason = f"{image:.100} is in two classes, {earlier[0]} and {classes[0]}"
                sheet.flaw(image, line, reason, CLASS_CONFLICT)
            elif classes or not has_one_class_each:  # Otherwise nobody has labelled it yet.
                sheet.pictures.setdefault(image, picture._replace(subset=columns.subset_of(row)))
                sheet.add_image_labels(image, classes)
    used = {columns.image, *columns.labels, *columns.flags, columns.score, columns.subset, columns.is_valid}
    tabular.remark_unused(sheet, start, used)
    if columns.label_is_guess:
        sheet.remark(class_from(start.header[columns.labels[0]]), None, "", len(sheet.pictures))
    sheet.classes = {label: start.header[at].strip() for label, at in enumerate(columns.flags)}


def _find_columns(file: LabelFile, context: ReadContext) -> tuple[TableHead, _ClassColumns]:
    def is_present(cell: str) -> bool:
        return context.has_image(ImageReference(file.name, cell))

    def names_image(cell: str) -> bool:
        return is_image_name(cell) or is_present(cell)

    found = []
    for start in tabular.starts_of(file.text, file.name):
        first = start.header[0]
        if image_column(start.header) is not None or (not is_number(first) and is_present(first)):
            # A row that names an image is no header, but may be the first of a table without one.
            headless = TableHead(start.delimiter, start.header_rows - 1, [], [start.header, *start.rows])
            if columns := _without_header(headless):
                found.append((headless, columns))
        if image_column(start.header) is None and start.rows and (columns := _under_header(start, names_image)):
            found.append((start, columns))
    if not found:
        raise NotLabels(
            f"{file.name} names no box columns and no column of classes. "
            "Head them xmin, ymin, xmax, ymax, or x, y, width, height, or else filename, class."
        )

    def rank(candidate: tuple[TableHead, _ClassColumns]) -> tuple[bool, ...]:
        """A title such as "Photos, labels" passes for a header too, but has no image right under it."""
        start, columns = candidate
        cells_below = start.rows[0][columns.image : columns.image + 1]
        return any(map(names_image, cells_below)), not columns.label_is_guess, bool(start.header)

    return max(found, key=rank)


def _without_header(start: TableHead) -> _ClassColumns | None:
    """Take rows of an image and a class in either order, and perhaps a split, as Vertex AI has them."""
    row = start.rows[0]
    image = image_column(row) or 0
    others = [at for at, cell in enumerate(row) if cell.strip() and at != image]
    subset = None
    if len(others) == 2 and (subset := next((at for at in others if split_named(row[at])), None)) is not None:
        others.remove(subset)
    if start.header_rows or len(others) != 1 or not _may_be_class(row[others[0]]):
        return None
    return _ClassColumns(image, (others[0],), subset=subset)


def _under_header(start: TableHead, names_image: Callable[[str], bool]) -> _ClassColumns | None:
    headings = [plain_heading(cell) for cell in start.header]
    places = places_of(headings)
    roles = roles_of(places)
    image = _image(start, roles, names_image)
    if image is None:
        return None
    columns = _ClassColumns(image, score=roles.get("score"), subset=roles.get("subset"), is_valid=places.get("isvalid"))
    if columns.score is not None and not {cell.lower() for cell in start.column(columns.score)} <= _FLAGS:
        return None  # A model's answers.
    used = {image, columns.score, columns.subset, columns.is_valid}
    flags = [at for at in range(len(headings)) if at not in used and _is_flag_column(start, at)]
    label = roles.get("label")
    is_one_of_the_flags = label in flags and len(flags) > 2  # One of many classes may be called "tag".
    if label is not None and label != image and not is_one_of_the_flags:
        return columns._replace(labels=(label,))
    if len(flags) > 1:
        return columns._replace(flags=tuple(flags))
    if numbered := [at for at, heading in enumerate(headings) if _NUMBERED_HEADING.fullmatch(heading)]:
        return columns._replace(labels=tuple(numbered))
    label = _only_candidate(start, image, used)
    return None if label is None else columns._replace(labels=(label,), label_is_guess=True)


def _image(start: TableHead, roles: dict[str, int], names_image: Callable[[str], bool]) -> int | None:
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


def _only_candidate(start: TableHead, image: int, used: Collection[int | None]) -> int | None:
    """Return the one column that could hold classes: of words, or else of small whole numbers."""
    candidates = columns_of_words(start, used)
    if not is_number(start.first_record[image]):
        candidates = candidates or [at for at in spare_columns(start, used) if _is_numbered(start.column(at))]
    elif plain_heading(start.header[image]) == "id":  # "1,cat" may just number a class.
        return None
    candidates = [at for at in candidates if len(set(start.column(at))) > 1 or len(start.rows) > _FEW_ROWS]
    return candidates[0] if len(candidates) == 1 else None


def _is_flag_column(start: TableHead, at: int) -> bool:
    cells = start.column(at)
    heading = plain_heading(start.header[at])
    is_id = re.search(r"(?:^|[\W_])id$", start.header[at].strip().lower())
    is_counter = not heading or is_id or re.fullmatch(r"k?fold|index|unnamed\d*", heading)
    return bool(cells) and not is_counter and {cell.lower() for cell in cells} <= _FLAGS


def _is_numbered(cells: list[str]) -> bool:
    """Tell whether cells are the numbers of classes, and no measurements."""
    return bool(cells) and all(type(value := identifier(cell)) is int and 0 <= value < 20 for cell in cells)


def _splitter(sheet: LabelSheet, cells: Counter[str], is_plural: bool, are_tags: bool) -> Splitter:
    """Tell from all cells what divides their classes. Commas and spaces may also be part of one name."""
    if any(cell.startswith("[") and cell.endswith("]") for cell in cells):
        return _listed_in_brackets
    for mark in "|;":
        if any(mark in cell for cell in cells):
            return lambda cell: cell.split(mark)
    if any("," in cell for cell in cells) and (is_plural or _share_parts(cells, ",")):
        return lambda cell: cell.split(",")
    spaced = [cell for cell in cells if " " in cell]
    words = {word for cell in spaced for word in cell.split()}
    if words and all(map(str.isdecimal, words)):
        return str.split
    # "barn owl" beside "owl" is one name, unless most words turn up in several combinations.
    uses = Counter(word for cell in cells for word in set(cell.split()))
    recombine = not words.isdisjoint(cells) and 2 * sum(uses[word] > 1 for word in words) > len(words)
    recombine |= are_tags and sum(uses[word] > 1 for word in words) > 1
    if is_plural and (recombine or any("_" in word for word in words)):
        sheet.remark(_AT_SPACES, None, "", sum(cells[cell] for cell in spaced))
        return str.split
    return _whole


def _whole(cell: str) -> list[str]:
    return [cell]


def _listed_in_brackets(cell: str) -> list[str]:
    return [part.strip(" '\"") for part in re.split(r",|(?<=['\"\d])\s+", cell.strip("[]"))]


def _share_parts(cells: Collection[str], mark: str) -> bool:
    parts = Counter(part.strip() for cell in cells for part in cell.split(mark))
    return max(parts.values()) > 1


def _flagged(row: list[str], start: TableHead, columns: _ClassColumns) -> list[int | str]:
    for at in columns.flags:
        if row[at].strip().lower() not in _FLAGS | NO_VALUE:
            raise ValueError(f"{start.header[at].strip():.40} must be 0 or 1, got {row[at].strip():.20}")
    return [label for label, at in enumerate(columns.flags) if is_true(row[at])]


def _named(row: list[str], columns: _ClassColumns, split: Splitter) -> list[int | str]:
    if columns.score is not None and number(row[columns.score]) == 0:
        return []  # Open Images lists the classes that an image was seen not to have.
    parts = (part.strip() for at in columns.labels for part in split(row[at].strip()))
    return [class_of(part) for part in parts if part.lower() not in NO_VALUE - {"none"}]
