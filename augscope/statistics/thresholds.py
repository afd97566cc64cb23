"""Choosing a suppression's thresholds on one part of a dataset, and scoring them on the rest."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from augscope.checks.detections import check_detections
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, DataError, Failure
from augscope.core.findings import Finding, FindingKind
from augscope.core.progress import Progress, as_progress
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.formats import FileDataset
from augscope.recipe import Recipe
from augscope.statistics.scoring.confusion import Confusion
from augscope.statistics.scoring.curves import DetectionCounts, ScoreCurve, ScoreCurves
from augscope.statistics.scoring.matching import judge, suppression
from augscope.statistics.scoring.threshold_choice import (
    FEWEST_OBJECTS,
    ClassThreshold,
    DatasetParts,
    Goal,
    ThresholdChoice,
    mix_up_among,
)
from augscope.steps import Nms

DETECTIONS_ARE_LABELS = FindingKind(
    "detections_are_labels",
    "the detections are the labels themselves",
    fault=False,
    cause="Name the model's own file with --detections.",
)

BEST_F1 = Goal()
OVERLAPS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
SIGMAS = (0.05, 0.1, 0.25, 0.5)


def divide(dataset: Dataset, indices: Sequence[int] | None = None, seed: int = 0) -> DatasetParts:
    """Choose on val and score on test. Without both, halve what the model has not been trained on, by name."""
    if indices is None:
        indices = range(len(dataset))
    splits = dataset.splits
    val, test = ([index for index in indices if splits[index] == split] for split in ("val", "test"))
    if val and test:
        return DatasetParts(
            val, test, f"Chosen on the {len(val):,} images of val, and scored on the {len(test):,} of test."
        )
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
        is_unseen = pool is unseen
        text += " The train split is left out." if is_unseen else " A model that was trained on them scores too well."
    return DatasetParts(first, second, text)


def usable(dataset: FileDataset, indices: Sequence[int]) -> list[int]:
    """Return those of `indices` that are labelled, and in a split that the detector was run on."""
    detected = {dataset.splits[index] for index in np.unique(dataset.box_table(detections=True).sample).tolist()}
    labelled, splits = dataset.labelled, dataset.splits
    return [index for index in indices if labelled[index] and splits[index] in detected]


def detection_findings(dataset: FileDataset) -> list[Finding]:
    """Report what is wrong with a dataset's detections, such as boxes in the wrong convention."""
    findings = list(check_detections(dataset, dataset.sizes()))
    labels, detections = dataset.box_table(), dataset.box_table(detections=True)
    if np.array_equal(labels.xyxy, detections.xyxy) and np.array_equal(labels.scores, detections.scores):
        findings.append(DETECTIONS_ARE_LABELS("The detections are the labels themselves, so they score perfectly."))
    return findings


def tune_thresholds(
    dataset: Dataset | Sequence[Sample],
    recipe: Recipe | None = None,
    *,
    precision: float | None = None,
    recall: float | None = None,
    split: str | None = None,
    progress: Callable[..., object] | None = None,
) -> ThresholdChoice:
    """Choose NMS thresholds on a part of a dataset and score them on the rest, as ``augscope thresholds`` does.

    Parameters
    ----------
    dataset : Dataset or sequence of Sample
        With labelled boxes and a detector's candidates.
    recipe : Recipe, optional
        Its last ``nms`` step is tuned. By default that is ordinary NMS.
    precision, recall : float, optional
        One of them may be required. By default the aim is the best F1.
    split : "train", "val" or "test", optional
        Only this split is used.

    Examples
    --------
    >>> tune_thresholds(load_dataset("data", detections="found.json"), precision=0.9).recipe  # doctest: +SKIP
    """
    goal = Goal.requiring(precision, recall)
    dataset = dataset if isinstance(dataset, Dataset) else SampleList(dataset)
    indices = dataset.indices_of(split)
    findings = []
    if isinstance(dataset, FileDataset):
        if not dataset.has_detections:
            reasons = [failure.message for failure in dataset.unread[:3]]
            advice = "Name their file with --detections, or make it with augscope detect."
            raise DataError(" ".join(["This dataset has no detections.", *(reasons or [advice])]))
        indices = usable(dataset, indices)
        findings = detection_findings(dataset)
    if recipe is None:
        recipe = Recipe(steps=[Nms(overlap="rotated" if _has_rotated_detections(dataset, indices) else "box")])
    return choose_thresholds(recipe, dataset, goal, indices=indices, input_findings=findings, progress=progress)


def _has_rotated_detections(dataset: Dataset, indices: Sequence[int]) -> bool:
    for index in indices:
        try:
            found = dataset.read(index, image=False, mask=False).detections
        except DataError:
            continue  # It is named when the thresholds are chosen.
        if len(found):
            return found.corners is not None
    return False


