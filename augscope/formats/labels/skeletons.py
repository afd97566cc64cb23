"""The keypoints that label files declare, and one order of them for each class of a dataset."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augscope.core.limits import MAX_KEYPOINTS
from augscope.core.shapes import Skeleton
from augscope.formats.labels.values import brief


def declared(count: int, names: Any, edges: Sequence[tuple[int, int]], flip_idx: Any) -> tuple[Skeleton, str]:
    """Return the skeleton of `count` keypoints, and what is wrong with `flip_idx`, which is then left out."""
    if count > MAX_KEYPOINTS:
        raise ValueError(f"it has more keypoints than the limit of {MAX_KEYPOINTS:,}")
    is_named = isinstance(names, list) and len(names) == count and all(isinstance(name, str | int) for name in names)
    joined = tuple(edge for edge in edges if 0 <= min(edge) <= max(edge) < count)
    skeleton = Skeleton(tuple(map(str, names)) if is_named else (), joined)
    if not flip_idx:
        return skeleton, ""
    entries = flip_idx if isinstance(flip_idx, list) else [None]
    texts = [str(each) if isinstance(each, str | int) else "" for each in entries]
    if not all(each.isdecimal() and len(each) < 10 for each in texts):
        return skeleton, f"flip_idx must be a list of numbers from 0, got {brief(flip_idx)}"
    order = tuple(map(int, texts))
    if len(order) != count:
        return skeleton, f"flip_idx has {len(order)} entries for {count} keypoints"
    for at, other in enumerate(order):
        if other >= count:
            return skeleton, f"flip_idx names keypoint {other}, but they run from 0 to {count - 1}"
        if order[other] != at:
            return skeleton, f"flip_idx is not its own inverse: it takes {at} to {other}, but {other} to {order[other]}"
    return replace(skeleton, flip_idx=order), ""


def merged(known: Skeleton | None, other: Skeleton) -> tuple[Skeleton, list[int] | None]:
    """Join two files' skeletons of one class. Also return where the other's keypoints go, unless they stay."""
    if known is None or known == Skeleton():
        return other, None
    if not (known.names and other.names) or known.names == other.names or len(set(other.names)) < len(other.names):
        return Skeleton(known.names or other.names, known.edges or other.edges, known.flip_idx or other.flip_idx), None
    names = (*known.names, *(name for name in other.names if name not in known.names))[:MAX_KEYPOINTS]
    if not set(other.names) <= set(names):
        return known, None
    kept = (*known.flip_idx, *range(len(known.flip_idx), len(names))) if known.flip_idx else ()
    return Skeleton(names, known.edges, kept), [names.index(name) for name in other.names]


def reordered(packed: bytes, places: list[int]) -> bytes:
    """Move packed keypoints to `places`."""
    points = np.frombuffer(packed, np.float32).reshape(-1, 3)
    moved = np.zeros((max(places) + 1, 3), np.float32)
    moved[places[: len(points)]] = points[: len(places)]
    return moved.tobytes()
