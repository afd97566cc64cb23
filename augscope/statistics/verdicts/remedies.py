"""Finding the one change to a recipe that best relieves a harm, by trying milder settings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from augscope.core.errors import AugscopeError, RecipeError
from augscope.core.parameters import Bounded, Size
from augscope.core.progress import Progress
from augscope.recipe import Augmenter
from augscope.statistics import recipes
from augscope.statistics.axes import Axis, axes_of
from augscope.statistics.counting.running import Sampling
from augscope.statistics.counting.tally import MOST_EXAMPLES
from augscope.statistics.measuring import RecipeMeasurements, measure_all
from augscope.statistics.metrics import MASKS, RENDERED
from augscope.statistics.verdicts.harms import Harm

_STRIDES = (0.4, 0.6, 0.8)
"""How far a value is moved towards where it does nothing. Each is tried until the harm is gone."""

_LAST_RESORTS = ("p", "size", "imgsz", "mosaic")
"""Running a step less often, or on a larger canvas, relieves nearly anything. A step's strength is tried first."""

_MOST_AXES = 24
_TRIAL_DRAWS, _SLOW_TRIAL_DRAWS = 512, 16
_PROOF_DRAWS, _SLOW_PROOF_DRAWS = 100_000, 1000
_TRIAL_IMAGES, _PROOF_IMAGES = 16, 1000
_WHAT = "Trying milder settings"


class Remedy(NamedTuple):
    """A change to a recipe, and what the harm's metric becomes with it: on the very same draws, if `is_exact`."""

    axis: Axis
    setting: Any
    recipe: Augmenter
    value: float
    is_exact: bool


class _MilderSetting(NamedTuple):
    axis: Axis
    setting: Any
    recipe: Augmenter


def remedy_for(harm: Harm, found: RecipeMeasurements, progress: Progress) -> Remedy | None:
    """Try each parameter on a few draws, take the best as far as is needed, and measure that as the recipe was."""
    recipe = found.recipe
    if recipe is None:
        return None
    is_opaque = recipes.is_opaque(recipe)
    name = harm.metric.class_name
    examples = found.examples_of(name)[:_TRIAL_IMAGES] if name else []
    trial = replace(found.sampling, indices=examples or found.sampling.indices, workers=1, scheduler=None)
    trial = trial.at_most(_SLOW_TRIAL_DRAWS if is_opaque or harm.kind.metric in RENDERED else _TRIAL_DRAWS)

    def severities(some: Sequence[Augmenter]) -> list[float]:
        return [harm.kind.severity(each, name) for each in _measured(some, trial, harm, progress)]

    ladders = [ladder for ladder in _ladders(recipe) if _may_relieve(harm, recipe, ladder[0].recipe)][:_MOST_AXES]
    try:
        now, *tried = severities([recipe, *(ladder[-1].recipe for ladder in ladders)])
        helping = [at for at, severity in enumerate(tried) if severity < 0.8 * now]
        if not helping:
            return None
        preferred = [at for at in helping if tried[at] < 0.6 * now and ladders[at][0].axis.field not in _LAST_RESORTS]
        ladder = ladders[min(preferred or helping, key=tried.__getitem__)]
        # The trial's few images may suffer more or less than the whole dataset does.
        enough = 0.8 * now / harm.severity
        rungs = zip(ladder, severities([rung.recipe for rung in ladder]), strict=True)
        chosen = next((rung for rung, severity in rungs if severity < enough), ladder[-1])
        return _proved(chosen, harm, found, progress)
    except AugscopeError:  # The user's code may refuse a value that its declaration allows.
        return None


