"""Random numbers that are pure functions of a key, a purpose and a draw's number.

Nothing is consumed, so a draw is the same alone or in a batch, in any process, and moving one slider leaves every
other choice where it was. Stored recipes depend on this arithmetic: it must never change.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from json.encoder import encode_basestring_ascii as _quoted
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope_ops.compiling import jit

_WORD = np.dtype("<u8")


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=8).digest()


def step_key(seed: int, name: str, op: str, earlier: int) -> int:
    """Return the key, below 2**63, of a step on the sample `name`. `earlier` steps of its kind come before it."""
    return int.from_bytes(_digest(f"[{seed}, {_quoted(name)}, {_quoted(op)}, {earlier}]"), "little") >> 1


@jit()
def _split_mix(
    digests: NDArray[np.uint64], first: int, stride: int, count: int, low: float, span: float
) -> NDArray[np.float64]:
    """SplitMix64's output at each draw's place in its stream, stretched. One digest may stand for all draws."""
    result = np.empty(count)
    for at in range(count):
        result[at] = low + _output(first + at * stride, digests[min(at, len(digests) - 1)]) * span
    return result


@jit()
def _outputs(places: NDArray[np.int64], digests: NDArray[np.uint64]) -> NDArray[np.float64]:
    result = np.empty(len(places))
    for at in range(len(places)):
        result[at] = _output(places[at], digests[0])
    return result


@jit()
def _output(place: int, digest: np.uint64) -> float:
    word = np.uint64(place) * np.uint64(0x9E3779B97F4A7C15) + (digest >> np.uint64(1))
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(((word ^ (word >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53)


@dataclass(slots=True)
class Dice:
    """The randomness of one step on one sample, for the `count` draws from `first` on."""

    key: int
    first: int = 0
    count: int = 1

    @classmethod
    def of(cls, seed: int, name: str, op: str, earlier: int = 0, *, first: int = 0, count: int = 1) -> Dice:
        """Make the dice of a `step_key`."""
        return cls(step_key(seed, name, op, earlier), first, count)

    @property
    def draws(self) -> NDArray[np.int64]:
        """The draws' numbers."""
        return np.arange(self.first, self.first + self.count, dtype=np.int64)

    def of_rows(self, first: int, last: int) -> Dice:
        """Return the dice of the rows from `first` to `last`, on the sample that the first is on."""
        return Dice(self.key, self.first + first, last - first + 1)

    def uniform(self, purpose: str) -> NDArray[np.float64]:
        """Return a number in [0, 1) for each draw, from the purpose's own stream."""
        return self._between(purpose, 0.0, 1.0)

    def _between(self, purpose: str, low: float, span: float) -> NDArray[np.float64]:
        return _split_mix(self._digests(purpose), self.first, 1, self.count, low, span)

    def _digests(self, purpose: str) -> NDArray[np.uint64]:
        return np.frombuffer(_digest(f"[{self.key}, {_quoted(purpose)}]"), _WORD)

    def uniforms(self, purpose: str, columns: int) -> NDArray[np.float64]:
        """Return independent numbers in [0, 1), of shape (count, columns)."""
        numbers = np.empty((self.count, columns))
        for column in range(columns):
            numbers[:, column] = self.uniform(f"{purpose} {column}")
        return numbers

    def table(self, purpose: str, shape: Sequence[int]) -> NDArray[np.float64]:
        """Return numbers in [0, 1) on up to three axes, whatever the draws. A larger table holds the smaller ones."""
        places = np.zeros((), np.int64)
        for extent in shape:
            places = (places[..., None] << 20) + np.arange(extent)
        return _outputs(places.ravel(), self._digests(purpose)).reshape(shape)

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
        return self._between(purpose, float(low), float(high - low))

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


@dataclass(slots=True, kw_only=True)
class MixedDice(Dice):
    """Dice for rows that are on different samples. They have no one `key`: a row's is ``keys[which[row]]``.

    With a `stride` of 1 the rows are successive draws, and with 0 they are all the draw `first`.
    """

    keys: Sequence[int]
    which: Sequence[int]
    stride: int

    @property
    def draws(self) -> NDArray[np.int64]:
        return self.first + self.stride * np.arange(self.count, dtype=np.int64)

    def of_rows(self, first: int, last: int) -> Dice:
        return Dice(self.keys[self.which[first]], self.first + first * self.stride, last - first + 1)

    def _between(self, purpose: str, low: float, span: float) -> NDArray[np.float64]:
        ending = f", {_quoted(purpose)}]"
        digests = [_digest(f"[{key}{ending}") for key in self.keys]
        by_row = np.frombuffer(b"".join(map(digests.__getitem__, self.which)), _WORD)
        return _split_mix(by_row, self.first, self.stride, self.count, low, span)
