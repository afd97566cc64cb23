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
from augscope.plan import Node
from augscope.steps import DrawnValues, Outcome
from augscope.steps.base import PlanContext, Traits
from augscope.steps.metrics import BACKGROUND, FOREGROUND
from augscope.steps.opaque import OpaqueStep


class PipelineStep(OpaqueStep):
    """Runs a `Pipeline`. With `labels_only`, as for statistics, its results have no channels."""

    op = "pipeline"
    title = "Your pipeline"
    metrics = (FOREGROUND, BACKGROUND)

    pipeline: Any
    labels_only: bool = False

    @property
    def traits(self) -> Traits:
        return Traits(effect="unknown", holds_pixels=not self.labels_only, partners=self.pipeline.partners)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        partners = [dice.uniform(f"partner {number}") for number in range(self.traits.partners)]
        return {"seed": dice.seeds("seed"), "partners": np.reshape(partners, (-1, dice.count)).T}

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        partners = np.empty(choices["partners"].shape, object)
        for column, node in enumerate(context.partners(choices["partners"])):
            for row in np.flatnonzero(context.runs).tolist():
                partner = context.evaluator.sample(node, row)
                partners[row, column] = partner.but(boxes=partner.boxes[partner.boxes.visible > 0])
        return super().plan(source, choices | {"partners": partners}, context)

    def apply(self, sample: Sample, choice: DrawnValues, device: Device) -> Outcome:
        returned = self.pipeline.run(sample, choice["seed"], choice["partners"])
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
            share = (np.count_nonzero(mask) - ignored) / mask.size
            facts = {FOREGROUND.key: share, BACKGROUND.key: share == 0}
        return Outcome(result, [sample], facts=facts)

    def _classes(self, sample: Sample, seed: int, boxes: NDArray[np.float64]) -> NDArray[np.int64] | None:
        """Find the classes of boxes that came back without any, by running the draw with one class at a time."""
        given = sample.boxes
        labels = np.zeros(len(boxes), np.int64)
        known = np.zeros(len(boxes), np.bool_)
        *others, last = np.unique(given.labels).tolist() or [0]
        for label in others:
            alone = self.pipeline.run(sample.but(boxes=given[given.labels == label]), seed).boxes
            same = np.isclose(boxes[:, None], alone).all(2)
            if not same.any(0).all():  # The boxes steer the draw.
                return None
            labels[same.any(1)] = label
            known |= same.any(1)
        return np.where(known, labels, last) if np.count_nonzero(~known) <= np.sum(given.labels == last) else None