def choose_thresholds(
    recipe: Recipe,
    dataset: Dataset,
    goal: Goal = BEST_F1,
    *,
    indices: Sequence[int] | None = None,
    input_findings: Sequence[Finding] = (),
    progress: Callable[..., object] | None = None,
) -> ThresholdChoice:
    """Choose the overlap threshold (or sigma) and each class's score threshold for a recipe's last NMS step.

    Detections are matched with labels at an IoU of 0.5, in the recipe's first draw. `indices` are the samples that
    have labels; by default, all. `input_findings` are those of `detection_findings`.
    """
    places = [at for at, step in enumerate(recipe.steps) if isinstance(step, Nms) and step.enabled]
    if not places:
        raise AugscopeError("The recipe has no nms step whose thresholds could be chosen.")
    given = recipe.steps[places[-1]]
    assert isinstance(given, Nms)
    parts = divide(dataset, indices, recipe.seed)
    scorer = _StepScorer(recipe, places[-1], dataset, len(parts.chosen_on) + len(parts.held_out), as_progress(progress))
    trials = _trials(given)
    tried = scorer.curves(parts.chosen_on, trials)
    has_hits = any(curves.of().hits.any() for curves in tried)
    if not has_hits and mix_up_among(input_findings) is None:
        reasons = [each.message for each in scorer.failures] or [
            "No detection overlaps a labelled object of its class."
        ]
        raise DataError(f"There is nothing to choose thresholds by. {reasons[0]}")
    candidates = [_best_thresholds(curves, goal) for curves in tried]
    best = max(range(len(trials)), key=lambda at: goal.merit(candidates[at].counts))
    general, own, _ = candidates[best]
    names = scorer.names
    if given.method == "fuse":
        by_class = dict.fromkeys({*names, *tried[best].labels}, general) | own
        step = trials[best].but(class_thresholds=_named(by_class, names))
    else:
        step = trials[best].but(score_threshold=general, class_thresholds=_named(own, names) or None)

    confusion = Confusion()
    scored, before, curves = scorer.curves(parts.held_out, [step, given, trials[best]], confusion)
    classes = [
        ClassThreshold(
            label,
            names.get(label, str(label)),
            own.get(label, general),
            label in own,
            tried[best].of(label).above(own.get(label, general)),
            scored.of(label).above(-math.inf),
        )
        for label in sorted({*tried[best].labels, *curves.labels})
    ]
    ap, ap50 = curves.average_precision()
    return ThresholdChoice(
        recipe=scorer.recipe_with(step),
        step=step,
        goal=goal,
        parts=parts,
        classes=classes,
        before=before.of().above(-math.inf),
        curves=curves,
        confusion=confusion,
        failures=scorer.failures,
        ap=ap,
        ap50=ap50,
        input_findings=input_findings,
    )


def _trials(given: Nms) -> list[Nms]:
    """Return the step at each overlap setting that is tried, with its own first."""
    # Fusion's score threshold says which candidates go in, so it stays. Any other would only hide a part of the curve.
    floor = {"fuse": given.score_threshold, "hard": None}.get(given.method, 0)
    free = given.but(class_thresholds=None, score_threshold=floor)
    name, values = ("soft_nms_sigma", SIGMAS) if given.method == "gaussian" else ("iou_threshold", OVERLAPS)
    return [free.but(**{name: value}) for value in dict.fromkeys([getattr(given, name), *values])]


@dataclass
class _StepScorer:
    """Scores other steps at one `place` of a recipe, and keeps the `names` and the `failures` that it meets."""

    recipe: Recipe
    place: int
    dataset: Dataset
    total: int
    progress: Progress
    done: int = 0
    names: dict[int, str] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)

    def recipe_with(self, step: Nms) -> Recipe:
        steps = list(self.recipe.steps)
        steps[self.place] = step
        return self.recipe.but(steps=steps)

    def curves(
        self, indices: Sequence[int], steps: Sequence[Nms], confusion: Confusion | None = None
    ) -> list[ScoreCurves]:
        """Return each step's curves on some samples. The first step's mistakes are added to `confusion`."""
        recipes = [self.recipe_with(step) for step in steps]
        curves = [ScoreCurves() for _ in steps]
        cpu = Device.named("cpu")
        for index in indices:
            self.progress(self.done, self.total, "Choosing thresholds")
            self.done += 1
            try:
                sample = self.dataset.read(index, image=False, mask=False)
                results = [suppression(each, sample, 0, self.dataset, cpu) for each in recipes]
            except AugscopeError as error:
                self.failures.append(Failure(self.dataset.names[index], str(error)))
                continue
            self.names.update(sample.classes)
            for at, (labels, kept, _) in enumerate(results):
                judged = judge(labels, kept, kept[:0])
                curves[at].add(labels, kept, judged)
                if confusion is not None and at == 0:
                    confusion.add(index, labels, kept, judged)
        return curves


class _ScoreThresholds(NamedTuple):
    """The threshold of all classes together, those of the classes that have their own, and what they give."""

    general: float
    own: dict[int, float]
    counts: DetectionCounts


def _best_thresholds(curves: ScoreCurves, goal: Goal) -> _ScoreThresholds:
    def threshold(curve: ScoreCurve) -> float | None:
        point = goal.pick(curve)
        return None if point is None else curve.threshold(point)

    general = threshold(curves.of()) or 0.0
    by_class = {label: curves.of(label) for label in curves.labels}
    picks = {label: threshold(curve) for label, curve in by_class.items() if curve.objects >= FEWEST_OBJECTS}
    own = {label: bar for label, bar in picks.items() if bar is not None}
    return _ScoreThresholds(
        general, own, DetectionCounts.total(curve.above(own.get(label, general)) for label, curve in by_class.items())
    )


def _named(thresholds: dict[int, float], names: dict[int, str]) -> dict[str, float]:
    """By name, so that the recipe suits another numbering, unless two classes have that name."""
    used = list(names.values())
    return {
        names[label] if used.count(names.get(label, "")) == 1 else str(label): bar
        for label, bar in sorted(thresholds.items())
    }
