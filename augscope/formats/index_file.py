"""Saves an index as one of NumPy's .npz files: its long columns as arrays, and all else as one JSON document.

Nothing in it is pickled, so reading it cannot run code. Files are saved as their positions in the tree's list.
"""

from __future__ import annotations

import io
import json
from array import array
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import Finding
from augscope.core.shapes import Skeleton
from augscope.formats.index import BoxTable, Extras, Index, IndexedTree, LabelOrigin, ObjectRows
from augscope.formats.labels import segments
from augscope.formats.labels.conventions import Reading
from augscope.formats.labels.label_sheet import Detail, MaskRegion
from augscope.formats.labels.names import Names
from augscope.formats.storage.files import File, Stamp

Arrays = Mapping[str, NDArray[Any]]

_ARRAYS = "stated", "label_files", "unread", "outlined"
_FILE_GROUPS = "masks", "channel_files", "slice_files"
_ROWS = "boxes", "detections"
_AS_THEY_ARE = "names", "ids", "splits", "detection_sources", "bands", "split_lists"
_PACKED = "classes", "skeletons", "own_numbers", "mask_names"
_NUMERIC_EXTRAS = "relative", "groups", "origins", "places"
_SEGMENTS = segments.RunLengths, segments.RowRuns, segments.Cutout, segments.Coloured
_RECORDS: dict[str, Any] = {each.__name__: each for each in (*_SEGMENTS, Names, Skeleton)}


def write(
    stream: IO[bytes], state: str, files: Sequence[File], opened: Mapping[File, Stamp], indexed: IndexedTree
) -> None:
    """Save an index. It holds while the tree is in the same `state`, and the `opened` files have these stamps."""
    index = indexed.index
    positions = {file: at for at, file in enumerate(files)}
    arrays: dict[str, Any] = {name: getattr(index, name) for name in _ARRAYS}
    arrays["state"] = np.array(state)
    arrays["opened"] = np.array([(positions[file], *stamp) for file, stamp in opened.items()], np.uint64).reshape(-1, 5)
    arrays["images"] = np.array([-1 if file is None else positions[file] for file in index.images], np.int64)
    kinds_of_origin = {kind: at for at, kind in enumerate(dict.fromkeys(each[1:] for each in index.origins))}
    arrays["origin_kinds"] = np.array([kinds_of_origin[each[1:]] for each in index.origins], np.int32)
    document: dict[str, Any] = {
        "summary": indexed.summary,
        "findings": [vars(finding) for finding in indexed.findings],
        "image_labels": list(index.image_labels.items()),
        "origin_files": [each.file for each in index.origins],
        "origin_kinds": list(kinds_of_origin),
        "regions": [
            (at, _packed(region.shape, positions), region.ignore, region.layer)
            for at, regions in index.regions.items()
            for region in regions
        ],
    }
    for name in _AS_THEY_ARE:
        document[name] = getattr(index, name)
    for name in _PACKED:
        document[name] = _packed(getattr(index, name), positions)
    for name in _FILE_GROUPS:
        document[name] = [(at, [positions[file] for file in group]) for at, group in getattr(index, name).items()]
    for name in _ROWS:
        document[name] = _write_rows(getattr(index, name), name, arrays, positions)
    np.savez(stream, document=np.frombuffer(json.dumps(document).encode(), np.uint8), **arrays)


def read(path: Path, state: str, files: Sequence[File]) -> IndexedTree | None:
    """Return a saved index, or None if it no longer holds."""
    with np.load(path, allow_pickle=False) as arrays:
        if arrays["state"].item() != state:
            return None
        if any(files[at].stamp() != tuple(stamp) for at, *stamp in arrays["opened"].tolist()):
            return None
        document = json.loads(arrays["document"].tobytes())
        parts: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
        parts["images"] = [None if at < 0 else files[at] for at in arrays["images"].tolist()]
        kinds = [(noun, label_format, Reading(*reading)) for noun, label_format, reading in document["origin_kinds"]]
        origins = zip(document["origin_files"], arrays["origin_kinds"].tolist(), strict=True)
        parts["origins"] = [LabelOrigin(file, *kinds[at]) for file, at in origins]
        for name in _ROWS:
            parts[name] = _read_rows(document[name], name, arrays, files)
    for name in _AS_THEY_ARE:
        parts[name] = document[name]
    for name in _PACKED:
        parts[name] = _unpacked(document[name], files)
    parts["image_labels"] = {at: tuple(labels) for at, labels in document["image_labels"]}
    for name in _FILE_GROUPS:
        parts[name] = {at: tuple(files[position] for position in group) for at, group in document[name]}
    parts["regions"] = {}
    for at, shape, ignore, layer in document["regions"]:
        parts["regions"].setdefault(at, []).append(MaskRegion(_unpacked(shape, files), ignore, layer))
    findings = [Finding(**each | {"rows": tuple(each["rows"]), "seen": ()}) for each in document["findings"]]
    return IndexedTree(Index(**parts), document["summary"], findings)


