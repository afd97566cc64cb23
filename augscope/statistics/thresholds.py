"""Choosing a suppression's thresholds on one part of a dataset, and scoring them on the rest."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from augscope.core.device import Device
from augscope.core.errors import AugscopeError, DataError, Failure
from augscope.core.findings import some
from augscope.core.progress import Progress
from augscope.core.sample import Dataset, Sample
from augscope.formats import FileDataset
from augscope.recipe import Recipe
from augscope.statistics.confusion import Confusion
from augscope.statistics.curves import Counts, Curve, Curves
from augscope.statistics.matching import judge, suppression
from augscope.steps import Nms

OVERLAPS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
SIGMAS = (0.05, 0.1, 0.25, 0.5)
FEWEST_OBJECTS = 10
"""A class with fewer objects to choose on shares the threshold of all classes together: its own would be luck."""


@dataclass(frozen=True)
class Goal:
    """The best F1, or the most recall at a required precision, or the most precision at a required recall."""

    metric: Literal["f1", "precision", "recall"] = "f1"
    required: float = 0.0

    def __str__(self) -> str:
        return "the best F1" if self.metric == "f1" else f"a {self.metric} of at least {self.required:g}"

    def pick(self, curve: Curve) -> int | None:
        """Return the point of a curve that serves best. Where none reaches what is required, the nearest."""
        if not curve.hits.any():
            return None
        other = {"f1": curve.f1, "precision": curve.recall, "recall": curve.precision}[self.metric]
        reached = np.minimum(getattr(curve, self.metric), self.required)
        return int(np.lexsort((-curve.f1, -other, -reached))[0])

    def merit(self, counts: Counts) -> tuple[float, float]:
        """Rank an outcome as `pick` ranks points."""
        other = {"f1": counts.f1, "precision": counts.recall, "recall": counts.precision}[self.metric]
        reached, other = np.nan_to_num([getattr(counts, self.metric), other]).tolist()
        return min(reached, self.required), other


class Parts(NamedTuple):
    """The samples to choose on, those to score on, and how they were divided."""

    chosen_on: Sequence[int]
    held_out: Sequence[int]
    description: str


def divide(dataset: Dataset, indices: Sequence[int] | None = None, seed: int = 0) -> Parts:
    """Choose on val and score on test. Without both, halve what the model has not been trained on, by name."""
    indices, splits = range(len(dataset)) if indices is None else indices, dataset.splits
    val, test = ([index for index in indices if splits[index] == split] for split in ("val", "test"))
    if val and test:
        return Parts(val, test, f"Chosen on the {len(val):,} images of val, and scored on the {len(test):,} of test.")
    unseen = [index for index in indices if splits[index] != "train"]
    pool = unseen if len(unseen) > 1 else indices
    if len(pool) < 2:
        raise DataError(
            "Choosing thresholds needs two labelled images or more: some to choose on, and some to score on."
        )
    order = sorted(pool, key=lambda at: hashlib.sha256(f"{seed} {dataset.names[at]}".encode(errors="replace")).digest())
    first, second = sorted(order[::2]), sorted(order[1::2])
    text = f"Chosen on {len(first):,} of the images, and scored on the other {len(second):,}."
    if len(unseen) < len(indices):
        text += (
            " The train split is left out." if pool is unseen else " A model that was trained on them scores too well."
        )
    return Parts(first, second, text)


def usable(dataset: FileDataset, indices: Sequence[int]) -> list[int]:
    """Return those of `indices` that are labelled, and in a split that the detector was run on."""
    detected = {dataset.splits[index] for index in np.unique(dataset.box_table(detections=True).sample).tolist()}
    labelled, splits = dataset.labelled, dataset.splits
    return [index for index in indices if labelled[index] and splits[index] in detected]


class ClassResult(NamedTuple):
    """One class's threshold, and what it gives on either part."""

    label: int
    name: str
    threshold: float
    is_own: bool
    chosen_on: Counts
    held_out: Counts


