"""Non-max suppression of a sample's detections."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

import augscope_ops
from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.errors import RecipeError
from augscope.core.findings import Finding, FindingKind, some
from augscope.core.parameters import ByClass, Choice, Drawn, DrawnWhole, Flag, Number, Weights
from augscope.core.sample import Sample
from augscope.steps.base import DrawnValues, Mark, Outcome, RecipeEntry
from augscope.steps.overlaps import corners_of, has_corners, has_mask, mask_overlaps
from augscope_ops import explain

OTHER_SHAPE = FindingKind("other_shape", "detections are compared by another shape than their own", fault=False)
THRESHOLD_UNUSED = FindingKind("threshold_unused", "a threshold names a class that the dataset lacks", fault=False)
DETECTION_LEFT_OUT = FindingKind("detection_left_out", "a detection has a value that is not a number", fault=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Suppressed(Outcome):
    """The outcome of a suppression. `kept` holds rows of the input's detections, best first.

    In a fusion they are the best box of each cluster.
    """

    kept: NDArray[np.int32]


class Nms(RecipeEntry):
    """Drop, mark down or fuse the detections that overlap a better one."""

    op = "nms"
    title = "NMS"

    method: Annotated[
        str,
        Choice(
            label="Method",
            help="Hard NMS drops an overlapping box. The two soft forms lower its score, and fusion averages it in.",
            options={"hard": "Hard", "gaussian": "Gaussian", "linear": "Linear", "fuse": "Fuse"},
        ),
    ] = "hard"
    iou_threshold: Annotated[
        Drawn,
        Number(
            label="Overlap threshold",
            help="A box is suppressed, or fused, when its overlap with a kept one is strictly above this.",
            low=0,
            high=1,
            needs=("method", ("hard", "linear", "fuse")),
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
    overlap: Annotated[
        str,
        Choice(
            label="Compare by",
            help="Upright boxes; rotated boxes, exactly; or the detections' own masks.",
            options={"box": "Box", "rotated": "Rotated", "mask": "Mask"},
            needs=("method", ("hard",)),
            main=False,
        ),
    ] = "box"
    class_thresholds: Annotated[
        dict[str, float] | None,
        ByClass(label="Class thresholds", help="Score thresholds that replace the general one.", unset="none"),
    ] = None
    weights: Annotated[
        tuple[float, ...] | None,
        Weights(label="Weights", help="One for each file of detections.", unset="equal", needs=("method", ("fuse",))),
    ] = None
    max_output_size: Annotated[
        DrawnWhole | None,
        Number(
            label="Output limit",
            help="Stop after this many kept boxes, over all classes.",
            low=0,
            high=2**31 - 1,
            usual=(1, 300),
            step=1,
            integer=True,
            unset="none",
            main=False,
        ),
    ] = None

    @model_validator(mode="after")
    def _only_hard_has_other_overlaps(self) -> Self:
        if self.method != "hard" and self.overlap != "box":
            raise ValueError(f"overlap must be box with method {self.method}, got {self.overlap!r}")
        if self.metric != "iou" and (self.method, self.overlap) != ("hard", "box"):
            cause = f"overlap {self.overlap}" if self.method == "hard" else f"method {self.method}"
            raise ValueError(f"metric must be iou with {cause}, got {self.metric!r}")
        return self

    def adjusted(self, **changes: Any) -> Self:
        if changes.get("method", self.method) != "hard":
            return self.but(**changes | {"metric": "iou", "overlap": "box"})
        if changes.get("overlap", "box") != "box":
            return self.but(**changes | {"metric": "iou"})
        return self.but(**changes if changes.get("metric", "iou") == "iou" else changes | {"overlap": "box"})

    @property
    def own_feature(self) -> str | None:
        """What the step uses that TensorFlow's and torchvision's suppression have no form of, if anything."""
        uses = {
            "weighted box fusion": self.method == "fuse",
            f"suppression by {self.overlap} overlap": self.overlap != "box",
            "score threshold for each class": bool(self.class_thresholds),
        }
        return next((feature for feature, used in uses.items() if used), None)

    def thresholds(self, labels: NDArray[np.int64], general: float | None, classes: Mapping[int, str]) -> NDArray[Any]:
        """Return the score that a detection of each of these labels must exceed."""
        bars = np.full(len(labels), -math.inf if general is None else general, np.float32)
        if own := self.class_thresholds:
            for label in np.unique(labels).tolist():
                if (bar := own.get(classes.get(label, str(label)), own.get(str(label)))) is not None:
                    bars[labels == label] = bar
        return bars

    def operator_input(
        self, detections: Boxes, choice: DrawnValues, classes: Mapping[int, str] = {}, sources: int = 1
    ) -> tuple[NDArray[Any], NDArray[Any], dict[str, Any]]:
        """Return the boxes or corners, the scores and the keywords for the step's operator.

        A box with a non-finite corner, or under its class's threshold, gets a score of NaN, which is never kept, so
        rows keep their numbers. `sources` counts the dataset's files of detections.
        """
        with np.errstate(over="ignore"):
            boxes = (corners_of(detections) if self.overlap == "rotated" else detections.xyxy).astype(np.float32)
        scores, floor = detections.scores, choice["score_threshold"]
        if not np.isfinite(boxes).all():
            sound = np.isfinite(boxes.reshape(len(boxes), -1)).all(1)
            boxes[~sound], scores = 0, np.where(sound, scores, np.nan)
        options = {"iou_threshold": choice["iou_threshold"], "labels": detections.labels if self.per_class else None}
        if self.method == "fuse":
            if self.weights is not None and len(self.weights) != sources:
                raise RecipeError(
                    f"weights must have a number for each of {sources} files of detections, got {len(self.weights)}"
                )
            options |= {"score_threshold": max(floor or 0, 0), "sources": detections.sources}
            return boxes, scores, options | {"weights": self.weights or np.ones(sources)}
        if self.class_thresholds:
            bars = self.thresholds(detections.labels, floor, classes)
            scores, floor = np.where(scores > bars, scores, np.nan), float(bars.min(initial=1))
        options |= {
            "score_threshold": -math.inf if floor is None else floor,
            "max_output_size": choice["max_output_size"],
        }
        if self.method != "hard":
            return boxes, scores, options | {"method": self.method, "soft_nms_sigma": choice["soft_nms_sigma"]}
        return boxes, scores, options | ({"metric": self.metric} if self.overlap == "box" else {})

    def select(
        self, detections: Boxes, choice: DrawnValues, device: Device, classes: Mapping[int, str] = {}
    ) -> tuple[NDArray[np.int32], NDArray[Any]]:
        """Return the rows that hard or soft suppression keeps, best first, and their final scores."""
        boxes, scores, options = self.operator_input(detections, choice, classes)
        if self.method != "hard":
            limit = options["max_output_size"]
            options |= {"max_output_size": None} if self.class_thresholds else {}
            kept, scores = device.run(augscope_ops.soft_nms, boxes, scores, **options)
            passes = scores > self.thresholds(detections.labels[kept], choice["score_threshold"], classes)
            return kept[passes][:limit], scores[passes][:limit]
        if self.overlap == "mask":
            rows, matrix, keywords = mask_input(detections, scores, options)
            kept = rows[device.run(augscope_ops.nms_overlaps, matrix, scores[rows], **keywords)]
        else:
            operator = augscope_ops.nms if self.overlap == "box" else augscope_ops.nms_rotated
            kept = device.run(operator, boxes, scores, **options)
        return kept, scores[kept]

    def suppress(self, sample: Sample, choice: DrawnValues, device: Device) -> tuple[NDArray[np.int32], Boxes]:
        """Return the kept rows of a sample's detections, best first, and the detections that they become."""
        found = sample.detections
        if self.method != "fuse":
            kept, scores = self.select(found, choice, device, sample.classes)
            return kept, found[kept].but(scores=scores)
        boxes, scores, options = self.operator_input(found, choice, sources=sample.detection_sources)
        with device.timing():
            fusion = explain.fusion(boxes, scores, **options)
        kept = fusion.order[np.unique(fusion.clusters[fusion.order], return_index=True)[1]]
        rows = np.flatnonzero(fusion.scores > self.thresholds(found.labels[kept], None, sample.classes))
        rows = rows[: choice["max_output_size"]]
        best = found[kept[rows]]
        fused = Boxes.of(fusion.boxes[rows], best.labels, fusion.scores[rows])
        return kept[rows], fused.but(rows=best.rows, piece=best.piece)

    def findings(self, sample: Sample) -> list[Finding]:
        """Say where the detections are not what the step takes them for."""
        found = sample.detections
        told = []
        if self.overlap != "box":
            has, shape = (has_corners, "rotated box") if self.overlap == "rotated" else (has_mask, "mask")
            if not has(found).all():
                told.append(OTHER_SHAPE(f"Detections that have no {shape} are compared by their upright box."))
        elif self.method == "fuse" and (has_corners(found) | has_mask(found)).any():
            message = "Fusion gives upright boxes: the detections' masks and rotated boxes are left out."
            told.append(OTHER_SHAPE(message))
        elif has_corners(found).any():
            message = "These detections are rotated boxes, but are compared by the upright boxes around them."
            told.append(OTHER_SHAPE(message))
        known = set(sample.classes.values())
        names = [name for name in self.class_thresholds or () if not name.lstrip("-").isdecimal()]
        if unknown := [name for name in names if name not in known]:
            message = f"There are thresholds for classes that this dataset lacks: {some(unknown)}."
            told.append(THRESHOLD_UNUSED(message, facts={"classes": unknown}))
        return told


