"""Seeds, and the Philox4x32-10 generator of Salmon et al. (2011). ``_philox.cuh`` is its twin on the GPU.

Philox maps a key and a counter straight to random bits, so any draw can be made alone, on any thread or device.
"""

from __future__ import annotations

import secrets
from typing import Any

import numpy as np

from ._checks import as_integer
from ._jit import subroutine

LOW_WORD = np.uint64(0xFFFFFFFF)
WORD_BITS = np.uint64(32)
MAX_DRAW = 2**63 - 1


def signed(number: int) -> int:
    """The low 64 bits of `number` as a signed integer, which is how kernels take them."""
    return (number + 2**63) % 2**64 - 2**63


def as_seed(name: str, seed: Any) -> int:
    """Return a seed of 64 bits, signed or not, as `signed`; for None, a fresh one."""
    return signed(secrets.randbits(64) if seed is None else as_integer(name, seed, -(2**63), 2**64 - 1))


@subroutine
def philox(key: np.uint64, low: np.uint64, high: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The random block of the 128-bit counter (`low`, `high`). Words are packed in pairs, the first one lowest."""
    k0, k1 = key & LOW_WORD, key >> WORD_BITS
    c0, c1, c2, c3 = low & LOW_WORD, low >> WORD_BITS, high & LOW_WORD, high >> WORD_BITS
    for _ in range(10):
        a, b = np.uint64(0xD2511F53) * c0, np.uint64(0xCD9E8D57) * c2
        c0, c1, c2, c3 = (b >> WORD_BITS) ^ c1 ^ k0, b & LOW_WORD, (a >> WORD_BITS) ^ c3 ^ k1, a & LOW_WORD
        k0, k1 = (k0 + np.uint64(0x9E3779B9)) & LOW_WORD, (k1 + np.uint64(0xBB67AE85)) & LOW_WORD
    return c0 | (c1 << WORD_BITS), c2 | (c3 << WORD_BITS)
