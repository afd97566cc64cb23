"""Label Studio's own JSON, full or minimal, whose coordinates are percentages."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from augscope.formats.labels import brush
from augscope.formats.labels.drawings import Drawing, ImageTag, NamedPoint, add_drawings, add_tags
from augscope.formats.labels.kinds import NOT_READ
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, PREDICTED, Remark, not_read
from augscope.formats.labels.shape_polygons import ellipse, rectangle
from augscope.formats.labels.tabular import is_image_name
from augscope.formats.labels.values import number, size_of

NAME = "Label Studio"
SUFFIXES = (".json",)

_EARLIER = Remark(
    NOT_READ,
    "region",
    "not read, being in an earlier or a cancelled annotation",
    "Of a task's annotations, the last one that was not cancelled is read.",
)
_DRAFT = not_read("draft region", "Nobody has submitted the draft.")
# Local files are served as /data/local-files/?d=PATH.
_LINKED_FILE = re.compile(r"[?&]d=([^&]+)")


def recognises(file: LabelFile) -> bool:
    """Tell whether a JSON document is one of Label Studio's tasks, or a list of them."""
    if not file.mentions("data", "result", "annotation_id"):
        return False
    document = file.document
    if isinstance(document, dict):
        task = document.get("task") if "result" in document else document
        told = document.keys() & {"annotations", "predictions", "result"} and "images" not in document
        return bool(told) and isinstance(task, dict) and isinstance(task.get("data"), dict)
    firsts = document[:100] if isinstance(document, list) else []
    return any(
        isinstance(each, dict) and (isinstance(each.get("data"), dict) or "annotation_id" in each) for each in firsts
    )


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Return a sheet of the tasks' annotations, and one of their predictions, if there are any of each."""
    document = file.document
    name = file.name
    labels = LabelSheet(NAME, name, "region", normalized=True)
    predictions = LabelSheet(NAME, name, "region", normalized=True)
    tags: list[ImageTag] = []
    for key, task in enumerate(document if isinstance(document, list) else [document]):
        with labels.row(key, f"task {key + 1}"):
            if "result" in task and "task" in task:  # A cloud storage gets a file for each annotation.
                task = {"data": task["task"]["data"], "annotations": [task]}
            picture = ImageReference(name, _image(task.get("data", task)))
            if "data" not in task:
                regions = (each for value in task.values() if isinstance(value, list) for each in value)
                tags += _add(labels, key, picture, [each for each in regions if isinstance(each, dict)])
                continue
            tags += _add_last(labels, key, picture, task.get("annotations") or task.get("completions") or [])
            for draft in task.get("drafts") or ():
                if isinstance(draft, dict):
                    labels.remark(_DRAFT, key, f"task {key + 1}", len(draft.get("result") or ()))
            for tag in _add_last(predictions, key, picture, task.get("predictions") or []):
                predictions.remark(not_read(tag.noun), key, tag.place)
    add_tags(labels, tags)
    predictions.remark(PREDICTED, None, "", len(predictions.keys))
    predictions.scored = True
    predictions.only_detections = bool(labels.pictures)
    # A model's scores stay on the regions that a person has accepted.
    labels.scored = False
    labels.scores = array("d", [1.0]) * len(labels.keys)
    if not predictions.pictures:
        return [labels]
    return [labels, predictions] if labels.pictures or labels.flaws or labels.remarks else [predictions]


def _image(data: dict[str, Any]) -> str:
    texts = [data["image"]] if data.get("image") else [value for value in data.values() if isinstance(value, str)]
    links = [unquote(found[1]) if (found := _LINKED_FILE.search(text)) else text.strip() for text in texts]
    return next((link for link in links if is_image_name(link.partition("?")[0])), links[0] if links else "")


def _add_last(sheet: LabelSheet, key: int, picture: ImageReference, annotations: list[Any]) -> list[ImageTag]:
    """Add a task's last annotation. A task without one has not been labelled, which is not the same as empty."""
    annotations = [each for each in annotations if not isinstance(each, int)]  # An export may list only their ids.
    last = next((each for each in reversed(annotations) if not each.get("was_cancelled")), None)
    for each in annotations:
        sheet.remark(_EARLIER, key, f"task {key + 1}", 0 if each is last else len(each.get("result") or ()))
    return [] if last is None else _add(sheet, key, picture, last["result"], last.get("score"))


