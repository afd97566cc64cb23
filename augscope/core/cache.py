"""A cache that is bounded in bytes, and can tie an entry to the life of an array."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

_OVERHEAD = 512
"""Bytes charged for any entry, so that tiny ones are bounded too."""


class _Entry(NamedTuple):
    value: Any
    size: int
    watch: weakref.ref[Any] | None
    """Reports the end of the entry's owner, for as long as it is kept."""


class ByteCache:
    """Keeps the most recently used values that fit in `capacity` bytes. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._orphans: deque[Hashable] = deque()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T], *, owner: Any = None) -> T:
        """Return the value kept under `key`, or make and keep it.

        With an `owner`, the key counts for that very object alone, and the entry goes when the owner does. The value
        must then hold no reference to the owner.
        """
        key = (id(owner), key)
        with self._lock:
            self._sweep()
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key].value
        value = make()
        size = _OVERHEAD + size_of(value)
        # The collector may run the callback while the lock is held, so it only leaves a note.
        watch = None if owner is None else weakref.ref(owner, lambda _: self._orphans.append(key))
        with self._lock:
            self._sweep()
            self._drop(key)
            if size <= self.capacity:
                self._entries[key] = _Entry(value, size, watch)
                self.used += size
            while self.used > self.capacity:
                self._drop(next(iter(self._entries)))
        return value

    def derived(self, array: np.ndarray, key: Hashable, make: Callable[[], T]) -> T:
        """Return something computed from an array, keeping it only if the array is read-only and so cannot change."""
        if array.flags.writeable:
            return make()
        return self.get(key, lambda: freeze(make()), owner=array)

    def token(self, owner: Any) -> object:
        """Return a key that stands for an object without keeping it alive, and is never reused as its id may be."""
        return self.get("token", object, owner=owner)

    def shed(self, size: int) -> int:
        """Give up the least recently used values until `size` bytes are gone or none is left. Return the bytes.

        A value that is in use elsewhere stays: giving it up would free nothing, and it would be made a second time.
        """
        with self._lock:
            before = self.used
            for key in list(self._entries):
                if before - self.used >= size:
                    break
                reference = _weakly(self._entries[key].value)
                emptied = self._entries[key]._replace(value=None)
                self._drop(key)
                if (held := reference()) is not None:
                    self._entries[key] = emptied._replace(value=held)
                    self.used += emptied.size
            return before - self.used

    def _sweep(self) -> None:
        while self._orphans:
            self._drop(self._orphans.popleft())

    def _drop(self, key: Hashable) -> None:
        if key in self._entries:
            self.used -= self._entries.pop(key).size


def _weakly(value: Any) -> Callable[[], Any]:
    return weakref.ref(value) if type(value).__weakrefoffset__ else lambda: None


def _leaves(value: Any) -> list[Any]:
    if is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in _leaves(part)]
    return [value]


def size_of(value: Any) -> int:
    """Count the bytes of the arrays and texts in a value, through dataclasses, mappings, lists and tuples."""
    return sum(len(leaf) if isinstance(leaf, str | bytes) else getattr(leaf, "nbytes", 8) for leaf in _leaves(value))


def freeze(value: T) -> T:
    """Make the arrays in a value read-only, so that it can be shared."""
    for leaf in _leaves(value):
        if isinstance(leaf, np.ndarray):
            leaf.flags.writeable = False
    return value
