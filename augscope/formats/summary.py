"""Says in a few plain lines how a dataset was read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from augscope.core.findings import counted, some
from augscope.core.sample import SPLITS
from augscope.formats.assembly import Assembler
from augscope.formats.index import Index, ObjectRows
from augscope.formats.pairing import class_folders
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File


def summarise(index: Index, assembler: Assembler, unused: Sequence[File]) -> dict[str, str]:
    """Return facts under the headings Images, Splits, Labels, Detections, Masks, Classes and Not used."""
    labels = [_boxes(index.boxes, assembler.labelling), _image_classes(index, assembler.classifying)]
    facts = {
        "Images": _images(index),
        "Splits": _splits(index),
        "Labels": "; ".join(filter(None, labels)) or "no boxes found",
        "Detections": _boxes(index.detections, assembler.detecting),
        "Masks": _masks(index),
        "Classes": _classes(index),
        "Not used": some([file.name for file in unused], 5),
    }
    return {heading: text for heading, text in facts.items() if text}


def _images(index: Index) -> str:
    files = [file for file in index.images if file]
    parts = []
    if files:
        suffixes = ", ".join(dict.fromkeys(file.suffix or "no extension" for file in files))
        count = len(files) + sum(len(slices) - 1 for slices in index.slice_files.values())
        parts.append(f"{counted(count, 'file')} ({suffixes}) in {_folders([file.name for file in files])}")
    if index.slice_files:
        parts[0] += f", with the slices of {counted(len(index.slice_files), 'volume')}"
    if blank := len(index.names) - len(files):
        parts.append(counted(blank, "blank canvas"))
    return ", and ".join(parts)


def _splits(index: Index) -> str:
    if not any(index.splits):
        return ""
    sizes = Counter(index.splits)
    return ", ".join(f"{sizes[each]:,} in {each or 'none'}" for each in (*SPLITS, None) if sizes[each])


def _boxes(rows: ObjectRows, sources: Sequence[SheetMatch]) -> str:
    if not sources:
        return ""
    images = counted(int(np.count_nonzero(np.diff(rows.starts))), "image")
    described = some([_describe(match) for match in sources])
    return f"{counted(len(rows.table.labels), 'box')} on {images}: {described}{_kinds(rows)}"


def _image_classes(index: Index, sources: Sequence[SheetMatch]) -> str:
    if not sources:
        return ""
    described = [
        "the names of their folders" if match.sheet.format == class_folders.FORMAT else _describe(match)
        for match in sources
    ]
    return f"the classes of {counted(len(index.image_labels), 'whole image')}: {some(described)}"


def _masks(index: Index) -> str:
    if not index.masks:
        return "painted from the objects' own outlines, a label for each class" if index.outlined.any() else ""
    names = [file.name for each in index.masks.values() for file in each]
    first = next(iter(index.masks))
    example = f"{index.masks[first][0].name} goes with {index.names[first]}"
    return f"{counted(len(names), 'file')} in {_folders(names)}, for {counted(len(index.masks), 'image')} ({example})"


def _classes(index: Index) -> str:
    used = index.labels_in_use()
    return f"{len(used):,} in use: {some([index.classes.get(label, label) for label in used], 12)}" if used else ""


def _kinds(rows: ObjectRows) -> str:
    details = list(filter(None, rows.extras.details.tolist()))
    counts = {
        "with outlines or masks": len(list(filter(None, rows.extras.shapes.tolist()))),
        "with keypoints": sum(bool(each.keypoints) for each in details),
        "rotated": sum(bool(each.corners) for each in details),
    }
    kinds = [f"{count:,} {what}" for what, count in counts.items() if count]
    if crowds := int(rows.table.crowd.sum()):
        kinds.insert(0, counted(crowds, "crowd region"))
    return f"; {', '.join(kinds)}" if kinds else ""


def _folders(names: list[str]) -> str:
    return some([_folder(each + "/") for each in dict.fromkeys(map(folder_of, names))])


def _folder(origin: str) -> str:
    return "the top folder" if origin == "/" else origin


def _describe(match: SheetMatch) -> str:
    sheet = match.sheet
    if match.by_id:
        how = "paired by image id"
    elif any(picture.own_file for picture in sheet.pictures.values()):
        how = "paired by file name"
    else:
        how = "paired by image name"
    if sheet.is_table:
        how = f"{match.reading}, {how}"
    return f"{sheet.format} in {_folder(sheet.origin)} ({how})"