def _write_rows(rows: ObjectRows, name: str, arrays: dict[str, Any], positions: Mapping[File, int]) -> dict[str, Any]:
    """Add the rows' columns to `arrays`, polygons and keypoints among them. Return the rest."""
    arrays.update({f"{name}.{column}": values for column, values in rows.table._asdict().items()})
    arrays.update({f"{name}.{column}": getattr(rows.extras, column) for column in _NUMERIC_EXTRAS})
    shapes = rows.extras.shapes.tolist()
    details = {row: detail for row, detail in enumerate(rows.extras.details.tolist()) if detail}
    _write_bytes([shape if isinstance(shape, bytes) else b"" for shape in shapes], f"{name}.polygons", arrays)
    _write_bytes([detail.keypoints or b"" for detail in details.values()], f"{name}.keypoints", arrays)
    arrays[f"{name}.detailed"] = np.array(list(details), np.int64)
    bitmaps = [(row, shape) for row, shape in enumerate(shapes) if shape and not isinstance(shape, bytes)]
    return {
        "facts": {each.name: getattr(rows, each.name) for each in fields(rows) if each.name not in ("table", "extras")},
        "bitmaps": [(row, _packed(shape, positions)) for row, shape in bitmaps],
        "details": [
            (each.corners and list(each.corners), each.layer, each.lender, each.difficult) for each in details.values()
        ],
    }


def _read_rows(document: Mapping[str, Any], name: str, arrays: Arrays, files: Sequence[File]) -> ObjectRows:
    table = BoxTable._make(arrays[f"{name}.{column}"] for column in BoxTable._fields)
    shapes = np.fromiter(_read_bytes(f"{name}.polygons", arrays), object, len(table.sample))
    for row, shape in document["bitmaps"]:
        shapes[row] = _unpacked(shape, files)
    details = np.full(len(shapes), None, object)
    detailed = arrays[f"{name}.detailed"].tolist()
    keypoints = _read_bytes(f"{name}.keypoints", arrays)
    for row, points, (corners, layer, lender, difficult) in zip(detailed, keypoints, document["details"], strict=True):
        details[row] = Detail(points, corners, layer, lender and tuple(lender), difficult)
    numeric = {column: arrays[f"{name}.{column}"] for column in _NUMERIC_EXTRAS}
    return ObjectRows(table, Extras(shapes=shapes, details=details, **numeric), **document["facts"])


def _write_bytes(values: Sequence[bytes], name: str, arrays: dict[str, Any]) -> None:
    arrays[name] = np.frombuffer(b"".join(values), np.uint8)
    arrays[f"{name}.lengths"] = np.fromiter(map(len, values), np.int64, len(values))


def _read_bytes(name: str, arrays: Arrays) -> list[bytes | None]:
    stream = io.BytesIO(arrays[name].data)
    return [stream.read(length) or None for length in arrays[f"{name}.lengths"].tolist()]


def _packed(value: Any, positions: Mapping[File, int]) -> Any:
    """Turn a value into JSON from which `_unpacked` gives it back with its types."""
    match value:
        case File():
            return {"file": positions[value]}
        case bytes():
            return {"bytes": b64encode(value).decode()}
        case array():
            return {"counts": value.tolist(), "type": value.typecode}
        case tuple():
            return [_packed(part, positions) for part in value]
        case list():
            return {"list": _packed(tuple(value), positions)}
        case dict():
            return {"items": _packed(tuple(value.items()), positions)}
        case int() | str() | None:
            return value
    values = tuple(getattr(value, each.name) for each in fields(value))
    return {"record": type(value).__name__, "fields": _packed(values, positions)}


def _unpacked(value: Any, files: Sequence[File]) -> Any:
    match value:
        case {"file": at}:
            return files[at]
        case {"bytes": text}:
            return b64decode(text)
        case {"counts": counts, "type": code}:
            return array(code, counts)
        case {"list": values}:
            return list(_unpacked(values, files))
        case {"items": items}:
            return dict(_unpacked(items, files))
        case {"record": name, "fields": values}:
            return _RECORDS[name](*_unpacked(values, files))
        case list():
            return tuple(_unpacked(part, files) for part in value)
    return value
