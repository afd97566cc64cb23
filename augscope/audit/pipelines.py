"""The audit of a pipeline or a recipe: which trials are run, and which of their complaints become findings."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from augscope.audit import kinds
from augscope.audit.complaints import (
    DrawComplaint,
    DrawObservation,
    Trait,
    finding_of,
    hits_of,
    one_a_draw,
    traits_of,
    upheld,
    worst_of,
)
from augscope.audit.findings import Findings
from augscope.audit.label_probes import RAMPS
from augscope.audit.lines import SourceLine, branch_at_fault, lines_by_call
from augscope.audit.numbering import Numbering, judge_numbering, numbering_of
from augscope.audit.trials import MOST_RUNS, Form, Trial, TrialRunner
from augscope.core.errors import AugscopeError
from augscope.core.findings import Finding, FindingKind
from augscope.core.progress import Progress
from augscope.interop.pipelines import Pipeline

_CHARTS, _TONES, _OWN_LABELS, _PROBES = 0.12, 0.07, 0.2, 0.78
"""The shares of the runs that charts and probes on real labels take, and that after which all probes end.

The rest confirm and explain findings.
"""

_SAME_DRAWS = 8
_LEAST_TONES = 6
_MOST_WATCHED = 10
_THOROUGH = 7
"""One trial in so many looks for what only notices need."""

_RENUMBERED = 0.015
"""The share of draws in which a class must come back under another number than usual."""

_FOLLOW_FROM_MISPLACED = (
    kinds.BOXES_DROPPED,
    kinds.BOXES_EMPTY,
    kinds.LABELS_MISALIGNED,
    kinds.SLIVERS,
    kinds.BOXES_ERASED,
    kinds.BOXES_LOOSENED,
    kinds.BOXES_UNCLIPPED,
)
_NEED_GROUND = (kinds.PADDING_LABELLED, kinds.BOXES_LOOSENED)
"""Kinds that show only in thorough trials."""


class PipelineAudit:
    """Spends a `budget` of runs."""

    def __init__(self, runner: TrialRunner, budget: int, progress: Progress) -> None:
        self.runner = runner
        self.budget = budget
        self.progress = progress
        self.observations: dict[Trial, DrawObservation] = {}
        self.errors: dict[Trial, AugscopeError] = {}
        self.unread = 0
        self.traits: set[Trait] = set()
        self.numbering: Numbering = {}
        self._draws = itertools.count()

    @property
    def _spent(self) -> float:
        return self.runner.runs[0] / self.budget

    def _has_room(self, share: float = 1.0) -> bool:
        return self.runner.runs[0] + MOST_RUNS <= share * self.budget

    def _try(self, trial: Trial) -> None:
        try:
            observation = self.runner.examine(trial)
        except AugscopeError as error:
            # A chart may have nothing that passes a threshold, so a real image decides.
            if trial.form in ("chart", "tones"):
                return self._try(replace(trial, form="real"))
            self.errors[trial] = error
        else:
            if observation is None:
                self.unread += 1
            else:
                self.observations[trial] = observation
        self.progress(self.runner.runs[0], self.budget, "Auditing")

    def _trials(
        self, form: Form, share: float, indices: Sequence[int] | None = None, least: int = 0
    ) -> Iterator[Trial]:
        """Take the samples in turn, until `share` of the runs is spent and there were at `least` so many trials."""
        indices = range(len(self.runner.survey.samples)) if indices is None else indices
        for number, index in enumerate(itertools.cycle(indices)):
            if not self._has_room(share if number >= least else _PROBES):
                return
            # A pipeline that takes a corner for a size refuses boxes that are not near the origin.
            cornered = form == "probe" and number % 3 and sum(each.form == form for each in self.errors) > 2
            thorough = number % _THOROUGH == 0 or (form == "chart" and number < 3)
            yield Trial(form, index, next(self._draws), thorough=thorough, room=0.5 if cornered else 1)

    def findings(self) -> Findings:
        """Run the audit."""
        runner = self.runner
        for index in range(len(runner.survey.samples)):
            self._try(Trial("real", index, next(self._draws)))
        notices = list(self._on_repeating())
        for trial in self._trials("chart", self._spent + (_CHARTS if runner.audited else _PROBES / 2)):
            self._try(trial)
        if runner.repeats and isinstance(runner.recipe, Pipeline):
            share = _TONES if runner.audited else 2 * _TONES
            for trial in itertools.chain(
                self._trials("tones", self._spent + share, least=_LEAST_TONES), self._trials_on_own_labels()
            ):
                self._try(trial)
        is_laid_out = bool(runner.audited & {"mask", "boxes", "keypoints"})
        for number, trial in enumerate(self._trials("probe", _PROBES if is_laid_out else 0)):
            self._try(trial)
            if runner.repeats and self.unread > max(number * 0.7, 8):
                runner.repeats = False
                notices.append(_coarser("What the pipeline does to one part of an image depends on the others"))
        if not self.observations and self.errors:
            raise next(iter(self.errors.values()))
        self.traits = traits_of(self.observations.values())
        self.numbering = numbering_of(self.observations.values())
        for observation in self.observations.values():
            judge_numbering(observation, self.numbering, _RENUMBERED)
        found = [*self._on_errors(), *self._on_complaints(), *notices, *self._on_coverage()]
        labels = ("mask", "boxes", "labels", "keypoints", "masks", "corners")
        return Findings.of(found, ["image", *(name for name in labels if name in runner.audited)], runner.runs[0])

    def _trials_on_own_labels(self) -> Iterator[Trial]:
        """Yield trials on the samples' own labels, for what probes that are laid out freely cannot show."""
        runner, samples = self.runner, self.runner.survey.samples
        indices = range(len(samples))
        if "mask" in runner.audited:
            sided = [index for index in indices if RAMPS[0] in runner.label_probe("sides", index).marks]
            yield from self._trials("sides", self._spent + 1.5 * _OWN_LABELS, sided)
        if runner.audited & {"masks", "corners"}:
            is_alone = not runner.audited & {"mask", "boxes", "keypoints"}
            yield from self._trials("objects", _PROBES if is_alone else self._spent + 1.5 * _OWN_LABELS)
        elif "boxes" in runner.audited:
            if any(RAMPS[0] in runner.label_probe("objects", index).marks for index in indices):
                yield from self._trials("objects", self._spent + _OWN_LABELS)
            else:  # The first two have the largest box and the most boxes.
                yield from itertools.islice(self._trials("objects", self._spent + _OWN_LABELS / 2, indices[:2], 2), 4)

    def _on_repeating(self) -> Iterator[Finding]:
        """See that one draw is the same twice, and that different draws are not."""
        sound = [trial.index for trial in self.observations]
        if not sound:
            return
        chart = self.runner.chart(Trial("chart", sound[0], 0))
        run = partial(self.runner.run, chart.raised(1), partner=cache(partial(chart.raised, 2)))
        with suppress(AugscopeError):
            images = [run(draw // 2).image for draw in range(8)]
            if not all(map(_same, images[::2], images[1::2])):
                self.runner.repeats = False
                yield _coarser("The pipeline keeps state, or has a source of randomness that cannot be seeded")
                return
            count = max(self.budget // 12, _SAME_DRAWS)
            later = (run(draw).image for draw in range(4, count))
            if all(_same(image, images[0]) for image in itertools.chain(images, later)):
                cause = (
                    "Nothing in it is random, as is right for validation, or it seeds its generator anew in each call."
                )
                message = f"All {count} draws of one image are the same."
                yield kinds.DRAWS_IDENTICAL(message, cause=cause, count=count, draws=count)

    def _on_errors(self) -> Iterator[Finding]:
        """An error on a sample's own labels is a fault. One on probes alone may be the probes' doing."""
        real = [trial for trial in self.errors if trial.form != "probe"]
        if trials := real or list(self.errors):
            tried = sum((trial.form != "probe") == bool(real) for trial in (*self.errors, *self.observations))
            what = "draws" if real else "draws of probes, and none of the dataset's own samples"
            message = f"In {len(trials)} of {tried} {what}, {kinds.PIPELINE_FAILS.meaning}. {self.errors[trials[0]]}"
            name = self.runner.survey.samples[trials[0].index].name
            yield kinds.PIPELINE_FAILS(
                message, fault=bool(real), count=len(trials), draws=tried, sample=name, draw=trials[0].draw
            )

    def _on_coverage(self) -> Iterator[Finding]:
        audited, survey = self.runner.audited, self.runner.survey
        forms = {trial.form for trial in self.observations}
        taken = audited | {"boxes"} if audited & {"masks", "corners"} else audited
        if not audited:
            why = "The pipeline takes none of the dataset's labels" if survey.held else "No labels move with the pixels"
            yield kinds.NOT_AUDITED(f"{why}, so only the image was audited.")
        elif untaken := sorted(survey.held & {"mask", "boxes", "keypoints"} - taken):
            yield kinds.NOT_AUDITED(f"The pipeline does not take the dataset's {' or '.join(untaken)}.")
        if audited and not forms & {"probe", "objects"}:
            yield kinds.NOT_AUDITED("No probe could be read, so where labels go was not audited.")
        if "chart" not in forms:
            yield kinds.NOT_AUDITED("The pipeline failed on every chart, so values were not audited.")
        if "keypoints" in audited and not any(map(survey.mirrored, survey.keypoint_counts)):
            message = "The dataset has no flip_idx or names for its keypoints, so left and right were not audited."
            yield kinds.NOT_AUDITED(message)

    def _on_complaints(self) -> Iterator[Finding]:
        counts = {kind: self._upheld(kind) for kind in kinds.KINDS.values()}
        misplaced = len(counts[kinds.BOXES_MISPLACED][0])
        for kind, (hits, draws) in counts.items():
            # Boxes in the wrong place are also empty, or on another object, and leave their own without one.
            on_probes = sum(hit.trial.form == "probe" for hit in hits)
            is_effect = kind in _FOLLOW_FROM_MISPLACED and misplaced > (on_probes if kind.fault else 0)
            is_counted = kind == kinds.LABELS_MISALIGNED and any(hit.complaint.exact for hit in hits)
            if hits and (is_counted or not is_effect):
                yield self._finding(kind, hits, draws)

    def _upheld(self, kind: FindingKind) -> tuple[list[DrawComplaint], int]:
        """Return the draws that show a kind of finding, if they are enough, and how many could have shown it."""
        usual = "chart" if kind == kinds.PIXELS_DAMAGED else "probe"
        for group in (("real", "chart", "probe"), ("tones",), ("objects",), ("sides",)):
            judged = {
                trial: observation
                for trial, observation in self.observations.items()
                if trial.form in group and (trial.thorough or kind not in _NEED_GROUND)
            }
            hits = hits_of(kind, judged, self.traits)
            forms = {usual, *(hit.trial.form for hit in hits)}
            draws = sum(trial.form in forms for trial in judged)
            rare = one_a_draw(hit for hit in hits if hit.complaint.least_for(self.traits) == 0)
            found = upheld(hits, draws, self.traits) or (rare if any(map(self._recurs, rare[:-4:-1])) else [])
            if found:
                return found, draws
        return [], 0

    def _shows(self, runner: TrialRunner, trial: Trial, kind: FindingKind) -> bool:
        self.progress(self.runner.runs[0], self.budget, "Auditing")
        with suppress(AugscopeError):
            if observation := runner.examine(trial):
                judge_numbering(observation, self.numbering, _RENUMBERED)
                return bool(hits_of(kind, {trial: observation}, self.traits))
        return False

    def _recurs(self, hit: DrawComplaint) -> bool:
        """A fault of the draw shows on other probes too, and a misreading of one probe does not."""
        shown = 0
        for variant in range(1, 5):
            if shown == 2 or variant - shown > 3 or not self._has_room():
                break
            shown += self._shows(self.runner, replace(hit.trial, variant=variant), hit.complaint.kind)
        return shown == 2

    def _culprit(self, hit: DrawComplaint) -> str | None:
        """Halve the chain of steps, down to the one before which the draw is sound and after which it is not."""
        steps = self.runner.recipe.steps
        active = [number for number, step in enumerate(steps, 1) if step.enabled]
        if len(steps) < 2 or not active:
            return None
        while len(active) > 1:
            if not self._has_room():
                return None
            half = len(active) // 2
            is_there = self._shows(self.runner.up_to(active[half - 1]), hit.trial, hit.complaint.kind)
            active = active[:half] if is_there else active[half:]
        word = "stage" if isinstance(self.runner.recipe, Pipeline) else "step"
        return f"{steps[active[0] - 1].title} ({word} {active[0]})"

    def _branch(self, hits: Sequence[DrawComplaint]) -> str | None:
        """Compare the lines of the user's code that some wrong draws run with those that some others run."""
        wrong = [hit.trial for hit in hits]
        others = [trial for trial in self.observations if trial.form == wrong[-1].form and trial not in wrong]
        count = min((self.budget - self.runner.runs[0]) // 2, _MOST_WATCHED)
        if not others or not isinstance(self.runner.recipe, Pipeline):
            return None
        with suppress(AugscopeError):
            return branch_at_fault(self._lines(wrong[::-1][:count]), self._lines(others[:count]))
        return None

    def _lines(self, trials: Sequence[Trial]) -> list[set[SourceLine]]:
        runs = (partial(self.runner.run, self.runner.shown(trial), trial.draw) for trial in trials)
        return [set().union(*lines_by_call(run)) for run in runs]

    def _finding(self, kind: FindingKind, hits: list[DrawComplaint], draws: int) -> Finding:
        worst, evidence = worst_of(hits)[0], None
        if self.runner.runs[0] < self.budget:
            with suppress(AugscopeError):
                evidence = self.runner.evidence(worst.trial, kind)
        return finding_of(
            hits,
            draws,
            transform=(self._culprit(worst) or self._branch(hits)) if kind.fault else None,
            sample=self.runner.survey.samples[worst.trial.index].name,
            draw=worst.trial.draw,
            evidence=evidence,
        )


def _same(first: Any, second: Any) -> bool:
    return np.array_equal(first, second) or (first.shape == second.shape and np.allclose(first, second, equal_nan=True))


def _coarser(why: str) -> Finding:
    return kinds.NOT_AUDITED(
        f"{why}, so each probe was read from a single run. Only frequent, gross faults of place are found that way."
    )
