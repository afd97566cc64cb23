"""What the probes show of each of a loader's draws."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit import tones
from augscope.audit.classes import judge_classes, judge_spots
from augscope.audit.complaints import DrawObservation
from augscope.audit.label_probes import RAMPS, WHOLE, RegionKey
from augscope.audit.label_reading import GridResult, LabelReading, ShownProbe
from augscope.audit.loaders.painting import LoaderDraw, Painter, PlannedBatch, ProbedSample, Repainter
from augscope.audit.loaders.real_run import counted_faults
from augscope.audit.loaders.sources import DrawSources, codes_for
from augscope.audit.loaders.targets import judge_target
from augscope.audit.objects import judge_blended_objects, judge_objects
from augscope.audit.pixels import LevelChart, judge_pixels
from augscope.audit.reading import FloatPlane, difference, planes_of, stride_of, thinned

_CHARTED = 16
"""Draws of each split whose values are examined."""


def probes(changed: RegionKey | None = None, among: Sequence[Any] | None = None) -> Painter:
    """Return what paints each probe with a region exchanged, or only those that are flagged `among` them."""

    def painter(number: int, sample: ProbedSample) -> tuple[Any, Any]:
        has_it = changed in (WHOLE, *RAMPS[: sample.probe.sample.image.ndim - 1]) or changed in sample.probe.regions
        mark = changed if has_it and (among is None or among[number]) else None
        return mark, partial(sample.probe.painted, mark)

    return painter


class ProbeRun:
    """The draws of some planned batches. Only those that repeat, and that show a probe, have `sources`."""

    def __init__(self, repainter: Repainter, batches: Sequence[PlannedBatch]) -> None:
        self.repainter = repainter
        self.batches = batches
        self.results: dict[LoaderDraw, GridResult] = {}
        self.observations: dict[LoaderDraw, DrawObservation] = {}
        self.sources: dict[LoaderDraw, DrawSources] = {}
        self.charted: dict[LoaderDraw, DrawObservation] = {}
        self.tones: dict[str, list[tones.ToneResponse]] = defaultdict(list)

    def repeats(self) -> bool:
        """Run the probes as they are, and tell whether the first draws are the same again."""
        for draw, item in self.repainter.run(probes(), self.batches):
            self.results[draw] = GridResult.of(item)
            self.observations[draw] = counted_faults(item)
        again = [self.results[draw].change(item) for draw, item in self._run(probes(), self._first(8))]
        return all(change is not None and change.max() <= 1e-4 for change in again)

    def _run(self, painter: Painter, batches: Sequence[PlannedBatch]) -> Iterator[tuple[LoaderDraw, Any]]:
        return ((draw, item) for draw, item in self.repainter.run(painter, batches) if draw in self.results)

    def _first(self, draws: int) -> list[PlannedBatch]:
        """Return the batches that make each split's first so many draws."""
        made: dict[str, int] = defaultdict(int)
        first = []
        for batch in self.batches:
            if made[batch.split] < draws:
                first.append(batch)
                made[batch.split] += len(batch.indices)
        return first

    def find_sources(self) -> None:
        """Find which samples each draw shows."""
        codes = codes_for(len(self.repainter.samples))
        changes: dict[LoaderDraw, list[FloatPlane]] = defaultdict(list)
        strengths: dict[LoaderDraw, FloatPlane] = {}
        for column in codes.T:
            for draw, item in self._run(probes(WHOLE, column), self.batches):
                result = self.results[draw]
                if (planes := result.planes_like(item)) is not None:
                    changes[draw].append((planes - result.planes).sum(0))
                    strengths[draw] = np.maximum(difference(planes, result.planes), strengths.get(draw, 0))
        for draw, own in changes.items():
            if len(own) == codes.shape[1] and (sources := DrawSources.of(own, strengths[draw], codes)).weights:
                self.sources[draw] = sources

    def judge_labels(self) -> None:
        """Find where each region went, and compare the labels with that."""
        samples = self.repainter.samples
        marks = list(dict.fromkeys(mark for each in samples for mark in each.probe.marks))
        changes: dict[LoaderDraw, dict[RegionKey, FloatPlane]] = defaultdict(dict)
        for mark in marks:
            for draw, item in self._run(probes(mark), self.batches):
                if draw in self.sources and (change := self.results[draw].change(item, mark)) is not None:
                    changes[draw][mark] = change
        readings = {}
        for draw, sources in self.sources.items():
            result = self.results[draw]
            if result.labels.class_weights is not None:
                originals = [each.probe.sample for each in samples]
                judge_target(result.labels.class_weights, sources, originals, self.observations[draw])
            if marks and len(changes[draw]) == len(marks):
                shown = [ShownProbe(samples[at].probe, sources.alone[at], each) for at, each in sources.weights.items()]
                readings[draw] = LabelReading(result, shown, changes[draw], sources.strength)
        transposed = _are_transposed(list(readings.values()))
        for draw, reading in readings.items():
            observation = self.observations[draw]
            if self.sources[draw].blended > 0.4:
                judge_blended_objects(reading, observation)
            elif not reading.is_muddled:
                for judge in (judge_objects, judge_classes, judge_spots):
                    judge(reading, observation, transposed)

    def judge_values(self, deviation: float) -> None:
        """Run the charts on the first draws of each split."""
        batches, samples = self._first(_CHARTED), self.repainter.samples
        charts = [LevelChart.of(each.probe.sample, each.probe.value_range, (1,)) for each in samples]

        @cache
        def images(painting: str | int | None) -> dict[LoaderDraw, NDArray[Any]]:
            def painter(number: int, sample: ProbedSample) -> tuple[Any, Any]:
                if isinstance(painting, str):
                    return painting, partial(tones.painted, sample.probe.sample, sample.probe.value_range, painting)
                return ("chart", painting), partial(charts[number].raised, painting)

            return {draw: _small(item.image) for draw, item in self._run(painter, batches)}

        for draw in [draw for draw in self.sources if draw.batch in batches]:
            number = next(iter(self.sources[draw].weights))
            observation = DrawObservation()
            try:
                observation.add(judge_pixels(charts[number], lambda steps, draw=draw: images(steps)[draw], True))  # type: ignore[misc]
                results = [images(painting)[draw] for painting in tones.PAINTINGS]
            except KeyError:  # The code has failed on a chart.
                continue
            self.charted[draw] = observation
            if len({each.shape for each in results}) == 1:
                read = tones.ToneResponse.of(*(planes_of(each, 1) for each in results))
                tones.judge_tones(read, samples[number].probe.sample, deviation, observation)
                if read:
                    self.tones[draw.batch.split].append(read)


def _small(image: NDArray[Any]) -> NDArray[Any]:
    return thinned(image, stride_of(image), image.ndim - 1).copy()


def _are_transposed(readings: Sequence[LabelReading]) -> bool:
    """Whether most draws have x for their first axis, as MONAI's have. That makes no mirror of them."""
    flat = (each for each in readings if each.within.ndim == 2)
    every = [axes for each in flat if (axes := each.axes_of(each.shown[0])) is not None]
    return bool(every) and bool(np.mean([abs(axes[1, 0]) > abs(axes[0, 0]) for axes in every]) > 0.8)
