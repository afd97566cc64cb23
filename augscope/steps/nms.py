"""Non-max suppression of a sample's detections."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

import augscope_ops
from augscope.boxes import Boxes
from augscope.device import Device
from augscope.parameters import Choice, Drawn, DrawnWhole, Flag, Number
from augscope.sample import Sample
from augscope.steps.base import Choices, Context, Mark, Outcome, Step


@dataclass(frozen=True, eq=False, kw_only=True)
class Suppressed(Outcome):
    """The outcome of a suppression. `kept` holds rows of the input's detections, best first."""

    kept: NDArray[np.int32]


class Nms(Step):
    """Drop, or mark down, the detections that overlap a better one."""

    op = "nms"
    title = "NMS"
    changes_picture = False

    method: Annotated[
        str,
        Choice(
            label="Method",
            help="Hard NMS drops an overlapping box. The two soft forms lower its score instead.",
            options={"hard": "Hard", "gaussian": "Gaussian", "linear": "Linear"},
        ),
    ] = "hard"
    iou_threshold: Annotated[
        Drawn,
        Number(
            label="Overlap threshold",
            help="A box is suppressed when its overlap with a kept one is strictly above this.",
            low=0,
            high=1,
            needs=("method", ("hard", "linear")),
        ),
    ] = 0.5
    soft_nms_sigma: Annotated[
        Drawn,
        Number(
            label="Sigma",
            help="Scores are multiplied by exp(−IoU² / 2σ). The paper's σ is twice this one, and 0 is hard NMS.",
            low=0,
            high=1e6,
            usual=(0, 2),
            needs=("method", ("gaussian",)),
        ),
    ] = 0.5
    score_threshold: Annotated[
        Drawn | None,
        Number(
            label="Score threshold",
            help="Only scores strictly above this are kept.",
            usual=(0, 1),
            step=0.005,
            unset="none",
        ),
    ] = None
    per_class: Annotated[bool, Flag(label="Per class", help="A box suppresses only boxes of its own class.")] = True
    metric: Annotated[
        str,
        Choice(
            label="Overlap measure",
            help="IoU; IoU less a penalty for distant centres (DIoU); or intersection over the smaller box (IoS).",
            options={"iou": "IoU", "diou": "DIoU", "ios": "IoS"},
            needs=("method", ("hard",)),
        ),
    ] = "iou"
    max_output_size: Annotated[
        DrawnWhole | None,
        Number(
            label="Output limit",
            help="Stop after this many kept boxes, over all classes.",
            low=0,
            high=2**31 - 1,
            usual=(1, 300),
            step=1,
            whole=True,
            unset="none",
            main=False,
        ),
    ] = None

    @model_validator(mode="after")
    def _soft_uses_iou(self) -> Self:
        if self.method != "hard" and self.metric != "iou":
            raise ValueError(f"metric must be iou with method {self.method}, got {self.metric!r}")
        return self

    def adjusted(self, **changes: Any) -> Self:
        return self.but(**changes if changes.get("method", self.method) == "hard" else changes | {"metric": "iou"})

    def operator_input(self, detections: Boxes, choice: Choices) -> tuple[NDArray[Any], NDArray[Any], dict[str, Any]]:
        """Return boxes, scores and keywords for `nms`, or for `soft_nms` when the method is soft.

        A box with a non-finite corner gets a score of NaN, which is never kept, so rows keep their numbers.
        """
        with np.errstate(over="ignore"):
            boxes, scores = detections.xyxy.astype(np.float32), detections.scores
        if not np.isfinite(boxes).all():
            sound = np.isfinite(boxes).all(1, keepdims=True)
            boxes, scores = np.where(sound, boxes, 0), np.where(sound.ravel(), scores, np.nan)
        options = {
            "iou_threshold": choice["iou_threshold"],
            "score_threshold": -math.inf if choice["score_threshold"] is None else choice["score_threshold"],
            "max_output_size": choice["max_output_size"],
            "labels": detections.labels if self.per_class else None,
        }
        if self.method == "hard":
            return boxes, scores, options | {"metric": self.metric}
        return boxes, scores, options | {"method": self.method, "soft_nms_sigma": choice["soft_nms_sigma"]}

    def select(self, detections: Boxes, choice: Choices, device: Device) -> tuple[NDArray[np.int32], NDArray[Any]]:
        """Return the kept rows, best first, and their final scores."""
        boxes, scores, options = self.operator_input(detections, choice)
        if self.method != "hard":
            return device.run(augscope_ops.soft_nms, boxes, scores, **options)
        kept = device.run(augscope_ops.nms, boxes, scores, **options)
        return kept, scores[kept]

    def apply(self, sample: Sample, choice: Choices, context: Context) -> Suppressed:
        return suppressed(sample, *self.select(sample.detections, choice, context.device))


def suppressed(sample: Sample, kept: NDArray[np.int32], scores: NDArray[np.float32]) -> Suppressed:
    """Build the outcome of keeping those rows of a sample's detections, with those scores."""
    found = sample.detections
    dropped = np.delete(np.arange(len(found)), kept)
    broken = np.count_nonzero(np.isnan(found.scores) | ~np.isfinite(found.xyxy).all(1))
    return Suppressed(
        sample.but(detections=found[kept].but(scores=scores)),
        [sample],
        marks=[Mark("dropped", found.xyxy[dropped], rows=dropped), Mark("kept", found.xyxy[kept], rows=kept)],
        facts={"candidates": len(found), "kept": len(kept)},
        notices=[f"Left out for a score or a corner that is not a number: {broken} of the detections."]
        if broken
        else [],
        kept=kept,
    )
