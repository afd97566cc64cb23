"""Measuring recipes: their labels in every draw, a model if there is one, and later some rendered draws."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

from augscope.core import limits
from augscope.core.device import Device
from augscope.core.errors import AugscopeError, DataError, Failure
from augscope.core.findings import Finding, FindingKind
from augscope.core.metrics import Metric
from augscope.core.parameters import Number
from augscope.core.progress import Progress, as_progress, silent
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.interop.detectors import load_detector
from augscope.recipe import Augmenter, left_out
from augscope.statistics.counting.labels import LabelJob
from augscope.statistics.counting.modelled import ModelJob, matched_model
from augscope.statistics.counting.plans import DETECTIONS_OUTDATED
from augscope.statistics.counting.rendered import RenderedDraws
from augscope.statistics.counting.running import BEFORE, Sampling, Totals, run
from augscope.statistics.counting.tally import Tally
from augscope.statistics.measurements import Measurements
from augscope.statistics.metrics import OBJECT_CONTRAST, PIXEL_VALUES, SCORES, in_order, metrics_for

DEFAULT_DRAWS = 100
DEFAULT_MODEL_DRAWS = 4

LABELS_NOT_TAKEN = FindingKind("labels_not_taken", "a pipeline's results lack a kind of label", fault=False)
NOT_MEASURED = FindingKind("not_measured", "a sample is left out of the statistics")

_DRAWS = Number(label="Draws", help="", low=1, high=limits.MAX_DRAWS, integer=True, drawn=False)


class MeasureOptions(TypedDict, total=False):
    """The keywords of `measure`, which `sweep` and `compare` take too."""

    draws: int | None
    indices: Iterable[int] | None
    model: Any
    device: Device | str
    workers: int | None
    scheduler: str | None
    progress: Callable[..., object] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecipeMeasurements(Measurements):
    """Measurements, with what they were taken of.

    Attributes
    ----------
    recipe : Recipe, Pipeline or None
        None where the results of a user's loader were measured.
    sampling : Sampling
    model : str or None
        The name of the model that was run.
    """

    recipe: Augmenter | None
    sampling: Sampling
    model: str | None = None
    _failures: Sequence[Failure] = ()
    _findings: Sequence[Finding] = ()
    _draws_to_render: RenderedDraws | None = None

    def render(self, progress: Progress = silent) -> None:
        """Count the metrics of pixels and masks now, and not when one is first asked for."""
        if self._draws_to_render is not None:
            self._draws_to_render.count(progress)

    @property
    def rendered_sampling(self) -> Sampling:
        """The draws that are rendered."""
        return self._draws_to_render.job.sampling if self._draws_to_render else self.sampling

    @property
    def failures(self) -> tuple[Failure, ...]:
        """The samples that are left out, of all metrics or of those that need pixels."""
        return (*self._failures, *(self._draws_to_render.failures if self._draws_to_render else ()))

    @property
    def notices(self) -> list[str]:
        """What is not counted or not scored, and what a step cannot do with these samples."""
        return [finding.message for finding in self._findings]

    @property
    def remarks(self) -> list[Finding]:
        """The findings behind `notices`, and one for each of the `failures`."""
        return [*self._findings, *(NOT_MEASURED(message, sample=name) for name, message in self.failures)]


def chosen_samples(dataset: Sequence[Sample], indices: Iterable[int] | None) -> tuple[Dataset, Sequence[int]]:
    """Check a user's dataset and indices."""
    dataset = dataset if isinstance(dataset, Dataset) else SampleList(dataset)
    everything = range(len(dataset))
    try:
        chosen = everything if indices is None else sorted({everything[index] for index in indices})
    except IndexError:
        raise AugscopeError(f"indices must lie within the dataset's {len(dataset)} samples") from None
    if not chosen:
        raise DataError("There is no sample to measure.")
    return dataset, chosen


def checked_draws(draws: int | None) -> int | None:
    """Check a user's number of draws."""
    try:
        return None if draws is None else int(_DRAWS.check(draws))
    except ValueError as error:
        raise AugscopeError(f"draws {error}") from None