def mask_input(
    detections: Boxes, scores: NDArray[Any], options: Mapping[str, Any]
) -> tuple[NDArray[np.int32], NDArray[np.float32], dict[str, Any]]:
    """From what `Nms.operator_input` gave: the candidates' rows, their overlaps, and keywords for `nms_overlaps`."""
    chosen, labels = scores > np.float32(options["score_threshold"]), options["labels"]
    matrix = mask_overlaps(detections, chosen)
    if labels is not None:
        matrix *= labels[chosen, None] == labels[chosen]
    keywords = {"overlap_threshold": options["iou_threshold"], "max_output_size": options["max_output_size"]}
    return np.flatnonzero(chosen).astype(np.int32), matrix, keywords


def suppressed(sample: Sample, kept: NDArray[np.int32], scores: NDArray[np.float32]) -> Suppressed:
    """Build the outcome of keeping those rows of a sample's detections, with those scores."""
    return suppression_outcome(sample, kept, sample.detections[kept].but(scores=scores))


def suppression_outcome(sample: Sample, kept: NDArray[np.int32], result: Boxes) -> Suppressed:
    """Describe what `Nms.suppress` returned."""
    found = sample.detections
    dropped = np.delete(np.arange(len(found)), kept)
    findings = []
    if broken := int(np.count_nonzero(np.isnan(found.scores) | ~np.isfinite(found.xyxy).all(1))):
        message = f"Left out for a score or a corner that is not a number: {broken} of the detections."
        findings.append(DETECTION_LEFT_OUT(message, facts={"detections": broken}))
    return Suppressed(
        sample.but(detections=result),
        [sample],
        marks=[Mark("dropped", found.xyxy[dropped], rows=dropped), Mark("kept", result.xyxy, rows=kept)],
        facts={"candidates": len(found), "kept": len(kept)},
        findings=findings,
        kept=kept,
    )
