"""The shift from the training images to the field, as dials' settings, and the steps that train for it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import numpy as np

from augscope.advice.dials import STEP_ORDER, Dial, StepEntry, detail_dials, step_entries, tone_dials
from augscope.advice.fitting import DialSearch, DialSetting, DialSettings, painted
from augscope.advice.properties import (
    DETAIL,
    LIGHTING,
    TONE,
    Digests,
    Measures,
    measure_detail,
    measure_tone,
    shape_strength,
)
from augscope.advice.sets import ImageSets
from augscope.core.findings import Finding, FindingKind
from augscope.core.progress import Progress
from augscope.core.sample import Sample
from augscope.recipe import Recipe

STRENGTH_LIMITED = FindingKind("strength_limited", "a step is weaker than the field, to keep a class visible", False)

CHANCE = 0.4
"""How often a step runs. The other draws keep the model used to the original images."""

_MARGIN = 0.15
"""A range reaches this share of the shift past the field on either side, as the fit is not exact."""

_SOFTENING = ("blur", "motion_blur", "downscale")
_LEAST_SHAPE = 0.5
"""A fit must leave the training images' coarse shapes at least this share of the strength of the field's."""

_WEAKENINGS = (1, 0.85, 0.7, 0.55, 0.4, 0.25, 0.15, 0.08, 0)

Ranges = dict[Dial, tuple[float, float]]


def fit_shift(
    sets: ImageSets,
    train: Measures,
    field: Measures,
    differing: Collection[str],
    other_content: bool,
    progress: Progress,
) -> dict[Dial, DialSetting]:
    """Fit the tone, and then the detail under that tone. If detail is lost, which lowers contrast, fit both again."""
    levels = sets.levels
    # Other content changes every property a little. Only a shift that explains most of the difference counts then.
    price_share = 0.7 if other_content else 0.2
    digests, field_digests = Digests.of(sets.train.images), Digests.of(sets.field.images)
    tones = tone_dials(levels, digests.tiles.shape[-1])
    turns_grey = _is_grey(field_digests.thumbnails) and not _is_grey(digests.thumbnails)
    if turns_grey:
        tones = [dial for dial in tones if dial.field in ("value", "contrast", "saturation")]
    ruled_out = _without_their_sign(field, train, differing)

    def fit_tone(thumbnails: np.ndarray) -> dict[Dial, DialSetting]:
        def simulate(settings: DialSettings) -> Measures:
            progress(0, 0, "Fitting brightness and colour")
            return measure_tone(painted(thumbnails, settings), levels)

        if not any(each.key in differing for each in TONE):
            return {}
        return DialSearch(simulate, TONE, field, price_share).best(tones)

    def fit_detail(tiles: np.ndarray) -> dict[Dial, DialSetting]:
        def simulate(settings: DialSettings) -> Measures:
            progress(0, 0, "Fitting blur, noise and compression")
            return measure_detail(painted(tiles, settings), levels)

        if not any(each.key in differing for each in DETAIL):
            return {}
        dials = [dial for dial in detail_dials(levels) if dial.op not in ruled_out]
        search = DialSearch(simulate, DETAIL, field, price_share)
        found = search.best(dials)
        # The properties of detail are ratios, so a blur that wipes out all shapes can pass for an odd kind of noise.
        if shape_strength(painted(tiles, found), levels) < _LEAST_SHAPE * shape_strength(field_digests.tiles, levels):
            found = search.best([dial for dial in dials if dial.op not in _SOFTENING])
        return {dial: each for dial, each in found.items() if each.middle + each.reach > dial.faint}

    tone = fit_tone(digests.thumbnails)
    # A grey camera mixes the channels as the measures of detail do, where the step keeps the brightest of them.
    detail = fit_detail(digests.tiles if turns_grey else painted(digests.tiles, tone))
    if detail and any(each.key in differing for each in TONE):
        degrade = Recipe(
            steps=step_entries(
                {dial: dial.value_at(each.middle) for dial, each in detail.items() if dial.op != "noise"}
            )
        )
        degraded = (degrade(Sample(str(at), image)).image for at, image in enumerate(sets.train.images))
        tone = fit_tone(Digests.of(degraded).thumbnails)
    if LIGHTING.key in differing and not other_content:
        tone = _for_uneven_light(tone, tones[0], field, measure_tone(painted(digests.thumbnails, tone), levels))
    return tone | detail


def _is_grey(images: np.ndarray) -> bool:
    return bool((images == images[..., :1]).all())


def _without_their_sign(field: Measures, train: Measures, differing: Collection[str]) -> list[str]:
    """Name the steps whose own mark the field lacks. They also soften an image, so a fit could take them for a blur."""
    ruled_out = []
    if "streaks" not in differing:
        ruled_out.append("motion_blur")
    if np.quantile(field["compression"], 0.9) <= np.median(train["compression"]):
        ruled_out.append("jpeg")
    return ruled_out


def _for_uneven_light(tone: DialSettings, gain: Dial, field: Measures, fitted: Measures) -> dict[Dial, DialSetting]:
    """No step lights an image unevenly, but a range of brightness shows the model each part of such an image."""
    excess = math.log(np.median(field[LIGHTING.key]) / np.median(fitted[LIGHTING.key]))
    if excess < 2 * LIGHTING.least:
        return dict(tone)
    middle, reach = tone.get(gain, DialSetting(0))
    return {**tone, gain: DialSetting(middle, reach + excess / 2)}


def ranges_of(shift: DialSettings) -> Ranges:
    """Return the positions between which each dial is to be drawn."""
    ranges = {}
    for dial, (middle, reach) in shift.items():
        if dial.field == "saturation" and middle + reach < dial.low + dial.notch:
            ranges[dial] = (dial.low, dial.low)  # A grey camera, whose images have no trace of colour.
            continue
        reach += _MARGIN * (abs(middle) + reach) + dial.notch / 2
        ranges[dial] = (max(middle - reach, dial.low), min(middle + reach, dial.high))
    return ranges


def keeping_objects_visible(ranges: Ranges, sets: ImageSets) -> tuple[Ranges, list[Finding]]:
    """Weaken each step in turn until every class still shows at both ends of the ranges so far."""
    kept: Ranges = {}
    findings = []
    for op in STEP_ORDER:
        own = {dial: ends for dial, ends in ranges.items() if dial.op == op}
        lost = None
        for share in _WEAKENINGS if own else ():
            weaker = {dial: (low * share, high * share) for dial, (low, high) in own.items() if share}
            name = _vanishing(kept | weaker, sets) if weaker else None
            if name is None:
                kept |= weaker
                break
            lost = name
        if lost is not None:
            message = f"{op} is weaker than the field asks for, since the class {lost} would vanish at that strength."
            properties = sorted({key for dial in own for key in dial.mends})
            findings.append(STRENGTH_LIMITED(message, facts={"op": op, "class": lost, "properties": properties}))
    return kept, findings


def _vanishing(ranges: Ranges, sets: ImageSets) -> str | None:
    for end in (0, 1):
        # A dial of detail is at its worst at its upper end.
        values = {dial: dial.value_at(ends[end if dial.low else 1]) for dial, ends in ranges.items()}
        if name := sets.train.patches.vanishing(step_entries(values), sets.levels):
            return name
    return None


def entries_for(ranges: Ranges, zoom: float) -> list[StepEntry]:
    """Return the steps for images that are `zoom` times as large as those of the fit."""
    values = {}
    for dial, ends in ranges.items():
        low, high = sorted(dial.rounded(dial.value_at(end), zoom) for end in ends)
        values[dial] = low if low == high else [low, high]
    return [entry | {"p": CHANCE} for entry in step_entries(values)]


def field_strength(shift: DialSettings, share: float, zoom: float) -> Mapping[Dial, float]:
    """Return each dial's value at a `share` of the field's typical strength."""
    values = {}
    for dial, (middle, reach) in shift.items():
        position = middle if abs(middle) >= reach / 2 else math.copysign(reach, middle)
        values[dial] = dial.rounded(dial.value_at(position * share), zoom)
    return values
