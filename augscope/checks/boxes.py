"""Checks of a whole dataset's boxes at once, as columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.checks import kinds
from augscope.checks.conventions import MisreadRows, find_misread
from augscope.checks.places import by_sample, located, rows_text
from augscope.core.findings import Finding
from augscope.formats import BoxTable, FileDataset
from augscope.formats.labels.conventions import fits
from augscope.formats.labels.registry import AMODAL

OVERSHOOT = 1.001
"""Pixels that a box may reach past the edge: tools round, and Pascal VOC counts from 1."""


class BoxFaults(NamedTuple):
    """For each row of a dataset's box table, what is wrong with it."""

    flipped: NDArray[np.bool_]
    empty: NDArray[np.bool_]
    outside: NDArray[np.bool_]
    repeated: NDArray[np.bool_]
    corner_outside: NDArray[np.bool_]
    """A rotated box whose centre is inside. That is no fault, since clipping would bend it."""


def box_faults(dataset: FileDataset, table: BoxTable, sizes: NDArray[np.int64]) -> BoxFaults:
    """Judge the dataset's box table, or one with other corners in the same rows."""
    first, second = table.xyxy[:, :2], table.xyxy[:, 2:]
    extent = sizes[table.sample, ::-1]
    known = extent[:, 0] > 0
    # Boxes with a score are a detector's, which nobody clips.
    slack = np.where(table.scores == 1, 0.0, 0.5)[:, None] * extent + OVERSHOOT
    flipped = known & (second < first).any(axis=1)
    empty = known & ~flipped & (second == first).any(axis=1)
    beyond = (np.minimum(first, second) < -slack) | (np.maximum(first, second) > extent + slack)
    starts_at_the_edge = (first >= extent + slack - OVERSHOOT) & (second > extent)
    outside = known & (beyond | starts_at_the_edge).any(axis=1)
    is_amodal = np.array([origin.format in AMODAL for origin in dataset.origins], np.bool_)
    if is_amodal.any():
        in_view = ((second > 0) & (first < extent)).all(axis=1)
        outside &= ~(is_amodal[dataset.rows().extras.origins] & in_view)
    corner_outside = np.zeros_like(outside)
    if dataset.has_corners:
        turned = np.array([bool(detail and detail.corners) for detail in dataset.rows().extras.details])
        centre_inside = (np.abs(first + second - extent) <= extent + 2 * slack).all(axis=1)
        corner_outside = outside & turned & centre_inside
    # Two objects that both span a crop are cut to the same box.
    repeated = known & _repeated(dataset, table) & ~_made_by_recipe(dataset)[table.sample]
    return BoxFaults(flipped, empty, outside & ~corner_outside, repeated, corner_outside)


def is_made_by_recipe(dataset: FileDataset, index: int) -> bool:
    """Tell whether `apply` has augmented a sample. It copies the splits that are for scoring."""
    return dataset.is_augmented and dataset.splits[index] not in ("val", "test")


def _made_by_recipe(dataset: FileDataset) -> NDArray[np.bool_]:
    return np.array([is_made_by_recipe(dataset, index) for index in range(len(dataset))])


def misread_boxes(dataset: FileDataset, sizes: NDArray[np.int64], faults: BoxFaults) -> list[MisreadRows]:
    """Find the labels that are in the wrong convention. Those of a turned or resized image say nothing about that."""
    table, stated = dataset.box_table(), dataset.stated_sizes
    sound = (sizes[:, 0] > 0) & ((stated[:, 0] == 0) | (stated == sizes).all(axis=1))
    for index, _, _ in by_sample(table, faults.outside):
        sound[index] &= not fits_only_as_stored(dataset, table, index)
    rows = np.flatnonzero(sound[table.sample] & ~faults.corner_outside)
    return find_misread(dataset, table, sizes[table.sample, ::-1], rows)


