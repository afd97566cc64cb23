"""Making foreign code repeat: every source of randomness that it can reach is seeded before a draw."""

from __future__ import annotations

import functools
import os
import pickle
import random
import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cv2
import numpy as np
from numpy.random import bit_generator

from augscope.interop.user_code import is_users

_MOST_OBJECTS = 20_000
_MOST_ITEMS = 256
"""A longer list or dict holds data, not transforms."""

_PLAIN = (str, bytes, int, float, type(None), np.generic)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

_ONE_AT_A_TIME = threading.RLock()
"""The global generators belong to the process, so threads take turns."""

_forks = [0]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: _forks.append(_forks.pop() + 1))


def is_generator(thing: Any) -> bool:
    """Tell whether something is Python's, NumPy's or PyTorch's generator of random numbers."""
    kind = type(thing)
    return issubclass(kind, _GENERATORS) or (kind.__name__ == "Generator" and kind.__module__.startswith("torch"))


def global_generators() -> list[Any]:
    """Return the generators behind Python's, NumPy's and, if that is loaded, PyTorch's own functions."""
    torch = getattr(sys.modules.get("torch"), "default_generator", None)
    return [random.random.__self__, np.random.random.__self__, *([torch] if torch else [])]  # type: ignore[attr-defined]


def state_of(generator: Any) -> bytes:
    """Return what two generators have in common only if they will give the same numbers."""
    if isinstance(generator, np.random.Generator):
        return pickle.dumps(generator.bit_generator.state)
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    state = generator.get_state()
    return bytes(state.numpy().tobytes()) if hasattr(state, "numpy") else pickle.dumps(state)


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _neighbours(thing: Any) -> Iterable[Any]:
    """What code that holds `thing` can reach through it. Libraries' functions and modules are not searched."""
    if isinstance(thing, dict | list | tuple):
        return () if len(thing) > _MOST_ITEMS else thing.values() if isinstance(thing, dict) else thing
    if isinstance(thing, FunctionType):
        held = [vars(thing), thing.__defaults__, thing.__kwdefaults__]
        for cell in thing.__closure__ or ():
            try:
                held.append(cell.cell_contents)
            except ValueError:
                continue
        named = _names(thing.__code__) if is_users(thing.__code__.co_filename) else ()
        return [*held, *(thing.__globals__.get(name) for name in named)]
    if isinstance(thing, MethodType):
        return thing.__self__, thing.__func__
    if isinstance(thing, functools.partial):
        return thing.func, thing.args, thing.keywords
    if isinstance(thing, ModuleType):
        file = vars(thing).get("__file__")
        return list(vars(thing).values()) if file and is_users(file) else ()
    if isinstance(thing, type):
        members = (member for base in thing.__mro__ for member in vars(base).values())
        return [
            member
            for member in members
            if is_generator(member) or (isinstance(member, FunctionType) and is_users(member.__code__.co_filename))
        ]
    return [*getattr(thing, "__dict__", {}).values(), type(thing)]


def reachable(root: Any) -> Iterator[Any]:
    """Yield the objects that an object or a function holds, the nearest first."""
    seen: dict[int, Any] = {}
    queue = deque([root])
    while queue and len(seen) < _MOST_OBJECTS:
        thing = queue.popleft()
        if isinstance(thing, _PLAIN) or id(thing) in seen:
            continue
        seen[id(thing)] = thing
        yield thing
        if not is_generator(thing) and not isinstance(thing, np.ndarray):
            queue.extend(_neighbours(thing))


def generators_of(root: Any) -> list[Any]:
    """Find the generators that an object or a function holds, such as those of a Compose that a function calls."""
    return [each for each in reachable(root) if is_generator(each) and not isinstance(each, random.SystemRandom)]


def _seed(generator: Any, source: random.Random) -> None:
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        if isinstance(bits, np.random.PCG64):  # The usual kind, whose state is set far sooner than it is seeded.
            state: Any = {"state": source.getrandbits(128), "inc": source.getrandbits(128) | 1}
            bits.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
        else:
            bits.state = type(bits)(source.getrandbits(64)).state
    elif isinstance(generator, np.random.RandomState | random.Random):
        generator.seed(source.getrandbits(32))
    else:
        generator.manual_seed(source.getrandbits(63))


@contextmanager
def _entropy_from(source: random.Random) -> Iterator[None]:
    """Let `source` seed the generators that this thread makes with no seed, as ``default_rng()`` in a function does."""
    thread, system_bits, seed = threading.get_ident(), bit_generator.randbits, random.Random.seed  # type: ignore[attr-defined]
    process, forks_before = os.getpid(), _forks[0]

    def bits(count: int) -> int:
        nonlocal process
        if process != os.getpid():  # Each of a loader's workers must get other numbers, as it would from the system.
            process = os.getpid()
            source.seed(f"{source.getrandbits(64)} {_forks[0] - forks_before}")
        return source.getrandbits(count) if threading.get_ident() == thread else system_bits(count)

    def seed_from_source(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, bits(128) if a is None else a, version)

    bit_generator.randbits, random.Random.seed = bits, seed_from_source  # type: ignore[attr-defined,method-assign]
    try:
        yield
    finally:
        bit_generator.randbits, random.Random.seed = system_bits, seed  # type: ignore[attr-defined,method-assign]


@contextmanager
def seeded(seed: int, groups: Sequence[Sequence[Any]]) -> Iterator[None]:
    """Seed the global generators and those in `groups`, and afterwards put the global ones back as they were.

    Each group is seeded apart, so that a change to one stage leaves the draws of the others alone.
    """
    with _ONE_AT_A_TIME:
        torch = getattr(sys.modules.get("torch"), "default_generator", None)
        monai = getattr(sys.modules.get("monai.transforms"), "Randomizable", None)
        python, numpy, torch_state = random.getstate(), np.random.get_state(), torch and torch.get_state()
        source = random.Random(seed)
        random.seed(source.getrandbits(64))
        np.random.seed(source.getrandbits(32))
        cv2.setRNGSeed(source.getrandbits(31))
        for_torch, for_monai = source.getrandbits(62), source.getrandbits(32)
        if torch:
            torch.manual_seed(for_torch)
        if monai:
            monai.R.seed(for_monai)
        for group in groups:
            number = source.getrandbits(64)
            own = random.Random(number) if group else source
            for generator in group:
                _seed(generator, own)
        try:
            with _entropy_from(source):
                yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)
            if torch:
                torch.set_state(torch_state)
