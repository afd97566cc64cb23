"""One examined draw of a recipe or a pipeline: of a real sample, of a chart, or of a probe."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augscope.audit import tones
from augscope.audit.additions import without_additions
from augscope.audit.boxes import BoxJudge, miscounted, outlived
from augscope.audit.classes import judge_classes
from augscope.audit.complaints import Complaint, DrawObservation
from augscope.audit.evidence import evidence_of, with_every_level
from augscope.audit.keypoints import judge_keypoints, unmatched
from augscope.audit.kinds import BOXES_DROPPED, BOXES_MISPLACED, KEYPOINTS_MISPLACED, MASK_MISPLACED
from augscope.audit.label_probes import RAMPS, WHOLE, LabelProbe
from augscope.audit.label_reading import GridResult, LabelReading
from augscope.audit.masks import judge_mask, new_labels, wrong_size
from augscope.audit.objects import judge_objects
from augscope.audit.pixels import LevelChart, judge_black, judge_depth, judge_pixels
from augscope.audit.probes import GROUND, SPOTS, Probe, make_probe
from augscope.audit.reading import ProbeReading, difference, grain_of, planes_of, stride_of
from augscope.audit.survey import SampleSurvey
from augscope.core.errors import AugscopeError
from augscope.core.findings import FindingKind
from augscope.core.sample import Dataset, Sample
from augscope.interop.pipelines import Pipeline, Returned
from augscope.recipe import Augmenter

MOST_RUNS = 9
"""Of one trial."""

Form = Literal["real", "chart", "tones", "probe", "objects", "sides"]
"""What a trial runs: a sample, one of two charts, a probe that is laid out freely, or one on the sample's own labels.

The last is painted for its objects, or for the sided classes of its mask.
"""

_MISPLACED = (BOXES_MISPLACED, MASK_MISPLACED, KEYPOINTS_MISPLACED)
_OF_RECIPES = frozenset({"mask", "boxes", "labels", "keypoints"})


@dataclass(frozen=True)
class Trial:
    """Draw number `draw`, on the survey's sample `index`. Another `variant` has another probe, and the same draw.

    With `thorough`, the ground is found by a run of its own even if nothing seems wrong. A probe's objects lie
    within `room` of its width and height.
    """

    form: Form
    index: int
    draw: int
    variant: int = 0
    thorough: bool = False
    room: float = 1.0


class _Lookalikes(Dataset):
    """The dataset's names, each with the same pixels and labels: the partners of a step that mixes samples."""

    def __init__(self, dataset: Dataset, sample: Callable[[], Sample]) -> None:
        self._names, self._sample = dataset.names, sample
        self.positions = dataset.positions

    @property
    def names(self) -> Sequence[str]:
        return self._names

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        sample = self._sample()
        return sample.but(name=self._names[index], image=sample.image if image else sample.image[..., :0])