def check_boxes(dataset: FileDataset, sizes: NDArray[np.int64]) -> Iterator[Finding]:
    """Report labelled boxes that are flipped, empty, outside their image or repeated, and a wrong convention."""
    table = dataset.box_table()
    faults = box_faults(dataset, table, sizes)
    causes: dict[int, str] = {}
    for misread in misread_boxes(dataset, sizes, faults):
        yield misread.finding(dataset)
        cause = f"The file follows another convention than its format's: {misread.misreading.text}."
        causes |= dict.fromkeys(np.unique(table.sample[misread.rows]).tolist(), cause)
    for index, _, rows in by_sample(table, faults.corner_outside & ~_made_by_recipe(dataset)[table.sample]):
        message = f"A corner of a rotated box is outside the image: {rows_text(rows)}."
        yield located(dataset, index, kinds.CORNER_OUTSIDE(message, sample=dataset.names[index], rows=rows))
    for kind, chosen, what in (
        (kinds.BOX_FLIPPED, faults.flipped, "Flipped corners"),
        (kinds.BOX_EMPTY, faults.empty, "No area"),
        (kinds.BOX_OUTSIDE, faults.outside, "Outside the image of {1} × {0}"),
        (kinds.BOX_DUPLICATE, faults.repeated, "Duplicate of an earlier box"),
    ):
        for index, start, rows in by_sample(table, chosen):
            name = dataset.names[index]
            lead = ", at" if len(rows) == 1 else "; the first is at"
            corners = corners_text(table.xyxy[start + rows[0]])
            message = f"{what.format(*sizes[index])}: {rows_text(rows)}{lead} {corners}."
            if kind is kinds.BOX_OUTSIDE and fits_only_as_stored(dataset, table, index):
                message += " It would fit without the image's EXIF rotation."
                finding = kinds.EXIF_ROTATION(message, sample=name, rows=rows)
            elif kind in (kinds.BOX_FLIPPED, kinds.BOX_OUTSIDE):
                finding = kind(message, sample=name, rows=rows, cause=causes.get(index, kind.cause))
            else:
                finding = kind(message, sample=name, rows=rows)
            yield located(dataset, index, finding)


def corners_text(xyxy: Any) -> str:
    """Write a box's corners."""
    return "({:.5g}, {:.5g}) to ({:.5g}, {:.5g})".format(*xyxy)


def fits_only_as_stored(dataset: FileDataset, table: BoxTable, index: int) -> bool:
    """Tell whether a sample's boxes leave its upright image and fit the stored one, where no stated size settles it."""
    span = dataset.rows().span(index)
    if dataset.stated_sizes[index, 0] or dataset.rows().extras.relative[span].any():
        return False
    header = dataset.header(index)
    xyxy, stored_extent = table.xyxy[span], np.array(header.extents[-2:])
    xyxy = xyxy[(xyxy[:, 2:] > xyxy[:, :2]).all(axis=1)]
    if header.orientation < 5 or fits(xyxy, stored_extent[::-1], 0).all():
        return False
    return bool(fits(xyxy, stored_extent, 0.01).all())


def _repeated(dataset: FileDataset, table: BoxTable) -> NDArray[np.bool_]:
    columns = np.column_stack([table.sample, table.labels, table.scores, table.xyxy.round(2)])
    # One sort by a weighted sum brings equal rows together; sorting by all seven columns takes far longer.
    with np.errstate(invalid="ignore"):
        order = np.argsort((columns * np.sqrt([2e9, 3, 5, 7, 11, 13, 17])).sum(axis=1), kind="stable")
    columns = columns[order]
    like_the_last = np.flatnonzero((columns[1:] == columns[:-1]).all(axis=1)) + 1
    repeated = np.zeros(len(order), np.bool_)
    # Two objects that cross have one box, and differ in their shapes.
    seen: set[object] = set()
    previous = -1
    for at in like_the_last.tolist():
        if at != previous + 1:
            seen = {_shape_of(dataset, table, order[at - 1])}
        shape = _shape_of(dataset, table, order[at])
        repeated[order[at]] = shape in seen
        seen.add(shape)
        previous = at
    return repeated


def _shape_of(dataset: FileDataset, table: BoxTable, row: int) -> object:
    """Return something hashable for all that an object has beside its class and its box."""
    extras = dataset.rows().extras
    detail = extras.details[row]
    points = (detail.keypoints, tuple(detail.corners or ())) if detail else (None, ())
    return bool(table.crowd[row]), repr(extras.shapes[row]), points
