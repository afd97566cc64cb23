"""The draws that do most harm, to all classes or to one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from augscope.statistics.metrics import METRICS

WORST_DRAWS = 12


class Worst(NamedTuple):
    """A harmful draw: ``recipe(dataset[position], draw=draw, dataset=dataset)`` gives it again.

    `value` is the metric `key` for this draw alone, `text` says what happened, and `harm` ranks it.
    """

    name: str
    draw: int
    value: float
    key: str
    position: int
    text: str
    harm: tuple[float, ...]


class DrawScore(NamedTuple):
    """How well a model did on one draw of the sample at `position`, by the metric `key`; for one class or for all."""

    name: str
    position: int
    draw: int
    key: str
    value: float
    class_name: str | None = None

    def text(self, before: float | None) -> str:
        """Give the score, beside the one that it has fallen from."""
        metric = METRICS[self.key]
        text = f"{metric.caption} {metric.text(self.value)}"
        return text if before is None else f"{text}, from {metric.text(before)}"


def worst_of(draws: Iterable[Worst], from_one_image: int) -> list[Worst]:
    """Return the worst few draws, the worst first. Of equal ones, the earlier is taken."""
    taken: Counter[int] = Counter()
    found = []
    for one in sorted(draws, key=lambda one: (one.harm, -one.position, -one.draw), reverse=True):
        taken[one.position] += 1
        if taken[one.position] <= from_one_image:
            found.append(one)
    return found[:WORST_DRAWS]


def fallen_most(scores: Iterable[DrawScore], unaugmented: Iterable[DrawScore]) -> list[Worst]:
    """Return the draws on which a model's score has fallen most, one of each image."""
    before = {score.position: score.value for score in unaugmented}
    draws = []
    for score in scores:
        fall = before.get(score.position, 1) - score.value
        if fall > 0:
            text = score.text(before.get(score.position))
            draws.append(Worst(score.name, score.draw, score.value, score.key, score.position, text, (fall,)))
    return worst_of(draws, 1)
