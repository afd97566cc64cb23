"""The fewest dials, and their positions, that give the training images the field's properties.

Every setting is tried on the training images with the real steps, so the fit knows how the properties interact: noise
passes for detail, JPEG removes noise, and a darker image has less of both.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.advice.dials import Dial, step_entries
from augscope.advice.images import Image
from augscope.advice.properties import Measures, Property
from augscope.core.sample import Sample
from augscope.recipe import Recipe

_PRICE = 12.0
"""How much a dial must lower the misfit, which is in squared standard errors. Chance alone rarely gives that."""

_SLACK = 3.0
_GROUPS = 8
_MOST_ROUNDS = 6


class DialSetting(NamedTuple):
    """A dial's positions in the field: evenly spread up to `reach` on either side of `middle`."""

    middle: float
    reach: float = 0.0


DialSettings = Mapping[Dial, DialSetting]


def painted(frames: Image, settings: DialSettings) -> Image:
    """Apply settings to a stack of frames for each image. Where they have a reach, groups of images take turns."""
    if not settings:
        return frames
    varies = any(setting.reach or dial.op == "motion_blur" for dial, setting in settings.items())
    groups = min(_GROUPS, len(frames)) if varies else 1
    result = np.empty_like(frames)
    for group in range(groups):
        values = {}
        for number, (dial, (middle, reach)) in enumerate(settings.items()):
            turn = (group * (2 * number + 1) + number) % groups
            values[dial] = dial.value_at(middle + reach * ((2 * turn + 1) / groups - 1))
        own = frames[group::groups]
        clip = Sample(str(group), own.reshape(-1, *own.shape[-3:]), kind="clip")
        result[group::groups] = Recipe(steps=step_entries(values))(clip).image.reshape(own.shape)
    return result


