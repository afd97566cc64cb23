"""Changes objects of a Pascal VOC file."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from augscope.core.errors import DataError
from augscope.formats.writing.patching.edits import FileEdits, ObjectEdit, Span, Splice, number_text, spliced

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_BYTES = "latin-1"
"""Expat counts bytes, so the text is edited with a character for each byte."""


@dataclass
class _Element:
    tag: str
    start: int
    closing: int = 0
    """Where its end tag starts."""
    children: list[_Element] = field(default_factory=list)

    def all(self, tag: str) -> list[_Element]:
        return [child for child in self.children if child.tag == tag]

    def descendants(self) -> Iterator[_Element]:
        for child in self.children:
            yield child
            yield from child.descendants()


def patched(text: str, edits: FileEdits) -> str:
    """Return the file's text with the edits made. The reader has found it to be sound XML without entities."""
    document = text.lstrip()
    root = _parsed(document.encode())
    source = document.encode().decode(_BYTES)
    objects = root.all("object") or [entry for child in root.children for entry in child.all("object")]
    splices = [splice for edit in edits.objects for splice in _splices(source, objects[edit.place], edit, edits)]
    for size in edits.sizes.values():
        for tag, length in zip(("height", "width"), size, strict=True):
            splices += (Splice(*_value(source, each), str(length)) for each in root.all("size")[0].all(tag))
    return text.removesuffix(document) + spliced(source, splices).encode(_BYTES).decode()


def _parsed(content: bytes) -> _Element:
    parser = expat.ParserCreate("utf-8")
    path = [_Element("", 0)]

    def start(tag: str, attributes: object) -> None:
        element = _Element(tag.rpartition(":")[2].lower(), parser.CurrentByteIndex)
        path[-1].children.append(element)
        path.append(element)

    def end(tag: str) -> None:
        path.pop().closing = parser.CurrentByteIndex

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.Parse(content, True)
    return path[0].children[0]


def _splices(source: str, entry: _Element, edit: ObjectEdit, edits: FileEdits) -> Iterator[Splice]:
    if edit.after is None:
        # The indentation before the object goes with it.
        yield Splice(len(source[: entry.start].rstrip()), source.index(">", entry.closing) + 1)
        return
    corners = _corners(source, entry)
    if not corners:
        raise DataError(f"object {edit.place + 1} has no bndbox that could be changed")
    yield from edits.box_splices(edit, corners)
    if edit.matrix is None:
        return
    for part in entry.all("part"):
        if spans := _corners(source, part):
            points = edit.moved(_numbers(source, spans))
            values = [*points.min(axis=0), *points.max(axis=0)]
            yield from (Splice(*span, number_text(value)) for span, value in zip(spans, values, strict=True))
    for polygon in entry.all("polygon"):
        spans = [_value(source, each) for each in polygon.descendants() if each.tag[0] in "xy"]
        values = edit.moved(_numbers(source, spans)).ravel().tolist()
        yield from (Splice(*span, number_text(value)) for span, value in zip(spans, values, strict=True))


def _corners(source: str, entry: _Element) -> list[Span]:
    found = [each for box in entry.all("bndbox")[:1] for tag in _CORNERS for each in box.all(tag)[:1]]
    return [_value(source, each) for each in found] if len(found) == len(_CORNERS) else []


def _value(source: str, element: _Element) -> Span:
    """Return where an element's text is, without the spaces around it."""
    start = source.index(">", element.start) + 1
    text = source[start : element.closing]
    return start + len(text) - len(text.lstrip()), start + len(text.rstrip())


def _numbers(source: str, spans: list[Span]) -> list[float]:
    return [float(source[start:end].replace(",", ".")) for start, end in spans]
