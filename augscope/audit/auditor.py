"""An audit: which trials are run, and which of their complaints become findings."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from augscope.audit.complaints import Complaint, Trait, Verdict, traits_of
from augscope.audit.evidence import evidence_of
from augscope.audit.findings import FAULTS, NOTICES, Finding, Findings
from augscope.audit.survey import Survey
from augscope.audit.trials import MOST_RUNS, Bench, Trial
from augscope.core import limits
from augscope.core.errors import AugscopeError
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.interop.pipelines import Pipeline, as_recipe
from augscope.interop.pipelines.adapter import LABELS

_CHARTS, _PROBES = 0.14, 0.75
"""The share of the runs that charts take, and that after which probes end. The rest confirm and explain findings."""

_SAME_DRAWS = 8
_THOROUGH = 7
"""One trial in so many looks for what only notices need."""

_COMMON = 0.1
"""The share of draws from which a complaint needs no confirming."""

_FOLLOW_FROM_MISPLACED = (
    "boxes_dropped",
    "boxes_empty",
    "labels_misaligned",
    "slivers",
    "boxes_erased",
    "boxes_loosened",
    "boxes_unclipped",
)


class _Hit(NamedTuple):
    trial: Trial
    complaint: Complaint


def audit(
    pipeline: Any,
    dataset: Sequence[Sample],
    *,
    runs: int = limits.AUDIT_RUNS,
    indices: Iterable[int] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Findings:
    """Find out whether a pipeline's labels follow its pixels.

    Parameters
    ----------
    pipeline
        A function, an Albumentations, torchvision v2 or MONAI transform, a Recipe, a recipe's file or "FILE.py:NAME".
    dataset : sequence of Sample
        Probes take their size, type, classes and kinds of label from a few of these.
    runs : int, default 500
        The most calls of the pipeline. More find rarer faults.
    indices : iterable of int, optional
        Use only these samples.
    progress : callable, optional
        Called with (done, total) after each draw. Whatever it raises ends the audit.

    Returns
    -------
    Findings
        The same every time. If no draw of the pipeline succeeds, its error is raised.

    Examples
    --------
    >>> assert not augscope.audit(augment, augscope.load_dataset("data/")).faults  # doctest: +SKIP
    """
    if runs < limits.LEAST_AUDIT_RUNS:
        raise AugscopeError(f"runs must be at least {limits.LEAST_AUDIT_RUNS}, got {runs}")
    dataset = dataset if isinstance(dataset, Dataset) else SampleList(dataset)
    survey = Survey.of(dataset, range(len(dataset)) if indices is None else list(indices))
    return _Audit(Bench(as_recipe(pipeline), dataset, survey), runs, progress or (lambda *_: None)).findings()


class _Audit:
    def __init__(self, bench: Bench, budget: int, progress: Callable[[int, int], object]) -> None:
        self.bench, self.budget, self.progress = bench, budget, progress
        self.verdicts: dict[Trial, Verdict] = {}
        self.errors: dict[Trial, AugscopeError] = {}
        self.unread = 0
        self.traits: set[Trait] = set()

    def _has_room(self, share: float = 1.0) -> bool:
        return self.bench.runs[0] + MOST_RUNS <= share * self.budget

    def _try(self, trial: Trial) -> None:
        try:
            verdict = self.bench.examine(trial)
        except AugscopeError as error:
            if trial.form == "chart":  # It may have nothing that passes a threshold, so the real image decides.
                return self._try(replace(trial, form="real"))
            self.errors[trial] = error
        else:
            self.unread += verdict is None
            self.verdicts |= {trial: verdict} if verdict else {}
        self.progress(self.bench.runs[0], self.budget)

    def _trials(self, form: Literal["chart", "probe"], share: float, draws: Iterator[int]) -> Iterator[Trial]:
        """Take the samples in turn, until `share` of the runs is spent."""
        for number in itertools.count():
            if not self._has_room(share):
                return
            index = number % len(self.bench.survey.samples)
            # A pipeline that takes a corner for a size refuses boxes that are not near the origin.
            cornered = form == "probe" and number % 3 and sum(each.form == form for each in self.errors) > 2
            thorough = number % _THOROUGH == 0 or (form == "chart" and number < 3)
            yield Trial(form, index, next(draws), thorough=thorough, room=0.5 if cornered else 1)

    def findings(self) -> Findings:
        bench, samples = self.bench, len(self.bench.survey.samples)
        draws = itertools.count()
        for index in range(samples):
            self._try(Trial("real", index, next(draws)))
        notices = list(self._on_repeating())
        charts = bench.runs[0] / self.budget + (_CHARTS if bench.audited else _PROBES / 2)
        for trial in self._trials("chart", charts, draws):
            self._try(trial)
        for number, trial in enumerate(self._trials("probe", _PROBES if bench.audited else 0, draws)):
            self._try(trial)
            if bench.repeats and self.unread > max(number * 0.7, 8):
                bench.repeats = False
                notices.append(_coarser("What the pipeline does to one part of an image depends on the others"))
        if not self.verdicts and self.errors:
            raise next(iter(self.errors.values()))
        self.traits = traits_of(list(self.verdicts.values()))
        found = [*self._on_errors(), *self._on_complaints(), *notices, *self._on_coverage()]
        audited = ("image", *(name for name in ("mask", "boxes", "labels", "keypoints") if name in bench.audited))
        return Findings(tuple(sorted(found, key=lambda finding: not finding.fault)), audited, bench.runs[0])

    def _on_repeating(self) -> Iterator[Finding]:
        """See that one draw is the same twice, and that different draws are not."""
        sound = [trial.index for trial in self.verdicts]
        if not sound:
            return
        chart = self.bench.chart(Trial("chart", sound[0], 0))
        run = partial(self.bench.run, chart.raised(1), partner=cache(partial(chart.raised, 2)))
        with suppress(AugscopeError):
            images = [run(draw // 2).image for draw in range(8)]
            if not all(map(_same, images[::2], images[1::2])):
                self.bench.repeats = False
                yield _coarser("The pipeline keeps state, or has a source of randomness that cannot be seeded")
                return
            count = max(self.budget // 12, _SAME_DRAWS)
            later = (run(draw).image for draw in range(4, count))
            if all(_same(image, images[0]) for image in itertools.chain(images, later)):
                cause = (
                    "Nothing in it is random, as is right for validation, or it seeds its generator anew in each call."
                )
                yield Finding(
                    "draws_identical", f"All {count} draws of one image are the same.", False, cause, count, count
                )

    def _on_errors(self) -> Iterator[Finding]:
        """An error on a sample's own labels is a fault. One on probes alone may be the probes' doing."""
        real = [trial for trial in self.errors if trial.form != "probe"]
        if trials := real or list(self.errors):
            tried = sum((trial.form != "probe") == bool(real) for trial in (*self.errors, *self.verdicts))
            what = "draws" if real else "draws of probes, and none of the dataset's own samples"
            message = f"In {len(trials)} of {tried} {what}, {FAULTS['pipeline_fails']}. {self.errors[trials[0]]}"
            name = self.bench.survey.samples[trials[0].index].name
            yield Finding(
                "pipeline_fails", message, bool(real), "", len(trials), tried, sample=name, draw=trials[0].draw
            )

    def _on_coverage(self) -> Iterator[Finding]:
        bench, survey = self.bench, self.bench.survey
        if not bench.audited:
            why = "The pipeline takes none of the dataset's labels" if survey.held else "The dataset has no labels"
            yield Finding("not_audited", f"{why}, so only the image was audited.", False)
        elif untaken := sorted((survey.held & LABELS) - bench.audited - {"labels"}):
            yield Finding("not_audited", f"The pipeline does not take the dataset's {' or '.join(untaken)}.", False)
        if bench.audited and not any(trial.form == "probe" for trial in self.verdicts):
            yield Finding("not_audited", "No probe could be read, so where labels go was not audited.", False)
        if not any(trial.form == "chart" for trial in self.verdicts):
            yield Finding("not_audited", "The pipeline failed on every chart, so values were not audited.", False)
        if "keypoints" in bench.audited and not any(map(survey.mirrored, survey.keypoint_counts)):
            message = "The dataset has no flip_idx or names for its keypoints, so left and right were not audited."
            yield Finding("not_audited", message, False)

    def _on_complaints(self) -> Iterator[Finding]:
        counts = {kind: self._upheld(kind) for kind in (*FAULTS, *NOTICES)}
        misplaced = len(counts["boxes_misplaced"][0])
        for kind, (hits, draws) in counts.items():
            # Boxes in the wrong place are also empty, or on another object, and leave their own without one.
            on_probes = sum(hit.trial.form == "probe" for hit in hits)
            is_effect = kind in _FOLLOW_FROM_MISPLACED and misplaced > (on_probes if kind in FAULTS else 0)
            is_counted = kind == "labels_misaligned" and any(hit.complaint.exact for hit in hits)
            if hits and (is_counted or not is_effect):
                yield self._finding(kind, hits, draws)

    def _upheld(self, kind: str) -> tuple[list[_Hit], int]:
        """Return the draws that show a kind of finding, if they are enough, and how many could have shown it."""
        every = [_Hit(trial, each) for trial, verdict in self.verdicts.items() for each in verdict.complaints]
        hits = [hit for hit in every if hit.complaint.kind == kind and hit.complaint.least_for(self.traits) <= 1]
        forms = {"chart" if kind == "pixels_damaged" else "probe", *(hit.trial.form for hit in hits)}
        # Where the ground is needed, it is known in thorough trials only.
        needs_ground = kind in ("padding_labelled", "boxes_loosened")
        draws = [trial for trial in self.verdicts if trial.form in forms and (trial.thorough or not needs_ground)]
        hits = [hit for hit in hits if hit.trial.thorough or not needs_ground]

        def seen(least: float) -> dict[Trial, _Hit]:
            strong = (hit for hit in hits if hit.complaint.least_for(self.traits) <= least)
            return {hit.trial: hit for hit in sorted(strong, key=lambda hit: hit.complaint.severity)}

        for least in sorted({hit.complaint.least_for(self.traits) for hit in hits}, reverse=True):
            found = seen(least)
            if len(found) >= max((least or _COMMON) * len(draws), 2):
                return list(found.values()), len(draws)
        rare = list(seen(0).values())
        proven = any(hit.complaint.exact for hit in hits) or any(map(self._recurs, rare[:-4:-1]))
        return rare if proven else [], len(draws)

    def _shows(self, bench: Bench, trial: Trial, kind: str) -> bool:
        with suppress(AugscopeError):
            verdict = bench.examine(trial)
            found = verdict.complaints if verdict else []
            return any(each.kind == kind and each.least_for(self.traits) <= 1 for each in found)
        return False

    def _recurs(self, hit: _Hit) -> bool:
        """A fault of the draw shows on other probes too, and a misreading of one probe does not."""
        shown = 0
        for variant in range(1, 5):
            if shown == 2 or variant - shown > 3 or not self._has_room():
                break
            shown += self._shows(self.bench, replace(hit.trial, variant=variant), hit.complaint.kind)
        return shown == 2

    def _culprit(self, hit: _Hit) -> str | None:
        """Halve the chain of steps, down to the one before which the draw is sound and after which it is not."""
        steps = self.bench.recipe.steps
        active = [number for number, step in enumerate(steps, 1) if step.enabled]
        if len(steps) < 2 or not active:
            return None
        while len(active) > 1:
            if not self._has_room():
                return None
            half = len(active) // 2
            is_there = self._shows(self.bench.up_to(active[half - 1]), hit.trial, hit.complaint.kind)
            active = active[:half] if is_there else active[half:]
        word = "stage" if isinstance(self.bench.recipe, Pipeline) else "step"
        return f"{steps[active[0] - 1].title} ({word} {active[0]})"

    def _finding(self, kind: str, hits: list[_Hit], draws: int) -> Finding:
        fault = kind in FAULTS
        cause = Counter(hit.complaint.cause for hit in hits).most_common(1)[0][0]
        typical = [hit for hit in hits if hit.complaint.cause == cause]
        worst = max(typical, key=lambda hit: (hit.complaint.severity, hit.trial.form == "probe"))
        message = f"In {len(hits)} of {draws} draws, {(FAULTS | NOTICES)[kind]}. {worst.complaint.detail}".strip()
        evidence = None
        if self.bench.runs[0] < self.budget:
            with suppress(AugscopeError):
                evidence = evidence_of(self.bench, worst.trial, kind)
        name, culprit = self.bench.survey.samples[worst.trial.index].name, self._culprit(worst) if fault else None
        return Finding(kind, message, fault, cause, len(hits), draws, culprit, name, worst.trial.draw, evidence)


def _same(first: Any, second: Any) -> bool:
    return np.array_equal(first, second) or (first.shape == second.shape and np.allclose(first, second, equal_nan=True))


def _coarser(why: str) -> Finding:
    message = (
        f"{why}, so each probe was read from a single run. Only frequent, gross faults of place are found that way."
    )
    return Finding("not_audited", message, False)
