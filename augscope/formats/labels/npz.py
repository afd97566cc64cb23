"""Boxes as arrays in a .npz file: `boxes`, and perhaps `scores`, `labels` and `image_ids`."""

from __future__ import annotations

import io
import zipfile
from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import some
from augscope.core.limits import MAX_BOXES, MAX_ZIP_RATIO
from augscope.formats.images import npy
from augscope.formats.labels.label_sheet import BOX_FORMATS, ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import not_kept
from augscope.formats.labels.values import identifier
from augscope.formats.storage.files import blaming, open_member

NAME = "NumPy arrays"
SUFFIXES = (".npz", ".npy")

_SMALL = 2**25
_KEYS = {
    "boxes": (*BOX_FORMATS, "boxes", "bboxes", "bbox", "pred_boxes", "detections", "dets"),
    "scores": ("scores", "score", "confidence", "confidences", "conf"),
    "labels": ("labels", "label", "classes", "class_ids", "class_id", "cls", "category_ids", "pred_classes"),
    "images": ("image_ids", "image_id", "images", "image", "file_names", "filenames"),
}


def recognises(file: LabelFile) -> bool:
    """Take any file of arrays."""
    return True


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read the arrays. Boxes are corners, unless their key or the user says otherwise."""
    name = file.name
    data = file.read_bytes()
    with blaming(name):
        key, arrays, others = _arrays(data, name)
        boxes = arrays.pop("boxes")
        if boxes.size == 0:
            boxes = boxes.reshape(0, 4)
        elif boxes.shape[:-2] == (1,):  # A batch of one image.
            boxes = boxes[0]
        if boxes.ndim != 2 or boxes.shape[1] not in (4, 5, 6) or boxes.dtype.kind not in "uif":
            raise DataError(f"{name}: {key} must be numbers of shape (N, 4), got {boxes.dtype} {boxes.shape}.")
        count = len(boxes)
        if count > MAX_BOXES:
            raise DataError(f"{name} holds {count:,} boxes, past the limit of {MAX_BOXES:,}.")
        columns = dict(zip(("scores", "labels"), boxes.T[4:], strict=False))
        for role, values in arrays.items():
            if values.size != count and not (role == "images" and values.size == 1):
                raise DataError(f"{name}: {role} must have one value for each of {count} boxes, got {values.shape}.")
            columns[role] = np.broadcast_to(values.ravel(), count)
        formats = tuple(each for each in BOX_FORMATS if each == key)
        sheet = LabelSheet(NAME, name, "row", formats or BOX_FORMATS, presumed=True, normalized=None, is_table=True)
        for other in others:
            sheet.remark(not_kept("array"), None, f"{other:.40}")
        _fill(sheet, boxes[:, :4].astype(np.float64), columns)
    return [sheet]


def _arrays(data: bytes, name: str) -> tuple[str, dict[str, NDArray[Any]], list[str]]:
    """Return the key of the boxes, the arrays by their roles, and the keys that have none."""
    if name.lower().endswith(".npy"):
        return "boxes", {"boxes": npy.load(io.BytesIO(data), name)}, []
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {info.filename.removesuffix(".npy").lower(): info for info in archive.infolist()}
        chosen = {role: next((key for key in keys if key in members), "") for role, keys in _KEYS.items()}
        if not chosen["boxes"]:
            raise NotLabels(f"{name} has no array named boxes, only: {some(list(members), 6) or 'none'}.")
        arrays = {}
        for role, key in chosen.items():
            if key:
                if members[key].file_size > max(_SMALL, MAX_ZIP_RATIO * len(data)):
                    raise DataError(
                        f"{name}: {key} would expand past the limit of {MAX_ZIP_RATIO} times the file's size."
                    )
                with open_member(archive, members[key], name) as stream:
                    values = npy.load(stream, f"{name}: {key}", text=True)
                if not (role == "images" and values.ndim > 1):  # The image's own pixels, not its name.
                    arrays[role] = values
    return chosen["boxes"], arrays, [key for key in members if key not in chosen.values()]


def _fill(sheet: LabelSheet, boxes: NDArray[np.float64], columns: dict[str, NDArray[Any]]) -> None:
    good = np.abs(boxes).sum(axis=1) < 1e15
    for row in np.flatnonzero(~good).tolist():
        sheet.skip(None, row, ValueError("a box needs four finite numbers"))
    count = int(good.sum())

    def identifiers(role: str, default: int | str) -> list[Any]:
        if role not in columns:
            return [default] * count
        distinct, which = np.unique(columns[role][good], return_inverse=True)
        values = (distinct.astype(str) if distinct.dtype.kind == "S" else distinct).tolist()
        return np.array([identifier(value) for value in values], object)[which].tolist()

    sheet.scored = sheet.only_detections = "scores" in columns
    scores = columns["scores"][good].astype(np.float64) if sheet.scored else np.ones(count)
    sheet.numbers = array("d", boxes[good].tobytes())
    sheet.scores = array("d", scores.tobytes())
    sheet.keys = identifiers("images", "")
    sheet.labels = identifiers("labels", 0)
    if any(isinstance(label, int) and abs(label) > 2**53 for label in set(sheet.labels)):
        raise DataError(f"{sheet.origin}: a class number is too large.")
    sheet.places = array("q", np.flatnonzero(good).astype(np.int64).tobytes())
    sheet.crowd = [False] * count
    sheet.shapes = [None] * count
    for key in dict.fromkeys(sheet.keys or [""]):
        name = key if isinstance(key, str) and key else None
        image_id = key if isinstance(key, int) else None
        sheet.pictures[key] = ImageReference(sheet.origin, name, image_id, own_file=key == "")
