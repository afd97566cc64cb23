"""Where a tracked shape is between two keyframes. It moves in a straight line, as it does in CVAT."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def between(first: list[float], second: list[float], share: float) -> list[float]:
    """Return the numbers that lie `share` of the way from the first list to the second."""
    return [start + (end - start) * share for start, end in zip(first, second, strict=True)]


def angle_between(first: float, second: float, share: float) -> float:
    """Turn by the shorter way round, in degrees."""
    turn = (second - first + 180) % 360 - 180
    return first + turn * share


def ring_between(first: list[float], second: list[float], share: float) -> list[float]:
    """Blend two polygons. If they differ in their numbers of points, each first gets the other's, spaced alike."""
    if len(first) == len(second):
        return between(first, second, share)
    rings = [np.reshape([*ring, *ring[:2]], (-1, 2)) for ring in (first, second)]
    progress = [_progress(ring) for ring in rings]
    stops = np.union1d(*progress)[:-1]
    resampled = []
    for ring, along in zip(rings, progress, strict=True):
        points = np.stack([np.interp(stops, along, coordinates) for coordinates in ring.T], axis=1)
        resampled.append(points.ravel().tolist())
    return between(resampled[0], resampled[1], share)


def _progress(closed: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return how far round a polygon each of its points is, from 0 to 1."""
    walked = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))])
    return walked / (walked[-1] or 1)
