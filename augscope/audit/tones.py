"""Judging how code scales values and orders channels, from what it makes of black, white, two greys and red."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit.complaints import OFTEN, Complaint, DrawObservation
from augscope.audit.kinds import CHANNELS_SWAPPED, PIXELS_DAMAGED
from augscope.audit.probes import enlarged
from augscope.audit.reading import FloatPlane
from augscope.core.sample import Sample
from augscope.interop.pipelines.normalising import CENTRED, FOR_RGB, UNIT, Normalisation

PAINTINGS = ("greys", "exchanged", "no red")
"""Squares of black, two greys and white; the same with black and dark grey exchanged; and with the white ones cyan.

Exchanging keeps the image's mean, which a change of contrast depends on.
"""

_SQUARES = 12
_GREY_WITHIN = 0.012

_LATE_COLOURS = (
    "A change of colour, such as ColorJitter, comes after the image is normalised, and cuts its values to the range "
    "from 0 to 1. Normalise last."
)
_TWICE = (
    "The image is scaled or normalised twice, as when it is divided by 255 before a Normalize or a processor that does "
    "so too. Remove one of them."
)
_UNSCALED = "A mean and a deviation for values from 0 to 1 are applied to values from 0 to 255. Divide by 255 first."
_RESHAPED = "The channels are put first by reshape or view. Use permute or transpose."
_BGR = "OpenCV reads BGR. Convert the image with cv2.cvtColor(image, cv2.COLOR_BGR2RGB), once."


def painted(sample: Sample, value_range: tuple[float, float], painting: str) -> Sample:
    """Return a sample with one of the `PAINTINGS` for its image."""
    like = sample.image
    places = np.indices((_SQUARES,) * (like.ndim - 1))
    squares = (places[-1] + 2 * places[-2]) % 4
    levels = [0.25, 0.6, 0, 1] if painting == "exchanged" else [0, 0.6, 0.25, 1]
    shares = np.array(levels)[squares, None].repeat(like.shape[-1], -1)
    if painting == "no red":
        shares[squares == 3, 0] = 0
    low, high = value_range
    return sample.but(image=enlarged((low + shares * (high - low)).astype(like.dtype), like.shape))


@dataclass(frozen=True, eq=False)
class ToneResponse:
    """What one draw made of black and of white, in each channel.

    `red_channel` is the one that red went to, if it went to one. With `loses_shadows`, dark grey came back as black.
    It `is_interleaved` if red went to every third pixel of all channels.
    """

    black: NDArray[np.float64]
    white: NDArray[np.float64]
    red_channel: int | None
    loses_shadows: bool
    is_interleaved: bool

    @classmethod
    def of(cls, greys: FloatPlane, exchanged: FloatPlane, no_red: FloatPlane) -> ToneResponse | None:
        """Read the results of the three paintings. None where too little of them is in view."""
        greys, exchanged, no_red = (each.reshape(len(each), -1) for each in (greys, exchanged, no_red))
        if not all(np.isfinite(each).all() for each in (greys, exchanged, no_red)):
            return None
        darks, reddened = np.abs(exchanged - greys).max(0), np.abs(no_red - greys)
        is_white = reddened.max(0) > 0.7 * np.percentile(reddened.max(0), 98)
        if np.count_nonzero(is_white) < 20:
            return None
        white = np.median(greys[:, is_white], 1).astype(np.float64)
        span = np.ptp(greys, axis=1).max()
        loses_shadows = bool(np.percentile(darks, 90) < 0.02 * span)
        if loses_shadows:
            black: NDArray[Any] = np.percentile(greys, 10, axis=1)
            has_middle = np.mean((greys[0] > black[0] + 0.1 * span) & (greys[0] < white[0] - 0.1 * span)) > 0.08
            loses_shadows = bool(has_middle)
        else:
            both = np.stack([greys, exchanged])[..., darks > 0.7 * np.percentile(darks, 98)]
            is_inverted = np.median(both) > white.mean()
            black = np.median(both.max(0) if is_inverted else both.min(0), 1).astype(np.float64)
        responses = np.median(reddened[:, is_white], 1)
        is_clear = len(responses) >= 3 and np.sort(responses)[-2] < 0.6 * responses.max()
        return cls(black, white, int(responses.argmax()) if is_clear else None, loses_shadows, _is_striped(reddened))

    @property
    def span(self) -> float:
        """How far white lies from black."""
        return float(np.abs(self.white - self.black).mean())

    def restored(self, *normalisations: Normalisation, scale: float = 1) -> tuple[float, float] | None:
        """Undo normalisations, the last first. Return black and white if both are then grey, and within their range."""
        if not all(each.suits(len(self.black)) for each in normalisations):
            return None
        values: NDArray[Any] = np.stack([self.black, self.white])
        for each in reversed(normalisations):
            values = each.undone(values)
        values = values / scale
        if np.ptp(values, axis=1).max() > _GREY_WITHIN / scale or values.min() < -0.04 or values.max() > 1.04:
            return None
        return float(values[0].mean()), float(values[1].mean())


def _is_striped(changes: FloatPlane) -> bool:
    """Whether changed pixels, in the order of the rows, each have two unchanged ones between them."""
    changed = changes.ravel() > 0.5 * changes.max()
    is_third = changed[:-3] & ~changed[1:-2] & ~changed[2:-1] & changed[3:]
    return len(changes) == 3 and bool(np.count_nonzero(is_third) > 0.5 * np.count_nonzero(changed))


def judge_tones(tones: ToneResponse | None, sample: Sample, deviation: float, observation: DrawObservation) -> None:
    """Complain of BGR, and of values that no model expects. `deviation` is that of the real images, as a share."""
    if tones is None:
        return
    if tones.is_interleaved:
        observation.add(Complaint(PIXELS_DAMAGED, "Its channels are mixed up with its columns.", _RESHAPED, least=0.4))
    if tones.red_channel == 2 and sample.image.shape[-1] == len(tones.black) == 3:
        meant = next((each for each in FOR_RGB if _is_normalised_by(tones, each)), None)
        detail = f"{meant.name} mean and deviation, which are for RGB, are then applied." if meant else ""
        swapped = Complaint(CHANNELS_SWAPPED, detail, _BGR, least=0.7, is_notice=meant is None)
        observation.add(swapped)
        observation.add(replace(swapped, least=OFTEN, excused_by=("rgb",)))  # Other draws may be grey, or of any hue.
    elif tones.red_channel == 0:
        observation.traits.add("rgb")
    if sample.image.dtype != np.uint8:
        return
    if tones.black.max() < -0.5:
        observation.traits.add("normalises")
    if tones.loses_shadows and tones.black.min() > -0.01 and tones.white.max() < 1.01:
        detail = "The darkest quarter of its values is cut off."
        observation.add(Complaint(PIXELS_DAMAGED, detail, _LATE_COLOURS, least=0.6))
        observation.add(Complaint(PIXELS_DAMAGED, detail, _LATE_COLOURS, least=0.1, needs="normalises"))
    is_cut = (np.abs(tones.black) < 1e-3) & (np.abs(tones.white - 1) < 1e-3)
    if len(is_cut) == 3 and is_cut.any() and tones.black.min() < -0.5:  # A change of hue spares the brightest channel.
        observation.add(Complaint(PIXELS_DAMAGED, "Some of its channels are cut off.", _LATE_COLOURS, least=0.1))
    reach = f"Its values run from {tones.black.min():.3g} to {tones.white.max():.3g}."
    is_too_wide = 12 < tones.span < 60 and tones.span * deviation > 2.5
    is_too_narrow = tones.span < 0.15 and tones.white.max() < -0.5
    if is_too_wide or is_too_narrow or _is_normalised_twice(tones):
        observation.add(Complaint(PIXELS_DAMAGED, reach, _TWICE, least=0.4))
    elif tones.span > 300 and any(tones.restored(each, scale=255) for each in (CENTRED, *FOR_RGB)):
        observation.add(Complaint(PIXELS_DAMAGED, reach, _UNSCALED, least=0.4))


def _is_normalised_by(tones: ToneResponse, normalisation: Normalisation) -> bool:
    """Whether the channels are set apart as by its mean, in the range of 0 to 1 or of 0 to 255, divided or not."""
    offsets = np.array(normalisation.mean)
    undivided = [Normalisation("", normalisation.mean, (1 / scale,) * 3) for scale in (1, 255)]
    is_coloured = np.ptp(tones.black) > 0.3 * np.ptp(offsets) * tones.span
    return is_coloured and any(tones.restored(each) for each in (normalisation, *undivided))


def _is_normalised_twice(tones: ToneResponse) -> bool:
    if any(tones.restored(each) for each in (UNIT, CENTRED, *FOR_RGB)):
        return False
    if len(tones.black) == 1 or np.ptp(tones.black) < 0.01:
        ends = tones.restored(CENTRED, CENTRED)
        return ends is not None and ends[0] < 0.01 and ends[1] > 0.99
    both = (tones.restored(*pair) for pair in itertools.product((CENTRED, *FOR_RGB[:2]), repeat=2))
    return any(ends and ends[0] < 0.25 and ends[1] > 0.6 for ends in both)


def scales_differ(first: Sequence[ToneResponse], second: Sequence[ToneResponse]) -> bool:
    """Tell whether two splits take black or white to different values, beyond what their own draws differ by."""
    if not first or not second or len(first[0].black) != len(second[0].black):
        return False
    span = max(np.median([each.span for each in split]) for split in (first, second))
    for end in ("black", "white"):
        one, other = (np.array([getattr(each, end) for each in split]) for split in (first, second))
        gap = np.maximum(one.min(0) - other.max(0), other.min(0) - one.max(0))
        spread = sum(np.subtract(*np.percentile(each, (85, 15), axis=0)) for each in (one, other))
        if (gap > 0.04 * span + 0.5 * spread).any():
            return True
    return False