@dataclass(frozen=True, eq=False)
class Tuning:
    """The chosen setting as a `recipe`, with what it scores. `curves` and `confusion` are of the held-out part.

    `before` is what the recipe that was given scores there.
    """

    recipe: Recipe
    step: Nms
    goal: Goal
    parts: Parts
    classes: list[ClassResult]
    before: Counts
    curves: Curves
    confusion: Confusion
    failures: list[Failure]

    @property
    def chosen_on(self) -> Counts:
        """All classes together, on the part that the setting was chosen on. This flatters it."""
        return Counts.total(each.chosen_on for each in self.classes)

    @property
    def held_out(self) -> Counts:
        """All classes together, on images that had no say in the choice."""
        return Counts.total(each.held_out for each in self.classes)

    @property
    def overlap_in_words(self) -> str:
        """The one setting that was chosen for all classes."""
        step = self.step
        return (
            f"sigma {step.soft_nms_sigma}" if step.method == "gaussian" else f"overlap threshold {step.iou_threshold}"
        )

    @property
    def notices(self) -> list[str]:
        """Where the result is less than was asked for."""
        goal, told = self.goal, []
        present = [each for each in self.classes if each.chosen_on.objects or each.held_out.objects]
        if shared := [each.name for each in present if not each.is_own]:
            few = f"no hit or fewer than {FEWEST_OBJECTS} objects to choose on"
            told.append(f"These classes have {few}, and share one threshold: {some(shared, 6)}.")
        own = (each for each in present if each.is_own)
        if short := [each.name for each in own if not getattr(each.chosen_on, goal.metric) >= goal.required]:
            told.append(f"No threshold gives {goal} for {', '.join(short)}. The nearest is taken.")
        if getattr(self.held_out, goal.metric) < goal.required:
            told.append(f"On the held-out images, the {goal.metric} falls short of {goal.required:g}.")
        return told

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope thresholds --json`` prints."""
        return {
            "recipe": self.recipe.to_dict(),
            "parts": self.parts.description,
            **{key: getattr(self, key).to_dict() for key in ("chosen_on", "held_out", "before")},
            "by_class": {
                each.name: {"threshold": each.threshold, "own": each.is_own}
                | {"chosen_on": each.chosen_on.to_dict(), "held_out": each.held_out.to_dict()}
                for each in self.classes
            },
            "confusion": self.confusion.to_rows({each.label: each.name for each in self.classes}),
            "notices": self.notices,
            "failures": [failure._asdict() for failure in self.failures],
        }


def choose_thresholds(
    recipe: Recipe,
    dataset: Dataset,
    goal: Goal = Goal(),
    *,
    indices: Sequence[int] | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Choose the overlap threshold (or sigma) and each class's score threshold for a recipe's last NMS step.

    Detections are matched with labels at an IoU of 0.5, in the recipe's first draw. `indices` are the samples that
    have labels; by default, all.
    """
    places = [at for at, step in enumerate(recipe.steps) if isinstance(step, Nms) and step.enabled]
    if not places:
        raise AugscopeError("The recipe has no nms step whose thresholds could be chosen.")
    given = recipe.steps[places[-1]]
    assert isinstance(given, Nms)
    parts, failures, names = divide(dataset, indices, recipe.seed), list[Failure](), dict[int, str]()
    cpu, total = Device.named("cpu"), len(parts.chosen_on) + len(parts.held_out)

    def using(step: Nms) -> Recipe:
        return recipe.but(steps=[step if at == places[-1] else each for at, each in enumerate(recipe.steps)])

    def run(some: Sequence[int], done: int, steps: Sequence[Nms], confusion: Confusion | None = None) -> list[Curves]:
        """Each step's curves. The confusion is that of the first."""
        recipes, curves = list(map(using, steps)), [Curves() for _ in steps]
        for count, index in enumerate(some, done):
            if progress:
                progress(count, total, "Choosing thresholds")
            try:
                sample: Sample = dataset.read(index, image=False, mask=False)
                results = [suppression(each, sample, 0, dataset, cpu)[:2] for each in recipes]
            except AugscopeError as error:
                failures.append(Failure(dataset.names[index], str(error)))
                continue
            names.update(sample.classes)
            for at, (labels, kept) in enumerate(results):
                judged = judge(labels, kept, kept[:0])
                curves[at].add(labels, kept, judged)
                if confusion is not None and at == 0:
                    confusion.add(index, labels, kept, judged)
        return curves

    # Fusion's score threshold says which candidates go in, so it stays. Any other would only hide a part of the curve.
    floor = {"fuse": given.score_threshold, "hard": None}.get(given.method, 0)
    free = given.but(class_thresholds=None, score_threshold=floor)
    field, values = ("soft_nms_sigma", SIGMAS) if given.method == "gaussian" else ("iou_threshold", OVERLAPS)
    trials = [free.but(**{field: value}) for value in dict.fromkeys([getattr(given, field), *values])]
    tried = run(parts.chosen_on, 0, trials)
    if not any(curves.of().hits.any() for curves in tried):
        reason = failures[0].message if failures else "No detection overlaps a labelled object of its class."
        raise DataError(f"There is nothing to choose thresholds by. {reason}")
    settled = [_settle(curves, goal) for curves in tried]
    best = max(range(len(trials)), key=lambda at: goal.merit(settled[at].counts))
    general, own, _ = settled[best]
    if given.method == "fuse":
        by_class = dict.fromkeys({*names, *tried[best].labels}, general) | own
        step = trials[best].but(class_thresholds=_named(by_class, names))
    else:
        step = trials[best].but(score_threshold=general, class_thresholds=_named(own, names) or None)

    confusion = Confusion()
    scored, before, curves = run(parts.held_out, len(parts.chosen_on), [step, given, trials[best]], confusion)
    classes = [
        ClassResult(
            label,
            names.get(label, str(label)),
            own.get(label, general),
            label in own,
            tried[best].of(label).above(own.get(label, general)),
            scored.of(label).above(-math.inf),
        )
        for label in sorted({*tried[best].labels, *curves.labels})
    ]
    return Tuning(using(step), step, goal, parts, classes, before.of().above(-math.inf), curves, confusion, failures)


class _Settled(NamedTuple):
    general: float
    own: dict[int, float]
    counts: Counts


def _settle(curves: Curves, goal: Goal) -> _Settled:
    def threshold(curve: Curve) -> float | None:
        point = goal.pick(curve)
        return None if point is None else curve.threshold(point)

    general, by_class = threshold(curves.of()) or 0.0, {label: curves.of(label) for label in curves.labels}
    picks = {label: threshold(curve) for label, curve in by_class.items() if curve.objects >= FEWEST_OBJECTS}
    own = {label: bar for label, bar in picks.items() if bar is not None}
    return _Settled(
        general, own, Counts.total(curve.above(own.get(label, general)) for label, curve in by_class.items())
    )


def _named(thresholds: dict[int, float], names: dict[int, str]) -> dict[str, float]:
    """By name, so that the recipe suits another numbering, unless two classes have that name."""
    used = list(names.values())
    return {
        names[label] if used.count(names.get(label, "")) == 1 else str(label): bar
        for label, bar in sorted(thresholds.items())
    }
