"""XML, parsed safely, for the formats that are written in it."""

from __future__ import annotations

from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from augscope.errors import DataError
from augscope.limits import MAX_XML_DEPTH


class _ShallowTree(TreeBuilder):
    """Stops at deep nesting, and drops the namespaces and letter case of tags."""

    depth = 0

    def start(self, tag: Any, attrs: Any) -> Element:
        self.depth += 1
        if self.depth > MAX_XML_DEPTH:
            raise ParseError(f"it is nested deeper than the limit of {MAX_XML_DEPTH}")
        return super().start(tag.rpartition("}")[2].lower(), attrs)

    def end(self, tag: str) -> Element:
        self.depth -= 1
        return super().end(tag.rpartition("}")[2].lower())


def parse_xml(text: str, name: str) -> Element:
    """Parse a document without expanding entities."""
    parser = DefusedXMLParser(target=_ShallowTree(), encoding="utf-8")
    try:
        parser.feed(text.lstrip())
        return parser.close()
    except DefusedXmlException as error:
        raise DataError(f"{name} declares XML entities, which are never expanded.") from error
    except ParseError as error:
        raise DataError(f"{name} cannot be read as XML: {error}.") from error
