"""Hugging Face's imagefolder: metadata.jsonl has a line for each image, with its classes or its objects."""

from __future__ import annotations

from typing import Any

from augscope.formats.labels.columns import columns_of_words
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.protocol import LabelFile, ReadContext, json_lines
from augscope.formats.labels.remarks import class_from, not_kept
from augscope.formats.labels.tabular import TableHead
from augscope.formats.labels.values import class_of, classes_of, is_true, number, size_of

NAME = "imagefolder"
SUFFIXES = (".jsonl",)

_IMAGE_KEYS = ("file_name", "image_file_name")
_BOX_KEYS = ("bbox", "bboxes", "boxes")
_CLASS_KEYS = (
    *("category_name", "category_names", "class_name", "class_names", "label_name", "label_names"),
    *("labels", "label", "categories", "category", "classes", "class", "tags"),
    *("category_id", "category_ids", "class_id", "class_ids", "label_id", "label_ids"),
)
_RECORDS_JUDGED = 50
_PLAIN_KEYS = {*_IMAGE_KEYS, *_CLASS_KEYS, *_BOX_KEYS, "objects", "width", "height", "image_id", "id"}


def recognises(file: LabelFile) -> bool:
    """Tell whether the lines name their images as imagefolder wants."""
    return file.mentions(*_IMAGE_KEYS)


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read the file. Its boxes are COCO's by custom, but nothing demands that, so they are judged as a table's are."""
    sheet = LabelSheet(
        NAME, file.name, box_formats=("xywh", "xyxy", "cxcywh"), presumed=True, normalized=None, is_table=True
    )
    has_objects = False
    records = json_lines(file, sheet)
    guessed_keys = _only_key_of_words([record for _, record in records])
    for line, record in records:
        with sheet.row(line, line):
            image = _first(record, _IMAGE_KEYS)
            if not isinstance(image, str):
                raise KeyError("file_name")
            size = size_of(record.get("height"), record.get("width"))
            sheet.pictures[line] = ImageReference(file.name, f"{file.folder}/{image}".lstrip("/"), size=size)
            lists_boxes = _first(record, _BOX_KEYS) is not None
            objects = record if lists_boxes else record.get("objects")
            classes = None if lists_boxes else _first(record, _CLASS_KEYS + guessed_keys)
            if classes is not None:
                sheet.add_image_labels(line, classes_of(classes))
            if objects is not None:
                has_objects = True
                _add_objects(sheet, line, objects)
            for other in sorted(record.keys() - _PLAIN_KEYS - {*guessed_keys}):
                sheet.remark(not_kept(f'"{other:.40}" value'), line, line)
    for key in guessed_keys:
        sheet.remark(class_from(key), None, "", len(sheet.image_labels))
    if not (has_objects or sheet.image_labels or sheet.flaws):
        raise NotLabels(f'{file.name} gives its images no "label" and no "objects".')
    if not has_objects:  # An image whose class is null has not been labelled.
        sheet.pictures = {line: sheet.pictures[line] for line in sheet.image_labels}
    sheet.is_table = bool(sheet.keys)
    return [sheet]


def _only_key_of_words(records: list[dict[str, Any]]) -> tuple[str, ...]:
    """Return the one key that could hold classes, where none is called so."""
    keys = list(records[0]) if records else []
    if not {"objects", *_CLASS_KEYS, *_BOX_KEYS}.isdisjoint(keys):
        return ()
    rows = [[str(record.get(key, "")) for key in keys] for record in records[:_RECORDS_JUDGED]]
    worded = columns_of_words(TableHead("", 0, keys, rows), ())
    return (keys[worded[0]],) if len(worded) == 1 else ()


def _first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((record[key] for key in keys if key in record), None)


def _add_objects(sheet: LabelSheet, line: int, objects: Any) -> None:
    """Add objects that are a list of records, or one record of lists."""
    if isinstance(objects, dict):
        count = len(_first(objects, _BOX_KEYS) or ())
        lists = {key: values for key, values in objects.items() if isinstance(values, list)}
        classes = _first(lists, _CLASS_KEYS)
        if classes is not None and len(classes) != count:
            raise ValueError(f"its lists of boxes and classes have {count} and {len(classes)} entries")
        objects = [{key: each[at] for key, each in lists.items() if len(each) == count} for at in range(count)]
    for entry in objects:
        with sheet.row(line, line):
            box = [number(value) for value in _first(entry, _BOX_KEYS)]
            label = _first(entry, _CLASS_KEYS)
            score = _first(entry, ("score", "scores"))
            sheet.add(
                line,
                line,
                box,
                0 if label is None else class_of(label),
                None if score is None else number(score),
                is_true(entry.get("iscrowd")),
            )
