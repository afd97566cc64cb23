"""Judging what a pipeline does to values: a chart of levels is run, and then run again a little brighter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit.complaints import OFTEN, Complaint
from augscope.audit.probes import enlarged
from augscope.audit.reading import Plane, planes_of, stride_of
from augscope.sample import Sample

_WRAPS = (
    "Arithmetic on whole numbers overflows, as in image + 40 or (image * 1.2).astype(np.uint8). Compute in floats, and "
    "clip before converting back."
)
_SCALED_TWICE = (
    "The image is scaled twice, as when it is divided by 255 before a Normalize or ToTensor that does so too, or "
    "values from 0 to 1 are cast to whole numbers."
)
_JUMP = 0.6
"""The share of the result's range from which a change is a jump."""


@dataclass(frozen=True, eq=False)
class Chart:
    """Squares of levels from 0 to 255, grey and coloured, on a sample with its own labels."""

    sample: Sample
    value_range: tuple[float, float]
    levels: NDArray[np.int64]
    step: int

    @classmethod
    def of(cls, sample: Sample, value_range: tuple[float, float], seed: Sequence[int]) -> Chart:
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

    def raised(self, steps: int) -> Sample:
        """Return the chart, some steps brighter."""
        return self.painted(self.levels + steps * self.step)


def judge_pixels(chart: Chart, run: Callable[[Sample], NDArray[Any]], repeats: bool) -> Complaint | None:
    """Complain of a result that is all but constant, or wraps around. `run` gives one draw's image of a sample."""
    first = run(chart.raised(1))
    stride = stride_of(first) * 2
    before = planes_of(first, stride)
    if not np.isfinite(before).all():
        cause = "Something divides by zero, or takes a root or a power of a negative value."
        return Complaint("pixels_damaged", "It has values that are not numbers.", cause, least=0.1)
    flat = before.reshape(len(before), -1)
    span = float(np.ptp(flat, axis=1).max())
    least = 4 if first.dtype.kind in "iu" and chart.sample.image.dtype.kind in "iu" else 0.03
    if span < min(least, np.ptp(chart.value_range) / 50) or np.mean(flat == np.median(flat, 1, keepdims=True)) > 0.985:
        detail = f"It is all but constant, with values from {flat.min():.4g} to {flat.max():.4g}."
        return Complaint("pixels_damaged", detail, _SCALED_TWICE, least=0.2)

    def result(sample: Sample) -> Plane:
        image = run(sample)
        return planes_of(image, stride) if image.shape == first.shape else before

    if not repeats:
        return None
    after = result(chart.raised(2))
    jumps = np.abs(after - before) > _JUMP * span
    if np.count_nonzero(jumps) < max(0.001 * jumps.size, 4):
        return None
    # Solarising jumps too, but turns the slope round. A wrap goes on as it began, against the jump.
    jump, into, onward = (
        (b - a)[jumps]
        for a, b in ((before, after), (result(chart.raised(0)), before), (after, result(chart.raised(3))))
    )
    wrapped = (into * jump < 0) & (onward * jump < 0) & (np.maximum(np.abs(into), np.abs(onward)) < 0.25 * span)
    detail = "Its values wrap around, so that the brightest parts turn dark or the darkest bright."
    return Complaint("pixels_damaged", detail, _WRAPS, float(jumps.mean())) if wrapped.mean() > 0.6 else None


def judge_black(chart: Chart, run: Callable[[Sample], NDArray[Any]]) -> Complaint | None:
    """Complain where 0 and 1 come out at opposite ends. Multiplying uint8 by 255 does that, and inverts the rest."""
    black, next_to_it = (run(chart.painted(np.where(chart.levels < 80, level, chart.levels))) for level in (0, 1))
    if black.shape != next_to_it.shape:
        return None
    black, next_to_it = (planes_of(image, stride_of(image) * 2) for image in (black, next_to_it))
    if np.mean(np.abs(black - next_to_it) > 0.8 * np.ptp(black)) < 0.05:
        return None
    cause = "An image that already runs to 255 is multiplied by 255 again, and overflows."
    return Complaint("pixels_damaged", "Its values wrap around.", cause, least=OFTEN / 3)
