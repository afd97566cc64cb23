"""Pascal VOC. Coordinates are taken as written, since most tools that write it count from 0."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from augscope.formats.labels.segments import bounds_of, pack_rings
from augscope.formats.labels.sheet import ROW_ERRORS, Picture, Sheet, number, size_of


def new_sheet(folder: str) -> Sheet:
    """Start a sheet for a folder's files."""
    return Sheet("Pascal VOC", folder)


def parse(root: Element, name: str, sheet: Sheet) -> None:
    """Add one image's ``<annotation>`` to the sheet."""
    size = size_of(root.findtext("size/height"), root.findtext("size/width"))
    image = (root.findtext("filename") or root.findtext("path") or "").strip()
    sheet.pictures[name] = Picture(name, image or None, size=size, own_file=True)
    # Only direct children: a person's <part>s have names and boxes too.
    for at, entry in enumerate(root.findall("object") or root.findall("*/object")):
        try:
            ring = [number(point.text) for point in entry.iterfind("polygon//*") if point.tag[:1] in ("x", "y")]
            if entry.find("bndbox") is None and len(ring) >= 6:
                box = list(bounds_of(ring))
            else:
                box = [number(_text(entry, f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax")]
            score = entry.findtext("score") or entry.findtext("confidence")
            label = (entry.findtext("name") or "").strip() or "object"
            sheet.add(name, box, label, number(score) if score else None, shape=pack_rings([ring]))
        except ROW_ERRORS as error:
            sheet.skip(name, name, f"object {at}", error)


def _text(entry: Element, path: str) -> str:
    text = entry.findtext(path)
    if text is None:
        raise KeyError(path)
    return text