@dataclass
class TrialRunner:
    """A recipe under audit. `runs` has a count of its calls, which runners made from this one share.

    `repeats` is whether the same draw of two images moves them alike. If not, probes are read from one run.
    `bare_runs_left` limits the runs that look for labels of the pipeline's own, until some are found.
    """

    recipe: Augmenter
    dataset: Dataset
    survey: SampleSurvey
    repeats: bool = True
    bare_runs_left: float = 6
    runs: list[int] = field(default_factory=lambda: [0])
    _label_probes: dict[tuple[Form, int], LabelProbe] = field(default_factory=dict)

    @property
    def audited(self) -> frozenset[str]:
        """The labels that the dataset has and the pipeline takes."""
        return self.survey.held & (self.recipe.takes if isinstance(self.recipe, Pipeline) else _OF_RECIPES)

    def up_to(self, count: int) -> TrialRunner:
        """Return the runner of the recipe's first `count` steps."""
        return replace(self, recipe=self.recipe.up_to(count))

    def run(self, sample: Sample, draw: int, partner: Callable[[], Sample] | None = None) -> Returned:
        """Make one draw. Partners are what `partner` gives, or else copies of the sample."""
        self.runs[0] += 1
        if isinstance(self.recipe, Pipeline):
            partners = [partner() if partner else sample] * self.recipe.partners if self.recipe.partners else []
            return self.recipe.run(sample, self.recipe.seed_of(sample.name, draw), partners)
        others = _Lookalikes(self.dataset, partner or (lambda: sample))
        return Returned.from_sample(self.recipe.trace(sample, draw=draw, dataset=others).result)

    def probe(self, trial: Trial, partner: bool = False) -> Probe:
        """Lay out a trial's probe, or that of its partners, which has the same classes."""
        counts = (1, 2, 1) if "keypoints" in self.audited else (2, 2, 2, 3, 2, 2, 2, 2, 2, 2, 2, 5)
        count = len(self.probe(trial).blocks) if partner else counts[trial.draw % len(counts)]
        return make_probe(
            self.survey, trial.index, self.audited, count, (trial.draw, trial.variant), int(partner), trial.room
        )

    def chart(self, trial: Trial) -> LevelChart:
        """Lay out a trial's chart."""
        like, value_range = self.survey.samples[trial.index], self.survey.value_ranges[trial.index]
        return LevelChart.of(like, value_range, (trial.draw, trial.variant))

    def examine(self, trial: Trial) -> DrawObservation | None:
        """Run a trial. None where its results cannot be read. The pipeline's errors are raised."""
        if trial.form == "probe":
            return self._examine_probe(trial)
        if trial.form in ("objects", "sides"):
            return self._examine_own_labels(trial)
        observation = DrawObservation()
        if trial.form == "tones":
            sample, value_range = self.survey.samples[trial.index], self.survey.value_ranges[trial.index]
            images = [self.run(tones.painted(sample, value_range, each), trial.draw).image for each in tones.PAINTINGS]
            if len({image.shape for image in images}) == 1:
                read = tones.ToneResponse.of(*(planes_of(image, 2 * stride_of(image)) for image in images))
                tones.judge_tones(read, sample, self.survey.deviation, observation)
            return observation
        if trial.form == "real":
            sample = self.survey.samples[trial.index]
            observation.complaints += self._counted(sample, self.run(sample, trial.draw), real=True)
            return observation

        chart, results = self.chart(trial), list[Returned]()

        def image_of(sample: Sample) -> NDArray[Any]:
            results.append(self.run(sample, trial.draw))
            return results[-1].image

        observation.add(judge_pixels(chart, lambda steps: image_of(chart.raised(steps)), self.repeats))
        if trial.thorough and self.repeats and not observation.complaints:
            observation.add((judge_black if chart.sample.image.dtype == np.uint8 else judge_depth)(chart, image_of))
        observation.complaints += self._counted(chart.sample, results[0], real=True)
        return observation

    def shown(self, trial: Trial) -> Sample:
        """Return a trial's sample for a person to look at. A probe's objects lie over the real image."""
        if trial.form == "probe":
            return self.probe(trial).over_image()
        sample = self.survey.samples[trial.index]
        return with_every_level(sample, self.survey.value_ranges[trial.index]) if trial.form == "chart" else sample

    def evidence(self, trial: Trial, kind: FindingKind) -> tuple[Sample, Sample]:
        """Run a trial's draw once more, for a person to look at."""
        given = self.shown(trial)
        return evidence_of(kind, given, self.run(given, trial.draw))

    def label_probe(self, form: Form, index: int) -> LabelProbe:
        """Return the probe on a sample's own labels."""
        if (form, index) not in self._label_probes:
            audited = self.audited & ({"mask"} if form == "sides" else {"boxes", "masks", "corners"})
            probe = LabelProbe(self.survey.samples[index], self.survey.value_ranges[index], audited)
            self._label_probes[form, index] = probe
        return self._label_probes[form, index]

    def _examine_own_labels(self, trial: Trial) -> DrawObservation | None:
        probe, draw = self.label_probe(trial.form, trial.index), trial.draw + 1000 * trial.variant
        returned = self.run(probe.painted(), draw)
        result, observation = GridResult.of(returned), DrawObservation(self._counted(probe.sample, returned))
        changes = {mark: result.change(self.run(probe.painted(mark), draw), mark) for mark in (WHOLE, *probe.marks)}
        known = {mark: change for mark, change in changes.items() if change is not None}
        if len(known) < len(changes):
            return observation
        reading = LabelReading.of_one(probe, result, known, known[WHOLE])
        if reading.within.any() and not reading.is_muddled:
            (judge_classes if trial.form == "sides" else judge_objects)(reading, observation)
        # Boxes and masks are placed more exactly with probes that are laid out freely.
        if trial.form == "sides":
            return DrawObservation(pairs=[pair for pair in observation.pairs if RAMPS[0] in known])
        if not {"masks", "corners"} & self.audited:
            observation.complaints = [each for each in observation.complaints if each.kind == BOXES_DROPPED]
        return replace(observation, traits=set())

    def _counted(self, given: Sample, returned: Returned, real: bool = False) -> list[Complaint]:
        """What is wrong on the face of it, wherever the pixels went. A `real` sample has the dataset's own labels."""
        new = new_labels(given, returned, self.survey.mask_values)
        found = [wrong_size(given, returned), miscounted(returned), unmatched(returned), new]
        found += [outlived(returned)] if real else []
        return [complaint for complaint in found if complaint and (complaint.exact or not real)]

    def _examine_probe(self, trial: Trial) -> DrawObservation | None:
        probe, partner = self.probe(trial), cache(partial(self.probe, trial, True))
        sizes = [math.prod(side.stop - side.start for side in block) for block in probe.blocks]
        if not self.repeats:
            returned = self.run(probe.plain(), trial.draw, lambda: partner().plain())
            stride = stride_of(returned.image)
            return self._judged(
                probe, returned, ProbeReading.of_plain(planes_of(returned.image, stride), stride, sizes)
            )

        def run(changed: int | None) -> Returned:
            return self.run(probe.painted(changed), trial.draw, lambda: partner().painted(changed))

        returned = run(None)
        stride = stride_of(returned.image)
        base = planes_of(returned.image, stride)

        def change(region: int) -> Any:
            other = run(region)
            return difference(planes_of(other.image, stride), base) if _moved_alike(returned, other) else None

        changes = [change(region) for region in (*range(len(probe.blocks)), *[SPOTS] * bool(probe.spots))]
        if any(each is None for each in changes):
            return None
        objects, spots = changes[: len(probe.blocks)], changes[-1] if probe.spots else None
        if not trial.thorough:
            observation = self._judged(probe, returned, ProbeReading.of(objects, spots, None, stride, sizes))
            if not _is_suspect(observation):
                return observation
        ground = change(GROUND)
        reading = None if ground is None else ProbeReading.of(objects, spots, ground, stride, sizes)
        if reading is None or reading.is_muddled:
            return None
        observation = self._judged(probe, returned, reading)
        if any(map(observation.has, _MISPLACED)) and isinstance(self.recipe, Pipeline):
            grain = grain_of(self.run(probe.speckled(), trial.draw).image)
            if grain > reading.zoom:
                reading = replace(reading, zoom=grain)
                observation = self._judged(probe, returned, reading)
        if _is_suspect(observation) and isinstance(self.recipe, Pipeline) and self.bare_runs_left:
            with suppress(AugscopeError):  # Not every pipeline can do without objects.
                self.bare_runs_left -= 1
                own = without_additions(returned, self.run(probe.unlabelled(), trial.draw), probe, reading)
                if own is not None:
                    self.bare_runs_left = math.inf
                    return self._judged(probe, own, reading)
        return observation

    def _judged(self, probe: Probe, returned: Returned, reading: ProbeReading) -> DrawObservation:
        observation = DrawObservation(
            self._counted(probe.sample, returned), {"blends"} if reading.is_blended else set()
        )
        if reading.void.all():  # Nothing of the probe is left to compare with, which is the charts' to report.
            return observation
        if returned.boxes is not None and len(probe.sample.boxes):
            BoxJudge(probe, returned, reading, observation).judge()
        judge_mask(probe, returned, reading, observation)
        judge_keypoints(probe, returned, reading, observation)
        return observation


def _is_suspect(observation: DrawObservation) -> bool:
    """Whether it has a fault that a closer look could excuse."""
    is_renamed = any(pair.returned != pair.label for pair in observation.pairs)
    return is_renamed or any(each.kind.fault and not each.exact for each in observation.complaints)


def _moved_alike(first: Returned, second: Returned) -> bool:
    """Whether two runs of one draw have the same size and labels, as they do unless pixels steer the pipeline."""
    pairs = ((getattr(first, name), getattr(second, name)) for name in ("boxes", "keypoints", "mask"))
    return first.image.shape == second.image.shape and all(a is None or np.array_equal(a, b) for a, b in pairs)
