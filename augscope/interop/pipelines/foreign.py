"""The opaque step that runs all the stages of a pipeline."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.sample import Sample
from augscope.interop.pipelines.samples import as_sample, check_labels_fit
from augscope.interop.user_code import CodeError
from augscope.plan import Evaluator
from augscope.steps import Context, DrawnValues, Outcome, Planned, Step
from augscope.steps.metrics import BACKGROUND, FOREGROUND


def seeds_of(dice: Dice) -> NDArray[np.int64]:
    """Return the seed that each draw is run with."""
    return (dice.uniform("seed") * 2**53).astype(np.int64)


class Foreign(Step):
    """Runs a `Pipeline`. With `labels_only`, as for statistics, its results have no channels and no mask."""

    op = "pipeline"
    title = "Your pipeline"
    metrics = (FOREGROUND, BACKGROUND)

    pipeline: Any
    labels_only: bool = False

    @property
    def holds_pixels(self) -> bool:
        return not self.labels_only

    @property
    def draw_seconds(self) -> float | None:
        return self.pipeline.source.seconds and self.pipeline.source.seconds + 1e-3

    def choose(self, sample: Sample, dice: Dice, device: Device) -> DrawnValues:
        return {"seed": seeds_of(dice)}

    def apply(self, sample: Sample, choice: DrawnValues, context: Context) -> Outcome:
        returned = self.pipeline.run(sample, choice["seed"])
        if returned.boxes is not None and returned.labels is None and len(returned.boxes) != len(sample.boxes):
            returned = replace(returned, labels=self._classes(sample, choice["seed"], returned.boxes))
        try:
            check_labels_fit(returned, sample)
            result = as_sample(returned, sample, pixels=not self.labels_only)
        except ValueError as error:
            raise CodeError(f"{self.pipeline.source.name} on {sample.name}: {error}") from None
        facts = {}
        if self.labels_only and (mask := returned.mask) is not None:
            ignored = np.count_nonzero(mask == sample.ignore_label) if sample.ignore_label else 0
            facts[FOREGROUND.key] = (np.count_nonzero(mask) - ignored) / mask.size
        return Outcome(result, [sample], facts=facts)

    def _classes(self, sample: Sample, seed: int, boxes: NDArray[np.float64]) -> NDArray[np.int64] | None:
        """Find the classes of boxes that came back without any, by running the draw with one class at a time."""
        given, labels, known = sample.boxes, np.zeros(len(boxes), np.int64), np.zeros(len(boxes), np.bool_)
        *others, last = np.unique(given.labels).tolist() or [0]
        for label in others:
            alone = self.pipeline.run(sample.but(boxes=given[given.labels == label]), seed).boxes
            same = np.isclose(boxes[:, None], alone).all(2)
            if not same.any(0).all():  # The boxes steer the draw.
                return None
            labels[same.any(1)], known = label, known | same.any(1)
        return np.where(known, labels, last) if np.count_nonzero(~known) <= np.sum(given.labels == last) else None

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        shares = [outcome.facts.get(FOREGROUND.key) for outcome in getattr(planned, "outcomes", ())]
        return {} if None in shares else {FOREGROUND.key: np.array(shares), BACKGROUND.key: np.equal(shares, 0)}
