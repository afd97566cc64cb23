"""COCO annotations, with instances, keypoints or panoptic segments, and COCO results."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from augscope.core.errors import DataError
from augscope.core.findings import counted
from augscope.formats.labels import kinds
from augscope.formats.labels.drawings import Drawing
from augscope.formats.labels.label_sheet import (
    Detail,
    ImageReference,
    LabelSheet,
    NotLabels,
    pack_keypoints,
    visibilities,
)
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, Remark, guessed, not_kept
from augscope.formats.labels.segments import RunLengths, pack_rings
from augscope.formats.labels.shape_polygons import bounds_of, centred
from augscope.formats.labels.skeletons import declared
from augscope.formats.labels.values import ROW_ERRORS, classes_of, identifier, is_true, number, size_of
from augscope.formats.writing.patching import coco as patching

NAME = "COCO"
SUFFIXES = (".json",)

_TAKEN = object()
"""Stands in the parsed document for each annotation that the reader has taken."""

_PLAIN = frozenset({"id", "image_id", "category_id", "bbox", "segmentation", "area", "iscrowd", "score", "file_name"})
_READ = _PLAIN | {"keypoints", "num_keypoints", "corners", "attributes", "rotation", "bbox_mode", "category_name"}
_READ |= {"difficult", "poly", "rbox"}  # Ultralytics gives a rotated box in both of the last forms.
_PARTS = ("images", "categories", "annotations")
_FIVE_NUMBERS = guessed(
    "box",
    "read from five numbers as centre, size and degrees counter-clockwise, as Detectron2 has them",
    'If that is wrong, write each rotated box as "corners": [x1, y1, ..., x4, y4].',
)
_SAME_ID = Remark(
    kinds.DUPLICATE_ID,
    "annotation",
    "given the id of another",
    "Files were joined without renumbering. All are read here, but pycocotools keeps only one for each id.",
)


write = patching.patched


def recognises(file: LabelFile) -> bool:
    """Take any JSON file. A COCO file is too large to be parsed twice, so it shows what it is as it is read."""
    return True


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read annotations or results."""
    reader = _CocoReader(file.name)
    return [reader.finish(file.parse_json(reader.take))]


