"""Says in a few plain lines how a dataset was read."""

from __future__ import annotations

from collections import Counter

import numpy as np

from augscope.core.findings import counted, some
from augscope.core.sample import SPLITS
from augscope.formats.index import Index, Rows
from augscope.formats.labels.conventions import Reading
from augscope.formats.pairing.matching import Match
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File


def summarise(
    index: Index, sources: dict[str, list[Match]], readings: dict[Match, Reading], unused: list[File]
) -> dict[str, str]:
    """Return facts under the headings Images, Splits, Labels, Masks, Detections, Classes and Not used."""
    files = [file for file in index.images if file]
    kinds = Counter(file.suffix for file in files)
    parts = (
        [f"{counted(len(files), 'file')} ({', '.join(kinds)}) in {_folders([f.name for f in files])}"] if files else []
    )
    if blank := len(index.names) - len(files):
        parts.append(counted(blank, "blank canvas"))
    facts = {"Images": ", and ".join(parts)}
    if any(index.splits):
        sizes = Counter(index.splits)
        facts["Splits"] = ", ".join(f"{sizes[each]:,} in {each or 'none'}" for each in (*SPLITS, None) if sizes[each])
    for role, rows in (("Labels", index.boxes), ("Detections", index.detections)):
        if sources[role]:
            table = rows.table
            described = some([_describe(match, readings[match]) for match in sources[role]])
            images = counted(int(np.count_nonzero(np.diff(rows.starts))), "image")
            facts[role] = f"{counted(len(table.labels), 'box')} on {images}: {described}{_kinds(rows)}"
        elif role == "Labels":
            facts[role] = "no boxes found"
    if index.masks:
        names = [file.name for each in index.masks.values() for file in each]
        first = next(iter(index.masks))
        pairing = f"{index.masks[first][0].name} goes with {index.names[first]}"
        facts["Masks"] = (
            f"{counted(len(names), 'file')} in {_folders(names)}, for {counted(len(index.masks), 'image')} ({pairing})"
        )
    elif index.outlined.any():
        facts["Masks"] = "painted from the objects' own outlines, a label for each class"
    used = np.union1d(index.boxes.table.labels, index.detections.table.labels).tolist()
    if used:
        facts["Classes"] = f"{len(used):,} in use: {some([index.classes.get(label, label) for label in used], 12)}"
    if unused:
        facts["Not used"] = some([file.name for file in unused], 5)
    return facts


def _kinds(rows: Rows) -> str:
    details, crowds = list(filter(None, rows.extras.details.tolist())), int(rows.table.crowd.sum())
    counts = {
        "with outlines or masks": len(list(filter(None, rows.extras.shapes.tolist()))),
        "with keypoints": sum(bool(each.keypoints) for each in details),
        "rotated": sum(bool(each.corners) for each in details),
    }
    kinds = [counted(crowds, "crowd region")] * bool(crowds) + [f"{n:,} {what}" for what, n in counts.items() if n]
    return f"; {', '.join(kinds)}" if kinds else ""


def _folders(names: list[str]) -> str:
    return some([_folder(each + "/") for each in dict.fromkeys(map(folder_of, names))])


def _folder(origin: str) -> str:
    return "the top folder" if origin == "/" else origin


def _describe(match: Match, reading: Reading) -> str:
    sheet = match.sheet
    own_files = any(picture.own_file for picture in sheet.pictures.values())
    pairing = "image id" if match.by_id else "file name" if own_files else "image name"
    how = f"{reading}, " if sheet.is_table else ""
    return f"{sheet.format} in {_folder(sheet.origin)} ({how}paired by {pairing})"
