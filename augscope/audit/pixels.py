"""Judging what a pipeline does to values: a chart of levels is run, and then run again a little brighter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit.complaints import OFTEN, Complaint
from augscope.audit.kinds import PIXELS_DAMAGED
from augscope.audit.probes import enlarged
from augscope.audit.reading import FloatPlane, planes_of, stride_of
from augscope.core.sample import Sample

_WRAPS = (
    "Arithmetic on whole numbers overflows, as in image + 40 or (image * 1.2).astype(np.uint8). Compute in floats, and "
    "clip before converting back."
)
_SCALED_TWICE = (
    "The image is scaled twice, as when it is divided by 255 before a Normalize or ToTensor that does so too, or "
    "values from 0 to 1 are cast to whole numbers."
)
_CAST = "An image of more than 8 bits is cast to uint8, or overflows its type. Scale it to 0..255 first."
_JUMP = 0.6
"""The share of the result's range from which a change is a jump."""


@dataclass(frozen=True, eq=False)
class LevelChart:
    """Squares of levels from 0 to 255, grey and coloured, on a sample with its own labels."""

    sample: Sample
    value_range: tuple[float, float]
    levels: NDArray[np.int64]
    step: int

    @classmethod
    def of(cls, sample: Sample, value_range: tuple[float, float], seed: Sequence[int]) -> LevelChart:
        """Shuffle levels one step apart. Some charts have finer steps, at the two ends of the range only."""
        rng = np.random.default_rng(seed)
        step = int(rng.choice([3, 8, 8]))
        ladder = np.arange(0, 256 - 3 * step, step)
        ladder = np.r_[ladder[:14], ladder[-15:]]
        levels = np.repeat(np.resize(ladder, 64)[:, None], sample.image.shape[-1], 1)
        levels[44:] = rng.choice(ladder, levels[44:].shape)
        return cls(sample, value_range, rng.permutation(levels), step)

    def painted(self, levels: NDArray[Any]) -> Sample:
        """Return the sample with an image of these levels."""
        (low, high), like = self.value_range, self.sample.image
        cells = (low + levels * ((high - low) / 255)).astype(like.dtype)
        return self.sample.but(image=enlarged(cells.reshape(*(8, 8) if like.ndim == 3 else (4, 4, 4), -1), like.shape))

    def raised(self, steps: int | None) -> Sample:
        """Return the chart, some steps brighter; for None, one with finer squares."""
        return self._finer() if steps is None else self.painted(self.levels + steps * self.step)

    def _finer(self) -> Sample:
        """Return the chart with half of each level taken from specks of two pixels."""
        (low, high), like = self.value_range, self.sample.image
        specks = np.random.default_rng(0).random([*(-(-side // 2) for side in like.shape[:-1]), 1], np.float32)
        image = self.raised(1).image / 2 + enlarged(low + specks * (high - low), like.shape) / 2
        return self.sample.but(image=image.astype(like.dtype))


def _span(planes: FloatPlane) -> float:
    return float(np.ptp(planes.reshape(len(planes), -1), axis=1).max())


def _is_constant(chart: LevelChart, image: NDArray[Any]) -> bool:
    """Whether a result has next to no contrast, leaving aside padding, whose value may be far from all others."""
    planes = planes_of(image, stride_of(image) * 3)
    pixels = planes.reshape(len(planes), -1)
    values, counts = np.unique(pixels[0], return_counts=True)
    if counts.max() > 0.985 * counts.sum():
        return bool(np.mean(pixels == np.median(pixels, 1, keepdims=True)) > 0.985)
    least = 4 if image.dtype.kind in "iu" and chart.sample.image.dtype.kind in "iu" else 0.03
    least = min(least, np.ptp(chart.value_range) / 50)
    rest = pixels[:, pixels[0] != values[counts.argmax()]]
    return _span(pixels) < least or (len(values) > 8 and float(np.ptp(np.percentile(rest[0], (3, 97)))) < least / 3)


def judge_finite(image: NDArray[Any]) -> Complaint | None:
    """Complain of values that are NaN or infinite."""
    if np.isfinite(image).all():
        return None
    cause = "Something divides by zero, or takes a root or a power of a negative value."
    return Complaint(PIXELS_DAMAGED, "It has values that are not numbers.", cause, least=0.1)


def judge_pixels(chart: LevelChart, run: Callable[[int | None], NDArray[Any]], repeats: bool) -> Complaint | None:
    """Complain of a result that is all but constant, or wraps around. `run` gives one draw of `LevelChart.raised`."""
    first = run(1)
    stride = stride_of(first) * 2
    before = planes_of(first, stride)
    if complaint := judge_finite(before):
        return complaint
    span = _span(before)
    # A small crop may lie within one square of the chart, but never within one of the finer chart.
    if _is_constant(chart, first) and _is_constant(chart, run(None)):
        detail = f"It is all but constant, with values from {before.min():.4g} to {before.max():.4g}."
        return Complaint(PIXELS_DAMAGED, detail, _SCALED_TWICE, least=0.2)

    def result(steps: int) -> FloatPlane:
        image = run(steps)
        return planes_of(image, stride) if image.shape == first.shape else before

    if not repeats:
        return None
    after = result(2)
    change, lower = np.abs(after - before), np.minimum(before, after)
    # A wrap reaches the darkest values. Brightening only the dark parts, as for snow, jumps to the middle ones.
    falls_short = (change > 0.2 * span) & (lower > lower[change > 0].min(initial=np.inf) + 0.25 * span)
    jumps = (change > _JUMP * span) & ~falls_short.any(0)
    if np.count_nonzero(jumps) < max(0.001 * jumps.size, 4):
        return None
    # Solarising jumps too, but turns the slope round. A wrap goes on as it began, against the jump.
    jump, into, onward = ((b - a)[jumps] for a, b in ((before, after), (result(0), before), (after, result(3))))
    wrapped = (into * jump < 0) & (onward * jump < 0) & (np.maximum(np.abs(into), np.abs(onward)) < 0.25 * span)
    detail = "Its values wrap around, so that the brightest parts turn dark or the darkest bright."
    cause = _WRAPS if chart.sample.image.dtype == np.uint8 else _CAST
    return Complaint(PIXELS_DAMAGED, detail, cause, float(jumps.mean())) if wrapped.mean() > 0.6 else None


def judge_black(chart: LevelChart, run: Callable[[Sample], NDArray[Any]]) -> Complaint | None:
    """Complain where 0 and 1 come out at opposite ends. Multiplying uint8 by 255 does that, and inverts the rest."""
    black, next_to_it = (run(chart.painted(np.where(chart.levels < 80, level, chart.levels))) for level in (0, 1))
    if black.shape != next_to_it.shape:
        return None
    black, next_to_it = (planes_of(image, stride_of(image) * 2) for image in (black, next_to_it))
    change, span = np.abs(black - next_to_it), np.ptp(black)
    # Changes of every size come from two runs that drew differently.
    if np.mean(change > 0.8 * span) < max(0.05, np.mean(change > 0.1 * span) / 2):
        return None
    cause = "An image that already runs to 255 is multiplied by 255 again, and overflows."
    return Complaint(PIXELS_DAMAGED, "Its values wrap around.", cause, least=OFTEN / 3)


def judge_depth(chart: LevelChart, run: Callable[[Sample], NDArray[Any]]) -> Complaint | None:
    """Complain where adding 128 changes the result and adding 256 does not, since only 8 bits are kept."""
    low, high = chart.value_range
    if high - low < 512:
        return None
    sample = chart.painted(chart.levels / 2)
    first, half, whole = (run(sample.but(image=sample.image + added)) for added in (0, 128, 256))
    if not first.shape == half.shape == whole.shape or np.mean(first == whole) < 0.99:
        return None
    if np.mean(np.abs(half.astype(np.float32) - first) > 0.25 * np.ptp(first.astype(np.float32))) < 0.2:
        return None
    return Complaint(PIXELS_DAMAGED, "Its values wrap around.", _CAST, least=OFTEN / 3)
