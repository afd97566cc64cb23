"""One object in two label files, such as COCO's instances and person_keypoints, is one object."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from augscope.formats.index import Extras, LabelOrigin, SheetRows
from augscope.formats.labels.label_sheet import Detail


def absorb(owners: Sequence[SheetRows], other: SheetRows, origins: Sequence[LabelOrigin]) -> NDArray[np.bool_]:
    """Give the objects of `owners` what `other` adds to them, and tell which of its rows were theirs.

    Two rows are one object if they have one image and class, and the same box, or else overlap and have one COCO id.
    """
    absorbed = np.zeros(len(other.table.sample), bool)
    for owner in owners:
        is_free = np.isin(owner.table.sample, other.table.sample) & np.isin(owner.table.labels, other.table.labels)
        for by_box, by_id in ((True, True), (True, False), (False, True)):
            if absorbed.all():
                break
            candidates = defaultdict(list)
            for row, key in _keys(owner, np.flatnonzero(is_free)[::-1], origins, by_box, by_id):
                candidates[key].append(row)
            for row, key in _keys(other, np.flatnonzero(~absorbed), origins, by_box, by_id):
                rows = candidates.get(key)
                if rows and (by_box or _overlap(owner.table.xyxy[rows[-1]], other.table.xyxy[row])):
                    target = rows.pop()
                    _complete(owner.extras, target, other.extras, row)
                    is_free[target] = False
                    absorbed[row] = True
    return absorbed


def _keys(
    part: SheetRows, rows: NDArray[np.intp], origins: Sequence[LabelOrigin], by_box: bool, by_id: bool
) -> Iterator[tuple[int, Hashable]]:
    """Yield some rows, each with what must be equal in two rows of one object."""
    table, extras = part
    if by_id:
        if not len(rows) or origins[extras.origins[rows[0]]].noun != "annotation id":
            return
        rows = rows[extras.places[rows] >= 0]
    columns = [table.sample[rows], table.labels[rows], extras.relative[rows]]
    if by_box:
        precision = np.where(extras.relative[rows], 10_000, 10)
        columns += list((table.xyxy[rows] * precision[:, None]).round().T)
    if by_id:
        columns.append(extras.places[rows])
    keys = zip(*(column.tolist() for column in columns), strict=True)
    yield from zip(rows.tolist(), keys, strict=True)


def _overlap(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    shared = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    smaller = min(np.prod(first[2:] - first[:2]), np.prod(second[2:] - second[:2]))
    return bool((shared >= 0).all() and shared.prod() >= smaller / 2)


def _complete(extras: Extras, row: int, other: Extras, at: int) -> None:
    if extras.shapes[row] is None:
        extras.shapes[row] = other.shapes[at]
    offered = other.details[at]
    if not offered:
        return
    own = extras.details[row] or Detail()
    if offered.keypoints and not own.keypoints:
        own = own._replace(keypoints=offered.keypoints, lender=(int(other.origins[at]), int(other.places[at])))
    if offered.corners and not own.corners:
        own = own._replace(corners=offered.corners)
    extras.details[row] = own
