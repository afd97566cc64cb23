"""Label Studio's brush strokes: a stream of bits with the run lengths of an RGBA image."""

from __future__ import annotations

from array import array

import numpy as np

from augscope.formats.images.header import check_size
from augscope.formats.labels.segments import RowRuns


def decode(stream: list[int], size: tuple[int, int]) -> tuple[RowRuns, tuple[float, ...]]:
    """Return the pixels that are at least half as opaque as the most opaque one, and the box around them."""
    check_size("A brush stroke", size)
    values, lengths = _runs(bytes(map(int, stream)), 4 * size[0] * size[1])
    pixels = np.diff(np.cumsum(lengths) // 4, prepend=0)  # Each pixel's alpha is the last of its four values.
    alpha = np.array(values)[pixels > 0]
    pixels = pixels[pixels > 0]
    if not alpha.any():
        raise ValueError("its brush stroke is empty")
    filled = 2 * alpha >= alpha.max()
    counts = np.add.reduceat(pixels, np.flatnonzero(np.diff(filled, prepend=~filled[0])))
    if filled[0]:  # The first run is always of background.
        counts = np.insert(counts, 0, 0)
    runs = RowRuns(array("q", counts.tolist()), size)
    return runs, runs.patch()[1]


def _runs(data: bytes, expected: int) -> tuple[list[int], list[int]]:
    """Read the stream: how many values there are, the bits of a value, four widths of a length, and then the runs."""
    at = 0

    def take(bits: int) -> int:
        nonlocal at
        start = at >> 3
        at = at + bits
        if at > 8 * len(data):
            raise ValueError("its brush stroke is cut short")
        return int.from_bytes(data[start : (at + 7) >> 3]) >> (-at % 8) & (1 << bits) - 1

    if take(32) != expected:
        raise ValueError("its brush stroke is for an image of another size")
    word = take(5) + 1
    widths = [take(4) + 1 for _ in range(4)]
    values = []
    lengths = []
    left = expected
    while left > 0:
        repeated = take(1)
        length = min(take(widths[take(2)]) + 1, left)
        values += [take(word) for _ in range(1 if repeated else length)]
        lengths += [length] if repeated else [1] * length
        left -= length
    return values, lengths
