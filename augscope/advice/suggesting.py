"""`suggest`: measure both sets, fit the shift between them, and check the recipe that follows from it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from augscope.advice import scale, shift, start
from augscope.advice.costs import RobustnessCurve, robustness_curves
from augscope.advice.dials import StepEntry
from augscope.advice.fitting import DialSettings
from augscope.advice.gaps import ENOUGH, Gap, covered, differs
from augscope.advice.likeness import MatchedImage, compare_content, nearest
from augscope.advice.properties import OBJECT_SIZE, PROPERTIES, Measures
from augscope.advice.sets import ImageSets, first_look, read_sets
from augscope.advice.sources import ChosenSamples, selections
from augscope.advice.suggestion import Suggestion, findings_on
from augscope.advice.terms import extended
from augscope.core.findings import UNREADABLE, Finding
from augscope.core.progress import as_progress
from augscope.core.sample import Sample
from augscope.interop.pipelines import as_recipe
from augscope.recipe import Augmenter, Recipe


def suggest(
    dataset: Sequence[Sample],
    like: Sequence[Sample] | str | os.PathLike[str],
    *,
    recipe: Any = None,
    model: Any = None,
    progress: Callable[..., object] | None = None,
) -> Suggestion:
    """Find the fewest steps with which the training images cover those of the place where the model must work.

    Parameters
    ----------
    dataset : Dataset or list of Sample
        The training images. If it has a training split, only that is used.
    like : Dataset, list of Sample, path, or the name of a split of `dataset`
        The field's images. They need no labels.
    recipe : optional
        A recipe, a pipeline or a file of either, whose steps are kept.
    model : optional
        A model as `measure` takes it. The gaps are then ranked by what each costs it.

    Returns
    -------
    Suggestion
    """
    report = as_progress(progress)
    given = Recipe() if recipe is None else as_recipe(recipe)
    train, field = selections(dataset, like, report)
    examples = first_look(*train, report)
    # New steps go at the end, where the images have the size that the given steps leave them with.
    zoom = float(np.median(start.zooms(given, examples)[0]))
    sets = read_sets(train, field, examples, min(zoom, 1), report)

    report(0, 0, "Measuring the images")
    in_train, in_field = sets.measure(sets.train.images), sets.measure(sets.field.images)
    differing = {key for key in in_field if differs(PROPERTIES[key], in_field[key], in_train[key])}
    if sizes := scale.object_sizes(sets):
        in_train[OBJECT_SIZE.key], in_field[OBJECT_SIZE.key] = sizes.train, sizes.field
        if sizes.differ():
            differing.add(OBJECT_SIZE.key)
    before = _measured(sets, in_train, [given], examples)

    content = compare_content(sets.field.previews, sets.train.previews, sets.levels)
    settings = shift.fit_shift(sets, in_train, in_field, differing, content.differs, report)
    ranges = _still_needed(shift.ranges_of(settings), in_field, before, in_train)
    ranges, findings = shift.keeping_objects_visible(ranges, sets)
    scaling: list[StepEntry] = []
    if sizes and OBJECT_SIZE.key in differing and not _start_covers([OBJECT_SIZE.key], in_field, before, in_train):
        entry, limited = scale.scale_step(sizes, sets)
        scaling.append(entry)
        findings += limited
    result = extended(given, [*scaling, *shift.entries_for(ranges, max(zoom, 1))])

    report(0, 0, "Checking the recipe")
    as_fitted = extended(given, [*scaling, *shift.entries_for(ranges, 1)]).recipe
    chain = [as_fitted] if isinstance(given, Recipe) else [as_fitted, given]
    after = _measured(sets, in_train, chain, examples) if result.changes else before
    curves = () if model is None else tuple(robustness_curves(settings, model, *train, min(zoom, 1), report))
    held_back = {key for finding in findings for key in finding.facts["properties"]}
    gaps = _gaps(in_train, in_field, before, after, differing, settings, curves, held_back)
    matches = _matches(sets, chain, in_field, after)
    findings += findings_on(gaps, held_back, sets.field.names, content, len(sets.train.images))
    return Suggestion(
        *result,
        gaps=gaps,
        findings=(*_unread(sets, field), *findings),
        matches=tuple(matches[at] for at in np.argsort(-content.strangeness, kind="stable")),
        curves=curves,
        levels=sets.levels,
        train_images=len(sets.train.images),
    )


def _painters(sets: ImageSets, chain: Sequence[Augmenter]) -> list[Augmenter]:
    example = Sample(sets.train.names[0], sets.train.previews[0])
    parts = (start.painting_part(augmenter, example) for augmenter in chain)
    return [part for part in parts if part is not None]


def _measured(sets: ImageSets, plain: Measures, chain: Sequence[Augmenter], examples: Sequence[Sample]) -> Measures:
    """Measure the training images after some augmenters. Pixels are measured without the steps that move them."""
    measures = dict(plain)
    if painters := _painters(sets, chain):
        measures |= sets.measure(start.augmented(sets.train.images, painters))
    if OBJECT_SIZE.key in plain:
        factors = start.zooms(chain[0], examples)[1]
        measures[OBJECT_SIZE.key] = np.outer(plain[OBJECT_SIZE.key], factors).ravel()
    return measures


def _still_needed(ranges: shift.Ranges, field: Measures, before: Measures, plain: Measures) -> shift.Ranges:
    """Leave out each step whose properties the given steps cover already, all at once and not just one by one."""
    needed: shift.Ranges = {}
    for op in dict.fromkeys(dial.op for dial in ranges):
        own = {dial: ends for dial, ends in ranges.items() if dial.op == op}
        keys = sorted({key for dial in own for key in dial.mends})
        if not _start_covers(keys, field, before, plain):
            needed |= own
    return needed


def _start_covers(keys: Sequence[str], field: Measures, before: Measures, plain: Measures) -> bool:
    """Where the plain images seem to cover a field that differs, it lies at their edge, and cover proves nothing."""
    return _covers(keys, field, before) and not _covers(keys, field, plain)


def _covers(keys: Sequence[str], field: Measures, train: Measures) -> bool:
    if len(train[keys[0]]) < 2 or any(covered(PROPERTIES[key], field[key], train[key]) < ENOUGH for key in keys):
        return False
    theirs, ours = (np.stack([PROPERTIES[key].scaled(each[key]) for key in keys], 1) for each in (field, train))
    covariance = np.atleast_2d(np.cov(ours.T)) + np.diag([PROPERTIES[key].least ** 2 for key in keys])
    offsets = theirs - ours.mean(0)
    distances = np.sum(offsets @ np.linalg.inv(covariance) * offsets, 1)
    return bool(np.mean(distances <= stats.chi2.isf(0.025, len(keys))) >= ENOUGH)


def _gaps(
    train: Measures,
    field: Measures,
    before: Measures,
    after: Measures,
    differing: set[str],
    settings: DialSettings,
    curves: Sequence[RobustnessCurve],
    held_back: set[str],
) -> tuple[Gap, ...]:
    # Each dial stands for the first of its properties that differs.
    causes = {key for dial in settings for key in [key for key in dial.mends if key in differing][:1]}
    gaps = []
    for key, values in field.items():
        covered_after = covered(PROPERTIES[key], values, after[key])
        has_other_cause = bool(causes) and key in differing - causes - {OBJECT_SIZE.key}
        gap = Gap(
            key,
            train=float(np.median(train[key])),
            field=float(np.median(values)),
            covered_before=covered(PROPERTIES[key], values, before[key]),
            covered_after=covered_after,
            differs=key in differing,
            side_effect=has_other_cause and (covered_after >= 0.6 or bool(held_back)),
            values={"train": train[key], "field": values, "augmented": after[key]},
        )
        costs = [curve.cost for curve in curves if key in curve.mends and gap.differs]
        gaps.append(replace(gap, cost=max(costs)) if costs else gap)
    return tuple(sorted(gaps, key=lambda gap: (not gap.differs, gap.side_effect, -(gap.cost or 0), -gap.distance())))


def _matches(sets: ImageSets, chain: Sequence[Augmenter], field: Measures, after: Measures) -> list[MatchedImage]:
    """Pair each field image with its most similar augmented image."""
    painters, count = _painters(sets, chain), len(sets.train.images)
    matches, twins = [], {}
    for at, place in enumerate(nearest(field, after).tolist()):
        draw, number = divmod(place, count)
        if place not in twins:
            twins[place] = start.preview_of(sets.train.images[number], number, painters, draw)
        matches.append(
            MatchedImage(sets.field.names[at], sets.field.previews[at], sets.train.names[number], twins[place])
        )
    return matches


def _unread(sets: ImageSets, field: ChosenSamples) -> list[Finding]:
    findings = [UNREADABLE(failure.message, sample=failure.name) for failure in sets.failures]
    return findings + [each for each in getattr(field.dataset, "findings", ()) if each.kind == UNREADABLE.key]