def measure_all(
    recipes: Sequence[Augmenter],
    dataset: Sequence[Sample],
    *,
    draws: int | None = None,
    indices: Iterable[int] | None = None,
    model: Any = None,
    device: Device | str = "cpu",
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Callable[..., object] | None = None,
) -> list[RecipeMeasurements]:
    """Measure several recipes on the same samples and draws, reading each sample once."""
    draws = checked_draws(draws)
    if isinstance(device, str) and scheduler is None:
        Device.named(device)  # a GPU that cannot be used is reported once, before any worker starts
    elif isinstance(device, Device) and (workers != 1 or scheduler):
        device = device.choice
    detector = None if model is None else load_detector(model)
    report = as_progress(progress)
    if not any(recipe.is_random for recipe in recipes):
        draws = 1

    sampling = Sampling(*chosen_samples(dataset, indices), draws or DEFAULT_DRAWS, device, workers, scheduler)
    job = LabelJob(recipes, sampling, stored_detections=detector is None)
    labels = run(job, report)
    sampling = _without_failures(sampling, labels)
    before = labels.tallies[BEFORE]
    findings = [*map(LABELS_NOT_TAKEN, left_out(_kinds_left_out(before))), *before.findings]

    extra: list[Metric] = []
    modelled = Totals()
    if detector is not None:
        # A model is not sent to other processes. It spreads over the cores by itself.
        on_model = replace(sampling, draws=draws or DEFAULT_MODEL_DRAWS, workers=1, scheduler=None)
        matched = matched_model(detector, on_model)
        modelled = run(ModelJob(recipes, on_model, matched), report)
        _check_scored(modelled, detector.name)
        findings += matched.findings
        extra += SCORES
    with_pixels = any(recipe.executed().changes_pixels for recipe in recipes)
    if with_pixels:
        extra += [*PIXEL_VALUES, *OBJECT_CONTRAST]
    has_pictures = any(recipe.executed().augmentations for recipe in recipes)
    rendered = RenderedDraws(recipes, sampling, with_pixels=with_pixels) if has_pictures else None

    found = []
    for number, recipe in enumerate(recipes):
        objects = labels.tallies["objects", job.leaders[number]]
        outdated = _drop_outdated_scores(objects, labels.of(("detections", number)))
        tallies = [objects, *labels.of(("detections", number)), before, *modelled.of(("model", number), BEFORE)]
        measurements = RecipeMeasurements(
            samples=before.counts["samples"],
            draws=sampling.draws,
            random=recipe.is_random,
            applicable=in_order([*metrics_for(recipe), *extra]),
            recipe=recipe,
            sampling=sampling,
            model=None if detector is None else detector.name,
            _tallies=tallies,
            _rendered=list if rendered is None else partial(rendered.tallies, number),
            _failures=[*labels.failures, *modelled.failures],
            _findings=[*outdated, *findings],
            _draws_to_render=rendered,
        )
        found.append(measurements)
    return found


def _without_failures(sampling: Sampling, totals: Totals) -> Sampling:
    if not totals.tallies:
        raise DataError(f"No sample could be measured. {totals.failures[0].message}")
    if not totals.failures:
        return sampling
    failed = {failure.name for failure in totals.failures}
    names = sampling.dataset.names
    return replace(sampling, indices=[index for index in sampling.indices if names[index] not in failed])


def _kinds_left_out(before: Tally) -> list[str]:
    return [key[1] for key in before.counts if isinstance(key, tuple) and key[0] == "left out"]


def _check_scored(totals: Totals, model: str) -> None:
    if not totals.tallies:
        raise DataError(f"{model} could be run on no sample. {totals.failures[0].message}")
    if not any(tally.scores for tally in totals.tallies.values()):
        raise DataError(
            f"The answers of {model} cannot be scored on this dataset. Detections need labelled boxes, a mask needs "
            "masks, and a class needs whole-image classes."
        )


def _drop_outdated_scores(objects: Tally, detections: Sequence[Tally]) -> list[Finding]:
    """Where any draw has changed the pixels, forget how the stored detections scored, and say why."""
    outdated = [finding for finding in objects.findings if finding.kind == DETECTIONS_OUTDATED.key]
    if not (outdated and detections):
        return []
    for tally in detections:
        del tally.tables["judged"]
        tally.precisions.clear()
    return [min(outdated, key=lambda finding: finding.facts["step"])]