@dataclass
class DialSearch:
    """One search.

    Attributes
    ----------
    simulate : callable
        Measures the training images under some settings.
    field : Measures
    price_share : float
        The share of the misfit that a dial must remove, or it would only be chasing what no step can make.
    """

    simulate: Callable[[DialSettings], Measures]
    properties: Sequence[Property]
    field: Measures
    price_share: float

    def __post_init__(self) -> None:
        self._known: dict[tuple[tuple[Dial, DialSetting], ...], NDArray[np.float64]] = {}
        train = self.simulate({})
        self._target = self._summary(self.field)
        counts = len(train[self.properties[0].key]), len(self.field[self.properties[0].key])
        # The field's own spread may be the very thing to fit, so it cannot stand for chance.
        deviation = (self._summary(train)[1:].sum(0)) / 2.56
        least = np.array([each.least for each in self.properties])
        self._error = np.hypot(deviation * np.sqrt(sum(1 / count for count in counts)), least / 2)

    def _summary(self, measures: Measures) -> NDArray[np.float64]:
        """Return three rows: each property's middle, and how far its lowest and its highest tenth lie from that."""
        values = np.stack([each.scaled(measures[each.key]) for each in self.properties], 1)
        low, high = np.quantile(values, [0.1, 0.9], axis=0)
        middle = values.clip(low, high).mean(0)
        return np.stack([middle, middle - low, high - middle])

    def residuals(self, settings: DialSettings) -> NDArray[np.float64]:
        """Return the misses in standard errors. A field that varies less than the training images is no miss."""
        key = tuple(settings.items())
        if key not in self._known:
            misses = (self._summary(self.simulate(settings)) - self._target) / self._error
            misses[1:] = np.minimum(misses[1:] + 1.5, 0) / 2
            self._known[key] = misses.ravel()
        return self._known[key]

    def misfit(self, settings: DialSettings) -> float:
        """Return the sum of the squared misses."""
        return float(np.sum(self.residuals(settings) ** 2))

    def best(self, dials: Sequence[Dial]) -> dict[Dial, DialSetting]:
        """Add dials while one pays its price, and take away whatever the later ones have made needless."""
        chosen: dict[Dial, DialSetting] = {}
        for _ in range(_MOST_ROUNDS):
            if self.misfit(chosen) < _PRICE:
                break
            tries = sorted((self._scanned(chosen, dial) for dial in dials), key=self.misfit)
            candidates = [self._refined(each) for each in tries[: max(len(dials) // 2, 2)]]
            # Widening a dial that is there already is the simpler explanation.
            candidate = min(candidates, key=lambda each: self.misfit(each) + _PRICE * len(each))
            # Where several dials each explain it all within chance, the earliest is the likeliest cause.
            if enough := [each for each in candidates if len(each) == 1 and self.misfit(each) < _PRICE]:
                candidate = min(enough, key=lambda each: min(map(dials.index, each)))
            if not self._pays(chosen, candidate):
                break
            chosen = self._pruned(candidate)
        return self._tightened(chosen)

    def _pays(self, before: DialSettings, after: DialSettings) -> bool:
        return self.misfit(before) - self.misfit(after) > max(_PRICE, self.price_share * self.misfit(before))

    def _scanned(self, chosen: DialSettings, dial: Dial) -> dict[Dial, DialSetting]:
        """Try a new dial at a few positions and reaches, or a chosen one at a few reaches."""
        span = dial.high - dial.low
        if dial in chosen:
            options = [DialSetting(chosen[dial].middle, span * share) for share in (0.04, 0.15)]
        else:
            options = [DialSetting(end * share) for end in (dial.low, dial.high) if end for share in (0.08, 0.25, 0.6)]
            if self.misfit(chosen) < 4 * self._spread_misfit(chosen):
                options += [DialSetting(0, span * share) for share in (0.07, 0.2)]
        return min(({**chosen, dial: option} for option in options), key=self.misfit)

    def _spread_misfit(self, settings: DialSettings) -> float:
        return float(np.sum(self.residuals(settings)[len(self.properties) :] ** 2))

    def _refined(self, settings: DialSettings) -> dict[Dial, DialSetting]:
        """Move all dials together, by a few steps of Gauss and Newton's method."""
        settings = dict(settings)
        for _ in range(5 if settings else 0):
            free = [(dial, "middle") for dial in settings]
            free += [(dial, "reach") for dial, setting in settings.items() if setting.reach]
            residuals = self.residuals(settings)
            slopes = [self.residuals(_turned(settings, {part: 1})) - residuals for part in free]
            system = np.vstack([np.transpose(slopes), 0.05 * np.eye(len(free))])
            notches = np.linalg.lstsq(system, np.append(-residuals, np.zeros(len(free))), rcond=None)[0]
            for share in (1, 0.3):
                moved = _turned(settings, dict(zip(free, (share * notches).tolist(), strict=True)))
                if self.misfit(moved) < self.misfit(settings):
                    break
            gain = self.misfit(settings) - self.misfit(moved)
            if gain > 0:
                settings = moved
            if gain < max(2, 0.15 * self.misfit(settings)):
                break
        return settings

    def _pruned(self, settings: dict[Dial, DialSetting]) -> dict[Dial, DialSetting]:
        for dial in list(settings)[:-1]:
            without = self._refined({other: setting for other, setting in settings.items() if other is not dial})
            if not self._pays(without, settings):
                settings = without
        for dial in [dial for dial, setting in settings.items() if setting.reach]:
            narrow = {**settings, dial: DialSetting(settings[dial].middle)}
            if not self._pays(narrow, settings):
                settings = narrow
        return settings

    def _tightened(self, settings: dict[Dial, DialSetting]) -> dict[Dial, DialSetting]:
        """Too wide a reach is no miss, so the search leaves it wide. Narrow each as far as the field allows."""
        allowed = self.misfit(settings) + _SLACK
        for dial in [dial for dial, setting in settings.items() if setting.reach]:
            middle, reach = settings[dial]
            for share in (0.2, 0.35, 0.5, 0.7):
                narrow = {**settings, dial: DialSetting(middle, reach * share)}
                if self.misfit(narrow) <= allowed:
                    settings = narrow
                    break
        return settings


def _turned(settings: DialSettings, notches: Mapping[tuple[Dial, str], float]) -> dict[Dial, DialSetting]:
    """Move the middles and the reaches of some dials by some notches."""
    turned = {}
    for dial, (middle, reach) in settings.items():
        middle += notches.get((dial, "middle"), 0) * dial.notch
        reach += notches.get((dial, "reach"), 0) * dial.notch
        turned[dial] = DialSetting(
            min(max(middle, dial.low), dial.high), min(max(reach, 0), (dial.high - dial.low) / 2)
        )
    return turned
