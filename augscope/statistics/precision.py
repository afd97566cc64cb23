"""COCO's average precision over a dataset, and again with each group of images left out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.statistics.intervals import Jackknife, Over
from augscope.statistics.kernels import Floats, Integers, kernel
from augscope.statistics.matching import OVERLAPS, RECALLS

_LEVELS = len(OVERLAPS)


@dataclass(frozen=True, eq=False)
class Precision:
    """AP and AP50 of every class in every draw.

    Attributes
    ----------
    labels : int (C,)
    scores : float (draws, C, groups + 1, 2)
        With each group of images left out, and last with none; NaN where the class then has no object.
    present : bool (C, groups)
        Which groups have objects of each class.
    curve : float (101,)
        The precision at an IoU of 0.5 and each of `RECALLS`, as the mean over classes and draws.
    """

    labels: Integers
    scores: Floats
    present: NDArray[np.bool_]
    curve: Floats

    @classmethod
    def of(cls, detections: NDArray[Any], objects: NDArray[Any], draws: int, groups: int) -> Precision:
        """Score the rows of a dataset. Of equal scores, the one in the earlier image comes first."""
        labels, classes = np.unique(objects["label"], return_inverse=True)
        counts = np.zeros((draws, len(labels), groups), np.int64)
        np.add.at(counts, (objects["draw"], classes, objects["position"] % groups), 1)
        detections = detections[np.isin(detections["label"], labels)]
        lists = detections["draw"].astype(np.int64) * len(labels) + np.searchsorted(labels, detections["label"])
        order = np.lexsort((detections["position"], -detections["score"], lists))
        starts = np.searchsorted(lists[order], np.arange(draws * len(labels) + 1))
        hit, ignored, position = (detections[name][order].astype(np.int64) for name in ("hit", "ignored", "position"))
        scores, curves = _score_lists(hit, ignored, position % groups, starts, counts.reshape(-1, groups), RECALLS)
        return cls(labels, scores.reshape(draws, len(labels), groups + 1, 2), counts.sum(0) > 0, _mean(curves, 0))

    def jackknife(self, key: str, over: Over, labels: Sequence[int] | None = None) -> Jackknife:
        """Return "ap" or "ap50", as the mean of some classes or of all. Each draw is a pass of its own."""
        classes = np.ones(len(self.labels), np.bool_) if labels is None else np.isin(self.labels, labels)
        passes = _mean(self.scores[..., int(key == "ap50")][:, classes], 1)
        means = _mean(passes, 0)
        if over == "pictures":
            groups = int(np.count_nonzero(self.present[classes].any(0)))
            return Jackknife(float(means[-1]), means[:-1], groups, groups, over)
        others = np.where(np.eye(len(passes), dtype=np.bool_), np.nan, passes[:, -1])
        groups = int(np.count_nonzero(~np.isnan(passes[:, -1])))
        return Jackknife(float(means[-1]), _mean(others, 1), groups, groups, over)


def _mean(values: Floats, axis: int) -> Floats:
    """The mean of what is not NaN, without a warning where that is nothing."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis) / np.count_nonzero(~np.isnan(values), axis)


@kernel
def _score_lists(
    hit: Integers, ignored: Integers, group: Integers, starts: Integers, objects: Integers, recalls: Floats
) -> tuple[Floats, Floats]:
    """Score each ranked list of detections, `starts[k]` to `starts[k + 1]`, against `objects[k]`, counted by group."""
    lists, groups = objects.shape
    scores, curves = np.full((lists, groups + 1, 2), np.nan), np.full((lists, len(recalls)), np.nan)
    for index in range(lists):
        total = objects[index].sum()
        precisions = np.empty(total + 1)
        for out in range(groups + 1):
            wanted = total - (objects[index, out] if out < groups else 0)
            if wanted == 0:
                continue
            summed = 0.0
            for level in range(_LEVELS):
                hits = judged = 0
                for row in range(starts[index], starts[index + 1]):
                    counts = group[row] != out
                    judged += counts & ~(ignored[row] >> level) & 1
                    if counts & (hit[row] >> level) & 1:
                        hits += 1
                        precisions[hits] = hits / judged
                # From the highest recall down, take the best precision among the hits that reach it.
                best = 0.0
                for at in range(len(recalls) - 1, -1, -1):
                    while hits and hits / wanted >= recalls[at]:
                        best = max(best, precisions[hits])
                        hits -= 1
                    summed += best
                    if level == 0 and out == groups:
                        curves[index, at] = best
                if level == 0:
                    scores[index, out, 1] = summed / len(recalls)
            scores[index, out, 0] = summed / (len(recalls) * _LEVELS)
    return scores, curves
