"""XML, parsed safely, for the formats that are written in it."""

from __future__ import annotations

from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from augscope.core.errors import DataError
from augscope.core.limits import MAX_XML_DEPTH

_LINE = "#line"  # No attribute can have this name.


class _ShallowTree(TreeBuilder):
    """Stops at deep nesting, and drops the namespaces and letter case of tags. Notes each element's line."""

    depth = 0
    expat: Any

    def start(self, tag: Any, attrs: Any) -> Element:
        self.depth += 1
        if self.depth > MAX_XML_DEPTH:
            raise ParseError(f"it is nested deeper than the limit of {MAX_XML_DEPTH}")
        return super().start(tag.rpartition("}")[2].lower(), attrs | {_LINE: self.expat.CurrentLineNumber})

    def end(self, tag: str) -> Element:
        self.depth -= 1
        return super().end(tag.rpartition("}")[2].lower())


def line_of(element: Element) -> int:
    """Return the line on which an element starts."""
    return int(element.attrib[_LINE])


def parse_xml(text: str, name: str) -> Element:
    """Parse a document without expanding entities."""
    tree = _ShallowTree()
    parser = DefusedXMLParser(target=tree, encoding="utf-8")
    tree.expat = parser.parser
    try:
        parser.feed(text.lstrip())
        return parser.close()
    except DefusedXmlException as error:
        raise DataError(f"{name} declares XML entities, which are never expanded.") from error
    except ParseError as error:
        raise DataError(f"{name} cannot be read as XML: {error}.") from error
