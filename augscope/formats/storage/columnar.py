"""Saves nested records as plain columns in a zip.

Unlike a pickle, the file can name no function to call: reading it makes only numbers, text, containers, arrays, and
the records and objects that the reader lists. Equal types are stored together, so a million small values load quickly.
"""

from __future__ import annotations

import io
import json
import zipfile
from array import array
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import fields, is_dataclass
from itertools import chain, islice, starmap
from operator import attrgetter
from typing import Any

import numpy as np

_PLAIN = (bool, int, float, str)
_SEQUENCES = {"list": list, "tuple": tuple}

Column = list[Any]
"""A kind's name, followed by what that kind needs. It is JSON, in which buffers stand as their numbers."""


def _fields(record: Any) -> list[str]:
    return [each.name for each in fields(record)] if is_dataclass(record) else list(record._fields)


class Writer:
    """Writes values made of the dataclasses and named tuples in `records`. The `known` objects are only referred to."""

    def __init__(self, archive: zipfile.ZipFile, records: Iterable[type], known: Sequence[Hashable]) -> None:
        self._archive, self._records = archive, set(records)
        self._known, self._known_types = {each: at for at, each in enumerate(known)}, set(map(type, known))

    def write(self, name: str, value: Any) -> None:
        """Store a value under a name."""
        self._archive.writestr(name, json.dumps(self._column([value])))

    def _buffer(self, data: bytes) -> str:
        name = str(len(self._archive.filelist))
        self._archive.writestr(name, data)
        return name

    def _numbers(self, numbers: Iterable[int]) -> str:
        return self._buffer(np.fromiter(numbers, np.int64).tobytes())

    def _column(self, values: list[Any]) -> Column:
        types = {each: at for at, each in enumerate(dict.fromkeys(map(type, values)))}
        if types.keys() <= {*_PLAIN}:
            return ["plain", values]
        if len(types) > 1:
            parts = [self._column([value for value in values if type(value) is each]) for each in types]
            return ["mixed", self._numbers(map(types.__getitem__, map(type, values))), parts]
        (kind,) = types
        if kind is type(None):
            return ["none", len(values)]
        if kind in self._known_types:
            return ["known", self._numbers(map(self._known.__getitem__, values))]
        if kind in self._records:
            return ["record", kind.__name__, [self._column([*map(attrgetter(f), values)]) for f in _fields(kind)]]
        if kind is bytes:
            return ["bytes", self._numbers(map(len, values)), self._buffer(b"".join(values))]
        if kind in (list, tuple):
            return [kind.__name__, self._numbers(map(len, values)), self._column([*chain.from_iterable(values)])]
        if kind is dict:
            return ["dict", self._column([*map(list, values)]), self._column([[*each.values()] for each in values])]
        if kind is array:
            return ["array", [each.typecode for each in values], self._column([each.tobytes() for each in values])]
        if kind is np.ndarray:
            contents = [self._column(v.tolist()) if v.dtype == object else self._buffer(v.tobytes()) for v in values]
            return ["ndarray", [(each.dtype.str, each.shape) for each in values], contents]
        raise TypeError(f"a {kind.__name__} cannot be stored")


class Reader:
    """Reads what a `Writer` with the same `records` and `known` objects wrote."""

    def __init__(self, archive: zipfile.ZipFile, records: Iterable[type], known: Sequence[Hashable]) -> None:
        self._archive, self._records, self._known = archive, {each.__name__: each for each in records}, known

    def read(self, name: str) -> Any:
        """Return the value under a name."""
        return self._values(json.loads(self._archive.read(name)))[0]

    def _numbers(self, name: str) -> list[int]:
        return np.frombuffer(self._archive.read(name), np.int64).tolist()

    def _values(self, column: Column) -> list[Any]:
        match column:
            case ["plain", values]:
                return values
            case ["none", count]:
                return [None] * count
            case ["mixed", kinds, parts]:
                streams = [iter(self._values(part)) for part in parts]
                return [*map(next, map(streams.__getitem__, self._numbers(kinds)))]
            case ["known", places]:
                return [*map(self._known.__getitem__, self._numbers(places))]
            case ["record", name, columns]:
                return [*starmap(self._records[name], zip(*map(self._values, columns), strict=True))]
            case ["bytes", lengths, data]:
                return [*map(io.BytesIO(self._archive.read(data)).read, self._numbers(lengths))]
            case ["list" | "tuple" as kind, lengths, items]:
                stream = iter(self._values(items))
                return [_SEQUENCES[kind](islice(stream, length)) for length in self._numbers(lengths)]
            case ["dict", keys, values]:
                return [*map(dict, map(zip, self._values(keys), self._values(values)))]
            case ["array", codes, contents]:
                return [*map(array, codes, self._values(contents))]
            case ["ndarray", layouts, contents]:
                return [*map(self._array, layouts, contents)]
        raise ValueError("a column of no known kind")

    def _array(self, layout: tuple[str, list[int]], content: str | Column) -> Any:
        dtype, shape = layout
        if isinstance(content, str):
            return np.frombuffer(self._archive.read(content), dtype).reshape(shape).copy()
        return np.fromiter(self._values(content), object).reshape(shape)
