"""What thresholds are chosen for, and the choice that results."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from augscope.core.errors import AugscopeError, Failure
from augscope.core.findings import Finding, FindingKind, counted, some
from augscope.recipe import Recipe
from augscope.statistics.scoring.confusion import Confusion
from augscope.statistics.scoring.curves import DetectionCounts, ScoreCurve, ScoreCurves
from augscope.steps import Nms

FEWEST_OBJECTS = 10
"""A class with fewer objects to choose on shares the threshold of all classes together: its own would be luck."""

THRESHOLD_SHARED = FindingKind("threshold_shared", "classes have too few objects for own thresholds", fault=False)
GOAL_MISSED = FindingKind("goal_missed", "a required precision or recall is not reached", fault=False)
NOT_SCORED = FindingKind("not_scored", "a sample's detections could not be scored")

_MISREAD = ("box_convention", "detection_coordinates", "detection_outside", "detection_classes")
"""The kinds of fault that concern a whole file of detections."""


def mix_up_among(findings: Sequence[Finding]) -> Finding | None:
    """Return the first fault that concerns a whole file of detections."""
    return next((finding for finding in findings if finding.fault and finding.kind in _MISREAD), None)


@dataclass(frozen=True)
class Goal:
    """The best F1, or the most recall at a required precision, or the most precision at a required recall."""

    metric: Literal["f1", "precision", "recall"] = "f1"
    required: float = 0.0

    @classmethod
    def requiring(cls, precision: float | None, recall: float | None) -> Goal:
        """Return the goal that requires one of the two, or neither."""
        if precision is not None and recall is not None:
            raise AugscopeError("Require a precision or a recall, not both: a threshold trades one for the other.")
        goal = cls()
        if precision is not None:
            goal = cls("precision", precision)
        if recall is not None:
            goal = cls("recall", recall)
        if not 0 <= goal.required <= 1:
            raise AugscopeError(f"{goal.metric} must be from 0 to 1, got {goal.required}")
        return goal

    def __str__(self) -> str:
        return "the best F1" if self.metric == "f1" else f"a {self.metric} of at least {self.required:g}"

    def pick(self, curve: ScoreCurve) -> int | None:
        """Return the point of a curve that serves best. Where none reaches what is required, the nearest."""
        if not curve.hits.any():
            return None
        other = {"f1": curve.f1, "precision": curve.recall, "recall": curve.precision}[self.metric]
        reached = np.minimum(getattr(curve, self.metric), self.required)
        return int(np.lexsort((-curve.f1, -other, -reached))[0])

    def merit(self, counts: DetectionCounts) -> tuple[float, float]:
        """Rank an outcome as `pick` ranks points."""
        other = {"f1": counts.f1, "precision": counts.recall, "recall": counts.precision}[self.metric]
        reached, other = np.nan_to_num([getattr(counts, self.metric), other]).tolist()
        return min(reached, self.required), other


class DatasetParts(NamedTuple):
    """The samples to choose on, those to score on, and how they were divided."""

    chosen_on: Sequence[int]
    held_out: Sequence[int]
    description: str


class ClassThreshold(NamedTuple):
    """One class's threshold, and what it gives on either part."""

    label: int
    name: str
    threshold: float
    is_own: bool
    chosen_on: DetectionCounts
    held_out: DetectionCounts


