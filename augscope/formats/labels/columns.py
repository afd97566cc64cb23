"""Which column of a table holds what, told from the names that tools and people give them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from augscope.formats.labels.label_sheet import BOX_FORMATS, BoxFormat
from augscope.formats.labels.tabular import TableHead, is_image_name, plain_heading
from augscope.formats.labels.values import is_number, number

# Each role's names, the most telling first, in lower case and without spaces or punctuation.
_NAMES = {
    "x1": "xmin x1 left xtl minx x0 xleft topleftx tlx startx xstart",
    "y1": "ymin y1 top ytl miny y0 ytop toplefty tly starty ystart",
    "x2": "xmax x2 right xbr maxx xright bottomrightx brx endx xend",
    "y2": "ymax y2 bottom ybr maxy ybottom bottomrighty bry endy yend",
    "cx": "cx xc xcenter centerx xcentre centrex xmid",
    "cy": "cy yc ycenter centery ycentre centrey ymid",
    "x": "x",
    "y": "y",
    "w": "w width",
    "h": "h height",
    "box": "bbox box boundingbox bboxes boxes xyxy xywh cxcywh coordinates coords",
    "image": "filename imagefilename imagename imagepath imagefile filepath imgname imgpath image img file path fname "
    "imageid imgid photo imageurl url frame",
    "label": "classname labelname categoryname class label category labels classes categories classid categoryid "
    "labelid cls classlabel objectclass object species celltype type tag tags target findinglabel findinglabels dx "
    "diagnosis disease",
    "score": "score confidence conf probability prob scores confidencescore",
    "crowd": "iscrowd crowd isgroupof",
    "difficult": "difficult isdifficult",
    "subset": "split subset set partition dataset usage",
    "imagew": "imagewidth imgwidth imgw imagew",
    "imageh": "imageheight imgheight imgh imageh",
}
_BOX_PREFIX = re.compile("^(?:boundingbox|bndbox|bbox|box|bb|rect)(?=.)")
_BOX_WAYS: list[tuple[str, tuple[BoxFormat, ...]]] = [
    ("x1 y1 x2 y2", ("xyxy",)),
    ("x y x2 y2", ("xyxy",)),
    ("x1 y1 w h", ("xywh",)),
    ("cx cy w h", ("cxcywh",)),
    ("x y w h", ("xywh", "cxcywh")),
]
_QUADRILATERAL = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
# What tables say of an image or an object beside its class.
_NO_CLASS = re.compile(
    r"^(?:unnamed\d*|index|text|pose|camera|usage|stage|phase|mode|dataset|status|age|sex|gender)?$|id$|by$|source$|path|file|"
    r"url|caption|title|descr|comment|note|remark|prompt|date|time|width|height|size|fold|split|count|licen[sc]e|"
    r"author|annotator|user|hash|md5|trunc|occlu"
)
_MOST_WORDS = 4


class Columns(NamedTuple):
    """Where a table keeps each thing. `box` has four columns, eight for four corners, or one that lists four."""

    box: tuple[int, ...]
    box_formats: tuple[BoxFormat, ...]
    presumed: bool = False
    image: int | None = None
    label: int | None = None
    score: int | None = None
    crowd: int | None = None
    size: tuple[int, int] | None = None
    subset: int | None = None
    difficult: int | None = None
    label_is_guess: bool = False

    @property
    def used(self) -> set[int | None]:
        """The columns that are read."""
        single = self.image, self.label, self.score, self.crowd, self.subset, self.difficult
        return {*self.box, *(self.size or ()), *single}


def places_of(names: Sequence[str]) -> dict[str, int]:
    """Return the first column of each name."""
    places: dict[str, int] = {}
    for at, name in enumerate(names):
        places.setdefault(name, at)
    return places


def roles_of(places: dict[str, int]) -> dict[str, int]:
    """Return the column of each role that one of the plain headings in `places` names."""
    roles = {}
    for role, spellings in _NAMES.items():
        for spelling in spellings.split():
            if spelling in places:
                roles[role] = places[spelling]
                break
    return roles


def from_header(start: TableHead) -> Columns | None:
    """Return the columns that a header names, with the help of the rows under it; None if it names no box."""
    names = [plain_heading(cell) for cell in _unbracketed(start.header)]
    plain = places_of(names)
    places = dict(plain)
    # bbox_width is the box's, where width beside it is the image's.
    for at, name in enumerate(names):
        bare = _BOX_PREFIX.sub("", name)
        if bare not in (name, "label", "class", "image"):
            places[bare] = at
    roles = roles_of(places)
    if {"x0", "y0", "x1", "y1"} <= places.keys() and "x2" not in places:
        roles.update(x1=places["x0"], y1=places["y0"], x2=places["x1"], y2=places["y1"])
    columns = _box(roles, names)
    if columns is None:
        return None
    image, label = _image_and_label(start, names, roles)
    height = roles.get("imageh", plain.get("height"))
    width = roles.get("imagew", plain.get("width"))
    if height is not None and width is not None and {height, width}.isdisjoint(columns.box):
        columns = columns._replace(size=(height, width))
    columns = columns._replace(
        image=image,
        label=label,
        score=roles.get("score"),
        crowd=roles.get("crowd"),
        subset=roles.get("subset"),
        difficult=roles.get("difficult"),
    )
    if label is None and len(worded := columns_of_words(start, columns.used)) == 1:
        return columns._replace(label=worded[0], label_is_guess=True)
    return columns


def _unbracketed(header: list[str]) -> list[str]:
    """Give each of a box's columns its name, where they stand under one heading such as ``Bbox [x,y,w,h]``."""
    cells = list(header)
    for at, cell in enumerate(header):
        bracket = re.search(r"[(\[]([^)\]]*)([)\]]?)", cell[:80])
        if bracket is None:
            continue
        listed = re.split("[,;]", bracket[1])
        if not bracket[2]:  # It was not quoted, and so fell into several cells.
            if not any(mark in each for each in header[at + 1 : at + 3] for mark in ")]"):
                cells[at] = bracket[1]
        elif len(listed) == 4 and [each.strip() for each in header[at + 1 : at + 4]] == [""] * 3:
            cells[at : at + 4] = listed
    return cells