def _add(sheet: LabelSheet, key: int, picture: ImageReference, results: list[Any], score: Any = None) -> list[ImageTag]:
    """Add the results that are drawn. Return the others, which are about the whole image."""
    sizes = (size_of(each.get("original_height"), each.get("original_width")) for each in results if type(each) is dict)
    size = next(filter(None, sizes), None)
    sheet.pictures[key] = picture._replace(size=size)
    # A region and the class that was picked for it may be separate results with one id.
    regions: dict[object, list[tuple[int, dict[str, Any]]]] = defaultdict(list)
    links = []
    for at, result in enumerate(results):
        with sheet.row(key, f"region {at + 1} of task {key + 1}"):
            if result.get("type") == "relation":
                links.append((at, str(result["from_id"]), str(result["to_id"])))
            else:
                regions[str(result["id"]) if "id" in result else at].append((at, result))
    drawings: dict[object, Drawing] = {}
    tags = []
    for identity, parts in regions.items():
        at, first = parts[0]
        where = f"region {at + 1} of task {key + 1}"
        with sheet.row(key, where):
            values = [part.get("value", part) for _, part in parts]
            names = [name for value in values for name in _names(value)]
            label = names[0] if names else ""
            drawing = next(filter(None, (_drawing(value, label, size) for value in values)), None)
            if drawing is None:
                kind = first.get("type", "other")
                tags.append(
                    ImageTag(key, where, names if kind in ("choices", "taxonomy") else [], f"{kind!s:.40} result")
                )
                continue
            sheet.remark(ATTRIBUTES, key, where, len(set(names) - {label}))
            sheet.remark(ATTRIBUTES, key, where, sum("text" in each for each in values))
            drawing.place = at
            drawing.label = "" if drawing.points else label
            sure = first.get("score", values[0].get("score", score))
            drawing.score = None if sure is None else number(sure)
            drawings[identity] = drawing
            if drawing.points and first.get("parentID"):
                links.append((at, str(identity), str(first["parentID"])))
    for at, *ends in links:
        pair = [drawings[end] for end in ends if end in drawings]
        if len(pair) == 2 and any(each.points for each in pair):
            point, owner = pair if pair[0].points else pair[::-1]
            owner.group = owner.group or point.group or ends[1]
            point.group = owner.group
        else:
            sheet.remark(not_read("relation"), key, f"region {at + 1} of task {key + 1}")
    height, width = size or (1000, 1000)
    add_drawings(sheet, key, list(drawings.values()), pixel=(1 / width, 1 / height))
    return tags


def _names(value: dict[str, Any]) -> Iterator[str]:
    for field, names in value.items():
        if field.endswith("labels") or field in ("choices", "taxonomy"):
            yield from (str(name[-1] if isinstance(name, list) else name).strip() for name in names)


def _drawing(value: dict[str, Any], label: str, size: tuple[int, int] | None) -> Drawing | None:
    height, width = size or (1, 1)

    def pixels(*fields: str) -> list[float]:
        return [number(value[field]) / 100 * (height if at % 2 else width) for at, field in enumerate(fields)]

    def shares(ring: Any) -> list[float]:
        return [each / (height if at % 2 else width) for at, each in enumerate(ring)]

    degrees = number(value.get("rotation") or 0) % 360
    if size is None and (degrees or "rle" in value):
        raise KeyError("original_width")
    if "rle" in value:
        runs, box = brush.decode(value["rle"], (height, width))
        return Drawing(shares(box), runs)
    if "points" in value:
        return Drawing.polygon([number(percent) / 100 for x, y in value["points"] for percent in (x, y)])
    if "radiusX" in value:
        return Drawing.polygon(shares(ellipse(*pixels("x", "y", "radiusX", "radiusY"), degrees)))  # type: ignore[call-arg]
    if "x" not in value:
        return None
    if "height" not in value and "rectanglelabels" not in value:  # A keypoint's width is that of its dot.
        x, y = shares(pixels("x", "y"))
        return Drawing(points=[NamedPoint(label, x, y)])
    x, y, across, down = pixels("x", "y", "width", "height")
    box = x, y, x + across, y + down
    return Drawing.rotated(shares(rectangle(box, degrees, (x, y)))) if degrees else Drawing(shares(box))