@dataclass(frozen=True, eq=False)
class ThresholdChoice:
    """The chosen setting as a `recipe`, with what it scores. `curves` and `confusion` are of the held-out part.

    `before` is what the recipe that was given scores there. `ap` and `ap50` are COCO's scores there, with the chosen
    overlap setting and no score threshold. `input_findings` are about the detections themselves.
    """

    recipe: Recipe
    step: Nms
    goal: Goal
    parts: DatasetParts
    classes: list[ClassThreshold]
    before: DetectionCounts
    curves: ScoreCurves
    confusion: Confusion
    failures: list[Failure]
    ap: float
    ap50: float
    input_findings: Sequence[Finding] = ()

    @property
    def chosen_on(self) -> DetectionCounts:
        """All classes together, on the part that the setting was chosen on. This flatters it."""
        return DetectionCounts.total(each.chosen_on for each in self.classes)

    @property
    def held_out(self) -> DetectionCounts:
        """All classes together, on images that had no say in the choice."""
        return DetectionCounts.total(each.held_out for each in self.classes)

    @property
    def overlap_in_words(self) -> str:
        """The one setting that was chosen for all classes."""
        if self.step.method == "gaussian":
            return f"a sigma of {self.step.soft_nms_sigma:g}"
        return f"an overlap threshold of {self.step.iou_threshold:g}"

    @property
    def mix_up(self) -> Finding | None:
        """A fault of the detections' coordinates or classes, with which no threshold has a meaning."""
        return mix_up_among(self.input_findings)

    @property
    def findings(self) -> list[Finding]:
        """What is wrong with the detections, and where the result is less than was asked for."""
        failed = [NOT_SCORED(message, sample=name) for name, message in self.failures]
        return [*self.input_findings, *failed, *self.shortfalls()]

    def shortfalls(self) -> Iterator[Finding]:
        """Say where the result is less than was asked for."""
        goal = self.goal
        present = [each for each in self.classes if each.chosen_on.objects or each.held_out.objects]
        if shared := [each.name for each in present if not each.is_own]:
            few = f"no hit or fewer than {FEWEST_OBJECTS} objects to choose on"
            message = f"These classes have {few}, and share one threshold: {some(shared, 6)}."
            yield THRESHOLD_SHARED(message, facts={"classes": shared})
        own = [each for each in present if each.is_own]
        if short := [each.name for each in own if not getattr(each.chosen_on, goal.metric) >= goal.required]:
            message = f"No threshold gives {goal} for {', '.join(short)}. The nearest is taken."
            yield GOAL_MISSED(message, facts={"classes": short})
        if getattr(self.held_out, goal.metric) < goal.required:
            yield GOAL_MISSED(f"On the held-out images, the {goal.metric} falls short of {goal.required:g}.")

    @property
    def verdict(self) -> str:
        """What to use and what it gives, in at most three sentences."""
        if self.mix_up:
            return f"Mend the detections before you choose thresholds. {self.mix_up.message}"
        advice = f"For {self.goal}, use {self.overlap_in_words} and {self._scores_in_words()}."
        now = self.held_out
        images = counted(len(self.parts.held_out), "held-out image")
        if not now.objects:
            return f"{advice} It could not be tested, for lack of objects in the {images}."
        precision = "no detection" if math.isnan(now.precision) else f"a precision of {now.precision:.2f}"
        outcome = (
            f"On {images} that gives {precision}, a recall of {now.recall:.2f} and an F1 of {now.f1:.2f}, "
            f"where the starting settings give an F1 of {self.before.f1:.2f}."
        )
        return " ".join([advice, outcome, *self._caveat()])

    def _scores_in_words(self) -> str:
        thresholds = sorted({each.threshold for each in self.classes})
        if len(thresholds) == 1:
            return f"a score threshold of {thresholds[0]:g}"
        return f"score thresholds from {thresholds[0]:g} to {thresholds[-1]:g}, by class"

    def _caveat(self) -> list[str]:
        """Return the one further thing that matters most, if any does."""
        goal, now = self.goal, self.held_out
        if getattr(now, goal.metric) < goal.required:
            return [f"The {goal.metric} there falls short of {goal.required:g}."]
        if goal.metric == "f1" and now.f1 <= self.before.f1:
            return ["That is no gain, so you may as well keep the starting settings."]
        measured = [each for each in self.classes if each.held_out.objects >= FEWEST_OBJECTS]
        weakest = min(measured, key=lambda each: each.held_out.f1, default=None)
        if weakest and weakest.held_out.f1 < now.f1 - 0.1:
            return [f"The weakest class is {weakest.name}, with an F1 of {weakest.held_out.f1:.2f}."]
        return []

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope thresholds --json`` prints."""
        return {
            "verdict": self.verdict,
            "recipe": self.recipe.to_dict(),
            "parts": self.parts.description,
            **{key: getattr(self, key).to_dict() for key in ("chosen_on", "held_out", "before")},
            "ap": None if math.isnan(self.ap) else self.ap,
            "ap50": None if math.isnan(self.ap50) else self.ap50,
            "by_class": {
                each.name: {"threshold": each.threshold, "own": each.is_own}
                | {"chosen_on": each.chosen_on.to_dict(), "held_out": each.held_out.to_dict()}
                for each in self.classes
            },
            "confusion": self.confusion.to_rows({each.label: each.name for each in self.classes}),
            "findings": [finding.to_dict() for finding in self.findings],
            "notices": [finding.message for finding in self.findings if not finding.fault],
            "failures": [failure._asdict() for failure in self.failures],
        }
