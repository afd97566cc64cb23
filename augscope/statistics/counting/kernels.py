"""The loops over objects and draws. Sums are integers, so no order of adding changes them."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from augscope.plan.polygons import Flags, Floats, Integers, kernel
from augscope.statistics.counting.sizes import BINS, DROPPED_BITS, FIRST_BIN, OCTAVES

ONE = 1 << 20
"""Sums count in steps of 1 / ONE."""

_OCTAVES = len(OCTAVES)
_ROUNDING = 1e-9
_SLIVER = 0.25


@kernel
def add_at(sums: Integers, rows: Integers, groups: Integers, picture: int, values: Floats) -> None:
    """Add each row of values to a row of a table, in a group of draws and in the group of its image."""
    for at in range(len(rows)):
        for column in range(values.shape[1]):
            value = int(values[at, column] * ONE + 0.5)
            sums[rows[at], 0, groups[at], column] += value
            sums[rows[at], 1, picture, column] += value


@kernel
def own_objects(
    own: Integers,
    piece_draws: Integers,
    pieces: Integers,
    boxes: Integers,
    visible: Floats,
    kept: Flags,
    objects: int,
    draws: int,
) -> tuple[Floats, Flags]:
    """The visible share of the sample's own objects in each draw, and whether they keep a label; the best copy counts.

    `own` says for each box which of them it is, or -1.
    """
    shares, labelled = np.zeros((objects, draws)), np.zeros((objects, draws), np.bool_)
    for at in range(len(boxes)):
        index, draw = own[np.uint64(boxes[at])], np.uint64(piece_draws[np.uint64(pieces[at])])
        if index >= 0:
            shares[np.uint64(index), draw] = max(shares[np.uint64(index), draw], visible[at])
            labelled[np.uint64(index), draw] |= kept[at]
    return shares, labelled


@kernel
def count_objects(
    shares: Floats, kept: Flags, classes: Integers, edges: Integers, histogram: Integers
) -> tuple[Integers, Floats, Floats]:
    """Sum each object's fates by group of draws, as `OBJECT_COLUMNS`; group g has the draws from `edges[g]` on.

    Also returns the harm by class and draw, and for each draw 1 if no object is kept. Harm is the number of objects
    lost, plus half the sum of the shares that are gone, over the number of all objects.
    """
    objects, draws = shares.shape
    sums = np.zeros((objects, len(edges) - 1, 7), np.int64)
    harms, empty = np.zeros((classes.max() + 1, draws)), np.ones(draws)
    bins, part = len(histogram), 0.5 / objects
    # Neighbouring draws often share a bin. Four copies of the histogram keep them from waiting for each other.
    places, copies = np.empty(draws, np.uint8), np.zeros((4, 256), np.int64)
    for index in range(objects):
        row, labelled, harm = shares[index], kept[index], harms[classes[index]]
        for draw in range(draws):
            harm[draw] += (row[draw] == 0) + (1 - row[draw]) * part
            empty[draw] = 0.0 if labelled[draw] else empty[draw]
            places[draw] = min(np.int32(row[draw] * bins), np.int32(bins - 1))
        for draw in range(draws):
            copies[draw & 3, places[draw]] += 1
        for group in range(len(edges) - 1):
            some, flags = row[edges[group] : edges[group + 1]], labelled[edges[group] : edges[group + 1]]
            lost = whole = left = visible = unlabelled = 0
            for draw in range(len(some)):
                lost += some[draw] == 0
                whole += some[draw] == 1
                left += flags[draw]
                unlabelled += some[draw] > _SLIVER and not flags[draw]
                visible += int(np.int32(some[draw] * ONE + 0.5))
            for column, count in enumerate((len(some), lost, len(some) - lost - whole, whole, len(some) - left - lost)):
                sums[index, group, column] = count * ONE
            sums[index, group, 5] = visible
            sums[index, group, 6] = unlabelled * ONE
    for place in range(bins):
        histogram[place] += copies[0, place] + copies[1, place] + copies[2, place] + copies[3, place]
    return sums, harms, empty


@kernel
def add_groups(sums: Integers, rows: Integers, picture: int, parts: Integers) -> None:
    """Add (N, groups, columns) sums to those rows of a table, and to its first, which is for all."""
    for at in range(len(rows)):
        for row in (0, rows[at]):
            for group in range(parts.shape[1]):
                for column in range(parts.shape[2]):
                    sums[row, 0, group, column] += parts[at, group, column]
                    sums[row, 1, picture, column] += parts[at, group, column]


@kernel
def count_seen(
    classes: Integers,
    count: int,
    piece_draws: Integers,
    pieces: Integers,
    boxes: Integers,
    xyxy: Floats,
    kept: Flags,
    groups: Integers,
    total_groups: int,
) -> tuple[Integers, NDArray[np.uint32], Integers, Floats, Integers]:
    """Count the kept objects of some results. `classes` has each box's, below `count`, or -1 for what is no object.

    Returns `SEEN_COLUMNS` by class and group, with no draws counted; counts in the bins of `Sizes`; each object's class
    and size; and for each group the draws that have any object.
    """
    found, areas, places = np.empty(len(boxes), np.int64), np.empty(len(boxes)), np.empty(len(boxes), np.uint32)
    present, total = np.zeros((count + 1, len(groups)), np.bool_), 0
    for at in range(len(boxes)):
        found[total], places[total] = classes[np.uint64(boxes[at])], piece_draws[np.uint64(pieces[at])]
        areas[total] = (xyxy[at, 2] - xyxy[at, 0]) * (xyxy[at, 3] - xyxy[at, 1])
        total += kept[at] & (found[total] >= 0)
    sizes = np.sqrt(areas[:total])
    bits = sizes.astype(np.float32).view(np.int32)
    sums, counts = np.zeros((count, total_groups, 3 + _OCTAVES + 1), np.int64), np.zeros((count, BINS), np.uint32)
    for at in range(total):
        row, place = np.uint64(found[at]), places[at]
        rounded = ((bits[at] + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS) - FIRST_BIN
        counts[row, np.uint64(min(max(rounded, 0), BINS - 1))] += 1
        sums[row, np.uint64(groups[place]), np.uint64(3 + min(max((bits[at] >> 23) - 128, 0), _OCTAVES))] += ONE
        present[row, place] = present[count, place] = True
    with_any = np.zeros(total_groups, np.int64)
    for label in range(count + 1):
        for draw in range(len(groups)):
            if label == count:
                with_any[groups[draw]] += present[label, draw] * ONE
            elif present[label, draw]:
                sums[label, groups[draw], 1] += ONE
    for label in range(count):
        for group in range(total_groups):
            for column in range(4, sums.shape[2]):
                sums[label, group, column] += sums[label, group, column - 1]
            sums[label, group, 2] = sums[label, group, -1]
    return sums[:, :, :-1].copy(), counts, found[:total], sizes, with_any


@kernel
def sum_by_group(values: Floats, edges: Integers, sums: Integers, picture: int) -> None:
    """Add to a table's first row how many values are not NaN, and their total."""
    for group in range(len(edges) - 1):
        some = values[edges[group] : edges[group + 1]]
        count = total = 0
        for draw in range(len(some)):
            known = some[draw] == some[draw]
            count += known
            total += int((some[draw] if known else 0.0) * ONE + 0.5)
        for scope, at in ((0, group), (1, picture)):
            sums[0, scope, at, 0] += count * ONE
            sums[0, scope, at, 1] += total


