"""Checks of a whole dataset's boxes at once, as columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.checks.headers import BEFORE_ROTATION
from augscope.checks.places import by_sample, first_located, located, rows_text
from augscope.core.findings import Finding
from augscope.formats import BoxTable, FileDataset
from augscope.formats.labels.conventions import fits, to_xyxy
from augscope.formats.pairing.paths import folder_of

# Pixels that a box may reach past the edge: tools round, and Pascal VOC counts from 1.
OVERSHOOT = 1.001
_JUDGED = 20_000
_SHARES, _PIXELS = (
    "normalised coordinates (0 to 1) are read as pixels",
    "pixels are read as normalised coordinates (0 to 1)",
)
_Y_FIRST = "y stands before x (yxyx)"

_CAUSES = {
    "box_flipped": "It was dragged from right to left or upwards, or a size was taken for a corner.",
    "box_empty": "A click without a drag, or a box that was clipped or rounded to nothing.",
    "box_outside": "The image was cropped or resized without its boxes, or they were never clipped.",
    "corner_outside": "A rotated box around an object at the edge sticks out. Some training tools refuse that.",
    "box_duplicate": "The object was labelled twice, or two exports were joined.",
}


def check_boxes(dataset: FileDataset, sizes: NDArray[np.int64]) -> Iterator[Finding]:
    """Report labelled boxes that are flipped, empty, outside their image or repeated, and a wrong convention."""
    table = dataset.box_table()
    first, second = table.xyxy[:, :2], table.xyxy[:, 2:]
    extent = sizes[table.sample, ::-1]
    known = extent[:, 0] > 0
    # Boxes with a score are a detector's, which nobody clips.
    slack = np.where(table.scores == 1, 0.0, 0.5)[:, None] * extent + OVERSHOOT
    flipped = known & (second < first).any(axis=1)
    empty = known & ~flipped & (second == first).any(axis=1)
    beyond = (np.minimum(first, second) < -slack) | (np.maximum(first, second) > extent + slack)
    outside = known & (beyond | (first >= extent + slack - OVERSHOOT) & (second > extent)).any(axis=1)
    cornered = np.zeros_like(outside)
    if dataset.has_corners:  # Clipping a rotated box would bend it, so only its centre must be inside.
        turned = np.array([bool(detail and detail.corners) for detail in dataset.rows().extras.details])
        cornered = outside & turned & (np.abs(first + second - extent) <= extent + 2 * slack).all(axis=1)
    conventions = list(wrong_conventions(dataset, table, extent, np.flatnonzero(known & ~cornered)))
    yield from conventions
    for index, _, rows in by_sample(table, cornered & (not dataset.is_augmented)):
        message = f"A corner of a rotated box is outside the image: {rows_text(rows)}."
        finding = Finding(dataset.names[index], "corner_outside", message, _CAUSES["corner_outside"], False, rows)
        yield located(dataset, index, finding)
    for kind, chosen, what in (
        ("box_flipped", flipped, "Flipped corners"),
        ("box_empty", empty, "No area"),
        ("box_outside", outside & ~cornered, "Outside the image"),
        # Two objects that both span a crop are cut to the same box.
        ("box_duplicate", known & _repeated(table) & (not dataset.is_augmented), "Duplicate of an earlier box"),
    ):
        for index, start, rows in by_sample(table, chosen):
            name, corners = dataset.names[index], corners_text(table.xyxy[start + rows[0]])
            where = f" of {sizes[index, 1]} × {sizes[index, 0]}" if kind == "box_outside" else ""
            message = f"{what}{where}: {rows_text(rows)}{',' if len(rows) == 1 else '; the first is'} at {corners}."
            if kind == "box_outside" and _fits_as_stored(dataset, index, table.xyxy[start + np.array(rows)]):
                message += " It would fit without the image's EXIF rotation."
                finding = Finding(name, "exif_rotation", message, BEFORE_ROTATION, rows=rows)
            else:
                misread = conventions and kind in ("box_flipped", "box_outside")
                finding = Finding(name, kind, message, conventions[0].cause if misread else _CAUSES[kind], rows=rows)
            yield located(dataset, index, finding)


def corners_text(xyxy: Any) -> str:
    """Write a box's corners."""
    return "({:.5g}, {:.5g}) to ({:.5g}, {:.5g})".format(*xyxy)


