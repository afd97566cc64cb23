"""Mirroring."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from augscope.core.findings import Finding, FindingKind
from augscope.core.parameters import Choice
from augscope.core.sample import Sample
from augscope.core.shapes import Skeleton
from augscope.plan import Node, mirrored
from augscope.steps.base import DrawnValues, PlanContext, Step, Traits


class Flip(Step):
    """Mirror the image and its labels. Left and right keypoints change places."""

    op = "flip"
    title = "Flip"

    axis: Annotated[
        str,
        Choice(
            label="Axis",
            help="The direction that is reversed. Depth is a volume's slices, or a clip's frames.",
            options={"horizontal": "Horizontal", "vertical": "Vertical", "depth": "Depth"},
        ),
    ] = "horizontal"

    @property
    def traits(self) -> Traits:
        return Traits(random=False, mirrors=self.axis != "depth", uses_depth=self.axis == "depth")

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        if self.axis == "depth" and not source.depth.all():
            raise ValueError("axis is depth, but this is a flat image")
        return mirrored(source, self.axis)

    def findings(self, sample: Sample) -> list[Finding]:
        return [] if self.axis == "depth" else mirror_findings(sample)


UNPAIRED = FindingKind("unpaired_keypoints", "keypoints cannot be paired", fault=False)


def mirror_findings(sample: Sample) -> list[Finding]:
    """Name the classes whose keypoints a mirror cannot swap, or swaps otherwise than their names ask."""
    boxes, cautions = sample.boxes, []
    if boxes.keypoints is None:
        return []
    for label in np.unique(boxes.labels[np.count_nonzero(boxes.keypoints[..., 2], 1) > 1]).tolist():
        skeleton, subject = sample.skeletons.get(label, Skeleton()), f"The keypoints of {sample.class_name(label)}"
        if not skeleton.has_sides:
            cautions.append(
                f"{subject} keep their order in a flip: neither flip_idx nor their names pair left with right."
            )
        elif skeleton.contradicts_names:
            cautions.append(
                f"{subject} follow flip_idx in a flip, which does not pair left with right as their names do."
            )
    return list(map(UNPAIRED, cautions))
