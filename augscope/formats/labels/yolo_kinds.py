"""Tells what the numbers after a YOLO row's class are. The format gives all its kinds of label the same look."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from augscope.core.limits import MAX_KEYPOINTS

RowValues = Sequence[float]

# Coordinates run from 0 to 1, though a model's may overshoot.
_LARGEST_SHARE = 1.5
_ROWS_JUDGED = 40


class Pose(NamedTuple):
    """How many keypoints follow a box, and how many numbers each has."""

    count: int  # type: ignore[assignment]
    width: int

    def fits(self, values: RowValues) -> bool:
        """Tell whether a row has these keypoints, and after them no more than a score and a track id."""
        extra = len(values) - 4 - self.count * self.width
        if extra not in (0, 1, 2) or (extra == 2 and not float(values[-1]).is_integer()):
            return False
        return not (self.width == 2 and len(values) % 3 == 1 and _has_flags(values))

    def suits(self, values: RowValues) -> bool:
        """Tell whether a row is a pose, if only a short one."""
        return self.fits(values) or (len(values) > 6 and set(values[6::3]) <= {0, 1, 2})


def pose_of(rows: list[RowValues], declared: tuple[int, int] | None, task: str) -> Pose | None:
    """Return the layout of a folder's poses, or None if its rows are not poses."""
    if declared:
        return Pose(*declared)
    if task not in ("", "pose"):
        return None
    if flagged := Counter((len(values) - 4) // 3 for values in rows if _has_flags(values)):
        return Pose(max(flagged, key=lambda count: (flagged[count], count)), 3)
    lengths = {len(values) for values in rows if len(values) > 4}
    # Polygons differ in length, and poses only by a track id that some lack.
    if not lengths or min(lengths) < 7 or max(lengths) > min(min(lengths) + 1, 3 * MAX_KEYPOINTS):
        return None
    judged = [values for values in rows[:: len(rows) // _ROWS_JUDGED + 1] if len(values) > 4]
    with np.errstate(all="ignore"):
        shares = {}
        for pose in _poses_of_length(min(lengths)):
            if judged and all(map(pose.fits, judged)):
                shares[pose] = np.mean([_share_in_box(values, pose) for values in judged])
        best = max(shares, key=lambda pose: shares[pose], default=None)
        if best is None or shares[best] < 0.9:
            return None
        whole = best.width == 3 and all(set(values[6::3][: best.count]) <= {0, 1} for values in judged)
        no_polygon = np.mean([_crosses_itself(values[:128]) for values in judged]) >= (0.5 if min(lengths) > 9 else 0.3)
    return best if task == "pose" or (whole and best.count > 1) or no_polygon else None


def _poses_of_length(length: int) -> Iterator[Pose]:
    """Yield the layouts that a row of so many numbers may have, with a score and a track id or without."""
    for width in (3, 2):
        for tail in (0, 1, 2):
            count, rest = divmod(length - 4 - tail, width)
            if count and not rest:
                yield Pose(count, width)


def _has_flags(values: RowValues) -> bool:
    """Tell keypoints by their visibilities: 2 is no coordinate of a polygon."""
    flags = values[6::3]
    # A triangle that ends in the track id 2 has the length of a box with one keypoint.
    return 2 in flags and set(flags) <= {0, 1, 2} and (len(values) != 7 or _starts_with_box(values))


def _share_in_box(values: RowValues, pose: Pose) -> float:
    """Return the share of labelled keypoints that lie in the row's box, or close to it."""
    points = np.reshape(values[4 : 4 + pose.count * pose.width], (-1, pose.width))
    points = points[points[:, :2].any(axis=1) & (points[:, -1] >= (0.5 if pose.width == 3 else 0)), :2]
    centre, size = np.array(values[:2]), np.array(values[2:4])
    if (np.abs(centre - 0.5) + size / 2 > 0.55).any():
        return 0
    return float((np.abs(points - centre) <= 0.6 * size).all(axis=1).mean()) if len(points) else 1


def _crosses_itself(values: RowValues) -> bool:
    start = np.reshape(values[: len(values) // 2 * 2], (-1, 2)) @ (1, 1j)
    step = np.roll(start, -1) - start
    before, after = ((step.conj()[:, None] * (ends - start[:, None])).imag for ends in (start, start + step))
    straddles = before * after < -1e-12
    return bool((straddles & straddles.T).any())


def is_tracked(rows: list[RowValues], task: str) -> bool:
    """Tell whether a folder's rows end in track ids, so that a last 1 is neither a score nor the image's edge."""
    rows = [values for values in rows if len(values) > 4]
    if any(map(_ends_in_large_id, rows)):
        return True
    if not all(values[-1] in (0, 1) for values in rows):
        return False
    longer = [values for values in rows if len(values) > 5]
    if all(len(values) == 6 and task != "segment" and _starts_with_box(values) for values in longer):
        return True
    return len(rows) > 2 and all(values[-1] == 1 and max(values[:-1]) < 1 for values in rows) and not task


def _starts_with_box(values: RowValues) -> bool:
    return all(abs(values[axis] - 0.5) + values[axis + 2] / 2 <= 0.51 for axis in (0, 1))


def _ends_in_large_id(values: RowValues) -> bool:
    if values[-1] < 2 or not float(values[-1]).is_integer():
        return False
    return len(values) == 5 or max(values[:-1]) <= _LARGEST_SHARE


def without_tail(values: RowValues, tracked: bool) -> tuple[RowValues, float | None, bool]:
    """Return a row's coordinates, its score if it has one, and whether it ends in a track id."""
    has_id = len(values) > 4 and (_ends_in_large_id(values) or (tracked and values[-1] in (0, 1)))
    values = values[:-1] if has_id else values
    return (values[:-1], values[-1], has_id) if len(values) % 2 else (values, None, has_id)


def are_rotated(rings: Iterable[RowValues]) -> bool | None:
    """Tell whether rows of four points are rotated boxes; None if other polygons leave no doubt that they are not.

    Divided by the image's width and height, a rectangle is still a parallelogram.
    """
    corners = []
    for ring in rings:
        if len(ring) == 8:
            corners.append(ring)
        elif len(ring) > 4:
            return None
    if not corners:
        return None
    with np.errstate(all="ignore"):
        a, b, c, d = (np.reshape(corners, (-1, 4, 2)) @ (1, 1j)).T
        even = np.abs(a + c - b - d) <= 0.1 * np.maximum(np.abs(a - c), np.abs(b - d))
        slanted = np.minimum(np.abs((b - a).real), np.abs((b - a).imag)) > 1e-4
    return bool(even.mean() >= 0.6 and (even & slanted).any())
