"""Label Studio's own JSON, full or minimal, whose coordinates are percentages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from augscope.formats.labels.segments import bounds_of, pack_rings
from augscope.formats.labels.sheet import ROW_ERRORS, Picture, Sheet, number, size_of, turned


def recognises(document: Any) -> bool:
    """Tell whether a JSON document is a list of Label Studio's tasks."""
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and (
        isinstance(first.get("data"), dict) or ("image" in first and "annotation_id" in first)
    )


def parse(tasks: list[Any], name: str) -> Sheet:
    """Read each task's rectangles and polygons, from its last annotation that was not cancelled."""
    sheet = Sheet("Label Studio", name, normalized=True)
    for key, task in enumerate(tasks):
        try:
            data = task.get("data", task)
            image = data.get("image") or next((value for value in data.values() if isinstance(value, str)), "")
            sheet.pictures[key] = Picture(name, image.strip())
            for region in _regions(task):
                size = size_of(region.get("original_height"), region.get("original_width"))
                if size:
                    sheet.pictures[key] = sheet.pictures[key]._replace(size=size)
                _add(region.get("value", region), size or (1, 1), key, sheet)
        except ROW_ERRORS as error:
            sheet.skip(key, name, f"task {key}", error)
    return sheet


def _regions(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "data" in task:
        done = [
            each for each in task.get("annotations") or task.get("completions") or [] if not each.get("was_cancelled")
        ]
        yield from done[-1]["result"] if done else []
    else:
        yield from (
            each for value in task.values() if isinstance(value, list) for each in value if isinstance(each, dict)
        )


def _add(value: dict[str, Any], size: tuple[int, int], key: int, sheet: Sheet) -> None:
    names = value.get("rectanglelabels") or value.get("polygonlabels") or value.get("labels")
    if not names:
        return
    ring: list[float] = []
    if "points" in value:
        ring = [number(percent) / 100 for x, y in value["points"] for percent in (x, y)]
    else:
        x, y, width, height = (number(value[field]) / 100 for field in ("x", "y", "width", "height"))
        box = x, y, x + width, y + height
        if degrees := number(value.get("rotation") or 0):
            pixels = [share * size[1 - at % 2] for at, share in enumerate(box)]
            corners = turned(pixels, degrees, (pixels[0], pixels[1]))
            ring = [pixel / size[1 - at % 2] for at, pixel in enumerate(corners)]
    sheet.add(key, bounds_of(ring) if ring else box, names[0].strip(), shape=pack_rings([ring]))
