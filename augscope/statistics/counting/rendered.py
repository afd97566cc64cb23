"""Counting what only rendered draws show: their pixels, the contrast of their objects, and their masks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.errors import Failure
from augscope.core.progress import Progress, silent
from augscope.core.sample import Sample
from augscope.core.sides import class_swaps
from augscope.formats import label_counts
from augscope.recipe import Augmenter
from augscope.statistics import recipes
from augscope.statistics.counting.running import (
    BEFORE,
    ChunkCost,
    CountingJob,
    SampleCounter,
    SampleDraws,
    Sampling,
    TallyKey,
    Totals,
    run,
)
from augscope.statistics.counting.tally import Place, Tally
from augscope.statistics.counting.worst import Worst
from augscope.statistics.pixels import PixelMeasures, box_contrasts, label_contrast, measure_pixels

MOST_DRAWS = 128
"""How many draws of a recipe are rendered."""

_MOST_OF_ALL_RECIPES, _FEWEST_DRAWS = 2048, 8
_MOST_PIXELS = 200e6
"""How many pixels are rendered for a recipe, so that large images and volumes get fewer draws."""

_MOST_LABELS = 24
"""The contrast of only so many of a mask's labels is measured. A mask with more numbers its objects."""

_DISTINCT = 0.1
"""An object stands out, and so can fade, if its contrast is more than this share of its image's."""

_BARELY_FADED = 0.9
"""A draw whose objects all keep this share of their contrast is not among the worst."""

_CONTRAST_COLUMNS = ("before", "after", "distinct", "faded")


class ObjectContrast(NamedTuple):
    """How well one object, or one label of a mask, stands out with its pixels unchanged, and in a result."""

    name: str
    before: float
    after: float


def label_name(sample: Sample, label: int) -> str:
    """Return what a mask's label is called in the statistics."""
    name = sample.mask_classes.get(label, str(int(label)))
    return f"{name} (ignored)" if label == sample.ignore_label else name


def main_classes(sample: Sample) -> list[int]:
    """Return the whole-image classes of a sample; of a mixture, those with the highest weight."""
    weights = sample.class_weights
    return [label for label, weight in weights.items() if weight == max(weights.values())]


def foreground_shares(sample: Sample) -> dict[int, float]:
    """Return the share of the pixels of each label but the background and the ignored one."""
    if sample.mask is None:
        return {}
    counts = label_counts(sample.mask)
    return {label: count / sample.mask.size for label, count in counts.items() if label not in (0, sample.ignore_label)}


def count_mask(sample: Sample, shares: dict[int, float], place: Place, tally: Tally, suffix: str = "") -> None:
    """Count the `foreground_shares` of a sample. `suffix` ends the name of the table."""
    names = [None, *(label_name(sample, label) for label in shares)]
    values = [(1, sum(shares.values())), *((0, share) for share in shares.values())]
    tally.table(f"mask_share{suffix}").add_draw(place, names, values)


def count_pixels(sample: Sample, pixels: PixelMeasures, place: Place, tally: Tally, suffix: str = "") -> None:
    """Count an image's pixel metrics, also under its whole-image classes. `suffix` ends the names of the tables."""
    names = [None, *map(sample.class_name, main_classes(sample))]
    for name, value in pixels._asdict().items():
        tally.table(f"{name}{suffix}").add_draw(place, names, (1, value))