@kernel
def add_to_histogram(values: Floats, low: float, high: float, histogram: Integers) -> None:
    """Count the values that are not NaN in even bins. Those beyond an end go to the bin at that end."""
    scale, last = len(histogram) / (high - low), len(histogram) - 1.0
    for draw in range(len(values)):
        if values[draw] == values[draw]:
            histogram[np.uint32(min(max((values[draw] - low) * scale, 0.0), last))] += 1


@kernel
def add_windows(starts: Floats, lengths: Floats, sizes: Floats, corners: Integers) -> None:
    """Mark the corners of windows on a grid over the image. Its running sums count the windows over each centre.

    Each of the first three has y and x by draws.
    """
    cells = len(corners) - 1
    places = np.empty((4, starts.shape[1]), np.uint32)
    for axis in range(2):
        start, length, extent, first, last = starts[axis], lengths[axis], sizes[axis], places[axis], places[axis + 2]
        for draw in range(len(start)):
            scale = cells / extent[draw]
            first[draw] = np.int32(min(max(np.ceil(start[draw] * scale - 0.5), 0.0), cells))
            last[draw] = np.int32(min(max(np.ceil((start[draw] + length[draw]) * scale - 0.5), 0.0), cells))
    for draw in range(starts.shape[1]):
        top, left, bottom, right = places[0, draw], places[1, draw], places[2, draw], places[3, draw]
        corners[top, left] += 1
        corners[top, right] -= 1
        corners[bottom, left] -= 1
        corners[bottom, right] += 1


@kernel
def highest(values: Floats, count: int) -> Integers:
    """Where the `count` highest values above 0 are, highest first. Of those that differ by rounding, the earliest."""
    found, filled, bar = np.empty(count, np.int64), 0, 0.0
    for index in range(len(values)):
        if values[index] > bar + _ROUNDING:
            filled = min(filled + 1, count)
            place = filled - 1
            while place and values[found[place - 1]] + _ROUNDING < values[index]:
                found[place] = found[place - 1]
                place -= 1
            found[place] = index
            if filled == count:
                bar = values[found[count - 1]]
    return found[:filled]