def _proved(change: _MilderSetting, harm: Harm, found: RecipeMeasurements, progress: Progress) -> Remedy | None:
    """Measure a change. Where that is on a part of the images, the harm is taken to fall as it does there."""
    assert found.recipe is not None
    whole = found.rendered_sampling if harm.kind.metric in RENDERED else found.sampling
    proof = whole if harm.kind.metric in RENDERED else _bounded(harm, found, recipes.is_opaque(found.recipe))
    share = len(proof.indices) / len(whole.indices)
    if share == 1:
        now, (after,) = found, _measured([change.recipe], proof, harm, progress)
    else:
        now, after = _measured([found.recipe, change.recipe], proof, harm, progress)
    name, key = harm.metric.class_name, harm.metric.key
    if not harm.kind.severity(after, name) < harm.kind.severity(now, name):
        return None
    value = after[key] * (harm.value / now[key] if now[key] else share)
    return Remedy(*change, value, proof.total == whole.total)


def _bounded(harm: Harm, found: RecipeMeasurements, is_slow: bool) -> Sampling:
    """Return the draws that prove a remedy: all of a small dataset, or those of the images that have the class."""
    sampling, name = found.sampling, harm.metric.class_name
    examples = found.examples_of(name) if name else []
    is_rare = len(examples) < MOST_EXAMPLES and 20 * len(examples) < len(sampling.indices)
    if is_rare or len(sampling.indices) > _PROOF_IMAGES:
        some = examples or sampling.at_most(_PROOF_IMAGES).indices
        sampling = replace(sampling, indices=some)
    return sampling.at_most(_SLOW_PROOF_DRAWS if is_slow else _PROOF_DRAWS)


def _measured(some: Sequence[Augmenter], on: Sampling, harm: Harm, progress: Progress) -> list[RecipeMeasurements]:
    def report(done: int, total: int, what: str) -> None:
        progress(done, total, _WHAT)

    where: dict[str, Any] = {"device": on.device, "workers": on.workers, "scheduler": on.scheduler}
    pictures = [recipes.without_suppression(recipe) for recipe in some]
    found = measure_all(pictures, on.dataset, draws=on.draws, indices=on.indices, progress=report, **where)
    if harm.kind.metric in RENDERED:
        found[0].render(report)
    return found


def _may_relieve(harm: Harm, recipe: Augmenter, changed: Augmenter) -> bool:
    """Pixel steps decide what pixels are like, and the other steps where everything goes."""
    if recipes.is_opaque(recipe):
        return True
    if recipes.without_suppression(recipe) == recipes.without_suppression(changed):
        return False
    is_about_pixels = harm.kind.metric in RENDERED and harm.kind.metric not in MASKS
    return is_about_pixels == (recipes.without_pixel_steps(recipe) == recipes.without_pixel_steps(changed))


def _ladders(recipe: Augmenter) -> Iterator[list[_MilderSetting]]:
    """Yield for each parameter, and each direction that may be milder, valid settings that go further and further."""
    for axis in axes_of(recipe):
        kind = axis.kind(recipe)
        if not isinstance(kind, Bounded):
            continue
        for start, goal in _directions(axis, recipe):
            ladder = []
            for value in dict.fromkeys(_rounded(start + stride * (goal - start), kind) for stride in _STRIDES):
                with suppress(RecipeError):
                    if value != start:
                        ladder.append(_MilderSetting(axis, value, axis.applied(recipe, value)))
            if ladder:
                yield ladder


def _directions(axis: Axis, recipe: Augmenter) -> list[tuple[float, float]]:
    """Return a parameter's value with each value that it might be milder towards."""
    value = axis.value(recipe)
    if not isinstance(value, int | float):
        return []
    whole = Axis(axis.step, axis.field.partition(".")[0])
    ends, default = whole.value(recipe), whole.default(recipe)
    if isinstance(axis.kind(recipe), Size) or axis.field == "imgsz":
        return [(value, 2 * value)]
    if whole.field != axis.field:
        is_inside = isinstance(default, int | float) and min(ends) <= default <= max(ends)
        other_end = ends[0] if value == ends[1] else ends[1]
        goals = {default if is_inside else other_end}
    else:
        goals = {0, default} if isinstance(default, int | float) else {0}
    return [(value, goal) for goal in sorted(goals) if goal != value]


def _rounded(value: float, kind: Bounded) -> float:
    if kind.integer:
        step = max(int(kind.step), 1)
        return round(value / step) * step
    return float(f"{value:.2g}")