class _CocoReader:
    """Takes annotations out of a JSON document while it is parsed.

    As Python objects, COCO's 860,000 polygons fill gigabytes. Here each is packed and dropped as soon as it is read.
    """

    def __init__(self, name: str) -> None:
        self.sheet = LabelSheet(NAME, name, "annotation id", box_formats=("xywh",))
        self._seen = 0
        self._keys: dict[int | str, int | str] = {}
        self._file_names: dict[int | str, str] = {}
        self._ragged: set[int] = set()

    def take(self, entry: dict[str, Any]) -> Any:
        """Serve as the `object_hook` of `json.loads`."""
        if "bbox" in entry or "segmentation" in entry or "keypoints" in entry or "rbox" in entry:
            if "image_id" not in entry and ("score" not in entry or "id" in entry):
                return entry
            self._take(entry)
        elif "segments_info" in entry and isinstance(entry["segments_info"], list):
            self._take_panoptic(entry)
        else:
            return entry
        return _TAKEN

    def _take(self, entry: dict[str, Any], colour: int | None = None) -> None:
        key = None
        place = entry.get("id")
        if type(place) is not int or not 0 <= place < 2**63:
            place = ~self._seen
        self._seen += 1
        try:
            key = entry.get("image_id", 1)
            key = key if type(key) is int else identifier(key)
            if "file_name" in entry and isinstance(entry["file_name"], str):
                self._file_names[key] = entry["file_name"]
            self._add(self._keys.setdefault(key, key), place, entry, colour)
        except ROW_ERRORS as error:
            self.sheet.skip(key if isinstance(key, int | str) else None, place, error)

    def _take_panoptic(self, entry: dict[str, Any]) -> None:
        self.sheet.format = "COCO panoptic"
        self.sheet.noun = "segment id"
        self.sheet.preference = 1  # A file of instances beside it is taken first.
        with self.sheet.row(None, f"the annotation of image {entry.get('image_id')!s:.40}"):
            key = identifier(entry["image_id"])
            self.sheet.id_maps[self._keys.setdefault(key, key)] = entry["file_name"].strip()
            for segment in entry["segments_info"]:
                if segment is not _TAKEN:
                    with self.sheet.row(key, f"a segment of image {key}"):
                        self._take(segment | {"image_id": key}, int(segment["id"]))

    def _add(self, key: int | str, place: int, entry: dict[str, Any], colour: int | None) -> None:
        sheet = self.sheet
        outline = entry.get("segmentation")
        box = entry.get("bbox")
        shape = colour
        detail = None
        if outline:
            try:
                shape = self._shape(key, place, outline)
            except ROW_ERRORS:
                sheet.flaw(key, place, "its outline is malformed", kinds.BAD_OUTLINE)
        if box and type(box[0]) is not float and type(box[0]) is not int:
            box = _numbers(box.strip("[]").split(",") if isinstance(box, str) else box)
        if not _PLAIN.issuperset(entry) or (box and len(box) == 5):
            box, detail = self._detail(key, place, entry, box)
            if detail.corners and shape == pack_rings([detail.corners]):
                shape = None  # The corners once more, for tools that know no rotated boxes.
        if not box:
            box = _box_around(shape, detail)
        label = entry.get("category_id", 0)
        if type(label) is not int:
            label = identifier(label)
        score = None
        if "score" in entry:
            score = float("nan") if entry["score"] is None else number(entry["score"])
        if "category_name" in entry and type(label) is int and isinstance(entry["category_name"], str):
            sheet.classes.setdefault(label, entry["category_name"])
        crowd = entry.get("iscrowd") in (1, "1")
        try:
            sheet.add(key, place, box, label, score, crowd, shape, detail)
        except TypeError:
            sheet.add(key, place, _numbers(box), label, score, crowd, shape, detail)

    def _shape(self, key: int | str, place: int, outline: Any) -> Any:
        if not isinstance(outline, list):
            counts = outline["counts"]
            size = size_of(*outline["size"])
            if size is None:
                raise ValueError("no size")
            return RunLengths(counts.encode() if isinstance(counts, str) else array("q", map(int, counts)), size)
        rings = outline if isinstance(outline[0], list) else [outline]
        for ring in rings:
            if len(ring) < 6 or len(ring) % 2 or type(ring[0]) is list:
                rings = self._mended(key, place, rings)
                break
        try:
            return pack_rings(rings)
        except TypeError:
            return pack_rings([_numbers(ring) for ring in rings])

    def _mended(self, key: int | str, place: int, rings: list[Any]) -> list[Any]:
        """Flatten polygons that are lists of points, and report those that are no polygons."""
        rings = [_numbers(ring) for ring in ([rings] if all(len(ring) == 2 for ring in rings) else rings) if ring]
        for ring in rings:
            if len(ring) < 6 or len(ring) % 2:
                self.sheet.flaw(key, place, f"a polygon of {len(ring)} numbers was left out", kinds.BAD_OUTLINE)
        return rings

    def _detail(self, key: int | str, place: int, entry: dict[str, Any], box: Any) -> tuple[Any, Detail]:
        """Return an annotation's keypoints and corners, and its box once that is turned."""
        sheet = self.sheet
        attributes = entry.get("attributes")
        attributes = dict(attributes) if isinstance(attributes, dict) else {}
        degrees = number(attributes.pop("rotation", None) or entry.get("rotation") or 0)
        drawing = Drawing()
        if corners := entry.get("corners") or (entry.get("poly") if "rbox" in entry else None):
            drawing = Drawing.rotated(_numbers(corners))
        elif box and len(box) == 5:
            *upright, angle = _numbers(box)
            drawing = Drawing.turned(centred(*upright), -angle)
            box = None
            sheet.remark(_FIVE_NUMBERS, key, place)
        elif box and degrees % 360:
            x, y, width, height = _numbers(box)
            drawing = Drawing.turned((x, y, x + width, y + height), degrees)
            box = None
        if not box and drawing.box:
            box = _sized(drawing.box)
        difficult = is_true(attributes.pop("difficult", None) or entry.get("difficult"))
        sheet.remark(ATTRIBUTES, key, place, sum(map(bool, attributes.values())))
        for other in entry.keys() - _READ:
            sheet.remark(not_kept(f'"{other:.40}" value'), key, place, bool(entry[other]))
        return box, Detail(self._keypoints(key, place, entry), drawing.corners, difficult=difficult)

    def _keypoints(self, key: int | str, place: int, entry: dict[str, Any]) -> bytes | None:
        values = entry.get("keypoints")
        if not values:
            return None
        try:
            try:
                values = array("d", values)
            except TypeError:
                values = _numbers(values)
            if extra := len(values) % 3:
                reason = f"its keypoints are {len(values)} numbers, which is not three for each"
                self.sheet.flaw(key, place, reason, kinds.KEYPOINT_COUNT)
                self._ragged.add(len(self.sheet.keys))
                values = values[:-extra] if set(values[2::3]) <= {0, 1, 2} else []
            is_scored = "score" in entry and not set(values[2::3]) <= {0, 1, 2}
            return pack_keypoints(visibilities(values) if is_scored else values)
        except ROW_ERRORS as error:
            self.sheet.flaw(key, place, f"its keypoints cannot be read: {error!s:.80}", kinds.KEYPOINT_COUNT)
            return None

    def finish(self, document: Any) -> LabelSheet:
        """Complete the sheet from what is left of the document."""
        sheet = self.sheet
        name = self.sheet.origin
        parts = document if isinstance(document, dict) else {"annotations": document}
        listed: dict[str, list[Any]] = {part: parts[part] if type(parts.get(part)) is list else [] for part in _PARTS}
        rest = [(at, entry) for at, entry in enumerate(listed["annotations"]) if entry is not _TAKEN]
        has_images = any(isinstance(image, dict) and "file_name" in image for image in listed["images"])
        if has_images and not self._seen:
            rest = [(at, entry) for at, entry in rest if not self._take_class(at, entry)]
        if not (self._seen or sheet.id_maps or sheet.image_labels) and document != [] and (rest or not has_images):
            raise NotLabels(f"{name} holds no boxes in a known form.")
        for at, _ in rest:
            sheet.skip(None, f"entry {at + 1} of annotations", KeyError("bbox or image_id"))
        names: dict[int | str, str] = {}
        self._add_entries("images", listed["images"], self._add_image)
        self._add_entries("categories", listed["categories"], lambda entry: self._add_category(entry, names))
        self._check_keypoints()
        if listed["images"] and not sheet.id_maps:
            self._check_ids()
        if texts := {label: text for label, text in names.items() if isinstance(label, str)}:
            sheet.labels = [texts.get(label, label) for label in sheet.labels]  # type: ignore[arg-type]
            sheet.skeletons = {texts.get(label, label): each for label, each in sheet.skeletons.items()}  # type: ignore[arg-type]
        if not listed["images"] and not sheet.id_maps:
            sheet.format = "COCO results"
            sheet.only_detections = sheet.scored or not self._seen
            sheet.counts_from_1 = self._is_from_ultralytics()
        for key in self._keys:
            if key in sheet.pictures:
                continue
            # Ultralytics makes its ids from the files' names, so they may be those of other images in the labels.
            image = self._file_names.get(key)
            sheet.pictures[key] = ImageReference(name, image) if image else ImageReference(name, id=key)
        return sheet

    def _take_class(self, at: int, entry: Any) -> bool:
        """Take an annotation with no shape for the class of its whole image, as iNaturalist and camera traps have."""
        if not (isinstance(entry, dict) and {"image_id", "category_id"} <= entry.keys()):
            return False
        with self.sheet.row(None, f"entry {at + 1} of annotations"):
            self.sheet.add_image_labels(identifier(entry["image_id"]), classes_of(entry["category_id"]))
        return True

    def _is_from_ultralytics(self) -> bool:
        """Its results give each image's file, and make an id of that file's stem."""
        files = self._file_names.items()
        has_stems = bool(files) and all(key == identifier(file.rpartition(".")[0]) for key, file in files)
        return has_stems and all(isinstance(label, int) and label > 0 for label in set(self.sheet.labels))

    def _add_entries(self, part: str, entries: list[Any], add: Callable[[Any], None]) -> None:
        for number_in_part, entry in enumerate(entries, 1):
            try:
                add(entry)
            except ROW_ERRORS as error:
                self.sheet.skip(None, f"entry {number_in_part} of {part}", error, kinds.BAD_ENTRY)

    def _add_image(self, image: dict[str, Any]) -> None:
        key = identifier(image["id"])
        if key in self.sheet.pictures:
            raise ValueError(f"the image id {key} is used twice")
        file = image.get("file_name") or image.get("coco_url") or image.get("path")
        size = size_of(image.get("height"), image.get("width"))
        self.sheet.pictures[key] = ImageReference(self.sheet.origin, file if isinstance(file, str) else None, key, size)

    def _add_category(self, category: dict[str, Any], names: dict[int | str, str]) -> None:
        label = identifier(category["id"])
        text = category["name"]
        if not isinstance(text, str | int) or (isinstance(label, int) and abs(label) > 2**53):
            raise ValueError("its name is no text, or its id is too large")
        if names.setdefault(label, str(text)) != str(text):
            raise ValueError(f"the category id {label} is used twice")
        if isinstance(label, int):
            self.sheet.classes[label] = str(text)
        if points := category.get("keypoints"):
            edges = [(int(a), int(b)) for a, b in category.get("skeleton") or ()]
            first = 0 if any(0 in edge for edge in edges) else 1
            edges = [(a - first, b - first) for a, b in edges]
            self.sheet.skeletons[label], wrong = declared(len(points), points, edges, category.get("flip_idx"))
            if wrong:
                self.sheet.flaw(None, f"category id {label}", wrong, kinds.FLIP_IDX)

    def _check_ids(self) -> None:
        ids = np.sort(np.frombuffer(self.sheet.places, np.int64))
        for place in ids[1:][ids[1:] == ids[:-1]].tolist():
            self.sheet.remark(_SAME_ID, None, place)

    def _check_keypoints(self) -> None:
        """Report lists that have another length than their category's, or else than most of its objects'."""
        sheet = self.sheet
        counts = {row: len(each.keypoints) // 12 for row, each in sheet.details.items() if each.keypoints}
        usual = Counter((sheet.labels[row], count) for row, count in counts.items()).most_common()
        expected = dict(each for each, _ in reversed(usual))
        expected |= {label: len(skeleton.names) for label, skeleton in sheet.skeletons.items()}
        for row, count in counts.items():
            wanted = expected[sheet.labels[row]]
            packed = sheet.details[row].keypoints or b""
            # A class with fewer keypoints than another may be padded to its length.
            if row not in self._ragged and (count < wanted or any(packed[12 * wanted :])):
                reason = f"it has {counted(count, 'keypoint')}, and its category {wanted}"
                sheet.flaw(sheet.keys[row], sheet.places[row], reason, kinds.KEYPOINT_COUNT)


def _numbers(values: Any) -> list[float]:
    return [number(each) for value in values for each in (value if isinstance(value, list) else [value])]


def _sized(xyxy: Any) -> tuple[float, ...]:
    return xyxy[0], xyxy[1], xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]


def _box_around(shape: Any, detail: Detail | None) -> tuple[float, ...]:
    if isinstance(shape, RunLengths):
        try:
            return _sized(shape.patch()[1])
        except DataError as error:
            raise ValueError(str(error).rstrip(".")) from None
    points = np.zeros((0, 2), np.float32)
    if isinstance(shape, bytes):
        points = np.frombuffer(shape, np.float32).reshape(-1, 2)
    elif detail and detail.keypoints:
        keypoints = np.frombuffer(detail.keypoints, np.float32).reshape(-1, 3)
        points = keypoints[keypoints[:, 2] > 0, :2]
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        raise KeyError("bbox")
    return _sized(bounds_of(points.astype(np.float64).round(3).ravel().tolist()))