def _image_and_label(start: TableHead, names: list[str], roles: dict[str, int]) -> tuple[int | None, int | None]:
    first_row = start.first_record
    image = roles.get("image")
    label = roles.get("label")
    if image is None:
        image = image_column(first_row[: len(names)])
    starts_with_id = re.fullmatch("(?!class|label|category).*id", names[0])
    if image is None and starts_with_id and not "".join(first_row[:1]).isdigit():
        image = 0
    if "name" not in names or names.index("name") == image:
        return image, label
    # "name" is the class, unless another column has that and there is no score beside them, as Ultralytics writes.
    if image is None and label is not None and "score" not in roles:
        return names.index("name"), label
    if label is None or (label < len(first_row) and first_row[label].strip().isdigit()):
        return image, names.index("name")
    return image, label


def image_column(row: Sequence[str]) -> int | None:
    """Return the first column that holds an image's file name."""
    return next((at for at, cell in enumerate(row) if is_image_name(cell)), None)


def spare_columns(start: TableHead, used: Collection[int | None]) -> list[int]:
    """Return the columns that have no role, and whose headings do not rule out that they hold classes."""
    headings = enumerate(map(plain_heading, start.header))
    return [at for at, heading in headings if at not in used and not _NO_CLASS.search(heading)]


def columns_of_words(start: TableHead, used: Collection[int | None]) -> list[int]:
    """Return the spare columns whose cells could be the names of classes."""
    columns = {at: start.column(at) for at in spare_columns(start, used)}
    return [at for at, cells in columns.items() if cells and all(map(_is_class_name, cells))]


def _is_class_name(cell: str) -> bool:
    if is_number(cell) or is_image_name(cell) or "{" in cell or cell.lower() in ("true", "false", "yes", "no"):
        return False
    is_short = all(len(part.split()) <= _MOST_WORDS for part in cell.split("|"))
    return is_short and any(map(str.isalpha, cell))


def _box(roles: dict[str, int], names: list[str]) -> Columns | None:
    if set(_QUADRILATERAL) <= set(names):
        return Columns(tuple(map(names.index, _QUADRILATERAL)), ("xyxy",))
    for needed, formats in _BOX_WAYS:
        if all(role in roles for role in needed.split()):
            return Columns(tuple(roles[role] for role in needed.split()), formats, presumed=len(formats) > 1)
    if "box" in roles:
        named = tuple(each for each in BOX_FORMATS if each == names[roles["box"]])
        return Columns((roles["box"],), named or BOX_FORMATS)
    return None


def from_values(body: list[list[str]], image: int | None) -> Columns | None:
    """Guess the columns of a table without known names from the values in its rows.

    The box is a run of exactly four numbers, once a class before it and a score behind it are set aside. Where that
    could be done in two ways there is no answer.
    """
    kinds = "".join(map(_kind, zip(*body, strict=True)))
    runs = list(re.finditer("[iuf]{4,}", kinds))
    if len(runs) != 1:
        return None
    start, stop = runs[0].span()
    if all(number(cell) in (-1, 0, 1) for row in body for cell in row[start:stop]):
        return None  # A column for each class.
    if kinds[start:stop] == "iiuu" and number(body[0][start]) > 1:
        return None  # An image's size and the size of its pixels.
    label = next((at for at, kind in enumerate(kinds) if kind == "t" and at != image), None)
    score = next((at for at, kind in enumerate(kinds) if kind == "u" and not start <= at < stop), None)
    run = kinds[start:stop]
    if len(run) == 5 and run[4] == "u" and (run[0] != "i" or "u" not in run[:4]):
        score = stop - 1
    elif len(run) == 6 and run[4:] == "ui":
        score = stop - 2
        label = stop - 1
    elif len(run) in (5, 6) and run[0] == "i" and run[5:] in ("", "u") and "i" not in run[1:5]:
        label = start
        start += 1
        if len(run) == 6:
            score = stop - 1
    elif len(run) == 5 and run[4] == "i" and "i" not in run[:4]:
        label = stop - 1
    elif len(run) != 4:
        return None
    return Columns(tuple(range(start, start + 4)), BOX_FORMATS, image=image, label=label, score=score)


def _kind(column: tuple[str, ...]) -> str:
    """Return ``i`` for whole numbers, ``u`` for others from 0 to 1, ``f`` for the remaining ones, ``t`` for text."""
    if not all(map(is_number, column)):
        return "t"
    values = list(map(number, column))
    if all(value.is_integer() for value in values):
        return "i"
    return "u" if all(0 <= value <= 1 for value in values) else "f"
