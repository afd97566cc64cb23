"""Which column of a table holds what, told from the names that tools and people give them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from augscope.formats.images import SUFFIXES
from augscope.formats.labels.label_sheet import BOX_FORMATS, BoxFormat
from augscope.formats.storage.files import suffix_of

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
    "imageid imgid image photo imageurl url frame",
    "label": "classname labelname categoryname class label category classid categoryid labelid cls labels classes "
    "classlabel objectclass object species celltype type tag target",
    "score": "score confidence conf probability prob scores confidencescore",
    "crowd": "iscrowd crowd isgroupof",
    "subset": "split subset set partition",
    "imagew": "imagewidth imgwidth imgw imagew",
    "imageh": "imageheight imgheight imgh imageh",
}
_BOX_PREFIX = re.compile("^(?:boundingbox|bndbox|bbox|box|bb|rect)(?=.)")
_UNIT = re.compile(r"[(\[].*?[)\]]|[ _](?:px|pixels?|norm|normali[sz]ed|rel)$")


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

    @property
    def used(self) -> set[int | None]:
        """The columns that are read."""
        return {*self.box, *(self.size or ()), self.image, self.label, self.score, self.crowd, self.subset}


def from_header(header: Sequence[str], first_row: Sequence[str] = ()) -> Columns | None:
    """Return the columns that a header names, with the help of the row under it; None if it names no box."""
    names = [re.sub(r"[\W_]", "", _UNIT.sub("", cell[:80].strip().lower())) for cell in header]
    bare = {_BOX_PREFIX.sub("", name): at for at, name in enumerate(names) if _BOX_PREFIX.match(name)}
    plain = {name: at for at, name in reversed(list(enumerate(names)))}
    # bbox_width is the box's, where width beside it is the image's.
    known = plain | {name: at for name, at in bare.items() if name not in ("label", "class", "image")}
    found: dict[str, int] = {}
    for role, spellings in _NAMES.items():
        found |= next(({role: known[name]} for name in spellings.split() if name in known), {})
    if all(name in known for name in ("x0", "y0", "x1", "y1")) and "x2" not in known:
        found |= {"x1": known["x0"], "y1": known["y0"], "x2": known["x1"], "y2": known["y1"]}
    columns = _box(found, names)
    if columns is None:
        return None
    label, image = found.get("label"), found.get("image")
    if image is None:
        image = image_column(first_row[: len(header)])
    if (
        image is None
        and re.fullmatch("(?!class|label|category).*id", names[0])
        and not "".join(first_row[:1]).isdigit()
    ):
        image = 0
    # "name" is the class, unless another column has that and there is no score beside them, as Ultralytics writes.
    if "name" in known and known["name"] != image:
        if image is None and label is not None and "score" not in found:
            image = known["name"]
        elif label is None or (label < len(first_row) and first_row[label].strip().isdigit()):
            label = known["name"]
    size = found.get("imageh", plain.get("height")), found.get("imagew", plain.get("width"))
    return columns._replace(
        image=image,
        label=label,
        score=found.get("score"),
        crowd=found.get("crowd"),
        subset=found.get("subset"),
        size=None if size[0] is None or size[1] is None or set(size) & set(columns.box) else (size[0], size[1]),
    )


def image_column(row: Sequence[str]) -> int | None:
    """Return the first column that holds an image's file name."""
    return next((at for at, cell in enumerate(row) if suffix_of(cell.strip()) in SUFFIXES), None)


def _box(found: dict[str, int], names: list[str]) -> Columns | None:
    quadrilateral = [f"{axis}{corner}" for corner in "1234" for axis in "xy"]
    if set(quadrilateral) <= set(names):
        return Columns(tuple(map(names.index, quadrilateral)), ("xyxy",))
    ways: list[tuple[str, tuple[BoxFormat, ...]]] = [
        ("x1 y1 x2 y2", ("xyxy",)),
        ("x y x2 y2", ("xyxy",)),
        ("x1 y1 w h", ("xywh",)),
        ("cx cy w h", ("cxcywh",)),
        ("x y w h", ("xywh", "cxcywh")),
    ]
    for roles, formats in ways:
        if all(role in found for role in roles.split()):
            return Columns(tuple(found[role] for role in roles.split()), formats, presumed=len(formats) > 1)
    if "box" in found:
        named = tuple(each for each in BOX_FORMATS if each == names[found["box"]])
        return Columns((found["box"],), named or BOX_FORMATS)
    return None


def from_values(kinds: str, image: int | None) -> Columns | None:
    """Guess the columns of a table without known names from their values.

    `kinds` has a letter a column: ``i`` for whole numbers, ``u`` for others from 0 to 1, ``f`` for the remaining
    numbers, and ``t`` for text. The box is a run of exactly four numbers, once a class before it and a score behind
    it are set aside; where that could be done in two ways there is no answer.
    """
    runs = list(re.finditer("[iuf]{4,}", kinds))
    if len(runs) != 1:
        return None
    start, stop = runs[0].span()
    label = next((at for at, kind in enumerate(kinds) if kind == "t" and at != image), None)
    score = next((at for at, kind in enumerate(kinds) if kind == "u" and not start <= at < stop), None)
    run = kinds[start:stop]
    if len(run) == 5 and run[4] == "u" and (run[0] != "i" or "u" not in run[:4]):
        score = stop - 1
    elif len(run) == 6 and run[4:] == "ui":
        score, label = stop - 2, stop - 1
    elif len(run) in (5, 6) and run[0] == "i" and run[5:] in ("", "u") and "i" not in run[1:5]:
        label, score, start = start, stop - 1 if len(run) == 6 else score, start + 1
    elif len(run) == 5 and run[4] == "i" and "i" not in run[:4]:
        label = stop - 1
    elif len(run) != 4:
        return None
    return Columns(tuple(range(start, start + 4)), BOX_FORMATS, image=image, label=label, score=score)
