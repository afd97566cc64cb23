"""One object in two label files, such as COCO's instances and person_keypoints, is one object."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

import numpy as np
from numpy.typing import NDArray

from augscope.formats.index import BoxTable, Extras, Origin
from augscope.formats.labels.label_sheet import Detail

Part = tuple[BoxTable, Extras]


def rows_of_part(part: Part, which: NDArray[np.bool_]) -> Part:
    """Return some of a part's rows."""
    return BoxTable._make(column[which] for column in part[0]), Extras._make(column[which] for column in part[1])


def absorb(owners: list[Part], other: Part, origins: list[Origin]) -> NDArray[np.bool_]:
    """Give the objects of `owners` what `other` adds to them, and tell which of its rows were theirs.

    Two rows are one object if they have one image and class, and the same box, or else overlap and have one COCO id.
    """
    table, extras = other
    absorbed = np.zeros(len(table.sample), bool)
    for owner in owners:
        mine = np.flatnonzero(np.isin(owner[0].sample, table.sample) & np.isin(owner[0].labels, table.labels))
        taken: set[int] = set()
        for by_box, by_id in ((True, True), (True, False), (False, True)):
            if absorbed.all():
                break
            rows = defaultdict(list)
            for row, key in _keys(owner, mine[::-1], origins, by_box, by_id):
                if row not in taken:
                    rows[key].append(row)
            for row, key in _keys(other, np.flatnonzero(~absorbed), origins, by_box, by_id):
                if rows.get(key) and (by_box or _overlap(owner[0].xyxy[rows[key][-1]], table.xyxy[row])):
                    taken.add(target := rows[key].pop())
                    _complete(owner[1], target, extras, row)
                    absorbed[row] = True
    return absorbed


def _keys(
    part: Part, rows: NDArray[np.intp], origins: list[Origin], by_box: bool, by_id: bool
) -> Iterator[tuple[int, Hashable]]:
    table, extras = part
    columns = [table.sample[rows], table.labels[rows], extras.relative[rows]]
    if by_box:
        columns += list((table.xyxy[rows] * np.where(extras.relative[rows], 10_000, 10)[:, None]).round().T)
    if by_id:
        columns.append(extras.places[rows])
    keys = zip(rows.tolist(), zip(*(column.tolist() for column in columns), strict=True), strict=True)
    if not by_id:
        return keys
    has_ids = len(rows) and origins[extras.origins[rows[0]]].noun == "annotation id"
    return (each for each in keys if has_ids and each[1][-1] >= 0)


def _overlap(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    shared = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    smaller = min(np.prod(first[2:] - first[:2]), np.prod(second[2:] - second[:2]))
    return bool((shared >= 0).all() and shared.prod() >= smaller / 2)


def _complete(extras: Extras, row: int, other: Extras, at: int) -> None:
    if extras.shapes[row] is None:
        extras.shapes[row] = other.shapes[at]
    if offered := other.details[at]:
        own = extras.details[row] or Detail()
        if offered.keypoints and not own.keypoints:
            own = own._replace(keypoints=offered.keypoints, lender=(int(other.origins[at]), int(other.places[at])))
        extras.details[row] = own._replace(corners=offered.corners) if offered.corners and not own.corners else own