def _repeated(table: BoxTable) -> NDArray[np.bool_]:
    columns = np.column_stack([table.sample, table.labels, table.scores, table.xyxy.round(2)])
    # One sort by a weighted sum brings equal rows together; sorting by all seven columns takes far longer.
    with np.errstate(invalid="ignore"):
        order = np.argsort((columns * np.sqrt([2e9, 3, 5, 7, 11, 13, 17])).sum(axis=1), kind="stable")
    columns, repeated = columns[order], np.zeros(len(order), bool)
    repeated[order[1:]] = (columns[1:] == columns[:-1]).all(axis=1)
    return repeated


def _fits_as_stored(dataset: FileDataset, index: int, xyxy: NDArray[np.float64]) -> bool:
    """Tell whether boxes that leave the upright image fit the stored one, where no stated size settles it."""
    if dataset.stated_sizes[index, 0]:
        return False
    header = dataset.header(index)
    return header.orientation >= 5 and bool(fits(xyxy, np.array(header.extents[-2:]), 0.01).all())


def wrong_conventions(
    dataset: FileDataset, table: BoxTable, extent: NDArray[np.int64], rows: NDArray[np.intp], detections: bool = False
) -> Iterator[Finding]:
    """Judge the rows together or, where that shows nothing and they are in only a few folders, those of each."""
    what, slack = ("detections", 0.2) if detections else ("boxes", 0.01)
    rows = rows[:: len(rows) // _JUDGED + 1]
    folders = np.array([folder_of(dataset.names[index]) for index in table.sample[rows].tolist()])
    distinct = np.unique(folders).tolist()
    groups = {"": rows} | (
        {f" in {each}/": rows[folders == each] for each in distinct} if 1 < len(distinct) < 20 else {}
    )
    for where, group in groups.items():
        if len(group) and (verdict := _misreading(table.xyxy[group], extent[group], slack)):
            cause = f"The file follows another convention than its format's: {verdict}."
            message = f"The {what}{where} look like the wrong convention: {verdict}."
            finding = Finding(
                None, "box_convention", message, f"{cause} For a table, give --box-format or --normalized."
            )
            yield first_located(dataset, finding, group[0], detections=detections)
            if not where:
                return


def _misreading(xyxy: NDArray[np.float64], extent: NDArray[np.int64], slack: float) -> str | None:
    """Name the misreading whose undoing would mend nearly all the boxes that do not fit, if many do not."""
    if ((np.abs(xyxy) <= 2).all(axis=1) & (extent > 8).all(axis=1)).mean() >= 0.9 and (xyxy % 1).any():
        return _SHARES
    has_area = (xyxy[:, 2:] != xyxy[:, :2]).all(axis=1)
    wrong = int((has_area & ~fits(xyxy, extent, slack)).sum())
    if wrong < max(0.15 * len(xyxy), min(2, len(xyxy))):
        return None
    undone = misreadings(xyxy, extent)
    if np.median(xyxy[:, 2:] / extent) > 3:
        undone, slack = {_PIXELS: undone[_PIXELS]}, 1
    else:  # Any box fits once it is small enough, and a few fit either way round.
        undone = {how: boxes for how, boxes in undone.items() if how != _PIXELS and (how != _Y_FIRST or len(xyxy) >= 8)}
    left = {verdict: int((has_area & ~fits(boxes, extent, slack)).sum()) for verdict, boxes in undone.items()}
    verdict = min(left, key=left.__getitem__)
    return verdict if left[verdict] <= 0.1 * wrong else None


def misreadings(xyxy: NDArray[np.float64], extent: NDArray[np.int64]) -> dict[str, NDArray[np.float64]]:
    """Return the ways in which boxes are misread, each with where these would lie if it were undone."""
    first, size = xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]
    return {
        "x, y, width, height (xywh) is read as two corners (xyxy)": to_xyxy(xyxy, "xywh"),
        "two corners (xyxy) are read as x, y, width, height (xywh)": np.hstack([first, size]),
        "centres (cxcywh) are read as top left corners (xywh)": xyxy - np.tile(size / 2, 2),
        "top left corners (xywh) are read as centres (cxcywh)": xyxy + np.tile(size / 2, 2),
        _Y_FIRST: xyxy[:, [1, 0, 3, 2]],
        _SHARES: xyxy * np.tile(extent, 2),
        _PIXELS: xyxy / np.tile(extent, 2),
    }
