"""COCO annotations and COCO results."""

from __future__ import annotations

from array import array
from typing import Any

from augscope.formats.labels.segments import RunLengths, bounds_of, pack_rings
from augscope.formats.labels.sheet import ROW_ERRORS, NotLabels, Picture, Sheet, identifier, number, size_of

TAKEN = object()
"""Stands in the parsed document for each annotation that the reader has taken."""


class Reader:
    """Takes annotations out of a JSON document while it is parsed.

    As Python objects, COCO's 860,000 polygons fill gigabytes. Here each is packed and dropped as soon as it is read.
    """

    def __init__(self, name: str) -> None:
        self.sheet = Sheet("COCO", name, box_formats=("xywh",))
        self._seen = 0
        self._keys: dict[int | str, int | str] = {}

    def take(self, entry: dict[str, Any]) -> Any:
        """Serve as the `object_hook` of `json.loads`."""
        if "bbox" not in entry and "segmentation" not in entry:
            return entry
        if "image_id" not in entry and ("score" not in entry or "id" in entry):
            return entry
        key = None
        try:
            key = identifier(entry.get("image_id", 1))
            self._add(self._keys.setdefault(key, key), entry)
        except ROW_ERRORS as error:
            self.sheet.skip(key, self.sheet.origin, f"annotation {self._seen}", error)
        self._seen += 1
        return TAKEN

    def _add(self, key: int | str, entry: dict[str, Any]) -> None:
        outline, box, score = entry.get("segmentation"), entry.get("bbox"), entry.get("score", ...)
        try:
            shape = _shape(outline) if outline else None
        except ROW_ERRORS:
            shape = None
            self.sheet.skip(key, self.sheet.origin, f"annotation {self._seen}", ValueError("its outline is malformed"))
        if not box:
            box = _box_around(shape, outline)
        elif str in map(type, box):
            box = [number(value) for value in (box.strip("[]").split(",") if isinstance(box, str) else box)]
        self.sheet.add(
            key,
            box,
            identifier(entry.get("category_id", 0)),
            None if score is ... else float("nan") if score is None else number(score),
            entry.get("iscrowd") in (1, "1"),
            shape,
        )

    def finish(self, document: Any) -> Sheet:
        """Complete the sheet from what is left of the document."""
        sheet, name = self.sheet, self.sheet.origin
        parts = document if isinstance(document, dict) else {"annotations": document}
        images, rest = _entries(parts, "images"), _entries(parts, "annotations")
        if not self._seen and document != [] and (rest or not any("file_name" in image for image in images)):
            raise NotLabels(f"{name} holds no boxes in a known form.")
        for entry in rest:
            sheet.skip(None, name, f"annotation with id {entry.get('id')!s:.40}", KeyError("bbox or image_id"))
        for part, add in (("images", self._add_image), ("categories", self._add_category)):
            for at, entry in enumerate(_entries(parts, part)):
                try:
                    add(entry)
                except ROW_ERRORS as error:
                    sheet.skip(None, name, f"entry {at} of {part}", error)
        if not images:
            sheet.format, sheet.only_detections = "COCO results", sheet.scored or not self._seen
        for key in self._keys:
            if key not in sheet.pictures:
                sheet.pictures[key] = Picture(name, id=key)
        return sheet

    def _add_image(self, image: dict[str, Any]) -> None:
        key = identifier(image["id"])
        if key in self.sheet.pictures:
            raise ValueError(f"the image id {key} is used twice")
        file = image.get("file_name") or image.get("coco_url") or image.get("path")
        size = size_of(image.get("height"), image.get("width"))
        self.sheet.pictures[key] = Picture(self.sheet.origin, file if isinstance(file, str) else None, key, size)

    def _add_category(self, category: dict[str, Any]) -> None:
        label, text = identifier(category["id"]), category["name"]
        if isinstance(label, int) and abs(label) <= 2**53 and isinstance(text, str | int):
            self.sheet.classes[label] = str(text)


def _entries(parts: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = parts.get(key)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _shape(outline: Any) -> bytes | RunLengths | None:
    if isinstance(outline, list):
        rings = outline if isinstance(outline[0], list) else [outline]
        try:
            return pack_rings(rings)
        except TypeError:
            return pack_rings([list(map(number, ring)) for ring in rings])
    counts, size = outline["counts"], size_of(*outline["size"])
    if size is None:
        raise ValueError("no size")
    return RunLengths(counts.encode() if isinstance(counts, str) else array("q", map(int, counts)), size)


def _box_around(shape: bytes | RunLengths | None, outline: Any) -> tuple[float, ...]:
    if shape is None:
        raise KeyError("bbox")
    if isinstance(shape, RunLengths):
        x1, y1, x2, y2 = shape.patch()[1]
    else:
        values = [value for ring in outline for value in ring] if isinstance(outline[0], list) else outline
        x1, y1, x2, y2 = bounds_of(list(map(number, values)))
    return x1, y1, x2 - x1, y2 - y1
