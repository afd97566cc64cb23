"""The loops over objects and draws. Sums are integers, so no order of adding changes them."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from augscope.geometry.visibility import ROUNDING, open_area

ONE = 1 << 20
"""Sums count in steps of 1 / ONE."""

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

kernel = njit(nogil=True, cache=True, error_model="numpy")


@kernel
def _share(seen: float, full: float) -> float:
    share = seen / full
    return 1.0 if share > 1 - ROUNDING else share if share >= ROUNDING else 0.0


@kernel
def window_shares(boxes: Floats, windows: Floats) -> Floats:
    """The share of each of N boxes in each window, as (N, draws). `windows` is y, x, height and width by draws."""
    shares = np.empty((len(boxes), windows.shape[1]))
    ys, xs, heights, widths = windows[0], windows[1], windows[2], windows[3]
    for index in range(len(boxes)):
        left, top, right, bottom = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
        row = shares[index]
        for draw in range(len(row)):
            # The box is moved first, as a recipe moves it, so that both round alike.
            x1, y1, x2, y2 = left - xs[draw], top - ys[draw], right - xs[draw], bottom - ys[draw]
            wide, tall = min(x2, widths[draw]) - max(x1, 0.0), min(y2, heights[draw]) - max(y1, 0.0)
            row[draw] = _share(max(wide, 0.0) * max(tall, 0.0), (x2 - x1) * (y2 - y1))
    return shares


@kernel
def uncovered_shares(boxes: Floats, rectangles: Floats, blanked: NDArray[np.bool_]) -> Floats:
    """The share of boxes (draws, N, 4) that lies in disjoint rectangles (draws, R, 4), as (N, draws).

    `blanked` is (draws, H, W), or empty. A pixel on a box's edge counts by the part that lies inside.
    """
    shares = np.empty((boxes.shape[1], len(boxes)))
    for draw in range(len(boxes)):
        for index in range(boxes.shape[1]):
            box, seen = boxes[draw, index], 0.0
            for part in range(rectangles.shape[1]):
                x1, y1 = max(box[0], rectangles[draw, part, 0]), max(box[1], rectangles[draw, part, 1])
                x2, y2 = min(box[2], rectangles[draw, part, 2]), min(box[3], rectangles[draw, part, 3])
                if len(blanked):
                    seen += open_area(blanked[draw].view(np.uint8), x1, y1, x2, y2)
                else:
                    seen += max(x2 - x1, 0.0) * max(y2 - y1, 0.0)
            shares[index, draw] = _share(seen, (box[2] - box[0]) * (box[3] - box[1]))
    return shares


@kernel
def count_objects(
    shares: Floats, strata: Integers, edges: Integers, least: float, sums: Integers, histogram: Integers
) -> tuple[Floats, Floats]:
    """Add each object to `sums[stratum, group]` for each of its `strata`; group g has the draws from `edges[g]` on.

    Returns for each draw its harm (objects lost, plus half the mean share that is gone), and 1 if no object is kept.
    """
    objects, draws = shares.shape
    harm, best = np.zeros(draws), np.zeros(draws)
    bins, part = len(histogram), 0.5 / objects
    # Neighbouring draws often share a bin. Four copies of the histogram keep them from waiting for each other.
    places, copies = np.empty(draws, np.uint8), np.zeros((4, 256), np.int64)
    for index in range(objects):
        row = shares[index]
        for draw in range(draws):
            harm[draw] += (row[draw] == 0) + (1 - row[draw]) * part
            best[draw] = max(best[draw], row[draw])
            places[draw] = min(np.int32(row[draw] * bins), np.int32(bins - 1))
        for draw in range(draws):
            copies[draw & 3, places[draw]] += 1
        for group in range(len(edges) - 1):
            some = row[edges[group] : edges[group + 1]]
            lost = whole = faint = visible = 0
            for draw in range(len(some)):
                lost += some[draw] == 0
                whole += some[draw] == 1
                faint += some[draw] <= least
                visible += int(np.int32(some[draw] * ONE + 0.5))
            for which in range(strata.shape[1]):
                stratum = strata[index, which]
                for column, count in enumerate((len(some), lost, len(some) - lost - whole, whole, faint - lost)):
                    sums[stratum, group, column] += count * ONE
                sums[stratum, group, 5] += visible
    for place in range(bins):
        histogram[place] += copies[0, place] + copies[1, place] + copies[2, place] + copies[3, place]
    for draw in range(draws):
        best[draw] = best[draw] <= least
    return harm, best


@kernel
def sum_by_group(values: Floats, edges: Integers, sums: Integers) -> None:
    """Add to `sums[group]` how many values are not NaN, and their total."""
    for group in range(len(edges) - 1):
        some = values[edges[group] : edges[group + 1]]
        count = total = 0
        for draw in range(len(some)):
            known = some[draw] == some[draw]
            count += known
            total += int((some[draw] if known else 0.0) * ONE + 0.5)
        sums[group, 0] += count * ONE
        sums[group, 1] += total


@kernel
def add_to_histogram(values: Floats, low: float, high: float, histogram: Integers) -> None:
    """Count the values that are not NaN in even bins. Those beyond an end go to the bin at that end."""
    scale, last = len(histogram) / (high - low), len(histogram) - 1.0
    for draw in range(len(values)):
        if values[draw] == values[draw]:
            histogram[np.uint32(min(max((values[draw] - low) * scale, 0.0), last))] += 1


@kernel
def add_windows(windows: Floats, height: int, width: int, corners: Integers) -> None:
    """Mark the corners of windows on a grid over the picture. Its running sums count the windows over each centre."""
    cells = len(corners) - 1
    places = np.empty((4, windows.shape[1]), np.uint32)
    for axis, extent in enumerate((height, width)):
        starts, lengths, first, last = windows[axis], windows[axis + 2], places[axis], places[axis + 2]
        scale = cells / extent
        for draw in range(len(starts)):
            first[draw] = np.int32(min(max(np.ceil(starts[draw] * scale - 0.5), 0.0), cells))
            last[draw] = np.int32(min(max(np.ceil((starts[draw] + lengths[draw]) * scale - 0.5), 0.0), cells))
    for draw in range(windows.shape[1]):
        top, left, bottom, right = places[0, draw], places[1, draw], places[2, draw], places[3, draw]
        corners[top, left] += 1
        corners[top, right] -= 1
        corners[bottom, left] -= 1
        corners[bottom, right] += 1


@kernel
def highest(values: Floats, count: int) -> Integers:
    """Where the `count` highest values above 0 are, highest first; of equal ones, the earliest."""
    found, filled, bar = np.empty(count, np.int64), 0, 0.0
    for index in range(len(values)):
        if values[index] > bar:
            filled = min(filled + 1, count)
            place = filled - 1
            while place and values[found[place - 1]] < values[index]:
                found[place] = found[place - 1]
                place -= 1
            found[place] = index
            if filled == count:
                bar = values[found[count - 1]]
    return found[:filled]