@dataclass(frozen=True)
class RenderingJob(CountingJob):
    """Renders the masks of some draws, and `with_pixels` their images too."""

    with_pixels: bool

    what = "Rendering"

    @classmethod
    def bounded(cls, measured: Sequence[Augmenter], sampling: Sampling, with_pixels: bool) -> RenderingJob:
        """Return the job for as many of a sampling's draws as the bounds allow."""
        pixels = math.prod(sampling.dataset.read(sampling.indices[0], image=False, mask=False).image.shape[:-1])
        total = min(MOST_DRAWS, _MOST_OF_ALL_RECIPES // max(len(measured), 1), int(_MOST_PIXELS / max(pixels, 1)))
        return cls(measured, sampling.at_most(max(total, _FEWEST_DRAWS)), with_pixels)

    def read(self, index: int) -> Sample:
        return self.sampling.dataset.read(index, image=self.with_pixels).but(detections=Boxes.of())

    def cost(self) -> ChunkCost:
        return ChunkCost(5e-3, (2e-2 if self.with_pixels else 2e-3) * max(len(self.recipes), 1))

    def counter(self, device: Device) -> SampleCounter:
        return partial(self._count, device)

    def _count(self, device: Device, given: SampleDraws, tallies: dict[TallyKey, Tally]) -> None:
        sample = given.sample
        if sample.mask is None and not self.with_pixels:
            return
        had = foreground_shares(sample)
        pixels = measure_pixels(sample.image) if self.with_pixels else None
        if given.draws.start == 0:
            _count_before(given, had, pixels, tallies[BEFORE])
        for draw in given.draws:
            unchanged: dict[Augmenter, Sample] = {}
            options: dict[str, Any] = {"draw": draw, "dataset": self.sampling.dataset, "device": device}
            for number, recipe in enumerate(self._pictures):
                tally = tallies["rendered", number]
                place = Place(given.position, draw)
                result = recipe(sample, **options)
                if result.mask is not None:
                    has = foreground_shares(result)
                    count_mask(result, has, place, tally)
                    _count_vanished(given, had, has, place, tally)
                if pixels is None:
                    continue
                count_pixels(result, measure_pixels(result.image), place, tally)
                if not (len(result.boxes) or result.mask is not None):
                    continue
                if (geometry := self._geometries[number]) is None:
                    contrasts = _against_the_sample(sample, result)
                else:
                    if geometry not in unchanged:
                        unchanged[geometry] = geometry(sample, **options)
                    contrasts = _against_the_same_draw(unchanged[geometry], result)
                _count_contrasts(given, list(contrasts), _DISTINCT * pixels.contrast, place, tally)

    @cached_property
    def _pictures(self) -> list[Augmenter]:
        return [recipes.without_suppression(recipe) for recipe in self.recipes]

    @cached_property
    def _geometries(self) -> list[Augmenter | None]:
        return [recipes.without_pixel_steps(recipe) for recipe in self.recipes]


class RenderedDraws:
    """The tallies of rendered draws. They are counted when first asked for, so that label metrics decode nothing."""

    def __init__(self, measured: Sequence[Augmenter], sampling: Sampling, *, with_pixels: bool) -> None:
        self._recipes = measured
        self._sampling = sampling
        self._with_pixels = with_pixels
        self._totals: Totals | None = None

    @cached_property
    def job(self) -> RenderingJob:
        """What is to be rendered."""
        return RenderingJob.bounded(self._recipes, self._sampling, self._with_pixels)

    def count(self, progress: Progress = silent) -> Totals:
        """Render the draws, unless that has been done."""
        if self._totals is None:
            self._totals = run(self.job, progress)
        return self._totals

    @property
    def failures(self) -> list[Failure]:
        """The samples that could not be rendered, as far as that has been tried."""
        return self._totals.failures if self._totals else []

    def tallies(self, number: int) -> list[Tally]:
        """Return those of one recipe."""
        return self.count().of(("rendered", number), BEFORE)


def _count_before(given: SampleDraws, shares: dict[int, float], pixels: PixelMeasures | None, tally: Tally) -> None:
    place = Place(given.position)
    if given.sample.mask is not None:
        count_mask(given.sample, shares, place, tally, "_before")
    for label in shares:
        tally.add_examples(label_name(given.sample, label), [given.index])
    if pixels is not None:
        count_pixels(given.sample, pixels, place, tally, "_before")


def _count_vanished(
    given: SampleDraws, had: dict[int, float], has: dict[int, float], place: Place, tally: Tally
) -> None:
    sample = given.sample
    swaps = class_swaps(sample.mask_classes)
    # A label that a mirror has turned into its opposite is still there.
    gone = [label for label in had if label not in has and swaps.get(label) not in has.keys() - had.keys()]
    for label in had:
        tally.table("vanished").add_draw(place, [None, label_name(sample, label)], (1, label in gone))
    if gone:
        share = len(gone) / len(had)
        text = f"{len(gone)} of {len(had)} labels vanish"
        tally.add_worst(None, Worst(sample.name, place.draw, share, "vanished", given.index, text, (share,)))
    for label in gone:
        name = label_name(sample, label)
        tally.add_worst(
            name,
            Worst(sample.name, place.draw, 1, "vanished", given.index, f"{_subject(name)} vanishes", (had[label],)),
        )


def _subject(name: str) -> str:
    """A class that has only a number cannot open a sentence."""
    return f"class {name}" if name.isdecimal() else name


def _against_the_same_draw(unchanged: Sample, result: Sample) -> Iterator[ObjectContrast]:
    """Compare a result with the same draw without its pixel steps, by its objects or else by its mask."""
    rows = np.flatnonzero(result.boxes.is_object)
    if len(rows):
        before, after = box_contrasts(unchanged), box_contrasts(result)
        for row in rows.tolist():
            yield ObjectContrast(result.class_name(result.boxes.labels[row]), before[row], after[row])
        return
    for label in list(foreground_shares(result))[:_MOST_LABELS]:
        yield ObjectContrast(label_name(result, label), label_contrast(unchanged, label), label_contrast(result, label))


def _against_the_sample(sample: Sample, result: Sample) -> Iterator[ObjectContrast]:
    """Compare a result of the user's code with the sample. An object that it has cut would differ by that alone."""
    boxes = result.boxes
    if boxes.is_object.any():
        before, after = box_contrasts(sample), box_contrasts(result)
        is_known = (boxes.rows >= 0) & (boxes.rows < len(before))
        for row in np.flatnonzero(boxes.is_object & is_known & (boxes.visible > 0.9)).tolist():
            yield ObjectContrast(result.class_name(boxes.labels[row]), before[boxes.rows[row]], after[row])
        return
    shared = sorted(foreground_shares(sample).keys() & foreground_shares(result).keys())
    for label in shared[:_MOST_LABELS]:
        yield ObjectContrast(label_name(sample, label), label_contrast(sample, label), label_contrast(result, label))


def _count_contrasts(
    given: SampleDraws, contrasts: list[ObjectContrast], floor: float, place: Place, tally: Tally
) -> None:
    contrasts = [each for each in contrasts if not math.isnan(each.before + each.after)]
    if not contrasts:
        return
    before = np.array([each.before for each in contrasts])
    after = np.array([each.after for each in contrasts])
    distinct = before > floor
    faded = distinct & (after < before / 2)
    values = np.column_stack([before, after, distinct, faded])
    table = tally.table("object_contrast", _CONTRAST_COLUMNS)
    table.add_draw(place, [None, *(each.name for each in contrasts)], np.vstack([values.sum(0), values]))

    kept = np.divide(after, before, out=np.ones(len(before)), where=distinct)
    noted: set[str | None] = set()
    for row in np.argsort(kept, kind="stable").tolist():
        share, name = round(float(kept[row]), 6), contrasts[row].name
        if share >= _BARELY_FADED:
            break
        text = f"{_subject(name)} keeps {share:.0%} of its contrast"
        for key in {None, name} - noted:
            tally.add_worst(
                key, Worst(given.sample.name, place.draw, share, "contrast_kept", given.index, text, (1 - share,))
            )
            noted.add(key)
