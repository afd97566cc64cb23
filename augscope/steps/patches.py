"""What many patches of one mask contain."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.plan.nodes import Floats, Integers
from augscope.plan.polygons import kernel

_MOST_LABELS = 1024
"""A mask with more values holds measurements or instances, not classes."""


class MaskRuns:
    """A mask's rows as runs of one value, which are few, and `windows` of (draws, 2, 3): a corner and extents each.

    A flat mask has 0 for the first of both. Windows may reach outside the mask.
    """

    def __init__(self, mask: NDArray[Any], windows: Integers) -> None:
        mask, corners, extents = mask.reshape(-1, *mask.shape[-2:]), windows[:, 0], np.maximum(windows[:, 1], 1)
        starts, stops = corners.clip(0, mask.shape), (corners + extents).clip(0, mask.shape)
        first = starts.min(0)
        mask = mask[tuple(map(slice, first, stops.max(0)))]
        begins = np.ones(mask.shape, np.bool_)
        np.not_equal(mask[..., 1:], mask[..., :-1], out=begins[..., 1:])
        places = np.flatnonzero(begins)
        rows = places.searchsorted(np.arange(mask.shape[0] * mask.shape[1] + 1) * mask.shape[2])
        self._values, self._areas = mask[begins], extents.prod(1)
        self._layout = starts - first, stops - first, np.append(places, mask.size), rows, *mask.shape[1:]

    def foreground(self, rules: NDArray[Any], equal: bool, ignore_label: int | None) -> Floats:
        """Return the share of each window that equals its rule, or else lies above it and is not ignored."""
        values, rules = (
            self._values.astype(np.float64),
            (rules if equal else rules.astype(np.float32)).astype(np.float64),
        )
        if not equal and ignore_label is not None:
            values[self._values == ignore_label] = np.nan
        return _foreground(values, rules, equal, *self._layout) / self._areas

    def contents(self) -> list[tuple[int, NDArray[np.bool_]]]:
        """Return each label, with the windows that contain it."""
        if self._values.dtype.kind == "f":
            return []
        labels, codes = np.unique(self._values, return_inverse=True)
        if len(labels) > _MOST_LABELS:
            return []
        return list(zip(map(int, labels), _contents(codes, len(labels), *self._layout), strict=True))


@kernel
def _first_run(places: Integers, low: int, high: int, place: int) -> int:
    """The last of the runs from `low` to before `high` that starts at or before a place."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if places[middle] <= place else (low, middle)
    return low


@kernel
def _foreground(
    values: Floats,
    rules: Floats,
    equal: bool,
    starts: Integers,
    stops: Integers,
    places: Integers,
    rows: Integers,
    height: int,
    width: int,
) -> Integers:
    counts = np.zeros(len(starts), np.int64)
    for draw in range(len(starts)):
        for frame in range(starts[draw, 0], stops[draw, 0]):
            for row in range(frame * height + starts[draw, 1], frame * height + stops[draw, 1]):
                left, right = row * width + starts[draw, 2], row * width + stops[draw, 2]
                run = _first_run(places, rows[row], rows[row + 1], left)
                while places[run] < right:
                    found = values[run] == rules[draw] if equal else values[run] > rules[draw]
                    counts[draw] += found * (min(places[run + 1], right) - max(places[run], left))
                    run += 1
    return counts


@kernel
def _contents(
    codes: Integers,
    labels: int,
    starts: Integers,
    stops: Integers,
    places: Integers,
    rows: Integers,
    height: int,
    width: int,
) -> NDArray[np.bool_]:
    found = np.zeros((labels, len(starts)), np.bool_)
    for draw in range(len(starts)):
        for frame in range(starts[draw, 0], stops[draw, 0]):
            for row in range(frame * height + starts[draw, 1], frame * height + stops[draw, 1]):
                run = _first_run(places, rows[row], rows[row + 1], row * width + starts[draw, 2])
                while places[run] < row * width + stops[draw, 2]:
                    found[codes[run], draw] = True
                    run += 1
    return found
