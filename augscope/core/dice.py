"""Random numbers that are pure functions of a key, a purpose and a draw's number.

Nothing is consumed, so a draw is the same alone or in a batch, in any process, and moving one slider leaves every
other choice where it was. Stored recipes depend on this arithmetic: it must never change.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from json.encoder import encode_basestring_ascii as _quoted
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope_ops.compiling import jit


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little") >> 1


@jit()
def _split_mix(first: int, count: int, streams: NDArray[np.int64]) -> NDArray[np.float64]:
    """SplitMix64's output at each draw's place in its stream. One stream stands for all draws."""
    result = np.empty(count)
    for at in range(count):
        result[at] = _output(first + at, streams[min(at, len(streams) - 1)])
    return result


@jit()
def _outputs(places: NDArray[np.int64], stream: int) -> NDArray[np.float64]:
    result = np.empty(len(places))
    for at in range(len(places)):
        result[at] = _output(places[at], stream)
    return result


@jit()
def _output(place: int, stream: int) -> float:
    word = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(stream)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(((word ^ (word >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53)


@dataclass(frozen=True)
class Dice:
    """The randomness of one step on one sample, for the `count` draws from `first` on."""

    key: int
    first: int = 0
    count: int = 1

    @classmethod
    def of(cls, *parts: int | str, first: int = 0, count: int = 1) -> Dice:
        """Make dice whose key, below 2**63, depends on all of `parts`."""
        listed = ", ".join([_quoted(part) if isinstance(part, str) else str(part) for part in parts])
        return cls(_digest(f"[{listed}]"), first, count)

    @property
    def draws(self) -> NDArray[np.int64]:
        """The draws' numbers."""
        return np.arange(self.first, self.first + self.count, dtype=np.int64)

    def uniform(self, purpose: str) -> NDArray[np.float64]:
        """Return a number in [0, 1) for each draw, from the purpose's own stream."""
        return _split_mix(self.first, self.count, self._streams(_quoted(purpose)))

    def _streams(self, purpose: str) -> NDArray[np.int64]:
        return np.array([_digest(f"[{self.key}, {purpose}]")])

    def uniforms(self, purpose: str, columns: int) -> NDArray[np.float64]:
        """Return independent numbers in [0, 1), of shape (count, columns)."""
        return np.array([self.uniform(f"{purpose} {column}") for column in range(columns)]).reshape(-1, self.count).T

    def table(self, purpose: str, shape: Sequence[int]) -> NDArray[np.float64]:
        """Return numbers in [0, 1) on up to three axes, whatever the draws. A larger table holds the smaller ones."""
        places = np.zeros((), np.int64)
        for extent in shape:
            places = (places[..., None] << 20) + np.arange(extent)
        return _outputs(places.ravel(), self._streams(_quoted(purpose))[0]).reshape(shape)

    def seeds(self, purpose: str) -> NDArray[np.int64]:
        """Return a whole number below 2**53 for each draw, to seed whatever needs many random numbers."""
        return (self.uniform(purpose) * 2**53).astype(np.int64)

    def number(self, purpose: str, value: Any, *, integer: bool = False) -> Any:
        """Draw from a pair, a number for each draw. Anything else is returned as it is."""
        if not isinstance(value, tuple):
            return value
        low, high = value
        if integer:
            return low + (self.uniform(purpose) * (high - low + 1)).astype(np.int64)
        return low + self.uniform(purpose) * (high - low)

    def chance(self, purpose: str, share: Any) -> NDArray[np.bool_]:
        """Tell for each draw whether something happens that should in `share` of them."""
        if isinstance(share, int | float) and share == 1:
            return np.ones(self.count, np.bool_)
        return self.uniform(purpose) < share

    def beta(self, purpose: str, alpha: Any) -> NDArray[np.float64]:
        """Draw from Beta(alpha, alpha), without rejection, so that the result moves smoothly with `alpha`.

        A Student's t of 2 alpha degrees of freedom comes from the polar method, and maps onto that distribution.
        """
        radius, turn = self.uniforms(purpose, 2).T
        with np.errstate(over="ignore"):
            tangent = np.sqrt((1 - radius) ** (-1 / alpha) - 1) * np.cos(2 * np.pi * turn)
        return (1 + np.sin(np.arctan(tangent))) / 2


@dataclass(frozen=True, eq=False)
class PartnerDice(Dice):
    """Dice for draws that are on different samples: each has the numbers of the key ``keys[which[draw]]``."""

    keys: Sequence[int] = ()
    which: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))

    def _streams(self, purpose: str) -> NDArray[np.int64]:
        return np.array([_digest(f"[{key}, {purpose}]") for key in self.keys])[self.which]
